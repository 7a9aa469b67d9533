//! The rows that a job is made from: those that its condition picks, without their duplicates.

use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io::Cursor;

use foldhash::{HashMap, HashSet};
use serde_json::Value;

use crate::error::{Error, Result, invalid};
use crate::list::{self, ListOptions, Row};
use crate::records::Job;
use crate::template::{Condition, RowRef};
use crate::time::RowTime;

pub(crate) const STARTS_FORMULA: [char; 4] = ['=', '+', '-', '@'];
/// Each chat of a list of posts is remembered, so such a list is smaller.
const MOST_POSTS: usize = 1_000_000;

/// Where a job's rows come from.
pub(super) enum Source<'a> {
    /// A file, or the recipients in a request.
    List(Option<&'a File>, &'a [Value], &'a ListOptions),
    /// Rows that have no duplicates, with their columns.
    Rows(Origin, Vec<String>, Box<dyn Iterator<Item = Result<Row>> + Send>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Origin {
    List,
    Audience,
    /// They are a job's own, and have been picked before.
    Job,
}

/// Which rows a job takes.
pub(super) struct Selection<'a> {
    pub(super) has_posts: bool,
    pub(super) condition: Option<&'a str>,
    pub(super) topic_column: Option<&'a str>,
}

/// One of a job's first rows.
#[derive(Clone)]
pub(super) struct SampledRow {
    pub(super) row: Row,
    /// Its index among the distinct rows.
    pub(super) index: usize,
    pub(super) place: Place,
    pub(super) time: RowTime,
}

/// Which chat a row is for, and which of its posts it is. Both count from 0.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Place {
    pub(super) chat: u32,
    pub(super) post: u32,
}

/// How many rows each chat has.
#[derive(Clone, Debug, Default)]
pub(super) struct Chats {
    count: u32,
    /// Empty for a broadcast.
    posts: Vec<u32>,
}

impl Chats {
    pub(super) fn count(&self) -> u32 {
        self.count.max(1)
    }

    pub(super) fn posts_to(&self, chat: u32) -> u32 {
        self.posts.get(chat as usize).copied().unwrap_or(1)
    }

    pub(super) fn most_posts(&self) -> u32 {
        self.posts.iter().copied().max().unwrap_or(1)
    }

    /// The place of each chat's last post.
    pub(super) fn lasts(&self) -> impl Iterator<Item = Place> {
        let first = if self.posts.is_empty() { self.count() - 1 } else { 0 };
        (first..self.count()).map(|chat| Place { chat, post: self.posts_to(chat) - 1 })
    }
}

#[derive(Debug, Default)]
pub(super) struct RowCounts {
    pub(super) columns: Vec<String>,
    pub(super) rows: u64,
    pub(super) duplicates: u64,
    pub(super) not_picked: u64,
    pub(super) chats: Chats,
}

impl Source<'_> {
    pub(super) fn test(columns: Vec<String>, row: Row) -> Self {
        Self::Rows(Origin::Job, columns, Box::new([Ok(row)].into_iter()))
    }

    pub(super) fn origin(&self) -> Origin {
        if let Self::Rows(origin, ..) = self { *origin } else { Origin::List }
    }
}

impl Origin {
    /// What a message calls one of its rows.
    pub(super) fn name_of(self, row: &Row) -> String {
        match self {
            Self::List => format!("row {}", row.number),
            Self::Audience => format!("chat {}", row.chat),
            Self::Job => format!("recipient {}", row.number),
        }
    }
}

impl<'a> Selection<'a> {
    pub(super) fn of(job: &'a Job) -> Self {
        let (condition, topic_column) =
            (job.condition.as_deref(), job.message.topic_column.as_deref());
        Self { has_posts: job.has_posts, condition, topic_column }
    }
}

/// Visits each row that the condition picks. Gives the columns, and how many rows it did not pick.
pub(super) fn each(
    source: Source<'_>,
    selection: &Selection<'_>,
    mut each: impl FnMut(&[String], Row) -> Result<()>,
) -> Result<(Vec<String>, u64)> {
    let (origin, mut not_picked) = (source.origin(), 0);
    let condition = selection.condition.filter(|_| origin != Origin::Job).map(Condition::new);
    let condition = condition.transpose().map_err(Error::Invalid)?;
    let mut visit = |columns: &[String], mut row: Row| {
        if origin == Origin::List {
            unescape_formulas(&mut row);
        }
        match condition.as_ref().map_or(Ok(true), |it| it.holds(RowRef::of(&row, columns))) {
            Ok(true) => return each(columns, row),
            Ok(false) => not_picked += 1,
            Err(why) => return invalid(format!("{}: {why}", origin.name_of(&row))),
        }
        Ok(())
    };
    let columns = match source {
        Source::List(Some(list), [], options) => list::read(list, options, visit)?,
        Source::List(None, [], _) => {
            return invalid("say whom to send to: give a list, or `recipients`");
        }
        Source::List(None, inline, options) => {
            let lines: String = inline.iter().map(|it| format!("{}\n", as_object(it))).collect();
            list::read(Cursor::new(lines), options, visit)?
        }
        Source::List(..) => return invalid("give a list or `recipients`, not both"),
        Source::Rows(_, columns, mut rows) => {
            rows.try_for_each(|row| visit(&columns, row?))?;
            columns
        }
    };
    condition.iter().try_for_each(|it| it.check_columns(&columns)).map_err(Error::Invalid)?;
    Ok((columns, not_picked))
}

/// Visits the first row for each chat and topic or, in a list of posts, each row that is not there
/// twice.
pub(super) fn distinct(
    source: Source<'_>,
    selection: &Selection<'_>,
    mut visit: impl FnMut(&[String], Row, Place) -> Result<()>,
) -> Result<RowCounts> {
    let (hasher, mut tally) = (RandomState::new(), RowCounts::default());
    let (mut seen, mut places) = (HashSet::default(), HashMap::default());
    let may_repeat = source.origin() == Origin::List;
    (tally.columns, tally.not_picked) = each(source, selection, |columns, row| {
        // A numeric id is used as it is, so that no two of them collide as hashes could.
        let hashed = |_| hasher.hash_one(row.chat.to_lowercase());
        let chat = row.chat.parse().map_or_else(hashed, i64::cast_unsigned);
        let key = match selection.topic_column.map(|it| RowRef::of(&row, columns).plain(it)) {
            _ if selection.has_posts => hasher.hash_one((chat, &row.cells, &row.values)),
            Some("") | None => chat,
            Some(topic) => hasher.hash_one((chat, topic)),
        };
        if may_repeat && !seen.insert(key) {
            tally.duplicates += 1;
            return Ok(());
        }
        let chats = &mut tally.chats;
        let mut place = Place { chat: chats.count, post: 0 };
        if selection.has_posts {
            if seen.len() > MOST_POSTS {
                return invalid(format!("a job takes at most {MOST_POSTS} posts"));
            }
            place.chat = *places.entry(chat).or_insert(chats.count);
            chats.posts.resize(places.len(), 0);
            place.post = chats.posts[place.chat as usize];
            chats.posts[place.chat as usize] += 1;
        }
        chats.count = chats.count.max(place.chat + 1);
        tally.rows += 1;
        visit(columns, row, place)
    })?;
    Ok(tally)
}

fn as_object(recipient: &Value) -> Value {
    if recipient.is_object() {
        recipient.clone()
    } else {
        serde_json::json!({ "chat_id": recipient })
    }
}

/// Takes off the apostrophe that an export, or a spreadsheet's user, has put before a cell.
pub(crate) fn unescape_formulas(row: &mut Row) {
    for cell in &mut row.cells {
        if cell.strip_prefix('\'').is_some_and(|rest| rest.starts_with(STARTS_FORMULA)) {
            cell.remove(0);
        }
    }
}
