//! The bots that share one lock, and how many of them are followed.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use botpace_core::{Key, Outcome, Time};
use botpace_profile::Profile;
use botpace_tower::{CallEvent, Fate};
use foldhash::HashMap;
use http::StatusCode;

use super::bot::Bot;
use super::chats::Chats;
use super::failures::Failure;
use super::series::Series;
use super::unsaved::{Batch, LoggedCall, Minutes, UnsavedBot};
use super::{Counts, TokenCheck};

const MOST_ACCEPTED: usize = 1_024;
/// Tokens that the platform has never accepted have room of their own, so that forged ones cannot
/// push out real bots. The oldest gives way.
const MOST_UNACCEPTED: usize = 64;
const FORGOTTEN: Duration = Duration::from_secs(24 * 60 * 60);
/// A token that fails and is then silent has usually been replaced, and must not alarm for a day.
const FAILING_FORGOTTEN: Duration = Duration::from_secs(60 * 60);
/// When the table is full, a bot that has been quiet for this long makes room.
const QUIET: Duration = Duration::from_secs(15 * 60);
const SWEEP_EVERY: Duration = Duration::from_secs(60);
/// How many calls are logged between two writes: of one bot, and of all. Past the second, each bot
/// still has a few, so that noisy ones do not take all the room.
const LOGGED_PER_BOT: usize = 1_000;
const LOGGED_PER_SHARD: usize = 2_000;
const LOGGED_IN_ANY_CASE: usize = 5;

#[derive(Default)]
pub(super) struct Shard {
    pub(super) bots: HashMap<Key, Bot>,
    pub(super) chats: Chats,
    /// Of all its bots, also those that are not followed.
    pub(super) series: Series,
    /// How often a bot was dropped or not followed, and a call left out of the log, for lack of room.
    pub(super) dropped_bots: u64,
    pub(super) unlisted_calls: u64,
    /// The oldest first.
    unaccepted: VecDeque<Key>,
    swept: Time,
    unsaved_minutes: Minutes,
    /// What bots that are no longer followed have left to be saved.
    unsaved_of_dropped: Vec<UnsavedBot>,
    unsaved_calls: usize,
}

impl Shard {
    /// `name` is the bot's in the config.
    pub(super) fn add(
        &mut self,
        event: &CallEvent<'_>,
        profile: &Arc<Profile>,
        failure: Option<Failure>,
        name: Option<&str>,
    ) {
        let (key, counts) = (event.call.bot(), Counts::of(event));
        self.sweep(event.at);
        self.series.add(event.at, counts);
        let has_room = self.bots.len() - self.unaccepted.len() < MOST_ACCEPTED;
        let is_wanted = LoggedCall::is_wanted(event);
        if !has_room && !is_wanted && !self.bots.contains_key(&key) {
            // It could take only the place of a bot that is in trouble.
            self.dropped_bots += 1;
            return self.unsaved_minutes.add(event, counts, false);
        }
        let mut is_new = false;
        let bot = self.bots.entry(key).or_insert_with(|| {
            is_new = true;
            Bot::new(event, name)
        });
        bot.add(event, counts, failure);

        let logged = bot.unsaved_calls.len();
        let most =
            if self.unsaved_calls < LOGGED_PER_SHARD { LOGGED_PER_BOT } else { LOGGED_IN_ANY_CASE };
        let fits = logged < most;
        if is_wanted && fits {
            bot.unsaved_calls.push(LoggedCall::of(event, failure));
            self.unsaved_calls += 1;
        }
        let is_unlisted = is_wanted && !fits;
        self.unlisted_calls += u64::from(is_unlisted);
        bot.unsaved_minutes.add(event, counts, is_unlisted);
        self.unsaved_minutes.add(event, counts, is_unlisted);

        // A guard that only decides hears no answer, so any token may be real. It is followed at once,
        // but the history takes it for real only when it comes again.
        let is_unheard =
            event.caller.is_some() && matches!(event.fate, Fate::Attempted { status: None, .. });
        bot.is_in_doubt = is_unheard && is_new;
        if !bot.is_accepted && has_room && shows_token_is_real(event.fate) {
            bot.is_accepted = true;
            self.unaccepted.retain(|other| *other != key);
        }
        if bot.is_accepted {
            self.chats.add(event, profile);
        } else if is_new && event.head.extensions.get::<TokenCheck>().is_some() {
            // A token that was mistyped in a form has no health to follow. Its call is still logged.
            self.drop_bot(key);
        } else if is_new {
            self.unaccepted.push_back(key);
            if self.unaccepted.len() > MOST_UNACCEPTED
                && let Some(oldest) = self.unaccepted.pop_front()
            {
                self.drop_bot(oldest);
                self.dropped_bots += 1;
            }
        }
    }

    pub(super) fn has_unsaved(&self) -> bool {
        !self.unsaved_minutes.0.is_empty()
    }

    pub(super) fn has_unsaved_calls(&self) -> bool {
        self.unsaved_calls > 0
    }

    pub(super) fn take_unsaved(&mut self, batch: &mut Batch) {
        if self.has_unsaved() {
            batch.totals.append(&mut self.unsaved_minutes.0);
            batch.bots.append(&mut self.unsaved_of_dropped);
            batch.bots.extend(self.bots.values_mut().filter_map(Bot::take_unsaved));
            self.unsaved_calls = 0;
        }
    }

    fn drop_bot(&mut self, key: Key) {
        let Some(unsaved) = self.bots.remove(&key).and_then(|mut bot| bot.take_unsaved()) else {
            return;
        };
        if self.unsaved_of_dropped.len() < MOST_UNACCEPTED {
            return self.unsaved_of_dropped.push(unsaved);
        }
        self.unsaved_calls -= unsaved.calls.len();
        self.unlisted_calls += unsaved.calls.len() as u64;
        if let Some(minute) = self.unsaved_minutes.0.last_mut() {
            minute.unlisted = minute.unlisted.saturating_add(unsaved.calls.len() as u32);
        }
    }

    /// Forgets the bots that have been silent for long.
    pub(super) fn sweep(&mut self, now: Time) {
        if now < self.swept + SWEEP_EVERY {
            return;
        }
        let is_full = self.bots.len() - self.unaccepted.len() >= MOST_ACCEPTED;
        self.bots.retain(|_, bot| {
            let quiet_for = now.since(bot.seen);
            let is_in_use = || bot.is_accepted && !bot.is_failing(now);
            quiet_for < QUIET
                || !is_full
                    && (quiet_for < FAILING_FORGOTTEN || quiet_for < FORGOTTEN && is_in_use())
        });
        self.unaccepted.retain(|key| self.bots.contains_key(key));
        self.swept = now;
    }
}

fn shows_token_is_real(fate: Fate<'_>) -> bool {
    matches!(
        fate,
        Fate::Attempted { outcome: Outcome::Answered | Outcome::Paused(_), .. }
            | Fate::Attempted { status: Some(StatusCode::FORBIDDEN), .. }
    )
}
