//! Where a guard learns whom a token belongs to.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use botpace_profile::{Document, Identity, Mistake, Profile, Span};
use http::header::AUTHORIZATION;
use http::uri::PathAndQuery;
use http::{HeaderName, Uri};
use schemars::JsonSchema;
use serde::Deserialize;

use super::token::{read_token_file, read_variable};
use crate::net::upstream::BaseUrl;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct IdentityTable {
    headers: Identity<Header>,
    tokens: Vec<TokenTable>,
    lookup: Option<LookupSettings>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table, such as { token_env = 'NAME', bot = 7 }")]
struct TokenTable {
    token: Option<String>,
    token_env: Option<String>,
    token_file: Option<PathBuf>,
    fingerprint: Option<String>,
    bot: Option<Id>,
    user: Option<Id>,
    workspace: Option<Id>,
    tier: Option<Id>,
}

#[derive(Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct LookupSettings {
    pub(crate) url: LookupUrl,
    pub(crate) fields: Identity<Pointer>,
    /// The caller's header that is passed on.
    #[serde(default = "authorization")]
    pub(crate) header: Header,
    #[serde(default = "five_minutes", deserialize_with = "Span::read")]
    #[schemars(with = "Span")]
    pub(crate) cache: Duration,
}

/// A whole URL, or a path on the upstream.
#[derive(Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub(crate) struct LookupUrl {
    pub(crate) server: Option<BaseUrl>,
    pub(crate) path: PathAndQuery,
}

#[derive(Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub(crate) struct Header(pub(crate) HeaderName);

#[derive(Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub(crate) struct Pointer(pub(crate) String);

/// The sources of a caller's identity, in the order in which they are asked.
#[derive(Clone)]
pub(crate) struct IdentitySources {
    pub(crate) headers: Identity<Header>,
    pub(crate) by_fingerprint: HashMap<String, Identity>,
    pub(crate) lookup: Option<LookupSettings>,
}

impl IdentityTable {
    pub(super) fn resolve(
        &self,
        document: &Document,
        config_dir: &Path,
        profile: &Profile,
        trusts_proxies: bool,
    ) -> Result<IdentitySources, Mistake> {
        let mistake = |keys: &[&str], why: &str| {
            document.mistake(&[&["guard", "identity"], keys].concat(), why)
        };
        if !trusts_proxies && self.headers.parts().iter().any(|(_, header)| header.is_some()) {
            let why = "any caller could forge these headers: list the proxies that set them in guard.trusted_proxies";
            return Err(mistake(&["headers"], why));
        }
        let mut by_fingerprint = HashMap::new();
        for (index, table) in self.tokens.iter().enumerate() {
            let mistake = |why: &str| mistake(&["tokens", &index.to_string()], why);
            let fingerprint =
                table.fingerprint(config_dir, profile).map_err(|why| mistake(&why))?;
            if by_fingerprint.insert(fingerprint, table.identity()).is_some() {
                return Err(mistake("this token is listed twice"));
            }
        }
        Ok(IdentitySources {
            headers: self.headers.clone(),
            by_fingerprint,
            lookup: self.lookup.clone(),
        })
    }
}

impl TokenTable {
    fn fingerprint(&self, config_dir: &Path, profile: &Profile) -> Result<String, String> {
        match (&self.token, &self.token_env, &self.token_file, &self.fingerprint) {
            (Some(token), None, None, None) => Ok(profile.fingerprint(token.trim())),
            (None, Some(name), None, None) => Ok(profile.fingerprint(&read_variable(name)?)),
            (None, None, Some(path), None) => {
                Ok(profile.fingerprint(&read_token_file(&config_dir.join(path))?))
            }
            (None, None, None, Some(text))
                if text.len() == 16 && u64::from_str_radix(text, 16).is_ok() =>
            {
                Ok(text.to_lowercase())
            }
            (None, None, None, Some(_)) => Err("a fingerprint has 16 hexadecimal digits".into()),
            _ => Err("give one of `token`, `token_env`, `token_file` and `fingerprint`".into()),
        }
    }

    fn identity(&self) -> Identity {
        let mut identity = Identity::default();
        identity.bot = self.bot.as_ref().map(Id::text);
        identity.user = self.user.as_ref().map(Id::text);
        identity.workspace = self.workspace.as_ref().map(Id::text);
        identity.tier = self.tier.as_ref().map(Id::text);
        identity
    }
}

impl IdentitySources {
    /// Whether a proxy's header or the look-up gives this part, so that only a call reveals it.
    pub(crate) fn comes_with_calls(&self, part: &str) -> bool {
        let in_header = self.headers.parts().map(|(name, header)| (name, header.is_some()));
        let fields = self.lookup.iter().flat_map(|it| it.fields.parts());
        let mut all = fields.map(|(name, pointer)| (name, pointer.is_some())).chain(in_header);
        all.any(|it| it == (part, true))
    }

    /// Each part of an identity, with the sources that can give it.
    pub(crate) fn sources(&self) -> impl Iterator<Item = (&'static str, Vec<&'static str>)> {
        self.headers.parts().into_iter().enumerate().map(|(index, (part, header))| {
            let in_table = self.by_fingerprint.values().any(|it| it.parts()[index].1.is_some());
            let looked_up = self.lookup.iter().any(|it| it.fields.parts()[index].1.is_some());
            let sources = [
                header.map(|_| "a proxy's header"),
                in_table.then_some("the token table"),
                looked_up.then_some("the look-up"),
            ];
            (part, sources.into_iter().flatten().collect())
        })
    }
}

impl TryFrom<String> for LookupUrl {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        const ADVICE: &str = "write a path on the upstream, such as /me, or a whole URL";
        let url = text.trim().parse::<Uri>().map_err(|_| ADVICE)?.into_parts();
        let server =
            url.scheme.zip(url.authority).map(|(scheme, host)| format!("{scheme}://{host}"));
        let path = url.path_and_query.ok_or(ADVICE)?;
        Ok(Self { server: server.map(TryInto::try_into).transpose()?, path })
    }
}

impl TryFrom<String> for Header {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        name.trim().parse().map(Self).map_err(|_| format!("`{name}` is no header name"))
    }
}

impl TryFrom<String> for Pointer {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if text.starts_with('/') {
            Ok(Self(text))
        } else {
            Err(format!("`{text}` must be a JSON pointer, such as /data/id"))
        }
    }
}

fn authorization() -> Header {
    Header(AUTHORIZATION)
}

fn five_minutes() -> Duration {
    Duration::from_secs(5 * 60)
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "a whole number or a text")]
pub(crate) enum Id {
    Number(i64),
    Text(String),
}

impl Id {
    pub(crate) fn text(&self) -> String {
        match self {
            Self::Number(id) => id.to_string(),
            Self::Text(id) => id.trim().to_owned(),
        }
    }
}
