//! Six libraries for Telegram, and Node's own `fetch`.

use std::collections::BTreeSet;
use std::fs;

use futures_util::future::join_all;
use serde_json::{Value, json};

use super::{client, install};
use crate::support::{Daemon, Proxy, Sandbox, TOKEN, relays};

const AIOGRAM: &str = "target/clients/venv/bin/python clients/python/with_aiogram.py";
const PTB: &str = "target/clients/venv/bin/python clients/python/with_ptb.py";
const TELEBOT: &str = "target/clients/venv/bin/python clients/python/with_telebot.py";
const GRAMMY: &str = "node clients/node/with-grammy.js";
const TELEGRAF: &str = "node clients/node/with-telegraf.js";
const FETCH: &str = "node clients/node/with-fetch.js";
const TELOXIDE: &str = "target/clients/teloxide/debug/teloxide-client";

/// Long-polls, echoes the message, uploads a photo and downloads it again.
async fn tour_through(program: &str, base: &str, sandbox: &Sandbox) {
    install().await;
    let dir = tempfile::tempdir().unwrap();
    let [photo, download] =
        ["photo.jpg", "download"].map(|name| format!("{}/{name}", dir.path().display()));
    let content: Vec<_> = (0..300_000_u32).map(|n| (n % 251) as u8).collect();
    fs::write(&photo, &content).unwrap();

    let user = async {
        sandbox.until_polled().await;
        sandbox.add("updates", json!({ "chat_id": 42, "text": "привет & 👋" })).await;
    };
    let args = ["tour", base, TOKEN, &photo, &download];
    tokio::join!(client(program, &args), user);

    assert!(fs::read(download).unwrap() == content);
    let arrivals = sandbox.arrivals().await;
    assert!(arrivals.iter().all(|arrival| arrival["status"] == 200), "{arrivals:?}");
    let sends: Vec<_> = arrivals.iter().filter(|arrival| arrival["route"] == "send").collect();
    assert_eq!(sends.len(), 2);
    assert_eq!(sends[0]["fields"]["text"], "echo: привет & 👋");
    assert_eq!(
        (&sends[1]["keys"]["chat"], &sends[1]["files"][0]["size"]),
        (&json!("42"), &json!(300_000))
    );
}

async fn tour(program: &str, prefix: &str) {
    let sandbox = Sandbox::tolerant().await;
    let gateway = Daemon::gateway(&sandbox.url, "").await;
    tour_through(program, &format!("{}{prefix}", gateway.url), &sandbox).await;
}

#[tokio::test]
async fn aiogram_sends_polls_and_downloads() {
    tour(AIOGRAM, "").await;
}

#[tokio::test]
async fn python_telegram_bot_sends_polls_and_downloads() {
    tour(PTB, "/telegram").await;
}

#[tokio::test]
async fn py_telegram_bot_api_sends_polls_and_downloads() {
    tour(TELEBOT, "/wait-25s").await;
}

#[tokio::test]
async fn grammy_sends_polls_and_downloads() {
    tour(GRAMMY, "/telegram/bulk").await;
}

#[tokio::test]
async fn teloxide_sends_polls_and_downloads() {
    tour(TELOXIDE, "/reply").await;
}

#[tokio::test]
async fn a_library_reaches_an_upstream_over_tls_with_a_private_authority() {
    let sandbox = Sandbox::tolerant().await;
    let (address, authority) = relays::tls("localhost", sandbox.address()).await;
    let upstream = format!("https://localhost:{}", address.port());
    let trust =
        |_: &mut _, dir: &std::path::Path| fs::write(dir.join("ca.pem"), authority).unwrap();
    let gateway = Daemon::gateway_with(&upstream, "ca_file = 'ca.pem'", trust).await;
    tour_through(GRAMMY, &gateway.url, &sandbox).await;
}

/// Sends texts to one chat at once, and returns how many the library reports as delivered.
async fn burst(program: &str, how: &str, (chat, count): (&str, usize)) -> usize {
    let sandbox = Sandbox::strict("--latency 20ms --jitter 5ms").await;
    let gateway = Daemon::gateway(&sandbox.url, "").await;
    let args = [how, &gateway.url, TOKEN, chat, &count.to_string()];
    let report: Value = client(program, &args).await.parse().unwrap();
    gateway.until_it_holds(0).await;

    let sends = sandbox.arrivals().await.into_iter().filter(|arrival| arrival["route"] == "send");
    let sends: Vec<_> = sends.collect();
    assert!(sends.iter().all(|arrival| arrival["status"] == 200), "{program} drew a 429");
    let arrived: BTreeSet<_> =
        sends.iter().map(|it| it["fields"]["text"].as_str().unwrap()).collect();
    assert_eq!(arrived.len(), sends.len(), "{program} delivered a text twice");

    let reported =
        report["delivered"].as_array().unwrap().iter().map(|text| text.as_str().unwrap());
    assert_eq!(arrived, reported.collect(), "{program}: {report}");
    assert_eq!(arrived.len() + report["failed"].as_object().unwrap().len(), count);

    let times: Vec<_> = sends.iter().map(|arrival| arrival["at_us"].as_u64().unwrap()).collect();
    assert!(times.windows(2).all(|run| run[1] - run[0] >= 1_000_000));
    assert!(times.windows(21).all(|run| run[20] - run[0] >= 60_000_000));
    arrived.len()
}

const THIRTY_TO_A_GROUP: (&str, usize) = ("-100777", 30);
const TEN_TO_A_USER: (&str, usize) = ("42", 10);

/// One test runs them side by side, because most of them have to sit out a real minute.
#[tokio::test]
async fn with_only_its_base_url_changed_a_library_delivers_a_whole_burst_unless_its_timeout_is_total()
 {
    install().await;
    let patient = [PTB, TELEBOT, GRAMMY, TELEGRAF, FETCH].map(async |program| {
        let bursts = [TEN_TO_A_USER, THIRTY_TO_A_GROUP].map(|it| burst(program, "burst", it));
        assert_eq!(join_all(bursts).await, [10, 30], "{program}");
    });
    // These hear a 429 in time for each call that is not delivered.
    let impatient = [AIOGRAM, TELOXIDE].map(async |program| {
        let delivered = burst(program, "burst", THIRTY_TO_A_GROUP).await;
        assert!((2..30).contains(&delivered), "{program}: {delivered}");
    });
    tokio::join!(join_all(patient), join_all(impatient));
}

#[tokio::test]
async fn python_telegram_bot_waits_for_an_upload_that_is_answered_after_its_timeout() {
    let sandbox = Sandbox::tolerant().await;
    let slow = json!({ "fault": "slow", "seconds": 8, "when": { "method": "sendPhoto" } });
    sandbox.add("faults", slow).await;
    tour_through(PTB, &Daemon::gateway(&sandbox.url, "").await.url, &sandbox).await;
}

/// Sends ten texts to a user at once through `base`, and returns how many got a 429.
async fn refused_by_short_hold(program: &str, base: &str) -> usize {
    let report: Value = client(program, &["burst", base, TOKEN, "42", "10"]).await.parse().unwrap();
    let failures = report["failed"].as_object().unwrap();
    assert!(failures.values().all(|it| it.as_str().unwrap().contains("RetryAfter")), "{report}");
    failures.len()
}

#[tokio::test]
async fn with_interim_responses_off_the_log_and_status_say_once_what_to_change() {
    install().await;
    let sandbox = Sandbox::strict("").await;
    let gateway = Daemon::gateway(&sandbox.url, "interim_responses = false").await;
    assert!(refused_by_short_hold(PTB, &gateway.url).await > 1);
    let advice =
        "python-telegram-bot may time out soon after that. Raise the client's timeout to 310 s";
    assert_eq!(gateway.log().matches(advice).count(), 1, "{}", gateway.log());
    assert!(gateway.cli("status").await.unwrap().contains(advice));

    // A client that heeds its 429s gets there too.
    let report = client(PTB, &["insist", &gateway.url, TOKEN, "43", "10"]).await;
    assert_eq!(report.parse::<Value>().unwrap()["failed"], json!({}));
    let arrivals = sandbox.arrivals().await;
    assert_eq!(arrivals.iter().filter(|it| it["keys"]["chat"] == "43").count(), 10);
}

#[tokio::test]
async fn a_hold_in_the_url_still_applies_to_a_client_that_is_kept_waiting() {
    install().await;
    let sandbox = Sandbox::strict("").await;
    let gateway = Daemon::gateway(&sandbox.url, "").await;
    assert!(refused_by_short_hold(PTB, &format!("{}/wait-2s", gateway.url)).await > 1);
    assert!(!gateway.log().contains("Raise the client's timeout"));
}

#[tokio::test]
async fn behind_nginx_a_client_gets_its_short_hold_and_no_timeout() {
    install().await;
    let settings =
        ["", "proxy_http_version 1.1;", "proxy_http_version 1.1; proxy_set_header Connection '';"];
    let runs = settings.map(async |settings| {
        let sandbox = Sandbox::strict("").await;
        let gateway = Daemon::gateway(&sandbox.url, "").await;
        let nginx = Proxy::nginx_in_front_of(&gateway.url, settings).await;
        assert!(refused_by_short_hold(PTB, &nginx.url).await > 1, "{settings}");
    });
    join_all(runs).await;
}

#[tokio::test]
async fn aiogram_streams_edits_for_thirty_seconds_with_no_429_and_its_last_text_lands_next() {
    install().await;
    let sandbox = Sandbox::strict("--latency 20ms --jitter 5ms").await;
    let gateway = Daemon::gateway(&sandbox.url, "").await;
    let program = "target/clients/venv/bin/python clients/python/stream_aiogram.py";
    client(program, &[&format!("{}/stream", gateway.url), TOKEN, "[42,-100777]"]).await;
    gateway.until_it_holds(0).await;

    let arrivals = sandbox.arrivals().await;
    assert!(arrivals.iter().all(|arrival| arrival["status"] == 200));
    for chat in ["42", "-100777"] {
        let own: Vec<_> = arrivals.iter().filter(|it| it["keys"]["chat"] == chat).collect();
        let finished = own.iter().position(|arrival| arrival["route"] == "read").unwrap();
        let edits = own.iter().filter(|arrival| arrival["route"] == "edit");
        let texts: Vec<u32> =
            edits.map(|it| it["fields"]["text"].as_str().unwrap().parse().unwrap()).collect();
        assert!(texts.is_sorted() && texts.len() >= 10 && texts.last() == Some(&300), "{texts:?}");
        // Only one edit can have been on its way, and the last text takes the very next slot.
        assert!(own.len() - finished <= 3);
    }
}

#[tokio::test]
async fn each_library_takes_the_acknowledgement_of_a_queued_call() {
    install().await;
    let sandbox = Sandbox::strict("").await;
    let gateway = Daemon::gateway(&sandbox.url, "").await;
    let base = format!("{}/queue", gateway.url);
    for (chat, program) in [AIOGRAM, PTB, TELEBOT, TELOXIDE, GRAMMY].into_iter().enumerate() {
        let args = ["burst", &base, TOKEN, &format!("-10077{chat}"), "2"];
        let report: Value = client(program, &args).await.parse().unwrap();
        assert_eq!(report["delivered"], json!(["0", "1"]), "{program}: {report}");
    }
    assert_eq!(gateway.until_done(1).await["sent"], 10);
}

#[tokio::test]
async fn aiogram_streams_9000_characters_of_half_written_markup_and_the_chat_ends_with_all_of_it() {
    install().await;
    let sandbox = Sandbox::strict("--latency 20ms").await;
    let gateway = Daemon::gateway(&sandbox.url, "").await;
    let shown = Vec::from_iter(
        (100..250).map(|n| format!("Step {n} is bold, with code and a link to the end of it all.")),
    );
    let modes = [
        (
            "HTML",
            [
                ("bold", "<b>bold</b>"),
                ("code", "<code>code</code>"),
                ("link", "<a href=\"https://a.test/\">link</a>"),
                ("all.", "all."),
            ],
        ),
        (
            "MarkdownV2",
            [
                ("bold", "*bold*"),
                ("code", "`code`"),
                ("link", "[link](https://a.test/)"),
                ("all.", "all\\."),
            ],
        ),
    ];
    let bots = modes.into_iter().zip(["1", "2"]).map(async |((mode, markup), chat)| {
        let answer = markup
            .iter()
            .fold(shown.join("\n\n"), |text, (word, written)| text.replace(word, written));
        let path = gateway.dir.path().join(mode);
        fs::write(&path, answer).unwrap();
        let program = "target/clients/venv/bin/python clients/python/long_answer_aiogram.py";
        client(
            program,
            &[&format!("{}/stream/fit", gateway.url), TOKEN, chat, mode, path.to_str().unwrap()],
        )
        .await;
    });
    futures_util::future::join_all(bots).await;
    gateway.until_it_holds(0).await;

    assert!(shown.join("\n\n").len() > 9_000);
    let messages = sandbox.messages().await;
    for chat in [1, 2] {
        let own = || messages.iter().filter(|it| it["chat"]["id"] == chat);
        assert_eq!(
            Vec::from_iter(own().map(|it| it["text"].as_str().unwrap())).join("\n\n"),
            shown.join("\n\n")
        );
        assert_eq!(
            own().map(|it| it["entities"].as_array().unwrap().len()).sum::<usize>(),
            3 * shown.len()
        );
    }
    assert!(sandbox.arrivals().await.iter().all(|it| it["status"] != 429));
}
