//! Turns a row of a list into calls, and packs several calls into an album or a digest.

mod fields;

use std::collections::BTreeMap;

use botpace_profile::{
    Button, Dialect, Draft, Fitter, Medium, MediumSource, ParseMode, Post, PostAction, Profile,
};
use botpace_tower::Sender;
use serde_json::{Map, Value};

use self::fields::FieldsTemplate;
use crate::order::ButtonOrder;
use crate::records::{Message, SendOptions};
use crate::template::{Escape, RowRef, Template};

/// A [`Message`], ready to be filled in.
#[derive(Debug)]
pub(crate) struct Writer {
    pub(crate) text: Template,
    sources: Vec<(String, Template)>,
    fields: FieldsTemplate,
    /// The label and the URL of each.
    buttons: Vec<[Template; 2]>,
    copy: Option<Template>,
    topic_column: Option<String>,
    /// The fields before any row is filled into them.
    pub(crate) unfilled_fields: Map<String, Value>,
    pub(crate) has_markup: bool,
}

/// One row of a list, with its job's token.
#[derive(Clone, Copy)]
pub(crate) struct Addressee<'a> {
    pub(crate) token: &'a str,
    pub(crate) row: RowRef<'a>,
}

impl Writer {
    pub(crate) fn new(message: &Message, sender: &Sender) -> Result<Self, String> {
        let markup = sender
            .profile()
            .posting()
            .parse_mode(message.parse_mode.as_deref(), &message.fields)?;
        let fields = fields_for(sender, &message.text, markup, &message.fields);
        let plain = |source: &str| Template::new(source, Escape::Nothing);
        let sources = message.media.iter().map(|it| {
            Ok((
                it.kind.clone(),
                Template::with_rules(&it.source, Escape::Nothing, message.checks_cells)?,
            ))
        });
        let buttons = message.buttons.iter().map(|ButtonOrder { label, url }| {
            if label.trim().is_empty() || url.trim().is_empty() {
                return Err("a button needs a label and a URL".to_owned());
            }
            Ok([plain(label)?, Template::new(url, Escape::Url)?])
        });
        Ok(Self {
            text: Template::with_rules(&message.text, markup.into(), message.checks_cells)?,
            sources: sources.collect::<Result<_, String>>()?,
            fields: match message.fills_fields {
                true => FieldsTemplate::new(fields.clone(), markup, sender.dialect())?,
                false => FieldsTemplate::fixed(fields.clone()),
            },
            buttons: buttons.collect::<Result<_, _>>()?,
            copy: message.copy.as_deref().map(plain).transpose()?,
            topic_column: message.topic_column.clone(),
            unfilled_fields: fields,
            has_markup: markup.is_some(),
        })
    }

    pub(crate) fn templates(&self) -> impl Iterator<Item = &Template> {
        let sources = self.sources.iter().map(|(_, source)| source);
        sources.chain([&self.text]).chain(self.templates_beside_text())
    }

    /// The templates of its fields and buttons, and of the post that it copies.
    pub(crate) fn templates_beside_text(&self) -> impl Iterator<Item = &Template> {
        self.fields.templates().chain(self.buttons.iter().flatten()).chain(&self.copy)
    }

    pub(crate) fn check_columns(&self, columns: &[String]) -> Result<(), String> {
        self.templates().try_for_each(|template| template.check_columns(columns))
    }

    /// The kind and the source of each medium. An empty cell leaves its medium out.
    pub(crate) fn sources(&self, row: RowRef<'_>) -> Result<Vec<(&str, String)>, String> {
        let filled = self.sources.iter().map(|(kind, source)| {
            Ok(medium_source(source, row)?.map(|source| (kind.as_str(), source)))
        });
        filled.filter_map(Result::transpose).collect()
    }

    /// The post that a row's message is a copy of. An empty cell makes it an ordinary message.
    pub(crate) fn original(&self, row: RowRef<'_>) -> Result<Option<String>, String> {
        self.copy.as_ref().map_or(Ok(None), |copy| medium_source(copy, row))
    }

    pub(crate) fn topic<'r>(&self, row: RowRef<'r>) -> Option<&'r str> {
        Some(row.plain(self.topic_column.as_ref()?)).filter(|topic| !topic.is_empty())
    }

    /// One call for each message that the row's recipient is to get.
    pub(crate) fn sends(
        &self,
        sender: &Sender,
        to: Addressee<'_>,
        files: &BTreeMap<String, i64>,
        file_ids: &BTreeMap<String, String>,
    ) -> Result<Vec<Post>, String> {
        let (text, sources) = (self.write(sender, PostAction::Send, to)?, self.sources(to.row)?);
        if let Some(original) = self.original(to.row)? {
            if !sources.is_empty() {
                return Err("a copy has the media of its original, so it takes no others".into());
            }
            return Ok(vec![dialect(sender, "copy a post")?.copy(&text, &original)?]);
        }
        let media = sources.into_iter().map(|(kind, source)| {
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
        let is_caption = messages.len() <= self.sources(to.row)?.len();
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
        let (fitter, media) = (sender.fitter(), self.sources(to.row)?.len());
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
        let (Addressee { token, row }, posting) = (to, sender.profile().posting());
        if matches!(action, PostAction::Delete(_)) {
            return posting
                .write(action, Draft { token, chat: row.chat, text: "", fields: &Map::new() });
        }
        let (text, fields) = (self.text.fill(row)?, self.fields.fill(row)?);
        let draft = Draft { token, chat: row.chat, text: &text, fields: &fields };
        let mut post = posting.write(action, draft)?;
        self.add_buttons(sender, &mut post, row)?;
        if let Some(topic) = self.topic(row).filter(|_| action == PostAction::Send) {
            dialect(sender, "post in a topic")?.set_topic(&mut post, topic)?;
        }
        Ok(post)
    }

    /// Checks a row's fields and buttons on `blank`, which is any send with the job's fields.
    pub(crate) fn check_beside_text(
        &self,
        sender: &Sender,
        mut blank: Post,
        row: RowRef<'_>,
    ) -> Result<(), String> {
        self.fields.templates().try_for_each(|template| template.fill(row).map(drop))?;
        self.add_buttons(sender, &mut blank, row)
    }

    /// A row's buttons. One whose label or URL comes out empty is left out.
    pub(crate) fn buttons(&self, row: RowRef<'_>) -> Result<Vec<Button>, String> {
        let mut buttons = Vec::new();
        for [label, url] in &self.buttons {
            let button = Button { label: label.fill(row)?.trim().to_owned(), url: url.fill(row)? };
            buttons.extend((!button.label.is_empty() && !button.url.is_empty()).then_some(button));
        }
        Ok(buttons)
    }

    fn add_buttons(&self, sender: &Sender, post: &mut Post, row: RowRef<'_>) -> Result<(), String> {
        let buttons = self.buttons(row)?;
        if buttons.is_empty() {
            return Ok(());
        }
        dialect(sender, "add buttons")?.add_buttons(post, &buttons)
    }
}

/// `None` if a cell that the source needs is empty.
pub(crate) fn medium_source(source: &Template, row: RowRef<'_>) -> Result<Option<String>, String> {
    let (filled, gaps) = source.fill_with_gaps(row)?;
    Ok(Some(filled.trim()).filter(|it| !it.is_empty() && gaps.is_empty()).map(str::to_owned))
}

fn dialect(sender: &Sender, need: &str) -> Result<&'static dyn Dialect, String> {
    sender.dialect().ok_or_else(|| format!("a job cannot {need} on {}", sender.profile().name()))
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
