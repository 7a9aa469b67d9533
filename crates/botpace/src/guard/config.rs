//! What one config makes of a guard, and how that finds out who is calling.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use botpace_core::Outcome;
use botpace_profile::{Caller, Classified, Fields, Identity, Profile};
use botpace_tower::{CallEvent, Cors, Fate, Guard, GuardLayer, GuardState, Undelivered, Watcher};
use bytes::Bytes;
use http::Response;
use http::header::ORIGIN;
use http::request::Parts;
use tower::Layer;

use super::api::{Api, Streams, api_failure};
use super::forwarded::Proxies;
use super::lookup::{Lookup, Unanswered};
use super::upstreams::Upstreams;
use crate::config::{GuardSettings, IdentitySources};
use crate::net::upstream::Connections;
use crate::stats::Stats;

/// A reload replaces it whole.
pub(crate) struct GuardConfig {
    pub(crate) profile: Arc<Profile>,
    pub(crate) layer: GuardLayer,
    pub(crate) identity: IdentitySources,
    /// A guard that only decides has none.
    pub(super) proxy: Option<Guard<Api>>,
    pub(super) proxies: Proxies,
    pub(super) cors: Cors,
    /// To the API and to the look-up's server.
    pub(crate) connections: Connections,
    upstreams: Arc<Upstreams>,
    state: GuardState,
    watcher: Arc<dyn Watcher>,
    fails_open: bool,
    lookup: Option<Lookup>,
}

impl GuardConfig {
    pub(crate) fn new(
        settings: &GuardSettings,
        state: &GuardState,
        streams: &Streams,
        stats: &Arc<Stats>,
        replaced: Option<&Self>,
    ) -> Result<Self> {
        let GuardSettings { profile, identity, fails_open, cors, .. } = settings;
        let connections = Connections::new(&settings.common.upstream, settings.urls())?;
        let to_api = connections.clone().keeping_host(settings.preserves_host);
        let upstreams = Arc::new(Upstreams::new(to_api, &settings.upstreams));
        let watcher = stats.watcher(profile, None);
        let layer = GuardLayer::new(state.clone(), profile.clone())
            .watched_by(watcher.clone())
            .fail_open(*fails_open)
            .ratelimit_headers(settings.ratelimit_headers)
            .x_ratelimit_headers(settings.x_ratelimit_headers)
            .cors(cors.clone());
        let api = Api::new(upstreams.clone(), profile.clone(), cors.clone(), streams.clone());
        let old_lookup = replaced.and_then(|old| old.lookup.as_ref());
        let lookup = |it| Lookup::new(it, &upstreams, connections.clone(), old_lookup);
        Ok(Self {
            profile: profile.clone(),
            proxy: (!settings.decides_only).then(|| layer.layer(api)),
            layer,
            identity: identity.clone(),
            proxies: Proxies::new(settings),
            cors: cors.clone(),
            lookup: identity.lookup.clone().map(lookup),
            connections,
            upstreams,
            state: state.clone(),
            watcher,
            fails_open: *fails_open,
        })
    }

    /// Each upstream's URL, and whether it is `up` or `down`.
    pub(crate) fn upstream_states(&self) -> HashMap<String, &'static str> {
        let states = self.upstreams.states();
        states.map(|(url, is_up)| (url.to_string(), if is_up { "up" } else { "down" })).collect()
    }

    /// The identities that the look-up remembers.
    pub(crate) fn looked_up(&self) -> impl Iterator<Item = Identity> {
        self.lookup.iter().flat_map(Lookup::identities)
    }

    /// Whether a call pays a limit that is counted for each address.
    pub(crate) fn counts_by_address(&self, head: &Parts, caller: &Caller) -> bool {
        let call = self.profile.inspect(head, &Fields::default(), caller);
        call.is_ok_and(|call| call.limit_checks().is_per_address())
    }

    /// Adds what the token table and the look-up know to what is known of a caller.
    ///
    /// # Errors
    /// The response to give, if the look-up is needed and cannot be made.
    pub(crate) async fn identify(
        &self,
        head: &Parts,
        mut caller: Caller,
    ) -> Result<Caller, Box<Response<Bytes>>> {
        if self.identity.by_fingerprint.is_empty() && self.lookup.is_none() {
            return Ok(caller);
        }
        // The layer will refuse a request that cannot be read.
        let Ok(call) = self.profile.inspect(head, &Fields::default(), &caller) else {
            return Ok(caller);
        };
        let listed = self.identity.by_fingerprint.get(&call.fingerprint()).cloned();
        caller.identity = caller.identity.or(listed.unwrap_or_default());
        let Some(lookup) = self.lookup.as_ref().filter(|it| it.can_add_to(&caller.identity)) else {
            return Ok(caller);
        };
        // Unboxed, it would make every call's future several times as large.
        let asked = lookup.identify(&head.headers, self.layer.charge_address(head, &caller));
        match Box::pin(asked).await {
            Ok(found) => caller.identity = caller.identity.or(found),
            Err(Unanswered::Refused(response)) => return Err(response),
            Err(_) if self.fails_open => {}
            Err(Unanswered::Failed) => return Err(self.unidentified(&call, head, &caller, None)),
            Err(Unanswered::ApiFailed(why)) => {
                return Err(self.unidentified(&call, head, &caller, Some(&why)));
            }
        }
        Ok(caller)
    }

    /// Counts a call whose look-up has failed, and makes its response.
    fn unidentified(
        &self,
        call: &Classified<'_>,
        head: &Parts,
        caller: &Caller,
        api_failed: Option<&Undelivered>,
    ) -> Box<Response<Bytes>> {
        let now = self.state.now();
        let mut response =
            api_failed.map_or_else(|| call.failure(now), |why| api_failure(&self.profile, why));
        let (outcome, status) = (&Outcome::Unknown, Some(response.status()));
        let failed = Fate::Attempted { outcome, status, took: Duration::ZERO };
        let mut event =
            CallEvent::new(call, head, api_failed.map_or(Fate::Refused, |_| failed), now);
        (event.caller, event.held_by) = (Some(caller), api_failed.is_none().then_some("lookup"));
        self.watcher.see(&event);
        self.cors.allow(head.headers.get(ORIGIN), &mut response);
        response.into()
    }
}
