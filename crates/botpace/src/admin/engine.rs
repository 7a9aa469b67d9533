use botpace_core::{Backlog, Charge, Label, Rule, Time};
use botpace_outbox::Outbox;
use botpace_tower::{BoxError, GuardState, Pacer, Redis};
use serde_json::{Value, json};

use crate::gateway::Gateway;

/// What holds a daemon's counters. To its operator, a guard's penalties are freezes too.
#[derive(Clone)]
pub(crate) enum Engine {
    Gateway(Gateway),
    /// A gateway's counters, while none is running.
    Pacer(Pacer),
    Guard(GuardState),
}

impl Engine {
    pub(crate) async fn ready(&self) {
        if let Some(redis) = self.redis() {
            redis.tried().await;
        }
        if let Self::Guard(guard) = self {
            guard.ready().await;
        }
    }

    pub(crate) async fn close(&self) {
        if let Self::Gateway(gateway) = self {
            gateway.close().await;
        }
    }

    pub(crate) async fn flush(&self) {
        match self {
            Self::Gateway(Gateway { pacer, .. }) | Self::Pacer(pacer) => pacer.flush().await,
            Self::Guard(guard) => guard.flush().await,
        }
    }

    pub(super) fn gateway(&self) -> Option<&Gateway> {
        if let Self::Gateway(gateway) = self { Some(gateway) } else { None }
    }

    pub(super) fn redis(&self) -> Option<&Redis> {
        match self {
            Self::Gateway(Gateway { pacer, .. }) | Self::Pacer(pacer) => pacer.redis(),
            Self::Guard(guard) => guard.redis(),
        }
    }

    /// Whether it can count at least some calls. A Redis Cluster may have lost only some masters.
    pub(super) fn can_count(&self) -> bool {
        match self {
            Self::Guard(guard) => guard.can_count(),
            _ => self.redis().is_none_or(Redis::is_partly_up),
        }
    }

    pub(crate) fn now(&self) -> Time {
        match self {
            Self::Gateway(Gateway { pacer, .. }) | Self::Pacer(pacer) => pacer.now(),
            Self::Guard(guard) => guard.now(),
        }
    }

    /// Its part of `/v1/status`.
    pub(super) fn status(&self) -> Value {
        match self {
            Self::Gateway(Gateway { pacer, routes, .. }) => {
                json!({ "calls": pacer.calls(), "upstreams": routes.upstreams() })
            }
            Self::Pacer(_) => json!({}),
            Self::Guard(guard) => {
                let tally = guard.tally();
                json!({
                    "passed": tally.passed, "refused": tally.refused, "shadowed": tally.shadowed,
                    "unreadable": tally.unreadable, "keys": guard.keys(),
                    "without_body": tally.without_body,
                })
            }
        }
    }

    pub(super) fn caps_reached(&self) -> Vec<(&'static str, u64)> {
        match self {
            Self::Gateway(it) => {
                let of_outbox = it.outbox().into_iter().flat_map(Outbox::caps_reached);
                it.pacer.caps_reached().chain(of_outbox).collect()
            }
            Self::Pacer(pacer) => pacer.caps_reached().collect(),
            Self::Guard(guard) => guard.caps_reached().collect(),
        }
    }

    /// The name of each store, and whether it is working.
    pub(super) fn stores(&self) -> Vec<(&'static str, bool)> {
        let mut stores = match self {
            Self::Gateway(it) => vec![
                ("journal", it.pacer.is_journal_working()),
                ("outbox", it.outbox().is_ok_and(|outbox| !outbox.is_failing())),
            ],
            Self::Pacer(pacer) => vec![("journal", pacer.is_journal_working())],
            Self::Guard(guard) => vec![("journal", guard.is_journal_working())],
        };
        stores.extend(self.redis().map(|redis| ("redis", redis.is_up())));
        stores
    }

    pub(super) fn backlog(&self) -> Backlog {
        self.gateway().map(|gateway| gateway.pacer.backlog()).unwrap_or_default()
    }

    /// How full each charge's counter is, from 0 to 1.
    pub(super) async fn use_of(&self, charges: Vec<Charge>) -> Vec<f64> {
        let share = |used: u32, rule: Rule| (f64::from(used) / f64::from(rule.capacity())).min(1.0);
        match self {
            Self::Gateway(Gateway { pacer, .. }) | Self::Pacer(pacer) => {
                let load: Vec<_> = charges.into_iter().map(|charge| (charge, 0)).collect();
                pacer.usage(&load).await.iter().map(|it| share(it.used, it.rule)).collect()
            }
            Self::Guard(guard) => {
                let each = charges.into_iter().map(async |charge| {
                    guard
                        .total_usage(&charge.into())
                        .await
                        .map_or(0.0, |it| share(it.used, it.rule))
                });
                futures_util::future::join_all(each).await
            }
        }
    }

    /// What is frozen, and until when. A penalty lasts for its caller until its limit has room too.
    pub(super) fn freezes(&self) -> Vec<(Label, Time)> {
        match self {
            Self::Gateway(Gateway { pacer: it, .. }) | Self::Pacer(it) => {
                it.freezes().into_iter().map(|it| (it.label, it.until)).collect()
            }
            Self::Guard(guard) => {
                guard.penalties().iter().map(|it| (it.label.clone(), guard.passes_at(it))).collect()
            }
        }
    }

    pub(super) async fn lift(&self, is_picked: impl Fn(&Label) -> bool) -> Result<(), BoxError> {
        match self {
            Self::Gateway(Gateway { pacer, .. }) | Self::Pacer(pacer) => {
                let picked = pacer.freezes().into_iter().filter(|it| is_picked(&it.label));
                pacer.try_lift(picked.map(|it| it.scope).collect::<Vec<_>>()).await
            }
            Self::Guard(guard) => {
                let picked = guard.penalties().into_iter().filter(|it| is_picked(&it.label));
                guard.try_lift(picked.map(|it| it.counter).collect::<Vec<_>>()).await
            }
        }
    }
}
