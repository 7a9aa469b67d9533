use std::sync::Arc;

use botpace_core::{
    Action, Admission, Answer, Call, CallId, Cause, Freeze, Ledger, Next, Refusal, Request,
    Scheduler, SchedulerCaps, Superseded, Time, WaitStats,
};
use botpace_profile::Report;
use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot};

use super::strikes::AddressStrikes;
use super::{DedupCache, Follower, SharedResponse};
use crate::resources::Resources;

/// What becomes of a call that waits.
#[derive(Debug)]
pub(crate) enum Turn {
    /// It must be sent at once, having last waited for this.
    Go(Option<Cause>, WaitStats),
    Refused(Refusal),
    /// A newer edit goes instead.
    Replaced(Follower),
    Superseded(Superseded),
}

/// The engine for some of the bots, behind a lock of its own.
#[derive(Debug)]
pub(crate) struct Shard {
    engine: Mutex<Engine>,
    pub(super) dedup: Mutex<DedupCache>,
    alarm_moved: Notify,
    resources: Arc<Resources>,
}

#[derive(Debug)]
pub(super) struct Engine {
    pub(super) scheduler: Scheduler,
    pub(super) ledger: Ledger,
    #[cfg(feature = "redis")]
    pub(super) driver: Option<super::redis_driver::RedisDriver>,
    pub(super) waiters: HashMap<CallId, (oneshot::Sender<Turn>, Option<SharedResponse>)>,
    strikes: AddressStrikes,
    /// When the shard's timer will next fire.
    alarm: Option<Time>,
}

impl Engine {
    pub(super) fn admit(&mut self, call: Call, now: Time) -> Result<Admission, Refusal> {
        let ask = |call: &Call, request| {
            self.strikes.objection(&request, call, now).or_else(|| self.ledger.handle(request, now))
        };
        self.scheduler.admit(call, ask, now)
    }

    /// Where the next decision about a call will arrive.
    pub(super) fn listen(
        &mut self,
        call: CallId,
        shared_response: Option<SharedResponse>,
    ) -> oneshot::Receiver<Turn> {
        let (waiter, decision) = oneshot::channel();
        self.waiters.insert(call, (waiter, shared_response));
        decision
    }

    /// Tells the scheduler all that an attempt has shown.
    pub(super) fn report(&mut self, id: CallId, report: Report, now: Time) -> Next {
        let scheduler = &mut self.scheduler;
        scheduler.call(id).into_iter().for_each(|call| self.strikes.note(call, &report, now));
        if let Some((scope, wait, label)) = report.stop {
            scheduler.adopt_freeze(Freeze { scope, until: now + wait, long: true, label }, now);
        }
        if report.reading.is_some() || report.is_unlimited {
            scheduler.handle_reading(id, report.reading, now);
        }
        report.aliases.into_iter().for_each(|(from, into)| scheduler.handle_alias(from, into, now));
        report.heard.into_iter().for_each(|chat| scheduler.handle_heard(chat, now));
        scheduler.handle_outcome(id, report.outcome, now)
    }

    fn ask(&mut self, request: Request, now: Time) -> Option<Answer> {
        if let Request::Reserve { call, .. } = request
            && let Some(call) = self.scheduler.call(call)
            && let Some(objection) = self.strikes.objection(&request, call, now)
        {
            return Some(objection);
        }
        #[cfg(feature = "redis")]
        if let Some(driver) = &mut self.driver {
            return driver.ask(request, &self.scheduler, &mut self.ledger, now);
        }
        self.ledger.handle(request, now)
    }

    fn tell(&mut self, call: CallId, decision: Turn) {
        if let Some((waiter, _)) = self.waiters.remove(&call) {
            // The reservation may just have been dropped. Its drop then undoes the decision.
            _ = waiter.send(decision);
        }
    }
}

impl Shard {
    pub(super) fn new(resources: Arc<Resources>, strikes: AddressStrikes) -> Self {
        let caps = SchedulerCaps::default();
        let engine = Engine {
            scheduler: Scheduler::new(caps, fastrand::u64(..)),
            ledger: Ledger::new(caps.keys),
            #[cfg(feature = "redis")]
            driver: None,
            waiters: HashMap::default(),
            strikes,
            alarm: None,
        };
        let (dedup, alarm_moved) = Default::default();
        Self { engine: Mutex::new(engine), dedup, alarm_moved, resources }
    }

    /// Gives the engine an event, then does all that follows from it.
    pub(super) fn drive<T>(&self, event: impl FnOnce(&mut Engine, Time) -> T) -> T {
        let engine = &mut *self.engine.lock();
        let now = self.resources.clock.now();
        let result = event(engine, now);
        self.act(engine, now);

        // An alarm that is too early is harmless, so the timer's task is woken only to advance it.
        let due = engine.scheduler.poll_timeout();
        if due.is_some_and(|due| engine.alarm.is_none_or(|alarm| due < alarm)) {
            engine.alarm = due;
            self.alarm_moved.notify_one();
        }
        result
    }

    /// The shard's one timer.
    pub(super) async fn keep_time(self: Arc<Self>) {
        loop {
            let alarm = self.drive(|engine, now| {
                engine.scheduler.handle_timeout(now);
                self.act(engine, now);
                engine.alarm = engine.scheduler.poll_timeout();
                engine.alarm
            });
            tokio::select! {
                () = self.alarm_moved.notified() => {}
                () = self.resources.clock.sleep_until(alarm.unwrap_or_default()), if alarm.is_some() => {}
            }
        }
    }

    fn act(&self, engine: &mut Engine, now: Time) {
        while let Some(action) = engine.scheduler.poll_action() {
            match action {
                Action::Ask(request) => {
                    if let Some(answer) = engine.ask(request, now) {
                        engine.scheduler.handle_answer(answer, now);
                    }
                }
                Action::Send { call, held_by } => {
                    let wait_stats = engine.scheduler.wait_stats(call);
                    engine.tell(call, Turn::Go(held_by, wait_stats));
                }
                Action::Refuse { call, refusal } => engine.tell(call, Turn::Refused(refusal)),
                Action::Drop { call, why } => {
                    let shared_response = match why {
                        Superseded::Replaced(newer) => {
                            engine.waiters.get(&newer).and_then(|it| it.1.as_ref())
                        }
                        _ => None,
                    };
                    let turn = shared_response
                        .map_or(Turn::Superseded(why), |it| Turn::Replaced(it.follow()));
                    engine.tell(call, turn);
                }
                Action::Record(record) => {
                    #[cfg(feature = "redis")]
                    engine.driver.iter_mut().for_each(|driver| driver.note(&record));
                    self.resources.record(record);
                }
                _ => {}
            }
        }
        #[cfg(feature = "redis")]
        if let Some(driver) = &mut engine.driver {
            driver.dispatch(&mut engine.scheduler, now);
        }
        while let Some(record) = engine.ledger.poll_record() {
            self.resources.record(record);
        }
    }
}
