//! All that a gateway runs with: each platform's profile and upstream, and its special bots.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use botpace_outbox::AlertTemplate;
use botpace_profile::{AudienceRules, Dialect, Layer, Mistake, Profile, Size, no_such};
use botpace_store::PostgresUrl;
use indexmap::{IndexMap, IndexSet};

use super::common::{Common, Defaults};
use super::file::{BotTable, PlatformTable};
use super::flags::ServeFlags;
use super::token::{read_token_file, read_variable};
use super::url_option::{UrlOption, can_name_platform};
use super::{Config, Id, profiles, read_text};
use crate::net::upstream::{BaseUrl, Proxy};

/// The name of a gateway's default data directory.
pub(crate) const GATEWAY_DIR: &str = "gateway";
const SHORTEST_SECRET: usize = 16;

pub(crate) struct GatewaySettings {
    pub(crate) common: Common,
    pub(crate) platforms: Vec<PlatformSettings>,
    pub(crate) bots: IndexMap<String, NamedBot>,
    pub(crate) alert_templates: IndexMap<String, AlertTemplate>,
    pub(crate) only_named_bots: bool,
    pub(crate) interim_responses: bool,
    pub(crate) outbox_caps: botpace_outbox::OutboxCaps,
    /// What the outbox's key is made from, unless the data directory is to have its own.
    pub(crate) secret: Option<String>,
    /// Where the outbox is, if not in the data directory.
    pub(crate) postgres: Option<PostgresUrl>,
}

/// A bot that a job can name.
#[derive(Clone)]
pub(crate) struct NamedBot {
    pub(crate) platform: String,
    /// Its public id or fingerprint.
    pub(crate) id: String,
    /// Its public id, if `id` is the fingerprint of a token that has one. Otherwise it is `id`.
    pub(crate) label: String,
    pub(crate) token: Option<String>,
}

impl NamedBot {
    /// Checks a platform that was given beside the bot's name.
    pub(crate) fn check_platform(&self, name: &str, platform: Option<&str>) -> Result<(), String> {
        match platform.is_none_or(|it| it == self.platform) {
            true => Ok(()),
            false => Err(format!("the bot `{name}` is on {}", self.platform)),
        }
    }
}

pub(crate) struct PlatformSettings {
    /// Its segment in gateway URLs.
    pub(crate) name: String,
    pub(crate) origins: IndexMap<String, BaseUrl>,
    pub(crate) usual: BotSettings,
    /// By the bot's id or fingerprint.
    pub(crate) bots: IndexMap<String, BotSettings>,
    /// Whether the config or a flag mentions the platform or one of its bots.
    pub(crate) is_configured: bool,
    file_limits: Option<bool>,
    layers: Vec<Layer>,
}

/// How a bot's calls are paced.
#[derive(Clone)]
pub(crate) struct BotSettings {
    pub(crate) profile: Arc<Profile>,
    pub(crate) options: Vec<UrlOption>,
    /// How its chats are learned, if its audience is to be kept.
    pub(crate) audience: Option<&'static dyn AudienceRules>,
}

impl BotSettings {
    pub(crate) fn dialect(&self) -> Option<&'static dyn Dialect> {
        botpace_platforms::find(self.profile.name())?.dialect()
    }

    fn audience_rules(&self) -> Option<&'static dyn AudienceRules> {
        self.dialect()?.audience_rules()
    }
}

impl GatewaySettings {
    pub(crate) fn load(flags: &ServeFlags) -> Result<Self> {
        let config = Config::read(flags.daemon.instance.config.as_deref())?;
        let proxy = flags.proxy.clone().map(TryInto::try_into).transpose();
        let proxy = proxy.map_err(|why| anyhow!("--proxy: {why}"))?.or(config.file.proxy.clone());
        let proxy = proxy.map_or(Proxy::FromVariables, Proxy::Url);
        let keys = botpace_core::SchedulerCaps::default().keys;
        let defaults = Defaults { port: 8480, data_dir: GATEWAY_DIR.to_owned(), keys };
        let common = Common::load(&config, &flags.daemon, &defaults, proxy)?;
        let mut platforms = platforms(&config, &flags.upstream)?;
        if flags.audience || config.file.audience {
            platforms.iter_mut().for_each(|it| it.usual.audience = it.usual.audience_rules());
        }
        let only_named_bots = flags.only_named_bots || config.file.only_named_bots;
        ensure!(
            !only_named_bots || !config.file.bots.is_empty(),
            "only named bots are to be served, and the config names none"
        );
        let (secret, postgres) = (secret(&config, flags)?, postgres(&config, flags)?);
        ensure!(
            postgres.is_none() || secret.is_some(),
            "--postgres needs a secret key, the same on every node: set BOTPACE_SECRET_KEY \
             (`openssl rand -base64 32` makes one)"
        );
        Ok(Self {
            common,
            bots: bots(&config, &mut platforms)?,
            alert_templates: alert_templates(&config, &platforms)?,
            platforms,
            only_named_bots,
            interim_responses: flags
                .interim_responses
                .or(config.file.interim_responses)
                .unwrap_or(true),
            outbox_caps: outbox_caps(&config),
            secret,
            postgres,
        })
    }

    /// On a reload, goes back to the settings that the process started with and cannot change.
    /// Returns the keys of those that differed.
    pub(crate) fn revert_fixed_keys(&mut self, old: &Self) -> Vec<&'static str> {
        let mut keys = self.common.revert_fixed_keys(&old.common.startup);
        let trimmed = |it: &Self| it.secret.as_ref().map(|secret| secret.trim().to_owned());
        keys.extend((trimmed(self) != trimmed(old)).then_some("secret_key_file"));
        keys.extend((self.postgres != old.postgres).then_some("postgres"));
        (self.secret, self.postgres) = (old.secret.clone(), old.postgres.clone());
        keys
    }
}

fn outbox_caps(config: &Config) -> botpace_outbox::OutboxCaps {
    let (given, mut caps) = (&config.file.caps, botpace_outbox::OutboxCaps::default());
    caps.size = given.outbox.map_or(caps.size, Size::bytes);
    caps.jobs = given.jobs.map_or(caps.jobs, u64::from);
    caps.queued = given.queued_calls.map_or(caps.queued, u64::from);
    caps.audience = given.audience.map_or(caps.audience, u64::from);
    caps.keep = config.file.keep_jobs.map_or(caps.keep, |span| span.0);
    caps
}

fn alert_templates(
    config: &Config,
    platforms: &[PlatformSettings],
) -> Result<IndexMap<String, AlertTemplate>> {
    let templates = config.file.alert_templates.iter().map(|(name, table)| {
        let mistake =
            |key, why: String| config.document.mistake(&["alert_templates", name, key], why);
        let (key, source) = match (&table.text, &table.file) {
            (Some(text), None) => ("text", text.clone()),
            (None, Some(file)) => ("file", read_text(&config.dir.join(file))?),
            _ => return Err(mistake("text", "give either `text` or `file`".to_owned()).into()),
        };
        let modes = platforms.iter().flat_map(|it| it.usual.profile.posting().parse_modes());
        let modes: IndexSet<_> = modes.chain(["none"]).collect();
        if let Some(mode) = table
            .parse_mode
            .as_ref()
            .filter(|it| !modes.iter().any(|known| known.eq_ignore_ascii_case(it)))
        {
            return Err(mistake("parse_mode", no_such("parse mode", mode, modes)).into());
        }
        let template = AlertTemplate::new(&source, table.parse_mode.as_deref());
        Ok((name.clone(), template.map_err(|why| mistake(key, why))?))
    });
    templates.collect()
}

fn postgres(config: &Config, flags: &ServeFlags) -> Result<Option<PostgresUrl>> {
    match (flags.postgres.as_ref().filter(|url| !url.is_empty()), &config.file.postgres) {
        (Some(url), _) => url.parse().map(Some).map_err(|why| anyhow!("--postgres: {why}")),
        (None, url) => {
            let mistake = |why: &str| config.document.mistake(&["postgres"], why);
            Ok(url.as_deref().map(str::parse).transpose().map_err(mistake)?)
        }
    }
}

fn secret(config: &Config, flags: &ServeFlags) -> Result<Option<String>> {
    let in_config = config.file.secret_key_file.as_ref().map(|path| config.dir.join(path));
    let secret = match (read_variable("BOTPACE_SECRET_KEY").ok(), &flags.secret_key_file) {
        (Some(_), Some(_)) => bail!("give BOTPACE_SECRET_KEY or a file that holds it, not both"),
        (Some(secret), None) => Some(secret),
        (None, path) => path.as_deref().or(in_config.as_deref()).map(read_text).transpose()?,
    };
    ensure!(
        secret.as_ref().is_none_or(|secret| secret.trim().len() >= SHORTEST_SECRET),
        "the secret key needs at least {SHORTEST_SECRET} characters: `openssl rand -base64 32` makes one"
    );
    Ok(secret)
}

fn platforms(config: &Config, upstream_flags: &[String]) -> Result<Vec<PlatformSettings>> {
    let unconfigured = PlatformTable::default();
    let built_in = botpace_platforms::all().map(|platform| (platform.name(), &unconfigured));
    let configured = config.file.platforms.iter().map(|(name, table)| (name.as_str(), table));
    let tables: IndexMap<_, _> = built_in.chain(configured).collect();

    let platforms =
        tables.into_iter().map(|(name, table)| PlatformSettings::load(config, name, table));
    let mut platforms = platforms.collect::<Result<Vec<_>>>()?;
    for flag in upstream_flags {
        redirect(&mut platforms, flag).map_err(|why| anyhow!("--upstream: {why}"))?;
    }
    Ok(platforms)
}

fn bots(config: &Config, platforms: &mut [PlatformSettings]) -> Result<IndexMap<String, NamedBot>> {
    let bots = config.file.bots.iter().map(|(name, table)| {
        let platform = table.platform.as_deref().unwrap_or(botpace_platforms::DEFAULT.name());
        let misnamed = |why| config.document.mistake(&["bots", name, "platform"], why);
        let platform = find(platforms, platform).map_err(misnamed)?;
        let token = token_of(config, name, table)?;
        let id = platform.add_bot(config, name, table, token.as_deref())?;
        let label =
            token.as_deref().and_then(|token| platform.usual.profile.bot_label(token.trim()));
        let label = label.unwrap_or_else(|| id.clone());
        Ok((name.clone(), NamedBot { platform: platform.name.clone(), id, label, token }))
    });
    bots.collect()
}

/// A bot's token. The config has none for a bot that it names by `id`.
fn token_of(config: &Config, name: &str, table: &BotTable) -> Result<Option<String>, Mistake> {
    let (key, token) = match (&table.id, &table.token_env, &table.token_file) {
        (Some(_), None, None) => return Ok(None),
        (None, Some(variable), None) => ("token_env", read_variable(variable)),
        (None, None, Some(path)) => ("token_file", read_token_file(&config.dir.join(path))),
        _ => ("id", Err("give one of `id`, `token_env` and `token_file`".to_owned())),
    };
    token.map(Some).map_err(|why| config.document.mistake(&["bots", name, key], why))
}

/// Applies one `PLATFORM[.ORIGIN]=URL`.
fn redirect(platforms: &mut [PlatformSettings], flag: &str) -> Result<(), String> {
    let (target, url) =
        flag.split_once('=').ok_or("write PLATFORM=URL, such as telegram=http://127.0.0.1:8081")?;
    let (platform, origin) = target.split_once('.').map_or((target, None), |(a, b)| (a, Some(b)));
    find(platforms, platform.trim())?.redirect(origin, &url.to_owned().try_into()?)
}

fn find<'a>(
    platforms: &'a mut [PlatformSettings],
    name: &str,
) -> Result<&'a mut PlatformSettings, String> {
    match platforms.iter().position(|platform| platform.name.eq_ignore_ascii_case(name)) {
        Some(place) => Ok(&mut platforms[place]),
        None => Err(no_such("platform", name, platforms.iter().map(|it| it.name.as_str()))),
    }
}

impl PlatformSettings {
    /// The limits on files are those of the platform's public servers.
    pub(crate) fn limits_files(&self) -> bool {
        let is_public = |(name, url): (&str, &str)| {
            self.origins.get(name) == BaseUrl::try_from(url.to_owned()).ok().as_ref()
        };
        self.file_limits.unwrap_or_else(|| self.usual.profile.origins().all(is_public))
    }

    fn load(config: &Config, name: &str, table: &PlatformTable) -> Result<Self> {
        let mistake = |keys: &[&str], why| {
            config.document.mistake(&[&["platforms", name], keys].concat(), why)
        };
        if !can_name_platform(name) {
            let why = "a platform's name has only a-z, 0-9, `_` and `-`, and is not a URL option";
            return Err(mistake(&[], why.to_owned()).into());
        }
        let mut layers = match &table.profile {
            Some(profile) => profiles::layers(profile, &config.dir)
                .with_context(|| mistake(&["profile"], "cannot be used".to_owned()))?,
            None => vec![
                profiles::built_in(name).map_err(|why| mistake(&[], why))?.document().layer()?,
            ],
        };
        layers.push(
            config.document.layer_at(&["platforms", name, "overrides"], table.overrides.clone()),
        );
        let profile = Arc::new(Profile::load(&layers)?);

        if profile.origins().next().is_none() {
            let why =
                "a gateway needs to know the platform's URL: add `origins.api` to the profile";
            return Err(mistake(&["profile"], why.to_owned()).into());
        }
        let origins = profile.origins().map(|(origin, url)| match url.to_owned().try_into() {
            Ok(url) => Ok((origin.to_owned(), url)),
            Err(why) => Err(mistake(&["profile"], format!("origins.{origin}: {why}"))),
        });
        let mut platform = Self {
            name: name.to_owned(),
            origins: origins.collect::<Result<_, _>>()?,
            usual: BotSettings { profile, options: table.options.clone(), audience: None },
            bots: IndexMap::new(),
            is_configured: config.file.platforms.contains_key(name),
            file_limits: table.file_limits,
            layers,
        };
        let named = table.origins.iter().map(|(origin, url)| (Some(origin.as_str()), url));
        for (origin, url) in table.upstream.iter().map(|url| (None, url)).chain(named) {
            platform
                .redirect(origin, url)
                .map_err(|why| mistake(&["origins", origin.unwrap_or_default()], why))?;
        }
        Ok(platform)
    }

    /// Replaces one origin, or all.
    fn redirect(&mut self, origin: Option<&str>, url: &BaseUrl) -> Result<(), String> {
        if let Some(name) = origin.filter(|name| !self.origins.contains_key(*name)) {
            return Err(no_such("origin", name, self.origins.keys().map(String::as_str)));
        }
        for (_, old) in
            self.origins.iter_mut().filter(|(name, _)| origin.is_none_or(|it| it == *name))
        {
            *old = url.clone();
        }
        self.is_configured = true;
        Ok(())
    }

    /// Returns the bot's id, or its token's fingerprint.
    fn add_bot(
        &mut self,
        config: &Config,
        name: &str,
        table: &BotTable,
        token: Option<&str>,
    ) -> Result<String, Mistake> {
        let bad_id = |why| Err(config.document.mistake(&["bots", name, "id"], why));
        let fingerprint = token.map(|token| self.usual.profile.fingerprint(token));
        let id = fingerprint.or(table.id.as_ref().map(Id::text)).unwrap_or_default();
        if id.contains(':') {
            return bad_id("this looks like a whole token: write only the number before the colon");
        } else if id.starts_with('@') {
            return bad_id(
                "this looks like a username: write the number before the colon in the token",
            );
        } else if self.bots.contains_key(&id) {
            return bad_id("another bot has this id");
        }
        if table.overrides.contains_key("origins") {
            let why = "one bot cannot have its own server: add a platform with this profile and that upstream";
            return Err(config.document.mistake(&["bots", name, "overrides", "origins"], why));
        }
        let mut bot_settings = self.usual.clone();
        bot_settings.options.extend(&table.options);
        if let Some(is_kept) = table.audience {
            bot_settings.audience = bot_settings.audience_rules().filter(|_| is_kept);
            if is_kept && bot_settings.audience.is_none() {
                let why = format!("botpace keeps no audiences on {}", self.name);
                return Err(config.document.mistake(&["bots", name, "audience"], why));
            }
        }
        if !table.overrides.is_empty() {
            let own =
                config.document.layer_at(&["bots", name, "overrides"], table.overrides.clone());
            bot_settings.profile =
                Arc::new(Profile::load(&[self.layers.as_slice(), &[own]].concat())?);
        }
        self.bots.insert(id.clone(), bot_settings);
        self.is_configured = true;
        Ok(id)
    }
}
