//! Reads access logs. No error or report quotes a line, since that may hold a token.

mod combined;
mod json;

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::net::IpAddr;
use std::path::Path;

use anyhow::{Context, Result};
use botpace_core::Time;
use flate2::read::MultiGzDecoder;
use http::{HeaderName, HeaderValue};
use jiff::Timestamp;

/// Twice the largest head that a guard takes, with room for a log's escapes.
const LONGEST_LINE: u64 = 256 << 10;

/// One request, as a log tells of it.
pub(super) struct Entry {
    pub(super) arrived: Time,
    pub(super) ended: Time,
    /// Whether the log gives the arrival to less than a second.
    pub(super) is_timed: bool,
    pub(super) address: Option<IpAddr>,
    pub(super) method: String,
    pub(super) uri: String,
    pub(super) status: u16,
    /// Of those that the reader was asked for. One has no value if the log hides that.
    pub(super) headers: Vec<(HeaderName, Option<HeaderValue>)>,
    /// The headers that the log is known to record, although this request had none of them.
    pub(super) absent: Vec<HeaderName>,
    /// The name in Basic authentication, which may be an API key.
    pub(super) user: Option<String>,
}

impl Entry {
    /// Whether the log tells this header's value, or that the request had none.
    pub(super) fn shows(&self, name: &HeaderName) -> bool {
        let logged = self.headers.iter().find(|(it, _)| it == name);
        logged.map_or_else(|| self.absent.contains(name), |(_, value)| value.is_some())
    }
}

pub(super) struct LogReader {
    pub(super) name: String,
    source: Box<dyn BufRead + Send>,
    wanted: Vec<HeaderName>,
    line: Vec<u8>,
    lines: u64,
    /// The wanted headers that some line has shown.
    pub(super) recorded: Vec<HeaderName>,
    /// Whether it is a compressed file that ends too soon.
    pub(super) is_cut_off: bool,
    /// How many lines are in no known format, and the number of the first.
    pub(super) unreadable: Option<(u64, u64)>,
}

impl LogReader {
    /// Of each request's headers it keeps those that are `wanted`.
    pub(super) fn open(path: &Path, wanted: Vec<HeaderName>) -> Result<Self> {
        let name = path.display().to_string();
        let file = || File::open(path).with_context(|| format!("cannot read {name}"));
        let source: Box<dyn Read + Send> = match path.extension() {
            _ if name == "-" => Box::new(io::stdin()),
            Some(ending) if ending.eq_ignore_ascii_case("gz") => {
                Box::new(MultiGzDecoder::new(file()?))
            }
            _ => Box::new(file()?),
        };
        let source = Box::new(BufReader::with_capacity(1 << 16, source));
        let (line, lines, recorded, is_cut_off, unreadable) = Default::default();
        Ok(Self { name, source, wanted, line, lines, recorded, is_cut_off, unreadable })
    }

    pub(super) fn next_entry(&mut self) -> Result<Option<Entry>> {
        while self.read_line().with_context(|| format!("cannot read {}", self.name))? {
            let line = String::from_utf8_lossy(&self.line);
            let line = line.trim_start_matches('\u{feff}').trim();
            if line.is_empty() {
                continue;
            }
            if let Some(entry) = parse(line, &self.wanted) {
                return Ok(Some(self.with_absent_headers(entry)));
            }
            self.unreadable.get_or_insert((0, self.lines)).0 += 1;
        }
        Ok(None)
    }

    /// A header that this log has shown before would be in this line too, if the request had had it.
    fn with_absent_headers(&mut self, mut entry: Entry) -> Entry {
        for name in &self.wanted {
            match (entry.shows(name), self.recorded.contains(name)) {
                (true, false) => self.recorded.push(name.clone()),
                (false, true) => entry.absent.push(name.clone()),
                _ => {}
            }
        }
        entry
    }

    /// Tells whether there was one. Of a line that is too long, only the start is kept.
    fn read_line(&mut self) -> io::Result<bool> {
        self.line.clear();
        let length = match self.source.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut self.line)
        {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof && self.lines > 0 => {
                self.is_cut_off = true;
                return Ok(false);
            }
            read => read?,
        };
        if length as u64 == LONGEST_LINE && !self.line.ends_with(b"\n") {
            self.source.skip_until(b'\n')?;
        }
        self.lines += u64::from(length > 0);
        Ok(length > 0)
    }
}

fn parse(line: &str, wanted: &[HeaderName]) -> Option<Entry> {
    if line.starts_with(r#"{"log":""#) {
        return parse(json::in_docker_log(line)?.trim(), wanted);
    }
    // `docker compose logs` and the journal put words of their own before each line.
    let as_json = || json::parse(&line[line.find("{\"")?..], wanted);
    if line.starts_with('{') { as_json() } else { combined::parse(line, wanted).or_else(as_json) }
}

fn time_of(stamp: Timestamp) -> Option<Time> {
    stamp.as_nanosecond().try_into().ok().map(Time::from_nanos)
}

/// The wanted header with this name, which a log may write in any case, and with `_` for `-`.
fn header_named<'a>(wanted: &'a [HeaderName], name: &str) -> Option<&'a HeaderName> {
    let plain = |byte: u8| if byte == b'_' { b'-' } else { byte.to_ascii_lowercase() };
    wanted.iter().find(|it| it.as_str().bytes().map(plain).eq(name.bytes().map(plain)))
}

/// `None` for what Caddy and Traefik write in the place of a secret.
fn header_value(text: &str) -> Option<HeaderValue> {
    text.try_into().ok().filter(|_| text != "REDACTED")
}
