//! Keeps a guard's grants: in memory, in the journal and on every node.

use std::collections::BTreeMap;
use std::time::Duration;

use botpace_core::{Grant, LimitCheck, Record};
use botpace_profile::{Classified, LimitChecks, Profile};

use super::GuardState;

/// Grants that have ended count too, for as long as they are kept.
const MOST_GRANTS: usize = 10_000;
/// Two nodes' times for the same end differ by less than this.
const CLOCK_DRIFT: Duration = Duration::from_secs(5);

/// Why a grant was not made, changed or removed as it should have been.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum GrantError {
    /// There are too many.
    #[error("there are {MOST_GRANTS} grants, with those that were removed before their end")]
    Full,
    /// The other nodes cannot be told.
    #[error("Redis does not answer, so the other nodes cannot be told: try again")]
    NotShared,
    /// The change is in force, but would not survive a restart yet.
    #[error(
        "the change is in force, but it is not on disk, so a restart would undo it: the log has the cause"
    )]
    NotSaved,
}

impl GuardState {
    /// The grants that are in force, the first to end first.
    pub fn grants(&self) -> Vec<Grant> {
        let (mut grants, now) = (self.kept_grants(), self.now());
        grants.retain(|grant| grant.until > now);
        grants.sort_by(|a, b| (a.until, &a.keys).cmp(&(b.until, &b.keys)));
        grants
    }

    /// Puts a grant in the place of any with the same id, and sets its `revision` and `kept_until`.
    /// To remove a grant, set it again with an `until` that has passed.
    ///
    /// # Errors
    /// If there is no room, or Redis or the journal does not take it.
    pub async fn set_grant(&self, mut grant: Grant) -> Result<(), GrantError> {
        // A node that has just started has yet to read the other nodes' grants.
        #[cfg(feature = "redis")]
        if let Some(redis) = self.redis() {
            redis.tried().await;
        }
        {
            let (grants, now) = (&mut *self.0.grants.write(), self.now());
            grants.forget_old(now);
            let old = grants.revision_of(&grant);
            if old.is_none() && grants.iter().count() >= MOST_GRANTS {
                return Err(GrantError::Full);
            }
            // The clock orders the revisions of nodes that have not heard of each other's yet.
            grant.revision = now.as_nanos().max(old.map_or(0, |it| it.revision.saturating_add(1)));
            grant.kept_until = grant.until.max(old.map_or(now, |it| it.kept_until));
        }
        #[cfg(feature = "redis")]
        if let Some(redis) = self.redis() {
            let (own, note) =
                (std::sync::Arc::downgrade(&self.0), crate::redis::Note::Granted(grant.clone()));
            redis.post_or_fail(&own, [note]).await.map_err(|_| GrantError::NotShared)?;
        }
        self.adopt_grant(grant);
        self.0.resources.flush_journal().await.then_some(()).ok_or(GrantError::NotSaved)
    }

    /// As [`Profile::checks_of`], with the grants that are in force for that caller. The checks
    /// are for [`GuardState::total_usage`] and [`GuardState::reset`].
    ///
    /// # Errors
    /// If a name is no key, or the fingerprint is none.
    pub fn checks_of<'p>(
        &self,
        profile: &'p Profile,
        keys: &BTreeMap<String, String>,
    ) -> Result<Vec<(&'p str, LimitCheck)>, String> {
        profile.granted_checks_of(keys, &self.0.grants.read(), self.now())
    }

    /// A call's checks, with the grants that are in force for it.
    pub(super) fn limit_checks<'c>(&self, call: &'c Classified<'_>) -> LimitChecks<'c> {
        let (checks, grants) = (call.limit_checks(), self.0.grants.read());
        if grants.is_empty() { checks } else { checks.granted(&grants, self.now()) }
    }

    /// Takes on a grant, unless a later revision is known. Either way the grant is then kept for as
    /// long as both ask. Returns it if whoever sent this revision should be told.
    pub(super) fn adopt_grant(&self, given: Grant) -> Option<Grant> {
        let grants = &mut *self.0.grants.write();
        let known = grants.revision_of(&given);
        if known.is_some_and(|it| it.revision == given.revision && !is_kept_longer(&given, it)) {
            return None;
        }
        let mut latest = known.filter(|it| it.revision > given.revision).unwrap_or(&given).clone();
        latest.kept_until =
            known.map_or(given.kept_until, |it| it.kept_until.max(given.kept_until));
        let is_news = latest.revision > given.revision || is_kept_longer(&latest, &given);
        self.0.resources.record(Record::Granted(latest.clone().into()));
        grants.insert(latest.clone());
        is_news.then_some(latest)
    }

    pub(super) fn kept_grants(&self) -> Vec<Grant> {
        let (grants, now) = (&mut *self.0.grants.write(), self.now());
        grants.forget_old(now);
        grants.iter().cloned().collect()
    }
}

fn is_kept_longer(grant: &Grant, other: &Grant) -> bool {
    grant.kept_until > other.kept_until + CLOCK_DRIFT
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOUR: Duration = Duration::from_secs(3_600);

    #[tokio::test(start_paused = true)]
    async fn a_short_grant_is_kept_until_the_long_one_that_it_replaced_would_have_ended() {
        let (informed, uninformed) = (GuardState::new(), GuardState::new());
        let revision = |revision, lasts| Grant {
            profile: "api".to_owned(),
            keys: [("bot_id".to_owned(), "42".to_owned())].into(),
            limit: None,
            percent: 500,
            reason: String::new(),
            until: informed.now() + lasts,
            kept_until: informed.now() + lasts,
            revision,
        };
        let (long, short) = (revision(1, 24 * HOUR), revision(2, HOUR));
        informed.adopt_grant(long.clone());
        uninformed.adopt_grant(short.clone());
        let reply = informed.adopt_grant(short).unwrap();
        assert_eq!(uninformed.adopt_grant(reply), None);

        // A third node, which was away, offers the long one again.
        tokio::time::advance(2 * HOUR).await;
        for node in [informed, uninformed] {
            assert_eq!(node.grants(), []);
            assert_eq!(node.adopt_grant(long.clone()).map(|it| it.revision), Some(2));
            assert_eq!(node.grants(), []);
        }
    }
}
