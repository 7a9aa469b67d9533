//! Tests what a gateway or a guard depends on, and says what to change.
//!
//! A running process makes the tests itself, since its proxy variables, tokens and rights may not
//! be those of the operator's shell.

mod finding;
mod reach;
mod stores;
mod tokens;

use anyhow::{Result, anyhow, ensure};
use botpace_profile::no_such;
use botpace_tower::GuardState;
use serde::{Deserialize, Serialize};

pub(crate) use self::finding::{Finding, Status};
pub(crate) use self::stores::{CHECK_DISK, outbox_failure};
use crate::config::{GatewaySettings, PlatformSettings};
use crate::gateway::{Gateway, TokenQuestion};
use crate::history::History;
use crate::net::upstream::Connections;
use crate::reload::{Rejection, Reloads};

/// What to test. By default it is every platform and bot that the settings name.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Selection {
    pub(crate) platform: Option<String>,
    /// A bot's name in the config.
    pub(crate) bot: Option<String>,
    /// One more token, of `platform` or else of the default platform.
    pub(crate) token: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Report {
    /// Whether a running process made the tests.
    pub(crate) running: bool,
    pub(crate) findings: Vec<Finding>,
}

impl Report {
    /// Adds what only a running process knows.
    pub(crate) fn of_running(reloads: &Reloads, history: &History, tested: Vec<Finding>) -> Self {
        let config = match reloads.rejection() {
            Some(Rejection { error, .. }) => {
                let detail = format!("the last reload was rejected: {error}");
                Finding::failed("config", detail, "Correct that, and run `botpace reload`.")
            }
            None => Finding::ok("config", "the one that was last read is in force"),
        };
        let history = stores::of_file("history", history.is_working());
        Self {
            running: true,
            findings: [config].into_iter().chain(tested).chain([history]).collect(),
        }
    }
}

/// # Errors
/// If the selection names a platform or a bot that the gateway does not have.
pub(crate) async fn examine_gateway(gateway: &Gateway, which: &Selection) -> Result<Vec<Finding>> {
    let (findings, outbox) =
        tokio::join!(examine_all_but_outbox(gateway, which), stores::examine_outbox(gateway));
    Ok(findings?.into_iter().chain([outbox]).collect())
}

/// For a gateway whose outbox could not be opened.
pub(crate) async fn examine_all_but_outbox(
    gateway: &Gateway,
    which: &Selection,
) -> Result<Vec<Finding>> {
    let settings = gateway.settings();
    let (platforms, questions) = which.resolve(&settings)?;
    let mut urls = Vec::new();
    for platform in &platforms {
        for url in platform.origins.values().map(|url| (&*platform.name, url)) {
            if !urls.contains(&url) {
                urls.push(url);
            }
        }
    }
    let connections = Connections::new(&settings.common.upstream, urls.iter().map(|it| it.1))?;
    let (mut findings, redis) = tokio::join!(
        reach::examine(&connections, &urls),
        stores::examine_redis(gateway.pacer.redis())
    );
    let is_reachable =
        |name: &str| findings.iter().any(|it| it.subject == name && it.status == Status::Ok);
    let of_tokens = tokens::examine(gateway, questions, is_reachable).await;
    findings.extend(of_tokens.into_iter().chain(redis));
    findings.push(stores::of_file("journal", gateway.pacer.is_journal_working()));
    Ok(findings)
}

/// # Errors
/// If the selection names a platform or a bot.
pub(crate) async fn examine_guard(
    connections: &Connections,
    state: &GuardState,
    which: &Selection,
) -> Result<Vec<Finding>> {
    ensure!(which.platform.is_none() && which.bot.is_none(), "a guard has no platforms or bots");
    let urls: Vec<_> = connections.urls().map(|url| ("upstream", url)).collect();
    let (mut findings, redis) =
        tokio::join!(reach::examine(connections, &urls), stores::examine_redis(state.redis()));
    findings.extend(redis);
    findings.push(stores::of_file("journal", state.is_journal_working()));
    Ok(findings)
}

impl Selection {
    /// The platforms to reach, and the tokens to ask them about.
    fn resolve<'s>(
        &self,
        settings: &'s GatewaySettings,
    ) -> Result<(Vec<&'s PlatformSettings>, Vec<TokenQuestion>)> {
        let names = || settings.platforms.iter().map(|it| it.name.as_str());
        let mut only = self.platform.as_ref().map(|name| name.trim().to_lowercase());
        if let Some(name) = &self.bot {
            let unknown =
                || anyhow!(no_such("bot", name, settings.bots.keys().map(String::as_str)));
            let bot = settings.bots.get(name).ok_or_else(unknown)?;
            let platform = only.get_or_insert_with(|| bot.platform.clone());
            ensure!(*platform == bot.platform, "the bot `{name}` is on {}", bot.platform);
        }
        if let Some(name) = &only {
            ensure!(names().any(|it| it == name), no_such("platform", name, names()));
        }
        let default = only.as_deref().unwrap_or(botpace_platforms::DEFAULT.name());
        let question = |platform: &str, bot, token| TokenQuestion {
            platform: Some(platform.to_owned()),
            bot,
            token,
            chat: None,
        };
        let token = self.token.clone().filter(|_| self.bot.is_none());
        let mut questions = Vec::from_iter(token.map(|it| question(default, None, Some(it))));

        let needs_default =
            !questions.is_empty() || !settings.platforms.iter().any(|it| it.is_configured);
        let platforms = settings.platforms.iter().filter(|it| match &only {
            Some(name) => it.name == *name,
            None => it.is_configured || needs_default && it.name == default,
        });
        let bots = settings.bots.iter().filter(|(name, bot)| {
            bot.token.is_some()
                && only.as_ref().is_none_or(|it| *it == bot.platform)
                && self.bot.as_ref().is_none_or(|it| it == *name)
        });
        questions.extend(bots.map(|(name, bot)| question(&bot.platform, Some(name.clone()), None)));
        Ok((platforms.collect(), questions))
    }
}
