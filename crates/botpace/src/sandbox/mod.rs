//! An imitation of a platform that enforces its profile, behind an imitation of a network.

mod arrivals;
mod clock;
mod compression;
mod control;
mod faults;
mod recent_chats;
mod timing;

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::extract::{Request, State};
use botpace_core::{Decision, Enforcer};
use botpace_profile::{Fields, ImitatedCall, Imitation, ImitationStep, Keep, Profile};
use bytes::Bytes;
use http::request::Parts;
use http::{HeaderMap, Response, StatusCode};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout_at};

use self::arrivals::Arrivals;
use self::clock::SandboxClock;
use self::compression::Encoding;
use self::faults::{Effect, Faults};
use self::recent_chats::RecentChats;
pub(crate) use self::timing::Timing;
use crate::config::{Fault, Speed};

/// Bodies are held in memory.
const LARGEST_BODY: usize = 256 << 20;
const MOST_KEYS: usize = 1_000_000;

pub(crate) struct Sandbox {
    profile: Profile,
    timing: Timing,
    /// The only tokens that it takes. With none, it takes any.
    tokens: Vec<String>,
    state: Mutex<SandboxState>,
    /// Wakes the long polls.
    new_event: Notify,
}

struct SandboxState {
    clock: SandboxClock,
    enforcer: Enforcer,
    imitation: Box<dyn Imitation>,
    /// Replies get some tolerance on their limits. A strict sandbox gives none, so it has `None`.
    chats: Option<RecentChats>,
    faults: Faults,
    arrivals: Arrivals,
}

impl Sandbox {
    pub(crate) fn new(
        profile: Profile,
        imitation: Box<dyn Imitation>,
        timing: Timing,
        speed: Speed,
        strict: bool,
    ) -> Self {
        let clock = SandboxClock::start(speed);
        let arrivals = Arrivals::new(clock.now());
        let state = SandboxState {
            clock,
            enforcer: Enforcer::new(MOST_KEYS, 0),
            imitation,
            chats: (!strict).then(RecentChats::default),
            faults: Faults::default(),
            arrivals,
        };
        Self {
            profile,
            timing,
            tokens: Vec::new(),
            state: Mutex::new(state),
            new_event: Notify::new(),
        }
    }

    pub(crate) fn knowing_only(self, tokens: Vec<String>) -> Self {
        Self { tokens, ..self }
    }

    pub(crate) fn add_fault(&self, fault: Fault) -> Result<(), String> {
        fault.check(&self.profile)?;
        self.state.lock().faults.add(fault)
    }

    pub(crate) fn into_router(self) -> Router {
        Router::new()
            .nest("/_sandbox", control::router())
            .fallback(receive)
            .with_state(Arc::new(self))
    }

    async fn respond(&self, head: Parts, body: Bytes) -> Response<Bytes> {
        let (names, largest) = (self.profile.body_fields(), LARGEST_BODY as u64);
        let read = Fields::read(&head.headers, &body[..], names, Keep::Everything, largest);
        let fields = match read {
            Ok(fields) => fields.under_query(head.uri.query().unwrap_or_default()),
            Err(why) => return self.profile.error(why.status(), &why.to_string()),
        };
        let Some(call) = self.profile.classify(&head, &fields) else {
            return self.profile.error(StatusCode::NOT_FOUND, "no such path");
        };
        let request = |state: &SandboxState| ImitatedCall {
            call: &call,
            head: &head,
            fields: &fields,
            now: state.clock.now(),
        };

        let mut new_event = self.new_event.notified();
        let (mut step, hold) = {
            let state = &mut *self.state.lock();
            self.arrive(state, request(state))
        };
        let arrived = Instant::now();
        let response = loop {
            match step {
                ImitationStep::Wait(timeout, empty)
                    if timeout_at(arrived + timeout, new_event).await.is_err() =>
                {
                    break empty;
                }
                ImitationStep::Answer(response) => break response,
                _ => {}
            }
            new_event = self.new_event.notified();
            let state = &mut *self.state.lock();
            step = state.answer(&request(state));
        };
        if !hold.is_zero() {
            sleep(hold).await;
        }
        response
    }

    /// Judges a call and notes its arrival. Also tells how long its response is held back.
    fn arrive(
        &self,
        state: &mut SandboxState,
        request: ImitatedCall<'_>,
    ) -> (ImitationStep, Duration) {
        let ImitatedCall { call, fields, now, .. } = request;
        let is_known =
            self.tokens.is_empty() || self.tokens.iter().any(|it| it.trim() == call.token());
        let effect = is_known.then(|| state.faults.trigger(call, now)).flatten();
        let mut hold = Duration::ZERO;
        let fault = |status| self.profile.error(status, "a fault of the sandbox");
        let objection = match effect {
            _ if !is_known => Some(state.imitation.unknown_token(call)),
            Some(Effect::Blocked) => Some(state.imitation.blocked()),
            Some(Effect::Wait(left)) => Some(call.refusal(left, None, now)),
            Some(Effect::Unavailable) => Some(call.failure(now)),
            Some(Effect::Error(status)) => Some(fault(status)),
            Some(Effect::Slow(_) | Effect::Lost) | None => match call.oversized_file(fields) {
                Some(cause) => Some(self.profile.error(StatusCode::PAYLOAD_TOO_LARGE, &cause)),
                None => {
                    let delay = state.imitation.delay(&request);
                    hold = delay.time;
                    delay.refusal
                }
            },
        };
        let mut step = objection.map_or_else(|| state.enforce(&request), ImitationStep::Answer);
        let status = match &step {
            ImitationStep::Answer(response) => response.status(),
            _ => StatusCode::OK,
        };
        state.arrivals.note(&request, status);
        if status.is_success() {
            hold += self.timing.draw_work();
        }
        match effect {
            Some(Effect::Slow(more)) => hold += more,
            Some(Effect::Lost) => step = ImitationStep::Answer(fault(StatusCode::BAD_GATEWAY)),
            _ => {}
        }
        (step, hold)
    }
}

impl SandboxState {
    fn answer(&mut self, request: &ImitatedCall<'_>) -> ImitationStep {
        let step = self.imitation.answer(request);
        if let (Some(chats), ImitationStep::Answer(response)) = (&mut self.chats, &step) {
            chats.record(request, response);
        }
        step
    }

    /// Enforces the profile's limits as a guard would, and lets the imitation answer what passes.
    fn enforce(&mut self, request: &ImitatedCall<'_>) -> ImitationStep {
        let (mut checks, now) = (request.call.limit_checks(), request.now);
        if let Some(chats) = &self.chats {
            checks = checks.tolerant(chats.is_reply(request));
        }
        let ruling = checks.admit(&mut self.enforcer, now);
        let mut headers = HeaderMap::new();
        checks.add_limit_headers(&ruling, now, &mut headers);
        let step = match (checks.rejection(&ruling, now), ruling.decision) {
            (Some((_, refusal)), _) => ImitationStep::Answer(refusal),
            (None, Decision::Pass(receipt)) => {
                let mut step = self.answer(request);
                if let ImitationStep::Answer(response) = &mut step {
                    response.headers_mut().extend(headers);
                    let (head, body) = response.clone().into_parts();
                    if let Some(settlement) = checks.settlement(&head, &body) {
                        settlement.apply(receipt, &mut self.enforcer, now);
                    }
                }
                step
            }
            (None, _) => ImitationStep::Answer(request.call.failure(now)),
        };
        // The sandbox keeps no journal, so the records are dropped before they pile up.
        while self.enforcer.poll_record().is_some() {}
        step
    }
}

async fn receive(State(sandbox): State<Arc<Sandbox>>, request: Request) -> Response<Body> {
    let (head, body) = request.into_parts();
    let failure = |status, cause: String| sandbox.profile.error(status, &cause);
    let encoding = Encoding::accepted_by(&head.headers);
    let mut response = match axum::body::to_bytes(body, LARGEST_BODY).await {
        Ok(body) => {
            // A request that is on its way arrives, even if its sender hangs up.
            let sandbox = sandbox.clone();
            let answered = tokio::spawn(async move {
                sandbox.timing.travel().await;
                sandbox.respond(head, body).await
            });
            answered.await.unwrap_or_else(|error| {
                failure(StatusCode::INTERNAL_SERVER_ERROR, error.to_string())
            })
        }
        Err(error) => failure(StatusCode::PAYLOAD_TOO_LARGE, error.to_string()),
    };
    if let Some(encoding) = encoding {
        encoding.apply(&mut response);
    }
    sandbox.timing.travel().await;
    response.map(Body::from)
}
