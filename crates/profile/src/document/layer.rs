use toml::{Table, Value};

use super::mistake::near_miss;
use super::{Document, Flaw, Mistake};

/// A profile, or changes to the one beneath it.
#[derive(Clone, Debug)]
pub struct Layer {
    document: Document,
    /// Where in the document the layer stands.
    prefix: Vec<String>,
    table: Table,
}

impl Document {
    /// The whole document, as a profile or a set of changes to one.
    ///
    /// # Errors
    /// If it is not TOML.
    pub fn layer(&self) -> Result<Layer, Mistake> {
        Ok(self.layer_at(&[], self.table()?))
    }

    /// Changes to a profile that stand in this document under `path`.
    pub fn layer_at(&self, path: &[&str], table: Table) -> Layer {
        let prefix = path.iter().map(|step| (*step).to_owned()).collect();
        Layer { document: self.clone(), prefix, table }
    }
}

impl Layer {
    /// The name of the profile that this layer asks to be laid over.
    pub fn extends(&self) -> Option<&str> {
        self.table.get("extends")?.as_str()
    }

    pub(crate) fn has(&self, section: &str, name: &str) -> bool {
        self.names_in(section).any(|known| known == name)
    }

    pub(crate) fn changes(&self, section: &str) -> bool {
        self.table.contains_key(section)
    }

    fn full_path<'a>(&'a self, path: &'a [String]) -> Vec<&'a str> {
        self.prefix.iter().chain(path).map(String::as_str).collect()
    }

    /// How many steps of `path` this layer has.
    fn depth(&self, path: &[String]) -> usize {
        let found = self.document.find(&self.full_path(path));
        found.map_or(0, |(depth, _)| depth.saturating_sub(self.prefix.len()))
    }

    fn names_in(&self, section: &str) -> impl Iterator<Item = &str> {
        let entries = self.table.get(section).and_then(Value::as_table);
        entries.into_iter().flat_map(Table::keys).map(String::as_str)
    }
}

/// Layers, lowest first.
pub(crate) struct Stack<'a>(pub(crate) &'a [Layer]);

impl Stack<'_> {
    /// Finds the file to blame for a flaw of the merged profile: the layer that has the longest
    /// part of the flaw's path, and of several such layers the highest.
    pub(crate) fn blame(&self, Flaw { path, mut message }: Flaw) -> Mistake {
        let layers = self.0.iter().enumerate();
        let Some((height, layer)) = layers.max_by_key(|(_, layer)| layer.depth(&path)) else {
            return Mistake::new("profile", None, &[], message);
        };
        // A misspelt name makes a new, incomplete entry where a change to an old one was meant.
        if let [section, name, ..] = path.as_slice() {
            let below = || self.0[..height].iter().flat_map(|layer| layer.names_in(section));
            if below().all(|known| known != name)
                && let Some(meant) = near_miss(name, below())
            {
                message = format!("{message}; did you mean `{section}.{meant}`?");
            }
        }
        layer.document.mistake(&layer.full_path(&path), message)
    }
}

/// Lays each layer over those before it.
pub(crate) fn merge(layers: &[Layer]) -> Table {
    layers.iter().fold(Table::new(), |below, layer| lay_over(below, layer.table.clone()))
}

/// Tables are merged and other values replaced. New entries go first, because the first route that
/// matches wins and the last one matches everything.
fn lay_over(mut below: Table, above: Table) -> Table {
    let mut merged = Table::new();
    for (key, value) in above {
        match (below.get_mut(&key), value) {
            (Some(Value::Table(old)), Value::Table(new)) => {
                *old = lay_over(std::mem::take(old), new);
            }
            (Some(old), new) => *old = new,
            (None, new) => _ = merged.insert(key, new),
        }
    }
    merged.extend(below);
    merged
}
