use std::fs;

use serde_json::json;

use crate::support::{Daemon, Mock, botpace, examples, post, run, send_text};

async fn with_file(file: impl AsRef<[u8]>, args: &str) -> Result<String, String> {
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join("mine.toml"), file).unwrap();
    run(&mut botpace(dir.path(), args)).await
}

async fn check(config: impl AsRef<[u8]>) -> Result<String, String> {
    with_file(config, "check --config mine.toml").await
}

#[tokio::test]
async fn a_mistake_names_its_file_line_and_key() {
    for (config, expected) in [
        (
            "lisen = '127.0.0.1:1'",
            "mine.toml:1: lisen: unknown field `lisen`; did you mean `listen`?",
        ),
        ("\nlisten = '8480'", "mine.toml:2: listen: `8480` is not a host and a port"),
        ("[caps]\nbody = 'large'", "mine.toml:2: caps.body: "),
        ("[caps]\nkeys = 1\nkeys = 2", "mine.toml:3: duplicate key"),
        (
            "proxy = 'ftp://me:s3cret@proxy'",
            "mine.toml:1: proxy: the URL must begin with http:// or socks5://",
        ),
        (
            "[platforms.telegarm]",
            "mine.toml:1: platforms.telegarm: there is no built-in profile `telegarm`; did you mean `telegram`?",
        ),
        ("[platforms.bulk]", "mine.toml:1: platforms.bulk: a platform's name"),
        (
            "[platforms.telegram]\nupstream = 'localhost:8081'",
            "mine.toml:2: platforms.telegram.upstream: the URL must begin with",
        ),
        (
            "[platforms.telegram]\nupstream = 'http://localhost:99999'",
            "mine.toml:2: platforms.telegram.upstream: the URL's host or port",
        ),
        (
            "[platforms.telegram]\nprofile = 'gone.toml'",
            "mine.toml:2: platforms.telegram.profile: cannot be used: cannot read gone.toml",
        ),
        (
            "[platforms.telegram]\noptions = ['bulck']",
            "mine.toml:2: platforms.telegram.options.0: there is no option `bulck`; did you mean `bulk`?",
        ),
        (
            "[bots.news]\nid = '1:s3cret'",
            "mine.toml:2: bots.news.id: this looks like a whole token",
        ),
        ("[bots.a]\nid = 1\n[bots.b]\nid = '1'", "mine.toml:4: bots.b.id: another bot has this id"),
        (
            "[bots.news]\nid = 1\n[bots.news.overrides.limits.group]\ncont = 10",
            "mine.toml:4: bots.news.overrides.limits.group.cont: unknown field `cont`; did you mean `count`?",
        ),
        (
            "[bots.news]\nid = 1\n[bots.news.limits.group]\ncount = 10",
            "mine.toml:3: bots.news.limits: unknown field `limits`, expected one of `id`, `token_env`, `token_file`, `platform`, `audience`, `options`, `overrides`",
        ),
    ] {
        let error = check(config).await.unwrap_err();
        assert!(
            error.starts_with(&format!("error: {expected}")) && !error.contains("s3cret"),
            "{error}"
        );
    }
}

#[tokio::test]
async fn a_file_as_windows_saves_it_is_read_or_refused_by_name() {
    let report =
        check("\u{feff}\r\n[bots.news]\r\nid = 7\r\n\r\noverrides.limits.group.count = 10\r\n")
            .await
            .unwrap();
    assert!(report.contains("  bot news (7)\n    limit group: 10 in 1m\npachca"), "{report}");
    assert!(check(b"\xff\xfel\0i\0").await.unwrap_err().contains("UTF-8"));
}

#[tokio::test]
async fn with_no_config_the_gateway_is_on_loopback_and_leads_to_telegram() {
    let report = with_file("", "check").await.unwrap();
    for line in [
        "gateway on 127.0.0.1:8480",
        "admin API on 127.0.0.1:8481",
        "origin api: https://api.telegram.org\n",
        ".local/state/botpace/gateway",
    ] {
        assert!(report.contains(line), "{report}");
    }
}

#[tokio::test]
async fn a_flag_wins_over_a_variable_and_a_variable_over_the_file() {
    let dir = tempfile::tempdir().unwrap();
    let config = "listen = '127.0.0.1:1'\nadmin_listen = '127.0.0.1:1'\ndata_dir = 'here'";
    fs::create_dir(dir.path().join("etc")).unwrap();
    fs::write(dir.path().join("etc/mine.toml"), config).unwrap();
    let mut command = botpace(dir.path(), "check --listen 127.0.0.1:3");
    command.envs([
        ("BOTPACE_CONFIG", "etc/mine.toml"),
        ("BOTPACE_LISTEN", "127.0.0.1:2"),
        ("BOTPACE_ADMIN_LISTEN", "127.0.0.1:2"),
        ("BOTPACE_UPSTREAM", "telegram.api=http://mirror.invalid/tg/"),
    ]);
    let report = run(&mut command).await.unwrap();
    assert!(
        report.starts_with("gateway on 127.0.0.1:3\nadmin API on 127.0.0.1:2\ndata in etc/here\n"),
        "{report}"
    );
    assert!(report.contains("origin api: http://mirror.invalid/tg\n"), "{report}");
}

#[tokio::test]
async fn a_built_in_profile_can_be_listed_printed_and_read_back() {
    assert!(with_file("", "profile list").await.unwrap().starts_with("telegram  as of 20"));
    let printed = with_file("", "profile show telegram").await.unwrap();
    let report = with_file(printed, "check --profile mine.toml").await.unwrap();
    assert!(report.contains("limit group: 20 in 1m\n"), "{report}");
    assert!(
        with_file("", "profile show telgram")
            .await
            .unwrap_err()
            .contains("did you mean `telegram`?")
    );
}

#[tokio::test]
async fn one_bots_overrides_leave_the_others_alone() {
    let config =
        "[bots.news]\nid = 123456\noptions = ['wait-0s']\noverrides.limits.chat.window = '1h'";
    let gateway = Daemon::gateway(&Mock::accepting().await.url, config).await;
    let other = || post(&format!("{}/bot99:x/sendMessage", gateway.url), json!({ "chat_id": 1 }));
    assert_eq!([send_text(&gateway.url, 1).await.status, other().await.status], [200, 200]);
    let (news, other) = (send_text(&gateway.url, 1).await, other().await);
    assert!(news.header("retry-after").parse::<u32>().unwrap() > 3_500);
    assert_eq!(other.status, 200);
}

#[tokio::test]
async fn the_manuals_configs_are_valid() {
    let pages = [
        include_str!("../../../../docs/configuration.md"),
        include_str!("../../../../docs/limits.md"),
        include_str!("../../../../docs/recipes.md"),
        include_str!("../../../../docs/sandbox.md"),
    ];
    for page in pages.map(examples) {
        assert!(!page.is_empty());
        for config in page {
            check(config).await.unwrap();
        }
    }
}
