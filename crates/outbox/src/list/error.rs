//! What is wrong with a list, where, and how to put it right.

use std::{fmt, io};

use super::limits::{
    EXACT_DIGITS, HEAD_ROWS, LARGEST_HELD, LARGEST_LIST, LARGEST_ROW, MOST_COLUMNS, MOST_PARTS,
    MOST_ROWS, UNPACKED_TIMES,
};

/// Why a list is refused. It displays as the whole message for the user.
#[derive(Debug, thiserror::Error)]
pub struct ListError {
    row: Option<u64>,
    problem: Problem,
}

impl fmt::Display for ListError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.row {
            Some(row) => write!(f, "row {row}: {}", self.problem),
            None => self.problem.fmt(f),
        }
    }
}

impl From<io::Error> for ListError {
    fn from(error: io::Error) -> Self {
        // A `ListError` travels inside an `io::Error` to get through the CSV reader.
        error.downcast().unwrap_or_else(|error| Problem::Io(error).in_list())
    }
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Problem {
    #[error("cannot read the list: {0}")]
    Io(io::Error),
    #[error("the list has no recipients")]
    Empty,
    #[error("the list is {0}; save it as plain xlsx or CSV")]
    Kind(&'static str),
    #[error(
        "this is a picture or a video, and no list; give a CSV, xlsx or JSON file of recipients"
    )]
    Media,
    #[error("the workbook is damaged ({0}); save it again as xlsx or CSV")]
    Damaged(String),
    #[error("the sheets `{0}` and `{1}` both hold recipients; hide or delete one of them")]
    Sheets(String, String),

    #[error("the list takes more than {} GiB; split it", LARGEST_LIST >> 30)]
    Large,
    #[error("the list has more than {MOST_ROWS} rows; split it")]
    Rows,
    #[error("there are more than {MOST_COLUMNS} columns; remove those that are not needed")]
    Columns,
    #[error("it takes more than {} KiB; put each recipient on a shorter row", LARGEST_ROW >> 10)]
    Long,
    #[error(
        "the workbook unpacks to more than {} GiB, {} MiB of shared text, {MOST_PARTS} parts or \
         {UNPACKED_TIMES} times its size; save it as CSV",
        LARGEST_LIST >> 30,
        LARGEST_HELD >> 20
    )]
    Unpacked,
    #[error("the sheet's number formats change too often; give each column one, or save it as CSV")]
    Formats,

    #[error(
        "`{0}` is no known encoding; set --encoding to a name such as windows-1251 or utf-16le"
    )]
    Label(String),
    #[error(
        "the text is not {0}; save the list as UTF-8, or set --encoding to its encoding, such \
         as windows-1251"
    )]
    Encoding(&'static str),
    #[error(
        "it has a NUL character; remove it, or set --encoding to utf-16le if the list is UTF-16"
    )]
    Nul,
    #[error(
        "a quote opens a cell and does not close it; close it, and write a quote inside as \"\""
    )]
    Quote,
    #[error(
        "a quoted cell runs over lines that look like other recipients; close its quote, or save \
         the list as xlsx if the cell is meant so"
    )]
    Swallowed,
    #[error(
        "it has more cells than the header's {0}; put quotes around a cell that has `{1}` in it"
    )]
    Wide(usize, char),
    #[error("it is not valid JSON ({0}); write one object or id on each line")]
    Json(String),
    #[error("the JSON is not valid at line {line}, column {column}: {why}")]
    Syntax { why: String, line: u64, column: u64 },

    #[error("--id-column takes a column's name, or its number from 1 to {MOST_COLUMNS}")]
    Flag,
    #[error(
        "no column is named `{0}` in the first {HEAD_ROWS} rows, which begin with `{1}`; set \
         --id-column to the name or the number of the column of ids"
    )]
    NoColumn(String, String),
    #[error("none of the keys `{1}` is `{0}`; name the key of the id with --id-column")]
    NoKey(String, String),
    #[error("both `{0}` and `{1}` could be the id column; choose one with --id-column")]
    Rivals(String, String),
    #[error("`{0}` looks like a recipient but is above the header in row {1}; move or delete it")]
    AboveHeader(String, u64),
    #[error(
        "`{0}` could be a heading or a recipient; name it with --id-column if it is a heading, or \
         add a header with `chat_id` above it"
    )]
    Heading(String),
    #[error("it is a header with other columns than the first; give all rows the same columns")]
    SecondHeader,
    #[error("`{0}` could be one id or several; write one id on each line, in digits alone")]
    OneOrSeveral(String),
    #[error("it has no id under `{0}`; fill it in or delete the row")]
    NoId(String),
    #[error("the id `{0}` {1}")]
    Id(String, Flaw),
}

impl Problem {
    pub(super) fn in_list(self) -> ListError {
        ListError { row: None, problem: self }
    }

    pub(super) fn in_row(self, row: u64) -> ListError {
        ListError { row: Some(row), problem: self }
    }
}

/// As much of the user's text as a message should quote, safe to print on a terminal.
pub(super) fn excerpt(text: &str) -> String {
    let mut chars = text.chars().map(|it| if it.is_control() { ' ' } else { it });
    let mut shown: String = chars.by_ref().take(80).collect();
    shown.extend(chars.next().map(|_| '…'));
    shown
}

/// Why a cell cannot be trusted as an id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum Flaw {
    #[error("is in scientific notation, which drops digits; export the ids again as text")]
    Scientific,
    #[error("has more than {EXACT_DIGITS} digits and was rounded; export the ids again as text")]
    Rounded,
    #[error("is not plainly a whole number; write it in digits alone")]
    Fraction,
    #[error("is a date or a time; export the ids again as text")]
    Date,
    #[error("is a formula with no saved result; open the workbook and save it again")]
    Formula,
    #[error("is not an id; correct it or delete the row")]
    Other,
}

impl Flaw {
    pub(super) fn of(self, written: &str) -> Problem {
        Problem::Id(excerpt(written), self)
    }
}
