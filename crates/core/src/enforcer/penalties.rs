use crate::table::{Expires, Table, TableCap};
use crate::{Charge, Counter, Label, Penalty, Sanction, Time};

/// The pauses that callers have earned. None is dropped to make room for another.
#[derive(Debug)]
pub(super) struct Penalties {
    by_counter: Table<Counter, Penalty>,
}

impl Expires for Penalty {
    fn is_over(&self, now: Time) -> bool {
        self.kept_until <= now
    }
}

impl Penalties {
    pub(super) fn new(cap: &TableCap) -> Self {
        Self { by_counter: Table::new(cap) }
    }

    /// Punishes an attempt that crossed a limit or came during its pause. Returns what has changed.
    pub(super) fn impose(
        &mut self,
        Charge { counter, rule, .. }: &Charge,
        sanction: &Sanction,
        label: impl FnOnce() -> Label,
        now: Time,
    ) -> Option<Penalty> {
        if !self.by_counter.has_room_for(counter, now) {
            return None;
        }
        let known = self.by_counter.get(counter, now);
        let served_until = known.map_or(now, |known| known.until);
        let (step, pause) = match sanction {
            Sanction::Block(_) if served_until > now => return None,
            Sanction::Block(pause) => (0, *pause),
            Sanction::Ladder(pauses) => {
                let next = known.map_or(0, |known| known.step.saturating_add(1));
                (next, *pauses.get(usize::from(next)).or(pauses.last())?)
            }
        };
        let until = served_until.max(now + pause);
        // By then the counter is empty, so the next call would pass and reset the ladder.
        let kept_until = until + rule.time_for(rule.capacity());
        // An attempt under another of the chat's names does not rename its penalty.
        let label = known.map_or_else(label, |known| known.label.clone());
        let penalty = Penalty { counter: *counter, step, until, kept_until, label };
        self.add(penalty.clone());
        Some(penalty)
    }

    pub(super) fn has_room_for(&mut self, counter: Counter, now: Time) -> bool {
        self.by_counter.has_room_for(&counter, now)
    }

    pub(super) fn add(&mut self, penalty: Penalty) {
        self.by_counter.insert(penalty.counter, penalty);
    }

    pub(super) fn remove(&mut self, counter: Counter) -> Option<Penalty> {
        self.by_counter.remove(&counter)
    }

    pub(super) fn paused_until(&self, counter: Counter, now: Time) -> Option<Time> {
        self.by_counter.get(&counter, now).map(|penalty| penalty.until).filter(|until| *until > now)
    }

    pub(super) fn in_force(&self, now: Time) -> impl Iterator<Item = &Penalty> {
        self.by_counter.values(now).filter(move |penalty| penalty.until > now)
    }
}
