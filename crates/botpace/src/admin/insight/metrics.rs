//! `/metrics`: the counters that calls add to, and what the engine and the outbox say at that
//! moment.

use std::collections::BTreeMap;
use std::time::Duration;

use axum::extract::State;
use axum::response::{IntoResponse, Response};
use botpace_core::{Finding, Lane, Lesson, Time};
use botpace_outbox::{Counts, JobState, Kind};
use http::StatusCode;
use http::header::CONTENT_TYPE;
use prometheus::{CounterVec, GaugeVec, Opts, Registry, Result, TEXT_FORMAT, TextEncoder};

use super::health::{Queues, bots};
use crate::admin::responses::failure;
use crate::admin::{AdminState, Engine, Listing, learned};
use crate::gateway::Gateway;
use crate::stats::{Health, lane_name};
use crate::terminal::word;

pub(super) async fn scrape(State(state): State<AdminState>) -> Response {
    let text = async {
        let snapshot = Snapshot(Registry::new_custom(Some("botpace".to_owned()), None)?);
        snapshot.of_any(&state).await?;
        match &state.engine {
            Engine::Gateway(gateway) => {
                snapshot.of_pacer(gateway)?;
                snapshot.of_outbox(gateway).await?;
            }
            Engine::Guard(guard) => {
                let shadowed = guard.tally().shadowed.into_iter().map(|(it, n)| ([it], n as f64));
                snapshot.counter(
                    "shadow_refusals_total",
                    "Calls that a shadow limit would have refused.",
                    ["limit"],
                    shadowed,
                )?;
                snapshot.value("keys", "Keys with counters in memory.", guard.keys() as f64)?;
            }
            Engine::Pacer(_) => {}
        }
        let families = [state.stats.counters.registry.gather(), snapshot.0.gather()].concat();
        TextEncoder::new().encode_to_string(&families)
    };
    match text.await {
        Ok(text) => ([(CONTENT_TYPE, TEXT_FORMAT)], text).into_response(),
        Err(error) => failure(StatusCode::INTERNAL_SERVER_ERROR, &error.to_string()),
    }
}

struct Snapshot(Registry);

type Sample<const N: usize> = ([String; N], f64);

impl Snapshot {
    async fn of_any(&self, state: &AdminState) -> Result<()> {
        let (engine, version) = (&state.engine, env!("CARGO_PKG_VERSION").to_owned());
        self.gauge("build_info", "The version, as a label.", ["version"], [([version], 1.0)])?;
        let started = state.started.since(Time::EPOCH).as_secs_f64();
        self.value("start_time_seconds", "When the process started, since 1970.", started)?;
        self.value(
            "config_last_reload_successful",
            "Whether the last reload worked. At 0, an older config is in force.",
            f64::from(state.reloads.rejection().is_none()),
        )?;
        self.value(
            "config_last_reload_success_timestamp_seconds",
            "When the config in force was read, since 1970.",
            state.reloads.loaded_at().since(Time::EPOCH).as_secs_f64(),
        )?;
        let caps =
            state.caps_reached().into_iter().map(|(cap, times)| ([cap.into()], times as f64));
        self.counter("caps_reached_total", "Times that a cap was reached.", ["cap"], caps)?;
        let stores =
            state.stores().into_iter().map(|(name, works)| ([name.into()], f64::from(works)));
        self.gauge("store_up", "Whether a store's last use worked.", ["store"], stores)?;

        let freezes = Listing::of(engine).freezes;
        let each = freezes.iter().map(|it| ([it.platform.clone(), it.scope.clone()], 1.0));
        self.gauge(
            "freezes",
            "Pauses in force, or a guard's penalties.",
            ["platform", "scope"],
            each,
        )?;
        let bots = bots(state, &freezes, Queues::of(engine).await.as_ref());
        let each = bots.iter().map(|bot| ([bot.names.platform.clone(), word(bot.health)], 1.0));
        self.gauge("bots", "Bots that have called in the last day.", ["platform", "health"], each)?;
        let drifting = bots.iter().filter(|bot| bot.health == Health::Drifting);
        let each = drifting.map(|it| {
            ([it.names.platform.clone(), it.suspect.clone().unwrap_or("none".into())], 1.0)
        });
        self.gauge(
            "drifting_bots",
            "Bots whose 429s show that a limit no longer matches.",
            ["platform", "limit"],
            each,
        )?;

        let budgets = state.stats.budgets(engine.now());
        let uses = engine.use_of(budgets.iter().map(|(.., charge)| *charge).collect()).await;
        let each = budgets
            .into_iter()
            .zip(uses)
            .map(|((platform, limit, _), used)| ([platform, limit], used));
        self.gauge(
            "budget_use_ratio",
            "The share of a limit in use, for the bot that uses the most.",
            ["platform", "limit"],
            highest(each),
        )
    }

    fn of_pacer(&self, Gateway { pacer, .. }: &Gateway) -> Result<()> {
        let (backlog, lessons) = (pacer.backlog(), pacer.lessons());
        let lanes = [Lane::Reply, Lane::Normal, Lane::Bulk].into_iter().zip(backlog.by_lane);
        let each = lanes.map(|(lane, calls)| ([lane_name(lane).into()], calls as f64));
        self.gauge("waiting_calls", "Calls that wait in memory for their turn.", ["lane"], each)?;
        self.value(
            "oldest_waiting_seconds",
            "How long the oldest of those has waited.",
            backlog.oldest.as_secs_f64(),
        )?;
        let each = lessons.iter().map(|Lesson { label, finding, .. }| {
            ([label.platform.clone(), label.scope.clone(), learned::kind_of(*finding).into()], 1.0)
        });
        self.gauge(
            "lessons",
            "Limits that have been learned from 429s.",
            ["platform", "limit", "kind"],
            each,
        )?;
        let counts = lessons.iter().filter_map(|it| {
            let Finding::Count(count) = it.finding else { return None };
            Some(([it.label.platform.clone(), it.label.scope.clone()], -f64::from(count)))
        });
        let lowest = highest(counts).into_iter().map(|(labels, negated)| (labels, -negated));
        self.gauge(
            "learned_limit_calls",
            "The lowest count that a bot has learned for a limit's window.",
            ["platform", "limit"],
            lowest,
        )
    }

    async fn of_outbox(&self, gateway: &Gateway) -> Result<()> {
        // An alert sees a counter's first rise only if a zero came before it.
        let totals = gateway.outbox().map(|outbox| outbox.totals()).unwrap_or_default();
        let ended = by_state(totals.ended).into_iter().skip(1).map(|(state, n)| ([state], n));
        self.counter(
            "recipients_total",
            "Recipients of jobs, and queued calls, that have ended.",
            ["state"],
            ended,
        )?;
        let ended = by_state(totals.queued).into_iter().skip(1).map(|(state, n)| ([state], n));
        self.counter("queued_calls_total", "Queued calls that have ended.", ["state"], ended)?;
        self.counter(
            "stars_spent_total",
            "Stars that paid jobs have spent, at most.",
            [],
            [([], totals.stars)],
        )?;
        // If the storage is down, `store_up` says so.
        let Ok(outbox) = gateway.outbox() else { return Ok(()) };
        let Ok(Ok(census)) = tokio::time::timeout(Duration::from_secs(3), outbox.census()).await
        else {
            return Ok(());
        };
        self.value("outbox_size_bytes", "The room that the outbox takes.", census.size as f64)?;
        let none =
            [JobState::Scheduled, JobState::Running, JobState::Paused].map(|it| ([word(it)], 0.0));
        let each = census.jobs.iter().map(|(job, _)| ([word(job.state)], 1.0));
        self.gauge("jobs", "Unfinished jobs.", ["state"], none.into_iter().chain(each))?;
        let started = || census.jobs.iter().filter(|(job, _)| job.state != JobState::Scheduled);
        let each = started().flat_map(|(job, _)| {
            by_state(job.counts).map(|(state, n)| ([word(job.kind), state], n))
        });
        self.gauge(
            "job_recipients",
            "The recipients of the jobs that are under way.",
            ["kind", "state"],
            each,
        )?;
        let none = [Kind::Send, Kind::Queue].map(|kind| ([word(kind)], 0.0));
        let each = started().map(|(job, age)| ([word(job.kind)], age.as_secs_f64()));
        self.gauge(
            "outbox_oldest_seconds",
            "How long the oldest unsent call has been due.",
            ["kind"],
            highest(none.into_iter().chain(each)),
        )
    }

    fn value(&self, name: &str, help: &str, value: f64) -> Result<()> {
        self.gauge(name, help, [], [([], value)])
    }

    /// Samples with the same labels add up.
    fn gauge<const N: usize>(
        &self,
        name: &str,
        help: &str,
        labels: [&str; N],
        samples: impl IntoIterator<Item = Sample<N>>,
    ) -> Result<()> {
        let gauge = GaugeVec::new(Opts::new(name, help), &labels)?;
        samples.into_iter().for_each(|(labels, value)| gauge.with_label_values(&labels).add(value));
        self.0.register(Box::new(gauge))
    }

    fn counter<const N: usize>(
        &self,
        name: &str,
        help: &str,
        labels: [&str; N],
        samples: impl IntoIterator<Item = Sample<N>>,
    ) -> Result<()> {
        let counter = CounterVec::new(Opts::new(name, help), &labels)?;
        samples
            .into_iter()
            .for_each(|(labels, value)| counter.with_label_values(&labels).inc_by(value));
        self.0.register(Box::new(counter))
    }
}

fn highest<const N: usize>(samples: impl Iterator<Item = Sample<N>>) -> BTreeMap<[String; N], f64> {
    samples.fold(BTreeMap::new(), |mut highest, (labels, value)| {
        highest
            .entry(labels)
            .and_modify(|known: &mut f64| *known = known.max(value))
            .or_insert(value);
        highest
    })
}

fn by_state(
    Counts { pending, sent, failed, unknown, expired, cancelled, .. }: Counts,
) -> [(String, f64); 6] {
    [
        ("pending", pending),
        ("sent", sent),
        ("failed", failed),
        ("unknown", unknown),
        ("expired", expired),
        ("cancelled", cancelled),
    ]
    .map(|(state, count)| (state.to_owned(), count as f64))
}
