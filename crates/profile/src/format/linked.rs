//! Names that refer to other parts of a profile. They are looked up once, when the profile is
//! loaded, so that a call finds keys, limits and scopes by index.

use std::ops::Deref;
use std::sync::OnceLock;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A list of the names of keys, limits or scopes.
pub(crate) type Refs = Linked<Vec<String>>;

/// A list or a table as it is written, and the index of what each name in it refers to.
#[derive(Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(transparent)]
#[schemars(inline, description = "")]
pub(crate) struct Linked<T> {
    written: T,
    #[serde(skip)]
    indexes: OnceLock<Vec<usize>>,
}

impl<T> Linked<T>
where
    for<'a> &'a T: IntoIterator,
{
    pub(crate) fn link(&self, indexes: impl Iterator<Item = usize>) {
        self.indexes.get_or_init(|| indexes.collect());
    }

    pub(crate) fn indexes(&self) -> &[usize] {
        let indexes = self.indexes.get().map_or(&[][..], Vec::as_slice);
        debug_assert_eq!(indexes.len(), self.written.into_iter().count(), "a name is not linked");
        indexes
    }
}

impl<T> Deref for Linked<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.written
    }
}

pub(crate) type Named<T> = IndexMap<String, T, foldhash::fast::RandomState>;
