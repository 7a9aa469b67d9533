//! Released names that have been replaced. Programs that use them keep working.
//!
//! An enum or a trait is re-exported, since `use Old::Variant` and `impl Old` need more than an
//! alias.

use std::collections::BTreeMap;

use botpace_core::{Enforcer, LimitCheck, Ruling, Superseded, Time};
use bytes::Bytes;
use http::{HeaderMap, Response};

use crate::{Classified, LimitChecks, LimitCost, Profile};

/// Now [`LimitChecks`].
#[deprecated(note = "renamed to `LimitChecks`")]
pub type Bill<'c> = crate::LimitChecks<'c>;
/// Now [`LimitCost`].
#[deprecated(note = "renamed to `LimitCost`")]
pub type Claim<'p> = crate::LimitCost<'p>;
/// Now [`ImitatedCall`](crate::ImitatedCall).
#[deprecated(note = "renamed to `ImitatedCall`")]
pub type Visit<'a> = crate::ImitatedCall<'a>;
#[deprecated(note = "renamed to `ImitationStep`")]
pub use crate::ImitationStep as Turn;
#[deprecated(note = "renamed to `PostAction`")]
pub use crate::PostAction as Deed;

impl<'p> Classified<'p> {
    /// Now [`Self::limit_costs`].
    #[deprecated(note = "renamed to `limit_costs`")]
    pub fn claims(&self, now: Time) -> Vec<LimitCost<'p>> {
        self.limit_costs(now)
    }

    /// Now [`Self::limit_checks`].
    #[deprecated(note = "renamed to `limit_checks`")]
    pub fn bill(&self) -> LimitChecks<'_> {
        self.limit_checks()
    }

    /// Now [`Self::superseded`].
    #[deprecated(note = "renamed to `superseded`")]
    pub fn moot(&self, why: Superseded) -> Response<Bytes> {
        self.superseded(why)
    }
}

impl<'c> LimitChecks<'c> {
    /// Now [`Self::admit`].
    #[deprecated(note = "renamed to `admit`")]
    pub fn present(&self, enforcer: &mut Enforcer, now: Time) -> Ruling {
        self.admit(enforcer, now)
    }

    /// Now [`Self::rejection`].
    #[deprecated(note = "renamed to `rejection`")]
    pub fn objection(&self, ruling: &Ruling, now: Time) -> Option<(&'c str, Response<Bytes>)> {
        self.rejection(ruling, now)
    }

    /// Now [`Self::add_limit_headers`].
    #[deprecated(note = "renamed to `add_limit_headers`")]
    pub fn tell(&self, ruling: &Ruling, now: Time, headers: &mut HeaderMap) {
        self.add_limit_headers(ruling, now, headers);
    }

    /// Now [`Self::as_slice`].
    #[deprecated(note = "renamed to `as_slice`")]
    pub fn tolls(&self) -> &[LimitCheck] {
        self.as_slice()
    }
}

impl Profile {
    /// Now [`Self::checks_of`].
    #[deprecated(note = "renamed to `checks_of`")]
    pub fn tolls_of(
        &self,
        given: &BTreeMap<String, String>,
    ) -> Result<Vec<(&str, LimitCheck)>, String> {
        self.checks_of(given)
    }
}
