//! An imitation of a platform that enforces its profile, behind an imitation of a network.

mod arrivals;
mod clock;
mod compression;
mod control;
mod faults;
mod talk;
mod timing;

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::extract::{Request, State};
use botpace_core::{Decision, Enforcer};
use botpace_profile::{Fields, Imitation, Keep, Profile, Turn, Visit};
use bytes::Bytes;
use http::request::Parts;
use http::{HeaderMap, Response, StatusCode};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout_at};

use self::arrivals::Arrivals;
use self::clock::Steerable;
use self::compression::Encoding;
use self::faults::{Faults, Strike};
use self::talk::Talk;
pub(crate) use self::timing::Timing;
use crate::config::{Fault, Speed};

/// Bodies are held in memory.
const LARGEST_BODY: usize = 256 << 20;
const MOST_KEYS: usize = 1_000_000;

pub(crate) struct Sandbox {
    profile: Profile,
    timing: Timing,
    world: Mutex<World>,
    /// Wakes the long polls.
    news: Notify,
}

struct World {
    clock: Steerable,
    enforcer: Enforcer,
    imitation: Box<dyn Imitation>,
    /// A strict sandbox tolerates nothing, so it has no use for this.
    talk: Option<Talk>,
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
        let clock = Steerable::start(speed);
        let arrivals = Arrivals::new(clock.now());
        let world = World {
            clock,
            enforcer: Enforcer::new(MOST_KEYS, 0),
            imitation,
            talk: (!strict).then(Talk::default),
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

    async fn visit(&self, head: Parts, body: Bytes) -> Response<Bytes> {
        let (names, largest) = (self.profile.body_fields(), LARGEST_BODY as u64);
        let fields = match Fields::read(&head.headers, &body[..], names, Keep::Everything, largest)
        {
            Ok(fields) => fields.under_query(head.uri.query().unwrap_or_default()),
            Err(why) => return self.profile.error(why.status(), &why.to_string()),
        };
        let Some(call) = self.profile.classify(&head, &fields) else {
            return self.profile.error(StatusCode::NOT_FOUND, "no such path");
        };
        let visit = |world: &World| Visit {
            call: &call,
            head: &head,
            fields: &fields,
            now: world.clock.now(),
        };

        let mut news = self.news.notified();
        let (mut turn, slowness) = {
            let world = &mut *self.world.lock();
            self.arrive(world, visit(world))
        };
        let arrived = Instant::now();
        let response = loop {
            match turn {
                Turn::Wait(patience, empty)
                    if timeout_at(arrived + patience, news).await.is_err() =>
                {
                    break empty;
                }
                Turn::Answer(response) => break response,
                _ => {}
            }
            news = self.news.notified();
            let world = &mut *self.world.lock();
            turn = world.answer(&visit(world));
        };
        if !slowness.is_zero() {
            sleep(slowness).await;
        }
        response
    }

    /// Judges a call and notes its arrival. Also tells how long its response is held back.
    fn arrive(&self, world: &mut World, visit: Visit<'_>) -> (Turn, Duration) {
        let (strike, mut slowness) = (world.faults.strike(visit.call, visit.now), Duration::ZERO);
        let fault = |status| self.profile.error(status, "a fault of the sandbox");
        let objection = match strike {
            Some(Strike::Blocked) => Some(world.imitation.blocked()),
            Some(Strike::Wait(left)) => Some(visit.call.refusal(left, None, visit.now)),
            Some(Strike::Unavailable) => Some(visit.call.failure(visit.now)),
            Some(Strike::Error(status)) => Some(fault(status)),
            Some(Strike::Slow(_) | Strike::Lost) | None => self.refuse_file(&visit).or_else(|| {
                let delay = world.imitation.delay(&visit);
                slowness = delay.time;
                delay.refusal
            }),
        };
        let mut turn = objection.map_or_else(|| world.enforce(&visit), Turn::Answer);
        let status =
            if let Turn::Answer(response) = &turn { response.status() } else { StatusCode::OK };
        world.arrivals.note(&visit, status);
        if status.is_success() {
            slowness += self.timing.draw_work();
        }
        match strike {
            Some(Strike::Slow(more)) => slowness += more,
            Some(Strike::Lost) => turn = Turn::Answer(fault(StatusCode::BAD_GATEWAY)),
            _ => {}
        }
        (turn, slowness)
    }

    fn refuse_file(&self, visit: &Visit<'_>) -> Option<Response<Bytes>> {
        let cause = visit.call.oversized_file(visit.fields)?;
        Some(self.profile.error(StatusCode::PAYLOAD_TOO_LARGE, &cause))
    }
}

impl World {
    fn answer(&mut self, visit: &Visit<'_>) -> Turn {
        let turn = self.imitation.answer(visit);
        self.talk.iter_mut().for_each(|talk| talk.overhear(visit, &turn));
        turn
    }

    /// What a guard would do, in front of the imitation.
    fn enforce(&mut self, visit: &Visit<'_>) -> Turn {
        let (mut bill, now) = (visit.call.bill(), visit.now);
        if let Some(talk) = &self.talk {
            bill = bill.tolerant(talk.is_reply(visit));
        }
        let ruling = bill.present(&mut self.enforcer, now);
        let mut told = HeaderMap::new();
        bill.tell(&ruling, now, &mut told);
        let turn = match (bill.objection(&ruling, now), ruling.decision) {
            (Some((_, refusal)), _) => Turn::Answer(refusal),
            (None, Decision::Pass(receipt)) => {
                let mut turn = self.answer(visit);
                if let Turn::Answer(response) = &mut turn {
                    response.headers_mut().extend(told);
                }
                if let Turn::Answer(response) = &turn
                    && let (head, body) = response.clone().into_parts()
                    && let Some(settlement) = bill.settlement(&head, &body)
                {
                    settlement.apply(receipt, &mut self.enforcer, now);
                }
                turn
            }
            (None, _) => Turn::Answer(visit.call.failure(now)),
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
                sandbox.visit(head, body).await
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
