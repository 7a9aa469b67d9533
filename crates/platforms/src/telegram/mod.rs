//! Telegram's Bot API.

mod audience;
mod blocks;
mod buttons;
mod chats;
mod copy;
mod dialect;
mod editing;
mod files;
mod imitation;
mod markup;
mod media;
mod shown_text;
mod text_rules;
mod text_slot;
mod topic;
mod updates;
mod uploads;
mod users;

use crate::Platform;

pub(crate) const PLATFORM: Platform = Platform {
    name: "telegram",
    profile: include_str!("profile.toml"),
    dialect: Some(&dialect::BotApi),
    imitate: || Box::new(imitation::Telegram::default()),
};

const LARGEST_ALBUM: usize = 10;
const LONGEST_CAPTION: usize = 1024;
/// The fields that say where a message goes and how it arrives, whatever it holds.
const DELIVERY_FIELDS: [&str; 7] = [
    "chat_id",
    "message_thread_id",
    "direct_messages_topic_id",
    "business_connection_id",
    "disable_notification",
    "protect_content",
    "allow_paid_broadcast",
];
const MEDIA: [&str; 8] =
    ["photo", "document", "audio", "video", "animation", "voice", "video_note", "sticker"];

/// An error as Telegram words it: a status and a description.
type Failure = (http::StatusCode, String);

fn bad_request(cause: &str) -> Failure {
    (http::StatusCode::BAD_REQUEST, format!("Bad Request: {cause}"))
}

/// A call's method in lower case. It is in the path, or else a field.
fn method_of(post: &botpace_profile::Post) -> String {
    let in_path = Some(post.last_segment()).filter(|method| !method.is_empty());
    in_path.or(post.fields["method"].as_str()).unwrap_or_default().to_ascii_lowercase()
}
