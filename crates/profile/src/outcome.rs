//! From a response to what it means.

use std::cell::LazyCell;
use std::time::Duration;

use botpace_core::{Label, Outcome, Pause};
use http::header::DATE;
use http::response::Parts;
use http::{HeaderMap, StatusCode};
use serde_json::Value;
use smol_str::ToSmolStr;

use crate::body::{can_decode, unpacked, value_at};
use crate::format::{Header, Meaning, ResponseSpec, WaitSource};
use crate::price::Price;
use crate::{Classified, Profile, Span};

/// A proxy or a web server in front of the platform can give these for the call or its token, and
/// does so as a page.
const REJECTIONS_EVEN_AS_HTML: [StatusCode; 4] = [
    StatusCode::UNAUTHORIZED,
    StatusCode::PAYLOAD_TOO_LARGE,
    StatusCode::URI_TOO_LONG,
    StatusCode::REQUEST_HEADER_FIELDS_TOO_LARGE,
];

pub(crate) type Recognised<'p> = (&'p ResponseSpec, Option<Duration>);

impl Profile {
    /// Whether it says what any success looks like. Where it does not, any 2xx passes for one.
    pub fn has_success_shapes(&self) -> bool {
        self.spec.responses.values().any(|kind| kind.means == Meaning::Success)
    }
}

impl<'p> Classified<'p> {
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

    /// What a response means by its status alone. Where the platform's successes are known, anything
    /// else may come from something in between, such as a captive portal, and shows nothing.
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
            proper = names.next().map(|name| proper.with_value(key, name)).unwrap_or(proper);
            others.extend(names.map(|name| self.with_value(key, name)));
        }
        Some((proper, others))
    }

    pub(crate) fn kinds_of(&self, status: StatusCode) -> impl Iterator<Item = &'p ResponseSpec> {
        let all = self.profile.spec.responses.values();
        all.filter(move |kind| kind.status.holds(Some(status.as_str())) && self.rule_applies(kind))
    }

    /// A read creates nothing, so it needs no proof of success, and its response streams past unread.
    fn rule_applies(&self, kind: &ResponseSpec) -> bool {
        let is_read = self.route.safe || self.route.streams;
        !(is_read && kind.means == Meaning::Success)
            && self.is_on(kind.routes.as_deref())
            && self.values.meet(&kind.when)
    }

    /// Whether its route is one of these. No list stands for all routes.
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

pub(crate) fn scalar(value: &Value) -> Option<String> {
    value.as_str().map(str::to_owned).or_else(|| value.as_number().map(ToString::to_string))
}
