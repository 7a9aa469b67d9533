//! Reads a broadcast's recipients from CSV, TSV, xlsx, a JSON array, JSON Lines or bare ids.
//!
//! A list as people save or type it reads as a clean one does. Whatever could be taken in two
//! ways is refused, because a message cannot be called back.

mod archive;
mod array;
mod delimited;
mod error;
mod fault;
mod format;
mod header;
mod id;
mod json;
mod layout;
mod limits;
mod lines;
mod names;
mod quotes;
mod record;
mod sheet;
mod styles;
mod table;
mod workbook;

use std::io::{Read, Seek, SeekFrom};

pub use error::ListError;
use error::Problem;
pub(crate) use fault::cell_fault;
use header::Wanted;
use limits::{LARGEST_LIST, MOST_ROWS};
use lines::Text;
pub use names::column_name;

#[allow(deprecated)]
pub use crate::deprecated::Reading;

/// What the user says about a list.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ListOptions {
    /// The id column's name, or its number from 1.
    pub id_column: Option<String>,
    /// The label of a text list's encoding, such as `windows-1251`. A BOM overrides it.
    pub encoding: Option<String>,
}

/// One recipient.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Row {
    /// The line of a text file on which it begins, its row in a sheet, or its place in a JSON
    /// array, from 1.
    pub number: u64,
    /// Its id, tidied.
    pub chat: String,
    /// Its values, by place in the columns. There may be fewer of them than columns.
    ///
    /// A workbook's cells read as the sheet shows them, such as `15%`, and a formula with no saved
    /// result reads as `#NO_RESULT!`.
    pub cells: Vec<String>,
    /// The place and plain text, such as `0.15`, of each cell that a number format changed, in
    /// order. The id is never among them.
    pub(crate) values: Vec<(usize, String)>,
    /// The id's place in the columns.
    pub(crate) id_place: usize,
}

impl Row {
    /// A recipient of a list that has nothing but ids.
    fn bare(number: u64, chat: String) -> Self {
        Self { number, cells: vec![chat.clone()], chat, values: Vec::new(), id_place: 0 }
    }
}

/// Calls `each` with the columns known so far and each row. Returns all the columns.
///
/// The kind of list is told from its content. An error can follow any number of good rows, so
/// nothing should be sent before this returns.
pub fn read<E: From<ListError>>(
    mut source: impl Read + Seek,
    options: &ListOptions,
    mut each: impl FnMut(&[String], Row) -> Result<(), E>,
) -> Result<Vec<String>, E> {
    let wanted = Wanted::new(options.id_column.as_deref())?;
    let mut rows = 0;
    let mut counted = |columns: &[String], row| {
        rows += 1;
        if rows > MOST_ROWS {
            return Err(Problem::Rows.in_list().into());
        }
        each(columns, row)
    };
    let columns = if is_zip(&mut source)? {
        workbook::read(source, &wanted, &mut counted)?
    } else {
        let mut text = Text::new(source, options.encoding.as_deref())?;
        match json::kind(&mut text)? {
            Some(json::Kind::Array) => array::read(&mut text, &wanted, &mut counted)?,
            Some(json::Kind::Lines) => json::read(&mut text, &wanted, &mut counted)?,
            None => delimited::read(&mut text, &wanted, &mut counted)?,
        }
    };
    if rows == 0 {
        return Err(Problem::Empty.in_list().into());
    }
    Ok(columns)
}

/// Tells a zip from text, and refuses what is neither or is too large.
fn is_zip(source: &mut (impl Read + Seek)) -> Result<bool, ListError> {
    if source.seek(SeekFrom::End(0))? > LARGEST_LIST {
        return Err(Problem::Large.in_list());
    }
    source.rewind()?;
    let mut magic = Vec::new();
    source.by_ref().take(4).read_to_end(&mut magic)?;
    source.rewind()?;
    let kind = match magic[..] {
        [b'P', b'K', 3, 4] | [b'P', b'K', 5, 6] => return Ok(true),
        [0xd0, 0xcf, 0x11, 0xe0] => "an old .xls file or a workbook with a password",
        [0x1f, 0x8b, ..] => "a gzip file",
        [b'%', b'P', b'D', b'F'] => "a PDF file",
        [0x89, b'P', b'N', b'G'] | [0xff, 0xd8, 0xff, _] | [b'G', b'I', b'F', b'8'] => {
            return Err(Problem::Media.in_list());
        }
        // WebP and the like begin with `RIFF`, and MP4 and HEIC with the size of a short box.
        [b'R', b'I', b'F', b'F'] | [0, 0, 0, 0x10..=0x2f] => return Err(Problem::Media.in_list()),
        _ => return Ok(false),
    };
    Err(Problem::Kind(kind).in_list())
}
