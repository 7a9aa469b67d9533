//! The alert webhook: `POST /alerts/[platform/][option/]...?chat=…`. It writes a message from
//! Alertmanager's or Grafana's JSON, and queues it.

use std::sync::Arc;

use botpace_outbox::{AlertTemplate, Alerts};
use botpace_profile::{Draft, Post, PostAction, Profile};
use botpace_tower::{Relay, refused};
use bytes::Bytes;
use http::header::{AUTHORIZATION, CONTENT_TYPE};
use http::request::Parts;
use http::{Method, Response, StatusCode};
use http_body_util::{BodyExt, Limited};
use serde_json::{Map, Value};

use super::routing::{BotRoute, Routing};
use super::url::{CallOptions, first_segment, split_options};
use super::{Gateway, Routes, queue};
use crate::config::UrlOption;
use crate::net::listener::Inbound;

const SEGMENT: &str = "alerts";
/// Room for some ten thousand alerts, which is more than one message can show.
const LARGEST_BODY: usize = 8 << 20;
const DEFAULT_TEMPLATE: &str = "default";
/// A parameter such as `field.message_thread_id` adds a field to the call.
const FIELD_PREFIX: &str = "field.";

type Refusal = Box<Response<Bytes>>;

/// What the URL and the headers ask for.
struct Destination {
    route: Arc<BotRoute>,
    choices: CallOptions,
    template: AlertTemplate,
    parameters: Parameters,
}

#[derive(Default)]
struct Parameters {
    token: String,
    chat: String,
    template: Option<String>,
    fields: Map<String, Value>,
}

/// A platform that a config has given the same name comes first.
pub(super) fn is_webhook(routes: &Routes, path: &str) -> bool {
    first_segment(path).0 == SEGMENT && !routes.current().has_platform(SEGMENT)
}

pub(super) async fn respond(gateway: &Gateway, request: Inbound) -> Response<Relay> {
    receive(gateway, request).await.unwrap_or_else(|refusal| {
        // A monitoring tool shows little of an answer, and often nobody reads its log.
        let (status, answer) = (refusal.status().as_u16(), String::from_utf8_lossy(refusal.body()));
        tracing::warn!(status, %answer, "refused a request to the alert webhook");
        refused(*refusal)
    })
}

async fn receive(gateway: &Gateway, request: Inbound) -> Result<Response<Relay>, Refusal> {
    let (head, body) = request.into_parts();
    let destination = Arc::new(Destination::of(&gateway.routes.current(), &head)?);
    let (route, choices) = (&destination.route, destination.choices);
    let error = |status, cause: &str| Box::new(route.sender.profile().error(status, cause));
    let body = Limited::new(body, LARGEST_BODY).collect().await.map_err(|_| {
        let cause = format!("the body broke off, or takes more than {} MiB", LARGEST_BODY >> 20);
        error(StatusCode::PAYLOAD_TOO_LARGE, &cause)
    })?;
    let writer = destination.clone();
    let written = tokio::task::spawn_blocking(move || writer.write(&body.to_bytes())).await;
    let written =
        written.map_err(|why| error(StatusCode::INTERNAL_SERVER_ERROR, &why.to_string()))?;
    let Some(post) = written.map_err(|why| error(StatusCode::BAD_REQUEST, &why))? else {
        let template = destination.parameters.template.as_deref().unwrap_or(DEFAULT_TEMPLATE);
        tracing::warn!(template, "an alert template gave no text, so nothing is sent");
        let mut nothing = Response::new(Bytes::new().into());
        *nothing.status_mut() = StatusCode::NO_CONTENT;
        return Ok(nothing);
    };
    let call = post.head().header(CONTENT_TYPE, "application/json").extension(choices.options);
    let key = head.headers.get_all("idempotency-key").iter();
    let call = key.fold(call, |call, key| call.header("idempotency-key", key)).body(&post.fields);
    let call = call.map_err(|why| error(StatusCode::BAD_REQUEST, &why.to_string()))?;
    let response = match route.sender.receive_json(call) {
        Ok(prepared) => queue::store(gateway.outbox(), route, choices, &prepared).await,
        Err(response) => *response,
    };
    if response.status().is_success() {
        return Ok(response);
    }
    let (head, body) = response.into_parts();
    let body = body.collect().await.map(|it| it.to_bytes()).unwrap_or_default();
    Err(Response::from_parts(head, body).into())
}

impl Destination {
    fn of(routing: &Routing, head: &Parts) -> Result<Self, Refusal> {
        let (platform, path) = routing.platform(first_segment(head.uri.path()).1);
        let profile = platform.profile();
        let bad_request = |cause: String| Box::new(profile.error(StatusCode::BAD_REQUEST, &cause));
        let (options, rest) = split_options(path).map_err(bad_request)?;
        if !rest.trim_matches('/').is_empty() || !matches!(head.method, Method::POST | Method::PUT)
        {
            // The path is not quoted, because it may hold a token.
            let usage = "post alerts to /alerts/[PLATFORM/][OPTION/]?chat=CHAT, with a known platform and options";
            return Err(profile.error(StatusCode::NOT_FOUND, usage).into());
        }
        let parameters = Parameters::of(head, profile).map_err(bad_request)?;
        let send =
            profile.posting().write(PostAction::Send, parameters.draft()).map_err(bad_request)?;
        let bad_token =
            || bad_request(format!("the token does not look like one of {}", profile.name()));
        let (call, ()) = send.head().body(()).map_err(|_| bad_token())?.into_parts();
        send.classify(profile).map_err(bad_request)?;
        let route = routing.route_for(platform, &call)?.clone();

        let templates = &routing.alert_templates;
        let template = match parameters.template.as_deref().unwrap_or(DEFAULT_TEMPLATE) {
            DEFAULT_TEMPLATE => templates.get(DEFAULT_TEMPLATE).cloned().unwrap_or_default(),
            name => {
                let unknown = || {
                    bad_request(
                        "the config has no such template under `alert_templates`".to_owned(),
                    )
                };
                templates.get(name).cloned().ok_or_else(unknown)?
            }
        };
        let choices =
            options.into_iter().chain([UrlOption::Queue]).fold(route.choices, CallOptions::with);
        Ok(Self { route, choices, template, parameters })
    }

    /// An alert must not be lost to a mistake in a template, so the built-in one stands in.
    fn write(&self, body: &[u8]) -> Result<Option<Post>, String> {
        let (alerts, sender, draft) =
            (Alerts::from_json(body)?, &self.route.sender, self.parameters.draft());
        self.template.write(sender, draft, &alerts).or_else(|why| {
            tracing::warn!(
                template = self.parameters.template,
                "the built-in alert template is used instead: {why}"
            );
            AlertTemplate::default().write(sender, draft, &alerts)
        })
    }
}

impl Parameters {
    /// Errors quote no value, since a misplaced token could be any of them.
    fn of(head: &Parts, profile: &Profile) -> Result<Self, String> {
        let (mut given, posting) = (Self::default(), profile.posting());
        let authorization =
            head.headers.get(AUTHORIZATION).and_then(|it| it.to_str().ok()?.trim().split_once(' '));
        let bearer = authorization.filter(|(scheme, _)| !scheme.eq_ignore_ascii_case("basic"));
        given.token = bearer.map(|(_, token)| token.trim().to_owned()).unwrap_or_default();
        for (name, value) in form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes())
        {
            let value = value.trim().to_owned();
            match (&*name, name.strip_prefix(FIELD_PREFIX)) {
                ("chat" | "chat_id", _) if !given.chat.is_empty() => {
                    return Err(
                        "name one chat, and use another webhook for each further one".to_owned()
                    );
                }
                ("chat" | "chat_id", _) => given.chat = value,
                ("token", _) => given.token = value,
                ("template", _) => given.template = Some(value),
                (_, Some(field)) if posting.paid().is_some_and(|paid| paid.field == field) => {
                    return Err("an alert is never sent at a paid rate".to_owned());
                }
                (_, Some(field)) => _ = given.fields.insert(field.to_owned(), field_value(value)),
                _ => {
                    return Err(
                        "the query takes only `chat`, `token`, `template` and `field.NAME`"
                            .to_owned(),
                    );
                }
            }
        }
        if given.token.is_empty() || !given.token.chars().all(|c| c.is_ascii_graphic()) {
            return Err("give the bot's token as `Authorization: Bearer TOKEN`, or as `token=` in the query".to_owned());
        }
        let example = posting.example_address();
        let no_chat = |_| {
            format!(
                "`chat` is missing, or is no recipient on {}: write `?chat={example}`",
                profile.name()
            )
        };
        posting.check_address(&given.chat).map_err(no_chat)?;
        Ok(given)
    }

    fn draft(&self) -> Draft<'_> {
        Draft { token: &self.token, chat: &self.chat, text: "", fields: &self.fields }
    }
}

/// JSON where it is that, and else text. A decimal stays text, as a Slack thread's `ts` must.
fn field_value(text: String) -> Value {
    text.parse().ok().filter(|json: &Value| !json.is_f64()).unwrap_or_else(|| text.into())
}
