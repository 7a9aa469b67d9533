use bytes::Bytes;
use http::{Request, Response};
use http_body::Body;
use tower::{Service, ServiceExt};

use super::Undelivered;
use crate::{BoxError, Relay, Replay};

/// The inner service, under one name for all its bounds.
pub(super) trait Client: Send + 'static {
    fn send(
        &mut self,
        request: Request<Replay>,
    ) -> impl Future<Output = Result<Response<Relay>, Undelivered>> + Send;
}

impl<S, Out> Client for S
where
    S: Service<Request<Replay>, Response = Response<Out>, Error: Into<Undelivered>, Future: Send>,
    S: Send + 'static,
    Out: Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
{
    async fn send(&mut self, request: Request<Replay>) -> Result<Response<Relay>, Undelivered> {
        let response = self.ready().await.map_err(Into::into)?.call(request);
        Ok(response.await.map_err(Into::into)?.map(Relay::new))
    }
}
