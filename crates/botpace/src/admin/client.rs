use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use http::header::{AUTHORIZATION, CONTENT_TYPE};
use http::{Method, Request};
use http_body_util::BodyExt;
use hyper_util::client::legacy;
use hyper_util::rt::TokioExecutor;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Listing, Selection};

const PATIENCE: Duration = Duration::from_secs(10);

/// How another command talks to a running gateway or guard.
pub(crate) struct Client {
    address: SocketAddr,
    token: Option<String>,
}

impl Client {
    pub(crate) fn new(mut address: SocketAddr, token: Option<String>) -> Self {
        if address.ip().is_unspecified() {
            let (v4, v6) = (Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into());
            address.set_ip(if address.is_ipv4() { v4 } else { v6 });
        }
        Self { address, token }
    }

    pub(crate) async fn freezes(&self) -> Result<Listing> {
        self.call(Method::GET, "/v1/freezes", String::new()).await
    }

    pub(crate) async fn lift(&self, selection: &Selection) -> Result<Listing> {
        self.call(Method::POST, "/v1/freezes/lift", serde_json::to_string(selection)?).await
    }

    async fn call<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        json: String,
    ) -> Result<T> {
        let url = format!("http://{}{path}", self.address);
        let mut request =
            Request::builder().method(method).uri(url).header(CONTENT_TYPE, "application/json");
        if let Some(token) = &self.token {
            request = request.header(AUTHORIZATION, format!("Bearer {token}"));
        }
        let exchange = async {
            let client = legacy::Client::builder(TokioExecutor::new()).build_http();
            let (head, body) = client.request(request.body(json)?).await?.into_parts();
            let body = body.collect().await?.to_bytes();
            if !head.status.is_success() {
                let failure: Value = serde_json::from_slice(&body).unwrap_or_default();
                bail!(
                    "{}: {}",
                    head.status,
                    failure["error"].as_str().unwrap_or("no reason given")
                );
            }
            Ok(serde_json::from_slice(&body)?)
        };
        let answered = tokio::time::timeout(PATIENCE, exchange).await.map_err(Into::into).flatten();
        answered.with_context(|| format!("cannot use the admin API at {}", self.address))
    }
}
