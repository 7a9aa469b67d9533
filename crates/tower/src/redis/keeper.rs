//! Keeps a node connected, and reads the board to it.

use std::convert::Infallible;
use std::io;
use std::time::Duration;

use redis::RedisResult;
use tokio::time::{Instant, sleep};

use super::address::{Link, PATIENCE};
use super::note::{Note, Posting, board_order};
use super::{QUIET, Redis, RedisEnforcer, State, within};

const READ_EVERY: Duration = Duration::from_millis(200);
const LOCATE_EVERY: Duration = Duration::from_secs(1);

/// A pacer or a warden, to its keeper.
pub(crate) trait Member: Send + Sync + 'static {
    /// Whether it is still in use.
    fn is_alive(&self) -> bool;
    fn adopt(&self, note: Note);
    /// What a Redis that has lost its data should be told.
    fn known(&self) -> Vec<Note>;
    /// The penalties that it knows must be counted again too.
    fn write_back(&self, _: &RedisEnforcer) {}
}

struct Keeper<M> {
    redis: Redis,
    member: M,
    /// It changes when Redis loses its data.
    epoch: String,
    last_read: u64,
}

impl Redis {
    /// Connects, and stays connected for as long as the member lives.
    pub(crate) fn keep(&self, member: impl Member) {
        let mut keeper = Keeper { redis: self.clone(), member, epoch: String::new(), last_read: 0 };
        tokio::spawn(async move {
            while keeper.member.is_alive() {
                let Err(error) = keeper.attend().await;
                if keeper.member.is_alive() {
                    keeper.redis.give_up(&error);
                }
                sleep(READ_EVERY).await;
            }
        });
    }
}

impl<M: Member> Keeper<M> {
    /// The life of one connection.
    async fn attend(&mut self) -> RedisResult<Infallible> {
        let redis = self.redis.clone();
        let (address, state) = (&redis.0.address, &redis.0.state);
        let host = address.locate().await?;
        let mut link = within(2 * PATIENCE, address.connect(&host)).await?;
        // After a failover the board may have gone back a little, so all of it is read again.
        self.last_read = 0;
        self.catch_up(&mut link).await?;
        self.read(&mut link).await?;
        for note in self.member.known() {
            within(
                PATIENCE,
                note.post(&mut link, Posting::Again, redis.0.node, redis.0.clock.now()),
            )
            .await?;
        }
        if !matches!(*state.borrow(), State::Starting) {
            state.send_replace(State::Returning);
            sleep(QUIET).await;
            self.read(&mut link).await?;
        }
        self.member.write_back(&RedisEnforcer::new(redis.clone()));
        self.catch_up(&mut link).await?;
        state.send_replace(State::Up(link.clone()));
        tracing::info!(host, "counting in Redis");

        let mut located = Instant::now();
        while redis.is_up() && self.member.is_alive() {
            sleep(READ_EVERY).await;
            self.catch_up(&mut link).await?;
            if self.read(&mut link).await? {
                return Err(io::Error::other("it has lost its data").into());
            }
            if located.elapsed() >= LOCATE_EVERY {
                located = Instant::now();
                // A master is still the master while its Sentinels are away.
                if address.locate().await.is_ok_and(|named| named != host) {
                    return Err(io::Error::other("Sentinel has named another master").into());
                }
            }
        }
        Err(io::Error::from(io::ErrorKind::ConnectionAborted).into())
    }

    async fn catch_up(&self, link: &mut Link) -> RedisResult<()> {
        let backlog = &self.redis.0.backlog;
        loop {
            let Some(errand) = backlog.lock().pop_front() else { return Ok(()) };
            if let Err(error) = self.redis.run(&errand, link).await {
                // One that Redis itself turns down would stand in the way for good.
                if error.is_io_error() {
                    backlog.lock().push_front(errand);
                }
                return Err(error);
            }
        }
    }

    /// Reads the new notes, and tells whether the board is a new one.
    async fn read(&mut self, link: &mut Link) -> RedisResult<bool> {
        let mut is_new = false;
        loop {
            let (after, proposal) = (self.last_read.to_string(), fastrand::u64(..).to_string());
            let order = board_order(&["read", &self.epoch, &after, &proposal]);
            let (epoch, notes): (String, Vec<(u64, u64, Vec<u8>)>) =
                within(PATIENCE, order.run(link)).await?;
            if epoch != self.epoch {
                (self.epoch, self.last_read, is_new) = (epoch, 0, true);
            }
            let (now, was_read) = (self.redis.0.clock.now(), self.last_read);
            for (number, left, text) in notes {
                self.last_read = number;
                if let Some((author, note)) = Note::read(&text, now + Duration::from_millis(left))
                    && author != self.redis.0.node
                {
                    self.member.adopt(note);
                }
            }
            if self.last_read - was_read < FULL_PAGE {
                return Ok(is_new);
            }
        }
    }
}

/// As in `board.lua`.
const FULL_PAGE: u64 = 500;
