use std::io::{self, Write};

use anyhow::Result;
use botpace_profile::Profile;

use super::check::describe;
use crate::cli::ReplayFlags;
use crate::config::{GuardFlags, GuardSettings};
use crate::replay::{Report, replay};
use crate::terminal::{count, counted, local, one_line, write_json, write_table};

pub(crate) fn run(
    ReplayFlags { logs, guard, decide_only, trusted_proxy, top, json }: &ReplayFlags,
) -> Result<()> {
    let mut flags = GuardFlags { limits: guard.limits.clone(), ..GuardFlags::default() };
    (flags.decide_only, flags.trusted_proxy) = (*decide_only, trusted_proxy.clone());
    flags.daemon.instance.config.clone_from(&guard.config);
    let settings = GuardSettings::load_idle(flags)?;
    let report = replay(&settings, logs)?;
    if *json {
        return write_json(&report);
    }
    let out = &mut io::stdout().lock();
    write_totals(out, &report)?;
    write_limits(out, &report, &settings.profile)?;
    write_refusals(out, &report, *top)?;
    if !report.could_not_tell.is_empty() {
        writeln!(out, "\nWhat the log could not tell:")?;
    }
    Ok(report.could_not_tell.iter().try_for_each(|gap| writeln!(out, "- {}", one_line(gap)))?)
}

fn write_totals(out: &mut impl Write, report: &Report) -> io::Result<()> {
    let (calls, callers) = (counted(report.calls, "call"), counted(report.callers, "caller"));
    writeln!(
        out,
        "{calls} by {callers}, from {} to {}.",
        local(&report.from),
        local(&report.until)
    )?;
    let share = 100.0 * report.refused as f64 / report.calls as f64;
    writeln!(out, "{} would have been refused ({share:.2}%).", count(report.refused))?;
    if report.unreadable > 0 {
        let unreadable = count(report.unreadable);
        writeln!(
            out,
            "{unreadable} would have got a 400, for a malformed or ambiguous URL or header."
        )?;
    }
    Ok(())
}

fn write_limits(out: &mut impl Write, report: &Report, profile: &Profile) -> io::Result<()> {
    let rows = report.limits.iter().zip(profile.limits()).map(|(it, (name, rule))| {
        let [calls, refused, callers] = [it.calls, it.refused, it.callers_refused].map(count);
        [name.to_owned(), describe(profile, name, rule), calls, refused, callers]
    });
    let header = ["LIMIT", "ALLOWS", "CALLS", "REFUSED", "CALLERS REFUSED"].map(str::to_owned);
    writeln!(out).and_then(|()| write_table(out, [header].into_iter().chain(rows)))
}

fn write_refusals(
    out: &mut impl Write,
    Report { refusals, .. }: &Report,
    top: usize,
) -> io::Result<()> {
    if refusals.is_empty() {
        return Ok(());
    }
    let rows = refusals.iter().take(top).map(|it| {
        let address = it.address.map(|it| it.to_string()).unwrap_or_default();
        let (refused, calls) = (count(it.refused), count(it.calls));
        [
            it.caller.clone(),
            address,
            it.limit.clone(),
            refused,
            calls,
            local(&it.first),
            local(&it.last),
        ]
    });
    let header =
        ["CALLER", "ADDRESS", "LIMIT", "REFUSED", "OF CALLS", "FIRST", "LAST"].map(str::to_owned);
    writeln!(out).and_then(|()| write_table(out, [header].into_iter().chain(rows)))?;
    match refusals.len().saturating_sub(top) {
        0 => Ok(()),
        more => writeln!(out, "And {} more: see --top and --json.", count(more as u64)),
    }
}
