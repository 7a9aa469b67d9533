use std::io::{self, Write};
use std::path::Path;

use anyhow::{Error, Result, bail, ensure};
use http::Method;

use crate::admin::{Client, Engine, Listing};
use crate::cli::{FreezesCommand, FreezesFlags};
use crate::config::Config;
use crate::data_dir::{DataDir, DirLock, has_database};
use crate::terminal::{self, write_json};

pub(crate) async fn run(FreezesFlags { command, daemon }: FreezesFlags) -> Result<()> {
    let config = Config::read(daemon.instance.config.as_deref())?;
    let token = config.admin_token(&daemon.instance);
    let listing = match daemon.address() {
        Some(address) => ask(&Client::new(address, token), &command).await?,
        None => through(&daemon.data_dir(&config)?, token, &command).await?,
    };

    let out = &mut io::stdout().lock();
    let count = listing.freezes.len();
    match command {
        _ if daemon.json => write_json(&listing)?,
        FreezesCommand::List if count == 0 => writeln!(out, "Nothing is frozen.")?,
        FreezesCommand::List => write_table(out, listing)?,
        FreezesCommand::Lift(_) if count == 0 => {
            bail!("no freeze matches: see `botpace freezes list`")
        }
        FreezesCommand::Lift(_) => {
            write_table(out, listing)?;
            writeln!(out, "Lifted {count}.")?;
        }
    }
    Ok(())
}

/// Asks the process that uses a data directory or, if none does, the directory itself.
async fn through(path: &Path, token: Option<String>, command: &FreezesCommand) -> Result<Listing> {
    ensure!(
        has_database(path),
        "no gateway has used {}: pass its --data-dir or --admin-listen, or a guard's --profile",
        path.display()
    );
    let data_dir = match DataDir::claim(path)? {
        DirLock::Taken(Some(holder)) => {
            return ask(&Client::new(holder.admin, token), command).await;
        }
        DirLock::Taken(None) => bail!("botpace is still starting: try again"),
        DirLock::Ours(data_dir) => data_dir,
    };
    let guard = data_dir.guard_state()?;
    let is_of_guard = !guard.penalties().is_empty();
    let engine = if is_of_guard { Engine::Guard(guard) } else { Engine::Pacer(data_dir.pacer()?) };
    match command {
        FreezesCommand::List => Ok(Listing::of(&engine)),
        FreezesCommand::Lift(selection) => {
            if !is_of_guard {
                data_dir.lift_marker().set()?;
            }
            selection.lift(&engine).await.map_err(|(_, cause)| Error::msg(cause))
        }
    }
}

async fn ask(client: &Client, command: &FreezesCommand) -> Result<Listing> {
    match command {
        FreezesCommand::List => client.get("/v1/freezes").await,
        FreezesCommand::Lift(selection) => {
            client.tell(Method::POST, "/v1/freezes/lift", selection).await
        }
    }
}

pub(super) fn write_table(out: &mut impl Write, listing: Listing) -> io::Result<()> {
    let rows = listing.freezes.into_iter().map(|row| {
        let bot = row.bot_name.map_or(row.bot.clone(), |name| format!("{name} ({})", row.bot));
        [row.platform, bot, row.scope, row.key, terminal::seconds(row.seconds_left as f64)]
    });
    let header = ["PLATFORM", "BOT", "SCOPE", "KEY", "LEFT"].map(str::to_owned);
    terminal::write_table(out, [header].into_iter().chain(rows))
}
