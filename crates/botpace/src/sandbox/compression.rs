//! Compresses JSON answers for clients that accept it, as the proxies in front of platforms do.

use std::io::Write;

use brotli::CompressorWriter;
use bytes::Bytes;
use flate2::Compression;
use flate2::write::GzEncoder;
use http::header::{ACCEPT_ENCODING, CONTENT_ENCODING, CONTENT_TYPE};
use http::{HeaderMap, HeaderValue, Response};

const BROTLI_QUALITY: u32 = 4;
const BROTLI_WINDOW_BITS: u32 = 16;

#[derive(Clone, Copy)]
pub(super) enum Encoding {
    Brotli,
    Gzip,
}

impl Encoding {
    /// The best one that a request accepts.
    pub(super) fn accepted_by(request: &HeaderMap) -> Option<Self> {
        let lists = request.get_all(ACCEPT_ENCODING).iter().filter_map(|list| list.to_str().ok());
        let offers = lists.flat_map(|list| list.split(',')).filter_map(|offer| {
            let (name, weight) = offer.split_once(';').unwrap_or((offer, ""));
            let weight = weight.trim().strip_prefix("q=").and_then(|it| it.parse().ok());
            (weight != Some(0.0)).then_some(name.trim())
        });
        let offers: Vec<_> = offers.collect();
        [Self::Brotli, Self::Gzip].into_iter().find(|it| offers.contains(&it.name()))
    }

    pub(super) fn apply(self, response: &mut Response<Bytes>) {
        let content_type = response.headers().get(CONTENT_TYPE).map(HeaderValue::as_bytes);
        if content_type.is_some_and(|it| it.starts_with(b"application/json"))
            && let Ok(body) = self.compress(response.body())
        {
            *response.body_mut() = body.into();
            response.headers_mut().insert(CONTENT_ENCODING, HeaderValue::from_static(self.name()));
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Brotli => "br",
            Self::Gzip => "gzip",
        }
    }

    fn compress(self, body: &[u8]) -> std::io::Result<Vec<u8>> {
        match self {
            Self::Brotli => {
                let mut encoder =
                    CompressorWriter::new(Vec::new(), 0, BROTLI_QUALITY, BROTLI_WINDOW_BITS);
                encoder.write_all(body)?;
                Ok(encoder.into_inner())
            }
            Self::Gzip => {
                let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
                encoder.write_all(body)?;
                encoder.finish()
            }
        }
    }
}
