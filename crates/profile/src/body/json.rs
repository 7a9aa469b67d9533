use std::fmt;

use serde::Deserializer as _;
use serde::de::{IgnoredAny, MapAccess, Visitor};
use serde_json::value::RawValue;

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

fn read_object(json: &str, prefix: &str, found: &mut Collector<'_>) -> bool {
    serde_json::Deserializer::from_str(json).deserialize_map(Members { prefix, found }).is_ok()
}

/// Some platforms take raw line breaks and unknown escapes in strings, and shell scripts send them.
fn mend(json: &str) -> String {
    let mut escaped = false;
    let mended = json.chars().map(|c| {
        let is_unknown_escape = escaped && !r#""\/bfnrtu"#.contains(c);
        escaped = !escaped && c == '\\';
        match c {
            _ if is_unknown_escape => '/',
            '\0'..' ' => ' ',
            _ => c,
        }
    });
    mended.collect()
}

struct Members<'a, 'n> {
    prefix: &'a str,
    found: &'a mut Collector<'n>,
}

impl<'de> Visitor<'de> for Members<'_, '_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<M: MapAccess<'de>>(self, mut members: M) -> Result<(), M::Error> {
        while let Some((mut name, value)) = members.next_entry::<String, &RawValue>()? {
            if name.contains('/') {
                continue;
            }
            name.insert_str(0, self.prefix);
            let (written, wanted) = (value.get(), self.found.meet(&name));
            if written.starts_with('{')
                && self.found.looks_into(&name)
                && !read_object(written, &format!("{name}/"), self.found)
            {
                return Err(serde::de::Error::custom("a member's name is not text"));
            }
            if wanted && written != "null" {
                let text = serde_json::from_str(written).unwrap_or_else(|_| written.to_owned());
                self.found.add(name, text);
            }
        }
        Ok(())
    }
}
