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
mod audience;
mod classified;
mod compile;
mod deprecated;
mod describe;
mod dialect;
mod document;
mod fit;
mod format;
mod grants;
mod imitation;
mod length;
mod posting;
mod redact;
mod request;
mod size;
mod span;

pub use advice::Advice;
pub use audience::{AudienceRules, Contact, Reach};
pub use classified::{Classified, LimitChecks, LimitCost, Report, Settlement, text_of};
pub use compile::{Profile, Role};
pub use deprecated::*;
pub use describe::Need;
pub use dialect::Dialect;
pub use document::{Document, Layer, Mistake, no_such};
pub use fit::{Change, Cut, Cutter, Editing, Fitter, Target, TextFault, TextField, TextRules};
pub use format::{Blame, Paid, ParseMode};
pub use grants::Grants;
pub use imitation::{Delay, ImitatedCall, Imitation, ImitationStep};
pub use length::Length;
pub use posting::{
    BodyPiece, Button, Draft, Medium, MediumSource, Post, PostAction, Posting, Recipient, Upload,
    part_head, quoted_name,
};
pub use redact::Redactor;
pub use request::body::{Fields, File, Keep, accept_only_readable};
pub use request::caller::{Caller, Identity};
pub use request::unreadable::Unreadable;
pub use size::Size;
pub use span::{Span, whole_seconds};
