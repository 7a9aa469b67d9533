use botpace_tower::{PaceLayer, Pacer, Undelivered};
use bytes::Bytes;
use http::{Request, Response};
use http_body::Frame;
use http_body_util::StreamBody;
use serde_json::json;
use tower::{Layer, ServiceExt};

use super::rig::{Rig, Scripted, answer, first};

fn bad_gateway() -> Scripted {
    answer(502, json!({ "ok": false, "error_code": 502, "description": "Bad Gateway" }))
}

fn reset() -> Scripted {
    Err(Undelivered::Unknown("connection reset".into()))
}

fn unreachable() -> Scripted {
    Err(Undelivered::NotSent("connection refused".into()))
}

#[tokio::test(start_paused = true)]
async fn a_send_is_not_repeated_after_a_5xx_or_a_lost_connection() {
    for (failure, status, outcome) in [(bad_gateway as fn() -> _, 502, ""), (reset, 504, "unknown")]
    {
        let rig = Rig::scripted(first(failure));
        let heard = rig.text(1, "hi").await.unwrap();
        assert_eq!((heard.status, heard.header("botpace-outcome")), (status, outcome));
        assert_eq!((&heard.body["error_code"], rig.arrivals().len()), (&json!(status), 1));
    }
}

#[tokio::test(start_paused = true)]
async fn a_read_or_an_at_least_once_send_is_repeated() {
    for failure in [bad_gateway, reset] {
        for (method, at_least_once) in [("getChat", false), ("sendMessage", true)] {
            let rig = Rig::scripted(first(failure));
            let call = rig
                .call_with(method, json!({ "chat_id": 1 }), |it| it.at_least_once = at_least_once);
            assert_eq!((call.await.unwrap().status, rig.arrivals().len()), (200, 2));
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_call_that_cannot_connect_backs_off_and_ends_as_not_sent() {
    let rig = Rig::scripted(|_, _| unreachable());
    let heard = rig.text(1, "hi").await.unwrap();
    assert_eq!((heard.status, heard.header("botpace-outcome")), (502, "not-sent"));
    assert!(heard.body["description"].as_str().unwrap().contains("connection refused"));

    let gaps: Vec<_> = rig.times().array_windows().map(|[a, b]| b - a).collect();
    assert_eq!(gaps.len(), 3);
    assert!(
        gaps.iter()
            .zip([0.5, 1.0, 2.0])
            .all(|(gap, backoff)| (0.2..0.55).contains(&(gap - backoff)))
    );
}

#[tokio::test(start_paused = true)]
async fn a_call_that_may_have_gone_out_is_never_reported_as_not_sent() {
    let rig = Rig::scripted(|_, earlier| if earlier.is_empty() { reset() } else { unreachable() });
    let call = rig.call_with("sendMessage", json!({ "chat_id": 1 }), |it| it.at_least_once = true);
    assert_eq!(call.await.unwrap().header("botpace-outcome"), "unknown");
}

#[tokio::test(start_paused = true)]
async fn a_response_to_a_send_that_breaks_off_becomes_a_504() {
    let cut_off = tower::service_fn(async |_| {
        let start = Ok(Frame::data(Bytes::from_static(br#"{"ok":true,"res"#)));
        let frames = futures_util::stream::iter([start, Err(std::io::Error::other("reset"))]);
        let response = Response::new(StreamBody::new(frames));
        Ok::<_, Undelivered>(response)
    });
    let (pacer, profile) = (Pacer::new(), crate::profile("telegram", ""));
    let pace = PaceLayer::new(pacer, profile).layer(cut_off);
    let request = Request::get("/bot1:a/sendMessage?chat_id=7").body(String::new());

    let response = pace.oneshot(request.unwrap()).await.unwrap();
    assert_eq!(response.status(), 504);
    assert_eq!(response.headers()["botpace-outcome"], "unknown");
}
