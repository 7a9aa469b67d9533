//! A shop's broadcast while its customers write, a channel's posts, and alerts to a frozen group.

use std::convert::Infallible;
use std::time::Duration;

use anyhow::Result;
use axum::body::Body;
use futures_util::{StreamExt, stream};
use http::Method;
use http::header::CONTENT_TYPE;
use serde_json::{Value, json};
use tokio::time::sleep;

use super::BOTS;
use crate::admin::Client;

const SUBSCRIBERS: u32 = 20_000;
const FROZEN_GROUP: i64 = -1_002_000_000_007;
const OPEN_GROUP: i64 = -1_002_000_000_003;

pub(super) struct DemoTraffic {
    pub(super) sandbox: Client,
    pub(super) gateway: Client,
    pub(super) admin: Client,
}

impl DemoTraffic {
    pub(super) async fn play(&self) -> Result<Infallible> {
        for fault in [
            json!({ "fault": "wait", "seconds": 1_500, "when": { "chat": FROZEN_GROUP } }),
            json!({ "fault": "blocked", "rate": 0.01, "when": { "bot_id": 7_001 } }),
        ] {
            post(&self.sandbox, "/_sandbox/faults", &fault).await?;
        }
        let subscribers = (1..=SUBSCRIBERS)
            .map(|n| json!({ "chat_id": 500_000 + n, "code": format!("SPRING-{n}") }));
        let posts = (1..=12)
            .map(|n| json!({ "chat_id": "@shop_news", "text": format!("New arrival {n}") }));
        for order in [
            json!({ "name": "Weekday digest", "text": "Today at the shop", "recipients": ["@shop_news"], "cron": "0 9 * * 1-5" }),
            json!({ "name": "New arrivals", "text": "{{ text }}", "recipients": posts.collect::<Value>(), "step": "2m", "lane": "normal" }),
            json!({ "name": "Spring sale", "text": "20% off with the code {{ code }}", "recipients": subscribers.collect::<Value>() }),
        ] {
            let mut order = order;
            order["bot"] = BOTS[0].0.into();
            post(&self.admin, "/v1/jobs", &order).await?;
        }

        let replies = self.repeat(Duration::from_millis(350), || {
            // A few customers are much more talkative than the rest.
            let customer = 100_000 + (fastrand::f64().powi(3) * 60.0) as i64;
            (format!("/reply/bot{}/sendMessage", BOTS[0].1), customer)
        });
        let alerts = |chat| move || (format!("/queue/ttl-1h/bot{}/sendMessage", BOTS[1].1), chat);
        let (open, frozen) = (
            self.repeat(Duration::from_secs(8), alerts(OPEN_GROUP)),
            self.repeat(Duration::from_secs(20), alerts(FROZEN_GROUP)),
        );
        tokio::join!(replies, open, frozen);
        std::future::pending().await
    }

    /// Sends a message about this often, to the path and the chat that `next` gives.
    async fn repeat(&self, every: Duration, next: impl Fn() -> (String, i64)) {
        let ticks = stream::unfold(Duration::ZERO, async |gap| {
            sleep(gap).await;
            Some((next(), every.mul_f64(fastrand::f64() * 2.0)))
        });
        // The demo shows refusals too, so one is no error.
        let send = async |(path, chat): (String, i64)| {
            _ = post(&self.gateway, &path, &json!({ "chat_id": chat, "text": "Hello" })).await;
        };
        ticks.for_each_concurrent(64, send).await;
    }
}

async fn post(client: &Client, path: &str, json: &Value) -> Result<()> {
    let request = client.request(Method::POST, path).header(CONTENT_TYPE, "application/json");
    client.stream(request, Body::from(json.to_string())).await.map(drop)
}
