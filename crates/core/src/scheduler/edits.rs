//! Edits of one message: a newer one takes a waiting one's place, and some need not go at all.

use super::Scheduler;
use crate::{Action, Call, CallId, Key, Superseded, Time};

impl Scheduler {
    /// The waiting edit that a newcomer with this deadline makes pointless.
    pub(super) fn replaced_by(&self, call: &Call, deadline: Time) -> Option<CallId> {
        let pending = self.edits.pending(call.edit?.message).iter().rev().copied();
        let mut waiting =
            pending.filter(|id| self.calls.get(id).is_some_and(|it| !it.is_in_flight()));
        waiting.find(|id| self.may_replace(*id, call, deadline))
    }

    /// The newer edit that makes a repeat of this one pointless.
    pub(super) fn replacement_for(&self, id: CallId) -> Option<CallId> {
        let pending = self.edits.pending(self.calls.get(&id)?.call.edit?.message);
        pending.iter().copied().filter(|newer| *newer > id).find(|newer| {
            self.calls.get(newer).is_some_and(|it| self.may_replace(id, &it.call, it.deadline))
        })
    }

    /// Drops `old`. The newer edit takes its place, unless that would put it before an edit of
    /// another kind, whose effect it may be meant to undo.
    pub(super) fn replace(&mut self, old: CallId, new: CallId, now: Time) {
        let Some(entry) = self.calls.get(&old) else { return };
        let (order, turn, rests_until) = (entry.order, entry.place.turn, entry.rests_until);
        let pending = entry.call.edit.map_or(&[][..], |edit| self.edits.pending(edit.message));
        let (line, content) = (entry.call.line, entry.call.edit.and_then(|edit| edit.content));
        let undoes = entry.undoes;
        let is_next = pending.array_windows().any(|pair| *pair == [old, new]);
        self.drop_call(old, Superseded::Replaced(new), now);
        let Some(entry) = self.calls.get_mut(&new) else { return };
        entry.undoes |= undoes || entry.call.edit.is_some_and(|edit| edit.content != content);
        if is_next && entry.call.line == line {
            if let Some(line) = entry.call.line.and_then(|key| self.lines.get_mut(&key)) {
                line.reorder(new, entry.call.lane, entry.order, order);
            }
            (entry.order, entry.rests_until) = (order, rests_until);
            entry.inherited_turn = Some(turn).filter(|turn| *turn > 0);
        }
    }

    /// An edit is leaving. An older one that it has overtaken, from a lower lane, would undo it.
    pub(super) fn drop_overtaken(&mut self, id: CallId, now: Time) {
        let Some(edit) = self.calls.get(&id).and_then(|entry| entry.call.edit) else { return };
        for old in self.edits.pending(edit.message).to_vec().into_iter().filter(|old| *old < id) {
            let waits = self.calls.get(&old).filter(|entry| !entry.is_in_flight());
            if waits.is_some_and(|it| it.call.edit.is_some_and(|other| other.kind == edit.kind)) {
                self.drop_call(old, Superseded::Replaced(id), now);
            }
        }
    }

    /// A persistent edit that keeps failing goes on trying outside its chat's line, which would
    /// otherwise wait for it all day.
    pub(super) fn set_aside(&mut self, id: CallId, now: Time) {
        if let Some(entry) = self.calls.get_mut(&id)
            && entry.repeats > entry.call.retry.repeats
            && let Some(key) = entry.call.line.take()
            && let Some(line) = self.lines.get_mut(&key)
        {
            line.remove(id, entry.order, &entry.call);
            self.take_turn(id, now);
        }
    }

    /// Drops the waiting edits of a message that is being deleted, or overtaken.
    pub(super) fn cancel_edits(&mut self, message: Key, now: Time) {
        self.edits.applied.remove(&message);
        for id in self.edits.pending(message).to_vec() {
            if self.calls.get(&id).is_some_and(|entry| !entry.is_in_flight()) {
                self.drop_call(id, Superseded::Cancelled, now);
            }
        }
    }

    /// Drops a message's next edits for as long as they would change nothing.
    pub(super) fn skip_unchanged(&mut self, message: Key, now: Time) {
        while let Some(&id) = self.edits.pending(message).first()
            && let Some(entry) = self.calls.get(&id).filter(|entry| !entry.is_in_flight())
            && let Some(content) = entry.call.edit.and_then(|edit| edit.content)
            && self.edits.applied.get(&message, now).is_some_and(|it| it.content == Some(content))
        {
            self.drop_call(
                id,
                if entry.undoes { Superseded::Undone } else { Superseded::Unchanged },
                now,
            );
        }
    }

    /// An edit never gives way to one that would give up sooner.
    fn may_replace(&self, old: CallId, new: &Call, deadline: Time) -> bool {
        self.calls.get(&old).is_some_and(|old| {
            old.call.edit.map(|edit| edit.kind) == new.edit.map(|edit| edit.kind)
                && old.deadline <= deadline
                && (new.persistent || !old.call.persistent)
        })
    }

    fn drop_call(&mut self, id: CallId, why: Superseded, now: Time) {
        self.release_lease(id, now);
        self.remove(id, now);
        self.actions.push_back(Action::Drop { call: id, why });
    }
}
