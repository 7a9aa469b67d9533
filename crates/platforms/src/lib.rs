//! The platforms that come with botpace: one folder each, with its profile and its imitation.
//!
//! ```
//! let telegram = botpace_platforms::find("telegram").expect("built in");
//! let profile = botpace_profile::Profile::load(&[telegram.document().layer()?])?;
//! assert_eq!(profile.name(), "telegram");
//! # Ok::<(), botpace_profile::Mistake>(())
//! ```

mod pachca;
mod parts;
mod reasonspace;
mod telegram;

use botpace_profile::{Dialect, Document, Imitation};

/// A platform that comes with botpace.
#[derive(Clone, Copy, Debug)]
pub struct Platform {
    name: &'static str,
    profile: &'static str,
    dialect: Option<&'static dyn Dialect>,
    imitate: fn() -> Box<dyn Imitation>,
}

/// The platform of a gateway URL that names none.
pub const DEFAULT: Platform = telegram::PLATFORM;

/// Every platform that comes with botpace.
pub fn all() -> impl Iterator<Item = Platform> {
    [telegram::PLATFORM, pachca::PLATFORM, reasonspace::PLATFORM].into_iter()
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

    /// Its profile.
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
