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
use self::faults::{FaultEffect, Faults};
use self::recent_chats::RecentChats;
pub(crate) use self::timing::Timing;
use crate::config::{Fault, Speed};

/// Bodies are held in memory.
const LARGEST_BODY: usize = 256 << 20;
const MOST_KEYS: usize = 1_000_000;

pub(crate) struct Sandbox {
    profile: Profile,
    timing: Timing,
    world: Mutex<SandboxState>,
    /// Wakes the long polls.
    news: Notify,
}

struct SandboxState {
    clock: SandboxClock,
    enforcer: Enforcer,
    imitation: Box<dyn Imitation>,
    /// A strict sandbox tolerates nothing, so it has no use for this.
    recent_chats: Option<RecentChats>,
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
        let world = SandboxState {
            clock,
            enforcer: Enforcer::new(MOST_KEYS, 0),
            imitation,
            recent_chats: (!strict).then(RecentChats::default),
            faults: Faults::default(),
            arrivals,
        };
        Self { profile, timing, world: Mutex::new(world), news: Notify::new() }
    }

    pub(crate) fn add_fault(&self, fault: Fault) -> Result<(), String> {
        fault.check(&self.profile)?;
        self.world.lock().faults.add(fault)
    }

    pub(crate) fn into_router(self) -> Router {
        Router::new()
            .nest("/_sandbox", control::router())
            .fallback(receive)
            .with_state(Arc::new(self))
    }

    async fn imitated(&self, head: Parts, body: Bytes) -> Response<Bytes> {
        let (names, largest) = (self.profile.body_fields(), LARGEST_BODY as u64);
        let fields = match Fields::read(&head.headers, &body[..], names, Keep::Everything, largest)
        {
            Ok(fields) => fields.under_query(head.uri.query().unwrap_or_default()),
            Err(why) => return self.profile.error(why.status(), &why.to_string()),
        };
        let Some(call) = self.profile.classify(&head, &fields) else {
            return self.profile.error(StatusCode::NOT_FOUND, "no such path");
        };
        let imitated = |world: &SandboxState| ImitatedCall {
            call: &call,
            head: &head,
            fields: &fields,
            now: world.clock.now(),
        };

        let mut news = self.news.notified();
        let (mut turn, slowness) = {
            let world = &mut *self.world.lock();
            self.arrive(world, imitated(world))
        };
        let arrived = Instant::now();
        let response = loop {
            match turn {
                ImitationStep::Wait(patience, empty)
                    if timeout_at(arrived + patience, news).await.is_err() =>
                {
                    break empty;
                }
                ImitationStep::Answer(response) => break response,
                _ => {}
            }
            news = self.news.notified();
            let world = &mut *self.world.lock();
            turn = world.answer(&imitated(world));
        };
        if !slowness.is_zero() {
            sleep(slowness).await;
        }
        response
    }

    /// Judges a call and notes its arrival. Also tells how long its response is held back.
    fn arrive(
        &self,
        world: &mut SandboxState,
        imitated: ImitatedCall<'_>,
    ) -> (ImitationStep, Duration) {
        let (strike, mut slowness) =
            (world.faults.strike(imitated.call, imitated.now), Duration::ZERO);
        let fault = |status| self.profile.error(status, "a fault of the sandbox");
        let objection = match strike {
            Some(FaultEffect::Blocked) => Some(world.imitation.blocked()),
            Some(FaultEffect::Wait(left)) => Some(imitated.call.refusal(left, None, imitated.now)),
            Some(FaultEffect::Unavailable) => Some(imitated.call.failure(imitated.now)),
            Some(FaultEffect::Error(status)) => Some(fault(status)),
            Some(FaultEffect::Slow(_) | FaultEffect::Lost) | None => {
                self.refuse_file(&imitated).or_else(|| {
                    let delay = world.imitation.delay(&imitated);
                    slowness = delay.time;
                    delay.refusal
                })
            }
        };
        let mut turn = objection.map_or_else(|| world.enforce(&imitated), ImitationStep::Answer);
        let status = if let ImitationStep::Answer(response) = &turn {
            response.status()
        } else {
            StatusCode::OK
        };
        world.arrivals.note(&imitated, status);
        if status.is_success() {
            slowness += self.timing.draw_work();
        }
        match strike {
            Some(FaultEffect::Slow(more)) => slowness += more,
            Some(FaultEffect::Lost) => turn = ImitationStep::Answer(fault(StatusCode::BAD_GATEWAY)),
            _ => {}
        }
        (turn, slowness)
    }

    fn refuse_file(&self, imitated: &ImitatedCall<'_>) -> Option<Response<Bytes>> {
        let cause = imitated.call.oversized_file(imitated.fields)?;
        Some(self.profile.error(StatusCode::PAYLOAD_TOO_LARGE, &cause))
    }
}

impl SandboxState {
    fn answer(&mut self, imitated: &ImitatedCall<'_>) -> ImitationStep {
        let turn = self.imitation.answer(imitated);
        self.recent_chats
            .iter_mut()
            .for_each(|recent_chats| recent_chats.overhear(imitated, &turn));
        turn
    }

    /// What a guard would do, in front of the imitation.
    fn enforce(&mut self, imitated: &ImitatedCall<'_>) -> ImitationStep {
        let (mut checks, now) = (imitated.call.limit_checks(), imitated.now);
        if let Some(recent_chats) = &self.recent_chats {
            checks = checks.tolerant(recent_chats.is_reply(imitated));
        }
        let ruling = checks.present(&mut self.enforcer, now);
        let mut told = HeaderMap::new();
        checks.tell(&ruling, now, &mut told);
        let turn = match (checks.objection(&ruling, now), ruling.decision) {
            (Some((_, refusal)), _) => ImitationStep::Answer(refusal),
            (None, Decision::Pass(receipt)) => {
                let mut turn = self.answer(imitated);
                if let ImitationStep::Answer(response) = &mut turn {
                    response.headers_mut().extend(told);
                }
                if let ImitationStep::Answer(response) = &turn
                    && let (head, body) = response.clone().into_parts()
                    && let Some(settlement) = checks.settlement(&head, &body)
                {
                    settlement.apply(receipt, &mut self.enforcer, now);
                }
                turn
            }
            (None, _) => ImitationStep::Answer(imitated.call.failure(now)),
        };
        // There is no journal to take these.
        while self.enforcer.poll_record().is_some() {}
        turn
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
                sandbox.imitated(head, body).await
            });
            answered.await.unwrap_or_else(|error| {
                failure(StatusCode::INTERNAL_SERVER_ERROR, error.to_string())
            })
        }
        Err(error) => failure(StatusCode::PAYLOAD_TOO_LARGE, error.to_string()),
    };
    encoding.into_iter().for_each(|encoding| encoding.apply(&mut response));
    sandbox.timing.travel().await;
    response.map(Body::from)
}
