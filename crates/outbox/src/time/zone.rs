//! Time zones as people name them.

use jiff::tz::TimeZone;

use super::dates::{quoted, utc_offset};

/// Finds a time zone by its IANA name, such as `Europe/Berlin`, or by its offset, such as `UTC+3`.
///
/// Letter case and stray spaces do not matter, and a space may stand for `_`. `UTC+3`, `GMT+3` and
/// `+03:00` are all three hours ahead of UTC, all year. `Etc/GMT+3` keeps the meaning that IANA
/// gives it, which is three hours behind.
///
/// # Errors
///
/// Returns a message for the user if `name` is neither a known zone nor an offset.
pub fn time_zone(name: &str) -> Result<TimeZone, String> {
    let words = |text: &str, joint| text.split_whitespace().collect::<Vec<_>>().join(joint);
    let iana_name = name.split('/').map(|part| words(part, "_")).collect::<Vec<_>>().join("/");
    let unspaced = words(name, "").to_lowercase();
    TimeZone::get(&iana_name)
        .ok()
        .or_else(|| utc_offset(&unspaced).map(TimeZone::fixed))
        .or_else(|| TimeZone::get(&unspaced).ok())
        .ok_or_else(|| format!("{} is no time zone: write one such as Europe/Berlin", quoted(name)))
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;

    use super::*;

    #[test]
    fn names_are_found_however_they_are_typed() {
        for name in ["America/New_York", "america/new york", " AMERICA / NEW  YORK\u{a0}"] {
            assert_eq!(time_zone(name).unwrap().iana_name(), Some("America/New_York"), "{name}");
        }
    }

    #[test]
    fn offsets_have_the_sign_that_people_mean() {
        for (name, minutes) in [
            ("utc", 0),
            ("UTC+3", 180),
            ("utc + 3", 180),
            ("GMT-05:00", -300),
            ("UTC−0:30", -30),
            ("UTC+5:30", 330),
            ("+0545", 345),
            ("+03:00", 180),
            ("+3", 180),
            ("Etc/GMT+3", -180),
            ("Etc/GMT +3", -180),
        ] {
            let offset = time_zone(name).unwrap().to_offset(Timestamp::UNIX_EPOCH);
            assert_eq!(offset.seconds(), minutes * 60, "{name}");
        }
    }

    #[test]
    fn anything_else_is_refused() {
        for name in ["", "Berlin", "3", "UTC+", "+15", "+3:60", "+5:3", "+5.5", "+-3", "+я1"] {
            let why = format!("`{name}` is no time zone: write one such as Europe/Berlin");
            assert_eq!(time_zone(name).unwrap_err(), why);
        }
    }
}
