use std::collections::BTreeMap;
use std::io::{self, Write};
use std::time::Duration;

use anyhow::{Result, ensure};
use http::Method;
use serde_json::{Value, json};

use crate::admin::guard::{GrantList, GrantView, Usage};
use crate::cli::{GrantsCommand, GrantsFlags};
use crate::stats::key_of;
use crate::terminal::{count, one_line, seconds, write_json, write_table};

pub(crate) async fn run(GrantsFlags { command, daemon }: GrantsFlags) -> Result<()> {
    let client = daemon.connect(true)?;
    let status: Value = client.get("/v1/status").await?;
    ensure!(
        status.get("passed").is_some(),
        "this is a gateway, and only a guard has grants: pass the guard's --profile or --admin-listen"
    );
    let answer: Value = match &command {
        GrantsCommand::Add { caller, times, lasts, limit, reason } => {
            let grant = json!({
                "keys": caller.pairs()?, "times": times, "for": lasts, "limit": limit, "reason": reason,
            });
            client.tell(Method::POST, "/v1/grants", &grant).await?
        }
        GrantsCommand::List => client.get("/v1/grants").await?,
        GrantsCommand::Remove { id } => {
            ensure!(key_of(id).is_some(), "give a grant's id, as `botpace grants list` shows it");
            client.tell(Method::DELETE, &format!("/v1/grants/{id}"), &()).await?
        }
        GrantsCommand::Usage(caller) => {
            client.tell(Method::POST, "/v1/usage", &caller.pairs()?).await?
        }
        GrantsCommand::Reset { caller, limit } => {
            let reset = json!({ "keys": caller.pairs()?, "limit": limit });
            client.tell(Method::POST, "/v1/usage/reset", &reset).await?
        }
    };
    if daemon.json { write_json(&answer) } else { write_answer(&command, answer) }
}

fn write_answer(command: &GrantsCommand, answer: Value) -> Result<()> {
    let out = &mut io::stdout().lock();
    match command {
        GrantsCommand::Add { .. } => write_grants(out, &[serde_json::from_value(answer)?])?,
        GrantsCommand::List => {
            write_grants(out, &serde_json::from_value::<GrantList>(answer)?.grants)?;
        }
        GrantsCommand::Remove { .. } => {
            let grant: GrantView = serde_json::from_value(answer)?;
            writeln!(out, "Removed the grant for {}.", in_words(&grant.keys))?;
        }
        GrantsCommand::Usage(_) => write_usage(out, serde_json::from_value(answer)?)?,
        GrantsCommand::Reset { limit, .. } => {
            let before: Usage = serde_json::from_value(answer)?;
            let used = before.limits.values().map(|it| u64::from(it.used)).sum();
            writeln!(out, "Reset the counter of {limit}, which stood at {}.", count(used))?;
        }
    }
    Ok(())
}

fn write_grants(out: &mut impl Write, grants: &[GrantView]) -> io::Result<()> {
    if grants.is_empty() {
        return writeln!(out, "No grant is in force.");
    }
    let rows = grants.iter().map(|it| {
        let (keys, left) = (in_words(&it.keys), seconds(it.seconds_left as f64));
        [it.id.clone(), keys, it.times.to_string(), it.limits.join(", "), left, it.reason.clone()]
    });
    let header = ["ID", "CALLER", "TIMES", "LIMITS", "LEFT", "REASON"].map(str::to_owned);
    write_table(out, [header].into_iter().chain(rows))?;
    let mut warnings = grants.iter().filter_map(|it| Some((&it.id, it.warning.as_ref()?)));
    warnings.try_for_each(|(id, warning)| writeln!(out, "warning: {id}: {warning}"))
}

fn write_usage(out: &mut impl Write, Usage { limits, known, unknown }: Usage) -> io::Result<()> {
    if !unknown.is_empty() {
        let keys = unknown.join(" or ");
        writeln!(
            out,
            "The guard does not know its {keys}. Give that too, for the limits that depend on it."
        )?;
    }
    if limits.is_empty() {
        return writeln!(
            out,
            "No counter matches these keys. Give every key that the limit is counted by."
        );
    }
    if !known.is_empty() {
        writeln!(out, "This caller also has {}.", in_words(&known))?;
    }
    let rows = limits.into_iter().map(|(name, it)| {
        let window = humantime::format_duration(Duration::from_secs_f64(it.window_seconds));
        let next = if it.next_in_seconds == 0 {
            "now".into()
        } else {
            format!("in {}", seconds(it.next_in_seconds as f64))
        };
        let [allows, used, left] = [it.count, it.used, it.remaining].map(|it| count(it.into()));
        [name, format!("{allows} in {window}"), used, left, next]
    });
    let header = ["LIMIT", "ALLOWS", "USED", "LEFT", "NEXT CALL"].map(str::to_owned);
    write_table(out, [header].into_iter().chain(rows))
}

fn in_words(keys: &BTreeMap<String, String>) -> String {
    let pairs: Vec<_> = keys.iter().map(|(name, value)| format!("{name}={value}")).collect();
    one_line(&pairs.join(" "))
}
