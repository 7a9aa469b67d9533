//! How long the limits will make a job take, from a sample of its calls.

use std::collections::HashMap;
use std::time::Duration;

use botpace_core::{Counter, Rule};
use botpace_profile::Classified;

/// Each window starts a little after its call arrives.
const SLACK: f64 = 1.01;

/// What the sampled calls spend on each counter.
#[derive(Default)]
pub(super) struct Loads(HashMap<Counter, Load>);

struct Load {
    rule: Rule,
    units: f64,
    is_bot_wide: bool,
    /// The one chat that spends on it, and how many of that chat's rows each sampled one stands
    /// for.
    only: Option<(u32, f64)>,
}

impl Loads {
    pub(super) fn add(&mut self, call: &Classified<'_>, chat: u32, weight: f64) {
        for charge in call.charges() {
            let is_bot_wide = charge.counter.key == call.bot();
            let only = Some((chat, weight)).filter(|_| !is_bot_wide);
            let new = Load { rule: charge.rule, units: 0.0, is_bot_wide, only };
            let load = self.0.entry(charge.counter).or_insert(new);
            load.units += f64::from(charge.cost);
            load.only = load.only.filter(|(other, _)| *other == chat);
        }
    }

    /// In seconds, given how many rows each sampled one stands for.
    pub(super) fn duration(&self, weight: f64) -> f64 {
        let each = self.0.values().map(|load| {
            let units = (load.units * load.only.map_or(weight, |(_, weight)| weight)).round();
            let (count, period) = (f64::from(load.rule.count()), load.rule.period().as_secs_f64());
            match load.rule.burst() {
                Some(burst) => (units - f64::from(burst)).max(0.0) * period / count,
                // Departures are spread evenly over such a window.
                None if load.is_bot_wide && period <= 1.0 => (units - 1.0) * period / count,
                None => ((units - 1.0) / count).floor() * period,
            }
        });
        each.fold(0.0, f64::max) * SLACK
    }

    /// The time between two calls at the steady rate of the tightest bot-wide limit.
    pub(super) fn gap(&self) -> Duration {
        let rules = self.0.values().filter(|load| load.is_bot_wide).map(|load| load.rule);
        rules.map(|rule| rule.period() / rule.count()).max().unwrap_or_default()
    }
}
