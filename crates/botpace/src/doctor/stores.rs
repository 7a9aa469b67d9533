//! Tests the stores: the journal, the outbox, the history and Redis.

use std::time::Duration;

use botpace_tower::Redis;
use tokio::time::timeout;

use super::finding::{Finding, advice_for};
use crate::gateway::{Gateway, shared_outbox};

const LONGEST_WAIT: Duration = Duration::from_secs(8);

pub(crate) const CHECK_DISK: &str =
    "Check that the data directory's disk has room, and that botpace's user may write there.";
const CHECK_POSTGRES: &str =
    "Check that PostgreSQL is running, and the host, user, password and database in its URL.";
const OUTBOX_ADVICE: [(&[&str], &str); 2] = [
    (&["secret key"], "Give botpace the secret key that this outbox was made with."),
    (&["too new"], "Upgrade botpace."),
];
const REDIS_ADVICE: [(&[&str], &str); 5] = [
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
pub(super) fn of_file(subject: &str, is_working: bool) -> Finding {
    match is_working {
        true => Finding::ok(subject, "it is open, and no write is failing"),
        false => {
            Finding::failed(subject, "its last write failed, and the log says why", CHECK_DISK)
        }
    }
}

pub(super) async fn examine_redis(redis: Option<&Redis>) -> Option<Finding> {
    let redis = redis?;
    _ = timeout(LONGEST_WAIT, redis.tried()).await;
    if redis.is_up() {
        return Some(Finding::ok("redis", "it takes writes and runs scripts"));
    }
    let cause = redis.last_failure().unwrap_or_else(|| "it does not answer".to_owned());
    let advice = advice_for(&cause, &REDIS_ADVICE)
        .unwrap_or("Check that Redis is running, and the scheme, host and port in its URL.");
    Some(Finding::failed("redis", cause, advice))
}

pub(super) async fn examine_outbox(gateway: &Gateway) -> Finding {
    let settings = gateway.settings();
    let tested = async {
        match (gateway.outbox(), &settings.postgres) {
            (Ok(outbox), _) => {
                let was_failing = outbox.is_failing();
                outbox.census().await?;
                anyhow::ensure!(!was_failing, "its last transaction failed, and the log says why");
                Ok(())
            }
            // The gateway is still waiting for the database, and a try of our own shows why.
            (Err(waiting), Some(url)) => {
                shared_outbox::connect(url, &settings, gateway.routes.clone()).await?;
                Err(waiting.into())
            }
            (Err(error), None) => Err(error.into()),
        }
    };
    match (timeout(LONGEST_WAIT, tested).await, &settings.postgres) {
        (Ok(Ok(())), Some(url)) => Finding::ok("outbox", format!("{url} answers")),
        (Ok(Ok(())), None) => Finding::ok("outbox", "it is open, and answers"),
        (Ok(Err(error)), _) => outbox_failure(gateway, format!("{error:#}")),
        (Err(_), _) => outbox_failure(gateway, "it does not answer".to_owned()),
    }
}

pub(crate) fn outbox_failure(gateway: &Gateway, cause: String) -> Finding {
    let usual = if gateway.settings().postgres.is_some() { CHECK_POSTGRES } else { CHECK_DISK };
    let advice = advice_for(&cause, &OUTBOX_ADVICE).unwrap_or(usual);
    Finding::failed("outbox", cause, advice)
}
