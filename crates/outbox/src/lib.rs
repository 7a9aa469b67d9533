//! Broadcasts, scheduled posts and queued calls that survive a crash.
//!
//! An [`Outbox`] keeps jobs in a [`Storage`](storage::Storage) and sends them through a
//! [`Sender`](botpace_tower::Sender), so they share each bot's budgets with its live calls.
//! That a call is leaving is on disk before it leaves. So after a crash each recipient is known to
//! be sent, unsent, or one of the few that were in flight.

mod alerts;
mod audience;
mod delivery;
mod deprecated;
mod error;
mod form;
mod intake;
mod lease_holder;
pub mod list;
mod moment;
mod old_reasons;
mod order;
mod outbox;
mod records;
mod seal;
mod senders;
pub mod storage;
mod storage_worker;
mod template;
mod time;
mod writer;

#[allow(deprecated)]
pub use deprecated::{Caps, Ways};

pub use alerts::{AlertTemplate, Alerts};
pub use audience::{AudienceCounts, AudienceId, AudienceTracker, MemberStatus};
pub use error::Error;
pub use form::{Form, Streamed};
pub use intake::{
    Attachments, CallPreview, Preview, Queued, Queueing, Repeat, Slot, Submission, Submitted,
    Survey, files_named, survey,
};
pub use order::{ButtonOrder, Correction, LaneName, MediumOrder, Order};
pub use outbox::audiences::{AudienceView, Imported, MemberView};
pub use outbox::export::Format;
pub use outbox::insight::{Census, Delay, Explanation};
pub use outbox::posts::Move;
pub use outbox::restore::pause_restored;
pub use outbox::upcoming::UpcomingPost;
pub use outbox::view::{JobState, JobView, Recipient, State};
pub use outbox::{Outbox, OutboxCaps, Setup, Totals};
pub use records::{Counts, Kind};
pub use seal::SecretKey;
pub use senders::Senders;
pub use storage::JobId;
pub use time::{DateOrder, time_zone};
