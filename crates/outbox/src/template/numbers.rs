//! The filters that read a cell as a number. [`comparisons`](super::comparisons) adds them to a
//! template.

use std::sync::Arc;

use minijinja::{Environment, Error, ErrorKind, State, Value};

/// A number. An empty cell is 0, as in a spreadsheet, and any other text is an error.
pub(super) const NUMBER: &str = "_number";
/// A number if the cell is one, and otherwise its plain value.
pub(super) const NUMBER_IF_ANY: &str = "_number_if_any";
/// The cell without its sheet's number format.
pub(super) const PLAIN: &str = "_plain";
/// The same, for a cell that is compared with a date. That works only if its year comes first.
pub(super) const DATE: &str = "_date";
/// The variable that holds the [`PlainValues`]. No template can spell its name.
const PLAIN_VALUES: &str = "plain values";

pub(super) fn add_filters(environment: &mut Environment<'_>) {
    environment.add_filter(PLAIN, plain);
    environment.add_filter(DATE, |state: &State<'_, '_>, value: Value| {
        let value = plain(state, value);
        match value.as_str().filter(|text| !is_iso_date(text)) {
            Some(text) => Err(unlike(text, "a date, and is not written as 2027-04-25")),
            None => Ok(value),
        }
    });
    environment.add_filter(NUMBER_IF_ANY, |state: &State<'_, '_>, value: Value| {
        let value = plain(state, value);
        value.as_str().and_then(parse).unwrap_or(value)
    });
    environment.add_filter(NUMBER, |state: &State<'_, '_>, value: Value| {
        let value = plain(state, value);
        let Some(text) = value.as_str() else {
            return Ok(if value.is_undefined() { Value::from(0) } else { value });
        };
        parse(text).ok_or_else(|| unlike(text, "a number, and is not plainly one"))
    });
}

pub(super) fn is_iso_date(text: &str) -> bool {
    text.get(..10).is_some_and(|date| date.parse::<jiff::civil::Date>().is_ok())
}

fn unlike(cell: &str, other: &str) -> Error {
    let shown: String = cell.chars().take(40).flat_map(char::escape_debug).collect();
    Error::new(ErrorKind::InvalidOperation, format!("`{shown}` is compared with {other}"))
}

/// The plain values of the cells that a sheet shows in another way. Each is found by the address
/// of its shown text, because two cells may show the same and hold 0.6 and 1.4.
#[derive(Default)]
pub(super) struct PlainValues(Vec<(Value, Value)>);

impl PlainValues {
    /// A cell as a template's value.
    pub(super) fn value(&mut self, shown: &str, plain: &str) -> Value {
        if shown == plain {
            return shown.into();
        }
        // Copies of a shared string keep its address.
        let value = Value::from(Arc::<str>::from(shown));
        self.0.extend(address(&value).map(|address| (address, plain.into())));
        value
    }

    /// The variable through which the filters find them, if there are any.
    pub(super) fn into_variable(self) -> Option<(&'static str, Value)> {
        (!self.0.is_empty()).then(|| (PLAIN_VALUES, Value::from_pairs(self.0)))
    }
}

fn address(text: &Value) -> Option<Value> {
    Some(text.as_str()?.as_ptr().addr().into())
}

fn plain(state: &State<'_, '_>, value: Value) -> Value {
    let found = state.lookup(PLAIN_VALUES).and_then(|all| all.get_item(&address(&value)?).ok());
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
