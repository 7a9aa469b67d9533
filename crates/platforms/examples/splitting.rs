//! Prints how long it takes to parse and split a text, and one that is ten times as long, beside a
//! plain cut every 4,096 characters. It fails if the longer one takes over 15 times as long.

use std::hint::black_box;
use std::time::Instant;

use anyhow::{Result, ensure};
use botpace_platforms::{SLACK, TELEGRAM};
use botpace_profile::{Fitter, Post};
use serde_json::json;

const SHORT_BYTES: usize = 30_000;
const WORST_RATIO: f64 = 15.0;
const RUNS: usize = 31;
const SENTENCE: &str = "Some ordinary words go on for a while, and then the line ends at last";

fn main() -> Result<()> {
    let marked = |markup: &str| format!("{SENTENCE} {markup} {SENTENCE}.\n");
    let cases = [
        ("HTML", TELEGRAM, marked("<b>bold</b> <a href=\"https://a.test/\">link</a>")),
        ("MarkdownV2", TELEGRAM, marked("*bold* [link](https://a.test/)")),
        ("Markdown", TELEGRAM, marked("*bold* [link](https://a.test/)")),
        ("HTML, never closed", TELEGRAM, "<b>word <a href=\"".to_owned()),
        ("MarkdownV2, never closed", TELEGRAM, "*word [a](b ".to_owned()),
        ("Slack", SLACK, marked("*bold* ```code``` <https://a.test/|link>")),
    ];
    println!(
        "{:26} {:>10} {:>10} {:>6} {:>12}",
        "", "30 kB, ms", "300 kB, ms", "ratio", "plain cut, ms"
    );
    for (name, platform, line) in cases {
        let profile = platform.profile()?;
        let fitter = Fitter::new(&profile, platform.dialect());
        let [short, long] = [1, 10].map(|times| line.repeat(SHORT_BYTES / line.len() * times));
        let [short_ms, long_ms] = [&short, &long].map(|text| {
            let mut send = Post::default();
            send.target =
                if name == "Slack" { "/api/chat.postMessage" } else { "/bot1:a/sendMessage" }
                    .into();
            send.fields =
                json!({ "chat_id": 7, "text": text, "parse_mode": name.split(',').next() });
            median_ms(|| {
                let parts = fitter.parts_of_edit(fitter.closed(&send).as_ref().unwrap_or(&send));
                assert!(parts.is_ok_and(|parts| parts.is_some()));
            })
        });
        let plain_ms = median_ms(|| {
            black_box(Vec::from_iter(
                Vec::from_iter(long.chars()).chunks(4_096).map(String::from_iter),
            ));
        });
        let ratio = long_ms / short_ms;
        println!("{name:26} {short_ms:10.2} {long_ms:10.2} {ratio:6.1} {plain_ms:12.2}");
        ensure!(ratio <= WORST_RATIO, "the time grows faster than the text");
    }
    Ok(())
}

fn median_ms(work: impl Fn()) -> f64 {
    let mut times = [(); RUNS].map(|()| {
        let started = Instant::now();
        work();
        started.elapsed()
    });
    times.sort_unstable();
    times[RUNS / 2].as_secs_f64() * 1_000.0
}
