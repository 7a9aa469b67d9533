use std::sync::Arc;

/// The last check before a request is written. A paced request has one in its extensions.
///
/// Connecting can take seconds, and meanwhile the platform may announce a pause, or another node may
/// take over a job. So a client that has had to connect asks here, and returns
/// [`Undelivered::NotSent`](crate::Undelivered::NotSent) if the check fails.
#[derive(Clone)]
pub struct WriteCheck(Arc<dyn Fn() -> bool + Send + Sync>);

impl WriteCheck {
    pub(super) fn new(check: impl Fn() -> bool + Send + Sync + 'static) -> Self {
        Self(Arc::new(check))
    }

    /// Whether the request may still go.
    pub fn passes(&self) -> bool {
        self.0()
    }
}

impl std::fmt::Debug for WriteCheck {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("WriteCheck")
    }
}
