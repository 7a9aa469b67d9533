//! The chats that were seen and are not yet stored.
//!
//! They are kept by bot, because storing many chats of one audience costs little more than storing
//! one. All that has gathered is sealed at once and then stored in batches, so no chat waits behind
//! one that was seen after the seal.

use std::collections::{HashMap, VecDeque};

use botpace_core::Key;
use botpace_profile::Contact;
use tokio::time::Instant;

use super::AudienceId;

#[derive(Debug, Default)]
pub(super) struct Backlog {
    /// By the keys of a platform and of a bot.
    gathering: HashMap<[Key; 2], Observations>,
    sealed: VecDeque<Observations>,
    len: usize,
}

/// One audience's chats, each with when it was seen, oldest first.
#[derive(Debug)]
pub(crate) struct Observations {
    pub(crate) audience: AudienceId,
    pub(crate) seen: Vec<(Contact, Instant)>,
}

impl Backlog {
    pub(super) fn len(&self) -> usize {
        self.len
    }

    pub(super) fn push(
        &mut self,
        key: [Key; 2],
        audience: impl FnOnce() -> AudienceId,
        seen: (Contact, Instant),
    ) {
        let new = || Observations { audience: audience(), seen: Vec::with_capacity(1) };
        self.gathering.entry(key).or_insert_with(new).seen.push(seen);
        self.len += 1;
    }

    /// Puts all that has gathered behind what is sealed, and tells how many chats are then sealed.
    pub(super) fn seal(&mut self) -> usize {
        self.sealed.extend(std::mem::take(&mut self.gathering).into_values());
        self.len
    }

    /// Copies the next `most` chats. They stay until [`Backlog::remove`].
    pub(super) fn next_batch(&mut self, most: usize) -> Vec<Observations> {
        if self.sealed.is_empty() {
            self.seal();
        }
        let mut room = most;
        let batch = self.sealed.iter().map_while(|Observations { audience, seen }| {
            let seen: Vec<_> = seen.iter().take(room).cloned().collect();
            room -= seen.len();
            (!seen.is_empty()).then(|| Observations { audience: audience.clone(), seen })
        });
        batch.collect()
    }

    pub(super) fn remove(&mut self, mut count: usize) {
        while count > 0
            && let Some(Observations { seen, .. }) = self.sealed.front_mut()
        {
            let removed = seen.drain(..count.min(seen.len())).len();
            (count, self.len) = (count - removed, self.len - removed);
            self.sealed.pop_front_if(|first| first.seen.is_empty());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_chat_comes_out_once_and_in_its_bots_order_while_more_arrive() {
        let (mut backlog, mut chats) = (Backlog::default(), 0..1000_u64);
        let mut stored = [const { Vec::new() }; 7];
        while !chats.is_empty() || backlog.len() > 0 {
            for chat in chats.by_ref().take(90) {
                let (bot, mut contact) = (chat % 7, Contact::default());
                contact.chat = chat.to_string().into();
                let audience = || AudienceId::new("telegram", &bot.to_string());
                backlog.push([Key::from_bits(bot); 2], audience, (contact, Instant::now()));
            }
            let batch = backlog.next_batch(40);
            let count = batch.iter().map(|it| it.seen.len()).sum();
            assert!((1..=40).contains(&count));
            for Observations { audience, seen } in batch {
                let chats = seen.iter().map(|(contact, _)| contact.chat.parse::<usize>().unwrap());
                stored[audience.bot.parse::<usize>().unwrap()].extend(chats);
            }
            backlog.remove(count);
        }
        for (bot, chats) in stored.into_iter().enumerate() {
            assert_eq!(chats, Vec::from_iter((bot..1000).step_by(7)));
        }
    }
}
