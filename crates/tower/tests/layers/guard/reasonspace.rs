//! ReasonSpace's limits, as ReasonSpace enforces them.

use serde_json::json;

use super::rig::{Api, Call, Heard, call, wait};

const INVOKE: &str = "POST /api/chat/s1/c1/commands/invoke";
const SENDS: [&str; 2] =
    ["POST /api/bot/spaces/s1/channels/c1/messages", "POST /api/bot/dm/u1/messages"];
const OTHER_MESSAGE_ROUTES: [&str; 4] = [
    "GET /api/bot/spaces/s1/channels/c1/messages?limit=5",
    "DELETE /api/bot/spaces/s1/messages/m1",
    "POST /api/bot/spaces/s1/messages/m1/reactions",
    "GET /api/bot/dm/u1/messages",
];
const BARE_ROUTES: [&str; 9] = [
    "GET /api/bot/spaces/s1/members",
    "GET /api/bot/spaces/s1/roles",
    "POST /api/bot/spaces/s1/members/u1/kick",
    "POST /api/bot/spaces/s1/members/u1/mute",
    "POST /api/bot/spaces/s1/voice/c1/join",
    "POST /api/bot/spaces/s1/voice/c1/play",
    "PUT /api/bot/commands",
    "GET /api/bot/events?wait=25",
    "GET /api/bot/spaces/s1/keys",
];

fn by_bot(line: impl Into<String>) -> Call {
    call(line).with("authorization", "Bot bot_a").identity(json!({ "bot": "b1" }))
}

pub(super) fn send(space: u32, channel: u32) -> Call {
    by_bot(format!("POST /api/bot/spaces/s{space}/channels/c{channel}/messages"))
}

#[track_caller]
fn assert_refused(heard: &Heard, wait: Option<u64>, detail: &str) {
    assert_eq!((heard.verdict(), heard.json()), ((429, wait), json!({ "detail": detail })));
}

#[tokio::test(start_paused = true)]
async fn a_channel_takes_five_a_second_from_each_bot() {
    let api = Api::new("reasonspace");
    assert_eq!(api.passing_of(9, &send(1, 1)).await, 5);
    let heard = api.hear(&send(1, 1).token("its-second-token")).await;
    assert_refused(&heard, Some(1), "msg:ch:b1:c1 > 5/1s");
    assert_eq!(heard.text, r#"{"detail": "msg:ch:b1:c1 > 5/1s"}"#);
    assert_eq!(api.passing([send(1, 2), send(1, 1).identity(json!({ "bot": "b2" }))]).await, 2);
    wait(1.0).await;
    assert_eq!(api.passing_of(9, &send(1, 1)).await, 5);
}

#[tokio::test(start_paused = true)]
async fn a_space_takes_sixty_a_minute_and_names_its_whole_window() {
    let api = Api::new("reasonspace");
    assert_eq!(api.passing((10..65).map(|channel| send(1, channel))).await, 55);
    wait(59.9).await;
    // Both limits are hit. The space's has less time left, but the longer window.
    assert_eq!(api.passing_of(9, &send(1, 1)).await, 5);
    assert_refused(&api.hear(&send(1, 1)).await, Some(60), "msg:sp:b1:s1 > 60/60s");
    assert_eq!(api.hear(&send(2, 2)).await.status, 200);
}

#[tokio::test(start_paused = true)]
async fn of_a_hundred_calls_at_once_five_pass_and_fifty_five_remain_for_the_minute() {
    let (api, call) = (Api::new("reasonspace"), send(1, 1));
    futures_util::future::join_all((0..100).map(|_| api.hear(&call))).await;
    assert_eq!(api.reached(), 5);
    assert_eq!(api.passing((2..99).map(|channel| send(1, channel))).await, 55);
}

#[tokio::test(start_paused = true)]
async fn all_calls_share_a_thousand_a_minute_and_only_message_routes_name_the_wait() {
    let api = Api::new("reasonspace");
    assert_eq!(api.passing_of(1_100, &by_bot(BARE_ROUTES[4])).await, 1_000);
    wait(20.0).await;
    for (lines, wait) in
        [(&SENDS[..], Some(60)), (&OTHER_MESSAGE_ROUTES, Some(60)), (&BARE_ROUTES, None)]
    {
        for line in lines {
            assert_refused(&api.hear(&by_bot(*line)).await, wait, "api:b1 > 1000/60s");
        }
    }
    assert_eq!(api.passing([by_bot(INVOKE), by_bot("GET /api/users/me")]).await, 2);
}

#[tokio::test(start_paused = true)]
async fn a_user_invokes_each_bot_twenty_times_a_minute_in_whichever_channel() {
    let api = Api::new("reasonspace");
    let invoke = |user: &str, bot: &str, channel: u32| {
        let call = call(format!("POST /api/chat/s1/c{channel}/commands/invoke"));
        call.identity(json!({ "user": user })).json(json!({ "bot_id": bot }))
    };
    assert_eq!(api.passing((0..30).map(|channel| invoke("u1", "b1", channel))).await, 20);
    assert_refused(&api.hear(&invoke("u1", "b1", 1)).await, Some(60), "cmd:u1:b1 > 20/60s");
    assert_eq!(api.passing([invoke("u1", "b2", 1), invoke("u2", "b1", 1)]).await, 2);
}

#[tokio::test(start_paused = true)]
async fn direct_messages_and_channel_keys_have_limits_of_their_own() {
    let api = Api::new("reasonspace");
    assert_eq!(api.passing_of(30, &by_bot(SENDS[1])).await, 20);
    assert_refused(&api.hear(&by_bot(SENDS[1])).await, Some(3600), "dm:b1:u1 > 20/3600s");
    assert_eq!(api.hear(&by_bot("POST /api/bot/dm/u2/messages")).await.status, 200);

    let key = |channel| by_bot(format!("GET /api/bot/spaces/s1/channels/c{channel}/key"));
    assert_eq!(api.passing((0..70).map(key)).await, 60);
    assert_refused(&api.hear(&by_bot(BARE_ROUTES[8])).await, None, "keys:b1 > 60/60s");
}

#[tokio::test(start_paused = true)]
async fn it_fails_closed_and_names_five_seconds_only_on_sends_and_invocations() {
    let api = Api::without_room("reasonspace", |layer| layer);
    let detail = "rate limiter temporarily unavailable \u{2014} retry shortly";
    for line in SENDS.into_iter().chain([INVOKE]) {
        assert_refused(&api.hear(&by_bot(line)).await, Some(5), detail);
    }
    for line in OTHER_MESSAGE_ROUTES.into_iter().chain(BARE_ROUTES) {
        assert_refused(&api.hear(&by_bot(line)).await, None, detail);
    }
    assert_eq!(api.reached(), 0);
}

#[tokio::test(start_paused = true)]
async fn a_verified_bot_gets_more_and_an_unknown_tier_does_not() {
    let api = Api::new("reasonspace");
    for (tier, count) in [("verified", 25), ("gold", 5)] {
        let call = send(1, 1).identity(json!({ "bot": tier, "tier": tier }));
        assert_eq!(api.passing_of(40, &call).await, count);
        assert_refused(&api.hear(&call).await, Some(1), &format!("msg:ch:{tier}:c1 > {count}/1s"));
    }
}

#[tokio::test(start_paused = true)]
async fn with_no_identity_a_fingerprint_of_the_token_stands_in() {
    let api = Api::new("reasonspace");
    let send = |token| call(SENDS[0]).token(token);
    assert_eq!(api.passing_of(9, &send("bot_s3cret")).await, 5);
    assert_eq!(api.passing_of(9, &send("bot_other")).await, 5);
    let fingerprint = crate::profile("reasonspace", "").fingerprint("bot_s3cret");
    assert!(fingerprint.len() == 16 && fingerprint.chars().all(|c| c.is_ascii_hexdigit()));
    let detail = format!("msg:ch:{fingerprint}:c1 > 5/1s");
    assert_refused(&api.hear(&send("bot_s3cret")).await, Some(1), &detail);
}
