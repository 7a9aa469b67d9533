//! Makes `points > 100` compare numbers.
//!
//! Every cell is text, so that `plan == "1"` holds and `007` is printed whole. MiniJinja ranks any
//! text above any number, and has no hook for comparisons. So the template's source is changed:
//! whatever is compared with a number gets a filter that reads it as one.

use super::numbers::{DATE, NUMBER, NUMBER_IF_ANY, PLAIN, is_iso_date};

/// A word, a number, a quoted text or an operator, and where it ends in its tag.
type Token<'s> = (&'s str, usize);

/// An operand is taken to be no longer than this, so that the work stays linear.
const MOST_TOKENS_IN_OPERAND: usize = 64;

pub(super) fn with_numbers(source: &str) -> String {
    let (mut changed, mut rest, mut is_raw) = (String::new(), source, false);
    while let Some(start) = rest.find('{') {
        let (before, tag) = rest.split_at(start);
        changed.push_str(before);
        let (tokens, length) = match tag.get(..2) {
            Some("{%") if is_raw => {
                is_raw =
                    !tag[2..].trim_start_matches(['-', '+']).trim_start().starts_with("endraw");
                (Vec::new(), 2)
            }
            _ if is_raw => (Vec::new(), 1),
            Some("{{") => tokens_until(tag, "}}"),
            Some("{%") => tokens_until(tag, "%}"),
            Some("{#") => (Vec::new(), tag.find("#}").unwrap_or(tag.len())),
            _ => (Vec::new(), 1),
        };
        is_raw |= tag.starts_with("{%") && keyword(&tokens) == Some("raw");
        let mut done = 0;
        for (end, filter) in filters(&tokens) {
            changed.extend([&tag[done..end], "|", filter, " "]);
            done = end;
        }
        changed.push_str(&tag[done..length]);
        rest = &tag[length..];
    }
    changed + rest
}

/// The tokens of the tag that `tag` begins with, and that tag's length.
fn tokens_until<'s>(tag: &'s str, closing: &str) -> (Vec<Token<'s>>, usize) {
    let (mut tokens, mut rest) = (Vec::new(), tag[2..].trim_start());
    while let Some(first) = rest.chars().next().filter(|_| !rest.starts_with(closing)) {
        let run = |is_part: fn(char) -> bool| rest.find(|it| !is_part(it)).unwrap_or(rest.len());
        let length = match first {
            '"' | '\'' => quoted_length(rest, first),
            '0'..='9' => run(|it| it.is_ascii_alphanumeric() || it == '.' || it == '_'),
            '<' | '>' | '=' | '!' => run(|it| "<>=!".contains(it)),
            _ => run(is_in_name).max(first.len_utf8()),
        };
        tokens.push((&rest[..length], tag.len() - rest.len() + length));
        rest = rest[length..].trim_start();
    }
    (tokens, tag.len() - rest.len())
}

fn quoted_length(text: &str, quote: char) -> usize {
    let mut is_escaped = false;
    let closing = text.char_indices().skip(1).find(|(_, char)| {
        let closes = *char == quote && !is_escaped;
        is_escaped = *char == '\\' && !is_escaped;
        closes
    });
    closing.map_or(text.len(), |(place, _)| place + 1)
}

/// Each filter that a tag needs, and the place after which it goes, in order.
fn filters(tokens: &[Token<'_>]) -> Vec<(usize, &'static str)> {
    let text = |index: usize| tokens.get(index).map_or("", |token| token.0);
    let is_number = |index| text(index).starts_with(|it: char| it.is_ascii_digit());
    let is_quoted = |index| text(index).starts_with(['"', '\'']);
    let is_date = |index| is_quoted(index) && is_iso_date(&text(index)[1..]);
    let begins_number = |index| is_number(index) || text(index) == "-" && is_number(index + 1);
    let mut filters = Vec::new();
    for index in 1..tokens.len() {
        let (left, right) = (index - 1, index + 1);
        let is_order = matches!(text(index), "<" | ">" | "<=" | ">=");
        let as_number = if is_order { NUMBER } else { NUMBER_IF_ANY };
        let (on_left, on_right) = match text(index) {
            "|" if matches!(text(right), "int" | "float") => (Some(PLAIN), None),
            "in" if keyword(tokens) != Some("for") => {
                let lists_numbers = matches!(text(right), "[" | "(") && begins_number(right + 1);
                (lists_numbers.then_some(NUMBER_IF_ANY), None)
            }
            operator if !is_order && !matches!(operator, "==" | "!=") => continue,
            _ if begins_number(right) => (Some(as_number), None),
            _ if is_number(left) && text(left.saturating_sub(1)) != "." => (None, Some(as_number)),
            _ if !is_order => continue,
            _ if is_date(left) || is_date(right) => (Some(DATE), Some(DATE)),
            _ if is_quoted(left) || is_quoted(right) => (Some(PLAIN), Some(PLAIN)),
            _ => (Some(NUMBER_IF_ANY), Some(NUMBER_IF_ANY)),
        };
        // The operand stands before the words of `is not in`.
        let left = (0..=left).rfind(|it| !matches!(text(*it), "is" | "not")).unwrap_or(left);
        filters.extend(on_left.map(|filter| (tokens[left].1, filter)));
        filters.extend(on_right.and_then(|filter| Some((operand_end(&tokens[right..])?, filter))));
    }
    filters.sort_by_key(|(end, _)| *end);
    filters
}

/// Where the operand that `tokens` begin with ends, with its attributes, arguments and filters.
fn operand_end(tokens: &[Token<'_>]) -> Option<usize> {
    let (mut depth, mut end, mut needs_name) = (0, None, true);
    for &(text, token_end) in tokens.iter().take(MOST_TOKENS_IN_OPERAND) {
        match text {
            "(" | "[" => depth += 1,
            ")" | "]" if depth > 0 => depth -= 1,
            _ if depth > 0 => {}
            "." | "|" => {}
            _ if needs_name && text.starts_with(is_in_name) => {}
            _ => break,
        }
        needs_name = matches!(text, "." | "|");
        end = (depth == 0 && !needs_name).then_some(token_end);
    }
    end
}

fn keyword<'s>(tokens: &[Token<'s>]) -> Option<&'s str> {
    tokens.iter().map(|token| token.0).find(|text| !matches!(*text, "-" | "+"))
}

fn is_in_name(char: char) -> bool {
    char.is_alphanumeric() || char == '_'
}
