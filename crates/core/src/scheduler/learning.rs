//! From refusals to lessons. One refusal may mean anything, so most lessons take a pattern.

use std::time::Duration;

use smallvec::SmallVec;

use super::Scheduler;
use super::guesses::SEVERAL;
use super::lessons::Topic;
use super::refusal_runs::{Cycle, Episode};
use crate::{CallId, Charge, Counter, Finding, Key, Label, Lesson, Pause, Time};

const A_DAY: Duration = Duration::from_secs(24 * 60 * 60);
const BINDS_FOR: Duration = Duration::from_secs(10 * 60);
/// A shorter wait is what any busy second draws, and says nothing about the chat.
const SLOW_MODE_FROM: Duration = Duration::from_secs(2);
/// Waits are rounded up to whole seconds.
const ROUNDING: Duration = Duration::from_secs(1);
/// A refusal at less than a tenth of a limit's count was not caused by that limit.
const LOWEST_DIVISOR: u32 = 10;

impl Scheduler {
    /// What refusals have taught, in no set order.
    pub fn lessons(&self, now: Time) -> impl Iterator<Item = &Lesson> {
        self.lessons.list(now)
    }

    pub(super) fn learn_from_pass(&mut self, id: CallId, now: Time) {
        let Some(entry) = self.calls.get(&id) else { return };
        for charge in &entry.call.charges {
            self.lessons.passed(charge, now);
            if let Some(Cycle { wait, run, .. }) = self.cycles.get_mut(&charge.counter) {
                *run = Some(match *run {
                    Some((first, last, calls)) if now <= last + *wait * 2 => {
                        (first, now, calls + 1)
                    }
                    _ => (now, now, 1),
                });
            }
        }
    }

    pub(super) fn learn_from_pause(
        &mut self,
        id: CallId,
        pause: &Pause,
        wait: Duration,
        now: Time,
    ) {
        let Some(entry) = self.calls.get(&id) else { return };
        let (call, departure) = (entry.call.clone(), entry.departure);
        // The short margin may be the whole cause, and `margins` has widened it already.
        if departure.short_margin.is_some() {
            return;
        }
        let lesson = |finding, label, span| Lesson { finding, label, until: now + span };
        if let Some(caution) = &call.caution {
            let cautious = lesson(Finding::Cautious, pause.route.clone(), A_DAY);
            self.lessons.add(Topic::Cost(caution.key), cautious, now);
        }
        for charge in call.charges.iter().filter(|charge| charge.leeway.reply_burst > 0) {
            let no_burst = lesson(Finding::NoBurst, label_of(pause, charge), A_DAY);
            self.lessons.add(Topic::Burst(charge.counter), no_burst, now);
        }
        // A long pause is a punishment or a quota, and tells nothing about a rate.
        let tells_rate = wait <= call.retry.longest_pause;
        for charge in call.charges.iter().filter(|it| it.leeway.own_pace && tells_rate) {
            self.learn_pace(charge, label_of(pause, charge), wait, now);
        }

        let scope = call.scopes.get(pause.scope).map_or(call.bot, |scope| scope.key);
        let Some((counter, used)) = departure.fullest.filter(|_| !pause.named || scope == call.bot)
        else {
            return;
        };
        let Some(charge) = call.charges.iter().find(|it| it.counter == counter) else { return };
        // A wait that outlasts the window points at another limit, unless this one was well used.
        let fits = wait <= charge.rule.period() + ROUNDING || used * 2 >= charge.rule.count();
        let telling = tells_rate && fits && !departure.took_leeway;
        if telling && self.lessons.retreat(charge, used.into(), now) {
            // Other calls that left under the raised limit are about to be refused too.
            let chats = [scope; SEVERAL].into();
            self.episodes.insert(counter, Episode { chats, accepted: None, last: now });
            return;
        }
        let Some(accepted) = self.note_refusal(counter, scope, telling.then_some(used), now) else {
            return;
        };
        for charge in call.charges.iter().filter(|charge| charge.leeway.advisory) {
            let binding = lesson(Finding::Binding, label_of(pause, charge), BINDS_FOR);
            self.lessons.add(Topic::Binding(charge.counter), binding, now);
        }
        if let Some(accepted) = accepted.filter(|it| it * LOWEST_DIVISOR >= charge.rule.count()) {
            self.lessons.lower(charge, accepted.into(), label_of(pause, charge), now);
        }
    }

    /// Once several chats have been refused together, tells what had been accepted before them.
    fn note_refusal(
        &mut self,
        counter: Counter,
        chat: Key,
        used: Option<u32>,
        now: Time,
    ) -> Option<Option<u32>> {
        if self.episodes.get(&counter, now).is_none() {
            self.episodes.has_room(now).then_some(())?;
            self.episodes
                .insert(counter, Episode { chats: SmallVec::new(), accepted: used, last: now });
        }
        let episode = self.episodes.get_mut(&counter)?;
        if episode.chats.len() == SEVERAL || episode.chats.contains(&chat) {
            return None;
        }
        episode.chats.push(chat);
        (episode.accepted, episode.last) = (episode.accepted.min(used), now);
        (episode.chats.len() == SEVERAL).then_some(episode.accepted)
    }

    /// Learns a chat's pace from how many calls it accepted between two refusals, if the bot was
    /// busy.
    fn learn_pace(&mut self, charge: &Charge, label: Label, wait: Duration, now: Time) {
        if self.lessons.retreat(charge, f64::INFINITY, now) {
            self.cycles.remove(&charge.counter);
        } else if wait >= SLOW_MODE_FROM && self.cycles.has_room(now) {
            let run = self.cycles.get(&charge.counter, now).and_then(|cycle| cycle.run);
            if let Some((first, _, calls)) = run.filter(|(_, last, _)| now <= *last + wait * 2) {
                let periods = (now + wait).since(first).div_duration_f64(charge.rule.period());
                self.lessons.lower(charge, f64::from(calls) / periods, label, now);
            }
            self.cycles.insert(charge.counter, Cycle { refused: now, wait, run: None });
        }
    }
}

fn label_of(pause: &Pause, charge: &Charge) -> Label {
    let known = pause.limits.iter().find(|(limit, _)| *limit == charge.counter.limit);
    known.map(|(_, label)| label.clone()).unwrap_or_default()
}
