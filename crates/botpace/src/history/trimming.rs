//! Keeps the history within its time and its size.

use std::time::Duration;

use botpace_core::Time;
use rusqlite::{Result, params};

use super::Retention;
use super::database::{ALL_BOTS, Database, millis};

const EXPIRE_EVERY: Duration = Duration::from_secs(60);
/// About how many minutes take the room of one call.
const MINUTES_PER_CALL: u64 = 2;
/// Every row is counted before any is removed, so each time this share of a table goes.
const TRIMMED_SHARE: u64 = 16;
/// The minutes of all bots together go back this many times as far as one bot's.
const WEIGHT_OF_TOTALS: u64 = 50;
/// Trimming needs memory for each bot, and forged tokens come by the million. So past this many
/// tokens that were never accepted, half of them go.
pub(super) const MOST_UNACCEPTED: u64 = 10_000;

/// A table whose rows belong to bots.
struct Table {
    name: &'static str,
    /// The column that orders a bot's rows in the table's index.
    order: &'static str,
}

const CALLS: Table = Table { name: "calls", order: "id" };
const MINUTES: Table = Table { name: "minutes", order: "at" };

/// How many rows one bot has in a table.
struct Holding {
    bot: i64,
    is_accepted: bool,
    last_call_at: i64,
    rows: u64,
}

impl Database {
    pub(super) fn trim(&mut self, now: Time, retention: Retention) -> Result<()> {
        if self.expired_at.is_none_or(|at| now >= at + EXPIRE_EVERY) {
            // A minute's row is dated by its start.
            let oldest = millis(now - retention.time);
            self.connection.execute("DELETE FROM calls WHERE at < ?", [oldest])?;
            self.connection.execute("DELETE FROM minutes WHERE at < ? - 60000", [oldest])?;
            self.connection.execute("DELETE FROM bots WHERE last_call_at < ? - 60000", [oldest])?;
            self.expired_at = Some(now);
        }
        let unaccepted = self.number("SELECT count(*) FROM bots WHERE NOT is_accepted")?;
        if unaccepted > MOST_UNACCEPTED {
            self.remove_unaccepted(unaccepted - MOST_UNACCEPTED / 2)?;
        }
        let size = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size";
        while self.number(size)? > retention.bytes {
            let calls = self.number("SELECT count(*) FROM calls")?;
            let minutes = self.number("SELECT count(*) FROM minutes")?;
            match calls * MINUTES_PER_CALL >= minutes {
                _ if calls + minutes == 0 => break,
                true => self.remove_rows(&CALLS, calls / TRIMMED_SHARE + 1)?,
                false => self.remove_rows(&MINUTES, minutes / TRIMMED_SHARE + 1)?,
            }
        }
        Ok(())
    }

    /// Those with the fewest calls go first, because a real bot with a wrong token keeps trying.
    fn remove_unaccepted(&mut self, count: u64) -> Result<()> {
        let tx = self.connection.transaction()?;
        let query = "SELECT bot FROM bots WHERE NOT is_accepted
            ORDER BY (SELECT count(*) FROM calls WHERE calls.bot = bots.bot), last_call_at LIMIT ?";
        let bots: Vec<i64> = tx
            .prepare(query)?
            .query_map([count.cast_signed()], |row| row.get(0))?
            .collect::<Result<_>>()?;
        for table in [CALLS.name, MINUTES.name, "bots"] {
            let mut remove = tx.prepare(&format!("DELETE FROM {table} WHERE bot = ?"))?;
            bots.iter().try_for_each(|bot| remove.execute([bot]).map(drop))?;
        }
        tx.commit()
    }

    /// Removes about `count` rows: the oldest of the bots that have the most.
    fn remove_rows(&mut self, Table { name, order }: &Table, count: u64) -> Result<()> {
        let tx = self.connection.transaction()?;
        let holdings = format!(
            "SELECT bot, coalesce(is_accepted, 1), coalesce(last_call_at, 0), rows
             FROM (SELECT bot, count(*) AS rows FROM {name} GROUP BY bot) LEFT JOIN bots USING (bot)"
        );
        let holding = |row: &rusqlite::Row<'_>| {
            let rows = row.get(3).map(i64::unsigned_abs)?;
            Ok(Holding {
                bot: row.get(0)?,
                is_accepted: row.get(1)?,
                last_call_at: row.get(2)?,
                rows,
            })
        };
        let holdings = tx.prepare(&holdings)?.query_map([], holding)?.collect::<Result<_>>()?;

        let last = format!(
            "SELECT {order}, at FROM {name} WHERE bot = ? ORDER BY {order} LIMIT 1 OFFSET ?"
        );
        let remove = format!("DELETE FROM {name} WHERE bot = ? AND {order} <= ?");
        let note = format!("UPDATE bots SET {name}_trimmed_at = ? WHERE bot = ?");
        let forget = "DELETE FROM bots WHERE bot = ?1
            AND NOT EXISTS (SELECT 1 FROM calls WHERE bot = ?1)
            AND NOT EXISTS (SELECT 1 FROM minutes WHERE bot = ?1)";
        for (bot, rows) in losses(holdings, count) {
            let offset = rows.cast_signed() - 1;
            let (up_to, at): (i64, i64) =
                tx.prepare_cached(&last)?.query_row([bot, offset], |row| row.try_into())?;
            tx.prepare_cached(&remove)?.execute([bot, up_to])?;
            tx.prepare_cached(&note)?.execute(params![at, bot])?;
            tx.prepare_cached(forget)?.execute([bot])?;
        }
        tx.commit()
    }

    fn number(&self, query: &str) -> Result<u64> {
        self.connection.query_row(query, [], |row| row.get(0).map(i64::unsigned_abs))
    }
}

/// How many rows each bot loses, if it loses any.
///
/// Tokens that were never accepted count as one bot, and then share its loss. So forged ones, with
/// one row each, cannot have real bots cut down to that.
fn losses(mut holdings: Vec<Holding>, count: u64) -> Vec<(i64, u64)> {
    holdings.sort_by_key(|it| it.last_call_at);
    let (accepted, others): (Vec<_>, Vec<_>) = holdings.iter().partition(|it| it.is_accepted);
    let weight = |it: &Holding| if it.bot == ALL_BOTS { WEIGHT_OF_TOTALS } else { 1 };
    let sizes_of_others: Vec<_> = others.iter().map(|it| it.rows).collect();
    let sizes = accepted.iter().map(|it| it.rows.div_ceil(weight(it)));
    let mut cuts =
        level_down(&sizes.chain([sizes_of_others.iter().sum()]).collect::<Vec<_>>(), count);
    let cuts_of_others = level_down(&sizes_of_others, cuts.pop().unwrap_or(0));
    let all = accepted.iter().zip(cuts).chain(others.iter().zip(cuts_of_others));
    all.map(|(it, cut)| (it.bot, it.rows.min(cut * weight(it))))
        .filter(|(_, rows)| *rows > 0)
        .collect()
}

/// Takes `count` in all from the largest sizes, so that they end level. Among equals the earlier
/// ones give first. Returns how much each gives.
fn level_down(sizes: &[u64], count: u64) -> Vec<u64> {
    let above = |level: u64| sizes.iter().map(|size| size.saturating_sub(level)).sum::<u64>();
    // The search is for the lowest level that takes no more than `count`.
    let (mut low, mut level) = (0, sizes.iter().copied().max().unwrap_or(0));
    while low < level {
        let middle = low.midpoint(level);
        if above(middle) <= count { level = middle } else { low = middle + 1 }
    }
    let mut missing = count - above(level);
    let cuts = sizes.iter().map(|size| {
        let one_more = u64::from(missing > 0 && level > 0 && *size >= level);
        missing -= one_more;
        size.saturating_sub(level) + one_more
    });
    cuts.collect()
}
