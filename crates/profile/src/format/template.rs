use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{HeaderName, HeaderValue, Response, StatusCode};
use serde::Deserialize;

use super::Named;

/// The responses that botpace makes itself, in the platform's shape.
#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Replies {
    pub(crate) refusal: ReplySpec,
    pub(crate) error: ReplySpec,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ReplySpec {
    status: Option<Status>,
    content_type: Text,
    #[serde(default)]
    headers: Headers,
    body: Template,
}

/// What fills a template.
pub(crate) struct Blanks<'a> {
    pub(crate) status: StatusCode,
    pub(crate) wait_seconds: u64,
    pub(crate) message: &'a str,
}

impl Default for Replies {
    fn default() -> Self {
        let plain = |headers| ReplySpec {
            status: None,
            content_type: Text(HeaderValue::from_static("text/plain; charset=utf-8")),
            headers: Headers(headers),
            body: Template(vec![Piece::Message]),
        };
        let retry_after = (http::header::RETRY_AFTER, Template(vec![Piece::Wait]));
        Self { refusal: plain(vec![retry_after]), error: plain(Vec::new()) }
    }
}

impl ReplySpec {
    pub(crate) fn render(&self, blanks: &Blanks<'_>) -> Response<Bytes> {
        let status = self.status.as_ref().map_or(blanks.status, |status| status.0);
        let content_type = self.content_type.0.to_str().unwrap_or_default();
        let message = escape(blanks.message, content_type);
        let blanks = Blanks { status, message: &message, ..*blanks };

        let mut response = Response::new(Bytes::from(self.body.fill(&blanks)));
        *response.status_mut() = status;
        response.headers_mut().insert(CONTENT_TYPE, self.content_type.0.clone());
        for (name, template) in &self.headers.0 {
            if let Ok(value) = HeaderValue::try_from(template.fill(&blanks)) {
                response.headers_mut().insert(name, value);
            }
        }
        response
    }
}

/// A message can quote the caller, and must stay text in the body around it.
fn escape(message: &str, content_type: &str) -> String {
    if content_type.contains("json") {
        let quoted = serde_json::Value::from(message).to_string();
        quoted[1..quoted.len() - 1].to_owned()
    } else if content_type.contains("html") || content_type.contains("xml") {
        message.replace('&', "&amp;").replace('<', "&lt;").replace('"', "&quot;")
    } else {
        message.to_owned()
    }
}

#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
struct Template(Vec<Piece>);

#[derive(Debug)]
enum Piece {
    Literal(String),
    Status,
    Wait,
    Message,
}

impl Template {
    fn fill(&self, blanks: &Blanks<'_>) -> String {
        let pieces = self.0.iter().map(|piece| match piece {
            Piece::Literal(text) => text.clone(),
            Piece::Status => blanks.status.as_str().to_owned(),
            Piece::Wait => blanks.wait_seconds.to_string(),
            Piece::Message => blanks.message.to_owned(),
        });
        pieces.collect()
    }
}

impl TryFrom<String> for Template {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let (mut pieces, mut rest) = (Vec::new(), text.as_str());
        while let Some((literal, opened)) = rest.split_once("${") {
            let (blank, after) = opened.split_once('}').ok_or("a `${` is not closed")?;
            pieces.push(Piece::Literal(literal.to_owned()));
            pieces.push(match blank {
                "status" => Piece::Status,
                "wait" => Piece::Wait,
                "message" => Piece::Message,
                _ => {
                    return Err(format!(
                        "unknown blank `{blank}`, expected `status`, `wait` or `message`"
                    ));
                }
            });
            rest = after;
        }
        pieces.push(Piece::Literal(rest.to_owned()));
        Ok(Self(pieces))
    }
}

#[derive(Debug, Deserialize)]
#[serde(try_from = "u16")]
struct Status(StatusCode);

impl TryFrom<u16> for Status {
    type Error = String;

    fn try_from(code: u16) -> Result<Self, String> {
        let status = StatusCode::from_u16(code).ok().filter(|_| (200..600).contains(&code));
        status.map(Self).ok_or_else(|| format!("{code} is no HTTP status from 200 to 599"))
    }
}

#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
struct Text(HeaderValue);

impl TryFrom<String> for Text {
    type Error = http::header::InvalidHeaderValue;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.try_into().map(Self)
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(try_from = "Named<Template>")]
struct Headers(Vec<(HeaderName, Template)>);

impl TryFrom<Named<Template>> for Headers {
    type Error = String;

    fn try_from(named: Named<Template>) -> Result<Self, String> {
        let headers = named.into_iter().map(|(name, template)| {
            Ok((name.parse().map_err(|_| format!("`{name}` is no header name"))?, template))
        });
        headers.collect::<Result<_, String>>().map(Self)
    }
}
