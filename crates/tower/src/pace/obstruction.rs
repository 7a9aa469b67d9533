use std::time::Duration;

use botpace_core::{Call, Cap, Cause, Refusal};

use crate::Pacer;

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

impl Obstruction {
    pub(super) fn new(call: &Call, Refusal { wait, cause }: Refusal, pacer: &Pacer) -> Self {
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
