//! A call that someone else carries. The guard only decides, and may hear later how it ended.

use std::time::Duration;

use botpace_core::Outcome;
use botpace_profile::{Caller, Fields};
use bytes::Bytes;
use http::request::Parts;
use http::{HeaderMap, response};
use http_body::Body;

use super::GuardLayer;
use super::exchange::{Admitted, Refused};
use crate::{BoxError, Fate};

/// A call that [`GuardLayer::decide`] has let pass. It stays charged unless it is
/// [settled](GuardLayer::settle).
///
/// It holds the caller's token, so it has no `Debug`.
pub struct Passed {
    head: Parts,
    fields: Fields,
    caller: Caller,
    admitted: Admitted,
}

impl Passed {
    /// Takes the headers that should be added to the call's response.
    pub fn take_headers(&mut self) -> HeaderMap {
        std::mem::take(&mut self.admitted.headers)
    }
}

impl GuardLayer {
    /// Judges a call, and charges it if it fits. The body is read only if a limit depends on it. If
    /// it is empty, the call counts as one that lacks the body's keys.
    ///
    /// # Errors
    /// The response to give in the place of the API's.
    pub async fn decide(
        &self,
        head: Parts,
        body: impl Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
        caller: Caller,
    ) -> Result<Passed, Box<Refused>> {
        // The headers may still speak of a multipart or compressed body, so it cannot just be read.
        let fields = match self.profile.reads_body(&head) {
            true if body.is_end_stream() => {
                self.state.count(|tally| tally.without_body += 1);
                Fields::default()
            }
            true => self.read(&head, body).await.map_err(|why| self.unreadable(&head, &why))?.0,
            false => Fields::default(),
        };
        let admitted = {
            let call = self.profile.inspect(&head, &fields, &caller);
            let call = call.map_err(|why| self.unreadable(&head, &why.into()))?;
            let checks = self.state.limit_checks(&call);
            let admitted = self.judge(&call, &head, &caller, &checks).await?;
            self.state.count(|tally| tally.passed += 1);
            let (outcome, took) = (&Outcome::Answered, Duration::ZERO);
            let fate = Fate::Attempted { outcome, status: None, took };
            self.notify(&call, &head, &caller, &checks, fate, None);
            admitted
        };
        Ok(Passed { head, fields, caller, admitted })
    }

    /// Gives back what the API's response calls for, and names the limits on which it did. The call
    /// must have been decided by this layer.
    pub async fn settle(
        &self,
        passed: Passed,
        response: &response::Parts,
        body: &[u8],
    ) -> Vec<String> {
        let Passed { head, fields, caller, admitted } = passed;
        let Ok(call) = self.profile.inspect(&head, &fields, &caller) else { return Vec::new() };
        let checks = call.limit_checks();
        let settlement = checks.settlement(response, body);
        let payments = admitted.receipt.iter().flat_map(|receipt| receipt.payments());
        let refunded =
            payments.filter(|it| settlement.as_ref().is_some_and(|s| s.undoes(it.place)));
        let names = refunded.filter_map(|it| self.profile.limit_name(it.charge.counter.limit));
        let names = names.map(str::to_owned).collect();
        self.apply(admitted, response.status, settlement).await;
        names
    }
}
