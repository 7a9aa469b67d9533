use std::sync::Arc;
use std::time::Duration;

use botpace_core::{Call, CallId, Cause, Next, Outcome, Refusal};
use botpace_profile::Report;
use tokio::sync::oneshot;

use super::Share;
use super::shard::{Shard, Turn};

/// A call's place with the scheduler: wait for its turn, send it, report how that ended.
///
/// Dropping a ticket is a hang-up. A call that was waiting spends nothing, and one that was in
/// flight counts as sent.
#[must_use]
pub(crate) struct Ticket {
    shard: Arc<Shard>,
    call: CallId,
    share: Share,
    stage: Stage,
}

enum Stage {
    Waiting(oneshot::Receiver<Turn>),
    InFlight,
    Over,
}

impl Ticket {
    pub(super) fn take(shard: Arc<Shard>, call: Call, share: Share) -> Result<Self, Refusal> {
        let (call, decision) = shard.drive(|engine, now| {
            engine
                .scheduler
                .handle_call(call, now)
                .map(|call| (call, engine.listen(call, share.clone())))
        })?;
        Ok(Self { shard, call, share, stage: Stage::Waiting(decision) })
    }

    pub(crate) fn call(&self) -> CallId {
        self.call
    }

    /// Whether nothing has been decided yet.
    pub(crate) fn is_waiting(&self) -> bool {
        matches!(&self.stage, Stage::Waiting(turn) if turn.is_empty())
    }

    pub(crate) async fn turn(&mut self) -> Turn {
        let closed = Turn::Refused(Refusal { wait: Duration::ZERO, cause: Cause::Closing });
        let Stage::Waiting(turn) = &mut self.stage else { return closed };
        let turn = turn.await.unwrap_or(closed);
        self.stage = if matches!(turn, Turn::Go(..)) { Stage::InFlight } else { Stage::Over };
        turn
    }

    /// What to call once the last byte has been written.
    pub(crate) fn on_written(&self) -> impl FnOnce() + Send + Sync + use<> {
        let (shard, call) = (self.shard.clone(), self.call);
        move || shard.drive(|engine, now| engine.scheduler.handle_written(call, now))
    }

    /// Returns a check that fails once a pause covers the call.
    pub(crate) fn pause_check(&self) -> impl Fn() -> bool + Send + Sync + use<> {
        let (shard, call) = (self.shard.clone(), self.call);
        move || shard.drive(|engine, now| !engine.scheduler.is_call_frozen(call, now))
    }

    pub(crate) fn report(&mut self, report: Report) -> Next {
        self.shard.drive(|engine, now| {
            let next = engine.hear(self.call, report, now);
            self.stage = match next {
                Next::Repeat => Stage::Waiting(engine.listen(self.call, self.share.clone())),
                Next::Finish => Stage::Over,
            };
            next
        })
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        if matches!(self.stage, Stage::InFlight) {
            _ = self.report(Outcome::Unknown.into());
        }
        if matches!(self.stage, Stage::Waiting(_)) {
            self.shard.drive(|engine, now| {
                engine.waiters.remove(&self.call);
                engine.scheduler.handle_hang_up(self.call, now);
            });
        }
    }
}
