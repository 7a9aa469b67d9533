//! The metrics that each call adds to. Their labels come from profiles, and never from a call.

use std::sync::OnceLock;

use anyhow::Result;
use botpace_core::{Lane, Outcome};
use botpace_profile::Profile;
use botpace_tower::{CallEvent, Fate};
use prometheus::{
    Histogram, HistogramOpts, HistogramVec, IntCounter, IntCounterVec, Opts, Registry,
};

use super::outcome_of;

const WAITS: [f64; 12] = [0.005, 0.025, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 15.0, 60.0, 300.0, 3_600.0];
const PAUSES: [f64; 9] = [1.0, 2.0, 5.0, 10.0, 30.0, 60.0, 300.0, 3_600.0, 86_400.0];
const OUTCOMES: [&str; 6] = ["ok", "failed", "unknown", "not_sent", "rate_limited", "refused"];

pub(crate) struct Counters {
    pub(crate) registry: Registry,
    calls: IntCounterVec,
    platform_refusals: IntCounterVec,
    own_refusals: IntCounterVec,
    retry_after: HistogramVec,
    waits: HistogramVec,
}

/// The series that a call which goes at once and succeeds adds to. They are looked up in advance.
#[derive(Debug)]
pub(super) struct PlatformCounters {
    ok: IntCounter,
    /// The waits of calls that nothing held, by lane.
    unheld: [OnceLock<Histogram>; 3],
}

impl Counters {
    pub(super) fn new() -> Result<Self> {
        let registry = Registry::new_custom(Some("botpace".to_owned()), None)?;
        let counter = |name, help, labels: &[&str]| {
            let counter = IntCounterVec::new(Opts::new(name, help), labels)?;
            registry.register(Box::new(counter.clone())).map(|()| counter)
        };
        let histogram = |name, help, buckets: &[f64], labels: &[&str]| {
            let histogram =
                HistogramVec::new(HistogramOpts::new(name, help).buckets(buckets.into()), labels)?;
            registry.register(Box::new(histogram.clone())).map(|()| histogram)
        };
        Ok(Self {
            calls: counter(
                "calls_total",
                "Attempts, and calls that ended without one.",
                &["platform", "outcome"],
            )?,
            platform_refusals: counter(
                "platform_refusals_total",
                "Times that a platform asked for a pause.",
                &["platform", "route"],
            )?,
            own_refusals: counter(
                "own_refusals_total",
                "Calls that botpace refused itself.",
                &["platform", "limit"],
            )?,
            retry_after: histogram(
                "retry_after_seconds",
                "The pauses that platforms asked for.",
                &PAUSES,
                &["platform"],
            )?,
            waits: histogram(
                "wait_seconds",
                "How long paced calls waited, by what they last waited for.",
                &WAITS,
                &["platform", "lane", "limit"],
            )?,
            registry,
        })
    }

    /// A series that is born at 1 shows no increase, so an alert would miss the first failure.
    pub(super) fn of_platform(&self, name: &str) -> PlatformCounters {
        OUTCOMES.iter().for_each(|outcome| _ = self.calls.with_label_values(&[name, outcome]));
        _ = self.retry_after.with_label_values(&[name]);
        PlatformCounters {
            ok: self.calls.with_label_values(&[name, "ok"]),
            unheld: Default::default(),
        }
    }

    pub(super) fn count(&self, own: &PlatformCounters, event: &CallEvent<'_>) {
        let (platform, limit) = (event.call.profile().name(), event.held_by.unwrap_or("none"));
        match outcome_of(event.fate) {
            "ok" => own.ok.inc(),
            outcome => self.calls.with_label_values(&[platform, outcome]).inc(),
        }
        match event.fate {
            Fate::Refused => self.own_refusals.with_label_values(&[platform, limit]).inc(),
            Fate::Attempted { outcome, .. } => {
                let waits =
                    || self.waits.with_label_values(&[platform, lane_name(event.lane), limit]);
                let waited = event.waited_for_this_try.as_secs_f64();
                match own.unheld.get(event.lane as usize).filter(|_| event.held_by.is_none()) {
                    Some(_) if event.charges.is_empty() => {}
                    Some(unheld) => unheld.get_or_init(waits).observe(waited),
                    None => waits().observe(waited),
                }
                if let Outcome::Paused(pause) = outcome {
                    self.platform_refusals.with_label_values(&[platform, event.call.route()]).inc();
                    let pauses = self.retry_after.with_label_values(&[platform]);
                    pause.wait.into_iter().for_each(|wait| pauses.observe(wait.as_secs_f64()));
                }
            }
            _ => {}
        }
    }

    pub(super) fn count_unreadable(&self, profile: &Profile) {
        self.calls.with_label_values(&[profile.name(), "unreadable"]).inc();
    }
}

pub(crate) fn lane_name(lane: Lane) -> &'static str {
    match lane {
        Lane::Reply => "reply",
        Lane::Bulk => "bulk",
        _ => "normal",
    }
}
