//! A listener's open connections. When room is short, those whose clients have stalled are closed.

use std::time::Duration;

use tokio::task::AbortHandle;
use tokio::time::{Interval, MissedTickBehavior, interval};
use tokio_util::task::TaskTracker;

use super::state::ConnectionState;

const CLOSE_STALLED_EVERY: Duration = Duration::from_millis(250);
/// A client that means to call has sent its request by then, even from far away.
const LONGEST_STALL: Duration = Duration::from_secs(2);

pub(super) struct OpenConnections {
    cap: usize,
    open: TaskTracker,
    /// Connections that have ended are removed in batches, so up to half of these may be gone.
    members: Vec<(AbortHandle, ConnectionState)>,
    turns: Interval,
}

impl OpenConnections {
    pub(super) fn new(cap: usize) -> Self {
        let mut turns = interval(CLOSE_STALLED_EVERY);
        turns.set_missed_tick_behavior(MissedTickBehavior::Delay);
        Self { cap, open: TaskTracker::new(), members: Vec::new(), turns }
    }

    pub(super) fn has_room(&self) -> bool {
        self.open.len() < self.cap
    }

    /// Stalled connections are closed before the cap is reached, so that a new client always finds
    /// room.
    pub(super) fn is_nearly_full(&self) -> bool {
        self.open.len() >= self.cap - self.cap / 8
    }

    pub(super) fn admit(
        &mut self,
        state: ConnectionState,
        connection: impl Future<Output = ()> + Send + 'static,
    ) {
        if self.members.len() > 2 * self.open.len() {
            self.members.retain(|(task, _)| !task.is_finished());
        }
        self.members.push((self.open.spawn(connection).abort_handle(), state));
    }

    /// Closes the stalled connections, when the next turn for that comes.
    pub(super) async fn close_stalled(&mut self) {
        self.turns.tick().await;
        let stalled =
            self.members.extract_if(.., |(_, state)| state.stalled_for() >= LONGEST_STALL);
        stalled.for_each(|(task, _)| task.abort());
    }

    pub(super) async fn wait(self) {
        self.open.close();
        self.open.wait().await;
    }
}
