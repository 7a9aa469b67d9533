//! What link buttons have in common on every platform: their checks, and their layout in rows.

use botpace_profile::Button;
use serde_json::{Map, Value};

use crate::members::excerpt;

pub(crate) const WEB_SCHEMES: &[&str] = &["https://", "http://"];

/// What a platform takes in one button. Lengths are in characters.
pub(crate) struct ButtonLimits {
    pub(crate) platform: &'static str,
    pub(crate) schemes: &'static [&'static str],
    pub(crate) longest_label: usize,
    pub(crate) longest_url: usize,
}

impl ButtonLimits {
    pub(crate) fn check(&self, buttons: &[Button]) -> Result<(), String> {
        buttons.iter().try_for_each(|button| self.check_one(button))
    }

    fn check_one(&self, Button { label, url }: &Button) -> Result<(), String> {
        if label.trim().is_empty() {
            return Err(format!("the button for `{}` has no label", excerpt(url)));
        }
        let fault = |part: &str, fault: &str| {
            Err(format!("the {part} of the button `{}` {fault}", excerpt(label)))
        };
        let address = self.schemes.iter().find_map(|scheme| {
            let (start, rest) = url.split_at_checked(scheme.len())?;
            start.eq_ignore_ascii_case(scheme).then_some(rest)
        });
        let Some(address) = address else {
            return fault("URL", &format!("must start with {}", self.schemes.join(" or ")));
        };
        if address.is_empty() || address.starts_with(['/', '?', '#']) {
            return fault("URL", "has no host");
        }
        if url.contains(|c: char| c.is_whitespace() || c.is_control()) {
            return fault("URL", "has whitespace or a control character: write a space as %20");
        }
        let lengths = [("label", label, self.longest_label), ("URL", url, self.longest_url)];
        for (part, text, most) in lengths {
            let (length, platform) = (text.chars().count(), self.platform);
            if length > most {
                return fault(
                    part,
                    &format!("has {length} characters, and {platform} takes {most}"),
                );
            }
        }
        Ok(())
    }
}

/// Lays buttons out in rows that are as narrow as `free_rows` allows. `None` if they do not fit.
pub(crate) fn in_rows(
    buttons: &[Button],
    free_rows: usize,
    widest: usize,
    write: impl Fn(&Button) -> Value,
) -> Option<Vec<Value>> {
    let width = (1..=widest).find(|width| buttons.len() <= width * free_rows)?;
    Some(buttons.chunks(width).map(|row| row.iter().map(&write).collect()).collect())
}

/// How many buttons these rows hold.
pub(crate) fn count_in(rows: &[Value]) -> usize {
    rows.iter().filter_map(Value::as_array).map(Vec::len).sum()
}

/// The list that new buttons join. It may be missing, or be written as a string of JSON.
pub(crate) fn list_in(fields: &Map<String, Value>, name: &str) -> Result<Vec<Value>, String> {
    let list = match fields.get(name) {
        None | Some(Value::Null) => Some(Vec::new()),
        Some(Value::String(text)) => serde_json::from_str(text).ok(),
        Some(other) => other.as_array().cloned(),
    };
    list.ok_or_else(|| format!("buttons cannot be added to `{name}`, which is not a list"))
}

/// The members of the object that holds a call's text.
pub(crate) fn members_of(fields: &mut Value) -> Result<&mut Map<String, Value>, String> {
    fields.as_object_mut().ok_or_else(|| "this call has no message to add buttons to".to_owned())
}
