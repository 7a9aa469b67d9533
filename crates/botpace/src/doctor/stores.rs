//! Tests the stores: the journal, the outbox, the history and Redis.

use std::time::Duration;

use anyhow::{Result, bail, ensure};
use botpace_store::Readiness;
use botpace_tower::Redis;
use tokio::time::timeout;

use super::test_result::{TestResult, advice_for};
use crate::data_dir::DataDir;
use crate::gateway::{DeliveryMode, Gateway, shared_outbox};

const LONGEST_WAIT: Duration = Duration::from_secs(8);

const CHECK_DISK: &str =
    "Check that the data directory's disk has room, and that botpace's user may write there.";
const CHECK_POSTGRES: &str =
    "Check that PostgreSQL is running, and the host, user, password and database in its URL.";
const DATABASE_ADVICE: [(&[&str], &str); 5] = [
    (&["secret key", "secret.key"], "Give botpace the secret key that this outbox was made with."),
    (&["too new"], "Upgrade botpace."),
    (
        &["damaged"],
        "Restore a backup with `botpace restore`, or move that file away and lose what it held.",
    ),
    (&["another node"], "Stop that node, or give every node the same --redis."),
    (&["TLS"], "Check `sslmode` and `sslrootcert` in the URL against the server's TLS."),
];
const REDIS_ADVICE: [(&[&str], &str); 7] = [
    (&["OOM", "maxmemory"], "Redis is full. Raise its `maxmemory`."),
    (&["DB index", "switch database"], "Use a database number that this Redis has."),
    (
        &["NOAUTH", "WRONGPASS", "uthentication"],
        "Put the right login in the URL, as in redis://USER:PASSWORD@HOST.",
    ),
    (&["NOPERM", "NoPerm"], "Let this Redis user run scripts, and use the keys `botpace:*`."),
    (&["certificate"], "Set `redis_ca_file` to the PEM file of the server's authority."),
    (&["READONLY", "ReadOnly"], "This server is a replica. Use its master, or redis+sentinel://."),
    (&["MOVED", "Moved"], "This server is in a Cluster. Begin the URL with redis+cluster://."),
];

/// For a file in the data directory, by whether its last write worked.
pub(super) fn of_file(subject: &str, is_working: bool) -> TestResult {
    match is_working {
        true => TestResult::ok(subject, "no write has failed"),
        false => {
            TestResult::failed(subject, "its last write failed, and the log says why", CHECK_DISK)
        }
    }
}

/// For a data directory or a journal that cannot be opened.
pub(crate) fn journal_failure(cause: String) -> TestResult {
    let advice = advice_for(&cause, &DATABASE_ADVICE).unwrap_or(CHECK_DISK);
    TestResult::failed("journal", cause, advice)
}

pub(super) async fn examine_redis(redis: Option<&Redis>) -> Option<TestResult> {
    let redis = redis?;
    _ = timeout(LONGEST_WAIT, redis.tried()).await;
    let Err(cause) = redis.check().await else {
        return Some(TestResult::ok("redis", "it takes writes"));
    };
    let advice = advice_for(&cause, &REDIS_ADVICE)
        .unwrap_or("Check that Redis is running, and the scheme, host and port in its URL.");
    Some(TestResult::failed("redis", cause, advice))
}

/// With `data_dir`, no gateway is running, and the outbox is opened for this test alone.
pub(super) async fn examine_outbox(gateway: &Gateway, data_dir: Option<&DataDir>) -> TestResult {
    let cause = match timeout(LONGEST_WAIT, use_outbox(gateway, data_dir)).await {
        Ok(Ok(detail)) => return TestResult::ok("outbox", detail),
        Ok(Err(error)) => format!("{error:#}"),
        Err(_) => "it does not answer".to_owned(),
    };
    let usual = if gateway.settings().postgres.is_some() { CHECK_POSTGRES } else { CHECK_DISK };
    let advice = advice_for(&cause, &DATABASE_ADVICE).unwrap_or(usual);
    TestResult::failed("outbox", cause, advice)
}

async fn use_outbox(gateway: &Gateway, data_dir: Option<&DataDir>) -> Result<String> {
    let settings = gateway.settings();
    if let (Err(_), Some(url)) = (gateway.outbox(), &settings.postgres) {
        match shared_outbox::probe(url, &settings).await? {
            // Opening would change a database that older nodes may still be using.
            Readiness::NeedsMigration => {
                return Ok(format!("{url} answers, and a start will create or upgrade its tables"));
            }
            // A running gateway that is still opening its outbox could find its own lease.
            Readiness::Barred if data_dir.is_some() => bail!(botpace_outbox::Error::NotAlone),
            _ => {}
        }
    }
    if let Some(data_dir) = data_dir {
        gateway.open_outbox_now(data_dir, DeliveryMode::Idle).await?;
    }
    let outbox = gateway.outbox()?;
    let was_failing = outbox.is_failing();
    outbox.census().await?;
    ensure!(!was_failing, "its last transaction failed, and the log says why");
    Ok(settings.postgres.as_ref().map_or("it answers".to_owned(), |url| format!("{url} answers")))
}
