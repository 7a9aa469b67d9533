//! Values of a profile's keys as an operator gives them, to name a caller.

use std::collections::BTreeMap;

use botpace_core::Key;
use indexmap::IndexSet;
use smol_str::SmolStr;

use crate::format::KeySpec;
use crate::request::caller::network_of;
use crate::{Profile, no_such};

/// An operator can give this in the place of a token.
pub(crate) const FINGERPRINT: &str = "fingerprint";

impl Profile {
    /// The bot whose fingerprint is given, if one is.
    ///
    /// # Errors
    /// If a name is no key, or the fingerprint is none.
    pub(crate) fn check_given(
        &self,
        given: &BTreeMap<String, String>,
    ) -> Result<Option<Key>, String> {
        let names = || self.keys().chain([FINGERPRINT]);
        if let Some(name) = given.keys().find(|name| names().all(|known| known != *name)) {
            return Err(no_such("key", name, names()));
        }
        let read = |text: &str| u64::from_str_radix(text, 16).ok().filter(|_| text.len() == 16);
        let bits = given
            .get(FINGERPRINT)
            .map(|it| read(it.trim()).ok_or("a fingerprint has 16 hexadecimal digits"));
        let bits = bits.transpose()?;
        Ok(bits.map(Key::from_bits))
    }

    /// The name of each key that is read from an [`Identity`](crate::Identity), after that of the
    /// part which it reads.
    pub fn identity_keys(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let parts = crate::Identity::<()>::default().parts().map(|(part, _)| part);
        parts.into_iter().flat_map(|part| {
            let keys = self.spec.keys.iter().filter(move |(_, key)| key.reads_identity(part));
            keys.map(move |(name, _)| (part, name.as_str()))
        })
    }

    /// The keys whose values pick out one counter of the limit with this name.
    pub fn keys_of_limit(&self, name: &str) -> Vec<&str> {
        let Some(limit) = self.spec.limits.get(name) else { return Vec::new() };
        let mut per = limit.per.iter().filter_map(|key| self.spec.keys.get(key));
        let is_shared = limit.shared || per.any(KeySpec::is_of_caller);
        let tokens = self.routes_paying(name).filter(|_| !is_shared);
        let tokens = tokens.filter_map(|it| it.bot.as_ref().unwrap_or(&self.spec.bot).first());
        let keys: IndexSet<_> = tokens.chain(limit.per.iter()).map(String::as_str).collect();
        keys.into_iter().collect()
    }

    /// The fingerprint that these values of keys name, by itself or by its token.
    pub fn fingerprint_in(&self, given: &BTreeMap<String, String>) -> Option<String> {
        let of_token = || Some(self.fingerprint(given.get(self.spec.bot.first()?)?));
        given.get(FINGERPRINT).map(|it| it.trim().to_lowercase()).or_else(of_token)
    }
}

/// A value as it would be if it had come with a call.
pub(crate) fn as_counted(key: &KeySpec, text: &str) -> SmolStr {
    let address = text.parse().ok().filter(|_| key.is_address());
    let text = address.map_or_else(|| text.to_owned(), network_of);
    key.normalise(&text).unwrap_or(text.into())
}
