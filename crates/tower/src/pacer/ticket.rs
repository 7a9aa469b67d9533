use std::sync::Arc;
use std::time::Duration;

use botpace_core::{Call, CallId, Cause, Key, Next, Outcome, Refusal};
use tokio::sync::oneshot;

use super::shard::{Decision, Shard};

/// A call's place with the scheduler: wait for its turn, send it, report how that ended.
///
/// Dropping a ticket is a hang-up. A call that was waiting spends nothing, and one that was in
/// flight counts as sent.
#[must_use]
pub(crate) struct Ticket {
    shard: Arc<Shard>,
    call: CallId,
    stage: Stage,
}

enum Stage {
    Waiting(oneshot::Receiver<Decision>),
    InFlight,
    Over,
}

impl Ticket {
    pub(super) fn take(shard: Arc<Shard>, call: Call) -> Result<Self, Refusal> {
        let (call, decision) = shard.drive(|engine, now| {
            engine.scheduler.handle_call(call, now).map(|call| (call, engine.listen(call)))
        })?;
        Ok(Self { shard, call, stage: Stage::Waiting(decision) })
    }

    /// Waits until the call may go. After that it must be sent at once.
    pub(crate) async fn turn(&mut self) -> Decision {
        let closed = Err(Refusal { wait: Duration::ZERO, cause: Cause::Closing });
        let Stage::Waiting(decision) = &mut self.stage else { return closed };
        let decision = decision.await.unwrap_or(closed);
        self.stage = if decision.is_ok() { Stage::InFlight } else { Stage::Over };
        decision
    }

    /// What to call once the last byte has been written.
    pub(crate) fn on_written(&self) -> impl FnOnce() + Send + Sync + use<> {
        let (shard, call) = (self.shard.clone(), self.call);
        move || shard.drive(|engine, now| engine.scheduler.handle_written(call, now))
    }

    /// Reports how an attempt ended, and which chats its response showed to be one.
    pub(crate) fn report(&mut self, outcome: Outcome, aliases: Vec<(Key, Key)>) -> Next {
        self.shard.drive(|engine, now| {
            for (from, into) in aliases {
                engine.scheduler.handle_alias(from, into, now);
            }
            let next = engine.scheduler.handle_outcome(self.call, outcome, now);
            self.stage = match next {
                Next::Repeat => Stage::Waiting(engine.listen(self.call)),
                Next::Finish => Stage::Over,
            };
            next
        })
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        if matches!(self.stage, Stage::InFlight) {
            _ = self.report(Outcome::Unknown, Vec::new());
        }
        if matches!(self.stage, Stage::Waiting(_)) {
            self.shard.drive(|engine, now| {
                engine.waiters.remove(&self.call);
                engine.scheduler.handle_hang_up(self.call, now);
            });
        }
    }
}
