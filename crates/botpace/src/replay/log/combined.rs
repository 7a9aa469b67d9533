//! nginx's `combined` format, with any further fields after it:
//!
//! ```text
//! 192.0.2.1 - - [31/Dec/2026:09:00:00 +0000] "GET /a HTTP/1.1" 200 5 "-" "curl" msec=1798707600.250
//! ```

use std::time::Duration;

use botpace_core::Time;
use http::HeaderName;
use http::header::{REFERER, USER_AGENT};
use jiff::Timestamp;

use super::{Entry, header_named, header_value, time_of};

pub(super) fn parse(line: &str, wanted: &[HeaderName]) -> Option<Entry> {
    // nginx escapes this byte, so here it parts several lines, of which only the first would be read.
    if line.contains('\r') {
        return None;
    }
    let (before, rest) = line.split_once("] \"")?;
    let (who, time) = before.rsplit_once(" [")?;
    let ended = time_of(Timestamp::strptime("%d/%b/%Y:%H:%M:%S %z", time).ok()?)?;
    let (request, rest) = until_quote(rest)?;
    let mut words = request.split(' ');
    let (method, uri) = (words.next()?, words.next()?);
    let mut fields = Fields(rest);
    let status = fields.next()?.1.parse().ok()?;

    let mut entry = Entry {
        arrived: ended,
        ended,
        is_timed: false,
        address: who.split(' ').find_map(|word| word.parse().ok()),
        method: method.to_owned(),
        uri: unescape(uri),
        status,
        headers: Vec::new(),
        absent: Vec::new(),
        user: who.rsplit(' ').next().filter(|user| *user != "-").map(str::to_owned),
    };
    // After the size come these. The third is in the format that nginx's own packages log in.
    let mut by_place = [REFERER.as_str(), USER_AGENT.as_str(), "x-forwarded-for"].into_iter();
    let mut took = Duration::ZERO;
    for (name, value) in fields.skip(1) {
        let seconds = || Duration::try_from_secs_f64(value.parse().ok()?).ok();
        match name.or_else(|| by_place.next()).unwrap_or_default() {
            "msec" => (entry.ended, entry.is_timed) = (Time::EPOCH + seconds()?, true),
            "request_time" | "rt" => took = seconds()?,
            name => match header_named(wanted, name.trim_start_matches("http_")).cloned() {
                Some(header) if matches!(value, "-" | "") => entry.absent.push(header),
                Some(header) => entry.headers.push((header, header_value(&unescape(value)))),
                None => {}
            },
        }
    }
    entry.arrived = entry.ended - took;
    Some(entry)
}

/// Values with spaces between them. Each may be in quotes, and have `name=` before it.
struct Fields<'a>(&'a str);

impl<'a> Iterator for Fields<'a> {
    type Item = (Option<&'a str>, &'a str);

    fn next(&mut self) -> Option<Self::Item> {
        let text = Some(self.0.trim_start()).filter(|text| !text.is_empty())?;
        let named = text.find([' ', '"', '=']).filter(|at| text[*at..].starts_with('='));
        let (name, text) = named.map_or((None, text), |at| (Some(&text[..at]), &text[at + 1..]));
        let value;
        (value, self.0) = match text.strip_prefix('"') {
            Some(quoted) => until_quote(quoted)?,
            None => text.split_once(' ').unwrap_or((text, "")),
        };
        Some((name, value))
    }
}

/// The text before the first quote that has no backslash, and the text after that.
fn until_quote(text: &str) -> Option<(&str, &str)> {
    let (at, _) = text.match_indices('"').find(|(at, _)| !text[..*at].ends_with('\\'))?;
    Some((&text[..at], &text[at + 1..]))
}

/// nginx writes a quote, a backslash and any byte outside ASCII as `\xHH`. In a URL that means the
/// same as `%HH`, and in a header it still tells one value from another.
fn unescape(text: &str) -> String {
    if text.contains('\\') { text.replace("\\x", "%") } else { text.to_owned() }
}
