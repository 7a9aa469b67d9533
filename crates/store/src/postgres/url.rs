use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use tokio_postgres::Config;
use tokio_postgres::config::SslMode;

/// Where a database is, and how to log in. It prints as the database's name alone, because a mistake
/// in a URL can put a password in any other part.
#[derive(Clone)]
pub struct PostgresUrl(pub(super) Box<Config>);

impl PostgresUrl {
    /// Whether it leaves TLS on.
    pub fn may_use_tls(&self) -> bool {
        self.0.get_ssl_mode() != SslMode::Disable
    }
}

impl FromStr for PostgresUrl {
    type Err = &'static str;

    fn from_str(url: &str) -> Result<Self, Self::Err> {
        const SHAPE: &str = "write postgres://USER:PASSWORD@HOST:PORT/DATABASE, with the password \
                             percent-encoded and an `sslmode`, if any, of disable, prefer or require";
        // Certificates are always verified, so this stricter mode is the one in force anyway.
        let url = url.trim().replace("sslmode=verify-full", "sslmode=require");
        let mut config: Config = url.parse().map_err(|_| SHAPE)?;
        let has_stray_at = url.contains("://") && url.matches('@').count() > 1;
        if has_stray_at || config.get_hosts().is_empty() && config.get_hostaddrs().is_empty() {
            return Err(SHAPE);
        }
        if config.get_application_name().is_none() {
            config.application_name("botpace");
        }
        // Without it a host that has vanished would keep the others from being tried.
        if config.get_connect_timeout().is_none() {
            config.connect_timeout(Duration::from_secs(1));
        }
        Ok(Self(Box::new(config)))
    }
}

impl fmt::Display for PostgresUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.get_dbname() {
            Some(name) => write!(f, "the PostgreSQL database `{name}`"),
            None => f.write_str("PostgreSQL"),
        }
    }
}

impl fmt::Debug for PostgresUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
