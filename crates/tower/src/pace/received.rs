//! The first two steps of a call: its body is read, and it is classified.

use std::time::Duration;

use botpace_core::{Call, CallId, Cause, Charge, Edit, Key, Refusal, RetryPolicy};
use botpace_profile::{Classified, Fields, Keep, accept_only_readable};
use http::header::{CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE};
use http::request::Parts;
use http::{HeaderValue, Method, Request, Response, StatusCode};
use http_body::Body;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::{KeptWaiting, Obstruction, Options, PaceLayer, partial_edit, responses};
use crate::body::Spool;
use crate::pacer::{Reservation, Turn};
use crate::{BoxError, CallEvent, Fate, Relay, Replay};

/// A socket's buffer swallows a larger body long before the network has carried it, so its round
/// trip says little about the network's delay.
const LARGEST_TIMED: u64 = 16 << 10;
/// How long an acknowledged edit keeps trying.
const ACKNOWLEDGED_HOLD: Duration = Duration::from_secs(24 * 60 * 60);

/// A call whose body has been read, and whose route and keys are known.
pub(super) struct ReceivedCall<'a> {
    pub(super) layer: &'a PaceLayer,
    pub(super) head: Parts,
    pub(super) spool: Spool,
    pub(super) call: Classified<'a>,
    pub(super) options: Options,
    pub(super) signature: Key,
    pub(super) edit: Option<Edit>,
    pub(super) accepted: Instant,
    pub(super) queued_for: Duration,
    /// How long after `accepted` its latest attempt ended.
    last_attempt_end: Mutex<Duration>,
    is_kept_waiting: bool,
}

impl<'a> ReceivedCall<'a> {
    /// Reads a request's body, and classifies it. The error is the response to give instead.
    pub(super) async fn receive(
        layer: &'a PaceLayer,
        request: Request<impl Body<Error: Into<BoxError>>>,
        options: Options,
    ) -> Result<Self, Response<Relay>> {
        let (PaceLayer { pacer, profile, .. }, (head, body)) = (layer, request.into_parts());
        if !profile.knows_path(&head) {
            return Err(responses::unknown_path(layer));
        }
        let (caps, body_error) =
            (pacer.resources().caps(), |error| responses::body_error(layer, &error));
        let spool = Spool::fill(body, &caps, &pacer.resources().disk).await.map_err(body_error)?;
        let fields = spool.fields(&head.headers, profile.body_fields(), Keep::Named, caps.body);
        let fields = fields.await.map_err(body_error)?;
        Self::classify(layer, head, spool, &fields, options).map_err(|response| *response)
    }

    pub(super) fn classify(
        layer: &'a PaceLayer,
        mut head: Parts,
        spool: Spool,
        fields: &Fields,
        options: Options,
    ) -> Result<Self, Box<Response<Relay>>> {
        let call =
            layer.profile.classify(&head, fields).ok_or_else(|| responses::unknown_path(layer))?;
        if let Some(cause) = call.oversized_file(fields).filter(|_| layer.file_limits) {
            let response = layer.profile.error(StatusCode::PAYLOAD_TOO_LARGE, &cause);
            return Err(responses::unreadable(layer, responses::refused(response)).into());
        }
        let signature = call.signature(&head, fields);
        accept_only_readable(&mut head.headers);
        let (edit, kept_waiting) = (call.edit(signature), head.extensions.get().cloned());
        let (is_kept_waiting, accepted) = (kept_waiting.is_some(), Instant::now());
        let (queued_for, last_attempt_end) = Default::default();
        let mut received = Self {
            layer,
            head,
            spool,
            call,
            options,
            signature,
            edit,
            accepted,
            queued_for,
            last_attempt_end,
            is_kept_waiting,
        };
        if received.call.edits_in_part() {
            received.edit = edit.and_then(|it| partial_edit::narrowed(it, &received.all_fields()?));
        }
        if received.options.stream && received.edit.is_some() && !received.can_be_acknowledged() {
            layer.hints.cannot_stream(&received.call);
        }
        if let Some(KeptWaiting(start)) = kept_waiting.filter(|_| !received.call.streams()) {
            start(received.hold());
        }
        Ok(received)
    }

    /// Waits for the turn of one attempt, which is neither repeated nor merged with another edit.
    /// It pays its own limits and `more`.
    pub(super) async fn reserve_once(
        &self,
        hold: Duration,
        more: &[Charge],
        resumes: Option<CallId>,
    ) -> Result<Reservation, Obstruction> {
        let (pacer, mut call) = (&self.layer.pacer, self.to_call());
        let mut retry = RetryPolicy::clone(&call.retry);
        retry.repeats = 0;
        (call.hold, call.retry, call.edit, call.persistent) = (hold, retry.into(), None, false);
        call.resumes = resumes;
        let is_new = |more: &&Charge| call.charges.iter().all(|it| it.counter != more.counter);
        let more: Vec<_> = more.iter().filter(is_new).copied().collect();
        call.charges.extend(more);

        let obstruction = |refusal| Obstruction::new(&call, refusal, pacer);
        let mut reservation = pacer.admit(call.clone(), None).map_err(obstruction)?;
        match reservation.turn().await {
            Turn::Go(..) => Ok(reservation),
            Turn::Refused(refusal) => Err(obstruction(refusal)),
            // Only an edit can be superseded, and the scheduler has not been told of one.
            _ => Err(obstruction(Refusal { wait: Duration::ZERO, cause: Cause::Order })),
        }
    }

    pub(super) fn event<'s>(
        &'s self,
        fate: Fate<'s>,
        waited: Duration,
        held_by: Option<Cause>,
    ) -> CallEvent<'s> {
        let held_by = held_by.map(|cause| responses::name_of(self.layer, cause));
        let event = CallEvent::new(&self.call, &self.head, fate, self.layer.pacer.now());
        let mut last_attempt_end = self.last_attempt_end.lock();
        let waited_for_this_try = waited.saturating_sub(*last_attempt_end);
        if let Fate::Attempted { took, .. } = fate {
            *last_attempt_end = waited + took;
        }
        let (lane, queued_for) = (self.options.lane, self.queued_for);
        CallEvent { waited, waited_for_this_try, queued_for, held_by, lane, ..event }
    }

    /// Tells the watcher, if there is one.
    pub(super) fn notify(&self, event: &CallEvent<'_>) {
        self.layer.watcher.iter().for_each(|watcher| watcher.see(event));
    }

    /// Tells the watcher of a call that has ended without an attempt.
    pub(super) fn notify_end(&self, fate: Fate<'_>) {
        self.notify(&self.event(fate, self.accepted.elapsed(), None));
    }

    /// Counts it as refused for a text that is too long even to be split.
    pub(super) fn note_oversized_text(&self) {
        self.layer.pacer.resources().reached.text.add();
        self.notify_end(Fate::Refused);
    }

    /// Whether it is acknowledged as soon as it would have to wait.
    pub(super) fn is_acknowledged_early(&self) -> bool {
        let is_wanted = self.options.stream || self.call.stale_after().is_some();
        is_wanted && self.edit.is_some() && self.can_be_acknowledged()
    }

    /// How long its caller is willing to wait.
    pub(super) fn hold(&self) -> Duration {
        match self.options.hold {
            Some(hold) => hold,
            None if self.is_kept_waiting => self.call.interim_hold(),
            None => self.call.default_hold().1,
        }
    }

    /// The advice for a refusal that a longer hold would have avoided, if its client's timeout set
    /// the hold.
    pub(super) fn advice_on_hold(&self, Refusal { wait, cause }: Refusal) -> Option<String> {
        let is_default = self.options.hold.is_none() && !self.is_kept_waiting;
        (is_default && !self.is_acknowledged_early()).then_some(())?;
        let would_have_waited = match cause {
            Cause::Limit(_) | Cause::Order => wait <= self.call.interim_hold(),
            Cause::Freeze => {
                let call = self.to_call();
                call.queued && wait <= call.retry.longest_pause
            }
            _ => false,
        };
        would_have_waited.then_some(())?;
        self.layer.hints.refused_by_default_hold(&self.call)
    }

    pub(super) fn to_call(&self) -> Call {
        let usual_hold = self.hold();
        let persistent = self.is_acknowledged_early() && self.call.stale_after().is_none();
        let hold = match self.call.stale_after() {
            Some(stale_after) => stale_after.min(usual_hold),
            None if persistent => ACKNOWLEDGED_HOLD,
            None => usual_hold,
        };
        let mut call = self.call.to_call(hold);
        (call.lane, call.upstream) = (self.options.lane, self.layer.upstream);
        (call.edit, call.persistent) = (self.edit, persistent);
        // An edit that is made twice shows once.
        call.safe_to_repeat |= persistent || self.options.at_least_once;
        call.timed &= self.spool.len() <= LARGEST_TIMED;
        call
    }

    /// The request of one attempt, which counts as sent from here on.
    pub(super) fn request(&self, reservation: &mut Reservation) -> Request<Replay> {
        let body = Replay::new(self.spool.clone(), Some(reservation.send()));
        Request::from_parts(self.head.clone(), body)
    }

    /// The success that it would get, if the platform's dialect or its profile has one.
    pub(super) fn acknowledgement(&self) -> Option<Response<Relay>> {
        let Some(dialect) = self.layer.dialect else {
            return self.layer.profile.acknowledgement().map(responses::merged);
        };
        let (fields, now) = (self.all_fields().unwrap_or_default(), self.layer.pacer.now());
        Some(responses::merged(dialect.acknowledge(&self.call, &fields, now)))
    }

    /// Turns it into plain text, if the bot wants that and its markup is what was rejected.
    pub(super) fn drop_markup(&mut self, rejection: &str) -> Option<()> {
        let dialect = self.layer.dialect.filter(|_| self.layer.profile.resends_plain())?;
        let body = dialect.without_markup(&self.all_fields()?, rejection)?;
        self.head.uri = self.head.uri.path().parse().ok()?;
        self.head.method = Method::POST;
        self.head.headers.remove(CONTENT_ENCODING);
        self.head.headers.insert(CONTENT_LENGTH, body.len().into());
        self.head.headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        self.spool = Spool::Memory(body);
        Some(())
    }

    fn can_be_acknowledged(&self) -> bool {
        self.layer.dialect.is_some() || self.layer.profile.acknowledgement().is_some()
    }

    /// `None` for a body that is too large to be a text.
    fn all_fields(&self) -> Option<Fields> {
        const LARGEST_UNPACKED: u64 = 1 << 20;
        let Spool::Memory(body) = &self.spool else { return None };
        let fields =
            Fields::from_slice(&self.head.headers, body, &[], Keep::Everything, LARGEST_UNPACKED);
        Some(fields.ok()?.under_query(self.head.uri.query().unwrap_or_default()))
    }
}
