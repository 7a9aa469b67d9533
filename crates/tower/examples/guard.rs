//! An axum server that allows each user two posts a minute, whichever of their tokens they use.
//!
//! `cargo run -p botpace-tower --example guard`

use axum::extract::Request;
use axum::routing::post;
use axum::{Router, middleware};
use botpace_tower::{BoxError, Caller, GuardLayer, GuardState, Profile};
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;
use tokio::net::TcpListener;

const LIMITS: &str = r#"
    format = 1
    name = "notes"
    as_of = "2026-12-25"
    bot = ["token"]
    keys.token = { from = ["header:authorization"], secret = true }
    keys.user = { from = ["identity:user"] }
    limits.posts = { per = ["user"], count = 2, window = "1m" }
    routes.post = { on = ["POST /notes"], limits = ["posts"] }
"#;

/// Your own authentication goes here.
async fn identify(mut request: Request) -> Request {
    let mut caller = Caller::default();
    caller.identity.user = Some("7".to_owned());
    request.extensions_mut().insert(caller);
    request
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), BoxError> {
    let api = Router::new()
        .route("/notes", post(async || "noted"))
        .layer(GuardLayer::new(GuardState::new(), LIMITS.parse::<Profile>()?.into()))
        .layer(middleware::map_request(identify));
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}/notes", listener.local_addr()?);
    tokio::spawn(axum::serve(listener, api).into_future());

    let client = Client::builder(TokioExecutor::new()).build_http();
    for (token, expected) in [("a", 200), ("b", 200), ("c", 429)] {
        let note = Request::post(&url).header("authorization", token).body(String::new())?;
        let status = client.request(note).await?.status();
        println!("token {token}: {status}");
        assert_eq!(status, expected);
    }
    Ok(())
}

#[test]
fn runs() -> Result<(), BoxError> {
    main()
}
