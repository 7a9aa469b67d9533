use std::io::Write;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use axum::body::Body;
use botpace_outbox::Form;
use http::header::{AUTHORIZATION, CONTENT_TYPE};
use http::request::Builder;
use http::{Method, Request};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper_util::client::legacy;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioExecutor;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

/// The timeout of a request that only reads. A change to a large job has none.
const READ_TIMEOUT: Duration = Duration::from_secs(30);
const PING_TIMEOUT: Duration = Duration::from_secs(5);

/// The gateway runs, but cannot use its storage for now.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct Unavailable(String);

/// How another command talks to a running gateway or guard.
pub(crate) struct Client {
    address: SocketAddr,
    token: Option<String>,
    http: legacy::Client<HttpConnector, Body>,
}

impl Client {
    pub(crate) fn new(mut address: SocketAddr, token: Option<String>) -> Self {
        if address.ip().is_unspecified() {
            let (v4, v6) = (Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into());
            address.set_ip(if address.is_ipv4() { v4 } else { v6 });
        }
        Self { address, token, http: legacy::Client::builder(TokioExecutor::new()).build_http() }
    }

    pub(crate) async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        let answer = self.ask(self.request(Method::GET, path), Body::empty());
        tokio::time::timeout(READ_TIMEOUT, answer).await.with_context(|| self.unreachable())?
    }

    /// Fails soon if the process hangs, before a request that has no timeout.
    pub(crate) async fn ping(&self) -> Result<()> {
        let answer = self.stream(self.request(Method::GET, "/healthz"), Body::empty());
        let answer = tokio::time::timeout(PING_TIMEOUT, answer).await;
        answer
            .with_context(|| format!("botpace at {} does not answer: restart it", self.address))?
            .map(drop)
    }

    pub(crate) async fn tell<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        json: &impl Serialize,
    ) -> Result<T> {
        let request = self.request(method, path).header(CONTENT_TYPE, "application/json");
        self.ask(request, serde_json::to_string(json)?.into()).await
    }

    pub(crate) async fn upload<T: DeserializeOwned>(
        &self,
        request: Builder,
        form: Form,
    ) -> Result<T> {
        let (content_type, body) = form.finish();
        self.ask(request.header(CONTENT_TYPE, content_type), Body::new(body)).await
    }

    pub(crate) async fn download(&self, path: &str, out: &mut impl Write) -> Result<()> {
        let mut body = self.stream(self.request(Method::GET, path), Body::empty()).await?;
        while let Some(frame) = body.frame().await {
            out.write_all(&frame?.into_data().unwrap_or_default())?;
        }
        Ok(())
    }

    pub(crate) fn request(&self, method: Method, path: &str) -> Builder {
        let request =
            Request::builder().method(method).uri(format!("http://{}{path}", self.address));
        self.token
            .iter()
            .fold(request, |it, token| it.header(AUTHORIZATION, format!("Bearer {token}")))
    }

    pub(crate) async fn ask<T: DeserializeOwned>(&self, request: Builder, body: Body) -> Result<T> {
        let json = self.stream(request, body).await?.collect().await?.to_bytes();
        serde_json::from_slice(&json).with_context(|| self.unreachable())
    }

    /// The body of a success.
    pub(crate) async fn stream(&self, request: Builder, body: Body) -> Result<Incoming> {
        let response = self.http.request(request.body(body)?).await;
        let (head, body) = response.with_context(|| self.unreachable())?.into_parts();
        if head.status.is_success() {
            return Ok(body);
        }
        let failure: Value =
            serde_json::from_slice(&body.collect().await?.to_bytes()).unwrap_or_default();
        match failure["error"].as_str() {
            Some(cause) if head.status == 503 => Err(Unavailable(cause.to_owned()).into()),
            Some(cause) if !matches!(head.status.as_u16(), 401 | 403) => bail!("{cause}"),
            cause => bail!(
                "{}: {}: {}",
                self.unreachable(),
                head.status,
                cause.unwrap_or("no reason given")
            ),
        }
    }

    fn unreachable(&self) -> String {
        format!("cannot use the admin API at {}", self.address)
    }
}

/// A path with those of these parameters that have a value.
pub(crate) fn with_query(path: &str, parameters: &[(&str, Option<&str>)]) -> String {
    let given = parameters.iter().filter_map(|(name, value)| Some((name, (*value)?)));
    format!(
        "{path}?{}",
        form_urlencoded::Serializer::new(String::new()).extend_pairs(given).finish()
    )
}
