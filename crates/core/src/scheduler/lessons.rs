//! Limits that have been learned from 429s. A lesson only ever tightens a profile, and each one expires.

use std::time::Duration;

use crate::table::{Expires, Table, TableCap};
use crate::{Charge, Counter, Key, Label, Rule, Time};

/// A lowered limit is forgotten this long after its last refusal, however little it was probed.
const LOWERED_FOR: Duration = Duration::from_secs(60 * 60);
/// A lowered limit is raised after this many windows with no refusal, or twice as many once a raise
/// has failed.
const CALM_WINDOWS: u32 = 10;
const MOST_CALM_WINDOWS: u32 = 320;
/// A limit that is refused again soon after it was lowered is lowered by this much more.
const STEP_DOWN: f64 = 5.0 / 6.0;

/// Something learned from a platform's refusals.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Lesson {
    /// What was learned.
    pub finding: Finding,
    /// Of which limit or route, and for whom.
    pub label: Label,
    /// When it is forgotten, at the latest.
    pub until: Time,
}

/// What a [`Lesson`] says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub enum Finding {
    /// The limit allows only this many in its window.
    Count(u32),
    /// The chat takes one call in this long.
    Pace(Duration),
    /// This kind of call has its cautious cost in this chat.
    Cautious,
    /// The chat takes no burst of replies.
    NoBurst,
    /// The advisory limit binds replies too.
    Binding,
}

/// What a [`Lesson`] is about. A later one on the same topic replaces it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub enum Topic {
    /// A counter's count or pace.
    Rate(Counter),
    /// Whether it takes a burst.
    Burst(Counter),
    /// Whether it binds replies.
    Binding(Counter),
    /// What a kind of call costs in a chat.
    Cost(Key),
}

impl Topic {
    /// Whom it concerns.
    pub fn key(self) -> Key {
        match self {
            Self::Rate(it) | Self::Burst(it) | Self::Binding(it) => it.key,
            Self::Cost(key) => key,
        }
    }
}

/// A lesson in the form in which nodes share it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct SharedLesson {
    /// What it is about.
    pub topic: Topic,
    /// What it says.
    pub lesson: Lesson,
    rate: Option<f64>,
}

#[derive(Debug)]
pub(super) struct Lessons {
    by_topic: Table<Topic, (Lesson, Option<Probe>)>,
    /// The topics whose lessons have changed. `None` unless lessons are shared with other nodes.
    pub(super) changed_topics: Option<Vec<Topic>>,
}

/// A lowered rate on its way back up, in units for each of its rule's periods.
#[derive(Clone, Copy, Debug)]
struct Probe {
    rate: f64,
    /// The rate before the last raise, which may yet be refused.
    proven: f64,
    /// How many raises in a row drew no refusal. Each is twice as large as the one before.
    raises: i32,
    calm_windows: u32,
    changed: Time,
}

impl Expires for (Lesson, Option<Probe>) {
    fn is_over(&self, now: Time) -> bool {
        self.0.until <= now
    }
}

impl Lessons {
    pub(super) fn new(cap: &TableCap) -> Self {
        Self { by_topic: Table::new(cap), changed_topics: None }
    }

    pub(super) fn list(&self, now: Time) -> impl Iterator<Item = &Lesson> {
        self.by_topic.values(now).map(|(lesson, _)| lesson)
    }

    pub(super) fn shared_lessons(&self, now: Time) -> impl Iterator<Item = SharedLesson> {
        self.by_topic.keys().filter_map(move |topic| self.shared(*topic, now))
    }

    pub(super) fn shared(&self, topic: Topic, now: Time) -> Option<SharedLesson> {
        let (lesson, probe) = self.by_topic.get(&topic, now)?;
        Some(SharedLesson { topic, lesson: lesson.clone(), rate: probe.map(|it| it.rate) })
    }

    pub(super) fn adopt(&mut self, SharedLesson { topic, lesson, rate }: SharedLesson, now: Time) {
        let probe = |rate| Probe {
            rate,
            proven: rate,
            raises: 0,
            calm_windows: CALM_WINDOWS,
            changed: now,
        };
        if self.by_topic.has_room_for(&topic, now) {
            self.by_topic.insert(topic, (lesson, rate.map(probe)));
        }
    }

    pub(super) fn has(&self, topic: Topic, now: Time) -> bool {
        self.by_topic.get(&topic, now).is_some()
    }

    pub(super) fn add(&mut self, topic: Topic, lesson: Lesson, now: Time) {
        self.keep(topic, lesson, None, now);
    }

    pub(super) fn apply(&self, charge: &mut Charge, now: Time) {
        match self.by_topic.get(&Topic::Rate(charge.counter), now).map(|(it, _)| it.finding) {
            Some(Finding::Count(count)) => charge.terms.count = Some(count),
            Some(Finding::Pace(pace)) => charge.terms.gap = pace,
            _ => {}
        }
    }

    /// Lowers a limit to the rate that the platform accepted.
    pub(super) fn lower(&mut self, charge: &Charge, accepted: f64, label: Label, now: Time) {
        let old = self.probe(charge, now);
        let recent = old.filter(|old| now < old.changed + old.calm_spell(&charge.rule));
        let rate = recent.map_or(accepted, |old| accepted.min(old.rate * STEP_DOWN));
        let rate = rate.min(old.map_or(rate, |old| old.rate)).max(1.0);
        if rate < f64::from(charge.rule.count()) {
            let calm_windows = old.map_or(CALM_WINDOWS, |old| old.calm_windows);
            let probe = Probe { rate, proven: rate, raises: 0, calm_windows, changed: now };
            let lesson =
                Lesson { finding: probe.finding(&charge.rule), label, until: now + LOWERED_FOR };
            self.keep(Topic::Rate(charge.counter), lesson, Some(probe), now);
        }
    }

    /// Undoes the latest raise, if `used` is above the rate before it. Tells whether it did.
    pub(super) fn retreat(&mut self, charge: &Charge, used: f64, now: Time) -> bool {
        let on_trial =
            self.probe(charge, now).filter(|it| it.rate > it.proven && used >= it.proven);
        let Some(probe) = on_trial else { return false };
        let calm_windows = MOST_CALM_WINDOWS.min(probe.calm_windows * 2);
        let probe = Probe { rate: probe.proven, raises: 0, calm_windows, changed: now, ..probe };
        self.update(charge, probe, Some(now + LOWERED_FOR));
        true
    }

    /// A call has passed. After a calm spell its limit is raised, until it is the profile's again.
    pub(super) fn passed(&mut self, charge: &Charge, now: Time) {
        let rule = &charge.rule;
        let Some(old) =
            self.probe(charge, now).filter(|it| now >= it.changed + it.calm_spell(rule))
        else {
            return;
        };
        let most = f64::from(rule.count());
        if old.rate >= most {
            self.by_topic.remove(&Topic::Rate(charge.counter));
            return;
        }
        let step = if rule.is_bot_wide() { (most / 30.0).ceil() } else { old.rate / 10.0 };
        let rate = most.min(old.rate + step * 2_f64.powi(old.raises));
        // The last raise drew no refusal, so the usual interval between raises applies again.
        let calm_windows = if old.raises > 0 { CALM_WINDOWS } else { old.calm_windows };
        let probe =
            Probe { rate, proven: old.rate, raises: old.raises + 1, calm_windows, changed: now };
        self.update(charge, probe, None);
    }

    fn probe(&self, charge: &Charge, now: Time) -> Option<Probe> {
        self.by_topic.get(&Topic::Rate(charge.counter), now)?.1
    }

    fn update(&mut self, charge: &Charge, probe: Probe, until: Option<Time>) {
        if let Some((lesson, old)) = self.by_topic.get_mut(&Topic::Rate(charge.counter)) {
            (lesson.finding, *old) = (probe.finding(&charge.rule), Some(probe));
            lesson.until = until.unwrap_or(lesson.until);
            self.changed_topics
                .iter_mut()
                .for_each(|topics| topics.push(Topic::Rate(charge.counter)));
        }
    }

    fn keep(&mut self, topic: Topic, lesson: Lesson, probe: Option<Probe>, now: Time) {
        if self.by_topic.has_room_for(&topic, now) {
            self.by_topic.insert(topic, (lesson, probe));
            self.changed_topics.iter_mut().for_each(|topics| topics.push(topic));
        }
    }
}

impl Probe {
    fn finding(&self, rule: &Rule) -> Finding {
        if rule.is_bot_wide() {
            Finding::Count(self.rate as u32)
        } else {
            Finding::Pace(rule.period().div_f64(self.rate))
        }
    }

    fn calm_spell(&self, rule: &Rule) -> Duration {
        let unit = if let Finding::Pace(pace) = self.finding(rule) { pace } else { rule.period() };
        unit.saturating_mul(self.calm_windows)
    }
}
