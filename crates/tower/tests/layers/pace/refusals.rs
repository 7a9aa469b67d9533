use botpace_tower::Pacer;
use serde_json::{Value, json};
use tokio::time::sleep;

use super::rig::{Rig, Scripted, accept, all, answer, first, flood, seconds};

fn bad_request(description: &str) -> Scripted {
    answer(400, json!({ "ok": false, "error_code": 400, "description": description }))
}

fn album(chat: i64) -> Value {
    json!({ "chat_id": chat, "media": [{}, {}, {}, {}, {}] })
}

#[tokio::test(start_paused = true)]
async fn a_wait_in_one_chat_leaves_the_others_alone_and_the_call_keeps_its_place() {
    let rig = Rig::scripted(first(|| flood(30)));
    let to_a = [rig.text(1, "a1"), rig.text(1, "a2")];
    sleep(seconds(1.0)).await;
    assert!(rig.text(2, "b").await.unwrap().at < 1.1);

    let to_a = all(to_a).await;
    assert_eq!((to_a[0].status, to_a[0].header("botpace-held-by")), (200, "freeze"));
    assert_eq!(rig.texts(), ["a1", "b", "a1", "a2"]);
    assert!((30.24..30.55).contains(&(rig.times()[2] - rig.times()[0])));
}

#[tokio::test(start_paused = true)]
async fn when_many_chats_are_refused_together_the_bot_pauses() {
    let rig = Rig::scripted(|call, _| {
        if call.at < 30.0 { flood((30.0 - call.at).ceil() as u64) } else { accept() }
    });
    let heard = all((1..=300).map(|chat| rig.text(chat, "news"))).await;
    assert!(heard.iter().all(|heard| heard.status == 200));
    // Three to notice, one that was on its way, and probes after 2, 4 and 8 seconds.
    assert_eq!(rig.times().iter().filter(|time| **time < 30.0).count(), 7);
    assert!(rig.times().last().unwrap() < &42.0);
}

#[tokio::test(start_paused = true)]
async fn a_bot_that_keeps_hammering_never_reaches_a_platform_that_would_double_its_penalty() {
    let rig = Rig::scripted(first(|| flood(135)));
    let mut waits = Vec::new();
    loop {
        let heard = rig.text(1, "again").await.unwrap();
        let Some(wait) = heard.body["parameters"]["retry_after"].as_u64() else { break };
        waits.push(wait);
        _ = rig.call("sendChatAction", json!({ "chat_id": 1 })).await;
        sleep(seconds(10.0)).await;
    }
    assert_eq!(waits, [135, 125, 115, 105, 95, 85, 75, 65, 55, 45, 35, 25, 15, 5]);
    assert!(rig.times().len() == 2 && rig.times()[1] > 135.0);
}

#[tokio::test(start_paused = true)]
async fn a_wait_longer_than_the_hold_goes_back_to_the_caller_as_it_came() {
    let rig = Rig::scripted(first(|| flood(10)));
    let hasty =
        || rig.call_with("sendMessage", json!({ "chat_id": 1 }), |it| it.hold = Some(seconds(4.0)));
    let real = hasty().await.unwrap();
    assert_eq!((real.status, real.header("botpace-outcome"), real.at), (429, "", 0.04));

    sleep(seconds(2.5)).await;
    let local = hasty().await.unwrap();
    assert_eq!((local.header("botpace-outcome"), local.header("retry-after")), ("refused", "8"));
    assert_eq!(rig.arrivals().len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_call_is_repeated_three_times_and_no_more() {
    let rig = Rig::scripted(|_, _| flood(2));
    assert_eq!(rig.text(1, "hi").await.unwrap().status, 429);
    assert_eq!(rig.arrivals().len(), 4);
}

#[tokio::test(start_paused = true)]
async fn a_flood_wait_inside_a_400_is_sat_out_like_a_429() {
    let rig = Rig::scripted(first(|| bad_request("Bad Request: too Many Requests: retry after 8")));
    assert_eq!(rig.call("sendPhoto", json!({ "chat_id": 1 })).await.unwrap().status, 200);
    assert!(rig.times()[1] > 8.2);
}

#[tokio::test(start_paused = true)]
async fn an_album_that_may_be_part_sent_pauses_its_chat_and_is_not_sent_again() {
    for description in [
        r#"Bad Request: failed to send message #1 with the error message "Too Many Requests: retry after 8""#,
        "Bad Request: too many requests: retry after 8",
    ] {
        let rig = Rig::scripted(first(move || bad_request(description)));
        let heard = rig.call("sendMediaGroup", album(1)).await.unwrap();
        assert_eq!((heard.status, heard.body["description"].as_str()), (400, Some(description)));

        rig.text(1, "next").await.unwrap();
        assert_eq!(rig.texts(), [Value::Null, "next".into()]);
        assert!((8.2..8.6).contains(&rig.times()[1]));
    }
}

#[tokio::test(start_paused = true)]
async fn an_album_costs_one_until_one_is_refused_and_then_one_per_item_for_a_day() {
    let rig = Rig::scripted(first(|| flood(1)));
    let gap_after_album = async |chat| {
        assert_eq!(rig.call("sendMediaGroup", album(chat)).await.unwrap().status, 200);
        rig.text(chat, "next").await.unwrap().header("botpace-waited-ms").to_owned()
    };
    assert_eq!(gap_after_album(1).await, "5000");
    assert_eq!(gap_after_album(2).await, "1000");
    sleep(seconds(24.0 * 3600.0)).await;
    assert_eq!(gap_after_album(1).await, "1000");
}

#[tokio::test(start_paused = true)]
async fn the_cautious_switch_charges_deletes_to_their_chat() {
    let rig = Rig::build(Pacer::new(), "cautious = true", |_, _| accept());
    let delete = |id| rig.call("deleteMessage", json!({ "chat_id": 1, "message_id": id }));
    assert_eq!(all([delete(1), delete(2)]).await[1].header("botpace-held-by"), "chat");
}

#[tokio::test(start_paused = true)]
async fn a_refusal_with_no_chat_freezes_that_method_alone_and_is_not_sat_out() {
    let rig = Rig::scripted(first(|| flood(5)));
    let status = async |method| rig.call(method, json!({})).await.unwrap().status;
    let statuses = [status("getMe").await, status("getMe").await, status("getWebhookInfo").await];
    assert_eq!(statuses, [429, 429, 200]);
    let methods: Vec<_> = rig.arrivals().into_iter().map(|arrival| arrival.method).collect();
    assert_eq!(methods, ["getMe", "getWebhookInfo"]);
}
