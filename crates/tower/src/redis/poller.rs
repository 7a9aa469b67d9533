//! Keeps a node connected to each server, and passes the notes on the board to it.

use std::convert::Infallible;
use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use redis::RedisResult;
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep};

use super::address::{Link, in_time};
use super::note::{BOARD_HEAD, Note, board_script};
use super::script_call::PREFIX;
use super::servers::{DRAIN_TIME, Server, State};
use super::{Redis, RedisEnforcer, Unreachable};

/// How often a node that is in use looks at the board.
const TICK: Duration = Duration::from_millis(200);
/// A node counts as in use for this long after its last command.
const IN_USE_FOR: Duration = Duration::from_secs(5);
/// Some hosts charge for each command, so an idle node sends under one a second: a look at the
/// board this often, and on a Cluster one probe of some other master in `PROBE_EVERY`.
const IDLE_LOOK_EVERY: Duration = Duration::from_millis(1_500);
const PROBE_EVERY: Duration = Duration::from_secs(5);
/// Reading the board also clears it of old notes, and keeps its keys from expiring.
const READ_AT_LEAST_EVERY: Duration = Duration::from_secs(10 * 60);
const LOCATE_EVERY: Duration = Duration::from_secs(1);
/// As in `board.lua`.
const FULL_PAGE: u64 = 500;

/// A pacer or a guard, which receives the notes of the other nodes.
pub(crate) trait Subscriber: Send + Sync + 'static {
    /// Whether it is still in use.
    fn is_alive(&self) -> bool;
    fn adopt(&self, note: Note);
    /// What a Redis that has lost its data should be told.
    fn known(&self) -> Vec<Note>;
    /// Writes the penalties that it knows back to their counters, in case Redis has lost them.
    fn write_back(&self, _: &RedisEnforcer) {}
}

struct Poller<S> {
    redis: Redis,
    subscriber: S,
    /// All connections share it, because the board can move from one master to another.
    cursor: Mutex<Cursor>,
}

/// How far the board has been read.
#[derive(Default)]
struct Cursor {
    /// It changes when Redis loses its data.
    epoch: String,
    last_read: u64,
    /// The number of the newest note at the last look. That note may have expired unread.
    last_posted: Option<u64>,
    read_at: Option<Instant>,
}

impl Redis {
    /// Tries a write on each server now, which an idle node does not do by itself.
    ///
    /// # Errors
    /// Why a server cannot be used. It names no password.
    pub async fn check(&self) -> Result<(), String> {
        for server in self.0.servers.all() {
            let Some(mut link) = server.link() else {
                return Err(self.0.last_failure.lock().clone().unwrap_or(Unreachable.to_string()));
            };
            self.probe(&server, &mut link).await.map_err(|error| error.to_string())?;
        }
        Ok(())
    }

    /// Checks that a server takes writes. `PING` would not do: a replica answers it too, and so
    /// does a master whose Cluster is down.
    async fn probe(&self, server: &Arc<Server>, link: &mut Link) -> RedisResult<()> {
        let mut keys = (0..u16::MAX).map(|tag| format!("{PREFIX}:{{{tag:x}}}:probe"));
        let Some(key) = keys.find(|key| self.has_key(server, key)) else {
            return Ok(());
        };
        in_time(redis::cmd("PSETEX").arg(key).arg(1).arg("").exec_async(link)).await
    }

    fn has_key(&self, server: &Arc<Server>, key: &str) -> bool {
        Arc::ptr_eq(server, &self.0.servers.of(|| key))
    }

    /// Tells the other nodes of each note, and then `subscriber`. It stops at the first note that
    /// Redis does not take.
    pub(crate) async fn post_or_fail(
        &self,
        subscriber: &impl Subscriber,
        notes: impl IntoIterator<Item = Note>,
    ) -> Result<(), Unreachable> {
        for note in notes.into_iter().collect::<Vec<_>>() {
            self.0.servers.of(|| BOARD_HEAD).link().ok_or(Unreachable)?;
            self.apply(&note).await?;
            self.run::<()>(&note.board_script("post", self.0.node, self.0.clock.now())).await?;
            subscriber.adopt(note);
        }
        Ok(())
    }

    /// Connects, and stays connected for as long as the subscriber lives.
    pub(crate) fn keep(&self, subscriber: impl Subscriber) {
        let poller = Arc::new(Poller { redis: self.clone(), subscriber, cursor: Mutex::default() });
        if self.is_cluster() {
            tokio::spawn(poller.follow_cluster());
        } else {
            tokio::spawn(poller.stay_connected(self.0.servers.default.clone()));
        }
    }
}

impl<S: Subscriber> Poller<S> {
    /// Asks for the slots at the start, while a master is down, and when a slot has moved.
    async fn follow_cluster(self: Arc<Self>) {
        let (redis, servers) = (&self.redis, &self.redis.0.servers);
        let mut asked: Option<Instant> = None;
        while self.subscriber.is_alive() {
            let has_moved = redis.0.has_slot_moved.swap(false, Ordering::Relaxed);
            if has_moved || !redis.is_up() && asked.is_none_or(|at| at.elapsed() >= LOCATE_EVERY) {
                asked = Some(Instant::now());
                match redis.cluster_slots().await {
                    Ok(slots) => {
                        for master in servers.assign(slots) {
                            tokio::spawn(self.clone().stay_connected(master));
                        }
                    }
                    Err(error) => redis.give_up(&servers.default, &error),
                }
            }
            sleep(TICK).await;
        }
    }

    async fn stay_connected(self: Arc<Self>, server: Arc<Server>) {
        while self.is_needed(&server) {
            let Err(error) = self.run_connection(&server).await;
            if self.is_needed(&server) {
                self.redis.give_up(&server, &error);
            }
            sleep(TICK).await;
        }
    }

    fn is_needed(&self, server: &Arc<Server>) -> bool {
        let all = self.redis.0.servers.all();
        self.subscriber.is_alive() && all.iter().any(|it| Arc::ptr_eq(it, server))
    }

    /// Connects to a server, and polls it until the connection fails or is no longer needed.
    async fn run_connection(&self, server: &Arc<Server>) -> RedisResult<Infallible> {
        let (redis, address) = (&self.redis, &self.redis.0.address);
        let host = redis.host_of(server).await?;
        let mut link = address.connect(&host).await?;
        self.take_into_use(server, &mut link).await?;
        tracing::info!(host, "counting in Redis");

        let (mut looked, mut located) = (Instant::now(), Instant::now());
        let (mut commands, mut used) = (redis.0.commands.load(Ordering::Relaxed), None);
        while server.is_up() && self.is_needed(server) {
            sleep(TICK).await;
            self.ignore_slot_move(self.catch_up(server, &mut link).await)?;
            let sent = redis.0.commands.load(Ordering::Relaxed);
            if std::mem::replace(&mut commands, sent) != sent {
                used = Some(Instant::now());
            }
            let has_board = self.redis.has_key(server, BOARD_HEAD);
            let look_every = match used {
                _ if !has_board => PROBE_EVERY * redis.0.servers.all().len() as u32,
                Some(used) if used.elapsed() < IN_USE_FOR => Duration::ZERO,
                _ => IDLE_LOOK_EVERY,
            };
            if looked.elapsed() < look_every {
                continue;
            }
            looked = Instant::now();
            self.ignore_slot_move(match has_board {
                true => self.look_at_board(&mut link).await,
                false => self.redis.probe(server, &mut link).await,
            })?;
            if server.host.is_none() && located.elapsed() >= LOCATE_EVERY {
                located = Instant::now();
                // A master is still the master while its Sentinels are away.
                if address.locate().await.is_ok_and(|named| named != host) {
                    return Err(io::Error::other("Sentinel has named another master").into());
                }
            }
        }
        Err(io::Error::from(io::ErrorKind::ConnectionAborted).into())
    }

    /// Gives a server all that it has missed or lost, and marks it as up.
    async fn take_into_use(&self, server: &Arc<Server>, link: &mut Link) -> RedisResult<()> {
        let redis = &self.redis;
        self.ignore_slot_move(self.redis.probe(server, link).await)?;
        self.ignore_slot_move(self.catch_up(server, link).await)?;
        let has_board = self.redis.has_key(server, BOARD_HEAD);
        if has_board {
            // After a failover the board may have gone back a little, so all of it is read again.
            self.cursor.lock().await.last_read = 0;
            self.read(link).await?;
            for note in self.subscriber.known() {
                let offer = note.board_script("offer", redis.0.node, redis.0.clock.now());
                in_time(offer.run::<()>(link)).await?;
            }
        }
        if !server.is_starting() {
            server.set(State::Returning);
            sleep(DRAIN_TIME).await;
            if has_board {
                self.read(link).await?;
            }
        }
        self.subscriber.write_back(&RedisEnforcer::new(redis.clone()));
        self.ignore_slot_move(self.catch_up(server, link).await)?;
        server.set(State::Up(link.clone()));
        Ok(())
    }

    /// A slot that is moving is no fault of its server.
    fn ignore_slot_move(&self, result: RedisResult<()>) -> RedisResult<()> {
        match result {
            Err(error) if self.redis.flag_if_slot_moved(&error) => Ok(()),
            other => other,
        }
    }

    /// Runs the writes that wait for this server, in their order.
    async fn catch_up(&self, server: &Arc<Server>, link: &mut Link) -> RedisResult<()> {
        let backlog = &self.redis.0.backlog;
        let mut own = {
            let backlog = &mut *backlog.lock();
            let own;
            (own, *backlog) =
                backlog.drain(..).partition(|it| self.redis.has_key(server, &it.key()));
            own
        };
        while let Some(write) = own.pop_front() {
            let Some(script) = self.redis.script_of(&write) else { continue };
            if let Err(error) = in_time(script.run::<()>(link)).await {
                // A write whose script fails is dropped, or it would block the backlog for good.
                if !matches!(error.code(), Some("ERR" | "WRONGTYPE")) {
                    own.push_front(write);
                }
                let backlog = &mut *backlog.lock();
                own.append(backlog);
                *backlog = own;
                return Err(error);
            }
        }
        Ok(())
    }

    /// Asks with one plain command whether the board has changed, and reads it if so.
    async fn look_at_board(&self, link: &mut Link) -> RedisResult<()> {
        let mut ask = redis::cmd("HMGET");
        let head = ask.arg(BOARD_HEAD).arg("epoch").arg("last").query_async(link);
        let (epoch, last_posted): (Option<String>, Option<u64>) = in_time(head).await?;
        let is_current = {
            let cursor = self.cursor.lock().await;
            (epoch.as_ref(), last_posted) == (Some(&cursor.epoch), cursor.last_posted)
                && cursor.read_at.is_some_and(|at| at.elapsed() < READ_AT_LEAST_EVERY)
        };
        if !is_current && self.read(link).await? {
            return Err(io::Error::other("it has lost its data").into());
        }
        self.cursor.lock().await.last_posted = last_posted;
        Ok(())
    }

    /// Reads the new notes, and tells whether the board is a new one.
    async fn read(&self, link: &mut Link) -> RedisResult<bool> {
        let (cursor, mut is_new) = (&mut *self.cursor.lock().await, false);
        cursor.read_at = Some(Instant::now());
        loop {
            let (after, proposal) = (cursor.last_read.to_string(), fastrand::u64(..).to_string());
            let script = board_script(&["read", &cursor.epoch, &after, &proposal]);
            let (epoch, notes): (String, Vec<(u64, u64, Vec<u8>)>) =
                in_time(script.run(link)).await?;
            if epoch != cursor.epoch {
                (cursor.epoch, cursor.last_read, is_new) = (epoch, 0, true);
            }
            let (now, was_read) = (self.redis.0.clock.now(), cursor.last_read);
            for (number, left, text) in notes {
                cursor.last_read = number;
                if let Some((author, note)) = Note::read(&text, now + Duration::from_millis(left))
                    && author != self.redis.0.node
                {
                    self.subscriber.adopt(note);
                }
            }
            if cursor.last_read - was_read < FULL_PAGE {
                return Ok(is_new);
            }
        }
    }
}
