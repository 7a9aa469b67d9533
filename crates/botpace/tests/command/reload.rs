//! `botpace reload`, a config that is rejected, and tokens in files.

use serde_json::json;

use crate::support::{Daemon, Mock, TOKEN, botpace, get, post, run, send_text};

async fn last_reload_worked(daemon: &Daemon) -> bool {
    let metrics = get(&format!("{}/metrics", daemon.admin)).await.body;
    let metrics = String::from_utf8_lossy(&metrics);
    let value =
        metrics.lines().find_map(|it| it.strip_prefix("botpace_config_last_reload_successful "));
    value.unwrap() == "1"
}

#[tokio::test]
async fn a_rejected_config_shows_until_a_good_one_is_loaded() {
    let (mock, good) = (Mock::accepting().await, "data_dir = 'state'\nadmin_token = 'pw'\n");
    let gateway = Daemon::gateway(&mock.url, good).await;
    let cli = async |command: &str| gateway.cli(&format!("{command} --config botpace.toml")).await;
    assert!(!cli("status").await.unwrap().contains("REJECTED"));

    // The commands find the gateway although they cannot load its config.
    for mistake in ["keep_job = '1d'", "keep_jobs = '1d", "[[[", "bots.a.token_file = 'none'"] {
        gateway.write("botpace.toml", &format!("{good}{mistake}\n"));
        let error = cli("reload").await.unwrap_err();
        assert!(
            error.starts_with("error: the old config stays in force: botpace.toml:3"),
            "{error}"
        );
        let status = cli("status").await.unwrap();
        assert!(status.contains("REJECTED") && status.contains("botpace.toml:3"), "{status}");
        assert!(cli("doctor").await.unwrap_err().contains("1 test failed"));
    }
    assert_eq!(send_text(&gateway.url, 7).await.status, 200);

    gateway.write("botpace.toml", good);
    let path = gateway.dir.path().canonicalize().unwrap().join("botpace.toml");
    assert_eq!(cli("reload").await.unwrap(), format!("Reloaded {}.\n", path.display()));
    assert!(!cli("status").await.unwrap().contains("REJECTED"));
}

#[tokio::test]
async fn the_metrics_show_a_config_that_a_signal_could_not_load() {
    let gateway = Daemon::gateway(&Mock::accepting().await.url, "").await;
    assert!(last_reload_worked(&gateway).await);
    gateway.reload("lisen = 1", "the old config stays").await;
    assert!(!last_reload_worked(&gateway).await);
    assert!(gateway.status().await["rejected_config"]["error"].to_string().contains("lisen"));

    // A broken config of some other gateway does not lead to this one.
    gateway.write("other.toml", "data_dri = 'x'");
    let error = gateway.cli("reload --config other.toml").await.unwrap_err();
    assert!(error.starts_with("error: other.toml:1"), "{error}");

    gateway.reload("", "reloaded").await;
    assert!(last_reload_worked(&gateway).await);
}

#[tokio::test]
async fn a_reload_names_each_change_that_takes_a_restart_until_it_is_undone() {
    let gateway = Daemon::gateway(&Mock::accepting().await.url, "").await;
    gateway.write("key", "another secret, long enough");
    gateway
        .write("botpace.toml", "timeouts.idle = '9s'\nsecret_key_file = 'key'\nkeep_jobs = '1d'");
    for _ in 0..2 {
        let printed = gateway.cli("reload").await.unwrap();
        assert!(printed.ends_with("take a restart: timeouts, secret_key_file.\n"), "{printed}");
    }
    assert!(gateway.cli("status").await.unwrap().contains("take a restart: timeouts"));
    gateway.write("botpace.toml", "data_dir = 'elsewhere'");
    assert!(gateway.cli("reload --config botpace.toml").await.unwrap().ends_with(": data_dir.\n"));
    gateway.write("botpace.toml", "");
    assert!(!gateway.cli("reload").await.unwrap().contains("restart"));
}

#[tokio::test]
async fn a_guard_is_found_and_reloaded_while_its_profile_is_broken() {
    let profile = |count: &str| {
        format!(
            "format = 1\nname = 'notes'\nas_of = '2026-12-31'\nbot = ['token']\n\
             keys.token = {{ from = ['header:authorization'], secret = true }}\n\
             limits.all = {{ count = {count}, window = '1h', everywhere = true }}"
        )
    };
    let (mock, first) = (Mock::accepting().await, profile("1"));
    let guard = Daemon::guard_with("--profile p.toml", &mock.url, "", &[("p.toml", &first)]).await;
    let statuses = async || [get(&guard.url).await.status, get(&guard.url).await.status];
    assert_eq!(statuses().await, [200, 429]);

    let reload = async || guard.cli("reload --profile p.toml --config botpace.toml").await;
    guard.write("p.toml", &profile("many"));
    assert!(reload().await.unwrap_err().contains("the old config stays in force"));
    assert!(!last_reload_worked(&guard).await);
    guard.write("p.toml", &profile("2"));
    reload().await.unwrap();
    assert_eq!(statuses().await, [200, 429]);
    // It is the only one that runs, so it needs no name.
    guard.cli("reload").await.unwrap();
}

#[tokio::test]
async fn a_new_bot_and_a_new_token_need_no_restart() {
    let mock = Mock::accepting().await;
    let named = "only_named_bots = true\nbots.old.id = 1\n";
    let gateway = Daemon::gateway(&mock.url, named).await;
    assert_eq!(send_text(&gateway.url, 7).await.status, 401);

    gateway.write("botpace.toml", &format!("{named}bots.news.token_file = 'news.token'"));
    for (saved, token) in [(format!("\u{feff} {TOKEN}\r\n\r\n"), TOKEN), ("9:new".into(), "9:new")]
    {
        gateway.write("news.token", &saved);
        gateway.cli("reload").await.unwrap();
        let order = json!({ "bot": "news", "text": "Hi", "recipients": [8] });
        let job = post(&format!("{}/v1/jobs", gateway.admin), order).await.json();
        gateway.until_done(job["id"].as_u64().unwrap()).await;
        assert_eq!(mock.seen().pop().unwrap().head.uri.path(), format!("/bot{token}/sendMessage"));
        let expected = if token == TOKEN { 200 } else { 401 };
        assert_eq!(send_text(&gateway.url, 7).await.status, expected);
    }
}

#[tokio::test]
async fn a_token_file_that_cannot_be_used_is_named_by_its_key_and_never_quoted() {
    let dir = tempfile::tempdir().unwrap();
    let gateways = "bots.news.token_file = 'FILE'";
    let guards = "[guard]\nlimit = '1/1s'\nidentity.tokens = [{ token_file = 'FILE', user = 7 }]";
    for (file, text, cause) in [
        (TOKEN, None, "No such file"),
        ("t", Some(" \n".to_owned()), "is empty"),
        ("t", Some(format!("TOKEN={TOKEN}")), "the token alone"),
        ("t", Some(format!("\"{TOKEN}\"")), "the token alone"),
        ("t", Some(format!("{TOKEN}\n{TOKEN}")), "the token alone"),
    ] {
        text.inspect(|text| std::fs::write(dir.path().join(file), text).unwrap());
        for config in [gateways, guards] {
            std::fs::write(dir.path().join("c.toml"), config.replace("FILE", file)).unwrap();
            let error = run(&mut botpace(dir.path(), "check --config c.toml")).await.unwrap_err();
            assert!(error.contains("token_file") && error.contains(cause), "{error}");
            assert!(!error.contains("s3cret"), "{error}");
        }
    }
}

#[tokio::test]
async fn a_token_in_the_wrong_place_of_a_config_is_shown_nowhere() {
    let gateway = Daemon::gateway(&Mock::accepting().await.url, "").await;
    for token in [TOKEN, "xoxb-1234567890-s3cretAbCdEfGhIjKl"] {
        for config in [
            "bots.news = 'T'",
            "bots = 'T'",
            "bots.a = { id = 1, platform = 'T' }",
            "[bots.'T']",
            "'T' = 1",
        ] {
            gateway.write("botpace.toml", &config.replace('T', token));
            let error = gateway.cli("reload").await.unwrap_err();
            let shown = format!("{error} {} {}", gateway.status().await, gateway.log());
            assert!(error.contains("[redacted]") && !shown.contains("s3cret"), "{shown}");
        }
    }
}
