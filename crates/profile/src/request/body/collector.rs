use std::io::Read;

use smallvec::SmallVec;

use super::digest::Digest;
use super::fields::Document;
use super::{Fields, File, Keep};
use crate::Unreadable;

/// Picks the wanted fields out of those that a parser meets.
pub(super) struct Collector<'a> {
    names: &'a [String],
    pub(super) keep: Keep,
    fields: Fields,
    /// The wanted names that have been met, and the objects around them.
    met: SmallVec<[&'a str; 8]>,
    error: Option<Unreadable>,
    pub(super) digest: Digest,
}

impl<'a> Collector<'a> {
    pub(super) fn new(names: &'a [String], keep: Keep) -> Self {
        let (fields, met, digest) = Default::default();
        Self { names, keep, fields, met, error: None, digest }
    }

    /// Notes a field, and tells whether its value is wanted.
    pub(super) fn note_field(&mut self, name: &str) -> bool {
        let (mut is_wanted, mut alike) = (self.keeps_all() && !name.contains('/'), None);
        for wanted in self.names {
            let ends_there = wanted.as_bytes().get(name.len()).is_none_or(|next| *next == b'/');
            let start =
                wanted.get(..name.len()).filter(|it| ends_there && it.eq_ignore_ascii_case(name));
            if start.is_some() && alike != Some(name) {
                alike = start;
            }
            is_wanted |= start.is_some() && wanted == name;
        }
        match alike {
            Some(known) if known == name && !self.met.contains(&known) => self.met.push(known),
            Some(known) => self.note_error(Unreadable::Ambiguous(known.to_owned())),
            None => {}
        }
        is_wanted
    }

    /// Whether a wanted field lies within this one.
    pub(super) fn looks_into(&self, name: &str) -> bool {
        self.names.iter().any(|it| it.strip_prefix(name).is_some_and(|rest| rest.starts_with('/')))
    }

    /// Notes a field of a form, and tells under which name its value is wanted.
    pub(super) fn note_field_in_form(&mut self, written: &str) -> Option<String> {
        if self.keep == Keep::AllFields {
            return Some(written.to_owned());
        }
        let name = path_of(written);
        if self.keep == Keep::NamedStrictly
            && let Some(wanted) = self.taken_for(written).filter(|wanted| *wanted != name)
        {
            self.note_error(Unreadable::Ambiguous(wanted.to_owned()));
        }
        (!written.contains('/') && self.note_field(&name)).then_some(name)
    }

    /// The wanted field that some framework would take a form's field for. Some undo backslashes or
    /// percent signs in a name, some take off quotes, and PHP reads a dot or a space as `_`.
    pub(super) fn taken_for(&self, written: &str) -> Option<&'a str> {
        let decoded = percent_encoding::percent_decode_str(written).decode_utf8_lossy();
        let name = path_of(decoded.replace('\\', "").trim_matches([' ', '\t', '\'']));
        let names = [name.replace(['.', ' '], "_"), name];
        let is_it = |wanted: &&String| names.iter().any(|name| name.eq_ignore_ascii_case(wanted));
        self.names.iter().find(is_it).map(String::as_str)
    }

    /// The first of two fields with one name wins. Where all fields are kept, `finish` removes the
    /// repeats.
    pub(super) fn add(&mut self, name: &str, value: &str) {
        if self.keeps_all() || self.fields.get(name).is_none() {
            self.fields.values.push((name.into(), value.into()));
        }
    }

    pub(super) fn add_form(&mut self, name: &str, value: &str) {
        if let Some(name) = self.note_field_in_form(name) {
            self.add(&name, value);
        }
    }

    pub(super) fn set_document(&mut self, document: Option<Document>) {
        self.fields.document = document.map(Box::new);
    }

    fn keeps_all(&self) -> bool {
        matches!(self.keep, Keep::Everything | Keep::AllFields)
    }

    pub(super) fn add_file(&mut self, file: File) {
        self.fields.files.push(file);
    }

    /// Notes what only a strict reading fails on.
    pub(super) fn note_error(&mut self, error: Unreadable) {
        self.error.get_or_insert(error);
    }

    /// Only a sender has a use for the digest, so nobody else reads on for it.
    pub(super) fn digest_rest(&mut self, body: impl Read) {
        if self.keep == Keep::Named {
            let mut hasher = blake3::Hasher::new();
            _ = hasher.update_reader(body);
            self.digest.whole = Some(hasher.finalize());
        }
    }

    pub(super) fn digest_whole(&mut self, body: &[u8]) {
        self.digest.whole = (self.keep == Keep::Named).then(|| blake3::hash(body));
    }

    pub(super) fn finish(mut self) -> Result<Fields, Unreadable> {
        if self.keep == Keep::Named {
            self.fields.digest = self.digest.finish().into();
        } else if self.keeps_all() {
            self.fields.drop_repeats();
        }
        self.error.filter(|_| self.keep == Keep::NamedStrictly).map_or(Ok(self.fields), Err)
    }
}

/// A form's `a[b]` as `a/b`.
fn path_of(written: &str) -> String {
    written.replace('[', "/").replace(']', "")
}
