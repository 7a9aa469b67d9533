//! ReasonSpace's bot API.

mod imitation;

use crate::Platform;

pub(crate) const PLATFORM: Platform = Platform {
    name: "reasonspace",
    profile: include_str!("profile.toml"),
    dialect: None,
    imitate: || Box::new(imitation::ReasonSpace::default()),
};
