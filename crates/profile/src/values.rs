//! Reads a profile's keys from a request.

use std::borrow::Cow;

use botpace_core::Key;
use http::request::Parts;
use http::{HeaderValue, Method};

use crate::caller::network_of;
use crate::format::{KeySpec, Named, Params, Source, When};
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
    fn read(&self, key: &KeySpec) -> Option<String> {
        key.normalise(&self.raw(key)?)
    }

    /// The first source that has the key wins.
    fn raw<'s>(&'s self, key: &'s KeySpec) -> Option<Cow<'s, str>> {
        key.from.iter().find_map(|source| self.first(source))
    }

    /// Objects if another reader could find another value for this key.
    pub(crate) fn check(&self, name: &str, key: &KeySpec) -> Result<(), Unreadable> {
        let differ = self.raw(key).is_some_and(|first| {
            let differs = |other: Cow<'_, str>| {
                other != first && key.normalise(&other) != key.normalise(&first)
            };
            key.from.iter().any(|source| self.spellings(source).any(differs))
        });
        let is_miscased = |source: &Source| {
            let Source::Query(wanted) = source else { return false };
            self.query
                .iter()
                .any(|(given, _)| given != wanted && given.eq_ignore_ascii_case(wanted))
        };
        if differ || key.from.iter().any(is_miscased) {
            return Err(Unreadable::Ambiguous(name.to_owned()));
        }
        Ok(())
    }

    /// Each value that a source has, as it is written.
    fn spellings<'s>(&'s self, source: &'s Source) -> impl Iterator<Item = Cow<'s, str>> {
        let (query, headers) = match source {
            Source::Query(name) => (Some(self.in_query(name)), None),
            Source::Header(name) => {
                (None, Some(self.head.headers.get_all(name).iter().map(text_of)))
            }
            _ => (None, None),
        };
        let repeats = query.into_iter().flatten().chain(headers.into_iter().flatten()).skip(1);
        self.first(source).into_iter().chain(repeats)
    }

    fn first<'s>(&'s self, source: &'s Source) -> Option<Cow<'s, str>> {
        match source {
            Source::Query(name) => self.in_query(name).next(),
            Source::Header(name) => self.head.headers.get(name).map(text_of),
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

    fn in_query<'s>(&'s self, name: &'s str) -> impl Iterator<Item = Cow<'s, str>> {
        self.query
            .iter()
            .filter(move |(given, _)| given == name)
            .map(|(_, value)| Cow::from(&**value))
    }
}

fn text_of(value: &HeaderValue) -> Cow<'_, str> {
    String::from_utf8_lossy(value.as_bytes())
}

/// The normalised value of each of a profile's keys.
#[derive(Clone)]
pub(crate) struct Values<'p> {
    keys: &'p Named<KeySpec>,
    values: Vec<Option<String>>,
}

impl<'p> Values<'p> {
    pub(crate) fn read(keys: &'p Named<KeySpec>, sources: &Sources<'_>) -> Self {
        let mut values = Self::with(keys, |_, key| sources.read(key));
        for (name, key) in keys {
            // The usual kind goes unsaid, so that a plain id in a reply names the same thing.
            if let Some(kind_key) = &key.within
                && let (Some(kind), Some(id)) = (values.get(kind_key), values.get(name))
                && keys.get(kind_key).is_some_and(|key| key.default.as_deref() != Some(kind))
            {
                values.set(name, format!("{kind}:{id}"));
            }
        }
        values
    }

    pub(crate) fn with(
        keys: &'p Named<KeySpec>,
        read: impl Fn(&str, &KeySpec) -> Option<String>,
    ) -> Self {
        let values = keys.iter().map(|(name, key)| read(name, key).or_else(|| key.default.clone()));
        Self { keys, values: values.collect() }
    }

    /// Lets the bot's fingerprint stand in for what is not known of its caller.
    pub(crate) fn stand_in(&mut self, bot: Key) {
        for (key, value) in self.keys.values().zip(&mut self.values) {
            if key.takes_stand_in() {
                value.get_or_insert_with(|| fingerprint(bot));
            }
        }
    }

    pub(crate) fn get(&self, key: &str) -> Option<&str> {
        self.values.get(self.keys.get_index_of(key)?)?.as_deref()
    }

    pub(crate) fn set(&mut self, key: &str, value: String) {
        if let Some(old) = self.keys.get_index_of(key).and_then(|place| self.values.get_mut(place))
        {
            *old = Some(value);
        }
    }

    pub(crate) fn meet(&self, when: &When) -> bool {
        when.iter().all(|(key, condition)| condition.holds(self.get(key)))
    }
}

pub(crate) fn fingerprint(bot: Key) -> String {
    format!("{:016x}", bot.to_bits())
}
