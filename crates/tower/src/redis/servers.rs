//! Which server has a key, and whether that server is up.
//!
//! Each master of a Cluster has its own connection and state, so that the loss of one stops only
//! the bots on it. The `redis` crate's Cluster client would not do: it holds back all commands
//! while it looks for a lost master, and it needs every master to load a script.

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use botpace_core::BRIEF;
use parking_lot::{Mutex, RwLock};
use tokio::sync::watch;
use tokio::time::Instant;

use super::address::Link;

/// How long a node waits when Redis goes or comes back, so that the calls which it could not count
/// leave every window up to this long.
pub(super) const DRAIN_TIME: Duration = BRIEF;
const SLOTS: u16 = 16_384;

/// Slots, and the host of their master.
pub(super) type SlotRange = (RangeInclusive<u16>, String);

pub(super) struct Servers {
    /// Empty unless it is a Cluster.
    masters: RwLock<Vec<(RangeInclusive<u16>, Arc<Server>)>>,
    /// The only server. On a Cluster it stands for the slots with no known master, and is never up.
    pub(super) default: Arc<Server>,
    changes: watch::Sender<()>,
}

pub(crate) struct Server {
    /// A Cluster's master has one. Any other server is found through the URL.
    pub(super) host: Option<String>,
    state: Mutex<State>,
    changes: watch::Sender<()>,
}

pub(super) enum State {
    Starting,
    Up(Link),
    Down(Instant),
    /// It answers again, but is not used until the calls sent without it have left their windows.
    Returning,
}

impl Servers {
    pub(super) fn new() -> Self {
        let changes = watch::Sender::new(());
        let default =
            Server { host: None, state: State::Starting.into(), changes: changes.clone() };
        Self { masters: RwLock::default(), default: default.into(), changes }
    }

    /// The server that has a key. The key is built only on a Cluster, since no other needs it.
    pub(super) fn of<K: AsRef<str>>(&self, key: impl FnOnce() -> K) -> Arc<Server> {
        let masters = self.masters.read();
        let slot = (!masters.is_empty()).then(|| slot_of(key().as_ref()));
        let master = slot.and_then(|slot| masters.iter().find(|(slots, _)| slots.contains(&slot)));
        master.map_or(&self.default, |(_, server)| server).clone()
    }

    pub(super) fn at(&self, host: &str) -> Option<Arc<Server>> {
        self.all().into_iter().find(|server| server.host.as_deref() == Some(host))
    }

    pub(super) fn all(&self) -> Vec<Arc<Server>> {
        let mut all: Vec<_> = self.masters.read().iter().map(|(_, it)| it.clone()).collect();
        all.sort_by(|a, b| a.host.cmp(&b.host));
        all.dedup_by(|a, b| a.host == b.host);
        if all.is_empty() { vec![self.default.clone()] } else { all }
    }

    /// Takes on a Cluster's slots, and tells which of its masters are new.
    pub(super) fn assign(&self, ranges: Vec<SlotRange>) -> Vec<Arc<Server>> {
        let is_first = self.masters.read().is_empty() && self.default.is_starting();
        let mut new = Vec::<Arc<Server>>::new();
        let masters = ranges.into_iter().map(|(slots, host)| {
            let just_added = new.iter().find(|it| it.host.as_ref() == Some(&host)).cloned();
            let server = just_added.or_else(|| self.at(&host)).unwrap_or_else(|| {
                // A replica that has taken over may lack the last second of charges.
                let state = if is_first { State::Starting } else { State::Down(Instant::now()) };
                let changes = self.changes.clone();
                let server = Arc::new(Server { host: Some(host), state: state.into(), changes });
                new.push(server.clone());
                server
            });
            (slots, server)
        });
        let masters = masters.collect();
        *self.masters.write() = masters;
        self.default.go_down();
        new
    }

    /// Returns once the first attempt to connect to each has ended.
    pub(super) async fn tried(&self) {
        let mut changes = self.changes.subscribe();
        while self.all().iter().any(|server| server.is_starting()) {
            _ = changes.changed().await;
        }
    }
}

impl Server {
    pub(crate) fn is_up(&self) -> bool {
        matches!(*self.state.lock(), State::Up(_))
    }

    /// Whether it has been down for so long that what all nodes spent through it has run out.
    pub(crate) fn is_long_down(&self) -> bool {
        matches!(*self.state.lock(), State::Down(since) if since.elapsed() >= DRAIN_TIME)
    }

    pub(super) fn is_starting(&self) -> bool {
        matches!(*self.state.lock(), State::Starting)
    }

    pub(super) fn link(&self) -> Option<Link> {
        if let State::Up(link) = &*self.state.lock() { Some(link.clone()) } else { None }
    }

    pub(super) fn set(&self, state: State) {
        *self.state.lock() = state;
        self.changes.send_replace(());
    }

    /// Marks the server as down. Returns false if it already was.
    pub(super) fn go_down(&self) -> bool {
        let is_news = !matches!(*self.state.lock(), State::Down(_));
        if is_news {
            self.set(State::Down(Instant::now()));
        }
        is_news
    }
}

/// Every key of botpace has a hash tag, which alone settles its slot.
fn slot_of(key: &str) -> u16 {
    let tag = key.split(['{', '}']).nth(1).unwrap_or(key);
    crc16::State::<crc16::XMODEM>::calculate(tag.as_bytes()) % SLOTS
}
