//! From what an operator knows of a caller to its counters.

use std::collections::BTreeMap;

use botpace_core::{Key, LimitCheck};

use crate::format::KeySpec;
use crate::request::caller::network_of;
use crate::request::values::Values;
use crate::{Classified, Profile, no_such};

impl Profile {
    /// The name and the check of each limit whose counter these values of keys pick out.
    /// A `fingerprint` can take the token's place.
    ///
    /// # Errors
    /// If a name is no key, or the fingerprint is none.
    pub fn checks_of(
        &self,
        given: &BTreeMap<String, String>,
    ) -> Result<Vec<(&str, LimitCheck)>, String> {
        let names = || self.keys().chain(["fingerprint"]);
        if let Some(name) = given.keys().find(|name| names().all(|known| known != *name)) {
            return Err(no_such("key", name, names()));
        }
        let bits = given.get("fingerprint").map(|text| u64::from_str_radix(text.trim(), 16));
        let bot = bits.transpose().map_err(|_| "a fingerprint has 16 hexadecimal digits")?;
        let mut values = Values::new(&self.spec.keys);
        for (index, (name, key)) in self.spec.keys.iter().enumerate() {
            let Some(text) = given.get(name) else { continue };
            let address = text.parse().ok().filter(|_| key.is_address());
            let text = address.map_or_else(|| text.clone(), network_of);
            values.set(index, key.normalise(&text).unwrap_or(text.into()));
        }

        let mut checks: Vec<(&str, LimitCheck)> = Vec::new();
        for (name, route) in self.routes().map(|it| (it.0, it.1)).chain([self.unrouted()]) {
            let mut call = Classified::new(self, (name, route), values.clone(), false);
            call.bot = bot.map_or(call.bot, Key::from_bits);
            call.values = values.clone();
            let token = route.bot.as_ref().unwrap_or(&self.spec.bot).first();
            let knows_bot = token
                .is_some_and(|key| given.contains_key(key) || bot.is_some() && route.bot.is_none());
            if knows_bot {
                call.values.stand_in(&self.stand_ins, call.bot);
            }
            for (limit, check) in call.checks() {
                let lacks_address = limit.spec.per.iter().any(|key| {
                    call.spec_of(key).is_some_and(KeySpec::is_address) && !given.contains_key(key)
                });
                let is_known =
                    (knows_bot || token.is_none() || call.is_shared(limit)) && !lacks_address;
                if is_known && checks.iter().all(|(listed, _)| *listed != limit.name) {
                    checks.push((limit.name, check));
                }
            }
        }
        Ok(checks)
    }
}
