use std::fmt;

use serde::Deserializer as _;
use serde::de::{MapAccess, Visitor};
use serde_json::value::RawValue;

use super::{Fields, Keep};

/// Reads an object's members in one pass, and builds no tree.
pub(super) fn read(json: &[u8], keep: Keep<'_>, fields: &mut Fields) {
    // A stray byte in the text of a message must not hide the fields after it.
    let json = String::from_utf8_lossy(json);
    // The members before a break have been added by the time that it is found.
    let mut read =
        |json| serde_json::Deserializer::from_str(json).deserialize_map(Members { keep, fields });
    let mended;
    if read(&json).is_err() {
        mended = mend(&json);
        _ = read(&mended);
    }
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

struct Members<'a> {
    keep: Keep<'a>,
    fields: &'a mut Fields,
}

impl<'de> Visitor<'de> for Members<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<M: MapAccess<'de>>(self, mut members: M) -> Result<(), M::Error> {
        while let Some((name, value)) = members.next_entry::<String, &RawValue>()? {
            let written = value.get();
            if self.keep.wants(&name) && written != "null" {
                let text = serde_json::from_str(written).unwrap_or_else(|_| written.to_owned());
                self.fields.add(name, text);
            }
        }
        Ok(())
    }
}
