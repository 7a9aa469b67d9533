//! Turns the rows of a sheet or of delimited text into recipients.

use super::error::{Flaw, ListError, Problem};
use super::fault::NO_RESULT;
use super::header::Wanted;
use super::layout::{self, Layout, Shape};
use super::limits::{HEAD_ROWS, MOST_COLUMNS};
use super::names::{self, column_name};
use super::record::{Record, trim};
use super::{Row, id};

/// `records` are the non-empty rows. A sheet has no `separator`.
pub(super) fn read<E: From<ListError>>(
    mut records: impl Iterator<Item = Result<Record, ListError>>,
    separator: Option<char>,
    wanted: &Wanted,
    each: &mut impl FnMut(&[String], Row) -> Result<(), E>,
) -> Result<Vec<String>, E> {
    let head: Vec<_> = records.by_ref().take(HEAD_ROWS).collect::<Result<_, _>>()?;
    let mut table = Table { layout: Layout::of(&head, wanted)?, separator };
    for record in head.into_iter().skip(table.layout.above).map(Ok).chain(records) {
        let record = record?;
        let number = record.number;
        if separator == Some(',') {
            check_decimal_comma(&record, table.layout.id_place)?;
        }
        if matches!(table.layout.shape, Shape::Line) {
            for place in (0..record.cells.len()).filter(|it| !record.cell(*it).is_empty()) {
                let chat = table.chat(&record, place).map_err(|it| it.in_row(number))?;
                each(&table.layout.columns, Row::bare(number, chat))?;
            }
        } else if matches!(table.layout.shape, Shape::Bare) && record.filled().count() > 1 {
            return Err(layout::no_column(wanted.name(), &record).into());
        } else if let Some(row) = table.row(record).map_err(|it| it.in_row(number))? {
            each(&table.layout.columns, row)?;
        }
    }
    Ok(table.layout.columns)
}

struct Table {
    layout: Layout,
    separator: Option<char>,
}

impl Table {
    /// The recipient on a row, unless it repeats the header.
    fn row(&mut self, mut record: Record) -> Result<Option<Row>, Problem> {
        let (number, width, place) = (record.number, record.width(), self.layout.id_place);
        if matches!(self.layout.shape, Shape::Bare) {
            let chat = self.chat(&record, width.checked_sub(1).unwrap_or(place))?;
            return Ok(Some(Row::bare(number, chat)));
        }
        if width > MOST_COLUMNS {
            return Err(Problem::Columns);
        }
        if let Shape::Headed(most) = self.layout.shape {
            if self.repeats_header(&record)? {
                return Ok(None);
            }
            // A stray separator has moved cells under the wrong names.
            if let Some(separator) = self.separator.filter(|_| width > most) {
                return Err(Problem::Wide(most, separator));
            }
        }
        let chat = self.chat(&record, place)?;
        if self.separator.is_some_and(|it| swallows_rows(&record, it, place)) {
            return Err(Problem::Swallowed);
        }
        // A formula with no result has no plain text, but it still fills a column.
        let width = record.shown.last().map_or(width, |it| width.max(it.0 + 1));
        while self.layout.columns.len() < width {
            names::add(&mut self.layout.columns, "");
        }
        record.cells.truncate(self.layout.columns.len());
        record.cells[place].clone_from(&chat);
        let mut values = record.shown;
        values.retain_mut(|(index, text)| {
            let Some(cell) = record.cells.get_mut(*index).filter(|_| *index != place) else {
                return false;
            };
            std::mem::swap(cell, text);
            cell != NO_RESULT
        });
        Ok(Some(Row { number, chat, cells: record.cells, values, id_place: place }))
    }

    fn chat(&self, record: &Record, place: usize) -> Result<String, Problem> {
        let cell = record.cell(place);
        if let Some((_, flaw)) = record.flaws.iter().find(|it| it.0 == place) {
            return Err(flaw.of(cell));
        }
        if cell.is_empty() {
            let name = self.layout.columns.get(place).map_or("chat_id", String::as_str);
            return Err(Problem::NoId(name.to_owned()));
        }
        id::tidy(cell).map_err(|flaw| flaw.of(cell))
    }

    /// Lists that were joined end to end have a header each.
    fn repeats_header(&self, record: &Record) -> Result<bool, Problem> {
        let Layout { columns, id_place, .. } = &self.layout;
        let cell = record.cell(*id_place);
        // `@id` is a recipient, although its name as a column would be `id`.
        let could_be_name = !cell.starts_with('@') && cell.contains(char::is_alphabetic);
        if !could_be_name || !columns.contains(&column_name(cell)) {
            return Ok(false);
        }
        let names = names::all(&record.cells[..record.width()]);
        let is_same = columns.starts_with(&names);
        if !is_same && names.contains(&columns[*id_place]) {
            return Err(Problem::SecondHeader);
        }
        Ok(is_same)
    }
}

/// An unquoted `1,23E+11` falls into two cells, of which the first would pass for an id.
fn check_decimal_comma(record: &Record, place: usize) -> Result<(), ListError> {
    let (first, second) = (record.cell(place), record.cell(place + 1));
    if first.len() <= 2 && second.contains('+') {
        let joined = format!("{first},{second}");
        if id::tidy(&joined) == Err(Flaw::Scientific) {
            return Err(Flaw::Scientific.of(&joined).in_row(record.number));
        }
    }
    Ok(())
}

/// Two stray quotes make valid CSV of the rows between them. Their ids give them away.
fn swallows_rows(record: &Record, separator: char, id_place: usize) -> bool {
    // The `12` of `12, Main Street` is too short for an id, unless this row's is as short.
    let shortest = record.cell(id_place).len();
    let is_id = |it: &str| id::is_certain(it) || (it.len() >= shortest && id::is_likely(it));
    record.cells.iter().enumerate().filter(|it| it.1.contains('\n')).any(|(place, cell)| {
        cell.lines().enumerate().filter(|it| it.1.contains(separator)).any(|(index, line)| {
            let within = if index == 0 { id_place.checked_sub(place) } else { Some(id_place) };
            within.and_then(|it| line.split(separator).nth(it)).map(trim).is_some_and(is_id)
        })
    })
}
