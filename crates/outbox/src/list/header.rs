//! Finds the header, and the id column in it.

use super::error::{ListError, Problem};
use super::id;
use super::limits::{HEAD_ROWS, MOST_COLUMNS};
use super::names::{self, column_name};
use super::record::Record;

/// The id column's usual names, the best first, without `_` or a plural's `s`.
const USUAL: [&[&str]; 4] = [
    &["chatid"],
    &["telegramid", "tgid", "telegramchatid", "tgchatid"],
    &["userid", "telegramuserid", "tguserid", "channelid", "recipientid", "discordid", "slackid"],
    &["id"],
];

/// Beside other columns these may as well hold people's names, so they count only alone.
const ALONE: [&str; 6] = ["chat", "user", "channel", "recipient", "subscriber", "username"];

/// Which column holds the ids.
#[derive(Debug)]
pub(super) enum Wanted {
    Usual,
    Named(String),
    /// From 0.
    Place(usize),
}

impl Wanted {
    pub(super) fn new(flag: Option<&str>) -> Result<Self, ListError> {
        let Some(name) = flag.map(column_name) else { return Ok(Self::Usual) };
        match name.parse::<usize>() {
            Ok(number @ 1..=MOST_COLUMNS) => Ok(Self::Place(number - 1)),
            Err(_) if !name.is_empty() => Ok(Self::Named(name)),
            _ => Err(Problem::Flag.in_list()),
        }
    }

    pub(super) fn name(&self) -> &str {
        match self {
            Self::Named(name) => name,
            Self::Usual | Self::Place(_) => "chat_id",
        }
    }

    /// How well a column's name fits. Lower is better.
    pub(super) fn rank(&self, name: &str, is_alone: bool) -> Option<usize> {
        let squeezed = name.replace('_', "");
        if let Self::Named(wanted) = self {
            return (wanted.replace('_', "") == squeezed).then_some(usize::from(wanted != name));
        }
        let singular = squeezed.strip_suffix('s').unwrap_or(&squeezed);
        let usual = USUAL.iter().position(|names| names.contains(&singular));
        usual.or((is_alone && ALONE.contains(&singular)).then_some(USUAL.len()))
    }

    /// The id column among names as they are written.
    pub(super) fn choose(&self, written: &[String]) -> Option<Choice> {
        let is_alone = written.iter().filter(|it| !it.is_empty()).count() == 1;
        let written = &written[..written.len().min(MOST_COLUMNS)];
        let columns = names::all(written);
        let rank = |index: usize| {
            // A second column of one name can be asked for as `name_2`.
            let name = column_name(&written[index]);
            self.rank(&name, is_alone).or_else(|| self.rank(&columns[index], false))
        };
        let ranked: Vec<_> = (0..written.len()).filter_map(|it| Some((rank(it)?, it))).collect();
        let &(rank, index) = ranked.iter().min()?;
        let rival = ranked.iter().find(|it| it.0 == rank && it.1 != index).map(|it| it.1);
        Some(match self {
            Self::Place(index) => Choice { rank, index: *index, rival: None },
            Self::Named(_) => Choice { rank, index, rival: None },
            Self::Usual => Choice { rank, index, rival },
        })
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Choice {
    pub(super) rank: usize,
    pub(super) index: usize,
    /// A column whose name fits just as well.
    pub(super) rival: Option<usize>,
}

/// The header's place among the first rows, and its id column.
pub(super) fn find(head: &[Record], wanted: &Wanted) -> Option<(usize, Choice)> {
    let mut found: Option<(usize, Choice)> = None;
    for (index, record) in head.iter().enumerate().take(HEAD_ROWS) {
        if found.is_some_and(|(_, choice)| id::is_likely(record.cell(choice.index))) {
            break;
        }
        let Some(choice) = wanted.choose(&record.cells) else { continue };
        // `123456,ID` is a recipient in Indonesia.
        let is_number = |cell: &str| !cell.contains(char::is_alphabetic) && id::is_certain(cell);
        let has_id = record.filled().any(|it| is_number(it) || it.starts_with('@'));
        if has_id && choice.rank > 0 {
            continue;
        }
        // A title such as `Chat IDs` gives way to the real header below it.
        let is_better = found.is_none_or(|(above, earlier)| {
            choice.rank < earlier.rank || record.filled().count() > head[above].filled().count()
        });
        if is_better {
            found = Some((index, choice));
        }
    }
    found
}
