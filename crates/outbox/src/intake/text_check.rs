//! Finds, before a job starts, the texts that the platform would refuse.

use botpace_profile::{Draft, Post, PostAction, TextFault};
use botpace_tower::Sender;

use crate::writer::Writer;

pub(crate) struct TextCheck<'s> {
    sender: &'s Sender,
    /// A send with the job's fields, and where its text goes. Writing one anew for each row would
    /// take longer than checking it.
    send: Option<(Post, &'s str)>,
    has_markup: bool,
    /// The job has no markup, and no field that could hold formatting.
    is_plain: bool,
    fits: bool,
    has_warned: bool,
}

impl<'s> TextCheck<'s> {
    pub(crate) fn new(sender: &'s Sender, writer: &Writer, fits: bool) -> Self {
        let posting = sender.profile().posting();
        let draft = Draft {
            token: "",
            chat: posting.example_address(),
            text: "",
            fields: &writer.unfilled_fields,
        };
        let send = posting.write(PostAction::Send, draft).ok().and_then(|send| {
            let field = sender.fitter().rules().text_field(posting, &send)?;
            Some((send, field.pointer))
        });
        let (has_markup, is_plain) =
            (writer.has_markup, !writer.has_markup && writer.unfilled_fields.is_empty());
        Self { sender, send, has_markup, is_plain, fits, has_warned: false }
    }

    /// Checks one row's text. Returns a warning for the first whose markup would be dropped.
    pub(crate) fn check(&mut self, text: &str) -> Result<Option<String>, String> {
        // A list may have a million rows, and most jobs have nothing but a short, plain text.
        if self.is_plain && self.sender.profile().posting().longest().holds(text) {
            return Ok(None);
        }
        let Some((send, pointer)) = &mut self.send else {
            let objection = self.sender.profile().posting().too_long(text);
            return objection.filter(|_| !self.has_markup).map_or(Ok(None), Err);
        };
        send.fields.pointer_mut(pointer).into_iter().for_each(|old| *old = text.into());
        let fitter = self.sender.fitter();
        match fitter.check(send) {
            Ok(()) => Ok(None),
            Err(TextFault::TooLong(why)) if !self.fits => {
                Err(format!("{why}. Shorten it, or have it split with --fit"))
            }
            Err(fault) if !self.fits => Err(fault.to_string()),
            Err(TextFault::TooLong(_)) => {
                fitter.parts_of_send(send).map(|_| None).map_err(|fault| fault.to_string())
            }
            Err(fault) => {
                let is_first = !std::mem::replace(&mut self.has_warned, true);
                Ok(is_first.then(|| format!("some messages will go as plain text. {fault}")))
            }
        }
    }
}
