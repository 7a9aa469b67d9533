//! The names of columns.

/// A column's name as a template spells it: `First Name` becomes `first_name`.
pub fn column_name(written: &str) -> String {
    let words = written.split(|it: char| !it.is_alphanumeric()).filter(|it| !it.is_empty());
    words.collect::<Vec<_>>().join("_").to_lowercase()
}

/// Adds a column under a name of its own: `column_3` if it has none, `name_2` if it is taken.
pub(super) fn add(columns: &mut Vec<String>, written: &str) {
    let mut base = column_name(written);
    if base.is_empty() {
        base = format!("column_{}", columns.len() + 1);
    }
    let mut name = base.clone();
    let mut copy = 1;
    while columns.contains(&name) {
        copy += 1;
        name = format!("{base}_{copy}");
    }
    columns.push(name);
}

pub(super) fn all(written: &[String]) -> Vec<String> {
    let mut columns = Vec::new();
    for name in written {
        add(&mut columns, name);
    }
    columns
}
