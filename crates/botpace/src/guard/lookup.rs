//! Asks the owner's own auth endpoint whom a token belongs to, and remembers the answer.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use botpace_profile::Identity;
use botpace_tower::{Relay, SafeToResend};
use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Request, Response};
use http_body_util::{BodyExt, Limited};
use quick_cache::sync::Cache;
use serde_json::Value;
use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout};

use crate::config::LookupSettings;
use crate::net::upstream::{BaseUrl, Connections};

/// Past this the least used are forgotten, so that one-off tokens do not push out real ones.
const MOST_REMEMBERED: usize = 100_000;
const MOST_AT_ONCE: usize = 64;
const TIMEOUT: Duration = Duration::from_secs(5);
/// A rejected token may be a new one that the endpoint has yet to hear of.
const ASK_AGAIN: Duration = Duration::from_secs(5);
const LARGEST_ANSWER: usize = 1 << 20;

pub(super) struct Lookup {
    settings: LookupSettings,
    server: BaseUrl,
    connections: Connections,
    /// By a hash of the header as it was written. A spelling that the endpoint rejects must not
    /// make the token unknown.
    answers: Cache<blake3::Hash, Answer>,
    turns: Semaphore,
    failures: AtomicU64,
}

#[derive(Clone)]
struct Answer {
    identity: Identity,
    stale_at: Instant,
    /// Set by the first call that finds it stale, so that calls on other threads do not ask too.
    is_being_renewed: Arc<AtomicBool>,
}

impl Answer {
    fn new(identity: Identity, fresh_for: Duration) -> Self {
        Self { identity, stale_at: Instant::now() + fresh_for, is_being_renewed: Arc::default() }
    }
}

pub(super) enum Unanswered {
    /// The caller's address is over its limit, so the endpoint was not asked.
    Refused(Box<Response<Bytes>>),
    /// The endpoint is failing, and has said nothing of this token before.
    Failed,
}

impl Lookup {
    pub(super) fn new(
        settings: LookupSettings,
        upstream: &BaseUrl,
        connections: Connections,
    ) -> Self {
        Self {
            server: settings.url.server.as_ref().unwrap_or(upstream).clone(),
            settings,
            connections,
            answers: Cache::new(MOST_REMEMBERED),
            turns: Semaphore::new(MOST_AT_ONCE),
            failures: AtomicU64::new(0),
        }
    }

    pub(super) fn can_add_to(&self, known: &Identity) -> bool {
        let mut parts = self.settings.fields.parts().into_iter().zip(known.parts());
        parts.any(|((_, pointer), (_, value))| pointer.is_some() && value.is_none())
    }

    /// The identity is empty for a token that the endpoint rejects. `leave` is awaited only if the
    /// endpoint has to be asked, which one call does for all that carry the same token.
    pub(super) async fn identify(
        &self,
        headers: &HeaderMap,
        leave: impl Future<Output = Result<(), Box<Response<Bytes>>>>,
    ) -> Result<Identity, Unanswered> {
        let Some(credential) = headers.get(&self.settings.header.0) else {
            return Ok(Identity::default());
        };
        let key = blake3::hash(credential.as_bytes());
        let renewed = async {
            leave.await.map_err(Unanswered::Refused)?;
            self.ask(credential).await.ok_or(Unanswered::Failed)
        };
        let answer = match self.answers.get_value_or_guard_async(&key).await {
            Ok(known) if known.stale_at > Instant::now() => known,
            Ok(stale) if stale.is_being_renewed.swap(true, Ordering::Relaxed) => stale,
            Ok(stale) => {
                // The old answer serves other calls meanwhile, and this one if no new one comes.
                let stale = Answer::new(stale.identity, ASK_AGAIN);
                self.answers.insert(key, stale.clone());
                let answer = renewed.await.unwrap_or(stale);
                self.answers.insert(key, answer.clone());
                answer
            }
            Err(vacancy) => {
                let answer = renewed.await?;
                _ = vacancy.insert(answer.clone());
                answer
            }
        };
        Ok(answer.identity)
    }

    async fn ask(&self, credential: &HeaderValue) -> Option<Answer> {
        let answered = timeout(TIMEOUT, self.fetch(credential)).await;
        let answered = answered.unwrap_or_else(|_| bail!("no answer came within {TIMEOUT:?}"));
        let complain = |error: &_| {
            let times = self.failures.fetch_add(1, Ordering::Relaxed) + 1;
            if times.is_power_of_two() {
                tracing::error!(times, "cannot look up an identity: {error:#}");
            }
        };
        answered.inspect_err(complain).ok()
    }

    async fn fetch(&self, credential: &HeaderValue) -> Result<Answer> {
        let LookupSettings { url, fields, header, cache } = &self.settings;
        let _turn = self.turns.acquire().await?;
        let request = Request::get(url.path.clone()).header(&header.0, credential);
        let request = request.extension(SafeToResend).body(Relay::from(Bytes::new()))?;
        let response = self.connections.send(&self.server, request, None, None).await?;
        match response.status().as_u16() {
            200..300 => {}
            400 | 401 | 403 => return Ok(Answer::new(Identity::default(), ASK_AGAIN.min(*cache))),
            status => bail!("the endpoint answered {status}"),
        }
        let body = Limited::new(response.into_body(), LARGEST_ANSWER).collect().await;
        let body = body.map_err(|error| anyhow!(error))?.to_bytes();
        let json: Value = serde_json::from_slice(&body).context("the answer is not JSON")?;
        let identity = fields.filter_map(|pointer| match json.pointer(&pointer.0)? {
            Value::String(text) => Some(text.clone()),
            value @ (Value::Number(_) | Value::Bool(_)) => Some(value.to_string()),
            _ => None,
        });
        Ok(Answer::new(identity, *cache))
    }
}
