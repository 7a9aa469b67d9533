//! Pachca's limits, as Pachca enforces them.

use botpace_tower::{Caps, GuardState};
use serde_json::{Value, json};

use super::rig::{Api, Call, Heard, call, wait};

const HOUR: u64 = 3600;

fn api_call(line: &str) -> Call {
    call(line.replacen(' ', " /api/shared/v1", 1))
}

fn send_to(kind: &str, id: u32) -> Call {
    let message = json!({ "entity_type": kind, "entity_id": id, "content": "x" });
    api_call("POST /messages").json(json!({ "message": message }))
}

fn send(chat: u32) -> Call {
    send_to("discussion", chat)
}

fn invite() -> Call {
    api_call("POST /users").json(json!({ "user": { "email": "a@example.com" } }))
}

fn the_error(heard: &Heard) -> Value {
    let Value::Array(mut errors) = heard.json()["errors"].take() else { panic!("{heard:?}") };
    let error = errors.pop().unwrap();
    assert!(errors.is_empty() && !error["message"].as_str().unwrap().is_empty());
    let keys: Vec<_> = error.as_object().unwrap().keys().collect();
    assert_eq!(keys, ["code", "key", "message", "payload", "value"]);
    assert_eq!(error["key"], "system");
    error
}

#[track_caller]
fn assert_rate_limited(heard: &Heard, seconds: u64) {
    assert_eq!(heard.verdict(), (429, Some(seconds)));
    assert_eq!(the_error(heard)["code"], "rate_limit");
}

#[tokio::test(start_paused = true)]
async fn each_class_of_calls_has_its_number_its_window_and_one_counter_for_each_token() {
    for (lines, count, window) in [
        (&["GET /users", "PUT /messages/5", "DELETE /messages/5", "GET /chats"][..], 50, 1),
        (&["GET /messages?chat_id=1", "GET /messages/5", "GET /messages/5/reactions"], 10, 1),
        (&["GET /messages/5/read_member_ids", "GET /important_messages"], 10, 1),
        (&["POST /important_messages", "DELETE /important_messages/5"], 30, 5),
        (&["GET /webhooks/events", "GET /webhooks/events/stream"], 5, 2),
        (&["GET /company/chats", "GET /company/bots"], 30, 60),
        (&["GET /chats?page=2", "GET /chats?page=3&per=50"], 10, 1),
        (&["GET /chats?page=2&limit=5", "GET /chats?page=2&cursor=c"], 50, 1),
    ] {
        let (api, first) = (Api::new("pachca"), api_call(lines[0]));
        let calls = lines.iter().cycle().take(70).map(|line| api_call(line));
        assert_eq!(api.passing(calls).await, count, "{lines:?}");
        assert_rate_limited(&api.hear(&first).await, window);
        assert_eq!(api.hear(&first.clone().token("b")).await.status, 200);

        wait(window as f64 - 0.001).await;
        assert_rate_limited(&api.hear(&first).await, 1);
        wait(0.001).await;
        assert_eq!(api.hear(&first).await.status, 200);
    }
}

#[tokio::test(start_paused = true)]
async fn a_stricter_limit_nests_inside_the_one_on_all_methods() {
    let api = Api::new("pachca");
    assert_eq!(api.passing_of(20, &api_call("GET /messages/1")).await, 10);
    assert_eq!(api.passing_of(20, &send(1)).await, 4);
    assert_eq!(api.passing_of(99, &api_call("GET /users")).await, 36);
}

#[tokio::test(start_paused = true)]
async fn sends_get_four_a_second_to_one_recipient_and_thirty_in_five_seconds_to_all() {
    let api = Api::new("pachca");
    assert_eq!(api.passing_of(9, &send(1)).await, 4);
    assert_rate_limited(&api.hear(&send(1)).await, 1);
    assert_eq!(api.passing((2..99).map(send)).await, 26);

    wait(0.5).await;
    assert_rate_limited(&api.hear(&send(1)).await, 5);
    assert_eq!(api.hear(&api_call("PUT /messages/1")).await.status, 200);
}

#[tokio::test(start_paused = true)]
async fn oauth_exchanges_are_counted_by_address_and_client_even_when_they_fail() {
    let api = Api::new("pachca");
    let exchange = |client: &str, address| {
        let form = api_call("POST /oauth/token").bytes(format!("client_id={client}"));
        form.with("content-type", "application/x-www-form-urlencoded").from(address)
    };
    let guess = |n: u32| exchange("app", "192.0.2.1").token(&n.to_string()).with("x-status", "401");
    assert_eq!(api.passing((0..40).map(guess)).await, 30);
    assert_rate_limited(&api.hear(&guess(0)).await, 60);
    assert_eq!(
        api.passing([exchange("app", "192.0.2.2"), exchange("other", "192.0.2.1")]).await,
        2
    );
}

#[tokio::test(start_paused = true)]
async fn a_webhook_gets_ten_a_second_and_is_refused_in_plain_text() {
    let api = Api::new("pachca");
    let post = |id: &str, n: u32| call(format!("POST /webhooks/{id}")).token(&n.to_string());
    assert_eq!(api.passing((0..20).map(|n| post("01ABC", n))).await, 10);
    let heard = api.hear(&post("01ABC", 0)).await;
    assert_eq!(heard.verdict(), (429, Some(1)));
    assert_eq!(
        (heard.header("content-type"), &*heard.text),
        (Some("text/plain"), "Too Many Requests")
    );
    assert_eq!(api.hear(&post("01XYZ", 0)).await.status, 200);
}

/// Takes 1,875 seconds.
async fn use_up_the_day(api: &Api, chat: u32) {
    for _ in 0..7500 / 4 {
        assert_eq!(api.passing_of(4, &send(chat)).await, 4);
        wait(1.0).await;
    }
}

#[tokio::test(start_paused = true)]
async fn after_7500_messages_the_wait_covers_the_next_free_slot() {
    let api = Api::new("pachca");
    use_up_the_day(&api, 7).await;
    assert_rate_limited(&api.hear(&send(7)).await, 24 * HOUR - 1875);
    assert_eq!(api.passing([send(8), send(7).token("b"), api_call("PUT /messages/1")]).await, 3);

    wait((24 * HOUR - 1875) as f64).await;
    assert_eq!(api.passing_of(4, &send(7)).await, 4);
}

#[tokio::test(start_paused = true)]
async fn each_attempt_doubles_the_daily_pause_until_a_send_passes() {
    let api = Api::new("pachca");
    use_up_the_day(&api, 7).await;
    // The first slot is now a minute away, so it is the pause that sets the wait.
    wait((24 * HOUR - 1875 - 60) as f64).await;
    for hours in [1, 2, 4, 8, 16, 24, 24] {
        assert_rate_limited(&api.hear(&send(7)).await, hours * HOUR);
        wait(600.0).await;
    }
    wait((24 * HOUR - 600) as f64).await;

    use_up_the_day(&api, 7).await;
    wait((24 * HOUR - 1875 - 60) as f64).await;
    assert_rate_limited(&api.hear(&send(7)).await, HOUR);
}

#[tokio::test(start_paused = true)]
async fn the_daily_limit_counts_created_messages_for_each_sender() {
    let api = Api::changed("pachca", "limits.daily.count = 2");
    for status in ["403", "422", "500"] {
        assert_eq!(api.passing_of(3, &send(7).with("x-status", status)).await, 3);
        wait(1.0).await;
    }
    let by = |token| send(7).token(token).identity(json!({ "user": "12" }));
    assert_eq!(api.passing([by("a"), by("b"), by("c")]).await, 2);
}

#[tokio::test(start_paused = true)]
async fn threads_and_direct_messages_count_to_the_chat_that_a_reply_shows() {
    let api = Api::changed("pachca", "limits.daily.count = 3");
    let in_chat_7 = r#"{"data":{"chat_id":900,"root_chat_id":7}}"#;
    let [thread, its_chat] =
        [send_to("Thread", 9), send(900)].map(|call| call.with("x-reply", in_chat_7));
    assert_eq!(api.passing([thread.clone(), send(7), send(7)]).await, 3);
    for call in [thread, its_chat, send(7)] {
        assert_rate_limited(&api.hear(&call).await, 24 * HOUR);
    }

    let user_7 = send_to("user", 7).with("x-reply", r#"{"data":{"chat_id":55}}"#);
    assert_eq!(api.passing([user_7, send(55), send(55), send(55)]).await, 3);
}

#[tokio::test(start_paused = true)]
async fn the_fifty_first_invitation_gets_a_422_and_never_reaches_the_api() {
    let api = Api::new("pachca");
    let started = api.guard_state.now().as_nanos().div_ceil(1_000_000_000);
    let change_email =
        api_call("PUT /users/3").json(json!({ "user": { "email": "b@example.com" } }));
    assert_eq!(api.passing_of(47, &invite()).await, 47);
    wait(10.0).await;
    assert_eq!(api.passing_of(5, &invite().with("x-status", "422")).await, 5);
    assert_eq!(api.passing_of(5, &change_email).await, 1);

    for (call, remaining) in [(&change_email, 1), (&invite(), 0)] {
        api.passing_of(1, call).await;
        let heard = api.hear(call).await;
        let error = the_error(&heard);
        assert_eq!((heard.verdict(), &error["code"]), ((422, None), &json!("daily_invites_limit")));
        assert_eq!(error["payload"]["remaining"], remaining);
        let reset_at = humantime::parse_rfc3339(error["payload"]["reset_at"].as_str().unwrap());
        let reset_at = reset_at.unwrap().duration_since(std::time::UNIX_EPOCH).unwrap();
        assert_eq!(reset_at.as_secs(), started + 24 * HOUR);
    }
    assert_eq!(api.reached(), 47 + 5 + 1 + 1);

    let silent = json!({ "user": { "email": "a@example.com" }, "skip_email_notify": true });
    let rename = api_call("PUT /users/3").json(json!({ "user": { "first_name": "A" } }));
    assert_eq!(api.passing([invite().json(silent), rename]).await, 2);
}

#[tokio::test(start_paused = true)]
async fn a_workspace_shares_its_invitations_unless_it_is_paid() {
    let api = Api::new("pachca");
    for (identity, passing) in [
        (json!({ "workspace": "1", "tier": "trial" }), 50),
        (json!({ "workspace": "2" }), 50),
        (json!({ "workspace": "3", "tier": "paid" }), 70),
    ] {
        let by = |n: u32| invite().token(&n.to_string()).identity(identity.clone());
        assert_eq!(api.passing((0..70).map(by)).await, passing);
    }
}

#[tokio::test(start_paused = true)]
async fn after_22000_attempts_only_sends_are_blocked_for_an_hour_that_counts_down() {
    let api = Api::new("pachca");
    assert_eq!(api.passing_of(21_999, &send(1)).await, 4);
    wait(100.0).await;
    assert_eq!(api.hear(&send(1)).await.status, 200);

    assert_rate_limited(&api.hear(&send(2)).await, HOUR);
    assert_eq!(api.passing([api_call("GET /messages/1"), send(2).token("b")]).await, 2);
    wait(1000.0).await;
    assert_eq!(api.passing_of(100, &send(3)).await, 0);
    assert_rate_limited(&api.hear(&send(3)).await, HOUR - 1000);
    wait((HOUR - 1000) as f64).await;
    assert_eq!(api.hear(&send(3)).await.status, 200);
}

#[tokio::test(start_paused = true)]
async fn a_client_that_waits_as_it_is_told_is_never_refused_twice_or_blocked() {
    let (api, started) = (Api::new("pachca"), tokio::time::Instant::now());
    for chat in (0..3).cycle().take(4_000) {
        if let (429, Some(seconds)) = api.hear(&send(chat)).await.verdict() {
            assert!((1..=5).contains(&seconds));
            wait(seconds as f64).await;
            assert_eq!(api.hear(&send(chat)).await.status, 200);
        }
        wait(0.013).await;
    }
    assert!(started.elapsed().as_secs() >= 4_000 / 6 - 5);
}

#[tokio::test(start_paused = true)]
async fn tokens_that_the_api_rejects_leave_no_counter_behind() {
    let (guard_state, mut caps) = (GuardState::new(), Caps::default());
    caps.engine.keys = 200;
    guard_state.set_caps(caps);
    let api = Api::build(guard_state, "pachca", "", |layer| layer);
    for token in 0..240 {
        let forged =
            send(7).token(&token.to_string()).with("x-status", "401").with("x-takes", "0.01");
        futures_util::future::join_all([(); 5].map(|()| api.hear(&forged))).await;
    }
    wait(2.0).await;
    assert_eq!(api.passing((0..20).map(|n| send(7).token(&format!("real{n}")))).await, 20);
}

#[tokio::test(start_paused = true)]
async fn a_large_window_counts_costs_and_rounds_against_the_caller_by_a_thousandth() {
    const MONTH: f64 = 30.0 * 86_400.0;
    let limit = "limits.monthly = { count = 10000000, window = '30d' }
                 routes.api = { limits = ['monthly'], costs = { monthly = 60000 } }";
    let api = Api::changed("pachca", limit);
    let mut passed = 0;
    for _ in 0..200 {
        passed += api.passing_of(1, &api_call("GET /profile")).await;
        wait(1.0).await;
    }
    assert_eq!(passed, 166);
    wait(MONTH - 201.0).await;
    assert_eq!(api.passing_of(1, &api_call("GET /profile")).await, 0);
    wait(MONTH / 1_000.0 + 2.0).await;
    assert_eq!(api.passing_of(1, &api_call("GET /profile")).await, 1);
}
