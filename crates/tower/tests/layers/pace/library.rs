//! The ways in that the gateway does not use: permits, and reqwest.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use botpace_tower::plain::{Denied, Limiter};
use botpace_tower::{Options, Outcome, PaceMiddleware, Pacer, Undelivered};
use http::{Request, Response, StatusCode};
use reqwest_middleware::{ClientBuilder, ClientWithMiddleware};
use tokio::net::TcpListener;
use tokio::time::Instant;

use super::rig::seconds;

fn send() -> Request<&'static str> {
    Request::get("/bot1:a/sendMessage?chat_id=7").body("").unwrap()
}

fn hasty() -> Options {
    let mut options = Options::default();
    options.hold = Some(seconds(0.5));
    options
}

#[tokio::test(start_paused = true)]
async fn a_permit_counts_unless_its_call_was_not_sent_and_a_pause_holds_the_next() {
    let (limiter, started) =
        (Limiter::new(Pacer::new(), crate::profile("telegram", "")), Instant::now());
    let next = async || (limiter.acquire(&send()).await.unwrap(), started.elapsed().as_secs());
    next().await.0.fail(Undelivered::NotSent("refused".into())).await;
    assert_eq!(next().await.1, 0);

    let (permit, at) = next().await;
    let flood = Response::builder().status(429).header("retry-after", "30").body("").unwrap();
    assert!(matches!(permit.complete(&flood).await, Outcome::Paused(_)) && at == 1);
    let mut call = send();
    call.extensions_mut().insert(hasty());
    let denied = limiter.acquire(&call).await.unwrap_err();
    assert!(matches!(denied, Denied::Later(it) if it.wait == seconds(30.0)));
    assert_eq!(next().await.1, 31);

    let unknown = limiter.acquire(&Request::new("")).await.unwrap_err();
    assert!(unknown.to_string().contains("no such path"), "{unknown}");
}

fn client() -> ClientWithMiddleware {
    let profile =
        crate::profile("telegram", "retry = { backoff = '1ms', jitter = ['1ms', '1ms'] }");
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    ClientBuilder::new(client).with(PaceMiddleware::new(Pacer::new(), profile)).build()
}

#[tokio::test]
async fn reqwest_repeats_a_streamed_body_after_a_429_and_leaves_other_paths_alone() {
    let calls = Arc::<AtomicUsize>::default();
    let count = calls.clone();
    let echo = async move |body: String| {
        let is_first = count.fetch_add(1, Ordering::SeqCst) == 0;
        (if is_first { StatusCode::TOO_MANY_REQUESTS } else { StatusCode::OK }, body)
    };
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let base = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(echo)).into_future());

    let (client, url) = (client(), format!("{base}/bot1:a/sendMessage?chat_id=-7"));
    let pieces = futures_util::stream::iter(["one ", "two"].map(Ok::<_, std::io::Error>));
    let response = client.post(&url).body(reqwest::Body::wrap_stream(pieces)).send().await.unwrap();
    assert_eq!((response.url().as_str(), calls.load(Ordering::SeqCst)), (&*url, 2));
    assert_eq!(response.text().await.unwrap(), "one two");

    let other =
        client.get(format!("{base}/elsewhere")).with_extension(hasty()).send().await.unwrap();
    assert!(other.status() == 200 && !other.headers().contains_key("botpace-waited-ms"));
}

#[tokio::test]
async fn reqwests_own_error_comes_back_when_no_attempt_connects() {
    // A socket that is bound and not listening refuses connections.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let url = format!("http://{}/bot1:a/getMe", socket.local_addr().unwrap());
    assert!(client().get(url).send().await.unwrap_err().is_connect());
}

#[tokio::test]
async fn closing_the_pacer_ends_a_long_poll_made_through_reqwest() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/bot1:a/getUpdates?timeout=50", listener.local_addr().unwrap());
    let (pacer, client) = (Pacer::new(), reqwest::Client::builder().no_proxy().build().unwrap());
    let pace = PaceMiddleware::new(pacer.clone(), crate::profile("telegram", ""));
    let poll = tokio::spawn(ClientBuilder::new(client).with(pace).build().get(url).send());

    let _unanswered = listener.accept().await.unwrap();
    tokio::time::timeout(seconds(20.0), pacer.close()).await.unwrap();
    assert_eq!(poll.await.unwrap().unwrap().status(), 429);
}
