use std::time::Duration;

use botpace_core::Time;
use botpace_profile::{Classified, Profile, no_such};
use http::StatusCode;

use crate::config::{Fault, FaultKind};

const MOST_FAULTS: usize = 10_000;

/// What a fault does to one call.
#[derive(Clone, Copy)]
pub(super) enum Effect {
    Blocked,
    Error(StatusCode),
    /// The call is carried out, and its caller gets a 502.
    Lost,
    Wait(Duration),
    Slow(Duration),
    Unavailable,
}

impl Fault {
    pub(super) fn check(&self, profile: &Profile) -> Result<(), String> {
        let needs_seconds = matches!(self.fault, FaultKind::Wait | FaultKind::Slow);
        let is_bad_status = |code| self.fault != FaultKind::Error || !(400..600).contains(&code);
        if let Some(key) = self.when.keys().find(|key| profile.keys().all(|known| known != *key)) {
            Err(no_such("key", key, profile.keys()))
        } else if needs_seconds != self.seconds.is_some() {
            Err("`wait` and `slow` need `seconds`, and the other faults take none".into())
        } else if self.status.is_some_and(is_bad_status) {
            Err("only `error` takes a `status`, from 400 to 599".into())
        } else if self.rate.is_some_and(|rate| !(0.0..=1.0).contains(&rate)) {
            Err("`rate` goes from 0 to 1".into())
        } else {
            Ok(())
        }
    }

    fn is_meant_for(&self, call: &Classified<'_>) -> bool {
        self.when.iter().all(|(key, wanted)| {
            let wanted = wanted.as_str().map_or_else(|| wanted.to_string(), str::to_owned);
            call.value(key).is_some_and(|value| value.eq_ignore_ascii_case(&wanted))
        })
    }

    fn trigger(&mut self, now: Time) -> Option<Effect> {
        if let Some(ends) = self.ends.filter(|ends| *ends > now) {
            return Some(Effect::Wait(ends.since(now)));
        }
        let times = self.times.or((self.fault == FaultKind::Wait).then_some(1));
        if times == Some(0) || self.rate.is_some_and(|rate| fastrand::f64() >= rate) {
            return None;
        }
        self.times = times.map(|times| times - 1);
        let span = Duration::from_secs(self.seconds.unwrap_or(0).into());
        let status = self.status.and_then(|code| code.try_into().ok());
        Some(match self.fault {
            FaultKind::Blocked => Effect::Blocked,
            FaultKind::Error => Effect::Error(status.unwrap_or(StatusCode::BAD_GATEWAY)),
            FaultKind::Lost => Effect::Lost,
            FaultKind::Unavailable => Effect::Unavailable,
            FaultKind::Slow => Effect::Slow(span),
            FaultKind::Wait => {
                self.ends = Some(now + span);
                Effect::Wait(span)
            }
        })
    }
}

#[derive(Default)]
pub(super) struct Faults(Vec<Fault>);

impl Faults {
    pub(super) fn add(&mut self, fault: Fault) -> Result<(), String> {
        if self.0.len() >= MOST_FAULTS {
            return Err(format!("there are {MOST_FAULTS} faults already"));
        }
        self.0.push(fault);
        Ok(())
    }

    /// The effect of the first fault that applies to a call.
    pub(super) fn trigger(&mut self, call: &Classified<'_>, now: Time) -> Option<Effect> {
        let mut matching = self.0.iter_mut().filter(|fault| fault.is_meant_for(call));
        matching.find_map(|fault| fault.trigger(now))
    }
}
