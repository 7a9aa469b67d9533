//! Chooses the sheet of an xlsx workbook that holds the list.

use std::io::{Read, Seek};

use calamine::{Reader, SheetType, SheetVisible, Xlsx};

use super::archive::{self, damaged};
use super::error::{ListError, Problem, excerpt};
use super::header::{self, Wanted};
use super::limits::HEAD_ROWS;
use super::record::Record;
use super::styles::Styles;
use super::{Row, id, sheet, table};

pub(super) fn read<E: From<ListError>>(
    mut source: impl Read + Seek,
    wanted: &Wanted,
    each: &mut impl FnMut(&[String], Row) -> Result<(), E>,
) -> Result<Vec<String>, E> {
    archive::check(&mut source)?;
    let is_uncalculated = archive::is_uncalculated(&mut source)?;
    let mut workbook = Xlsx::new(source).map_err(damaged)?;
    let name = choose(&mut workbook, wanted)?;
    let styles = Styles::read(&mut workbook, &name)?;
    let records = sheet::records(&mut workbook, &name, styles, is_uncalculated)?;
    table::read(records, None, wanted, each)
}

/// The one visible sheet that looks like a list, or else the first that has rows.
fn choose(workbook: &mut Xlsx<impl Read + Seek>, wanted: &Wanted) -> Result<String, ListError> {
    let (mut first, mut list) = (None, None::<String>);
    for sheet in workbook.sheets_metadata().to_vec() {
        if sheet.visible != SheetVisible::Visible || sheet.typ != SheetType::WorkSheet {
            continue;
        }
        let records = sheet::records(workbook, &sheet.name, Styles::default(), false)?;
        let mut records = records.take(HEAD_ROWS).peekable();
        if records.peek().is_none() {
            continue;
        }
        // A fault matters only in the sheet that is chosen, whose reading meets it again.
        let head: Vec<_> = records.map_while(Result::ok).collect();
        if header::find(&head, wanted).is_some() || has_ids(&head, wanted, first.is_none()) {
            if let Some(other) = list {
                return Err(Problem::Sheets(excerpt(&other), excerpt(&sheet.name)).in_list());
            }
            list = Some(sheet.name.clone());
        }
        first.get_or_insert(sheet.name);
    }
    list.or(first).ok_or_else(|| Problem::Empty.in_list())
}

/// Whether a sheet with no header is a list all the same, and not a cover or notes.
fn has_ids(head: &[Record], wanted: &Wanted, is_first: bool) -> bool {
    let is_id = if is_first { id::is_likely } else { id::is_certain };
    let rows = head.iter().filter(|record| match wanted {
        Wanted::Usual => record.filled().next().is_some_and(is_id),
        Wanted::Place(index) => is_id(record.cell(*index)),
        Wanted::Named(_) => false,
    });
    rows.count() * 2 > head.len()
}
