use std::borrow::Cow;
use std::fmt;

use serde::de::{IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer as _};
use serde_json::de::StrRead;
use serde_json::value::RawValue;
use serde_json::{Deserializer, Map, Value};

use super::{Collector, Keep};

const BOM: &str = "\u{feff}";

/// Whether a body that starts like this could be a JSON object.
pub(super) fn may_begin(start: &[u8]) -> bool {
    let start = start.strip_prefix(BOM.as_bytes()).unwrap_or(start);
    start.trim_ascii_start().first().is_none_or(|first| *first == b'{')
}

/// Reads an object's members and builds no tree. Tells whether the body is JSON, or empty.
pub(super) fn read(json: &[u8], found: &mut Collector<'_>) -> bool {
    // A stray byte in the text of a message must not hide the fields after it.
    let json = String::from_utf8_lossy(json);
    let json = json.trim_start_matches(BOM).trim();
    if !json.starts_with('{') {
        return json.is_empty() || serde_json::from_str::<IgnoredAny>(json).is_ok();
    }
    // The members before a break have been added by the time that it is found.
    let is_whole = read_object(json, "", found);
    if !is_whole && found.keep != Keep::NamedStrictly {
        read_object(&mend(json), "", found);
    }
    is_whole
}

/// The whole of a body that is a JSON object, or is one once it is mended.
pub(super) fn object(json: &[u8]) -> Option<Map<String, Value>> {
    let json = String::from_utf8_lossy(json);
    let json = json.trim_start_matches(BOM);
    serde_json::from_str(json).or_else(|_| serde_json::from_str(&mend(json))).ok()
}

fn read_object(json: &str, prefix: &str, found: &mut Collector<'_>) -> bool {
    for_each_member(json, |name, written| {
        if name.contains('/') {
            return true;
        }
        let name = if prefix.is_empty() { Cow::from(name) } else { [prefix, name].concat().into() };
        let is_wanted = found.note_field(&name);
        let looks_into = written.starts_with('{') && found.looks_into(&name);
        if looks_into && !read_object(written, &format!("{name}/"), found) {
            return false;
        }
        if is_wanted && written != "null" {
            let text = written.starts_with('"').then(|| serde_json::from_str(written).ok());
            found.add(&name, text.flatten().as_ref().map_or(written, |Text(text)| text));
        }
        true
    })
    .is_some_and(|mut after| after.end().is_ok())
}

/// The value at a JSON pointer. Only that value is built, however large the rest is.
pub(crate) fn value_at(json: &str, pointer: &str) -> Option<Value> {
    let Some(path) =
        pointer.strip_prefix('/').filter(|it| json.starts_with('{') && !it.contains('~'))
    else {
        return serde_json::from_str::<Value>(json).ok()?.pointer_mut(pointer).map(Value::take);
    };
    let (wanted, rest) = path.split_at(path.find('/').unwrap_or(path.len()));
    let mut found = None;
    let mut after = for_each_member(json, |name, written| {
        found = if name == wanted { Some(written) } else { found };
        true
    })?;
    after.end().ok()?;
    value_at(found?, rest)
}

/// Calls `visit` with each member of an object, for as long as it returns true. Returns the reader
/// after the object, if that is whole.
fn for_each_member<'a>(
    json: &'a str,
    visit: impl FnMut(&str, &'a str) -> bool,
) -> Option<Deserializer<StrRead<'a>>> {
    let mut reader = Deserializer::from_str(json);
    reader.deserialize_map(Members(visit)).ok().map(|()| reader)
}

/// Some platforms take raw line breaks and unknown escapes in strings, and shell scripts send them.
/// An unknown escape stands for the character after its backslash.
fn mend(json: &str) -> String {
    let (mut mended, mut chars) = (String::with_capacity(json.len()), json.chars().peekable());
    let mut is_in_string = false;
    while let Some(c) = chars.next() {
        match c {
            '\\' => {
                let known = chars.next_if(|next| r#""\/bfnrtu"#.contains(*next));
                mended.extend(known.into_iter().flat_map(|known| [c, known]));
            }
            '\0'..' ' if is_in_string => mended += &format!("\\u{:04x}", u32::from(c)),
            '\0'..' ' => mended.push(' '),
            _ => {
                is_in_string ^= c == '"';
                mended.push(c);
            }
        }
    }
    mended
}

/// A JSON string, which is borrowed unless it has an escape.
#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

struct Members<F>(F);

impl<'de, F: FnMut(&str, &'de str) -> bool> Visitor<'de> for Members<F> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<M: MapAccess<'de>>(mut self, mut members: M) -> Result<(), M::Error> {
        while let Some((Text(name), value)) = members.next_entry::<_, &RawValue>()? {
            if !self.0(&name, value.get()) {
                return Err(serde::de::Error::custom("a member cannot be read"));
            }
        }
        Ok(())
    }
}

pub(crate) fn scalar(value: &Value) -> Option<String> {
    value.as_str().map(str::to_owned).or_else(|| value.as_number().map(ToString::to_string))
}
