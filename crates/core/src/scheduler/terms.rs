//! The lane that a call travels in, and the terms on which it asks for each of its limits.

use std::time::Duration;

use super::Scheduler;
use super::gates::Obstacle;
use super::lessons::Topic;
use crate::{Call, Charge, Charges, Key, Lane, Time};

/// How long after a chat has written the calls to it are replies.
const CONVERSATION: Duration = Duration::from_secs(60);

impl Scheduler {
    /// A chat has written to its bot. For a minute, its calls in the normal lane count as replies.
    pub fn handle_heard(&mut self, chat: Key, now: Time) {
        if self.replying_until.has_room_for(&chat, now) {
            self.replying_until.insert(chat, now + CONVERSATION);
            self.changed_lines.push_back(chat);
            self.run(now);
        }
    }

    pub(super) fn is_reply(&self, call: &Call, now: Time) -> bool {
        self.raised(call.lane, call, now) == Lane::Reply
    }

    /// The lane in which a call waits at gates. It is that of the most urgent call in its line,
    /// which would otherwise be stuck behind a lower lane's share.
    pub(super) fn urgency(&self, call: &Call, now: Time) -> Lane {
        let line = call.line.and_then(|key| self.lines.get(&key));
        self.raised(line.and_then(|line| line.top_lane()).unwrap_or(call.lane), call, now)
    }

    /// `lane`, or the reply lane if it is the normal one of a chat that has just written.
    pub(super) fn raised(&self, lane: Lane, call: &Call, now: Time) -> Lane {
        let has_written = |chat| self.replying_until.get(&chat, now).is_some();
        if lane == Lane::Normal && call.chat.is_some_and(has_written) { Lane::Reply } else { lane }
    }

    /// What a call pays, as things stand.
    pub(super) fn charges_of(&self, call: &Call, now: Time) -> Charges {
        let caution = call.caution.as_ref().filter(|it| self.lessons.has(Topic::Cost(it.key), now));
        let mut charges = caution.map_or(&call.charges, |caution| &caution.charges).clone();
        let is_reply = self.is_reply(call, now);
        for charge in &mut charges {
            let Charge { counter, leeway, rule, .. } = *charge;
            self.lessons.apply(charge, now);
            if leeway.spread && call.edit.is_some_and(|edit| self.edits.is_stream(&edit, now)) {
                charge.terms.gap = charge.terms.gap.max(rule.time_for(1));
            }
            // A burst would bring a stream only two edits sooner, and risks a refusal.
            if is_reply && call.edit.is_none() && !self.lessons.has(Topic::Burst(counter), now) {
                charge.terms.burst = leeway.reply_burst;
            }
            charge.terms.forced = self.is_surging(charge, usize::from(is_reply), now)
                && (is_reply || self.surges.next_share(counter, now) <= now);
        }
        charges
    }

    pub(super) fn gives_way(&self, charge: &Charge, now: Time) -> bool {
        charge.leeway.advisory && !self.lessons.has(Topic::Binding(charge.counter), now)
    }

    /// Whether replies alone, with this many more, exceed a limit that gives way to them.
    pub(super) fn is_surging(&self, charge: &Charge, more: usize, now: Time) -> bool {
        self.gives_way(charge, now) && {
            let waiting = self.gates.replies_waiting(Obstacle::Limit(charge.counter));
            self.surges.replies(charge.counter, now) + waiting + more > charge.rule.count() as usize
        }
    }
}

/// Whether a call on these terms may go beyond one of its limits.
pub(super) fn takes_leeway(charges: &[Charge]) -> bool {
    charges.iter().any(|charge| charge.terms.forced || charge.terms.burst > 0)
}
