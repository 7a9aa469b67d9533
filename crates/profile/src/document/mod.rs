//! TOML files, with errors that point at file, line and key.

mod layer;
mod mistake;

use std::sync::Arc;

use serde::de::DeserializeOwned;
use toml::de::{DeTable, DeValue};

pub use self::layer::Layer;
pub(crate) use self::layer::{Stack, merge};
pub(crate) use self::mistake::Flaw;
pub use self::mistake::{Mistake, no_such};

/// The text of a TOML file, and its name for error messages.
#[derive(Clone, Debug)]
pub struct Document {
    name: Arc<str>,
    text: Arc<str>,
}

impl Document {
    /// A document with this name and text.
    pub fn new(name: &str, text: &str) -> Self {
        Self { name: name.into(), text: text.into() }
    }

    /// The text, as it was given.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Reads the whole document.
    ///
    /// # Errors
    /// If it is not TOML, or not a `T`.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, Mistake> {
        deserialize(self.table()?).map_err(|flaw| self.mistake(&flaw.path, flaw.message))
    }

    /// An error about the key at `path`, or about the nearest table above it that is there.
    pub fn mistake(&self, path: &[impl AsRef<str>], message: impl Into<String>) -> Mistake {
        let key: Vec<_> = path.iter().map(AsRef::as_ref).collect();
        let line = self.find(&key).map(|(_, offset)| self.line_at(offset));
        Mistake::new(&self.name, line, &key, message.into())
    }

    fn table(&self) -> Result<toml::Table, Mistake> {
        self.text.parse().map_err(|error: toml::de::Error| {
            let line = error.span().map(|span| self.line_at(span.start));
            Mistake::new(&self.name, line, &[], error.message().to_owned())
        })
    }

    /// How many steps of `path` the document has, and the offset of the last of them.
    fn find(&self, path: &[&str]) -> Option<(usize, usize)> {
        let root = DeValue::Table(DeTable::parse(&self.text).ok()?.into_inner());
        let (mut value, mut found) = (&root, None);
        for (depth, step) in path.iter().enumerate() {
            let next = match value {
                DeValue::Table(table) => {
                    table.get_key_value(*step).map(|(key, value)| (key.span().start, value))
                }
                DeValue::Array(items) => {
                    let item = step.parse().ok().and_then(|index: usize| items.get(index));
                    item.map(|item| (item.span().start, item))
                }
                _ => None,
            };
            let Some((offset, next)) = next else { break };
            (value, found) = (next.get_ref(), Some((depth + 1, offset)));
        }
        found
    }

    fn line_at(&self, offset: usize) -> usize {
        self.text.bytes().take(offset).filter(|byte| *byte == b'\n').count() + 1
    }
}

pub(crate) fn deserialize<T: DeserializeOwned>(table: toml::Table) -> Result<T, Flaw> {
    serde_path_to_error::deserialize(table).map_err(Flaw::from)
}
