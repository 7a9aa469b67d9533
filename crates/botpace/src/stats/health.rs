//! Whether a bot's profile still matches its platform, as the platform's refusals show.

use std::collections::VecDeque;
use std::time::Duration;

use botpace_core::{Key, Pause, Time};
use botpace_profile::Classified;
use serde::{Deserialize, Serialize};

use super::seconds_of;

/// The moving average covers this many minutes.
const MINUTES: u64 = 5;
/// Fewer refusals than this are no pattern: any bot gets a stray one now and then.
const SEVERAL: usize = 3;
const REMEMBERED: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Health {
    Healthy,
    Drifting,
    Recovering,
    /// All its sends are frozen.
    Paused,
    /// botpace itself is refusing it.
    Limited,
}

#[derive(Default)]
pub(super) struct Refusals {
    /// Each minute that had any: its number, how many, and the sum of their waits in seconds.
    by_minute: VecDeque<(u64, u32, f64)>,
    latest: VecDeque<Refusal>,
}

struct Refusal {
    at: Time,
    chat: Option<Key>,
    /// The likeliest cause among the chat's own limits, and among the bot-wide ones.
    suspects: [Option<String>; 2],
    route: String,
}

pub(super) struct Diagnosis {
    pub(super) health: Health,
    pub(super) average: f64,
    pub(super) verdict: String,
    /// The limit that seems to have drifted.
    pub(super) limit: Option<String>,
}

impl Refusals {
    pub(super) fn add(&mut self, call: &Classified<'_>, pause: &Pause, at: Time) {
        let (minute, wait) = (seconds_of(at) / 60, pause.wait.unwrap_or_default());
        match self.by_minute.back_mut() {
            Some((last, count, sum)) if *last >= minute => {
                (*count, *sum) = (*count + 1, *sum + wait.as_secs_f64());
            }
            _ => self.by_minute.push_back((minute, 1, wait.as_secs_f64())),
        }
        while self.by_minute.pop_front_if(|(first, ..)| *first + 2 * MINUTES < minute).is_some() {}

        // A wait is at most its limit's window, so the shortest window that holds it fits best.
        let suspect = |is_bot_wide: bool| {
            let own = pause.limits.iter().filter(|(_, label)| label.key.is_empty() == is_bot_wide);
            let rules = own.filter_map(|(_, label)| {
                call.profile().limits().find(|(name, _)| *name == label.scope)
            });
            let misfit = |period: Duration| (period < wait, period.abs_diff(wait));
            rules.min_by_key(|(_, rule)| misfit(rule.period())).map(|(name, _)| name.to_owned())
        };
        let suspects = match pause.labels.first().filter(|_| pause.named) {
            Some(named) if pause.limits.iter().any(|(_, it)| it.scope == named.scope) => {
                [Some(named.scope.clone()), Some(named.scope.clone())]
            }
            _ => [suspect(false), suspect(true)],
        };
        self.latest.truncate(REMEMBERED - 1);
        let route = call.route().to_owned();
        self.latest.push_front(Refusal { at, chat: call.chat(), suspects, route });
    }

    pub(super) fn diagnose(&self, now: Time) -> Diagnosis {
        let minute = seconds_of(now) / 60;
        let average = self.average(minute);
        let before = self.average(minute.saturating_sub(MINUTES / 2));
        let since = |minutes: u64| now - Duration::from_secs(minutes * 60);
        let recent: Vec<_> = self.latest.iter().filter(|it| it.at > since(MINUTES)).collect();
        let healthy = |verdict: &str| Diagnosis {
            health: Health::Healthy,
            average,
            verdict: verdict.into(),
            limit: None,
        };
        let last = match recent[..] {
            [] => return healthy("The platform has refused nothing in five minutes."),
            _ if recent.len() < SEVERAL => return healthy("A stray 429, and no pattern."),
            [last, ..] => last,
        };
        let mut chats: Vec<_> = recent.iter().map(|refusal| refusal.chat).collect();
        chats.sort_unstable();
        chats.dedup();
        let [own, wide] = last.suspects.clone();
        let limit = if chats.len() >= SEVERAL { wide.or(own) } else { own.or(wide) };
        let what = match &limit {
            Some(limit) => format!("the limit `{limit}`"),
            None => format!("the route `{}`, which has no limit in the profile,", last.route),
        };
        let (health, verdict) = if last.at > since(2) && average >= before * 0.9 {
            let trend = if average > before * 1.1 { "is rising" } else { "stays up" };
            let verdict =
                format!("The average retry_after {trend}: {what} no longer matches the platform.");
            (Health::Drifting, verdict)
        } else {
            let verdict = format!("The 429s are dying down. It was {what} that did not match.");
            (Health::Recovering, verdict)
        };
        Diagnosis { health, average, verdict, limit }
    }

    /// The mean wait of each minute, averaged over the `MINUTES` up to `last`. A minute with no
    /// refusal counts as 0.
    fn average(&self, last: u64) -> f64 {
        let within =
            self.by_minute.iter().filter(|(minute, ..)| *minute <= last && minute + MINUTES > last);
        within.fold(0.0, |total, (_, count, sum)| total + sum / f64::from(*count)) / MINUTES as f64
    }
}
