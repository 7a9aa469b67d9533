//! What schedulers that share a ledger tell each other, through their drivers.

use super::{Scheduler, Teaching};
use crate::{Action, Call, CallId, Freeze, Lane, Record, Time};

impl Scheduler {
    /// From now on an ordered call asks the ledger even if it costs nothing, since another
    /// scheduler may have one in flight to its chat, and lessons are kept for
    /// [`Scheduler::poll_lesson`].
    pub fn share_ledger(&mut self) {
        self.shares_ledger = true;
        self.lessons.changed_topics = Some(Vec::new());
    }

    /// A call that is asking the ledger, and the lane in which it waits.
    pub fn asker(&self, id: CallId, now: Time) -> Option<(&Call, Lane)> {
        self.calls.get(&id).map(|entry| (&entry.call, self.urgency(&entry.call, now)))
    }

    /// The freezes in force that a platform announced, without those that are only guessed.
    pub fn announced_freezes(&self, now: Time) -> impl Iterator<Item = &Freeze> {
        self.freezes.list(now).filter(move |freeze| freeze.until > now)
    }

    /// Honours a pause that was announced to another scheduler.
    pub fn adopt_freeze(&mut self, freeze: Freeze, now: Time) {
        let changed_topics = self.inherit_freeze(freeze, now);
        self.actions.extend(changed_topics.map(Record::Frozen).map(Action::Record));
    }

    /// The next lesson that this scheduler has learned or changed.
    pub fn poll_lesson(&mut self, now: Time) -> Option<Teaching> {
        loop {
            let topic = self.lessons.changed_topics.as_mut()?.pop()?;
            if let Some(teaching) = self.lessons.teaching(topic, now) {
                return Some(teaching);
            }
        }
    }

    /// Every lesson that is in force.
    pub fn teachings(&self, now: Time) -> impl Iterator<Item = Teaching> {
        self.lessons.teachings(now)
    }

    /// Takes on what another scheduler has learned.
    pub fn adopt_lesson(&mut self, teaching: Teaching, now: Time) {
        self.lessons.adopt(teaching, now);
    }
}
