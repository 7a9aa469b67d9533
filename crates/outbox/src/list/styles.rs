//! Finds the number format of each cell of a sheet.
//!
//! calamine gives a cell's style or its formula, but not both. So the styles are read in a pass
//! of their own, which notes only where a column's format changes.

use std::collections::{HashMap, VecDeque};
use std::io::{Read, Seek};

use calamine::{DataRef, Xlsx};
use ssfmt::{DateSystem, FormatOptions};

use super::archive::damaged;
use super::error::{ListError, Problem};
use super::format::Format;
use super::limits::{MOST_COLUMNS, MOST_FORMAT_CHANGES, MOST_FORMATS};
use super::record::trim;

/// The default leaves every cell as it is.
#[derive(Default)]
pub(super) struct Styles {
    formats: Vec<Format>,
    columns: Vec<Column>,
    options: FormatOptions,
}

#[derive(Clone, Default)]
struct Column {
    /// The place in `formats` of the last cell's format.
    format: Option<u16>,
    /// The number in the sheet of each cell from which another format holds, and that format.
    changes: VecDeque<(u32, Option<u16>)>,
}

impl Styles {
    pub(super) fn read(
        workbook: &mut Xlsx<impl Read + Seek>,
        name: &str,
    ) -> Result<Self, ListError> {
        let mut styles = Self::default();
        if workbook.has_1904_epoch() {
            styles.options.date_system = DateSystem::Date1904;
        }
        let mut cells = workbook.worksheet_cells_reader(name).map_err(damaged)?;
        let mut by_id = HashMap::new();
        let by_style = cells.styles().iter().map(|style| {
            let written = style.number_format.as_ref()?;
            let add = || styles.add(&written.format_code, written.format_id);
            *by_id.entry(written.format_id).or_insert_with(add)
        });
        let by_style: Vec<_> = by_style.collect();
        if styles.formats.is_empty() {
            return Ok(styles);
        }
        styles.columns.resize(MOST_COLUMNS, Column::default());
        let mut changes = 0;
        for number in 0..u32::MAX {
            // The reading of the values meets a fault again, after any in the rows above it.
            let Ok(Some((cell, style))) = cells.next_cell_with_style_id() else { break };
            let column = styles.columns.get_mut(cell.get_position().1 as usize);
            let Some(column) = column.filter(|_| *cell.get_value() != DataRef::Empty) else {
                continue;
            };
            let format = by_style.get(style).copied().flatten();
            if format != column.changes.back().and_then(|it| it.1) {
                changes += 1;
                if changes > MOST_FORMAT_CHANGES {
                    return Err(Problem::Formats.in_list());
                }
                column.changes.push_back((number, format));
            }
        }
        Ok(styles)
    }

    fn add(&mut self, code: &str, id: Option<u32>) -> Option<u16> {
        let place = u16::try_from(self.formats.len()).ok().filter(|it| *it < MOST_FORMATS)?;
        self.formats.push(Format::new(code, id)?);
        Some(place)
    }

    /// What the sheet shows in a cell, if that is not its `plain` text.
    ///
    /// `number` counts all the sheet's cells from 0, and must grow from call to call.
    pub(super) fn shown(
        &mut self,
        number: u32,
        column: usize,
        value: &DataRef<'_>,
        plain: &str,
    ) -> Option<String> {
        let column = self.columns.get_mut(column)?;
        while let Some((_, format)) = column.changes.pop_front_if(|it| it.0 <= number) {
            column.format = format;
        }
        let format = self.formats.get(usize::from(column.format?))?;
        let shown = match value {
            DataRef::Int(it) => format.number(*it as f64, &self.options),
            DataRef::Float(it) => format.number(*it, &self.options),
            DataRef::DateTime(it) => format.number(it.as_f64(), &self.options),
            DataRef::String(_) | DataRef::SharedString(_) => format.text(plain),
            _ => None,
        }?;
        // Formats pad with spaces to line up a column, which means nothing in a message.
        Some(trim(&shown)).filter(|it| !it.is_empty() && *it != plain).map(str::to_owned)
    }
}
