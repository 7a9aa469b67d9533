use bytes::Bytes;
use http::{Request, Response};
use http_body::Body;
use tower::{Service, ServiceExt};

use super::{Undelivered, WriteCheck};
use crate::{BoxError, Relay, Replay};

/// Which of the profile's origins a request is for. The inner service finds it in the extensions.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Origin(pub String);

/// The HTTP client inside a [`Pace`](crate::Pace).
///
/// Every tower service for such requests is one, and finds the [`Origin`] and the [`WriteCheck`] in
/// the request's extensions. A client that implements this instead saves their allocations.
pub trait Transport: Send + 'static {
    /// Sends a request to the profile's origin with this name.
    fn send(
        &mut self,
        request: Request<Replay>,
        origin: &str,
        check: WriteCheck,
    ) -> impl Future<Output = Result<Response<Relay>, Undelivered>> + Send;
}

impl<S, Out> Transport for S
where
    S: Service<Request<Replay>, Response = Response<Out>, Error: Into<Undelivered>, Future: Send>,
    S: Send + 'static,
    Out: Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
{
    async fn send(
        &mut self,
        mut request: Request<Replay>,
        origin: &str,
        check: WriteCheck,
    ) -> Result<Response<Relay>, Undelivered> {
        request.extensions_mut().insert(Origin(origin.to_owned()));
        request.extensions_mut().insert(check);
        let response = self.ready().await.map_err(Into::into)?.call(request);
        Ok(response.await.map_err(Into::into)?.map(Relay::new))
    }
}
