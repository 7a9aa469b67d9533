//! Dates and times as people type them, and as spreadsheets save them in CSV.

use jiff::Timestamp;
use jiff::civil::{Date, DateTime, Time};
use jiff::fmt::temporal::Pieces;
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::moment::Moment;

/// In English, German, Russian and Ukrainian. The first three letters of a name are enough.
const MONTHS: [&str; 12] = [
    "january januar jänner январь января січень січня",
    "february februar февраль февраля лютий лютого",
    "march märz mrz март марта березень березня",
    "april апрель апреля квітень квітня",
    "may mai май мая травень травня",
    "june juni июнь июня червень червня",
    "july juli июль июля липень липня",
    "august августа серпень серпня",
    "september сентябрь сентября вересень вересня",
    "october oktober октябрь октября жовтень жовтня",
    "november ноябрь ноября листопада",
    "december dezember декабрь декабря грудень грудня",
];

const WEEKDAYS: [&str; 7] = [
    "monday montag mo понедельник понеділок пн",
    "tuesday dienstag di вторник вівторок вт",
    "wednesday mittwoch mi среда середа ср",
    "thursday donnerstag do четверг чт",
    "friday freitag fr пятница пʼятниця п'ятниця п’ятниця пт",
    "saturday samstag sa суббота субота сб",
    "sunday sonntag so воскресенье неділя вс нд",
];

/// Words that may stand around a date or a time, and say nothing about either.
const FILLERS: [&str; 15] =
    ["at", "on", "of", "-", "–", "um", "uhr", "в", "о", "г", "г.", "года", "р", "р.", "року"];

/// Which of day and month comes first in a date such as 03/04/2027.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum DateOrder {
    /// The day comes first: 03/04/2027 is 3 April.
    Dmy,
    /// The month comes first: 03/04/2027 is 4 March.
    Mdy,
}

/// A time as it was written, before a zone is applied to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum WrittenTime {
    /// A date and time with an offset from UTC.
    Exact(Timestamp),
    /// A date and time on the wall clock.
    Local(DateTime),
    /// A time without a date.
    OfDay(Time),
}

impl WrittenTime {
    /// Without `order`, a date whose day and month could be swapped is refused.
    pub(crate) fn read(text: &str, order: Option<DateOrder>) -> Result<Self, String> {
        let text = text.trim();
        if let Some(time) = Self::from_iso(text) {
            return Ok(time);
        }
        if text.contains('[') {
            return Err("give the zone in --zone, and not within the time".into());
        }
        Self::from_loose_iso(text)
            .map_or_else(|| Self::from_words(text, order), Ok)
            .map_err(|mistake| mistake.message(text))
    }

    /// A time of day means its next occurrence after `now`. A local date and time that the clocks
    /// skip or repeat is an error.
    pub(crate) fn in_zone(self, zone: &TimeZone, now: Moment) -> Result<Moment, String> {
        let local = match self {
            Self::Exact(exact) => return Ok(exact.into()),
            Self::Local(local) => local,
            Self::OfDay(time) => {
                let now = zone.to_datetime(now.timestamp());
                let day = if time > now.time() { Ok(now.date()) } else { now.date().tomorrow() };
                day.map_err(|_| Mistake::Unreadable.message(&time.to_string()))?.to_datetime(time)
            }
        };
        match zone.to_ambiguous_timestamp(local).offset() {
            AmbiguousOffset::Unambiguous { offset } => offset
                .to_timestamp(local)
                .map(Moment::from)
                .map_err(|_| Mistake::Unreadable.message(&local.to_string())),
            AmbiguousOffset::Gap { before: offset, .. }
            | AmbiguousOffset::Fold { after: offset, .. } => Err(format!(
                "the clocks of {} skip or repeat {local}: write the time with its offset, as in {}",
                zone.iana_name().unwrap_or("this zone"),
                Pieces::from(local).with_offset(offset),
            )),
        }
    }

    /// Allocates nothing for ISO 8601, which is what most long lists hold.
    fn from_iso(text: &str) -> Option<Self> {
        let pieces = Pieces::parse(text).ok()?;
        let local = pieces.date().to_datetime(pieces.time()?);
        match pieces.to_numeric_offset() {
            Some(offset) => offset.to_timestamp(local).ok().map(Self::Exact),
            None => pieces.time_zone_annotation().is_none().then_some(Self::Local(local)),
        }
    }

    /// Reads ISO 8601 with a one-digit hour, with extra spaces or without a date.
    fn from_loose_iso(text: &str) -> Option<Self> {
        let zero = |time: &str| if time.find(':') == Some(1) { "0" } else { "" };
        match text.split_once([' ', 'T']).map(|(date, time)| (date, time.trim())) {
            Some((date, time)) => Self::from_iso(&format!("{date}T{}{time}", zero(time))),
            None if text.contains(':') => {
                format!("{}{text}", zero(text)).parse().ok().map(Self::OfDay)
            }
            None => None,
        }
    }

    fn from_words(text: &str, order: Option<DateOrder>) -> Result<Self, Mistake> {
        match split(text)? {
            (Some(date), Some((time, offset))) => {
                let local = date.in_order(order)?.to_datetime(time);
                let Some(offset) = offset else { return Ok(Self::Local(local)) };
                offset.to_timestamp(local).map(Self::Exact).map_err(|_| Mistake::Unreadable)
            }
            (None, Some((time, None))) => Ok(Self::OfDay(time)),
            (Some(_), None) => Err(Mistake::NoTimeOfDay),
            (None, _) => Err(Mistake::Unreadable),
        }
    }
}

/// Whether a cell is a date, with or without a time, ambiguous or not.
pub(crate) fn is_date(cell: &str) -> bool {
    let cell = cell.trim();
    // The shortest date, such as 5 Apr 27, has three digits. Most text is ruled out here.
    if cell.len() > 120 || cell.bytes().filter(u8::is_ascii_digit).count() < 3 {
        return false;
    }
    if cell.contains([':', 'T']) && WrittenTime::from_iso(cell).is_some() {
        return true;
    }
    let Ok((Some(written), _)) = split(cell) else { return false };
    // Versions such as 3.11.10 and 2024.1.15 read as dates too, but are seldom padded with zeros.
    let is_version = cell.bytes().all(|byte| byte == b'.' || byte.is_ascii_digit())
        && cell.split('.').any(|number| number.len() == 1)
        && cell.rsplit('.').next().is_some_and(|last| last.len() < 4);
    let (WrittenDate::Clear(date) | WrittenDate::Only(date, _) | WrittenDate::Either(date, _)) =
        written;
    // Other years are far more likely to be part of a phone number or a build number.
    !is_version && (1900..2200).contains(&date.year())
}

#[derive(Clone, Copy)]
enum WrittenDate {
    /// The year comes first or the month is named, so the date order does not apply.
    Clear(Date),
    /// The numbers make a date in this order only.
    Only(Date, DateOrder),
    /// The numbers make a date with the day first, and another with the month first.
    Either(Date, Date),
}

impl WrittenDate {
    fn read(text: &str) -> Result<Self, Mistake> {
        let parts: Vec<&str> = text.split([' ', '.', '/', '-']).filter(|p| !p.is_empty()).collect();
        let is_month = |word| month(word).is_some();
        let is_weekday = |word| !is_month(word) && number_of_name(&WEEKDAYS, word).is_some();
        let has_weekday = parts.first().copied().is_some_and(is_weekday);
        // Three numbers with only spaces between them are more likely a phone number.
        let is_joined = ['.', '/', '-'].iter().any(|mark| text.matches(*mark).count() >= 2);
        let written = match parts[usize::from(has_weekday)..] {
            [y, m, d] if y.len() == 4 && year(y).is_some() && (is_joined || is_month(m)) => {
                date(y, month(m).or_else(|| small_number(m)), d).map(Self::Clear)
            }
            [d, m, y] | [m, d, y] if is_month(m) => date(y, month(m), d).map(Self::Clear),
            [a, b, y] if is_joined => {
                match (date(y, small_number(b), a), date(y, small_number(a), b)) {
                    (Some(dmy), Some(mdy)) if dmy == mdy => Some(Self::Clear(dmy)),
                    (Some(dmy), Some(mdy)) => Some(Self::Either(dmy, mdy)),
                    (Some(dmy), None) => Some(Self::Only(dmy, DateOrder::Dmy)),
                    (None, mdy) => mdy.map(|mdy| Self::Only(mdy, DateOrder::Mdy)),
                }
            }
            // The year 2000 is a leap year, so it has every day that any year has.
            [d, m] | [m, d] if date("2000", month(m).or_else(|| small_number(m)), d).is_some() => {
                return Err(Mistake::NoYear);
            }
            _ => None,
        };
        written.ok_or(Mistake::Unreadable)
    }

    fn in_order(self, order: Option<DateOrder>) -> Result<Date, Mistake> {
        match (self, order) {
            (Self::Only(_, only), Some(order)) if only != order => Err(Mistake::NotInOrder(order)),
            (Self::Either(dmy, mdy), None) => Err(Mistake::Ambiguous(dmy, mdy)),
            (Self::Either(_, date), Some(DateOrder::Mdy))
            | (Self::Either(date, _) | Self::Only(date, _) | Self::Clear(date), _) => Ok(date),
        }
    }
}

enum Mistake {
    Unreadable,
    NoTimeOfDay,
    NoYear,
    TwoTimes,
    SerialNumber,
    Ambiguous(Date, Date),
    NotInOrder(DateOrder),
}

impl Mistake {
    fn message(self, text: &str) -> String {
        let why = match self {
            Self::Unreadable => "is no time: write 2027-01-15 09:00, or just 09:00",
            Self::NoTimeOfDay => "has no time of day: write 2027-01-15 09:00",
            Self::NoYear => "has no year: write 2027-01-15 09:00",
            Self::TwoTimes => "has two times of day: write 2027-01-15 09:00",
            Self::SerialNumber => {
                "looks like a spreadsheet's serial number: format the column as dates"
            }
            Self::Ambiguous(dmy, mdy) => &format!(
                "could be {} or {}: set --date-order to dmy or mdy, or write {dmy} or {mdy}",
                dmy.strftime("%-d %B %Y"),
                mdy.strftime("%-d %B %Y"),
            ),
            Self::NotInOrder(DateOrder::Dmy) => "has the month first, but the date order is dmy",
            Self::NotInOrder(DateOrder::Mdy) => "has the day first, but the date order is mdy",
        };
        format!("{} {why}", quoted(text))
    }
}

/// A time of day, and the offset from UTC if one follows it.
type Clock = (Time, Option<Offset>);

/// Takes the time out from wherever it stands, and reads the other words as a date.
fn split(text: &str) -> Result<(Option<WrittenDate>, Option<Clock>), Mistake> {
    let text = text.to_lowercase().replace("a.m.", "am").replace("p.m.", "pm");
    let mut words: Vec<&str> = text
        .split(|letter: char| letter.is_whitespace() || letter == ',')
        .flat_map(|word| match word.split_once('t') {
            Some((date, time)) if starts_with_digit(time) && time.contains(':') => [date, time],
            _ => [word, ""],
        })
        .filter(|word| !word.is_empty() && !FILLERS.contains(word))
        .collect();
    if words.iter().any(|word| is_serial_number(word)) {
        return Err(Mistake::SerialNumber);
    }
    let clock = take_clock(&mut words)?;
    if take_clock(&mut words)?.is_some() {
        return Err(Mistake::TwoTimes);
    }
    let date = (!words.is_empty()).then(|| WrittenDate::read(&words.join(" ")));
    Ok((date.transpose()?, clock))
}

/// Removes the first time from the words, with the AM, PM or offset that follows it.
fn take_clock(words: &mut Vec<&str>) -> Result<Option<Clock>, Mistake> {
    let is_am_or_pm = |word: &&str| matches!(*word, "am" | "pm");
    let is_offset = |word: &&str| {
        *word == "z" || ["+", "-", "−", "utc", "gmt"].iter().any(|start| word.starts_with(start))
    };
    let start = words.iter().enumerate().position(|(index, word)| {
        let is_marked = word.contains(':') || word.ends_with("am") || word.ends_with("pm");
        starts_with_digit(word) && (is_marked || words.get(index + 1).is_some_and(is_am_or_pm))
    });
    let Some(start) = start else { return Ok(None) };
    let more = words[start + 1..].iter().take_while(|word| is_am_or_pm(word) || is_offset(word));
    let end = start + more.count();
    let clock: String = words.drain(start..=end).collect();
    let (time, offset) =
        clock.split_at(clock.find(['+', '-', '−', 'z', 'u', 'g']).unwrap_or(clock.len()));
    let offset = match offset {
        "" => None,
        "z" | "utc" | "gmt" => Some(Offset::UTC),
        _ => Some(utc_offset(offset).ok_or(Mistake::Unreadable)?),
    };
    Ok(Some((time_of_day(time).ok_or(Mistake::Unreadable)?, offset)))
}

/// Reads `9`, `9:30`, `09:30:00.5` or `9:30pm`, in lower case and without spaces.
pub(super) fn time_of_day(text: &str) -> Option<Time> {
    // jiff would read 9:3 as 09:03, but it may as well be 9:30 with a digit lost.
    let has_two_digits = |part: &str| part.bytes().take_while(u8::is_ascii_digit).count() == 2;
    if !text.split(':').skip(1).all(has_two_digits) {
        return None;
    }
    let formats = if text.ends_with('m') {
        ["%I%p", "%I:%M%p", "%I:%M:%S%.f%p"]
    } else {
        ["%H", "%H:%M", "%H:%M:%S%.f"]
    };
    Time::strptime(formats.get(text.matches(':').count())?, text).ok()
}

/// Reads `+3`, `-0500` or `utc+5:30`, in lower case and without spaces. Plus is east of Greenwich.
pub(super) fn utc_offset(text: &str) -> Option<Offset> {
    let text = text.strip_prefix("utc").or_else(|| text.strip_prefix("gmt")).unwrap_or(text);
    let size = text.strip_prefix(['+', '-', '−'])?;
    let (hours, minutes) = match size.split_once(':') {
        Some(parts) => parts,
        None if size.len() > 2 => size.split_at_checked(size.len() - 2)?,
        None => (size, "00"),
    };
    // No country is more than 14 hours from UTC.
    let hours = small_number(hours).filter(|hours| *hours <= 14)?;
    let minutes = small_number(minutes).filter(|number| minutes.len() == 2 && *number < 60)?;
    let seconds = i32::from(hours) * 3600 + i32::from(minutes) * 60;
    Offset::from_seconds(if text.starts_with('+') { seconds } else { -seconds }).ok()
}

/// The user's text in backticks, made short and safe enough to print in an error.
pub(super) fn quoted(text: &str) -> String {
    let shown: String = text.chars().filter(|letter| !letter.is_control()).take(80).collect();
    format!("`{shown}`")
}

fn date(year_text: &str, month: Option<i8>, day: &str) -> Option<Date> {
    let day = ["st", "nd", "rd", "th"].iter().find_map(|end| day.strip_suffix(end)).unwrap_or(day);
    Date::new(year(year_text)?, month?, small_number(day)?).ok()
}

fn year(text: &str) -> Option<i16> {
    let digits = text.trim_end_matches(['г', 'р']);
    match digits.len() {
        2 => small_number(digits).map(|year| 2000 + i16::from(year)),
        4 if starts_with_digit(digits) => digits.parse().ok(),
        _ => None,
    }
}

fn month(word: &str) -> Option<i8> {
    number_of_name(&MONTHS, word)
}

/// The row of the table, counted from 1, that holds this name or a name that it abbreviates.
fn number_of_name(table: &[&str], word: &str) -> Option<i8> {
    if starts_with_digit(word) {
        return None;
    }
    let may_abbreviate = word.chars().count() >= 3;
    let matches = |name: &str| name == word || (may_abbreviate && name.starts_with(word));
    table
        .iter()
        .zip(1..)
        .find_map(|(names, number)| names.split(' ').any(matches).then_some(number))
}

/// Reads one or two digits.
fn small_number(text: &str) -> Option<i8> {
    text.parse().ok().filter(|_| text.len() <= 2 && starts_with_digit(text))
}

/// Spreadsheets count days since 1900, which gives five digits, and keep the time as a fraction.
fn is_serial_number(word: &str) -> bool {
    let days = word.split('.').next().unwrap_or(word);
    (days.len() == 5 || word.starts_with("0."))
        && word.bytes().all(|byte| byte == b'.' || byte.is_ascii_digit())
        && word.parse::<f64>().is_ok()
}

fn starts_with_digit(word: &str) -> bool {
    word.starts_with(|letter: char| letter.is_ascii_digit())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn local(text: &str) -> Result<WrittenTime, String> {
        Ok(WrittenTime::Local(text.parse().unwrap()))
    }

    fn at(text: &str) -> Moment {
        text.parse::<Timestamp>().unwrap().into()
    }

    #[test]
    fn reads_what_people_and_spreadsheets_write() {
        for text in [
            "2027-04-25 09:00",
            " 2027-04-25T09:00:00.000 ",
            "2027-04-25   9:00",
            "2027-04-25 09",
            "20270425T0900",
            "2027-4-25T9:00",
            "2027/4/25 9:00",
            "2027-04-25 09:00 AM",
            "25.04.2027 9:00",
            "25.04.27, 09:00:00",
            "25/04/2027 - 9:00",
            "25-04-2027 9am",
            "4/25/27 9:00\u{202f}AM",
            "4/25/2027 9:00:00 a.m.",
            "25 APR 2027 09:00",
            "25-Apr-27 9:00",
            "Sunday, April 25th, 2027 at 9 am",
            "Apr 25 27 9:00",
            "9:00 25.04.2027",
            "9 AM, Sun 25 April 2027",
            "25 апреля 2027 г. в 9:00",
            "25 квіт. 2027 р., 09:00",
            "Sonntag, 25. April 2027 um 9:00 Uhr",
        ] {
            assert_eq!(WrittenTime::read(text, None), local("2027-04-25T09:00"), "{text}");
        }
        assert_eq!(WrittenTime::read("1st Sept 99 12am", None), local("2099-09-01T00:00"));
    }

    #[test]
    fn an_offset_makes_a_time_exact() {
        for text in [
            "2027-04-25T06:00:00Z",
            "2027-04-25T09:00+03:00[Europe/Moscow]",
            "2027-04-25 9:00+03:00",
            "2027-04-25 06:00:00 UTC",
            "2027-04-25 01:00:00 -0500",
            "25.04.2027 11:30 GMT+5:30",
            "Sun, 25 Apr 2027 6:00 AM GMT",
        ] {
            let exact = WrittenTime::Exact(at("2027-04-25T06:00Z").timestamp());
            assert_eq!(WrittenTime::read(text, None), Ok(exact), "{text}");
        }
    }

    #[test]
    fn the_date_order_settles_day_and_month() {
        let (dmy, mdy) = (Some(DateOrder::Dmy), Some(DateOrder::Mdy));
        assert_eq!(WrittenTime::read("03/04/2027 9:00", dmy), local("2027-04-03T09:00"));
        assert_eq!(WrittenTime::read("03.04.2027 9:00", mdy), local("2027-03-04T09:00"));
        assert_eq!(WrittenTime::read("4/4/27 9:00", None), local("2027-04-04T09:00"));
        assert_eq!(WrittenTime::read("2027/4/3 9:00", dmy), local("2027-04-03T09:00"));
        assert_eq!(WrittenTime::read("3 Apr 27 9:00", mdy), local("2027-04-03T09:00"));
        assert!(WrittenTime::read("4/25/27 9:00", dmy).unwrap_err().contains("month first"));
        assert!(WrittenTime::read("25/4/27 9:00", mdy).unwrap_err().contains("day first"));
    }

    #[test]
    fn each_mistake_is_named() {
        for (text, why) in [
            ("03.04.2027 9:00", "3 April 2027 or 4 March 2027: set --date-order to dmy"),
            ("2027-04-05", "has no time of day"),
            ("25/04/2027", "has no time of day"),
            ("25.04 9:00", "has no year"),
            ("April 5 9pm", "has no year"),
            ("2027-04-05 00:00:00 09:00", "two times"),
            ("46482.375", "format the column as dates"),
            ("46482,375", "format the column as dates"),
            ("2027-04-05 0.375", "format the column as dates"),
            ("2027-04-05 09:00[Europe/Berlin]", "give the zone in --zone"),
            ("2027-02-29 09:00", "is no time"),
            ("31.04.2027 09:00", "is no time"),
            ("2027-04-05 09:00 EST", "is no time"),
            ("9:00 UTC", "is no time"),
            ("13:00 pm", "is no time"),
            ("9:3", "is no time"),
            ("9", "is no time"),
            ("", "is no time"),
        ] {
            let error = WrittenTime::read(text, None).unwrap_err();
            assert!(error.contains(why), "{text}: {error}");
        }
        let error = WrittenTime::read(&"я\u{1b}".repeat(200), None).unwrap_err();
        assert!(error.starts_with(&format!("`{}` ", "я".repeat(80))), "{error}");
    }

    #[test]
    fn a_time_of_day_is_its_next_occurrence() {
        let zone = TimeZone::get("Europe/Berlin").unwrap();
        for (text, next) in [
            ("9:00", "2027-01-16T08:00Z"),
            ("09:00:01", "2027-01-15T08:00:01Z"),
            ("9 pm", "2027-01-15T20:00Z"),
        ] {
            let time = WrittenTime::read(text, None).unwrap();
            assert_eq!(time.in_zone(&zone, at("2027-01-15T08:00Z")), Ok(at(next)), "{text}");
        }
    }

    #[test]
    fn a_skipped_or_repeated_time_needs_its_offset() {
        let zone = TimeZone::get("America/New_York").unwrap();
        for text in ["2027-03-14T02:30:00", "2027-11-07T01:30:00"] {
            let error = local(text).unwrap().in_zone(&zone, Moment(0)).unwrap_err();
            assert!(error.ends_with(&format!("with its offset, as in {text}-05:00")), "{error}");
        }
    }

    #[test]
    fn tells_dates_from_other_cells() {
        for cell in ["2027-04-05", "2027-04-05T09:00Z", "3/4/27", "5.4.2027", "5 May 27 9pm"] {
            assert!(is_date(cell), "{cell}");
        }
        let numbers = ["20270405", "46482.375", "1,299.00", "$12.11", "10:30", "May 2027"];
        let versions = ["1.2.3", "3.11.10", "2024.1.15", "6.1.7601", "10.1.12.10"];
        let phones = ["+7-12-2027", "555-12-34", "12 11 27", "0120-12-12", "(495) 123-45-67"];
        for cell in numbers.into_iter().chain(versions).chain(phones).chain(["", "May"]) {
            assert!(!is_date(cell), "{cell}");
        }
    }
}
