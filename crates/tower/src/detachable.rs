use std::pin::Pin;
use std::task::{Context, Poll};

use tokio::runtime::Handle;

/// A call that runs in its caller's task. If the caller drops it after it has begun and before it
/// has ended, `detach` gives it a task of its own.
pub(crate) struct Detachable<F, D: FnOnce(Pin<Box<F>>, Handle)> {
    call: Option<(Pin<Box<F>>, D)>,
    /// Where it was first polled. It may be dropped outside that runtime.
    runtime: Option<Handle>,
}

impl<F: Future, D: FnOnce(Pin<Box<F>>, Handle)> Detachable<F, D> {
    pub(crate) fn new(call: Pin<Box<F>>, detach: D) -> Self {
        Self { call: Some((call, detach)), runtime: None }
    }

    pub(crate) fn poll(&mut self, cx: &mut Context<'_>) -> Poll<F::Output> {
        self.runtime = self.runtime.take().or_else(|| Handle::try_current().ok());
        // The call is taken out meanwhile, so that one that has panicked is not run again.
        let Some((mut call, detach)) = self.call.take() else { return Poll::Pending };
        let polled = call.as_mut().poll(cx);
        self.call = polled.is_pending().then_some((call, detach));
        polled
    }
}

impl<F, D: FnOnce(Pin<Box<F>>, Handle)> Drop for Detachable<F, D> {
    fn drop(&mut self) {
        if let Some(((call, detach), runtime)) = self.call.take().zip(self.runtime.take()) {
            detach(call, runtime);
        }
    }
}
