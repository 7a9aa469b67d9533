//! Slack's Web API and its incoming webhooks.

mod imitation;

use crate::Platform;

pub(crate) const PLATFORM: Platform = Platform {
    name: "slack",
    profile: include_str!("profile.toml"),
    dialect: None,
    imitate: || Box::new(imitation::Slack::default()),
};
