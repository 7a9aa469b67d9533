use std::sync::Arc;
use std::time::Duration;

use botpace_core::{Admission, Call, CallId, Cause, Charges, Next, Outcome, Refusal, WaitStats};
use botpace_profile::Report;
use tokio::sync::oneshot;

use super::SharedResponse;
use super::shard::{Shard, Turn};
use crate::body::WriteListener;

/// A call's place in the scheduler, first in the queue if it must wait and then on its limits. Live
/// calls and both kinds of `Permit` hold one, and report through it how an attempt ended.
///
/// Dropping it before [`Reservation::send`] gives its slots back. After that, it counts the call as
/// sent with an unknown outcome.
#[must_use]
pub(crate) struct Reservation {
    shard: Arc<Shard>,
    pub(crate) call: CallId,
    /// Where an edit that this call replaces will find the response.
    shared_response: Option<SharedResponse>,
    stage: Stage,
    pub(crate) charges: Charges,
    /// What the call last waited for.
    pub(crate) held_by: Option<Cause>,
    pub(crate) wait_stats: WaitStats,
}

enum Stage {
    Waiting(oneshot::Receiver<Turn>),
    Granted,
    InFlight,
    Over,
}

/// Tells whether a pause covers a call that has its turn.
#[derive(Clone)]
pub(crate) struct PauseCheck(Arc<Shard>, CallId);

impl Reservation {
    pub(super) fn new(
        shard: Arc<Shard>,
        call: Call,
        shared_response: Option<SharedResponse>,
    ) -> Result<Self, Refusal> {
        let charges = call.charges.clone();
        let (call, stage, wait_stats) = shard.drive(|engine, now| {
            Ok(match engine.admit(call, now)? {
                Admission::Go(id) => (id, Stage::Granted, engine.scheduler.wait_stats(id)),
                Admission::Wait(id) => (
                    id,
                    Stage::Waiting(engine.listen(id, shared_response.clone())),
                    WaitStats::default(),
                ),
            })
        })?;
        Ok(Self { shard, call, shared_response, stage, charges, held_by: None, wait_stats })
    }

    /// Whether nothing has been decided yet.
    pub(crate) fn is_waiting(&self) -> bool {
        matches!(&self.stage, Stage::Waiting(turn) if turn.is_empty())
    }

    pub(crate) async fn turn(&mut self) -> Turn {
        let closed = Turn::Refused(Refusal { wait: Duration::ZERO, cause: Cause::Closing });
        let turn = match &mut self.stage {
            Stage::Waiting(turn) => turn.await.unwrap_or(closed),
            Stage::Granted => Turn::Go(self.held_by, self.wait_stats),
            Stage::InFlight | Stage::Over => closed,
        };
        self.stage = Stage::Over;
        if let Turn::Go(held_by, wait_stats) = turn {
            (self.stage, self.held_by, self.wait_stats) = (Stage::Granted, held_by, wait_stats);
        }
        turn
    }

    /// From here on the call counts as sent, unless its report shows otherwise. Returns whom to
    /// tell once its last byte has been written.
    pub(crate) fn send(&mut self) -> (Arc<dyn WriteListener>, CallId) {
        self.stage = Stage::InFlight;
        (self.shard.clone(), self.call)
    }

    /// Undoes [`Reservation::send`] for a call that the transport has withheld.
    pub(crate) fn withhold(&mut self) {
        self.stage = Stage::Granted;
    }

    pub(crate) fn pause_check(&self) -> PauseCheck {
        PauseCheck(self.shard.clone(), self.call)
    }

    pub(crate) fn report(&mut self, report: Report) -> Next {
        self.shard.drive(|engine, now| {
            let next = engine.report(self.call, report, now);
            self.stage = match next {
                Next::Repeat => {
                    Stage::Waiting(engine.listen(self.call, self.shared_response.clone()))
                }
                Next::Finish => Stage::Over,
            };
            next
        })
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        if matches!(self.stage, Stage::InFlight) {
            _ = self.report(Outcome::Unknown.into());
        }
        if matches!(self.stage, Stage::Waiting(_) | Stage::Granted) {
            self.shard.drive(|engine, now| {
                engine.waiters.remove(&self.call);
                engine.scheduler.handle_hang_up(self.call, now);
            });
        }
    }
}

impl PauseCheck {
    pub(crate) fn is_paused(&self) -> bool {
        self.0.drive(|engine, now| engine.scheduler.is_call_frozen(self.1, now))
    }
}

impl WriteListener for Shard {
    fn written(&self, call: CallId) {
        self.drive(|engine, now| engine.scheduler.handle_written(call, now));
    }
}
