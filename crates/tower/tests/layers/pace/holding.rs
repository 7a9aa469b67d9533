use botpace_core::Lane;
use botpace_tower::{KeptWaiting, Options, Pacer};
use serde_json::json;
use tokio::time::sleep;

use super::rig::{Rig, accept, all, first, flood, request, seconds};

#[tokio::test(start_paused = true)]
async fn a_client_that_gives_up_early_is_held_for_less_than_its_timeout() {
    for (agent, path, delivered) in [
        (Some("python-telegram-bot v22.8 (https://python-telegram-bot.org)"), "sendMessage", 4),
        (None, "SendMessage", 14),
        (Some("python-requests/2.34.2"), "sendMessage?chat_id=1", 25),
        (Some("Python/3.11 aiohttp/3.14.5 aiogram/3.31.0"), "sendMessage", 54),
        (Some("curl/8"), "sendMessage", 100),
    ] {
        let rig = Rig::new();
        let calls = (0..100).map(|_| {
            let mut request = request("1:a", path, &json!({ "chat_id": 1 }));
            request
                .headers_mut()
                .extend(agent.map(|it| (http::header::USER_AGENT, it.parse().unwrap())));
            rig.send(request)
        });
        let heard = all(calls).await;
        assert!(heard[..delivered].iter().all(|heard| heard.status == 200), "{agent:?}");
        assert!(heard[delivered..].iter().all(|heard| heard.status == 429), "{agent:?}");
        assert_eq!(rig.arrivals().len(), delivered);
    }
}

#[tokio::test(start_paused = true)]
async fn a_call_that_may_not_wait_gets_telegrams_429_with_a_wait_that_is_true() {
    let rig = Rig::new();
    all((0..20).map(|n| rig.text(-7, n))).await;
    let never_held = || {
        rig.call_with("sendMessage", json!({ "chat_id": -7 }), |it| it.hold = Some(seconds(0.0)))
    };

    let refused = never_held().await.unwrap();
    let expected = json!({
        "ok": false,
        "error_code": 429,
        "description": "Too Many Requests: retry after 41",
        "parameters": { "retry_after": 41 },
    });
    assert_eq!(refused.body, expected);
    assert_eq!((refused.header("retry-after"), refused.header("botpace-held-by")), ("41", "group"));

    sleep(seconds(41.0)).await;
    assert_eq!(never_held().await.unwrap().status, 200);
}

#[tokio::test(start_paused = true)]
async fn a_caller_that_hangs_up_while_waiting_is_never_sent_and_spends_nothing() {
    let rig = Rig::new();
    let [_, impatient, patient] = ["first", "impatient", "patient"].map(|text| rig.text(1, text));
    sleep(seconds(0.5)).await;
    impatient.abort();
    assert!(patient.await.unwrap().at < 1.1);
    assert_eq!(rig.texts(), ["first", "patient"]);
}

#[tokio::test(start_paused = true)]
async fn a_hang_up_in_flight_lets_the_call_land_and_its_429_be_honoured_but_not_repeated() {
    let rig = Rig::scripted(first(|| flood(10)));
    let slow = rig.call("sendMessage", json!({ "chat_id": 1, "text": "slow", "takes": 3 }));
    sleep(seconds(1.0)).await;
    slow.abort();
    assert!(rig.text(1, "next").await.unwrap().at > 13.2);
    assert_eq!(rig.texts(), ["slow", "next"]);
}

#[tokio::test(start_paused = true)]
async fn a_long_poll_ends_with_its_caller() {
    let rig = Rig::new();
    let poll = rig.call("getUpdates", json!({ "takes": 50 }));
    sleep(seconds(1.0)).await;
    assert_eq!(rig.pacer.calls(), 1);
    poll.abort();
    sleep(seconds(0.01)).await;
    assert_eq!(rig.pacer.calls(), 0);
}

#[tokio::test(start_paused = true)]
async fn a_reply_overtakes_a_broadcast() {
    let rig = Rig::new();
    let send =
        |chat, lane| rig.call_with("sendMessage", json!({ "chat_id": chat }), |it| it.lane = lane);
    let _broadcast: Vec<_> = (1..=600).map(|chat| send(chat, Lane::Bulk)).collect();
    sleep(seconds(5.0)).await;
    assert!(send(600, Lane::Reply).await.unwrap().at < 5.25);
}

#[tokio::test(start_paused = true)]
async fn closing_finishes_calls_in_flight_and_refuses_the_rest() {
    let rig = Rig::new();
    let calls = [
        rig.call("sendMessage", json!({ "chat_id": 1, "takes": 3 })),
        rig.text(1, "waiting"),
        rig.call("getUpdates", json!({ "takes": 50 })),
    ];
    sleep(seconds(1.0)).await;
    rig.pacer.close().await;
    let heard: Vec<_> = all(calls).await.iter().map(|heard| (heard.status, heard.at)).collect();
    assert_eq!(heard, [(200, 3.04), (429, 1.0), (429, 1.0)]);
    assert_eq!(rig.text(2, "late").await.unwrap().header("botpace-held-by"), "shutdown");
}

#[tokio::test(start_paused = true)]
async fn a_client_that_is_kept_waiting_gets_the_long_hold_unless_a_hold_was_set() {
    let delivered = async |overrides: &str, is_kept_waiting: bool, hold: Option<f64>| {
        let rig = Rig::build(Pacer::new(), overrides, |_, _| accept());
        let calls = (0..10).map(|text| {
            let mut request = request("1:a", "sendMessage", &json!({ "chat_id": 7, "text": text }));
            request.headers_mut().insert("user-agent", "python-telegram-bot".parse().unwrap());
            let mut options = Options::default();
            options.hold = hold.map(seconds);
            request.extensions_mut().insert(options);
            if is_kept_waiting {
                request.extensions_mut().insert(KeptWaiting::new(|_| {}));
            }
            rig.send(request)
        });
        all(calls).await.iter().filter(|heard| heard.status == 200).count()
    };
    assert_eq!(delivered("", false, None).await, 4);
    assert_eq!(delivered("", true, None).await, 10);
    assert_eq!(delivered("", true, Some(1.5)).await, 2);
    assert_eq!(delivered("hold = '2500ms'", true, None).await, 3);
    assert_eq!(delivered("clients.python-telegram-bot.hold = '2500ms'", true, None).await, 3);
}
