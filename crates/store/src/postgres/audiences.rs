//! The rows of the audiences. An advisory lock covers an audience and all its members. A transaction
//! that needs a job too locks the job first.

use botpace_outbox::storage::{AudienceRow, AudienceTables, MemberFilter, MemberRow, Stored};
use tokio_postgres::Row;

use super::link::{Lock, Param};
use super::tables::{Open, bigint};

macro_rules! members_where {
    ($rest:literal) => {
        concat!(
            "SELECT chat, left_out, data FROM members WHERE audience = $1 AND ",
            $rest,
            " LIMIT $2"
        )
    };
}

const PUT_AUDIENCE: &str = "
    INSERT INTO audiences VALUES ($1, $2, $3) ON CONFLICT (key) DO UPDATE SET bytes = $2, data = $3";
const PUT_MEMBERS: &str = "
    INSERT INTO members SELECT $1, * FROM unnest($2::bytea[], $3::boolean[], $4::text[])
    ON CONFLICT (audience, chat) DO UPDATE SET left_out = excluded.left_out, data = excluded.data";

impl AudienceTables for Open<'_> {
    fn audiences(&mut self) -> Stored<Vec<AudienceRow>> {
        let rows = self.session.rows("SELECT key, bytes, data FROM audiences", &[])?;
        rows.iter().map(read_audience).collect()
    }

    fn audience(&mut self, key: i64) -> Stored<Option<AudienceRow>> {
        self.session.lock(Lock::Audience, &key.to_string())?;
        let sql = "SELECT key, bytes, data FROM audiences WHERE key = $1";
        self.session.rows(sql, &[&key])?.first().map(read_audience).transpose()
    }

    fn put_audience(&mut self, AudienceRow { key, bytes, data }: &AudienceRow) -> Stored<()> {
        self.session.run(PUT_AUDIENCE, &[key, bytes, data])
    }

    fn remove_audience(&mut self, key: i64) -> Stored<()> {
        self.session.run("DELETE FROM audiences WHERE key = $1", &[&key])
    }

    fn members(
        &mut self,
        key: i64,
        filter: MemberFilter<'_>,
        limit: usize,
    ) -> Stored<Vec<MemberRow>> {
        let mut read = |sql, value: &dyn Param| -> Stored<Vec<MemberRow>> {
            self.session
                .rows(sql, &[&key, &bigint(limit), value])?
                .iter()
                .map(read_member)
                .collect()
        };
        match filter {
            MemberFilter::Chats(chats) => read(members_where!("chat = ANY ($3)"), &as_bytes(chats)),
            MemberFilter::After(chat) => {
                read(members_where!("chat > $3 ORDER BY chat"), &chat.as_bytes())
            }
            MemberFilter::LeftOutAfter(chat) => {
                read(members_where!("left_out AND chat > $3 ORDER BY chat"), &chat.as_bytes())
            }
        }
    }

    fn put_members(&mut self, key: i64, members: &[MemberRow]) -> Stored<()> {
        let chats: Vec<_> = members.iter().map(|it| it.chat.as_bytes()).collect();
        let left_out: Vec<_> = members.iter().map(|it| it.is_left_out).collect();
        let data: Vec<_> = members.iter().map(|it| it.data.as_str()).collect();
        self.session.run(PUT_MEMBERS, &[&key, &chats, &left_out, &data])
    }

    fn remove_members(&mut self, key: i64, chats: &[&str]) -> Stored<()> {
        let sql = "DELETE FROM members WHERE audience = $1 AND chat = ANY ($2)";
        self.session.run(sql, &[&key, &as_bytes(chats)])
    }
}

fn as_bytes<'c>(chats: &[&'c str]) -> Vec<&'c [u8]> {
    chats.iter().map(|chat| chat.as_bytes()).collect()
}

fn read_audience(row: &Row) -> Stored<AudienceRow> {
    Ok(AudienceRow { key: row.try_get(0)?, bytes: row.try_get(1)?, data: row.try_get(2)? })
}

fn read_member(row: &Row) -> Stored<MemberRow> {
    let chat = String::from_utf8_lossy(row.try_get(0)?).into_owned();
    Ok(MemberRow { chat, is_left_out: row.try_get(1)?, data: row.try_get(2)? })
}
