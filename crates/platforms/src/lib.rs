//! The platforms that come with botpace: one folder each, with its profile and its imitation.
//!
//! ```
//! let telegram = botpace_platforms::find("telegram").expect("built in");
//! assert_eq!(telegram.profile()?.name(), "telegram");
//! # Ok::<(), botpace_profile::Mistake>(())
//! ```

mod buttons;
mod discord;
mod expiring;
mod members;
mod pachca;
mod parts;
mod reasonspace;
mod slack;
mod telegram;

use botpace_profile::{Dialect, Document, Imitation, Mistake, Profile};

/// A platform that comes with botpace.
#[derive(Clone, Copy, Debug)]
pub struct Platform {
    name: &'static str,
    profile: &'static str,
    dialect: Option<&'static dyn Dialect>,
    imitate: fn() -> Box<dyn Imitation>,
}

/// The platform of a gateway URL that names none.
pub const DEFAULT: Platform = TELEGRAM;

/// Telegram's Bot API.
pub const TELEGRAM: Platform = telegram::PLATFORM;
/// Pachca's API and its incoming webhooks.
pub const PACHCA: Platform = pachca::PLATFORM;
/// ReasonSpace's bot API.
pub const REASONSPACE: Platform = reasonspace::PLATFORM;
/// Slack's Web API and its incoming webhooks.
pub const SLACK: Platform = slack::PLATFORM;
/// Discord's HTTP API.
pub const DISCORD: Platform = discord::PLATFORM;

/// Every platform that comes with botpace.
pub fn all() -> impl Iterator<Item = Platform> {
    [TELEGRAM, PACHCA, REASONSPACE, SLACK, DISCORD].into_iter()
}

/// The platform with this name.
pub fn find(name: &str) -> Option<Platform> {
    all().find(|platform| platform.name == name)
}

impl Platform {
    /// Its name, in URLs and on the command line.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// Its profile, unchanged.
    ///
    /// # Errors
    /// Only if the built-in profile is invalid, which the tests rule out.
    pub fn profile(&self) -> Result<Profile, Mistake> {
        Profile::load(&[self.document().layer()?])
    }

    /// Its profile's text, to be printed or changed.
    pub fn document(&self) -> Document {
        Document::new(&format!("the built-in {} profile", self.name), self.profile)
    }

    /// What its profile cannot say about pacing it, if anything.
    pub fn dialect(&self) -> Option<&'static dyn Dialect> {
        self.dialect
    }

    /// A fresh imitation of it, for the sandbox.
    pub fn imitation(&self) -> Box<dyn Imitation> {
        (self.imitate)()
    }
}
