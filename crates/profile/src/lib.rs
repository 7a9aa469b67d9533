//! A platform's limits as data.
//!
//! A [`Profile`] is read from TOML. It turns a request into what the engine needs to pace it, a
//! response into an outcome, and a refusal into a response in the platform's own words.
//!
//! ```
//! use botpace_profile::{Document, Fields, Profile};
//!
//! let profile = Profile::load(&[Document::new("tiny.toml", r#"
//!     format = 1
//!     name = "tiny"
//!     as_of = "2026-12-25"
//!     origins.api = "https://tiny.example"
//!     paths = ["/rooms/{room}"]
//!     bot = ["token"]
//!     keys.token = { from = ["header:authorization"], secret = true }
//!     keys.room = { from = ["path:room"] }
//!     limits.room = { per = ["room"], count = 5, window = "1s" }
//!     routes.post = { limits = ["room"], order = ["room"] }
//! "#).layer()?])?;
//!
//! let (head, ()) = http::Request::post("/rooms/7").body(())?.into_parts();
//! let call = profile.classify(&head, &Fields::default()).expect("a known path");
//! assert_eq!(call.route(), "post");
//! assert_eq!(call.charges()[0].rule.count(), 5);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod body;
mod check;
mod classify;
mod document;
mod format;
mod imitation;
mod outcome;
mod profile;
mod reply;
mod span;

pub use body::{Fields, File, Keep, Oversized};
pub use classify::Classified;
pub use document::{Document, Layer, Mistake, no_such};
pub use imitation::{Imitation, Turn, Visit};
pub use profile::Profile;
pub use span::Span;
