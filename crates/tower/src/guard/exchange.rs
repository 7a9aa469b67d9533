//! One call, from its first byte to its response.

use std::collections::BTreeMap;
use std::sync::Arc;

use botpace_core::{Cap, Charges, Decision, Outcome, Receipt};
use botpace_profile::{Caller, Classified, Fields, Keep, LimitChecks, Settlement};
use bytes::Bytes;
use http::header::{ACCEPT_ENCODING, ORIGIN};
use http::request::Parts;
use http::{HeaderMap, Request, Response, StatusCode};
use http_body::Body;
use tokio::time::Instant;
use tower::{Service, ServiceExt};

use super::cors::add_exposed;
use super::counted_call::CountedCall;
use super::{GuardLayer, NeverSent, SafeToResend};
use crate::body::{Spool, SpoolError};
use crate::{BoxError, CallEvent, Fate, Relay, Replay};

/// A call may not go on.
#[derive(Debug)]
#[non_exhaustive]
pub struct Refused {
    /// The response to give, in the profile's words.
    pub response: Response<Bytes>,
    /// The limit that refused it. There is none if the call is unreadable or cannot be counted.
    pub limit: Option<String>,
}

/// A call may go on.
pub(super) struct Admitted {
    /// A call that passes uncounted has none.
    pub(super) receipt: Option<Receipt>,
    /// What to add to its response.
    pub(super) headers: HeaderMap,
    counted: Option<CountedCall>,
}

impl GuardLayer {
    pub(super) async fn exchange<S, Out>(
        self: Arc<Self>,
        inner: S,
        request: Request<impl Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static>,
        caller: Caller,
    ) -> Result<Response<Relay>, S::Error>
    where
        S: Service<Request<Relay>, Response = Response<Out>>,
        Out: Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
    {
        let (mut head, body) = request.into_parts();
        let (call, body) = match self.receive(&head, body, &caller).await {
            Ok(received) => received,
            Err(why) => return Ok(self.unreadable(&head, &why).response.map(Relay::from)),
        };
        let checks = self.state.limit_checks(&call);
        let mut admitted = match self.judge(&call, &head, &caller, &checks).await {
            Ok(admitted) => admitted,
            Err(refused) => return Ok(refused.response.map(Relay::from)),
        };
        self.state.count(|tally| tally.passed += 1);
        if checks.reads_body(StatusCode::OK) {
            // A compressed response could hide from the guard which chat it was for, or that it
            // failed.
            head.headers.remove(ACCEPT_ENCODING);
        }
        if call.is_safe_to_resend(&head.method) {
            head.extensions.insert(SafeToResend);
        }

        let (asked, started) = (self.watcher.as_ref().map(|_| bare(&head)), Instant::now());
        let (mut head, body) = inner.oneshot(Request::from_parts(head, body)).await?.into_parts();
        if let Some(asked) = &asked {
            let outcome = match head.status.as_u16() {
                400..500 => &Outcome::Rejected,
                500.. => &Outcome::Unknown,
                _ => &Outcome::Answered,
            };
            let fate =
                Fate::Attempted { outcome, status: Some(head.status), took: started.elapsed() };
            self.notify(&call, asked, &caller, &checks, fate, None);
        }
        let mut body = Relay::new(body);
        let seen = if checks.reads_body(head.status) { body.peek().await } else { Bytes::new() };
        let headers = std::mem::take(&mut admitted.headers);
        let settlement = match head.extensions.get() {
            Some(NeverSent) => Some(checks.full_refund()),
            _ => checks.settlement(&head, &seen),
        };
        self.apply(admitted, head.status, settlement).await;
        add_exposed(headers, &mut head.headers);
        Ok(Response::from_parts(head, body))
    }

    /// Makes the changes that a response with this status calls for.
    pub(super) async fn apply(
        &self,
        Admitted { receipt, counted, .. }: Admitted,
        status: StatusCode,
        settlement: Option<Settlement>,
    ) {
        if let Some(counted) = &counted {
            let rejection = settlement.as_ref().filter(|_| status == StatusCode::UNAUTHORIZED);
            counted.answered(|index| rejection.is_some_and(|it| it.undoes(index)));
        }
        if let Some((receipt, settlement)) = receipt.zip(settlement) {
            self.state.settle(receipt, settlement).await;
        }
    }

    /// Classifies a request. Its body is read only if a limit depends on that.
    async fn receive(
        &self,
        head: &Parts,
        body: impl Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
        caller: &Caller,
    ) -> Result<(Classified<'_>, Relay), SpoolError> {
        let (fields, body) = if self.profile.reads_body(head) {
            let (fields, spool) = self.read(head, body).await?;
            (fields, Relay::new(Replay::new(spool, None)))
        } else {
            (Fields::default(), Relay::new(body))
        };
        Ok((self.profile.inspect(head, &fields, caller)?, body))
    }

    pub(super) async fn read(
        &self,
        head: &Parts,
        body: impl Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
    ) -> Result<(Fields, Spool), SpoolError> {
        let (resources, names) = (self.state.resources(), self.profile.body_fields());
        let caps = resources.caps();
        let spool = Spool::fill(body, &caps, &resources.disk).await?;
        Ok((spool.fields(&head.headers, names, Keep::NamedStrictly, caps.body).await?, spool))
    }

    pub(super) async fn judge(
        &self,
        call: &Classified<'_>,
        head: &Parts,
        caller: &Caller,
        checks: &LimitChecks<'_>,
    ) -> Result<Admitted, Box<Refused>> {
        let state = &self.state;
        let counted = CountedCall::begin(state, checks.as_slice());
        let (ruling, now) = state.rule(checks).await;
        let Some(ruling) = ruling else {
            return self.uncounted(call, head, caller, checks, "store");
        };
        counted.iter().for_each(|counted| counted.ruled(&ruling));
        for limit in checks.shadowed(&ruling) {
            let times = state.count(|tally| add_one(&mut tally.shadowed, limit));
            if times.is_power_of_two() {
                tracing::info!(limit, times, bot = call.bot_label(), "a shadow limit would refuse");
            }
        }
        let mut headers = HeaderMap::new();
        if self.advertises && ruling.decision != Decision::Full {
            checks.advertise(&ruling, now, &mut headers);
        }
        if self.advertises_tightest && ruling.decision != Decision::Full {
            checks.advertise_tightest(&ruling, now, &mut headers);
        }
        if let Some((limit, mut refusal)) = checks.rejection(&ruling, now) {
            state.count(|tally| add_one(&mut tally.refused, limit));
            self.notify(call, head, caller, checks, Fate::Refused, Some(limit));
            tracing::debug!(bot = call.bot_label(), route = call.route(), limit, "refused");
            if ruling.standings.iter().any(|standing| standing.paused_until.is_some()) {
                state.resources().flush_pauses().await;
            }
            refusal.headers_mut().extend(headers);
            return Err(self.refused(head, refusal, Some(limit)));
        }
        checks.add_limit_headers(&ruling, now, &mut headers);
        if let Decision::Pass(receipt) = ruling.decision {
            return Ok(Admitted { receipt: Some(receipt), headers, counted });
        }
        let times = state.resources().reached.engine(Cap::Keys).1.add();
        if times.is_power_of_two() {
            tracing::error!(times, "there is no room to count a new key: raise caps.keys");
        }
        self.uncounted(call, head, caller, checks, "keys")
    }

    fn uncounted(
        &self,
        call: &Classified<'_>,
        head: &Parts,
        caller: &Caller,
        checks: &LimitChecks<'_>,
        why: &str,
    ) -> Result<Admitted, Box<Refused>> {
        if self.fails_open {
            return Ok(Admitted { receipt: None, headers: HeaderMap::new(), counted: None });
        }
        self.notify(call, head, caller, checks, Fate::Refused, Some(why));
        Err(self.refused(head, call.failure(self.state.now()), None))
    }

    pub(super) fn unreadable(&self, head: &Parts, why: &SpoolError) -> Box<Refused> {
        self.state.count(|tally| tally.unreadable += 1);
        self.watcher.iter().for_each(|watcher| watcher.see_unreadable(&self.profile));
        self.refused(head, why.answer(&self.profile, &self.state.resources().reached), None)
    }

    fn refused(
        &self,
        head: &Parts,
        mut response: Response<Bytes>,
        limit: Option<&str>,
    ) -> Box<Refused> {
        self.cors.allow(head.headers.get(ORIGIN), &mut response);
        Box::new(Refused { response, limit: limit.map(str::to_owned) })
    }

    pub(super) fn notify(
        &self,
        call: &Classified<'_>,
        head: &Parts,
        caller: &Caller,
        checks: &LimitChecks<'_>,
        fate: Fate<'_>,
        held_by: Option<&str>,
    ) {
        let Some(watcher) = &self.watcher else { return };
        let charges: Charges = checks.charges().collect();
        watcher.see(&CallEvent {
            charges: &charges,
            held_by,
            caller: Some(caller),
            ..CallEvent::new(call, head, fate, self.state.now())
        });
    }
}

/// The method and the path, which is all that is looked at once the request has gone.
fn bare(head: &Parts) -> Parts {
    let (mut bare, ()) = Request::new(()).into_parts();
    (bare.method, bare.uri) = (head.method.clone(), head.uri.clone());
    bare
}

fn add_one(counts: &mut BTreeMap<String, u64>, limit: &str) -> u64 {
    let count = counts.entry(limit.to_owned()).or_default();
    *count += 1;
    *count
}
