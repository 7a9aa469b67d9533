//! A node's row in `nodes`. Removing the row frees its jobs, so a renewal and a takeover cannot
//! both win.

use botpace_outbox::JobId;
use botpace_outbox::storage::{LEASE, Lease, LeaseStatus, Stored};

use super::link::{Link, Lock};

pub(super) struct NodeLease {
    pub(super) link: Link,
    pub(super) node: i64,
    pub(super) mode: NodeMode,
}

const RENEW: &str = "
    UPDATE nodes SET expires = clock_timestamp() + make_interval(secs => $2)
    WHERE id = $1 RETURNING id";
/// A node whose lease has run out is removed at once, because otherwise it could renew beside the
/// one that joins.
const CLEAR_RIVALS: &str = "DELETE FROM nodes WHERE (alone OR $1) AND expires < clock_timestamp()";
const RIVAL: &str = "
    SELECT (extract(epoch FROM max(expires)) * 1000)::bigint FROM nodes WHERE alone OR $1";
const HAS_RIVAL: &str =
    "SELECT EXISTS (SELECT FROM nodes WHERE (alone OR $1) AND expires > clock_timestamp())";
const JOIN: &str =
    "INSERT INTO nodes VALUES ($1, $2, clock_timestamp() + make_interval(secs => $3))";
/// When the server has restarted, every lease may have run out. The nodes get a moment to come
/// back.
const EXPIRED: &str = "
    SELECT id FROM nodes
    WHERE expires < clock_timestamp() AND pg_postmaster_start_time() < now() - interval '5s'
    FOR UPDATE SKIP LOCKED";
/// A few at a time, so that the other nodes get a share.
const CLAIM: &str = "
    UPDATE jobs SET owner = $1, term = term + 1, stirred = true
    WHERE EXISTS (SELECT FROM nodes WHERE id = $1 FOR KEY SHARE) AND id = ANY (ARRAY (
        SELECT id FROM jobs WHERE owner IS NULL AND finished IS NULL
        ORDER BY id LIMIT 100 FOR NO KEY UPDATE SKIP LOCKED
    ))";

/// Whether a running node would keep a new one in this mode from joining. It changes nothing.
pub(super) fn is_barred(link: &mut Link, mode: NodeMode) -> Stored<bool> {
    link.transact(|session| session.value(HAS_RIVAL, &[&(mode == NodeMode::Alone)]))
}

impl Lease for NodeLease {
    fn renew(&mut self) -> Stored<LeaseStatus> {
        let (node, seconds, alone) = (self.node, LEASE.as_secs_f64(), self.mode == NodeMode::Alone);
        self.link.transact(|session| {
            if session.rows(RENEW, &[&node, &seconds])?.is_empty() {
                session.lock(Lock::Nodes, "")?;
                session.run(CLEAR_RIVALS, &[&alone])?;
                if let Some(until) = session.value(RIVAL, &[&alone])? {
                    return Ok(LeaseStatus::Barred(until));
                }
                session.run(JOIN, &[&node, &alone, &seconds])?;
            }
            Ok(LeaseStatus::Admitted)
        })
    }

    fn take_over(&mut self) -> Stored<()> {
        self.link.transact(|session| {
            for node in session.values::<i64>(EXPIRED, &[])? {
                // If one of its jobs is locked, a later turn frees them. Waiting for the lock would
                // delay this node's own renewal.
                session.script(&format!(
                    "DO $$ BEGIN
                        SET LOCAL lock_timeout = '300ms';
                        DELETE FROM nodes WHERE id = {node};
                    EXCEPTION WHEN lock_not_available THEN NULL;
                    END $$"
                ))?;
            }
            session.run(CLAIM, &[&self.node])
        })
    }

    fn stirred(&mut self) -> Stored<Vec<JobId>> {
        let sql = "SELECT id FROM jobs WHERE owner = $1 AND stirred";
        self.link.transact(|session| session.values(sql, &[&self.node]))
    }

    fn leave(&mut self) -> Stored<()> {
        self.link.transact(|session| session.run("DELETE FROM nodes WHERE id = $1", &[&self.node]))
    }
}

/// Whether a node can run beside others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum NodeMode {
    /// Its budgets are its own, so a second node would double them.
    Alone,
    /// It shares its budgets with the others.
    Several,
}
