//! What happened, and a plain recount of it that shares nothing with the engine.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::time::Duration;

use botpace_core::{Lane, Time};

use super::journal::LAG;
use super::traffic::{Message, is_group};
use crate::ms;

/// What a caller was told.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Ending {
    Delivered,
    Refused,
    HungUp,
    InDoubt,
    LostInCrash,
    Replaced,
    /// It was answered at this moment, as changing nothing.
    Unchanged(Time),
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Arrival {
    pub(super) message: usize,
    pub(super) departed: Time,
    pub(super) at: Time,
    pub(super) created: bool,
}

/// A pause that reached the gateway.
pub(super) struct Heard {
    pub(super) message: usize,
    pub(super) at: Time,
    pub(super) until: Time,
}

#[derive(Default)]
pub(super) struct History {
    pub(super) messages: Vec<Message>,
    pub(super) arrivals: Vec<Arrival>,
    pub(super) pauses: Vec<Heard>,
    pub(super) crashes: Vec<Time>,
    /// What the platform really allows each bot in a second, if that is less than it says.
    pub(super) true_overall: Option<usize>,
    pub(super) refusals_over_it: usize,
    /// How many calls were told to go as they were admitted.
    pub(super) went_at_once: usize,
    pub(super) surges: OnceCell<Vec<(u8, Time, Time)>>,
}

type Checked = Result<(), String>;

impl History {
    pub(super) fn check(&self) -> Checked {
        self.limits_are_kept()?;
        self.pauses_are_kept()?;
        self.callers_hear_the_truth()?;
        self.edits_are_truthful()?;
        self.order_is_kept()
    }

    fn limits_are_kept(&self) -> Checked {
        let forgotten =
            |it: &Arrival| self.crashes.iter().any(|at| (*at - LAG..=*at).contains(&it.departed));
        let strict = |message: &Message, arrival: &Arrival| {
            is_group(message.chat) || !self.may_be_reply(message, arrival.departed)
        };
        self.recount("chat", 1, ms(1_000), |it, arrival| strict(it, arrival).then_some(it.chat))?;
        // With replies, a chat gets three at once and then one for each second.
        for seconds in 1..4 {
            let settled = |arrival: &Arrival| !self.is_soon_after_a_crash(arrival.departed);
            let most = 2 + seconds as usize;
            self.recount("chat", most, ms(seconds * 1_000), |it, at| {
                settled(at).then_some(it.chat)
            })?;
        }
        self.recount("overall", 30, ms(1_000), |it, arrival| {
            (!self.is_surge(it.bot, arrival)).then_some(0)
        })?;
        self.recount("group", 20, ms(60_000), |message, arrival| {
            (is_group(message.chat) && !forgotten(arrival)).then_some(message.chat)
        })
    }

    fn is_soon_after_a_crash(&self, time: Time) -> bool {
        self.crashes.iter().any(|crash| (*crash..*crash + ms(6_000)).contains(&time))
    }

    fn may_be_reply(&self, message: &Message, now: Time) -> bool {
        let first = self.messages.partition_point(|it| it.offered + ms(64_000) < now);
        let mut recent = self.messages[first..].iter().take_while(|it| it.offered <= now);
        let wrote = |it: &Message| it.answers && (it.bot, it.chat) == (message.bot, message.chat);
        message.lane == Lane::Reply || message.lane == Lane::Normal && recent.any(wrote)
    }

    /// Whether more replies than the limit had just left, or were waiting, when this call did.
    fn is_surge(&self, bot: u8, arrival: &Arrival) -> bool {
        self.surges.get_or_init(|| self.find_surges()).iter().any(|(whose, from, to)| {
            *whose == bot && (*from..=*to + ms(4_000)).contains(&arrival.departed)
        })
    }

    fn find_surges(&self) -> Vec<(u8, Time, Time)> {
        let mut last_left = vec![None; self.messages.len()];
        self.arrivals
            .iter()
            .for_each(|arrival| last_left[arrival.message] = Some(arrival.departed));
        let mut surges = Vec::new();
        for bot in 0..2 {
            let mut steps = Vec::new();
            for (place, message) in self.messages.iter().enumerate().filter(|it| it.1.bot == bot) {
                let target = |it: &Message| it.change.map(|change| change.target);
                let mut later = self.messages[place + 1..].iter();
                let replaced = (message.ending == Some(Ending::Replaced))
                    .then(|| later.find(|it| target(it) == target(message)).unwrap().offered);
                let left = last_left[place].map(|left| left + ms(1_000));
                let end = match message.ending {
                    Some(Ending::Unchanged(at)) => at,
                    _ => {
                        left.or(replaced).unwrap_or(message.offered + message.hold.min(ms(300_000)))
                    }
                };
                if self.may_be_reply(message, end) || self.may_be_reply(message, message.offered) {
                    steps.extend([(message.offered, 1), (end, -1)]);
                }
            }
            steps.sort_unstable();
            let mut replies = 0;
            for pair in steps.windows(2) {
                replies += pair[0].1;
                surges.extend((replies > 30).then_some((bot, pair[0].0, pair[1].0)));
            }
        }
        surges
    }

    fn edits_are_truthful(&self) -> Checked {
        let text_at = |target, now| {
            let mut applied = self.arrivals.iter().rev().filter(|it| it.created && it.at <= now);
            applied.find_map(|it| self.messages[it.message].change.filter(|it| it.target == target))
        };
        let mut last = BTreeMap::new();
        for (message, change) in self.messages.iter().filter_map(|it| Some((it, it.change?))) {
            last.insert(change.target, (message, change));
            if let Some(Ending::Unchanged(at)) = message.ending
                && text_at(change.target, at).map(|it| it.text) != Some(change.text)
            {
                return Err(format!("taken for unchanged: {message:?}"));
            }
        }
        for (message, change) in last.into_values().filter(|(_, change)| change.acknowledged) {
            let was_down = self.is_soon_after_a_crash(message.offered);
            let is_owed = !was_down && message.ending != Some(Ending::LostInCrash);
            let ends_as = text_at(change.target, Time::from_nanos(u64::MAX)).map(|it| it.text);
            if is_owed && ends_as != Some(change.text) {
                return Err(format!("the last text was lost: {message:?}"));
            }
        }
        Ok(())
    }

    fn recount(
        &self,
        name: &str,
        most: usize,
        span: Duration,
        key: impl Fn(&Message, &Arrival) -> Option<u32>,
    ) -> Checked {
        let mut times = BTreeMap::<_, Vec<_>>::new();
        for arrival in &self.arrivals {
            let message = &self.messages[arrival.message];
            if let Some(key) = key(message, arrival) {
                times.entry((message.bot, key)).or_default().push(arrival.at);
            }
        }
        let mut runs = times
            .iter()
            .flat_map(|(key, times)| times.windows(most + 1).map(move |run| (key, run)));
        match runs.find(|(_, run)| run[most].since(run[0]) < span) {
            Some((key, run)) => {
                Err(format!("{name} {key:?}: {} in {:?}", most + 1, run[most].since(run[0])))
            }
            None => Ok(()),
        }
    }

    fn pauses_are_kept(&self) -> Checked {
        let chat = |message: usize| (self.messages[message].bot, self.messages[message].chat);
        for pause in &self.pauses {
            let mut to_chat =
                self.arrivals.iter().filter(|it| chat(it.message) == chat(pause.message));
            if let Some(early) =
                to_chat.find(|it| pause.at < it.departed && it.departed < pause.until)
            {
                return Err(format!("sent into a pause: {early:?}"));
            }
        }
        Ok(())
    }

    fn callers_hear_the_truth(&self) -> Checked {
        // A grant may come a little after the deadline, if it was asked for before.
        const GRACE: Duration = Duration::from_secs(4);
        let mut copies = vec![0; self.messages.len()];
        for arrival in &self.arrivals {
            copies[arrival.message] += usize::from(arrival.created);
            let message = &self.messages[arrival.message];
            if arrival.departed > message.offered + message.hold + GRACE {
                return Err(format!("sent after its hold: {message:?}"));
            }
        }
        for (message, copies) in self.messages.iter().zip(copies) {
            let is_true = match message.ending {
                None => false,
                Some(Ending::Delivered) if message.at_least_once => copies >= 1,
                _ if message.at_least_once => true,
                Some(Ending::Delivered) => copies == 1,
                Some(
                    Ending::Refused | Ending::HungUp | Ending::Replaced | Ending::Unchanged(_),
                ) => copies == 0,
                Some(Ending::InDoubt | Ending::LostInCrash) => copies <= 1,
            };
            if !is_true {
                return Err(format!("{copies} copies of {message:?}"));
            }
        }
        Ok(())
    }

    fn order_is_kept(&self) -> Checked {
        let mut latest = BTreeMap::new();
        for arrival in self.arrivals.iter().filter(|arrival| arrival.created) {
            let message = &self.messages[arrival.message];
            // A merged edit takes an older place, so edits keep their order for each message.
            let line =
                (message.bot, message.chat, message.lane, message.change.map(|it| it.target));
            let before = latest.insert(line, arrival.message);
            if before.is_some_and(|before| before > arrival.message) {
                return Err(format!("overtaken: {message:?}"));
            }
        }
        Ok(())
    }
}
