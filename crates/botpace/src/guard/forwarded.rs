//! What proxies in front of the guard say of a caller, and what the guard says to the API.

use std::net::{IpAddr, SocketAddr};

use botpace_profile::{Caller, Identity};
use http::header::{FORWARDED, HOST};
use http::{HeaderMap, HeaderName, HeaderValue};
use ipnet::IpNet;

use crate::config::Header;
use crate::net::listener::Peer;

const FOR: HeaderName = HeaderName::from_static("x-forwarded-for");
const FOR_HOST: HeaderName = HeaderName::from_static("x-forwarded-host");
const PROTO: HeaderName = HeaderName::from_static("x-forwarded-proto");
static OF_PROXIES: [HeaderName; 5] =
    [FOR, FOR_HOST, PROTO, HeaderName::from_static("x-real-ip"), FORWARDED];

pub(super) struct Proxies {
    trusted: Vec<IpNet>,
    identity_headers: Identity<Header>,
}

impl Proxies {
    pub(super) fn new(trusted: Vec<IpNet>, identity_headers: Identity<Header>) -> Self {
        Self { trusted, identity_headers }
    }

    /// Reads who is calling, and leaves in the request only what the API can believe.
    pub(super) fn identify_caller(&self, headers: &mut HeaderMap, peer: &Peer) -> Caller {
        let (mut caller, nearest) = (Caller::default(), peer.address.ip().to_canonical());
        let may_forge = |name: &HeaderName| {
            let mut own =
                self.identity_headers.parts().into_iter().filter_map(|(_, header)| header);
            OF_PROXIES.contains(name) || own.any(|it| it.0 == name)
        };
        if !self.trusts(nearest) {
            while let Some(name) = headers.keys().find(|name| may_forge(name)).cloned() {
                headers.remove(name);
            }
        }
        // A proxy that appends to a header puts its own value last.
        caller.identity = self.identity_headers.filter_map(|Header(name)| {
            Some(headers.get_all(name).iter().next_back()?.to_str().ok()?.to_owned())
        });

        caller.address = Some(nearest);
        let hops = hops(headers);
        for address in hops.iter().rev().map_while(|hop| address_of(hop)) {
            caller.address =
                caller.address.filter(|nearer| !self.trusts(*nearer)).or(Some(address));
        }
        let extended = || format!("{}, {nearest}", hops.join(", ")).try_into().ok();
        if let Some(list) = if hops.is_empty() { peer.as_header.clone() } else { extended() } {
            headers.insert(FOR, list);
        }
        if let Some(host) = headers.get(HOST).cloned() {
            headers.entry(FOR_HOST).or_insert(host);
        }
        headers.entry(PROTO).or_insert(HeaderValue::from_static("http"));
        caller
    }

    fn trusts(&self, address: IpAddr) -> bool {
        self.trusted.iter().any(|network| network.contains(&address))
    }
}

fn hops(headers: &HeaderMap) -> Vec<String> {
    let hops = headers.get_all(FOR).iter().flat_map(|list| list.as_bytes().split(|it| *it == b','));
    hops.map(|hop| String::from_utf8_lossy(hop.trim_ascii()).into_owned()).collect()
}

fn address_of(hop: &str) -> Option<IpAddr> {
    let with_port = || hop.parse::<SocketAddr>().map(|it| it.ip());
    hop.parse().or_else(|_| with_port()).ok().map(|address: IpAddr| address.to_canonical())
}
