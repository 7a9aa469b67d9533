//! `/v1/history`: the calls and the traffic that are kept on disk.

use axum::extract::{Query, State};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use botpace_core::Time;
use botpace_profile::{Span, no_such};
use http::StatusCode;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::admin::AdminState;
use crate::admin::responses::failure;
use crate::history::{Filter, Reader};

pub(crate) const OUTCOMES: [&str; 7] =
    ["slow", "refused", "rate_limited", "failed", "unknown", "not_sent", "abandoned"];
const USUAL_PAGE: u32 = 100;
const LARGEST_PAGE: u32 = 10_000;
const LOG_PAGE: u32 = 500;

/// A search, as a query writes it.
#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Search {
    pub(crate) bot: Option<String>,
    pub(crate) chat: Option<String>,
    /// With commas between several.
    pub(crate) outcome: Option<String>,
    pub(crate) held_by: Option<String>,
    /// In RFC 3339, or as a span before now, such as `2h`.
    pub(crate) since: Option<String>,
    pub(crate) until: Option<String>,
    pub(crate) before: Option<i64>,
    pub(crate) limit: Option<u32>,
}

pub(super) fn router() -> Router<AdminState> {
    let calls = async |state, Query(search)| {
        answer(state, search, |it, filter, limit| it.calls(filter, limit)).await
    };
    let traffic = async |state, Query(search): Query<Search>| {
        if search.chat.is_some() || search.outcome.is_some() || search.held_by.is_some() {
            return failure(
                StatusCode::BAD_REQUEST,
                "traffic can be filtered only by bot and by time",
            );
        }
        answer(state, search, |it, filter, _| it.traffic(filter)).await
    };
    let bots = async |state, Query(search)| {
        answer(state, search, |it, filter, limit| {
            Ok(json!({ "bots": it.bots(filter.bot.as_deref(), limit)? }))
        })
        .await
    };
    let log = async |state, Query(search): Query<Search>| {
        let search = Search { limit: search.limit.or(Some(LOG_PAGE)), ..search };
        answer(state, search, |it, filter, limit| it.calls(filter, limit)).await
    };
    Router::new()
        .route("/v1/history/calls", get(calls))
        .route("/v1/history/traffic", get(traffic))
        .route("/v1/history/bots", get(bots))
        .route("/v1/log", get(log))
}

async fn answer<T: Serialize + Send + 'static>(
    State(state): State<AdminState>,
    search: Search,
    read: fn(&Reader<'_>, &Filter, u32) -> rusqlite::Result<T>,
) -> Response {
    let (filter, limit) = match search.to_filter(state.engine.now()) {
        Ok(filter) => (filter, search.page_size()),
        Err(cause) => return failure(StatusCode::BAD_REQUEST, &cause),
    };
    match state.history.read(move |reader| read(reader, &filter, limit)).await {
        Ok(found) => Json(found).into_response(),
        Err(error) => failure(StatusCode::SERVICE_UNAVAILABLE, &format!("{error:#}")),
    }
}

impl Search {
    pub(crate) fn to_filter(&self, now: Time) -> Result<Filter, String> {
        let given = |text: &Option<String>| {
            text.as_deref().map(str::trim).filter(|it| !it.is_empty()).map(str::to_owned)
        };
        let time = |text: Option<String>| text.map(|text| moment(&text, now)).transpose();
        let outcomes = self
            .outcome
            .iter()
            .flat_map(|names| names.split(','))
            .map(|name| name.trim().to_lowercase().replace(['-', ' '], "_"));
        let outcomes: Vec<_> = outcomes.filter(|name| !name.is_empty()).collect();
        if let Some(name) = outcomes.iter().find(|name| !OUTCOMES.contains(&name.as_str())) {
            return Err(no_such("outcome", name, OUTCOMES));
        }
        let (since, until) = (time(given(&self.since))?, time(given(&self.until))?);
        if since.zip(until).is_some_and(|(since, until)| until < since) {
            return Err("the end of the time to search is before its start".to_owned());
        }
        let (bot, chat, held_by) = (given(&self.bot), given(&self.chat), given(&self.held_by));
        Ok(Filter { bot, chat, outcomes, held_by, since, until, before: self.before })
    }

    pub(crate) fn page_size(&self) -> u32 {
        self.limit.unwrap_or(USUAL_PAGE).min(LARGEST_PAGE)
    }
}

fn moment(text: &str, now: Time) -> Result<Timestamp, String> {
    let ago = |Span(span)| Timestamp::from_nanosecond((now - span).as_nanos().into()).ok();
    let read = text.parse().ok().or_else(|| ago(text.parse().ok()?));
    read.ok_or_else(|| {
        "write a time as 2027-01-15T09:00:00Z, or as a span before now, such as 2h".to_owned()
    })
}
