//! Reads JSON Lines, and makes a row of one JSON value.

use std::fmt;
use std::io::{Read, Seek};

use serde::Deserializer;
use serde::de::{MapAccess, Visitor};
use serde_json::value::RawValue;

use super::error::{ListError, Problem, excerpt};
use super::header::Wanted;
use super::limits::{HEAD_ROWS, MOST_COLUMNS};
use super::lines::Text;
use super::record::trim;
use super::{Row, id, names};

pub(super) enum Kind {
    Lines,
    Array,
}

/// Which JSON the list is, if any. Lines of plain numbers and strings read as a bare list does.
pub(super) fn kind(text: &mut Text<impl Read + Seek>) -> Result<Option<Kind>, ListError> {
    let mut lines = text.lines()?;
    let mut seen = 0;
    while seen < HEAD_ROWS {
        let is_plain = lines.next().map(|it| it.map(|(_, line)| is_plain_value(trim(line))));
        // An array on one line is often too long for a line, so that error must wait.
        let start = lines.bytes().trim_ascii();
        let second = start.get(1..).and_then(|it| it.trim_ascii().first());
        match (start.first(), second) {
            (Some(b'{'), None | Some(b'"' | b'\'' | b'}')) => return Ok(Some(Kind::Lines)),
            (Some(b'['), None | Some(b'{' | b'"' | b']' | b'-' | b'0'..=b'9')) if seen == 0 => {
                return Ok(Some(Kind::Array));
            }
            _ => {}
        }
        match is_plain? {
            Some(_) if holds_nothing(start) => {}
            Some(true) if start.contains(&b'\\') => return Ok(Some(Kind::Lines)),
            Some(true) => seen += 1,
            Some(false) | None => break,
        }
    }
    Ok(None)
}

/// An empty line, a comment, or the fence of a block that was copied from Markdown.
fn holds_nothing(line: &[u8]) -> bool {
    line.is_empty() || ["# ", "//", "```"].iter().any(|it| line.starts_with(it.as_bytes()))
}

fn is_plain_value(line: &str) -> bool {
    serde_json::from_str::<&RawValue>(line).is_ok()
}

pub(super) fn read<E: From<ListError>>(
    text: &mut Text<impl Read + Seek>,
    wanted: &Wanted,
    each: &mut impl FnMut(&[String], Row) -> Result<(), E>,
) -> Result<Vec<String>, E> {
    let mut keys = Keys::default();
    let mut lines = text.lines()?;
    while let Some((number, line)) = lines.next()? {
        let line = trim(line).trim_end_matches(',');
        if !holds_nothing(line.as_bytes()) {
            let row = keys.row(number, line, wanted).map_err(|it| it.in_row(number))?;
            each(&keys.columns, row)?;
        }
    }
    Ok(keys.columns)
}

#[derive(Default)]
pub(super) struct Keys {
    pub(super) columns: Vec<String>,
    /// The id's column and its rank, as the first object settled them.
    id: Option<(usize, usize)>,
    /// The last object's keys and their columns, which the next one nearly always shares.
    written: Vec<String>,
    places: Vec<usize>,
}

impl Keys {
    pub(super) fn row(&mut self, number: u64, line: &str, wanted: &Wanted) -> Result<Row, Problem> {
        let mut parser = serde_json::Deserializer::from_str(line);
        let (values, places, id_place) = if line.starts_with('{') {
            let (written, values) = parser.deserialize_map(Members).map_err(invalid)?;
            parser.end().map_err(invalid)?;
            let id_place = self.learn(written, wanted)?;
            (values, self.places.clone(), id_place)
        } else {
            let index = match self.id {
                Some((index, _)) => index,
                None => self.index(wanted.name().to_owned())?,
            };
            (vec![serde_json::from_str(line).map_err(invalid)?], vec![index], index)
        };
        let mut cells = vec![String::new(); self.columns.len()];
        for (index, value) in places.into_iter().zip(values) {
            cells[index] = text_of(value)?;
        }
        let cell = &mut cells[id_place];
        if cell.is_empty() {
            return Err(Problem::NoId(self.columns[id_place].clone()));
        }
        *cell = id::tidy(cell).map_err(|flaw| flaw.of(cell))?;
        Ok(Row { number, chat: cell.clone(), cells, values: Vec::new(), id_place })
    }

    /// Finds the columns of an object's keys, and returns that of the id.
    fn learn(&mut self, written: Vec<String>, wanted: &Wanted) -> Result<usize, Problem> {
        if let Some((index, _)) = self.id.filter(|_| written == self.written) {
            return Ok(index);
        }
        if written.len() > MOST_COLUMNS {
            return Err(Problem::Columns);
        }
        let names = names::all(&written).into_iter();
        self.places = names.map(|it| self.index(it)).collect::<Result<_, _>>()?;
        let rivals = |first: usize, second: usize| {
            Problem::Rivals(self.columns[first].clone(), self.columns[second].clone())
        };
        let chosen = match (wanted, wanted.choose(&written)) {
            (Wanted::Place(index), _) => self.places.get(*index).map(|it| (*it, usize::MAX)),
            (_, None) => None,
            (_, Some(choice)) => match choice.rival {
                Some(rival) => return Err(rivals(self.places[choice.index], self.places[rival])),
                None => Some((self.places[choice.index], choice.rank)),
            },
        };
        let id = match (self.id, chosen) {
            // The rows above were then addressed by a key that may be no chat's id at all.
            (Some(id), Some(better)) if better.1 < id.1 => return Err(rivals(id.0, better.0)),
            (Some(id), _) | (None, Some(id)) => id,
            (None, None) => {
                return Err(Problem::NoKey(wanted.name().to_owned(), excerpt(&written.join(", "))));
            }
        };
        (self.id, self.written) = (Some(id), written);
        Ok(id.0)
    }

    fn index(&mut self, name: String) -> Result<usize, Problem> {
        if let Some(index) = self.columns.iter().position(|it| *it == name) {
            return Ok(index);
        }
        if self.columns.len() == MOST_COLUMNS {
            return Err(Problem::Columns);
        }
        self.columns.push(name);
        Ok(self.columns.len() - 1)
    }
}

/// A number keeps its digits as written, since a float would round them.
fn text_of(value: &RawValue) -> Result<String, Problem> {
    Ok(match value.get() {
        "null" => String::new(),
        text if text.starts_with('"') => {
            trim(&serde_json::from_str::<String>(text).map_err(invalid)?).to_owned()
        }
        text => text.to_owned(),
    })
}

fn invalid(error: serde_json::Error) -> Problem {
    // The parser sees one line at a time, so its line number would mislead.
    Problem::Json(error.to_string().replace(" line 1 ", " "))
}

/// An object's keys and values in order. A map would drop one of two values under the same key.
struct Members;

impl<'de> Visitor<'de> for Members {
    type Value = (Vec<String>, Vec<&'de RawValue>);

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        std::iter::from_fn(|| map.next_entry::<String, &RawValue>().transpose()).collect()
    }
}
