//! `botpace replay`, on logs that are written here. Those of real proxies are in `proxies.rs`.

use std::collections::VecDeque;
use std::fs;
use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::{Value, json};

use crate::support::{botpace, run};

const START: f64 = 1_798_707_600.0;

/// A line of the combined format, which ends this many seconds after [`START`].
fn line(address: &str, second: u64, request: &str, status: u16) -> String {
    let time = jiff::Timestamp::from_second(START as i64 + second as i64).unwrap();
    let time = time.strftime("%d/%b/%Y:%H:%M:%S %z");
    format!(r#"{address} - - [{time}] "{request} HTTP/1.1" {status} 5 "-" "a \x22b\x22 c=d""#)
}

fn timed(token: &str, arrives: f64, takes: f64, status: u16) -> String {
    let (start, ends) = (line("192.0.2.1", 0, "GET /", status), START + arrives + takes);
    format!(r#"{start} msec={ends:.3} request_time={takes:.3} authorization="Bearer {token}""#)
        + "\n"
}

async fn replay(flags: &str, files: &[(&str, &[u8])]) -> Result<String, String> {
    let dir = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, bytes)| fs::write(dir.path().join(name), bytes).unwrap());
    run(botpace(dir.path(), &format!("replay {flags}")).env("TZ", "UTC")).await
}

async fn report(flags: &str, files: &[(&str, &[u8])]) -> Value {
    replay(&format!("--json {flags}"), files).await.unwrap().parse().unwrap()
}

#[tokio::test]
async fn the_manual_shows_what_a_replay_prints() {
    let calls = (0..600).flat_map(|second| {
        let busy = if (120..180).contains(&second) { 3 } else { 1 };
        let addresses = std::iter::repeat_n("192.0.2.7", busy).chain(["192.0.2.8"]);
        addresses.map(move |address| line(address, second, "GET /notes", 200) + "\n")
    });
    let log: String = calls.collect();
    let printed =
        replay("--limit 100/1m access.log", &[("access.log", log.as_bytes())]).await.unwrap();
    assert!(include_str!("../../../../../docs/replay.md").contains(&printed), "{printed}");
}

#[tokio::test]
async fn slow_calls_in_several_logs_are_refused_as_a_plain_recount_says() {
    let (mut rng, mut now, mut lines) = (fastrand::Rng::with_seed(3), 0, Vec::new());
    // For each token, until when each of its calls counts, in milliseconds.
    let (mut windows, mut refused) = (vec![VecDeque::new(); 4], vec![0_u64; 4]);
    for _ in 0..5_000 {
        // Times are even and lengths odd, so that no call comes just as another ends.
        now += 2 * rng.u64(1..100);
        let (token, takes, is_forged) =
            (rng.usize(..4), 2 * rng.u64(..10_000) + 1, rng.u8(..10) == 0);
        windows[token].retain(|until| *until > now);
        let passes = windows[token].len() < 20;
        windows[token]
            .extend(passes.then_some(now + if is_forged { takes.min(9_999) } else { 9_999 }));
        refused[token] += u64::from(!passes);
        let status = if is_forged { 401 } else { 200 };
        lines.push((
            now + takes,
            timed(&token.to_string(), now as f64 / 1e3, takes as f64 / 1e3, status),
        ));
    }
    lines.sort();
    let log = |node| String::from_iter(lines.iter().skip(node).step_by(2).map(|it| &*it.1));
    let mut packed = GzEncoder::new(Vec::new(), Compression::fast());
    packed.write_all(log(1).as_bytes()).unwrap();
    let files = [("a.log", &log(0).into_bytes()[..]), ("b.log.gz", &packed.finish().unwrap())];

    let report = report("--limit 20/9999ms a.log b.log.gz", &files).await;
    let counts =
        report["refusals"].as_array().unwrap().iter().map(|it| it["refused"].as_u64().unwrap());
    refused.sort_by(|a, b| b.cmp(a));
    assert!(refused[3] > 100 && counts.eq(refused.iter().copied()), "{refused:?} {report}");
    assert_eq!(report["could_not_tell"], json!([]));
}

#[tokio::test]
async fn a_log_as_people_keep_it_gives_the_same_result() {
    let clean = line("192.0.2.1", 0, "GET /a", 200);
    let caddy = json!({
        "ts": START, "duration": 0.1, "size": 5, "status": 200,
        "request": { "remote_ip": "192.0.2.1", "method": "GET", "uri": "/a", "headers": { "Authorization": ["REDACTED"] } },
    });
    let traefik = json!({
        "StartUTC": "2026-12-31T09:00:00.5Z", "Duration": 5, "ClientHost": "192.0.2.1",
        "RequestMethod": "GET", "RequestPath": "/a", "DownstreamStatus": 200,
    });
    for line in [
        format!("\u{feff}{clean}\r\n\r\n"),
        format!("api.example:443 {clean}\n"),
        format!("{clean} \"-\"\n"),
        format!("{}\n", clean.split(" \"-\"").next().unwrap()),
        format!("{caddy}\n"),
        format!("caddy-1  | {}\n", caddy.to_string().replace("\"REDACTED\"", "")),
        format!("{}\n", caddy.to_string().replace("1798707600.0", "1798707600000.0")),
        format!("{traefik}\n"),
        format!("{{\"log\":{},\"stream\":\"stdout\"}}\n", json!(format!("{traefik}\n"))),
        format!("{}\n", clean.replace("/a", "/a?b=<c>")),
    ] {
        let report = report("--limit 2/1m log", &[("log", line.repeat(5).as_bytes())]).await;
        let row = &report["refusals"][0];
        assert_eq!((&row["caller"], &row["refused"]), (&json!("192.0.2.1"), &json!(3)), "{line}");
        assert!(
            report["could_not_tell"][0]
                .as_str()
                .unwrap()
                .starts_with("For 5 calls it has no token")
        );
    }
}

#[tokio::test]
async fn what_a_log_cannot_tell_is_named_and_no_line_is_quoted() {
    let send = |second| line("192.0.2.1", second, "POST /api/shared/v1/messages?s3cret", 429);
    let long = "s3cret".repeat(100_000);
    let lines = [
        send(900),
        "s3cret".into(),
        long,
        send(1_200),
        send(0),
        line("::1", 1_200, "GET /../s3cret", 200),
    ];
    let log = lines.join("\n");
    let printed = replay("--profile pachca log", &[("log", log.as_bytes())]).await.unwrap();
    for gap in [
        "1 would have got a 400",
        "In log, 2 lines could not be read, starting at line 2",
        "For 1 call it has a line after those of much later calls",
        "For 2 calls it has a 429",
        "the body's `recipient`, which matters to recipient",
        "which values of `chat` name the same thing, which matters to daily",
        "the `sender` or `workspace` or `tier` of each caller",
    ] {
        assert!(printed.contains(gap) && !printed.contains("s3cret"), "{gap}\n{printed}");
    }
    for (flags, cause) in [
        ("--limit 1/s log", "no line is a request"),
        ("--limit 1/s log.gz", "cannot read log.gz"),
        ("--limit 1/s lost", "cannot read lost"),
        ("log", "pass --profile"),
    ] {
        let error =
            replay(flags, &[("log", b"hello"), ("log.gz", b"this is not compressed")]).await;
        assert!(error.as_ref().unwrap_err().contains(cause), "{error:?}");
    }
}

#[tokio::test]
async fn a_replay_follows_the_guards_settings_and_each_logs_own_fields() {
    let refused =
        async |flags: &str, files: &[(&str, &[u8])]| report(flags, files).await["refused"].take();
    let forged: String = (0..5).map(|second| timed("a", second.into(), 0.1, 401)).collect();
    assert_eq!(refused("--limit 2/1m log", &[("log", forged.as_bytes())]).await, 0);
    assert_eq!(refused("--limit 2/1m --decide-only log", &[("log", forged.as_bytes())]).await, 3);

    let each = |more: fn(u8) -> String| String::from_iter((0..5).map(more));
    let balanced = each(|n| format!("{} \"192.0.2.{n}\"\n", line("10.0.0.1", 9, "GET /", 200)));
    let files = [("log", balanced.as_bytes())];
    assert!(
        replay("--limit 2/1m log", &files).await.unwrap().contains("pass it as --trusted-proxy")
    );
    assert_eq!(refused("--limit 2/1m --trusted-proxy 10.0.0.0/8 log", &files).await, 0);

    let config = "guard.trusted_proxies = ['10.0.0.1']\nguard.identity.headers.bot = 'X-Bot'
        guard.overrides.limits.api.count = 2";
    let of_bot = each(|n| {
        format!("{} x_bot=\"7\"\n", line(&format!("192.0.2.{n}"), 9, "GET /api/bot/a", 200))
    });
    let flags = "--profile reasonspace --config g.toml log other";
    for (log, count) in [(of_bot.clone(), 3), (of_bot.replace("x_bot", "x_other"), 0)] {
        let files =
            [("g.toml", config.as_bytes()), ("log", log.as_bytes()), ("other", forged.as_bytes())];
        assert_eq!(refused(flags, &files).await, count);
    }

    let mut packed = GzEncoder::new(Vec::new(), Compression::none());
    packed.write_all(forged.as_bytes()).unwrap();
    let packed = packed.finish().unwrap();
    let cut = report("--limit 2/1m log.gz", &[("log.gz", &packed[..packed.len() - 20])]).await;
    assert!(
        cut["calls"] == 4 && cut["could_not_tell"][0].to_string().contains("is cut off"),
        "{cut}"
    );
}
