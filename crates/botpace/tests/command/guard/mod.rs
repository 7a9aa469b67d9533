//! `botpace guard`.

mod decisions;
mod describing;
mod grants;
mod identity;
mod operating;
mod proxies;
mod proxying;
mod replay;
mod upstreams;

use http::Request;

use crate::support::{Heard, send};

/// ReasonSpace's limit on a channel, made long enough for a test on the real clock.
const TWO_AN_HOUR: &str = "[guard.overrides.limits.channel]\ncount = 2\nwindow = '1h'\n";

fn post_with(base: &str, headers: &[(&str, &str)]) -> impl Future<Output = Heard> + use<> {
    let request = Request::post(format!("{base}/api/bot/spaces/s/channels/c/messages"));
    let request = headers.iter().fold(request, |it, (name, value)| it.header(*name, *value));
    send(request.body(String::new()).unwrap())
}

fn post_as(base: &str, token: &str) -> impl Future<Output = Heard> + use<> {
    post_with(base, &[("authorization", &format!("Bot {token}"))])
}

/// How many of this many calls, made at once, get a 200.
async fn passing<F: Future<Output = Heard>>(times: usize, call: impl FnMut(usize) -> F) -> usize {
    let heard = futures_util::future::join_all((0..times).map(call)).await;
    heard.iter().filter(|heard| heard.status == 200).count()
}
