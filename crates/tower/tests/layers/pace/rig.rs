use std::sync::Arc;
use std::time::Duration;

use botpace_core::Time;
use botpace_profile::{Fields, ImitatedCall, Imitation, ImitationStep, Keep};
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
    pub(crate) path: String,
    pub(crate) body: Value,
    pub(crate) request: Request<Bytes>,
    pub(crate) accepted: bool,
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
    imitation: Option<Arc<Mutex<Box<dyn Imitation>>>>,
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

    /// In front of a platform that accepts this many calls in any second.
    pub(crate) fn enforcing(limit: usize) -> Self {
        Self::with_limit(move |_| limit)
    }

    pub(crate) fn with_limit(limit_at: impl Fn(f64) -> usize + Send + Sync + 'static) -> Self {
        Self::scripted(move |arrival, earlier| {
            let recent = earlier.iter().rev().take_while(|it| it.at > arrival.at - 1.0);
            if recent.filter(|it| it.accepted).count() < limit_at(arrival.at) {
                accept()
            } else {
                flood(1)
            }
        })
    }

    pub(crate) fn now(&self) -> f64 {
        self.started.elapsed().as_secs_f64()
    }

    pub(crate) fn on(
        platform: &str,
        script: impl Fn(&Arrival, &[Arrival]) -> Scripted + Send + Sync + 'static,
    ) -> Self {
        Self::build_on(platform, Pacer::new(), "", script)
    }

    /// In front of a platform's imitation, which answers whenever the script does not.
    pub(crate) fn imitating(
        platform: &str,
        overrides: &str,
        script: impl Fn(&Arrival, &[Arrival]) -> Option<Scripted> + Send + Sync + 'static,
    ) -> Self {
        let imitation =
            Arc::new(Mutex::new(botpace_platforms::find(platform).unwrap().imitation()));
        let (own, profile) = (imitation.clone(), crate::profile(platform, ""));
        let imitate = move |arrival: &Arrival| {
            let (mut head, body) = arrival.request.clone().into_parts();
            // Every imitation takes a token of Slack's shape.
            head.headers.insert("authorization", "Bearer xoxb-a".try_into().unwrap());
            let fields = Fields::from_slice(
                &head.headers,
                &body,
                profile.body_fields(),
                Keep::Everything,
                u64::MAX,
            );
            let (fields, now) = (&fields.unwrap(), Time::EPOCH);
            let call = &profile.classify(&head, fields).unwrap();
            match own.lock().answer(&ImitatedCall { call, head: &head, fields, now }) {
                ImitationStep::Answer(response) => Ok(response.map(Full::new)),
                _ => panic!("a long poll"),
            }
        };
        let script = move |arrival: &Arrival, earlier: &[Arrival]| {
            script(arrival, earlier).unwrap_or_else(|| imitate(arrival))
        };
        Self {
            imitation: Some(imitation),
            ..Self::build_on(platform, Pacer::new(), overrides, script)
        }
    }

    /// The messages that the imitation holds.
    pub(crate) fn messages(&self) -> Vec<Value> {
        self.imitation.as_ref().unwrap().lock().messages()
    }

    /// This field of each of those messages that has it.
    pub(crate) fn shown(&self, field: &str) -> Vec<String> {
        self.messages().iter().filter_map(|it| Some(it[field].as_str()?.to_owned())).collect()
    }

    pub(crate) fn build(
        pacer: Pacer,
        overrides: &str,
        script: impl Fn(&Arrival, &[Arrival]) -> Scripted + Send + Sync + 'static,
    ) -> Self {
        Self::build_on("telegram", pacer, overrides, script)
    }

    pub(crate) fn build_on(
        name: &str,
        pacer: Pacer,
        overrides: &str,
        script: impl Fn(&Arrival, &[Arrival]) -> Scripted + Send + Sync + 'static,
    ) -> Self {
        let (started, script) = (Instant::now(), Arc::new(script));
        let arrivals = Arc::<Mutex<Vec<Arrival>>>::default();
        let (log, built_in) = (arrivals.clone(), botpace_platforms::find(name).unwrap());
        let platform = service_fn(move |request: Request<Replay>| {
            let (log, script) = (log.clone(), script.clone());
            async move {
                let (head, body) = request.into_parts();
                let bytes = body.collect().await.unwrap().to_bytes();
                let body: Value = serde_json::from_slice(&bytes).unwrap_or_default();
                sleep(ONE_WAY + seconds(body["counted_after"].as_f64().unwrap_or(0.0))).await;
                let method = head.uri.path().rsplit('/').next().unwrap().to_owned();
                let at = started.elapsed().as_secs_f64();
                let (path, request) =
                    (head.uri.path().to_owned(), Request::from_parts(head, bytes));
                let mut arrival = Arrival { at, method, path, body, request, accepted: false };
                let answer = script(&arrival, &log.lock());
                arrival.accepted = answer.as_ref().is_ok_and(|it| it.status().is_success());
                let thinking = seconds(arrival.body["takes"].as_f64().unwrap_or(0.0));
                log.lock().push(arrival);
                sleep(thinking + ONE_WAY).await;
                answer.map(|response| in_shape_of(built_in.name(), response))
            }
        });
        let layer = PaceLayer::new(pacer.clone(), crate::profile(name, overrides));
        let layer = layer.dialect(built_in.dialect());
        let pace = layer.layer(Platform::new(platform));
        Self { pacer, pace, arrivals, started, imitation: None }
    }

    /// Starts a call. Aborting the handle hangs up. A field `takes` delays the platform's answer,
    /// and `counted_after` delays the arrival too.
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
        self.at(&format!("POST /bot1:a/{method}"), body, set)
    }

    /// Starts a call with this method and path.
    pub(crate) fn at(
        &self,
        line: &str,
        body: Value,
        set: impl FnOnce(&mut Options),
    ) -> JoinHandle<Heard> {
        let ((method, path), mut options) = (line.split_once(' ').unwrap(), Options::default());
        set(&mut options);
        let request = Request::builder().method(method).uri(path).extension(options);
        let request =
            request.header("authorization", "Bearer a").header("content-type", "application/json");
        self.send(request.body(body.to_string()).unwrap())
    }

    pub(crate) fn send(&self, request: Request<String>) -> JoinHandle<Heard> {
        let (response, started) = (self.pace.clone().oneshot(request), self.started);
        tokio::spawn(async move {
            let (head, body) = response.await.unwrap().into_parts();
            let body = body.collect().await.unwrap().to_bytes();
            let body = serde_json::from_slice(&body).unwrap_or_default();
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

    /// The waits between a response and the next arrival are these, plus up to `jitter`.
    #[track_caller]
    pub(crate) fn assert_gaps(&self, expected: &[f64], jitter: f64) {
        let round_trip = 2.0 * ONE_WAY.as_secs_f64();
        let gaps: Vec<_> = self.times().windows(2).map(|it| it[1] - it[0] - round_trip).collect();
        let fits = |(gap, least): (&f64, &f64)| (*least..=least + jitter + 0.002).contains(gap);
        assert!(gaps.len() == expected.len() && gaps.iter().zip(expected).all(fits), "{gaps:?}");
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

/// A 429, with `Retry-After` if there is a wait.
pub(crate) fn told_to_wait(wait: Option<u64>, body: Value) -> Scripted {
    let mut response = answer(429, body)?;
    response.headers_mut().extend(wait.map(|wait| (http::header::RETRY_AFTER, wait.into())));
    Ok(response)
}

/// A success, which the rig puts in the shape of its platform.
pub(crate) fn accept() -> Scripted {
    let mut response = answer(200, json!({ "ok": true, "result": true }))?;
    response.extensions_mut().insert(Accepted);
    Ok(response)
}

#[derive(Clone)]
struct Accepted;

fn in_shape_of(platform: &str, mut response: Response<Full<Bytes>>) -> Response<Full<Bytes>> {
    let success = match platform {
        "pachca" => json!({ "data": { "id": 1 } }),
        "discord" | "reasonspace" => json!({ "id": "1" }),
        _ => return response,
    };
    if response.extensions().get::<Accepted>().is_some() {
        *response.body_mut() = success.to_string().into();
    }
    response
}

pub(crate) fn flood(wait: u64) -> Scripted {
    answer(429, json!({ "ok": false, "error_code": 429, "parameters": { "retry_after": wait } }))
}

/// A script that gives this answer to the first call, and accepts the rest.
pub(crate) fn first(answer: impl Fn() -> Scripted) -> impl Fn(&Arrival, &[Arrival]) -> Scripted {
    move |_, earlier| if earlier.is_empty() { answer() } else { accept() }
}
