//! The route that checks a token.

use axum::Json;
use axum::extract::State;

use super::{Answer, Failure, JsonBody, invalid};
use crate::gateway::{Gateway, TokenAnswer, TokenQuestion};

/// Check a token with its platform
#[utoipa::path(
    post, path = "/v1/tokens/check", request_body = TokenQuestion, operation_id = "check_token",
    responses((status = OK, body = TokenAnswer), (status = "4XX", body = Failure))
)]
pub(super) async fn check(
    State(gateway): State<Gateway>,
    JsonBody(question): JsonBody<TokenQuestion>,
) -> Answer<TokenAnswer> {
    gateway.check_token(question).await.map(Json).map_err(invalid)
}
