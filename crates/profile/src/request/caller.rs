//! What the receiving end knows of a caller, beyond its request.

use std::net::{IpAddr, Ipv6Addr};

use schemars::JsonSchema;
use serde::Deserialize;

/// Who makes a call. A guard finds it in the request's extensions.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Caller {
    /// Where the call comes from.
    pub address: Option<IpAddr>,
    /// Whose token it carries. The token's fingerprint stands in for what is missing, but the tier.
    pub identity: Identity,
}

/// Whom a token belongs to or, with another `T`, where to find each part of that.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Identity<T = String> {
    /// The bot, which may have several tokens.
    pub bot: Option<T>,
    /// The user or sender.
    pub user: Option<T>,
    /// The workspace or team.
    pub workspace: Option<T>,
    /// Its plan or standing, such as `paid`.
    pub tier: Option<T>,
}

impl<T> Default for Identity<T> {
    fn default() -> Self {
        Self { bot: None, user: None, workspace: None, tier: None }
    }
}

impl<T> Identity<T> {
    /// The name and the value of each part.
    pub fn parts(&self) -> [(&'static str, Option<&T>); 4] {
        let Self { bot, user, workspace, tier } = self;
        [("bot", bot), ("user", user), ("workspace", workspace), ("tier", tier)]
            .map(|(name, part)| (name, part.as_ref()))
    }

    /// What `read` makes of each part.
    pub fn filter_map<U>(&self, mut read: impl FnMut(&T) -> Option<U>) -> Identity<U> {
        let [bot, user, workspace, tier] = self.parts().map(|(_, part)| part.and_then(&mut read));
        Identity { bot, user, workspace, tier }
    }

    /// This, with its gaps filled from `other`.
    #[must_use]
    pub fn or(self, other: Self) -> Self {
        Self {
            bot: self.bot.or(other.bot),
            user: self.user.or(other.user),
            workspace: self.workspace.or(other.workspace),
            tier: self.tier.or(other.tier),
        }
    }
}

/// An address as it is counted. One IPv6 subscriber has a whole /64 to choose from.
pub(crate) fn network_of(address: IpAddr) -> String {
    match address.to_canonical() {
        IpAddr::V4(address) => address.to_string(),
        IpAddr::V6(address) => {
            format!("{}/64", Ipv6Addr::from_bits(address.to_bits() >> 64 << 64))
        }
    }
}
