//! Checks that a zip is a workbook, and of a size that is safe to open.

use std::fmt::Display;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};

use zip::ZipArchive;

use super::error::{ListError, Problem, excerpt};
use super::limits::{LARGEST_HELD, LARGEST_LIST, MOST_PARTS, UNPACKED_BYTES, UNPACKED_TIMES};

pub(super) fn check(source: &mut (impl Read + Seek)) -> Result<(), ListError> {
    let packed = source.seek(SeekFrom::End(0))?;
    let mut zip = ZipArchive::new(&mut *source).map_err(damaged)?;
    if zip.len() > MOST_PARTS {
        return Err(Problem::Unpacked.in_list());
    }
    let (mut left, mut left_held) = (LARGEST_LIST, LARGEST_HELD);
    let mut is_workbook = false;
    for index in 0..zip.len() {
        let part = zip.by_index(index).map_err(damaged)?;
        let name = String::from_utf8_lossy(part.name_raw()).to_ascii_lowercase();
        let file = name.rsplit(['/', '\\']).next().unwrap_or(&name);
        is_workbook |= file.starts_with("workbook") && file.ends_with(".xml");
        let is_held = ["sharedstrings", "styles", "theme", "workbook"]
            .iter()
            .any(|it| file.starts_with(it) || file.ends_with(".rels"));
        let plausible = part.compressed_size().min(packed) * UNPACKED_TIMES + UNPACKED_BYTES;
        let room = plausible.min(if is_held { left.min(left_held) } else { left });
        // The declared size refuses an honest file at once, and unpacking finds one that lies.
        let size = match part.size() {
            declared if declared > room => declared,
            _ => io::copy(&mut part.take(room + 1), &mut io::sink()).map_err(damaged)?,
        };
        if size > room {
            return Err(Problem::Unpacked.in_list());
        }
        left -= size;
        left_held -= if is_held { size } else { 0 };
    }
    source.rewind()?;
    let other = "a zip file that is no xlsx workbook (ODS, Numbers or xlsb, perhaps)";
    if is_workbook { Ok(()) } else { Err(Problem::Kind(other).in_list()) }
}

/// Whether a workbook that passed [`check`] asks to have its formulas calculated when it is opened.
///
/// XlsxWriter and rust_xlsxwriter ask so, and save 0 as the result of every formula. A spreadsheet
/// program that saves the workbook again drops the request.
pub(super) fn is_uncalculated(source: &mut (impl Read + Seek)) -> Result<bool, ListError> {
    let mut zip = ZipArchive::new(&mut *source).map_err(damaged)?;
    let mut asks = false;
    if let Ok(part) = zip.by_name("xl/workbook.xml") {
        for tag in BufReader::new(part).split(b'<') {
            let tag = tag.map_err(damaged)?;
            let says = |text: &[u8]| tag.windows(text.len()).any(|it| it == text);
            asks |= tag.starts_with(b"calcPr")
                && (says(b"fullCalcOnLoad=\"1\"") || says(b"fullCalcOnLoad=\"true\""));
        }
    }
    source.rewind()?;
    Ok(asks)
}

pub(super) fn damaged(error: impl Display) -> ListError {
    Problem::Damaged(excerpt(&error.to_string())).in_list()
}
