//! The responses that botpace makes itself.

use std::time::Duration;

use bytes::Bytes;
use http::{Response, StatusCode};

use crate::Profile;
use crate::format::Blanks;

impl Profile {
    /// The platform's own refusal. The wait is rounded up to whole seconds, and is never 0.
    pub fn refusal(&self, wait: Duration) -> Response<Bytes> {
        let wait_seconds = wait.as_secs().saturating_add((wait.subsec_nanos() > 0).into()).max(1);
        let status = StatusCode::TOO_MANY_REQUESTS;
        self.spec.replies.refusal.render(&Blanks { status, wait_seconds, message: reason(status) })
    }

    /// An error in the platform's shape, which reads like `Bad Request: the cause`.
    pub fn error(&self, status: StatusCode, cause: &str) -> Response<Bytes> {
        let message = &format!("{}: {cause}", reason(status));
        self.spec.replies.error.render(&Blanks { status, wait_seconds: 0, message })
    }
}

fn reason(status: StatusCode) -> &'static str {
    match status {
        // Client libraries know this status by its older name.
        StatusCode::PAYLOAD_TOO_LARGE => "Request Entity Too Large",
        _ => status.canonical_reason().unwrap_or("Error"),
    }
}
