//! Asks a Cluster which master has which slots.

use redis::{ErrorKind, RedisError, RedisResult, Value, from_redis_value_ref};

use super::Redis;
use super::address::{host_with_port, in_time};
use super::servers::SlotRange;

/// Whether a command failed because its slot has moved or is moving. Its server is in good health.
///
/// `ASK` is not followed. The slot's new master would refuse a script whose keys are not all there
/// yet, so the script waits for the move to end.
pub(super) fn is_slot_moving(error: &RedisError) -> bool {
    matches!(error.code(), Some("MOVED" | "ASK" | "TRYAGAIN"))
}

impl Redis {
    /// The slots as the first member to answer sees them.
    pub(super) async fn cluster_slots(&self) -> RedisResult<Vec<SlotRange>> {
        let masters = self.0.servers.all().into_iter().filter_map(|server| server.host.clone());
        let mut hosts: Vec<_> = masters.chain(self.0.address.cluster_hosts().to_vec()).collect();
        hosts.sort_unstable();
        hosts.dedup();
        let asks = hosts.iter().map(|host| Box::pin(self.ask_for_slots(host)));
        in_time(futures_util::future::select_ok(asks)).await.map(|(slots, _)| slots)
    }

    async fn ask_for_slots(&self, asked: &str) -> RedisResult<Vec<SlotRange>> {
        let mut link = self.0.address.connect(asked).await?;
        let rows: Vec<Value> = redis::cmd("CLUSTER").arg("SLOTS").query_async(&mut link).await?;
        let ranges: Vec<_> = rows.iter().filter_map(|row| slot_range(row, asked)).collect();
        let none = (ErrorKind::InvalidClientConfig, "the Cluster has no slots yet");
        if ranges.is_empty() { Err(none.into()) } else { Ok(ranges) }
    }
}

fn slot_range(row: &Value, asked: &str) -> Option<SlotRange> {
    let [first, last, master, ..] = row.as_sequence()? else { return None };
    let [host, port, ..] = master.as_sequence()? else { return None };
    let [first, last, port] = [first, last, port].map(|it| from_redis_value_ref::<u16>(it).ok());
    let host = match from_redis_value_ref::<String>(host) {
        Ok(host) if !host.is_empty() => host_with_port(&host, port?),
        // A member that does not know its address means the one that it was reached at.
        _ => format!("{}:{}", asked.rsplit_once(':').map_or(asked, |(host, _)| host), port?),
    };
    Some((first?..=last?, host))
}
