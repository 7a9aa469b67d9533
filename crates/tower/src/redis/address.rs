//! Where Redis is, and how a connection to it is made.

use std::str::FromStr;
use std::time::Duration;
use std::{fmt, io};

use futures_util::future::select_ok;
use redis::aio::MultiplexedConnection;
use redis::{
    AsyncConnectionConfig, Client, ErrorKind, IntoConnectionInfo, RedisResult, TlsCertificates,
};

/// A Redis that takes longer counts as down. It leaves a guard time to refuse within a second.
pub(super) const TIMEOUT: Duration = Duration::from_millis(750);

/// One of these, with `rediss` for TLS. It prints without its passwords.
///
/// - `redis://[USER:PASSWORD@]HOST[:PORT][/DB]`
/// - `redis+sentinel://[USER:PASSWORD@]HOST:PORT,…/MASTER[/DB][?sentinel_password=PASSWORD]`
/// - `redis+cluster://[USER:PASSWORD@]HOST:PORT,…`
#[derive(Clone, PartialEq, Eq)]
pub struct RedisUrl {
    scheme: &'static str,
    /// With its `@`, or empty.
    login: String,
    hosts: Vec<String>,
    database: String,
    shape: Shape,
}

#[derive(Clone, PartialEq, Eq)]
enum Shape {
    Single,
    Sentinel { master: String, login: String },
    Cluster,
}

/// Why a text is not a [`RedisUrl`]. It quotes nothing, since the text may hold a password.
#[derive(Debug, thiserror::Error)]
#[error("the Redis URL {0}")]
pub struct BadRedisUrl(&'static str);

impl FromStr for RedisUrl {
    type Err = BadRedisUrl;

    fn from_str(text: &str) -> Result<Self, BadRedisUrl> {
        let unknown = BadRedisUrl(
            "must begin with redis://, redis+sentinel:// or redis+cluster://, or rediss for TLS",
        );
        let (scheme, rest) = text.trim().split_once("://").unwrap_or_default();
        let scheme = scheme.to_ascii_lowercase();
        let (scheme, shape) = scheme.split_once('+').unwrap_or((&scheme, ""));
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (login, rest) = rest.split_at(rest.rfind('@').map_or(0, |at| at + 1));
        let (hosts, path) = rest.split_once('/').unwrap_or((rest, ""));
        let hosts: Vec<_> = hosts.split(',').map(|host| host.trim().to_owned()).collect();
        let Some(scheme) = ["redis", "rediss"].into_iter().find(|it| *it == scheme) else {
            return Err(unknown);
        };
        let (shape, database) = match (shape, query.strip_prefix("sentinel_password=")) {
            ("sentinel", password) if password.is_some() || query.is_empty() => {
                let (master, database) = path.split_once('/').unwrap_or((path, ""));
                if master.is_empty() {
                    return Err(BadRedisUrl("must name the Sentinels' master after a /"));
                }
                let login = password.map(|it| format!(":{it}@")).unwrap_or_default();
                (Shape::Sentinel { master: master.into(), login }, database)
            }
            _ if !query.is_empty() => return Err(BadRedisUrl("has an unknown option after its ?")),
            ("", _) if hosts.len() > 1 => {
                return Err(BadRedisUrl(
                    "names several hosts: use redis+sentinel or redis+cluster",
                ));
            }
            ("", _) => (Shape::Single, path),
            ("cluster", _) => (Shape::Cluster, path),
            _ => return Err(unknown),
        };
        let url = Self { scheme, login: login.into(), hosts, database: database.into(), shape };
        let is_sound = url.hosts.iter().all(|host| url.of(host).into_connection_info().is_ok());
        is_sound.then_some(url).ok_or(BadRedisUrl("has a bad host, port or database number"))
    }
}

impl fmt::Debug for RedisUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.hosts.join(","))
    }
}

#[derive(Debug)]
pub(super) struct Address {
    pub(super) url: RedisUrl,
    /// Certificate authorities to trust in place of the system's, as PEM.
    pub(super) authorities: Option<Vec<u8>>,
}

pub(super) type Link = MultiplexedConnection;

/// Fails if `work` takes longer than [`TIMEOUT`].
pub(super) async fn in_time<T>(work: impl Future<Output = RedisResult<T>>) -> RedisResult<T> {
    tokio::time::timeout(TIMEOUT, work).await.map_err(io::Error::from)?
}

impl RedisUrl {
    fn of(&self, host: &str) -> String {
        format!("{}://{}{host}/{}", self.scheme, self.login, self.database)
    }
}

/// A host and a port, as a URL has them.
pub(super) fn host_with_port(host: &str, port: u16) -> String {
    if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
}

impl Address {
    /// The members of a Cluster that the URL names. Any other deployment has none.
    pub(super) fn cluster_hosts(&self) -> &[String] {
        if self.url.shape == Shape::Cluster { &self.url.hosts } else { &[] }
    }

    /// The host to connect to, as the first Sentinel that answers names it.
    pub(super) async fn locate(&self) -> RedisResult<String> {
        let RedisUrl { scheme, hosts, shape, .. } = &self.url;
        let Shape::Sentinel { master, login } = shape else { return Ok(hosts.join(",")) };
        let asks = hosts.iter().map(|host| {
            Box::pin(async move {
                let mut sentinel = self.dial(format!("{scheme}://{login}{host}")).await?;
                let mut ask = redis::cmd("SENTINEL");
                ask.arg("get-master-addr-by-name").arg(master);
                let named: Option<(String, u16)> = ask.query_async(&mut sentinel).await?;
                let (host, port) = named
                    .ok_or((ErrorKind::InvalidClientConfig, "Sentinel knows no such master"))?;
                Ok(host_with_port(&host, port))
            })
        });
        in_time(select_ok(asks)).await.map(|(host, _)| host)
    }

    pub(super) async fn connect(&self, host: &str) -> RedisResult<Link> {
        self.dial(self.url.of(host)).await
    }

    async fn dial(&self, url: String) -> RedisResult<Link> {
        let root_cert = self.authorities.clone().filter(|_| self.url.scheme == "rediss");
        let client = match root_cert {
            Some(_) => {
                Client::build_with_tls(url, TlsCertificates { client_tls: None, root_cert })?
            }
            None => Client::open(url)?,
        };
        let config = AsyncConnectionConfig::new()
            .set_connection_timeout(Some(TIMEOUT))
            .set_response_timeout(None);
        in_time(client.get_multiplexed_async_connection_with_config(&config)).await
    }
}
