use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use botpace_profile::{Caller, Identity};
use botpace_tower::{Caps, Guard, GuardLayer, GuardState, Relay};
use bytes::Bytes;
use http::{HeaderMap, HeaderName, Request, Response};
use http_body_util::{BodyExt, Full};
use serde_json::Value;
use tokio::time::sleep;
use tower::util::BoxCloneSyncService;
use tower::{Layer, ServiceExt, service_fn};

type Inner = BoxCloneSyncService<Request<Relay>, Response<Full<Bytes>>, Infallible>;

/// A guarded API. It answers with a request's `x-status` and `x-reply`, after its `x-takes`.
#[derive(Clone)]
pub(super) struct Api {
    pub(super) guard_state: GuardState,
    guard: Guard<Inner>,
    reached: Arc<AtomicUsize>,
}

/// A request that can be made again and again.
#[derive(Clone)]
pub(super) struct Call {
    line: String,
    headers: HeaderMap,
    body: Bytes,
    caller: Caller,
}

#[derive(Debug)]
pub(super) struct Heard {
    pub(super) status: u16,
    pub(super) headers: HeaderMap,
    pub(super) text: String,
}

impl Api {
    pub(super) fn new(platform: &str) -> Self {
        Self::build(GuardState::new(), platform, "", |layer| layer)
    }

    pub(super) fn changed(platform: &str, overrides: &str) -> Self {
        Self::build(GuardState::new(), platform, overrides, |layer| layer)
    }

    /// Its counter store fails for every caller.
    pub(super) fn without_room(platform: &str, set: fn(GuardLayer) -> GuardLayer) -> Self {
        let (guard_state, mut caps) = (GuardState::new(), Caps::default());
        caps.engine.keys = 0;
        guard_state.set_caps(caps);
        Self::build(guard_state, platform, "", set)
    }

    pub(super) fn build(
        guard_state: GuardState,
        platform: &str,
        overrides: &str,
        set: fn(GuardLayer) -> GuardLayer,
    ) -> Self {
        let reached = Arc::<AtomicUsize>::default();
        let count = reached.clone();
        let inner = service_fn(move |request: Request<Relay>| {
            count.fetch_add(1, Ordering::Relaxed);
            async move {
                let headers = request.into_parts().0.headers;
                let header = |name| headers.get(name).map(|it| it.to_str().unwrap());
                let (status, takes) = (header("x-status").unwrap_or("200"), header("x-takes"));
                let reply = header("x-reply").unwrap_or("{}").to_owned();
                let response = Response::builder().status(status).body(reply.into()).unwrap();
                if let Some(seconds) = takes.map(|seconds| seconds.parse().unwrap()) {
                    wait(seconds).await;
                }
                Ok(response)
            }
        });
        let layer = set(GuardLayer::new(guard_state.clone(), crate::profile(platform, overrides)));
        Self { guard_state, guard: layer.layer(Inner::new(inner)), reached }
    }

    pub(super) async fn hear(&self, call: &Call) -> Heard {
        let (method, path) = call.line.split_once(' ').unwrap();
        let request = Request::builder().method(method).uri(path).extension(call.caller.clone());
        let mut request = request.body(Full::new(call.body.clone())).unwrap();
        *request.headers_mut() = call.headers.clone();
        let (head, body) = self.guard.clone().oneshot(request).await.unwrap().into_parts();
        let text = String::from_utf8(body.collect().await.unwrap().to_bytes().into()).unwrap();
        Heard { status: head.status.as_u16(), headers: head.headers, text }
    }

    /// How many of these calls reach the API, with no time passing.
    pub(super) async fn passing(&self, calls: impl IntoIterator<Item = Call>) -> usize {
        let before = self.reached();
        for call in calls {
            self.hear(&call).await;
        }
        self.reached() - before
    }

    pub(super) async fn passing_of(&self, times: usize, call: &Call) -> usize {
        self.passing(std::iter::repeat_n(call.clone(), times)).await
    }

    pub(super) fn reached(&self) -> usize {
        self.reached.load(Ordering::Relaxed)
    }
}

/// A method and a path, with the token `a`.
pub(super) fn call(line: impl Into<String>) -> Call {
    let (headers, body, caller) = Default::default();
    Call { line: line.into(), headers, body, caller }.token("a")
}

impl Call {
    pub(super) fn token(self, token: &str) -> Self {
        self.with("authorization", &format!("Bearer {token}"))
    }

    pub(super) fn with(self, name: &'static str, value: &str) -> Self {
        self.without(name).also(name, value)
    }

    pub(super) fn without(mut self, name: &str) -> Self {
        self.headers.remove(name);
        self
    }

    pub(super) fn also(mut self, name: &'static str, value: &str) -> Self {
        self.headers.append(HeaderName::from_static(name), value.parse().unwrap());
        self
    }

    pub(super) fn json(self, body: impl ToString) -> Self {
        self.with("content-type", "application/json").bytes(body.to_string())
    }

    pub(super) fn bytes(self, body: impl Into<Bytes>) -> Self {
        Self { body: body.into(), ..self }
    }

    pub(super) fn from(mut self, address: &str) -> Self {
        self.caller.address = Some(address.parse().unwrap());
        self
    }

    pub(super) fn identity(mut self, identity: Value) -> Self {
        self.caller.identity = serde_json::from_value::<Identity>(identity).unwrap();
        self
    }
}

impl Heard {
    pub(super) fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(|value| value.to_str().unwrap())
    }

    /// The status, and the seconds of `Retry-After`.
    pub(super) fn verdict(&self) -> (u16, Option<u64>) {
        (self.status, self.header("retry-after").map(|wait| wait.parse().unwrap()))
    }

    pub(super) fn json(&self) -> Value {
        assert_eq!(self.header("content-type"), Some("application/json"));
        self.text.parse().unwrap()
    }
}

pub(super) async fn wait(seconds: f64) {
    sleep(Duration::from_secs_f64(seconds)).await;
}
