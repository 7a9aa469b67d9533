//! The options at the start of a gateway's URL.
#![no_main]

#[allow(dead_code, reason = "the command has no library to import it from")]
#[path = "../../crates/botpace/src/config/url_option.rs"]
mod config;
#[allow(dead_code, reason = "as above")]
#[path = "../../crates/botpace/src/gateway/url.rs"]
mod url;

libfuzzer_sys::fuzz_target!(|text: &str| {
    _ = config::UrlOption::try_from(text.to_owned());
    let path = format!("/{text}");
    for path in [&path, url::first_segment(&path).1] {
        let Ok((options, rest)) = url::split_options(path) else { continue };
        // Without its slash, the rest could become part of the upstream's host.
        assert!(path.ends_with(rest) && (rest.is_empty() || rest.starts_with('/')));
        options.into_iter().fold(url::CallOptions::default(), url::CallOptions::with).objection();
    }
});
