//! Reads fields out of a request's body, without changing or keeping the body.

mod collector;
mod digest;
mod encoding;
mod fields;
mod json;
mod multipart;
mod part_headers;

use std::io::{self, BufRead, BufReader, Read};

use http::header::{CONTENT_ENCODING, CONTENT_TYPE};
use http::{HeaderMap, HeaderName};
use serde_json::Value;
use smol_str::{StrExt, ToSmolStr};

use self::collector::Collector;
pub use self::encoding::accept_only_readable;
use self::encoding::decoded;
pub(crate) use self::encoding::{can_decode, unpacked};
use self::fields::Document;
pub use self::fields::{Fields, File, Keep};
pub(crate) use self::json::{scalar, value_at};
use super::unreadable::LARGEST_FIELDS;
use crate::Unreadable;

/// How far into a body to look for the brace that gives away JSON.
const SNIFFED: usize = 512;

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
        let media = MediaType::of(headers, &mut found);
        let Some(body) = decoded(headers, &mut body) else {
            found.note_error(Unreadable::Encoding);
            found.digest_rest(body);
            return found.finish();
        };
        let mut body = BufReader::with_capacity(SNIFFED, body.take(largest.saturating_add(1)));
        let (may_be_json, mut start) = (media.may_be_json(|| body.fill_buf().ok()), Vec::new());
        // Broken compression leaves what was unpacked before the break.
        if (may_be_json || media.is_form)
            && body.by_ref().take(LARGEST_FIELDS + 1).read_to_end(&mut start).is_err()
        {
            found.note_error(Unreadable::Malformed("in its Content-Encoding"));
        }
        media.collect(may_be_json, &start, &mut body, &mut found)?;
        if body.get_ref().limit() == 0 {
            Err(Unreadable::Unpacked(largest))
        } else {
            found.finish()
        }
    }

    /// As [`Fields::read`], for a body in memory. Unless it is compressed, it is not copied.
    ///
    /// # Errors
    /// As for [`Fields::read`].
    pub fn from_slice(
        headers: &HeaderMap,
        body: &[u8],
        names: &[String],
        keep: Keep,
        largest: u64,
    ) -> Result<Self, Unreadable> {
        if headers.contains_key(CONTENT_ENCODING) || body.len() as u64 > largest {
            return Self::read(headers, body, names, keep, largest);
        }
        let mut found = Collector::new(names, keep);
        let media = MediaType::of(headers, &mut found);
        let may_be_json = media.may_be_json(|| body.get(..body.len().min(SNIFFED)));
        media.collect(may_be_json, body, io::empty(), &mut found)?;
        found.finish()
    }

    /// What [`Keep::Named`] reads from `written`, which is `json` as text, without parsing that.
    pub fn of_json(json: &Value, names: &[String], written: &[u8]) -> Self {
        let found = names.iter().filter_map(|name| {
            let value = match name.split('/').try_fold(json, |it, member| it.get(member))? {
                Value::Null => return None,
                Value::String(text) => text.into(),
                other => other.to_smolstr(),
            };
            Some((name.into(), value))
        });
        Self { values: found.collect(), digest: blake3::hash(written).into(), ..Self::default() }
    }
}

/// How a body is to be read, by its `Content-Type`.
struct MediaType {
    is_json: bool,
    is_form: bool,
    /// The boundary of a multipart body.
    boundary: Option<String>,
    is_strict: bool,
}

impl MediaType {
    fn of(headers: &HeaderMap, found: &mut Collector<'_>) -> Self {
        let written = headers.get(CONTENT_TYPE).map(|value| value.as_bytes());
        let written = String::from_utf8_lossy(written.unwrap_or_default());
        let essence = written.split([';', ',']).next().unwrap_or_default().trim();
        let (essence, is_strict) =
            (essence.to_ascii_lowercase_smolstr(), found.keep == Keep::NamedStrictly);
        let parameters =
            essence.starts_with("multipart/").then(|| written.split_once(';')).flatten();
        let boundary = parameters
            .filter(|_| is_strict || essence == "multipart/form-data")
            .and_then(|(_, parameters)| {
                multer::parse_boundary(format!("multipart/form-data;{parameters}")).ok()
            });

        let is_repeated = |name: &HeaderName| headers.get_all(name).iter().nth(1).is_some();
        if let Some(name) = [CONTENT_TYPE, CONTENT_ENCODING].into_iter().find(is_repeated) {
            found.note_error(Unreadable::Ambiguous(name.to_string()));
        }
        let boundaries = || written.to_ascii_lowercase().matches("boundary=").count();
        if parameters.is_some() && (boundary.is_none() || boundaries() > 1) {
            found.note_error(Unreadable::Malformed(
                "multipart: its Content-Type needs one boundary",
            ));
        }
        Self {
            is_json: essence == "application/json" || is_strict && essence.contains("json"),
            is_form: essence == "application/x-www-form-urlencoded"
                || is_strict && essence.is_empty(),
            boundary,
            is_strict,
        }
    }

    /// `start` gives `None` if the body cannot be unpacked.
    fn may_be_json<'a>(&self, start: impl FnOnce() -> Option<&'a [u8]>) -> bool {
        self.is_json || self.is_strict && start().is_none_or(json::may_begin)
    }

    /// `start` is the whole of a body that may be JSON or is a form. Any other may go on in `rest`.
    fn collect(
        self,
        may_be_json: bool,
        start: &[u8],
        rest: impl Read,
        found: &mut Collector<'_>,
    ) -> Result<(), Unreadable> {
        let is_text = may_be_json || self.is_form;
        if is_text && start.len() as u64 > LARGEST_FIELDS {
            return Err(Unreadable::Fields);
        }
        if is_text && found.keep == Keep::AllFields {
            // Of two fields of a form with one name, the first counts.
            let form = || {
                let pairs: Vec<_> = form_urlencoded::parse(start).collect();
                pairs.into_iter().rev().map(|(name, value)| (name.into(), value.into())).collect()
            };
            let members = if may_be_json { json::object(start) } else { Some(form()) };
            found.set_document(members.map(|members| Document { members, is_json: may_be_json }));
            return Ok(());
        }
        if may_be_json && !json::read(start, found) && self.is_json {
            found.note_error(Unreadable::Malformed("JSON"));
        }
        if self.is_form {
            form_urlencoded::parse(start).for_each(|(name, value)| found.add_form(&name, &value));
        }
        match self.boundary {
            Some(boundary) => multipart::read(&mut start.chain(rest), boundary, found)?,
            None if is_text => found.digest_whole(start),
            None => found.digest_rest(start.chain(rest)),
        }
        Ok(())
    }
}
