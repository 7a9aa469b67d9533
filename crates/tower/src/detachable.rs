use std::pin::Pin;
use std::task::{Context, Poll};

use tokio::runtime::Handle;

/// A call that runs in its caller's task. If the caller drops it before it has ended, `detach`
/// gives it a task of its own.
pub(crate) struct Detachable<F, D: FnOnce(Pin<Box<F>>)>(Option<(Pin<Box<F>>, D)>);

impl<F: Future, D: FnOnce(Pin<Box<F>>)> Detachable<F, D> {
    pub(crate) fn new(call: Pin<Box<F>>, detach: D) -> Self {
        Self(Some((call, detach)))
    }

    pub(crate) fn poll(&mut self, cx: &mut Context<'_>) -> Poll<F::Output> {
        // The call is taken out meanwhile, so that one that has panicked is not run again.
        let Some((mut call, detach)) = self.0.take() else { return Poll::Pending };
        let polled = call.as_mut().poll(cx);
        self.0 = polled.is_pending().then_some((call, detach));
        polled
    }
}

impl<F, D: FnOnce(Pin<Box<F>>)> Drop for Detachable<F, D> {
    fn drop(&mut self) {
        if let Some((call, detach)) = self.0.take().filter(|_| Handle::try_current().is_ok()) {
            detach(call);
        }
    }
}
