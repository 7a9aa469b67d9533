//! Undoes what spreadsheets do to an id, unless digits were lost.

use super::error::Flaw;
use super::limits::EXACT_DIGITS;
use super::record::is_blank;

/// What exports write for a missing value or under the last row.
const PLACEHOLDERS: [&str; 10] =
    ["null", "none", "nan", "na", "n/a", "#n/a", "undefined", "true", "false", "total"];

/// The id that a non-empty cell stands for.
pub(super) fn tidy(cell: &str) -> Result<String, Flaw> {
    if is_digits(cell.strip_prefix('-').unwrap_or(cell)) {
        return Ok(cell.to_owned());
    }
    let text = unwrapped(cell);
    let (sign, unsigned) = match text.strip_prefix(['-', '\u{2010}', '\u{2011}', '–', '—', '−'])
    {
        Some(rest) => ("-", rest),
        None => ("", text.strip_prefix('+').unwrap_or(text)),
    };
    if is_scientific(unsigned) {
        return Err(Flaw::Scientific);
    }
    if is_date(text) {
        return Err(Flaw::Date);
    }
    if unsigned.starts_with(|it: char| it.is_ascii_digit())
        && unsigned.chars().all(|it| it.is_ascii_digit() || is_group_mark(it))
    {
        return Ok(format!("{sign}{}", whole(unsigned)?));
    }
    let is_error = text.starts_with('#') && text.ends_with(['!', '?']);
    if is_error
        || !text.contains(char::is_alphanumeric)
        || text.contains(|it: char| is_blank(it) || it.is_control() || ",;|\"{[".contains(it))
        || PLACEHOLDERS.iter().any(|it| it.eq_ignore_ascii_case(text))
    {
        return Err(Flaw::Other);
    }
    Ok(text.to_owned())
}

/// Whether a cell is an id, whole or mangled, and not a word of a title or a header.
pub(super) fn is_likely(cell: &str) -> bool {
    match tidy(cell) {
        Ok(id) => is_digits(id.trim_start_matches('-')) || has_shape(&id),
        Err(flaw) => matches!(flaw, Flaw::Scientific | Flaw::Rounded),
    }
}

/// Whether a cell is likely an id, and too long to be a count or a year.
pub(super) fn is_certain(cell: &str) -> bool {
    is_likely(cell) && (cell.len() > 4 || cell.contains('@'))
}

fn has_shape(id: &str) -> bool {
    let digits = id.bytes().filter(u8::is_ascii_digit).count();
    let is_code = id.bytes().all(|it| it.is_ascii_uppercase() || it.is_ascii_digit());
    let is_hex = id.bytes().all(|it| it.is_ascii_hexdigit() || it == b'-');
    id.starts_with('@')
        || (digits > 0 && id.split_once([':', '/']).is_some_and(|(_, rest)| !rest.is_empty()))
        || (digits > 0 && is_code && id.len() >= 9)
        || (is_hex && id.len() >= 24)
}

/// Without the marks that keep a spreadsheet from taking it for a number or a formula.
fn unwrapped(cell: &str) -> &str {
    let formula = cell.strip_prefix("=\"").and_then(|it| it.strip_suffix('"'));
    let is_wrapping = |it| is_blank(it) || "'‘’“”\u{200c}\u{200d}".contains(it);
    formula.unwrap_or(cell).trim_end_matches([',', ';']).trim_matches(is_wrapping)
}

pub(super) fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|it| it.is_ascii_digit())
}

fn is_group_mark(char: char) -> bool {
    matches!(char, ',' | '.' | '\'' | '’' | ' ' | '\u{a0}' | '\u{2009}' | '\u{202f}')
}

fn is_scientific(text: &str) -> bool {
    text.split_once(['e', 'E']).is_some_and(|(mantissa, exponent)| {
        let exponent = exponent.strip_prefix(['+', '-']).unwrap_or(exponent);
        exponent.len() <= 3 && is_digits(exponent) && mantissa.splitn(2, ['.', ',']).all(is_digits)
    })
}

fn is_date(text: &str) -> bool {
    let day = text.split([' ', 'T']).next().unwrap_or(text);
    ['-', '/', '.', ':'].into_iter().any(|mark| {
        let mut lengths = day.split(mark).map(|it| if is_digits(it) { it.len() } else { 0 });
        let lengths: [_; 4] = std::array::from_fn(|_| lengths.next());
        matches!(
            lengths,
            [Some(4), Some(1 | 2), Some(1 | 2), None]
                | [Some(1 | 2), Some(1 | 2), Some(2 | 4), None]
        )
    })
}

/// The digits of a number that may have thousands separators and a fraction of zero.
fn whole(number: &str) -> Result<String, Flaw> {
    // Three zeros could as well be the last group of thousands.
    let decimal = number.rsplit_once(['.', ',']).filter(|(_, fraction)| {
        !matches!(fraction.len(), 0 | 3) && fraction.bytes().all(|it| it == b'0')
    });
    let grouped = decimal.map_or(number, |(whole, _)| whole);
    let Some(mark) = grouped.chars().find(|it| is_group_mark(*it)) else {
        let is_rounded = decimal.is_some() && grouped.len() > EXACT_DIGITS;
        return if is_rounded { Err(Flaw::Rounded) } else { Ok(grouped.to_owned()) };
    };
    let groups: Vec<_> = grouped.split(mark).collect();
    let is_regular = groups.iter().enumerate().all(|(index, group)| {
        is_digits(group) && (group.len() == 3 || (index == 0 && group.len() < 3))
    });
    let could_be_fraction = matches!(mark, '.' | ',') && groups.len() == 2 && decimal.is_none();
    let digits = groups.concat();
    if !is_regular || could_be_fraction {
        Err(if mark == ' ' { Flaw::Other } else { Flaw::Fraction })
    } else if digits.len() > EXACT_DIGITS {
        // Only what was held as a number gets separators.
        Err(Flaw::Rounded)
    } else {
        Ok(digits)
    }
}
