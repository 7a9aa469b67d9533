use std::time::Duration;

use axum::Json;
use axum::body::Body;
use axum::extract::{Path, Query, State};
use axum::response::{IntoResponse, Response};
use botpace_outbox::{
    Correction, Error, Explanation, Format, JobView, Preview, Recipient, Slot, UpcomingPost,
};
use bytes::Bytes;
use futures_util::stream::BoxStream;
use http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::{Answer, Failure, JsonBody, Problem, invalid};
use crate::gateway::Gateway;

const USUAL_PAGE: usize = 100;
const LARGEST_PAGE: usize = 10_000;
const SEARCHED_AT_ONCE: usize = 500;
const UPCOMING: usize = 20;
/// How far back `lost=true` looks.
const RECENTLY: Duration = Duration::from_secs(24 * 60 * 60);

#[derive(Serialize, Deserialize, ToSchema)]
pub(crate) struct Jobs {
    pub(crate) jobs: Vec<JobView>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub(crate) struct Recipients {
    pub(crate) recipients: Vec<Recipient>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub(crate) struct Slots {
    pub(crate) slots: Vec<Slot>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Upcoming {
    slots: Vec<UpcomingPost>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct WhichPosts {
    /// Only those up to this time, in RFC 3339.
    until: Option<String>,
    /// Also those of paused jobs.
    paused: Option<bool>,
    /// The most to give: 20 by default, and up to 10,000.
    limit: Option<usize>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Page {
    /// The most to give: 100 by default, and up to 10,000.
    limit: Option<usize>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct WhichJobs {
    /// Only those with a lower id, for the next page.
    before: Option<i64>,
    /// Only those that have not finished.
    unfinished: Option<bool>,
    /// Only the queues that have lost a call in the last 24 hours.
    lost: Option<bool>,
    /// Only the runs, edits and deletions of this job.
    parent: Option<i64>,
    /// Only those that have this text in their name or their bot's.
    search: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct WhichRecipients {
    /// Only those in these states, with commas between them.
    state: Option<String>,
    /// Add the text of each queued call that has not been sent.
    text: Option<bool>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct After {
    /// Only those with a greater number, for the next page.
    after: Option<i64>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Export {
    /// `csv` by default.
    pub(super) format: Option<Format>,
}

/// List jobs, newest first
#[utoipa::path(get, path = "/v1/jobs", params(WhichJobs, Page), responses((status = OK, body = Jobs)))]
pub(super) async fn list(
    State(gateway): State<Gateway>,
    Query(WhichJobs { before, unfinished, lost, parent, search }): Query<WhichJobs>,
    Query(page): Query<Page>,
) -> Answer<Jobs> {
    let (outbox, before, unfinished) =
        (gateway.outbox()?, before.unwrap_or(i64::MAX), unfinished == Some(true));
    let search = search.map(|it| it.trim().to_lowercase());
    let fits = |job: &JobView| {
        let mut names = [&job.name, &job.bot].into_iter().chain(&job.bot_name);
        parent.is_none_or(|it| job.parent == Some(it))
            && search
                .as_ref()
                .is_none_or(|search| names.any(|it| it.to_lowercase().contains(search)))
    };
    let mut jobs = Vec::new();
    if lost == Some(true) {
        jobs = outbox.queues_with_losses(RECENTLY).await?;
        jobs.retain(|job| {
            job.id < before && !(unfinished && job.finished_at.is_some()) && fits(job)
        });
    } else if parent.is_none() && search.is_none() {
        jobs = outbox.list(before, unfinished, page.size()).await?;
    } else {
        // A job is younger than its parent.
        let mut before = before;
        while jobs.len() < page.size() && before > parent.unwrap_or(0) {
            let batch = outbox.list(before, unfinished, SEARCHED_AT_ONCE).await?;
            before = batch.last().map_or(0, |job| job.id);
            jobs.extend(batch.into_iter().filter(fits));
        }
    }
    jobs.truncate(page.size());
    Ok(Json(Jobs { jobs }))
}

/// Show a job
#[utoipa::path(get, path = "/v1/jobs/{id}", responses((status = OK, body = JobView), (status = "4XX", body = Failure)))]
pub(super) async fn show(State(gateway): State<Gateway>, Path(id): Path<i64>) -> Answer<JobView> {
    Ok(Json(gateway.outbox()?.show(id).await?))
}

/// List a job's recipients
#[utoipa::path(
    get, path = "/v1/jobs/{id}/recipients", params(WhichRecipients, After, Page),
    responses((status = OK, body = Recipients), (status = "4XX", body = Failure))
)]
pub(super) async fn recipients(
    State(gateway): State<Gateway>,
    Path(id): Path<i64>,
    Query(which): Query<WhichRecipients>,
    Query(After { after }): Query<After>,
    Query(page): Query<Page>,
) -> Answer<Recipients> {
    let (outbox, states, after) = (gateway.outbox()?, which.states()?, after.unwrap_or(0));
    let recipients = match which.text {
        Some(true) => outbox.recipients_with_text(id, &states, after, page.size()).await?,
        _ => outbox.recipients(id, &states, after, page.size()).await?,
    };
    Ok(Json(Recipients { recipients }))
}

/// Show when a job's next posts are due
#[utoipa::path(get, path = "/v1/jobs/{id}/slots", params(Page), responses((status = OK, body = Slots), (status = "4XX", body = Failure)))]
pub(super) async fn slots(
    State(gateway): State<Gateway>,
    Path(id): Path<i64>,
    Query(page): Query<Page>,
) -> Answer<Slots> {
    Ok(Json(Slots { slots: gateway.outbox()?.slots(id, page.size()).await? }))
}

/// Show the next posts of all jobs
#[utoipa::path(get, path = "/v1/slots", params(WhichPosts), responses((status = OK, body = Upcoming), (status = "4XX", body = Failure)))]
pub(super) async fn upcoming(
    State(gateway): State<Gateway>,
    Query(WhichPosts { until, paused, limit }): Query<WhichPosts>,
) -> Answer<Upcoming> {
    let until = until
        .map(|it| it.parse())
        .transpose()
        .map_err(|_| invalid("write `until` as 2027-01-15T09:00:00Z"))?;
    let (until, limit) =
        (until.unwrap_or(Timestamp::MAX), limit.unwrap_or(UPCOMING).min(LARGEST_PAGE));
    Ok(Json(Upcoming {
        slots: gateway.outbox()?.upcoming(until, paused == Some(true), limit).await?,
    }))
}

/// Show a job's message for its first recipient, as a correction would make it
#[utoipa::path(
    post, path = "/v1/jobs/{id}/preview", request_body = Correction,
    responses((status = OK, body = Preview), (status = "4XX", body = Failure))
)]
pub(super) async fn preview(
    State(gateway): State<Gateway>,
    Path(id): Path<i64>,
    JsonBody(correction): JsonBody<Correction>,
) -> Answer<Preview> {
    Ok(Json(gateway.outbox()?.preview(id, &correction).await?))
}

/// Say why a job has taken as long as it has
#[utoipa::path(get, path = "/v1/jobs/{id}/explanation", responses((status = OK, body = Explanation), (status = "4XX", body = Failure)))]
pub(super) async fn explanation(
    State(gateway): State<Gateway>,
    Path(id): Path<i64>,
) -> Answer<Explanation> {
    Ok(Json(gateway.outbox()?.explain(id).await?))
}

/// Download a job's results
#[utoipa::path(
    get, path = "/v1/jobs/{id}/export", params(WhichRecipients, Export),
    responses(
        (status = OK, content((String = "text/csv"), (Vec<Recipient> = "application/json"))),
        (status = "4XX", body = Failure),
    )
)]
pub(super) async fn export(
    State(gateway): State<Gateway>,
    Path(id): Path<i64>,
    Query(which): Query<WhichRecipients>,
    Query(Export { format }): Query<Export>,
) -> Result<Response, Problem> {
    let format = format.unwrap_or_default();
    let (outbox, states) = (gateway.outbox()?, which.states()?);
    let rows = match which.text {
        Some(true) => outbox.export_with_text(id, &states, format).await?,
        _ => outbox.export(id, &states, format).await?,
    };
    Ok(download(&format!("job-{id}"), format, rows))
}

pub(super) fn download(
    name: &str,
    format: Format,
    rows: BoxStream<'static, Result<Bytes, Error>>,
) -> Response {
    let (kind, ending) = match format {
        Format::Json => ("application/json", "json"),
        _ => ("text/csv; charset=utf-8", "csv"),
    };
    let name = format!("attachment; filename=\"{name}.{ending}\"");
    ([(CONTENT_TYPE, kind.to_owned()), (CONTENT_DISPOSITION, name)], Body::from_stream(rows))
        .into_response()
}

impl Page {
    fn size(&self) -> usize {
        self.limit.unwrap_or(USUAL_PAGE).min(LARGEST_PAGE)
    }
}

impl WhichRecipients {
    fn states(&self) -> Result<Vec<botpace_outbox::State>, Problem> {
        let names =
            self.state.iter().flat_map(|names| names.split(',')).filter(|it| !it.is_empty());
        names
            .map(|name| serde_json::from_value(name.trim().to_lowercase().into()).map_err(invalid))
            .collect()
    }
}
