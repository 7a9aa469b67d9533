//! The ways in: an order with its list, a queued call, or another job's items.

mod derived;
mod estimate;
mod loading;
mod queue;
mod rows;
mod submit;
mod survey;
mod text_check;
mod timing;

pub use self::queue::{Queued, Queueing};
pub(crate) use self::rows::STARTS_FORMULA;
pub use self::submit::{Repeat, Submission, Submitted};
pub(crate) use self::survey::checked_writer;
pub use self::survey::{Preview, Slot, Survey, survey};
pub(crate) use self::text_check::TextCheck;
pub(crate) use self::timing::DEFAULT_LIFETIME;
