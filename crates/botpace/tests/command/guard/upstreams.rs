//! A guard with no profile, and with several upstreams.

use http::{Request, Response};
use serde_json::json;

use super::{passing, post_as, post_with};
use crate::support::{Daemon, Mock, Redis, accept, get, send};

/// Nothing listens there.
fn dead_url() -> String {
    format!("http://127.0.0.1:{}", Redis::free_port())
}

#[tokio::test]
async fn a_limit_alone_counts_each_token_and_each_address_that_has_none() {
    let api = Mock::accepting().await;
    let flags = "--limit 3/h --limit 100/1m --trusted-proxy 127.0.0.1";
    let guard = Daemon::guard_with(flags, &api.url, "", &[]).await;
    for header in [
        ("authorization", "Bearer a"),
        ("authorization", "b"),
        ("authorization", "OAuth app=\"a\", user=\"1\""),
        ("authorization", "OAuth app=\"a\", user=\"2\""),
        ("x-forwarded-for", "192.0.2.1"),
        ("x-forwarded-for", "192.0.2.2"),
    ] {
        assert_eq!(passing(5, |_| post_with(&guard.url, &[header])).await, 3, "{header:?}");
    }
    assert_eq!(
        post_with(&guard.url, &[("authorization", "bearer  a more"), ("x-api-key", "app")])
            .await
            .status,
        429
    );
    assert_eq!(guard.status().await["refused"], json!({ "address_1h": 4, "token_1h": 9 }));

    assert!(guard.cli("status").await.unwrap().contains("guard"));
    guard.cli("grants add address=192.0.2.1 --times 2 --for 1h").await.unwrap();
    assert_eq!(passing(5, |_| post_with(&guard.url, &[("x-forwarded-for", "192.0.2.1")])).await, 3);
    let usage = guard.cli("grants usage token=a").await.unwrap();
    assert!(usage.contains("token_1h  3 in 1h    3") && !usage.contains("address"), "{usage}");
}

#[tokio::test]
async fn calls_take_turns_on_the_upstreams_and_pass_a_dead_one_with_their_bodies() {
    let (one, two, dead) = (Mock::accepting().await, Mock::accepting().await, dead_url());
    let config = format!("guard.upstream = ['{dead}/gone', '{}/v1', '{}']", one.url, two.url);
    let guard = Daemon::start("guard --limit 100/1h", &config, |_, _| {}).await;
    for _ in 0..20 {
        let request = Request::post(format!("{}/notes?a=1", guard.url)).body("text".to_owned());
        assert_eq!(send(request.unwrap()).await.status, 200);
    }
    for (api, path) in [(&one, "/v1/notes?a=1"), (&two, "/notes?a=1")] {
        assert!((9..=11).contains(&api.seen().len()));
        assert!(api.seen().iter().all(|it| it.head.uri == path && it.tail == "text"));
    }
    let states = guard.status().await["upstreams"].take();
    assert_eq!(
        (&states[format!("{dead}/gone")], &states[&two.url]),
        (&json!("down"), &json!("up"))
    );
}

#[tokio::test]
async fn a_call_that_an_upstream_has_taken_goes_to_no_other() {
    let (dropping, other) = (Mock::start(async |_| None).await, Mock::accepting().await);
    let both = format!("{} --upstream {}", dropping.url, other.url);
    let guard = Daemon::guard("reasonspace", &both, "").await;
    assert_eq!((post_as(&guard.url, "a").await.status, other.seen().len()), (504, 0));

    let guard =
        Daemon::guard_with("--limit 1/1h", &format!("{},{}/b", dead_url(), dead_url()), "", &[])
            .await;
    // A call that was never sent costs nothing, so the next is not refused.
    assert_eq!(get(&guard.url).await.status, 502);
    let heard = post_with(&guard.url, &[("origin", "https://app.example")]).await;
    assert_eq!(
        (heard.status, heard.header("access-control-allow-origin")),
        (502, "https://app.example")
    );
}

#[tokio::test]
async fn a_redirect_to_the_internal_address_is_given_the_public_one() {
    // It redirects to the query, with its own idea of its host in the place of HOST.
    let api = Mock::start(async |seen| {
        let host = seen.head.headers["host"].to_str().unwrap();
        let Some(query) = seen.head.uri.query() else { return accept() };
        let url = query.replace("HOST", host);
        let response = Response::builder().status(307).header("location", &url);
        response.header("link", format!("<{url}>; rel=next, <{url}>")).body("".into()).ok()
    });
    let api = api.await;
    let guard = Daemon::guard(
        "reasonspace",
        &format!("{}/v1", api.url),
        "guard.trusted_proxies = ['127.0.0.1']",
    )
    .await;
    for (given, public) in [
        ("http://HOST/v1/things/?a=1", "https://api.example/things/?a=1"),
        ("https://HOST/v1", "https://api.example/"),
        ("https://api.example/v1/things", "https://api.example/things"),
        ("/v1/things", "/things"),
        ("/v1//other.example", "/v1//other.example"),
        ("/v10/things", "/v10/things"),
        ("things", "things"),
        ("https://other.example/v1/things", "https://other.example/v1/things"),
    ] {
        let request =
            Request::get(format!("{}/things?{given}", guard.url)).header("host", "api.example");
        let heard =
            send(request.header("x-forwarded-proto", "https").body(String::new()).unwrap()).await;
        assert_eq!(heard.header("location"), public);
        assert_eq!(heard.header("link"), format!("<{public}>; rel=next, <{public}>"));
    }
    assert_eq!(format!("http://{}", api.seen()[0].head.headers["host"].to_str().unwrap()), api.url);
    guard.reload("guard.preserve_host = true", "reloaded").await;
    get(&guard.url).await;
    assert_eq!(
        format!("http://{}", api.seen().pop().unwrap().head.headers["host"].to_str().unwrap()),
        guard.url
    );
}
