//! Telegram's three kinds of markup, read as Telegram reads them: into the text that a reader sees,
//! and the entities that format it.

mod entity;
mod error;
mod html;
mod json;
mod legacy;
mod links;
mod markdown;
mod markdown_v2;
mod normalize;
mod source;
mod split;

pub(super) use self::entity::RichText;
pub(super) use self::links::is_link;
pub(super) use self::source::Source;
pub(super) use self::split::MOST_ENTITIES;
