use std::collections::{BTreeMap, BTreeSet};

use botpace_core::{
    Action, Admission, Call, CallId, Cap, Cause, Charge, ClassId, Key, Lane, Ledger, LimitId, Next,
    Outcome, Pause, Refusal, Request, Rule, Scheduler, SchedulerCaps, Scope, Time,
};

use crate::{at, ms};

/// A scheduler joined to a ledger that answers at once.
struct Rig {
    scheduler: Scheduler,
    ledger: Ledger,
    now: Time,
    /// When each attempt left, in milliseconds.
    sent: Vec<(CallId, u64)>,
    refused: BTreeMap<CallId, Refusal>,
    /// How long the platform takes to accept a call. Without it, a test answers by hand.
    round_trip: Option<u64>,
    landings: BTreeSet<(Time, CallId)>,
    reservations_asked: usize,
}

fn bot() -> Key {
    Key::of_bot(["bot"])
}

fn chat(name: impl ToString) -> Key {
    bot().child([name.to_string()])
}

/// A message, at one a second in its chat and ten a second overall.
fn message(to: impl ToString) -> Call {
    let to = chat(to);
    let mut call = Call::new(bot(), ms(300_000), Default::default());
    call.line = Some(to);
    call.charges.push(Charge::new(LimitId::named("chat"), to, Rule::window(1, ms(1_000)), 1));
    let overall = Rule::window(10, ms(1_000)).bot_wide();
    call.charges.push(Charge::new(LimitId::named("overall"), bot(), overall, 1));
    call.scopes.push(Scope { class: ClassId::named("chat"), key: to });
    call.scopes.push(Scope { class: ClassId::named("sends"), key: bot() });
    call
}

fn with(mut call: Call, change: impl FnOnce(&mut Call)) -> Call {
    change(&mut call);
    call
}

fn pause(seconds: u64) -> Outcome {
    Outcome::Paused(Pause::new(Some(ms(seconds * 1_000))))
}

impl Rig {
    fn new(round_trip: Option<u64>) -> Self {
        Self {
            scheduler: Scheduler::new(SchedulerCaps::default(), 1),
            ledger: Ledger::new(100_000),
            now: at(0),
            sent: Vec::new(),
            refused: BTreeMap::new(),
            round_trip,
            landings: BTreeSet::new(),
            reservations_asked: 0,
        }
    }

    fn offer(&mut self, call: Call) -> CallId {
        let id = self.scheduler.handle_call(call, self.now).unwrap();
        self.act();
        id
    }

    /// As `offer`, by the direct path. It also tells how often the ledger was asked for slots.
    fn admit(&mut self, call: Call) -> (Admission, usize) {
        let (ledger, now) = (&mut self.ledger, self.now);
        let before = self.reservations_asked;
        let ask = |_: &Call, request| {
            self.reservations_asked += 1;
            ledger.handle(request, now)
        };
        let admission = self.scheduler.admit(call, ask, now).unwrap();
        self.act();
        (admission, self.reservations_asked - before)
    }

    fn answer(&mut self, id: CallId, outcome: Outcome) -> Next {
        let next = self.scheduler.handle_outcome(id, outcome, self.now);
        self.act();
        next
    }

    fn run_until(&mut self, millis: u64) {
        loop {
            let landing = self.landings.first().map(|(time, _)| *time);
            let next = landing.into_iter().chain(self.scheduler.poll_timeout()).min();
            let Some(next) = next.filter(|next| *next <= at(millis)) else { break };
            self.now = self.now.max(next);
            if landing == Some(next) {
                let (_, id) = self.landings.pop_first().unwrap();
                assert_eq!(self.answer(id, Outcome::Answered), Next::Finish);
            } else {
                self.scheduler.handle_timeout(self.now);
                self.act();
            }
        }
        self.now = at(millis);
    }

    fn act(&mut self) {
        while let Some(action) = self.scheduler.poll_action() {
            match action {
                Action::Ask(request) => {
                    self.reservations_asked +=
                        usize::from(matches!(request, Request::Reserve { .. }));
                    if let Some(answer) = self.ledger.handle(request, self.now) {
                        self.scheduler.handle_answer(answer, self.now);
                    }
                }
                Action::Send { call, .. } => {
                    self.sent.push((call, self.now.since(at(0)).as_millis() as u64));
                    self.scheduler.handle_written(call, self.now);
                    self.landings.extend(self.round_trip.map(|it| (self.now + ms(it), call)));
                }
                Action::Refuse { call, refusal } => _ = self.refused.insert(call, refusal),
                _ => {}
            }
        }
    }

    fn times(&self, id: CallId) -> Vec<u64> {
        self.sent.iter().filter(|(call, _)| *call == id).map(|(_, time)| *time).collect()
    }

    fn order(&self) -> Vec<CallId> {
        self.sent.iter().map(|(call, _)| *call).collect()
    }

    /// Has three chats refused within a moment, each for a minute.
    fn with_three_chats_refused() -> Self {
        let mut rig = Self::new(None);
        let calls = ["a", "b", "c"].map(|name| rig.offer(message(name)));
        rig.run_until(500);
        calls.into_iter().for_each(|id| _ = rig.answer(id, pause(60)));
        rig
    }
}

#[test]
fn a_window_starts_at_the_response_until_thirty_round_trips_have_been_seen() {
    let mut rig = Rig::new(Some(100));
    (0..33).for_each(|_| _ = rig.offer(message("a")));
    rig.run_until(60_000);
    let gaps: Vec<_> = rig.sent.array_windows().map(|[a, b]| b.1 - a.1).collect();
    assert_eq!(gaps[..30], [1_100; 30]);
    assert_eq!(gaps[30..], [1_020; 2]);
}

#[test]
fn the_credit_is_at_most_a_quarter_of_the_window_and_long_polls_earn_none() {
    for (timed, last_gap) in [(true, 1_650), (false, 1_900)] {
        let mut rig = Rig::new(Some(900));
        (0..33).for_each(|_| _ = rig.offer(with(message("a"), |call| call.timed = timed)));
        rig.run_until(100_000);
        assert_eq!(rig.sent[32].1 - rig.sent[31].1, last_gap);
    }
}

#[test]
fn slow_replies_do_not_idle_a_bot_wide_limit() {
    let mut rig = Rig::new(Some(8_000));
    let calls: Vec<_> = (0..11).map(|n| rig.offer(message(n))).collect();
    rig.run_until(3_000);
    assert_eq!(rig.times(calls[10]), [2_000]);
}

#[test]
fn departures_are_spread_over_a_bot_wide_second_unless_they_cannot_wait() {
    let mut rig = Rig::new(Some(10));
    (0..3).for_each(|n| _ = rig.offer(message(n)));
    rig.run_until(5_000);
    (3..6).for_each(|n| _ = rig.offer(with(message(n), |call| call.hold = ms(0))));
    let times: Vec<_> = rig.sent.iter().map(|(_, time)| *time).collect();
    assert_eq!(times, [0, 86, 176, 5_000, 5_000, 5_000]);
}

#[test]
fn a_higher_lane_goes_first_and_chats_take_turns() {
    let mut rig = Rig::new(Some(10));
    let unlimited = |name: &str, lane| {
        with(message(name), |call| (call.lane, _) = (lane, call.charges.remove(0)))
    };
    let [a1, a2, a3] = [(); 3].map(|()| rig.offer(unlimited("a", Lane::Normal)));
    let bulk = rig.offer(unlimited("c", Lane::Bulk));
    let [b1, b2] = [(); 2].map(|()| rig.offer(unlimited("b", Lane::Normal)));
    let reply = rig.offer(unlimited("d", Lane::Reply));
    rig.run_until(5_000);
    assert_eq!(rig.order(), [a1, reply, b1, a2, b2, a3, bulk]);
}

#[test]
fn a_cost_over_the_limit_waits_for_an_empty_window_and_leaves_debt() {
    let mut rig = Rig::new(Some(0));
    let costing = |cost| with(message("a"), |call| call.charges[0].cost = cost);
    let [_, album, next] = [1, 5, 1].map(|cost| rig.offer(costing(cost)));
    rig.run_until(10_000);
    assert_eq!((rig.times(album), rig.times(next)), (vec![1_000], vec![6_000]));
}

#[test]
fn a_call_that_cannot_make_it_is_refused_at_once_with_its_wait() {
    let mut rig = Rig::new(Some(0));
    (0..10).for_each(|_| _ = rig.offer(message("a")));
    rig.run_until(0);
    let hasty = rig.offer(with(message("a"), |call| call.hold = ms(4_000)));
    let expected = Refusal { wait: ms(10_000), cause: Cause::Limit(LimitId::named("chat")) };
    assert_eq!(rig.refused.get(&hasty), Some(&expected));
}

#[test]
fn a_call_behind_a_slow_one_is_refused_at_its_deadline() {
    let mut rig = Rig::new(None);
    rig.offer(message("a"));
    let hasty = rig.offer(with(message("a"), |call| call.hold = ms(4_000)));
    rig.run_until(3_999);
    assert!(rig.refused.is_empty());
    rig.run_until(4_000);
    assert!(rig.refused.contains_key(&hasty));
}

#[test]
fn a_hang_up_spends_nothing_even_once_the_call_was_told_to_go() {
    let mut rig = Rig::new(None);
    let [first, second, third] = [(); 3].map(|()| rig.offer(message("a")));
    rig.scheduler.handle_hang_up(second, rig.now);
    rig.scheduler.handle_hang_up(first, rig.now);
    rig.act();
    rig.run_until(100);
    assert_eq!(rig.order(), [first, third]);
}

#[test]
fn a_refused_call_keeps_its_place_and_goes_at_most_four_times() {
    let mut rig = Rig::new(None);
    let [first, second] = [(); 2].map(|()| rig.offer(message("a")));
    for (round, next) in
        [Next::Repeat, Next::Repeat, Next::Repeat, Next::Finish].into_iter().enumerate()
    {
        assert_eq!(rig.answer(first, pause(5)), next);
        let refused_at = round as u64 * 10_000;
        rig.run_until(refused_at + 10_000);
        assert!((5_200..=5_500).contains(&(rig.sent[round + 1].1 - refused_at)));
    }
    assert_eq!(rig.order(), [first, first, first, first, second]);
}

#[test]
fn a_pause_over_a_minute_goes_back_to_every_caller_until_it_ends() {
    let mut rig = Rig::new(None);
    let [first, second] = [(); 2].map(|()| rig.offer(message("a")));
    assert_eq!(rig.answer(first, pause(61)), Next::Finish);
    assert_eq!(rig.refused[&second], Refusal { wait: ms(61_000), cause: Cause::Freeze });
    rig.run_until(59_000);
    assert_eq!(rig.scheduler.handle_call(message("a"), rig.now).unwrap_err().wait, ms(2_000));

    rig.run_until(61_000);
    let punctual = rig.offer(with(message("a"), |call| call.hold = ms(0)));
    assert_eq!(rig.times(punctual), [61_000]);
}

#[test]
fn a_later_shorter_pause_does_not_shorten_a_freeze() {
    let mut rig = Rig::new(None);
    let unordered = || with(message("a"), |call| (call.line, call.charges) = Default::default());
    let [first, second] = [(); 2].map(|()| rig.offer(unordered()));
    _ = rig.answer(first, pause(30));
    _ = rig.answer(second, pause(1));
    rig.run_until(30_199);
    assert_eq!(rig.sent.len(), 2);
    rig.run_until(30_500);
    assert_eq!(rig.sent.len(), 4);
}

#[test]
fn an_operator_can_lift_a_freeze() {
    let mut rig = Rig::new(None);
    let call = rig.offer(message("a"));
    _ = rig.answer(call, pause(50));
    rig.run_until(2_000);
    rig.scheduler.lift(message("a").scopes[0], rig.now);
    rig.act();
    assert_eq!(rig.times(call), [0, 2_000]);
}

#[test]
fn several_refusals_pause_the_bot_until_one_probe_passes() {
    let mut rig = Rig::with_three_chats_refused();
    let [probe, other] = ["d", "e"].map(|name| rig.offer(message(name)));
    rig.run_until(3_000);
    assert_eq!((rig.times(probe), rig.times(other)), (vec![2_500], vec![]));
    _ = rig.answer(probe, Outcome::Answered);
    assert_eq!(rig.times(other), [3_000]);
}

#[test]
fn a_slow_probe_still_ends_the_guess() {
    let mut rig = Rig::with_three_chats_refused();
    rig.round_trip = Some(5_000);
    let calls = ["d", "e", "f", "g"].map(|name| rig.offer(message(name)));
    rig.run_until(9_000);
    assert_eq!(calls.map(|call| rig.times(call)), [[2_500], [4_500], [6_500], [7_500]]);
}

#[test]
fn an_operator_sees_a_guess_and_can_lift_it() {
    let mut rig = Rig::with_three_chats_refused();
    let (call, sends) = (rig.offer(message("d")), message("d").scopes[1]);
    assert!(rig.scheduler.freezes(rig.now).any(|freeze| freeze.scope == sends));
    rig.scheduler.lift(sends, rig.now);
    rig.act();
    assert_eq!(rig.times(call), [500]);
}

#[test]
fn waits_that_end_together_pause_the_bot_however_far_apart_they_came() {
    for (waits, paused) in [([3_600, 3_500, 3_400], true), ([3_600; 3], false)] {
        let mut rig = Rig::new(None);
        for (n, wait) in (0..).zip(waits) {
            rig.run_until(n * 100_000);
            let call = rig.offer(message(n));
            _ = rig.answer(call, pause(wait));
        }
        let hasty = rig.offer(with(message("d"), |call| call.hold = ms(1_000)));
        rig.run_until(200_500);
        assert_eq!(rig.refused.contains_key(&hasty), paused);
    }
}

#[test]
fn calls_that_wait_through_a_reload_go_by_the_new_rule() {
    let mut rig = Rig::new(Some(0));
    (0..4).for_each(|_| _ = rig.offer(message("a")));
    rig.run_until(500);
    rig.offer(with(message("a"), |call| {
        (call.charges[0].rule, call.charges[0].edition) = (Rule::window(1, ms(5_000)), 1);
    }));
    rig.run_until(60_000);
    let times: Vec<_> = rig.sent.iter().map(|(_, time)| *time).collect();
    assert_eq!(times, [0, 5_000, 10_000, 15_000, 20_000]);
}

#[test]
fn a_refused_probe_doubles_the_guess() {
    let mut rig = Rig::with_three_chats_refused();
    let [probe, other] = ["d", "e"].map(|name| rig.offer(message(name)));
    rig.run_until(2_500);
    _ = rig.answer(probe, pause(58));
    rig.run_until(7_000);
    assert_eq!(rig.times(other), [6_500]);
}

#[test]
fn only_a_call_that_had_no_effect_or_is_safe_is_repeated() {
    for (outcome, safe, next) in [
        (Outcome::NotSent, false, Next::Repeat),
        (Outcome::Unknown, false, Next::Finish),
        (Outcome::Unknown, true, Next::Repeat),
        (Outcome::Answered, true, Next::Finish),
    ] {
        let mut rig = Rig::new(None);
        let call = rig.offer(with(message("a"), |call| call.safe_to_repeat = safe));
        assert_eq!(rig.answer(call, outcome), next);
    }
}

#[test]
fn backoff_doubles_and_stops_at_the_deadline() {
    let mut rig = Rig::new(None);
    let call = rig.offer(with(message("a"), |call| call.hold = ms(8_000)));
    for (failed_at, backoff) in [(0, 500), (3_000, 1_000)] {
        assert_eq!(rig.answer(call, Outcome::NotSent), Next::Repeat);
        rig.run_until(failed_at + 3_000);
        assert!((200..=500).contains(&(rig.sent.last().unwrap().1 - failed_at - backoff)));
    }
    assert_eq!(rig.answer(call, Outcome::NotSent), Next::Finish);
}

#[test]
fn two_names_of_one_chat_come_to_share_a_queue_and_a_freeze() {
    let mut rig = Rig::new(None);
    let calls = ["@news", "@news", "42", "@news"].map(|name| rig.offer(message(name)));
    rig.run_until(200);
    _ = rig.answer(calls[0], pause(10));
    rig.scheduler.handle_alias(chat("@news"), chat("42"), rig.now);
    _ = rig.answer(calls[2], Outcome::Answered);
    let late = rig.offer(message("42"));
    rig.round_trip = Some(0);
    rig.run_until(60_000);
    assert_eq!(rig.order()[2..], [calls[0], calls[1], calls[3], late]);
    assert!(rig.sent[2].1 >= 10_400);
    assert!(rig.sent[2..].array_windows().all(|[a, b]| b.1 - a.1 >= 1_000));
}

#[test]
fn caps_refuse_at_once_but_spare_calls_that_are_never_queued() {
    let mut rig = Rig::new(None);
    let mut caps = SchedulerCaps::default();
    (caps.calls_per_chat, caps.calls_per_bot) = (2, 3);
    rig.scheduler.set_caps(caps);
    ["a", "a", "b"].into_iter().for_each(|name| _ = rig.offer(message(name)));
    let mut cause = |call| rig.scheduler.handle_call(call, at(0)).err().map(|it| it.cause);
    assert_eq!(cause(message("a")), Some(Cause::Full(Cap::CallsPerChat)));
    assert_eq!(cause(message("c")), Some(Cause::Full(Cap::CallsPerBot)));
    let answer = Call::new(bot(), ms(0), Default::default());
    assert_eq!(cause(with(answer, |call| call.queued = false)), None);
}

#[test]
fn closing_refuses_those_that_wait_and_repeats_nothing() {
    let mut rig = Rig::new(None);
    let [flying, waiting] = [(); 2].map(|()| rig.offer(message("a")));
    rig.scheduler.close(rig.now);
    rig.act();
    assert_eq!(rig.refused.keys().collect::<Vec<_>>(), [&waiting]);
    assert_eq!(rig.answer(flying, pause(1)), Next::Finish);
    assert_eq!(rig.scheduler.calls(), 0);
}

#[test]
fn a_million_forged_tokens_neither_fill_the_tables_nor_hold_up_a_real_bot() {
    let mut rig = Rig::new(None);
    rig.ledger.set_max_keys(3_000);
    for number in 0..1_000_000 {
        rig.now = at(number);
        let mut call = message(number % 1_000);
        let is_real = number % 1_000 == 0;
        if !is_real {
            let forged = Key::from_bits(number);
            (call.bot, call.line) = (forged, Some(forged));
            call.charges.iter_mut().for_each(|charge| charge.counter.key = forged);
        }
        let id = rig.offer(call);
        assert_eq!(rig.sent.pop(), Some((id, number)));
        _ = rig.answer(id, if is_real { Outcome::Answered } else { Outcome::Rejected });
    }
    assert_eq!((rig.scheduler.calls(), rig.refused.len()), (0, 0));
}

#[test]
fn a_call_that_the_ledger_tells_to_wait_does_not_ask_twice() {
    let mut rig = Rig::new(Some(0));
    rig.offer(message("a"));
    rig.run_until(500);

    let (Admission::Wait(second), 1) = rig.admit(message("a")) else { panic!("it asked again") };
    rig.run_until(2_000);
    assert_eq!(rig.times(second), [1_000]);
}

#[test]
fn a_new_call_does_not_overtake_one_whose_timer_is_late() {
    let mut rig = Rig::new(Some(0));
    rig.offer(message("a"));
    let waiting = rig.offer(message("a"));
    rig.run_until(999);

    rig.now = at(1_001);
    assert!(matches!(rig.admit(message("b")).0, Admission::Wait(_)));
    assert_eq!(rig.order()[1], waiting);
}
