//! On each platform, an upstream that answers at random and a storage that fails, hangs and
//! crashes. What the outbox says is compared with the upstream's own record.

use std::collections::{HashMap, HashSet};
use std::io;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Once};

use botpace_outbox::{Format, JobId, JobState, State};
use bytes::Bytes;
use fastrand::Rng;
use futures_util::TryStreamExt;
use http::{Request, Response};
use http_body_util::Full;
use parking_lot::Mutex;
use serde_json::json;

use super::rig::*;

const SECRET: &str = "s3cret-Token_part";
const CHATS: u32 = 12;
const ROWS: u32 = 150;
/// A call that left before a refusal had come back cannot have known of it.
const ROUND_TRIP: f64 = 0.06;
/// After a restart, the calls that were in flight are marked as unknown within this many seconds,
/// even if storage then hangs.
const RECOVERY: f64 = 10.0;

/// Every line that any test in this process has logged.
static LOG: Mutex<Vec<u8>> = Mutex::new(Vec::new());

struct Log;

impl io::Write for Log {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        LOG.lock().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// What the upstream did with a call.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Fate {
    /// It was delivered, and answered with a success.
    Confirmed,
    /// It may have been delivered, and the answer does not say.
    Unconfirmed,
    Rejected,
    PausedFor(f64),
}

#[derive(Debug)]
struct Entry {
    at: f64,
    /// Each message has its own, such as `msg17to3` for one to chat 3.
    text: String,
    nonce: String,
    fate: Fate,
}

type Record = Arc<Mutex<Vec<Entry>>>;

impl Entry {
    fn chat(&self) -> &str {
        self.text.split_once("to").unwrap().1
    }

    fn may_be_delivered(&self) -> bool {
        matches!(self.fate, Fate::Confirmed | Fate::Unconfirmed)
    }
}

fn success(platform: &str) -> Scripted {
    match platform {
        "telegram" => answer(200, json!({ "ok": true, "result": { "message_id": 1 } })),
        "pachca" => answer(201, json!({ "data": { "id": 1 } })),
        "slack" => answer(200, json!({ "ok": true, "ts": "1.000001" })),
        _ => answer(200, json!({ "id": "1" })),
    }
}

fn draw_answer(platform: &str, dice: &mut Rng, call: &Arrival) -> (Fate, Scripted) {
    let echo = format!("Cannot {} as {}", call.line, call.authorization);
    let echo = if dice.bool() { echo } else { echo.replace('-', "%2D").replace(':', "%3a") };
    let unconfirmed = |answer| (Fate::Unconfirmed, answer);
    match dice.u8(..40) {
        0..=3 => {
            let wait = dice.u32(1..20);
            let body = json!({
                "ok": false, "message": echo, "retry_after": wait, "parameters": { "retry_after": wait },
            });
            let response = Response::builder().status(429).header("retry-after", wait);
            (
                Fate::PausedFor(wait.into()),
                Some(Ok(response.body(body.to_string().into()).unwrap())),
            )
        }
        4 => (Fate::Rejected, page(404, &echo)),
        5 => (
            Fate::Rejected,
            answer(400, json!({ "ok": false, "description": echo, "detail": echo })),
        ),
        6 => unconfirmed(page(*dice.choice(&[301, 302, 303, 307]).unwrap(), &echo)),
        7 => unconfirmed(page(200, &format!("<html>Log in to go on to {echo}</html>"))),
        8 => unconfirmed(page(*dice.choice(&[200, 201, 204]).unwrap(), "")),
        9 => unconfirmed(page(200, r#"{"ok":true,"id":"1","data":{"id":1},"result":{"mess"#)),
        10 => unconfirmed(page(502, &echo)),
        11 => unconfirmed(silence()),
        _ => (Fate::Confirmed, success(platform)),
    }
}

fn upstream(
    platform: &'static str,
    seed: u64,
) -> (Record, impl Fn(&Arrival, &[Arrival]) -> Scripted) {
    let (record, dice) = (Record::default(), Mutex::new(Rng::with_seed(seed)));
    (record.clone(), move |call: &Arrival, _: &[Arrival]| {
        let mut words =
            call.fields.values().flat_map(|it| it.split(|c: char| !c.is_alphanumeric()));
        let text = words.find(|word| word.starts_with("msg")).unwrap().to_owned();
        let (fate, answer) = draw_answer(platform, &mut dice.lock(), call);
        record.lock().push(Entry { at: call.at, text, nonce: call.get("nonce").to_owned(), fate });
        answer
    })
}

fn request(platform: &str, chat: u32, text: &str) -> Request<Full<Bytes>> {
    let (path, scheme, body) = match platform {
        "telegram" => {
            (format!("/bot1:{SECRET}/sendMessage"), "", json!({ "chat_id": chat, "text": text }))
        }
        "pachca" => {
            let message =
                json!({ "entity_type": "discussion", "entity_id": chat, "content": text });
            ("/api/shared/v1/messages".into(), "Bearer", json!({ "message": message }))
        }
        "reasonspace" => {
            (format!("/api/bot/dm/{chat}/messages"), "Bot", json!({ "content": text }))
        }
        "slack" => {
            let body = json!({ "channel": format!("C{chat}"), "text": text });
            ("/api/chat.postMessage".into(), "Bearer", body)
        }
        _ => (format!("/api/v10/channels/{chat}/messages"), "Bot", json!({ "content": text })),
    };
    let mut request = Request::post(path).header("content-type", "application/json");
    if !scheme.is_empty() {
        request = request.header("authorization", format!("{scheme} {SECRET}"));
    }
    request.body(body.to_string().into()).unwrap()
}

/// Resumes what rejections have paused. Tells whether any job is unfinished.
async fn resume_all(rig: &Rig) -> bool {
    let Ok(jobs) = rig.outbox.list(JobId::MAX, true, 100).await else { return true };
    for job in jobs.iter().filter(|job| job.state == JobState::Paused) {
        _ = rig.outbox.resume(job.id).await;
    }
    !jobs.is_empty()
}

/// Runs a job and a queue to their ends. Gives the job and number of each acknowledged text, and
/// the time of each restart.
async fn drive(
    rig: &mut Rig,
    platform: &str,
    dice: &mut Rng,
) -> (HashMap<(JobId, i64), String>, Vec<f64>) {
    let mut restarts = Vec::new();
    let message =
        |number: u32| (number % CHATS + 1, format!("msg{number}to{}", number % CHATS + 1));
    let (prefix, token) = match platform {
        "telegram" => ("", format!("1:{SECRET}")),
        "slack" => ("C", SECRET.to_owned()),
        _ => ("", SECRET.to_owned()),
    };
    let rows = (1..=ROWS).map(message).map(|(chat, text)| format!("{prefix}{chat},{text}\n"));
    let order =
        json!({ "platform": platform, "token": token, "text": "{{ text }}", "posts": true });
    let job = rig.submit(order, &format!("id,text\n{}", rows.collect::<String>())).await;
    let mut promised: HashMap<_, _> = (1..=ROWS).map(|n| ((job, n.into()), message(n).1)).collect();

    for (chat, text) in (ROWS + 1..=ROWS + 100).map(message) {
        let call = request(platform, chat, &text);
        let (fault, seconds) = (dice.u8(..14), dice.f64() * 7.0);
        rig.is_broken.store(fault == 0, Ordering::SeqCst);
        let misbehave = async {
            match fault {
                1 => rig.lose_commits_answers(seconds).await,
                2 => rig.hang_storage(seconds).await,
                _ => wait(seconds / 4.0).await,
            }
        };
        let ((), queued) = tokio::join!(misbehave, rig.enqueue(platform, call, |_| {}));
        promised.extend(queued.map(|it| ((it.job, it.number), text)));
        rig.is_broken.store(false, Ordering::SeqCst);
        if fault == 3 {
            rig.crash(1.0 + seconds).await;
            restarts.push(rig.now());
        }
        resume_all(rig).await;
    }
    while resume_all(rig).await {
        assert!(rig.now() < 50_000.0, "it never ends");
        wait(30.0).await;
    }
    (promised, restarts)
}

fn assert_nothing_twice_or_into_a_pause(record: &[Entry]) {
    for (place, first) in record.iter().enumerate() {
        for later in &record[place + 1..] {
            // Discord makes one message of calls that have the same nonce within a few minutes.
            let is_merged = !first.nonce.is_empty()
                && first.nonce == later.nonce
                && later.at < first.at + 120.0;
            let is_twice = first.text == later.text && first.may_be_delivered() && !is_merged;
            assert!(!is_twice, "{first:?} went again: {later:?}");
            if let (Fate::PausedFor(wait), true) = (first.fate, first.chat() == later.chat()) {
                let pause = first.at + ROUND_TRIP..first.at + wait;
                assert!(!pause.contains(&later.at), "{later:?} went into the pause of {first:?}");
            }
        }
    }
}

async fn check(platform: &'static str) {
    static LOGGING: Once = Once::new();
    LOGGING
        .call_once(|| tracing_subscriber::fmt().with_thread_names(true).with_writer(|| Log).init());
    let mut states = HashSet::new();
    for seed in 0..std::env::var("SIMULATION_SEEDS").map_or(3, |it| it.parse().unwrap()) {
        println!("seed {seed}");
        let logged_before = LOG.lock().len();
        let (record, script) = upstream(platform, seed);
        let mut rig = Rig::scripted(script).await;
        rig.keep_a_journal().await;
        let (mut promised, restarts) = drive(&mut rig, platform, &mut Rng::with_seed(!seed)).await;
        let record = std::mem::take(&mut *record.lock());
        assert_nothing_twice_or_into_a_pause(&record);

        let mut shown = rig.on_disk();
        for job in rig.outbox.list(JobId::MAX, false, 1_000).await.unwrap() {
            let export = rig.outbox.export_with_text(job.id, &[], Format::Csv).await.unwrap();
            let export: Vec<_> = export.try_collect().await.unwrap();
            shown += &format!("{job:?}{}", String::from_utf8_lossy(&export.concat()));
            for recipient in rig.recipients(job.id, &[]).await {
                let Some(text) = promised.remove(&(job.id, recipient.number)) else { continue };
                let tries: Vec<_> = record.iter().filter(|it| it.text == text).collect();
                let is_true = match recipient.state {
                    State::Sent => tries.iter().any(|it| it.fate == Fate::Confirmed),
                    State::Failed => !tries.iter().any(|it| it.may_be_delivered()),
                    State::Unknown => {
                        let ended = rig.seconds_to(&recipient.at);
                        tries.iter().any(|it| it.fate == Fate::Unconfirmed)
                            || restarts.iter().any(|at| (-1.0..RECOVERY).contains(&(ended - at)))
                    }
                    _ => false,
                };
                assert!(is_true, "{recipient:?} after {tries:?}");
                states.insert(format!("{:?}", recipient.state));
            }
        }
        assert!(promised.is_empty(), "these were acknowledged and have vanished: {promised:?}");
        assert!(record.iter().filter(|it| it.fate == Fate::Confirmed).count() > 100);
        let log = String::from_utf8_lossy(&LOG.lock()[logged_before..]).into_owned();
        let mut own_lines = log.lines().filter(|it| it.contains(&format!("::on_{platform}")));
        assert!(own_lines.any(|it| it.contains("queued calls ended without being sent")));
        assert!(shown.contains("[redacted]"));
        shown += &log;
        assert!(!shown.contains("s3cret") && !shown.contains("Token_part"));
    }
    assert_eq!(states.len(), 3, "{states:?}");
}

#[tokio::test(start_paused = true)]
async fn on_telegram() {
    check("telegram").await;
}

#[tokio::test(start_paused = true)]
async fn on_pachca() {
    check("pachca").await;
}

#[tokio::test(start_paused = true)]
async fn on_reasonspace() {
    check("reasonspace").await;
}

#[tokio::test(start_paused = true)]
async fn on_slack() {
    check("slack").await;
}

#[tokio::test(start_paused = true)]
async fn on_discord() {
    check("discord").await;
}
