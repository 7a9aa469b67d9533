//! Decisions without the traffic: for a proxy, and through the admin API.

use http::Request;
use serde_json::{Value, json};

use crate::support::{Daemon, blocks, get, post, raw, send};

async fn decide(guard: &Daemon, call: &Value) -> Value {
    let heard = post(&format!("{}/v1/decisions", guard.admin), call.clone()).await;
    assert_eq!(heard.status, 200, "{heard:?}");
    heard.json()
}

async fn report(guard: &Daemon, decision: &Value, result: Value) -> (u16, Value) {
    let id = decision["id"].as_str().unwrap();
    let heard = post(&format!("{}/v1/decisions/{id}/result", guard.admin), result).await;
    (heard.status, heard.json())
}

#[tokio::test]
async fn the_manuals_call_is_decided_and_refunded_as_the_manual_shows() {
    let page = include_str!("../../../../../docs/guard-proxies.md");
    let call: Value = blocks(page, "sh")[1].split('\'').nth(1).unwrap().parse().unwrap();
    let guard = Daemon::decider("reasonspace", "").await;
    let first = decide(&guard, &call).await;
    for _ in 1..20 {
        assert_eq!(decide(&guard, &call).await["allowed"], true);
    }
    let shown: Value = blocks(page, "json")[0].lines().nth(1).unwrap().parse().unwrap();
    assert_eq!(decide(&guard, &call).await, shown);

    let rejected = json!({ "status": 401 });
    assert_eq!(
        report(&guard, &first, rejected.clone()).await,
        (200, json!({ "refunded": ["invocation"] }))
    );
    assert_eq!(report(&guard, &first, rejected).await.0, 404);
    assert_eq!(decide(&guard, &call).await["allowed"], true);
    assert_eq!(decide(&guard, &call).await["allowed"], false);
    let status = guard.status().await;
    assert_eq!((&status["passed"], &status["refused"]), (&json!(21), &json!({ "invocation": 2 })));
}

#[tokio::test]
async fn a_result_refunds_a_failure_and_reveals_a_chat_even_after_a_reload() {
    let config = "guard.overrides.limits.daily.count = 2";
    let guard = Daemon::decider("pachca", config).await;
    let message = |kind: &str, id: u32| {
        let body = json!({ "message": { "entity_type": kind, "entity_id": id } }).to_string();
        let headers = json!({ "Authorization": "Bearer a", "Content-Type": "application/json" });
        json!({ "method": "post", "uri": "/api/shared/v1/messages", "headers": headers, "body": body })
    };
    let (failed, thread) = (
        decide(&guard, &message("discussion", 7)).await,
        decide(&guard, &message("thread", 9)).await,
    );
    guard.reload(config, "reloaded").await;
    assert_eq!(
        report(&guard, &failed, json!({ "status": 422 })).await.1["refunded"],
        json!(["daily"])
    );
    let revealing = json!({ "status": 201, "body": { "data": { "id": 1, "root_chat_id": 7 } } });
    assert_eq!(report(&guard, &thread, revealing).await.1["refunded"], json!([]));

    assert_eq!(decide(&guard, &message("discussion", 7)).await["allowed"], true);
    assert_eq!(decide(&guard, &message("discussion", 7)).await["limit"], "daily");
}

#[tokio::test]
async fn a_description_that_is_wrong_is_an_error_that_names_the_cause() {
    let guard = Daemon::start("guard --decide-only --limit 1/1h", "", |_, _| {}).await;
    for (call, cause) in [
        (json!({ "method": "GET" }), "missing field `uri`"),
        (json!({ "method": "GET", "uri": "/", "adress": "::1" }), "unknown field `adress`"),
        (json!({ "method": "G T", "uri": "/" }), "the method is not valid"),
        (
            json!({ "method": "GET", "uri": "/", "headers": "Authorization: s3cret" }),
            "headers: expected a map",
        ),
        (
            json!({ "method": "GET", "uri": "/", "headers": { "a b": "s3cret" } }),
            "the header `a b`",
        ),
        (json!({ "method": "GET", "uri": "/" }), "give its `address`"),
    ] {
        let heard = post(&format!("{}/v1/decisions", guard.admin), call).await;
        assert!(
            heard.status == 400
                && !heard.json().to_string().contains("s3cret")
                && heard.json()["error"].as_str().unwrap().contains(cause),
            "{heard:?}"
        );
    }
    let call =
        |uri| json!({ "method": "GET", "uri": uri, "address": "192.0.2.1", "no_result": true });
    for ambiguous in ["/a/../b", "/a?b=#&n=5", "/a#b"] {
        let refusal = decide(&guard, &call(ambiguous)).await;
        assert_eq!((&refusal["status"], &refusal["limit"]), (&json!(400), &Value::Null));
    }
    assert_eq!(
        decide(&guard, &call("/?text=<b>\"up\"</b>")).await,
        json!({ "allowed": true, "id": null, "headers": {} })
    );
}

#[tokio::test]
async fn only_a_trusted_proxy_gets_a_decision_and_it_names_the_callers_address() {
    let guard = Daemon::start("guard --decide-only --limit 1/1h", "", |_, _| {}).await;
    let ask = async |address: &str| {
        let request = Request::get(&guard.url).header("x-forwarded-for", address);
        let request = request.header("x-forwarded-method", "POST").header("x-forwarded-uri", "/a");
        // The call had a body, which the proxy has left out.
        let request = request.header("content-type", "multipart/form-data; boundary=cut");
        send(request.body(String::new()).unwrap()).await.status
    };
    assert_eq!([ask("192.0.2.1").await, ask("192.0.2.2").await], [200, 200]);
    assert_eq!(ask("192.0.2.3, 192.0.2.1").await, 429);
    let bare = get(&guard.url).await;
    assert!(bare.status == 400 && bare.json()["error"].to_string().contains("X-Forwarded-Uri"));

    guard.reload("guard.trusted_proxies = ['192.0.2.0/24']", "reloaded").await;
    assert_eq!(ask("192.0.2.4").await, 403);
}

#[tokio::test]
async fn callers_are_followed_from_their_first_call_although_no_answer_is_heard() {
    let guard = Daemon::start("guard --decide-only --limit 1/1h", "", |_, _| {}).await;
    let question = |token: u32| {
        format!(
            "GET / HTTP/1.1\r\nX-Forwarded-Method: GET\r\nX-Forwarded-Uri: /\r\nAuthorization: {token}\r\n"
        )
    };
    let questions = (0..1_500).map(question).collect::<Vec<_>>().join("\r\n");
    raw(&guard.url, questions + "Connection: close\r\n\r\n").await;
    let totals = get(&format!("{}/v1/overview", guard.admin)).await.json()["totals"].take();
    assert_eq!(
        (&totals["bots"], &totals["last_minute"]["attempts"]),
        (&json!(1_500), &json!(1_500))
    );
}
