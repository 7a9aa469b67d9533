use std::io;
use std::time::Duration;

use botpace_profile::{Profile, Unreadable};
use bytes::Bytes;
use http::{Response, StatusCode};

use crate::BoxError;
use crate::caps::Reached;

#[derive(Debug, thiserror::Error)]
pub(crate) enum SpoolError {
    #[error("the body is larger than the {0} bytes that caps.body allows")]
    TooLarge(u64),
    #[error(transparent)]
    Unreadable(#[from] Unreadable),
    #[error("the spool is full")]
    Full,
    #[error("the body did not arrive whole: {0}")]
    Broken(BoxError),
    #[error("the body could not be kept on disk: {0}")]
    Disk(#[from] io::Error),
}

impl SpoolError {
    /// The response in the platform's shape. A cap that caused it is counted.
    pub(crate) fn answer(&self, profile: &Profile, reached: &Reached) -> Response<Bytes> {
        let status = match self {
            Self::TooLarge(_) => StatusCode::PAYLOAD_TOO_LARGE,
            Self::Unreadable(why) => why.status(),
            Self::Broken(_) => StatusCode::BAD_REQUEST,
            Self::Full => {
                reached.spool.add();
                return profile.refusal(Duration::ZERO);
            }
            Self::Disk(_) => {
                tracing::error!("{self}");
                StatusCode::BAD_GATEWAY
            }
        };
        if status == StatusCode::PAYLOAD_TOO_LARGE {
            reached.body.add();
        }
        profile.error(status, &self.to_string())
    }
}
