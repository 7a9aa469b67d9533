//! Finds, before a job starts, the rows whose message could not be sent, and the files it needs.

use std::collections::BTreeMap;

use botpace_profile::{Draft, Post, PostAction};
use botpace_tower::Sender;

use super::text_check::TextCheck;
use crate::error::{Error, Result, invalid};
use crate::records::{Message, SendOptions};
use crate::template::RowRef;
use crate::writer::{self, Addressee, Writer};

pub(super) const MOST_FILES: usize = 1_000;
/// It stands in for the token, which a check does not need.
pub(super) const ANY_TOKEN: &str = "1:token";

pub(super) struct MessageCheck<'a> {
    sender: &'a Sender,
    writer: &'a Writer,
    text_check: TextCheck<'a>,
    size_of: &'a dyn Fn(&str) -> Option<u64>,
    /// A send on which each row's buttons are tried. Writing one for each row would take too long.
    blank: Option<Post>,
    /// Whether the fields, the buttons or the copied post differ from row to row.
    varies_beside_text: bool,
    is_first_row: bool,
    /// The number of each file by its name. Until a new one is stored, that is its place in
    /// `new_files`.
    pub(super) files: BTreeMap<String, i64>,
    pub(super) new_files: Vec<String>,
    pub(super) warnings: Vec<String>,
    /// How many messages have a gap because of an empty cell, by column.
    pub(super) gaps: BTreeMap<&'a str, u64>,
}

impl<'a> MessageCheck<'a> {
    /// `stored` are the files that the job has already. One that is given again is replaced.
    pub(super) fn new(
        sender: &'a Sender,
        writer: &'a Writer,
        fits: bool,
        size_of: &'a dyn Fn(&str) -> Option<u64>,
        mut stored: BTreeMap<String, i64>,
    ) -> Self {
        stored.retain(|name, _| size_of(name).is_none());
        let (posting, fields) = (sender.profile().posting(), &writer.unfilled_fields);
        let draft = Draft { token: "", chat: posting.example_address(), text: "", fields };
        Self {
            sender,
            writer,
            text_check: TextCheck::new(sender, writer, fits),
            size_of,
            blank: posting.write(PostAction::Send, draft).ok(),
            varies_beside_text: writer
                .templates_beside_text()
                .any(|it| it.columns().next().is_some()),
            is_first_row: true,
            files: stored,
            new_files: Vec::new(),
            warnings: Vec::new(),
            gaps: BTreeMap::new(),
        }
    }

    pub(super) fn check(&mut self, row: RowRef<'_>) -> Result<(), String> {
        let (writer, posting) = (self.writer, self.sender.profile().posting());
        posting.check_address(row.chat)?;
        let ((text, mut gaps), sources) = (writer.text.fill_with_gaps(row)?, writer.sources(row)?);
        let is_copy = writer.original(row)?.is_some();
        if text.trim().is_empty() && sources.is_empty() && !is_copy {
            return Err("its message is empty".to_owned());
        }
        let markup_warning = self.text_check.check(&text)?;
        let address_warning =
            posting.warning(row.chat).filter(|new| !self.warnings.iter().any(|it| it == new));
        self.warnings.extend(address_warning.map(str::to_owned).into_iter().chain(markup_warning));
        // A text that is empty as a whole, such as a missing caption, has no gap in it.
        gaps.retain(|_| !text.trim().is_empty());
        let is_addressed_oddly = writer.topic(row).is_some() || is_copy && !sources.is_empty();
        if self.is_first_row || is_addressed_oddly || is_copy && self.varies_beside_text {
            self.sends(row)?;
        } else if let Some(blank) = self.blank.as_ref().filter(|_| self.varies_beside_text) {
            writer.check_beside_text(self.sender, blank.clone(), row)?;
        }
        self.is_first_row = false;
        for template in writer.templates_beside_text() {
            if template.columns().any(|column| row.cell(column).is_empty()) {
                let (filled, more) = template.fill_with_gaps(row)?;
                gaps.extend(more.into_iter().filter(|_| !filled.trim().is_empty()));
            }
        }
        gaps.sort_unstable();
        gaps.dedup();
        gaps.into_iter().for_each(|column| *self.gaps.entry(column).or_default() += 1);
        sources.into_iter().try_for_each(|(_, source)| self.check_source(row, source))
    }

    /// A row's calls, before any are packed into an album.
    pub(super) fn calls(&self, row: RowRef<'_>, options: SendOptions) -> Result<Vec<Post>, String> {
        let sends = self.sends(row)?;
        if options.fit { writer::split(self.sender.fitter(), sends) } else { Ok(sends) }
    }

    fn sends(&self, row: RowRef<'_>) -> Result<Vec<Post>, String> {
        let to = Addressee { token: ANY_TOKEN, row };
        self.writer.sends(self.sender, to, &self.files, &BTreeMap::new())
    }

    fn check_source(&mut self, row: RowRef<'_>, source: String) -> Result<(), String> {
        if self.files.contains_key(&source) || source.contains("://") {
            return Ok(());
        }
        match (self.size_of)(&source) {
            Some(0) => Err(format!("the file `{}` is empty", source.escape_debug())),
            Some(size) => self.add_file(row, source, size),
            None if source.contains(['.', '/']) => {
                Err(format!("there is no file `{}`", source.escape_debug()))
            }
            None => Ok(()),
        }
    }

    fn add_file(&mut self, row: RowRef<'_>, name: String, size: u64) -> Result<(), String> {
        if self.new_files.len() == MOST_FILES {
            return Err(format!("a job takes at most {MOST_FILES} files"));
        }
        let number = self.new_files.len() as i64;
        self.files.insert(name.clone(), number);
        self.new_files.push(name.clone());
        for post in self.sends(row)? {
            if post.uploads.iter().any(|upload| upload.file == number)
                && self.sender.limits_files()
                && let Some(why) = post.classify(self.sender.profile())?.oversized(size)
            {
                return Err(format!("{name}: {why}"));
            }
        }
        Ok(())
    }
}

/// A writer for a message that spends no money by itself.
pub(super) fn checked_writer(message: &Message, sender: &Sender) -> Result<Writer> {
    if let Some(paid) = sender.profile().posting().paid()
        && message.fields.contains_key(&paid.field)
    {
        return invalid(format!("`{}` is set only under a cap: give one in Stars", paid.field));
    } else if message.text.trim().is_empty() && message.media.is_empty() && message.copy.is_none() {
        return invalid("there is nothing to send: give a text");
    } else if message.media.len() > MOST_FILES {
        return invalid(format!("a job takes at most {MOST_FILES} media"));
    }
    Writer::new(message, sender).map_err(Error::Invalid)
}
