//! Whether a bot's profile still matches its platform, as the platform's refusals show.

use std::collections::VecDeque;
use std::time::Duration;

use botpace_core::{Key, Pause, Time};
use botpace_profile::Classified;

use super::seconds_of;

/// Refusals are judged over this many minutes.
const MINUTES: u64 = 5;
/// Fewer refusals than this are no pattern: any bot gets a stray one now and then.
const SEVERAL: usize = 3;
const REMEMBERED: usize = 16;

#[derive(Default)]
pub(super) struct Refusals {
    /// Each minute that had pauses of a stated length: its number, how many, and their sum in seconds.
    by_minute: VecDeque<(u64, u32, f64)>,
    latest: VecDeque<Refusal>,
}

struct Refusal {
    at: Time,
    wait: Option<Duration>,
    chat: Option<Key>,
    /// The likeliest cause among the chat's own limits, and among the bot-wide ones.
    suspects: [Option<String>; 2],
    route: String,
}

#[derive(Default)]
pub(super) struct Drift {
    pub(super) has_any: bool,
    /// Of the pauses that the platform has asked for, in seconds.
    pub(super) mean: Option<f64>,
    pub(super) trend: Option<&'static str>,
    /// If the refusals are a pattern: whether it goes on, and the verdict.
    pub(super) trouble: Option<(bool, String)>,
    /// The limit that seems to have drifted.
    pub(super) limit: Option<String>,
}

impl Refusals {
    pub(super) fn add(&mut self, call: &Classified<'_>, pause: &Pause, at: Time) {
        let (minute, wait) = (seconds_of(at) / 60, pause.wait.unwrap_or_default());
        match self.by_minute.back_mut() {
            _ if pause.wait.is_none() => {}
            Some((last, count, sum)) if *last >= minute => {
                (*count, *sum) = (*count + 1, *sum + wait.as_secs_f64());
            }
            _ => self.by_minute.push_back((minute, 1, wait.as_secs_f64())),
        }
        while self.by_minute.pop_front_if(|(first, ..)| *first + MINUTES < minute).is_some() {}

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
        self.latest.push_front(Refusal {
            at,
            wait: pause.wait,
            chat: call.chat(),
            suspects,
            route,
        });
    }

    pub(super) fn drift(&self, now: Time) -> Drift {
        let since = |minutes: u64| now - Duration::from_secs(minutes * 60);
        let recent: Vec<_> = self.latest.iter().filter(|it| it.at > since(MINUTES)).collect();
        let Some(last) = recent.first() else { return Drift::default() };
        let minutes =
            self.by_minute.iter().filter(|(minute, ..)| minute + MINUTES >= seconds_of(now) / 60);
        let (count, sum) = minutes.fold((0, 0.0), |(count, sum), it| (count + it.1, sum + it.2));
        let mean = (count > 0).then(|| hundredths(sum / f64::from(count)));
        let mut drift = Drift { has_any: true, mean, ..Drift::default() };
        if recent.len() < SEVERAL {
            return drift;
        }
        drift.trend = trend(&recent.iter().filter_map(|it| it.wait).collect::<Vec<_>>());
        let mut chats: Vec<_> = recent.iter().map(|refusal| refusal.chat).collect();
        chats.sort_unstable();
        chats.dedup();
        let [own, wide] = last.suspects.clone();
        drift.limit = if chats.len() >= SEVERAL { wide.or(own) } else { own.or(wide) };
        let what = match &drift.limit {
            Some(limit) => format!("the limit `{limit}`"),
            None => format!("the route `{}`, which has no limit in the profile,", last.route),
        };
        let pauses =
            drift.trend.map(|trend| format!(", and its pauses are {trend}")).unwrap_or_default();
        drift.trouble = Some(match last.at > since(2) {
            true => (
                true,
                format!("The platform keeps answering 429{pauses}: {what} no longer matches it."),
            ),
            false => (
                false,
                format!("There has been no 429 for two minutes. It was {what} that did not match."),
            ),
        });
        drift
    }

    /// The mean pause of each of the last `MINUTES`, averaged. A minute with none counts as 0.
    pub(super) fn average_of_minutes(&self, now: Time) -> f64 {
        let within =
            self.by_minute.iter().filter(|(minute, ..)| minute + MINUTES > seconds_of(now) / 60);
        hundredths(
            within.fold(0.0, |total, (_, count, sum)| total + sum / f64::from(*count))
                / MINUTES as f64,
        )
    }
}

/// Compares the newer half of some pauses, which come newest first, with the older half.
fn trend(pauses: &[Duration]) -> Option<&'static str> {
    let half = Some(pauses.len() / 2).filter(|half| *half > 0)?;
    let [newer, older] = [&pauses[..half], &pauses[pauses.len() - half..]]
        .map(|it| it.iter().map(Duration::as_secs_f64).sum::<f64>());
    Some(match () {
        () if newer > older * 1.1 => "rising",
        () if newer < older * 0.9 => "falling",
        () => "steady",
    })
}

fn hundredths(seconds: f64) -> f64 {
    (seconds * 100.0).round() / 100.0
}
