//! One call, from its first byte to its response.

use std::time::Duration;

use botpace_core::{Call, Cause, Key, Next, Outcome, Refusal};
use botpace_profile::{Classified, Keep};
use bytes::Bytes;
use http::request::Parts;
use http::{Request, Response, StatusCode};
use http_body::Body;
use tokio::sync::oneshot;
use tokio::time::Instant;
use tower::{Service, ServiceExt};

use super::{Options, Origin, PaceLayer, Undelivered, own};
use crate::pacer::Ticket;
use crate::spool::Spool;
use crate::{BoxError, Relay, Replay};

/// A socket's buffer swallows a larger body long before the network has carried it, so its round
/// trip says little about the network's delay.
const LARGEST_TIMED: u64 = 16 << 10;

type Caller = oneshot::Sender<Response<Relay>>;

/// The response to a request, or `None` if its caller hung up.
pub(super) async fn run<S, In, Out>(
    setup: &PaceLayer,
    inner: S,
    request: Request<In>,
    caller: &mut Caller,
) -> Option<Response<Relay>>
where
    S: Service<Request<Replay>, Response = Response<Out>, Error: Into<Undelivered>> + Clone,
    In: Body<Error: Into<BoxError>>,
    Out: Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
{
    let (mut head, body) = request.into_parts();
    let received = tokio::select! {
        received = receive(setup, &head, body) => received,
        () = setup.pacer.closing() => Err(own::closing(setup)),
    };
    let (spool, mut call) = match received {
        Ok(received) => received,
        Err(response) => return Some(response),
    };
    head.extensions.insert(Origin(call.origin().to_owned()));
    let options: Options = head.extensions.remove().unwrap_or_default();
    if options.at_least_once {
        call.allow_repeats();
    }
    Exchange { setup, head, spool, call, options }.pace(inner, caller).await
}

/// Takes in the whole request, and finds out what it is.
async fn receive<'a>(
    setup: &'a PaceLayer,
    head: &Parts,
    body: impl Body<Error: Into<BoxError>>,
) -> Result<(Spool, Classified<'a>), Response<Relay>> {
    let PaceLayer { pacer, profile, .. } = setup;
    let not_found = || own::unknown_path(profile);
    if !profile.knows_path(head) {
        return Err(not_found());
    }
    let caps = pacer.caps();
    let unspooled = |error| own::unspooled(setup, &error);
    let spool = Spool::fill(body, &caps, pacer.disk()).await.map_err(unspooled)?;
    let fields = spool.fields(&head.headers, profile.body_fields(), Keep::Named, caps.body);
    let fields = fields.await.map_err(unspooled)?;
    let call = profile.classify(head, &fields).ok_or_else(not_found)?;
    match call.oversized_file(&fields).filter(|_| setup.file_limits) {
        Some(cause) => Err(own::refused(profile.error(StatusCode::PAYLOAD_TOO_LARGE, &cause))),
        None => Ok((spool, call)),
    }
}

struct Exchange<'a> {
    setup: &'a PaceLayer,
    head: Parts,
    spool: Spool,
    call: Classified<'a>,
    options: Options,
}

/// What one attempt brought back.
struct Attempt {
    outcome: Outcome,
    aliases: Vec<(Key, Key)>,
    result: Result<Response<Relay>, Undelivered>,
}

impl Exchange<'_> {
    async fn pace<S, Out>(&self, inner: S, caller: &mut Caller) -> Option<Response<Relay>>
    where
        S: Service<Request<Replay>, Response = Response<Out>, Error: Into<Undelivered>> + Clone,
        Out: Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
    {
        let PaceLayer { pacer, impatience, .. } = self.setup;
        let accepted = Instant::now();
        let mut ticket = match pacer.accept(self.to_call()) {
            Ok(ticket) => ticket,
            Err(refusal) => return Some(self.refuse(refusal, accepted).await),
        };
        // Once an attempt may have worked, no later failure may tell the caller that nothing went.
        let mut in_doubt = false;
        loop {
            let turn = tokio::select! {
                biased;
                () = caller.closed() => {
                    impatience.note_waiting(&self.call, accepted.elapsed());
                    return None;
                }
                turn = ticket.turn() => turn,
            };
            let held_by = match turn {
                Ok(held_by) => held_by,
                Err(_) if in_doubt => return Some(self.doubt(accepted.elapsed())),
                Err(refusal) => return Some(self.refuse(refusal, accepted).await),
            };
            let waited = accepted.elapsed();
            let Attempt { outcome, aliases, result } = tokio::select! {
                attempt = self.attempt(inner.clone(), &ticket) => attempt,
                () = caller.closed(), if self.call.streams() => return None,
                () = pacer.closing(), if self.call.streams() => return Some(own::closing(self.setup)),
            };
            self.log(&outcome, result.as_ref().err(), waited);
            if caller.is_closed() {
                impatience.note_in_flight(&self.call);
            }
            let had_no_effect = outcome == Outcome::NotSent;
            let paused = matches!(outcome, Outcome::Paused(_));
            in_doubt |= outcome == Outcome::Unknown && self.options.at_least_once;
            if ticket.report(outcome, aliases) == Next::Repeat {
                continue;
            }
            if paused {
                pacer.flush_freezes().await;
            }
            if had_no_effect && in_doubt {
                return Some(self.doubt(waited));
            }
            let response = result.unwrap_or_else(|why| own::undelivered(&self.setup.profile, &why));
            return Some(own::stamped(self.setup, response, waited, held_by));
        }
    }

    fn to_call(&self) -> Call {
        let hold = self.options.hold.unwrap_or_else(|| self.call.default_hold().1);
        let mut call = self.call.to_call(hold);
        call.lane = self.options.lane;
        call.upstream = self.setup.upstream;
        call.timed &= self.spool.len() <= LARGEST_TIMED;
        call
    }

    fn attempt<S, Out>(&self, inner: S, ticket: &Ticket) -> impl Future<Output = Attempt>
    where
        S: Service<Request<Replay>, Response = Response<Out>, Error: Into<Undelivered>>,
        Out: Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
    {
        let body = Replay::new(self.spool.clone(), ticket.on_written());
        let request = Request::from_parts(self.head.clone(), body);
        async move {
            let (head, body) = match inner.oneshot(request).await.map_err(Into::into) {
                Ok(response) => response.into_parts(),
                Err(why) => {
                    let not_sent = matches!(why, Undelivered::NotSent(_));
                    let outcome = if not_sent { Outcome::NotSent } else { Outcome::Unknown };
                    return Attempt { outcome, aliases: Vec::new(), result: Err(why) };
                }
            };
            let mut body = Relay::new(body);
            let seen =
                if self.call.reads_body(head.status) { body.peek().await } else { Bytes::new() };
            Attempt {
                outcome: self.call.outcome(&head, &seen),
                aliases: self.call.aliases(&head, &seen),
                result: Ok(Response::from_parts(head, body)),
            }
        }
    }

    async fn refuse(&self, refusal: Refusal, accepted: Instant) -> Response<Relay> {
        let Refusal { wait, cause } = refusal;
        match cause {
            Cause::Freeze => self.setup.pacer.flush_freezes().await,
            Cause::Full(cap) => _ = self.setup.pacer.reached().engine(cap).1.add(),
            _ => {}
        }
        let (route, held_by) = (self.call.route(), own::name_of(self.setup, cause));
        tracing::debug!(bot = self.call.bot_label(), route, held_by, ?wait, "refused");
        let limit = if let Cause::Limit(limit) = cause { Some(limit) } else { None };
        let response = self.call.refusal(wait, limit, self.setup.pacer.now());
        let response = own::told_to_wait(response, wait);
        own::stamped(self.setup, response, accepted.elapsed(), Some(cause))
    }

    fn doubt(&self, waited: Duration) -> Response<Relay> {
        let why =
            Undelivered::Unknown("an attempt got no answer, and no later one went out".into());
        own::stamped(self.setup, own::undelivered(&self.setup.profile, &why), waited, None)
    }

    fn log(&self, outcome: &Outcome, failure: Option<&Undelivered>, waited: Duration) {
        let (platform, route) = (self.setup.profile.name(), self.call.route());
        let bot = || self.call.bot_label();
        match (outcome, failure) {
            (_, Some(why)) => tracing::warn!(platform, bot = bot(), route, "{why}"),
            (Outcome::Paused(pause), _) => {
                let (scope, key) = pause.labels.first().map(|it| (&it.scope, &it.key)).unzip();
                let wait_s = pause.wait.map(|wait| wait.as_secs_f64());
                tracing::warn!(
                    platform,
                    bot = bot(),
                    route,
                    scope,
                    key,
                    wait_s,
                    "the platform asked for a pause"
                );
            }
            (Outcome::Unknown, _) => {
                tracing::warn!(platform, bot = bot(), route, "the platform failed");
            }
            _ => tracing::debug!(platform, bot = bot(), route, ?waited, "answered"),
        }
    }
}
