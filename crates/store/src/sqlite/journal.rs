use std::collections::HashMap;
use std::time::Duration;

use botpace_core::{
    Alias, Charge, ClassId, Counter, Freeze, Grant, Key, Label, LeaseId, LimitId, Penalty, Record,
    Rule, Scope, Spend, Time,
};
use botpace_tower::{BoxError, Journal, Saved};
use rusqlite::types::Type;
use rusqlite::{Connection, Error, Result, Row, params};

use super::{Sqlite, unreadable};

/// How often the charges on large windows are merged, and how old they must be. A call that was
/// charged so long ago is no longer given a refund, which would need its own row.
const MERGE_AFTER: Duration = Duration::from_secs(10 * 60);

impl Journal for Sqlite {
    fn load(&mut self, now: Time) -> Result<Option<Saved>, BoxError> {
        Ok(if self.is_new { None } else { Some(self.saved(now).map_err(unreadable)?) })
    }

    fn write(&mut self, records: &[Record], now: Time) -> Result<(), BoxError> {
        let tx = self.connection.transaction()?;
        for record in records {
            apply(&tx, record)?;
        }
        for upkeep in [
            "DELETE FROM spends WHERE until <= ?",
            "DELETE FROM freezes WHERE until <= ?",
            "DELETE FROM aliases WHERE until <= ?",
            "DELETE FROM penalties WHERE kept_until <= ?",
            "DELETE FROM grants WHERE kept_until <= ?",
            "UPDATE clock SET written = ?",
        ] {
            tx.prepare_cached(upkeep)?.execute([nanos(now)])?;
        }
        tx.commit()?;
        Ok(self.merge_large_windows(now)?)
    }
}

impl Sqlite {
    /// A large window counts by slices of time. This leaves one row for each counter and slice, so
    /// that the file, and the time that a start takes, do not grow with the count.
    fn merge_large_windows(&mut self, now: Time) -> Result<()> {
        let until = Time::EPOCH + now.since(Time::EPOCH + MERGE_AFTER);
        if until < self.merged_until + MERGE_AFTER {
            return Ok(());
        }
        let tx = self.connection.transaction()?;
        let mut slices = HashMap::<_, Spend>::new();
        let mut take = tx.prepare(
            "DELETE FROM spends WHERE burst IS NULL AND count > ? AND since >= ? AND since < ?
             RETURNING *",
        )?;
        let range = params![Rule::LARGEST_EXACT, nanos(self.merged_until), nanos(until)];
        for spend in take.query_map(range, read_spend)? {
            let spend = spend?;
            let Charge { counter, cost, .. } = spend.charge;
            let add = |it: &mut Spend| it.charge.cost = it.charge.cost.saturating_add(cost);
            slices.entry((counter, spend.since, spend.until)).and_modify(add).or_insert(spend);
        }
        drop(take);
        for spend in slices.into_values() {
            apply(&tx, &Record::Spent(spend))?;
        }
        tx.commit()?;
        self.merged_until = until;
        Ok(())
    }

    fn saved(&mut self, now: Time) -> Result<Saved> {
        self.follow_clock_back(now)?;
        let mut saved = Saved::default();
        saved.spends = self.in_force("SELECT * FROM spends WHERE until > ?", now, read_spend)?;
        saved.freezes = self.in_force("SELECT * FROM freezes WHERE until > ?", now, read_freeze)?;
        saved.aliases = self.in_force("SELECT * FROM aliases WHERE until > ?", now, read_alias)?;
        saved.penalties =
            self.in_force("SELECT * FROM penalties WHERE kept_until > ?", now, read_penalty)?;
        saved.grants =
            self.in_force("SELECT * FROM grants WHERE kept_until > ?", now, read_grant)?;
        Ok(saved)
    }

    /// If the clock has been set back by a year, a pause of a minute must not last for that year.
    fn follow_clock_back(&mut self, now: Time) -> Result<()> {
        let tx = self.connection.transaction()?;
        let written: i64 = tx.query_row("SELECT written FROM clock", [], |row| row.get(0))?;
        let step = written.saturating_sub(nanos(now));
        if step > 0 {
            for shift in [
                "UPDATE spends SET since = max(0, since - ?1), until = until - ?1",
                "UPDATE freezes SET until = until - ?1",
                "UPDATE aliases SET until = until - ?1",
                "UPDATE penalties SET until = max(0, until - ?1), kept_until = kept_until - ?1",
                "UPDATE grants SET until = max(0, until - ?1), kept_until = kept_until - ?1",
                "UPDATE clock SET written = written - ?1",
            ] {
                tx.execute(shift, [step])?;
            }
        }
        tx.commit()
    }

    fn in_force<T>(
        &self,
        query: &str,
        now: Time,
        read: fn(&Row<'_>) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.connection.prepare(query)?.query_map([nanos(now)], read)?.collect()
    }
}

fn apply(connection: &Connection, record: &Record) -> Result<usize> {
    let run =
        |sql, params: &[&dyn rusqlite::ToSql]| connection.prepare_cached(sql)?.execute(params);
    match record {
        Record::Spent(Spend { lease, charge, since, until }) => run(
            "REPLACE INTO spends VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
            params![
                lease.0.cast_signed(),
                charge.counter.limit.to_bits().cast_signed(),
                signed(charge.counter.key),
                charge.rule.count(),
                nanos(Time::EPOCH + charge.rule.period()),
                charge.rule.burst(),
                charge.cost,
                since.map(nanos),
                nanos(*until),
            ],
        ),
        Record::Released(lease, limit) => run(
            "DELETE FROM spends WHERE lease = ? AND limit_id = ?",
            params![lease.0.cast_signed(), limit.to_bits().cast_signed()],
        ),
        Record::Frozen(Freeze { scope, until, long, label }) => run(
            "REPLACE INTO freezes VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            params![
                scope.class.to_bits().cast_signed(),
                signed(scope.key),
                nanos(*until),
                long,
                label.platform,
                label.bot,
                label.scope,
                label.key,
            ],
        ),
        Record::Lifted(scope) => run(
            "DELETE FROM freezes WHERE class = ? AND key = ?",
            params![scope.class.to_bits().cast_signed(), signed(scope.key)],
        ),
        Record::Aliased(Alias { from, into, until }) => run(
            "REPLACE INTO aliases VALUES (?, ?, ?)",
            params![signed(*from), signed(*into), nanos(*until)],
        ),
        Record::Penalised(Penalty { counter, step, until, kept_until, label }) => run(
            "REPLACE INTO penalties VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
            params![
                counter.limit.to_bits().cast_signed(),
                signed(counter.key),
                step,
                nanos(*until),
                nanos(*kept_until),
                label.platform,
                label.bot,
                label.scope,
                label.key,
            ],
        ),
        Record::Pardoned(Counter { limit, key }) => {
            let counter = params![limit.to_bits().cast_signed(), signed(*key)];
            run("DELETE FROM penalties WHERE limit_id = ? AND key = ?", counter)?;
            run(
                "DELETE FROM spends WHERE limit_id = ?1
                 AND key IN (SELECT ?2 UNION SELECT alias FROM aliases WHERE key = ?2)",
                counter,
            )
        }
        Record::Granted(grant) => run(
            "REPLACE INTO grants VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
            params![
                signed(grant.id()),
                grant.profile,
                serde_json::json!(grant.keys).to_string(),
                grant.limit,
                grant.percent,
                grant.reason,
                nanos(grant.until),
                nanos(grant.kept_until),
                grant.revision.cast_signed(),
            ],
        ),
        _ => Ok(0),
    }
}

fn read_spend(row: &Row<'_>) -> Result<Spend> {
    let (count, period) = (row.get("count")?, Duration::from_nanos(bits(row, "period")?));
    let rule = match row.get("burst")? {
        Some(burst) => Rule::bucket(count, period, burst),
        None => Rule::window(count, period),
    };
    let Counter { limit, key } = read_counter(row)?;
    let since: Option<i64> = row.get("since")?;
    Ok(Spend {
        lease: LeaseId(bits(row, "lease")?),
        charge: Charge::new(limit, key, rule, row.get("cost")?),
        since: since.map(i64::cast_unsigned).map(Time::from_nanos),
        until: read_time(row, "until")?,
    })
}

fn read_freeze(row: &Row<'_>) -> Result<Freeze> {
    Ok(Freeze {
        scope: Scope { class: ClassId::from_bits(bits(row, "class")?), key: read_key(row, "key")? },
        until: read_time(row, "until")?,
        long: row.get("long")?,
        label: read_label(row)?,
    })
}

fn read_penalty(row: &Row<'_>) -> Result<Penalty> {
    Ok(Penalty {
        counter: read_counter(row)?,
        step: row.get("step")?,
        until: read_time(row, "until")?,
        kept_until: read_time(row, "kept_until")?,
        label: read_label(row)?,
    })
}

fn read_grant(row: &Row<'_>) -> Result<Grant> {
    let keys = serde_json::from_str(row.get_ref("keys")?.as_str()?);
    Ok(Grant {
        profile: row.get("profile")?,
        keys: keys.map_err(|why| Error::FromSqlConversionFailure(2, Type::Text, why.into()))?,
        limit: row.get("limit_name")?,
        percent: row.get("percent")?,
        reason: row.get("reason")?,
        until: read_time(row, "until")?,
        kept_until: read_time(row, "kept_until")?,
        revision: bits(row, "revision")?,
    })
}

fn read_counter(row: &Row<'_>) -> Result<Counter> {
    let limit = LimitId::from_bits(bits(row, "limit_id")?);
    Ok(Counter { limit, key: read_key(row, "key")? })
}

fn read_label(row: &Row<'_>) -> Result<Label> {
    Ok(Label {
        platform: row.get("platform")?,
        bot: row.get("bot")?,
        scope: row.get("scope")?,
        key: row.get("subject")?,
    })
}

fn read_alias(row: &Row<'_>) -> Result<Alias> {
    Ok(Alias {
        from: read_key(row, "alias")?,
        into: read_key(row, "key")?,
        until: read_time(row, "until")?,
    })
}

fn read_key(row: &Row<'_>, column: &str) -> Result<Key> {
    bits(row, column).map(Key::from_bits)
}

fn read_time(row: &Row<'_>, column: &str) -> Result<Time> {
    bits(row, column).map(Time::from_nanos)
}

/// SQLite's integers are signed. Hashes keep their bits, and times their order.
fn signed(key: Key) -> i64 {
    key.to_bits().cast_signed()
}

fn nanos(time: Time) -> i64 {
    i64::try_from(time.as_nanos()).unwrap_or(i64::MAX)
}

fn bits(row: &Row<'_>, column: &str) -> Result<u64> {
    row.get(column).map(i64::cast_unsigned)
}
