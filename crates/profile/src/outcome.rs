//! From a response to what it means.

use std::io::Read;
use std::time::Duration;

use botpace_core::{Key, Label, Outcome, Pause};
use http::response::Parts;
use http::{HeaderMap, StatusCode};
use serde_json::Value;

use crate::body::decoded;
use crate::format::{Meaning, ResponseSpec, WaitSource};
use crate::{Classified, Span};

const LARGEST_DECODED: u64 = 1 << 20;
const LONGEST_LABEL: usize = 64;

impl Classified<'_> {
    /// Whether a response's body matters to [`outcome`](Self::outcome) or
    /// [`aliases`](Self::aliases). If not, it can stream past unread.
    pub fn reads_body(&self, status: StatusCode) -> bool {
        self.kinds_of(status).next().is_some()
            || status.is_success() && self.unresolved().next().is_some()
    }

    /// What a response means for this call.
    pub fn outcome(&self, head: &Parts, body: &[u8]) -> Outcome {
        let mut kinds = self.kinds_of(head.status).peekable();
        if kinds.peek().is_none() {
            return Outcome::Answered;
        }
        let text = text_of(&head.headers, body);
        let found = kinds.find_map(|kind| match &kind.matches {
            Some(pattern) => Some((kind, pattern.find(&text)?)),
            None => Some((kind, "")),
        });
        let Some((kind, matched)) = found else { return Outcome::Answered };
        match kind.means {
            Meaning::Final => Outcome::Answered,
            Meaning::Unknown => Outcome::Unknown,
            Meaning::Pause | Meaning::PauseUnrepeated => {
                let mut pause = Pause::new(longest_wait(kind, &head.headers, &text, matched));
                let named = self.scopes().position(|(name, _)| Some(name) == kind.scope.as_deref());
                pause.scope = named.unwrap_or(0);
                pause.labels =
                    self.scopes().skip(pause.scope).map(|(name, _)| self.label(name)).collect();
                pause.repeatable = kind.means == Meaning::Pause;
                Outcome::Paused(pause)
            }
        }
    }

    /// Each name that the call used for a chat, with the chat that the response shows it to be.
    pub fn aliases(&self, head: &Parts, body: &[u8]) -> Vec<(Key, Key)> {
        if !head.status.is_success() || self.unresolved().next().is_none() {
            return Vec::new();
        }
        let json: Value = serde_json::from_str(&text_of(&head.headers, body)).unwrap_or_default();
        let aliases = self.unresolved().filter_map(|(key, alias, pointers)| {
            let revealed = pointers.iter().find_map(|pointer| scalar(json.pointer(pointer)?))?;
            let revealed = self.profile.spec.keys.get(key)?.normalise(&revealed)?;
            Some((self.bot.child([key, alias]), self.bot.child([key, &revealed])))
        });
        aliases.collect()
    }

    fn kinds_of(&self, status: StatusCode) -> impl Iterator<Item = &ResponseSpec> {
        self.profile.spec.responses.values().filter(move |kind| {
            let on_route = |routes: &Vec<String>| routes.iter().any(|it| it == self.route_name);
            kind.status.holds(Some(status.as_str())) && kind.routes.as_ref().is_none_or(on_route)
        })
    }

    /// The keys whose values are aliases, and where a reply would show what they stand for.
    fn unresolved(&self) -> impl Iterator<Item = (&str, &str, &[String])> {
        self.route.reveals.iter().filter_map(|(key, pointers)| {
            let value = self.value(key)?;
            let is_alias = self.profile.spec.keys.get(key)?.alias.as_ref()?.holds(Some(value));
            is_alias.then_some((key.as_str(), value, pointers.as_slice()))
        })
    }

    fn label(&self, scope: &str) -> Label {
        let spec = &self.profile.spec;
        let keys =
            spec.scopes.get(scope).into_iter().flat_map(|it| it.per.iter().chain(&it.split_by));
        let public = keys.filter(|key| spec.keys.get(*key).is_some_and(|key| !key.secret));
        let values: Vec<_> = public.filter_map(|key| self.value(key)).collect();
        Label {
            platform: spec.name.clone(),
            bot: printable(&self.bot_label()),
            scope: scope.to_owned(),
            key: printable(&values.join(" ")),
        }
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
        let seconds = seconds.trim().parse::<f64>().ok().filter(|seconds| *seconds >= 0.0)?;
        Duration::try_from_secs_f64(seconds.min(Span::LONGEST.as_secs_f64())).ok()
    });
    waits.max()
}

fn text_of(headers: &HeaderMap, body: &[u8]) -> String {
    let mut bytes = Vec::new();
    if let Some(reader) = decoded(headers, body) {
        // A body that is cut short still shows its beginning.
        _ = reader.take(LARGEST_DECODED).read_to_end(&mut bytes);
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

fn scalar(value: &Value) -> Option<String> {
    value.as_str().map(str::to_owned).or_else(|| value.as_number().map(ToString::to_string))
}

/// Labels come from callers, and go to logs and terminals.
fn printable(text: &str) -> String {
    text.chars().filter(|c| !c.is_control()).take(LONGEST_LABEL).collect()
}
