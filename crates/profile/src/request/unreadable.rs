use http::StatusCode;

pub(super) const MOST_PARTS: usize = 1_000;
/// The most that a body's fields may take together, files apart.
pub(super) const LARGEST_FIELDS: u64 = 8 << 20;

/// Why a request's keys cannot be told.
///
/// Only a guard objects to more than size. The API behind it might read an ambiguous request
/// otherwise than it does, and the call would be charged to the wrong key.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Unreadable {
    /// Its body's fields take too much.
    #[error("the body's fields, files apart, take more than {} MiB", LARGEST_FIELDS >> 20)]
    Fields,
    /// Its body has too many parts.
    #[error("the body has more than {MOST_PARTS} parts")]
    Parts,
    /// Its body is compressed, and unpacks to more than this many bytes.
    #[error("the body unpacks to more than {0} bytes")]
    Unpacked(u64),
    /// Its body is compressed in an unknown way.
    #[error("the body's Content-Encoding must be gzip or deflate")]
    Encoding,
    /// Its body is not what its headers say.
    #[error("the body is not valid {0}")]
    Malformed(&'static str),
    /// It gives this field, parameter or header twice, or in another letter case.
    #[error("`{0}` is given more than once, or in another letter case or spelling")]
    Ambiguous(String),
    /// It sends this field as a file or in an encoding, which only some frameworks read as a field.
    #[error("`{0}` must be a plain field, with no file name, escape or transfer encoding")]
    NotPlain(String),
    /// Its path climbs, or is no path.
    #[error("the path must begin with `/`, and have no `.` or `..` segment")]
    Path,
    /// It asks to be taken for a method that has other limits.
    #[error("a header overrides the method")]
    Override,
}

impl Unreadable {
    /// The status to answer with.
    pub fn status(&self) -> StatusCode {
        match self {
            Self::Fields | Self::Parts | Self::Unpacked(_) => StatusCode::PAYLOAD_TOO_LARGE,
            Self::Encoding => StatusCode::UNSUPPORTED_MEDIA_TYPE,
            _ => StatusCode::BAD_REQUEST,
        }
    }
}
