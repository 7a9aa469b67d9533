//! The task for one claimed item: it writes the call, waits for its turn, sends it and reports.

use std::sync::Arc;
use std::time::Duration;

use botpace_core::{Cause, Charge};
use botpace_profile::Blame;
use botpace_tower::{Obstruction, Options, Permit, PreparedCall, Sender};
use http::StatusCode;
use http_body::Body;
use http_body_util::BodyExt;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::allowance::AllowancePlace;
use super::compose::{ComposedCall, JobRevision};
use super::event::{Clearance, Departure, Event, Report};
use super::remaining::has_plain_form;
use super::verdict::Verdict;
use crate::error::Error;
use crate::records::{Item, Wait};
use crate::{Outbox, Streamed, writer};

/// An item whose own chat would keep it longer gives its place in the window to another.
const BRIEF_HOLD: Duration = Duration::from_secs(3);
/// What stops the whole bot would stop any other item too, so this one keeps its place.
const LONG_HOLD: Duration = Duration::from_secs(10 * 60);
/// A call keeps its slots on the bot's limits for this long while its departure is committed. Then
/// it gives them back, so that a slow or hanging storage does not delay the bot's live calls. It
/// keeps its place in line, or under a slow limit each call would give way to the next and none
/// would leave.
pub(super) const LONGEST_COMMIT: Duration = Duration::from_millis(100);
/// An operator may lift a freeze, so the pacer is asked again. The platform hears nothing of it.
const LOOK_AGAIN: Duration = Duration::from_secs(2);
/// The wait before a call with a nonce is first repeated. It doubles, up to the longest.
const FIRST_REPEAT_BACKOFF: Duration = Duration::from_secs(1);
const LONGEST_REPEAT_BACKOFF: Duration = Duration::from_secs(16);
/// A larger body may still be on its way after seconds, so silence says nothing about it.
const LARGEST_QUICK_BODY: u64 = 256 << 10;

pub(super) struct Delivery {
    pub(super) outbox: Outbox,
    pub(super) revision: Arc<JobRevision>,
    pub(super) head: Item,
    /// The items behind it that it may take along.
    pub(super) followers: Vec<Item>,
    pub(super) is_paid: bool,
    /// Whether it records its departure before it waits for its turn. With a storage that takes
    /// longer than `LONGEST_COMMIT`, the usual order would take two turns for each call.
    pub(super) commits_before_permit: bool,
    pub(super) runner: mpsc::UnboundedSender<Event>,
}

impl Delivery {
    pub(super) async fn run(mut self) {
        let mut report = Report::new(self.head.number, self.revision.number(), Verdict::Withdrawn);
        report.verdict = loop {
            match self.attempt(&mut report).await {
                Ok(Some(verdict)) | Err(verdict) => break verdict,
                Ok(None) => self.is_paid = false,
            }
        };
        _ = self.runner.send(Event::Finished(report));
    }

    /// `None` if the job's money has run out meanwhile.
    async fn attempt(&self, report: &mut Report) -> Result<Option<Verdict>, Verdict> {
        let Self { outbox, revision, head, .. } = self;
        let sender =
            outbox.sender_of(&revision.job).map_err(|it| Verdict::Unreached(it.to_string()))?;
        let write = || revision.compose(&sender, head, &self.followers).map_err(unwritable);
        let (mut composed, mut uploading) = (write()?, None);
        if composed.has_stored_upload() && head.detail.call.is_none() {
            let turn = self.unless_recalled(revision.uploading.lock()).await?;
            composed = write()?;
            uploading = Some(turn).filter(|_| composed.has_stored_upload());
        }
        let more = self.set_price(&sender, &mut composed);
        let mut place = Some(self.unless_recalled(revision.place()).await?);
        let prepared = self.unless_recalled(self.prepare(&sender, &composed)).await??;
        let mut permit = None;
        if !self.commits_before_permit {
            let turn = self.wait(&sender, &prepared, &more, &mut place);
            permit = Some(self.unless_recalled(turn).await??);
        }
        let place = place.ok_or(Verdict::Withdrawn)?;

        let load = &composed.load;
        let cost = if self.is_paid { (load.numbers.len() * load.parts) as u64 } else { 0 };
        let waited = match &permit {
            _ if place.follows_outage => (Wait::Outage, 0.0),
            Some(permit) => (wait_for(permit.held_by(), &prepared), permit.overtaken()),
            None => (Wait::Downtime, 0.0),
        };
        let numbers = load.numbers.clone();
        let departure = Departure { numbers, revision: report.revision, cost, waited };
        let (reply, mut clearance) = oneshot::channel();
        _ = self.runner.send(Event::Leaving(departure, reply));
        let mut suspended = None;
        let clearance = match timeout(LONGEST_COMMIT, &mut clearance).await {
            Ok(clearance) => clearance,
            Err(_) => {
                suspended = permit.take().map(Permit::suspend);
                clearance.await
            }
        };
        let check = match clearance {
            Ok((Clearance::Go, check)) => check,
            Ok((Clearance::Unaffordable, _)) => return Ok(None),
            Ok(_) => return Err(Verdict::Withdrawn),
            // The round has failed, perhaps after it noted the whole load as leaving.
            Err(_) => {
                report.load = load.clone();
                return Err(Verdict::Withdrawn);
            }
        };
        (report.load, report.cost, report.has_left) = (load.clone(), cost, true);
        let permit = async {
            // A crash would now leave the item in doubt, so it does not wait long.
            match (permit, suspended) {
                (Some(permit), _) => Ok(permit),
                (_, Some(suspended)) => suspended.resume(BRIEF_HOLD, &more).await,
                (None, None) => prepared.permit(BRIEF_HOLD, &more).await,
            }
        };
        let permit = self.unless_recalled(permit).await?.map_err(|it| put_off(it, &prepared))?;

        let (sent_at, recall) = (Instant::now(), revision.recall.clone());
        place.note_sent();
        let may_go = move || check.is_valid() && !recall.is_cancelled();
        let (mut verdict, mut json, status) = send(permit, &prepared, may_go).await;
        let answer_time = sent_at.elapsed();
        report.answer_time = Some(answer_time);
        if matches!(verdict, Verdict::Doubt { .. })
            && let Some(span) = prepared.call().deduplicated_for()
            && let Some(sent) = self.repeat_until_sent(&prepared, &more, sent_at + span).await
        {
            (verdict, json) = sent;
        }
        if let (Verdict::Rejected(Blame::Recipient, _), Some(status)) = (&verdict, status)
            && let Some(rules) = sender.dialect().and_then(|dialect| dialect.audience_rules())
        {
            report.unreachable = rules.contacts(prepared.call(), status, &json.to_string());
        }
        place.note_verdict(&verdict, answer_time, revision.is_repeated());
        if let Verdict::Rejected(_, reason) = &verdict
            && head.options(&revision.job).fit
            && load.numbers.len() * load.parts == 1
            && has_plain_form(sender.fitter(), &composed.post, composed.body.as_ref(), reason)
        {
            verdict = Verdict::MarkupRejected(reason.clone());
        }
        if uploading.is_some() {
            let ids = composed.post.uploads.iter().filter_map(|upload| {
                let id = sender.dialect()?.file_id(&composed.post, upload, &json)?;
                Some((writer::file_key(&upload.kind, upload.file), id))
            });
            report.file_ids = ids.collect();
            revision.file_ids.lock().extend(report.file_ids.clone());
        }
        Ok(Some(verdict))
    }

    /// Settles an unknown outcome by repeating the call, which the platform carries out only once
    /// until `deadline`. `None` if it stays unknown: no later error shows what the first attempt
    /// did.
    async fn repeat_until_sent(
        &self,
        prepared: &PreparedCall<'_>,
        more: &[Charge],
        deadline: Instant,
    ) -> Option<(Verdict, Value)> {
        let mut backoff = FIRST_REPEAT_BACKOFF;
        while Instant::now() + backoff < deadline {
            let turn = async {
                sleep(backoff).await;
                prepared.permit(deadline.saturating_duration_since(Instant::now()), more).await
            };
            let permit = self.unless_recalled(timeout_at(deadline, turn)).await.ok()?.ok()?.ok()?;
            let fence = self.outbox.0.lease.fence();
            match send(permit, prepared, move || fence.is_open()).await {
                (sent @ Verdict::Sent(_), json, _) => return Some((sent, json)),
                (Verdict::Doubt { .. } | Verdict::Unreached(_) | Verdict::Paused(..), ..) => {}
                _ => return None,
            }
            backoff = LONGEST_REPEAT_BACKOFF.min(backoff * 2);
        }
        None
    }

    /// Marks a paid call as paid. A paid job's free call counts towards the paid rate too, so for
    /// such a call this returns the paid rate's charges.
    fn set_price(&self, sender: &Sender, composed: &mut ComposedCall) -> Vec<Charge> {
        if self.is_paid {
            writer::make_paid(&mut composed.post, sender.profile());
        }
        if self.is_paid || self.revision.job.budget.is_none() {
            return Vec::new();
        }
        let mut paid = composed.post.clone();
        writer::make_paid(&mut paid, sender.profile());
        paid.classify(sender.profile()).map(|it| it.charges().into_vec()).unwrap_or_default()
    }

    async fn prepare<'c>(
        &self,
        sender: &'c Sender,
        composed: &ComposedCall,
    ) -> Result<PreparedCall<'c>, Verdict> {
        let (job, mut options) = (&self.revision.job, Options::default());
        options.lane = job.lane.into();
        options.at_least_once = self.head.options(job).at_least_once;
        // The pacer would blame the caller for a body that breaks off, and here that is the
        // storage.
        let broken = Arc::new(Mutex::new(None));
        let received = if let Some(request) = composed.json_request(options) {
            sender.receive_json(request.map_err(unwritable)?).map_err(|refusal| *refusal)
        } else {
            let (request, note) = (composed.request(&self.outbox, options), broken.clone());
            let noted =
                |body: Streamed| body.inspect_err(move |it| *note.lock() = Some(it.clone()));
            sender.receive(request.map_err(unwritable)?.map(noted)).await
        };
        let (head, body) = match received {
            Ok(prepared) => {
                let queued = self.head.detail.accepted.map(|at| self.outbox.now().since(at));
                return Ok(prepared.queued_for(queued.unwrap_or_default()));
            }
            Err(refusal) => refusal.into_parts(),
        };
        let body = body.collect().await.map(|it| it.to_bytes()).unwrap_or_default();
        let reason =
            sender.profile().posting().reason(head.status, &String::from_utf8_lossy(&body));
        let is_passing =
            head.status.is_server_error() || head.status == StatusCode::TOO_MANY_REQUESTS;
        Err(match broken.lock().take() {
            Some(error) => unwritable(error),
            None if is_passing => Verdict::Unreached(reason),
            None => Verdict::Rejected(Blame::Payload, reason),
        })
    }

    /// Waits for the call's turn. For a long wait it gives up `place`, and takes another.
    async fn wait<'p>(
        &self,
        sender: &Sender,
        prepared: &'p PreparedCall<'p>,
        more: &[Charge],
        place: &mut Option<AllowancePlace>,
    ) -> Result<Permit<'p>, Verdict> {
        let (mut hold, mut lifts) = (BRIEF_HOLD, sender.lifts());
        loop {
            let in_pacer =
                self.head.detail.call.as_ref().map(|_| self.outbox.0.queued_in_pacer.clone());
            let permit = prepared.permit(hold, more).await;
            drop(in_pacer);
            let obstruction = match permit {
                Ok(permit) => return Ok(permit),
                Err(it) if it.is_bot_wide && it.cause != Cause::Closing => it,
                Err(obstruction) => return Err(put_off(obstruction, prepared)),
            };
            let cause = wait_for(Some(obstruction.cause), prepared);
            if !matches!(cause, Wait::Limit(_)) {
                _ = self.runner.send(Event::Held(cause));
            }
            if hold == LONG_HOLD {
                sleep(obstruction.wait.clamp(LOOK_AGAIN / 10, LOOK_AGAIN)).await;
                continue;
            }
            *place = None;
            let long_wait = tokio::select! {
                place = self.revision.allowance.place_for_long_wait() => Some(place),
                () = sleep(obstruction.wait.max(LOOK_AGAIN)) => None,
                Ok(()) = lifts.changed() => None,
            };
            (*place, hold) = match long_wait {
                Some(place) => (Some(place), LONG_HOLD),
                None => (Some(self.revision.place().await), BRIEF_HOLD),
            };
        }
    }

    /// Gives up when the job is paused or changed, or the item's time runs out.
    async fn unless_recalled<T>(&self, work: impl Future<Output = T>) -> Result<T, Verdict> {
        tokio::select! {
            biased;
            () = self.revision.recall.cancelled() => Err(Verdict::Withdrawn),
            done = work => Ok(done),
            () = sleep(self.head.expires.since(self.outbox.now())) => Err(Verdict::Withdrawn),
        }
    }
}

/// The verdict on a call that does not wait any longer.
fn put_off(obstruction: Obstruction, prepared: &PreparedCall<'_>) -> Verdict {
    if obstruction.is_bot_wide {
        return Verdict::Withdrawn;
    }
    Verdict::Parked(obstruction.wait, wait_for(Some(obstruction.cause), prepared))
}

fn wait_for(cause: Option<Cause>, prepared: &PreparedCall<'_>) -> Wait {
    match cause {
        Some(Cause::Freeze) => Wait::PlatformPause,
        Some(Cause::Ledger) => Wait::Downtime,
        Some(cause @ (Cause::Limit(_) | Cause::Full(_) | Cause::Strikes)) => {
            Wait::Limit(prepared.name_of(cause).to_owned())
        }
        _ => Wait::Sending,
    }
}

fn unwritable(error: Error) -> Verdict {
    match error {
        Error::Storage(_) => Verdict::Unreached(error.to_string()),
        _ => Verdict::Rejected(Blame::Payload, error.to_string()),
    }
}

/// Makes one attempt. A call that can be repeated with its nonce does not wait out a silence,
/// because the platform would forget the nonce meanwhile.
async fn send(
    permit: Permit<'_>,
    prepared: &PreparedCall<'_>,
    may_go: impl Fn() -> bool + Send + Sync + 'static,
) -> (Verdict, Value, Option<StatusCode>) {
    let (call, attempt) = (prepared.call(), permit.send_if(may_go));
    let is_small = || prepared.body().size_hint().lower() <= LARGEST_QUICK_BODY;
    let delivered = match call.deduplicated_for().filter(|_| is_small()) {
        Some(span) => timeout(span / 4, attempt).await,
        None => Ok(attempt.await),
    };
    match delivered {
        Ok(Some(delivered)) => {
            let status = delivered.response.as_ref().ok().map(http::Response::status);
            let (verdict, json) = Verdict::of(delivered, call);
            (verdict, json, status)
        }
        Ok(None) => (Verdict::Withdrawn, Value::Null, None),
        Err(_) => {
            let reason = "no response came".to_owned();
            (Verdict::Doubt { reason, wait: Duration::ZERO, may_recur: false }, Value::Null, None)
        }
    }
}
