//! Five posts to one channel through a hyper client. The last two wait, and none is refused.
//!
//! `cargo run -p botpace-tower --example pace`

mod platform;

use botpace_tower::{BoxError, PaceLayer, Pacer};
use http::Request;
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;
use tower::{Layer, ServiceExt};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), BoxError> {
    let slack = platform::start().await?;

    let pace = PaceLayer::new(Pacer::new(), botpace_platforms::SLACK.profile()?.into());
    let client = pace.layer(Client::builder(TokioExecutor::new()).build_http());
    for number in 1..=5 {
        let post = Request::post(format!("{slack}/api/chat.postMessage?channel=C1&text={number}"));
        let post = post.header("authorization", "Bearer xoxb-1").body(String::new())?;
        let response = client.clone().oneshot(post).await?;
        println!("{number} waited {:?} ms", response.headers()["botpace-waited-ms"]);
        assert_eq!(response.status(), 200);
    }
    Ok(())
}

#[test]
fn runs() -> Result<(), BoxError> {
    main()
}
