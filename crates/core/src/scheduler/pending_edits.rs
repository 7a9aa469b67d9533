//! Each message's edits that wait or are in flight, and what its last edit said.

use std::time::Duration;

use foldhash::HashMap;

use crate::table::{Expires, Table, TableCap};
use crate::{CallId, Edit, Key, Outcome, Time};

/// How long a message's last content is remembered. Another program may edit the message meanwhile.
const REMEMBERED: Duration = Duration::from_secs(60);

#[derive(Debug)]
pub(super) struct Edits {
    /// Each message's edits that wait or are in flight, oldest first.
    pending: HashMap<Key, Vec<CallId>>,
    pub(super) applied: Table<Key, Applied>,
}

impl Edits {
    pub(super) fn new(cap: &TableCap) -> Self {
        Self { pending: HashMap::default(), applied: Table::new(cap) }
    }

    /// Whether the message was edited recently. Only such a stream of edits is spread evenly.
    pub(super) fn is_stream(&self, edit: &Edit, now: Time) -> bool {
        self.applied.get(&edit.message, now).is_some()
    }

    pub(super) fn add(&mut self, id: CallId, edit: &Edit) {
        self.pending.entry(edit.message).or_default().push(id);
    }

    pub(super) fn remove(&mut self, id: CallId, edit: &Edit) {
        let Some(pending) = self.pending.get_mut(&edit.message) else { return };
        pending.retain(|other| *other != id);
        if pending.is_empty() {
            self.pending.remove(&edit.message);
        }
    }

    pub(super) fn landed(&mut self, edit: &Edit, outcome: &Outcome, now: Time) {
        let content = match outcome {
            Outcome::Answered => edit.content,
            Outcome::Unknown => None,
            _ => self.applied.get(&edit.message, now).and_then(|known| known.content),
        };
        if self.applied.has_room_for(&edit.message, now) {
            self.applied.insert(edit.message, Applied { content, until: now + REMEMBERED });
        }
    }

    pub(super) fn pending(&self, message: Key) -> &[CallId] {
        self.pending.get(&message).map_or(&[], Vec::as_slice)
    }
}

#[derive(Debug)]
pub(super) struct Applied {
    pub(super) content: Option<Key>,
    until: Time,
}

impl Expires for Applied {
    fn is_over(&self, now: Time) -> bool {
        self.until <= now
    }
}
