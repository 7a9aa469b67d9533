//! The layer for an API's owner: a call that fits its limits goes on, and any other is refused.

mod cors;
mod counted_call;
mod decision;
mod exchange;
mod grants;
mod new_counters;
mod state;
#[cfg(feature = "redis")]
mod with_redis;

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use botpace_profile::{Caller, Fields, Profile};
use bytes::Bytes;
use futures_util::future::{BoxFuture, select};
use http::request::Parts;
use http::{Request, Response};
use http_body::Body;
use tokio::time::timeout;
use tower::{Layer, Service};

pub use self::cors::Cors;
pub use self::decision::Passed;
pub use self::exchange::Refused;
pub use self::grants::GrantError;
pub use self::state::{GuardState, Tally};
use crate::detachable::Detachable;
use crate::{BoxError, Relay, Watcher};

/// How long a call runs on after its caller hangs up. Otherwise a caller with a forged token could
/// leave before its 401, and its charge would stay on a shared key. It is short, so that abandoned
/// long polls do not pile up.
const GRACE: Duration = Duration::from_secs(2);

/// [`Guard`] puts this in the extensions of a request that does no harm if the API gets it twice.
/// An inner proxy may send such a request again when a kept-alive connection closes under it.
#[derive(Clone, Copy, Debug)]
pub struct SafeToResend;

/// An inner proxy puts this in the extensions of its own response to a call that it could not send
/// to the API at all. [`Guard`] then refunds the call.
#[derive(Clone, Copy, Debug)]
pub struct NeverSent;

/// Wraps an API in [`Guard`].
///
/// A limit that is counted for a user, a workspace or an address takes those from a [`Caller`] in
/// the request's extensions. Put it there in an outer layer.
///
/// ```
/// use axum::{Router, routing::any};
/// use botpace_tower::{GuardLayer, GuardState};
/// use tower::ServiceExt;
///
/// # #[tokio::main(flavor = "current_thread", start_paused = true)]
/// # async fn main() -> Result<(), botpace_tower::BoxError> {
/// let guard = GuardLayer::new(GuardState::new(), botpace_platforms::TELEGRAM.profile()?.into());
/// let api = Router::new().route("/{*path}", any(async || "sent")).layer(guard);
///
/// let send = || http::Request::get("/bot1:a/sendMessage?chat_id=7").body(String::new());
/// assert_eq!(api.clone().oneshot(send()?).await?.status(), 200);
/// assert_eq!(api.oneshot(send()?).await?.status(), 429);
/// # Ok(())
/// # }
/// ```
#[derive(Clone, Debug)]
pub struct GuardLayer {
    state: GuardState,
    profile: Arc<Profile>,
    fails_open: bool,
    advertises: bool,
    advertises_tightest: bool,
    cors: Cors,
    watcher: Option<Arc<dyn Watcher>>,
}

impl GuardLayer {
    /// Enforces this profile. Layers that share a [`GuardState`] share its counters.
    pub fn new(state: GuardState, profile: Arc<Profile>) -> Self {
        let (fails_open, advertises, advertises_tightest, cors, watcher) = Default::default();
        Self { state, profile, fails_open, advertises, advertises_tightest, cors, watcher }
    }

    /// Whether a call that cannot be counted passes. By default it gets the profile's failure.
    #[must_use]
    pub fn fail_open(self, fails_open: bool) -> Self {
        Self { fails_open, ..self }
    }

    /// Whether responses get `RateLimit` and `RateLimit-Policy` headers. By default they do not.
    #[must_use]
    pub fn ratelimit_headers(self, advertises: bool) -> Self {
        Self { advertises, ..self }
    }

    /// Whether responses get `X-RateLimit-Limit`, `-Remaining` and `-Reset`. By default they do not.
    #[must_use]
    pub fn x_ratelimit_headers(self, advertises_tightest: bool) -> Self {
        Self { advertises_tightest, ..self }
    }

    /// Which pages may read a refusal. By default, those of any origin.
    #[must_use]
    pub fn cors(self, cors: Cors) -> Self {
        Self { cors, ..self }
    }

    /// Tells this watcher what becomes of each call.
    #[must_use]
    pub fn watched_by(self, watcher: Arc<dyn Watcher>) -> Self {
        Self { watcher: Some(watcher), ..self }
    }

    /// Charges a caller's address for work that is done before its call is judged, such as looking
    /// its token up.
    ///
    /// # Errors
    /// The response to give instead, if the address is over a limit or the request is ambiguous.
    pub async fn charge_address(
        &self,
        head: &Parts,
        caller: &Caller,
    ) -> Result<(), Box<Response<Bytes>>> {
        let call = self.profile.inspect(head, &Fields::default(), caller);
        let call = call.map_err(|why| self.unreadable(head, &why.into()).response)?;
        let checks = self.state.limit_checks(&call).for_address();
        self.judge(&call, head, caller, &checks).await.map(drop).map_err(|it| it.response.into())
    }
}

impl<S> Layer<S> for GuardLayer {
    type Service = Guard<S>;

    fn layer(&self, inner: S) -> Guard<S> {
        Guard { layer: Arc::new(self.clone()), inner }
    }
}

/// Checks all of a request's limits at once, and refuses it in the profile's words if one is spent.
///
/// It reads the [`Caller`] from the request's extensions. Bodies stream in both directions, but for
/// a request whose limits depend on its body.
#[derive(Clone, Debug)]
pub struct Guard<S> {
    layer: Arc<GuardLayer>,
    inner: S,
}

impl<S, Out> Guard<S>
where
    S: Service<Request<Relay>, Response = Response<Out>, Error: Send, Future: Send>,
    S: Clone + Send + 'static,
    Out: Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
{
    /// As [`Service::call`], with the caller beside the request and a future that is not boxed.
    pub fn respond<In>(
        &self,
        request: Request<In>,
        caller: Caller,
    ) -> impl Future<Output = Result<Response<Relay>, S::Error>> + Send + use<S, In, Out>
    where
        In: Body<Data = Bytes, Error: Into<BoxError> + Send> + Send + 'static,
    {
        let mut counted = self.layer.state.resources().enter_flight();
        let exchange = Box::pin(self.layer.clone().exchange(self.inner.clone(), request, caller));
        let mut call = Detachable::new(exchange, |call, runtime| {
            runtime.spawn(async move {
                _ = timeout(GRACE, select(call, pin!(counted.until_displaced()))).await;
            });
        });
        poll_fn(move |cx| call.poll(cx))
    }
}

impl<S, In, Out> Service<Request<In>> for Guard<S>
where
    S: Service<Request<Relay>, Response = Response<Out>, Error: Send, Future: Send>,
    S: Clone + Send + 'static,
    In: Body<Data = Bytes, Error: Into<BoxError> + Send> + Send + 'static,
    Out: Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
{
    type Response = Response<Relay>;
    type Error = S::Error;
    type Future = BoxFuture<'static, Result<Response<Relay>, S::Error>>;

    /// Always ready: only a call that passes waits for the inner service.
    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<In>) -> Self::Future {
        let caller = request.extensions().get().cloned().unwrap_or_default();
        Box::pin(self.respond(request, caller))
    }
}
