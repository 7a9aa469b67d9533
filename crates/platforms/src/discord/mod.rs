//! Discord's HTTP API.

mod dialect;
mod imitation;
mod objects;

use crate::Platform;

pub(crate) const PLATFORM: Platform = Platform {
    name: "discord",
    profile: include_str!("profile.toml"),
    dialect: Some(&dialect::HttpApi),
    imitate: || Box::new(imitation::Discord::default()),
};
