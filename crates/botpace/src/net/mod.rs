//! HTTP on sockets: towards callers and towards upstreams. It knows no limits and no config file.

pub(crate) mod listener;
mod timed_body;
pub(crate) mod timeouts;
pub(crate) mod upstream;
