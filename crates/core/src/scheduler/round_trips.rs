use std::time::Duration;

/// Cold round trips are slow, so the fastest of the first few overstates the network's delay.
const WARM_UP: u32 = 30;

/// The fastest round trip seen to one upstream.
///
/// A response took some time to come back, and the next call takes some time to get there. The
/// two together are at least the fastest round trip, so a window may start that much before the
/// response. A fifth is kept back, because a faster trip may yet come.
#[derive(Debug)]
pub(super) struct RoundTrips {
    fastest: Duration,
    seen: u32,
}

impl Default for RoundTrips {
    fn default() -> Self {
        Self { fastest: Duration::MAX, seen: 0 }
    }
}

impl RoundTrips {
    pub(super) fn observe(&mut self, round_trip: Duration) {
        self.fastest = self.fastest.min(round_trip);
        self.seen = self.seen.saturating_add(1);
    }

    pub(super) fn credit(&self) -> Duration {
        if self.seen > WARM_UP { self.credit_once_warm() } else { Duration::ZERO }
    }

    /// What the credit would be if enough round trips had been seen.
    pub(super) fn credit_once_warm(&self) -> Duration {
        self.fastest / 5 * 4
    }
}
