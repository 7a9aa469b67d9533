//! Decides which call goes next.
//!
//! A call is accepted in [`admission`], and goes at once if nothing is in its way. Otherwise it
//! waits in its chat's queue, a [`line`](mod@line). At the head of the line it asks the ledger for
//! its slots in [`asking`]. If a limit is spent or a freeze covers it, it waits in a second queue,
//! the [gate](gates) of that limit or freeze. Every attempt ends in [`flight`].
//!
//! On the way [`terms`] picks its lane and whether it may burst, [`edits`] may replace it with a
//! newer edit, [`gauges`] follows the limits that responses show, [`margins`] frees its slot when
//! its answer is slow, and [`learning`] tightens limits after refusals.

mod action;
mod admission;
mod aliases;
mod asking;
mod call;
mod edits;
mod flight;
mod freezes;
mod gates;
mod gauge_levels;
mod gauges;
mod guesses;
mod inspect;
mod lane_turns;
mod learning;
mod lessons;
mod line;
mod margins;
mod pending_edits;
mod refusal_runs;
mod retry;
mod round_trips;
mod shared_ledger;
mod surges;
mod terms;
mod waiting;

use std::collections::VecDeque;
use std::time::Duration;

use fastrand::Rng;
use foldhash::HashMap;

pub use self::action::{Action, Cap, Cause, Next, Refusal, SchedulerCaps, Superseded, WaitStats};
pub use self::admission::Admission;
pub use self::call::{Call, CallId, Caution, Edit, Gauge, Lane, Outcome, Pause};
use self::freezes::Freezes;
use self::gates::{GatePosition, Gates, Obstacle};
pub use self::gauge_levels::GaugeReading;
use self::gauge_levels::Gauges;
use self::guesses::Guesses;
pub use self::inspect::{Backlog, Prospect};
use self::lessons::Lessons;
pub use self::lessons::{Finding, Lesson, SharedLesson, Topic};
use self::line::Line;
use self::margins::Margins;
use self::pending_edits::Edits;
use self::refusal_runs::{Cycle, Episode};
pub use self::retry::RetryPolicy;
use self::round_trips::RoundTrips;
use self::surges::Surges;
use crate::aliases::Aliases;
use crate::table::{Table, TableCap};
use crate::timers::Timers;
use crate::{Alias, Counter, Freeze, Key, LeaseId, NotUntil, Record, Scope, Time};

/// The wait named to a caller when there is nothing to estimate it from.
const SOON: Duration = Duration::from_secs(1);

/// Decides when each call leaves, for any number of bots.
///
/// Events go in through [`admit`](Self::admit) and the `handle_*` methods. After each, a driver
/// takes every action from [`poll_action`](Self::poll_action) and sets its timer to
/// [`poll_timeout`](Self::poll_timeout).
///
/// ```
/// use std::time::Duration;
/// use botpace_core::{Admission, Call, Key, Ledger, Next, Outcome, Scheduler, Time};
///
/// let (mut scheduler, mut ledger) = (Scheduler::new(Default::default(), 7), Ledger::new(1_000));
/// let call = Call::new(Key::of_bot(["a token"]), Duration::from_secs(5), Default::default());
///
/// let admitted = scheduler.admit(call, |_, ask| ledger.handle(ask, Time::EPOCH), Time::EPOCH);
/// let Ok(Admission::Go(id)) = admitted else { panic!("nothing is in its way") };
/// assert_eq!(scheduler.handle_outcome(id, Outcome::Answered, Time::EPOCH), Next::Finish);
/// ```
#[derive(Debug)]
pub struct Scheduler {
    caps: SchedulerCaps,
    table_cap: TableCap,
    calls: HashMap<CallId, Entry>,
    bots: HashMap<Key, BotCalls>,
    lines: HashMap<Key, Line>,
    /// Lines whose head may have changed. Working through a list keeps the stack flat when a
    /// thousand calls are refused in a row.
    changed_lines: VecDeque<Key>,
    gates: Gates,
    timers: Timers<CallId>,
    freezes: Freezes,
    guesses: Guesses,
    gauges: Gauges,
    aliases: Aliases,
    edits: Edits,
    replying_until: Table<Key, Time>,
    surges: Surges,
    margins: Margins,
    lessons: Lessons,
    episodes: Table<Counter, Episode>,
    cycles: Table<Counter, Cycle>,
    round_trips: HashMap<u64, RoundTrips>,
    actions: VecDeque<Action>,
    rng: Rng,
    /// The source of call ids and turns.
    sequence: u64,
    closing: bool,
    shares_ledger: bool,
}

/// An accepted call.
#[derive(Debug)]
struct Entry {
    call: Call,
    state: State,
    deadline: Time,
    /// Its place in its line.
    order: CallId,
    place: GatePosition,
    /// The place at the gates of an edit that it has replaced, or of the call that it resumes.
    inherited_turn: Option<u64>,
    /// It has replaced an edit that said something else.
    undoes: bool,
    departure: Departure,
    /// How many of its bot's calls had left in each lane when it was accepted.
    departures_before: [u32; Lane::COUNT],
    wait_stats: WaitStats,
    /// The gate at which it waits, or that let it through.
    gate: Option<Obstacle>,
    held_by: Option<Cause>,
    /// What the ledger said when it was admitted. Asking again would take a second turn among the
    /// bots that strikes have slowed.
    told_to_wait: Option<NotUntil>,
    /// It cannot go before this, as far as anyone knows.
    earliest: Time,
    rests_until: Time,
    repeats: u32,
    unanswered_asks: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum State {
    /// Behind another call to its chat.
    Queued,
    /// Waiting out a backoff.
    Resting,
    /// Waiting at a gate.
    Parked,
    /// Waiting for the ledger.
    Asking(LeaseId),
    /// Handed to the driver. A call that costs nothing has no lease.
    InFlight { lease: Option<LeaseId>, written: Option<Time> },
}

/// One bot's calls that wait or are in flight.
#[derive(Debug, Default)]
struct BotCalls {
    calls: usize,
    /// How many paced calls have left in each lane since it was last empty. It wraps.
    departures: [u32; Lane::COUNT],
}

/// What was known of a call's limits when it left.
#[derive(Clone, Copy, Debug, Default)]
struct Departure {
    at: Time,
    /// Its response has shown where its gauge stands.
    is_read: bool,
    /// The fullest of its bot-wide windows, and how much was in it.
    fullest: Option<(Counter, u32)>,
    /// It may have gone beyond a limit, so its refusal does not show that one is too high.
    took_leeway: bool,
    /// How soon its slot was freed, if that was sooner than the full margin.
    short_margin: Option<Duration>,
    /// `margins` has been told that its answer is slow, before that answer came.
    is_known_slow: bool,
}

impl Entry {
    fn is_in_flight(&self) -> bool {
        matches!(self.state, State::InFlight { .. })
    }
}

impl Scheduler {
    /// An empty scheduler. Its jitter and lease ids come from `seed`, so schedulers that share a
    /// ledger or a journal need different seeds.
    pub fn new(caps: SchedulerCaps, seed: u64) -> Self {
        let cap = &TableCap::new(caps.keys);
        Self {
            caps,
            table_cap: cap.clone(),
            calls: HashMap::default(),
            bots: HashMap::default(),
            lines: HashMap::default(),
            changed_lines: VecDeque::new(),
            gates: Gates::default(),
            timers: Timers::default(),
            freezes: Freezes::new(cap),
            guesses: Guesses::new(cap),
            gauges: Gauges::new(cap),
            aliases: Aliases::new(cap),
            edits: Edits::new(cap),
            replying_until: Table::new(cap),
            surges: Surges::new(cap),
            margins: Margins::new(cap),
            lessons: Lessons::new(cap),
            episodes: Table::new(cap),
            cycles: Table::new(cap),
            round_trips: HashMap::default(),
            actions: VecDeque::new(),
            rng: Rng::with_seed(seed),
            sequence: 0,
            closing: false,
            shares_ledger: false,
        }
    }

    /// Changes the caps. What is already held stays.
    pub fn set_caps(&mut self, caps: SchedulerCaps) {
        self.caps = caps;
        self.table_cap.set(caps.keys);
    }

    /// Takes over what an earlier process recorded. Restore the ledger first.
    pub fn restore(
        &mut self,
        freezes: impl IntoIterator<Item = Freeze>,
        aliases: impl IntoIterator<Item = Alias>,
        now: Time,
    ) {
        for freeze in freezes {
            self.inherit_freeze(freeze, now);
        }
        for alias in aliases {
            self.unite(alias, now);
        }
    }

    /// The caller has gone, and the call is not on the wire: it is dropped and spends nothing.
    ///
    /// This holds also after an [`Action::Send`] that the driver has not acted on. A call that did
    /// leave must be reported to [`handle_outcome`](Self::handle_outcome) instead.
    pub fn handle_hang_up(&mut self, id: CallId, now: Time) {
        self.release_lease(id, now);
        self.remove(id, now);
        self.run(now);
    }

    /// The moment given by [`poll_timeout`](Self::poll_timeout) has come.
    pub fn handle_timeout(&mut self, now: Time) {
        // Gates go first, so that a call whose slot comes right at its deadline gets the slot.
        self.run(now);
        while let Some(id) = self.timers.pop_due(now) {
            match self.calls.get(&id).map(|entry| entry.state) {
                Some(State::Queued | State::Parked) => self.expire(id, now),
                Some(State::Resting) => self.take_turn(id, now),
                Some(State::Asking(_)) => self.ask_again(id, now),
                Some(State::InFlight { .. }) => self.renew_lease(id, now),
                None => {}
            }
            self.run(now);
        }
    }

    /// Refuses every call that waits or is still to come. Calls in flight finish, unrepeated.
    /// Persistent calls carry on.
    pub fn close(&mut self, now: Time) {
        self.closing = true;
        let waiting = self.calls.iter().filter(|(_, it)| !it.is_in_flight() && !it.call.persistent);
        let mut waiting: Vec<_> = waiting.map(|(id, entry)| (*id, entry.earliest)).collect();
        waiting.sort_unstable();
        for (id, earliest) in waiting {
            let wait = earliest.since(now).max(SOON);
            self.refuse(id, Refusal { wait, cause: Cause::Closing }, now);
        }
        self.run(now);
    }

    /// The freezes that are in force, announced or guessed, in no set order.
    pub fn freezes(&self, now: Time) -> impl Iterator<Item = &Freeze> {
        let guessed = self.guesses.list(now).filter(move |freeze| freeze.until > now);
        self.announced_freezes(now).chain(guessed)
    }

    /// Whether this scope is frozen, by an announcement or on a guess.
    pub fn is_frozen(&self, scope: Scope, now: Time) -> bool {
        self.freezes.has(scope, now) || self.guesses.covering(&[scope], now).is_some()
    }

    /// Whether an announced freeze covers a call. A driver asks just before it writes a call that
    /// has had to wait since its [`Action::Send`], as for a connection.
    pub fn is_call_frozen(&self, id: CallId, now: Time) -> bool {
        // With a deadline that has passed, a freeze's jitter does not count.
        self.call(id).is_some_and(|call| self.freezes.covering(call, Time::EPOCH, now).is_some())
    }

    /// Ends a freeze early, on an operator's word.
    pub fn lift(&mut self, scope: Scope, now: Time) {
        if self.freezes.lift(scope).is_some() {
            self.actions.push_back(Action::Record(Record::Lifted(scope)));
        }
        self.guesses.lift(scope);
        self.gates.open(Obstacle::Freeze(scope), now);
        self.run(now);
    }

    /// The next thing for the driver to do.
    pub fn poll_action(&mut self) -> Option<Action> {
        self.actions.pop_front()
    }

    /// When [`handle_timeout`](Self::handle_timeout) is next due.
    pub fn poll_timeout(&self) -> Option<Time> {
        self.timers.next().into_iter().chain(self.gates.next_opening()).min()
    }

    /// A call that is waiting or in flight.
    pub fn call(&self, id: CallId) -> Option<&Call> {
        self.calls.get(&id).map(|entry| &entry.call)
    }

    /// How many calls are waiting or in flight.
    pub fn calls(&self) -> usize {
        self.calls.len()
    }

    /// Adds a freeze that no call here was told of, and returns it if it outlasts what was known.
    fn inherit_freeze(&mut self, freeze: Freeze, now: Time) -> Option<Freeze> {
        let jitter = RetryPolicy::default().draw_jitter(&mut self.rng);
        self.freezes.extend(freeze, jitter, now)
    }

    /// Lets every call try that can: first those whose gate is open, then new heads of lines.
    fn run(&mut self, now: Time) {
        loop {
            if let Some(candidate) = self.gates.pop_candidate(now) {
                self.try_to_go(candidate, now);
            } else if let Some(key) = self.changed_lines.pop_front() {
                self.advance_line(key, now);
            } else {
                return;
            }
        }
    }

    fn refuse(&mut self, id: CallId, refusal: Refusal, now: Time) {
        self.release_lease(id, now);
        self.remove(id, now);
        self.actions.push_back(Action::Refuse { call: id, refusal });
    }

    fn remove(&mut self, id: CallId, now: Time) {
        self.leave_gate(id, now);
        self.timers.clear(id);
        let Some(entry) = self.calls.remove(&id) else { return };
        let call = &entry.call;
        call.edit.iter().for_each(|edit| self.edits.remove(id, edit));
        if let Some(key) = call.line
            && let Some(line) = self.lines.get_mut(&key)
        {
            line.remove(id, entry.order, call);
            self.changed_lines.push_back(key);
        }
        if call.queued
            && let Some(bot_calls) = self.bots.get_mut(&call.bot)
        {
            bot_calls.calls -= 1;
            if bot_calls.calls == 0 {
                self.bots.remove(&call.bot);
            }
        }
    }

    fn next_in_sequence(&mut self) -> u64 {
        self.sequence += 1;
        self.sequence
    }
}
