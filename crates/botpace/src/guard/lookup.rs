//! Asks the owner's own auth endpoint whom a token belongs to, and remembers the answer.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use botpace_profile::Identity;
use botpace_tower::{Relay, SafeToResend, Undelivered};
use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Request, Response};
use http_body_util::{BodyExt, Limited};
use quick_cache::sync::Cache;
use serde_json::Value;
use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout};

use super::upstreams::Upstreams;
use crate::config::LookupSettings;
use crate::net::upstream::Connections;

/// Past this the least used are forgotten, so that one-off tokens do not push out real ones.
const MOST_REMEMBERED: usize = 100_000;
const MOST_AT_ONCE: usize = 64;
const TIMEOUT: Duration = Duration::from_secs(5);
/// A rejected token may be a new one that the endpoint has yet to hear of.
const ASK_AGAIN: Duration = Duration::from_secs(5);
const LARGEST_ANSWER: usize = 1 << 20;

pub(super) struct Lookup {
    settings: LookupSettings,
    servers: Arc<Upstreams>,
    /// Whether the endpoint is a part of the API, so that the API is down if it is.
    is_on_api: bool,
    /// By a hash of the header as it was written. A spelling that the endpoint rejects must not
    /// make the token unknown.
    answers: Arc<Cache<blake3::Hash, Answer>>,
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
    /// The same, because the API that has the endpoint is down or silent.
    ApiFailed(Undelivered),
}

impl Lookup {
    /// It keeps the answers of the look-up that it replaces, unless it asks another question.
    pub(super) fn new(
        settings: LookupSettings,
        api: &Arc<Upstreams>,
        connections: Connections,
        replaced: Option<&Self>,
    ) -> Self {
        let own = settings.url.server.as_ref();
        let own_servers = own.map(|url| Upstreams::new(connections, std::slice::from_ref(url)));
        let is_alike = |old: &&Self| {
            LookupSettings { cache: settings.cache, ..old.settings.clone() } == settings
        };
        let kept = replaced.filter(is_alike).map(|old| old.answers.clone());
        Self {
            servers: own_servers.map_or_else(|| api.clone(), Arc::new),
            is_on_api: own.is_none_or(|own| api.states().any(|(url, _)| url.host() == own.host())),
            settings,
            answers: kept.unwrap_or_else(|| Cache::new(MOST_REMEMBERED).into()),
            turns: Semaphore::new(MOST_AT_ONCE),
            failures: AtomicU64::new(0),
        }
    }

    /// The identities that it remembers.
    pub(super) fn identities(&self) -> impl Iterator<Item = Identity> {
        self.answers.iter().map(|(_, answer)| answer.identity)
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
            self.ask(credential).await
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

    async fn ask(&self, credential: &HeaderValue) -> Result<Answer, Unanswered> {
        let silence = || Undelivered::Unknown(format!("no answer came within {TIMEOUT:?}"));
        let answered = timeout(TIMEOUT, self.fetch(credential)).await;
        let answered = answered.unwrap_or_else(|_| Err(silence().into()));
        let complain = |error: &_| {
            let times = self.failures.fetch_add(1, Ordering::Relaxed) + 1;
            if times.is_power_of_two() {
                tracing::error!(times, "cannot look up an identity: {error:#}");
            }
        };
        answered.inspect_err(complain).map_err(|error| match error.downcast() {
            Ok(why) if self.is_on_api => Unanswered::ApiFailed(why),
            _ => Unanswered::Failed,
        })
    }

    async fn fetch(&self, credential: &HeaderValue) -> Result<Answer> {
        let LookupSettings { url, fields, header, cache } = &self.settings;
        let _turn = self.turns.acquire().await?;
        let request = Request::get(url.path.clone()).header(&header.0, credential);
        let request = request.extension(SafeToResend).body(Relay::from(Bytes::new()))?;
        let (response, _) = self.servers.send(request).await?;
        match response.status().as_u16() {
            200..300 => {}
            400 | 401 | 403 => return Ok(Answer::new(Identity::default(), ASK_AGAIN.min(*cache))),
            // A load balancer says this of the servers behind it.
            status @ 502..=504 => {
                bail!(Undelivered::NotSent(format!("the endpoint answered {status}")))
            }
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
