//! Tells from a table's first rows where its recipients begin and what its columns are.

use super::error::{ListError, Problem, excerpt};
use super::header::{self, Choice, Wanted};
use super::limits::MOST_COLUMNS;
use super::record::Record;
use super::{id, names};

pub(super) struct Layout {
    /// The number of non-empty rows above the first recipient.
    pub(super) above: usize,
    pub(super) columns: Vec<String>,
    pub(super) id_place: usize,
    pub(super) shape: Shape,
}

pub(super) enum Shape {
    /// A header of this many cells, empty ones included.
    Headed(usize),
    /// No header, and the id column given by its number.
    Numbered,
    /// One id on each row, perhaps after some empty columns.
    Bare,
    /// One row of ids.
    Line,
}

impl Layout {
    pub(super) fn of(head: &[Record], wanted: &Wanted) -> Result<Self, ListError> {
        if let Some((index, choice)) = header::find(head, wanted) {
            return Self::headed(&head[..index], &head[index], choice);
        }
        let Some(first) = head.first() else { return Err(Problem::Empty.in_list()) };
        let place = match wanted {
            Wanted::Place(place) => Some(*place),
            _ if wanted.name() == "chat_id" => None,
            _ => return Err(no_column(wanted.name(), first)),
        };
        let above = head.iter().take_while(|it| is_title(it, place)).count();
        let Some((top, below)) = head[above..].split_first() else {
            return Err(no_column(wanted.name(), first));
        };
        let id_place =
            place.or_else(|| top.cells.iter().position(|it| !it.is_empty())).unwrap_or(0);
        let (columns, shape) = if place.is_some() {
            (names::all(&vec![String::new(); id_place + 1]), Shape::Numbered)
        } else if below.is_empty() && is_line_of_ids(top)? {
            (vec!["chat_id".to_owned()], Shape::Line)
        } else {
            (vec!["chat_id".to_owned()], Shape::Bare)
        };
        let cell = top.cell(id_place);
        let is_word = id::tidy(cell).is_ok() && !id::is_likely(cell);
        let is_alone = place.is_some() || top.filled().count() == 1;
        if is_word && is_alone && below.iter().any(|it| id::is_likely(it.cell(id_place))) {
            return Err(Problem::Heading(excerpt(cell)).in_row(top.number));
        }
        Ok(Self { above, columns, id_place, shape })
    }

    fn headed(titles: &[Record], header: &Record, choice: Choice) -> Result<Self, ListError> {
        for record in titles {
            let cell = record.cell(choice.index);
            // A short number is a year or a count, unless the rest of a recipient's row is there.
            let is_full = id::is_likely(cell) && record.width() >= header.width();
            let first = record.filled().next().unwrap_or("");
            let found = [cell, first].into_iter().find(|it| id::is_certain(it));
            if let Some(id) = found.or(is_full.then_some(cell)) {
                return Err(Problem::AboveHeader(excerpt(id), header.number).in_row(record.number));
            }
        }
        if header.width() > MOST_COLUMNS {
            return Err(Problem::Columns.in_row(header.number));
        }
        let mut written = header.cells.clone();
        written.resize(header.width().max(choice.index + 1), String::new());
        let columns = names::all(&written);
        if let Some(rival) = choice.rival {
            let rivals = Problem::Rivals(columns[choice.index].clone(), columns[rival].clone());
            return Err(rivals.in_row(header.number));
        }
        let shape = Shape::Headed(header.cells.len());
        Ok(Self { above: titles.len() + 1, columns, id_place: choice.index, shape })
    }
}

pub(super) fn no_column(name: &str, record: &Record) -> ListError {
    Problem::NoColumn(name.to_owned(), excerpt(&record.joined(", "))).in_row(record.number)
}

/// With no header to go by, only prose that holds no id is safe to skip.
fn is_title(record: &Record, id_place: Option<usize>) -> bool {
    let text = id_place.map_or(record.filled().next().unwrap_or(""), |place| record.cell(place));
    let mut words = record.filled().flat_map(str::split_whitespace);
    let is_prose = text.contains(char::is_whitespace) && text.contains(char::is_alphabetic);
    is_prose && !words.next().is_some_and(id::is_likely) && !words.any(id::is_certain)
}

/// Whether a list's only row is several ids, and not one id with its columns.
fn is_line_of_ids(record: &Record) -> Result<bool, ListError> {
    let joined = record.joined(",");
    let count = record.filled().count();
    let is_grouped = if count == 1 {
        joined.contains(' ') && joined.split(' ').all(|it| it.len() == 3 && id::is_digits(it))
    } else {
        let is_number = matches!(id::tidy(&joined), Ok(_) | Err(super::error::Flaw::Rounded));
        is_number || (count == 2 && record.filled().all(|it| it.len() <= 3 && id::is_digits(it)))
    };
    if is_grouped {
        return Err(Problem::OneOrSeveral(excerpt(&joined)).in_row(record.number));
    }
    let certain = record.filled().filter(|it| id::is_certain(it)).count();
    Ok(count > 1 && record.filled().all(id::is_likely) && (certain == 0 || certain == count))
}
