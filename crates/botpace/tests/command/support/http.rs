use botpace_tower::BoxError;
use bytes::Bytes;
use http::{HeaderMap, Request};
use http_body::Body;
use http_body_util::BodyExt;
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::TOKEN;

#[derive(Debug)]
pub(crate) struct Heard {
    pub(crate) status: u16,
    pub(crate) headers: HeaderMap,
    pub(crate) body: Bytes,
}

impl Heard {
    pub(crate) fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    pub(crate) fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap()
    }

    /// Such as `200`, or `429 group` for a call that a limit stopped.
    pub(crate) fn verdict(&self) -> String {
        format!("{} {}", self.status, self.header("botpace-held-by")).trim().to_owned()
    }

    pub(crate) fn description(&self) -> String {
        self.json()["description"].as_str().unwrap().to_owned()
    }
}

pub(crate) async fn send<B>(request: Request<B>) -> Heard
where
    B: Body<Data: Send, Error: Into<BoxError>> + Send + Unpin + 'static,
{
    let client = Client::builder(TokioExecutor::new()).build_http();
    let (head, body) = client.request(request).await.unwrap().into_parts();
    let body = body.collect().await.unwrap().to_bytes();
    Heard { status: head.status.as_u16(), headers: head.headers, body }
}

pub(crate) fn get(url: &str) -> impl Future<Output = Heard> + use<> {
    send(Request::get(url).body(String::new()).unwrap())
}

pub(crate) fn post(url: &str, json: Value) -> impl Future<Output = Heard> + use<> {
    send(
        Request::post(url)
            .header("content-type", "application/json")
            .body(json.to_string())
            .unwrap(),
    )
}

pub(crate) fn send_text(base: &str, chat: i64) -> impl Future<Output = Heard> + use<> {
    post(&format!("{base}/bot{TOKEN}/sendMessage"), json!({ "chat_id": chat, "text": "hello" }))
}

/// Writes these bytes, and reads until the other end closes.
pub(crate) async fn raw(url: &str, request: impl AsRef<[u8]>) -> String {
    let mut stream = TcpStream::connect(url.trim_start_matches("http://")).await.unwrap();
    stream.write_all(request.as_ref()).await.unwrap();
    let mut response = String::new();
    stream.read_to_string(&mut response).await.unwrap();
    response
}
