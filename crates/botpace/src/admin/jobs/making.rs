use axum::Json;
use axum::extract::{Query, Request, State};
use axum::response::{IntoResponse, Response};
use botpace_outbox::{Order, Repeat, Submission, Submitted};
use botpace_profile::Span;
use http::StatusCode;
use http::header::LOCATION;
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};

use super::{Failure, Problem, invalid, upload};
use crate::gateway::Gateway;

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct SubmitQuery {
    /// Store nothing, and answer with a `Survey`. Only an audience needs a token.
    dry_run: Option<bool>,
    /// With no `Idempotency-Key`: it is a repeat if just the same job is unfinished, or finished
    /// within this time, such as `12h`.
    #[param(value_type = Option<String>)]
    unless_sent_within: Option<Span>,
}

#[derive(ToSchema)]
#[allow(dead_code, reason = "it only describes the API")]
struct OrderForm {
    job: Order,
    /// CSV, TSV, xlsx, JSON or a bare list.
    #[schema(content_media_type = "application/octet-stream")]
    recipients: Option<String>,
    /// The files that `media` names, each under that file name.
    file: Option<Vec<String>>,
}

/// Make a job
#[utoipa::path(
    post, path = "/v1/jobs",
    params(SubmitQuery, ("Idempotency-Key" = Option<String>, Header, description = "A repeat with this key makes no second job.")),
    request_body(content((Order = "application/json"), (OrderForm = "multipart/form-data"))),
    responses(
        (status = CREATED, description = "The job is on disk.", body = Submitted),
        (status = OK, description = "The job that this repeats or, for a dry run, a `Survey`.", body = Submitted),
        (status = "4XX", description = "Nothing was stored or sent.", body = Failure),
        (status = SERVICE_UNAVAILABLE, description = "The storage has failed.", body = Failure),
    )
)]
pub(super) async fn submit(
    State(gateway): State<Gateway>,
    Query(how): Query<SubmitQuery>,
    request: Request,
) -> Result<Response, Problem> {
    let key = request.headers().get("idempotency-key").filter(|key| !key.is_empty());
    let key = key.map(|key| Repeat::ByKey(String::from_utf8_lossy(key.as_bytes()).into_owned()));
    let repeat = key.or(how.unless_sent_within.map(|Span(within)| Repeat::ByContent(within)));
    let (order, attachments) = upload::read(request, &gateway.spool_dir).await?;
    let mut submission = Submission::default();
    (submission.order, submission.list, submission.files) =
        (order, attachments.list, attachments.files);
    submission.repeat = repeat.unwrap_or_default();
    gateway.routes.fill_in(&mut submission.order).map_err(invalid)?;
    if how.dry_run == Some(true) {
        return Ok(Json(gateway.outbox()?.survey(submission).await?).into_response());
    }
    let submitted = gateway.outbox()?.submit(submission).await?;
    let status = if submitted.survey.is_some() { StatusCode::CREATED } else { StatusCode::OK };
    Ok((status, [(LOCATION, format!("/v1/jobs/{}", submitted.job.id))], Json(submitted))
        .into_response())
}
