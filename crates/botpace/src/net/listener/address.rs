use std::net::{Ipv4Addr, SocketAddr, ToSocketAddrs};
use std::str::FromStr;

use schemars::JsonSchema;
use serde::Deserialize;

/// Where to listen, as people write it: `127.0.0.1:8480` or `localhost:8480`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub(crate) struct Address(pub(crate) SocketAddr);

impl Address {
    pub(crate) fn loopback(port: u16) -> Self {
        Self((Ipv4Addr::LOCALHOST, port).into())
    }

    /// Where a client can connect. With port 0 that is not known, since the system picks the port.
    pub(crate) fn if_fixed(self) -> Option<SocketAddr> {
        (self.0.port() != 0).then_some(self.0)
    }
}

impl FromStr for Address {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let found = text.to_socket_addrs().ok().and_then(|all| all.min_by_key(SocketAddr::is_ipv6));
        found
            .map(Self)
            .ok_or_else(|| format!("`{text}` is not a host and a port, such as 127.0.0.1:8480"))
    }
}

impl TryFrom<String> for Address {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}
