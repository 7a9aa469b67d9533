//! One bot's recent past. On a guard, a bot is any caller's token.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::time::Duration;

use botpace_core::{Charge, Outcome, Rule, Time};
use botpace_profile::Identity;
use botpace_tower::{CallEvent, Fate};
use serde::{Deserialize, Serialize};

use super::drift::Refusals;
use super::failures::{Failure, Failures};
use super::health::refuser;
use super::patterns::UsagePatterns;
use super::series::Series;
use super::unsaved::{LoggedCall, Minutes, UnsavedBot};
use super::{BotNames, Counts, Health, Role, timestamp};

/// A limit is reported for one window after the bot's latest charge on it, and at least this long.
const LATELY: Duration = Duration::from_secs(60);
/// Fewer of botpace's own refusals in a minute than this are no pattern.
const OFTEN: u32 = 3;
const LONGEST_NAME: usize = 64;

#[derive(Default)]
pub(super) struct Bot {
    pub(super) seen: Time,
    /// Whether the platform has ever accepted its token.
    pub(super) is_accepted: bool,
    /// Its only call so far has passed a guard that did not hear the answer.
    pub(super) is_in_doubt: bool,
    pub(super) series: Series,
    pub(super) unsaved_minutes: Minutes,
    pub(super) unsaved_calls: Vec<LoggedCall>,
    names: BotNames,
    identity: Identity,
    address: Option<IpAddr>,
    /// The name of each limit that it pays, its latest charge there, and when that was.
    charges: Vec<(String, Charge, Time)>,
    failures: Failures,
    refusals: Refusals,
    /// The limit behind botpace's latest refusal of it.
    refused_by: Option<String>,
    patterns: UsagePatterns,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct BotView {
    #[serde(flatten)]
    pub(crate) names: BotNames,
    /// What a guard knows of whose token it is, and where its latest call came from.
    #[serde(default)]
    pub(crate) identity: BTreeMap<String, String>,
    #[serde(default)]
    pub(crate) last_call_at: String,
    #[serde(default)]
    pub(crate) last_minute: Counts,
    /// Its calls that wait in the outbox.
    #[serde(default)]
    pub(crate) queued: u64,
    /// The mean of the pauses that the platform has asked for in five minutes.
    #[serde(default)]
    pub(crate) mean_retry_after: Option<f64>,
    /// Whether those are `rising`, `steady` or `falling`.
    #[serde(default)]
    pub(crate) retry_after_trend: Option<String>,
    /// Only those that a limit counts.
    pub(crate) calls_per_minute: u64,
    /// The same, in the last 24 hours, or since the start if that is later.
    pub(crate) calls_today: u64,
    /// By the platform or, on a guard, by the guard.
    pub(crate) refusals_per_minute: u64,
    pub(crate) own_refusals_per_minute: u64,
    /// Unlike `mean_retry_after`, this takes each minute without a 429 as a pause of 0.
    pub(crate) retry_after_average: f64,
    pub(crate) health: Health,
    pub(crate) verdict: String,
    /// The limit that the verdict names.
    pub(crate) suspect: Option<String>,
    pub(crate) advice: Vec<String>,
    /// The limit on the whole bot that sets its rate.
    pub(crate) limit: Option<LimitView>,
    #[serde(skip)]
    pub(crate) is_accepted: bool,
    #[serde(skip)]
    pub(crate) has_sent_message: bool,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct LimitView {
    pub(crate) name: String,
    pub(crate) count: u32,
    pub(crate) window_seconds: f64,
}

impl Bot {
    pub(super) fn new(CallEvent { call, at, .. }: &CallEvent<'_>, name: Option<&str>) -> Self {
        let names = BotNames {
            platform: call.profile().name().to_owned(),
            bot: call.bot_label(),
            name: name.or(call.token().is_empty().then_some("No token")).map(str::to_owned),
            fingerprint: call.fingerprint(),
        };
        Self { seen: *at, names, ..Self::default() }
    }

    pub(super) fn add(&mut self, event: &CallEvent<'_>, counts: Counts, failure: Option<Failure>) {
        let CallEvent { call, at, .. } = *event;
        self.seen = at;
        self.series.add(at, counts);
        self.note_caller(event);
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
            Fate::Attempted { .. } => {
                self.failures.add(event, failure);
                if counts.attempts > 0 {
                    self.patterns.add_attempt(event);
                }
            }
            Fate::Refused => {
                event.held_by.unwrap_or("none").clone_into(self.refused_by.get_or_insert_default());
                event.advice.into_iter().for_each(|advice| self.patterns.advise(advice, at));
            }
            _ => {}
        }
    }

    /// Its fingerprint and its identity, unless that is empty and may be so because a look-up failed.
    pub(super) fn identity(&self) -> Option<(String, Identity)> {
        let is_known = self.identity != Identity::default() || self.is_accepted;
        is_known.then(|| (self.names.fingerprint.clone(), self.identity.clone()))
    }

    pub(super) fn is_failing(&self, now: Time) -> bool {
        self.failures.verdict(Role::Gateway, now).is_some()
    }

    /// `None` if nothing has happened since it was last taken.
    pub(super) fn take_unsaved(&mut self) -> Option<UnsavedBot> {
        (!self.unsaved_minutes.0.is_empty()).then(|| UnsavedBot {
            names: self.names.clone(),
            is_accepted: self.is_accepted && !self.is_in_doubt,
            minutes: std::mem::take(&mut self.unsaved_minutes.0),
            calls: std::mem::take(&mut self.unsaved_calls),
        })
    }

    pub(super) fn budgets(&self, now: Time) -> impl Iterator<Item = (String, String, Charge)> {
        let charges = self.charges.iter().filter(|_| self.is_accepted);
        let live = charges.filter(move |(_, it, paid)| now < *paid + it.rule.period().max(LATELY));
        live.map(|(name, charge, _)| (self.names.platform.clone(), name.clone(), *charge))
    }

    pub(super) fn view(&self, role: Role, now: Time) -> BotView {
        let (last_minute, drift) = (self.series.last_minute(now), self.refusals.drift(now));
        let (health, verdict) = match (self.failures.verdict(role, now), drift.trouble) {
            (Some(verdict), _) => verdict,
            (None, Some((true, verdict))) => (Health::Drifting, verdict),
            (None, _) if let Some(verdict) = self.limited(role, last_minute) => {
                (Health::Limited, verdict)
            }
            (None, Some((false, verdict))) => (Health::Recovering, verdict),
            (None, None) => (Health::Healthy, self.all_is_well(role, last_minute, drift.has_any)),
        };
        let parts = self.identity.parts().into_iter();
        let parts = parts.filter_map(|(part, value)| Some((part, printable(value?))));
        let parts = parts.chain(self.address.map(|it| ("address", it.to_string())));
        let refusals =
            if role == Role::Guard { last_minute.own_429s } else { last_minute.platform_429s };
        BotView {
            names: self.names.clone(),
            identity: parts.map(|(part, value)| (part.to_owned(), value)).collect(),
            last_call_at: timestamp(self.seen),
            last_minute,
            queued: 0,
            mean_retry_after: drift.mean,
            retry_after_trend: drift.trend.map(str::to_owned),
            calls_per_minute: last_minute.paced.into(),
            calls_today: self.patterns.calls_today(now),
            refusals_per_minute: refusals.into(),
            own_refusals_per_minute: last_minute.own_429s.into(),
            retry_after_average: self.refusals.average_of_minutes(now),
            health,
            verdict,
            suspect: drift.limit,
            advice: self.patterns.advice(now),
            limit: self.pace(last_minute.paced),
            is_accepted: self.is_accepted,
            has_sent_message: self.failures.has_sent_message(),
        }
    }

    /// A guard may learn whose token it is only after its first call.
    fn note_caller(&mut self, CallEvent { call, caller, .. }: &CallEvent<'_>) {
        let Some(caller) = caller else { return };
        self.address = caller.address;
        if caller.identity != self.identity && caller.identity != Identity::default() {
            self.identity = caller.identity.clone();
            self.names.bot = call.bot_label();
            let mut parts = caller.identity.parts().into_iter().filter(|(part, _)| *part != "tier");
            // A bare number would not say whether it is a user or a workspace.
            self.names.name = parts.find_map(|(part, value)| match printable(value?) {
                id if id.parse::<u64>().is_ok() && part != "bot" => Some(format!("{part} {id}")),
                name => Some(name),
            });
        }
    }

    /// Says so if botpace refuses the bot often, or has let nothing of it through.
    fn limited(&self, role: Role, last_minute: Counts) -> Option<String> {
        let (limit, who) = (self.refused_by.as_ref()?, refuser(role));
        match last_minute.own_429s {
            refused @ OFTEN.. => Some(format!(
                "{who} has refused {refused} of its calls in a minute, the last for `{limit}`."
            )),
            _ if self.failures.has_succeeded() => None,
            _ => Some(format!(
                "None of its calls has got through. {who} refused the last for `{limit}`."
            )),
        }
    }

    fn all_is_well(&self, role: Role, last_minute: Counts, has_429: bool) -> String {
        let main = match role {
            Role::Guard if last_minute.own_429s == 0 => "It keeps within its limits.",
            Role::Guard => "Its calls are getting through.",
            Role::Gateway if self.failures.has_sent_message() => {
                "Its messages are getting through."
            }
            Role::Gateway if self.failures.has_succeeded() => {
                "Its calls are answered. It has sent no message yet."
            }
            Role::Gateway => "None of its calls has been carried out yet.",
        };
        let refused = self.refused_by.as_ref().filter(|_| last_minute.own_429s > 0);
        let notes = [
            self.failures.latest(role).or(Some(main.to_owned())),
            has_429.then(|| "It has had an occasional 429.".to_owned()),
            refused
                .map(|limit| format!("{} has just refused a call for `{limit}`.", refuser(role))),
        ];
        notes.into_iter().flatten().collect::<Vec<_>>().join(" ")
    }

    /// The slowest bot-wide limit that allows the bot's actual rate. Slower ones are passed over,
    /// because a paid job runs faster than the free limit.
    fn pace(&self, calls_per_minute: u32) -> Option<LimitView> {
        let rate = |rule: &Rule| f64::from(rule.count()) / rule.period().as_secs_f64();
        let actual = f64::from(calls_per_minute) / 60.0;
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

/// An identity comes from a header or from the API, and goes to terminals.
fn printable(text: &str) -> String {
    text.chars().filter(|c| !c.is_control()).take(LONGEST_NAME).collect()
}
