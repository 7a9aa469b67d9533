//! A database's URL, read as psql reads it.

use std::error::Error as _;
use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use tokio_postgres::Config;
use tokio_postgres::config::SslMode;

use super::root_cert::RootCert;

const SHAPE: &str =
    "write postgres://USER:PASSWORD@HOST:PORT/DATABASE, with the password percent-encoded";
const MODES: &str =
    "`sslmode` is one of disable, allow, prefer, require, verify-ca and verify-full";
const UNKNOWN: &str = "remove the parameter that botpace does not know. It takes host, hostaddr, \
                       port, user, password, dbname, sslmode, sslrootcert, sslnegotiation, \
                       channel_binding, options, application_name, target_session_attrs, \
                       load_balance_hosts, connect_timeout, tcp_user_timeout and keepalives";
const BAD_VALUE: &str = "its port, or one of its parameters, has a value that cannot be used. If the \
                         password has a special character, write it percent-encoded";

/// Where a database is, and how to log in. It prints as the database's name alone, because a
/// mistake in a URL can put a password in any other part.
///
/// As in psql, what the URL leaves out is taken from `PGHOST`, `PGPORT`, `PGUSER`, `PGPASSWORD`,
/// `PGDATABASE`, `PGSSLMODE` and `PGSSLROOTCERT`.
#[derive(Clone, PartialEq)]
pub struct PostgresUrl {
    pub(super) config: Box<Config>,
    pub(super) root_cert: Option<RootCert>,
}

/// The parameters that the driver does not read as psql does.
#[derive(Default)]
struct TlsParameters {
    mode: Option<String>,
    root_cert: Option<String>,
}

impl PostgresUrl {
    /// Whether it leaves TLS on.
    pub fn may_use_tls(&self) -> bool {
        self.config.get_ssl_mode() != SslMode::Disable
    }
}

impl FromStr for PostgresUrl {
    type Err = &'static str;

    fn from_str(url: &str) -> Result<Self, Self::Err> {
        if url.contains("://") && url.matches('@').count() > 1 {
            return Err(SHAPE);
        }
        let (url, tls) = take_tls_parameters(&without_implied_port(url.trim()))?;
        let mut config: Config = url.parse().map_err(advice)?;
        fill_in_from_variables(&mut config)?;
        if config.get_hosts().is_empty() && config.get_hostaddrs().is_empty() {
            return Err(SHAPE);
        }
        let mode = tls.mode.or_else(|| variable("PGSSLMODE"));
        let file = tls.root_cert.or_else(|| variable("PGSSLROOTCERT"));
        match mode.as_deref() {
            None if file.as_deref() == Some("system") => config.ssl_mode(SslMode::Require),
            None => &mut config,
            Some("disable") => config.ssl_mode(SslMode::Disable),
            Some("allow" | "prefer") => config.ssl_mode(SslMode::Prefer),
            Some("require" | "verify-ca" | "verify-full") => config.ssl_mode(SslMode::Require),
            Some(_) => return Err(MODES),
        };
        let root_cert = file.filter(|it| !it.is_empty() && it != "system").map(|file| RootCert {
            file: file.into(),
            checks_name: mode.as_deref() == Some("verify-full"),
        });
        if config.get_application_name().is_none() {
            config.application_name("botpace");
        }
        // Without it a host that has vanished would keep the others from being tried.
        if config.get_connect_timeout().is_none() {
            config.connect_timeout(Duration::from_secs(1));
        }
        Ok(Self { config: Box::new(config), root_cert })
    }
}

/// Rewrites `postgres://db/app` as `postgres:///app?host=db`. The driver gives a host in the first
/// form the port 5432, where psql goes on to look at `port=` and `PGPORT`.
fn without_implied_port(url: &str) -> String {
    let Some(scheme) = url.find("://") else { return url.to_owned() };
    let (start, rest) = url.split_at(url.find('@').map_or(scheme + 3, |at| at + 1));
    let (hosts, rest) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
    let has_port = |host: &str| host.rsplit(']').next().is_some_and(|end| end.contains(':'));
    if hosts.is_empty() || hosts.split(',').any(has_port) {
        return url.to_owned();
    }
    let (path, query) = rest.split_once('?').unwrap_or((rest, ""));
    let hosts = hosts.split(',').map(|host| format!("host={}&", host.trim_matches(['[', ']'])));
    format!("{start}{path}?{}{query}", hosts.collect::<String>())
}

/// Splits a URL, or a list such as `host=db sslmode=require`, into what the driver reads and the
/// rest.
fn take_tls_parameters(url: &str) -> Result<(String, TlsParameters), &'static str> {
    let is_url = url.contains("://");
    let (start, separator) = if is_url {
        let host = url.find('@').unwrap_or(0);
        (url[host..].find('?').map_or(url.len(), |query| host + query + 1), "&")
    } else {
        (0, " ")
    };
    let (mut kept, mut tls) = (Vec::new(), TlsParameters::default());
    for parameter in url[start..].split(separator) {
        let (name, value) = parameter.split_once('=').unwrap_or_default();
        let value = if is_url {
            percent_decode_str(value).decode_utf8_lossy().into_owned()
        } else {
            value.trim_matches('\'').to_owned()
        };
        match name {
            "sslmode" => tls.mode = Some(value),
            "sslrootcert" => tls.root_cert = Some(value),
            "sslcert" | "sslkey" | "sslpassword" => {
                return Err(
                    "client certificates are not supported: remove `sslcert` and `sslkey`, \
                            and log in with a password",
                );
            }
            "passfile" | "service" => {
                return Err("`passfile` and `service` are not read: put the host and the user in \
                            the URL, and the password there or in PGPASSWORD");
            }
            // These change nothing for botpace.
            "client_encoding" | "fallback_application_name" | "sslcompression" | "sslsni" => {}
            "gssencmode" if value != "require" => {}
            _ => kept.push(parameter.replacen("keepalives_count=", "keepalives_retries=", 1)),
        }
    }
    Ok((format!("{}{}", &url[..start], kept.join(separator)), tls))
}

/// The driver's own words could quote a piece of the password.
fn advice(error: tokio_postgres::Error) -> &'static str {
    match error.source().map(ToString::to_string).unwrap_or_default() {
        cause if cause.starts_with("unknown option") => UNKNOWN,
        cause if cause.starts_with("invalid value") => BAD_VALUE,
        _ => SHAPE,
    }
}

fn fill_in_from_variables(config: &mut Config) -> Result<(), &'static str> {
    let unless = |is_given: bool, name| variable(name).filter(|_| !is_given);
    if let Some(host) = unless(!config.get_hosts().is_empty(), "PGHOST") {
        config.host(host);
    }
    if let Some(port) = unless(!config.get_ports().is_empty(), "PGPORT") {
        config.port(port.parse().map_err(|_| "PGPORT is not a port number")?);
    }
    if let Some(user) = unless(config.get_user().is_some(), "PGUSER") {
        config.user(user);
    }
    if let Some(password) = unless(config.get_password().is_some(), "PGPASSWORD") {
        config.password(password);
    }
    if let Some(database) = unless(config.get_dbname().is_some(), "PGDATABASE") {
        config.dbname(database);
    }
    Ok(())
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

impl fmt::Display for PostgresUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.config.get_dbname() {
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
