use std::fmt;
use std::sync::LazyLock;

use regex_lite::{Captures, Regex};
use serde_path_to_error::Segment;

/// Something wrong in a file, shown as `file:line: key: what is wrong`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mistake {
    file: String,
    line: Option<usize>,
    key: String,
    message: String,
}

impl Mistake {
    pub(super) fn new(file: &str, line: Option<usize>, key: &[&str], message: String) -> Self {
        let (key, message) = (without_tokens(&key.join(".")), without_tokens(&message));
        Self { file: file.to_owned(), line, key, message }
    }
}

impl fmt::Display for Mistake {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.file)?;
        if let Some(line) = self.line {
            write!(f, ":{line}")?;
        }
        if !self.key.is_empty() {
            write!(f, ": {}", self.key)?;
        }
        write!(f, ": {}", self.message)
    }
}

impl std::error::Error for Mistake {}

/// Something wrong at a key, before it is known which file said so.
#[derive(Debug)]
pub(crate) struct Flaw {
    pub(super) path: Vec<String>,
    pub(super) message: String,
}

impl Flaw {
    pub(crate) fn new(path: &[&str], message: impl Into<String>) -> Self {
        Self { path: path.iter().map(|step| (*step).to_owned()).collect(), message: message.into() }
    }
}

impl From<serde_path_to_error::Error<toml::de::Error>> for Flaw {
    fn from(error: serde_path_to_error::Error<toml::de::Error>) -> Self {
        let path = error.path().iter().filter_map(|segment| match segment {
            Segment::Map { key } => Some(key.clone()),
            Segment::Seq { index } => Some(index.to_string()),
            Segment::Enum { .. } | Segment::Unknown => None,
        });
        let (path, message): (Vec<_>, _) = (path.collect(), error.inner().message());
        // serde quotes a value of the wrong type, and here that may be a secret.
        let is_secret =
            message.starts_with("invalid") && path.iter().any(|it| it.contains("token"));
        let message = match message.rsplit_once(", expected ").filter(|_| is_secret) {
            Some((_, expected)) => format!("expected {expected}"),
            None => with_near_miss(message),
        };
        // The name of a Rust type means nothing to the file's author.
        let message = match message.split_once("expected struct ") {
            Some((complaint, _)) => format!("{complaint}expected a table"),
            None => message,
        };
        Self { path, message }
    }
}

/// People paste a token where a name, an id or a table belongs, and a mistake is logged and shown.
/// A token is taken to be a number, a colon and more, or a long word with both digits and letters.
fn without_tokens(text: &str) -> String {
    static SUSPECT: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r"\d+:[\w-]{6,}|[\w-]{24,}").ok());
    let redact = |found: &Captures<'_>| {
        let has = |kind: fn(char) -> bool| found[0].contains(kind);
        let is_token = has(|it| it.is_ascii_digit()) && has(char::is_alphabetic);
        if is_token { "[redacted]".to_owned() } else { found[0].to_owned() }
    };
    SUSPECT.as_ref().map_or(text.into(), |it| it.replace_all(text, redact)).into_owned()
}

/// serde lists every name that it expected. The nearest of them is more use than the list.
fn with_near_miss(message: &str) -> String {
    let nearest = message.split_once(", expected ").and_then(|(complaint, expected)| {
        let given = complaint.strip_prefix("unknown ")?.split('`').nth(1)?;
        let meant = near_miss(given, expected.split('`').skip(1).step_by(2))?;
        Some(format!("{complaint}; did you mean `{meant}`?"))
    });
    nearest.unwrap_or_else(|| message.to_owned())
}

/// Says that there is no such `kind` of thing as `given`, and what may have been meant.
pub fn no_such<'a>(kind: &str, given: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let (known, given): (Vec<_>, _) = (known.into_iter().collect(), &without_tokens(given));
    match near_miss(given, known.iter().copied()) {
        Some(meant) => format!("there is no {kind} `{given}`; did you mean `{meant}`?"),
        None if known.is_empty() => format!("there is no {kind} `{given}`"),
        None => format!("there is no {kind} `{given}`, only: {}", known.join(", ")),
    }
}

/// The known name that `given` is most likely a misspelling of.
pub(super) fn near_miss<'a>(
    given: &str,
    known: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    const SIMILAR_ENOUGH: f64 = 0.8;
    let given = given.to_lowercase();
    let scored =
        known.into_iter().map(|name| (strsim::jaro_winkler(&given, &name.to_lowercase()), name));
    let (score, nearest) = scored.max_by(|a, b| a.0.total_cmp(&b.0))?;
    (score >= SIMILAR_ENOUGH).then_some(nearest)
}
