//! Turns a row of a list into calls, and packs several calls into an album or a digest.

use std::collections::BTreeMap;

use botpace_profile::{Draft, Fitter, Medium, MediumSource, ParseMode, Post, PostAction, Profile};
use botpace_tower::Sender;
use serde_json::{Map, Value};

use crate::records::{Message, SendOptions};
use crate::template::Template;

/// A [`Message`], ready to be filled in.
#[derive(Debug)]
pub(crate) struct Writer {
    text: Template,
    sources: Vec<(String, Template)>,
    pub(crate) fields: Map<String, Value>,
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
    pub(crate) fn new(message: &Message, sender: &Sender) -> Result<Self, String> {
        let markup = sender
            .profile()
            .posting()
            .parse_mode(message.parse_mode.as_deref(), &message.fields)?;
        let fields = fields_for(sender, &message.text, markup, &message.fields);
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

    /// As [`Writer::edit`], for a text that may take several messages. Those that it no longer
    /// needs are deleted.
    pub(crate) fn fitted_edits(
        &self,
        sender: &Sender,
        to: Addressee<'_>,
        messages: &[String],
    ) -> Result<Vec<Post>, String> {
        let (fitter, media) = (sender.fitter(), self.sources(to)?.len());
        let of_text = messages.get(media..).filter(|ids| !ids.is_empty());
        let Some((ids, editing)) = of_text.zip(fitter.rules().editing()) else {
            return self.edit(sender, to, messages).map(|edit| vec![edit]);
        };
        let whole = self.write(sender, PostAction::Edit(&ids[0]), to)?;
        // Broken markup cannot be split, and here the number of parts must be known in advance.
        let is_broken = fitter.closed(&whole).is_some() && fitter.plain_parts(&whole).is_none();
        let whole =
            is_broken.then(|| fitter.rules().without_markup(&whole)).flatten().unwrap_or(whole);
        let parts = fitter.parts_of_edit(&whole).map_err(|fault| fault.to_string())?;
        let parts = parts.unwrap_or_else(|| vec![whole]);
        let Some(surplus) = ids.get(parts.len()..) else {
            return Err(format!(
                "the new text takes {} messages, and the old one took {}",
                parts.len(),
                ids.len()
            ));
        };
        let edits = parts.iter().zip(ids).map(|(part, id)| Ok(editing.edit(part, id)));
        edits
            .chain(surplus.iter().map(|id| self.write(sender, PostAction::Delete(id), to)))
            .collect()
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

/// The fields that go with a template's text: those that were given, those that turn its markup on,
/// and those that keep its values from mentioning anyone.
pub(crate) fn fields_for(
    sender: &Sender,
    template: &str,
    markup: Option<&ParseMode>,
    given: &Map<String, Value>,
) -> Map<String, Value> {
    let Some(markup) = markup else { return given.clone() };
    let mut fields = sender.fitter().rules().mention_limits(template);
    fields.extend(given.clone().into_iter().chain(markup.fields().clone()));
    fields
}

/// The same sends, with each text that is too long in its parts.
pub(crate) fn split(fitter: Fitter<'_>, sends: Vec<Post>) -> Result<Vec<Post>, String> {
    let mut all = Vec::new();
    for send in sends {
        let parts = fitter.parts_of_send(&send).map_err(|fault| fault.to_string())?;
        all.extend(parts.unwrap_or_else(|| vec![send]));
    }
    Ok(all)
}

/// Packs the first few calls into an album or a digest, or else takes the first alone. Also tells
/// how many calls it took.
pub(crate) fn pack(sender: &Sender, options: SendOptions, posts: &[Post]) -> Option<(Post, usize)> {
    let album = || sender.dialect().filter(|_| options.albums)?.album(posts);
    let digest = || options.digests.then(|| sender.fitter().digest(posts))?;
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
