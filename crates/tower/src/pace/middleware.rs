//! [`Pace`](super::Pace) inside a reqwest client.

use std::pin::pin;

use http::{Extensions, Request, Response};
use http_body::Body as _;
use http_body_util::BodyExt;
use reqwest::{Body, ResponseBuilderExt};
use reqwest_middleware::{Error, Middleware, Next};
use tokio::sync::{mpsc, oneshot};
use tower::{Layer, ServiceExt, service_fn};

use super::{Options, PaceLayer, Undelivered};
use crate::Replay;

type Sent = Result<Response<Body>, Undelivered>;

/// Paces the calls of a `reqwest_middleware` client.
///
/// A request whose path the profile does not know passes untouched. [`Options`] go in the request's
/// extensions, through `with_extension`. A call that cannot wait gets the platform's own 429, and
/// one that fails on its last attempt gets reqwest's error.
///
/// ```
/// use botpace_tower::{PaceMiddleware, Pacer};
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), botpace_tower::BoxError> {
/// let pace = PaceMiddleware::new(Pacer::new(), botpace_platforms::SLACK.profile()?.into());
/// let client = reqwest_middleware::ClientBuilder::new(reqwest::Client::new()).with(pace).build();
/// # Ok(())
/// # }
/// ```
#[derive(Clone, Debug)]
pub struct PaceMiddleware(PaceLayer);

impl PaceMiddleware {
    /// Paces by this profile. Clients that share a pacer share their bots' budgets.
    pub fn new(pacer: crate::Pacer, profile: std::sync::Arc<botpace_profile::Profile>) -> Self {
        Self(PaceLayer::new(pacer, profile))
    }
}

impl From<PaceLayer> for PaceMiddleware {
    fn from(layer: PaceLayer) -> Self {
        Self(layer)
    }
}

#[async_trait::async_trait]
impl Middleware for PaceMiddleware {
    async fn handle(
        &self,
        request: reqwest::Request,
        extensions: &mut Extensions,
        next: Next<'_>,
    ) -> Result<reqwest::Response, Error> {
        let Some(()) = self.knows(&request) else { return next.run(request, extensions).await };
        let url = request.url().clone();
        let mut request = Request::<Body>::try_from(request)?;
        request.extensions_mut().insert(extensions.get::<Options>().copied().unwrap_or_default());

        // The layer's client may outlive this call, and `next` is only borrowed. So each attempt
        // comes back here to be made.
        let (requests, mut attempts) = mpsc::channel(1);
        let client = service_fn(move |request| hand_over(request, requests.clone()));
        let (mut paced, mut failure) = (pin!(self.0.layer(client).oneshot(request)), None);
        let Ok(response) = loop {
            tokio::select! {
                response = &mut paced => break response,
                Some((request, report)) = attempts.recv() => {
                    failure = None;
                    // The layer is polled meanwhile, since it ends a long poll when the pacer closes.
                    let result = tokio::select! {
                        response = &mut paced => break response,
                        result = attempt(request, next.clone(), extensions) => result,
                    };
                    _ = report.send(result.map_err(|error| undelivered(failure.insert(error))));
                }
            }
        };
        if let Some(error) = failure.filter(|_| response.status().is_server_error()) {
            return Err(error);
        }
        let (mut head, body) = response.into_parts();
        let located = Response::builder().url(url).body(()).map_err(Error::middleware)?;
        head.extensions.extend(located.into_parts().0.extensions);
        Ok(Response::from_parts(head, Body::wrap_stream(body.into_data_stream())).into())
    }
}

impl PaceMiddleware {
    fn knows(&self, request: &reqwest::Request) -> Option<()> {
        let line = Request::builder().method(request.method()).uri(request.url().path());
        self.0.profile.knows_path(&line.body(()).ok()?.into_parts().0).then_some(())
    }
}

async fn hand_over(
    request: Request<Replay>,
    requests: mpsc::Sender<(Request<Replay>, oneshot::Sender<Sent>)>,
) -> Sent {
    let ((report, sent), gone) = (oneshot::channel(), || "its caller has gone".to_owned());
    requests.send((request, report)).await.map_err(|_| Undelivered::NotSent(gone()))?;
    sent.await.map_err(|_| Undelivered::Unknown(gone()))?
}

async fn attempt(
    request: Request<Replay>,
    next: Next<'_>,
    extensions: &mut Extensions,
) -> Result<Response<Body>, Error> {
    let is_empty = request.body().is_end_stream();
    let mut request = reqwest::Request::try_from(request.map(Body::wrap))?;
    request.body_mut().take_if(|_| is_empty);
    Ok(next.run(request, extensions).await?.into())
}

fn undelivered(error: &Error) -> Undelivered {
    Undelivered::after(error, !error.is_connect() && !error.is_builder())
}
