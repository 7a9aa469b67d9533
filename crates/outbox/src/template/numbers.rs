//! The filters that read a cell as a number. [`comparisons`](super::comparisons) adds them to a
//! template.

use minijinja::{Environment, Error, ErrorKind, State, Value};

/// A number. An empty cell is 0, as in a spreadsheet, and any other text is an error.
pub(super) const NUMBER: &str = "_number";
/// A number if the cell is one, and otherwise its plain value.
pub(super) const NUMBER_IF_ANY: &str = "_number_if_any";
/// The cell without its sheet's number format.
pub(super) const PLAIN: &str = "_plain";
/// The variable that maps shown cells to plain values. No template can spell its name.
const PLAIN_VALUES: &str = "plain values";

pub(super) fn add_filters(environment: &mut Environment<'_>) {
    environment.add_filter(PLAIN, plain);
    environment.add_filter(NUMBER_IF_ANY, |state: &State<'_, '_>, value: Value| {
        let value = plain(state, value);
        value.as_str().and_then(parse).unwrap_or(value)
    });
    environment.add_filter(NUMBER, |state: &State<'_, '_>, value: Value| {
        let value = plain(state, value);
        let Some(text) = value.as_str() else {
            return Ok(if value.is_undefined() { Value::from(0) } else { value });
        };
        parse(text).ok_or_else(|| {
            let shown: String = text.chars().take(40).flat_map(char::escape_debug).collect();
            let why = format!("`{shown}` is compared with a number, and is not plainly one");
            Error::new(ErrorKind::InvalidOperation, why)
        })
    });
}

/// The variable through which the filters find a row's plain values, if it has any.
pub(super) fn plain_values(
    cells: &[String],
    values: &[(usize, String)],
) -> Option<(&'static str, Value)> {
    let pairs = values.iter().filter_map(|(place, plain)| {
        Some((cells.get(*place)?.as_str(), Value::from(plain.as_str())))
    });
    (!values.is_empty()).then(|| (PLAIN_VALUES, Value::from_pairs(pairs)))
}

fn plain(state: &State<'_, '_>, value: Value) -> Value {
    let found = state.lookup(PLAIN_VALUES).and_then(|values| values.get_item(&value).ok());
    found.filter(|plain| !plain.is_undefined()).unwrap_or(value)
}

/// Reads a number as a spreadsheet saves it in CSV. `1,234` is none, because its comma may mark
/// either thousands or a fraction.
fn parse(text: &str) -> Option<Value> {
    if let Ok(whole) = text.parse::<i64>() {
        return Some(whole.into());
    }
    let text = text.replace(char::is_whitespace, "").replace('−', "-");
    let (text, divisor) = text.strip_suffix('%').map_or((&*text, 1.0), |it| (it, 100.0));
    let count = |mark| text.matches(mark).count();
    let digits = match (count(','), count('.')) {
        (0, 0 | 1) => text.to_owned(),
        (1, 0) if text.rsplit(',').next()?.len() == 3 && !text.starts_with("0,") => return None,
        (1, _) if text.rfind(',') > text.rfind('.') => ungrouped(text, '.', ',')?,
        (0, _) => ungrouped(text, '.', ',')?,
        _ => ungrouped(text, ',', '.')?,
    };
    let number = digits.parse::<f64>().ok().filter(|number| number.is_finite())?;
    Some((number / divisor).into())
}

/// The number without its marks for thousands, if those stand three digits apart.
fn ungrouped(text: &str, thousands: char, point: char) -> Option<String> {
    let (whole, fraction) = text.split_once(point).unwrap_or((text, "0"));
    let is_regular = whole.split(thousands).skip(1).all(|group| group.len() == 3);
    is_regular.then(|| format!("{}.{fraction}", whole.replace(thousands, "")))
}
