//! A list's rows without their duplicates.

use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io::Cursor;

use foldhash::{HashMap, HashSet};

use crate::Order;
use crate::error::{Result, invalid};
use crate::list::{self, Row};

pub(crate) const STARTS_FORMULA: [char; 4] = ['=', '+', '-', '@'];
/// Each chat of a list of posts is remembered, so such a list is smaller.
const MOST_POSTS: usize = 1_000_000;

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
    pub(super) chats: Chats,
}

/// Visits each chat's first row or, in a list of posts, each row that is not there twice.
pub(super) fn distinct(
    order: &Order,
    list: Option<&File>,
    mut each: impl FnMut(&[String], Row, Place) -> Result<()>,
) -> Result<RowCounts> {
    let (hasher, mut tally) = (RandomState::new(), RowCounts::default());
    let (mut seen, mut places) = (HashSet::default(), HashMap::default());
    let visit = |columns: &[String], mut row: Row| {
        row.cells.iter_mut().for_each(unescape_formula);
        // A numeric id is used as it is, so that no two of them collide as hashes could.
        let hashed = |_| hasher.hash_one(row.chat.to_lowercase());
        let chat = row.chat.parse().map_or_else(hashed, i64::cast_unsigned);
        let key = if order.has_posts() { hasher.hash_one((chat, &row.cells)) } else { chat };
        if !seen.insert(key) {
            tally.duplicates += 1;
            return Ok(());
        }
        let chats = &mut tally.chats;
        let mut place = Place { chat: chats.count, post: 0 };
        if order.has_posts() {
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
        each(columns, row, place)
    };
    tally.columns = match (list, &order.recipients[..]) {
        (Some(list), []) => list::read(list, &order.list_options(), visit)?,
        (None, []) => return invalid("say whom to send to: give a list, or `recipients`"),
        (None, inline) => {
            let lines: String = inline.iter().map(|it| format!("{}\n", as_object(it))).collect();
            list::read(Cursor::new(lines), &order.list_options(), visit)?
        }
        (Some(_), _) => return invalid("give a list or `recipients`, not both"),
    };
    Ok(tally)
}

fn as_object(recipient: &serde_json::Value) -> serde_json::Value {
    if recipient.is_object() {
        recipient.clone()
    } else {
        serde_json::json!({ "chat_id": recipient })
    }
}

/// Takes off the apostrophe that an export, or a spreadsheet's user, has put before a cell.
fn unescape_formula(cell: &mut String) {
    if cell.strip_prefix('\'').is_some_and(|rest| rest.starts_with(STARTS_FORMULA)) {
        cell.remove(0);
    }
}
