//! Budgets that several processes share, in Redis or Valkey.
//!
//! [`ledger`] and [`enforcer`] are the core's two accounts again, as scripts. What must reach every
//! node is a [`note`] on a board, which each node's [`keeper`] reads, and which shows whether Redis
//! is there.

mod address;
mod enforcer;
mod keeper;
mod ledger;
mod note;
mod order;

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use botpace_core::{Alias, BRIEF, Charge, LeaseId, LimitId, Rule, Time};
use foldhash::HashMap;
use parking_lot::Mutex;
use redis::{FromRedisValue, RedisResult};
use tokio::sync::watch;
use tokio::time::Instant;
use tokio_util::task::TaskTracker;

use self::address::{Address, Link, PATIENCE};
pub use self::address::{BadRedisUrl, RedisUrl};
pub use self::enforcer::RedisEnforcer;
pub(crate) use self::keeper::Member;
pub use self::ledger::{Asker, RedisLedger, Reply};
pub(crate) use self::note::Note;
use self::note::Posting;
use self::order::{Order, Side, micros};
use crate::Clock;

/// How many reports and notes wait for a Redis that is down. The oldest go first.
const LONGEST_BACKLOG: usize = 10_000;
/// What the other nodes spent on limits up to this long is over after it.
const QUIET: Duration = BRIEF;

/// One process's connection to Redis, which it keeps up unaided. Clones share it.
///
/// Give it to one [`Pacer`](crate::Pacer::share) or one [`Warden`](crate::Warden::share).
#[derive(Clone)]
pub struct Redis(Arc<Shared>);

struct Shared {
    address: Address,
    node: u32,
    clock: Clock,
    on_callers_clock: bool,
    state: watch::Sender<State>,
    backlog: Mutex<VecDeque<Errand>>,
    unposted: watch::Sender<usize>,
    tasks: TaskTracker,
    /// The limits met so far, since two names of a chat must be merged on each.
    limits: Mutex<HashMap<LimitId, Rule>>,
}

enum State {
    Starting,
    Up(Link),
    Down(Instant),
    /// It is back, and what was spent without it is running out.
    Returning,
}

/// What must reach Redis, now or when it is back.
#[derive(Debug)]
enum Errand {
    Post(Note),
    Run(Order),
}

/// Redis is down or slow. The log says why.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("Redis does not answer")]
pub struct Unreachable;

impl Redis {
    /// Connects to nothing yet. `authorities` is PEM to trust in place of the system's.
    pub fn new(url: RedisUrl, authorities: Option<Vec<u8>>) -> Self {
        Self::start(Address { url, authorities }, false)
    }

    /// A connection that counts by the times that it is given and not by Redis's, to replay traffic.
    ///
    /// # Errors
    /// If Redis cannot be reached. It is not tried again.
    pub async fn on_callers_clock(url: RedisUrl) -> Result<Self, Unreachable> {
        let redis = Self::start(Address { url, authorities: None }, true);
        let address = &redis.0.address;
        let link = async { address.connect(&address.locate().await?).await };
        redis.0.state.send_replace(State::Up(link.await.map_err(|_| Unreachable)?));
        Ok(redis)
    }

    /// Whether calls are being counted in Redis.
    pub fn is_up(&self) -> bool {
        matches!(*self.0.state.borrow(), State::Up(_))
    }

    /// Returns once the first attempt to connect has ended, either way.
    pub async fn tried(&self) {
        _ = self.0.state.subscribe().wait_for(|it| !matches!(it, State::Starting)).await;
    }

    /// Whether it has been down for so long that what all nodes spent through it has run out.
    pub(crate) fn is_long_down(&self) -> bool {
        matches!(*self.0.state.borrow(), State::Down(since) if since.elapsed() >= QUIET)
    }

    /// Tells the other nodes. [`Redis::posted`] waits for it from now on.
    pub(crate) fn post(&self, note: Note) -> impl Future<Output = ()> + use<> {
        let redis = self.clone();
        redis.0.unposted.send_modify(|count| *count += 1);
        async move {
            redis.deliver(Errand::Post(note)).await;
            redis.0.unposted.send_modify(|count| *count -= 1);
        }
    }

    /// Returns once each note so far is on the board, or waits for Redis to come back.
    pub(crate) async fn posted(&self) {
        let mut unposted = self.0.unposted.subscribe();
        _ = tokio::time::timeout(PATIENCE, unposted.wait_for(|count| *count == 0)).await;
    }

    pub(crate) fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.0.tasks.spawn(task);
    }

    /// Returns once nothing is on its way to Redis, or soon all the same.
    pub(crate) async fn flush(&self) {
        self.0.tasks.close();
        _ = tokio::time::timeout(PATIENCE, self.0.tasks.wait()).await;
    }

    fn start(address: Address, on_callers_clock: bool) -> Self {
        Self(Arc::new(Shared {
            address,
            node: fastrand::u32(..),
            clock: Clock::start(),
            on_callers_clock,
            state: watch::Sender::new(State::Starting),
            backlog: Mutex::default(),
            unposted: watch::Sender::new(0),
            tasks: TaskTracker::new(),
            limits: Mutex::default(),
        }))
    }

    fn order(
        &self,
        side: Side,
        operation: &str,
        lease: LeaseId,
        now: Time,
        more: [f64; 3],
    ) -> Order {
        let clock = if self.0.on_callers_clock { micros(now.since(Time::EPOCH)) } else { 0.0 };
        Order::on_meters(side, operation, lease, [clock, more[0], more[1], more[2]])
    }

    fn meet(&self, charges: impl IntoIterator<Item = Charge>) {
        self.0.limits.lock().extend(charges.into_iter().map(|it| (it.counter.limit, it.rule)));
    }

    fn merger(&self, side: Side, Alias { from, into, .. }: Alias, now: Time) -> Option<Order> {
        let mut order = self.order(side, "merge", LeaseId(0), now, [0.0; 3]);
        let limits = self.0.limits.lock();
        for key in [from, into] {
            for (limit, rule) in &*limits {
                order.charge(side, &Charge::new(*limit, key, *rule, 0), [0.0; 2]);
            }
        }
        (!limits.is_empty()).then_some(order)
    }

    /// The reply, and the moment from which its waits count: the latest at which it can have been made.
    async fn ask<T: FromRedisValue>(
        &self,
        order: &Order,
        now: Time,
    ) -> Result<(T, Time), Unreachable> {
        let (mut link, started) = (self.link()?, Instant::now());
        let reply = self.check(within(PATIENCE, order.run(&mut link)).await)?;
        // This process was stopped meanwhile, so a grant may have run out.
        if started.elapsed() > 2 * PATIENCE {
            return Err(Unreachable);
        }
        Ok((reply, if self.0.on_callers_clock { now } else { now + started.elapsed() }))
    }

    async fn deliver(&self, errand: Errand) {
        let attempt = async { self.check(self.run(&errand, &mut self.link()?).await) };
        if attempt.await.is_err() {
            self.defer(errand);
        }
    }

    fn defer(&self, errand: Errand) {
        let mut backlog = self.0.backlog.lock();
        if backlog.len() >= LONGEST_BACKLOG {
            backlog.pop_front();
        }
        backlog.push_back(errand);
    }

    async fn run(&self, errand: &Errand, link: &mut Link) -> RedisResult<()> {
        match errand {
            Errand::Run(order) => within(PATIENCE, order.run(link)).await,
            Errand::Post(note) => {
                let posting =
                    note.clone().post(link, Posting::News, self.0.node, self.0.clock.now());
                within(PATIENCE, posting).await
            }
        }
    }

    fn link(&self) -> Result<Link, Unreachable> {
        match &*self.0.state.borrow() {
            State::Up(link) => Ok(link.clone()),
            _ => Err(Unreachable),
        }
    }

    fn check<T>(&self, result: RedisResult<T>) -> Result<T, Unreachable> {
        result.map_err(|error| {
            if self.is_up() {
                self.give_up(&error);
            }
            Unreachable
        })
    }

    fn give_up(&self, error: &redis::RedisError) {
        self.0.state.send_if_modified(|state| {
            let is_news = !matches!(state, State::Down(_));
            if is_news {
                tracing::error!(%error, hosts = ?self.0.address.url, "cannot use Redis");
                *state = State::Down(Instant::now());
            }
            is_news
        });
    }
}

impl std::fmt::Debug for Redis {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Redis").field(&self.0.address.url).finish()
    }
}

async fn within<T>(limit: Duration, work: impl Future<Output = RedisResult<T>>) -> RedisResult<T> {
    tokio::time::timeout(limit, work).await.map_err(io::Error::from)?
}
