//! Discord's HTTP API.

mod imitation;

use crate::Platform;

pub(crate) const PLATFORM: Platform = Platform {
    name: "discord",
    profile: include_str!("profile.toml"),
    dialect: None,
    imitate: || Box::new(imitation::Discord::default()),
};
