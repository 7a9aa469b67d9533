//! The `queue` option: a send goes to the outbox, and any other call on its usual way.

use botpace_outbox::{Error, Outbox, Queued};
use botpace_tower::{PreparedCall, Relay, refused};
use http::header::RETRY_AFTER;
use http::{HeaderValue, Request, Response, StatusCode};

use super::routing::BotRoute;
use super::url::CallOptions;
use crate::net::listener::Inbound;

/// A full outbox or a full disk will not clear up at once.
const TRY_AGAIN: std::time::Duration = std::time::Duration::from_secs(30);

pub(super) async fn respond(
    outbox: Result<&Outbox, Error>,
    route: &BotRoute,
    choices: CallOptions,
    mut request: Inbound,
) -> Response<Relay> {
    request.extensions_mut().insert(choices.options);
    let prepared = match route.sender.receive(request).await {
        Ok(prepared) => prepared,
        Err(response) => return response,
    };
    if !prepared.call().is_queueable() {
        let request = Request::from_parts(prepared.head().clone(), prepared.body());
        return route.pace.respond(request, choices.options).await;
    }
    store(outbox, route, choices, &prepared).await
}

/// Stores a call, and answers with the platform's success or with the reason why it was not stored.
pub(super) async fn store(
    outbox: Result<&Outbox, Error>,
    route: &BotRoute,
    choices: CallOptions,
    prepared: &PreparedCall<'_>,
) -> Response<Relay> {
    let profile = route.sender.profile();
    let queued = async {
        outbox?.enqueue(&route.platform, &route.sender, prepared, choices.queueing()).await
    };
    let mut response = match queued.await {
        Ok(Queued { job, number, parts, mut response, .. }) => {
            let headers = response.headers_mut();
            headers.insert("botpace-outcome", HeaderValue::from_static("queued"));
            headers.insert("botpace-waited-ms", 0.into());
            headers.insert("botpace-job", job.into());
            headers.insert("botpace-job-item", number.into());
            headers.insert("botpace-parts", parts.into());
            return response.map(Relay::from);
        }
        Err(Error::KeyReused) => {
            return refused(
                profile.error(StatusCode::UNPROCESSABLE_ENTITY, &Error::KeyReused.to_string()),
            );
        }
        Err(Error::Invalid(why)) => {
            return refused(profile.error(StatusCode::PAYLOAD_TOO_LARGE, &why));
        }
        Err(Error::Full(cap)) => {
            let mut response = profile.refusal(TRY_AGAIN);
            response.headers_mut().insert("botpace-held-by", HeaderValue::from_static(cap));
            response
        }
        Err(error) => profile
            .error(StatusCode::SERVICE_UNAVAILABLE, &format!("the call was not queued: {error}")),
    };
    response.headers_mut().entry(RETRY_AFTER).or_insert(TRY_AGAIN.as_secs().into());
    refused(response)
}
