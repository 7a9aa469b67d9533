//! What proxies in front of the guard say of a caller, and what the guard says to the API.

use std::net::{IpAddr, SocketAddr};

use botpace_profile::{Caller, Identity};
use http::header::{FORWARDED, HOST};
use http::{HeaderMap, HeaderName, HeaderValue};
use ipnet::IpNet;

use crate::config::{GuardSettings, Header};
use crate::net::listener::Peer;

const FOR: HeaderName = HeaderName::from_static("x-forwarded-for");
pub(super) const FORWARDED_HOST: HeaderName = HeaderName::from_static("x-forwarded-host");
pub(super) const FORWARDED_PROTO: HeaderName = HeaderName::from_static("x-forwarded-proto");
/// The usual headers of proxies, which are dropped from a stranger's call even if a limit reads them.
static NEVER_FROM_CALLERS: [HeaderName; 5] =
    [FOR, FORWARDED_HOST, FORWARDED_PROTO, HeaderName::from_static("x-real-ip"), FORWARDED];
/// Besides those that begin with `x-forwarded`, the headers in which some framework believes a
/// proxy about the caller's address, the scheme or the path.
const OF_PROXIES: [&str; 14] = [
    "cf-connecting-ip",
    "client-ip",
    "fastly-client-ip",
    "forwarded",
    "forwarded-for",
    "front-end-https",
    "true-client-ip",
    "x-client-ip",
    "x-cluster-client-ip",
    "x-original-url",
    "x-real-ip",
    "x-rewrite-url",
    "x-scheme",
    "x-url-scheme",
];

pub(crate) struct Proxies {
    trusted: Vec<IpNet>,
    identity_headers: Identity<Header>,
    /// The headers of proxies that the profile counts by, which says that its owner believes them.
    counted: Vec<HeaderName>,
}

impl Proxies {
    pub(crate) fn new(
        GuardSettings { profile, trusted_proxies, identity, .. }: &GuardSettings,
    ) -> Self {
        let counted = profile.counted_headers().into_iter();
        Self {
            trusted: trusted_proxies.clone(),
            identity_headers: identity.headers.clone(),
            counted: counted.filter(|name| !NEVER_FROM_CALLERS.contains(name)).collect(),
        }
    }

    /// Reads who is calling from a request that came from `nearest`, and leaves in it only what can
    /// be believed.
    pub(crate) fn identify_caller(&self, headers: &mut HeaderMap, nearest: IpAddr) -> Caller {
        let (mut caller, nearest) = (Caller::default(), nearest.to_canonical());
        let is_trusted = self.trusts(nearest);
        let forged = headers.keys().filter(|name| self.is_forged(name, is_trusted));
        for name in forged.cloned().collect::<Vec<_>>() {
            headers.remove(name);
        }
        caller.identity = self.identity_in(headers);
        caller.address = Some(nearest);
        for address in hops(headers).rev().map_while(address_of) {
            caller.address =
                caller.address.filter(|nearer| !self.trusts(*nearer)).or(Some(address));
        }
        caller
    }

    /// The identity that headers give, whoever has sent them.
    pub(crate) fn identity_in(&self, headers: &HeaderMap) -> Identity {
        // A proxy that appends to a header puts its own value last.
        self.identity_headers.filter_map(|Header(name)| {
            Some(headers.get_all(name).iter().next_back()?.to_str().ok()?.to_owned())
        })
    }

    pub(crate) fn trusts(&self, address: IpAddr) -> bool {
        self.trusted.iter().any(|network| network.contains(&address.to_canonical()))
    }

    /// Servers that follow CGI take `X_Forwarded_For` for `X-Forwarded-For`. A proxy overwrites only
    /// the second, so the first is forged even if a trusted proxy has passed it on.
    fn is_forged(&self, name: &HeaderName, is_from_proxy: bool) -> bool {
        let dashed = name.as_str().contains('_').then(|| name.as_str().replace('_', "-"));
        let mut of_identity = self.identity_headers.parts().into_iter().filter_map(|it| it.1);
        if is_from_proxy && of_identity.clone().any(|Header(own)| own == name) {
            return false;
        }
        let plain = dashed.as_deref().unwrap_or(name.as_str());
        let is_of_proxy = plain.starts_with("x-forwarded") || OF_PROXIES.contains(&plain);
        is_of_proxy && (!is_from_proxy || dashed.is_some()) && !self.counted.contains(name)
            || of_identity.any(|Header(own)| own.as_str().replace('_', "-") == plain)
    }
}

/// Tells the API who is calling, and by which host and scheme.
pub(super) fn add_forwarded(headers: &mut HeaderMap, peer: &Peer) {
    let list = match headers.contains_key(FOR) {
        true => {
            let own = peer.as_header.iter().map(HeaderValue::as_bytes);
            HeaderValue::from_bytes(&hops(headers).chain(own).collect::<Vec<_>>().join(&b", "[..]))
                .ok()
        }
        false => peer.as_header.clone(),
    };
    if let Some(list) = list {
        headers.insert(FOR, list);
    }
    if let Some(host) = headers.get(HOST).cloned() {
        headers.entry(FORWARDED_HOST).or_insert(host);
    }
    headers.entry(FORWARDED_PROTO).or_insert(HeaderValue::from_static("http"));
}

fn hops(headers: &HeaderMap) -> impl DoubleEndedIterator<Item = &[u8]> {
    let lists = headers.get_all(FOR).into_iter();
    lists.flat_map(|list| list.as_bytes().split(|it| *it == b',')).map(<[u8]>::trim_ascii)
}

fn address_of(hop: &[u8]) -> Option<IpAddr> {
    let hop = str::from_utf8(hop).ok()?;
    let with_port = || hop.parse::<SocketAddr>().map(|it| it.ip());
    hop.parse().or_else(|_| with_port()).ok().map(|address: IpAddr| address.to_canonical())
}
