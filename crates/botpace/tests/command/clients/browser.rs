//! A page in headless Chromium that calls a guarded API on another origin.

use http::Response;
use serde_json::{Value, json};

use super::client;
use super::dashboard::install_browser;
use crate::support::{Daemon, Mock};

#[tokio::test]
async fn a_page_on_another_origin_reads_a_429_and_its_preflights_cost_nothing() {
    install_browser().await;
    let site = Mock::start(async |_| Some(Response::new("a page".into()))).await;
    let api = Mock::start(async |seen| {
        let response = Response::builder()
            .header("access-control-allow-origin", &seen.head.headers["origin"])
            .header("access-control-allow-credentials", "true")
            .header("access-control-allow-headers", "authorization");
        response.body("done".into()).ok()
    });
    let api = api.await;
    let guard =
        Daemon::guard_with("--limit 2/1h", &api.url, "guard.x_ratelimit_headers = true", &[]).await;
    let visit = async |token: &str| -> Value {
        let args = [&*site.url, &format!("{}/notes", guard.url), token];
        client("node clients/node/with-browser.js", &args).await.parse().unwrap()
    };

    let heard = visit("a").await;
    let passed =
        |left| json!({ "status": 200, "retryAfter": null, "remaining": left, "body": "done" });
    assert_eq!([&heard[0], &heard[1]], [&passed("1"), &passed("0")]);
    for refused in [&heard[2], &heard[3]] {
        let wait: u64 = refused["retryAfter"].as_str().unwrap().parse().unwrap();
        assert!(refused["status"] == 429 && (3_500..=3_600).contains(&wait), "{heard}");
        assert_eq!(refused["body"], r#"{"error":"Too many requests: the limit is 2 in 3600 s"}"#);
    }
    assert_eq!(api.seen().iter().filter(|it| it.head.method == "OPTIONS").count(), 4);

    guard.reload("guard.cors_origins = ['https://app.example']", "reloaded").await;
    let heard = visit("b").await;
    assert!(heard[1]["status"] == 200 && heard[2].is_null(), "{heard}");
}
