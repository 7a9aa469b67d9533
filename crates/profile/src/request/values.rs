//! Reads a profile's keys from a request.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::OnceLock;

use botpace_core::Key;
use http::request::Parts;
use http::{HeaderName, HeaderValue, Method};
use smallvec::SmallVec;
use smol_str::{SmolStr, format_smolstr};

use crate::format::{KeySpec, Named, Params, Source, When};
use crate::request::caller::network_of;
use crate::{Caller, Fields, Unreadable};

/// All that keys are read from.
pub(crate) struct Sources<'a> {
    /// The request's own, or one that a header asks for.
    pub(crate) method: &'a Method,
    pub(crate) head: &'a Parts,
    pub(crate) query: &'a [(Cow<'a, str>, Cow<'a, str>)],
    pub(crate) params: Params<'a>,
    pub(crate) fields: &'a Fields,
    pub(crate) caller: Option<&'a Caller>,
}

impl Sources<'_> {
    /// The first source that has the key wins.
    fn raw<'s>(&'s self, key: &'s KeySpec) -> Option<Cow<'s, str>> {
        key.from.iter().find_map(|source| self.first(source))
    }

    /// Objects if another reader could find another value for this key.
    pub(crate) fn check(&self, name: &str, key: &KeySpec) -> Result<(), Unreadable> {
        let first = self.raw(key).unwrap_or_default();
        let differs = |other: &str| other != first && key.normalise(other) != key.normalise(&first);
        let is_ambiguous = key.from.iter().any(|source| match source {
            Source::Query(wanted) => self.query.iter().any(|(given, value)| {
                given.eq_ignore_ascii_case(wanted) && (given != wanted || differs(value))
            }),
            Source::Header(name) => {
                let mut named = self.head.headers.iter().filter(|it| is_same_header(it.0, name));
                named.any(|(_, value)| differs(&text_of(value)))
            }
            _ => self.first(source).is_some_and(|value| differs(&value)),
        });
        if is_ambiguous { Err(Unreadable::Ambiguous(name.to_owned())) } else { Ok(()) }
    }

    #[inline]
    fn first<'s>(&'s self, source: &'s Source) -> Option<Cow<'s, str>> {
        match source {
            Source::Query(name) => {
                self.query.iter().find(|(given, _)| given == name).map(|it| Cow::from(&*it.1))
            }
            Source::Header(name) if self.caller.is_none() => {
                self.head.headers.get(name).map(text_of)
            }
            Source::Header(name) => self
                .head
                .headers
                .iter()
                .find(|it| is_same_header(it.0, name))
                .map(|it| text_of(it.1)),
            Source::Path(name) => self
                .params
                .iter()
                .find(|(given, _)| given == name)
                .map(|(_, value)| Cow::from(&**value)),
            Source::Body(name) => self.fields.get(name).map(Cow::from),
            Source::Identity(name) => self.caller.and_then(|caller| {
                caller.identity.parts().into_iter().find(|(part, _)| part == name)?.1.map(Cow::from)
            }),
            Source::Method => Some(self.method.as_str().into()),
            Source::Files => {
                let sizes = self.fields.files().iter().map(|file| file.size);
                sizes.reduce(u64::saturating_add).map(|bytes| bytes.to_string().into())
            }
            Source::Address => self.caller.and_then(|it| Some(network_of(it.address?).into())),
        }
    }
}

/// Servers that follow CGI take `X_Api_Key` for `X-Api-Key`.
pub(super) fn is_same_header(one: &HeaderName, other: &HeaderName) -> bool {
    let dashed = |byte| if byte == b'_' { b'-' } else { byte };
    let [one, other] = [one, other].map(HeaderName::as_str);
    one.len() == other.len() && one.bytes().map(dashed).eq(other.bytes().map(dashed))
}

fn text_of(value: &HeaderValue) -> Cow<'_, str> {
    String::from_utf8_lossy(value.as_bytes())
}

/// A longer value is normalised at once, so that a call that waits does not keep it in memory.
const LONGEST_DEFERRED: usize = 256;

/// The values of a profile's keys in one call. Each is normalised when it is first asked for, so a
/// call runs only the patterns that it needs.
#[derive(Clone)]
pub(crate) struct Values<'p> {
    keys: &'p Named<KeySpec>,
    /// The values as they were written, back to back.
    written: String,
    /// A call has only a few of its profile's keys, so a list is the quickest table.
    found: SmallVec<[Value; 7]>,
}

#[derive(Clone)]
struct Value {
    key: usize,
    written: Range<usize>,
    normalised: OnceLock<Option<SmolStr>>,
}

impl<'p> Values<'p> {
    pub(crate) fn new(keys: &'p Named<KeySpec>) -> Self {
        Self { keys, written: String::with_capacity(LONGEST_DEFERRED), found: SmallVec::new() }
    }

    pub(crate) fn read(keys: &'p Named<KeySpec>, sources: &Sources<'_>) -> Self {
        let mut values = Self::new(keys);
        for (key, spec) in keys.values().enumerate() {
            let Some(raw) = sources.raw(spec) else { continue };
            if raw.len() > LONGEST_DEFERRED {
                values.found.push(Value {
                    key,
                    written: 0..0,
                    normalised: spec.normalise(&raw).into(),
                });
            } else {
                let written = values.written.len()..values.written.len() + raw.len();
                values.written.push_str(&raw);
                values.found.push(Value { key, written, normalised: OnceLock::new() });
            }
        }
        for (key, spec) in keys.values().enumerate() {
            // An id of the default kind gets no prefix, so that it equals the plain id in a
            // response.
            if let Some((kind_key, _, kind_spec)) =
                spec.within.as_ref().and_then(|it| keys.get_full(it))
                && let (Some(kind), Some(id)) = (values.get(kind_key), values.get(key))
                && kind_spec.default.as_deref() != Some(kind)
            {
                values.set(key, format_smolstr!("{kind}:{id}"));
            }
        }
        values
    }

    /// Lets the bot's fingerprint stand in for what is not known of its caller.
    pub(crate) fn stand_in(&mut self, keys: &[usize], bot: Key) {
        for &key in keys {
            if self.get(key).is_none() {
                self.set(key, fingerprint(bot).into());
            }
        }
    }

    /// Whether the request has the key with this index, even if that normalises to nothing.
    pub(crate) fn is_present(&self, key: usize) -> bool {
        self.found.iter().any(|value| value.key == key)
    }

    /// The value of the key with this index.
    pub(crate) fn get(&self, key: usize) -> Option<&str> {
        let spec = self.keys.get_index(key)?.1;
        let found = self.found.iter().find(|value| value.key == key).and_then(|value| {
            let written = || self.written.get(value.written.clone()).filter(|it| !it.is_empty());
            match value.normalised.get() {
                Some(known) => known.as_deref(),
                None if spec.is_verbatim() => written(),
                None => {
                    let normalise = || spec.normalise(written().unwrap_or_default());
                    value.normalised.get_or_init(normalise).as_deref()
                }
            }
        });
        found.or(spec.default.as_deref())
    }

    pub(crate) fn remove(&mut self, key: usize) {
        self.found.retain(|old| old.key != key);
    }

    pub(crate) fn set(&mut self, key: usize, value: SmolStr) {
        self.remove(key);
        self.found.push(Value { key, written: 0..0, normalised: Some(value).into() });
    }

    pub(crate) fn satisfy(&self, when: &When) -> bool {
        when.indexes().iter().zip(when.values()).all(|(key, it)| it.holds(self.get(*key)))
    }
}

pub(crate) fn fingerprint(bot: Key) -> String {
    format!("{:016x}", bot.to_bits())
}
