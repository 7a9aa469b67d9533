//! What the doctor reports.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Status {
    Ok,
    /// The test could not be made, or its answer settles nothing.
    Untested,
    Failed,
}

/// The result of one test.
#[derive(Serialize, Deserialize)]
pub(crate) struct TestResult {
    /// What was tested, such as `telegram`, `proxy` or `bot news`.
    pub(crate) subject: String,
    pub(crate) status: Status,
    pub(crate) detail: String,
    /// What to change.
    pub(crate) advice: Option<String>,
}

impl TestResult {
    pub(crate) fn ok(subject: &str, detail: impl Into<String>) -> Self {
        Self { subject: subject.into(), status: Status::Ok, detail: detail.into(), advice: None }
    }

    pub(crate) fn untested(subject: &str, detail: impl Into<String>) -> Self {
        Self { status: Status::Untested, ..Self::ok(subject, detail) }
    }

    pub(crate) fn failed(subject: &str, detail: impl Into<String>, advice: &str) -> Self {
        Self { status: Status::Failed, ..Self::ok(subject, detail) }.with_advice(advice)
    }

    pub(crate) fn with_advice(self, advice: &str) -> Self {
        Self { advice: Some(advice.to_owned()), ..self }
    }
}

/// The advice beside the first of these signs that an error's text has. The libraries behind those
/// errors have no variants for most of them.
pub(super) fn advice_for(error: &str, table: &[(&[&str], &'static str)]) -> Option<&'static str> {
    let has_sign = |signs: &[&str]| signs.iter().any(|sign| error.contains(sign));
    table.iter().find(|(signs, _)| has_sign(signs)).map(|(_, advice)| *advice)
}
