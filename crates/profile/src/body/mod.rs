//! Reads fields out of a request's body, without changing or keeping the body.

mod json;
mod multipart;

use std::io::Read;

use bytes::Bytes;
use flate2::read::{MultiGzDecoder, ZlibDecoder};
use http::HeaderMap;
use http::header::{CONTENT_ENCODING, CONTENT_TYPE};
use indexmap::IndexMap;

/// The most that a body's fields may take together, files apart.
const LARGEST_FIELDS: u64 = 8 << 20;

/// The fields and files of a JSON, form or multipart body.
///
/// Every value is text: a JSON string without its quotes, and any other JSON as it was written.
/// Of two fields with one name, the first counts.
#[derive(Clone, Debug, Default)]
pub struct Fields {
    values: IndexMap<String, String>,
    files: Vec<File>,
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

/// What to keep of a body.
#[derive(Clone, Copy, Debug)]
pub enum Keep<'a> {
    /// The fields with these names, and the sizes of files.
    Only(&'a [String]),
    /// Every field, and every file's content.
    Everything,
}

impl Keep<'_> {
    fn wants(self, name: &str) -> bool {
        match self {
            Self::Only(names) => names.iter().any(|wanted| wanted == name),
            Self::Everything => true,
        }
    }
}

/// A body is past one of the limits on reading it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Oversized {
    /// Its fields take too much.
    #[error("the body's fields, files apart, take more than {} MiB", LARGEST_FIELDS >> 20)]
    Fields,
    /// It has too many parts.
    #[error("the body has more than {} parts", multipart::MOST_PARTS)]
    Parts,
    /// It is compressed, and unpacks to more than this many bytes.
    #[error("the body unpacks to more than {0} bytes")]
    Unpacked(u64),
}

impl Fields {
    /// Reads a body that may be compressed, and may unpack to at most `largest` bytes.
    ///
    /// A body of another type has no fields, and a broken one has those before the break. It is for
    /// the platform to object to either.
    ///
    /// # Errors
    /// If the body is too large to be read.
    pub fn read(
        headers: &HeaderMap,
        body: impl Read,
        keep: Keep<'_>,
        largest: u64,
    ) -> Result<Self, Oversized> {
        let mut fields = Self::default();
        let content_type = headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
        let (Some(content_type), Some(body)) = (content_type, decoded(headers, body)) else {
            return Ok(fields);
        };
        let mut body = body.take(largest.saturating_add(1));
        let is = |wanted: &str| {
            content_type.split(';').next().is_some_and(|it| it.trim().eq_ignore_ascii_case(wanted))
        };
        if is("application/json") {
            json::read(&whole(&mut body)?, keep, &mut fields);
        } else if is("application/x-www-form-urlencoded") {
            fields.add_form(&whole(&mut body)?, keep);
        } else if let Ok(boundary) = multer::parse_boundary(content_type) {
            multipart::read(&mut body, boundary, keep, &mut fields)?;
        }
        if body.limit() == 0 { Err(Oversized::Unpacked(largest)) } else { Ok(fields) }
    }

    /// Adds a query's fields, which win over the body's.
    #[must_use]
    pub fn under_query(self, query: &str) -> Self {
        let mut fields = Self { values: IndexMap::new(), files: self.files };
        fields.add_form(query.as_bytes(), Keep::Everything);
        self.values.into_iter().for_each(|(name, value)| fields.add(name, value));
        fields
    }

    /// The value of a field.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.values.get(name).map(String::as_str)
    }

    /// The names and values of the fields that were kept, in their order.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.values.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    /// The files, in their order.
    pub fn files(&self) -> &[File] {
        &self.files
    }

    fn add(&mut self, name: String, value: String) {
        self.values.entry(name).or_insert(value);
    }

    fn add_form(&mut self, form: &[u8], keep: Keep<'_>) {
        for (name, value) in form_urlencoded::parse(form).filter(|(name, _)| keep.wants(name)) {
            self.add(name.into_owned(), value.into_owned());
        }
    }
}

/// The body without its compression, or `None` if that is of an unknown kind.
pub(crate) fn decoded<'a>(headers: &HeaderMap, body: impl Read + 'a) -> Option<Box<dyn Read + 'a>> {
    let encoding = headers.get(CONTENT_ENCODING).map(|value| value.as_bytes().to_ascii_lowercase());
    match encoding.as_deref() {
        None | Some(b"" | b"identity") => Some(Box::new(body)),
        Some(b"gzip" | b"x-gzip") => Some(Box::new(MultiGzDecoder::new(body))),
        Some(b"deflate") => Some(Box::new(ZlibDecoder::new(body))),
        Some(_) => None,
    }
}

fn whole(body: impl Read) -> Result<Vec<u8>, Oversized> {
    let mut bytes = Vec::new();
    // Broken compression leaves what was unpacked before the break.
    _ = body.take(LARGEST_FIELDS + 1).read_to_end(&mut bytes);
    if bytes.len() as u64 > LARGEST_FIELDS { Err(Oversized::Fields) } else { Ok(bytes) }
}
