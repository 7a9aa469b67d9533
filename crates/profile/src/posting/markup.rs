use serde_json::{Map, Value};

use super::Posting;
use crate::format::ParseMode;
use crate::no_such;

/// The name that turns a platform's usual markup off.
const NONE: &str = "none";

impl<'p> Posting<'p> {
    /// The names of the platform's kinds of markup.
    pub fn parse_modes(&self) -> impl Iterator<Item = &'p str> + use<'p> {
        self.spec.parse_modes.keys().map(String::as_str)
    }

    /// The markup that is named, or else the one that these fields ask for, or else the platform's
    /// usual one.
    ///
    /// # Errors
    /// If the platform has no such markup, so that values could not be escaped for it.
    pub fn parse_mode(
        &self,
        name: Option<&str>,
        fields: &Map<String, Value>,
    ) -> Result<Option<&'p ParseMode>, String> {
        let modes = &self.spec.parse_modes;
        let switches = modes.values().flat_map(|mode| mode.fields.keys());
        let in_fields = switches.filter_map(|switch| fields.get(switch)?.as_str()).next();
        if name.zip(in_fields).is_some_and(|(name, other)| !name.eq_ignore_ascii_case(other)) {
            return Err("the parse mode is given twice, once as a field: keep one".to_owned());
        }
        let name = name.or(in_fields).or(self.spec.parse_mode.as_deref()).unwrap_or(NONE).trim();
        match modes.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)) {
            Some((_, mode)) => Ok(Some(mode)),
            None if name.eq_ignore_ascii_case(NONE) => Ok(None),
            None => Err(no_such("parse mode", name, self.parse_modes().chain([NONE]))),
        }
    }
}

impl ParseMode {
    /// `text`, written so that none of it is taken for markup.
    pub fn escape(&self, text: &str) -> String {
        let is_special = |c| self.replace.contains_key(&c) || self.backslash.contains(c);
        let (mut escaped, mut done) = (String::with_capacity(text.len()), 0);
        let keep = self.keep.iter().filter(|_| text.contains(is_special));
        for kept in keep.flat_map(|pattern| pattern.ranges(text)) {
            self.escape_into(&mut escaped, &text[done..kept.start]);
            done = kept.end;
            escaped.push_str(&text[kept]);
        }
        self.escape_into(&mut escaped, &text[done..]);
        escaped
    }

    fn escape_into(&self, escaped: &mut String, text: &str) {
        for c in text.chars() {
            match self.replace.get(&c) {
                Some(replacement) => escaped.push_str(replacement),
                None if self.backslash.contains(c) => escaped.extend(['\\', c]),
                None => escaped.push(c),
            }
        }
    }

    /// The fields that turn it on.
    pub fn fields(&self) -> &Map<String, Value> {
        &self.fields
    }
}
