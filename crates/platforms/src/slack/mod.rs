//! Slack's Web API and its incoming webhooks.

mod buttons;
mod dialect;
mod editing;
mod imitation;
mod text_rules;

use crate::Platform;

pub(crate) const PLATFORM: Platform = Platform {
    name: "slack",
    profile: include_str!("profile.toml"),
    dialect: Some(&dialect::WebApi),
    imitate: || Box::new(imitation::Slack::default()),
};

/// A call's method in lower case, such as `chat.update`.
fn method_of(post: &botpace_profile::Post) -> String {
    let (path, _) = crate::members::path_and_query(&post.target);
    path.rsplit('/').next().unwrap_or_default().to_ascii_lowercase()
}
