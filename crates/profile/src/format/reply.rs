use bytes::Bytes;
use http::header::{CONTENT_TYPE, RETRY_AFTER};
use http::{HeaderValue, Response, StatusCode};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Header, Template};

/// The blanks that any reply may have.
pub(crate) const BLANKS: [&str; 9] = [
    "status",
    "message",
    "wait",
    "exact_wait",
    "limit",
    "count",
    "window",
    "remaining",
    "reset_at",
];

/// The shape of a response that botpace makes itself.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ReplySpec {
    status: Option<Status>,
    content_type: Text,
    #[serde(default)]
    headers: IndexMap<Header, Template>,
    body: Template,
}

impl ReplySpec {
    /// The message as text, for a profile that gives no shape.
    pub(crate) fn plain(with_wait: bool) -> Self {
        let wait = with_wait.then(|| (Header(RETRY_AFTER), Template::blank("wait")));
        Self {
            status: None,
            content_type: Text(HeaderValue::from_static("text/plain; charset=utf-8")),
            headers: wait.into_iter().collect(),
            body: Template::blank("message"),
        }
    }

    pub(crate) fn status(&self) -> Option<StatusCode> {
        self.status.as_ref().map(|status| status.0)
    }

    /// Each template, with the key under which it stands.
    pub(crate) fn templates(&self) -> impl Iterator<Item = (&str, &Template)> {
        let headers = self.headers.values().map(|template| ("headers", template));
        headers.chain([("body", &self.body)])
    }

    pub(crate) fn render(
        &self,
        status: StatusCode,
        value_of: impl Fn(&str) -> String,
    ) -> Response<Bytes> {
        let content_type = self.content_type.0.to_str().unwrap_or_default();
        let body = self.body.fill(|blank| escape(&value_of(blank), content_type));
        let mut response = Response::new(Bytes::from(body));
        *response.status_mut() = status;
        if status != StatusCode::NO_CONTENT {
            response.headers_mut().insert(CONTENT_TYPE, self.content_type.0.clone());
        }
        for (Header(name), template) in &self.headers {
            if let Ok(value) = HeaderValue::try_from(template.fill(&value_of)) {
                response.headers_mut().insert(name, value);
            }
        }
        response
    }
}

/// A value can quote the caller, and must stay text in the body around it.
pub(crate) fn escape(value: &str, content_type: &str) -> String {
    if content_type.contains("json") {
        let quoted = serde_json::Value::from(value).to_string();
        quoted[1..quoted.len() - 1].to_owned()
    } else if content_type.contains("html") || content_type.contains("xml") {
        value.replace('&', "&amp;").replace('<', "&lt;").replace('"', "&quot;")
    } else {
        value.to_owned()
    }
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(try_from = "u16")]
#[schemars(with = "u16")]
struct Status(StatusCode);

impl TryFrom<u16> for Status {
    type Error = String;

    fn try_from(code: u16) -> Result<Self, String> {
        let status = StatusCode::from_u16(code).ok().filter(|_| (200..600).contains(&code));
        status.map(Self).ok_or_else(|| format!("{code} is no HTTP status from 200 to 599"))
    }
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
struct Text(HeaderValue);

impl TryFrom<String> for Text {
    type Error = http::header::InvalidHeaderValue;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.try_into().map(Self)
    }
}
