//! What happened, and a plain recount of it that shares nothing with the engine.

use std::collections::BTreeMap;
use std::time::Duration;

use botpace_core::Time;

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
}

type Checked = Result<(), String>;

impl History {
    pub(super) fn check(&self) -> Checked {
        self.limits_are_kept()?;
        self.pauses_are_kept()?;
        self.callers_hear_the_truth()?;
        self.order_is_kept()
    }

    fn limits_are_kept(&self) -> Checked {
        let forgotten =
            |it: &Arrival| self.crashes.iter().any(|at| (*at - LAG..=*at).contains(&it.departed));
        self.recount("chat", 1, ms(1_000), |message, _| Some(message.chat))?;
        self.recount("overall", 30, ms(1_000), |_, _| Some(0))?;
        self.recount("group", 20, ms(60_000), |message, arrival| {
            (is_group(message.chat) && !forgotten(arrival)).then_some(message.chat)
        })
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
                Some(Ending::Refused | Ending::HungUp) => copies == 0,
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
            let before = latest.insert((message.bot, message.chat, message.lane), arrival.message);
            if before.is_some_and(|before| before > arrival.message) {
                return Err(format!("overtaken: {message:?}"));
            }
        }
        Ok(())
    }
}
