//! Pachca's API and its incoming webhooks.

mod buttons;
mod dialect;
mod editing;
mod imitation;
mod text_rules;

use crate::Platform;

pub(crate) const PLATFORM: Platform = Platform {
    name: "pachca",
    profile: include_str!("profile.toml"),
    dialect: Some(&dialect::SharedApi),
    imitate: || Box::new(imitation::Pachca::default()),
};
