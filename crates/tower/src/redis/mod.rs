//! Budgets that several processes share, in Redis or Valkey.
//!
//! [`ledger`] and [`enforcer`] repeat the core's ledger and enforcer as Lua scripts. What every
//! node must learn, such as a freeze, is a [`note`] on a shared *board*. Each node's
//! [`poller`] reads the board, and so also finds out whether Redis is up. On a Cluster each of the
//! [`servers`] is up or down by itself.

mod address;
mod cluster;
mod enforcer;
mod ledger;
mod note;
mod poller;
mod script_call;
mod servers;

use std::borrow::Cow;
use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use botpace_core::{Charge, Counter, Key, LeaseId, LimitId, Rule, Time};
use foldhash::HashMap;
use parking_lot::Mutex;
use redis::{FromRedisValue, RedisError, RedisResult};
use tokio::sync::watch;
use tokio::time::{Instant, sleep};
use tokio_util::task::TaskTracker;

use self::address::{Address, TIMEOUT, in_time};
pub use self::address::{BadRedisUrl, RedisUrl};
pub use self::enforcer::RedisEnforcer;
pub use self::ledger::{Asker, RedisLedger, Reply};
use self::note::BOARD_HEAD;
pub(crate) use self::note::{Note, SharedPenalty};
pub(crate) use self::poller::Subscriber;
use self::script_call::{ScriptCall, Side, line_key, micros};
use self::servers::{Server, Servers, State};
use crate::Clock;

/// How many reports and notes wait for a Redis that is down. The oldest go first.
const LONGEST_BACKLOG: usize = 10_000;
/// A script whose slot is moving is tried again this often, and for this long.
const MOVE_RETRY: Duration = Duration::from_millis(20);
const MOVE_TIMEOUT: Duration = Duration::from_millis(700);

/// One process's connection to Redis, which it keeps up unaided. Clones share it.
///
/// Give it to one [`Pacer`](crate::Pacer::share) or one [`GuardState`](crate::GuardState::share).
#[derive(Clone)]
pub struct Redis(Arc<Shared>);

struct Shared {
    address: Address,
    node: u32,
    clock: Clock,
    on_callers_clock: bool,
    servers: Servers,
    /// How many scripts the pacer or the guard has run. It shows whether the node is idle.
    commands: AtomicU64,
    has_slot_moved: AtomicBool,
    /// The server that last failed, and why.
    last_failure: Mutex<Option<String>>,
    backlog: Mutex<VecDeque<PendingWrite>>,
    unposted: watch::Sender<usize>,
    tasks: TaskTracker,
    /// Every limit seen so far. When two keys turn out to name one chat, each limit must be merged.
    limits: Mutex<HashMap<LimitId, Rule>>,
}

/// What must reach Redis, now or when it is back.
#[derive(Debug)]
enum PendingWrite {
    /// A note's change to its key.
    Apply(Note),
    /// A note to be put on the board.
    Post(Note),
    Run(ScriptCall),
}

impl PendingWrite {
    fn key(&self) -> String {
        match self {
            Self::Apply(note) => note.subject(),
            Self::Post(_) => BOARD_HEAD.to_owned(),
            Self::Run(script) => script.key().to_owned(),
        }
    }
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

    /// A connection that counts by the times that it is given, not by Redis's, to replay traffic.
    ///
    /// # Errors
    /// If Redis cannot be reached. It is not tried again.
    pub async fn on_callers_clock(url: RedisUrl) -> Result<Self, Unreachable> {
        let redis = Self::start(Address { url, authorities: None }, true);
        redis.connect_once().await.map_err(|_| Unreachable)?;
        Ok(redis)
    }

    /// Whether calls are being counted in Redis. On a Cluster that takes every master.
    pub fn is_up(&self) -> bool {
        self.0.servers.all().iter().all(|server| server.is_up())
    }

    /// Whether some calls are counted in Redis, as when a Cluster has lost only some masters.
    pub fn is_partly_up(&self) -> bool {
        self.0.servers.all().iter().any(|server| server.is_up())
    }

    /// Returns once the first attempt to connect has ended, either way.
    pub async fn tried(&self) {
        self.0.servers.tried().await;
    }

    /// The server that has all of a bot's keys.
    pub(crate) fn server_of(&self, bot: Key) -> Arc<Server> {
        self.0.servers.of(|| line_key(bot))
    }

    pub(crate) fn server_of_guards(&self) -> Arc<Server> {
        self.0.servers.of(|| "{guard}")
    }

    /// Tells the other nodes. [`Redis::posted`] waits for it from now on.
    pub(crate) fn post(&self, note: Note) -> impl Future<Output = ()> + use<> {
        let redis = self.clone();
        redis.0.unposted.send_modify(|count| *count += 1);
        async move {
            let applied = redis.apply(&note).await;
            if applied.is_err() {
                redis.defer(PendingWrite::Apply(note.clone()));
            }
            if applied != Ok(false) {
                redis.deliver(PendingWrite::Post(note)).await;
            }
            redis.0.unposted.send_modify(|count| *count -= 1);
        }
    }

    /// Removes a guard's counter, and leaves no note of that.
    pub(crate) fn remove_counter(&self, counter: Counter) {
        let redis = self.clone();
        let write = PendingWrite::Apply(Note::Pardoned(counter));
        self.spawn(async move { redis.deliver(write).await });
    }

    /// Returns once each note so far is on the board or in the backlog, or after a timeout.
    pub(crate) async fn posted(&self) {
        let mut unposted = self.0.unposted.subscribe();
        _ = tokio::time::timeout(TIMEOUT, unposted.wait_for(|count| *count == 0)).await;
    }

    pub(crate) fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.0.tasks.spawn(task);
    }

    /// Returns once nothing is on its way to Redis, or after a timeout.
    pub(crate) async fn flush(&self) {
        self.0.tasks.close();
        _ = tokio::time::timeout(TIMEOUT, self.0.tasks.wait()).await;
    }

    fn start(address: Address, on_callers_clock: bool) -> Self {
        Self(Arc::new(Shared {
            address,
            node: fastrand::u32(..),
            clock: Clock::start(),
            on_callers_clock,
            servers: Servers::new(),
            commands: AtomicU64::new(0),
            has_slot_moved: AtomicBool::new(false),
            last_failure: Mutex::default(),
            backlog: Mutex::default(),
            unposted: watch::Sender::new(0),
            tasks: TaskTracker::new(),
            limits: Mutex::default(),
        }))
    }

    fn is_cluster(&self) -> bool {
        !self.0.address.cluster_hosts().is_empty()
    }

    async fn connect_once(&self) -> RedisResult<()> {
        let (address, servers) = (&self.0.address, &self.0.servers);
        if self.is_cluster() {
            servers.assign(self.cluster_slots().await?);
        }
        for server in servers.all() {
            server.set(State::Up(address.connect(&self.host_of(&server).await?).await?));
        }
        Ok(())
    }

    async fn host_of(&self, server: &Server) -> RedisResult<String> {
        match &server.host {
            Some(host) => Ok(host.clone()),
            None => self.0.address.locate().await,
        }
    }

    /// Starts an operation on meters. The three numbers in `more` depend on the operation.
    fn script(
        &self,
        side: Side,
        operation: &str,
        lease: LeaseId,
        now: Time,
        more: [f64; 3],
    ) -> ScriptCall {
        // A clock of 0 makes the script read Redis's own.
        let clock = if self.0.on_callers_clock { micros(now.since(Time::EPOCH)) } else { 0.0 };
        ScriptCall::on_meters(side, operation, lease, [clock, more[0], more[1], more[2]])
    }

    fn remember_limits(&self, charges: impl IntoIterator<Item = Charge>) {
        self.0.limits.lock().extend(charges.into_iter().map(|it| (it.counter.limit, it.rule)));
    }

    /// Moves what `from` has spent to `into`, on every limit. `None` if no limit is known yet.
    fn merge_script(&self, side: Side, from: Key, into: Key, now: Time) -> Option<ScriptCall> {
        let mut script = self.script(side, "merge", LeaseId(0), now, [0.0; 3]);
        let limits = self.0.limits.lock();
        for key in [from, into] {
            for (limit, rule) in &*limits {
                script.charge(side, &Charge::new(*limit, key, *rule, 0), [0.0; 2]);
            }
        }
        (!limits.is_empty()).then_some(script)
    }

    /// Runs a script. Returns its reply, and the time from which the waits in the reply count. That
    /// is when the reply arrived, since Redis cannot have made it later.
    async fn ask<T: FromRedisValue>(
        &self,
        script: &ScriptCall,
        now: Time,
    ) -> Result<(T, Time), Unreachable> {
        let started = Instant::now();
        let reply = self.run(script).await?;
        // This process was stopped meanwhile, so a grant may have run out.
        if started.elapsed() > 2 * TIMEOUT {
            return Err(Unreachable);
        }
        Ok((reply, if self.0.on_callers_clock { now } else { now + started.elapsed() }))
    }

    /// Makes a write now, or leaves it in the backlog if Redis does not answer.
    async fn deliver(&self, write: PendingWrite) {
        let Some(script) = self.script_of(&write) else { return };
        if self.run::<()>(&script).await.is_err() {
            self.defer(write);
        }
    }

    /// Makes a note's change to its key, and tells whether that changed anything.
    async fn apply(&self, note: &Note) -> Result<bool, Unreachable> {
        match note.key_script(self.0.node, self.0.clock.now()) {
            Some(script) => self.run(&script).await,
            None => Ok(true),
        }
    }

    fn defer(&self, write: PendingWrite) {
        let mut backlog = self.0.backlog.lock();
        if backlog.len() >= LONGEST_BACKLOG {
            backlog.pop_front();
        }
        backlog.push_back(write);
    }

    /// A note's script is made anew each time, because it says how long the note has left.
    fn script_of<'e>(&self, write: &'e PendingWrite) -> Option<Cow<'e, ScriptCall>> {
        let (author, now) = (self.0.node, self.0.clock.now());
        match write {
            PendingWrite::Apply(note) => note.key_script(author, now).map(Cow::Owned),
            PendingWrite::Post(note) => Some(Cow::Owned(note.board_script("post", author, now))),
            PendingWrite::Run(script) => Some(Cow::Borrowed(script)),
        }
    }

    /// Runs a script on the server that has its keys. A failure marks only that server as down.
    async fn run<T: FromRedisValue>(&self, script: &ScriptCall) -> Result<T, Unreachable> {
        self.0.commands.fetch_add(1, Ordering::Relaxed);
        let (servers, started) = (&self.0.servers, Instant::now());
        let mut server = servers.of(|| script.key());
        loop {
            let mut link = server.link().ok_or(Unreachable)?;
            let error = match in_time(script.run(&mut link)).await {
                Ok(reply) => return Ok(reply),
                Err(error) => error,
            };
            if !self.flag_if_slot_moved(&error) {
                if server.is_up() {
                    self.give_up(&server, &error);
                }
                return Err(Unreachable);
            } else if started.elapsed() >= MOVE_TIMEOUT {
                tracing::warn!(
                    "a Cluster slot is being moved, and its calls cannot be counted meanwhile"
                );
                return Err(Unreachable);
            }
            sleep(MOVE_RETRY).await;
            let moved_to = error.redirect_node().filter(|_| error.code() == Some("MOVED"));
            let named = moved_to.and_then(|(host, _)| servers.at(host));
            server = named.unwrap_or_else(|| servers.of(|| script.key()));
        }
    }

    /// Whether an error only shows that a slot is moving. The slots are then asked for again.
    fn flag_if_slot_moved(&self, error: &RedisError) -> bool {
        let is_moving = self.is_cluster() && cluster::is_slot_moving(error);
        self.0.has_slot_moved.fetch_or(is_moving, Ordering::Relaxed);
        is_moving
    }

    fn give_up(&self, server: &Server, error: &RedisError) {
        let hosts = server.host.clone().unwrap_or_else(|| format!("{:?}", self.0.address.url));
        *self.0.last_failure.lock() = Some(format!("{hosts}: {error}"));
        if server.go_down() {
            tracing::error!(%error, %hosts, "cannot use Redis");
        }
    }
}

impl std::fmt::Debug for Redis {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Redis").field(&self.0.address.url).finish()
    }
}
