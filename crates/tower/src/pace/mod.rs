//! The layer: a request goes in, waits its turn, and the platform's response comes out.

mod attempt;
mod callers;
mod duplicates;
mod exchange;
mod fit;
mod hints;
#[cfg(feature = "reqwest")]
mod middleware;
mod obstruction;
mod partial_edit;
pub mod plain;
mod received;
mod responses;
mod rewriting;
mod sender;
mod transport;
mod undelivered;
mod write_check;

use std::convert::Infallible;
use std::future::poll_fn;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use botpace_core::Lane;
use botpace_profile::{Dialect, Fitter, Profile};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use http::{Request, Response};
use http_body::Body;
use tokio::sync::oneshot;
use tower::{Layer, Service};

use self::hints::Hints;
pub use self::obstruction::Obstruction;
pub use self::responses::refused;
pub use self::sender::{Delivered, Permit, PreparedCall, Sender, SuspendedPermit};
pub use self::transport::{Origin, Transport};
pub use self::undelivered::Undelivered;
pub use self::write_check::WriteCheck;
use crate::detachable::Detachable;
use crate::{BoxError, Pacer, Relay, Watcher};

#[cfg(feature = "reqwest")]
pub use self::middleware::PaceMiddleware;

/// How one call is to be treated. Put it in the request's extensions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Options {
    /// The longest it may wait, in place of the profile's default.
    pub hold: Option<Duration>,
    /// Its priority.
    pub lane: Lane,
    /// Repeat it when its outcome is unknown, accepting a possible duplicate.
    pub at_least_once: bool,
    /// Acknowledge an edit at once if it would have to wait. It takes a [`Dialect`], or a profile
    /// with an `acknowledgement` reply.
    pub stream: bool,
    /// Send a text that is too long as several messages, and one whose markup the platform rejects
    /// as plain text. The platform's own markup takes its [`Dialect`].
    pub fit: bool,
}

/// Says that a call's caller can be kept from timing out, so that the call gets the profile's long
/// hold whatever its client library. Put it in the request's extensions.
#[derive(Clone)]
pub struct KeptWaiting(Arc<dyn Fn(Duration) + Send + Sync>);

impl KeptWaiting {
    /// `start` is told the call's hold once the whole request has been read. From then until the
    /// response, the server must keep the caller waiting. A long poll or a download does not start
    /// it.
    pub fn new(start: impl Fn(Duration) + Send + Sync + 'static) -> Self {
        Self(Arc::new(start))
    }
}

impl std::fmt::Debug for KeptWaiting {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("KeptWaiting")
    }
}

/// Wraps an HTTP client in [`Pace`].
///
/// The client's error must turn into [`Undelivered`], which says whether the call can have arrived.
/// With the `hyper` feature, that of hyper-util's client does.
///
/// ```
/// use botpace_tower::{PaceLayer, Pacer, Undelivered};
/// use tower::{Layer, ServiceExt};
///
/// # #[tokio::main(flavor = "current_thread", start_paused = true)]
/// # async fn main() -> Result<(), botpace_tower::BoxError> {
/// # let client = tower::service_fn(async |_| {
/// #     Ok::<_, Undelivered>(http::Response::new(r#"{"ok":true}"#.to_owned()))
/// # });
/// let profile = botpace_platforms::TELEGRAM.profile()?;
/// let paced = PaceLayer::new(Pacer::new(), profile.into()).layer(client);
///
/// let send = || http::Request::get("/bot1:a/sendMessage?chat_id=7").body(String::new());
/// paced.clone().oneshot(send()?).await?;
/// let second = paced.oneshot(send()?).await?;
/// assert_eq!(second.headers()["botpace-held-by"], "chat");
/// # Ok(())
/// # }
/// ```
#[derive(Clone, Debug)]
pub struct PaceLayer {
    pacer: Pacer,
    profile: Arc<Profile>,
    dialect: Option<&'static dyn Dialect>,
    file_limits: bool,
    upstream: u64,
    hints: Arc<Hints>,
    watcher: Option<Arc<dyn Watcher>>,
}

impl PaceLayer {
    /// Paces by this profile. Layers that share a pacer share their bots' budgets.
    pub fn new(pacer: Pacer, profile: Arc<Profile>) -> Self {
        let (hints, watcher) = Default::default();
        Self { pacer, profile, dialect: None, file_limits: true, upstream: 0, hints, watcher }
    }

    /// Gives it what it takes to acknowledge calls early.
    #[must_use]
    pub fn dialect(self, dialect: Option<&'static dyn Dialect>) -> Self {
        Self { dialect, ..self }
    }

    /// Whether files over the profile's limits are refused. They are by default.
    #[must_use]
    pub fn file_limits(self, file_limits: bool) -> Self {
        Self { file_limits, ..self }
    }

    /// Tells this watcher what becomes of each call.
    #[must_use]
    pub fn watched_by(self, watcher: Arc<dyn Watcher>) -> Self {
        Self { watcher: Some(watcher), ..self }
    }

    /// Names the server behind this layer, so that its round trips are timed apart from others'.
    #[must_use]
    pub fn upstream(self, name: &str) -> Self {
        Self { upstream: botpace_core::Key::of_bot([name]).to_bits(), ..self }
    }

    fn fitter(&self) -> Fitter<'_> {
        Fitter::new(&self.profile, self.dialect)
    }
}

impl<S> Layer<S> for PaceLayer {
    type Service = Pace<S>;

    fn layer(&self, inner: S) -> Pace<S> {
        Pace { layer: Arc::new(self.clone()), inner }
    }
}

/// Holds each request until its limits let it go, and repeats it where that is safe.
///
/// It never fails: whatever goes wrong becomes a response in the platform's shape. Dropping the
/// response's future cancels a call that is waiting, and never one that is in flight. Until then
/// that future drives the call, so one that is kept and not polled holds up its chat's later calls.
#[derive(Clone, Debug)]
pub struct Pace<S> {
    layer: Arc<PaceLayer>,
    inner: S,
}

impl<S> Pace<S> {
    /// The profile that it paces by.
    pub fn profile(&self) -> &Profile {
        &self.layer.profile
    }
}

impl<S: Transport + Clone> Pace<S> {
    /// As [`Service::call`], with the options beside the request and a future that is not boxed.
    pub fn respond<In>(
        &self,
        request: Request<In>,
        options: Options,
    ) -> impl Future<Output = Response<Relay>> + Send + use<S, In>
    where
        In: Body<Data: Send, Error: Into<BoxError> + Send> + Send + 'static,
    {
        let (layer, (caller, mut response)) = (self.layer.clone(), oneshot::channel());
        let exchange = exchange::run(layer.clone(), self.inner.clone(), request, options, caller);
        let exchange = Box::pin(AssertUnwindSafe(exchange).catch_unwind());
        let mut call = Detachable::new(exchange, |call, runtime| drop(runtime.spawn(call)));
        async move {
            // An early acknowledgement comes while the call goes on, and detaches it.
            let response = poll_fn(|cx| match (call.poll(cx), response.try_recv()) {
                (Poll::Pending, Err(_)) => Poll::Pending,
                (_, response) => Poll::Ready(response),
            });
            response.await.unwrap_or_else(|_| {
                let why = Undelivered::Unknown("it was cut off".into());
                responses::failure(&layer.profile, &why).map(Relay::from)
            })
        }
    }
}

impl<S, In> Service<Request<In>> for Pace<S>
where
    S: Transport + Clone,
    In: Body<Data: Send, Error: Into<BoxError> + Send> + Send + 'static,
{
    type Response = Response<Relay>;
    type Error = Infallible;
    type Future = BoxFuture<'static, Result<Response<Relay>, Infallible>>;

    /// Always ready: a full queue is answered with a refusal, not with silence.
    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, mut request: Request<In>) -> Self::Future {
        let options = request.extensions_mut().remove().unwrap_or_default();
        Box::pin(self.respond(request, options).map(Ok))
    }
}
