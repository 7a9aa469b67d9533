//! Shows a value as its number format does: 0.15 under `0%` is `15%`.
//!
//! `ssfmt` does the work. Codes and values on which it would panic, or show something else than
//! a spreadsheet does, are kept from it, and such a cell keeps its plain text.

use ssfmt::ast::{DatePart, FormatPart};
use ssfmt::{FormatOptions, NumberFormat, Section};

use super::limits::{EXACT_DIGITS, LONGEST_FORMAT};

pub(super) const SECONDS_A_DAY: f64 = 86_400.0;
/// The built-in short date, and short date with time. Each computer shows them in its own way.
const LOCAL_DATES: [u32; 2] = [14, 22];
/// `ssfmt` writes zeros for any further decimals.
const MOST_DECIMALS: usize = 10;
/// A spreadsheet allows no more, and `ssfmt` overflows at ten.
const MOST_SECOND_DECIMALS: u8 = 3;
/// Above this, `ssfmt` can overflow in seeking a fraction with no whole part, such as `7/2`.
const LARGEST_IMPROPER: f64 = 90.0;
/// The bits of a Windows locale id that name the language, and their value for English.
const LANGUAGE: u32 = 0x3ff;
const ENGLISH: u32 = 9;

pub(super) struct Format {
    parsed: NumberFormat,
    /// Numbers from this size keep their plain text.
    largest: f64,
    /// Numbers below this size are nudged away from zero before they are rounded.
    largest_nudged: f64,
    /// A time is rounded to whole seconds.
    rounds_time: bool,
}

impl Format {
    /// None if cells of this format keep their plain text.
    pub(super) fn new(code: &str, id: Option<u32>) -> Option<Self> {
        if code.len() > LONGEST_FORMAT || id.is_some_and(|it| LOCAL_DATES.contains(&it)) {
            return None;
        }
        // `ssfmt` misplaces what stands before `General`, and panics on `]General`.
        let lower = code.to_ascii_lowercase();
        if code == "@" || lower == "general" || lower.rfind("general").is_some_and(|it| it > 0) {
            return None;
        }
        // It also drops an unescaped dot after the hours.
        let parsed = NumberFormat::parse(&code.replace("h.m", "h\\.m").replace("H.M", "H\\.M"));
        let mut sections = parsed.ok()?.sections().to_vec();
        sections.iter_mut().for_each(restore_months);
        // A month's name after the hours is parsed as minutes, and its length is lost.
        if lower.find('h').is_some_and(|it| lower[it..].contains("mmm")) {
            return None;
        }
        if !sections.iter().all(is_supported) {
            return None;
        }
        let parsed = NumberFormat::from_sections(sections);
        let most = |count: fn(&Section) -> usize| {
            parsed.sections().iter().map(count).max().unwrap_or(0) as i32
        };
        let percents = most(|it| it.parts.iter().filter(|it| **it == FormatPart::Percent).count());
        let mut largest = 10_f64.powi(EXACT_DIGITS as i32 - 2 * percents);
        // The nudge must stay far below the last digit shown.
        let mut largest_nudged = largest / 10_f64.powi(most(decimals) + 2);
        for part in parsed.sections().iter().flat_map(|it| &it.parts) {
            if let FormatPart::Fraction { integer_digits, .. } = part {
                largest_nudged = 0.0;
                if integer_digits.is_empty() {
                    largest = largest.min(LARGEST_IMPROPER);
                }
            }
        }
        if parsed.has_condition() || parsed.is_date_format() {
            largest_nudged = 0.0;
        }
        let rounds_time = parsed
            .sections()
            .first()
            .is_some_and(|it| it.has_date_parts() && it.metadata.max_subsecond_precision.is_none());
        Some(Self { parsed, largest, largest_nudged, rounds_time })
    }

    pub(super) fn number(&self, mut number: f64, options: &FormatOptions) -> Option<String> {
        // Under a condition such as `[<10]`, `ssfmt` loses the minus sign.
        let loses_sign = number < 0.0 && self.parsed.has_condition();
        if !number.is_finite() || number.abs() >= self.largest || loses_sign {
            return None;
        }
        if self.rounds_time {
            // `ssfmt` would round 23:59:59.9 to the midnight that began the same day.
            number = (number * SECONDS_A_DAY).round() / SECONDS_A_DAY;
        } else if number.abs() < self.largest_nudged {
            // The float nearest to 1.005 is just below it, yet a spreadsheet rounds it to 1.01.
            number *= 1.0 + 2.0 * f64::EPSILON;
        }
        self.parsed.try_format(number, options).ok()
    }

    /// Text under a format such as `"No. "@`.
    pub(super) fn text(&self, text: &str) -> Option<String> {
        let section = self.parsed.sections().last().filter(|it| it.has_text_placeholder())?;
        let pieces = section.parts.iter().map(|part| match part {
            FormatPart::TextPlaceholder => text,
            FormatPart::Literal(it) | FormatPart::EscapedLiteral(it) => it,
            _ => "",
        });
        Some(pieces.collect())
    }
}

/// `ssfmt` takes every `mm` after the hours for minutes, even that in `hh:mm dd/mm/yyyy`.
fn restore_months(section: &mut Section) {
    use DatePart::{Hour, Hour2, Minute, Minute2, Month, Month2, Second, Second2};
    let mut follows_hours = false;
    for index in 0..section.parts.len() {
        let next = section.parts[index + 1..].iter().find(|it| it.is_date_part());
        let precedes_seconds = matches!(next, Some(FormatPart::DatePart(Second | Second2)));
        let part = &mut section.parts[index];
        match part {
            FormatPart::DatePart(it @ (Minute | Minute2))
                if !follows_hours && !precedes_seconds =>
            {
                *it = if *it == Minute { Month } else { Month2 };
                follows_hours = false;
            }
            FormatPart::DatePart(it) => follows_hours = matches!(it, Hour | Hour2),
            FormatPart::Elapsed(_) => follows_hours = true,
            _ => {}
        }
    }
}

fn is_supported(section: &Section) -> bool {
    use DatePart::{DayAbbr, DayFull, MonthAbbr, MonthFull, MonthLetter};
    let Section { parts, metadata, .. } = section;
    if !section.has_date_parts() {
        // Each `@` repeats the cell's text.
        let copies = parts.iter().filter(|it| **it == FormatPart::TextPlaceholder).count();
        return copies <= 1 && decimals(section) <= MOST_DECIMALS;
    }
    let has_names = parts.iter().any(|it| {
        matches!(it, FormatPart::DatePart(DayAbbr | DayFull | MonthAbbr | MonthFull | MonthLetter))
    });
    // `ssfmt` knows the names of months and days only in English.
    let is_foreign = parts.iter().any(|it| {
        matches!(it, FormatPart::Locale(it) if it.lcid.is_none_or(|id| id & LANGUAGE != ENGLISH))
    });
    let is_local = metadata.is_hijri || (has_names && is_foreign);
    !is_local
        && metadata.max_subsecond_precision.is_none_or(|it| it <= MOST_SECOND_DECIMALS)
        && !parts.iter().any(|it| matches!(it, FormatPart::Digit(_)))
}

fn decimals(section: &Section) -> usize {
    let fraction = section.parts.iter().skip_while(|it| **it != FormatPart::DecimalPoint);
    fraction.filter(|it| matches!(it, FormatPart::Digit(_))).count()
}
