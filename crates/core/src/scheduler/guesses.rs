//! A refusal does not say what it covers. When several chats are refused close together, the whole
//! bot may be blocked, so it pauses for a moment and then sends one probe.

use std::time::Duration;

use smallvec::SmallVec;

use crate::table::{Expires, Table};
use crate::{CallId, Scope, Time};

/// Two chats can be refused by chance. Three close together seldom are.
const SEVERAL: usize = 3;
const CLOSE_TOGETHER: Duration = Duration::from_secs(2);
/// A wrong guess stalls every chat, so it starts short.
const FIRST_PAUSE: Duration = Duration::from_secs(2);
const LONGEST_PAUSE: Duration = Duration::from_secs(600);
/// A probe that is slower than this does not keep the others waiting: another one goes.
const PROBE_PATIENCE: Duration = Duration::from_secs(2);
/// A guess that nobody has probed for this long after its end says nothing any more.
const STALE_AFTER: Duration = Duration::from_secs(60);
const REMEMBERED_REFUSALS: usize = 16;

/// The evidence against each wider scope.
#[derive(Debug)]
pub(super) struct Guesses {
    by_scope: Table<Scope, Suspicion>,
}

#[derive(Debug, Default)]
struct Suspicion {
    /// The narrower scopes that were refused, and when. The latest is last.
    refused: SmallVec<[(Scope, Time); SEVERAL]>,
    guess: Option<Guess>,
}

#[derive(Debug)]
struct Guess {
    pause: Duration,
    until: Time,
    probe: Option<CallId>,
}

impl Expires for Suspicion {
    fn is_over(&self, now: Time) -> bool {
        match &self.guess {
            Some(guess) => guess.until + STALE_AFTER <= now,
            None => self.refused.last().is_none_or(|(_, at)| *at + CLOSE_TOGETHER < now),
        }
    }
}

impl Suspicion {
    /// Notes a refusal of `narrow`, and tells whether that scope is a new one.
    fn note(&mut self, narrow: Scope, now: Time) -> bool {
        let known = self.refused.iter().position(|(scope, _)| *scope == narrow);
        let oldest = (self.refused.len() == REMEMBERED_REFUSALS).then_some(0);
        if let Some(place) = known.or(oldest) {
            self.refused.remove(place);
        }
        self.refused.push((narrow, now));
        known.is_none()
    }

    fn several_close_together(&self, now: Time) -> bool {
        self.refused.iter().filter(|(_, at)| now <= *at + CLOSE_TOGETHER).count() >= SEVERAL
    }
}

impl Guesses {
    pub(super) fn new(cap: usize) -> Self {
        Self { by_scope: Table::new(cap) }
    }

    pub(super) fn set_cap(&mut self, cap: usize) {
        self.by_scope.set_cap(cap);
    }

    /// Weighs a refusal of `scopes[0]` that lasts until `announced`. No guess outlasts it.
    pub(super) fn refused(&mut self, call: CallId, scopes: &[Scope], announced: Time, now: Time) {
        for &[narrow, wide] in scopes.array_windows() {
            if self.by_scope.get(&wide, now).is_none() {
                if !self.by_scope.has_room(now) {
                    return;
                }
                self.by_scope.insert(wide, Suspicion::default());
            }
            let suspicion = self.by_scope.get_or_insert(wide, Suspicion::default);
            let is_new = suspicion.note(narrow, now);
            let several = suspicion.several_close_together(now);
            let pause = match &mut suspicion.guess {
                None if several => FIRST_PAUSE,
                Some(guess) if guess.probe == Some(call) && is_new => {
                    (guess.pause * 2).min(LONGEST_PAUSE)
                }
                // A chat that was refused before proves nothing about the others.
                Some(guess) if guess.probe == Some(call) => {
                    *guess = Guess { until: now, probe: None, ..*guess };
                    return;
                }
                _ => return,
            };
            suspicion.guess = Some(Guess { pause, until: announced.min(now + pause), probe: None });
        }
    }

    /// The guess on one of these scopes that keeps a call from going, and its end.
    pub(super) fn covering(&self, scopes: &[Scope], now: Time) -> Option<(Scope, Time)> {
        scopes.iter().find_map(|scope| {
            let guess = self.by_scope.get(scope, now)?.guess.as_ref()?;
            (guess.until > now).then_some((*scope, guess.until))
        })
    }

    /// A call leaves. If a guess on its scopes has run out, this call is the probe.
    pub(super) fn departed(&mut self, call: CallId, scopes: &[Scope], now: Time) {
        for scope in scopes {
            if self.by_scope.get(scope, now).is_some()
                && let Some(Suspicion { guess: Some(guess), .. }) = self.by_scope.get_mut(scope)
            {
                *guess = Guess { until: now + PROBE_PATIENCE, probe: Some(call), ..*guess };
            }
        }
    }

    /// A call was let in. If it was a probe, the guess was wrong or is over.
    pub(super) fn passed(&mut self, call: CallId, scopes: &[Scope], now: Time) {
        for scope in scopes {
            let guess = self.by_scope.get(scope, now).and_then(|it| it.guess.as_ref());
            if guess.is_some_and(|guess| guess.probe == Some(call)) {
                self.by_scope.remove(scope);
            }
        }
    }
}
