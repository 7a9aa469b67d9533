//! The outbox in PostgreSQL, for one node or several.

mod audiences;
mod failure;
mod lease;
mod link;
mod migrate;
mod root_cert;
mod tables;
mod url;

use std::time::Duration;

use botpace_outbox::storage::{Sharing, Storage, Stored, Tables};
use rustls::ClientConfig;

use self::failure::Failure;
use self::lease::NodeLease;
pub use self::lease::NodeMode;
use self::link::Link;
use self::tables::{Open, SizeCache};
pub use self::url::PostgresUrl;
use crate::OpenError;

/// A node has this many transactions under way at once, besides its lease's.
const CONNECTIONS: usize = 4;
/// Longer than the server lets a statement run, so that this gives up only on a server that is
/// silent.
const TIMEOUT: Duration = Duration::from_secs(12);
/// A renewal that gets no answer must leave time for another on a new connection.
const LEASE_TIMEOUT: Duration = Duration::from_secs(3);

/// One node's connection to an outbox's database. It connects again whenever it has to.
pub struct PostgresOutbox {
    link: Link,
    node: i64,
    mode: NodeMode,
    size: SizeCache,
}

/// What [`PostgresOutbox::probe`] finds in a database.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Readiness {
    /// A node could start, and would change no table.
    Ready,
    /// [`PostgresOutbox::open`] would create the outbox's tables, or upgrade them.
    NeedsMigration,
    /// A node is running that the new one could not run beside.
    Barred,
}

impl PostgresOutbox {
    /// Connects, and creates the schema `botpace` or brings its format up to date. It blocks, so an
    /// async task must not call it.
    ///
    /// # Errors
    /// If the database cannot be used. It is left as it is.
    pub fn open(url: PostgresUrl, tls: ClientConfig, mode: NodeMode) -> Result<Self, OpenError> {
        let mut link = link_to(url, tls)?;
        migrate::to_latest(&mut link)?;
        let node = link.transact(|it| it.value("SELECT nextval('nodes_id_seq')", &[]));
        let node = node.map_err(OpenError::Unreadable)?;
        Ok(Self { link, node, mode, size: SizeCache::default() })
    }

    /// Connects, changes nothing, and tells what a new node in this mode would find. It blocks.
    ///
    /// # Errors
    /// If the database cannot be used.
    pub fn probe(
        url: PostgresUrl,
        tls: ClientConfig,
        mode: NodeMode,
    ) -> Result<Readiness, OpenError> {
        let mut link = link_to(url, tls)?;
        if !migrate::is_latest(&mut link)? {
            return Ok(Readiness::NeedsMigration);
        }
        let is_barred = lease::is_barred(&mut link, mode).map_err(OpenError::Unreadable)?;
        Ok(if is_barred { Readiness::Barred } else { Readiness::Ready })
    }
}

fn link_to(url: PostgresUrl, mut tls: ClientConfig) -> Result<Link, OpenError> {
    if let Some(root_cert) = url.root_cert.as_ref().filter(|_| url.may_use_tls()) {
        root_cert.apply_to(&mut tls).map_err(OpenError::Unreadable)?;
    }
    Ok(Link::new(url, tls, TIMEOUT))
}

impl OpenError {
    /// Whether PostgreSQL is only down, starting or full, so that a later try may work.
    pub fn is_temporary(&self) -> bool {
        let Self::Unreadable(cause) = self else { return false };
        cause.downcast_ref::<Failure>().is_some_and(|failure| failure.is_temporary)
    }
}

impl Storage for PostgresOutbox {
    fn transact(&mut self, work: &mut dyn FnMut(&mut dyn Tables) -> Stored<()>) -> Stored<()> {
        let Self { link, node, size, .. } = self;
        link.transact(|session| work(&mut Open { session, node: *node, size, held: None }))
    }

    fn sharing(&self) -> Option<Sharing> {
        let Self { node, mode, .. } = *self;
        let another = |_| -> Box<dyn Storage> {
            let link = self.link.another(TIMEOUT);
            Box::new(Self { link, node, mode, size: SizeCache::default() })
        };
        let lease = Box::new(NodeLease { link: self.link.another(LEASE_TIMEOUT), node, mode });
        Some(Sharing { connections: (1..CONNECTIONS).map(another).collect(), lease })
    }
}

impl std::fmt::Debug for PostgresOutbox {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("PostgresOutbox").field("node", &self.node).finish_non_exhaustive()
    }
}
