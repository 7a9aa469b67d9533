//! Clients that give up, and try again.

use std::time::Duration;

use botpace_tower::Undelivered;
use bytes::Bytes;
use http::{HeaderValue, Request};
use parking_lot::Mutex;
use serde_json::json;
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

use super::rig::{
    Arrival, Heard, Rig, Scripted, accept, all, answer, first, flood, request, seconds,
};

/// Each message gets the next number.
fn numbering(_: &Arrival, earlier: &[Arrival]) -> Scripted {
    answer(200, json!({ "ok": true, "result": earlier.len() }))
}

fn slow(rig: &Rig, text: &str) -> JoinHandle<Heard> {
    rig.call("sendMessage", json!({ "chat_id": 7, "text": text, "takes": 8 }))
}

async fn within(patience: f64, mut call: JoinHandle<Heard>) -> Option<Heard> {
    let heard = timeout(Duration::from_secs_f64(patience), &mut call).await.ok();
    call.abort();
    sleep(seconds(0.01)).await;
    heard.map(Result::unwrap)
}

#[tokio::test(start_paused = true)]
async fn a_second_try_joins_the_first_however_often_it_gives_up() {
    let rig = Rig::scripted(numbering);
    for _ in 0..3 {
        assert!(within(2.0, slow(&rig, "a")).await.is_none());
    }
    let heard = slow(&rig, "a").await.unwrap();
    assert_eq!((&heard.body["result"], heard.header("botpace-outcome")), (&json!(0), "merged"));
    assert!(heard.at < 8.1 && rig.times().len() == 1);
}

#[tokio::test(start_paused = true)]
async fn a_response_that_nobody_heard_is_kept_for_a_minute_and_given_once_to_the_same_call() {
    let rig = Rig::scripted(numbering);
    within(5.0, slow(&rig, "a")).await;
    sleep(seconds(20.0)).await;
    let by_another_bot =
        request("2:b", "sendMessage", &json!({ "chat_id": 7, "text": "a", "takes": 8 }));
    let mut numbers = vec![rig.send(by_another_bot).await.unwrap().body["result"].take()];
    for text in ["b", "a", "a"] {
        numbers.push(slow(&rig, text).await.unwrap().body["result"].take());
    }
    assert_eq!(numbers, [1, 2, 0, 3]);

    within(5.0, slow(&rig, "c")).await;
    sleep(seconds(66.0)).await;
    assert_eq!(slow(&rig, "c").await.unwrap().body["result"], 5);
}

#[tokio::test(start_paused = true)]
async fn identical_calls_whose_callers_both_stay_are_two_messages() {
    let rig = Rig::scripted(numbering);
    let heard = all([slow(&rig, "a"), slow(&rig, "a")]).await;
    assert_eq!([&heard[0].body["result"], &heard[1].body["result"]], [0, 1]);
}

#[tokio::test(start_paused = true)]
async fn a_first_try_that_is_refused_goes_again_for_the_second_and_for_nobody_else() {
    let rig = Rig::scripted(first(|| flood(3)));
    within(5.0, slow(&rig, "a")).await;
    assert_eq!((slow(&rig, "a").await.unwrap().status, rig.times().len()), (200, 2));

    let rig = Rig::scripted(first(|| flood(3)));
    within(5.0, slow(&rig, "a")).await;
    sleep(seconds(30.0)).await;
    assert_eq!(rig.times().len(), 1);
    assert_eq!(
        (slow(&rig, "a").await.unwrap().header("botpace-outcome"), rig.times().len()),
        ("", 2)
    );
}

fn album(boundary: &str, part: &str, content: &str) -> Request<String> {
    let field = |head: &str, value: &str| {
        format!("--{boundary}\r\nContent-Disposition: form-data; name={head}\r\n\r\n{value}\r\n")
    };
    let body = [
        field("chat_id", "7"),
        field("media", &format!(r#"[{{"media":"attach://{part}"}}]"#)),
        field(&format!("\"{part}\"; filename=\"a.jpg\""), content),
        format!("--{boundary}--\r\n"),
    ];
    let request = Request::post("/bot1:a/sendMediaGroup");
    let content_type = format!("multipart/form-data; boundary={boundary}");
    request.header("content-type", content_type).body(body.concat()).unwrap()
}

#[tokio::test(start_paused = true)]
async fn an_upload_is_the_same_under_a_new_boundary_and_new_part_names() {
    let rig = Rig::scripted(numbering);
    within(0.03, rig.send(album("one", "Xk3v9QpL0a", "a picture"))).await;
    sleep(seconds(2.0)).await;
    let other = rig.send(album("one", "Xk3v9QpL0a", "a painting")).await.unwrap();
    let again = rig.send(album("two", "b7Tz1mNc4r", "a picture")).await.unwrap();
    assert_eq!([&other.body["result"], &again.body["result"]], [1, 0]);
}

#[tokio::test(start_paused = true)]
async fn for_a_few_seconds_after_an_unknown_outcome_the_same_call_gets_the_same_answer() {
    let failures: [fn() -> Scripted; 2] =
        [|| answer(503, json!({ "ok": false })), || Err(Undelivered::Unknown("reset".into()))];
    for failure in failures {
        let rig = Rig::scripted(first(failure));
        let original = rig.text(7, "a").await.unwrap();
        for pause in [1.0, 3.0, 5.0, 7.0] {
            sleep(seconds(pause)).await;
            let again = rig.text(7, "a").await.unwrap();
            assert_eq!((again.status, &again.body), (original.status, &original.body));
        }
        assert_eq!((rig.times().len(), rig.text(7, "b").await.unwrap().status), (1, 200));
        let body = json!({ "chat_id": 7, "text": "a" });
        let insisting = rig.call_with("sendMessage", body, |it| it.at_least_once = true);
        assert_eq!(insisting.await.unwrap().status, 200);
        sleep(seconds(8.0)).await;
        assert_eq!((rig.text(7, "a").await.unwrap().status, rig.times().len()), (200, 4));
    }
}

fn keyed(rig: &Rig, key: &str, text: &str) -> JoinHandle<Heard> {
    let mut request = request("1:a", "sendMessage", &json!({ "chat_id": 7, "text": text }));
    request.headers_mut().insert("idempotency-key", key.parse().unwrap());
    rig.send(request)
}

#[tokio::test(start_paused = true)]
async fn an_idempotency_key_makes_one_message_for_an_hour() {
    let rig = Rig::scripted(numbering);
    let mut heard =
        all([keyed(&rig, "k", "a"), keyed(&rig, "k", "a"), keyed(&rig, "other", "a")]).await;
    sleep(seconds(3_500.0)).await;
    heard.push(keyed(&rig, "k", "a").await.unwrap());
    assert_eq!(keyed(&rig, "k", "b").await.unwrap().status, 422);
    sleep(seconds(200.0)).await;
    heard.push(keyed(&rig, "k", "a").await.unwrap());
    assert_eq!(heard.iter().map(|it| &it.body["result"]).collect::<Vec<_>>(), [0, 0, 1, 0, 2]);
}

/// The docs promise an hour, or the last 20,000 keys with responses of up to 1 KiB.
#[tokio::test(start_paused = true)]
async fn at_thirty_calls_a_second_the_last_twenty_thousand_keys_are_kept() {
    let rig = Rig::scripted(|_, _| answer(200, json!({ "ok": true, "result": "x".repeat(1_000) })));
    let send = |number: usize| {
        let mut request = request("1:a", "sendMessage", &json!({ "chat_id": number, "text": "a" }));
        request.headers_mut().insert("idempotency-key", number.into());
        rig.send(request)
    };
    for first in (1..=24_000).step_by(30) {
        all((first..first + 30).map(send)).await;
    }
    all([send(4_001), send(24_000)]).await;
    assert_eq!(rig.times().len(), 24_000);
    send(1).await.unwrap();
    assert_eq!(rig.times().len(), 24_001);
}

#[tokio::test(start_paused = true)]
async fn a_key_whose_call_was_refused_can_be_used_again() {
    let rig = Rig::scripted(|_, earlier| if earlier.is_empty() { flood(100) } else { accept() });
    assert_eq!(keyed(&rig, "k", "a").await.unwrap().status, 429);
    sleep(seconds(101.0)).await;
    assert_eq!(keyed(&rig, "k", "a").await.unwrap().status, 200);
}

/// python-telegram-bot, in front of a platform that is often slower than its 5 s timeout.
#[tokio::test(start_paused = true)]
async fn a_client_that_retries_on_timeouts_and_429s_gets_thirty_texts_to_a_group_once_each() {
    let rig = Rig::new();
    let insist = async |n: u32| loop {
        let body = json!({ "chat_id": -7, "text": n, "takes": n % 3 * 3 });
        let mut request = request("1:a", "sendMessage", &body);
        request.headers_mut().insert("user-agent", "python-telegram-bot v22".parse().unwrap());
        match within(5.0, rig.send(request)).await {
            Some(heard) if heard.status == 200 => break,
            Some(heard) => sleep(seconds(heard.header("retry-after").parse().unwrap())).await,
            None => {}
        }
    };
    futures_util::future::join_all((0..30).map(insist)).await;
    let mut texts: Vec<_> = rig.texts().iter().map(|text| text.as_u64().unwrap()).collect();
    texts.sort_unstable();
    assert_eq!(texts, (0..30).collect::<Vec<_>>());
}

#[tokio::test(start_paused = true)]
async fn a_ban_after_an_unban_is_not_taken_for_a_second_try() {
    let rig = Rig::new();
    let moderate = |method| rig.call(method, json!({ "chat_id": -7, "user_id": 1, "takes": 2 }));
    within(1.0, moderate("banChatMember")).await;
    all([moderate("unbanChatMember"), moderate("banChatMember")]).await;
    assert_eq!(rig.times().len(), 3);
}

#[tokio::test(start_paused = true)]
async fn a_kept_response_lets_go_of_the_buffer_that_it_was_read_into() {
    let buffer = Bytes::from(vec![b'a'; 8192]);
    let read = Mutex::new(Some(buffer.slice(..3)));
    let rig = Rig::scripted(move |_, _| {
        let mut response = answer(502, json!({}))?;
        let server = HeaderValue::from_maybe_shared(read.lock().take().unwrap()).unwrap();
        response.headers_mut().insert("server", server);
        Ok(response)
    });
    assert_eq!(rig.text(7, "a").await.unwrap().status, 502);
    let again = rig.text(7, "a").await.unwrap();
    assert_eq!((again.header("server"), again.header("botpace-outcome")), ("aaa", "merged"));
    assert!(buffer.is_unique());
}
