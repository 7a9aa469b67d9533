use std::pin::Pin;
use std::task::{Context, Poll};

use tokio::runtime::Handle;

/// A call that runs in its caller's task, and gets a task of its own only if the caller drops it
/// before it has ended. That task runs the future that `detach` makes of it.
pub(crate) struct Detachable<F, D, Rest>(Option<(Pin<Box<F>>, D)>)
where
    D: FnOnce(Pin<Box<F>>) -> Rest,
    Rest: Future<Output: Send> + Send + 'static;

impl<F, D, Rest> Detachable<F, D, Rest>
where
    F: Future,
    D: FnOnce(Pin<Box<F>>) -> Rest,
    Rest: Future<Output: Send> + Send + 'static,
{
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

impl<F, D, Rest> Drop for Detachable<F, D, Rest>
where
    D: FnOnce(Pin<Box<F>>) -> Rest,
    Rest: Future<Output: Send> + Send + 'static,
{
    fn drop(&mut self) {
        if let Some((call, detach)) = self.0.take()
            && let Ok(runtime) = Handle::try_current()
        {
            runtime.spawn(detach(call));
        }
    }
}
