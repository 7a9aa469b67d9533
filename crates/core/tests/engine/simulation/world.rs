//! The network, the platform and the process around the engine.

use std::collections::BTreeMap;
use std::time::Duration;

use botpace_core::{
    Action, Admission, Answer, CallId, Ledger, Next, Outcome, Pause, Request, Scheduler,
    SchedulerCaps, Superseded, Time,
};
use fastrand::Rng;

use super::history::{Arrival, Ending, Heard, History};
use super::journal::Journal;
use super::traffic::{self, Limits, NAMED, NUMBERED, SPAN_MS};
use crate::{at, ms};

enum Event {
    Offer(usize),
    HangUp(usize),
    Arrive {
        message: usize,
        departed: Time,
        life: u32,
    },
    Crash,
    Start,
    /// It is lost if the process that it was meant for has crashed.
    Inside(u32, Inside),
}

enum Inside {
    Ask(Box<Request>),
    Answer(Answer),
    Written(usize),
    Response(usize, Outcome),
}

struct Process {
    scheduler: Scheduler,
    ledger: Ledger,
    /// The calls under way, by message.
    calls: BTreeMap<usize, Underway>,
    messages: BTreeMap<CallId, usize>,
    /// Requests reach the ledger in order, as on one connection.
    link_free_at: Time,
}

struct Underway {
    id: CallId,
    departed: Option<Time>,
    abandoned: bool,
}

pub(super) struct World {
    rng: Rng,
    limits: Limits,
    now: Time,
    events: BTreeMap<(Time, u64), Event>,
    scheduled: u64,
    process: Option<Process>,
    life: u32,
    journal: Journal,
    /// One in how many calls meets each kind of trouble.
    trouble: u32,
    remote_ledger: bool,
    blocked_until: [Time; 2],
    history: History,
}

impl World {
    pub(super) fn run(seed: u64, limits: Limits) -> History {
        let mut rng = Rng::with_seed(seed);
        let mut world = Self {
            history: History {
                messages: traffic::generate(&mut rng),
                true_overall: rng.choice([None, None, Some(18)]).unwrap(),
                ..History::default()
            },
            trouble: rng.choice([30, 100, 1_000]).unwrap(),
            remote_ledger: rng.bool(),
            rng,
            limits,
            now: at(0) - ms(2_000),
            events: BTreeMap::new(),
            scheduled: 0,
            process: None,
            life: 0,
            journal: Journal::default(),
            blocked_until: [Time::EPOCH; 2],
        };
        world.plan();
        for steps in 0.. {
            if !world.step() {
                break;
            }
            assert!(steps < 1_000_000, "seed {seed} spins");
            assert!(world.now < at(SPAN_MS + 900_000), "seed {seed} never comes to rest");
        }
        assert_eq!(
            world.process.map(|it| it.scheduler.calls()),
            Some(0),
            "seed {seed} leaves calls behind"
        );
        world.history
    }

    fn plan(&mut self) {
        self.schedule(self.now, Event::Start);
        for (index, message) in self.history.messages.clone().into_iter().enumerate() {
            self.schedule(message.offered, Event::Offer(index));
            if let Some(after) = message.hangs_up_after {
                self.schedule(message.offered + after, Event::HangUp(index));
            }
        }
        for _ in 0..self.rng.u8(..4) {
            let when = at(self.rng.u64(..SPAN_MS));
            self.schedule(when, Event::Crash);
        }
    }

    fn step(&mut self) -> bool {
        let timeout = self.process.as_ref().and_then(|process| process.scheduler.poll_timeout());
        let event =
            self.events.first_entry().filter(|it| timeout.is_none_or(|due| it.key().0 <= due));
        match (event.map(|entry| entry.remove_entry()), timeout) {
            (Some(((time, _), event)), _) => {
                self.now = time;
                self.handle(event);
            }
            (None, Some(due)) => {
                self.now = self.now.max(due);
                self.process.as_mut().unwrap().scheduler.handle_timeout(self.now);
            }
            (None, None) => return false,
        }
        self.act();
        true
    }

    fn handle(&mut self, event: Event) {
        match event {
            Event::Offer(message) => self.offer(message),
            Event::HangUp(message) => self.hang_up(message),
            Event::Arrive { message, departed, life } => self.arrive(message, departed, life),
            Event::Crash => self.crash(),
            Event::Start => self.start(),
            Event::Inside(life, event) if life == self.life => self.handle_inside(event),
            Event::Inside(..) => {}
        }
    }

    fn handle_inside(&mut self, event: Inside) {
        let (process, now) = (self.process.as_mut().unwrap(), self.now);
        match event {
            Inside::Answer(answer) => process.scheduler.handle_answer(answer, now),
            Inside::Ask(request) => {
                let request = *request;
                let answer = process.ledger.handle(request, now);
                while let Some(record) = process.ledger.poll_record() {
                    self.journal.write(record, now);
                }
                // An answer comes once, twice or never.
                let copies =
                    if self.remote_ledger && self.goes_wrong() { self.rng.u8(..2) * 2 } else { 1 };
                for answer in answer.into_iter().cycle().take(copies.into()) {
                    let delay = self.ledger_delay(15_000);
                    self.schedule_inside(delay, Inside::Answer(answer));
                }
            }
            Inside::Written(message) => {
                let call = &process.calls[&message];
                process.scheduler.handle_written(call.id, now);
                let event =
                    Event::Arrive { message, departed: call.departed.unwrap(), life: self.life };
                let delay = self.network_delay();
                self.schedule(now + delay, event);
            }
            Inside::Response(message, outcome) => self.hear(message, outcome),
        }
    }

    fn act(&mut self) {
        while let Some(action) = self.process.as_mut().and_then(|it| it.scheduler.poll_action()) {
            match action {
                Action::Ask(request) => {
                    let due = self.now + self.ledger_delay(1_500);
                    let process = self.process.as_mut().unwrap();
                    process.link_free_at = process.link_free_at.max(due);
                    let delay = process.link_free_at.since(self.now);
                    self.schedule_inside(delay, Inside::Ask(request.into()));
                }
                Action::Send { call, .. } => self.send(call),
                Action::Refuse { call, .. } => {
                    self.end(self.process.as_ref().unwrap().messages[&call], Ending::Refused);
                }
                Action::Drop { call, why } => {
                    let unchanged = matches!(why, Superseded::Unchanged | Superseded::Undone)
                        .then_some(Ending::Unchanged(self.now));
                    let message = self.process.as_ref().unwrap().messages[&call];
                    self.end(message, unchanged.unwrap_or(Ending::Replaced));
                }
                Action::Record(record) => self.journal.write(record, self.now),
                other => panic!("{other:?}"),
            }
        }
    }

    fn offer(&mut self, message: usize) {
        let call = self.history.messages[message].to_call(self.limits);
        let Some(process) = &mut self.process else { return self.end(message, Ending::Refused) };
        if let Some(chat) = call.chat.filter(|_| self.history.messages[message].answers) {
            process.scheduler.handle_heard(chat, self.now);
        }
        let (now, is_near) = (self.now, !self.remote_ledger);
        let ask = |_: &_, request| is_near.then(|| process.ledger.handle(request, now))?;
        let Ok(admission) = process.scheduler.admit(call, ask, now) else {
            return self.end(message, Ending::Refused);
        };
        while let Some(record) = process.ledger.poll_record() {
            self.journal.write(record, now);
        }
        let (Admission::Go(id) | Admission::Wait(id)) = admission;
        process.calls.insert(message, Underway { id, departed: None, abandoned: false });
        process.messages.insert(id, message);
        if admission == Admission::Go(id) {
            self.history.went_at_once += 1;
            self.send(id);
        }
    }

    fn hang_up(&mut self, message: usize) {
        let Some(process) = &mut self.process else { return };
        let Some(call) = process.calls.get_mut(&message) else { return };
        call.abandoned = true;
        if call.departed.is_none() {
            process.scheduler.handle_hang_up(call.id, self.now);
            self.end(message, Ending::HungUp);
        }
    }

    fn send(&mut self, id: CallId) {
        let process = self.process.as_mut().unwrap();
        let message = process.messages[&id];
        let call = process.calls.get_mut(&message).unwrap();
        assert_eq!(call.departed.replace(self.now), None, "sent while in flight");
        if self.goes_wrong() {
            let delay = ms(self.rng.u64(..3_000));
            self.schedule_inside(delay, Inside::Response(message, Outcome::NotSent));
        } else {
            self.schedule_inside(self.history.messages[message].upload, Inside::Written(message));
        }
    }

    /// The platform refuses on a whim, or by a limit that it keeps secret. A breach of the
    /// published ones shows in the recount.
    fn arrive(&mut self, message: usize, departed: Time, life: u32) {
        let bot = usize::from(self.history.messages[message].bot);
        if self.goes_wrong() && self.rng.u8(..10) == 0 {
            self.blocked_until[bot] = self.now + ms(self.rng.u64(..20_000));
        }
        let pause = |wait| (false, Outcome::Paused(Pause::new(Some(wait))));
        let (created, outcome) = if self.blocked_until[bot] > self.now {
            pause(self.blocked_until[bot].since(self.now))
        } else if self.is_over_the_true_limit(bot) {
            self.history.refusals_over_it += 1;
            pause(ms(1_000))
        } else if self.goes_wrong() {
            pause(ms(self.rng.choice([1_000, 1_000, 8_000, 30_000, 90_000]).unwrap()))
        } else if self.goes_wrong() {
            (self.rng.bool(), Outcome::Unknown)
        } else {
            (true, Outcome::Answered)
        };
        self.history.arrivals.push(Arrival { message, departed, at: self.now, created });
        let thinking = ms(if self.goes_wrong() { self.rng.u64(..14_000) } else { 0 });
        let answered = self.now + thinking + self.network_delay();
        self.schedule(answered, Event::Inside(life, Inside::Response(message, outcome)));
    }

    fn is_over_the_true_limit(&self, bot: usize) -> bool {
        let History { arrivals, messages, true_overall, .. } = &self.history;
        let recent = arrivals.iter().rev().take_while(|it| it.at + ms(1_000) > self.now);
        let accepted =
            recent.filter(|it| it.created && usize::from(messages[it.message].bot) == bot);
        true_overall.is_some_and(|most| accepted.count() >= most)
    }

    fn hear(&mut self, message: usize, outcome: Outcome) {
        let (process, now) = (self.process.as_mut().unwrap(), self.now);
        let sent = &self.history.messages[message];
        let ending = match &outcome {
            Outcome::Answered => Ending::Delivered,
            Outcome::Unknown => Ending::InDoubt,
            _ => Ending::Refused,
        };
        if let Outcome::Paused(Pause { wait: Some(wait), .. }) = outcome {
            self.history.pauses.push(Heard { message, at: now, until: now + wait });
        }
        if ending == Ending::Delivered && sent.chat == NAMED {
            process.scheduler.handle_alias(sent.key_of(NAMED), sent.key_of(NUMBERED), now);
        }
        let call = process.calls.get_mut(&message).unwrap();
        call.departed = None;
        let abandoned = call.abandoned;
        match process.scheduler.handle_outcome(call.id, outcome, now) {
            Next::Finish => self.end(message, ending),
            Next::Repeat if abandoned => {
                self.act();
                self.hang_up(message);
            }
            Next::Repeat => {}
        }
    }

    fn crash(&mut self) {
        let Some(process) = self.process.take() else { return };
        process.calls.into_keys().for_each(|message| self.end(message, Ending::LostInCrash));
        self.life += 1;
        self.journal.crash(self.now);
        self.history.crashes.push(self.now);
        let back = self.now + ms(self.rng.u64(300..1_500));
        self.schedule(back, Event::Start);
    }

    fn start(&mut self) {
        let mut scheduler = Scheduler::new(SchedulerCaps::default(), self.rng.u64(..));
        let mut ledger = Ledger::new(100_000);
        self.journal.restore(&mut ledger, &mut scheduler, self.now);
        let (calls, messages) = Default::default();
        self.process = Some(Process { scheduler, ledger, calls, messages, link_free_at: self.now });
    }

    fn end(&mut self, message: usize, ending: Ending) {
        if let Some(process) = &mut self.process {
            process.calls.remove(&message);
        }
        let earlier = self.history.messages[message].ending.replace(ending);
        assert_eq!(earlier, None, "a call ended twice");
    }

    fn goes_wrong(&mut self) -> bool {
        self.rng.u32(..self.trouble) == 0
    }

    fn network_delay(&mut self) -> Duration {
        let jitter_ms = -(1.0 - self.rng.f64()).ln() * 15.0;
        ms(20) + Duration::from_secs_f64(jitter_ms.min(230.0) / 1_000.0)
    }

    fn ledger_delay(&mut self, longest_ms: u64) -> Duration {
        if !self.remote_ledger {
            Duration::ZERO
        } else if self.goes_wrong() && self.rng.u8(..10) == 0 {
            ms(self.rng.u64(..longest_ms))
        } else {
            Duration::from_micros(self.rng.u64(..1_000))
        }
    }

    fn schedule_inside(&mut self, delay: Duration, event: Inside) {
        self.schedule(self.now + delay, Event::Inside(self.life, event));
    }

    fn schedule(&mut self, time: Time, event: Event) {
        self.scheduled += 1;
        self.events.insert((time, self.scheduled), event);
    }
}
