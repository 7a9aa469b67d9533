//! The same suite on PostgreSQL, and what only several nodes can show.
#![allow(clippy::duplicate_mod, reason = "one suite is built for each store")]

#[path = "../audiences.rs"]
mod audiences;
#[path = "../broadcasts.rs"]
mod broadcasts;
#[path = "../explanations.rs"]
mod explanations;
#[path = "../faults.rs"]
mod faults;
#[path = "../fitting.rs"]
mod fitting;
#[path = "../media.rs"]
mod media;
mod nodes;
#[path = "../operating.rs"]
mod operating;
#[path = "../orders.rs"]
mod orders;
#[path = "../paid.rs"]
mod paid;
#[path = "../plans.rs"]
mod plans;
#[path = "../queue.rs"]
mod queue;
#[path = "../rig.rs"]
mod rig;
mod server;
#[path = "../time.rs"]
mod time;

use botpace_outbox::storage::Storage;
use botpace_store::{NodeMode, OpenError, PostgresOutbox};
use rustls::crypto::aws_lc_rs;
use rustls::{ClientConfig, RootCertStore};

use self::server::Postgres;

/// Where a rig keeps its outbox.
struct Database(Postgres);

impl Database {
    fn new() -> Self {
        Self(Postgres::start())
    }

    /// Leases run on the server's clock, which does not jump with a test's. So the last node's is
    /// ended here, and the new one's stays as it is.
    fn open(&self) -> PostgresOutbox {
        let storage = connect(&self.0, NodeMode::Alone).unwrap();
        self.0.sql("DELETE FROM botpace.nodes");
        let mut lease = storage.sharing().unwrap().lease;
        off_the_runtime(|| lease.renew().unwrap());
        storage
    }

    fn contents(&self) -> String {
        self.0.dump()
    }
}

fn connect(server: &Postgres, mode: NodeMode) -> Result<PostgresOutbox, OpenError> {
    let tls = ClientConfig::builder_with_provider(aws_lc_rs::default_provider().into())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_root_certificates(RootCertStore::empty());
    off_the_runtime(|| {
        PostgresOutbox::open(server.url().parse().unwrap(), tls.with_no_client_auth(), mode)
    })
}

fn off_the_runtime<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    std::thread::scope(|scope| scope.spawn(work).join().unwrap())
}
