//! Which [`Pace`] takes a call: its bot's own, or its platform's usual one.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Context, Result};
use arc_swap::{ArcSwap, Guard};
use botpace_outbox::{Order, Ways};
use botpace_profile::{Fields, Profile, no_such};
use botpace_tower::{Courier, Pace, PaceLayer, Pacer};
use http::request::Parts;
use indexmap::IndexMap;
use serde_json::Value;
use tower::Layer;

use super::url::{Choices, first_segment};
use crate::config::{GatewaySettings, NamedBot, PlatformSettings, Treatment};
use crate::upstream::{Connections, Upstream};

/// The routing that is in force. Clones see the same one.
#[derive(Clone)]
pub(crate) struct Routes(Arc<ArcSwap<Routing>>);

/// What one config says of every platform. A reload replaces it whole.
pub(crate) struct Routing {
    default: Platform,
    named: IndexMap<String, Platform>,
    bots: IndexMap<String, NamedBot>,
}

#[derive(Clone)]
pub(super) struct Platform {
    usual: Arc<Way>,
    by_bot_id: HashMap<String, Arc<Way>>,
    upstreams: Value,
}

pub(super) struct Way {
    pub(super) platform: String,
    pub(super) pace: Pace<Upstream>,
    pub(super) courier: Courier,
    pub(super) choices: Choices,
}

impl Routes {
    pub(crate) fn new(routing: Routing) -> Self {
        Self(Arc::new(ArcSwap::from_pointee(routing)))
    }

    pub(super) fn replace(&self, routing: Routing) {
        self.0.store(Arc::new(routing));
    }

    pub(super) fn current(&self) -> Guard<Arc<Routing>> {
        self.0.load()
    }

    /// The URL of each origin of each platform.
    pub(crate) fn upstreams(&self) -> Value {
        self.current().named.iter().map(|(name, it)| (name, it.upstreams.clone())).collect()
    }

    /// Gives an order its platform, and the token of the bot that it names.
    pub(crate) fn fill_in(&self, order: &mut Order) -> Result<(), String> {
        let routing = self.current();
        let mut platform = order.platform.as_ref().map(|name| name.trim().to_lowercase());
        if let Some(name) = order.bot.take() {
            let known = routing.bots.keys().map(String::as_str);
            let bot = routing.bots.get(&name).ok_or_else(|| no_such("bot", &name, known))?;
            if order.token.is_some() {
                return Err("give a token or a bot's name, not both".to_owned());
            } else if *platform.get_or_insert_with(|| bot.platform.clone()) != bot.platform {
                return Err(format!("the bot `{name}` is on {}", bot.platform));
            }
            let no_token = || format!("the config has no `token_env` for the bot `{name}`");
            order.token = Some(bot.token.clone().ok_or_else(no_token)?);
        }
        order.platform = platform.or_else(|| Some(botpace_platforms::DEFAULT.name().to_owned()));
        Ok(())
    }
}

impl Ways for Routes {
    fn courier(&self, platform: &str, bot: &[&str]) -> Result<Courier, String> {
        let named = &self.current().named;
        let unknown = || no_such("platform", platform, named.keys().map(String::as_str));
        Ok(named.get(platform).ok_or_else(unknown)?.way_of(bot).courier.clone())
    }
}

impl Routing {
    pub(crate) fn new(settings: &GatewaySettings, pacer: &Pacer) -> Result<Self> {
        let urls = settings.platforms.iter().flat_map(|platform| platform.origins.values());
        let connections = Connections::new(&settings.common.reach, urls)?;
        let platforms = settings.platforms.iter();
        let named: IndexMap<_, _> =
            platforms.map(|it| (it.name.clone(), Platform::new(it, &connections, pacer))).collect();
        let default =
            named.get(botpace_platforms::DEFAULT.name()).context("no default platform")?;
        Ok(Self { default: default.clone(), named, bots: settings.bots.clone() })
    }

    /// The platform that a path is for, and the path without the platform's name.
    pub(super) fn platform<'p>(&self, path: &'p str) -> (&Platform, &'p str) {
        let (name, rest) = first_segment(path);
        self.named.get(name).map_or((&self.default, path), |platform| (platform, rest))
    }
}

impl Platform {
    fn new(settings: &PlatformSettings, connections: &Connections, pacer: &Pacer) -> Self {
        let upstream = Upstream::new(connections.clone(), settings.origins.clone());
        let urls: String = settings.origins.values().map(ToString::to_string).collect();
        let way = |treatment: &Treatment| {
            let choices = treatment.options.iter().copied().fold(Choices::default(), Choices::with);
            let layer = PaceLayer::new(pacer.clone(), treatment.profile.clone());
            let layer = layer.file_limits(settings.limits_files()).upstream(&urls);
            let built_in = botpace_platforms::find(treatment.profile.name());
            let layer = layer.dialect(built_in.and_then(|platform| platform.dialect()));
            let pace = layer.layer(upstream.clone());
            Arc::new(Way {
                platform: settings.name.clone(),
                courier: pace.courier(),
                pace,
                choices,
            })
        };
        let by_bot_id = settings.bots.iter().map(|(id, treatment)| (id.clone(), way(treatment)));
        let upstreams =
            settings.origins.iter().map(|(name, url)| (name, url.to_string())).collect();
        Self { by_bot_id: by_bot_id.collect(), usual: way(&settings.usual), upstreams }
    }

    pub(super) fn profile(&self) -> &Profile {
        self.usual.pace.profile()
    }

    pub(super) fn way_for(&self, head: &Parts) -> &Arc<Way> {
        let has_special_bots = !self.by_bot_id.is_empty();
        match has_special_bots.then(|| self.profile().classify(head, &Fields::default())).flatten()
        {
            Some(call) => self.way_of(&[&call.fingerprint(), &call.bot_label()]),
            None => &self.usual,
        }
    }

    fn way_of(&self, bot: &[&str]) -> &Arc<Way> {
        bot.iter().find_map(|name| self.by_bot_id.get(*name)).unwrap_or(&self.usual)
    }
}
