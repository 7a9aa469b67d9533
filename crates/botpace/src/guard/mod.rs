//! What an API's clients connect to, or its proxy asks: it finds out who is calling, and has the
//! call judged.

mod api;
mod config;
mod forward_auth;
mod forwarded;
mod locations;
mod lookup;
mod nginx;
mod upstreams;

use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwap;
use botpace_tower::Relay;
use bytes::Bytes;
use http::{Request, Response};

pub(crate) use self::api::Streams;
pub(crate) use self::config::GuardConfig;
pub(crate) use self::forward_auth::{described_target, warnings_for_deciding};
pub(crate) use self::forwarded::Proxies;
use crate::net::listener::{Handler, Inbound};

#[derive(Clone)]
pub(crate) struct GuardServer(Arc<Shared>);

struct Shared {
    config: ArcSwap<GuardConfig>,
    streams: Streams,
}

impl GuardServer {
    pub(crate) fn new(config: GuardConfig, streams: Streams) -> Self {
        Self(Arc::new(Shared { config: ArcSwap::from_pointee(config), streams }))
    }

    /// Calls under way finish by the old config.
    pub(crate) fn replace(&self, config: GuardConfig) {
        self.0.config.store(Arc::new(config));
    }

    pub(crate) fn config(&self) -> Arc<GuardConfig> {
        self.0.config.load_full()
    }
}

impl Handler for GuardServer {
    type Body = Relay;

    async fn respond(self, request: Inbound) -> Response<Relay> {
        let config = self.config();
        let Some(proxy) = &config.proxy else {
            return Box::pin(forward_auth::respond(&config, request)).await.map(Relay::from);
        };
        let (mut head, body) = request.into_parts();
        // The API never sees these, so the guard must not count by them.
        api::strip_all_but_websocket(&mut head);
        let caller = config.proxies.identify_caller(&mut head.headers, body.peer().address.ip());
        forwarded::add_forwarded(&mut head.headers, body.peer());
        let caller = match config.identify(&head, caller).await {
            Ok(caller) => caller,
            Err(response) => return response.map(Relay::from),
        };
        let Ok(response) = proxy.respond(Request::from_parts(head, body), caller).await;
        response
    }

    async fn upgrades_ended(&self) {
        self.0.streams.websockets_ended().await;
    }

    fn overloaded(&self, path: &str) -> Response<Bytes> {
        let config = self.config();
        let mut refusal = config.profile.refusal(Duration::ZERO);
        config.cors.allow_unknown(&mut refusal);
        if config.proxy.is_none() && path == nginx::AUTH_REQUEST {
            nginx::pack(&refusal)
        } else {
            refusal
        }
    }
}
