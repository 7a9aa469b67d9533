use botpace_core::Time;
use bytes::Bytes;
use http::Response;

use crate::{Classified, Fields};

/// The part of pacing a platform that cannot be data. Without it no call is acknowledged early.
pub trait Dialect: Send + Sync + std::fmt::Debug {
    /// The success that an edit, or a call that goes stale, would get.
    fn acknowledge(&self, call: &Classified<'_>, fields: &Fields, now: Time) -> Response<Bytes>;

    /// A JSON body that says the same without markup, if that is what `rejection` objects to.
    fn without_markup(&self, fields: &Fields, rejection: &str) -> Option<Bytes>;
}
