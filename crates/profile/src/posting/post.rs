use http::header::{CONTENT_LENGTH, CONTENT_TYPE, EXPECT, HOST, TRANSFER_ENCODING};
use http::request::Parts;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Classified, Fields, Profile};

/// A call in a form that can be stored, changed and joined with others.
///
/// It holds the bot's token, so it has no `Debug`.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Post {
    /// Its HTTP method.
    pub method: String,
    /// Its path and query.
    pub target: String,
    /// Its headers.
    pub headers: Vec<(String, String)>,
    /// Its fields. They go as JSON, or as a form if there are uploads or the headers have a
    /// `Content-Type`. `Null` is no body.
    pub fields: Value,
    /// Its files.
    pub uploads: Vec<Upload>,
    /// Beside uploads, the fields go as JSON in the form's field of this name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub envelope: Option<String>,
}

/// A stored file, as a part of a [`Post`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Upload {
    /// The name of its part.
    pub field: String,
    /// Its file name.
    pub name: String,
    /// The number under which it is stored.
    pub file: i64,
    /// What it is sent as, such as `photo`. The platform's id for it holds for that kind alone.
    pub kind: String,
    /// Its content, if it is a text that botpace has made into a file. It is then not stored.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
}

/// A picture, a video or a file that goes with a text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Medium {
    /// What it is sent as, such as `photo`.
    pub kind: String,
    /// Where its content is.
    pub source: MediumSource,
}

/// Where a [`Medium`]'s content is.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum MediumSource {
    /// At a URL, or with the platform under an id.
    Known(String),
    /// In a stored file, with this name and number.
    Stored(String, i64),
}

/// A button under a message that opens a link.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Button {
    /// The words on it, as plain text.
    pub label: String,
    /// What it opens.
    pub url: String,
}

impl Upload {
    /// The stored file with this number, as the part `field`.
    pub fn new(field: &str, name: &str, file: i64) -> Self {
        let (field, name) = (field.to_owned(), name.to_owned());
        Self { kind: field.clone(), field, name, file, text: None }
    }

    /// A text that is too long for messages, as the part `field`.
    pub fn of_text(field: &str, text: String) -> Self {
        Self { text: Some(text), ..Self::new(field, "message.txt", 0) }
    }
}

impl Post {
    /// A call with this method, path and headers, less those that belong to one connection.
    pub fn of_head(head: &Parts) -> Self {
        let of_one_hop = [HOST, EXPECT, CONTENT_LENGTH, TRANSFER_ENCODING];
        let kept = head.headers.iter().filter(|(name, _)| !of_one_hop.contains(name));
        let text = |value: &http::HeaderValue| String::from_utf8_lossy(value.as_bytes()).into();
        Self {
            method: head.method.to_string(),
            target: head.uri.path_and_query().map(ToString::to_string).unwrap_or_default(),
            headers: kept.map(|(name, value)| (name.to_string(), text(value))).collect(),
            ..Self::default()
        }
    }

    /// Its method, path and headers.
    pub fn head(&self) -> http::request::Builder {
        let head = http::Request::builder().method(self.method.as_str()).uri(&self.target);
        self.headers.iter().fold(head, |head, (name, value)| head.header(name, value))
    }

    /// The route and keys that it will have.
    ///
    /// # Errors
    /// If its token makes it a call that the platform does not have.
    pub fn classify<'p>(&self, profile: &'p Profile) -> Result<Classified<'p>, String> {
        let request = self.head().header(CONTENT_TYPE, "application/json").body(());
        let (head, ()) =
            request.map_err(|_| "the token has a character that no token has")?.into_parts();
        // Only a signature needs the text, and this call is not sent.
        let call =
            profile.classify(&head, &Fields::of_json(&self.fields, profile.body_fields(), &[]));
        call.ok_or_else(|| format!("the token does not look like one of {}", profile.name()))
    }

    /// The last segment of its path, which on some platforms names the method.
    pub fn last_segment(&self) -> &str {
        self.target.rsplit('/').next().unwrap_or_default()
    }

    /// A call like this one, with another last segment and other fields, and no uploads.
    #[must_use]
    pub fn beside(&self, last_segment: &str, fields: Value) -> Self {
        let base = self.target.strip_suffix(self.last_segment()).unwrap_or_default();
        self.redirected(&self.method, format!("{base}{last_segment}"), fields)
    }

    /// A call with the same headers as this one, and nothing else of it.
    #[must_use]
    pub fn redirected(&self, method: &str, target: String, fields: Value) -> Self {
        let mut headers = self.headers.clone();
        headers.retain(|(name, _)| !fields.is_null() || name != CONTENT_TYPE.as_str());
        Self { method: method.to_owned(), target, headers, fields, ..Self::default() }
    }
}
