//! What looks unintended in a job, and does not stop it.

use std::collections::BTreeMap;
use std::time::Duration;

use botpace_profile::Posting;
use humantime::format_duration;

use super::rows::{Origin, RowCounts, SampledRow};
use crate::records::Job;
use crate::template::{Condition, RowRef};
use crate::time::is_date;

/// A platform whose ids are this long at most has none that looks like a phone number.
const LONGEST_SHORT_ID: usize = 10;
const DIGITS_OF_PHONE: std::ops::RangeInclusive<usize> = 11..=15;
/// Ids that are all below this, and in order, are more likely the keys of the list's own rows.
const MOST_ROW_NUMBERS: u64 = 100_000;
/// A time is given to the minute, so it has not passed until that minute has.
const STILL_NOW: Duration = Duration::from_secs(60);

/// What the first reading of a job's rows has found.
pub(super) struct Findings<'a> {
    pub(super) job: &'a Job,
    pub(super) origin: Origin,
    pub(super) posting: Posting<'a>,
    /// The columns that its message and its times read.
    pub(super) used_columns: Vec<&'a str>,
    pub(super) has_markup: bool,
    pub(super) sample: &'a [SampledRow],
    pub(super) tally: &'a RowCounts,
    /// How many messages have a gap because of an empty cell, by column.
    pub(super) gaps: &'a BTreeMap<&'a str, u64>,
    /// How many posts have a time less than a minute after another one to their chat.
    pub(super) close_posts: u64,
    /// Whether some rows would expire before their turn.
    pub(super) is_short_lived: bool,
    /// How many of an audience's chats would fail, and why the first would.
    pub(super) faults: Option<(u64, String)>,
}

impl Findings<'_> {
    pub(super) fn warnings(&self) -> Vec<String> {
        let gaps = self.gaps.iter().map(|(column, rows)| {
            format!(
                "`{column}` is empty in {}, which leaves a gap in the message. To fill it, write \
                 {{{{ {column} | default(\"…\") }}}}",
                counted(*rows, "row")
            )
        });
        let faults = self.faults.as_ref().map(|(chats, first)| {
            format!(
                "the message cannot be sent to {}. The first is {first}",
                counted(*chats, "chat")
            )
        });
        let is_empty = self.origin == Origin::Audience && self.tally.rows == 0;
        let others = [
            is_empty.then(|| "nobody in the audience would get it at present".to_owned()),
            self.past_time(),
            self.doubtful_ids(),
            self.unused_dates(),
            self.crowded_posts(),
            self.seconds_in_cron(),
            self.short_life(),
            self.single_braces(),
            self.unread_markup(),
        ];
        faults.into_iter().chain(gaps).chain(others.into_iter().flatten()).collect()
    }

    fn doubtful_ids(&self) -> Option<String> {
        let first = self.sample.first().filter(|_| self.origin == Origin::List)?;
        let (columns, column) = (&self.tally.columns, self.tally.columns.get(first.row.id_place)?);
        let ids = self.sample.iter().filter_map(|it| it.row.chat.parse::<u64>().ok());
        let ids: Vec<_> = ids.collect();
        let is_row_numbers = columns.len() > 1
            && column != "chat_id"
            && ids.len() == self.sample.len()
            && ids.is_sorted()
            && ids.iter().all(|id| *id < MOST_ROW_NUMBERS);
        let has_short_ids = self.posting.example_address().len() <= LONGEST_SHORT_ID;
        let is_phone = |id: &&u64| DIGITS_OF_PHONE.contains(&id.to_string().len());
        let doubt = match ids.iter().find(is_phone).filter(|_| has_short_ids) {
            Some(id) => format!(
                "{id} under `{column}` looks like a phone number, and a bot cannot write to one"
            ),
            None if is_row_numbers => format!("the ids under `{column}` look like row numbers"),
            None => return None,
        };
        let holds_ids = |other: &&String| {
            let mut cells = self.cells(other).filter(|cell| !cell.is_empty()).peekable();
            let is_id = |cell: &str| cell.len() > 4 && self.posting.check_address(cell).is_ok();
            *other != column && cells.peek().is_some() && cells.all(is_id)
        };
        Some(match columns.iter().find(holds_ids) {
            Some(other) => {
                format!("{doubt}. If the chats are under `{other}`, set --id-column to {other}")
            }
            None => format!("{doubt}. --id-column names another column"),
        })
    }

    fn past_time(&self) -> Option<String> {
        let timetable = &self.job.timetable;
        let start = timetable.row_times().ok()?.common_start().ok()??;
        (start + STILL_NOW < timetable.given).then(|| {
            format!("{} has passed, so it starts at once", start.in_zone(&timetable.zone_for(None)))
        })
    }

    fn unused_dates(&self) -> Option<String> {
        let job = self.job;
        // A list of subscribers may well have dates. A plan repeats chats, or has a column of texts.
        let text = job.message.text.trim();
        let is_one_column = text.rfind("{{") == Some(0) && text.ends_with("}}");
        let is_plan = job.has_posts
            || self.origin == Origin::List && (self.tally.duplicates > 0 || is_one_column);
        (is_plan && !job.timetable.has_time_column()).then_some(())?;
        let condition = job.condition.as_deref().and_then(|it| Condition::new(it).ok());
        let is_used = |column: &str| {
            self.used_columns.contains(&column)
                || condition.iter().any(|it| it.template().columns().any(|it| it == column))
        };
        let column =
            self.tally.columns.iter().filter(|column| !is_used(column)).find(|column| {
                let mut cells = self.cells(column).filter(|cell| !cell.is_empty()).peekable();
                cells.peek().is_some() && cells.all(is_date)
            })?;
        Some(format!(
            "the column `{column}` holds dates, and nothing uses it. To send each post at its \
             time, set --at to '{{{{ {column} }}}}'"
        ))
    }

    fn crowded_posts(&self) -> Option<String> {
        let (job, most) = (self.job, self.tally.chats.most_posts());
        if self.close_posts > 0 {
            let posts = counted(self.close_posts, "post");
            return Some(format!(
                "{posts} would come less than a minute after another one to the same chat"
            ));
        }
        let is_timed = job.is_smoothed() || job.timetable.is_by_row();
        (most > 1 && !is_timed && !job.options.digests).then(|| {
            format!(
                "one chat would get {most} posts in a row, as fast as its limit allows. --step \
                 keeps them apart, and --at takes a column of times"
            )
        })
    }

    fn seconds_in_cron(&self) -> Option<String> {
        let recurrence = self.job.recurrence.as_ref()?;
        let (fields, words) =
            (recurrence.cron.split_whitespace().count(), recurrence.in_words().ok()?);
        (fields > 5).then(|| {
            format!(
                "the cron pattern has {fields} fields, so its first is the second and not the \
                 minute. It means: {words}"
            )
        })
    }

    fn short_life(&self) -> Option<String> {
        let (job, grace) = (self.job, self.job.timetable.grace);
        let flag = if grace < job.lifetime { "--lateness" } else { "--lifetime" };
        self.is_short_lived.then(|| {
            format!(
                "the last recipients would wait longer than {} for their turn, and expire. Make \
                 {flag} longer",
                format_duration(grace)
            )
        })
    }

    fn single_braces(&self) -> Option<String> {
        let text = &self.job.message.text;
        let is_in_single = |column: &&String| {
            text.contains(&format!("{{{column}}}")) && !self.used_columns.contains(&column.as_str())
        };
        let column = self.tally.columns.iter().find(is_in_single)?;
        Some(format!(
            "`{{{column}}}` would be sent as it stands. For the column, write {{{{ {column} }}}}"
        ))
    }

    fn unread_markup(&self) -> Option<String> {
        let message = &self.job.message;
        if message.text.contains("\\n")
            && !message.text.contains('\n')
            && !message.text.contains("{%")
        {
            return Some(
                "`\\n` would be sent as it stands. Type a real line break, or take the text from --text-file".to_owned(),
            );
        }
        let is_unset = !self.has_markup && message.parse_mode.is_none();
        let html = self.posting.parse_modes().find(|mode| is_unset && *mode == "HTML")?;
        let tag = ["</b>", "</i>", "</u>", "</a>", "</code>"]
            .into_iter()
            .find(|it| message.text.contains(it))?;
        Some(format!(
            "`{tag}` would be sent as it stands. For formatting, set --parse-mode to {html}"
        ))
    }

    /// The plain values of one column of the sample.
    fn cells<'s>(&'s self, column: &'s str) -> impl Iterator<Item = &'s str> {
        self.sample.iter().map(move |it| RowRef::of(&it.row, &self.tally.columns).plain(column))
    }
}

fn counted(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
