//! From a response to all that a sender takes from it.

use std::cell::LazyCell;
use std::time::{Duration, SystemTime};

use botpace_core::{GaugeReading, Key, Label, Outcome, Pause, Scope};
use http::header::DATE;
use http::response::Parts;
use http::{HeaderMap, StatusCode};
use serde_json::Value;
use smol_str::ToSmolStr;

use super::costs::Price;
use crate::format::{Header, Meaning, ResponseSpec, WaitSource};
use crate::posting::shortened;
use crate::request::body::{can_decode, scalar, unpacked, value_at};
use crate::{Blame, Classified, Profile, Span};

/// A proxy or a web server in front of the platform can give these for the call or its token, and
/// does so as a page.
const REJECTIONS_EVEN_AS_HTML: [StatusCode; 4] = [
    StatusCode::UNAUTHORIZED,
    StatusCode::PAYLOAD_TOO_LARGE,
    StatusCode::URI_TOO_LONG,
    StatusCode::REQUEST_HEADER_FIELDS_TOO_LARGE,
];

/// How an attempt ended, and what its response showed.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Report {
    /// What it means for the call.
    pub outcome: Outcome,
    /// Whether the platform has said that it carried the call out. An answered call may not have
    /// been: a redirect is an answer too.
    pub is_success: bool,
    /// The keys that turned out to name one chat.
    pub aliases: Vec<(Key, Key)>,
    /// The chats that have written to the bot.
    pub heard: Vec<Key>,
    /// Where its learned limit stands.
    pub reading: Option<GaugeReading>,
    /// It succeeded and showed no such limit, so its route has none.
    pub is_unlimited: bool,
    /// Whether it counts against the sender's address.
    pub is_strike: bool,
    /// A scope that is to be frozen because the platform would reject every call to it, and for how
    /// long.
    pub stop: Option<(Scope, Duration, Label)>,
}

impl Report {
    /// Whether it brings a freeze.
    pub fn freezes(&self) -> bool {
        matches!(self.outcome, Outcome::Paused(_)) || self.stop.is_some()
    }
}

impl From<Outcome> for Report {
    fn from(outcome: Outcome) -> Self {
        let (aliases, heard, reading, is_unlimited, is_strike, stop) = Default::default();
        Self { outcome, is_success: false, aliases, heard, reading, is_unlimited, is_strike, stop }
    }
}

pub(crate) type Recognised<'p> = (&'p ResponseSpec, Option<Duration>);

impl Profile {
    /// Whether it says what any success looks like. Where it does not, any 2xx passes for one.
    pub fn has_success_shapes(&self) -> bool {
        self.spec.responses.values().any(|kind| kind.means == Meaning::Success)
    }
}

/// A response may name its wait in several places. The longest is the one that is never too short.
fn longest_wait(
    kind: &ResponseSpec,
    headers: &HeaderMap,
    json: &str,
    matched: &str,
) -> Option<Duration> {
    let waits = kind.wait.iter().filter_map(|source| {
        let seconds = match source {
            WaitSource::Header(name) => headers.get(name)?.to_str().ok()?.to_owned(),
            WaitSource::Body(pointer) => scalar(&value_at(json, pointer)?)?,
            WaitSource::Match => matched.to_owned(),
        };
        if let Ok(until) = httpdate::parse_http_date(&seconds) {
            // The platform's own clock says how far off that is.
            let sent = httpdate::parse_http_date(headers.get(DATE)?.to_str().ok()?).ok()?;
            return Some(until.duration_since(sent).unwrap_or_default().min(Span::LONGEST));
        }
        seconds_in(seconds.trim().parse().ok()?)
    });
    waits.max()
}

impl<'p> Classified<'p> {
    /// Reads a response to this call, whose sender may accept a duplicate. `body` matters if
    /// [`reads_body`](Self::reads_body) says so.
    pub fn report(&self, head: &Parts, body: &[u8], at_least_once: bool) -> Report {
        let (found, reading) = (self.recognise(head, body), self.reading(&head.headers));
        let stop =
            found.filter(|(kind, _)| kind.means == Meaning::Stop).and_then(|(kind, wait)| {
                let (name, scope) = self.scopes().find(|it| kind.names_scope(it.0))?;
                Some((
                    scope,
                    wait.or(kind.default_wait.map(|span| span.0))?,
                    self.scope_label(name),
                ))
            });
        let outcome = self.outcome_of(head, body, found, at_least_once);
        let is_done =
            found.is_some_and(|it| matches!(it.0.means, Meaning::Success | Meaning::Done));
        let is_success = outcome == Outcome::Answered && (is_done || head.status.is_success());
        Report {
            // A page from something in between shows nothing of the route's limits.
            is_unlimited: self.profile.learns
                && reading.is_none()
                && head.status.is_success()
                && outcome != Outcome::Unknown,
            outcome,
            is_success,
            aliases: self.aliases(head, body),
            heard: self.heard(head, body),
            is_strike: found.is_some_and(|(kind, _)| kind.strike),
            reading,
            stop,
        }
    }

    /// Its scopes that only a `stop` response freezes: one that shows that the platform would
    /// reject every such call, as for a revoked token.
    pub fn stop_scopes(&self) -> impl Iterator<Item = Scope> {
        self.scopes().filter_map(|(name, scope)| {
            let mut naming =
                self.profile.spec.responses.values().filter(|it| it.names_scope(name)).peekable();
            (naming.peek().is_some() && naming.all(|it| it.means == Meaning::Stop)).then_some(scope)
        })
    }

    /// Whether a response's body matters to [`outcome`](Self::outcome) or
    /// [`aliases`](Self::aliases). If not, it can stream past unread.
    pub fn reads_body(&self, status: StatusCode) -> bool {
        self.kinds_of(status).next().is_some()
            || status.is_success() && (self.may_reveal() || self.route.hears.is_some())
            || status.is_client_error() && self.has_success_shape()
    }

    /// Whether the profile says what a success of this call looks like. If it does not, any 2xx
    /// passes for one.
    pub fn has_success_shape(&self) -> bool {
        let mut kinds = self.profile.spec.responses.values();
        kinds.any(|kind| kind.means == Meaning::Success && self.rule_applies(kind))
    }

    /// Whether the body of a success may show that a key of this call is another name for a chat.
    pub fn may_reveal(&self) -> bool {
        self.unresolved().next().is_some()
    }

    /// What a response means for this call, whose sender may accept a duplicate.
    pub fn outcome(&self, head: &Parts, body: &[u8], at_least_once: bool) -> Outcome {
        self.outcome_of(head, body, self.recognise(head, body), at_least_once)
    }

    /// The first kind of response that fits, and the wait that it names.
    pub(crate) fn recognise(&self, head: &Parts, body: &[u8]) -> Option<Recognised<'p>> {
        let text = LazyCell::new(|| unpacked(&head.headers, body));
        let header = |name: &Header| head.headers.get(&name.0).and_then(|it| it.to_str().ok());
        let field = |pointer| match value_at(&text, pointer)? {
            Value::Null => None,
            Value::Bool(it) => Some(it.to_smolstr()),
            other => Some(scalar(&other).unwrap_or_else(|| other.to_string()).into()),
        };
        self.kinds_of(head.status).find_map(|kind| {
            kind.headers.iter().all(|(name, wanted)| wanted.holds(header(name))).then_some(())?;
            let matched = kind.matches.as_ref().map_or(Some(""), |it| it.find(&text))?;
            kind.fields
                .iter()
                .all(|(at, wanted)| wanted.holds(field(at).as_deref()))
                .then_some(())?;
            let waits = !kind.wait.is_empty();
            Some((kind, waits.then(|| longest_wait(kind, &head.headers, &text, matched)).flatten()))
        })
    }

    pub(crate) fn outcome_of(
        &self,
        head: &Parts,
        body: &[u8],
        found: Option<Recognised<'_>>,
        at_least_once: bool,
    ) -> Outcome {
        let Some((kind, wait)) = found else { return self.unrecognised(head, body) };
        let repeatable = match kind.means {
            Meaning::Final if head.status.is_client_error() => {
                return self.unrecognised(head, body);
            }
            Meaning::Success | Meaning::Done | Meaning::Final => return Outcome::Answered,
            Meaning::Rejected | Meaning::Stop => return Outcome::Rejected,
            // A call that is going to be repeated must still wait as it was told.
            Meaning::Unknown if (self.safe || at_least_once) && wait.is_some() => true,
            Meaning::Unknown => return Outcome::Unknown,
            Meaning::Pause => true,
            Meaning::PauseUnrepeated => false,
        };
        let mut pause = Pause::new(wait.or(kind.default_wait.map(|span| span.0)));
        let named = self.scopes().position(|(name, _)| kind.names_scope(name));
        (pause.scope, pause.named) = (named.unwrap_or(0), named.is_some());
        pause.labels = self.scopes().skip(pause.scope).map(|it| self.scope_label(it.0)).collect();
        pause.route = self.label(self.route_name, self.route.order.iter().take(1));
        let limits = self.limits(Price::Usual);
        pause.limits = limits.map(|it| (it.id, self.label(it.name, it.spec.per.iter()))).collect();
        pause.repeatable = repeatable;
        Outcome::Paused(pause)
    }

    /// What a response means by its status alone. Where the platform's successes are known,
    /// anything else may come from something in between, such as a captive portal, and shows
    /// nothing.
    fn unrecognised(&self, Parts { status, headers, .. }: &Parts, body: &[u8]) -> Outcome {
        if status.is_client_error() {
            let is_page = || text_of(headers, body).trim_start().starts_with('<');
            let is_foreign =
                self.has_success_shape() && !REJECTIONS_EVEN_AS_HTML.contains(status) && is_page();
            return if is_foreign { Outcome::Unknown } else { Outcome::Rejected };
        }
        // Where an error can come inside a success, a success that cannot be read proves nothing.
        let may_hide_error = status.is_success() && self.kinds_of(*status).next().is_some();
        let is_unread = may_hide_error && !can_decode(headers);
        if self.has_success_shape() || is_unread { Outcome::Unknown } else { Outcome::Answered }
    }

    /// If the response reveals the chat's real id, this call under that id and under each other
    /// name.
    pub(crate) fn revealed(&self, head: &Parts, body: &[u8]) -> Option<(Self, Vec<Self>)> {
        if !head.status.is_success() || !self.may_reveal() {
            return None;
        }
        let json = json_of(&head.headers, body)?;
        let (mut proper, mut others) = (self.clone(), vec![self.clone()]);
        for (key, pointers) in self.unresolved() {
            let shown = pointers.iter().filter_map(|pointer| scalar(json.pointer(pointer)?));
            let mut names = shown.filter_map(|shown| self.spec_of(key)?.normalise(&shown));
            proper = names.next().map(|name| proper.with_value(key, name)).unwrap_or(proper);
            others.extend(names.map(|name| self.with_value(key, name)));
        }
        Some((proper, others))
    }

    pub(crate) fn kinds_of(&self, status: StatusCode) -> impl Iterator<Item = &'p ResponseSpec> {
        let all = self.profile.spec.responses.values();
        all.filter(move |kind| kind.status.holds(Some(status.as_str())) && self.rule_applies(kind))
    }

    /// A read creates nothing, so it needs no proof of success, and its response streams past
    /// unread.
    fn rule_applies(&self, kind: &ResponseSpec) -> bool {
        let is_read = self.route.safe || self.route.streams;
        !(is_read && kind.means == Meaning::Success)
            && self.is_on(kind.routes.as_deref())
            && self.values.satisfy(&kind.when)
    }

    /// Whether its route is one of these. `None` means every route.
    pub(crate) fn is_on(&self, routes: Option<&[String]>) -> bool {
        routes.is_none_or(|routes| routes.iter().any(|it| it == self.route_name))
    }

    /// The keys whose values are aliases, and where a reply would show what they stand for.
    fn unresolved(&self) -> impl Iterator<Item = (&String, &Vec<String>)> {
        let reveals = self.route.reveals.iter().zip(self.route.reveals.indexes());
        let unresolved = reveals.filter(|(_, key)| {
            let (alias, value) = (&self.profile.spec.keys[**key].alias, self.values.get(**key));
            value.is_some() && alias.as_ref().is_some_and(|alias| alias.holds(value))
        });
        unresolved.map(|(reveal, _)| reveal)
    }

    pub(crate) fn scope_label(&self, name: &str) -> Label {
        let scope = self.profile.spec.scopes.get(name);
        self.label(name, scope.into_iter().flat_map(|it| it.per.iter().chain(&it.split_by)))
    }

    /// What an error to this call objects to.
    pub fn blame(&self, status: StatusCode, body: &str) -> Blame {
        self.profile.posting().blame_among(status, body, |it| self.is_on(it.routes.as_deref()))
    }

    /// An answer to this call in one short line, with the call's secrets removed.
    pub fn reason(&self, status: StatusCode, body: &str) -> String {
        shortened(&self.redactor().redact(&self.profile.posting().line_of(status, body)))
    }

    /// What a response's headers show of that limit.
    pub(crate) fn reading(&self, headers: &HeaderMap) -> Option<GaugeReading> {
        let (limit, learned) = self.learned_limit()?;
        let text = |name: &Header| Some(headers.get(&name.0)?.to_str().ok()?.trim());
        let seconds = |name: &Option<Header>| text(name.as_ref()?);
        // The platform's own clock says how far off a moment is.
        let by_its_clock = || {
            let sent = httpdate::parse_http_date(headers.get(DATE)?.to_str().ok()?).ok()?;
            let sent = sent.duration_since(SystemTime::UNIX_EPOCH).ok()?.as_secs_f64();
            seconds_in((seconds(&learned.reset_at)?.parse::<f64>().ok()? - sent).max(0.0))
        };
        let mut reading = GaugeReading::default();
        reading.resets_in = seconds(&learned.reset_after)
            .and_then(|text| seconds_in(text.parse().ok()?))
            .or_else(by_its_clock)?;
        reading.remaining = text(&learned.remaining)?.parse().ok()?;
        reading.count = text(&learned.count)?.parse().ok()?;
        reading.name = learned.name.as_ref().and_then(text).map(|name| self.bot.child([name]));
        if reading.remaining == 0 {
            reading.label = self.label(limit.name, limit.spec.per.iter());
        }
        Some(reading)
    }

    /// The chats that its response shows to have written to the bot.
    pub fn heard(&self, head: &Parts, body: &[u8]) -> Vec<Key> {
        let Some(hears) = self.route.hears.as_ref().filter(|_| head.status.is_success()) else {
            return Vec::new();
        };
        let json = json_of(&head.headers, body).unwrap_or_default();
        let events = json.pointer(&hears.list).and_then(Value::as_array).into_iter().flatten();
        let chats = events.filter_map(|event| {
            let id = hears.at.iter().find_map(|pointer| scalar(event.pointer(pointer)?))?;
            Some(self.bot.child([&*hears.key, &self.spec_of(&hears.key)?.normalise(&id)?]))
        });
        chats.collect()
    }

    /// Each key that the call used for a chat, with the one that the response shows it to be.
    pub fn aliases(&self, head: &Parts, body: &[u8]) -> Vec<(Key, Key)> {
        let Some((proper, others)) = self.revealed(head, body) else { return Vec::new() };
        let pairs = others.iter().flat_map(|other| other.pacing_keys().zip(proper.pacing_keys()));
        let mut aliases: Vec<_> = pairs.filter(|(from, into)| from != into).collect();
        aliases.sort_unstable();
        aliases.dedup();
        aliases
    }
}

/// A wait that a response names, as far as it is believed.
pub(crate) fn seconds_in(seconds: f64) -> Option<Duration> {
    (seconds >= 0.0).then(|| Duration::from_secs_f64(seconds.min(Span::LONGEST.as_secs_f64())))
}

pub(crate) fn json_of(headers: &HeaderMap, body: &[u8]) -> Option<Value> {
    serde_json::from_str(&unpacked(headers, body)).ok()
}

/// The start of a response's body, unpacked.
pub fn text_of(headers: &HeaderMap, body: &[u8]) -> String {
    unpacked(headers, body).into_owned()
}
