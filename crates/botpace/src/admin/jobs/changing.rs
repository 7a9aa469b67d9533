use axum::Json;
use axum::extract::{Path, Request, State};
use botpace_outbox::{Correction, JobView, Move, Order, Recipient};
use serde::{Deserialize, Serialize};
use utoipa::{IntoResponses, ToSchema};

use super::{Answer, Failure, JsonBody, invalid, upload};
use crate::gateway::Gateway;

#[derive(IntoResponses)]
#[allow(dead_code, reason = "it only describes the API")]
enum Changed {
    /// The job as it now stands, or the new job that changes its copies.
    #[response(status = OK)]
    Job(Box<JobView>),
    /// Nothing was changed.
    #[response(status = "4XX")]
    Refused(Failure),
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Retry {
    /// Any of `failed`, `unknown` and `expired`.
    pub(crate) states: Vec<botpace_outbox::State>,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct NewToken {
    pub(crate) token: Option<String>,
    /// In place of a token, the name of a bot in the gateway's config.
    pub(crate) bot: Option<String>,
}

/// Pause a job
#[utoipa::path(post, path = "/v1/jobs/{id}/pause", responses(Changed))]
pub(super) async fn pause(State(gateway): State<Gateway>, Path(id): Path<i64>) -> Answer<JobView> {
    Ok(Json(gateway.outbox()?.pause(id).await?))
}

/// Resume a job
#[utoipa::path(post, path = "/v1/jobs/{id}/resume", responses(Changed))]
pub(super) async fn resume(State(gateway): State<Gateway>, Path(id): Path<i64>) -> Answer<JobView> {
    Ok(Json(gateway.outbox()?.resume(id).await?))
}

/// Cancel a job
#[utoipa::path(post, path = "/v1/jobs/{id}/cancel", responses(Changed))]
pub(super) async fn cancel(State(gateway): State<Gateway>, Path(id): Path<i64>) -> Answer<JobView> {
    Ok(Json(gateway.outbox()?.cancel(id).await?))
}

#[derive(ToSchema)]
#[allow(dead_code, reason = "it only describes the API")]
struct CorrectionForm {
    job: Correction,
    /// A schedule's new list.
    #[schema(content_media_type = "application/octet-stream")]
    recipients: Option<String>,
    /// The files that `media` names, each under that file name.
    file: Option<Vec<String>>,
}

/// Correct what a job has yet to send, its time, or a schedule's list
#[utoipa::path(
    patch, path = "/v1/jobs/{id}", responses(Changed),
    request_body(content((Correction = "application/json"), (CorrectionForm = "multipart/form-data")))
)]
pub(super) async fn correct(
    State(gateway): State<Gateway>,
    Path(id): Path<i64>,
    request: Request,
) -> Answer<JobView> {
    let (correction, attachments) = upload::read(request, &gateway.spool_dir).await?;
    Ok(Json(gateway.outbox()?.correct_with(id, correction, attachments).await?))
}

/// Move one post
#[utoipa::path(
    patch, path = "/v1/jobs/{id}/recipients/{number}", request_body = Move,
    responses((status = OK, body = Recipient), (status = "4XX", body = Failure))
)]
pub(super) async fn move_post(
    State(gateway): State<Gateway>,
    Path((id, number)): Path<(i64, i64)>,
    JsonBody(to): JsonBody<Move>,
) -> Answer<Recipient> {
    Ok(Json(gateway.outbox()?.move_post(id, number, to).await?))
}

/// Drop one post
#[utoipa::path(
    delete, path = "/v1/jobs/{id}/recipients/{number}",
    responses((status = OK, body = Recipient), (status = "4XX", body = Failure))
)]
pub(super) async fn drop_post(
    State(gateway): State<Gateway>,
    Path((id, number)): Path<(i64, i64)>,
) -> Answer<Recipient> {
    Ok(Json(gateway.outbox()?.drop_post(id, number).await?))
}

/// Try some recipients again
#[utoipa::path(post, path = "/v1/jobs/{id}/retry", request_body = Retry, responses(Changed))]
pub(super) async fn retry(
    State(gateway): State<Gateway>,
    Path(id): Path<i64>,
    JsonBody(Retry { states }): JsonBody<Retry>,
) -> Answer<JobView> {
    Ok(Json(gateway.outbox()?.retry(id, &states).await?))
}

/// Replace a job's token
#[utoipa::path(post, path = "/v1/jobs/{id}/token", request_body = NewToken, responses(Changed))]
pub(super) async fn replace_token(
    State(gateway): State<Gateway>,
    Path(id): Path<i64>,
    JsonBody(NewToken { token, bot }): JsonBody<NewToken>,
) -> Answer<JobView> {
    let mut order = Order::default();
    (order.token, order.bot) = (token, bot);
    order.platform = Some(gateway.outbox()?.show(id).await?.platform);
    gateway.routes.fill_in(&mut order).map_err(invalid)?;
    let token = order.token.ok_or_else(|| invalid("give a token, or the name of a bot"))?;
    Ok(Json(gateway.outbox()?.replace_token(id, &token).await?))
}

/// Start a job that edits the copies already sent
#[utoipa::path(post, path = "/v1/jobs/{id}/edit-sent", request_body = Correction, responses(Changed))]
pub(super) async fn edit_sent(
    State(gateway): State<Gateway>,
    Path(id): Path<i64>,
    JsonBody(correction): JsonBody<Correction>,
) -> Answer<JobView> {
    Ok(Json(gateway.outbox()?.edit_sent(id, correction).await?))
}

/// Start a job that deletes the copies already sent
#[utoipa::path(post, path = "/v1/jobs/{id}/delete-sent", responses(Changed))]
pub(super) async fn delete_sent(
    State(gateway): State<Gateway>,
    Path(id): Path<i64>,
) -> Answer<JobView> {
    Ok(Json(gateway.outbox()?.delete_sent(id).await?))
}
