//! What an API's clients connect to: it finds out who is calling, and hands the call to a `Guard`.

mod api;
mod forwarded;
mod lookup;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use arc_swap::ArcSwap;
use botpace_profile::{Caller, Fields, Identity, Profile};
use botpace_tower::{Guard, GuardLayer, GuardState, Relay};
use bytes::Bytes;
use http::request::Parts;
use http::{Request, Response};
use tower::Layer;

use self::api::Api;
pub(crate) use self::api::Streams;
use self::forwarded::Proxies;
use self::lookup::{Lookup, Unanswered};
use crate::config::GuardSettings;
use crate::net::listener::{Handler, Inbound};
use crate::net::upstream::Connections;
use crate::stats::Stats;

#[derive(Clone)]
pub(crate) struct GuardServer {
    config: Arc<ArcSwap<GuardConfig>>,
}

/// What one config says. A reload replaces it whole.
pub(crate) struct GuardConfig {
    profile: Arc<Profile>,
    state: GuardState,
    layer: GuardLayer,
    guard: Guard<Api>,
    fails_open: bool,
    proxies: Proxies,
    by_fingerprint: HashMap<String, Identity>,
    lookup: Option<Lookup>,
}

impl GuardServer {
    pub(crate) fn new(config: GuardConfig) -> Self {
        Self { config: Arc::new(ArcSwap::from_pointee(config)) }
    }

    /// Calls under way finish by the old config.
    pub(crate) fn replace(&self, config: GuardConfig) {
        self.config.store(Arc::new(config));
    }

    pub(crate) fn profile(&self) -> Arc<Profile> {
        self.config.load().profile.clone()
    }
}

impl Handler for GuardServer {
    type Body = Relay;

    async fn respond(self, request: Inbound) -> Response<Relay> {
        let config = self.config.load_full();
        let (mut head, body) = request.into_parts();
        // The API never sees these, so the guard must not count by them.
        api::strip_all_but_websocket(&mut head);
        let caller = config.proxies.identify_caller(&mut head.headers, body.peer());
        let caller = match config.identify(&head, caller).await {
            Ok(caller) => caller,
            Err(response) => return response.map(Relay::from),
        };
        let Ok(response) = config.guard.respond(Request::from_parts(head, body), caller).await;
        response
    }

    fn overloaded(&self, _: &str) -> Response<Bytes> {
        self.profile().refusal(Duration::ZERO)
    }
}

impl GuardConfig {
    pub(crate) fn new(
        settings: &GuardSettings,
        state: &GuardState,
        streams: &Streams,
        stats: &Arc<Stats>,
    ) -> Result<Self> {
        let GuardSettings { profile, identity, fails_open, .. } = settings;
        let connections = Connections::new(&settings.common.upstream, settings.urls()?.iter())?;
        let upstream = settings.upstream()?;
        let layer = GuardLayer::new(state.clone(), profile.clone())
            .watched_by(stats.watcher(profile, None));
        let layer = layer.fail_open(*fails_open).ratelimit_headers(settings.ratelimit_headers);
        let api = Api::new(connections.clone(), upstream.clone(), profile.clone(), streams.clone());
        Ok(Self {
            profile: profile.clone(),
            state: state.clone(),
            guard: layer.layer(api),
            layer,
            fails_open: *fails_open,
            proxies: Proxies::new(settings.trusted_proxies.clone(), identity.headers.clone()),
            by_fingerprint: identity.by_fingerprint.clone(),
            lookup: identity.lookup.clone().map(|it| Lookup::new(it, upstream, connections)),
        })
    }

    /// Adds what the token table and the look-up know to what a proxy said.
    async fn identify(
        &self,
        head: &Parts,
        mut caller: Caller,
    ) -> Result<Caller, Box<Response<Bytes>>> {
        if self.by_fingerprint.is_empty() && self.lookup.is_none() {
            return Ok(caller);
        }
        // The layer will refuse a request that cannot be read.
        let Ok(call) = self.profile.inspect(head, &Fields::default(), &caller) else {
            return Ok(caller);
        };
        let listed = self.by_fingerprint.get(&call.fingerprint()).cloned();
        caller.identity = caller.identity.or(listed.unwrap_or_default());
        let Some(lookup) = self.lookup.as_ref().filter(|it| it.can_add_to(&caller.identity)) else {
            return Ok(caller);
        };
        // Unboxed, it would make every call's future several times as large.
        let asked = lookup.identify(&head.headers, self.layer.charge_address(head, &caller));
        match Box::pin(asked).await {
            Ok(found) => caller.identity = caller.identity.or(found),
            Err(Unanswered::Refused(response)) => return Err(response),
            Err(Unanswered::Failed) if self.fails_open => {}
            Err(Unanswered::Failed) => return Err(call.failure(self.state.now()).into()),
        }
        Ok(caller)
    }
}
