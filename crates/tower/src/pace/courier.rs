//! Pacing one step at a time, for a caller that keeps its own record of each call.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use botpace_core::{CallId, Cause, Charge, Outcome, Passage};
use botpace_profile::{Classified, Dialect, Fields, Keep, Profile, text_of};
use bytes::Bytes;
use http::request::Parts;
use http::{Request, Response};
use http_body::Body;
use tokio::sync::watch;
use tokio::time::Instant;
use tower::util::BoxCloneSyncService;
use tower::{Service, ServiceExt};

use super::attempt::Attempt;
use super::intake::{Intake, Waited};
use super::slot::{Obstruction, Slot};
use super::{Pace, PaceLayer, Undelivered, WriteCheck, own};
use crate::{BoxError, Fate, Relay, Replay};

/// Sends through the budgets of a [`Pace`], but repeats, merges and answers for nothing.
///
/// A request becomes a [`Parcel`], which waits for a [`Permit`], which makes one attempt. Between
/// the last two a caller can note on disk that the call is about to leave.
#[derive(Clone, Debug)]
pub struct Courier {
    setup: Arc<PaceLayer>,
    client: BoxCloneSyncService<Request<Replay>, Response<Relay>, Undelivered>,
}

/// A request that has been taken in whole.
pub struct Parcel<'c> {
    courier: &'c Courier,
    intake: Intake<'c>,
    accepted: Instant,
}

/// A call's slot on each of its limits. Dropping it unused gives them back.
#[must_use]
pub struct Permit<'p> {
    parcel: &'p Parcel<'p>,
    slot: Slot,
}

/// A [`Permit`] that has given its slots back, and remembers its place in line.
#[must_use]
pub struct SuspendedPermit<'p> {
    parcel: &'p Parcel<'p>,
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

impl<S, Out> Pace<S>
where
    S: Service<Request<Replay>, Response = Response<Out>, Error: Into<Undelivered>, Future: Send>,
    S: Clone + Send + Sync + 'static,
    Out: Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
{
    /// A courier with this service's profile, budgets and client.
    pub fn courier(&self) -> Courier {
        let client = self.inner.clone().map_response(|it| it.map(Relay::new)).map_err(Into::into);
        Courier { setup: self.setup.clone(), client: BoxCloneSyncService::new(client) }
    }
}

impl Courier {
    /// The profile that it paces by.
    pub fn profile(&self) -> &Profile {
        &self.setup.profile
    }

    /// What the profile cannot say.
    pub fn dialect(&self) -> Option<&'static dyn Dialect> {
        self.setup.dialect
    }

    /// Whether files over the profile's limits are refused.
    pub fn limits_files(&self) -> bool {
        self.setup.file_limits
    }

    /// The cap on one bot's calls that wait or are in flight, which live calls need room under too.
    pub fn calls_per_bot(&self) -> usize {
        self.setup.pacer.caps().engine.calls_per_bot
    }

    /// A receiver that is marked as changed whenever a freeze is lifted, on this node or another.
    pub fn lifts(&self) -> watch::Receiver<()> {
        self.setup.pacer.lifts()
    }

    /// Takes in a request, with [`Options`](crate::Options) in its extensions if it has any.
    ///
    /// # Errors
    /// The answer to a request that cannot be sent.
    pub async fn receive(
        &self,
        request: Request<impl Body<Error: Into<BoxError>>>,
    ) -> Result<Parcel<'_>, Response<Relay>> {
        let intake = Intake::receive(&self.setup, request).await?;
        Ok(Parcel { courier: self, intake, accepted: Instant::now() })
    }
}

impl<'c> Parcel<'c> {
    /// Its route and keys.
    pub fn call(&self) -> &Classified<'c> {
        &self.intake.call
    }

    /// Its method, path and headers.
    pub fn head(&self) -> &Parts {
        &self.intake.head
    }

    /// Its body, from the start.
    pub fn body(&self) -> Replay {
        Replay::new(self.intake.spool.clone(), || {})
    }

    /// A hash of the whole call, which a second try at it has too.
    pub fn signature(&self) -> u64 {
        self.intake.signature.to_bits()
    }

    /// All its fields and files, unless they take more than `largest` bytes.
    pub async fn fields(&self, largest: u64) -> Option<Fields> {
        let Intake { head, spool, .. } = &self.intake;
        let fits = (spool.len() <= largest).then_some(());
        let fields = fits.map(|()| spool.fields(&head.headers, &[], Keep::Everything, largest))?;
        Some(fields.await.ok()?.under_query(head.uri.query().unwrap_or_default()))
    }

    /// Waits for its turn on its own limits and on `more`. Dropping the future gives up the wait.
    ///
    /// # Errors
    /// If its turn does not come within `hold`.
    pub async fn permit(&self, hold: Duration, more: &[Charge]) -> Result<Permit<'_>, Obstruction> {
        Ok(Permit { parcel: self, slot: Slot::take(&self.intake, hold, more, None).await? })
    }

    /// Tells the watcher what has become of it, if that is not an attempt.
    pub fn sight(&self, fate: Fate<'_>) {
        self.intake.sight(fate, Waited::default());
    }

    /// What `Botpace-Held-By` calls a cause.
    pub fn name_of(&self, cause: Cause) -> &'c str {
        own::name_of(&self.courier.setup, cause)
    }
}

impl<'p> SuspendedPermit<'p> {
    /// As [`Parcel::permit`], but the call waits ahead of those that came after it first did.
    ///
    /// # Errors
    /// If its turn does not come within `hold`.
    pub async fn resume(self, hold: Duration, more: &[Charge]) -> Result<Permit<'p>, Obstruction> {
        let Self { parcel, call } = self;
        Ok(Permit { parcel, slot: Slot::take(&parcel.intake, hold, more, Some(call)).await? })
    }
}

impl<'p> Permit<'p> {
    /// Gives the slots back, so that other calls need not wait while this one cannot leave yet.
    pub fn suspend(self) -> SuspendedPermit<'p> {
        SuspendedPermit { parcel: self.parcel, call: self.slot.ticket().call() }
    }

    /// What it last waited for.
    pub fn held_by(&self) -> Option<Cause> {
        self.slot.held_by
    }

    /// If that was a limit of the whole bot, the share of the turns meanwhile that higher lanes took.
    pub fn overtaken(&self) -> f64 {
        let Slot { charges, held_by, passage, .. } = &self.slot;
        let is_cause = |it: &&Charge| *held_by == Some(Cause::Limit(it.counter.limit));
        let is_shared = charges.iter().find(is_cause).is_some_and(|it| it.rule.is_bot_wide());
        let Passage { overtakers, departures, .. } = *passage;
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
        let Parcel { courier, intake, accepted } = self.parcel;
        let is_unfrozen = self.slot.ticket().pause_check();
        let was_withheld = Arc::<AtomicBool>::default();
        let note = was_withheld.clone();
        let check = WriteCheck::new(move || {
            let passes = may_go() && is_unfrozen();
            note.store(!passes, Ordering::Relaxed);
            passes
        });
        check.passes().then_some(())?;

        let (request, waited) = (intake.request(self.slot.spend(), check), accepted.elapsed());
        let (client, repeats) = (&mut courier.client.clone(), intake.options.at_least_once);
        let attempt = Attempt::make(client, &intake.call, request, repeats).await;
        if attempt.report.outcome == Outcome::NotSent && was_withheld.load(Ordering::Relaxed) {
            self.slot.unspend();
            return None;
        }
        let outcome = self.slot.close(intake, &attempt, waited).await;
        let response = match attempt.result.map(Response::into_parts) {
            Ok((head, mut body)) => {
                let text = text_of(&head.headers, &body.peek().await);
                Ok(Response::from_parts(head, text))
            }
            Err(why) => Err(why),
        };
        Some(Delivered { outcome, is_success: attempt.report.is_success, response })
    }
}
