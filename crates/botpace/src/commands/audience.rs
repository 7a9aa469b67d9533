use std::io::{self, Write};

use anyhow::{Context, Result, bail};
use botpace_outbox::{AudienceCounts, AudienceView, Form, Imported, MemberView};
use http::Method;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::order::{self, token};
use crate::admin::jobs::Audiences;
use crate::admin::{Client, with_query};
use crate::cli::{AudienceCommand, AudienceFlags, Chat, Where};
use crate::session::{Need, Session};
use crate::terminal::{count, write_json, write_table};

pub(crate) async fn run(flags: AudienceFlags) -> Result<()> {
    let adds = matches!(flags.command, Some(AudienceCommand::Import { .. }));
    let session =
        Session::open(&flags.gateway, if adds { Need::Storing } else { Need::Looking }).await?;
    let done = work(&session.client, flags).await;
    session.close().await;
    done
}

/// One bot's audience, in the admin API.
pub(super) struct AudiencePath {
    bot: String,
    platform: Option<String>,
}

impl AudiencePath {
    /// That of the bot with this name or id, or else of the one whose token is in the environment.
    pub(super) fn named(bot: Option<&str>, platform: Option<&str>) -> Result<Option<Self>> {
        let bot = match (bot, token()) {
            (Some(bot), _) if bot.contains(':') => {
                bail!("--bot takes a name or an id, and no token")
            }
            (Some(bot), _) => bot.trim().to_owned(),
            (None, Some(token)) => {
                let label = botpace_platforms::DEFAULT.profile()?.bot_label(token.trim());
                label.context("BOTPACE_TOKEN does not look like a token")?
            }
            (None, None) => return Ok(None),
        };
        Ok(Some(Self { bot, platform: platform.map(str::to_owned) }))
    }

    pub(super) fn to(&self, route: &str, query: &[(&str, Option<&str>)]) -> String {
        let bot = utf8_percent_encode(&self.bot, NON_ALPHANUMERIC);
        let platform = [("platform", self.platform.as_deref())];
        with_query(&format!("/v1/audiences/{bot}{route}"), &[&platform, query].concat())
    }
}

async fn work(client: &Client, flags: AudienceFlags) -> Result<()> {
    let AudienceFlags { command, bot, platform, json, .. } = flags;
    let command = command.unwrap_or(AudienceCommand::Count(Where::default()));
    let audience = match AudiencePath::named(bot.as_deref(), platform.as_deref())? {
        Some(audience) => audience,
        None => match (&client.get::<Audiences>("/v1/audiences").await?.audiences[..], &command) {
            ([only], _) => {
                AudiencePath { bot: only.bot.clone(), platform: Some(only.platform.clone()) }
            }
            (all, AudienceCommand::Count(Where { condition: None })) => {
                return if json {
                    write_json(&Audiences { audiences: all.into() })
                } else {
                    Ok(write_counts(all)?)
                };
            }
            _ => bail!("say whose audience: pass --bot, or set BOTPACE_TOKEN"),
        },
    };
    let of_chat = |chat: i64, route: &str| audience.to(&format!("/chats/{chat}{route}"), &[]);
    let member = async |method, path: String| {
        let member: MemberView = client.tell(method, &path, &()).await?;
        if json { write_json(&member) } else { Ok(write_member(member)?) }
    };
    match command {
        AudienceCommand::Count(Where { condition }) => {
            let path = audience.to("", &[("where", condition.as_deref())]);
            let view = client.tell(Method::GET, &path, &()).await?;
            if json { write_json(&view) } else { Ok(write_counts(&[view])?) }
        }
        AudienceCommand::Import { file, list } => {
            let mut form = Form::default();
            form.file("recipients", "list", &order::list(&file)?)?;
            let query =
                [("id_column", list.id_column.as_deref()), ("encoding", list.encoding.as_deref())];
            let request = client.request(Method::POST, &audience.to("/import", &query));
            let imported: Imported = client.upload(request, form).await?;
            if json {
                return write_json(&imported);
            }
            let (added, updated, column) =
                (count(imported.added), count(imported.updated), imported.id_column);
            writeln!(
                io::stdout(),
                "{added} added and {updated} updated, by the ids under `{column}`.\n"
            )?;
            Ok(write_counts(&[imported.audience])?)
        }
        AudienceCommand::Export(Where { condition }) => {
            let query = [("where", condition.as_deref()), ("format", json.then_some("json"))];
            client.download(&audience.to("/export", &query), &mut io::stdout()).await
        }
        AudienceCommand::Show(Chat { chat }) => member(Method::GET, of_chat(chat, "")).await,
        AudienceCommand::OptOut(Chat { chat }) => {
            member(Method::POST, of_chat(chat, "/opt-out")).await
        }
        AudienceCommand::OptIn(Chat { chat }) => {
            member(Method::POST, of_chat(chat, "/opt-in")).await
        }
        AudienceCommand::Forget { chat, .. } => {
            let path = chat.map_or_else(|| audience.to("", &[]), |chat| of_chat(chat, ""));
            let view: AudienceView = client.tell(Method::DELETE, &path, &()).await?;
            let forgotten = match chat {
                _ if json => return write_json(&view),
                Some(chat) => format!("Chat {chat} is"),
                None => format!("All {} chats are", count(view.counts.chats)),
            };
            Ok(writeln!(
                io::stdout(),
                "{forgotten} forgotten. Jobs keep their recipients until they are pruned."
            )?)
        }
    }
}

fn write_counts(audiences: &[AudienceView]) -> io::Result<()> {
    let out = &mut io::stdout().lock();
    if audiences.is_empty() {
        return writeln!(out, "There are no audiences. `botpace serve --audience` collects them.");
    }
    let rows = audiences.iter().map(|view| {
        let AudienceCounts { chats, private, groups, blocked, gone, opted_out, .. } = view.counts;
        let [chats, private, groups, blocked, gone, opted_out] =
            [chats, private, groups, blocked, gone, opted_out].map(count);
        let bot = view.bot_name.as_ref().unwrap_or(&view.bot).clone();
        [bot, chats, private, groups, blocked, gone, opted_out]
    });
    let header = ["BOT", "CHATS", "PRIVATE", "GROUPS", "BLOCKED", "GONE", "OPTED OUT"];
    write_table(out, [header.map(String::from)].into_iter().chain(rows))?;
    match audiences {
        [only] => writeln!(out, "\nColumns: {}", only.columns.join(", ")),
        _ => Ok(()),
    }
}

fn write_member(member: MemberView) -> io::Result<()> {
    let cells = member.row.into_iter().filter_map(|(column, cell)| {
        Some([column, cell.as_str().filter(|cell| !cell.is_empty())?.to_owned()])
    });
    write_table(&mut io::stdout().lock(), cells)
}
