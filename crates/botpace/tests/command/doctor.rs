//! `botpace doctor`, with each thing that it tests in order and then out of order.

use std::fs;

use serde_json::Value;
use tempfile::TempDir;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::support::{
    Daemon, Mock, Postgres, Redis, Sandbox, Seen, TOKEN, botpace, flood, get, relays, run,
    send_text,
};

/// Only a proxy can make anything of this name.
const HIDDEN: &str = "telegram.invalid";
const SECRET_KEY: &str = "a secret that is long enough";

struct Report(Value);

impl Report {
    /// Runs it where no gateway runs.
    async fn of(flags: &str, config: &str) -> Self {
        let dir = TempDir::new().unwrap();
        fs::write(dir.path().join("c.toml"), config).unwrap();
        let free_ports = "--listen 127.0.0.1:0 --admin-listen 127.0.0.1:0";
        let report = Self::in_dir(&dir, &format!("--config c.toml {free_ports} {flags}")).await;
        // The config and the key are all that is there: no data directory was made.
        assert_eq!(fs::read_dir(&dir).unwrap().count(), 2);
        report
    }

    async fn in_dir(dir: &TempDir, flags: &str) -> Self {
        let mut command = botpace(dir.path(), &format!("doctor --json {flags}"));
        command.env("BOTPACE_TOKEN", TOKEN).env("BOTPACE_SECRET_KEY_FILE", "key");
        fs::write(dir.path().join("key"), SECRET_KEY).unwrap();
        let output = command.output().await.unwrap();
        let printed = String::from_utf8([output.stdout.clone(), output.stderr].concat()).unwrap();
        assert!(!printed.contains("s3cret"), "{printed}");
        let report =
            Self(serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{printed}")));
        assert_eq!(output.status.success(), report.subjects("failed").is_empty(), "{printed}");
        report
    }

    fn results(&self) -> impl Iterator<Item = &Value> {
        self.0["results"].as_array().unwrap().iter()
    }

    fn subjects(&self, status: &str) -> Vec<&str> {
        let found = self.results().filter(|it| it["status"] == status);
        found.map(|it| it["subject"].as_str().unwrap()).collect()
    }

    #[track_caller]
    fn assert_only_failure(&self, subject: &str, advice: &str) {
        assert_eq!(self.subjects("failed"), [subject], "{:#}", self.0);
        let failure = self.results().find(|it| it["status"] == "failed").unwrap();
        assert!(failure["advice"].as_str().unwrap().contains(advice), "{failure:#}");
    }
}

#[tokio::test]
async fn it_tests_a_proxy_a_token_redis_and_postgres_and_changes_nothing() {
    let (sandbox, redis, postgres) =
        (Sandbox::strict("").await, Redis::start().await, Postgres::start());
    let (proxy, _) = relays::socks5_proxy(sandbox.address()).await;
    let (redis, url) = (redis.url(), postgres.url());
    let flags = format!(
        "--upstream telegram=http://{HIDDEN} --proxy socks5://me:s3cret@{proxy} --redis {redis} \
         --postgres {url}"
    );
    let report = Report::of(&flags, "").await;
    assert_eq!(
        report.subjects("ok").join(" "),
        "config listen admin_listen proxy telegram token redis journal outbox"
    );
    let arrivals = sandbox.arrivals().await;
    let methods: Vec<_> = arrivals.iter().filter_map(|it| it["keys"]["method"].as_str()).collect();
    assert_eq!(methods.join(" ").to_lowercase(), "getme");
    assert_eq!(postgres.sql("SELECT count(*) FROM pg_namespace WHERE nspname = 'botpace'"), "0");
}

#[tokio::test]
async fn each_break_in_the_way_to_the_platform_gets_its_own_advice() {
    let (sandbox, closed) = (Sandbox::strict("--tokens 1:other").await, Redis::free_port());
    let (tls, _) = relays::tls("localhost", sandbox.address()).await;
    let demanding = relays::listen(async |mut stream| {
        _ = stream.read(&mut [0; 4096]).await;
        _ = stream.write_all(b"HTTP/1.1 407 No\r\ncontent-length: 0\r\n\r\n").await;
    });
    let (demanding, plain) = (demanding.await, sandbox.address());
    for (way, subject, advice) in [
        (format!("http://{plain}"), "token", "Copy the whole token"),
        (format!("http://127.0.0.1:{closed}"), "telegram", "Nothing listens there"),
        (format!("https://localhost:{}", tls.port()), "telegram", "--ca-file"),
        (format!("https://{plain}"), "telegram", "Try http://"),
        (format!("https://{HIDDEN} --proxy http://127.0.0.1:{closed}"), "proxy", "Start the proxy"),
        (format!("https://{HIDDEN} --proxy http://{demanding}"), "telegram", "USER:PASSWORD"),
        (format!("http://{HIDDEN} --proxy http://{demanding}"), "telegram", "USER:PASSWORD"),
        (format!("https://{HIDDEN} --proxy socks5://{demanding}"), "telegram", "socks5://"),
    ] {
        let report = Report::of(&format!("--upstream telegram={way}"), "").await;
        report.assert_only_failure(subject, advice);
    }
}

#[tokio::test]
async fn redis_and_postgres_that_cannot_be_used_get_their_own_advice() {
    let (sandbox, closed) = (Sandbox::strict("").await, Redis::free_port());
    let locked = Redis::with("requirepass right").await;
    for (flag, subject, advice) in [
        (format!("--redis redis://127.0.0.1:{closed}"), "redis", "is running"),
        (format!("--redis {}", locked.url()), "redis", "login"),
        (format!("--redis redis://:s3cret@{}", locked.host()), "redis", "login"),
        (format!("--postgres postgres://a:s3cret@127.0.0.1:{closed}/b"), "outbox", "is running"),
    ] {
        let report = Report::of(&format!("--upstream telegram={} {flag}", sandbox.url), "").await;
        report.assert_only_failure(subject, advice);
    }
}

#[tokio::test]
async fn it_finds_what_would_stop_a_start() {
    let sandbox = Sandbox::strict("").await;
    let mut gateway = Daemon::gateway(&sandbox.url, "").await;
    gateway.stop().await;
    let flags = format!("--upstream telegram={} --admin-listen 127.0.0.1:0", sandbox.url);
    let doctor = async |more: &str| Report::in_dir(&gateway.dir, &format!("{flags} {more}")).await;
    doctor("--listen 127.0.0.1:0").await.assert_only_failure("outbox", "the secret key");
    let taken = format!("--data-dir new --listen {}", sandbox.address());
    doctor(&taken).await.assert_only_failure("listen", "another --listen");
}

#[tokio::test]
async fn a_running_gateway_tests_its_own_bots_and_keeps_to_a_pause() {
    let sandbox = Sandbox::strict("--tokens 1:good").await;
    let config = "bots.good.token_env = 'GOOD'\nbots.revoked.token_env = 'REVOKED'";
    let gateway = Daemon::gateway_with(&sandbox.url, config, |command, _| {
        command.env("GOOD", "1:good").env("REVOKED", "2:s3cret");
    });
    let gateway = gateway.await;
    let report = Report::in_dir(&gateway.dir, "--platform telegram").await;
    assert!(report.0["running"] == true && report.subjects("ok").contains(&"bot good"));
    assert_eq!(report.subjects("failed"), ["token", "bot revoked"]);
    let printed = gateway.cli("doctor --bot good").await.unwrap();
    assert!(printed.contains("\nok  bot good  telegram knows it as "), "{printed}");
    assert!(gateway.cli("doctor --bot god").await.unwrap_err().contains("`good`"));

    let mock = Mock::start(async |_| flood(600)).await;
    let paused = Daemon::gateway(&mock.url, "").await;
    assert_eq!(send_text(&paused.url, 7).await.status, 429);
    assert_eq!(get(&format!("{}/bot{TOKEN}/getMe", paused.url)).await.status, 429);
    let report = Report::in_dir(&paused.dir, "--platform telegram").await;
    assert_eq!(report.subjects("untested"), ["token"]);
    assert_eq!(mock.seen().len(), 2);
}

#[tokio::test]
async fn a_guard_has_each_of_its_upstreams_tested_whether_it_runs_or_not() {
    let (api, closed) = (Mock::accepting().await, Redis::free_port());
    let upstreams = format!("{},http://127.0.0.1:{closed}", api.url);
    let guard = Daemon::guard_with("--limit 1/1s", &upstreams, "", &[]).await;
    let running = Report::in_dir(&guard.dir, "--limit 1/1s").await;
    let idle = Report::of(&format!("--limit 1/1s --upstream {upstreams}"), "").await;
    for (report, is_running) in [(running, true), (idle, false)] {
        report.assert_only_failure("upstream", "Nothing listens there");
        assert!(report.0["running"] == is_running && report.subjects("ok").contains(&"upstream"));
    }
}

#[tokio::test]
async fn a_token_of_unknown_form_is_shown_to_no_platform_until_one_is_named() {
    let mock = Mock::accepting().await;
    let gateway = Daemon::gateway(&mock.url, "").await;
    let doctor = async |args| {
        run(botpace(gateway.dir.path(), args).env("BOTPACE_TOKEN", "xoxb-s3cret")).await
    };
    let shown_to = || {
        let has_token =
            |it: &Seen| format!("{} {:?}", it.head.uri, it.head.headers).contains("s3cret");
        Vec::from_iter(mock.seen().into_iter().filter(has_token).map(|it| it.head.uri.to_string()))
    };
    assert!(doctor("doctor").await.unwrap().contains("Pass --platform") && shown_to().is_empty());
    _ = doctor("doctor --platform slack").await;
    assert_eq!(shown_to(), ["/api/auth.test"]);
}

#[tokio::test]
async fn a_page_that_answers_in_the_platforms_place_is_a_failure() {
    for (status, body) in
        [(200, "<html>Log in"), (200, "{}"), (302, ""), (401, "<html>"), (403, "<html>")]
    {
        let page =
            move |_| async move { http::Response::builder().status(status).body(body.into()).ok() };
        let flags = format!("--upstream telegram={}", Mock::start(page).await.url);
        Report::of(&flags, "").await.assert_only_failure("token", "in the platform's place");
    }
}

#[tokio::test]
async fn a_service_that_is_down_or_hangs_is_an_error() {
    let gateway = Daemon::gateway(&Mock::accepting().await.url, "").await;
    gateway.signal("STOP").await;
    assert!(gateway.cli("doctor").await.unwrap_err().contains("does not answer"));
    let flags = format!("doctor --admin-listen 127.0.0.1:{}", Redis::free_port());
    let home = TempDir::new().unwrap();
    let error = run(botpace(home.path(), &flags).env("HTTPS_PROXY", "http://127.0.0.1:1")).await;
    assert!(error.unwrap_err().contains("nothing answers at"));
}

#[tokio::test]
async fn a_redis_that_has_filled_up_and_a_rival_on_postgres_are_found() {
    let (sandbox, redis, postgres) =
        (Sandbox::strict("").await, Redis::start().await, Postgres::start());
    let config = format!("postgres = '{}'\nredis = '{}'", postgres.url(), redis.url());
    let gateway = Daemon::gateway_with(&sandbox.url, &config, |command, _| {
        command.env("BOTPACE_SECRET_KEY", SECRET_KEY);
    });
    let gateway = gateway.await;
    let flags = format!("--upstream telegram={}", sandbox.url);
    assert!(Report::of(&flags, &config).await.subjects("failed").is_empty());
    let alone = Report::of(&flags, config.lines().next().unwrap()).await;
    alone.assert_only_failure("outbox", "the same --redis");

    redis.cli("config set maxmemory 1").await;
    Report::in_dir(&gateway.dir, "--platform telegram")
        .await
        .assert_only_failure("redis", "maxmemory");
}
