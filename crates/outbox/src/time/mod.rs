//! Times as people write them, and the rules that give each row of a job its time.

mod dates;
mod hours;
mod recurrence;
mod timetable;
mod zone;

pub use self::dates::DateOrder;
pub(crate) use self::dates::{WrittenTime, is_date};
pub(crate) use self::hours::Hours;
pub(crate) use self::recurrence::Recurrence;
pub(crate) use self::timetable::{RowTime, RowTimes, Timetable};
pub use self::zone::time_zone;
