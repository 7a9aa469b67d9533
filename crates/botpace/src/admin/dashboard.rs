//! The dashboard's files. They are in the binary, and load nothing from elsewhere.

use axum::Router;
use axum::response::IntoResponse;
use axum::routing::get;
use http::header::{CACHE_CONTROL, CONTENT_TYPE};

const FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/dashboard.rs"));

pub(super) fn router() -> Router {
    FILES.iter().fold(Router::new(), |router, &(name, text)| {
        let path = if name == "index.html" { "/".to_owned() } else { format!("/dashboard/{name}") };
        router.route(&path, get(async move || file(name, text)))
    })
}

fn file(name: &str, text: &'static str) -> impl IntoResponse + use<> {
    let kind = match name.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("js") => "text/javascript; charset=utf-8",
        _ => "image/svg+xml",
    };
    ([(CONTENT_TYPE, kind), (CACHE_CONTROL, "no-cache")], text)
}
