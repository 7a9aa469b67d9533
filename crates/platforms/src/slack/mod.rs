//! Slack's Web API and its incoming webhooks.

mod dialect;
mod imitation;

use crate::Platform;

pub(crate) const PLATFORM: Platform = Platform {
    name: "slack",
    profile: include_str!("profile.toml"),
    dialect: Some(&dialect::WebApi),
    imitate: || Box::new(imitation::Slack::default()),
};
