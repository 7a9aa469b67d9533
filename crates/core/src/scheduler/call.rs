//! What a driver tells the scheduler about a call, and about how an attempt ended.

use std::sync::Arc;
use std::time::Duration;

use smallvec::SmallVec;

use crate::{
    Charge, Charges, ClassId, Counter, Key, Label, LimitId, RetryPolicy, Scope, Tolerance,
};

/// Names an accepted call. Later calls have greater ids.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CallId(pub(super) u64);

/// A call's priority. Lower lanes keep a tenth of the turns. Order within a chat is kept per lane.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Lane {
    /// Goes first.
    Reply,
    /// The default.
    #[default]
    Normal,
    /// Goes last.
    Bulk,
}

impl Lane {
    pub(super) const COUNT: usize = 3;

    /// The lane's place, counted from the one that goes first.
    pub(super) fn rank(self) -> usize {
        self as usize
    }
}

/// All that pacing needs to know about a call.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Call {
    /// The bot that makes it.
    pub bot: Key,
    /// Its priority.
    pub lane: Lane,
    /// The chat within which it keeps its order, if any.
    pub line: Option<Key>,
    /// The chat that it is for. If that chat has just written to the bot, the call counts as a
    /// reply.
    pub chat: Option<Key>,
    /// What it edits, if a newer edit can take its place.
    pub edit: Option<Edit>,
    /// The messages in its chat whose waiting edits it makes pointless.
    pub cancels: SmallVec<[Key; 1]>,
    /// Its caller has been told that it went. So it sits out any pause or failure within its hold,
    /// and still goes while the scheduler is closing.
    pub persistent: bool,
    /// What it costs.
    pub charges: Charges,
    /// A higher cost, for a call whose price the platform's documents leave unclear.
    pub caution: Option<Box<Caution>>,
    /// The limit that it pays whose size only the platform's responses show.
    pub gauge: Option<Box<Gauge>>,
    /// How many errors its platform takes from one address. The driver enforces this, not the
    /// scheduler.
    pub tolerance: Option<Arc<Tolerance>>,
    /// The scopes that a 429 for this call may cover, narrowest first. A freeze of any of them
    /// stops it.
    pub scopes: SmallVec<[Scope; 2]>,
    /// The longest it may wait, over all its attempts.
    pub hold: Duration,
    /// Whether it sits out a freeze. If not, it is refused at once and no queue's cap counts it.
    pub queued: bool,
    /// Whether it may be repeated when nobody knows if it took effect.
    pub safe_to_repeat: bool,
    /// How long the platform recognises a repeat of it and does not carry that out. It may be
    /// repeated for that long, even if it is not [safe to repeat](Call::safe_to_repeat).
    pub deduplicated_for: Option<Duration>,
    /// When and how often it is repeated.
    pub retry: Arc<RetryPolicy>,
    /// Where it goes. Round trips are timed for each upstream apart.
    pub upstream: u64,
    /// Whether its round trip measures the network, unlike a long poll's or an upload's.
    pub timed: bool,
    /// An earlier call whose turn came and was given back unused. This one waits where that one
    /// did, ahead of the calls that came since.
    pub resumes: Option<CallId>,
}

impl Call {
    /// A call that costs nothing, keeps no order and may wait for `hold`.
    pub fn new(bot: Key, hold: Duration, retry: Arc<RetryPolicy>) -> Self {
        Self {
            bot,
            lane: Lane::Normal,
            line: None,
            chat: None,
            edit: None,
            cancels: SmallVec::new(),
            persistent: false,
            charges: Charges::new(),
            caution: None,
            gauge: None,
            tolerance: None,
            scopes: SmallVec::new(),
            hold,
            queued: true,
            safe_to_repeat: false,
            deduplicated_for: None,
            retry,
            upstream: 0,
            timed: true,
            resumes: None,
        }
    }

    /// The scopes whose freezes stop it.
    pub fn stopped_by(&self) -> impl Iterator<Item = Scope> {
        self.scopes.iter().copied().chain(self.gauge.iter().flat_map(|gauge| gauge.scopes()))
    }

    /// Its charge on an advisory limit, if that is the only bot-wide limit that it pays.
    pub(super) fn advisory_charge(&self) -> Option<&Charge> {
        let mut bot_wide = self.charges.iter().filter(|charge| charge.rule.is_bot_wide());
        bot_wide.next().filter(|charge| charge.leeway.advisory && bot_wide.next().is_none())
    }

    /// The counters at whose gates it may wait.
    pub(super) fn counters(&self) -> impl Iterator<Item = Counter> {
        let charged = self.charges.iter().map(|charge| charge.counter);
        charged.chain(self.gauge.iter().flat_map(|gauge| gauge.counters()))
    }

    /// The keys that an alias may stand in for.
    pub(super) fn keys_mut(&mut self) -> impl Iterator<Item = &mut Key> {
        let cautious = self.caution.iter_mut().flat_map(|caution| &mut caution.charges);
        let charged = self.charges.iter_mut().chain(cautious).map(|c| &mut c.counter.key);
        let scopes = self.scopes.iter_mut().map(|scope| &mut scope.key);
        charged.chain(scopes).chain(&mut self.line).chain(&mut self.chat)
    }
}

/// A change to a message. It overwrites everything that an earlier edit of its kind would have set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Edit {
    /// What it changes, within its [chat](Call::chat).
    pub message: Key,
    /// Which part of that.
    pub kind: Key,
    /// A hash of all that it says, if saying that twice changes nothing.
    pub content: Option<Key>,
}

/// The higher of a call's two possible costs. It applies for a day after such a call was refused.
#[derive(Clone, Debug)]
pub struct Caution {
    /// This kind of call to this chat.
    pub key: Key,
    /// What the call costs then, in place of [`Call::charges`].
    pub charges: Charges,
}

/// How one attempt ended.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Outcome {
    /// The platform gave its final answer, and may have carried the call out.
    Answered,
    /// The platform gave its final answer, and did not carry the call out.
    Rejected,
    /// The platform rejected the call, and the driver has mended it for another attempt.
    Mended,
    /// The platform asked for a pause.
    Paused(Pause),
    /// The call went out, and there is no telling whether it took effect.
    Unknown,
    /// The call never left.
    NotSent,
}

/// A platform's request to stop for a while.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Pause {
    /// How long, if the platform said.
    pub wait: Option<Duration>,
    /// What to freeze, as a place in [`Call::scopes`].
    pub scope: usize,
    /// Whether the platform named that scope, so that there is nothing to guess about wider ones.
    pub named: bool,
    /// That scope and the wider ones, in words.
    pub labels: Vec<Label>,
    /// The call's route and each of its limits, in words, for what may be learned of them.
    pub route: Label,
    /// See [`Pause::route`].
    pub limits: Vec<(LimitId, Label)>,
    /// Whether the call is known to have had no effect, so that it may go again.
    pub repeatable: bool,
}

impl Pause {
    /// A pause of the call's narrowest scope, after which the call may go again.
    pub fn new(wait: Option<Duration>) -> Self {
        let (labels, route, limits) = Default::default();
        Self { wait, scope: 0, named: false, labels, route, limits, repeatable: true }
    }
}

/// The gauge that a call spends from: a limit that only responses show.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Gauge {
    pub(super) route: Key,
    pub(super) resource: Key,
    /// The route's own counter for the resource.
    pub(super) own: Counter,
    /// The one that it shares with other routes, as far as is known. `None` if it has no limit.
    pub(super) shared: Option<Counter>,
}

impl Gauge {
    /// The limit that calls on `route` have for `resource`. Both are keys within the call's bot.
    pub fn new(limit: LimitId, route: Key, resource: Key) -> Self {
        let own = counter(limit, resource, route);
        Self { route, resource, own, shared: Some(own) }
    }

    /// Calls that left before the limit's name was known are on the route's own counter, so both
    /// count.
    pub(super) fn counters(&self) -> impl Iterator<Item = Counter> + use<> {
        let other = self.shared.filter(|shared| *shared != self.own);
        self.shared.map(|_| self.own).into_iter().chain(other)
    }

    pub(super) fn scopes(&self) -> impl Iterator<Item = Scope> + use<> {
        self.counters()
            .map(|Counter { limit, key }| Scope { class: ClassId::from_bits(limit.to_bits()), key })
    }
}

pub(super) fn counter(limit: LimitId, resource: Key, name: Key) -> Counter {
    Counter { limit, key: resource.child([name.to_bits().to_le_bytes()]) }
}
