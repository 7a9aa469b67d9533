//! Asks each platform whether it takes the tokens of its bots.

use futures_util::future::join_all;

use super::finding::Finding;
use crate::gateway::{Gateway, TokenAnswer, TokenQuestion};

/// All are asked at once, so that the report takes no longer than the slowest.
const MOST_TOKENS: usize = 50;

/// `is_reachable` tells of a platform whether it is worth asking.
pub(super) async fn examine(
    gateway: &Gateway,
    questions: Vec<TokenQuestion>,
    is_reachable: impl Fn(&str) -> bool,
) -> Vec<Finding> {
    if questions.is_empty() {
        let advice = "To test one, set BOTPACE_TOKEN, or give a bot in the config a `token_file`.";
        return vec![Finding::untested("token", "no token was given").with_advice(advice)];
    }
    let left_out = questions.len().saturating_sub(MOST_TOKENS);
    let tests = questions.into_iter().take(MOST_TOKENS).map(|question| {
        let is_reachable = question.platform.as_deref().is_some_and(&is_reachable);
        examine_one(gateway, question, is_reachable)
    });
    let mut findings = join_all(tests).await;
    if left_out > 0 {
        let finding = Finding::untested("token", format!("{left_out} more bots were left out"));
        findings.push(finding.with_advice("Pass --bot NAME to test one of them."));
    }
    findings
}

async fn examine_one(gateway: &Gateway, question: TokenQuestion, is_reachable: bool) -> Finding {
    let subject = &question.bot.as_ref().map_or("token".to_owned(), |name| format!("bot {name}"));
    let platform = question.platform.clone().unwrap_or_default();
    if !is_reachable {
        return Finding::untested(subject, format!("{platform} cannot be asked"));
    }
    let advice = "Copy the whole token again from the platform, and check that it has not been \
                  revoked. For another platform's token, pass --platform or set the bot's `platform`.";
    match gateway.check_token(question).await {
        Ok(TokenAnswer { works: Some(true), names, .. }) if names.is_empty() => {
            Finding::ok(subject, format!("{platform} takes it"))
        }
        Ok(TokenAnswer { works: Some(true), names, .. }) => {
            Finding::ok(subject, format!("{platform} knows it as {}", names.join(", ")))
        }
        Ok(TokenAnswer { works: Some(false), reason, .. }) => {
            let detail = format!("{platform} rejects it: {}", reason.unwrap_or_default());
            Finding::failed(subject, detail, advice)
        }
        Ok(TokenAnswer { reason, .. }) => Finding::untested(subject, reason.unwrap_or_default()),
        Err(cause) => Finding::failed(subject, cause, advice),
    }
}
