use botpace_core::{Label, Time};
use botpace_tower::{Pacer, Warden};
use serde_json::{Value, json};

use crate::gateway::Station;

/// What holds a daemon's counters. To its operator, a guard's penalties are freezes too.
#[derive(Clone)]
pub(crate) enum Engine {
    Gateway(Station),
    /// A gateway's counters, while none is running.
    Pacer(Pacer),
    Warden(Warden),
}

impl Engine {
    pub(crate) async fn ready(&self) {
        if let Self::Warden(warden) = self {
            warden.ready().await;
        }
    }

    pub(crate) async fn close(&self) {
        if let Self::Gateway(station) = self {
            station.close().await;
        }
    }

    pub(crate) async fn flush(&self) {
        match self {
            Self::Gateway(Station { pacer, .. }) | Self::Pacer(pacer) => pacer.flush().await,
            Self::Warden(warden) => warden.flush().await,
        }
    }

    pub(super) fn now(&self) -> Time {
        match self {
            Self::Gateway(Station { pacer, .. }) | Self::Pacer(pacer) => pacer.now(),
            Self::Warden(warden) => warden.now(),
        }
    }

    /// Its part of `/v1/status`.
    pub(super) fn status(&self) -> Value {
        let caps = |reached: &mut dyn Iterator<Item = (&str, u64)>| Value::from_iter(reached);
        match self {
            Self::Gateway(Station { pacer, outbox, routes, .. }) => json!({
                "calls": pacer.calls(), "upstreams": routes.upstreams(),
                "caps_reached": caps(&mut pacer.caps_reached().chain(outbox.caps_reached())),
            }),
            Self::Pacer(_) => json!({}),
            Self::Warden(warden) => {
                let tally = warden.tally();
                json!({
                    "passed": tally.passed, "refused": tally.refused, "shadowed": tally.shadowed,
                    "unreadable": tally.unreadable, "keys": warden.keys(),
                    "caps_reached": caps(&mut warden.caps_reached()),
                })
            }
        }
    }

    /// What is frozen, and until when.
    pub(super) fn freezes(&self) -> Vec<(Label, Time)> {
        match self {
            Self::Gateway(Station { pacer: it, .. }) | Self::Pacer(it) => {
                it.freezes().into_iter().map(|it| (it.label, it.until)).collect()
            }
            Self::Warden(it) => it.penalties().into_iter().map(|it| (it.label, it.until)).collect(),
        }
    }

    pub(super) async fn lift(&self, is_picked: impl Fn(&Label) -> bool) {
        match self {
            Self::Gateway(Station { pacer, .. }) | Self::Pacer(pacer) => {
                let picked = pacer.freezes().into_iter().filter(|it| is_picked(&it.label));
                pacer.lift(picked.map(|it| it.scope).collect::<Vec<_>>()).await;
            }
            Self::Warden(warden) => {
                let picked = warden.penalties().into_iter().filter(|it| is_picked(&it.label));
                warden.lift(picked.map(|it| it.counter).collect::<Vec<_>>()).await;
            }
        }
    }
}
