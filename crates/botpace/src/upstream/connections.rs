use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use botpace_tower::{BoxError, Relay, Undelivered};
use http::{Request, Response, Uri, Version, header};
use http_body::Body;
use hyper::body::Incoming;
use hyper_rustls::{HttpsConnectorBuilder, MaybeHttpsStream};
use hyper_util::client::legacy::Client;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use rustls::crypto::aws_lc_rs;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use tower::timeout::Timeout;
use tower::util::BoxCloneSyncService;

use super::dial::{Dialer, Link};
use super::url::PROXY_SCHEMES;
use super::{BaseUrl, Proxy};
use crate::config::Timeouts;

/// Shorter than servers keep a connection. One that they close under a request leaves it in doubt.
const KEEP_IDLE: Duration = Duration::from_secs(30);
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

/// The pool of connections to all upstreams.
#[derive(Clone)]
pub(crate) struct Connections {
    client: Client<Connector, Relay>,
    dialer: Dialer,
    pub(super) timeouts: Timeouts,
}

impl Connections {
    /// Checks that these URLs could be reached, without connecting to any.
    pub(crate) fn new<'a>(reach: &Reach, urls: impl Iterator<Item = &'a BaseUrl>) -> Result<Self> {
        let dialer = Dialer::new(&reach.proxy);
        let mut needs_tls = false;
        for url in urls {
            needs_tls |= url.is_https();
            if let Some(proxy) = dialer.proxy_for(&url.0)
                && let Some(scheme) =
                    proxy.uri().scheme_str().filter(|it| !PROXY_SCHEMES.contains(it))
            {
                bail!(
                    "a proxy variable names a {scheme}:// proxy, but only http:// and socks5:// ones work"
                );
            }
        }
        let tls = reach.tls(needs_tls)?;
        let https =
            HttpsConnectorBuilder::new().with_tls_config(tls).https_or_http().enable_http1();
        let connector = Timeout::new(https.wrap_connector(dialer.clone()), reach.timeouts.connect);
        let client = Client::builder(TokioExecutor::new())
            .pool_timer(TokioTimer::new())
            .pool_idle_timeout(KEEP_IDLE)
            .http1_max_buf_size(LARGEST_BUFFER)
            .build(Connector::new(connector));
        Ok(Self { client, dialer, timeouts: reach.timeouts })
    }

    /// Sends a request's path and query to this server, whatever host the request names.
    pub(crate) async fn send(
        &self,
        server: &BaseUrl,
        mut request: Request<Relay>,
    ) -> Result<Response<Incoming>, Undelivered> {
        let url = server.join(request.uri()).map_err(Undelivered::NotSent)?;
        let headers = request.headers_mut();
        headers.remove(header::HOST);
        // The listener meets the expectation, as soon as the body is read.
        headers.remove(header::EXPECT);
        if let Some(credentials) = self.dialer.credentials_for(&url) {
            headers.insert(header::PROXY_AUTHORIZATION, credentials);
        }
        (*request.uri_mut(), *request.version_mut()) = (url, Version::HTTP_11);

        let upload = Duration::from_secs(request.body().size_hint().lower() / SLOWEST_UPLOAD);
        let patience = self.timeouts.response.saturating_add(upload);
        match tokio::time::timeout(patience, self.client.request(request)).await {
            Ok(Ok(mut response)) => {
                *response.version_mut() = Version::HTTP_11;
                Ok(response)
            }
            Ok(Err(error)) => Err(error.into()),
            Err(_) => Err(Undelivered::Unknown(format!("no response came within {patience:?}"))),
        }
    }

    /// The proxy that calls to `url` go through, without its password.
    pub(crate) fn proxy_for(&self, url: &BaseUrl) -> Option<String> {
        self.dialer.proxy_for(&url.0).map(|proxy| proxy.uri().to_string())
    }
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
