use botpace_tower::BoxError;
use bytes::Bytes;
use http::{Request, Response, StatusCode};
use http_body::Body;

use super::bodies::Upload;

pub(crate) type Inbound = Request<Upload>;

/// What a listener serves.
pub(crate) trait Handler: Clone + Send + Sync + 'static {
    type Body: Body<Data = Bytes, Error: Into<BoxError>> + Send + Unpin + 'static;

    /// The future is dropped if the client hangs up.
    fn respond(self, request: Inbound) -> impl Future<Output = Response<Self::Body>> + Send;

    /// Returns once the connections that it has taken over, such as WebSockets, have ended.
    fn upgrades_ended(&self) -> impl Future<Output = ()> + Send {
        async {}
    }

    /// The answer when there are too many connections.
    fn overloaded(&self, _path: &str) -> Response<Bytes> {
        let mut response = Response::new(Bytes::from_static(b"too many connections\n"));
        *response.status_mut() = StatusCode::SERVICE_UNAVAILABLE;
        response
    }
}

impl Handler for axum::Router {
    type Body = axum::body::Body;

    async fn respond(self, request: Inbound) -> Response<Self::Body> {
        let Ok(response) = tower::ServiceExt::oneshot(self, request).await;
        response
    }
}
