//! Discord's HTTP API.

mod buttons;
mod dialect;
mod editing;
mod imitation;
mod objects;
mod text_rules;

use crate::Platform;

pub(crate) const PLATFORM: Platform = Platform {
    name: "discord",
    profile: include_str!("profile.toml"),
    dialect: Some(&dialect::HttpApi),
    imitate: || Box::new(imitation::Discord::default()),
};
