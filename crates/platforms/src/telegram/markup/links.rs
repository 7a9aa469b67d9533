//! What Telegram makes of a link's URL.

use std::net::Ipv6Addr;
use std::str::FromStr;

use super::entity::Kind;
use super::error::is_space;

/// No call can carry a longer one.
const LONGEST_URL: usize = 1 << 15;
/// A link with no URL has its own words for one. Past this depth those are not looked at, or
/// thousands of nested links would each read the same words.
const DEEPEST_BARE_LINK: usize = 32;
const LARGEST_USER_ID: i64 = (1 << 40) - 1;

/// The entity for a URL that stands beside its words.
pub(super) fn written_link(url: &str) -> Option<Kind> {
    link(url).or_else(|| (!url.is_empty()).then(|| Kind::UnusableLink(url.to_owned())))
}

/// A link or a mention. `None` for a URL that Telegram does not take: the words then stay plain.
pub(super) fn link(url: &str) -> Option<Kind> {
    (url.len() <= LONGEST_URL).then_some(())?;
    let user = parameter(url, "user", "id").and_then(integer);
    let mention = user.filter(|id| (1..=LARGEST_USER_ID).contains(id)).map(Kind::Mention);
    mention.or_else(|| normalized(url).map(Kind::Link))
}

/// Whether Telegram takes this URL. It has one check for a text's links and a button's.
pub(crate) fn is_link(url: &str) -> bool {
    link(url).is_some()
}

/// The link that these words make by themselves, within `depth` other entities.
pub(super) fn bare_link(words: &str, depth: usize) -> Option<Kind> {
    (depth < DEEPEST_BARE_LINK).then(|| link(words))?
}

pub(super) fn custom_emoji(id: &str) -> Option<Kind> {
    integer(id).filter(|id| *id != 0).map(Kind::CustomEmoji)
}

/// What a `tg://emoji` or `tg://time` URL stands for.
pub(super) fn emoji_or_time(url: &str) -> Option<Kind> {
    parameter(url, "emoji", "id").and_then(custom_emoji).or_else(|| {
        let time = integer(parameter(url, "time", "unix")?).filter(|time| *time > 0)?;
        let format = parameter(url, "time", "format").unwrap_or_default();
        is_time_format(format).then(|| Kind::DateTime(time, format.to_owned()))
    })
}

pub(super) fn is_time_format(format: &str) -> bool {
    matches!(format, "r" | "R") || format.chars().all(|c| "tTdDwW".contains(c))
}

/// Telegram takes a number only with no plus sign and no leading zero.
fn integer<N: FromStr + ToString>(text: &str) -> Option<N> {
    text.parse().ok().filter(|number: &N| number.to_string() == text)
}

/// A parameter of a URL such as `tg://user?id=7`.
fn parameter<'u>(url: &'u str, host: &str, name: &str) -> Option<&'u str> {
    let address = after_prefix(url.split('#').next()?, "tg:")?;
    let rest = after_prefix(address.strip_prefix("//").unwrap_or(address), host)?;
    let query = rest.strip_prefix('/').unwrap_or(rest).strip_prefix('?')?;
    query.split('&').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))
}

/// The URL as Telegram stores it: with a scheme, a host in lower case, and a path.
fn normalized(url: &str) -> Option<String> {
    let scheme_of = |schemes: &[&'static str], separator| {
        schemes.iter().find_map(|it| Some((*it, after_prefix(url, it)?.strip_prefix(separator)?)))
    };
    if let Some((scheme, rest)) = scheme_of(&["tg", "ton", "tonsite"], ":") {
        let (host, path) = authority_and_path(rest.strip_prefix("//").unwrap_or(rest));
        let is_allowed = |c: char| {
            c.is_ascii_alphanumeric() || "-_".contains(c) || c == '.' && scheme == "tonsite"
        };
        let path = path.strip_prefix('/').filter(|it| it.starts_with('?')).unwrap_or(&path);
        let is_valid = !host.is_empty() && host.chars().all(is_allowed);
        return is_valid.then(|| format!("{scheme}://{}{path}", host.to_ascii_lowercase()));
    }
    let (scheme, rest) = scheme_of(&["http", "https"], "://").unwrap_or(("http", url));
    let (authority, path) = authority_and_path(rest);
    let (user, address) = authority.split_at(authority.rfind('@').map_or(0, |at| at + 1));
    let (host, port) = match address.rsplit_once(':').filter(|(_, port)| !port.contains(']')) {
        Some((host, port)) => (host, format!(":{}", port.parse::<std::num::NonZeroU16>().ok()?)),
        None => (address, String::new()),
    };
    let is_plain =
        |c: char| c.is_ascii_alphanumeric() || !c.is_ascii() || "._-!$,~*'();&+=%".contains(c);
    let is_name = host.contains('.') && host != "." && host.chars().all(is_plain);
    let in_brackets = host.strip_prefix('[').and_then(|it| it.strip_suffix(']'));
    let is_address = in_brackets.is_some_and(|it| it.parse::<Ipv6Addr>().is_ok());
    let has_plain_user = user.trim_end_matches('@').chars().all(|c| c == ':' || is_plain(c));
    ((is_name || is_address) && has_plain_user)
        .then(|| format!("{scheme}://{user}{}{port}{path}", host.to_ascii_lowercase()))
}

/// The path begins with a slash, and has its spaces and control characters percent-encoded.
fn authority_and_path(address: &str) -> (&str, String) {
    let (authority, rest) =
        address.split_at(address.find(['/', '?', '#']).unwrap_or(address.len()));
    let mut path = "/".to_owned();
    for c in rest.strip_prefix('/').unwrap_or(rest).trim_end_matches(is_space).chars() {
        if c <= ' ' { path += &format!("%{:02X}", u32::from(c)) } else { path.push(c) }
    }
    (authority, path)
}

fn after_prefix<'t>(text: &'t str, prefix: &str) -> Option<&'t str> {
    let (start, rest) = text.split_at_checked(prefix.len())?;
    start.eq_ignore_ascii_case(prefix).then_some(rest)
}
