//! The gateway's own part of a URL.

use crate::support::{Daemon, Mock, TOKEN, accept, send_text};

#[tokio::test]
async fn the_platform_and_the_options_are_taken_off_the_path() {
    let mock = Mock::accepting().await;
    let gateway = Daemon::gateway(&mock.url, "").await;
    let prefixes = [
        "",
        "/",
        "/telegram",
        "/telegram/",
        "/-",
        "/bulk/wait-1500ms/at-least-once",
        "/telegram/reply/-",
    ];
    for (chat, prefix) in (1..).zip(prefixes) {
        assert_eq!(
            send_text(&format!("{}{prefix}", gateway.url), chat).await.status,
            200,
            "{prefix}"
        );
    }
    assert!(mock.seen().iter().all(|seen| seen.head.uri == *format!("/bot{TOKEN}/sendMessage")));
}

#[tokio::test]
async fn a_wrong_prefix_is_explained_in_telegrams_shape() {
    let mock = Mock::accepting().await;
    let gateway = Daemon::gateway(&mock.url, "").await;
    for (prefix, status, cause) in [
        ("/wait-4", 400, "as in wait-4s"),
        ("/wait-2d", 400, "up to 24h"),
        ("/wait-18446744073709551615s1000ms", 400, "up to 24h"),
        ("/ttl-60s", 400, "only together with `queue`"),
        ("/queue/ttl-60", 400, "as in ttl-60s"),
        ("/telegramm", 404, "base URL"),
        ("/-/bulk", 404, "base URL"),
        ("/bot", 404, "base URL"),
    ] {
        let heard = send_text(&format!("{}{prefix}", gateway.url), 1).await;
        assert_eq!(
            (heard.status, heard.header("botpace-outcome")),
            (status, "refused"),
            "{prefix}"
        );
        assert!(heard.description().contains(cause), "{}", heard.description());
    }
    assert!(mock.seen().is_empty());
}

#[tokio::test]
async fn an_option_in_the_url_wins_over_the_configs() {
    let mock = Mock::accepting().await;
    let config = "[platforms.telegram]\noptions = ['wait-0s']\noverrides.limits.chat.window = '3s'";
    let gateway = Daemon::gateway(&mock.url, config).await;
    assert_eq!(send_text(&gateway.url, 1).await.verdict(), "200");
    assert_eq!(send_text(&gateway.url, 1).await.verdict(), "429 chat");
    assert_eq!(send_text(&format!("{}/wait-1m", gateway.url), 1).await.verdict(), "200 chat");
}

#[tokio::test]
async fn at_least_once_repeats_a_call_that_got_no_answer() {
    let mock = Mock::start(async |seen| accept().filter(|_| seen.number > 0)).await;
    let gateway = Daemon::gateway(&mock.url, "").await;
    assert_eq!(send_text(&format!("{}/at-least-once", gateway.url), 1).await.status, 200);
    assert_eq!(mock.seen().len(), 2);
}
