//! When each row of a job is due: at the job's time or its own, in its zone, and within the hours.

use std::time::Duration;

use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use super::{DateOrder, Hours, WrittenTime, time_zone};
use crate::moment::Moment;
use crate::template::{Escape, RowRef, Template};

/// A job's times as they were given. It is part of the job's record.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Timetable {
    /// A time, or a template that gives each row one.
    pub(crate) at: Option<String>,
    /// A zone's name, or a template that gives each row one.
    pub(crate) zone: Option<String>,
    pub(crate) hours: Option<Hours>,
    pub(crate) date_order: Option<DateOrder>,
    /// When `at` or the cron pattern was given. `09:00` means the first one after this.
    pub(crate) given: Moment,
    /// The start of the rows that have no time of their own, before the hours put it off.
    pub(crate) start: Moment,
    pub(crate) lateness: Duration,
    /// How long after it is due a row may still go.
    pub(crate) grace: Duration,
    pub(crate) spread: Duration,
}

/// A row's own start and zone. Each is `None` where the job's applies.
#[derive(Clone, Debug, Default)]
pub(crate) struct RowTime {
    pub(crate) start: Option<Moment>,
    pub(crate) zone: Option<String>,
}

/// A [`Timetable`], ready to read rows.
pub(crate) struct RowTimes {
    at: Option<Setting<WrittenTime>>,
    zone: Setting<TimeZone>,
    date_order: Option<DateOrder>,
    given: Moment,
}

enum Setting<T> {
    Fixed(T),
    ByRow(Box<Template>),
}

impl Timetable {
    pub(crate) const DEFAULT_LATENESS: Duration = Duration::from_secs(60 * 60);

    pub(crate) fn has_time_column(&self) -> bool {
        self.at.as_deref().is_some_and(Template::is_one)
    }

    pub(crate) fn has_zone_column(&self) -> bool {
        self.zone.as_deref().is_some_and(Template::is_one)
    }

    /// Whether its rows have starts of their own.
    pub(crate) fn is_by_row(&self) -> bool {
        self.has_time_column() || self.at.is_some() && self.has_zone_column()
    }

    /// The one zone of the whole job, if it was given one.
    pub(crate) fn common_zone(&self) -> Option<&str> {
        self.zone.as_deref().filter(|_| !self.has_zone_column())
    }

    /// The zone of a row that has `own` for its zone. Every stored name was checked when it came.
    pub(crate) fn zone_for(&self, own: Option<&str>) -> TimeZone {
        let name = own.or(self.common_zone());
        name.and_then(|name| time_zone(name).ok()).unwrap_or(TimeZone::UTC)
    }

    /// The moment at which `span` has passed since `start`, not counting time outside the hours.
    pub(crate) fn after(&self, start: Moment, span: Duration, zone: Option<&str>) -> Moment {
        self.hours.map_or(start + span, |hours| hours.after(start, span, &self.zone_for(zone)))
    }

    /// When the hours next open, if they are closed at `time`.
    pub(crate) fn closed_until(&self, time: Moment, zone: Option<&str>) -> Option<Moment> {
        Some(self.hours?.next_open(time, &self.zone_for(zone))).filter(|opening| *opening > time)
    }

    /// Refuses a start that is already too late. The message gives it in `zone`, or else in this
    /// timetable's own.
    pub(crate) fn check_not_past(
        &self,
        start: Moment,
        zone: Option<&str>,
        now: Moment,
    ) -> Result<(), String> {
        if start + self.lateness > now {
            return Ok(());
        }
        let (start, lateness) =
            (start.in_zone(&self.zone_for(zone)), humantime::format_duration(self.lateness));
        Err(format!(
            "that time has passed: {start} is past by more than the lateness limit of {lateness}"
        ))
    }

    /// `time` on the date of its own `at`, if `time` has no date and `at` has one.
    pub(crate) fn on_its_day(&self, time: &str) -> Option<String> {
        let read = |text| WrittenTime::read(text, self.date_order).ok();
        let date = match read(self.at.as_deref()?)? {
            WrittenTime::Local(at) => at.date(),
            WrittenTime::Exact(at) => self.zone_for(None).to_datetime(at).date(),
            WrittenTime::OfDay(_) => return None,
        };
        let WrittenTime::OfDay(time) = read(time)? else { return None };
        Some(date.to_datetime(time).to_string())
    }

    pub(crate) fn row_times(&self) -> Result<RowTimes, String> {
        let zone = Setting::new("--zone", self.zone.as_deref().unwrap_or("UTC"), time_zone)?;
        let read = |text: &str| WrittenTime::read(text, self.date_order);
        let at = self.at.as_deref().map(|at| Setting::new("--at", at, read)).transpose()?;
        Ok(RowTimes { at, zone, date_order: self.date_order, given: self.given })
    }
}

impl<T> Setting<T> {
    fn new(
        flag: &str,
        text: &str,
        read: impl Fn(&str) -> Result<T, String>,
    ) -> Result<Self, String> {
        if !Template::is_one(text) {
            return read(text).map(Self::Fixed);
        }
        let template = Template::new(text, Escape::Nothing);
        Ok(Self::ByRow(template.map_err(|why| format!("{flag}: {why}"))?.into()))
    }

    fn template(&self) -> Option<&Template> {
        if let Self::ByRow(template) = self { Some(template) } else { None }
    }
}

impl RowTimes {
    pub(crate) fn templates(&self) -> impl Iterator<Item = &Template> {
        self.at.iter().filter_map(Setting::template).chain(self.zone.template())
    }

    /// The start of the whole job, if it has one set time.
    pub(crate) fn common_start(&self) -> Result<Option<Moment>, String> {
        match (&self.at, &self.zone) {
            (Some(Setting::Fixed(at)), Setting::Fixed(zone)) => {
                at.in_zone(zone, self.given).map(Some)
            }
            _ => Ok(None),
        }
    }

    pub(crate) fn of(&self, row: RowRef<'_>) -> Result<RowTime, String> {
        let (zone, name) = match &self.zone {
            Setting::Fixed(zone) => (zone.clone(), None),
            Setting::ByRow(template) => {
                let name = template.fill(row)?.trim().to_owned();
                if name.is_empty() {
                    let column = template.columns().next().unwrap_or("zone");
                    return Err(format!(
                        "it has no zone: to give empty cells one, set --zone to \
                         '{{{{ {column} | default(\"Europe/Berlin\") }}}}'"
                    ));
                }
                (time_zone(&name)?, Some(name))
            }
        };
        let start = match &self.at {
            Some(Setting::ByRow(template)) => {
                let mut written = template.fill_plain(row)?;
                // A sheet's midnight is a plain date, and only its format shows that it has a time.
                if !written.contains(':') && template.fill(row)?.contains(':') {
                    written.push_str(" 00:00");
                }
                if written.trim().is_empty() {
                    let column = template.columns().next().unwrap_or("when");
                    return Err(format!(
                        "it has no time: fill it in, or set --where to {column} to leave such rows out"
                    ));
                }
                Some(WrittenTime::read(&written, self.date_order)?.in_zone(&zone, self.given)?)
            }
            Some(Setting::Fixed(at)) if name.is_some() => Some(match at {
                // One time for many zones cannot avoid every change of the clocks.
                WrittenTime::Local(time) => {
                    zone.to_timestamp(*time).map_err(|why| why.to_string())?.into()
                }
                other => other.in_zone(&zone, self.given)?,
            }),
            _ => None,
        };
        Ok(RowTime { start, zone: name })
    }
}
