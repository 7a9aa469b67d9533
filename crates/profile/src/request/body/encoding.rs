//! The kinds of compression that botpace can unpack.

use std::borrow::Cow;
use std::io::Read;

use flate2::read::{MultiGzDecoder, ZlibDecoder};
use http::header::{ACCEPT_ENCODING, CONTENT_ENCODING};
use http::{HeaderMap, HeaderValue};

/// No more of a response is read.
const LONGEST_TEXT: usize = 4 << 20;

#[derive(Clone, Copy)]
enum Encoding {
    Identity,
    Gzip,
    Deflate,
}

impl Encoding {
    fn named(name: &[u8]) -> Option<Self> {
        let known = [
            ("", Self::Identity),
            ("identity", Self::Identity),
            ("gzip", Self::Gzip),
            ("x-gzip", Self::Gzip),
            ("deflate", Self::Deflate),
        ];
        let is_it = |known: &str| name.trim_ascii().eq_ignore_ascii_case(known.as_bytes());
        known.into_iter().find_map(|(known, encoding)| is_it(known).then_some(encoding))
    }

    fn of_body(headers: &HeaderMap) -> Option<Self> {
        Self::named(headers.get(CONTENT_ENCODING).map(HeaderValue::as_bytes).unwrap_or_default())
    }
}

pub(crate) fn can_decode(headers: &HeaderMap) -> bool {
    Encoding::of_body(headers).is_some()
}

/// The body without its compression, or `None` if that is of an unknown kind.
pub(super) fn decoded<'a>(headers: &HeaderMap, body: impl Read + 'a) -> Option<Box<dyn Read + 'a>> {
    Some(match Encoding::of_body(headers)? {
        Encoding::Identity => Box::new(body),
        Encoding::Gzip => Box::new(MultiGzDecoder::new(body)),
        Encoding::Deflate => Box::new(ZlibDecoder::new(body)),
    })
}

/// The start of a response's body, as text. A body that is cut short still shows its beginning.
pub(crate) fn unpacked<'a>(headers: &HeaderMap, body: &'a [u8]) -> Cow<'a, str> {
    if !headers.contains_key(CONTENT_ENCODING) {
        return String::from_utf8_lossy(&body[..body.len().min(LONGEST_TEXT)]);
    }
    let mut bytes = Vec::new();
    _ = decoded(headers, body).map(|it| it.take(LONGEST_TEXT as u64).read_to_end(&mut bytes));
    String::from_utf8_lossy(&bytes).into_owned().into()
}

/// Takes out of a request's `Accept-Encoding` whatever botpace cannot unpack, such as `br`, so that
/// both botpace and the caller can read the response.
pub fn accept_only_readable(headers: &mut HeaderMap) {
    let lists = headers.get_all(ACCEPT_ENCODING);
    let offers = || lists.iter().flat_map(|list| list.as_bytes().split(|byte| *byte == b','));
    // An offer may have a weight, as in `gzip;q=0.8`.
    let is_readable = |offer: &&[u8]| {
        offer.split(|byte| *byte == b';').next().and_then(Encoding::named).is_some()
    };
    if offers().all(|offer| is_readable(&offer)) {
        return;
    }
    let kept: Vec<_> = offers().filter(is_readable).map(<[u8]>::trim_ascii).collect();
    let kept = HeaderValue::from_bytes(&kept.join(&b", "[..])).ok().filter(|it| !it.is_empty());
    headers.insert(ACCEPT_ENCODING, kept.unwrap_or(HeaderValue::from_static("identity")));
}
