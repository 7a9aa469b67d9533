//! One call, from its first byte to its response.

use std::collections::BTreeMap;
use std::sync::Arc;

use botpace_core::{Cap, Charges, Decision, Outcome, Receipt};
use botpace_profile::{Bill, Caller, Classified, Fields, Keep};
use bytes::Bytes;
use http::header::ACCEPT_ENCODING;
use http::request::Parts;
use http::{HeaderMap, Request, Response, StatusCode};
use http_body::Body;
use tokio::time::Instant;
use tower::{Service, ServiceExt};

use super::new_counters::CountedCall;
use super::{GuardLayer, SafeToResend};
use crate::body::{Spool, SpoolError};
use crate::{BoxError, Fate, Relay, Replay, Sighting};

type Refusal = Box<Response<Bytes>>;

/// A call may go on.
pub(super) struct Leave {
    /// A call that passes uncounted has none.
    receipt: Option<Receipt>,
    /// What to add to its response.
    headers: HeaderMap,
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
            Err(why) => return Ok(self.unreadable(&why).map(Relay::from)),
        };
        let bill = call.bill();
        let Leave { receipt, headers, counted } = match self.judge(&call, &head, &bill).await {
            Ok(leave) => leave,
            Err(refusal) => return Ok(refusal.map(Relay::from)),
        };
        self.warden.count(|tally| tally.passed += 1);
        if bill.reads_body(StatusCode::OK) {
            // A caller must not be able to hide its chat, or a failure, by asking for a reply that we cannot unpack.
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
            self.sight(&call, asked, &bill, fate, None);
        }
        let mut body = Relay::new(body);
        let seen = if bill.reads_body(head.status) { body.peek().await } else { Bytes::new() };
        let settlement = bill.settlement(&head, &seen);
        if let Some(counted) = &counted {
            let rejection = settlement.as_ref().filter(|_| head.status == StatusCode::UNAUTHORIZED);
            counted.answered(|place| rejection.is_some_and(|it| it.undoes(place)));
        }
        if let Some((receipt, settlement)) = receipt.zip(settlement) {
            self.warden.settle(receipt, settlement).await;
        }
        head.headers.extend(headers);
        Ok(Response::from_parts(head, body))
    }

    /// Takes in as much of the request as it takes to tell what it is.
    async fn receive(
        &self,
        head: &Parts,
        body: impl Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
        caller: &Caller,
    ) -> Result<(Classified<'_>, Relay), SpoolError> {
        let Self { warden, profile, .. } = self;
        let (fields, body) = if profile.reads_body(head) {
            let caps = warden.caps();
            let spool = Spool::fill(body, &caps, warden.disk()).await?;
            let names = profile.body_fields();
            let fields = spool.fields(&head.headers, names, Keep::NamedStrictly, caps.body).await?;
            (fields, Relay::new(Replay::new(spool, None)))
        } else {
            (Fields::default(), Relay::new(body))
        };
        Ok((profile.inspect(head, &fields, caller)?, body))
    }

    pub(super) async fn judge(
        &self,
        call: &Classified<'_>,
        head: &Parts,
        bill: &Bill<'_>,
    ) -> Result<Leave, Refusal> {
        let warden = &self.warden;
        let counted = CountedCall::begin(warden, bill.tolls());
        let (ruling, now) = warden.rule(bill).await;
        let Some(ruling) = ruling else { return self.uncounted(call, head, bill, "store") };
        counted.iter().for_each(|counted| counted.ruled(&ruling));
        for limit in bill.shadowed(&ruling) {
            let times = warden.count(|tally| add_one(&mut tally.shadowed, limit));
            if times.is_power_of_two() {
                tracing::info!(limit, times, bot = call.bot_label(), "a shadow limit would refuse");
            }
        }
        let mut headers = HeaderMap::new();
        if self.advertises && ruling.decision != Decision::Full {
            bill.advertise(&ruling, now, &mut headers);
        }
        if let Some((limit, mut refusal)) = bill.objection(&ruling, now) {
            warden.count(|tally| add_one(&mut tally.refused, limit));
            self.sight(call, head, bill, Fate::Refused, Some(limit));
            tracing::debug!(bot = call.bot_label(), route = call.route(), limit, "refused");
            if ruling.standings.iter().any(|standing| standing.paused_until.is_some()) {
                warden.flush_pauses().await;
            }
            refusal.headers_mut().extend(headers);
            return Err(refusal.into());
        }
        bill.tell(&ruling, now, &mut headers);
        if let Decision::Pass(receipt) = ruling.decision {
            return Ok(Leave { receipt: Some(receipt), headers, counted });
        }
        let times = warden.reached().engine(Cap::Keys).1.add();
        if times.is_power_of_two() {
            tracing::error!(times, "there is no room to count a new key: raise caps.keys");
        }
        self.uncounted(call, head, bill, "keys")
    }

    fn uncounted(
        &self,
        call: &Classified<'_>,
        head: &Parts,
        bill: &Bill<'_>,
        why: &str,
    ) -> Result<Leave, Refusal> {
        if self.fails_open {
            return Ok(Leave { receipt: None, headers: HeaderMap::new(), counted: None });
        }
        self.sight(call, head, bill, Fate::Refused, Some(why));
        Err(call.failure(self.warden.now()).into())
    }

    pub(super) fn unreadable(&self, why: &SpoolError) -> Response<Bytes> {
        self.warden.count(|tally| tally.unreadable += 1);
        self.watcher.iter().for_each(|watcher| watcher.see_unreadable(&self.profile));
        why.answer(&self.profile, self.warden.reached())
    }

    fn sight(
        &self,
        call: &Classified<'_>,
        head: &Parts,
        bill: &Bill<'_>,
        fate: Fate<'_>,
        held_by: Option<&str>,
    ) {
        let Some(watcher) = &self.watcher else { return };
        let charges: Charges = bill.charges().collect();
        watcher.see(&Sighting {
            charges: &charges,
            held_by,
            ..Sighting::new(call, head, fate, self.warden.now())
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
