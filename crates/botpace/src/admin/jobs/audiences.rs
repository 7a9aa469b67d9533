//! `/v1/audiences`: the chats that each bot is known to have.

use axum::Json;
use axum::extract::{FromRequestParts, Path, Query, Request, State};
use axum::response::Response;
use botpace_outbox::list::ListOptions;
use botpace_outbox::{AudienceId, AudienceView, Imported, MemberView};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::reading::{Export, download};
use super::{Answer, Failure, Problem, invalid, upload};
use crate::gateway::Gateway;

#[derive(Serialize, Deserialize, ToSchema)]
pub(crate) struct Audiences {
    pub(crate) audiences: Vec<AudienceView>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub(super) struct Bot {
    /// The bot's id, or its name in the config.
    bot: String,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub(super) struct Chat {
    /// The chat's id.
    chat: String,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Platform {
    /// The default is the bot's, or else `telegram`.
    platform: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Where {
    /// Only the chats that meet this condition, such as `language == "uk"`.
    r#where: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct ListQuery {
    /// The list's column of ids, by name or number.
    id_column: Option<String>,
    /// The list's encoding. The default is UTF-8.
    encoding: Option<String>,
}

#[derive(ToSchema)]
#[allow(dead_code, reason = "it only describes the API")]
struct ListForm {
    /// CSV, TSV, xlsx, JSON or a bare list.
    #[schema(content_media_type = "application/octet-stream")]
    recipients: String,
}

/// The audience that a request's path and query name.
pub(super) struct Named(AudienceId);

impl FromRequestParts<Gateway> for Named {
    type Rejection = Problem;

    async fn from_request_parts(
        head: &mut http::request::Parts,
        gateway: &Gateway,
    ) -> Result<Self, Problem> {
        let Path(Bot { bot }) = Path::from_request_parts(head, gateway).await.map_err(invalid)?;
        let Query(Platform { platform }) = Query::try_from_uri(&head.uri).map_err(invalid)?;
        gateway.routes.audience_id(&bot, platform.as_deref()).map(Self).map_err(invalid)
    }
}

/// List the audiences
#[utoipa::path(get, path = "/v1/audiences", operation_id = "list_audiences", responses((status = OK, body = Audiences)))]
pub(super) async fn list(State(gateway): State<Gateway>) -> Answer<Audiences> {
    Ok(Json(Audiences { audiences: gateway.outbox()?.audiences().await? }))
}

/// Count an audience
#[utoipa::path(
    get, path = "/v1/audiences/{bot}", params(Bot, Platform, Where),
    responses((status = OK, body = AudienceView), (status = "4XX", body = Failure))
)]
pub(super) async fn count(
    State(gateway): State<Gateway>,
    Named(id): Named,
    Query(which): Query<Where>,
) -> Answer<AudienceView> {
    Ok(Json(gateway.outbox()?.audience(&id, which.r#where.as_deref()).await?))
}

/// Forget a whole audience
#[utoipa::path(
    delete, path = "/v1/audiences/{bot}", params(Bot, Platform),
    responses((status = OK, description = "What it was.", body = AudienceView), (status = "4XX", body = Failure))
)]
pub(super) async fn forget_all(
    State(gateway): State<Gateway>,
    Named(id): Named,
    Query(which): Query<Where>,
) -> Answer<AudienceView> {
    if which.r#where.is_some() {
        return Err(invalid("this forgets the whole audience, and takes no `where`"));
    }
    Ok(Json(gateway.outbox()?.forget_audience(&id).await?))
}

/// Add a list to an audience
#[utoipa::path(
    post, path = "/v1/audiences/{bot}/import", params(Bot, Platform, ListQuery),
    request_body(content = ListForm, content_type = "multipart/form-data"),
    responses((status = OK, body = Imported), (status = "4XX", body = Failure))
)]
pub(super) async fn import(
    State(gateway): State<Gateway>,
    Named(id): Named,
    Query(ListQuery { id_column, encoding }): Query<ListQuery>,
    request: Request,
) -> Answer<Imported> {
    let (list, mut options) =
        (upload::read_list(request, &gateway.spool_dir).await?, ListOptions::default());
    (options.id_column, options.encoding) = (id_column, encoding);
    Ok(Json(gateway.outbox()?.import_audience(&id, list, options).await?))
}

/// Download an audience
#[utoipa::path(
    get, path = "/v1/audiences/{bot}/export", operation_id = "export_audience", params(Bot, Platform, Where, Export),
    responses(
        (status = OK, content((String = "text/csv"), (Vec<Object> = "application/json"))),
        (status = "4XX", body = Failure),
    )
)]
pub(super) async fn export(
    State(gateway): State<Gateway>,
    Named(id): Named,
    Query(which): Query<Where>,
    Query(Export { format }): Query<Export>,
) -> Result<Response, Problem> {
    let format = format.unwrap_or_default();
    let rows = gateway.outbox()?.export_audience(&id, which.r#where.as_deref(), format).await?;
    Ok(download(&format!("audience-{}", id.bot), format, rows))
}

/// Show what is kept of one chat
#[utoipa::path(
    get, path = "/v1/audiences/{bot}/chats/{chat}", params(Bot, Chat, Platform),
    responses((status = OK, body = MemberView), (status = "4XX", body = Failure))
)]
pub(super) async fn show_chat(
    State(gateway): State<Gateway>,
    Named(id): Named,
    Path(Chat { chat }): Path<Chat>,
) -> Answer<MemberView> {
    Ok(Json(gateway.outbox()?.member(&id, &chat).await?))
}

/// Forget one chat
#[utoipa::path(
    delete, path = "/v1/audiences/{bot}/chats/{chat}", params(Bot, Chat, Platform),
    responses((status = OK, body = AudienceView), (status = "4XX", body = Failure))
)]
pub(super) async fn forget_chat(
    State(gateway): State<Gateway>,
    Named(id): Named,
    Path(Chat { chat }): Path<Chat>,
) -> Answer<AudienceView> {
    Ok(Json(gateway.outbox()?.forget_member(&id, &chat).await?))
}

/// Have the bot's jobs leave a chat out
#[utoipa::path(
    post, path = "/v1/audiences/{bot}/chats/{chat}/opt-out", params(Bot, Chat, Platform),
    responses((status = OK, body = MemberView), (status = "4XX", body = Failure))
)]
pub(super) async fn opt_out(
    State(gateway): State<Gateway>,
    Named(id): Named,
    Path(Chat { chat }): Path<Chat>,
) -> Answer<MemberView> {
    Ok(Json(gateway.outbox()?.set_opted_out(&id, &chat, true).await?))
}

/// Make a chat active again
#[utoipa::path(
    post, path = "/v1/audiences/{bot}/chats/{chat}/opt-in", params(Bot, Chat, Platform),
    responses((status = OK, body = MemberView), (status = "4XX", body = Failure))
)]
pub(super) async fn opt_in(
    State(gateway): State<Gateway>,
    Named(id): Named,
    Path(Chat { chat }): Path<Chat>,
) -> Answer<MemberView> {
    Ok(Json(gateway.outbox()?.set_opted_out(&id, &chat, false).await?))
}
