use std::sync::Arc;
use std::time::Instant;

use axum::body::Body;
use bytes::Bytes;
use http::request::Parts;
use http::{Request, Response};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use serde_json::json;

use super::relays::listen;

const LONGEST_KEPT: usize = 1024;

/// A request as the upstream saw it.
#[derive(Clone, Debug)]
pub(crate) struct Seen {
    pub(crate) at: Instant,
    pub(crate) head: Parts,
    /// The end of the body, which is all of a short one.
    pub(crate) tail: Bytes,
    pub(crate) hash: blake3::Hash,
    /// How many came before it.
    pub(crate) number: usize,
}

/// An upstream that does as a test says. Where that is `None`, it drops the connection.
pub(crate) struct Mock {
    pub(crate) url: String,
    seen: Arc<Mutex<Vec<Seen>>>,
}

impl Mock {
    pub(crate) async fn accepting() -> Self {
        Self::start(async |_| accept()).await
    }

    pub(crate) async fn start<F>(script: impl Fn(Seen) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Option<Response<Body>>> + Send,
    {
        let (seen, script) = (Arc::<Mutex<Vec<Seen>>>::default(), Arc::new(script));
        let log = seen.clone();
        let service = service_fn(move |request| {
            let (log, script) = (log.clone(), script.clone());
            async move { script(note(request, &log).await).await.ok_or("dropped") }
        });
        let address = listen(move |stream| {
            let connection =
                http1::Builder::new().serve_connection(TokioIo::new(stream), service.clone());
            async { _ = connection.await }
        });
        Self { url: format!("http://{}", address.await), seen }
    }

    pub(crate) fn seen(&self) -> Vec<Seen> {
        self.seen.lock().clone()
    }
}

async fn note(request: Request<Incoming>, log: &Mutex<Vec<Seen>>) -> Seen {
    let (head, mut body) = request.into_parts();
    let (mut hasher, mut tail) = (blake3::Hasher::new(), Vec::new());
    while let Some(frame) = body.frame().await {
        let data = frame.unwrap().into_data().unwrap();
        hasher.update(&data);
        tail.extend_from_slice(&data[data.len().saturating_sub(LONGEST_KEPT)..]);
        tail.drain(..tail.len().saturating_sub(LONGEST_KEPT));
    }
    let mut log = log.lock();
    let seen = Seen {
        at: Instant::now(),
        head,
        tail: tail.into(),
        hash: hasher.finalize(),
        number: log.len(),
    };
    log.push(seen.clone());
    seen
}

pub(crate) fn accept() -> Option<Response<Body>> {
    Some(Response::new(r#"{"ok":true,"result":true}"#.into()))
}

pub(crate) fn flood(seconds: u64) -> Option<Response<Body>> {
    let body = json!({ "ok": false, "error_code": 429, "parameters": { "retry_after": seconds } });
    Response::builder().status(429).body(body.to_string().into()).ok()
}
