//! What an operator may ask of a pacer.

use botpace_core::{Backlog, Call, Charge, Time, Usage};

use super::Pacer;

/// What a call would meet if it came now.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Outlook {
    /// Where each of its limits stands.
    pub limits: Vec<Usage>,
    /// The end of the freeze that covers it.
    pub frozen_until: Option<Time>,
    /// How many calls its chat has waiting or in flight.
    pub in_line: usize,
}

impl Pacer {
    /// The calls that wait.
    pub fn backlog(&self) -> Backlog {
        let each =
            self.0.shards.iter().map(|it| it.drive(|engine, now| engine.scheduler.backlog(now)));
        each.fold(Backlog::default(), Backlog::and)
    }

    /// What a call would meet if it came now. It spends nothing.
    pub async fn outlook(&self, call: Call) -> Outlook {
        let prospect =
            self.shard(call.bot).drive(|engine, now| engine.scheduler.prospect(call, now));
        let limits = self.usage(&prospect.load).await;
        Outlook { limits, frozen_until: prospect.frozen_until, in_line: prospect.in_line }
    }

    /// Where each charge's counter stands, given the units that wait ahead of it.
    pub async fn usage(&self, load: &[(Charge, u32)]) -> Vec<Usage> {
        #[cfg(feature = "redis")]
        if let Some(usage) = self.shared_usage(load).await {
            return usage;
        }
        let each = load.iter().map(|(charge, ahead)| {
            self.shard(charge.counter.key)
                .drive(|engine, now| engine.ledger.usage(charge, *ahead, now))
        });
        each.collect()
    }

    /// Whether the journal's last write worked.
    pub fn is_journal_working(&self) -> bool {
        self.0.resources.is_journal_working()
    }
}
