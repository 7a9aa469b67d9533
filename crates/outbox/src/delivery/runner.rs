//! The task that looks after one job, for as long as that is unfinished and this node holds it.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use botpace_profile::Blame;
use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::{Instant, sleep, sleep_until};

use super::compose::JobRevision;
use super::event::{Clearance, ClearanceCheck, Departure, Event, Report};
use super::round::{RoundInput, RoundOutput};
use super::runners::Handle;
use super::task::{Delivery, LONGEST_COMMIT};
use super::throttle::Throttle;
use super::verdict::Verdict;
use crate::error::{Error, Result};
use crate::moment::Moment;
use crate::records::{Item, Job, JobTransaction, Phase, Wait};
use crate::{JobId, Kind, Outbox};

const AFTER_FAILURE: Duration = Duration::from_secs(1);
/// The wall clock can jump, and a machine can sleep.
const LONGEST_SLEEP: Duration = Duration::from_secs(30);
/// A job that has nothing to do still looks at its record this often.
const LONGEST_IDLE: Duration = Duration::from_secs(10 * 60);
/// A paid job's free calls may fall behind by this much and catch up.
const FREE_CATCH_UP: Duration = Duration::from_millis(100);
/// Live traffic can use up the free rate. Then free calls must not fill a paid job's window.
const MOST_FREE: usize = 64;
/// Below this many answers a second, asking for a permit twice barely slows a job.
const FAST_RATE: usize = 8;
/// A job waits this long after a lift, so that the calls that the pause has just put off are stored
/// first.
const AFTER_LIFT: Duration = Duration::from_millis(250);
const DAMAGED_TOKEN: &str = "its stored copy is damaged, so give the job its token again";

impl Outbox {
    /// Wakes the runner of a job that has changed, or starts one if there is none.
    pub(crate) fn nudge(&self, id: JobId) {
        if !self.0.delivers {
            return;
        }
        let mut runners = self.0.runners.0.lock();
        runners.entry(id).and_modify(|it| it.nudge.send_replace(())).or_insert_with(|| {
            let (nudge, nudges) = watch::channel(());
            let edits = Arc::<AtomicU64>::default();
            self.0.tasks.spawn(Runner::new(self.clone(), id, nudges, edits.clone()).run());
            Handle { nudge, edits }
        });
    }

    /// Returns when the wall clock shows `time`, or at `latest` if that comes first.
    async fn sleep_until(&self, time: Moment, latest: Instant) {
        loop {
            sleep_until(latest.min(Instant::now() + time.since(self.now()).min(LONGEST_SLEEP)))
                .await;
            if time <= self.now() || latest <= Instant::now() {
                return;
            }
        }
    }
}

struct Runner {
    outbox: Outbox,
    id: JobId,
    nudges: watch::Receiver<()>,
    edits: Arc<AtomicU64>,
    /// Marked when a freeze is lifted, once the job has started.
    lifts: Option<watch::Receiver<()>>,
    events: (mpsc::UnboundedSender<Event>, mpsc::UnboundedReceiver<Event>),
    revision: Option<Arc<JobRevision>>,
    /// By the number of each delivery's first item.
    deliveries: HashMap<i64, RunningDelivery>,
    held_by: Option<Wait>,
    reports: Vec<Report>,
    leaving: Vec<(Departure, oneshot::Sender<(Clearance, ClearanceCheck)>)>,
    throttle: Throttle,
    next_free: Instant,
    /// Whether the storage agrees with `deliveries`. It may not at the start, or after a failure.
    is_in_sync: bool,
    is_storage_slow: bool,
    /// The term of holding the job that its deliveries and reports belong to.
    term: Option<i64>,
}

/// A delivery that is out.
#[derive(Default)]
struct RunningDelivery {
    /// It set out as a free call of a paid job.
    is_free: bool,
    /// The items that have left with it, once it has.
    flying: Vec<i64>,
    sent_at: Option<Instant>,
}

impl Runner {
    fn new(outbox: Outbox, id: JobId, nudges: watch::Receiver<()>, edits: Arc<AtomicU64>) -> Self {
        Self {
            outbox,
            id,
            nudges,
            edits,
            lifts: None,
            events: mpsc::unbounded_channel(),
            revision: None,
            deliveries: HashMap::new(),
            held_by: None,
            reports: Vec::new(),
            leaving: Vec::new(),
            throttle: Throttle::default(),
            next_free: Instant::now(),
            is_in_sync: false,
            is_storage_slow: false,
            term: None,
        }
    }

    async fn run(mut self) {
        loop {
            self.nudges.mark_unchanged();
            while let Ok(event) = self.events.1.try_recv() {
                self.note(event);
            }
            let is_closing = self.outbox.0.closing.is_cancelled();
            let (is_finished, next) = match self.round(is_closing).await {
                Ok(state) => state,
                Err(Error::NoSuchJob(_)) => (true, Moment::NEVER),
                Err(error @ Error::Damaged(_)) => {
                    tracing::error!(job = self.id, "{error}");
                    self.start_afresh();
                    (true, Moment::NEVER)
                }
                Err(_) => {
                    self.is_in_sync = false;
                    sleep(AFTER_FAILURE).await;
                    (false, Moment::default())
                }
            };
            // A closing runner keeps trying to store its reports while its lease lasts. Otherwise a
            // restart of the database would leave those items unknown.
            let owes_reports = !self.reports.is_empty() && self.outbox.0.lease.fence().is_running();
            let is_done = is_closing && !owes_reports;
            if self.deliveries.is_empty() && (is_done || is_finished && self.retire()) {
                return;
            }
            let now = Instant::now();
            let latest =
                now + if self.deliveries.is_empty() { LONGEST_IDLE } else { LONGEST_SLEEP };
            let throttled =
                self.throttle.next_change(self.deliveries.values().map(|it| it.sent_at), now);
            let (outbox, latest) =
                (self.outbox.clone(), throttled.map_or(latest, |it| latest.min(it)));
            tokio::select! {
                Some(event) = self.events.1.recv() => self.note(event),
                _ = self.nudges.changed() => {}
                Some(()) = async { self.lifts.as_mut()?.changed().await.ok() } => self.note_lift(),
                () = self.outbox.0.closing.cancelled(), if !is_closing => {}
                () = outbox.sleep_until(next, latest) => {}
            }
        }
    }

    fn note(&mut self, event: Event) {
        match event {
            Event::Leaving(departure, reply) => {
                self.held_by = None;
                self.leaving.push((departure, reply));
            }
            Event::Held(cause) => self.held_by = Some(cause),
            Event::Finished(report) => {
                let is_repeated = self.revision.as_ref().is_some_and(|it| it.is_repeated());
                let now = Instant::now();
                self.throttle.note(&report.verdict, report.answer_time, is_repeated, now);
                if let Some(head) = report.load.numbers.first() {
                    self.deliveries.remove(head);
                }
                self.reports.push(report);
            }
        }
    }

    fn note_lift(&self) {
        let (outbox, id) = (self.outbox.clone(), self.id);
        let recheck = async move {
            sleep(AFTER_LIFT).await;
            while let Err(Error::Storage(_)) = outbox.recheck_pauses_of(id).await {
                sleep(AFTER_FAILURE).await;
            }
        };
        self.outbox.0.tasks.spawn(self.outbox.0.closing.clone().run_until_cancelled_owned(recheck));
    }

    /// Tells whether the job is finished or another node's, and when it next needs a look.
    async fn round(&mut self, is_closing: bool) -> Result<(bool, Moment)> {
        // Taken before the round shows that the job is this node's, so a later lease cannot extend
        // it.
        let fence = self.outbox.0.lease.fence();
        let is_fenced = !fence.is_open();
        let check = ClearanceCheck::from_now(fence, self.edits.clone());
        let started = Instant::now();
        let sent_at = self.deliveries.values().map(|it| it.sent_at);
        // Until a job has seen its bot's allowance, thousands of others may be ahead of it.
        let min_claims = self.revision.as_ref().map(|it| it.allowance.min_claims());
        let room = match min_claims.unwrap_or(1) {
            _ if is_closing || is_fenced => 0,
            min_claims => self.throttle.room(sent_at, min_claims, started),
        };
        let (departures, replies): (Vec<_>, Vec<_>) = self.leaving.drain(..).unzip();
        let out = self.deliveries.keys().chain(self.deliveries.values().flat_map(|it| &it.flying));
        let waiting = self.deliveries.values().filter(|it| it.flying.is_empty()).count();
        self.held_by.take_if(|_| waiting == 0);
        let input = Arc::new(RoundInput {
            reports: self.reports.clone(),
            is_waiting: waiting > departures.len(),
            is_sending: !self.deliveries.is_empty(),
            held_by: self.throttle.is_in_outage().then_some(Wait::Outage).or(self.held_by.clone()),
            departures,
            room,
            audience_cap: self.outbox.caps().audience,
            out: (!self.is_in_sync).then(|| out.copied().collect()),
        });
        let (outbox, id, shared) = (self.outbox.clone(), self.id, input.clone());
        let known = self.term;
        let round = self.outbox.0.storage.run(move |tables| {
            let term = tables.hold(id)?;
            if term.is_none() || known.is_some_and(|known| Some(known) != term) {
                return Ok((term, None));
            }
            let tx = JobTransaction::open_to_change(tables, id, outbox.now())?;
            Ok((term, Some(tx.round(&shared)?)))
        });
        // If it fails, the replies are dropped and nothing leaves.
        let (term, output) = round.await?;
        self.is_storage_slow = started.elapsed() > LONGEST_COMMIT;
        let Some(RoundOutput { job, clearances, claims, next }) = output else {
            self.start_afresh();
            return Ok((term.is_none(), Moment::default()));
        };
        self.term = term;
        self.outbox.log_and_count_changes(&job);
        if self.lifts.is_none() && job.kind != Kind::Schedule && job.start <= self.outbox.now() {
            self.lifts = self.outbox.sender_of(&job).ok().map(|sender| sender.lifts());
        }
        self.is_in_sync = true;
        self.reports.clear();
        for ((departure, reply), clearance) in input.departures.iter().zip(replies).zip(clearances)
        {
            let delivery = departure.numbers.first().and_then(|head| self.deliveries.get_mut(head));
            if let Some(delivery) = delivery.filter(|_| clearance == Clearance::Go) {
                delivery.flying.clone_from(&departure.numbers);
                delivery.sent_at = Some(Instant::now());
            }
            _ = reply.send((clearance, check.clone()));
        }

        let is_stopped = job.phase != Phase::Active;
        if let Some(old) = self.revision.take_if(|old| is_stopped || old.number() != job.revision) {
            old.recall.cancel();
        }
        claims.into_iter().for_each(|(head, followers)| self.dispatch(&job, head, followers));
        if let Some(due) = job.recurrence.as_ref().filter(|it| it.next_run <= self.outbox.now())
            && job.phase == Phase::Active
            && !is_closing
        {
            self.outbox.recur(&job, due).await?;
        }
        let next = if is_fenced { self.outbox.now() + AFTER_FAILURE } else { next };
        let may_claim_more =
            min_claims.is_none() && self.revision.is_some() && job.counts.pending > 1;
        let is_due = may_claim_more || !self.reports.is_empty();
        Ok((job.finished.is_some(), if is_due { Moment::default() } else { next }))
    }

    /// Forgets the running deliveries. Whoever took the job has already dealt with their items, and
    /// a late report could undo that, so their channel is replaced too.
    fn start_afresh(&mut self) {
        if let Some(old) = self.revision.take() {
            old.recall.cancel();
        }
        *self = Self::new(self.outbox.clone(), self.id, self.nudges.clone(), self.edits.clone());
    }

    fn dispatch(&mut self, job: &Job, head: Item, followers: Vec<Item>) {
        let revision = self.revision.take().map_or_else(|| JobRevision::new(&self.outbox, job), Ok);
        let revision = match revision {
            Ok(revision) => self.revision.insert(revision).clone(),
            Err(why) => {
                let verdict = match why {
                    // The key was checked at the start, so the fault is in this job's record.
                    Error::WrongKey => Verdict::Rejected(Blame::Token, DAMAGED_TOKEN.to_owned()),
                    // A reload may bring its platform back.
                    _ => Verdict::Unreached(why.to_string()),
                };
                return self.note(Event::Finished(Report::new(head.number, job.revision, verdict)));
            }
        };
        let budget = job.budget.filter(|budget| budget.spent < budget.most);
        let is_free = budget.is_some_and(|budget| self.take_free_turn(budget.free_gap));
        self.deliveries.insert(head.number, RunningDelivery { is_free, ..Default::default() });
        let (outbox, runner) = (self.outbox.clone(), self.events.0.clone());
        let is_paid = budget.is_some() && !is_free;
        let commits_before_permit =
            self.is_storage_slow && self.throttle.rate(Instant::now()) >= FAST_RATE;
        let delivery =
            Delivery { outbox, revision, head, followers, is_paid, commits_before_permit, runner };
        tokio::spawn(delivery.run());
    }

    /// Whether a paid job's next call fits the free rate. Such a call goes without the paid flag,
    /// so that the budget counts only calls that can be charged for.
    fn take_free_turn(&mut self, gap: Duration) -> bool {
        let now = Instant::now();
        let is_free = self.next_free <= now
            && self.deliveries.values().filter(|it| it.is_free).count() < MOST_FREE;
        if is_free {
            self.next_free =
                self.next_free.max(now.checked_sub(FREE_CATCH_UP).unwrap_or(now)) + gap;
        }
        is_free
    }

    /// Removes this runner from the outbox, unless the job has changed since the last round began.
    fn retire(&self) -> bool {
        let mut runners = self.outbox.0.runners.0.lock();
        !self.nudges.has_changed().unwrap_or(false) && runners.remove(&self.id).is_some()
    }
}
