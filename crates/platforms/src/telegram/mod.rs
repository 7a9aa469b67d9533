//! Telegram's Bot API.

mod chats;
mod dialect;
mod files;
mod imitation;
mod media;
mod updates;
mod uploads;

use crate::Platform;

pub(crate) const PLATFORM: Platform = Platform {
    name: "telegram",
    profile: include_str!("profile.toml"),
    dialect: Some(&dialect::BotApi),
    imitate: || Box::new(imitation::Telegram::default()),
};

const LARGEST_ALBUM: usize = 10;
const MEDIA: [&str; 8] =
    ["photo", "document", "audio", "video", "animation", "voice", "video_note", "sticker"];

/// An error as Telegram words it: a status and a description.
type Failure = (http::StatusCode, String);

fn bad_request(cause: &str) -> Failure {
    (http::StatusCode::BAD_REQUEST, format!("Bad Request: {cause}"))
}
