//! A stand-in for the platform, so that the examples need no token.

use axum::Router;
use botpace_tower::{BoxError, GuardLayer, GuardState};
use tokio::net::TcpListener;

/// Starts a server that refuses what exceeds Slack's limits, and tells its URL.
pub(crate) async fn start() -> Result<String, BoxError> {
    let guard = GuardLayer::new(GuardState::new(), botpace_platforms::SLACK.profile()?.into());
    let api = Router::new().fallback(async || r#"{"ok":true}"#).layer(guard);
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}", listener.local_addr()?);
    tokio::spawn(axum::serve(listener, api).into_future());
    Ok(url)
}
