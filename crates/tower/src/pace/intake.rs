//! A request is taken in whole, and found out for what it is.

use std::time::Duration;

use botpace_core::{Call, Cause, Charge, Edit, Key, Lane, Refusal};
use botpace_profile::{Classified, Fields, Keep, accept_only_readable};
use http::header::{CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE};
use http::request::Parts;
use http::{HeaderValue, Method, Request, Response, StatusCode};
use http_body::Body;

use super::{KeptWaiting, Options, Origin, PaceLayer, WriteCheck, own, partial_edit};
use crate::pacer::Ticket;
use crate::spool::Spool;
use crate::{BoxError, Fate, Relay, Replay, Sighting};

/// A socket's buffer swallows a larger body long before the network has carried it, so its round
/// trip says little about the network's delay.
const LARGEST_TIMED: u64 = 16 << 10;
/// How long an acknowledged edit keeps trying.
const ACKNOWLEDGED_HOLD: Duration = Duration::from_secs(24 * 60 * 60);

/// How long a call has waited, and for what.
#[derive(Clone, Copy, Default)]
pub(super) struct Waited<'a> {
    pub(super) time: Duration,
    pub(super) held_by: Option<Cause>,
    /// Those of a call that got its turn.
    pub(super) lane: Option<Lane>,
    pub(super) charges: &'a [Charge],
    /// For a call that was refused: what would have let it wait longer.
    pub(super) advice: Option<&'a str>,
}

/// A call that has been taken in.
pub(super) struct Intake<'a> {
    pub(super) setup: &'a PaceLayer,
    pub(super) head: Parts,
    pub(super) spool: Spool,
    pub(super) call: Classified<'a>,
    pub(super) options: Options,
    pub(super) signature: Key,
    pub(super) edit: Option<Edit>,
    is_kept_waiting: bool,
}

impl<'a> Intake<'a> {
    pub(super) async fn receive(
        setup: &'a PaceLayer,
        request: Request<impl Body<Error: Into<BoxError>>>,
    ) -> Result<Self, Response<Relay>> {
        let unreadable =
            |_: &_| setup.watcher.iter().for_each(|it| it.see_unreadable(&setup.profile));
        Self::read(setup, request).await.inspect_err(unreadable)
    }

    /// Tells the watcher, if there is one.
    pub(super) fn sight(&self, fate: Fate<'_>, wait: Waited<'_>) {
        let Some(watcher) = &self.setup.watcher else { return };
        let mut sighting = Sighting::new(&self.call, &self.head, fate, self.setup.pacer.now());
        (sighting.charges, sighting.waited) = (wait.charges, wait.time);
        sighting.lane = wait.lane.unwrap_or(self.options.lane);
        sighting.held_by = wait.held_by.map(|cause| own::name_of(self.setup, cause));
        sighting.advice = wait.advice;
        watcher.see(&sighting);
    }

    async fn read(
        setup: &'a PaceLayer,
        request: Request<impl Body<Error: Into<BoxError>>>,
    ) -> Result<Self, Response<Relay>> {
        let (PaceLayer { pacer, profile, .. }, (mut head, body)) = (setup, request.into_parts());
        let not_found = || own::unknown_path(profile);
        if !profile.knows_path(&head) {
            return Err(not_found());
        }
        let caps = pacer.caps();
        let unspooled = |error| own::unspooled(setup, &error);
        let spool = Spool::fill(body, &caps, pacer.disk()).await.map_err(unspooled)?;
        let fields = spool.fields(&head.headers, profile.body_fields(), Keep::Named, caps.body);
        let fields = fields.await.map_err(unspooled)?;
        let call = profile.classify(&head, &fields).ok_or_else(not_found)?;
        if let Some(cause) = call.oversized_file(&fields).filter(|_| setup.file_limits) {
            return Err(own::refused(profile.error(StatusCode::PAYLOAD_TOO_LARGE, &cause)));
        }
        head.extensions.insert(Origin(call.origin().to_owned()));
        let options = head.extensions.remove().unwrap_or_default();
        let signature = call.signature(&head, &fields);
        accept_only_readable(&mut head.headers);
        let (edit, kept_waiting) = (call.edit(signature), head.extensions.get().cloned());
        let is_kept_waiting = kept_waiting.is_some();
        let mut intake =
            Self { setup, head, spool, call, options, signature, edit, is_kept_waiting };
        if intake.call.edits_in_part() {
            intake.edit = edit.and_then(|it| partial_edit::narrowed(it, &intake.all_fields()?));
        }
        if intake.options.stream && intake.edit.is_some() && !intake.can_be_acknowledged() {
            setup.hints.cannot_stream(&intake.call);
        }
        if let Some(KeptWaiting(start)) = kept_waiting.filter(|_| !intake.call.streams()) {
            start(intake.hold());
        }
        Ok(intake)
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
        self.setup.hints.refused_by_default_hold(&self.call)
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
        (call.lane, call.upstream) = (self.options.lane, self.setup.upstream);
        (call.edit, call.persistent) = (self.edit, persistent);
        // An edit that is made twice shows once.
        call.safe_to_repeat |= persistent || self.options.at_least_once;
        call.timed &= self.spool.len() <= LARGEST_TIMED;
        call
    }

    /// The request of one attempt.
    pub(super) fn request(&self, ticket: &Ticket, check: WriteCheck) -> Request<Replay> {
        let body = Replay::new(self.spool.clone(), ticket.on_written());
        let mut request = Request::from_parts(self.head.clone(), body);
        request.extensions_mut().insert(check);
        request
    }

    /// The success that it would get, if the platform's dialect or its profile has one.
    pub(super) fn acknowledgement(&self) -> Option<Response<Relay>> {
        let Some(dialect) = self.setup.dialect else {
            return self.setup.profile.acknowledgement().map(own::merged);
        };
        let (fields, now) = (self.all_fields().unwrap_or_default(), self.setup.pacer.now());
        Some(own::merged(dialect.acknowledge(&self.call, &fields, now)))
    }

    /// Turns it into plain text, if the bot wants that and its markup is what was rejected.
    pub(super) fn drop_markup(&mut self, rejection: &str) -> Option<()> {
        let dialect = self.setup.dialect.filter(|_| self.setup.profile.resends_plain())?;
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
        self.setup.dialect.is_some() || self.setup.profile.acknowledgement().is_some()
    }

    /// `None` for a body that is too large to be a text.
    fn all_fields(&self) -> Option<Fields> {
        const LARGEST_UNPACKED: u64 = 1 << 20;
        let Spool::Memory(body) = &self.spool else { return None };
        let fields =
            Fields::read(&self.head.headers, &body[..], &[], Keep::Everything, LARGEST_UNPACKED);
        Some(fields.ok()?.under_query(self.head.uri.query().unwrap_or_default()))
    }
}
