//! A refusal does not say what it covers. When several chats are refused close together, the whole
//! bot may be blocked, so it pauses for a moment and then sends one probe.

use std::time::Duration;

use crate::table::{Expires, Table, TableCap};
use crate::{CallId, Freeze, Label, Scope, Time};

/// Two chats can be refused by chance. Three close together seldom are.
pub(super) const SEVERAL: usize = 3;
pub(super) const TOGETHER: Duration = Duration::from_secs(2);
/// A wrong guess stalls every chat, so it starts short.
const FIRST_PAUSE: Duration = Duration::from_secs(2);
const LONGEST_PAUSE: Duration = Duration::from_secs(600);
/// A probe that is slower than this does not keep the others waiting: another one goes.
const PROBE_TIMEOUT: Duration = Duration::from_secs(2);
/// A guess that nobody has probed for this long after its end says nothing any more.
const STALE_AFTER: Duration = Duration::from_secs(60);
/// When this many long pauses end together, a probe's among them, the whole bot is surely blocked.
const CONVINCING: usize = 5;
const REMEMBERED_REFUSALS: usize = 16;
const REMEMBERED_PROBES: usize = 256;

/// The evidence against each wider scope.
#[derive(Debug)]
pub(super) struct Guesses {
    by_scope: Table<Scope, Suspicion>,
}

#[derive(Debug, Default)]
struct Suspicion {
    /// The latest is last.
    refused: Vec<Refused>,
    guess: Option<Guess>,
}

#[derive(Debug)]
struct Refused {
    scope: Scope,
    at: Time,
    until: Time,
}

#[derive(Debug)]
pub(super) struct Guess {
    pub(super) freeze: Freeze,
    pause: Duration,
    /// The calls that have left since the pause ran out. The first answer to any of them decides.
    probes: Vec<CallId>,
}

impl Guess {
    /// Whether it may end at any moment.
    pub(super) fn is_being_probed(&self) -> bool {
        !self.probes.is_empty()
    }
}

impl Expires for Suspicion {
    fn is_over(&self, now: Time) -> bool {
        let is_stale =
            self.guess.as_ref().is_none_or(|guess| guess.freeze.until + STALE_AFTER <= now);
        is_stale && self.refused.last().is_none_or(|last| last.until.max(last.at + TOGETHER) < now)
    }
}

impl Refused {
    fn ends_with(&self, until: Time, now: Time) -> bool {
        self.until > now && self.until.since(until).max(until.since(self.until)) <= TOGETHER
    }
}

impl Suspicion {
    /// Notes a refusal, and tells whether its scope is a new one.
    fn note(&mut self, refused: Refused) -> bool {
        let known = self.refused.iter().position(|other| other.scope == refused.scope);
        let oldest = (self.refused.len() == REMEMBERED_REFUSALS).then_some(0);
        if let Some(place) = known.or(oldest) {
            self.refused.remove(place);
        }
        self.refused.push(refused);
        known.is_none()
    }

    /// Waits that end together are one block, however far apart a quiet bot ran into it.
    fn several_together(&self, until: Time, now: Time) -> bool {
        self.refused
            .iter()
            .filter(|other| now <= other.at + TOGETHER || other.ends_with(until, now))
            .count()
            >= SEVERAL
    }
}

impl Guesses {
    pub(super) fn new(cap: &TableCap) -> Self {
        Self { by_scope: Table::new(cap) }
    }

    /// Takes a refusal of the first of these scopes as evidence against the wider ones. The
    /// platform announced a pause until `announced`, and no guessed pause lasts longer.
    pub(super) fn refused(
        &mut self,
        call: CallId,
        scopes: &[Scope],
        labels: &[Label],
        announced: Time,
        now: Time,
    ) {
        for (place, &[narrow, wide]) in scopes.array_windows().enumerate() {
            if self.by_scope.get(&wide, now).is_none() {
                if !self.by_scope.has_room(now) {
                    return;
                }
                self.by_scope.insert(wide, Suspicion::default());
            }
            let suspicion = self.by_scope.get_or_insert(wide, Suspicion::default);
            let is_new = suspicion.note(Refused { scope: narrow, at: now, until: announced });
            let several = suspicion.several_together(announced, now);
            let pause = match &mut suspicion.guess {
                None if several => FIRST_PAUSE,
                Some(guess) if guess.probes.contains(&call) && is_new => {
                    (guess.pause * 2).min(LONGEST_PAUSE)
                }
                // A chat that was refused before proves nothing about the others.
                Some(guess) if guess.probes.contains(&call) => {
                    guess.freeze.until = now;
                    return;
                }
                _ => return,
            };
            let label = labels.get(place + 1).cloned().unwrap_or_default();
            let freeze =
                Freeze { scope: wide, until: announced.min(now + pause), long: false, label };
            suspicion.guess = Some(Guess { freeze, pause, probes: Vec::new() });
        }
    }

    /// Whether a refused probe has shown that a pause until `announced` covers the whole scope.
    pub(super) fn is_proven(&self, call: CallId, scope: Scope, announced: Time, now: Time) -> bool {
        self.by_scope.get(&scope, now).is_some_and(|Suspicion { refused, guess }| {
            let alike = refused.iter().filter(|other| other.ends_with(announced, now)).count();
            alike + 1 >= CONVINCING && guess.as_ref().is_some_and(|it| it.probes.contains(&call))
        })
    }

    /// The guess on one of these scopes that keeps a call from going.
    pub(super) fn covering(&self, scopes: &[Scope], now: Time) -> Option<&Guess> {
        let mut guesses =
            scopes.iter().filter_map(|scope| self.by_scope.get(scope, now)?.guess.as_ref());
        guesses.find(|guess| guess.freeze.until > now)
    }

    /// A call leaves. If a guess on its scopes has run out, this call is a probe.
    pub(super) fn departed(&mut self, call: CallId, scopes: &[Scope], now: Time) {
        for scope in scopes {
            if self.by_scope.get(scope, now).is_some()
                && let Some(Suspicion { guess: Some(guess), .. }) = self.by_scope.get_mut(scope)
            {
                guess.freeze.until = now + PROBE_TIMEOUT;
                guess.probes.drain(..guess.probes.len().saturating_sub(REMEMBERED_PROBES));
                guess.probes.push(call);
            }
        }
    }

    /// A call was let in. If it was a probe, the guess was wrong or is over.
    pub(super) fn passed(&mut self, call: CallId, scopes: &[Scope], now: Time) {
        for scope in scopes {
            let guess = self.by_scope.get(scope, now).and_then(|it| it.guess.as_ref());
            if guess.is_some_and(|guess| guess.probes.contains(&call)) {
                self.lift(*scope);
            }
        }
    }

    pub(super) fn lift(&mut self, scope: Scope) {
        self.by_scope.remove(&scope);
    }

    pub(super) fn list(&self, now: Time) -> impl Iterator<Item = &Freeze> {
        self.by_scope.values(now).filter_map(|it| Some(&it.guess.as_ref()?.freeze))
    }
}
