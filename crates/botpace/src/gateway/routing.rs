//! Which [`Pace`] takes a call: its bot's own, or its platform's usual one.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Context, Result};
use arc_swap::{ArcSwap, Guard};
use botpace_outbox::{AlertTemplate, AudienceId, AudienceTracker, Order, Senders};
use botpace_profile::{Fields, Profile, no_such};
use botpace_tower::{CallEvent, Pace, PaceLayer, Pacer, Sender, Watcher};
use bytes::Bytes;
use http::request::Parts;
use http::{Response, StatusCode};
use indexmap::IndexMap;
use serde_json::{Value, json};
use tower::Layer;

use super::url::{CallOptions, first_segment};
use crate::config::{BotSettings, GatewaySettings, NamedBot, PlatformSettings};
use crate::net::upstream::{Connections, Upstream};
use crate::stats::Stats;

/// The routing that is in force. Clones see the same one.
#[derive(Clone)]
pub(crate) struct Routes(Arc<ArcSwap<Routing>>);

/// What one config says of every platform. A reload replaces it whole.
pub(crate) struct Routing {
    default: Platform,
    named: IndexMap<String, Platform>,
    bots: IndexMap<String, NamedBot>,
    only_named_bots: bool,
    pub(super) alert_templates: IndexMap<String, AlertTemplate>,
}

#[derive(Clone)]
pub(super) struct Platform {
    usual: Arc<BotRoute>,
    by_bot_id: HashMap<String, Arc<BotRoute>>,
    upstreams: Value,
}

pub(super) struct BotRoute {
    pub(super) platform: String,
    pub(super) pace: Pace<Upstream>,
    pub(super) sender: Sender,
    pub(super) choices: CallOptions,
    pub(super) interim_responses: bool,
}

/// Tells two watchers of each call.
#[derive(Debug)]
struct Both([Arc<dyn Watcher>; 2]);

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

    /// What a form needs to know of each platform that a job can be sent to.
    pub(crate) fn describe_platforms(&self) -> Vec<Value> {
        let routing = self.current();
        let each = routing.named.iter().filter_map(|(name, platform)| {
            let posting = platform.profile().posting();
            let examples = Vec::from_iter(posting.example_addresses());
            Some(json!({
                "name": name, "example": examples.first()?, "examples": examples,
                "parse_modes": Vec::from_iter(posting.parse_modes()),
                "default_parse_mode": posting.default_parse_mode(),
                "sells_rate": posting.paid().is_some(),
            }))
        });
        each.collect()
    }

    /// The bots that a job can name.
    pub(crate) fn describe_bots(&self) -> Vec<Value> {
        let routing = self.current();
        let bots = routing.bots.iter().filter(|(_, bot)| bot.token.is_some());
        bots.map(|(name, bot)| json!({ "name": name, "platform": bot.platform, "bot": bot.label }))
            .collect()
    }

    pub(crate) fn has_token_of(&self, name: &str) -> bool {
        self.current().bots.get(name).is_some_and(|bot| bot.token.is_some())
    }

    /// What the config calls the bot with one of these ids or fingerprints.
    pub(crate) fn name_of(&self, ids: &[&str]) -> Option<String> {
        let routing = self.current();
        routing.bots.iter().find(|(_, bot)| ids.contains(&&*bot.id)).map(|(name, _)| name.clone())
    }

    /// The audience of the bot that has this name in the config, or this public id.
    pub(crate) fn audience_id(
        &self,
        bot: &str,
        platform: Option<&str>,
    ) -> Result<AudienceId, String> {
        let (routing, platform) = (self.current(), platform.map(|it| it.trim().to_lowercase()));
        match routing.bots.get(bot) {
            Some(named) => {
                named.check_platform(bot, platform.as_deref())?;
                Ok(AudienceId::new(&named.platform, &named.label))
            }
            // It may be a token, which no message may quote.
            None if bot.contains(':') => {
                Err("name the bot by its id, and not by its token".to_owned())
            }
            None if bot.parse::<u64>().is_err() => {
                Err(no_such("bot", bot, routing.bots.keys().map(String::as_str)))
            }
            None => Ok(AudienceId::new(
                platform.as_deref().unwrap_or(botpace_platforms::DEFAULT.name()),
                bot,
            )),
        }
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
            }
            bot.check_platform(&name, platform.as_deref())?;
            platform = Some(bot.platform.clone());
            let no_token =
                || format!("the config has no `token_env` or `token_file` for the bot `{name}`");
            order.token = Some(bot.token.clone().ok_or_else(no_token)?);
        }
        order.platform = platform.or_else(|| Some(botpace_platforms::DEFAULT.name().to_owned()));
        Ok(())
    }
}

impl Senders for Routes {
    fn courier(&self, platform: &str, bot: &[&str]) -> Result<Sender, String> {
        let named = &self.current().named;
        let unknown = || no_such("platform", platform, named.keys().map(String::as_str));
        let platform = named.get(platform).ok_or_else(unknown)?;
        Ok(platform.route_of(bot).unwrap_or(&platform.usual).sender.clone())
    }

    fn bot_name(&self, platform: &str, ids: &[&str]) -> Option<String> {
        let routing = self.current();
        let mut bots = routing.bots.iter().filter(|(_, bot)| bot.platform == platform);
        let found = bots.find(|(_, bot)| ids.contains(&&*bot.id) || ids.contains(&&*bot.label));
        found.map(|(name, _)| name.clone())
    }
}

impl Watcher for Both {
    fn see(&self, event: &CallEvent<'_>) {
        self.0.iter().for_each(|watcher| watcher.see(event));
    }

    fn see_unreadable(&self, profile: &Profile) {
        self.0.iter().for_each(|watcher| watcher.see_unreadable(profile));
    }
}

impl Routing {
    pub(crate) fn new(
        settings: &GatewaySettings,
        pacer: &Pacer,
        stats: &Arc<Stats>,
        tracker: &AudienceTracker,
    ) -> Result<Self> {
        let urls = settings.platforms.iter().flat_map(|platform| platform.origins.values());
        let connections = Connections::new(&settings.common.upstream, urls)?;
        let platform = |it| Platform::new(it, settings, &connections, pacer, stats, tracker);
        let named: IndexMap<_, _> =
            settings.platforms.iter().map(|it| (it.name.clone(), platform(it))).collect();
        let default =
            named.get(botpace_platforms::DEFAULT.name()).context("no default platform")?;
        Ok(Self {
            default: default.clone(),
            named,
            bots: settings.bots.clone(),
            only_named_bots: settings.only_named_bots,
            alert_templates: settings.alert_templates.clone(),
        })
    }

    /// The platform that a path is for, and the path without the platform's name.
    pub(super) fn platform<'p>(&self, path: &'p str) -> (&Platform, &'p str) {
        let (name, rest) = first_segment(path);
        self.named.get(name).map_or((&self.default, path), |platform| (platform, rest))
    }

    pub(super) fn has_platform(&self, name: &str) -> bool {
        self.named.contains_key(name)
    }

    /// The route of the bot that makes a call. The error is the refusal of a bot that is not served.
    pub(super) fn route_for<'r>(
        &self,
        platform: &'r Platform,
        head: &Parts,
    ) -> Result<&'r Arc<BotRoute>, Box<Response<Bytes>>> {
        let route = platform.own_route(head).or((!self.only_named_bots).then(|| platform.usual()));
        let unnamed = "this gateway serves only the bots that its config names";
        // Not a 403, which a bot would take for a user who has blocked it.
        route.ok_or_else(|| platform.profile().error(StatusCode::UNAUTHORIZED, unnamed).into())
    }
}

impl Platform {
    fn new(
        settings: &PlatformSettings,
        GatewaySettings { interim_responses, bots, .. }: &GatewaySettings,
        connections: &Connections,
        pacer: &Pacer,
        stats: &Arc<Stats>,
        tracker: &AudienceTracker,
    ) -> Self {
        let upstream = Upstream::new(connections.clone(), settings.origins.clone());
        let urls: String = settings.origins.values().map(ToString::to_string).collect();
        let route = |bot_settings: &BotSettings, name: Option<&str>| {
            let choices = bot_settings
                .options
                .iter()
                .copied()
                .fold(CallOptions::default(), CallOptions::with);
            let mut watcher = stats.watcher(&bot_settings.profile, name);
            if let Some(rules) = bot_settings.audience {
                watcher = Arc::new(Both([watcher, tracker.watcher(&settings.name, rules)]));
            }
            let layer =
                PaceLayer::new(pacer.clone(), bot_settings.profile.clone()).watched_by(watcher);
            let layer = layer.file_limits(settings.limits_files()).upstream(&urls);
            let layer = layer.dialect(bot_settings.dialect());
            let pace = layer.layer(upstream.clone());
            Arc::new(BotRoute {
                platform: settings.name.clone(),
                sender: pace.sender(),
                pace,
                choices,
                interim_responses: *interim_responses,
            })
        };
        let by_bot_id = settings.bots.iter().map(|(id, bot_settings)| {
            let named = bots.iter().find(|(_, bot)| bot.id == *id && bot.platform == settings.name);
            (id.clone(), route(bot_settings, named.map(|(name, _)| name.as_str())))
        });
        let upstreams =
            settings.origins.iter().map(|(name, url)| (name, url.to_string())).collect();
        Self { by_bot_id: by_bot_id.collect(), usual: route(&settings.usual, None), upstreams }
    }

    pub(super) fn profile(&self) -> &Profile {
        self.usual.pace.profile()
    }

    pub(super) fn usual(&self) -> &Arc<BotRoute> {
        &self.usual
    }

    /// The route of a bot that the config names.
    fn own_route(&self, head: &Parts) -> Option<&Arc<BotRoute>> {
        let call = (!self.by_bot_id.is_empty())
            .then(|| self.profile().classify(head, &Fields::default()))??;
        self.route_of(&[&call.fingerprint(), &call.bot_label()])
    }

    fn route_of(&self, bot: &[&str]) -> Option<&Arc<BotRoute>> {
        bot.iter().find_map(|name| self.by_bot_id.get(*name))
    }
}
