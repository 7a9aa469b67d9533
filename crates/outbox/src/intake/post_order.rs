//! Numbers posts in order of time, because a chat gets its posts in order of their numbers.

use super::rows::RowCounts;
use super::timing::SHORTEST_STEP;
use crate::moment::Moment;
use crate::records::Job;

#[derive(Default)]
pub(super) struct PostOrder {
    /// For each row, its index in order of time and whether it is its chat's first. It is empty
    /// unless posts have times of their own.
    pub(super) in_time_order: Vec<(u32, bool)>,
    /// Whether some chat's posts are due in another order than that of their rows.
    pub(super) is_reordered: bool,
    /// How many posts come less than a minute after another one to their chat.
    pub(super) close_posts: u64,
}

impl PostOrder {
    /// `posts` has the start and the chat of each row.
    pub(super) fn of(job: &Job, posts: &[(Moment, u32)], tally: &RowCounts) -> Self {
        let mut by_time: Vec<_> = (0..posts.len()).collect();
        by_time.sort_by_key(|row| posts[*row].0);
        let mut order = Self { in_time_order: vec![(0, false); posts.len()], ..Self::default() };
        let mut last_rows =
            vec![None; if posts.is_empty() { 0 } else { tally.chats.count() as usize }];
        for (index, row) in (0..).zip(by_time) {
            let (start, chat) = posts[row];
            let last_row = last_rows[chat as usize].replace(row);
            order.in_time_order[row] = (index, last_row.is_none());
            let Some(last_row) = last_row else { continue };
            let gap = start.since(posts[last_row].0);
            // Media with one time go as an album.
            let is_album = gap.is_zero() && !job.message.media.is_empty();
            order.close_posts += u64::from(gap < SHORTEST_STEP && !is_album);
            order.is_reordered |= last_row > row;
        }
        order
    }
}
