use std::time::Duration;

use axum::Json;
use axum::body::Body;
use axum::extract::{Path, Query, State};
use axum::response::{IntoResponse, Response};
use botpace_outbox::{Error, Explanation, Format, JobState, JobView, Kind, Recipient, Slot};
use bytes::Bytes;
use futures_util::stream::BoxStream;
use http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::{Answer, Failure, Problem, invalid};
use crate::admin::timestamp;
use crate::gateway::Gateway;

const USUAL_PAGE: usize = 100;
const LARGEST_PAGE: usize = 10_000;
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
    slots: Vec<JobSlot>,
}

#[derive(Serialize, ToSchema)]
struct JobSlot {
    job: i64,
    name: String,
    #[serde(flatten)]
    slot: Slot,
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
    Query(WhichJobs { before, unfinished, lost }): Query<WhichJobs>,
    Query(page): Query<Page>,
) -> Answer<Jobs> {
    let (outbox, before, unfinished) =
        (gateway.outbox()?, before.unwrap_or(i64::MAX), unfinished == Some(true));
    if lost != Some(true) {
        return Ok(Json(Jobs { jobs: outbox.list(before, unfinished, page.size()).await? }));
    }
    let mut jobs = outbox.queues_with_losses(RECENTLY).await?;
    jobs.retain(|job| job.id < before && !(unfinished && job.finished_at.is_some()));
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

/// Show the next slots of all jobs
#[utoipa::path(get, path = "/v1/slots", responses((status = OK, body = Upcoming)))]
pub(super) async fn upcoming(State(gateway): State<Gateway>) -> Answer<Upcoming> {
    let (outbox, now, mut slots) = (gateway.outbox()?, timestamp(gateway.pacer.now()), Vec::new());
    let mut jobs = outbox.list(i64::MAX, true, LARGEST_PAGE).await?;
    jobs.retain(|job| job.state != JobState::Paused && job.kind != Kind::Queue);
    jobs.sort_by(|a, b| a.starts_at.cmp(&b.starts_at));
    for job in jobs.into_iter().take(USUAL_PAGE) {
        let mut own = outbox.slots(job.id, UPCOMING).await?;
        // A broadcast's recipients share one slot.
        own.retain(|slot| slot.at > now);
        own.dedup_by(|a, b| a.at == b.at && a.text == b.text);
        slots.extend(own.into_iter().map(|slot| JobSlot {
            job: job.id,
            name: job.name.clone(),
            slot,
        }));
    }
    slots.sort_by(|a, b| a.slot.at.cmp(&b.slot.at));
    slots.truncate(UPCOMING);
    Ok(Json(Upcoming { slots }))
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
