/// Markup that Telegram cannot parse.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(in crate::telegram) struct ParseError {
    /// What Telegram says.
    pub(super) message: String,
    /// Where in the source the fault is, in bytes.
    pub(super) offset: usize,
    /// What the author can do about it.
    pub(super) fix: String,
}

/// What a parser does with markup that Telegram would refuse.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Strictness {
    /// It fails, as Telegram does.
    Strict,
    /// It closes what is unfinished, and takes anything else for text. It never fails.
    Lenient,
}

/// How much of the source an explanation quotes.
const QUOTED: usize = 24;

impl ParseError {
    pub(super) fn new(offset: usize, message: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { message: message.into(), offset, fix: fix.into() }
    }

    /// An error whose message ends by naming its offset, as most of Telegram's do.
    pub(super) fn at(offset: usize, message: &str, fix: impl Into<String>) -> Self {
        Self::new(offset, format!("{message} at byte offset {offset}"), fix)
    }

    /// The place, the fault and the fix, for the author of `source`.
    pub(super) fn explain(&self, source: &str) -> String {
        let (before, after) = source.split_at(source.floor_char_boundary(self.offset));
        let line = before.matches('\n').count() + 1;
        let column = before.chars().rev().take_while(|c| *c != '\n').count() + 1;
        let quoted: String = after.chars().take_while(|c| !c.is_control()).take(QUOTED).collect();
        let message: String = self.message.chars().filter(|c| !c.is_control()).take(200).collect();
        format!("at line {line}, column {column} (`{quoted}`): {message}. To fix it, {}", self.fix)
    }
}

/// The characters that Telegram's parsers take for white space.
pub(super) fn is_space(c: char) -> bool {
    matches!(c, ' ' | '\t' | '\r' | '\n' | '\0' | '\x0b')
}
