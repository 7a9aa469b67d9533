//! What the tests start and talk to.

mod http;
mod jobs;
mod mock;
#[path = "../../../../outbox/tests/outbox/postgres/server.rs"]
mod postgres;
mod process;
mod proxy;
mod redis;
pub(crate) mod relays;

use std::time::Duration;

pub(crate) use self::http::{Heard, get, post, raw, send, send_text};
pub(crate) use self::mock::{Mock, Seen, accept, flood};
pub(crate) use self::postgres::Postgres;
pub(crate) use self::process::{Daemon, Sandbox, botpace, confine, run};
pub(crate) use self::proxy::Proxy;
pub(crate) use self::redis::Redis;

pub(crate) const TOKEN: &str = "123456:s3cret-part";

pub(crate) const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

pub(crate) async fn install_servers() {
    run(&mut tokio::process::Command::new(format!("{ROOT}/scripts/install-servers")))
        .await
        .unwrap();
}

/// Waits for something that is bound to end. The limit only keeps a failure from hanging.
async fn without_hanging<T>(work: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(60), work).await.unwrap()
}

/// Waits for something that is bound to happen.
pub(crate) async fn until(mut happened: impl AsyncFnMut() -> bool) {
    let waiting = async {
        while !happened().await {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    without_hanging(waiting).await;
}

/// The blocks of TOML in a page of the manual.
pub(crate) fn examples(page: &str) -> Vec<&str> {
    blocks(page, "toml")
}

/// The blocks of one language in a page of the manual.
pub(crate) fn blocks<'a>(page: &'a str, language: &str) -> Vec<&'a str> {
    let fence = format!("```{language}\n");
    page.split(&fence).skip(1).map(|rest| rest.split_once("```").unwrap().0).collect()
}

/// A multipart body, with the boundary `cut`, whose `chat_id` comes after its file.
pub(crate) fn upload_around(field: &str, chat: i64) -> [String; 2] {
    let part = "--cut\r\nContent-Disposition: form-data; name";
    [
        format!("{part}=\"{field}\"; filename=\"a.bin\"\r\n\r\n"),
        format!("\r\n{part}=\"chat_id\"\r\n\r\n{chat}\r\n--cut--\r\n"),
    ]
}

pub(crate) async fn upload(url: &str, field: &str, chat: i64, file: bytes::Bytes) -> Heard {
    let [before, after] = upload_around(field, chat);
    let frames = [before.into(), file, after.into()]
        .map(|it| Ok::<_, std::io::Error>(http_body::Frame::data(it)));
    let body = http_body_util::StreamBody::new(futures_util::stream::iter(frames));
    let request =
        ::http::Request::post(url).header("content-type", "multipart/form-data; boundary=cut");
    send(request.body(body).unwrap()).await
}

/// For [`confine`]: the wall clock is as the file `clock` says, and the steady one is left alone.
pub(crate) const FAKE_CLOCK: &str = "[ -e clock ] || echo +0 > clock
    export LD_PRELOAD=$(echo /usr/lib/*/faketime/libfaketimeMT.so.1) FAKETIME_NO_CACHE=1
    export FAKETIME_TIMESTAMP_FILE=$PWD/clock FAKETIME_DONT_FAKE_MONOTONIC=1";
