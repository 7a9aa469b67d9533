use std::error::Error;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use botpace_tower::{BoxError, Relay, SafeToResend, Undelivered, WriteCheck};
use bytes::Bytes;
use http::{HeaderValue, Request, Response, Uri, Version, header};
use http_body::Body;
use hyper::client::conn::http1;
use hyper_rustls::{HttpsConnectorBuilder, MaybeHttpsStream};
use rustls::crypto::aws_lc_rs;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use tokio::time::Instant;
use tower::ServiceExt;
use tower::timeout::Timeout;
use tower::util::BoxCloneSyncService;

use super::dial::dial;
use super::pool::{Connection, Pool};
use super::stream::UpstreamStream;
use super::{BaseUrl, Proxy, ProxyUrl};
use crate::net::timed_body::TimedBody;
use crate::net::timeouts::Timeouts;

/// A buffer for each upload in flight, kept small so that many at once take little memory.
const LARGEST_BUFFER: usize = 128 << 10;
/// An upload is given time as if it went this slowly, in bytes a second.
const SLOWEST_UPLOAD: u64 = 50_000;
/// A request that crosses the server's close on the wire fails within a round trip. One that fails
/// later has been taken in, and is not sent again.
const LONGEST_CROSSING: Duration = Duration::from_secs(2);

type Connector = BoxCloneSyncService<Uri, MaybeHttpsStream<UpstreamStream>, BoxError>;

/// How upstreams are reached.
pub(crate) struct UpstreamSettings {
    pub(crate) proxy: Proxy,
    pub(crate) ca_file: Option<PathBuf>,
    pub(crate) timeouts: Timeouts,
}

impl UpstreamSettings {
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
    pub(super) timeouts: Timeouts,
    keeps_host: bool,
}

pub(crate) struct SendFailure {
    pub(crate) why: Undelivered,
    /// The request, which another server could still take.
    pub(crate) unsent: Option<Box<Request<Relay>>>,
}

impl From<Undelivered> for SendFailure {
    fn from(why: Undelivered) -> Self {
        Self { why, unsent: None }
    }
}

struct Server {
    url: BaseUrl,
    proxy: Option<ProxyUrl>,
    connector: Connector,
    host: HeaderValue,
    /// What comes before a call's path: the URL's own, or all of the URL for a proxy that forwards.
    prefix: String,
    credentials: Option<HeaderValue>,
    pool: Pool,
}

impl Connections {
    /// Checks that these URLs could be reached, without connecting to any.
    pub(crate) fn new<'a>(
        upstream: &UpstreamSettings,
        urls: impl Iterator<Item = &'a BaseUrl>,
    ) -> Result<Self> {
        let urls: Vec<_> = urls.collect();
        let tls = upstream.tls(urls.iter().any(|url| url.is_https()))?;
        let servers = urls.into_iter().map(|url| Server::new(url, upstream, tls.clone()));
        let servers = servers.collect::<Result<_>>()?;
        Ok(Self { servers, timeouts: upstream.timeouts, keeps_host: false })
    }

    /// Whether a request keeps its own `Host`, in place of its server's.
    pub(crate) fn keeping_host(self, keeps_host: bool) -> Self {
        Self { keeps_host, ..self }
    }

    /// Sends a request's path and query to this server, whatever host the request names. The
    /// response's body fails if nothing comes for `body_timeout`.
    pub(crate) async fn send(
        &self,
        url: &BaseUrl,
        request: Request<Relay>,
        check: Option<WriteCheck>,
        body_timeout: Option<Duration>,
    ) -> Result<Response<Relay>, Undelivered> {
        self.try_send(url, request, check, body_timeout).await.map_err(|failure| failure.why)
    }

    /// As [`Connections::send`], but gives the request back if no connection can be made.
    pub(crate) async fn try_send(
        &self,
        url: &BaseUrl,
        mut request: Request<Relay>,
        check: Option<WriteCheck>,
        body_timeout: Option<Duration>,
    ) -> Result<Response<Relay>, SendFailure> {
        let server = self.server(url)?;
        let target = server.address(&mut request, self.keeps_host).map_err(Undelivered::NotSent)?;
        let upload = Duration::from_secs(request.body().size_hint().lower() / SLOWEST_UPLOAD);
        let time_limit = self.timeouts.response.saturating_add(upload);
        let mut pooled = server.pool.take();
        loop {
            let (mut connection, idle_for) = match pooled.take() {
                Some((connection, idle_for)) => (connection, Some(idle_for)),
                None => match Box::pin(server.connect()).await {
                    Ok(connection) => (connection, None),
                    Err(why) => {
                        *request.uri_mut() = target;
                        request.headers_mut().remove(header::PROXY_AUTHORIZATION);
                        return Err(SendFailure { why, unsent: Some(request.into()) });
                    }
                },
            };
            if idle_for.is_none() && !check.as_ref().is_none_or(WriteCheck::passes) {
                server.pool.clone().give_back(connection);
                return Err(
                    Undelivered::NotSent("it was held back after connecting, by a new pause or the end of its job's lease".into()).into()
                );
            }
            let (copy, written) = (idle_for.and_then(|_| copy_to_resend(&request)), Instant::now());
            let sent = tokio::time::timeout(time_limit, connection.try_send_request(request)).await;
            let silence =
                |_| Undelivered::Unknown(format!("no response came within {time_limit:?}"));
            let mut error = match sent.map_err(silence)? {
                Ok(mut response) => {
                    let in_use = server.pool.in_use(connection, response.headers());
                    *response.version_mut() = Version::HTTP_11;
                    let timed = |body| Relay::new(TimedBody::new(body_timeout, body, in_use));
                    return Ok(response.map(timed));
                }
                Err(error) => error,
            };
            // hyper gives a request back if the server had closed before any of it was written.
            request = match (error.take_message(), idle_for) {
                (Some(unsent), Some(_)) => unsent,
                (Some(_), None) => return Err(unreached(&error.into_error()).into()),
                (None, _) => {
                    let crossed = idle_for.filter(|_| written.elapsed() < LONGEST_CROSSING);
                    crossed.into_iter().for_each(|idle_for| server.pool.failed(idle_for));
                    let unknown = || Undelivered::Unknown(causes(&error.into_error()));
                    crossed.and(copy).ok_or_else(unknown)?
                }
            };
        }
    }

    pub(crate) fn urls(&self) -> impl Iterator<Item = &BaseUrl> {
        self.servers.iter().map(|server| &server.url)
    }

    /// Makes a new connection to a server, through its proxy and TLS, and sends nothing.
    pub(crate) async fn try_connect(&self, url: &BaseUrl) -> Result<(), Undelivered> {
        self.server(url)?.connect().await.map(drop)
    }

    /// The proxy that calls to `url` go through.
    pub(crate) fn proxy_for(&self, url: &BaseUrl) -> Option<&ProxyUrl> {
        self.server(url).ok()?.proxy.as_ref()
    }

    fn server(&self, url: &BaseUrl) -> Result<&Server, Undelivered> {
        let found = self.servers.iter().find(|server| server.url == *url);
        found.ok_or_else(|| Undelivered::NotSent("its server is unknown".into()))
    }
}

impl Server {
    fn new(url: &BaseUrl, upstream: &UpstreamSettings, tls: ClientConfig) -> Result<Self> {
        let proxy = upstream.proxy.to(url)?;
        let dialer = {
            let proxy = proxy.clone();
            tower::service_fn(move |url| dial(url, proxy.clone()))
        };
        let https =
            HttpsConnectorBuilder::new().with_tls_config(tls).https_or_http().enable_http1();
        let connector = Timeout::new(https.wrap_connector(dialer), upstream.timeouts.connect);
        let forwarder = proxy.as_ref().filter(|proxy| proxy.forwards_to(&url.0));
        Ok(Self {
            url: url.clone(),
            connector: Connector::new(connector),
            host: url.host().try_into()?,
            prefix: if forwarder.is_some() { url.to_string() } else { url.prefix().to_owned() },
            credentials: forwarder.and_then(ProxyUrl::authorization),
            proxy,
            pool: Pool::default(),
        })
    }

    async fn connect(&self) -> Result<Connection, Undelivered> {
        let stream = self.connector.clone().oneshot(self.url.0.clone()).await;
        let stream = stream.map_err(|error| match &self.proxy {
            Some(proxy) => Undelivered::NotSent(format!(
                "cannot reach the upstream through the proxy {proxy}: {}",
                causes(&*error)
            )),
            None => unreached(&*error),
        })?;
        let handshake = http1::Builder::new()
            .writev(false)
            .max_buf_size(LARGEST_BUFFER)
            .handshake(stream)
            .await;
        let (connection, driver) = handshake.map_err(|error| unreached(&error))?;
        tokio::spawn(driver.with_upgrades());
        Ok(connection)
    }

    /// Makes a request one for this server, and returns the target that it had.
    fn address(&self, request: &mut Request<Relay>, keeps_host: bool) -> Result<Uri, String> {
        // Without its slash, a path would become part of the host.
        let path = request.uri().path_and_query().filter(|path| path.as_str().starts_with('/'));
        let path = path.ok_or("the request has no path")?;
        let target = match &*self.prefix {
            "" => path.clone().into(),
            prefix => {
                Uri::try_from(format!("{prefix}{path}")).map_err(|error| error.to_string())?
            }
        };
        let old_target = std::mem::replace(request.uri_mut(), target);
        *request.version_mut() = Version::HTTP_11;
        let has_unknown_length = request.body().size_hint().exact().is_none();
        let headers = request.headers_mut();
        // Unless it is told to use chunks, hyper drops such a body from a GET.
        if has_unknown_length && !headers.contains_key(header::CONTENT_LENGTH) {
            headers.insert(header::TRANSFER_ENCODING, HeaderValue::from_static("chunked"));
        }
        if !(keeps_host && headers.contains_key(header::HOST)) {
            headers.insert(header::HOST, self.host.clone());
        }
        // The listener itself sends `100 Continue`, as soon as the body is read.
        headers.remove(header::EXPECT);
        if let Some(credentials) = &self.credentials {
            headers.insert(header::PROXY_AUTHORIZATION, credentials.clone());
        }
        Ok(old_target)
    }
}

/// A copy of a request that has no body and does no harm twice.
fn copy_to_resend(request: &Request<Relay>) -> Option<Request<Relay>> {
    request.extensions().get::<SafeToResend>().filter(|_| request.body().is_end_stream())?;
    let mut copy = Request::new(Relay::from(Bytes::new()));
    (*copy.method_mut(), *copy.uri_mut()) = (request.method().clone(), request.uri().clone());
    copy.headers_mut().clone_from(request.headers());
    Some(copy)
}

fn unreached(error: &dyn Error) -> Undelivered {
    Undelivered::NotSent(format!("cannot reach the upstream: {}", causes(error)))
}

/// hyper's errors never quote the URL, and so never the token.
pub(crate) fn causes(error: &dyn Error) -> String {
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
