//! Turns a row of a list into calls, and packs several calls into an album or a digest.

use std::collections::BTreeMap;

use botpace_profile::{Draft, Medium, MediumSource, Post, PostAction, Profile};
use botpace_tower::Sender;
use serde_json::{Map, Value};

use crate::records::{Message, SendOptions};
use crate::template::Template;

/// A [`Message`], ready to be filled in.
#[derive(Debug)]
pub(crate) struct Writer {
    text: Template,
    sources: Vec<(String, Template)>,
    fields: Map<String, Value>,
    pub(crate) has_markup: bool,
}

/// One row of a list, with its job's token and column names.
#[derive(Clone, Copy)]
pub(crate) struct Addressee<'a> {
    pub(crate) token: &'a str,
    pub(crate) chat: &'a str,
    pub(crate) columns: &'a [String],
    pub(crate) cells: &'a [String],
}

impl Writer {
    pub(crate) fn new(message: &Message, profile: &Profile) -> Result<Self, String> {
        let markup =
            profile.posting().parse_mode(message.parse_mode.as_deref(), &message.fields)?;
        let mut fields = message.fields.clone();
        fields.extend(markup.iter().flat_map(|markup| markup.fields().clone()));
        let sources =
            message.media.iter().map(|it| Ok((it.kind.clone(), Template::new(&it.source, None)?)));
        Ok(Self {
            text: Template::new(&message.text, markup.cloned())?,
            sources: sources.collect::<Result<_, String>>()?,
            fields,
            has_markup: markup.is_some(),
        })
    }

    pub(crate) fn check_columns(&self, columns: &[String]) -> Result<(), String> {
        let sources = self.sources.iter().map(|(_, source)| source);
        sources.chain([&self.text]).try_for_each(|template| template.check_columns(columns))
    }

    pub(crate) fn text(&self, to: Addressee<'_>) -> Result<String, String> {
        self.text.fill(to.chat, to.columns, to.cells)
    }

    /// The kind and the source of each medium. An empty cell leaves its medium out.
    pub(crate) fn sources(&self, to: Addressee<'_>) -> Result<Vec<(&str, String)>, String> {
        let filled = self.sources.iter().map(|(kind, source)| {
            Ok((kind.as_str(), source.fill(to.chat, to.columns, to.cells)?.trim().to_owned()))
        });
        filled.filter(|it| !matches!(it, Ok((_, source)) if source.is_empty())).collect()
    }

    /// One call for each message that the row's recipient is to get.
    pub(crate) fn sends(
        &self,
        sender: &Sender,
        to: Addressee<'_>,
        files: &BTreeMap<String, i64>,
        file_ids: &BTreeMap<String, String>,
    ) -> Result<Vec<Post>, String> {
        let text = self.write(sender, PostAction::Send, to)?;
        let media = self.sources(to)?.into_iter().map(|(kind, source)| {
            let source = match files.get(&source) {
                Some(&file) => match file_ids.get(&file_key(kind, file)) {
                    Some(id) => MediumSource::Known(id.clone()),
                    None => MediumSource::Stored(base_name(&source).into(), file),
                },
                None => MediumSource::Known(source),
            };
            Medium { kind: kind.to_owned(), source }
        });
        match &media.collect::<Vec<_>>()[..] {
            [] => Ok(vec![text]),
            media => sender.dialect().and_then(|it| it.illustrate(&text, media)).ok_or_else(|| {
                format!("a job cannot send media of this kind on {}", sender.profile().name())
            }),
        }
    }

    /// The edit of whichever of a row's messages has its text.
    pub(crate) fn edit(
        &self,
        sender: &Sender,
        to: Addressee<'_>,
        messages: &[String],
    ) -> Result<Post, String> {
        let is_caption = messages.len() <= self.sources(to)?.len();
        let id = if is_caption { messages.first() } else { messages.last() };
        let id = id.ok_or("its message's id is not known")?;
        let edit = self.write(sender, PostAction::Edit(id), to)?;
        Ok(match sender.dialect().filter(|_| is_caption) {
            Some(dialect) => dialect.recaption(edit),
            None => edit,
        })
    }

    pub(crate) fn write(
        &self,
        sender: &Sender,
        action: PostAction<'_>,
        to: Addressee<'_>,
    ) -> Result<Post, String> {
        let (text, fields) = match action {
            PostAction::Delete(_) => (String::new(), &Map::new()),
            _ => (self.text(to)?, &self.fields),
        };
        let draft = Draft { token: to.token, chat: to.chat, text: &text, fields };
        sender.profile().posting().write(action, draft)
    }
}

/// Packs the first few calls into an album or a digest, or else takes the first alone. Also tells
/// how many calls it took.
pub(crate) fn pack(sender: &Sender, options: SendOptions, posts: &[Post]) -> Option<(Post, usize)> {
    let album = || sender.dialect().filter(|_| options.albums)?.album(posts);
    let digest = || options.digests.then(|| sender.profile().posting().digest(posts))?;
    album().or_else(digest).or_else(|| Some((posts.first()?.clone(), 1)))
}

/// Lets the platform charge for a call.
pub(crate) fn make_paid(post: &mut Post, profile: &Profile) {
    if let (Some(paid), Value::Object(fields)) = (profile.posting().paid(), &mut post.fields) {
        fields.insert(paid.field.clone(), true.into());
    }
}

fn base_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or_default()
}

/// The key under which a job keeps the platform's id for a stored file.
pub(crate) fn file_key(kind: &str, file: i64) -> String {
    format!("{kind} {file}")
}
