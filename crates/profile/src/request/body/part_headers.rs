//! Whether every framework reads a multipart part's headers as botpace does.
//!
//! They differ on letter case, escapes, `name*=`, repeated parameters, an empty `filename` and
//! transfer encodings. A guard that missed a field would not count the call, so it refuses a part
//! on which they could differ.

use std::sync::LazyLock;

use http::HeaderMap;
use http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use regex_lite::Regex;

/// One parameter, at the start of the text, with its value quoted or as a token.
static PARAMETER: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r#"^\s*;\s*([\w*-]+)=(?:"((?:[^"\\]|\\.)*)"|([^\s;"]*))"#).ok());
const SAME_BYTES: [&str; 3] = ["7bit", "8bit", "binary"];
/// In these, digits and Latin letters are the bytes that they are in UTF-8.
const LIKE_UTF_8: [&str; 5] = ["utf-8", "utf8", "us-ascii", "iso-8859-", "windows-125"];

/// A part's headers, where all agree on its name.
pub(super) struct PartHeaders {
    /// Its name, as it is written.
    pub(super) name: String,
    /// Whether all take it for a text field, and its bytes for the value.
    pub(super) is_plain_text: bool,
}

impl PartHeaders {
    pub(super) fn read(headers: &HeaderMap) -> Option<Self> {
        let texts = |name: &str| {
            let values = headers.get_all(name).into_iter();
            values.map(|it| String::from_utf8_lossy(it.as_bytes()).into_owned()).collect::<Vec<_>>()
        };
        let [disposition] = &texts(CONTENT_DISPOSITION.as_str())[..] else { return None };
        let (kind, mut rest) = disposition.split_at(disposition.find(';')?);
        kind.trim().eq_ignore_ascii_case("form-data").then_some(())?;

        let (mut name, mut has_file_name) = (None, false);
        while !rest.trim_matches([';', ' ']).is_empty() {
            let found = PARAMETER.as_ref()?.captures(rest)?;
            let (key, value) = (found.get(1)?.as_str(), found.get(2).or(found.get(3))?.as_str());
            let lowercase = key.to_ascii_lowercase();
            // Some take the first `name=` in the header and some the last `; name=`, even in
            // quotes.
            let sought = if name.is_none() { "name=" } else { ";name=" };
            let hides_name = value.to_ascii_lowercase().replace([' ', '\t'], "").contains(sought);
            match &*lowercase {
                _ if hides_name => return None,
                "name" if key == "name" && name.is_none() => name = Some(value.to_owned()),
                other if other == "name" || other.starts_with("name*") => return None,
                other => has_file_name |= other.starts_with("filename"),
            }
            rest = &rest[found.get(0)?.end()..];
        }

        let is_unencoded = texts("content-transfer-encoding")
            .iter()
            .all(|it| SAME_BYTES.iter().any(|known| it.trim().eq_ignore_ascii_case(known)));
        let content_type = texts(CONTENT_TYPE.as_str()).concat().to_ascii_lowercase();
        let is_like_utf_8 = content_type.split("charset").skip(1).all(|charset| {
            let charset = charset.trim_start_matches([' ', '=', '"']);
            LIKE_UTF_8.iter().any(|known| charset.starts_with(known))
        });
        let is_nested = content_type.contains("multipart/");
        let is_plain_text = !has_file_name && is_unencoded && is_like_utf_8 && !is_nested;
        // `=?` begins a name in the encoding of mail headers.
        Some(Self { name: name.filter(|name| !name.contains("=?"))?, is_plain_text })
    }
}
