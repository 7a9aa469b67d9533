//! Paths, matched as loosely as any server matches them, so that no spelling escapes its route.

use std::borrow::Cow;
use std::fmt;

use http::Method;
use percent_encoding::percent_decode_str;
use schemars::JsonSchema;
use serde::Deserialize;
use smallvec::SmallVec;

/// The name and the value of each `{name}`.
pub(crate) type Params<'a> = SmallVec<[(&'a str, Cow<'a, str>); 3]>;

type Segments<'a> = SmallVec<[Cow<'a, str>; 6]>;

/// A path with `{name}` for a segment and `{*name}` for the rest, after an optional method.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub(crate) struct Endpoint {
    method: Option<Method>,
    segments: Vec<Segment>,
    ends_in_slash: bool,
}

#[derive(Debug)]
enum Segment {
    Literal(String),
    Param { before: String, name: String, after: String },
    Rest(String),
}

/// A request's path: decoded, with no empty segments and no `;parameters`.
pub(crate) struct Path<'a> {
    segments: Segments<'a>,
    /// As a server reads it that takes `%2F` or a backslash for a slash, if that differs.
    split_further: Option<Vec<Cow<'a, str>>>,
    ends_in_slash: bool,
}

impl<'a> Path<'a> {
    /// `None` if a server might resolve it to another path, and so to another route than ours.
    pub(crate) fn new(path: &'a str) -> Option<Self> {
        let mut segments = Segments::new();
        let pieces = path.strip_prefix('/')?.split('/');
        let is_plain = memchr::memchr3(b'%', b';', b'\\', path.as_bytes()).is_none();
        if is_plain {
            segments.extend(pieces.filter(|piece| !piece.is_empty()).map(Cow::from));
        } else {
            let decoded = |segment| percent_decode_str(segment).decode_utf8_lossy();
            segments.extend(pieces.filter_map(without_parameters).map(decoded));
        }
        let splits = !is_plain && segments.iter().any(|it| it.contains(['/', '\\']));
        let split_further = splits.then(|| {
            let pieces = segments.iter().flat_map(|segment| segment.split(['/', '\\']));
            pieces.filter_map(without_parameters).map(|it| it.to_owned().into()).collect()
        });
        let finest: &[_] = split_further.as_ref().map_or(&segments, |it: &Vec<_>| it);
        let climbs = finest.iter().any(|segment| matches!(&**segment, "." | ".."));
        (!climbs).then_some(Self { segments, split_further, ends_in_slash: path.ends_with('/') })
    }
}

fn without_parameters(segment: &str) -> Option<&str> {
    segment.split(';').next().filter(|segment| !segment.is_empty())
}

impl Endpoint {
    pub(crate) fn matches<'a>(&'a self, method: &Method, path: &'a Path<'_>) -> Option<Params<'a>> {
        let is = |wanted: &Method| wanted.as_str().eq_ignore_ascii_case(method.as_str());
        let fits = |wanted: &Method| is(wanted) || wanted == Method::GET && is(&Method::HEAD);
        if !self.method.as_ref().is_none_or(fits) || self.ends_in_slash && !path.ends_in_slash {
            return None;
        }
        let split = path.split_further.as_ref().and_then(|segments| self.params(segments));
        split.or_else(|| self.params(&path.segments))
    }

    /// Whether some request may fit both.
    pub(crate) fn overlaps(&self, other: &Self) -> bool {
        if self.method.as_ref().zip(other.method.as_ref()).is_some_and(|(a, b)| a != b) {
            return false;
        }
        let (mut own, mut others) = (self.segments.iter(), other.segments.iter());
        loop {
            match (own.next(), others.next()) {
                (Some(Segment::Rest(_)), _) | (_, Some(Segment::Rest(_))) | (None, None) => {
                    return true;
                }
                (Some(Segment::Literal(a)), Some(Segment::Literal(b)))
                    if !a.eq_ignore_ascii_case(b) =>
                {
                    return false;
                }
                (Some(_), Some(_)) => {}
                _ => return false,
            }
        }
    }

    /// Whether every request that fits the other fits this.
    pub(crate) fn covers(&self, other: &Self) -> bool {
        let mut others = other.segments.iter();
        let has_path = self.segments.iter().all(|own| match (own, others.next()) {
            (Segment::Rest(_), _) => others.by_ref().all(|_| true),
            (_, None | Some(Segment::Rest(_))) => false,
            (Segment::Literal(a), Some(Segment::Literal(b))) => a.eq_ignore_ascii_case(b),
            (Segment::Param { before, after, .. }, _) => before.is_empty() && after.is_empty(),
            (Segment::Literal(_), _) => false,
        });
        let has_method = self.method.is_none() || self.method == other.method;
        has_method && has_path && others.next().is_none() && !self.ends_in_slash
    }

    pub(crate) fn method(&self) -> Option<&Method> {
        self.method.as_ref()
    }

    pub(crate) fn has_param(&self, wanted: &str) -> bool {
        self.segments.iter().any(|segment| {
            matches!(segment, Segment::Param { name, .. } | Segment::Rest(name) if name == wanted)
        })
    }

    fn params<'a>(&'a self, mut given: &'a [Cow<'_, str>]) -> Option<Params<'a>> {
        let mut params = Params::new();
        for segment in &self.segments {
            match segment {
                Segment::Literal(literal) => {
                    let rest = without_prefix(given.split_off_first()?, literal)?;
                    // Many servers take `/messages.json` for `/messages`.
                    let is_extension = rest.starts_with('.') && given.is_empty();
                    (rest.is_empty() || is_extension).then_some(())?;
                }
                Segment::Param { before, name, after } => {
                    let rest = without_prefix(given.split_off_first()?, before)?;
                    let (value, end) =
                        rest.split_at_checked(rest.len().checked_sub(after.len())?)?;
                    (!value.is_empty() && end.eq_ignore_ascii_case(after)).then_some(())?;
                    params.push((name, value.into()));
                }
                Segment::Rest(name) => {
                    params.push((name, std::mem::take(&mut given).join("/").into()));
                }
            }
        }
        given.is_empty().then_some(params)
    }
}

fn without_prefix<'a>(text: &'a str, prefix: &str) -> Option<&'a str> {
    let (start, rest) = text.split_at_checked(prefix.len())?;
    start.eq_ignore_ascii_case(prefix).then_some(rest)
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.method.iter().try_for_each(|method| write!(f, "{method} "))?;
        self.segments.iter().try_for_each(|segment| match segment {
            Segment::Literal(text) => write!(f, "/{text}"),
            Segment::Param { before, name, after } => write!(f, "/{before}{{{name}}}{after}"),
            Segment::Rest(_) => f.write_str("/*"),
        })?;
        f.write_str(if self.ends_in_slash { "/" } else { "" })
    }
}

impl TryFrom<String> for Endpoint {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let words: Vec<_> = text.split_whitespace().collect();
        let (method, path) = match words[..] {
            [path] if path.starts_with('/') => (None, path),
            [method, path] if path.starts_with('/') && method.chars().all(char::is_alphabetic) => {
                (method.to_uppercase().parse().ok(), path)
            }
            _ => return Err(format!("`{text}` must look like `/path` or `POST /path`")),
        };
        let segments = path.split('/').filter(|segment| !segment.is_empty()).map(Segment::parse);
        let segments: Vec<_> = segments.collect::<Option<_>>().ok_or_else(|| {
            format!(
                "`{text}`: write a parameter as `{{name}}`, at most one to a segment, and no query"
            )
        })?;
        if segments.iter().rev().skip(1).any(|segment| matches!(segment, Segment::Rest(_))) {
            return Err(format!("`{text}`: nothing can follow `{{*name}}`"));
        }
        Ok(Self { method, segments, ends_in_slash: path.ends_with('/') })
    }
}

impl Segment {
    fn parse(text: &str) -> Option<Self> {
        // `:id` and `*` are how other routers write parameters. As literals they would match
        // nothing.
        let is_plain = |text: &str| !text.contains(['{', '}', '?', '*']);
        let Some((before, opened)) = text.split_once('{') else {
            return (is_plain(text) && !text.starts_with(':')).then(|| Self::Literal(text.into()));
        };
        match opened.split_once('}')? {
            (name, "") if before.is_empty() && name.starts_with('*') => {
                Some(Self::Rest(name[1..].to_owned()))
            }
            (name, after) => [before, name, after].into_iter().all(is_plain).then(|| Self::Param {
                before: before.to_owned(),
                name: name.to_owned(),
                after: after.to_owned(),
            }),
        }
    }
}
