//! Reads fields out of a request's body, without changing or keeping the body.

mod collector;
mod digest;
mod encoding;
mod json;
mod multipart;
mod part_headers;

use std::io::{BufRead, BufReader, Read};

use bytes::Bytes;
use http::HeaderMap;
use http::header::{CONTENT_ENCODING, CONTENT_TYPE};

use self::collector::Collector;
pub use self::encoding::accept_only_readable;
pub(crate) use self::encoding::{can_decode, decoded};
pub(crate) use self::multipart::MOST_PARTS;
use crate::Unreadable;
use crate::format::Named;

/// The most that a body's fields may take together, files apart.
pub(crate) const LARGEST_FIELDS: u64 = 8 << 20;
/// How far into a body to look for the brace that gives away JSON.
const SNIFFED: usize = 512;

/// The fields and files of a JSON, form or multipart body.
///
/// Every value is text: a JSON string without its quotes, and any other JSON as it was written.
/// `a/b` names the member `b` of an object `a`, which a form writes as `a[b]`.
#[derive(Clone, Debug, Default)]
pub struct Fields {
    values: Named<String>,
    files: Vec<File>,
    digest: [u8; 32],
}

/// A file in a multipart body.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct File {
    /// The name of its part.
    pub field: String,
    /// Its file name.
    pub name: String,
    /// Its size in bytes.
    pub size: u64,
    /// Its bytes, under [`Keep::Everything`].
    pub content: Bytes,
}

/// What to keep of a body, beyond the fields that are asked for and the sizes of files.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Keep {
    /// Nothing. It is for the platform to object to a body: one of another type has no fields, a
    /// broken one has those before the break, and of two fields with one name the first counts.
    Named,
    /// Nothing. JSON is read whatever type it claims, and what is broken or ambiguous is an error.
    NamedStrictly,
    /// Every top-level field, and every file's content. It is as lenient as [`Keep::Named`].
    Everything,
}

impl Fields {
    /// Reads a body that may be compressed, and may unpack to at most `largest` bytes.
    ///
    /// # Errors
    /// If the body is too large to be read, or fails a strict reading.
    pub fn read(
        headers: &HeaderMap,
        mut body: impl Read,
        names: &[String],
        keep: Keep,
        largest: u64,
    ) -> Result<Self, Unreadable> {
        let mut found = Collector::new(names, keep);
        for name in [CONTENT_TYPE, CONTENT_ENCODING] {
            if headers.get_all(&name).iter().count() > 1 {
                found.object(Unreadable::Ambiguous(name.to_string()));
            }
        }
        let Some(body) = decoded(headers, &mut body) else {
            found.object(Unreadable::Encoding);
            found.digest_rest(body);
            return found.finish();
        };
        let content_type = headers.get(CONTENT_TYPE).map(|value| value.as_bytes());
        let content_type = String::from_utf8_lossy(content_type.unwrap_or_default());
        let mut body = body.take(largest.saturating_add(1));
        read_as(&content_type, &mut body, &mut found)?;
        if body.limit() == 0 { Err(Unreadable::Unpacked(largest)) } else { found.finish() }
    }

    /// Adds a query's fields, which win over the body's.
    #[must_use]
    pub fn under_query(self, query: &str) -> Self {
        let mut values = Named::default();
        for (name, value) in
            form_urlencoded::parse(query.as_bytes()).into_owned().chain(self.values)
        {
            values.entry(name).or_insert(value);
        }
        Self { values, ..self }
    }

    /// The value of a field.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.values.get(name).map(String::as_str)
    }

    /// The names and values of the fields that were kept, in their order.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.values.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    pub(crate) fn digest(&self) -> &[u8] {
        &self.digest
    }

    /// The files, in their order.
    pub fn files(&self) -> &[File] {
        &self.files
    }
}

fn read_as(
    content_type: &str,
    body: impl Read,
    found: &mut Collector<'_>,
) -> Result<(), Unreadable> {
    let essence =
        content_type.split([';', ',']).next().unwrap_or_default().trim().to_ascii_lowercase();
    let strict = found.keep == Keep::NamedStrictly;
    let is_json = essence == "application/json" || strict && essence.contains("json");
    let is_form = essence == "application/x-www-form-urlencoded" || strict && essence.is_empty();
    let parameters = content_type.split_once(';').filter(|_| essence.starts_with("multipart/"));
    let boundary = parameters.filter(|_| strict || essence == "multipart/form-data").and_then(
        |(_, parameters)| multer::parse_boundary(format!("multipart/form-data;{parameters}")).ok(),
    );

    let boundaries = || content_type.to_ascii_lowercase().matches("boundary=").count();
    if parameters.is_some() && (boundary.is_none() || boundaries() > 1) {
        found.object(Unreadable::Malformed("multipart: its Content-Type needs one boundary"));
    }

    let mut body = BufReader::with_capacity(SNIFFED, body);
    let may_be_json = is_json || strict && body.fill_buf().map_or(true, json::may_begin);
    let mut bytes = Vec::with_capacity(SNIFFED);
    if may_be_json || is_form {
        // Broken compression leaves what was unpacked before the break.
        if body.by_ref().take(LARGEST_FIELDS + 1).read_to_end(&mut bytes).is_err() {
            found.object(Unreadable::Malformed("in its Content-Encoding"));
        }
        if bytes.len() as u64 > LARGEST_FIELDS {
            return Err(Unreadable::Fields);
        }
    }
    if may_be_json && !json::read(&bytes, found) && is_json {
        found.object(Unreadable::Malformed("JSON"));
    }
    if is_form {
        form_urlencoded::parse(&bytes).for_each(|(name, value)| found.add_form(&name, &value));
    }
    match boundary {
        Some(boundary) => multipart::read(&mut bytes.chain(body), boundary, found)?,
        None if may_be_json || is_form => found.digest_whole(&bytes),
        None => found.digest_rest(body),
    }
    Ok(())
}
