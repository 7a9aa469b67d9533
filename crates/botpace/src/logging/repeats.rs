//! Keeps an outage from flooding the log. Of the warnings and errors that are alike within a
//! period, the first few are written, and the rest become one line with a count.

use std::collections::HashMap;
use std::sync::LazyLock;
use std::time::Duration;
use std::{fmt, io, thread};

use parking_lot::{Condvar, Mutex};
use tracing::callsite::Identifier;
use tracing::field::{Field, Visit};
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::layer::{Context, Layer};

const PERIOD: Duration = Duration::from_secs(10);
const WRITTEN_PER_PERIOD: u64 = 5;

/// Past this many kinds in a period, all that come from one place in the code are alike.
const MOST_KINDS: usize = 32;

static THIS_PERIOD: LazyLock<Mutex<HashMap<Kind, Seen>>> = LazyLock::new(Mutex::default);
/// A period begins with its first event, so that an idle process never wakes.
static PERIOD_BEGUN: Condvar = Condvar::new();

/// A place in the code, and its message without the digits.
type Kind = (Identifier, String);

pub(super) struct Repeats(());

/// The events of one kind.
#[derive(Default)]
struct Seen {
    lines: u64,
    is_error: bool,
    /// The last message that was left out.
    message: String,
    /// The sum of the `calls` fields that were left out, so that the log counts every lost call.
    calls: Option<u64>,
}

/// What is read from one event.
#[derive(Default)]
struct Line {
    message: String,
    calls: Option<u64>,
}

impl Repeats {
    pub(super) fn start() -> io::Result<Self> {
        thread::Builder::new().name("log-repeats".into()).spawn(|| {
            loop {
                PERIOD_BEGUN.wait_while(&mut THIS_PERIOD.lock(), |seen| seen.is_empty());
                thread::sleep(PERIOD);
                flush();
            }
        })?;
        Ok(Self(()))
    }
}

/// Writes a line for the events that were left out, and starts a new period.
pub(crate) fn flush() {
    let ended = std::mem::take(&mut *THIS_PERIOD.lock());
    for Seen { lines, is_error, message, calls } in ended.into_values() {
        match lines.saturating_sub(WRITTEN_PER_PERIOD) {
            0 => {}
            left_out if is_error => tracing::error!(left_out, calls, "more lines like: {message}"),
            left_out => tracing::warn!(left_out, calls, "more lines like: {message}"),
        }
    }
}

impl<S: Subscriber> Layer<S> for Repeats {
    fn event_enabled(&self, event: &Event<'_>, _: Context<'_, S>) -> bool {
        let metadata = event.metadata();
        if *metadata.level() > Level::WARN || metadata.target() == module_path!() {
            return true;
        }
        let mut line = Line::default();
        event.record(&mut line);
        let mut kind = (metadata.callsite(), line.message.replace(char::is_numeric, ""));
        let mut this_period = THIS_PERIOD.lock();
        if this_period.len() >= MOST_KINDS && !this_period.contains_key(&kind) {
            kind.1.clear();
        }
        let seen = this_period.entry(kind).or_default();
        seen.lines += 1;
        PERIOD_BEGUN.notify_one();
        if seen.lines <= WRITTEN_PER_PERIOD {
            return true;
        }
        (seen.message, seen.is_error) = (line.message, *metadata.level() == Level::ERROR);
        seen.calls = line.calls.map(|calls| calls + seen.calls.unwrap_or(0));
        false
    }
}

impl Visit for Line {
    fn record_u64(&mut self, field: &Field, value: u64) {
        if field.name() == "calls" {
            self.calls = Some(value);
        }
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        if field.name() == "message" {
            self.message = format!("{value:?}");
        }
    }
}
