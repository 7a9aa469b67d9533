//! A survey in words.

use std::io::{self, Write};

use botpace_outbox::{CallPreview, Slot, Survey};

use crate::terminal::{count, in_zone, one_line, seconds, weekday, write_table};

const SLOTS_SHOWN: usize = 10;

pub(super) fn summary(survey: &Survey) -> Vec<String> {
    let (recipients, duplicates) = (count(survey.recipients), count(survey.duplicates));
    let (calls, time) = (count(survey.calls), seconds(survey.estimated_seconds));
    let noun = if survey.calls == 1 { "call" } else { "calls" };
    let totals = format!(
        "{recipients} to send, {duplicates} dropped as duplicates, {calls} {noun} in about {time}."
    );
    let zone = match survey.zone.as_deref() {
        Some(zone) if botpace_outbox::time_zone(zone).is_err() => "each recipient's zone",
        zone => zone.unwrap_or("UTC"),
    };
    let has = |number: u64| (number > 0).then(|| count(number));
    let lines = [
        Some(totals),
        (survey.duplicates > survey.recipients)
            .then(|| "To send a chat each of its rows, pass --posts.".to_owned()),
        has(survey.not_picked).map(|rows| format!("Not picked by --where: {rows}.")),
        has(survey.left_out)
            .map(|chats| format!("Left out as blocked, gone or opted out: {chats}.")),
        survey.schedule.as_ref().map(|words| format!("Schedule: {words}, in {zone}.")),
        survey.hours.as_ref().map(|hours| format!("It sends only within {hours}, in {zone}.")),
        survey
            .estimated_stars
            .map(|stars| format!("It costs about {stars} Stars each time it runs.")),
        survey.reminder.clone(),
    ];
    let warnings = survey.warnings.iter().map(|warning| format!("Warning: {}", one_line(warning)));
    lines.into_iter().flatten().chain(warnings).collect()
}

pub(super) fn write_survey(survey: &Survey) -> io::Result<()> {
    let (out, zone) = (&mut io::stdout().lock(), survey.zone.as_deref());
    writeln!(out, "{}", summary(survey).join("\n"))?;
    if let Some(column) = &survey.id_column {
        writeln!(out, "The ids are taken from the column `{column}`.")?;
    }
    writeln!(out)?;
    write_table(out, survey.preview.iter().map(|it| [it.chat_id.clone(), it.text.clone()]))?;
    if let Some(first) = survey.preview.first() {
        writeln!(out, "\nThe first message, whole (--json has the others):")?;
        first.calls.iter().try_for_each(|call| write_call(out, call))?;
    }
    if !survey.runs.is_empty() {
        writeln!(out, "\nIts next runs:")?;
        write_table(out, survey.runs.iter().map(|run| [weekday(run, zone), in_zone(run, zone)]))?;
    }
    if !survey.slots.is_empty() {
        writeln!(out, "\nWhen its first posts go (--json lists more):")?;
        write_slots(out, &survey.slots[..survey.slots.len().min(SLOTS_SHOWN)], zone)?;
    }
    let zone = survey.slots.first().and_then(|slot| slot.zone.as_deref()).or(zone);
    writeln!(out, "\nIt would start at {}. Nothing was sent.", in_zone(&survey.starts_at, zone))
}

/// Each slot is shown in its own zone, or else in its job's.
pub(super) fn write_slots(
    out: &mut impl Write,
    slots: &[Slot],
    zone: Option<&str>,
) -> io::Result<()> {
    let rows = slots.iter().map(|slot| {
        let at = in_zone(&slot.at, slot.zone.as_deref().or(zone));
        [
            format!("#{}", slot.number),
            at,
            slot.chat_id.clone(),
            slot.text.clone().unwrap_or_default(),
        ]
    });
    write_table(out, rows)
}

fn write_call(
    out: &mut impl Write,
    CallPreview { method, path, fields, files, .. }: &CallPreview,
) -> io::Result<()> {
    writeln!(out, "{method} {}", one_line(path))?;
    let fields = fields
        .as_object()
        .into_iter()
        .flatten()
        .map(|(name, value)| (name.as_str(), value.to_string()));
    let files = files.iter().map(|name| ("(upload)", name.clone()));
    write_table(out, fields.chain(files).map(|(name, value)| [format!("  {name}"), value]))
}
