//! Reads a profile's keys from a request.

use std::borrow::Cow;

use botpace_core::Key;
use http::Method;
use http::request::Parts;

use crate::caller::network_of;
use crate::format::{KeySpec, Named, Params, Source, When};
use crate::{Caller, Fields, Unreadable};

/// All that keys are read from.
pub(crate) struct Sources<'a> {
    /// The request's own, or one that a header asks for.
    pub(crate) method: &'a Method,
    pub(crate) head: &'a Parts,
    pub(crate) params: Params<'a>,
    pub(crate) fields: &'a Fields,
    pub(crate) caller: Option<&'a Caller>,
}

impl Sources<'_> {
    /// The first source that has the key wins.
    fn read(&self, key: &KeySpec) -> Option<String> {
        let raw = key.from.iter().find_map(|source| self.spellings(source).into_iter().next());
        key.normalise(&raw?)
    }

    /// Objects if another reader could find another value for this key.
    pub(crate) fn check(&self, name: &str, key: &KeySpec) -> Result<(), Unreadable> {
        let spellings = key.from.iter().flat_map(|source| self.spellings(source));
        let mut values = spellings.map(|raw| key.normalise(&raw));
        let differ = values.next().is_some_and(|first| values.any(|value| value != first));
        let is_miscased = |source: &Source| {
            let Source::Query(wanted) = source else { return false };
            self.query().any(|(given, _)| given != *wanted && given.eq_ignore_ascii_case(wanted))
        };
        if differ || key.from.iter().any(is_miscased) {
            return Err(Unreadable::Ambiguous(name.to_owned()));
        }
        Ok(())
    }

    /// Each value that a source has, as it is written.
    fn spellings(&self, source: &Source) -> Vec<Cow<'_, str>> {
        let single = match source {
            Source::Query(name) => {
                return self.query().filter(|(given, _)| given == name).map(|it| it.1).collect();
            }
            Source::Header(name) => {
                let values = self.head.headers.get_all(name).into_iter();
                return values.map(|value| String::from_utf8_lossy(value.as_bytes())).collect();
            }
            Source::Path(name) => {
                self.params.iter().find(|(given, _)| given == name).map(|(_, value)| value.into())
            }
            Source::Body(name) => self.fields.get(name).map(Cow::from),
            Source::Identity(name) => self.caller.and_then(|caller| {
                caller.identity.parts().into_iter().find(|(part, _)| part == name)?.1.map(Cow::from)
            }),
            Source::Method => Some(self.method.as_str().into()),
            Source::Address => self.caller.and_then(|it| Some(network_of(it.address?).into())),
        };
        single.into_iter().collect()
    }

    fn query(&self) -> form_urlencoded::Parse<'_> {
        form_urlencoded::parse(self.head.uri.query().unwrap_or_default().as_bytes())
    }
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
