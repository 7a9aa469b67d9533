//! The ways in: an order with its list, a correction, a queued call, or another job's items.
//!
//! A list is read twice. The first reading makes a [`plan`], and finds every mistake. The second
//! stores the items.

mod change;
mod correction;
mod derived;
mod estimate;
mod input;
mod loading;
mod message_check;
mod new_job;
mod plan;
mod post_order;
mod preview;
mod queue;
mod rows;
mod starts;
mod submit;
mod survey;
mod text_check;
mod timing;
mod warnings;

pub use self::input::{Attachments, files_named};
pub use self::queue::{Queued, Queueing};
pub(crate) use self::rows::{STARTS_FORMULA, unescape_formulas};
pub use self::submit::{Repeat, Submission, Submitted, survey};
pub use self::survey::{CallPreview, Preview, Slot, Survey};
pub(crate) use self::timing::{DEFAULT_LIFETIME, end_of_previous_day};
