//! When two keys turn out to be one chat, its freezes and its queue move to one of them.

use super::Scheduler;
use super::gates::Obstacle;
use crate::{Action, Alias, Call, Key, Record, Request, Time};

impl Scheduler {
    /// A reply showed that `from` is another name for `into`. They share their budgets, their
    /// freezes and their queue from now on. Both must belong to the same bot.
    pub fn handle_alias(&mut self, from: Key, into: Key, now: Time) {
        let Some(alias) = self.aliases.new_alias(from, into, now) else { return };
        self.actions.push_back(Action::Record(Record::Aliased(alias)));
        self.unite(alias, now);
        self.run(now);
    }

    pub(super) fn resolve_aliases(&self, call: &mut Call, now: Time) {
        call.keys_mut().for_each(|key| *key = self.aliases.resolve(*key, now));
        // A message is the same under any of its chat's names.
        let chat = call.chat.unwrap_or(call.bot);
        for message in call.edit.iter_mut().map(|edit| &mut edit.message).chain(&mut call.cancels) {
            *message = chat.child([message.to_bits().to_le_bytes()]);
        }
    }

    pub(super) fn unite(&mut self, alias: Alias, now: Time) {
        self.aliases.add(alias);
        self.ask(Request::Merge { from: alias.from, into: alias.into });
        self.move_freezes(alias, now);
        self.move_line(alias, now);
    }

    fn move_freezes(&mut self, alias: Alias, now: Time) {
        for scope in self.freezes.scopes_of(alias.from, now) {
            let Some(mut frozen) = self.freezes.lift(scope) else { continue };
            frozen.freeze.scope.key = alias.into;
            let jitter = frozen.resume.since(frozen.freeze.until);
            let extended = self.freezes.extend(frozen.freeze, jitter, now);
            self.actions.extend(extended.map(Record::Frozen).map(Action::Record));
            self.actions.push_back(Action::Record(Record::Lifted(scope)));
            self.gates.open(Obstacle::Freeze(scope), now);
        }
    }

    fn move_line(&mut self, Alias { from, into, .. }: Alias, now: Time) {
        let Some(old) = self.lines.remove(&from) else { return };
        let other_head = self.lines.entry(into).or_default().head.take();
        for head in old.head.into_iter().chain(other_head) {
            self.step_back(head, now);
        }
        let line = self.lines.entry(into).or_default();
        for id in old.calls() {
            let Some(entry) = self.calls.get_mut(&id) else { continue };
            entry.call.keys_mut().filter(|key| **key == from).for_each(|key| *key = into);
            if entry.is_in_flight() {
                line.depart(id, entry.order, &entry.call);
            } else {
                line.insert(id, entry.order, &entry.call);
            }
        }
        self.changed_lines.push_back(into);
    }
}
