//! On some platforms an edit changes only the fields that it names. An edit of a message's text
//! must then not replace a waiting edit of its buttons.

use botpace_core::Edit;
use botpace_profile::Fields;
use serde_json::{Map, Value};

/// The same edit, as one that replaces only edits that name the same fields. `None` if it replaces
/// nothing, because each edit's files are added to those of the one before.
pub(super) fn narrowed(edit: Edit, fields: &Fields) -> Option<Edit> {
    fields.files().is_empty().then_some(())?;
    let mut names = Vec::new();
    for (name, value) in fields.iter() {
        // The changes may be wrapped, as in `{"message": {"content": "…"}}`.
        let members: Map<String, Value> = serde_json::from_str(value).unwrap_or_default();
        names.extend(members.keys().map(|member| format!("{name}/{member}")));
        names.push(name.to_owned());
    }
    names.sort_unstable();
    Some(Edit { kind: edit.kind.child(names), ..edit })
}
