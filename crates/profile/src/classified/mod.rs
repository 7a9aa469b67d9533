//! A call whose route and keys are known. This file says what the call is, [`costs`] what it pays,
//! [`response`] what its response means, [`refusals`] how it is refused, and [`limit_checks`] what
//! a guard checks.

mod costs;
mod limit_checks;
mod ratelimit_headers;
mod refusals;
mod response;

use std::sync::OnceLock;
use std::time::Duration;

use botpace_core::{Edit, Key, Label, Superseded, Time};
use bytes::Bytes;
use http::request::Parts;
use http::{Method, Response, StatusCode};
use serde_json::Value;
use smallvec::SmallVec;
use smol_str::SmolStr;

pub use self::costs::LimitCost;
pub use self::limit_checks::{LimitChecks, Settlement};
pub use self::response::{Report, text_of};
use crate::format::{EditsSpec, Endpoint, KeySpec, Path, QueueSpec, RouteSpec};
use crate::request::body::scalar;
use crate::request::values::{Values, fingerprint};
use crate::span::timestamp;
use crate::{Advice, Fields, Profile, Redactor};

const LONGEST_LABEL: usize = 64;

/// No platform deletes more in one call.
const MOST_CANCELLED: usize = 1_000;

/// A call as its profile sees it.
///
/// It holds the bot's token, so it has no `Debug`.
#[derive(Clone)]
pub struct Classified<'p> {
    pub(crate) profile: &'p Profile,
    pub(crate) route_name: &'p str,
    pub(crate) route: &'p RouteSpec,
    pub(crate) bot: Key,
    pub(crate) values: Values<'p>,
    /// The hash of its chat, which its limits, its scopes and its order all need.
    chat_key: OnceLock<Key>,
    /// Whether it pays a limit whose key it lacks.
    pub(crate) strict: bool,
    /// Whether it may be repeated when nobody knows if it took effect.
    pub(crate) safe: bool,
    /// Whether a guard has found it to be a browser's preflight, which pays nothing.
    pub(crate) is_preflight: bool,
}

/// Labels come from callers, and go to logs and terminals.
fn printable(text: &str) -> String {
    text.chars().filter(|c| !c.is_control()).take(LONGEST_LABEL).collect()
}

impl<'p> Classified<'p> {
    pub(crate) fn new(
        profile: &'p Profile,
        (route_name, route): (&'p str, &'p RouteSpec),
        mut values: Values<'p>,
        strict: bool,
    ) -> Self {
        let keys = route.bot.as_ref().unwrap_or(&profile.spec.bot).indexes().iter();
        let bot = profile.bot_key(keys.map(|key| values.get(*key).unwrap_or_default()));
        values.stand_in(&profile.stand_ins, bot);
        let chat_key = OnceLock::new();
        let (safe, is_preflight) = (route.safe, false);
        Self { profile, route_name, route, bot, values, chat_key, strict, safe, is_preflight }
    }

    /// Its platform's profile.
    pub fn profile(&self) -> &'p Profile {
        self.profile
    }

    /// The same call from the bot with this key, for a question about a bot whose token is not
    /// known.
    #[must_use]
    pub fn as_from(self, bot: Key) -> Self {
        Self { bot, chat_key: OnceLock::new(), ..self }
    }

    /// The same call as if it carried this token, for a record of it that leaves its own out. A
    /// call whose route takes no token from a header stays as it is.
    #[must_use]
    pub fn with_token(mut self, token: &str) -> Self {
        let (profile, old) = (self.profile, self.fingerprint());
        let keys = self.route.bot.as_ref().unwrap_or(&profile.spec.bot).indexes();
        let is_in_header = |key: &&usize| profile.spec.keys[**key].headers().next().is_some();
        let Some(&key) = keys.first().filter(is_in_header) else { return self };
        self.values.set(key, token.into());
        for &key in &profile.stand_ins {
            if self.values.get(key) == Some(&old) {
                self.values.remove(key);
            }
        }
        let call = Self::new(profile, (self.route_name, self.route), self.values, self.strict);
        Self { safe: self.safe, is_preflight: self.is_preflight, ..call }
    }

    /// The name of its route.
    pub fn route(&self) -> &'p str {
        self.route_name
    }

    /// The name of the origin that it goes to.
    pub fn origin(&self) -> &'p str {
        let default = self.profile.spec.origins.keys().next();
        self.route.origin.as_ref().or(default).map_or("", String::as_str)
    }

    /// The bot that makes it.
    pub fn bot(&self) -> Key {
        self.bot
    }

    /// Whether making it twice does no more than making it once.
    pub fn is_idempotent(&self) -> bool {
        self.safe || self.route.sets_state
    }

    /// Whether a guard may send it again when a kept-alive connection closes under it. Where the
    /// profile names no safe methods, HTTP's own count, except for a call that keeps an order: some
    /// APIs send messages by GET.
    pub fn is_safe_to_resend(&self, method: &Method) -> bool {
        let follows_http = self.profile.spec.safe_methods.is_none() && self.route.order.is_empty();
        self.safe || follows_http && method.is_safe()
    }

    /// How long the platform recognises a repeat of it, and does not carry that out.
    pub fn deduplicated_for(&self) -> Option<Duration> {
        let spec = self.route.deduplicated.as_ref()?;
        self.values.satisfy(&spec.when).then_some(spec.within.0)
    }

    /// A short hash of its token.
    pub fn fingerprint(&self) -> String {
        fingerprint(self.bot)
    }

    /// The bot's public id, or else its fingerprint.
    pub fn bot_label(&self) -> String {
        let id = self.profile.spec.label.as_ref().and_then(|key| self.value(key));
        id.map_or_else(|| self.fingerprint(), printable)
    }

    /// The normalised value of one of the profile's keys. It may be a secret.
    pub fn value(&self, key: &str) -> Option<&str> {
        self.values.get(self.profile.spec.keys.get_index_of(key)?)
    }

    /// The name and value of each key that it has, secrets left out.
    pub fn public_values(&self) -> impl Iterator<Item = (&'p str, &str)> {
        let public = self.profile.spec.keys.iter().filter(|(_, key)| !key.secret);
        public.filter_map(|(name, _)| Some((name.as_str(), self.value(name)?)))
    }

    /// Whether it is a long poll or a download, which is worth nothing once its caller has gone.
    pub fn streams(&self) -> bool {
        self.route.streams
    }

    /// The client library that seems to have made it, if the profile knows that one to give up
    /// early, and how long the call may be held by default.
    pub fn default_hold(&self) -> (Option<&'p str>, Duration) {
        let spec = &self.profile.spec;
        match spec.clients.iter().find(|(_, client)| self.values.satisfy(&client.when)) {
            Some((name, client)) => (Some(name), client.hold.min(spec.hold)),
            None => (None, spec.hold),
        }
    }

    /// How long it may be held by default if its caller is kept from timing out.
    pub fn interim_hold(&self) -> Duration {
        let spec = &self.profile.spec;
        match spec.clients.values().find(|client| self.values.satisfy(&client.when)) {
            Some(client) if client.is_overridden => client.hold.min(spec.hold),
            _ => spec.interim_hold.map_or(spec.hold, |hold| hold.0),
        }
    }

    /// The objection to a file that is larger than the platform's public servers take.
    pub fn oversized_file(&self, fields: &Fields) -> Option<String> {
        self.oversized(fields.files().iter().map(|file| file.size).max()?)
    }

    /// The same, for a file of this many bytes.
    pub fn oversized(&self, size: u64) -> Option<String> {
        let limit =
            self.profile.spec.files.values().find(|file| self.values.satisfy(&file.when))?;
        let largest = limit.largest;
        (size > largest.bytes())
            .then(|| format!("a file has {size} bytes, and this method takes at most {largest}"))
    }

    /// The same call with another value for one key.
    pub(crate) fn with_value(&self, key: &str, value: SmolStr) -> Self {
        let mut other = Self { chat_key: OnceLock::new(), ..self.clone() };
        self.profile.spec.keys.get_index_of(key).inspect(|key| other.values.set(*key, value));
        other
    }

    pub(crate) fn has_all(&self, keys: &[usize]) -> bool {
        keys.iter().all(|key| self.values.get(*key).is_some())
    }

    /// The hash of these keys' values within the bot. Keys that say who calls are left out: the bot
    /// says that already.
    pub(crate) fn own_key(&self, keys: &[usize]) -> Key {
        let hash = || {
            let specs = &self.profile.spec.keys;
            let mut own = keys.iter().filter(|key| !specs[**key].is_of_caller()).peekable();
            if own.peek().is_none() { self.bot } else { self.key_under(self.bot, own) }
        };
        let is_chat = self.route.order.indexes().get(..1) == Some(keys);
        if is_chat { *self.chat_key.get_or_init(hash) } else { hash() }
    }

    pub(crate) fn key_under<'a>(
        &self,
        root: Key,
        keys: impl IntoIterator<Item = &'a usize>,
    ) -> Key {
        root.child(keys.into_iter().flat_map(|&key| {
            let name = self.profile.spec.keys.get_index(key).map_or("", |(name, _)| name);
            [name, self.values.get(key).unwrap_or_default()]
        }))
    }

    /// A scope or a limit, for this call's values of its keys, in words.
    pub(crate) fn label<'a>(&self, name: &str, keys: impl Iterator<Item = &'a String>) -> Label {
        let spec = &self.profile.spec;
        let is_shown = |key: &&String| {
            Some(*key) != spec.label.as_ref() && self.spec_of(key).is_some_and(|key| !key.secret)
        };
        let values: Vec<_> = keys.filter(is_shown).filter_map(|key| self.value(key)).collect();
        Label {
            platform: spec.name.clone(),
            bot: self.bot_label(),
            scope: name.to_owned(),
            key: printable(&values.join(" ")),
        }
    }

    pub(crate) fn spec_of(&self, key: &str) -> Option<&'p KeySpec> {
        self.profile.spec.keys.get(key)
    }

    /// The chat that it is for: the first key of its order.
    pub fn chat(&self) -> Option<Key> {
        let keys = self.route.order.indexes().get(..1).filter(|keys| self.has_all(keys))?;
        Some(self.own_key(keys))
    }

    /// A hash of the whole call, which a second try at it has too.
    pub fn signature(&self, head: &Parts, fields: &Fields) -> Key {
        let target = head.uri.path_and_query().map_or("", |target| target.as_str());
        self.bot.child([head.method.as_str().as_bytes(), target.as_bytes(), fields.digest()])
    }

    /// What it edits, given its [`signature`](Self::signature), if a newer edit can replace it.
    pub fn edit(&self, signature: Key) -> Option<Edit> {
        let edits = self.edits()?;
        self.chat()?;
        Some(Edit {
            message: self.own_key(edits.per.indexes()),
            kind: self.own_key(edits.kind.indexes()),
            content: edits.unchanged.is_some().then_some(signature),
        })
    }

    /// Whether it is an edit that changes only the fields that it names. Such an edit can replace
    /// only one that names the same fields.
    pub fn edits_in_part(&self) -> bool {
        self.edits().is_some_and(|edits| edits.partial)
    }

    /// After how long it is worth nothing, as a typing indicator is.
    pub fn stale_after(&self) -> Option<Duration> {
        Some(self.edits()?.stale_after?.0)
    }

    /// What the platform says to an edit that is unchanged, or whose message is gone.
    pub fn superseded(&self, why: Superseded) -> Response<Bytes> {
        let edits = self.route.edits.as_ref();
        let cause = edits.and_then(|edits| match why {
            Superseded::Unchanged | Superseded::Undone => edits.unchanged.as_deref(),
            _ => edits.cancelled.as_deref(),
        });
        self.profile
            .error(StatusCode::BAD_REQUEST, cause.unwrap_or("a later call has cancelled it"))
    }

    pub(crate) fn edits(&self) -> Option<&EditsSpec> {
        self.route.edits.as_ref().filter(|edits| self.values.satisfy(&edits.when))
    }

    /// The messages whose waiting edits it cancels. A key whose value is a list names several.
    pub(crate) fn cancels(&self) -> SmallVec<[Key; 1]> {
        let keys = &self.route.cancels;
        if keys.is_empty() || !self.route.order.is_empty() && self.chat().is_none() {
            return SmallVec::new();
        }
        let list = keys.iter().zip(keys.indexes()).find_map(|(name, key)| {
            let text = self.values.get(*key).filter(|value| value.starts_with('['))?;
            Some((name, serde_json::from_str::<Vec<Value>>(text).ok()?))
        });
        let Some((key, items)) = list else { return [self.own_key(keys.indexes())].into() };
        let messages = items.iter().take(MOST_CANCELLED).filter_map(|item| {
            let each = self.with_value(key, self.spec_of(key)?.normalise(&scalar(item)?)?);
            Some(each.own_key(keys.indexes()))
        });
        messages.collect()
    }

    /// Whether the `queue` option stores it. Where the profile does not say, it stores what keeps
    /// order in a chat and would do harm twice.
    pub fn is_queueable(&self) -> bool {
        if self.profile.spec.outbox.queue.is_empty() {
            self.chat().is_some() && !self.is_idempotent() && self.edits().is_none()
        } else {
            self.queue_spec().is_some()
        }
    }

    /// The profile's answer to it once it is stored.
    pub fn queued(&self, now: Time) -> Response<Bytes> {
        let value_of = |blank: &str| match blank {
            "now" => timestamp(now),
            key => self.value(key).unwrap_or_default().to_owned(),
        };
        match self.queue_spec().and_then(|spec| spec.reply.as_ref()) {
            Some(reply) => reply.render(reply.status().unwrap_or(StatusCode::OK), value_of),
            None => {
                let mut response = Response::new(Value::from_iter([("id", 0)]).to_string().into());
                let json = http::HeaderValue::from_static("application/json");
                response.headers_mut().insert(http::header::CONTENT_TYPE, json);
                response
            }
        }
    }

    /// Its token, or the secret that stands for one.
    pub fn token(&self) -> &str {
        let keys = self.route.bot.as_ref().unwrap_or(&self.profile.spec.bot);
        keys.first().and_then(|key| self.value(key)).unwrap_or_default()
    }

    /// Its chat in words, unless that is a secret.
    pub fn chat_label(&self) -> String {
        self.label("", self.route.order.iter().take(1)).key
    }

    fn queue_spec(&self) -> Option<&QueueSpec> {
        self.profile.spec.outbox.queue.values().find(|spec| {
            spec.routes.iter().any(|it| it == self.route_name) && self.values.satisfy(&spec.when)
        })
    }

    /// Each piece of advice that this call counts towards, and the key under which it counts.
    pub fn advice(&self, head: &Parts) -> impl Iterator<Item = (Key, &'p Advice)> {
        let is_at = |endpoint: &Endpoint| {
            Path::new(head.uri.path())
                .is_some_and(|it| endpoint.matches(&head.method, &it).is_some())
        };
        let fitting = self.profile.spec.advice.iter().filter(move |(_, it)| {
            it.routes.iter().any(|route| route == self.route_name)
                && self.values.satisfy(&it.when)
                && (it.on.is_empty() || it.on.iter().any(is_at))
        });
        fitting.map(|(name, advice)| (self.own_key(advice.per.indexes()).child([name]), advice))
    }

    /// A redactor for the values of this call's secret keys.
    pub fn redactor(&self) -> Redactor {
        let secret = self.profile.spec.keys.iter().filter(|(_, key)| key.secret);
        Redactor::new(secret.filter_map(|(name, _)| self.value(name)))
    }
}
