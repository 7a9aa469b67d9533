//! Tests what a gateway or a guard depends on, and says what to change.
//!
//! A running process makes the tests itself, since its proxy variables, tokens and rights may not
//! be those of the operator's shell.

mod reach;
mod stores;
mod test_result;
mod tokens;

use anyhow::{Result, anyhow, ensure};
use botpace_profile::no_such;
use botpace_tower::GuardState;
use serde::{Deserialize, Serialize};

pub(crate) use self::stores::journal_failure;
pub(crate) use self::test_result::{Status, TestResult};
use crate::config::{GatewaySettings, PlatformSettings};
use crate::data_dir::DataDir;
use crate::gateway::{Gateway, TokenQuestion};
use crate::history::History;
use crate::net::upstream::Connections;
use crate::reload::{Rejection, Reloads};

/// What to test. By default it is every platform and bot that the settings name.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct TestPlan {
    pub(crate) platform: Option<String>,
    /// A bot's name in the config.
    pub(crate) bot: Option<String>,
    /// One more token. It needs `platform`, unless it has the form of the default platform's.
    pub(crate) token: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Report {
    /// Whether a running process made the tests.
    pub(crate) running: bool,
    pub(crate) results: Vec<TestResult>,
}

impl Report {
    /// Adds what only a running process knows.
    pub(crate) fn of_running(
        reloads: &Reloads,
        history: &History,
        tested: Vec<TestResult>,
    ) -> Self {
        let config = match reloads.rejection() {
            Some(Rejection { error, .. }) => {
                let detail = format!("the last reload was rejected: {error}");
                TestResult::failed("config", detail, "Correct that, and run `botpace reload`.")
            }
            None => match &reloads.needs_restart()[..] {
                [] => TestResult::ok("config", "it loaded with no mistake"),
                keys => TestResult::untested(
                    "config",
                    format!("the new {} is not in force", keys.join(", ")),
                )
                .with_advice("Restart botpace."),
            },
        };
        let history = stores::of_file("history", history.is_working());
        Self {
            running: true,
            results: [config].into_iter().chain(tested).chain([history]).collect(),
        }
    }
}

/// `data_dir` is given if no gateway is running, so that its outbox has yet to be opened.
///
/// # Errors
/// If the plan names a platform or a bot that the gateway does not have.
pub(crate) async fn examine_gateway(
    gateway: &Gateway,
    data_dir: Option<&DataDir>,
    plan: &TestPlan,
) -> Result<Vec<TestResult>> {
    let settings = gateway.settings();
    let (platforms, questions) = plan.resolve(&settings)?;
    let mut urls = Vec::new();
    for platform in &platforms {
        for url in platform.origins.values().map(|url| (&*platform.name, url)) {
            if !urls.contains(&url) {
                urls.push(url);
            }
        }
    }
    // The gateway's own connections would not show whether a new one can be made.
    let connections = Connections::new(&settings.common.upstream, urls.iter().map(|it| it.1))?;
    let (mut results, redis, outbox) = tokio::join!(
        reach::examine(&connections, &urls, gateway.pacer.freezes().is_empty()),
        stores::examine_redis(gateway.pacer.redis()),
        stores::examine_outbox(gateway, data_dir),
    );
    let is_reachable =
        |name: &str| results.iter().any(|it| it.subject == name && it.status == Status::Ok);
    let of_tokens = tokens::examine(gateway, questions, is_reachable).await;
    results.extend(of_tokens.into_iter().chain(redis));
    results.extend([stores::of_file("journal", gateway.pacer.is_journal_working()), outbox]);
    Ok(results)
}

/// # Errors
/// If the plan names a bot.
pub(crate) async fn examine_guard(
    connections: &Connections,
    state: &GuardState,
    plan: &TestPlan,
) -> Result<Vec<TestResult>> {
    ensure!(plan.bot.is_none(), "this is a guard, and only a gateway has bots");
    let urls: Vec<_> = connections.urls().map(|url| ("upstream", url)).collect();
    let (mut results, redis) = tokio::join!(
        reach::examine(connections, &urls, true),
        stores::examine_redis(state.redis())
    );
    results.extend(redis);
    results.push(stores::of_file("journal", state.is_journal_working()));
    Ok(results)
}

impl TestPlan {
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
            bot.check_platform(name, only.as_deref()).map_err(anyhow::Error::msg)?;
            only = Some(bot.platform.clone());
        }
        if let Some(name) = &only {
            ensure!(names().any(|it| it == name), no_such("platform", name, names()));
        }
        let default = only.as_deref().unwrap_or(botpace_platforms::DEFAULT.name());
        let token = self.token.as_ref().filter(|_| self.bot.is_none()).map(|token| {
            // A token must not be shown to a platform that it may not belong to.
            let is_known = only.is_some() || has_public_id(settings, default, token.trim());
            let platform = is_known.then(|| default.to_owned());
            TokenQuestion { platform, token: Some(token.clone()), ..TokenQuestion::default() }
        });
        let needs_default = token.as_ref().is_some_and(|it| it.platform.is_some())
            || !settings.platforms.iter().any(|it| it.is_configured);
        let platforms = settings.platforms.iter().filter(|it| match &only {
            Some(name) => it.name == *name,
            None => it.is_configured || needs_default && it.name == default,
        });
        let bots = settings.bots.iter().filter(|(name, bot)| {
            bot.token.is_some()
                && only.as_ref().is_none_or(|it| *it == bot.platform)
                && self.bot.as_ref().is_none_or(|it| it == *name)
        });
        let of_bots = bots.map(|(name, bot)| TokenQuestion {
            platform: Some(bot.platform.clone()),
            bot: Some(name.clone()),
            ..TokenQuestion::default()
        });
        Ok((platforms.collect(), token.into_iter().chain(of_bots).collect()))
    }
}

/// Whether a platform's profile finds a bot's id in this token, as it does in a Telegram token.
fn has_public_id(settings: &GatewaySettings, platform: &str, token: &str) -> bool {
    let profile =
        settings.platforms.iter().find(|it| it.name == platform).map(|it| &it.usual.profile);
    profile
        .is_some_and(|it| it.bot_label(token).is_some_and(|label| label != it.fingerprint(token)))
}
