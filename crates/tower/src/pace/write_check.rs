use std::sync::Arc;

use crate::pacer::PauseCheck;

/// The last check before a request is written. A paced request has one in its extensions.
///
/// Connecting can take seconds, and meanwhile the platform may announce a pause, or another node
/// may take over a job. So a client that has had to connect asks here, and returns
/// [`Undelivered::NotSent`](crate::Undelivered::NotSent) if the check fails.
#[derive(Clone)]
pub struct WriteCheck(pub(super) Check);

#[derive(Clone)]
pub(super) enum Check {
    NotPaused(PauseCheck),
    Custom(Arc<dyn Fn() -> bool + Send + Sync>),
}

impl WriteCheck {
    /// Whether the request may still go.
    pub fn passes(&self) -> bool {
        match &self.0 {
            Check::NotPaused(check) => !check.is_paused(),
            Check::Custom(passes) => passes(),
        }
    }
}

impl std::fmt::Debug for WriteCheck {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("WriteCheck")
    }
}
