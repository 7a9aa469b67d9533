//! How `fit` and `verbatim` are asked for. The layers' and the outbox's tests have what they do.

use serde_json::json;

use crate::support::{Daemon, Sandbox, TOKEN, botpace, post, run, until};

#[tokio::test]
async fn fit_comes_from_the_url_the_config_or_queue_and_verbatim_turns_it_off() {
    let sandbox = Sandbox::strict("").await;
    let config = "bots.own = { id = 123456, options = ['fit'] }";
    let gateway = Daemon::gateway(&sandbox.url, config).await;
    let cases = [
        ("/fit", "1:a", 200, "2"),
        ("", "1:a", 400, ""),
        ("", TOKEN, 200, "2"),
        ("/verbatim", TOKEN, 400, ""),
        ("/queue/verbatim", "1:a", 200, "1"),
        ("/queue", "1:a", 200, "2"),
    ];
    for (chat, (options, token, status, parts)) in (1..).zip(cases) {
        let url = format!("{}{options}/bot{token}/sendMessage", gateway.url);
        let heard = post(&url, json!({ "chat_id": chat, "text": "word ".repeat(1_000) })).await;
        assert_eq!((heard.status, heard.header("botpace-parts")), (status, parts), "{options}");
    }
    until(async || sandbox.arrivals().await.len() == 9).await;
    assert_eq!(
        Vec::from_iter(sandbox.messages().await.iter().map(|it| it["chat"]["id"].clone())),
        [1, 1, 3, 3, 6, 6]
    );
    let pointless = post(&format!("{}/verbatim/bot1:a/getMe", gateway.url), json!({})).await;
    assert!(pointless.description().contains("works only together"));
}

#[tokio::test]
async fn a_platform_that_was_named_like_a_newer_option_or_the_webhook_keeps_its_urls() {
    let sandbox = Sandbox::strict("").await;
    let platform = |name| {
        format!("platforms.{name} = {{ profile = 'telegram', upstream = '{}' }}\n", sandbox.url)
    };
    let gateway = Daemon::gateway(&sandbox.url, &(platform("fit") + &platform("alerts"))).await;
    for name in ["fit", "alerts"] {
        assert_eq!(
            post(&format!("{}/{name}/bot1:a/getMe", gateway.url), json!({})).await.status,
            200
        );
    }
}

#[tokio::test]
async fn a_dry_run_refuses_a_long_text_unless_it_is_to_fit_and_shows_its_warnings() {
    let dir = tempfile::tempdir().unwrap();
    std::fs::write(dir.path().join("long.txt"), "word\r".repeat(600)).unwrap();
    let dry_run = async |flags| {
        run(&mut botpace(dir.path(), &format!("send --text-file long.txt --dry-run {flags}"))).await
    };
    assert!(dry_run("--platform discord --chat 7").await.unwrap_err().contains("--fit"));
    assert!(dry_run("--platform discord --chat 7 --fit").await.unwrap().contains("2 calls"));
    // Telegram would drop a bare carriage return, and join the words around it.
    assert!(dry_run("--chat 7 --json").await.unwrap().contains(r"word\nword"));
    assert!(
        dry_run("--platform reasonspace --chat s/c")
            .await
            .unwrap()
            .contains("Warning: botpace has no channel keys")
    );
}
