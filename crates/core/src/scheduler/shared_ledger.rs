//! What schedulers that share a ledger tell each other, through their drivers.

use super::{Scheduler, SharedLesson};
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
        let extended = self.inherit_freeze(freeze, now);
        self.actions.extend(extended.map(Record::Frozen).map(Action::Record));
    }

    /// The next lesson that this scheduler has learned or changed.
    pub fn poll_lesson(&mut self, now: Time) -> Option<SharedLesson> {
        loop {
            let topic = self.lessons.changed_topics.as_mut()?.pop()?;
            if let Some(shared) = self.lessons.shared(topic, now) {
                return Some(shared);
            }
        }
    }

    /// Every lesson that is in force.
    pub fn shared_lessons(&self, now: Time) -> impl Iterator<Item = SharedLesson> {
        self.lessons.shared_lessons(now)
    }

    /// Takes on what another scheduler has learned.
    pub fn adopt_lesson(&mut self, shared: SharedLesson, now: Time) {
        self.lessons.adopt(shared, now);
    }
}
