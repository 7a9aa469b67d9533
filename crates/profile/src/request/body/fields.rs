//! What has been read out of a body.

use std::collections::HashSet;

use bytes::Bytes;
use serde_json::{Map, Value};
use smallvec::SmallVec;
use smol_str::SmolStr;

/// The fields and files of a JSON, form or multipart body.
///
/// Every value is text: a JSON string without its quotes, and any other JSON as it was written.
/// `a/b` names the member `b` of an object `a`, which a form writes as `a[b]`.
#[derive(Clone, Debug, Default)]
pub struct Fields {
    pub(super) values: SmallVec<[(SmolStr, SmolStr); 2]>,
    pub(super) files: Vec<File>,
    pub(super) digest: [u8; 32],
    /// Kept with [`Keep::AllFields`], since `values` has lost the types and the nested names.
    pub(super) document: Option<Box<Document>>,
}

/// A whole JSON or URL-encoded body.
#[derive(Clone, Debug)]
pub(super) struct Document {
    pub(super) members: Map<String, Value>,
    pub(super) is_json: bool,
}

/// A file in a multipart body.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct File {
    /// The name of its part.
    pub field: String,
    /// Its file name.
    pub name: String,
    /// Its size in bytes.
    pub size: u64,
    /// Its bytes, under [`Keep::Everything`].
    pub content: Bytes,
}

/// What to keep of a body, beyond the fields that are asked for and the sizes of files.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Keep {
    /// Nothing. It is for the platform to object to a body: one of another type has no fields, a
    /// broken one has those before the break, and of two fields with one name the first counts.
    Named,
    /// Nothing. JSON is read whatever type it claims, and what is broken or ambiguous is an error.
    NamedStrictly,
    /// Every top-level field, and every file's content. It is as lenient as [`Keep::Named`].
    Everything,
    /// Every field with its JSON type, as [`Fitter::take_apart`](crate::Fitter::take_apart) needs
    /// them, and no file's content.
    AllFields,
}

impl Fields {
    /// Adds a query's fields, which win over the body's.
    #[must_use]
    pub fn under_query(mut self, query: &str) -> Self {
        let in_query = form_urlencoded::parse(query.as_bytes());
        let in_query = in_query.map(|(name, value)| (name.into(), value.into()));
        self.values = in_query.chain(self.values).collect();
        self.drop_repeats();
        self
    }

    /// The value of a field.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.iter().find_map(|(given, value)| (given == name).then_some(value))
    }

    /// The names and values of the fields that were kept, in their order.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.values.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    pub(crate) fn is_json(&self) -> bool {
        self.document.as_ref().is_some_and(|document| document.is_json)
    }

    /// The fields as the members of an object. Those of a form are strings.
    pub(crate) fn to_json(&self) -> Map<String, Value> {
        match &self.document {
            Some(document) => document.members.clone(),
            None => self.iter().map(|(name, value)| (name.to_owned(), value.into())).collect(),
        }
    }

    pub(super) fn drop_repeats(&mut self) {
        let mut seen = HashSet::new();
        self.values.retain(|(name, _)| seen.insert(name.clone()));
    }

    pub(crate) fn digest(&self) -> &[u8] {
        &self.digest
    }

    /// The files, in their order.
    pub fn files(&self) -> &[File] {
        &self.files
    }
}
