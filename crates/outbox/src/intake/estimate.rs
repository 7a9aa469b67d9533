//! How long the limits will make a job take, from a sample of its calls.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use botpace_core::{Counter, Rule};
use botpace_profile::Classified;
use botpace_tower::Sender;

use super::message_check::MessageCheck;
use super::rows::{RowCounts, SampledRow};
use crate::records::{Budget, Job, stars};
use crate::template::RowRef;
use crate::writer;

/// Each window starts a little after its call arrives.
const SLACK: f64 = 1.01;

#[derive(Default)]
pub(super) struct Estimate {
    pub(super) calls: u64,
    /// How long the job sends for, with its step or spread.
    pub(super) seconds: f64,
    /// How long its limits alone would make it take.
    pub(super) seconds_at_the_limit: f64,
    pub(super) stars: Option<f64>,
    pub(super) reminder: Option<String>,
    pub(super) budget: Option<Budget>,
}

/// The first rows of a job, which stand for all that it sends to.
pub(super) struct Sample<'a> {
    pub(super) rows: &'a [SampledRow],
    pub(super) tally: &'a RowCounts,
    pub(super) recipients: u64,
}

impl Sample<'_> {
    pub(super) fn estimate(
        &self,
        job: &Job,
        check: &MessageCheck<'_>,
        sender: &Sender,
        paid_stars: Option<f64>,
    ) -> Result<Estimate, String> {
        let (profile, RowCounts { columns, chats, .. }) = (sender.profile(), self.tally);
        // What may be packed together: a chat's rows, unless each has its own slot.
        let mut bundles = BTreeMap::<_, Vec<_>>::new();
        let mut sampled = BTreeMap::<_, f64>::new();
        for SampledRow { row, place, time, .. } in self.rows {
            let slot = (place.chat, time.start, job.offset_at(*place, chats));
            bundles
                .entry(slot)
                .or_default()
                .extend(check.calls(RowRef::of(row, columns), job.options)?);
            *sampled.entry(place.chat).or_default() += 1.0;
        }
        let (mut free, mut paid) = (Loads::default(), Loads::default());
        let (mut calls, mut messages) = (0.0, 0.0);
        for ((chat, ..), posts) in bundles {
            let weight = f64::from(chats.posts_to(chat)) / sampled.get(&chat).unwrap_or(&1.0);
            let mut rest = &posts[..];
            while let Some((mut post, taken)) = writer::pack(sender, job.options, rest) {
                free.add(&post.classify(profile)?, chat, weight);
                writer::make_paid(&mut post, profile);
                paid.add(&post.classify(profile)?, chat, weight);
                (rest, calls, messages) = (&rest[taken..], calls + 1.0, messages + taken as f64);
            }
        }

        let weight = self.recipients as f64 / self.rows.len().max(1) as f64;
        let smoothed = chats.lasts().map(|place| job.offset_at(place, chats)).max();
        let (smoothed, at_the_limit) =
            (smoothed.unwrap_or_default().as_secs_f64(), free.duration(weight));
        let mut estimate =
            Estimate { calls: (calls * weight).round() as u64, ..Estimate::default() };
        let mut seconds = at_the_limit.max(smoothed);
        if let Some(cap) = paid_stars {
            let Some(sale) = profile.posting().paid() else {
                return Err(format!("{} sells no higher rate", profile.name()));
            };
            if !(cap > 0.0 && cap.is_finite()) {
                return Err("a paid job needs a cap above 0 Stars".to_owned());
            }
            let most = (cap / sale.price + 1e-9).floor();
            let fastest = paid.duration(weight).max(smoothed).min(seconds);
            // What the free rate would have sent in that time is not charged for.
            let wanted = (messages * weight * (1.0 - fastest / seconds)).max(0.0).floor();
            seconds -= (seconds - fastest) * (most / wanted).min(1.0);
            estimate.stars = Some(stars(wanted.min(most) as u64, sale.price));
            estimate.reminder = Some(sale.reminder.clone());
            let (price, free_gap) = (sale.price, free.gap());
            estimate.budget = Some(Budget { most: most as u64, spent: 0, price, free_gap });
        }
        Ok(Estimate { seconds, seconds_at_the_limit: at_the_limit.min(seconds), ..estimate })
    }
}

/// What the sampled calls spend on each counter.
#[derive(Default)]
struct Loads(HashMap<Counter, Load>);

struct Load {
    rule: Rule,
    units: f64,
    is_bot_wide: bool,
    /// The one chat that spends on it, and how many of that chat's rows each sampled one stands
    /// for.
    only: Option<(u32, f64)>,
}

impl Loads {
    fn add(&mut self, call: &Classified<'_>, chat: u32, weight: f64) {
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
    fn duration(&self, weight: f64) -> f64 {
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
    fn gap(&self) -> Duration {
        let rules = self.0.values().filter(|load| load.is_bot_wide).map(|load| load.rule);
        rules.map(|rule| rule.period() / rule.count()).max().unwrap_or_default()
    }
}
