//! One connection, for a thread that may block. It is made when it is needed, and again after a
//! failure.

use std::time::Duration;

use botpace_outbox::storage::Stored;
use rustls::ClientConfig;
use tokio::runtime::{Builder, Runtime};
use tokio_postgres::types::{FromSqlOwned, ToSql, Type};
use tokio_postgres::{Client, Error, Row};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::PostgresUrl;
use super::failure::Failure;

/// Starts each transaction. A pooler such as PgBouncer gives the connection to another program
/// after the commit, so every setting is local to the transaction, and no statement has a name.
///
/// - The isolation level lets a statement that follows a lock see what its last holder wrote.
/// - The timeouts free the rows that a paused or vanished node has locked.
/// - Each query has an index that gives its order, and the planner must take that even when a job
///   is newer than the statistics.
const BEGIN: &str = "
    BEGIN ISOLATION LEVEL READ COMMITTED;
    SET LOCAL search_path = botpace;
    SET LOCAL idle_in_transaction_session_timeout = '3s';
    SET LOCAL statement_timeout = '10s';
    SET LOCAL tcp_user_timeout = '10s';
    SET LOCAL enable_seqscan = off;
    SET LOCAL enable_bitmapscan = off;
    SET LOCAL enable_sort = off;
    SET LOCAL jit = off;
    SELECT set_config('synchronous_commit', 'on', true)
    WHERE current_setting('synchronous_commit') = 'off'";

/// The types of the parameters that the outbox's statements take.
const PARAM_TYPES: [Type; 12] = [
    Type::INT8,
    Type::TEXT,
    Type::BOOL,
    Type::INT4,
    Type::FLOAT8,
    Type::BYTEA,
    Type::INT2,
    Type::INT8_ARRAY,
    Type::INT2_ARRAY,
    Type::TEXT_ARRAY,
    Type::BYTEA_ARRAY,
    Type::BOOL_ARRAY,
];

pub(super) type Params<'a> = &'a [&'a dyn Param];

/// A statement's parameter. Stating its type saves asking the server, which takes a round trip.
pub(super) trait Param: ToSql + Sync {
    fn with_type(&self) -> (&(dyn ToSql + Sync), Type);
}

impl<T: ToSql + Sync> Param for T {
    fn with_type(&self) -> (&(dyn ToSql + Sync), Type) {
        (self, PARAM_TYPES.into_iter().find(T::accepts).unwrap_or(Type::UNKNOWN))
    }
}

/// The kinds of advisory lock. The numbers are unlikely to be another program's.
#[derive(Clone, Copy)]
pub(super) enum Lock {
    Format = 0x6270_0001,
    Nodes,
    Queue,
    Receipt,
    Audience,
}

pub(super) struct Link {
    url: PostgresUrl,
    tls: MakeRustlsConnect,
    timeout: Duration,
    session: Option<Session>,
}

pub(super) struct Session {
    client: Client,
    driver: Driver,
}

/// A runtime for one connection, so that it depends on no other's threads or clock.
struct Driver {
    runtime: Option<Runtime>,
    timeout: Duration,
    /// After an error the server would answer a commit by rolling back, and call that a success.
    has_failed: bool,
}

impl Link {
    pub(super) fn new(url: PostgresUrl, tls: ClientConfig, timeout: Duration) -> Self {
        Self { url, tls: MakeRustlsConnect::new(tls), timeout, session: None }
    }

    pub(super) fn another(&self, timeout: Duration) -> Self {
        Self { url: self.url.clone(), tls: self.tls.clone(), timeout, session: None }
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
        let mut driver = Driver { runtime, timeout: self.timeout, has_failed: false };
        let client = driver.wait(async {
            let (client, connection) = self.url.config.connect(self.tls.clone()).await?;
            tokio::spawn(connection);
            Ok(client)
        })?;
        let mut session = Session { client, driver };
        session.script(BEGIN)?;
        Ok(session)
    }
}

impl Session {
    pub(super) fn script(&mut self, sql: &str) -> Stored<()> {
        self.driver.wait(self.client.batch_execute(sql))
    }

    pub(super) fn rows(&mut self, sql: &'static str, params: Params<'_>) -> Stored<Vec<Row>> {
        let params: Vec<_> = params.iter().map(|&param| param.with_type()).collect();
        self.driver.wait(self.client.query_typed(sql, &params))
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
        let done = runtime.block_on(async { tokio::time::timeout(self.timeout, work).await });
        self.has_failed = !matches!(done, Ok(Ok(_)));
        Ok(done.map_err(|_| Failure::silence())?.map_err(Failure::from)?)
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        // An async task may be the one to drop it, and must not block.
        self.runtime.take().into_iter().for_each(Runtime::shutdown_background);
    }
}
