//! Pacing for any client: acquire a permit, make the call yourself, and complete the permit.
//!
//! ```
//! use botpace_tower::plain::Limiter;
//! use botpace_tower::{Outcome, Pacer};
//! use http::{Request, Response};
//!
//! # #[tokio::main(flavor = "current_thread", start_paused = true)]
//! # async fn main() -> Result<(), botpace_tower::BoxError> {
//! let limiter = Limiter::new(Pacer::new(), botpace_platforms::TELEGRAM.profile()?.into());
//!
//! let call = Request::get("/bot1:a/sendMessage?chat_id=7").body("")?;
//! let permit = limiter.acquire(&call).await?;
//! let response = Response::new(r#"{"ok":true}"#); // Your client sends it here.
//! assert_eq!(permit.complete(&response).await, Outcome::Answered);
//! # Ok(())
//! # }
//! ```

use std::sync::Arc;

use botpace_core::Outcome;
use botpace_profile::Profile;
use bytes::Bytes;
use http::{Request, Response};
use http_body_util::Full;
use tokio::time::Instant;

use super::attempt::Attempt;
use super::received::ReceivedCall;
use super::{Obstruction, PaceLayer, Undelivered};
use crate::pacer::Reservation;
use crate::{Pacer, Relay};

/// Hands out permits by one profile. It repeats nothing: after a pause, acquire another.
#[derive(Clone, Debug)]
pub struct Limiter(PaceLayer);

/// Permission to make one call, now. Dropping it counts the call as sent, with an unknown outcome.
#[must_use]
pub struct Permit<'l> {
    received: ReceivedCall<'l>,
    reservation: Reservation,
    granted: Instant,
}

/// Why there is no permit.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Denied {
    /// Its turn would not come within its hold.
    #[error(transparent)]
    Later(#[from] Obstruction),
    /// The profile has no such path, or the body is too large. It holds what a gateway would
    /// answer.
    #[error("the call cannot be made: {0}")]
    Unfit(String),
}

impl Limiter {
    /// Paces by this profile. Limiters and layers that share a pacer share their bots' budgets.
    pub fn new(pacer: Pacer, profile: Arc<Profile>) -> Self {
        Self(PaceLayer::new(pacer, profile))
    }

    /// Waits for a call's turn. Dropping the future gives up the wait.
    ///
    /// The request need only have what the profile reads: its path, its token and its chat. Put
    /// [`Options`](crate::Options) in its extensions for another hold or lane.
    ///
    /// # Errors
    /// If the call cannot go within its hold, or at all.
    pub async fn acquire(&self, call: &Request<impl AsRef<[u8]>>) -> Result<Permit<'_>, Denied> {
        let mut copy = Request::new(Full::new(Bytes::copy_from_slice(call.body().as_ref())));
        (*copy.method_mut(), *copy.uri_mut()) = (call.method().clone(), call.uri().clone());
        copy.headers_mut().clone_from(call.headers());
        copy.extensions_mut().clone_from(call.extensions());
        let options = copy.extensions_mut().remove().unwrap_or_default();
        let received = match ReceivedCall::receive(&self.0, copy, options).await {
            Ok(received) => received,
            Err(answer) => {
                let words = answer.into_body().peek().await;
                return Err(Denied::Unfit(String::from_utf8_lossy(&words).into_owned()));
            }
        };
        let mut reservation = received.reserve_once(received.hold(), &[], None).await?;
        reservation.send();
        Ok(Permit { received, reservation, granted: Instant::now() })
    }
}

impl From<PaceLayer> for Limiter {
    fn from(layer: PaceLayer) -> Self {
        Self(layer)
    }
}

impl Permit<'_> {
    /// Reports the platform's response, and tells what it means. A pause that it announces holds
    /// later permits back.
    pub async fn complete(self, response: &Response<impl AsRef<[u8]>>) -> Outcome {
        let mut copy = Response::new(Bytes::copy_from_slice(response.body().as_ref()).into());
        *copy.status_mut() = response.status();
        copy.headers_mut().clone_from(response.headers());
        self.end(Ok(copy)).await
    }

    /// Reports that no response came. A call that was not sent spends nothing.
    pub async fn fail(self, why: Undelivered) -> Outcome {
        self.end(Err(why)).await
    }

    async fn end(mut self, result: Result<Response<Relay>, Undelivered>) -> Outcome {
        let report =
            Attempt::read(&self.received, &self.reservation, self.granted, result).await.report;
        let outcome = report.outcome.clone();
        self.received.layer.pacer.settle(&mut self.reservation, report).await;
        outcome
    }
}

impl std::fmt::Debug for Permit<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Permit").field("route", &self.received.call.route()).finish_non_exhaustive()
    }
}
