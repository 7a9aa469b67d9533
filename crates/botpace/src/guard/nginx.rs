//! The forms in which nginx can take a decision. `docs/guard-proxies.md` has its side of them.
//!
//! `auth_request` takes only 2xx, 401 and 403 for an answer, and drops the body. So a refusal goes
//! to it as a 403 with the whole response packed into one header. nginx hands that header back to
//! [`REFUSAL`], and gives the client what comes out. Nothing is stored, so any node can unpack it.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue, Response, StatusCode};

pub(super) const AUTH_REQUEST: &str = "/nginx/auth-request";
pub(super) const REFUSAL: &str = "/nginx/refusal";
/// `auth_request` cannot send a body. Here nginx sends the whole call, and is told to go on with it.
pub(super) const WITH_BODY: &str = "/nginx/with-body";

const PACKED: HeaderName = HeaderName::from_static("botpace-refusal");

/// The status, each header's name and value, and the body: each in Base64, with dots between.
pub(super) fn pack(refusal: &Response<Bytes>) -> Response<Bytes> {
    let status = refusal.status();
    let headers = refusal.headers().iter().flat_map(|(name, it)| [name.as_ref(), it.as_bytes()]);
    let parts =
        [status.as_str().as_bytes()].into_iter().chain(headers).chain([&refusal.body()[..]]);
    let packed = parts.map(|part| BASE64_STANDARD.encode(part)).collect::<Vec<_>>().join(".");
    let mut response = forbidden();
    response.headers_mut().extend(packed.try_into().ok().map(|it: HeaderValue| (PACKED, it)));
    response
}

/// With nothing to unpack, the 403 was nginx's own, as from a `deny`. It stays one.
pub(super) fn unpack(request: &HeaderMap) -> Response<Bytes> {
    let unpacked = || {
        let parts = request.get(PACKED)?.as_bytes().split(|byte| *byte == b'.');
        let parts: Vec<_> =
            parts.map(|it| BASE64_STANDARD.decode(it).ok()).collect::<Option<_>>()?;
        let [status, headers @ .., body] = &parts[..] else { return None };
        let response = Response::builder().status(&status[..]);
        let headers = headers.as_chunks().0.iter();
        let response = headers.fold(response, |it, [name, value]| it.header(&name[..], &value[..]));
        response.body(body.clone().into()).ok()
    };
    unpacked().unwrap_or_else(forbidden)
}

pub(super) fn redirect_to_api(mut passed: Response<Bytes>) -> Response<Bytes> {
    passed.headers_mut().insert("x-accel-redirect", HeaderValue::from_static("@api"));
    passed
}

fn forbidden() -> Response<Bytes> {
    let mut response = Response::new(Bytes::new());
    *response.status_mut() = StatusCode::FORBIDDEN;
    response
}
