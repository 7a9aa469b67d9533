//! The outbox over HTTP: its jobs, and the audiences that they go to.

mod audiences;
mod changing;
mod making;
mod reading;
mod tokens;
mod upload;

use std::sync::Arc;

use axum::middleware::from_fn_with_state;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use botpace_outbox::Error;
use http::StatusCode;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityRequirement, SecurityScheme};
use utoipa::{OpenApi, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

pub(crate) use self::audiences::Audiences;
pub(crate) use self::changing::{NewToken, Retry};
pub(crate) use self::reading::{Jobs, Recipients, Slots};
use super::requests::{JsonBody, parse_json, refuse_undescribed};
use crate::gateway::Gateway;

#[derive(OpenApi)]
#[openapi(
    info(title = "botpace jobs", description = "Broadcasts, scheduled posts and queued calls."),
    components(schemas(Failure, botpace_outbox::Format, botpace_outbox::Survey))
)]
struct Description;

pub(crate) fn router(gateway: Gateway) -> Router {
    let (router, mut description) = OpenApiRouter::with_openapi(Description::openapi())
        .routes(routes!(reading::list, making::submit))
        .routes(routes!(reading::show, changing::correct))
        .routes(routes!(reading::recipients))
        .routes(routes!(reading::slots))
        .routes(routes!(reading::upcoming))
        .routes(routes!(reading::explanation))
        .routes(routes!(reading::export))
        .routes(routes!(reading::preview))
        .routes(routes!(tokens::check))
        .routes(routes!(changing::pause))
        .routes(routes!(changing::resume))
        .routes(routes!(changing::cancel))
        .routes(routes!(changing::retry))
        .routes(routes!(changing::replace_token))
        .routes(routes!(changing::edit_sent))
        .routes(routes!(changing::delete_sent))
        .routes(routes!(changing::move_post, changing::drop_post))
        .routes(routes!(audiences::list))
        .routes(routes!(audiences::count, audiences::forget_all))
        .routes(routes!(audiences::import))
        .routes(routes!(audiences::export))
        .routes(routes!(audiences::show_chat, audiences::forget_chat))
        .routes(routes!(audiences::opt_out))
        .routes(routes!(audiences::opt_in))
        .split_for_parts();
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    description.components.get_or_insert_default().add_security_scheme("admin_token", bearer);
    let optional =
        [SecurityRequirement::default(), SecurityRequirement::new("admin_token", [""; 0])];
    description.security = Some(optional.into());
    let parameters =
        from_fn_with_state(Arc::new(serde_json::json!(description)), refuse_undescribed);
    let description = Json(description);
    router
        .route_layer(parameters)
        .route("/openapi.json", get(async || description))
        .with_state(gateway)
}

/// Why a request was not carried out.
#[derive(Serialize, Deserialize, ToSchema)]
struct Failure {
    error: String,
}

/// An outbox's error, as a response.
struct Problem(Error);

type Answer<T> = Result<Json<T>, Problem>;

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let status = match self.0 {
            Error::Invalid(_) => StatusCode::BAD_REQUEST,
            Error::NoSuchJob(_) | Error::NotFound(_) => StatusCode::NOT_FOUND,
            Error::Conflict(_) | Error::Damaged(_) => StatusCode::CONFLICT,
            Error::KeyReused => StatusCode::UNPROCESSABLE_ENTITY,
            Error::Full(_) => StatusCode::TOO_MANY_REQUESTS,
            _ => StatusCode::SERVICE_UNAVAILABLE,
        };
        (status, Json(Failure { error: self.0.to_string() })).into_response()
    }
}

fn invalid(cause: impl ToString) -> Problem {
    Problem(Error::Invalid(cause.to_string()))
}

fn parse<T: DeserializeOwned>(json: &[u8]) -> Result<T, Problem> {
    parse_json(json).map_err(invalid)
}
