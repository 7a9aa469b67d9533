use http::{HeaderName, Method};
use regex_lite::Regex;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::{Condition, Named, Pattern, ReplySpec, Template, When};
use crate::Span;

/// The blanks of a call that is written for a recipient, besides its address's own.
pub(crate) const CALL_BLANKS: [&str; 4] = ["token", "chat", "text", "message_id"];

/// How stored calls are acknowledged, written and judged.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct OutboxSpec {
    pub(crate) queue: Named<QueueSpec>,
    pub(crate) addresses: Named<AddressSpec>,
    pub(crate) headers: Named<Template>,
    pub(crate) token_check: Option<TokenCheckSpec>,
    pub(crate) fields_at: String,
    pub(crate) text_at: Option<String>,
    pub(crate) longest_text: Option<usize>,
    pub(crate) longest_text_bytes: Option<usize>,
    /// The length of a part or a digest, if that is to be less than `longest_text`.
    pub(crate) advised_text: Option<usize>,
    /// The fields that only the first part of a split message has, such as the reply's reference.
    pub(crate) first_part: Vec<String>,
    /// The fields that only its last part has, such as the keyboard.
    pub(crate) last_part: Vec<String>,
    pub(crate) message_ids: Vec<String>,
    pub(crate) parse_mode: Option<String>,
    pub(crate) parse_modes: Named<ParseMode>,
    pub(crate) errors: Named<ErrorSpec>,
    pub(crate) reason_at: Vec<String>,
    pub(crate) moved: Option<MovedSpec>,
    pub(crate) random_offset: Span,
    pub(crate) paid: Option<Paid>,
}

/// Calls that the `queue` option stores.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct QueueSpec {
    pub(crate) routes: Vec<String>,
    #[serde(default)]
    pub(crate) when: When,
    pub(crate) reply: Option<ReplySpec>,
}

/// One way to name a recipient, and the calls that reach it.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct AddressSpec {
    pub(crate) pattern: Whole,
    pub(crate) example: String,
    /// What a job tells whoever sends to such a recipient.
    pub(crate) warning: Option<String>,
    pub(crate) send: CallSpec,
    pub(crate) edit: Option<CallSpec>,
    pub(crate) delete: Option<CallSpec>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct CallSpec {
    pub(crate) on: Line,
    pub(crate) body: Option<Template>,
    pub(crate) headers: Option<Named<Template>>,
    /// More members for the body, as JSON, by which the platform recognises a repeat.
    pub(crate) nonce: Option<Template>,
}

/// A harmless call that shows whether a token works.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct TokenCheckSpec {
    pub(crate) on: Line,
    /// JSON pointers to the parts of the bot's name in a success.
    #[serde(default)]
    pub(crate) name_at: Vec<String>,
}

/// A method, and a path with blanks.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub(crate) struct Line(pub(crate) Method, pub(crate) Template);

/// A regular expression for a whole text, in any letter case.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub(crate) struct Whole(pub(crate) Regex);

/// A kind of markup.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ParseMode {
    pub(crate) fields: Map<String, Value>,
    pub(crate) backslash: String,
    pub(crate) replace: indexmap::IndexMap<char, String>,
    /// What matches this in a value is not escaped, as a link must not be.
    pub(crate) keep: Option<Pattern>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ErrorSpec {
    pub(crate) status: Condition,
    pub(crate) matches: Option<Pattern>,
    pub(crate) routes: Option<Vec<String>>,
    pub(crate) blames: Blame,
}

/// Where an error names a chat's new id, and the query parameter that overrides the old one.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct MovedSpec {
    pub(crate) to: String,
    pub(crate) query: String,
}

impl CallSpec {
    pub(crate) fn templates(&self) -> impl Iterator<Item = &Template> {
        let headers = self.headers.iter().flat_map(Named::values);
        headers.chain(&self.body).chain([&self.on.1])
    }
}

impl OutboxSpec {
    /// The first name that no header can have.
    pub(crate) fn bad_header(&self) -> Option<&String> {
        let calls = self.addresses.values().flat_map(AddressSpec::calls);
        let own = calls.filter_map(|(_, call)| call.headers.as_ref());
        own.chain([&self.headers])
            .flat_map(Named::keys)
            .find(|it| it.parse::<HeaderName>().is_err())
    }
}

impl AddressSpec {
    pub(crate) fn calls(&self) -> impl Iterator<Item = (&'static str, &CallSpec)> {
        let Self { send, edit, delete, .. } = self;
        let calls = [("send", Some(send)), ("edit", edit.as_ref()), ("delete", delete.as_ref())];
        calls.into_iter().filter_map(|(name, call)| Some((name, call?)))
    }
}

impl TryFrom<String> for Line {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let parts = text.trim().split_once(' ').filter(|(_, path)| path.trim().starts_with('/'));
        let line = parts.and_then(|(method, path)| {
            Some(Self(method.to_uppercase().parse().ok()?, path.trim().to_owned().try_into().ok()?))
        });
        line.ok_or_else(|| format!("`{text}` must look like `POST /rooms/${{id}}`"))
    }
}

impl TryFrom<String> for Whole {
    type Error = regex_lite::Error;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Regex::new(&format!("(?i)^(?:{text})$")).map(Self)
    }
}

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

/// How a platform sells a higher rate.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Paid {
    /// The field that is set to `true` on a call that may be charged for.
    pub field: String,
    /// What one such message costs.
    pub price: f64,
    /// What the user must have arranged with the platform.
    pub reminder: String,
}

/// `None` unless the template is a JSON object.
pub(crate) fn nonce_fields(template: &Template, nonce: u64) -> Option<Map<String, Value>> {
    serde_json::from_str(&template.fill(|_| nonce.to_string())).ok()
}
