//! Which [`Pace`] takes a call: its bot's own, or its platform's usual one.

use std::collections::HashMap;

use anyhow::{Context, Result};
use botpace_profile::{Fields, Profile};
use botpace_tower::{Options, Pace, PaceLayer, Pacer};
use http::request::Parts;
use tower::Layer;

use super::url::first_segment;
use crate::config::{GatewaySettings, PlatformSettings, Treatment};
use crate::upstream::{Connections, Upstream};

/// What one config says of every platform. A reload replaces it whole.
pub(crate) struct Routing {
    default: Platform,
    named: HashMap<String, Platform>,
}

#[derive(Clone)]
pub(super) struct Platform {
    usual: Way,
    by_bot_id: HashMap<String, Way>,
}

#[derive(Clone)]
pub(super) struct Way {
    pub(super) pace: Pace<Upstream>,
    pub(super) options: Options,
}

impl Routing {
    pub(crate) fn new(settings: &GatewaySettings, pacer: &Pacer) -> Result<Self> {
        let urls = settings.platforms.iter().flat_map(|platform| platform.origins.values());
        let connections = Connections::new(&settings.common.reach, urls)?;
        let platforms = settings.platforms.iter();
        let named: HashMap<_, _> =
            platforms.map(|it| (it.name.clone(), Platform::new(it, &connections, pacer))).collect();
        let default =
            named.get(botpace_platforms::DEFAULT.name()).context("no default platform")?;
        Ok(Self { default: default.clone(), named })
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
            let mut options = Options::default();
            treatment.options.iter().for_each(|option| option.apply(&mut options));
            let layer = PaceLayer::new(pacer.clone(), treatment.profile.clone());
            let layer = layer.file_limits(settings.limits_files()).upstream(&urls);
            let built_in = botpace_platforms::find(treatment.profile.name());
            let layer = layer.dialect(built_in.and_then(|platform| platform.dialect()));
            Way { pace: layer.layer(upstream.clone()), options }
        };
        let by_bot_id = settings.bots.iter().map(|(id, treatment)| (id.clone(), way(treatment)));
        Self { by_bot_id: by_bot_id.collect(), usual: way(&settings.usual) }
    }

    pub(super) fn profile(&self) -> &Profile {
        self.usual.pace.profile()
    }

    pub(super) fn way_for(&self, head: &Parts) -> &Way {
        if self.by_bot_id.is_empty() {
            return &self.usual;
        }
        let call = self.profile().classify(head, &Fields::default());
        let mut names = call.iter().flat_map(|call| [call.fingerprint(), call.bot_label()]);
        names.find_map(|name| self.by_bot_id.get(&name)).unwrap_or(&self.usual)
    }
}
