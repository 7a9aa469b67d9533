//! Five posts to one channel through reqwest. The last two wait, and none is refused.
//!
//! `cargo run -p botpace-tower --example reqwest`

mod platform;

use botpace_tower::{BoxError, PaceMiddleware, Pacer};
use reqwest_middleware::ClientBuilder;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), BoxError> {
    let slack = platform::start().await?;

    let pace = PaceMiddleware::new(Pacer::new(), botpace_platforms::SLACK.profile()?.into());
    let client =
        ClientBuilder::new(reqwest::Client::builder().no_proxy().build()?).with(pace).build();
    for number in 1..=5 {
        let post = client.post(format!("{slack}/api/chat.postMessage")).bearer_auth("xoxb-1");
        let post = post.header("content-type", "application/x-www-form-urlencoded");
        let response = post.body(format!("channel=C1&text={number}")).send().await?;
        println!("{number} waited {:?} ms", response.headers()["botpace-waited-ms"]);
        assert_eq!(response.text().await?, r#"{"ok":true}"#);
    }
    Ok(())
}

#[test]
fn runs() -> Result<(), BoxError> {
    main()
}
