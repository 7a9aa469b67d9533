use botpace_tower::{Caps, Pacer};
use serde_json::json;
use tokio::time::sleep;

use super::rig::{Rig, accept, all, answer, busiest, flood, request, seconds};

#[tokio::test(start_paused = true)]
async fn sixty_messages_offered_to_a_group_at_one_a_second_never_exceed_twenty_a_minute() {
    let rig = Rig::new();
    let mut calls = Vec::new();
    for n in 0..60 {
        calls.push(rig.text(-7, n));
        sleep(seconds(1.0)).await;
    }
    assert!(all(calls).await.iter().all(|heard| heard.status == 200));
    assert_eq!(rig.texts(), (0..60).collect::<Vec<_>>());
    assert_eq!((busiest(&rig.times(), 60.0), busiest(&rig.times(), 1.0)), (20, 1));
    assert!(rig.times()[59] < 141.0);
}

#[tokio::test(start_paused = true)]
async fn sends_edits_and_new_topics_in_a_forum_share_one_budget() {
    let rig = Rig::new();
    let methods =
        [["sendMessage"; 15].as_slice(), &["editMessageText"; 15], &["createForumTopic"; 2]]
            .concat();
    let calls = methods.iter().enumerate().map(|(topic, method)| {
        rig.call(method, json!({ "chat_id": -1_001_234_567_890_i64, "message_thread_id": topic }))
    });
    all(calls).await;
    assert_eq!((rig.times().len(), busiest(&rig.times(), 60.0)), (32, 20));
}

#[tokio::test(start_paused = true)]
async fn a_long_queue_in_one_chat_delays_no_other_and_its_overflow_is_refused_at_once() {
    let rig = Rig::new();
    let mut to_a: Vec<_> = (0..500).map(|n| rig.text(1, n)).collect();
    let to_b = rig.text(2, "b").await.unwrap();
    assert!(to_b.status == 200 && to_b.at < 0.1);

    for refused in all(to_a.split_off(310)).await {
        assert_eq!((refused.status, refused.at), (429, 0.0));
        assert_eq!(refused.header("botpace-outcome"), "refused");
        assert!(refused.body["parameters"]["retry_after"].as_u64().unwrap() >= 300);
    }
    let delivered = all(to_a).await.iter().filter(|heard| heard.status == 200).count();
    assert!(delivered > 290);
    assert_eq!(rig.arrivals().len(), delivered + 1);
}

#[tokio::test(start_paused = true)]
async fn a_purge_in_one_chat_delays_no_other() {
    let rig = Rig::new();
    let delete = |id| rig.call("deleteMessage", json!({ "chat_id": -7, "message_id": id }));
    let _purge: Vec<_> = (0..500).map(delete).collect();
    assert!(rig.text(2, "b").await.unwrap().at < 0.2);
}

#[tokio::test(start_paused = true)]
async fn a_broadcast_runs_close_to_thirty_a_second_and_never_over() {
    let rig = Rig::new();
    all((1..=600).map(|chat| rig.text(chat, "news"))).await;
    let times = rig.times();
    assert_eq!((times.len(), busiest(&times, 1.0)), (600, 30));
    assert!(599.0 / 30.0 / (times[599] - times[0]) > 0.98);
}

#[tokio::test(start_paused = true)]
async fn nothing_urgent_waits_behind_a_chats_full_queue() {
    let rig = Rig::new();
    let mut caps = Caps::default();
    caps.engine.calls_per_chat = 50;
    rig.pacer.set_caps(caps);
    let _queue: Vec<_> = (0..50).map(|n| rig.text(-7, n)).collect();
    let overflow = rig.text(-7, "one too many").await.unwrap();
    assert_eq!((overflow.status, overflow.header("botpace-held-by")), (429, "calls_per_chat"));
    assert!(rig.pacer.caps_reached().any(|reached| reached == ("calls_per_chat", 1)));

    let urgent = [
        rig.call("answerCallbackQuery", json!({ "callback_query_id": "1" })),
        rig.call("editMessageText", json!({ "inline_message_id": "AgAA", "text": "new" })),
        rig.call("banChatMember", json!({ "chat_id": -7, "user_id": 5 })),
        rig.call("restrictChatMember", json!({ "chat_id": -7, "user_id": 6 })),
        rig.call("deleteMessage", json!({ "chat_id": -7, "message_id": 3 })),
        rig.call("sendChatAction", json!({ "chat_id": -7, "action": "typing" })),
        rig.call("getChatMember", json!({ "chat_id": -7, "user_id": 5 })),
    ];
    assert!(all(urgent).await.iter().all(|heard| heard.status == 200 && heard.at < 0.2));
}

#[tokio::test(start_paused = true)]
async fn a_group_addressed_by_name_and_by_number_has_one_budget_once_a_reply_reveals_its_id() {
    let rig = Rig::scripted(|_, _| answer(200, json!({ "result": { "chat": { "id": -1005 } } })));
    rig.text("@Na.me", 0).await.unwrap();
    let names = [json!("@name"), json!(-1005), json!("@NAME"), json!("-1005")];
    all((1..40).map(|n| rig.text(names[n % 4].clone(), n))).await;
    assert_eq!(rig.texts(), (0..40).collect::<Vec<_>>());
    assert_eq!((busiest(&rig.times(), 60.0), busiest(&rig.times(), 1.0)), (20, 1));
}

#[tokio::test(start_paused = true)]
async fn bots_share_no_budget_even_with_the_same_id() {
    let rig = Rig::new();
    let tokens = ["1:real", "1:forged", "1:real/test", "2:other"];
    let calls =
        tokens.map(|token| rig.send(request(token, "sendMessage", &json!({ "chat_id": 7 }))));
    assert!(all(calls).await.iter().all(|heard| heard.header("botpace-waited-ms") == "0"));
}

#[tokio::test(start_paused = true)]
async fn paid_broadcasts_run_at_a_thousand_a_second_with_the_usual_limit_per_chat() {
    let rig = Rig::new();
    let paid =
        |chat| rig.call("sendMessage", json!({ "chat_id": chat, "allow_paid_broadcast": true }));
    all((1..=2_500).map(paid)).await;
    assert_eq!(busiest(&rig.times(), 1.0), 1_000);
    assert_eq!(paid(2_500).await.unwrap().header("botpace-held-by"), "chat");
}

#[tokio::test(start_paused = true)]
async fn typing_and_drafts_share_limits_of_their_own() {
    let rig = Rig::new();
    for topic in 0..600 {
        let method = ["sendChatAction", "sendMessageDraft"][topic % 2];
        drop(rig.call(method, json!({ "chat_id": 7, "message_thread_id": topic })));
        sleep(seconds(0.1)).await;
    }
    assert_eq!((busiest(&rig.times(), 5.0), busiest(&rig.times(), 30.0)), (20, 40));
    assert_eq!(rig.text(7, "hi").await.unwrap().header("botpace-held-by"), "");
}

#[tokio::test(start_paused = true)]
async fn a_limit_can_be_a_token_bucket() {
    let rig = Rig::build(Pacer::new(), "limits.chat.burst = 3", |_, _| accept());
    all((0..6).map(|n| rig.text(7, n))).await;
    let whole_seconds: Vec<_> = rig.times().iter().map(|time| *time as u64).collect();
    assert_eq!(whole_seconds, [0, 0, 0, 1, 2, 3]);
}

#[tokio::test(start_paused = true)]
async fn an_ephemeral_reply_waits_for_its_groups_minute_only_once_one_has_been_refused_there() {
    let rig = Rig::scripted(|it, _| {
        if it.body["text"] == "refused" && it.at < 30.0 { flood(1) } else { accept() }
    });
    let ephemeral = |text: &str| {
        let to_one = json!({ "receiver_user_id": 5 });
        rig.call(
            "sendMessage",
            json!({ "chat_id": -7, "text": text, "ephemeral_message_parameters": to_one }),
        )
    };
    all((0..20).map(|number| rig.text(-7, number))).await;
    let held = rig.text(-7, "held");
    assert!(ephemeral("quick").await.unwrap().at < 22.0);

    assert!(ephemeral("refused").await.unwrap().at > 60.0);
    assert!(held.await.unwrap().at > 60.0);
}
