//! What a final answer says of a stored call.

use http::StatusCode;
use serde_json::Value;

use super::Posting;
use crate::Blame;
use crate::format::ErrorSpec;
use crate::request::body::scalar;

const LONGEST_REASON: usize = 200;
/// Secrets are removed from this much of a reason before it is cut to `LONGEST_REASON`, so that the
/// cut leaves no part of one.
const LONGEST_REDACTED: usize = 1_000;

impl Posting<'_> {
    /// What an error objects to, on whatever route.
    pub fn blame(&self, status: StatusCode, body: &str) -> Blame {
        self.blame_among(status, body, |_| true)
    }

    /// An error in one short line, such as `403 Forbidden: bot was blocked by the user`. An
    /// upstream may quote the token, so for its answers use
    /// [`Classified::reason`](crate::Classified::reason).
    pub fn reason(&self, status: StatusCode, body: &str) -> String {
        shortened(&self.line_of(status, body))
    }

    pub(crate) fn blame_among(
        &self,
        status: StatusCode,
        body: &str,
        applies: impl Fn(&ErrorSpec) -> bool,
    ) -> Blame {
        let known = self.spec.errors.values().find(|error| {
            applies(error)
                && error.status.holds(Some(status.as_str()))
                && error.matches.as_ref().is_none_or(|pattern| pattern.find(body).is_some())
        });
        let is_platforms_own = || self.spec.reason_at.is_empty() || self.said_in(body).is_some();
        match (known, status) {
            (Some(error), _) => error.blames,
            (None, StatusCode::UNAUTHORIZED) => Blame::Token,
            // OAuth's word for a token that lacks a permission.
            (None, StatusCode::FORBIDDEN) if body.contains("insufficient_scope") => Blame::Token,
            // Only the platform's own error blames the recipient. A wrong URL brings a 404 for
            // everyone, and must not fail a job's whole list.
            (None, StatusCode::FORBIDDEN | StatusCode::NOT_FOUND | StatusCode::GONE)
                if is_platforms_own() =>
            {
                Blame::Recipient
            }
            (None, _) => Blame::Payload,
        }
    }

    /// The platform's own words in an error.
    fn said_in(&self, body: &str) -> Option<String> {
        let json: Value = serde_json::from_str(body).ok()?;
        self.spec.reason_at.iter().find_map(|pointer| scalar(json.pointer(pointer)?))
    }

    pub(crate) fn line_of(&self, status: StatusCode, body: &str) -> String {
        let said = self.said_in(body);
        let words = said.as_deref().unwrap_or(body).split_whitespace();
        let characters = words.flat_map(|word| [' '].into_iter().chain(word.chars()));
        let line = status.as_str().chars().chain(characters).filter(|c| !c.is_control());
        line.take(LONGEST_REDACTED).collect()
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

    /// The parts of the bot's name in the answer to a [`token_check`](Self::token_check).
    pub fn bot_names(&self, body: &Value) -> Vec<String> {
        let pointers = self.spec.token_check.iter().flat_map(|check| &check.name_at);
        let names = pointers.filter_map(|pointer| scalar(body.pointer(pointer)?));
        names.filter(|name| !name.is_empty()).collect()
    }

    /// Whether the answer to a token's check names the bot on this platform.
    pub fn has_bot_names(&self) -> bool {
        self.spec.token_check.as_ref().is_some_and(|check| !check.name_at.is_empty())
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

pub(crate) fn shortened(line: &str) -> String {
    line.chars().take(LONGEST_REASON).collect()
}
