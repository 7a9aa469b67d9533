//! The names of keys, and the packing of what the scripts are given.

use std::sync::LazyLock;
use std::time::Duration;

use botpace_core::{Charge, Counter, Counts, Key, LeaseId, Scope};
use redis::{FromRedisValue, RedisResult, Script};

use super::address::Link;

macro_rules! script {
    ($($file:literal),+) => {
        LazyLock::new(|| Script::new(concat!($(include_str!(concat!("scripts/", $file))),+)))
    };
}

pub(super) static LEDGER: LazyLock<Script> =
    script!("prelude.lua", "window.lua", "meter.lua", "ledger.lua");
pub(super) static ENFORCER: LazyLock<Script> =
    script!("prelude.lua", "plain.lua", "window.lua", "meter.lua", "enforcer.lua");
pub(super) static FREEZE: LazyLock<Script> = script!("freeze.lua");
pub(super) static DELETE: LazyLock<Script> = script!("delete.lua");
pub(super) static BOARD: LazyLock<Script> = script!("board.lua");

/// The number is the version of the format.
pub(super) const PREFIX: &str = "botpace:1";

/// Whether counters belong to a sender or to a guard, which decides their Cluster slot.
#[derive(Clone, Copy, Debug)]
pub(super) enum Side {
    /// All keys of one bot share a slot.
    Sender,
    /// One call may touch the counters of a token, a workspace and an address, so all share a slot.
    Guard,
}

impl Side {
    pub(super) fn counter(self, Counter { limit, key }: Counter) -> String {
        let (limit, bits) = (limit.to_bits(), key.to_bits());
        match self {
            Self::Sender => format!("{PREFIX}:{{{:x}}}:count:{limit:x}:{bits:x}", key.family()),
            Self::Guard => format!("{PREFIX}:{{guard}}:count:{limit:x}:{bits:x}"),
        }
    }
}

pub(super) fn line_key(line: Key) -> String {
    format!("{PREFIX}:{{{:x}}}:line:{:x}", line.family(), line.to_bits())
}

pub(super) fn freeze_key(Scope { class, key }: Scope) -> String {
    format!("{PREFIX}:{{{:x}}}:freeze:{:x}:{:x}", key.family(), class.to_bits(), key.to_bits())
}

/// One run of a script.
#[derive(Clone, Debug)]
pub(super) struct ScriptCall {
    script: &'static Script,
    pub(super) keys: Vec<String>,
    arguments: Vec<Vec<u8>>,
}

impl ScriptCall {
    pub(super) fn new(script: &'static Script, keys: Vec<String>, arguments: &[&str]) -> Self {
        Self { script, keys, arguments: arguments.iter().map(|it| it.as_bytes().into()).collect() }
    }

    /// An operation on meters. `numbers` are the clock and three that the operation defines.
    pub(super) fn on_meters(
        side: Side,
        operation: &str,
        lease: LeaseId,
        numbers: [f64; 4],
    ) -> Self {
        let script = match side {
            Side::Sender => &LEDGER,
            Side::Guard => &ENFORCER,
        };
        let arguments = vec![operation.into(), lease.0.to_le_bytes().into(), pack(numbers)];
        Self { script, keys: Vec::new(), arguments }
    }

    /// Adds a charge, and two or more numbers that the operation defines.
    pub(super) fn charge(
        &mut self,
        side: Side,
        charge: &Charge,
        more: impl IntoIterator<Item = f64>,
    ) {
        let Charge { counter, rule, cost, counts, terms, .. } = *charge;
        let counts = match counts {
            Counts::Successes => 1.0,
            Counts::Attempts => 2.0,
            _ => 0.0,
        };
        let numbers = [
            rule.count().into(),
            micros(rule.period()).max(1.0),
            rule.burst().unwrap_or(0).into(),
            cost.into(),
            rule.on(&terms).count().into(),
            terms.burst.into(),
            micros(terms.gap),
            micros(rule.on(&terms).gap_after(cost).unwrap_or_default()),
            terms.forced.into(),
            counts,
            rule.is_bot_wide().into(),
        ];
        self.keys.push(side.counter(counter));
        self.arguments.push(pack(numbers.into_iter().chain(more)));
    }

    /// The first key. All its keys share a slot, so any of them shows which server runs the script.
    pub(super) fn key(&self) -> &str {
        self.keys.first().map_or("", String::as_str)
    }

    pub(super) async fn run<T: FromRedisValue>(&self, link: &mut Link) -> RedisResult<T> {
        let mut invocation = self.script.prepare_invoke();
        invocation.key(&self.keys).arg(&self.arguments).invoke_async(link).await
    }
}

/// Longer spans are cut to this, because Lua counts microseconds in doubles, which must stay exact.
const LONGEST: Duration = Duration::from_secs(100 * 365 * 24 * 60 * 60);

pub(super) fn micros(span: Duration) -> f64 {
    span.min(LONGEST).as_micros() as f64
}

pub(super) fn millis(span: Duration) -> String {
    (span.min(LONGEST).as_millis() + 1).to_string()
}

pub(super) fn span(micros: f64) -> Duration {
    Duration::from_micros(micros.ceil() as u64)
}

fn pack(numbers: impl IntoIterator<Item = f64>) -> Vec<u8> {
    numbers.into_iter().flat_map(f64::to_le_bytes).collect()
}

pub(super) fn unpack(bytes: &[u8]) -> Vec<f64> {
    bytes.as_chunks().0.iter().copied().map(f64::from_le_bytes).collect()
}
