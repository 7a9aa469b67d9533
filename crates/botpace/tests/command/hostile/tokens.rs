//! A million tokens take minutes in a debug build. The engine's tests and the soak send that many.

use futures_util::future::join_all;

use super::Siege;
use crate::support::{get, raw};

#[tokio::test]
async fn a_flood_of_forged_tokens_takes_no_room_from_real_bots() {
    for siege in Siege::both("").await {
        let forge = async |connection: usize| {
            let calls = (0..1_000).map(|number| {
                let close = if number == 999 { "Connection: close\r\n" } else { "" };
                format!("GET /bot777:forged{connection}-{number}/sendMessage?chat_id=1 HTTP/1.1\r\n{close}\r\n")
            });
            raw(&siege.daemon.url, calls.collect::<String>()).await.matches("HTTP/1.1 401").count()
        };
        let (refused, ()) = tokio::join!(join_all((0..8).map(forge)), siege.assert_serves_others());
        assert_eq!(refused, [1_000; 8]);
        siege.assert_unharmed().await;
        let metrics = get(&format!("{}/metrics", siege.daemon.admin)).await;
        assert!(metrics.body.len() < 100_000);
    }
}
