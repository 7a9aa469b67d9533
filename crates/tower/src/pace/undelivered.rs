/// Why the inner service has no response. The text goes to the caller, so it must hold no secret.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Undelivered {
    /// The request certainly did not reach the platform.
    #[error("the call was not sent: {0}")]
    NotSent(String),
    /// It may have.
    #[error("the call may or may not have been carried out: {0}")]
    Unknown(String),
}

#[cfg(any(feature = "hyper", feature = "reqwest"))]
impl Undelivered {
    /// What a client's error comes to. Only its causes are quoted, since some clients put the URL
    /// in the error itself.
    pub(super) fn after(error: &dyn std::error::Error, has_connected: bool) -> Self {
        let causes = std::iter::successors(error.source(), |cause| (*cause).source());
        let causes = causes.map(ToString::to_string).collect::<Vec<_>>().join(": ");
        match causes {
            causes if !has_connected => {
                Self::NotSent(format!("cannot reach the upstream: {causes}"))
            }
            causes if causes.is_empty() => Self::Unknown("the client failed".to_owned()),
            causes => Self::Unknown(causes),
        }
    }
}

#[cfg(feature = "hyper")]
impl From<hyper_util::client::legacy::Error> for Undelivered {
    fn from(error: hyper_util::client::legacy::Error) -> Self {
        Self::after(&error, !error.is_connect())
    }
}
