use std::error::Error;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use botpace_tower::{BoxError, Relay, Undelivered};
use http::{HeaderValue, Request, Response, Uri, Version, header};
use http_body::Body;
use hyper::body::Incoming;
use hyper::client::conn::http1;
use hyper_rustls::{HttpsConnectorBuilder, MaybeHttpsStream};
use rustls::crypto::aws_lc_rs;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use tower::ServiceExt;
use tower::timeout::Timeout;
use tower::util::BoxCloneSyncService;

use super::dial::{Dialer, Link, forwards};
use super::pool::{Connection, Pool};
use super::url::PROXY_SCHEMES;
use super::{BaseUrl, Proxy};
use crate::config::Timeouts;

/// A buffer for each upload in flight, kept small so that many at once take little memory.
const LARGEST_BUFFER: usize = 128 << 10;
/// An upload is given time as if it went this slowly, in bytes a second.
const SLOWEST_UPLOAD: u64 = 50_000;

type Connector = BoxCloneSyncService<Uri, MaybeHttpsStream<Link>, BoxError>;

/// How upstreams are reached.
pub(crate) struct Reach {
    pub(crate) proxy: Proxy,
    pub(crate) ca_file: Option<PathBuf>,
    pub(crate) timeouts: Timeouts,
}

impl Reach {
    /// The authorities are read only if they are needed, since a machine may have none.
    pub(crate) fn tls(&self, is_needed: bool) -> Result<ClientConfig> {
        let roots =
            if is_needed { authorities(self.ca_file.as_deref())? } else { RootCertStore::empty() };
        Ok(ClientConfig::builder_with_provider(aws_lc_rs::default_provider().into())
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots)
            .with_no_client_auth())
    }
}

/// The connections to all upstreams. No other server can be reached through it.
#[derive(Clone)]
pub(crate) struct Connections {
    servers: Arc<[Server]>,
    connector: Connector,
    dialer: Dialer,
    pub(super) timeouts: Timeouts,
}

struct Server {
    url: BaseUrl,
    host: HeaderValue,
    /// What comes before a call's path: the URL's own, or all of the URL for a proxy that forwards.
    prefix: String,
    credentials: Option<HeaderValue>,
    pool: Pool,
}

impl Connections {
    /// Checks that these URLs could be reached, without connecting to any.
    pub(crate) fn new<'a>(reach: &Reach, urls: impl Iterator<Item = &'a BaseUrl>) -> Result<Self> {
        let dialer = Dialer::new(&reach.proxy);
        let servers: Arc<[_]> = urls.map(|url| Server::new(url, &dialer)).collect::<Result<_>>()?;
        let tls = reach.tls(servers.iter().any(|server| server.url.is_https()))?;
        let https =
            HttpsConnectorBuilder::new().with_tls_config(tls).https_or_http().enable_http1();
        let connector = Timeout::new(https.wrap_connector(dialer.clone()), reach.timeouts.connect);
        Ok(Self { servers, connector: Connector::new(connector), dialer, timeouts: reach.timeouts })
    }

    /// Sends a request's path and query to this server, whatever host the request names.
    pub(crate) async fn send(
        &self,
        url: &BaseUrl,
        mut request: Request<Relay>,
    ) -> Result<Response<Incoming>, Undelivered> {
        let server = self.servers.iter().find(|server| server.url == *url);
        let server = server.ok_or_else(|| Undelivered::NotSent("its server is unknown".into()))?;
        server.address(&mut request).map_err(Undelivered::NotSent)?;
        let upload = Duration::from_secs(request.body().size_hint().lower() / SLOWEST_UPLOAD);
        let patience = self.timeouts.response.saturating_add(upload);
        loop {
            let (mut connection, is_reused) = match server.pool.take() {
                Some(connection) => (connection, true),
                None => (Box::pin(self.connect(url)).await?, false),
            };
            match tokio::time::timeout(patience, connection.try_send_request(request)).await {
                Ok(Ok(mut response)) => {
                    server.pool.give_back(connection);
                    *response.version_mut() = Version::HTTP_11;
                    return Ok(response);
                }
                Ok(Err(mut error)) => match error.take_message() {
                    // The server had closed the connection before any of the request was written.
                    Some(unsent) if is_reused => request = unsent,
                    Some(_) => return Err(unreached(&error.into_error())),
                    None => return Err(Undelivered::Unknown(causes(&error.into_error()))),
                },
                Err(_) => {
                    return Err(Undelivered::Unknown(format!(
                        "no response came within {patience:?}"
                    )));
                }
            }
        }
    }

    async fn connect(&self, url: &BaseUrl) -> Result<Connection, Undelivered> {
        let stream =
            self.connector.clone().oneshot(url.0.clone()).await.map_err(|it| unreached(&*it))?;
        let handshake = http1::Builder::new()
            .writev(false)
            .max_buf_size(LARGEST_BUFFER)
            .handshake(stream)
            .await;
        let (connection, driver) = handshake.map_err(|error| unreached(&error))?;
        tokio::spawn(driver.with_upgrades());
        Ok(connection)
    }

    /// The proxy that calls to `url` go through, without its password.
    pub(crate) fn proxy_for(&self, url: &BaseUrl) -> Option<String> {
        self.dialer.proxy_for(&url.0).map(|proxy| proxy.uri().to_string())
    }
}

impl Server {
    fn new(url: &BaseUrl, dialer: &Dialer) -> Result<Self> {
        let proxy = dialer.proxy_for(&url.0);
        let scheme = proxy.as_ref().and_then(|proxy| proxy.uri().scheme_str());
        if let Some(scheme) = scheme.filter(|it| !PROXY_SCHEMES.contains(it)) {
            bail!(
                "a proxy variable names a {scheme}:// proxy, but only http:// and socks5:// ones work"
            );
        }
        let forwarder = proxy.filter(|proxy| forwards(proxy, &url.0));
        let path = url.0.path().trim_end_matches('/');
        Ok(Self {
            url: url.clone(),
            host: url.host().try_into()?,
            prefix: if forwarder.is_some() { url.to_string() } else { path.to_owned() },
            credentials: forwarder.and_then(|proxy| proxy.basic_auth().cloned()),
            pool: Pool::default(),
        })
    }

    fn address(&self, request: &mut Request<Relay>) -> Result<(), String> {
        // Without its slash, a path would become part of the host.
        let path = request.uri().path_and_query().filter(|path| path.as_str().starts_with('/'));
        let path = path.ok_or("the request has no path")?;
        *request.uri_mut() = match &*self.prefix {
            "" => path.clone().into(),
            prefix => {
                Uri::try_from(format!("{prefix}{path}")).map_err(|error| error.to_string())?
            }
        };
        *request.version_mut() = Version::HTTP_11;
        let headers = request.headers_mut();
        headers.insert(header::HOST, self.host.clone());
        // The listener meets the expectation, as soon as the body is read.
        headers.remove(header::EXPECT);
        if let Some(credentials) = &self.credentials {
            headers.insert(header::PROXY_AUTHORIZATION, credentials.clone());
        }
        Ok(())
    }
}

fn unreached(error: &dyn Error) -> Undelivered {
    Undelivered::NotSent(format!("cannot reach the upstream: {}", causes(error)))
}

/// hyper's errors never quote the URL, and so never the token.
fn causes(error: &dyn Error) -> String {
    let causes = std::iter::successors(Some(error), |cause| (*cause).source());
    causes.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

fn authorities(ca_file: Option<&Path>) -> Result<RootCertStore> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    if let Some(path) = ca_file {
        let own =
            CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>);
        let (added, _) = roots.add_parsable_certificates(
            own.with_context(|| format!("cannot read {}", path.display()))?,
        );
        ensure!(added > 0, "{} holds no certificate in PEM form", path.display());
    }
    // This is no error, because the platforms that need TLS may be ones that nobody calls.
    if roots.is_empty() {
        tracing::warn!("no HTTPS upstream is trusted: install ca-certificates, or pass --ca-file");
    }
    Ok(roots)
}
