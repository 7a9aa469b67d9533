//! The settings for budgets that several nodes share.

use anyhow::{Result, ensure};
use botpace_tower::{Redis, RedisUrl};

use super::flags::DaemonFlags;
use super::{Config, read_text};

#[derive(Clone, PartialEq)]
pub(crate) struct RedisSettings {
    url: RedisUrl,
    authorities: Option<String>,
    /// The part of each limit that a gateway uses while Redis is down. With none, calls wait.
    pub(crate) outage_share: Option<f64>,
}

impl RedisSettings {
    pub(super) fn load(config: &Config, flags: &DaemonFlags) -> Result<Option<Self>> {
        let file = &config.file;
        let outage_share = file.redis_outage_share;
        ensure!(
            outage_share.is_none_or(|share| (0.001..=0.5).contains(&share)),
            "redis_outage_share must be from 0.001 to 0.5: at most 1 divided by the number of gateways"
        );
        let Some(url) = flags.redis.as_ref().or(file.redis.as_ref()) else { return Ok(None) };
        let authorities = file.redis_ca_file.as_ref().map(|path| read_text(&config.dir.join(path)));
        Ok(Some(Self { url: url.parse()?, authorities: authorities.transpose()?, outage_share }))
    }

    pub(crate) fn client(&self) -> Redis {
        Redis::new(self.url.clone(), self.authorities.clone().map(String::into_bytes))
    }
}
