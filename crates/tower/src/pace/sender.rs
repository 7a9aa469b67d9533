//! Pacing one step at a time, for a caller that keeps its own record of each call.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use botpace_core::{CallId, Cause, Charge, Outcome, WaitStats};
use botpace_profile::{Classified, Dialect, Fields, Fitter, Keep, Post, Profile, text_of};
use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::request::Parts;
use http::{Request, Response};
use http_body::Body;
use serde_json::Value;
use tokio::sync::watch;
use tokio::time::Instant;

use super::attempt::Attempt;
use super::received::ReceivedCall;
use super::write_check::Check;
use super::{Obstruction, Origin, Pace, PaceLayer, Transport, Undelivered, WriteCheck, responses};
use crate::body::{Spool, SpoolError};
use crate::pacer::Reservation;
use crate::{BoxError, Fate, Relay, Replay};

type Sending<'a> = BoxFuture<'a, Result<Response<Relay>, Undelivered>>;
type BoxTransport = Arc<dyn Fn(Request<Replay>, &str, WriteCheck) -> Sending<'_> + Send + Sync>;

/// Sends within the limits of a [`Pace`], but never repeats, merges or acknowledges a call.
///
/// A request becomes a [`PreparedCall`], which waits for a [`Permit`], which makes one attempt.
/// Between the last two a caller can note on disk that the call is about to leave.
#[derive(Clone)]
pub struct Sender {
    layer: Arc<PaceLayer>,
    client: BoxTransport,
}

/// A request that has been taken in whole.
pub struct PreparedCall<'c> {
    sender: &'c Sender,
    received: ReceivedCall<'c>,
}

/// A call's slot on each of its limits. Dropping it unused gives them back.
#[must_use]
pub struct Permit<'p> {
    prepared: &'p PreparedCall<'p>,
    reservation: Reservation,
}

/// A [`Permit`] that has given its slots back, and remembers its place in line.
#[must_use]
pub struct SuspendedPermit<'p> {
    prepared: &'p PreparedCall<'p>,
    call: CallId,
}

/// How an attempt ended.
#[derive(Debug)]
#[non_exhaustive]
pub struct Delivered {
    /// What the profile makes of it.
    pub outcome: Outcome,
    /// Whether the platform has said that it carried the call out.
    pub is_success: bool,
    /// The response, with the start of its body unpacked. The body may quote the call's secrets:
    /// [`Classified::reason`] gives a text that is safe to keep.
    pub response: Result<Response<String>, Undelivered>,
}

impl<S: Transport + Clone + Sync> Pace<S> {
    /// A sender with this service's profile, budgets and client.
    pub fn sender(&self) -> Sender {
        let inner = self.inner.clone();
        let client: BoxTransport = Arc::new(move |request, origin, check| {
            let mut client = inner.clone();
            Box::pin(async move { client.send(request, origin, check).await })
        });
        Sender { layer: self.layer.clone(), client }
    }
}

impl std::fmt::Debug for Sender {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Sender").field("layer", &self.layer).finish_non_exhaustive()
    }
}

impl Sender {
    /// The profile that it paces by.
    pub fn profile(&self) -> &Profile {
        &self.layer.profile
    }

    /// The platform's own code for acknowledgements and markup, if it has any.
    pub fn dialect(&self) -> Option<&'static dyn Dialect> {
        self.layer.dialect
    }

    /// What checks, splits and joins texts for its platform.
    pub fn fitter(&self) -> Fitter<'_> {
        self.layer.fitter()
    }

    /// Whether files over the profile's limits are refused.
    pub fn limits_files(&self) -> bool {
        self.layer.file_limits
    }

    /// The cap on one bot's calls that wait or are in flight, which live calls need room under too.
    pub fn calls_per_bot(&self) -> usize {
        self.layer.pacer.resources().caps().engine.calls_per_bot
    }

    /// A receiver that is marked as changed whenever a freeze is lifted, on this node or another.
    pub fn lifts(&self) -> watch::Receiver<()> {
        self.layer.pacer.lifts()
    }

    /// Takes in a request, with [`Options`](crate::Options) in its extensions if it has any.
    ///
    /// # Errors
    /// The answer to a request that cannot be sent.
    pub async fn receive(
        &self,
        mut request: Request<impl Body<Error: Into<BoxError>>>,
    ) -> Result<PreparedCall<'_>, Response<Relay>> {
        let options = request.extensions_mut().remove().unwrap_or_default();
        Ok(self.prepare(ReceivedCall::receive(&self.layer, request, options).await?))
    }

    /// As [`Sender::receive`], for a JSON body that the caller has built. The call is classified
    /// from the value, so its text is not parsed again.
    ///
    /// # Errors
    /// The answer to a request that cannot be sent.
    pub fn receive_json(
        &self,
        request: Request<&Value>,
    ) -> Result<PreparedCall<'_>, Box<Response<Relay>>> {
        let (layer, (mut head, json)) = (&*self.layer, request.into_parts());
        let options = head.extensions.remove().unwrap_or_default();
        let (body, largest) = (Bytes::from(json.to_string()), layer.pacer.resources().caps().body);
        if body.len() as u64 > largest {
            return Err(responses::body_error(layer, &SpoolError::TooLarge(largest)).into());
        }
        let fields = Fields::of_json(json, layer.profile.body_fields(), &body);
        let received = ReceivedCall::classify(layer, head, Spool::Memory(body), &fields, options)?;
        Ok(self.prepare(received))
    }

    fn prepare<'c>(&'c self, mut received: ReceivedCall<'c>) -> PreparedCall<'c> {
        received.head.extensions.insert(Origin(received.call.origin().to_owned()));
        PreparedCall { sender: self, received }
    }
}

impl<'c> PreparedCall<'c> {
    /// Its route and keys.
    pub fn call(&self) -> &Classified<'c> {
        &self.received.call
    }

    /// Its method, path and headers.
    pub fn head(&self) -> &Parts {
        &self.received.head
    }

    /// Its body, from the start.
    pub fn body(&self) -> Replay {
        Replay::new(self.received.spool.clone(), None)
    }

    /// A hash of the whole call, which a second try at it has too.
    pub fn signature(&self) -> u64 {
        self.received.signature.to_bits()
    }

    /// All its fields and files, unless they take more than `largest` bytes.
    pub async fn fields(&self, largest: u64) -> Option<Fields> {
        let ReceivedCall { head, spool, .. } = &self.received;
        let fits = (spool.len() <= largest).then_some(());
        let fields = fits.map(|()| spool.fields(&head.headers, &[], Keep::Everything, largest))?;
        Some(fields.await.ok()?.under_query(head.uri.query().unwrap_or_default()))
    }

    /// The call as fields that can be changed, unless its body is too large for that. Each upload's
    /// number is its index among the files of [`PreparedCall::fields`].
    pub async fn post(&self) -> Option<Post> {
        self.received.post().await
    }

    /// Waits for its turn on its own limits and on `more`. Dropping the future gives up the wait.
    ///
    /// # Errors
    /// If its turn does not come within `hold`.
    pub async fn permit(&self, hold: Duration, more: &[Charge]) -> Result<Permit<'_>, Obstruction> {
        Ok(Permit {
            prepared: self,
            reservation: self.received.reserve_once(hold, more, None).await?,
        })
    }

    /// Says how long it has already spent in a queue, which the watcher is told.
    #[must_use]
    pub fn queued_for(mut self, span: Duration) -> Self {
        self.received.queued_for = span;
        self
    }

    /// Tells the watcher what has become of it, if that is not an attempt.
    pub fn notify(&self, fate: Fate<'_>) {
        self.received.notify(&self.received.event(fate, Duration::ZERO, None));
    }

    /// Counts it as refused for a text that is too long even to be split.
    pub fn note_oversized_text(&self) {
        self.received.note_oversized_text();
    }

    /// What `Botpace-Held-By` calls a cause.
    pub fn name_of(&self, cause: Cause) -> &'c str {
        responses::name_of(&self.sender.layer, cause)
    }
}

impl<'p> SuspendedPermit<'p> {
    /// As [`PreparedCall::permit`], but the call waits ahead of those that came after it first did.
    ///
    /// # Errors
    /// If its turn does not come within `hold`.
    pub async fn resume(self, hold: Duration, more: &[Charge]) -> Result<Permit<'p>, Obstruction> {
        let Self { prepared, call } = self;
        Ok(Permit {
            prepared,
            reservation: prepared.received.reserve_once(hold, more, Some(call)).await?,
        })
    }
}

impl<'p> Permit<'p> {
    /// Gives the slots back, so that other calls need not wait while this one cannot leave yet.
    pub fn suspend(self) -> SuspendedPermit<'p> {
        SuspendedPermit { prepared: self.prepared, call: self.reservation.call }
    }

    /// What it last waited for.
    pub fn held_by(&self) -> Option<Cause> {
        self.reservation.held_by
    }

    /// If it waited for a bot-wide limit, the share of the turns meanwhile that higher lanes took.
    pub fn overtaken(&self) -> f64 {
        let Reservation { charges, held_by, wait_stats, .. } = &self.reservation;
        let is_cause = |it: &&Charge| *held_by == Some(Cause::Limit(it.counter.limit));
        let is_shared = charges.iter().find(is_cause).is_some_and(|it| it.rule.is_bot_wide());
        let WaitStats { overtakers, departures, .. } = *wait_stats;
        if is_shared { f64::from(overtakers) / f64::from(departures.max(1)) } else { 0.0 }
    }

    /// Makes the attempt. A pause that it brings is in the journal when this returns.
    pub async fn send(self) -> Delivered {
        self.send_if(|| true).await.unwrap_or_else(|| Delivered {
            outcome: Outcome::NotSent,
            is_success: false,
            response: Err(Undelivered::NotSent("the platform has asked for a pause".to_owned())),
        })
    }

    /// As [`Permit::send`], but `None` if the call is withheld at the last moment: because a pause
    /// has begun, or `may_go` says no. It has then spent nothing.
    pub async fn send_if(
        mut self,
        may_go: impl Fn() -> bool + Send + Sync + 'static,
    ) -> Option<Delivered> {
        let (PreparedCall { sender, received }, reservation) =
            (self.prepared, &mut self.reservation);
        let (pause, was_withheld) = (reservation.pause_check(), Arc::<AtomicBool>::default());
        let note = was_withheld.clone();
        let check = WriteCheck(Check::Custom(Arc::new(move || {
            let passes = may_go() && !pause.is_paused();
            note.store(!passes, Ordering::Relaxed);
            passes
        })));
        check.passes().then_some(())?;

        let (request, started) = (received.request(reservation), Instant::now());
        let result = (sender.client)(request, received.call.origin(), check).await;
        if matches!(result, Err(Undelivered::NotSent(_))) && was_withheld.load(Ordering::Relaxed) {
            reservation.withhold();
            return None;
        }
        let Attempt { report, result, .. } =
            Attempt::read(received, reservation, started, result).await;
        let (outcome, is_success) = (report.outcome.clone(), report.is_success);
        received.layer.pacer.settle(reservation, report).await;
        let response = match result.map(Response::into_parts) {
            Ok((head, mut body)) => {
                let text = text_of(&head.headers, &body.peek().await);
                Ok(Response::from_parts(head, text))
            }
            Err(why) => Err(why),
        };
        Some(Delivered { outcome, is_success, response })
    }
}
