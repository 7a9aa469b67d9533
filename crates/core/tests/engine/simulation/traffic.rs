//! What the bots ask for.

use std::time::Duration;

use botpace_core::{Call, Charge, ClassId, Edit, Key, Lane, LimitId, Rule, Scope, Time};
use fastrand::Rng;

use super::history::Ending;
use crate::{at, ms};

pub(super) const SPAN_MS: u64 = 150_000;
const GROUPS: u32 = 3;
/// Both of these are names of one group. Replies reveal that.
pub(super) const NAMED: u32 = 1_000;
pub(super) const NUMBERED: u32 = 1_001;

/// What the scheduler is told.
#[derive(Clone, Copy)]
pub(super) struct Limits {
    pub(super) chat: u32,
    pub(super) group: u32,
    pub(super) overall: u32,
}

impl Limits {
    pub(super) const TRUE: Self = Self { chat: 1, group: 20, overall: 30 };
}

#[derive(Clone, Debug)]
pub(super) struct Message {
    pub(super) offered: Time,
    pub(super) bot: u8,
    pub(super) chat: u32,
    pub(super) lane: Lane,
    pub(super) hold: Duration,
    pub(super) upload: Duration,
    pub(super) hangs_up_after: Option<Duration>,
    pub(super) at_least_once: bool,
    pub(super) change: Option<Change>,
    /// Its chat writes to the bot just before it is offered.
    pub(super) answers: bool,
    pub(super) ending: Option<Ending>,
}

/// An edit of one of a chat's messages.
#[derive(Clone, Copy, Debug)]
pub(super) struct Change {
    pub(super) target: u32,
    pub(super) text: u8,
    pub(super) acknowledged: bool,
}

pub(super) fn is_group(chat: u32) -> bool {
    matches!(chat, ..GROUPS | NAMED | NUMBERED)
}

/// Bursts to one chat, broadcasts to many, and a trickle, in the order in which they are offered.
pub(super) fn generate(rng: &mut Rng) -> Vec<Message> {
    let mut messages = Vec::new();
    for _ in 0..rng.u32(8..20) {
        let (bot, mut offered) = (u8::from(rng.u8(..5) == 0), at(rng.u64(..SPAN_MS)));
        let (count, chats, gap) = match rng.u8(..4) {
            0 => (rng.u32(5..45), rng.choice([0..1, 1..2, 5..6, NAMED..NUMBERED + 1]).unwrap(), 20),
            1 => (rng.u32(40..150), 0..400, 2),
            _ => (rng.u32(5..30), 0..12, 1_000),
        };
        let hold = ms(rng.choice([0, 4_000, 55_000, 300_000, 300_000, 300_000]).unwrap());
        for _ in 0..count {
            offered = offered + ms(rng.u64(..=gap));
            messages.push(Message {
                offered,
                bot,
                chat: rng.u32(chats.clone()),
                lane: rng.choice([Lane::Reply, Lane::Normal, Lane::Normal, Lane::Bulk]).unwrap(),
                hold,
                upload: ms(if rng.u8(..40) == 0 { rng.u64(..25_000) } else { 0 }),
                hangs_up_after: (rng.u8(..15) == 0).then(|| ms(rng.u64(..6_000))),
                at_least_once: rng.u8(..10) == 0,
                change: None,
                answers: rng.u8(..12) == 0,
                ending: None,
            });
        }
    }
    for target in 0..rng.u32(..4) {
        stream(rng, target, &mut messages);
    }
    messages.sort_by_key(|message| message.offered);
    messages
}

/// One message edited over and over, often to what it already says.
fn stream(rng: &mut Rng, target: u32, messages: &mut Vec<Message>) {
    let (chat, acknowledged, mut offered) = (rng.u32(..8), rng.bool(), at(rng.u64(..SPAN_MS)));
    for _ in 0..rng.u32(10..80) {
        offered = offered + ms(rng.u64(1..400));
        messages.push(Message {
            offered,
            bot: 0,
            chat,
            lane: Lane::Normal,
            hold: ms(if acknowledged { 86_400_000 } else { 55_000 }),
            upload: Duration::ZERO,
            hangs_up_after: (!acknowledged && rng.u8(..15) == 0).then(|| ms(rng.u64(..2_000))),
            at_least_once: acknowledged,
            change: Some(Change { target, text: rng.u8(..4), acknowledged }),
            answers: false,
            ending: None,
        });
    }
}

impl Message {
    pub(super) fn key_of(&self, chat: u32) -> Key {
        Key::of_bot([[self.bot]]).child([chat.to_le_bytes()])
    }

    pub(super) fn to_call(&self, limits: Limits) -> Call {
        let (bot, chat) = (Key::of_bot([[self.bot]]), self.key_of(self.chat));
        let mut call = Call::new(bot, self.hold, Default::default());
        let mut charge =
            |name, key, rule| call.charges.push(Charge::new(LimitId::named(name), key, rule, 1));
        charge("chat", chat, Rule::window(limits.chat, ms(1_000)));
        charge("overall", bot, Rule::window(limits.overall, ms(1_000)).bot_wide());
        if is_group(self.chat) {
            charge("group", chat, Rule::window(limits.group, ms(60_000)));
        }
        call.scopes.push(Scope { class: ClassId::named("chat"), key: chat });
        call.scopes.push(Scope { class: ClassId::named("sends"), key: bot });
        call.charges[0].leeway.reply_burst = if is_group(self.chat) { 0 } else { 3 };
        call.charges[1].leeway.advisory = true;
        if let Some(group) = call.charges.get_mut(2) {
            (group.leeway.own_pace, group.leeway.spread) = (true, true);
        }
        if let Some(Change { target, text, acknowledged }) = self.change {
            let (message, content) =
                (chat.child([target.to_le_bytes()]), Some(bot.child([[text]])));
            (call.edit, call.persistent) =
                (Some(Edit { message, kind: bot, content }), acknowledged);
        }
        (call.line, call.chat) = (Some(chat), Some(chat));
        call.lane = self.lane;
        call.safe_to_repeat = self.at_least_once;
        call.timed = self.upload.is_zero();
        call
    }
}
