//! Tables, counts and times for people.

use std::io::{self, Write};
use std::time::Duration;

use jiff::Timestamp;
use jiff::tz::TimeZone;

/// Writes columns that line up. What came from outside cannot steer the terminal.
pub(crate) fn write_table<const N: usize>(
    out: &mut impl Write,
    rows: impl IntoIterator<Item = [String; N]>,
) -> io::Result<()> {
    let rows: Vec<_> = rows.into_iter().map(|row| row.map(|cell| one_line(&cell))).collect();
    let widths: [usize; N] = std::array::from_fn(|column| {
        rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0)
    });
    rows.iter().try_for_each(|row| {
        let cells = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  "));
        writeln!(out, "{}", cells.collect::<String>().trim_end())
    })
}

pub(crate) fn write_json(value: &impl serde::Serialize) -> anyhow::Result<()> {
    Ok(writeln!(io::stdout(), "{}", serde_json::to_string_pretty(value)?)?)
}

pub(crate) fn one_line(text: &str) -> String {
    text.replace(char::is_control, " ")
}

pub(crate) fn count(number: u64) -> String {
    indicatif::HumanCount(number).to_string()
}

/// A number with its noun, such as `2 calls`.
pub(crate) fn counted(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", count(number), if number == 1 { "" } else { "s" })
}

pub(crate) fn seconds(seconds: f64) -> String {
    humantime::format_duration(Duration::from_secs(seconds.ceil() as u64)).to_string()
}

/// A time of the admin API, in this machine's zone.
pub(crate) fn local(time: &str) -> String {
    in_zone(time, None)
}

/// A time of the admin API in a job's zone, or in this machine's if the job has no single one.
pub(crate) fn in_zone(time: &str, zone: Option<&str>) -> String {
    formatted(time, zone, "%F %T %Z")
}

pub(crate) fn weekday(time: &str, zone: Option<&str>) -> String {
    formatted(time, zone, "%A")
}

fn formatted(time: &str, zone: Option<&str>, format: &str) -> String {
    let zone =
        zone.and_then(|name| botpace_outbox::time_zone(name).ok()).unwrap_or_else(TimeZone::system);
    let in_zone = |it: Timestamp| it.to_zoned_datetime(zone).strftime(format).to_string();
    time.parse().map_or_else(|_| time.to_owned(), in_zone)
}

/// A plain variant as the admin API spells it.
pub(crate) fn word(variant: impl std::fmt::Debug) -> String {
    format!("{variant:?}").to_lowercase()
}
