//! Keeps an outage from flooding the log. Of the warnings and errors that one place in the code
//! gives within a period, the first few are written, and the rest become one line with a count.

use std::collections::HashMap;
use std::sync::LazyLock;
use std::time::Duration;
use std::{fmt, io, thread};

use parking_lot::Mutex;
use tracing::callsite::Identifier;
use tracing::field::{Field, Visit};
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::layer::{Context, Layer};

const PERIOD: Duration = Duration::from_secs(10);
const WRITTEN_PER_PERIOD: u64 = 5;

static THIS_PERIOD: LazyLock<Mutex<HashMap<Identifier, Seen>>> = LazyLock::new(Mutex::default);

pub(super) struct Repeats(());

/// The events of one place in the code.
#[derive(Default)]
struct Seen {
    lines: u64,
    is_error: bool,
    /// The last message that was left out.
    message: String,
    /// The sum of the `calls` fields that were left out, so that the log accounts for every lost call.
    calls: Option<u64>,
}

impl Repeats {
    pub(super) fn start() -> io::Result<Self> {
        thread::Builder::new().name("log-repeats".into()).spawn(|| {
            loop {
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
        let about = event.metadata();
        if *about.level() > Level::WARN || about.target() == module_path!() {
            return true;
        }
        let mut this_period = THIS_PERIOD.lock();
        let seen = this_period.entry(about.callsite()).or_default();
        (seen.lines, seen.is_error) = (seen.lines + 1, *about.level() == Level::ERROR);
        if seen.lines > WRITTEN_PER_PERIOD {
            event.record(seen);
        }
        seen.lines <= WRITTEN_PER_PERIOD
    }
}

impl Visit for Seen {
    fn record_u64(&mut self, field: &Field, value: u64) {
        if field.name() == "calls" {
            self.calls = Some(self.calls.unwrap_or(0) + value);
        }
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        if field.name() == "message" {
            self.message = format!("{value:?}");
        }
    }
}
