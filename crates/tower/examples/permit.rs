//! Five posts to one channel through a client that botpace knows nothing of.
//!
//! `cargo run -p botpace-tower --example permit`

mod platform;

use botpace_tower::plain::Limiter;
use botpace_tower::{BoxError, Outcome, Pacer};
use http::{Request, Response};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), BoxError> {
    let slack = platform::start().await?;

    let limiter = Limiter::new(Pacer::new(), botpace_platforms::SLACK.profile()?.into());
    for number in 1..=5 {
        let url = format!("{slack}/api/chat.postMessage?token=xoxb-1&channel=C1&text={number}");
        let permit = limiter.acquire(&Request::post(&url).body("")?).await?;
        let outcome = permit.complete(&some_sdk_posts(&url).await?).await;
        println!("{number}: {outcome:?}");
        assert_eq!(outcome, Outcome::Answered);
    }
    Ok(())
}

async fn some_sdk_posts(url: &str) -> Result<Response<String>, BoxError> {
    let response = reqwest::Client::builder().no_proxy().build()?.post(url).send().await?;
    Ok(Response::builder().status(response.status()).body(response.text().await?)?)
}

#[test]
fn runs() -> Result<(), BoxError> {
    main()
}
