//! Keeps the history within its time and its size.

use std::collections::HashMap;
use std::time::Duration;

use botpace_core::Time;
use rusqlite::params;

use super::Retention;
use super::database::{ALL_BOTS, Database, millis};

const EXPIRE_EVERY: Duration = Duration::from_secs(60);
/// About how many minutes take the room of one call.
const MINUTES_PER_CALL: i64 = 2;
/// Ranking the rows is slow, so each time this share of a table goes.
const TRIMMED_SHARE: i64 = 8;
/// The minutes of all bots together go back this many times as far as one bot's.
const WEIGHT_OF_TOTALS: i64 = 50;

/// A table whose rows belong to bots.
struct Table {
    name: &'static str,
    /// Its primary key.
    key: &'static str,
    /// The column of `bots` that says how far it was trimmed.
    trimmed_at: &'static str,
}

const CALLS: Table = Table { name: "calls", key: "id", trimmed_at: "calls_trimmed_at" };
const MINUTES: Table =
    Table { name: "minutes", key: "bot, at, refused_by", trimmed_at: "minutes_trimmed_at" };

impl Database {
    pub(super) fn trim(&mut self, now: Time, retention: Retention) -> rusqlite::Result<()> {
        if self.expired_at.is_none_or(|at| now >= at + EXPIRE_EVERY) {
            // A minute's row is dated by its start.
            let oldest = millis(now - retention.time);
            self.connection.execute("DELETE FROM calls WHERE at < ?", [oldest])?;
            self.connection.execute("DELETE FROM minutes WHERE at < ? - 60000", [oldest])?;
            self.connection.execute("DELETE FROM bots WHERE last_call_at < ? - 60000", [oldest])?;
            self.expired_at = Some(now);
        }
        let number = |database: &Self, query: &str| {
            database.connection.query_row(query, [], |row| row.get::<_, i64>(0))
        };
        while number(
            self,
            "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size",
        )?
        .cast_unsigned()
            > retention.bytes
        {
            let (calls, minutes) = (
                number(self, "SELECT count(*) FROM calls")?,
                number(self, "SELECT count(*) FROM minutes")?,
            );
            match calls * MINUTES_PER_CALL >= minutes {
                _ if calls + minutes == 0 => break,
                true => self.remove_rows(&CALLS, calls / TRIMMED_SHARE + 1)?,
                false => self.remove_rows(&MINUTES, minutes / TRIMMED_SHARE + 1)?,
            }
        }
        Ok(())
    }

    /// Removes the oldest rows of the bots that have the most.
    ///
    /// Each row's `place` is its rank within its bot, the newest first, and the highest places go.
    /// Tokens that the platform has never taken are ranked a second time, all together. So forged
    /// ones, with one row each, have no more room than one bot.
    fn remove_rows(
        &mut self,
        Table { name, key, trimmed_at }: &Table,
        count: i64,
    ) -> rusqlite::Result<()> {
        let tx = self.connection.transaction()?;
        let columns = if key.contains("bot") { "bot, at, refused_by" } else { "bot, at, id" };
        let remove = format!(
            "WITH own AS MATERIALIZED (
                 SELECT {columns}, coalesce(is_accepted, 1) AS is_accepted,
                     row_number() OVER (PARTITION BY bot ORDER BY at DESC) AS place
                 FROM {name} LEFT JOIN bots USING (bot)
             ), pooled AS (
                 SELECT {columns}, iif(bot = {ALL_BOTS}, place / {WEIGHT_OF_TOTALS}, place) AS place FROM own WHERE is_accepted
                 UNION ALL
                 SELECT {columns}, row_number() OVER (ORDER BY place, at DESC) FROM own WHERE NOT is_accepted
             )
             DELETE FROM {name} WHERE ({key}) IN (SELECT {key} FROM pooled ORDER BY place DESC, at LIMIT ?)
             RETURNING bot, at"
        );
        let mut newest = HashMap::<i64, i64>::new();
        for row in tx.prepare(&remove)?.query_map([count], |row| Ok((row.get(0)?, row.get(1)?)))? {
            let (bot, at): (i64, i64) = row?;
            newest.entry(bot).and_modify(|known| *known = at.max(*known)).or_insert(at);
        }
        let note = format!(
            "UPDATE bots SET {trimmed_at} = max(coalesce({trimmed_at}, 0), ?) WHERE bot = ?"
        );
        let forget = "DELETE FROM bots WHERE bot = ?1
            AND NOT EXISTS (SELECT 1 FROM calls WHERE bot = ?1) AND NOT EXISTS (SELECT 1 FROM minutes WHERE bot = ?1)";
        for (bot, at) in newest {
            tx.prepare_cached(&note)?.execute(params![at, bot])?;
            tx.prepare_cached(forget)?.execute([bot])?;
        }
        tx.commit()
    }
}
