//! A platform's limits as data.
//!
//! A [`Profile`] is read from TOML. It turns a request into what the engine needs to pace it or
//! to judge it, a response into an outcome, and a refusal into a response in the platform's words.
//!
//! ```
//! use botpace_profile::{Document, Fields, Profile};
//!
//! let profile = Profile::load(&[Document::new("tiny.toml", r#"
//!     format = 1
//!     name = "tiny"
//!     as_of = "2026-12-25"
//!     bot = ["token"]
//!     keys.token = { from = ["header:authorization"], secret = true }
//!     keys.room = { from = ["path:room"] }
//!     limits.room = { per = ["room"], count = 5, window = "1s" }
//!     routes.post = { on = ["POST /rooms/{room}"], limits = ["room"], order = ["room"] }
//! "#).layer()?])?;
//!
//! let (head, ()) = http::Request::post("/rooms/7").body(())?.into_parts();
//! let call = profile.classify(&head, &Fields::default()).expect("a known path");
//! assert_eq!(call.route(), "post");
//! assert_eq!(call.charges()[0].rule.count(), 5);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod advice;
mod bill;
mod body;
mod caller;
mod check;
mod classified;
mod conversation;
mod dialect;
mod document;
mod explanation;
mod format;
mod gauge;
mod imitation;
mod outcome;
mod pacing;
mod posting;
mod price;
mod profile;
mod redact;
mod reply;
mod report;
mod routing;
mod size;
mod span;
mod unreadable;
mod usage;
mod values;

pub use advice::Advice;
pub use bill::{Bill, Settlement};
pub use body::{Fields, File, Keep, accept_only_readable};
pub use caller::{Caller, Identity};
pub use classified::Classified;
pub use dialect::Dialect;
pub use document::{Document, Layer, Mistake, no_such};
pub use explanation::Claim;
pub use format::ParseMode;
pub use imitation::{Delay, Imitation, Turn, Visit};
pub use outcome::text_of;
pub use posting::{Blame, Deed, Draft, Medium, MediumSource, Paid, Post, Posting, Upload};
pub use profile::Profile;
pub use redact::Redactor;
pub use reply::whole_seconds;
pub use report::Report;
pub use size::Size;
pub use span::Span;
pub use unreadable::Unreadable;
