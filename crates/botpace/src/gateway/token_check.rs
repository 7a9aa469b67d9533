//! Asks a platform whether a token works, and whose it is.

use std::time::Duration;

use botpace_outbox::{Order, Senders};
use botpace_profile::Blame;
use botpace_tower::{Delivered, PreparedCall};
use http::StatusCode;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::time::timeout;
use utoipa::ToSchema;

use super::Gateway;
use crate::stats::TokenCheck;

/// Somebody is waiting for the answer, at a form or at a terminal.
const LONGEST_HOLD: Duration = Duration::from_secs(3);
const LONGEST_ANSWER: Duration = Duration::from_secs(10);

#[derive(Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct TokenQuestion {
    pub(crate) token: Option<String>,
    /// In place of a token, the name of a bot in the gateway's config.
    pub(crate) bot: Option<String>,
    /// The default is the bot's, or else `telegram`.
    pub(crate) platform: Option<String>,
    /// One of the job's recipients. If it is `webhook`, the token is a webhook's secret, which
    /// cannot be checked.
    pub(crate) chat: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct TokenAnswer {
    platform: String,
    /// The bot's public id or fingerprint.
    bot: String,
    /// What the config calls it.
    bot_name: Option<String>,
    /// Whether the platform takes the token. `null` if it did not say.
    pub(crate) works: Option<bool>,
    /// What the platform calls the bot.
    pub(crate) names: Vec<String>,
    /// Why it does not work, or why that is not known.
    pub(crate) reason: Option<String>,
    /// The question was sent, and no answer of the platform's came back.
    #[serde(skip)]
    pub(crate) is_unanswered: bool,
}

impl Gateway {
    /// The call is paced like any other, so it keeps to the platform's pauses.
    ///
    /// # Errors
    /// What is wrong with the question.
    pub(crate) async fn check_token(&self, question: TokenQuestion) -> Result<TokenAnswer, String> {
        let TokenQuestion { token, bot, platform, chat } = question;
        let mut order = Order::default();
        (order.token, order.bot, order.platform) = (token, bot, platform);
        self.routes.fill_in(&mut order)?;
        let (platform, token) =
            (order.platform.unwrap_or_default(), order.token.unwrap_or_default());
        let (routes, token) = (&self.routes, token.trim());
        let usual = routes.courier(&platform, &[])?;
        let is_printable = !token.is_empty() && token.chars().all(|c| c.is_ascii_graphic());
        let bot = usual.profile().bot_label(token).filter(|_| is_printable);
        let bot =
            bot.ok_or("the token is empty, or has a space or a character that no token has")?;
        let ids = [&*usual.profile().fingerprint(token), &*bot];
        let (sender, bot_name) =
            (routes.courier(&platform, &ids)?, routes.bot_name(&platform, &ids));
        let mut answer = TokenAnswer {
            platform,
            bot: bot.clone(),
            bot_name,
            works: None,
            names: Vec::new(),
            reason: None,
            is_unanswered: false,
        };

        let posting = sender.profile().posting();
        let Some(post) = posting.token_check(token, chat.as_deref()) else {
            answer.reason =
                Some("only a message can show whether this kind of token works".to_owned());
            return Ok(answer);
        };
        let request =
            post.head().extension(TokenCheck).body(String::new()).map_err(|why| why.to_string())?;
        let prepared = sender
            .receive(request)
            .await
            .map_err(|_| format!("the token does not look like one of {}", answer.platform))?;
        match prepared.permit(LONGEST_HOLD, &[]).await {
            Ok(permit) => match timeout(LONGEST_ANSWER, permit.send()).await {
                Ok(delivered) => answer.read(delivered, &prepared),
                Err(_) => answer.unanswered("the platform has not answered".to_owned()),
            },
            Err(_) if is_stopped(self, &prepared) => {
                let reason = "it was rejected a moment ago, and is frozen for that";
                (answer.works, answer.reason) = (Some(false), Some(reason.to_owned()));
            }
            Err(_) => {
                let reason =
                    "the platform was not asked, because the bot is frozen or at its limit";
                answer.reason = Some(reason.to_owned());
            }
        }
        Ok(answer)
    }
}

/// Whether botpace holds the token's calls because the platform has rejected the token.
fn is_stopped(gateway: &Gateway, prepared: &PreparedCall<'_>) -> bool {
    let freezes = gateway.pacer.freezes();
    prepared.call().stop_scopes().any(|scope| freezes.iter().any(|freeze| freeze.scope == scope))
}

impl TokenAnswer {
    fn read(&mut self, delivered: Delivered, prepared: &PreparedCall<'_>) {
        let (call, posting) = (prepared.call(), prepared.call().profile().posting());
        let response = match delivered.response {
            Ok(response) => response,
            Err(why) => return self.unanswered(why.to_string()),
        };
        let (status, body) = (response.status(), response.body());
        let json: Value = body.parse().unwrap_or_default();
        let names = posting.bot_names(&json);
        let is_json = json.is_object() || json.is_array();
        if delivered.is_success && is_json && (!names.is_empty() || !posting.has_bot_names()) {
            self.names = names.iter().map(|name| call.redactor().redact(name)).collect();
            self.works = Some(true);
        } else if status == StatusCode::TOO_MANY_REQUESTS
            || is_json && status == StatusCode::FORBIDDEN
        {
            // A token that may not make this call may still send.
            self.reason = Some(call.reason(status, body));
        } else if is_json && !delivered.is_success && call.blame(status, body) == Blame::Token {
            (self.works, self.reason) = (Some(false), Some(call.reason(status, body)));
        } else {
            self.unanswered(format!(
                "this is not the platform's usual answer: {}",
                call.reason(status, body)
            ));
        }
    }

    fn unanswered(&mut self, reason: String) {
        (self.is_unanswered, self.reason) = (true, Some(reason));
    }
}
