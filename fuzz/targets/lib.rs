//! What the targets share. An input is written as on the wire, so that seeds can be read.

use std::sync::LazyLock;
use std::time::Duration;

use botpace_core::{Enforcer, Time};
use botpace_profile::{Caller, Classified, Fields, Keep, Profile};
use http::{HeaderMap, HeaderName, HeaderValue, Request, Response, request, response};

const LARGEST_BODY: u64 = 1 << 20;

pub static PROFILES: LazyLock<Vec<Profile>> =
    LazyLock::new(|| botpace_platforms::all().map(|it| it.profile().unwrap()).collect());

pub fn split<'a>(bytes: &'a [u8], at: &str) -> (&'a [u8], &'a [u8]) {
    let place = bytes.windows(at.len()).position(|it| it == at.as_bytes());
    place.map_or((bytes, &[]), |place| (&bytes[..place], &bytes[place + at.len()..]))
}

/// A first line, lines of headers, an empty line and a body.
fn message(bytes: &[u8]) -> Option<(&[u8], HeaderMap, &[u8])> {
    let (head, body) = split(bytes, "\n\n");
    let mut lines = head.split(|byte| *byte == b'\n');
    let first = lines.next()?;
    let headers = lines.map(|line| split(line, ": ")).filter_map(|(name, value)| {
        HeaderName::from_bytes(name).ok().zip(HeaderValue::from_bytes(value).ok())
    });
    Some((first, headers.collect(), body))
}

pub fn request(bytes: &[u8]) -> Option<(request::Parts, &[u8])> {
    let (first, headers, body) = message(bytes)?;
    let (method, uri) = split(first, " ");
    let (mut head, ()) = Request::builder().method(method).uri(uri).body(()).ok()?.into_parts();
    head.headers = headers;
    Some((head, body))
}

pub fn response(bytes: &[u8]) -> Option<(response::Parts, &[u8])> {
    let (status, headers, body) = message(bytes)?;
    let (mut head, ()) = Response::builder().status(status).body(()).ok()?.into_parts();
    head.headers = headers;
    Some((head, body))
}

/// Takes a request as a gateway does and as a guard does, and gives what each made of it.
pub fn read<'p>(profile: &'p Profile, head: &request::Parts, body: &[u8]) -> Vec<Classified<'p>> {
    let fields =
        |keep| Fields::read(&head.headers, body, profile.body_fields(), keep, LARGEST_BODY);
    let paced = fields(Keep::Named).ok().and_then(|fields| {
        let call = profile.classify(head, &fields)?;
        assert!(profile.knows_path(head));
        _ = (call.edit(call.signature(head, &fields)), call.to_call(call.default_hold().1));
        Some(call)
    });
    let strict = fields(Keep::NamedStrictly).ok();
    let guarded = strict.and_then(|it| profile.inspect(head, &it, &Caller::default()).ok());
    if let Some(call) = &guarded {
        let (checks, mut enforcer) = (call.limit_checks(), Enforcer::new(100, 0));
        let now = Time::EPOCH + Duration::from_secs(1_800_000_000);
        for _ in 0..3 {
            let ruling = checks.admit(&mut enforcer, now);
            checks.advertise(&ruling, now, &mut HeaderMap::new());
            checks.rejection(&ruling, now);
        }
    }
    paced.into_iter().chain(guarded).collect()
}
