//! Five libraries for Telegram.

use std::collections::BTreeSet;
use std::fs;

use serde_json::{Value, json};

use super::{client, install};
use crate::support::{Daemon, Sandbox, TOKEN, relays};

const AIOGRAM: &str = "target/clients/venv/bin/python clients/python/with_aiogram.py";
const PTB: &str = "target/clients/venv/bin/python clients/python/with_ptb.py";
const TELEBOT: &str = "target/clients/venv/bin/python clients/python/with_telebot.py";
const GRAMMY: &str = "node clients/node/with-grammy.js";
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

/// Sends 30 texts to one group at once, and returns how many the library reports as delivered.
async fn burst(program: &str, how: &str) -> usize {
    let sandbox = Sandbox::strict("--latency 20ms --jitter 5ms").await;
    let gateway = Daemon::gateway(&sandbox.url, "").await;
    let report: Value =
        client(program, &[how, &gateway.url, TOKEN, "-100777", "30"]).await.parse().unwrap();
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
    assert_eq!(arrived.len() + report["failed"].as_object().unwrap().len(), 30);

    let times: Vec<_> = sends.iter().map(|arrival| arrival["at_us"].as_u64().unwrap()).collect();
    assert!(times.windows(2).all(|run| run[1] - run[0] >= 1_000_000));
    assert!(times.windows(21).all(|run| run[20] - run[0] >= 60_000_000));
    arrived.len()
}

/// One test runs them side by side, because two of them have to sit out a real minute.
#[tokio::test]
async fn in_a_burst_to_one_group_each_call_is_delivered_once_or_reported_as_failed() {
    install().await;
    let runs = [
        (AIOGRAM, "burst"),
        (PTB, "burst"),
        (TELEBOT, "burst"),
        (TELOXIDE, "burst"),
        (GRAMMY, "burst"),
        (PTB, "insist"),
    ];
    let delivered =
        futures_util::future::join_all(runs.map(|(program, how)| burst(program, how))).await;
    assert!(delivered.iter().all(|count| *count > 1), "{delivered:?}");
    // grammY waits long enough, and a client that heeds its 429s gets there too.
    assert_eq!(delivered[4..], [30, 30]);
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
