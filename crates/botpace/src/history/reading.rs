//! The questions that the history answers.

use jiff::Timestamp;
use rusqlite::{Connection, Result, Row, named_params};
use serde::{Deserialize, Serialize};

use super::database::ALL_BOTS;
use crate::stats::{BotNames, Counts, SeriesView};

const MINUTE_MS: i64 = 60_000;
/// A series has at most this many steps.
const MOST_STEPS: i64 = 360;
/// The lengths that a step can have, in minutes.
const STEPS: [i64; 8] = [1, 2, 5, 10, 30, 60, 360, 1_440];
const MOST_REFUSED_BOTS: u32 = 100;

/// The bots that `:bot` names. An id stands for every token that its bot has had.
const NAMED: &str = "(SELECT bot FROM bots
    WHERE :bot COLLATE NOCASE IN (label, name, printf('%016x', bot)))";
const NAMES: &str = "platform, label, name, printf('%016x', bot)";

/// The history, as far back as it is kept.
pub(crate) struct Reader<'c> {
    pub(super) connection: &'c Connection,
    pub(super) now: i64,
    /// Older rows are ignored, if they have not been removed yet.
    pub(super) oldest: i64,
    /// The start of the first minute that it has.
    pub(super) begins: i64,
}

/// Which part of the history is asked for.
#[derive(Clone, Default)]
pub(crate) struct Filter {
    /// A bot's id, name or fingerprint.
    pub(crate) bot: Option<String>,
    /// A chat or, on a guard, an address.
    pub(crate) chat: Option<String>,
    /// Any of these. None means all.
    pub(crate) outcomes: Vec<String>,
    /// What the call last waited for, or was refused by.
    pub(crate) held_by: Option<String>,
    pub(crate) since: Option<Timestamp>,
    pub(crate) until: Option<Timestamp>,
    /// Only the calls with a lower id.
    pub(crate) before: Option<i64>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Calls {
    /// The newest first.
    pub(crate) calls: Vec<CallRow>,
    /// How many fit the search, on all of its pages.
    pub(crate) total: u64,
    /// How many more of this bot's calls in this time came too fast to be listed.
    pub(crate) unlisted: u64,
    /// Calls up to this time may have been removed for lack of room.
    pub(crate) trimmed_at: Option<String>,
    /// The history has nothing older.
    pub(crate) kept_since: String,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct CallRow {
    pub(crate) id: i64,
    pub(crate) at: String,
    #[serde(flatten)]
    pub(crate) names: BotNames,
    pub(crate) route: String,
    pub(crate) chat: String,
    pub(crate) address: Option<String>,
    pub(crate) outcome: String,
    pub(crate) status: Option<u16>,
    pub(crate) cause: Option<String>,
    pub(crate) held_by: Option<String>,
    pub(crate) queued_ms: i64,
    pub(crate) waited_ms: i64,
    pub(crate) took_ms: i64,
    pub(crate) retry_after_ms: Option<i64>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Traffic {
    #[serde(flatten)]
    pub(crate) series: SeriesView,
    /// botpace's own 429s by limit, the most first.
    pub(crate) refused_by_limit: Vec<LimitRefusals>,
    /// The same by bot and limit, for the first hundred.
    pub(crate) refused_by_bot: Vec<BotRefusals>,
    /// The bot's minutes up to this time were removed for lack of room.
    pub(crate) trimmed_at: Option<String>,
    pub(crate) kept_since: String,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct LimitRefusals {
    pub(crate) limit: String,
    pub(crate) calls: u64,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct BotRefusals {
    #[serde(flatten)]
    pub(crate) names: BotNames,
    #[serde(flatten)]
    pub(crate) refusals: LimitRefusals,
}

#[derive(Serialize)]
pub(crate) struct KnownBot {
    #[serde(flatten)]
    pub(crate) names: BotNames,
    /// Whether the platform has ever accepted its token.
    pub(crate) accepted: bool,
    /// To the minute.
    last_call_at: String,
}

impl Reader<'_> {
    pub(crate) fn calls(&self, filter: &Filter, limit: u32) -> Result<Calls> {
        let ((since, until), outcomes) = (self.span(filter), filter.outcomes.join(","));
        let of_bot = rows_of(filter);
        let fitting = format!(
            "{of_bot} AND at BETWEEN :since AND :until
             AND (:chat IS NULL OR :chat COLLATE NOCASE IN (chat, address))
             AND (:held_by IS NULL OR held_by = :held_by COLLATE NOCASE)
             AND (:outcomes = '' OR instr(:outcomes, outcome))"
        );
        let values = named_params! {
            ":bot": filter.bot, ":since": since, ":until": until, ":chat": filter.chat,
            ":held_by": filter.held_by, ":outcomes": outcomes,
        };
        let before = filter.before.unwrap_or(i64::MAX);
        let page = format!(
            "SELECT {NAMES}, calls.* FROM calls LEFT JOIN bots USING (bot)
             WHERE {fitting} AND id < {before} ORDER BY id DESC LIMIT {limit}"
        );
        let calls = self
            .connection
            .prepare(&page)?
            .query_map(values, CallRow::of)?
            .collect::<Result<_>>()?;
        let total = self.connection.query_row(
            &format!("SELECT count(*) FROM calls WHERE {fitting}"),
            values,
            |row| count(row, 0),
        )?;
        let unlisted = self.connection.query_row(
            &format!("SELECT coalesce(sum(unlisted), 0) FROM minutes WHERE {}", minutes_of(filter)),
            named_params! { ":bot": filter.bot, ":since": since - since % MINUTE_MS, ":until": until },
            |row| count(row, 0),
        )?;
        let trimmed_at = self.trimmed_at("calls_trimmed_at", filter, since)?;
        Ok(Calls { calls, total, unlisted, trimmed_at, kept_since: text_of(self.begins) })
    }

    /// It takes the filter's bot and times. Its steps are whole, so the first may begin earlier.
    pub(crate) fn traffic(&self, filter: &Filter) -> Result<Traffic> {
        let (since, until) = self.span(filter);
        let (since, until) = (since.min(self.now), until.min(self.now).max(since.min(self.now)));
        let step = STEPS
            .into_iter()
            .map(|it| it * MINUTE_MS)
            .find(|step| (until - since) / step < MOST_STEPS);
        let step = step.unwrap_or(7 * 24 * 60 * MINUTE_MS);
        let (from, since) = (since - since % step, since - since % MINUTE_MS);
        let [first, step_seconds] = [from, step].map(|ms| ms.cast_unsigned() / 1_000);
        let mut series =
            SeriesView::empty(first, step_seconds, ((until - from) / step + 1) as usize);

        let (values, fitting) = (
            named_params! { ":bot": filter.bot, ":since": since, ":until": until },
            minutes_of(filter),
        );
        let mut minutes =
            self.connection.prepare(&format!("SELECT * FROM minutes WHERE {fitting}"))?;
        for minute in
            minutes.query_map(values, |row| Ok((row.get::<_, i64>("at")?, counts_of(row)?)))?
        {
            let (at, counts) = minute?;
            series.add(at.cast_unsigned() / 1_000, counts);
        }
        let by_limit = format!(
            "SELECT refused_by, sum(own_429s) FROM minutes WHERE {fitting} AND refused_by != ''
             GROUP BY refused_by ORDER BY 2 DESC, 1"
        );
        let of_bots = rows_of(filter);
        let by_bot = format!(
            "SELECT {NAMES}, refused_by, calls FROM (
                 SELECT bot, refused_by, sum(own_429s) AS calls FROM minutes
                 WHERE {of_bots} AND at BETWEEN :since AND :until AND refused_by != '' GROUP BY bot, refused_by
             ) JOIN bots USING (bot) ORDER BY calls DESC, label LIMIT {MOST_REFUSED_BOTS}"
        );
        let refusals = |row: &Row<'_>, at: usize| {
            Ok(LimitRefusals { limit: row.get(at)?, calls: count(row, at + 1)? })
        };
        let of_bot =
            |row: &Row<'_>| Ok(BotRefusals { names: names_of(row)?, refusals: refusals(row, 4)? });
        Ok(Traffic {
            series,
            refused_by_limit: self
                .connection
                .prepare(&by_limit)?
                .query_map(values, |row| refusals(row, 0))?
                .collect::<Result<_>>()?,
            refused_by_bot: self
                .connection
                .prepare(&by_bot)?
                .query_map(values, of_bot)?
                .collect::<Result<_>>()?,
            trimmed_at: self
                .trimmed_at("minutes_trimmed_at", filter, since)?
                .filter(|_| filter.bot.is_some()),
            kept_since: text_of(self.begins),
        })
    }

    /// The bots with this id, name or fingerprint, or any. Those whose token works come first, and
    /// among them the latest to call.
    pub(crate) fn bots(&self, bot: Option<&str>, limit: u32) -> Result<Vec<KnownBot>> {
        let query = format!(
            "SELECT {NAMES}, is_accepted, last_call_at FROM bots WHERE :bot IS NULL OR bot IN {NAMED}
             ORDER BY is_accepted DESC, last_call_at DESC, label LIMIT {limit}"
        );
        let known = |row: &Row<'_>| {
            Ok(KnownBot {
                names: names_of(row)?,
                accepted: row.get(4)?,
                last_call_at: text_of(row.get(5)?),
            })
        };
        self.connection.prepare(&query)?.query_map(named_params! { ":bot": bot }, known)?.collect()
    }

    /// The first and the last millisecond that are asked for and kept.
    fn span(&self, Filter { since, until, .. }: &Filter) -> (i64, i64) {
        let since = since.map_or(self.begins, |it| it.as_millisecond().max(self.oldest));
        // Times are shown to the second, so a call that shows the given time is included.
        (since, until.map_or(i64::MAX, |it| it.as_second() * 1_000 + 999))
    }

    fn trimmed_at(&self, column: &str, filter: &Filter, since: i64) -> Result<Option<String>> {
        let query = format!("SELECT max({column}) FROM bots WHERE :bot IS NULL OR bot IN {NAMED}");
        let at: Option<i64> =
            self.connection
                .query_row(&query, named_params! { ":bot": filter.bot }, |row| row.get(0))?;
        Ok(at.filter(|at| *at >= since).map(text_of))
    }
}

impl CallRow {
    fn of(row: &Row<'_>) -> Result<Self> {
        Ok(Self {
            id: row.get("id")?,
            at: text_of(row.get("at")?),
            names: names_of(row)?,
            route: row.get("route")?,
            chat: row.get("chat")?,
            address: row.get("address")?,
            outcome: row.get("outcome")?,
            status: row.get("status")?,
            cause: row.get("cause")?,
            held_by: row.get("held_by")?,
            queued_ms: row.get("queued_ms")?,
            waited_ms: row.get("waited_ms")?,
            took_ms: row.get("took_ms")?,
            retry_after_ms: row.get("retry_after_ms")?,
        })
    }
}

/// The condition for the rows of the filter's bot, or else for all rows. It names a bot outright,
/// or SQLite would not use the index.
fn rows_of(filter: &Filter) -> String {
    if filter.bot.is_some() { format!("bot IN {NAMED}") } else { ":bot IS NULL".to_owned() }
}

/// The condition for the minutes of the filter's bot, or else of all bots together.
fn minutes_of(filter: &Filter) -> String {
    let totals = if filter.bot.is_some() { String::new() } else { format!("AND bot = {ALL_BOTS}") };
    format!("{} {totals} AND at BETWEEN :since AND :until", rows_of(filter))
}

/// Reads the columns [`NAMES`], which come first.
fn names_of(row: &Row<'_>) -> Result<BotNames> {
    let text = |column| row.get::<_, Option<String>>(column).map(Option::unwrap_or_default);
    Ok(BotNames { platform: text(0)?, bot: text(1)?, name: row.get(2)?, fingerprint: text(3)? })
}

fn counts_of(row: &Row<'_>) -> Result<Counts> {
    Ok(Counts {
        attempts: row.get("attempts")?,
        paced: row.get("paced")?,
        errors: row.get("errors")?,
        platform_429s: row.get("platform_429s")?,
        own_429s: row.get("own_429s")?,
        longest_wait_ms: row.get("longest_wait_ms")?,
    })
}

fn count(row: &Row<'_>, column: usize) -> Result<u64> {
    row.get(column).map(i64::unsigned_abs)
}

/// In RFC 3339, to the second.
fn text_of(millis: i64) -> String {
    format!("{:.0}", Timestamp::from_millisecond(millis).unwrap_or_default())
}
