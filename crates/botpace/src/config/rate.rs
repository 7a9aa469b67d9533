//! `--limit 100/1m`, and the profile that stands behind it.

use std::fmt::Write;
use std::num::NonZeroU32;
use std::str::FromStr;
use std::time::Duration;

use anyhow::{Result, ensure};
use botpace_profile::{Document, Layer, Span};
use schemars::JsonSchema;
use serde::Deserialize;

/// All but the limits. The token is the word after the scheme, since many APIs read no further, or
/// else all of a list of parameters such as `user="a", key="b"`.
const PROFILE: &str = r#"
format = 1
name = "api"
as_of = "today"
bot = ["token"]

[keys]
token = { from = ["header:authorization"], pattern = '^\s*(?:\S+\s+)?([^\s=]+=[^\s=].*|\S+)', secret = true }
address = { from = ["address"] }

[replies]
refusal = { content_type = "application/json", headers = { retry-after = "${wait}" }, body = '{"error":"${message}"}' }
error = { content_type = "application/json", body = '{"error":"${message}"}' }
"#;
const MESSAGE: &str = "Too many requests: the limit is ${count} in ${window} s";

/// A count in a time, such as `100/1m`.
#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub(crate) struct Rate {
    count: NonZeroU32,
    window: Duration,
}

impl FromStr for Rate {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let advice =
            || "write a count from 1 to 10000000 and a time, such as 100/1m or 5/s".to_owned();
        let (count, window) = text.split_once('/').ok_or_else(advice)?;
        let count = count.trim().parse().ok().filter(|it: &NonZeroU32| it.get() <= 10_000_000);
        let window = window.trim();
        // To the parser of times a capital M is a month, which nobody who types 100/1M means.
        let one = if window.starts_with(char::is_alphabetic) { "1" } else { "" };
        let Span(window) = format!("{one}{}", window.to_lowercase()).parse()?;
        let is_sane = window >= Duration::from_millis(1);
        count.filter(|_| is_sane).map(|count| Self { count, window }).ok_or_else(advice)
    }
}

impl TryFrom<String> for Rate {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

/// A profile that holds each token to these rates, and each address whose calls have no token.
pub(super) fn profile_of(rates: &[Rate]) -> Result<Layer> {
    let mut text = PROFILE.to_owned();
    for (index, Rate { count, window }) in rates.iter().enumerate() {
        let name = humantime::format_duration(*window).to_string().replace(' ', "");
        let is_new = rates[..index].iter().all(|earlier| earlier.window != *window);
        ensure!(is_new, "two limits have the window {name}: keep one");
        let numbers = format!(
            "count = {count}\nwindow = '{}ms'\neverywhere = true\nmessage = '{MESSAGE}'",
            window.as_millis()
        );
        writeln!(text, "[limits.token_{name}]\nwhen.token = true\n{numbers}")?;
        writeln!(
            text,
            "[limits.address_{name}]\nwhen.token = false\nper = ['address']\n{numbers}"
        )?;
    }
    Ok(Document::new("--limit", &text).layer()?)
}
