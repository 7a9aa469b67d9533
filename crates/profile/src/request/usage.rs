//! From what an operator knows of a caller to its counters.

use std::collections::BTreeMap;

use botpace_core::{LimitCheck, Time};

use crate::request::keys::{FINGERPRINT, as_counted};
use crate::request::values::Values;
use crate::{Classified, Grants, Profile};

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
        let mut checks = self.granted_checks_of(given, &Grants::default(), Time::EPOCH)?;
        checks.iter_mut().for_each(|(_, check)| check.charge.edition = self.edition);
        Ok(checks)
    }

    /// As [`Profile::checks_of`], with the grants that are in force for that caller. An empty
    /// value says that the caller lacks that key. The checks are for reading counters, and must not be charged.
    ///
    /// # Errors
    /// If a name is no key, or the fingerprint is none.
    pub fn granted_checks_of(
        &self,
        given: &BTreeMap<String, String>,
        grants: &Grants,
        now: Time,
    ) -> Result<Vec<(&str, LimitCheck)>, String> {
        let bot = self.check_given(given)?;
        let mut values = Values::new(&self.spec.keys);
        for (index, (name, key)) in self.spec.keys.iter().enumerate() {
            let text = given.get(name).filter(|text| !text.is_empty());
            text.into_iter().for_each(|text| values.set(index, as_counted(key, text)));
        }
        // A limit may apply only to the calls that have a token, or only to those that have none.
        if let Some(&token) = self.spec.bot.indexes().first()
            && bot.is_some()
            && values.get(token).is_none()
        {
            values.set(token, FINGERPRINT.into());
        }

        let mut checks: Vec<(&str, LimitCheck)> = Vec::new();
        for (name, route) in self.routes().map(|it| (it.0, it.1)).chain([self.unrouted()]) {
            let mut call = Classified::new(self, (name, route), values.clone(), false);
            call.bot = bot.unwrap_or(call.bot);
            call.values = values.clone();
            let token = route.bot.as_ref().unwrap_or(&self.spec.bot).first();
            let knows_bot = token
                .is_some_and(|key| given.contains_key(key) || bot.is_some() && route.bot.is_none());
            if knows_bot {
                call.values.stand_in(&self.stand_ins, call.bot);
            }
            for (limit, mut check) in call.checks() {
                let lacks_key = limit.spec.per.iter().any(|key| {
                    call.spec_of(key).is_some_and(|it| it.is_address() || it.default.is_some())
                        && !given.contains_key(key)
                });
                let is_known =
                    (knows_bot || token.is_none() || call.is_shared(limit)) && !lacks_key;
                if is_known && checks.iter().all(|(listed, _)| *listed != limit.name) {
                    grants.apply(&call, std::slice::from_mut(&mut check), now);
                    // A counter is read under its last call's rule, unless the check's edition is
                    // later. This rule is surely the caller's if every case could be tested, and
                    // then it must win, since a grant may have begun or ended since that call.
                    let mut of_cases = limit.spec.cases.values().flat_map(|it| it.when.keys());
                    if of_cases.all(|key| given.contains_key(key)) {
                        check.charge.edition = u32::MAX;
                    }
                    checks.push((limit.name, check));
                }
            }
        }
        Ok(checks)
    }
}
