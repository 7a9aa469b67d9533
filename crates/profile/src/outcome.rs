//! From a response to what it means.

use std::io::Read;
use std::time::Duration;

use botpace_core::{Label, Outcome, Pause};
use http::header::DATE;
use http::response::Parts;
use http::{HeaderMap, StatusCode};
use serde_json::Value;

use crate::body::decoded;
use crate::format::{Meaning, ResponseSpec, WaitSource};
use crate::price::Price;
use crate::{Classified, Span};

const LARGEST_DECODED: u64 = 4 << 20;

impl Classified<'_> {
    /// Whether a response's body matters to [`outcome`](Self::outcome) or
    /// [`aliases`](Self::aliases). If not, it can stream past unread.
    pub fn reads_body(&self, status: StatusCode) -> bool {
        self.kinds_of(status).next().is_some()
            || status.is_success() && (self.may_reveal() || self.route.hears.is_some())
    }

    /// Whether the body of a success may show that a key of this call is another name for a chat.
    pub fn may_reveal(&self) -> bool {
        self.unresolved().next().is_some()
    }

    /// What a response means for this call, whose sender may accept a duplicate.
    pub fn outcome(&self, head: &Parts, body: &[u8], at_least_once: bool) -> Outcome {
        let last_word =
            if head.status.is_client_error() { Outcome::Rejected } else { Outcome::Answered };
        let mut kinds = self.kinds_of(head.status).peekable();
        if kinds.peek().is_none() {
            return last_word;
        }
        let text = text_of(&head.headers, body);
        let found = kinds.find_map(|kind| match &kind.matches {
            Some(pattern) => Some((kind, pattern.find(&text)?)),
            None => Some((kind, "")),
        });
        let Some((kind, matched)) = found else { return last_word };
        let wait = longest_wait(kind, &head.headers, &text, matched);
        let repeatable = match kind.means {
            Meaning::Final => return last_word,
            Meaning::Done => return Outcome::Answered,
            // A call that is going to be repeated must still wait as it was told.
            Meaning::Unknown if (self.safe || at_least_once) && wait.is_some() => true,
            Meaning::Unknown => return Outcome::Unknown,
            Meaning::Pause => true,
            Meaning::PauseUnrepeated => false,
        };
        let mut pause = Pause::new(wait.or(kind.default_wait.map(|span| span.0)));
        let named = self.scopes().position(|(name, _)| Some(name) == kind.scope.as_deref());
        (pause.scope, pause.named) = (named.unwrap_or(0), named.is_some());
        pause.labels = self.scopes().skip(pause.scope).map(|it| self.scope_label(it.0)).collect();
        pause.route = self.label(self.route_name, self.route.order.iter().take(1));
        let limits = self.limits(Price::Usual);
        pause.limits = limits.map(|it| (it.id, self.label(it.name, it.spec.per.iter()))).collect();
        pause.repeatable = repeatable;
        Outcome::Paused(pause)
    }

    /// This call under the name that its response reveals, and then under each of its other names.
    pub(crate) fn revealed(&self, head: &Parts, body: &[u8]) -> Option<(Self, Vec<Self>)> {
        if !head.status.is_success() || !self.may_reveal() {
            return None;
        }
        let json = json_of(&head.headers, body)?;
        let (mut proper, mut others) = (self.clone(), vec![self.clone()]);
        for (key, pointers) in self.unresolved() {
            let shown = pointers.iter().filter_map(|pointer| scalar(json.pointer(pointer)?));
            let mut names = shown.filter_map(|shown| self.spec_of(key)?.normalise(&shown));
            names.next().into_iter().for_each(|name| proper.values.set(key, name));
            others.extend(names.map(|name| {
                let mut other = self.clone();
                other.values.set(key, name);
                other
            }));
        }
        Some((proper, others))
    }

    fn kinds_of(&self, status: StatusCode) -> impl Iterator<Item = &ResponseSpec> {
        self.profile.spec.responses.values().filter(move |kind| {
            let on_route = |routes: &Vec<String>| routes.iter().any(|it| it == self.route_name);
            kind.status.holds(Some(status.as_str())) && kind.routes.as_ref().is_none_or(on_route)
        })
    }

    /// The keys whose values are aliases, and where a reply would show what they stand for.
    fn unresolved(&self) -> impl Iterator<Item = (&String, &Vec<String>)> {
        self.route.reveals.iter().filter(|(key, _)| {
            let alias = self.spec_of(key).and_then(|spec| spec.alias.as_ref());
            alias.zip(self.value(key)).is_some_and(|(alias, value)| alias.holds(Some(value)))
        })
    }

    fn scope_label(&self, name: &str) -> Label {
        let scope = self.profile.spec.scopes.get(name);
        self.label(name, scope.into_iter().flat_map(|it| it.per.iter().chain(&it.split_by)))
    }
}

/// A response may name its wait in several places. The longest is the one that is never too short.
fn longest_wait(
    kind: &ResponseSpec,
    headers: &HeaderMap,
    text: &str,
    matched: &str,
) -> Option<Duration> {
    let json: Value = serde_json::from_str(text).unwrap_or_default();
    let waits = kind.wait.iter().filter_map(|source| {
        let seconds = match source {
            WaitSource::Header(name) => headers.get(name)?.to_str().ok()?.to_owned(),
            WaitSource::Body(pointer) => scalar(json.pointer(pointer)?)?,
            WaitSource::Match => matched.to_owned(),
        };
        if let Ok(until) = httpdate::parse_http_date(&seconds) {
            // The platform's own clock says how far off that is.
            let sent = httpdate::parse_http_date(headers.get(DATE)?.to_str().ok()?).ok()?;
            return Some(until.duration_since(sent).unwrap_or_default().min(Span::LONGEST));
        }
        let seconds = seconds.trim().parse::<f64>().ok().filter(|seconds| *seconds >= 0.0)?;
        Duration::try_from_secs_f64(seconds.min(Span::LONGEST.as_secs_f64())).ok()
    });
    waits.max()
}

pub(crate) fn json_of(headers: &HeaderMap, body: &[u8]) -> Option<Value> {
    serde_json::from_str(&text_of(headers, body)).ok()
}

/// The start of a response's body, unpacked.
pub fn text_of(headers: &HeaderMap, body: &[u8]) -> String {
    let mut bytes = Vec::new();
    if let Some(reader) = decoded(headers, body) {
        // A body that is cut short still shows its beginning.
        _ = reader.take(LARGEST_DECODED).read_to_end(&mut bytes);
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

pub(crate) fn scalar(value: &Value) -> Option<String> {
    value.as_str().map(str::to_owned).or_else(|| value.as_number().map(ToString::to_string))
}
