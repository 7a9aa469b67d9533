//! Asks each platform whether it takes the tokens of its bots.

use futures_util::future::join_all;

use super::test_result::TestResult;
use crate::gateway::{Gateway, TokenAnswer, TokenQuestion};

/// All are asked at once, so that the report takes no longer than the slowest.
const MOST_TOKENS: usize = 50;

/// `is_reachable` tells of a platform whether it is worth asking.
pub(super) async fn examine(
    gateway: &Gateway,
    questions: Vec<TokenQuestion>,
    is_reachable: impl Fn(&str) -> bool,
) -> Vec<TestResult> {
    if questions.is_empty() {
        let advice = "To test one, set BOTPACE_TOKEN, or give a bot in the config a `token_file`.";
        return vec![TestResult::untested("token", "no token was given").with_advice(advice)];
    }
    let left_out = questions.len().saturating_sub(MOST_TOKENS);
    let tests = questions.into_iter().take(MOST_TOKENS).map(|question| {
        let is_reachable = question.platform.as_deref().is_some_and(&is_reachable);
        examine_one(gateway, question, is_reachable)
    });
    let mut results = join_all(tests).await;
    if left_out > 0 {
        let result = TestResult::untested("token", format!("{left_out} more bots were left out"));
        results.push(result.with_advice("Pass --bot NAME to test one of them."));
    }
    results
}

async fn examine_one(gateway: &Gateway, question: TokenQuestion, is_reachable: bool) -> TestResult {
    let subject = &question.bot.as_ref().map_or("token".to_owned(), |name| format!("bot {name}"));
    let Some(platform) = question.platform.clone() else {
        let untested = TestResult::untested(subject, "it does not look like a Telegram token");
        return untested.with_advice("Pass --platform to say whose it is.");
    };
    if !is_reachable {
        return TestResult::untested(subject, format!("{platform} must be reachable first"));
    }
    let advice = "Copy the whole token again, and check that it is this platform's and has not been \
                  revoked. After you change a token file, run `botpace reload`.";
    match gateway.check_token(question).await {
        Ok(TokenAnswer { works: Some(true), names, .. }) if names.is_empty() => {
            TestResult::ok(subject, format!("{platform} accepts it"))
        }
        Ok(TokenAnswer { works: Some(true), names, .. }) => {
            TestResult::ok(subject, format!("{platform} knows it as {}", names.join(", ")))
        }
        Ok(TokenAnswer { works: Some(false), reason, .. }) => {
            let detail = format!("{platform} rejects it: {}", reason.unwrap_or_default());
            TestResult::failed(subject, detail, advice)
        }
        Ok(TokenAnswer { is_unanswered: true, reason, .. }) => {
            let advice = "Check the upstream's URL, which has no /bot at its end. Then look for a \
                          proxy, a firewall or a login page that answers in the platform's place.";
            TestResult::failed(subject, reason.unwrap_or_default(), advice)
        }
        Ok(TokenAnswer { reason, .. }) => TestResult::untested(subject, reason.unwrap_or_default()),
        Err(cause) => TestResult::failed(subject, cause, advice),
    }
}
