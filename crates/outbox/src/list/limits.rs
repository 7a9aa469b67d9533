//! How much a list may hold.

/// In bytes. A workbook may also unpack to no more.
pub(super) const LARGEST_LIST: u64 = 1 << 30;
/// The most recipients in a list. As many empty lines are allowed besides.
pub(super) const MOST_ROWS: u64 = 10_000_000;
pub(super) const MOST_COLUMNS: usize = 256;
/// In bytes. It also stops an unclosed quote from pulling the whole list into memory.
pub(super) const LARGEST_ROW: usize = 64 << 10;
/// The header is sought among this many non-empty rows.
pub(super) const HEAD_ROWS: usize = 50;
/// In bytes, for a workbook's shared strings and styles, which are held in memory.
pub(super) const LARGEST_HELD: u64 = 256 << 20;
/// The most files in a workbook's zip. A real one has a few for each sheet.
pub(super) const MOST_PARTS: usize = 10_000;
/// A file in the zip may unpack to this many bytes, and this many times its size. Sheets pack
/// about tenfold, and bombs a thousandfold.
pub(super) const UNPACKED_BYTES: u64 = 8 << 20;
pub(super) const UNPACKED_TIMES: u64 = 100;
/// A float holds any whole number of this many digits, and spreadsheets keep no more.
pub(super) const EXACT_DIGITS: usize = 15;
/// In bytes, for a number format's code. Excel allows 255 characters.
pub(super) const LONGEST_FORMAT: usize = 255;
/// Excel allows about 250 number formats in a workbook. Any beyond these are not applied.
pub(super) const MOST_FORMATS: u16 = 1024;
/// How often a cell's number format may differ from that of the cell above. Each takes 8 bytes.
pub(super) const MOST_FORMAT_CHANGES: usize = 16 << 20;
