//! One connection, for a thread that may block. It is made when it is needed, and again after a failure.

use std::collections::HashMap;
use std::error::Error as _;
use std::time::Duration;

use botpace_outbox::storage::Stored;
use botpace_tower::BoxError;
use rustls::ClientConfig;
use tokio::runtime::{Builder, Runtime};
use tokio_postgres::types::{FromSqlOwned, ToSql};
use tokio_postgres::{Client, Error, Row, Statement};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::PostgresUrl;

/// The timeouts free the rows that a paused or vanished node has locked. Each query has an index that
/// gives its order, and the planner must take that even when a job is newer than the statistics.
const SETTINGS: &str = "
    SET search_path = botpace;
    SET idle_in_transaction_session_timeout = '3s';
    SET statement_timeout = '10s';
    SET tcp_user_timeout = '10s';
    SET enable_seqscan = off;
    SET enable_bitmapscan = off;
    SET enable_sort = off;
    SET jit = off;
    SELECT set_config('synchronous_commit', 'on', false)
    WHERE current_setting('synchronous_commit') = 'off'";
/// A statement that follows a lock must see what the lock's last holder wrote.
const BEGIN: &str = "BEGIN ISOLATION LEVEL READ COMMITTED";

pub(super) type Params<'a> = &'a [&'a (dyn ToSql + Sync)];

/// The kinds of advisory lock. The numbers are unlikely to be another program's.
#[derive(Clone, Copy)]
pub(super) enum Lock {
    Format = 0x6270_0001,
    Nodes,
    Queue,
    Receipt,
}

pub(super) struct Link {
    url: PostgresUrl,
    tls: MakeRustlsConnect,
    patience: Duration,
    session: Option<Session>,
}

pub(super) struct Session {
    client: Client,
    statements: HashMap<&'static str, Statement>,
    driver: Driver,
}

/// A runtime for one connection, so that it depends on no other's threads or clock.
struct Driver {
    runtime: Option<Runtime>,
    patience: Duration,
    /// After an error the server would answer a commit by rolling back, and call that a success.
    has_failed: bool,
}

impl Link {
    pub(super) fn new(url: PostgresUrl, tls: ClientConfig, patience: Duration) -> Self {
        Self { url, tls: MakeRustlsConnect::new(tls), patience, session: None }
    }

    pub(super) fn another(&self, patience: Duration) -> Self {
        Self { url: self.url.clone(), tls: self.tls.clone(), patience, session: None }
    }

    /// Any failure closes the connection, which rolls the transaction back.
    pub(super) fn transact<T>(
        &mut self,
        work: impl FnOnce(&mut Session) -> Stored<T>,
    ) -> Stored<T> {
        // That an idle connection has died shows only now, when nothing is lost by making another.
        let begun = self.session.take().and_then(|mut it| it.script(BEGIN).is_ok().then_some(it));
        let mut session = begun.map_or_else(|| self.connect_and_begin(), Ok)?;
        let value = work(&mut session)?;
        session.script("COMMIT")?;
        self.session = Some(session);
        Ok(value)
    }

    fn connect_and_begin(&self) -> Stored<Session> {
        let runtime = Some(Builder::new_current_thread().enable_all().build()?);
        let mut driver = Driver { runtime, patience: self.patience, has_failed: false };
        let client = driver.wait(async {
            let (client, connection) = self.url.0.connect(self.tls.clone()).await?;
            tokio::spawn(connection);
            Ok(client)
        })?;
        let mut session = Session { client, statements: HashMap::new(), driver };
        session.script(SETTINGS)?;
        session.script(BEGIN)?;
        Ok(session)
    }
}

impl Session {
    pub(super) fn script(&mut self, sql: &str) -> Stored<()> {
        self.driver.wait(self.client.batch_execute(sql))
    }

    pub(super) fn rows(&mut self, sql: &'static str, params: Params<'_>) -> Stored<Vec<Row>> {
        let Self { client, statements, driver } = self;
        driver.wait(async {
            if !statements.contains_key(sql) {
                statements.insert(sql, client.prepare(sql).await?);
            }
            client.query(&statements[sql], params).await
        })
    }

    pub(super) fn run(&mut self, sql: &'static str, params: Params<'_>) -> Stored<()> {
        self.rows(sql, params).map(drop)
    }

    /// The first column of each row.
    pub(super) fn values<T: FromSqlOwned>(
        &mut self,
        sql: &'static str,
        params: Params<'_>,
    ) -> Stored<Vec<T>> {
        self.rows(sql, params)?.iter().map(|row| Ok(row.try_get(0)?)).collect()
    }

    pub(super) fn value<T: FromSqlOwned>(
        &mut self,
        sql: &'static str,
        params: Params<'_>,
    ) -> Stored<T> {
        Ok(self.values(sql, params)?.pop().ok_or("a row is missing")?)
    }

    /// Waits for a lock, which lasts until the transaction ends.
    pub(super) fn lock(&mut self, kind: Lock, name: &str) -> Stored<()> {
        self.run("SELECT pg_advisory_xact_lock($1, hashtext($2))", &[&(kind as i32), &name])
    }
}

impl Driver {
    fn wait<T>(&mut self, work: impl Future<Output = Result<T, Error>>) -> Stored<T> {
        let runtime = self.runtime.as_ref().filter(|_| !self.has_failed);
        let runtime = runtime.ok_or("an earlier statement failed")?;
        let done = runtime.block_on(async { tokio::time::timeout(self.patience, work).await });
        self.has_failed = !matches!(done, Ok(Ok(_)));
        done.map_err(|_| "PostgreSQL does not answer")?.map_err(|error| in_words(&error))
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        // An async task may be the one to drop it, and must not block.
        self.runtime.take().into_iter().for_each(Runtime::shutdown_background);
    }
}

/// Without the server's details, which quote rows.
fn in_words(error: &Error) -> BoxError {
    match (error.as_db_error(), error.source()) {
        (Some(refusal), _) => format!("PostgreSQL says: {}", refusal.message()),
        (None, Some(cause)) => format!("{error}: {cause}"),
        (None, None) => error.to_string(),
    }
    .into()
}
