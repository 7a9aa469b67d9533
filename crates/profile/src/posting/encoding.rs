//! From a [`Post`] to the bytes of its body.

use bytes::Bytes;
use http::header::CONTENT_TYPE;
use serde_json::Value;

use super::{Post, Upload};

pub(crate) const FORM: &str = "application/x-www-form-urlencoded";

/// A piece of a call's body.
#[derive(Debug)]
#[non_exhaustive]
pub enum BodyPiece {
    /// These bytes.
    Bytes(Bytes),
    /// The content of the upload with this number.
    File(i64),
}

impl Post {
    /// Whether its body is nothing but its fields as JSON.
    pub fn is_json(&self) -> bool {
        let has_type = self.headers.iter().any(|(name, _)| name == CONTENT_TYPE.as_str());
        !self.fields.is_null() && self.uploads.is_empty() && !has_type
    }

    /// Its request, with the body in pieces. A multipart body has `boundary` between its parts, so
    /// that must be random.
    ///
    /// # Errors
    /// If its path or a header cannot be written.
    pub fn to_request(&self, boundary: u128) -> Result<http::Request<Vec<BodyPiece>>, http::Error> {
        let whole = |text: String| vec![BodyPiece::Bytes(text.into())];
        let (content_type, body) = if self.is_json() {
            ("application/json".to_owned(), whole(self.fields.to_string()))
        } else if !self.uploads.is_empty() {
            let boundary = format!("{boundary:032x}");
            (format!("multipart/form-data; boundary={boundary}"), self.multipart(&boundary))
        } else if self.fields.is_null() {
            return self.head().body(Vec::new());
        } else {
            let mut form = form_urlencoded::Serializer::new(String::new());
            (FORM.to_owned(), whole(form.extend_pairs(self.form_fields()).finish()))
        };
        let mut request = self.head().body(body)?;
        request.headers_mut().insert(CONTENT_TYPE, content_type.try_into()?);
        Ok(request)
    }

    fn multipart(&self, boundary: &str) -> Vec<BodyPiece> {
        let fields = match &self.envelope {
            Some(name) => vec![(name.as_str(), self.fields.to_string())],
            None => self.form_fields().collect(),
        };
        let text = |text: String| BodyPiece::Bytes(text.into());
        let mut pieces = Vec::new();
        for (name, value) in fields {
            pieces.push(text(format!("{}{value}\r\n", part_head(boundary, name, None))));
        }
        for Upload { field, name, file, text: inline, .. } in &self.uploads {
            let content = inline.clone().map_or(BodyPiece::File(*file), text);
            pieces.extend([
                text(part_head(boundary, field, Some(name))),
                content,
                text("\r\n".into()),
            ]);
        }
        pieces.push(text(format!("--{boundary}--\r\n")));
        pieces
    }

    /// In a form, any value but a string is written as JSON.
    fn form_fields(&self) -> impl Iterator<Item = (&str, String)> {
        let members = self.fields.as_object().into_iter().flatten().filter(|(_, it)| !it.is_null());
        let written =
            |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        members.map(move |(name, value)| (name.as_str(), written(value)))
    }
}

/// What stands before the content of a field, or of a file with this name, in a multipart body.
pub fn part_head(boundary: &str, field: &str, file_name: Option<&str>) -> String {
    let file = file_name.map(|name| {
        format!("; filename=\"{}\"\r\nContent-Type: application/octet-stream", quoted_name(name))
    });
    let (field, file) = (quoted_name(field), file.unwrap_or_default());
    format!("--{boundary}\r\nContent-Disposition: form-data; name=\"{field}\"{file}\r\n\r\n")
}

/// Escapes a field's or a file's name for a multipart body, as browsers do.
pub fn quoted_name(name: &str) -> String {
    name.replace('"', "%22").replace('\r', "%0D").replace('\n', "%0A").replace('\\', "%5C")
}
