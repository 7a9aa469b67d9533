use std::fs::File;
use std::path::Path;

use axum::Json;
use axum::body::Body;
use axum::extract::{Query, Request, State};
use axum::response::{IntoResponse, Response};
use botpace_outbox::{Error, Order, Repeat, Submission, Submitted};
use botpace_profile::Span;
use http::StatusCode;
use http::header::{CONTENT_TYPE, LOCATION};
use multer::{Constraints, Field, Multipart, SizeLimit};
use serde::Deserialize;
use tokio::io::AsyncWriteExt;
use utoipa::{IntoParams, ToSchema};

use super::{Failure, Problem, invalid, parse};
use crate::gateway::Gateway;

const LARGEST_ORDER: u64 = 8 << 20;
const LARGEST_PART: u64 = 2 << 30;
const LARGEST_FORM: u64 = 16 << 30;
const MOST_FILES: usize = 1_000;

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct SubmitQuery {
    /// Store nothing, and answer with a `Survey`. It needs no token.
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
    /// CSV, TSV, xlsx, JSON Lines or a bare list.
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
    let (head, body) = request.into_parts();
    let header =
        |name| Some(String::from_utf8_lossy(head.headers.get(name)?.as_bytes()).into_owned());
    let key = header("idempotency-key").filter(|key| !key.is_empty()).map(Repeat::ByKey);
    let repeat = key.or(how.unless_sent_within.map(|Span(within)| Repeat::ByContent(within)));
    let mut submission = Submission::default();
    match header(CONTENT_TYPE.as_str()).and_then(|kind| multer::parse_boundary(kind).ok()) {
        Some(boundary) => submission = read_form(body, boundary, &gateway.spool_dir).await?,
        None => {
            let json = axum::body::to_bytes(body, LARGEST_ORDER as usize).await;
            let too_large = |_| {
                invalid(
                    "a job in JSON takes at most 8 MiB: send a longer list as a file, in a form",
                )
            };
            submission.order = parse(&json.map_err(too_large)?)?;
        }
    }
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

async fn read_form(body: Body, boundary: String, dir: &Path) -> Result<Submission, Problem> {
    let sizes = SizeLimit::new().whole_stream(LARGEST_FORM).per_field(LARGEST_PART);
    let constraints = Constraints::new().size_limit(sizes.for_field("job", LARGEST_ORDER));
    let mut parts = Multipart::with_constraints(body.into_data_stream(), boundary, constraints);
    let (mut submission, mut order) = (Submission::default(), None);
    while let Some(part) = parts.next_field().await.map_err(invalid)? {
        match (part.name(), part.file_name().map(str::to_owned)) {
            (Some("job"), _) if order.is_none() => {
                order = Some(parse(&part.bytes().await.map_err(invalid)?)?);
            }
            (Some("recipients"), _) if submission.list.is_none() => {
                submission.list = Some(spool(part, dir).await?);
            }
            (Some("file"), Some(name)) if part.index() < MOST_FILES + 2 => {
                submission.files.insert(name, spool(part, dir).await?);
            }
            _ => {
                return Err(invalid(format!(
                    "a form has one `job`, one `recipients`, and up to {MOST_FILES} `file`s with names"
                )));
            }
        }
    }
    submission.order = order.ok_or_else(|| invalid("the form has no `job`"))?;
    Ok(submission)
}

/// The file has no name, so that not even a crash leaves it behind.
async fn spool(mut part: Field<'_>, dir: &Path) -> Result<File, Problem> {
    let mut file = tokio::fs::File::from_std(tempfile::tempfile_in(dir).map_err(Error::from)?);
    while let Some(chunk) = part.chunk().await.map_err(invalid)? {
        file.write_all(&chunk).await.map_err(Error::from)?;
    }
    file.flush().await.map_err(Error::from)?;
    Ok(file.into_std().await)
}
