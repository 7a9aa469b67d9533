use std::sync::Arc;
use std::time::Duration;

use botpace_profile::{Document, Profile};
use botpace_tower::{Options, Pace, PaceLayer, Pacer, Replay, Undelivered};
use bytes::Bytes;
use http::{HeaderMap, Request, Response};
use http_body_util::{BodyExt, Full};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep};
use tower::util::BoxCloneService;
use tower::{Layer, ServiceExt, service_fn};

const ONE_WAY: Duration = Duration::from_millis(20);

pub(crate) type Scripted = Result<Response<Full<Bytes>>, Undelivered>;
type Platform = BoxCloneService<Request<Replay>, Response<Full<Bytes>>, Undelivered>;

/// A call as the platform saw it.
#[derive(Clone, Debug)]
pub(crate) struct Arrival {
    /// Seconds since the rig was made.
    pub(crate) at: f64,
    pub(crate) method: String,
    pub(crate) body: Value,
}

/// A response as the caller saw it.
#[derive(Debug)]
pub(crate) struct Heard {
    pub(crate) at: f64,
    pub(crate) status: u16,
    pub(crate) headers: HeaderMap,
    pub(crate) body: Value,
}

impl Heard {
    pub(crate) fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }
}

pub(crate) struct Rig {
    pub(crate) pacer: Pacer,
    pace: Pace<Platform>,
    arrivals: Arc<Mutex<Vec<Arrival>>>,
    started: Instant,
}

impl Rig {
    /// In front of a platform that accepts everything.
    pub(crate) fn new() -> Self {
        Self::scripted(|_, _| accept())
    }

    /// The script sees each arrival, and those before it.
    pub(crate) fn scripted(
        script: impl Fn(&Arrival, &[Arrival]) -> Scripted + Send + Sync + 'static,
    ) -> Self {
        Self::build(Pacer::new(), "", script)
    }

    pub(crate) fn build(
        pacer: Pacer,
        overrides: &str,
        script: impl Fn(&Arrival, &[Arrival]) -> Scripted + Send + Sync + 'static,
    ) -> Self {
        let (started, script) = (Instant::now(), Arc::new(script));
        let arrivals = Arc::<Mutex<Vec<Arrival>>>::default();
        let log = arrivals.clone();
        let platform = service_fn(move |request: Request<Replay>| {
            let (log, script) = (log.clone(), script.clone());
            async move {
                let (head, body) = request.into_parts();
                let body =
                    serde_json::from_slice(&body.collect().await.unwrap().to_bytes()).unwrap();
                sleep(ONE_WAY).await;
                let method = head.uri.path().rsplit('/').next().unwrap().to_owned();
                let arrival = Arrival { at: started.elapsed().as_secs_f64(), method, body };
                let answer = script(&arrival, &log.lock());
                let thinking = seconds(arrival.body["takes"].as_f64().unwrap_or(0.0));
                log.lock().push(arrival);
                sleep(thinking + ONE_WAY).await;
                answer
            }
        });
        let documents =
            [botpace_platforms::DEFAULT.document(), Document::new("overrides", overrides)];
        let profile = Profile::load(&documents.map(|it| it.layer().unwrap())).unwrap();
        let pace = PaceLayer::new(pacer.clone(), profile.into()).layer(Platform::new(platform));
        Self { pacer, pace, arrivals, started }
    }

    /// Starts a call. Aborting the handle hangs up. A field `takes` delays the platform's answer.
    pub(crate) fn call(&self, method: &str, body: Value) -> JoinHandle<Heard> {
        self.send(request("1:a", method, &body))
    }

    pub(crate) fn text(&self, chat: impl Into<Value>, text: impl Into<Value>) -> JoinHandle<Heard> {
        self.call("sendMessage", json!({ "chat_id": chat.into(), "text": text.into() }))
    }

    pub(crate) fn call_with(
        &self,
        method: &str,
        body: Value,
        set: impl FnOnce(&mut Options),
    ) -> JoinHandle<Heard> {
        let (mut request, mut options) = (request("1:a", method, &body), Options::default());
        set(&mut options);
        request.extensions_mut().insert(options);
        self.send(request)
    }

    pub(crate) fn send(&self, request: Request<String>) -> JoinHandle<Heard> {
        let (response, started) = (self.pace.clone().oneshot(request), self.started);
        tokio::spawn(async move {
            let (head, body) = response.await.unwrap().into_parts();
            let body = serde_json::from_slice(&body.collect().await.unwrap().to_bytes()).unwrap();
            let at = started.elapsed().as_secs_f64();
            Heard { at, status: head.status.as_u16(), headers: head.headers, body }
        })
    }

    pub(crate) fn arrivals(&self) -> Vec<Arrival> {
        self.arrivals.lock().clone()
    }

    pub(crate) fn times(&self) -> Vec<f64> {
        self.arrivals.lock().iter().map(|arrival| arrival.at).collect()
    }

    pub(crate) fn texts(&self) -> Vec<Value> {
        self.arrivals.lock().iter().map(|arrival| arrival.body["text"].clone()).collect()
    }
}

pub(crate) fn request(token: &str, method: &str, body: &Value) -> Request<String> {
    let request = Request::post(format!("/bot{token}/{method}"));
    request.header("content-type", "application/json").body(body.to_string()).unwrap()
}

pub(crate) async fn all(calls: impl IntoIterator<Item = JoinHandle<Heard>>) -> Vec<Heard> {
    futures_util::future::try_join_all(calls).await.unwrap()
}

pub(crate) fn seconds(seconds: f64) -> Duration {
    Duration::from_secs_f64(seconds)
}

/// The most arrivals in any span of this many seconds.
pub(crate) fn busiest(times: &[f64], span: f64) -> usize {
    let within =
        |start: &f64| times.iter().filter(|time| (*start..start + span).contains(*time)).count();
    times.iter().map(within).max().unwrap_or(0)
}

pub(crate) fn answer(status: u16, body: Value) -> Scripted {
    Ok(Response::builder().status(status).body(body.to_string().into()).unwrap())
}

pub(crate) fn accept() -> Scripted {
    answer(200, json!({ "ok": true, "result": true }))
}

pub(crate) fn flood(wait: u64) -> Scripted {
    answer(429, json!({ "ok": false, "error_code": 429, "parameters": { "retry_after": wait } }))
}

/// A script that gives this answer to the first call, and accepts the rest.
pub(crate) fn first(answer: impl Fn() -> Scripted) -> impl Fn(&Arrival, &[Arrival]) -> Scripted {
    move |_, earlier| if earlier.is_empty() { answer() } else { accept() }
}
