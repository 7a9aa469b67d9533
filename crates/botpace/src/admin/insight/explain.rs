//! What one chat may be sent now, and when next.

use std::time::Duration;

use axum::extract::{Query, State};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use botpace_core::{Freeze, Key, Label, Time};
use botpace_outbox::{Order, Senders};
use botpace_profile::{Draft, PostAction, Profile};
use botpace_tower::Outlook;
use http::StatusCode;
use serde::{Deserialize, Serialize};

use crate::admin::responses::failure;
use crate::gateway::Gateway;
use crate::stats::{BotNames, LimitView, key_of};
use crate::terminal::seconds;

/// How many of the history's bots are looked through.
const MOST_CANDIDATES: u32 = 1_000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Question {
    chat: String,
    /// Its id, its fingerprint, or its name in the config. With one bot there is no need.
    bot: Option<String>,
    token: Option<String>,
    platform: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Explained {
    pub(crate) summary: String,
    pub(crate) kinds: Vec<Kind>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Kind {
    pub(crate) kind: String,
    pub(crate) may_send_now: u32,
    pub(crate) next_in_seconds: f64,
    pub(crate) held_by: Option<String>,
    pub(crate) waiting: usize,
    pub(crate) limits: Vec<Used>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Used {
    #[serde(flatten)]
    pub(crate) limit: LimitView,
    pub(crate) used: u32,
}

/// A token belongs in a body, so there is a POST too.
pub(crate) fn router(gateway: Gateway) -> Router {
    let by_query = async |State(gateway), Query(question)| respond(&gateway, question).await;
    let by_body = async |State(gateway), Json(question)| respond(&gateway, question).await;
    Router::new().route("/v1/explain", get(by_query).post(by_body)).with_state(gateway)
}

async fn respond(gateway: &Gateway, question: Question) -> Response {
    match explain(gateway, question).await {
        Ok(explained) => Json(explained).into_response(),
        Err(cause) => failure(StatusCode::BAD_REQUEST, &cause),
    }
}

async fn explain(gateway: &Gateway, question: Question) -> Result<Explained, String> {
    let (platform, bot, label) = find_bot(gateway, &question).await?;
    let (fingerprint, now) = (format!("{:016x}", bot.to_bits()), gateway.pacer.now());
    let sender = gateway.routes.courier(&platform, &[&fingerprint, &label])?;
    // A channel's own id may be only a part of its address, and by itself name another recipient.
    let given = question.chat.trim();
    let seen =
        gateway.stats.chats(now).into_iter().find(|it| it.bot() == bot && it.label() == given);
    let address = seen.and_then(|it| it.view().address).unwrap_or_else(|| given.to_owned());
    let (profile, mut kinds) = (sender.profile(), Vec::new());
    let draft = Draft { token: "1:token", chat: &address, text: "", fields: &Default::default() };
    profile.posting().check_address(draft.chat)?;
    let mut scopes = Vec::new();
    for (kind, action) in [
        ("send", PostAction::Send),
        ("edit", PostAction::Edit("1")),
        ("delete", PostAction::Delete("1")),
    ] {
        let Ok(post) = profile.posting().write(action, draft) else { continue };
        let call = post.classify(profile)?.as_from(bot).to_call(Duration::ZERO);
        scopes.extend(call.scopes.iter().copied());
        kinds.push(Kind::of(
            kind,
            &gateway.pacer.outlook(call).await,
            profile,
            gateway.pacer.now(),
        ));
    }
    let is_of_chat = |it: &Label| {
        it.platform == profile.name()
            && it.key == given
            && (it.bot == label || it.bot == fingerprint)
    };
    let mut freezes = gateway.pacer.freezes().into_iter();
    if let Some(freeze) = freezes
        .find(|it| is_of_chat(&it.label) && !scopes.contains(&it.scope))
        .filter(|_| address == given)
    {
        return Ok(Explained::frozen(&freeze, profile, now));
    }
    let summary = kinds.first().map(|send| {
        let wait = seconds(send.next_in_seconds);
        let queue = if send.waiting > 0 {
            format!(" It has {} calls under way.", send.waiting)
        } else {
            String::new()
        };
        match send.held_by.as_deref() {
            None => format!(
                "It may be sent {} now.{queue}",
                if send.may_send_now == 1 {
                    "a message".into()
                } else {
                    format!("{} messages", send.may_send_now)
                }
            ),
            Some("freeze") => {
                format!("The platform has paused it. Its next message may go in {wait}.{queue}")
            }
            Some(limit) => format!(
                "Its next message may go in {wait}, when the limit `{limit}` has room.{queue}"
            ),
        }
    });
    Ok(Explained { summary: summary.unwrap_or_default(), kinds })
}

/// Its platform, its key and its public id.
async fn find_bot(gateway: &Gateway, question: &Question) -> Result<(String, Key, String), String> {
    let mut order = Order::default();
    (order.platform, order.token) = (question.platform.clone(), question.token.clone());
    order.bot = question.bot.clone().filter(|name| gateway.routes.has_token_of(name));
    gateway.routes.fill_in(&mut order)?;
    let platform = order.platform.unwrap_or_default();
    if let Some(token) = &order.token {
        let sender = gateway.routes.courier(&platform, &[])?;
        let posting = sender.profile().posting();
        let draft =
            Draft { token, chat: posting.example_address(), text: "", fields: &Default::default() };
        let call = posting.write(PostAction::Send, draft)?.classify(sender.profile())?;
        return Ok((platform, call.bot(), call.bot_label()));
    }
    let is_wanted = |names: &BotNames| {
        question.bot.as_ref().is_none_or(|it| names.includes(it))
            && (question.platform.is_none() || names.platform == platform)
    };
    let followed =
        gateway.stats.bots(gateway.pacer.now()).into_iter().map(|it| (it.names, it.is_accepted));
    let mut seen: Vec<_> = followed.filter(|(names, _)| is_wanted(names)).collect();
    if seen.is_empty() {
        let given = question.bot.clone();
        let kept = gateway.history.read(move |it| it.bots(given.as_deref(), MOST_CANDIDATES)).await;
        seen.extend(
            kept.unwrap_or_default()
                .into_iter()
                .filter(|it| is_wanted(&it.names))
                .map(|it| (it.names, it.accepted)),
        );
    }
    if seen.iter().any(|(_, is_accepted)| *is_accepted) {
        seen.retain(|(_, is_accepted)| *is_accepted);
    }
    let unknown = "no such bot has called lately: give its fingerprint or its token";
    match (&seen[..], question.bot.as_deref()) {
        ([_, _, ..], None) => Err("several bots have called: say which".to_owned()),
        ([(bot, _), ..], _) => {
            Ok((bot.platform.clone(), key_of(&bot.fingerprint).ok_or(unknown)?, bot.bot.clone()))
        }
        ([], given) => Ok((platform, given.and_then(key_of).ok_or(unknown)?, String::new())),
    }
}

impl Explained {
    /// For a frozen chat whose full address is not known, so that its limits cannot be looked up.
    fn frozen(Freeze { label, until, .. }: &Freeze, profile: &Profile, now: Time) -> Self {
        let (scope, wait) = (&label.scope, until.since(now).as_secs_f64());
        let forms = Vec::from_iter(profile.posting().example_addresses()).join(" or ");
        let summary = format!(
            "The platform has paused this {scope} for {} more. To see its limits, write it as {forms}.",
            seconds(wait)
        );
        let held_by = Some("freeze".to_owned());
        let send = Kind {
            kind: "send".to_owned(),
            may_send_now: 0,
            next_in_seconds: wait.ceil(),
            held_by,
            waiting: 0,
            limits: Vec::new(),
        };
        Self { summary, kinds: vec![send] }
    }
}

impl Kind {
    fn of(kind: &str, outlook: &Outlook, profile: &Profile, now: Time) -> Self {
        let name_of = |limit| profile.limit_name(limit).unwrap_or_default().to_owned();
        let limits = outlook.limits.iter().map(|usage| (usage.free_at, name_of(usage.limit)));
        let latest =
            limits.chain(outlook.frozen_until.map(|until| (until, "freeze".to_owned()))).max();
        let (next, held_by) = latest.filter(|(until, _)| *until > now).unzip();
        let room = outlook
            .limits
            .iter()
            .map(|it| it.rule.capacity().saturating_sub(it.used.saturating_add(it.ahead)));
        let limits = outlook.limits.iter().map(|usage| Used {
            limit: LimitView {
                name: name_of(usage.limit),
                count: usage.rule.count(),
                window_seconds: usage.rule.period().as_secs_f64(),
            },
            used: usage.used,
        });
        Self {
            kind: kind.to_owned(),
            may_send_now: if next.is_some() { 0 } else { room.min().unwrap_or(1).max(1) },
            next_in_seconds: (next.unwrap_or(now).since(now).as_secs_f64() * 1e3).ceil() / 1e3,
            held_by,
            waiting: outlook.in_line,
            limits: limits.collect(),
        }
    }
}
