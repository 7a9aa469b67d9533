//! One bot's recent past.

use std::time::Duration;

use botpace_core::{Charge, Outcome, Rule, Time};
use botpace_tower::{CallEvent, Fate};
use serde::{Deserialize, Serialize};

use super::Health;
use super::health::{Diagnosis, Refusals};
use super::patterns::UsagePatterns;
use super::series::Series;

/// A limit is reported for one window after the bot's latest charge on it, and at least this long.
const LATELY: Duration = Duration::from_secs(60);
/// Fewer of botpace's own refusals in a minute than this are not worth a verdict.
const OFTEN: u64 = 3;

#[derive(Default)]
pub(super) struct Bot {
    pub(super) seen: Time,
    pub(super) series: Series,
    platform: String,
    label: String,
    fingerprint: String,
    /// The name of each limit that it pays, its latest charge there, and when that was.
    charges: Vec<(String, Charge, Time)>,
    refusals: Refusals,
    refused_by: String,
    patterns: UsagePatterns,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct BotView {
    pub(crate) platform: String,
    pub(crate) bot: String,
    /// Its name in the config.
    pub(crate) name: Option<String>,
    pub(crate) fingerprint: String,
    pub(crate) calls_per_minute: u64,
    pub(crate) calls_today: u64,
    /// Refusals by the platform.
    pub(crate) refusals_per_minute: u64,
    pub(crate) own_refusals_per_minute: u64,
    pub(crate) retry_after_average: f64,
    pub(crate) health: Health,
    pub(crate) verdict: String,
    /// The limit that the verdict names.
    pub(crate) suspect: Option<String>,
    pub(crate) advice: Vec<String>,
    /// The limit on the whole bot that sets its rate.
    pub(crate) limit: Option<LimitView>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct LimitView {
    pub(crate) name: String,
    pub(crate) count: u32,
    pub(crate) window_seconds: f64,
}

impl Bot {
    pub(super) fn new(CallEvent { call, at, .. }: &CallEvent<'_>) -> Self {
        Self {
            seen: *at,
            platform: call.profile().name().to_owned(),
            label: call.bot_label(),
            fingerprint: call.fingerprint(),
            ..Self::default()
        }
    }

    pub(super) fn add(&mut self, event: &CallEvent<'_>) {
        let CallEvent { call, at, .. } = *event;
        self.seen = at;
        self.series.add(event);
        for charge in event.charges {
            let limit = charge.counter.limit;
            match self.charges.iter_mut().find(|(_, known, _)| known.counter.limit == limit) {
                Some((_, known, paid)) => (*known, *paid) = (*charge, at),
                None => {
                    let name = call.profile().limit_name(limit);
                    self.charges.extend(name.map(|name| (name.into(), *charge, at)));
                }
            }
        }
        match event.fate {
            Fate::Attempted { outcome: Outcome::Paused(pause), .. } => {
                self.refusals.add(call, pause, at);
            }
            Fate::Attempted { outcome: Outcome::NotSent, .. } => {}
            Fate::Attempted { .. } => self.patterns.add_attempt(event),
            Fate::Refused => {
                event.held_by.unwrap_or_default().clone_into(&mut self.refused_by);
                event.advice.into_iter().for_each(|advice| self.patterns.advise(advice, at));
            }
            _ => {}
        }
    }

    pub(super) fn budgets(&self, now: Time) -> impl Iterator<Item = (String, String, Charge)> {
        let charges = self.charges.iter();
        let live = charges.filter(move |(_, it, paid)| now < *paid + it.rule.period().max(LATELY));
        live.map(|(name, charge, _)| (self.platform.clone(), name.clone(), *charge))
    }

    pub(super) fn view(&self, now: Time) -> BotView {
        let calls_per_minute = self.series.last_minute(now, |second| second.calls);
        let own_refusals = self.series.last_minute(now, |second| second.own_429s);
        let mut diagnosis = self.refusals.diagnose(now);
        if diagnosis.health == Health::Healthy && own_refusals >= OFTEN {
            diagnosis.verdict = format!(
                "botpace has refused {own_refusals} of its calls in a minute, the last for `{}`.",
                self.refused_by
            );
            diagnosis.health = Health::Limited;
        }
        let Diagnosis { health, average, verdict, limit: suspect } = diagnosis;
        BotView {
            platform: self.platform.clone(),
            bot: self.label.clone(),
            name: None,
            fingerprint: self.fingerprint.clone(),
            calls_per_minute,
            calls_today: self.patterns.calls_today(now),
            refusals_per_minute: self.series.last_minute(now, |second| second.platform_429s),
            own_refusals_per_minute: own_refusals,
            retry_after_average: (average * 100.0).round() / 100.0,
            health,
            verdict,
            suspect,
            advice: self.patterns.advice(now),
            limit: self.pace(calls_per_minute),
        }
    }

    /// The slowest bot-wide limit that allows the bot's actual rate. Slower ones are passed over,
    /// because a paid job runs faster than the free limit.
    fn pace(&self, calls_per_minute: u64) -> Option<LimitView> {
        let rate = |rule: &Rule| f64::from(rule.count()) / rule.period().as_secs_f64();
        let actual = calls_per_minute as f64 / 60.0;
        let recent = self.charges.iter().filter(|(.., paid)| self.seen < *paid + LATELY * 5);
        let wide = recent.filter(|(_, charge, _)| charge.rule.is_bot_wide());
        let misfit = |rule: &Rule| (rate(rule) * 1.2 < actual, rate(rule).to_bits());
        let (name, Charge { rule, .. }, _) =
            wide.min_by_key(|(_, charge, _)| misfit(&charge.rule))?;
        Some(LimitView {
            name: name.clone(),
            count: rule.count(),
            window_seconds: rule.period().as_secs_f64(),
        })
    }
}
