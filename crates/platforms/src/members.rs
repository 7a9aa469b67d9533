//! Small helpers for the JSON objects that calls and responses are made of.

use serde_json::{Map, Value};

/// Those of an object's members that have one of these names.
pub(crate) fn pick(object: &Value, names: &[&str]) -> Map<String, Value> {
    let found =
        names.iter().filter_map(|name| Some(((*name).to_owned(), object.get(name)?.clone())));
    found.filter(|(_, value)| !value.is_null()).collect()
}

pub(crate) fn remove(object: &mut Value, names: &[&str]) {
    if let Value::Object(members) = object {
        members.retain(|name, _| !names.contains(&name.as_str()));
    }
}

/// An id as text, whether it was written as a string or as a number.
pub(crate) fn id_of(value: &Value) -> Option<String> {
    let written = value.as_str().map(|id| id.trim().to_owned());
    written.or_else(|| value.as_number().map(ToString::to_string)).filter(|id| !id.is_empty())
}

/// A list that may have come through a form, where it is a string of JSON.
pub(crate) fn list_of(value: &Value) -> Vec<Value> {
    match value {
        Value::Array(items) => items.clone(),
        Value::String(list) => serde_json::from_str(list).unwrap_or_default(),
        _ => Vec::new(),
    }
}

/// A call's path, and its query with the question mark or else an empty string.
pub(crate) fn path_and_query(target: &str) -> (&str, &str) {
    target.split_at(target.find('?').unwrap_or(target.len()))
}

/// The start of a value from outside, made safe to quote in an error.
pub(crate) fn excerpt(text: &str) -> String {
    const LONGEST: usize = 80;
    text.chars().take(LONGEST).map(|c| if c.is_control() { ' ' } else { c }).collect()
}
