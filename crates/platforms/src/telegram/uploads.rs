//! Telegram's public server spaces out a bot's uploads that have exactly the same size.

use std::time::Duration;

use botpace_core::{Key, Time};
use botpace_profile::{Delay, ImitatedCall};

use crate::expiring::Expiring;

const LARGEST_UNSPACED: u64 = 100_000;
/// The gap between two uploads is a second for each 10 MB, within these bounds.
const GAP_PER_BYTE: Duration = Duration::from_nanos(100);
const SHORTEST_GAP: Duration = Duration::from_millis(200);
const LONGEST_GAP: Duration = Duration::from_millis(900);
/// After a quiet time, this much of the spacing is forgiven.
const CREDIT: Duration = Duration::from_secs(1);
/// An upload that would wait longer is refused, after `REFUSED_AFTER`.
const LONGEST_BACKLOG: Duration = Duration::from_secs(5);
const REFUSED_AFTER: Duration = Duration::from_secs(3);
const RETRY_AFTER: Duration = Duration::from_secs(60);

/// When the latest upload of each bot and size gets its turn, plus `CREDIT`.
#[derive(Debug, Default)]
pub(super) struct Uploads(Expiring<(Key, u64), Time>);

impl Uploads {
    pub(super) fn delay(&mut self, request: &ImitatedCall<'_>) -> Delay {
        let ImitatedCall { call, fields, now, .. } = *request;
        let mut delay = Delay::default();
        let size: u64 = fields.files().iter().map(|file| file.size).sum();
        if size <= LARGEST_UNSPACED {
            return delay;
        }
        let key = (call.bot(), size);
        let latest = self.0.get(&key, now).copied();
        if latest.is_some_and(|latest| latest > now + CREDIT + LONGEST_BACKLOG) {
            delay.time = REFUSED_AFTER;
            delay.refusal = Some(call.refusal(RETRY_AFTER, None, now));
            return delay;
        }
        let gap = GAP_PER_BYTE * u32::try_from(size).unwrap_or(u32::MAX);
        let turn = latest.map_or(now, |it| now.max(it + gap.clamp(SHORTEST_GAP, LONGEST_GAP)));
        self.0.insert(key, turn, turn + LONGEST_GAP, now);
        delay.time = turn.since(now + CREDIT);
        delay
    }
}
