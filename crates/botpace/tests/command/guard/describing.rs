//! What `check` and `profile table` say of a profile.

use std::fs;

use crate::support::{Daemon, Mock, botpace, examples, get, run};

const HEAD: &str = "format = 1\nname = 'notes'\nas_of = '2027-01-01'\nbot = ['token']
    keys.token = { from = ['header:authorization'], secret = true }\n";

async fn with_profile(args: &str, profile: &str) -> Result<String, String> {
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join("notes.toml"), profile).unwrap();
    run(&mut botpace(dir.path(), args)).await
}

#[tokio::test]
async fn check_says_what_each_surprising_key_really_does() {
    let profile = "
        keys.ip.from = ['address']
        keys.board.from = ['body:board']
        limits.all = { count = 9, window = '1 month', everywhere = true, when.ip = ['10.0.0/8', '::1'] }
        limits.board = { per = ['board'], count = 9, window = '1m', counts = 'successes', advisory = true }
        routes.note = { on = ['POST /notes'], limits = ['board'], cost = 5, order = ['board'] }";
    let report =
        with_profile("check --profile notes.toml", &format!("{HEAD}{profile}")).await.unwrap();
    for note in [
        "a guard keeps no `order`",
        "a guard ignores what only a gateway reads: `advisory`\n",
        "limit all counts the last 30.44 days at every moment",
        "route note pays its `cost` on limit all too",
        "limit all never matches `10.0.0/8`",
        "limit all matches the whole /64 of ::1",
        "limit board needs the body, for `board`",
        "limit board needs the response. Without it, calls that fail count too",
    ] {
        assert!(report.contains(note), "{note}\n{report}");
    }
    let plain = with_profile("check --limit 5/s", "").await.unwrap();
    assert!(plain.contains("limit token_1s: 5 in 1s") && !plain.contains("note"), "{plain}");

    let page = include_str!("../../../../../docs/guard-proxies.md");
    let shown = page.split("$ botpace check --profile reasonspace\n").nth(1).unwrap();
    let report = with_profile("check --profile reasonspace", "").await.unwrap();
    assert!(report.contains(shown.split("```").next().unwrap()), "{report}");
}

#[tokio::test]
async fn flags_that_contradict_each_other_are_named() {
    let lookup = "[guard.identity.lookup]\nurl = '/me'\nfields.bot = '/id'";
    for (args, file, cause) in [
        ("check --limit 100", "", "such as 100/1m"),
        ("check --limit 0/1m", "", "from 1 to"),
        ("check --limit 1/1m --limit 2/60s", "", "two limits have the window 1m"),
        ("check --limit 1/1m --profile pachca", "", "not both"),
        (
            "check --limit 1/1m --decide-only --upstream http://127.0.0.1:9",
            "",
            "leave out the upstream",
        ),
        ("check --limit 1/1m --decide-only --config notes.toml", lookup, "write a whole URL"),
        ("check --config notes.toml", "guard.limit = ['1/m', '5']", "notes.toml:1: guard.limit"),
        ("check --config notes.toml", "guard.cors_origins = ['app.example']", "is no origin"),
    ] {
        let error = with_profile(args, file).await.unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
}

#[tokio::test]
async fn a_profile_of_only_everywhere_limits_works_in_a_guard_and_in_a_gateway() {
    let api = Mock::accepting().await;
    let profile = format!(
        "{HEAD}origins.api = '{}'\nlimits.all = {{ count = 1, window = '1h', everywhere = true }}",
        api.url
    );
    let guard =
        Daemon::guard_with("--profile notes.toml", &api.url, "", &[("notes.toml", &profile)]).await;
    let gateway =
        Daemon::gateway_with(&api.url, "platforms.notes.profile = 'notes.toml'", |_, dir| {
            fs::write(dir.join("notes.toml"), &profile).unwrap();
        });
    let gateway = gateway.await;
    for url in [format!("{}/a", guard.url), format!("{}/notes/a", gateway.url)] {
        assert_eq!([get(&url).await.status, get(&url).await.status], [200, 429]);
    }
}

#[tokio::test]
async fn the_manual_shows_the_table_of_its_profile() {
    let page = include_str!("../../../../../docs/guard.md");
    let table =
        with_profile("profile table --profile notes.toml", examples(page)[0]).await.unwrap();
    assert!(table.lines().count() == 3 && page.contains(&table), "{table}");
}

#[tokio::test]
async fn a_table_has_costs_and_exceptions_and_neither_secrets_nor_shadows_nor_broken_cells() {
    let profile = "
        keys.size.from = ['query:size']
        keys.kind.from = ['query:kind']
        limits.trial = { count = 1, window = '1s', everywhere = true, shadow = true }
        limits.all = { count = 12000, window = '1d', burst = 50, block = '90m', cases.vip = { when.token = 's3cret', unlimited = true } }
        routes.free = { on = ['GET /api/health'] }
        routes.upload = { on = ['PUT /api/{name}'], when.kind = 'a|`b', limits = ['all'], cost = 'size' }
        routes.api = { on = ['/api/{*rest}'], limits = ['all'] }";
    let table = with_profile("profile table --profile notes.toml", &format!("{HEAD}{profile}"))
        .await
        .unwrap();
    let row = "| `all` | 12,000 every 24 hours, in bursts of up to 50<br>No limit if `token` is one that was agreed \
        | `token` | `PUT /api/{name}` if `kind` is `` a\\|`b ``, which counts as its `size`<br>`/api/*`\
        <br>Except: `GET /api/health` | Crossing it blocks these calls for 90 minutes. |";
    assert_eq!(table.lines().skip(2).collect::<Vec<_>>(), [row]);
    for platform in botpace_platforms::all() {
        let table = with_profile(&format!("profile table --profile {}", platform.name()), "")
            .await
            .unwrap();
        assert!(
            table.lines().count() > 3 && table.lines().all(|it| it.matches('|').count() == 6),
            "{table}"
        );
    }
}
