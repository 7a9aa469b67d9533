//! What a final answer says of a stored call.

use http::StatusCode;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::Posting;
use crate::outcome::scalar;

const LONGEST_REASON: usize = 200;

/// What a platform's error objects to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Blame {
    /// The recipient, who is gone or will not have it.
    Recipient,
    /// The bot's token.
    Token,
    /// What the call says.
    Payload,
    /// One of the call's messages. The others may be out.
    Part,
}

impl Posting<'_> {
    /// What an error objects to.
    pub fn blame(&self, status: StatusCode, body: &str) -> Blame {
        let known = self.spec.errors.values().find(|error| {
            error.status.holds(Some(status.as_str()))
                && error.matches.as_ref().is_none_or(|pattern| pattern.find(body).is_some())
        });
        match (known, status) {
            (Some(error), _) => error.blames,
            (None, StatusCode::UNAUTHORIZED) => Blame::Token,
            (None, StatusCode::FORBIDDEN | StatusCode::NOT_FOUND | StatusCode::GONE) => {
                Blame::Recipient
            }
            (None, _) => Blame::Payload,
        }
    }

    /// An error in one short line, such as `403 Forbidden: bot was blocked by the user`.
    pub fn reason(&self, status: StatusCode, body: &str) -> String {
        let json: Value = serde_json::from_str(body).unwrap_or_default();
        let said = self.spec.reason_at.iter().find_map(|pointer| scalar(json.pointer(pointer)?));
        let words = said.as_deref().unwrap_or(body).split(char::is_whitespace);
        let line = words.filter(|word| !word.is_empty()).fold(status.as_str().into(), join);
        line.chars().filter(|c| !c.is_control()).take(LONGEST_REASON).collect()
    }

    /// The ids of the messages that a success shows, in their order.
    pub fn message_ids(&self, body: &Value) -> Vec<String> {
        let found = self.spec.message_ids.iter().flat_map(|pointer| {
            let Some((list, within)) = pointer.split_once("/*") else {
                return Vec::from_iter(body.pointer(pointer));
            };
            let items = body.pointer(list).and_then(Value::as_array).into_iter().flatten();
            items.filter_map(|item| item.pointer(within)).collect()
        });
        found.filter_map(scalar).collect()
    }

    /// The chat's new id, if an error says that it has one.
    pub fn moved_to(&self, body: &Value) -> Option<String> {
        scalar(body.pointer(&self.spec.moved.as_ref()?.to)?)
    }

    /// A path and query that send the same call to a chat's new id.
    pub fn redirect(&self, target: &str, chat: &str) -> String {
        let Some(moved) = &self.spec.moved else { return target.to_owned() };
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let others = form_urlencoded::parse(query.as_bytes()).filter(|it| it.0 != moved.query);
        let mut query = form_urlencoded::Serializer::new(String::new());
        format!("{path}?{}", query.append_pair(&moved.query, chat).extend_pairs(others).finish())
    }
}

fn join(mut line: String, word: &str) -> String {
    if line.len() < LONGEST_REASON * 4 {
        line.extend([" ", word]);
    }
    line
}
