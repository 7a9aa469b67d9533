//! Tokens that the config keeps elsewhere: in a variable or in a file.
//!
//! No error quotes the variable's or the file's name, in case the token itself was put there.

use std::path::Path;

use super::text_file::read_utf8;

pub(super) fn read_variable(name: &str) -> Result<String, String> {
    let value = std::env::var(name).ok().map(|value| value.trim().to_owned());
    let unset = || "the variable that `token_env` names is not set".to_owned();
    value.filter(|value| !value.is_empty()).ok_or_else(unset)
}

pub(super) fn read_token_file(path: &Path) -> Result<String, String> {
    const FILE: &str = "the file that `token_file` names";
    let text = read_utf8(path).map_err(|error| format!("cannot read {FILE}: {error}"))?;
    let token = text.trim_start_matches('\u{feff}').trim();
    // A token in base64 can end in `=`.
    let is_in_token = |it: char| it.is_ascii_graphic() && !matches!(it, '=' | '"' | '\'');
    if token.is_empty() {
        Err(format!("{FILE} is empty"))
    } else if token.trim_end_matches('=').chars().all(is_in_token) {
        Ok(token.to_owned())
    } else {
        Err(format!("{FILE} must hold the token alone, with no name, quotes or other lines"))
    }
}
