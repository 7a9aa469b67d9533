//! The keys of the format that only a gateway reads, or only a guard.

use toml::{Table, Value};

/// Which end of a call a profile is used at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// The sender's.
    Gateway,
    /// The receiver's.
    Guard,
}

/// For the top of the file, for each limit and for each route: a gateway's keys, and a guard's.
const KEYS: [(Option<&str>, &[&str], &[&str]); 3] = [
    (
        None,
        &[
            "origins",
            "hold",
            "interim_hold",
            "retry",
            "retry_only",
            "resend_plain",
            "strikes",
            "scopes",
            "files",
            "clients",
            "outbox",
        ],
        &["failure"],
    ),
    (
        Some("limits"),
        &["advisory", "reply_burst", "own_pace", "paced"],
        &["shared", "block", "ladder", "wait", "shadow"],
    ),
    (
        Some("routes"),
        &[
            "order",
            "scopes",
            "origin",
            "edits",
            "cancels",
            "spread",
            "hears",
            "never_queued",
            "deduplicated",
            "sets_state",
            "streams",
        ],
        &["failure"],
    ),
];

/// Those of them that a profile has.
pub(super) fn keys_in(profile: &Table) -> Vec<(Role, &'static str)> {
    let mut found = Vec::new();
    for (section, of_gateway, of_guard) in KEYS {
        let tables: Vec<_> = section.map_or(vec![profile], |name| {
            let entries = profile.get(name).and_then(Value::as_table);
            entries.into_iter().flat_map(Table::values).filter_map(Value::as_table).collect()
        });
        for (role, keys) in [(Role::Gateway, of_gateway), (Role::Guard, of_guard)] {
            for &key in keys {
                if tables.iter().any(|it| it.contains_key(key)) && !found.contains(&(role, key)) {
                    found.push((role, key));
                }
            }
        }
    }
    found
}
