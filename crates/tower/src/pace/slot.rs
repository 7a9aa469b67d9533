//! A turn for one attempt, which is neither repeated nor merged.

use std::time::Duration;

use botpace_core::{
    Call, CallId, Cap, Cause, Charge, Charges, Outcome, Passage, Refusal, RetryPolicy,
};

use super::attempt::Attempt;
use super::intake::{Intake, Waited};
use crate::Pacer;
use crate::pacer::{Share, Ticket, Turn};

/// Why a call cannot go within its hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the call cannot go for another {wait:.1?}")]
#[non_exhaustive]
pub struct Obstruction {
    /// The best estimate of the wait.
    pub wait: Duration,
    /// What is in the way.
    pub cause: Cause,
    /// Whether it stops the bot's calls to other chats too.
    pub is_bot_wide: bool,
}

/// A call's place on each of its limits. Dropping it unspent gives them back.
pub(super) struct Slot {
    ticket: Ticket,
    is_spent: bool,
    pub(super) charges: Charges,
    pub(super) held_by: Option<Cause>,
    pub(super) passage: Passage,
}

impl Slot {
    /// Waits for a call's turn on its own limits and on `more`.
    pub(super) async fn take(
        intake: &Intake<'_>,
        hold: Duration,
        more: &[Charge],
        resumes: Option<CallId>,
    ) -> Result<Self, Obstruction> {
        let (pacer, mut call) = (&intake.setup.pacer, intake.to_call());
        let mut retry = RetryPolicy::clone(&call.retry);
        retry.repeats = 0;
        (call.hold, call.retry, call.edit, call.persistent) = (hold, retry.into(), None, false);
        call.resumes = resumes;
        let is_new = |more: &&Charge| call.charges.iter().all(|it| it.counter != more.counter);
        let more: Vec<_> = more.iter().filter(is_new).copied().collect();
        call.charges.extend(more);

        let obstruction = |refusal| Obstruction::new(&call, refusal, pacer);
        let mut ticket = pacer.accept(call.clone(), Share::new()).map_err(obstruction)?;
        match ticket.turn().await {
            Turn::Go(held_by, passage) => {
                Ok(Self { ticket, is_spent: false, charges: call.charges, held_by, passage })
            }
            Turn::Refused(refusal) => Err(obstruction(refusal)),
            // Only an edit can be made pointless, and this does not pass for one.
            _ => Err(obstruction(Refusal { wait: Duration::ZERO, cause: Cause::Order })),
        }
    }

    pub(super) fn ticket(&self) -> &Ticket {
        &self.ticket
    }

    /// The client has withheld the call, so dropping the slot gives it back after all.
    pub(super) fn unspend(&mut self) {
        self.is_spent = false;
    }

    /// From here on the call counts as sent, unless its attempt shows otherwise.
    pub(super) fn spend(&mut self) -> &Ticket {
        self.is_spent = true;
        &self.ticket
    }

    /// Reports the attempt. A pause that it brings is in the journal when the future ends.
    pub(super) fn close<'a>(
        &mut self,
        intake: &Intake<'a>,
        attempt: &Attempt,
        waited: Duration,
    ) -> impl Future<Output = Outcome> + use<'a> {
        let (held_by, lane) = (self.held_by, Some(self.passage.lane));
        attempt.note(
            intake,
            Waited { time: waited, held_by, lane, charges: &self.charges, advice: None },
        );
        let report = attempt.report.clone();
        let (outcome, freezes) = (report.outcome.clone(), report.freezes());
        _ = self.ticket.report(report);
        let pacer = &intake.setup.pacer;
        async move {
            if freezes {
                pacer.flush_freezes().await;
            }
            outcome
        }
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        if !self.is_spent {
            _ = self.ticket.report(Outcome::NotSent.into());
        }
    }
}

impl Obstruction {
    fn new(call: &Call, Refusal { wait, cause }: Refusal, pacer: &Pacer) -> Self {
        let is_bot_wide = match cause {
            Cause::Limit(limit) => call
                .charges
                .iter()
                .any(|it| it.counter.limit == limit && it.counter.key == call.bot),
            Cause::Freeze => {
                let mut wide = call.scopes.iter().filter(|scope| scope.key == call.bot);
                wide.any(|scope| pacer.is_frozen(*scope))
            }
            Cause::Order | Cause::Backoff | Cause::Full(Cap::CallsPerChat) => false,
            _ => true,
        };
        Self { wait, cause, is_bot_wide }
    }
}
