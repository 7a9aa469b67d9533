use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::future::BoxFuture;
use tokio::runtime::Handle;

use crate::in_flight::InFlightCall;

/// Long enough for an API to reject a token, and too short to pile up abandoned long polls.
const GRACE: Duration = Duration::from_secs(2);

/// A call that runs on for a moment when its caller hangs up.
///
/// Otherwise a forger could leave before its 401, and its charge would stay on a shared key.
pub(super) struct Lingering<T: Send + 'static>(Option<(BoxFuture<'static, T>, InFlightCall)>);

impl<T: Send> Lingering<T> {
    pub(super) fn new(
        call: impl Future<Output = T> + Send + 'static,
        counted: InFlightCall,
    ) -> Self {
        Self(Some((Box::pin(call), counted)))
    }
}

impl<T: Send> Future for Lingering<T> {
    type Output = T;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<T> {
        // It is taken out meanwhile, so that a call that has panicked is not run again.
        let Some((mut call, counted)) = self.0.take() else { return Poll::Pending };
        let polled = call.as_mut().poll(cx);
        self.0 = polled.is_pending().then_some((call, counted));
        polled
    }
}

impl<T: Send> Drop for Lingering<T> {
    fn drop(&mut self) {
        if let Some((call, mut counted)) = self.0.take()
            && let Ok(runtime) = Handle::try_current()
        {
            runtime.spawn(async move {
                tokio::select! {
                    _ = tokio::time::timeout(GRACE, call) => {}
                    () = counted.until_displaced() => {}
                }
            });
        }
    }
}
