//! However a call is written, it is counted as itself or refused.

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;

use super::rig::{Api, Call, call};

const TO_7: &str = r#"{"message":{"entity_id":7,"content":"x"}}"#;

fn at(path: &str) -> Call {
    call(format!("POST {path}")).json(TO_7)
}

fn plain() -> Call {
    at("/api/shared/v1/messages")
}

fn with_id(id: &str) -> Call {
    plain().json(TO_7.replace('7', id))
}

fn gzipped(body: &[u8]) -> Call {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(body).unwrap();
    plain().with("content-encoding", "gzip").bytes(encoder.finish().unwrap())
}

/// Each call gets this status while only the limit on the recipient 7 is used up.
async fn assert_each_gets(status: u16, calls: impl IntoIterator<Item = Call>) {
    let api = Api::new("pachca");
    assert_eq!(api.passing_of(4, &plain()).await, 4);
    for (place, call) in calls.into_iter().enumerate() {
        let heard = api.hear(&call).await;
        assert_eq!(heard.status, status, "call {place}: {heard:?}");
        assert!(heard.json()["errors"][0]["message"].is_string());
    }
    assert_eq!(api.reached(), 4);
}

#[tokio::test(start_paused = true)]
async fn a_path_is_the_same_however_it_is_spelled() {
    let paths = [
        "/api/shared/v1/%6Dessages",
        "//api///shared/v1/messages",
        "/api/shared/v1/messages/",
        "/api/shared/v1/messages?a=/b",
        "/API/shared/v1/Messages",
        "/api/shared/v1%2Fmessages",
        "/api/shared%5Cv1/messages",
        "/api/shared/v1/messages.json",
        "/api;a=1/shared/v1/messages;b",
        "http://elsewhere.example/api/shared/v1/messages",
    ];
    let lower_case = call("post /api/shared/v1/messages").json(TO_7);
    assert_each_gets(429, paths.map(at).into_iter().chain([lower_case])).await;
}

#[tokio::test(start_paused = true)]
async fn a_token_is_the_same_under_any_scheme() {
    let schemes = ["bearer a", "BEARER a", "Bearer \t a ", "Token a", "a"];
    assert_each_gets(429, schemes.map(|it| plain().with("authorization", it))).await;
}

#[tokio::test(start_paused = true)]
async fn an_id_is_the_same_however_it_is_spelled() {
    let ids = [r#""7""#, "7.0", "0.7e1", r#"" +07""#, r#""\u0037""#, r#""7th""#];
    assert_each_gets(429, ids.map(with_id)).await;

    let api = Api::new("reasonspace");
    let to = |channel| call(format!("POST /api/bot/spaces/s/channels/{channel}/messages"));
    let uuid = "0b1e5c3a-77aa-4bcd-8123-00000000cafe";
    let spellings =
        [uuid.to_owned(), uuid.to_uppercase(), uuid.replace('-', ""), format!("urn:uuid:{uuid}")];
    assert_eq!(api.passing(spellings.into_iter().cycle().take(12).map(to)).await, 5);
    let numbers = ["7", "07", "%37", "+7", "7.0", "0.7e1", "7%2F", "%5C7"].map(str::to_owned);
    assert_eq!(api.passing(numbers.into_iter().cycle().take(16).map(to)).await, 5);
}

#[tokio::test(start_paused = true)]
async fn a_body_is_read_whatever_it_claims_to_be() {
    let form = "application/x-www-form-urlencoded";
    let part =
        "--c\r\nContent-Disposition: form-data; name=\"message[entity_id]\"\r\n\r\n7\r\n--c--";
    let types = ["text/plain", "", form, "application/vnd.api+json", "multipart/form-data"];
    let others = [
        gzipped(TO_7.as_bytes()),
        plain().with("content-type", "multipart/mixed; boundary=c").bytes(part),
        plain()
            .with("content-type", &format!("{form}, charset=utf-8"))
            .bytes("message[entity_id]=7"),
        plain().bytes(format!("\u{feff}{}{TO_7}", " ".repeat(100_000))).with("content-type", "a/b"),
        plain().json(TO_7.replace("entity_id", r"entity_\u0069d")),
        plain().with("content-type", form).bytes("message%5Bentity_id%5D=7"),
        plain().with("content-type", "multipart/form-data; boundary=c").bytes(part),
    ];
    assert_each_gets(
        429,
        types.map(|it| plain().with("content-type", it)).into_iter().chain(others),
    )
    .await;
}

#[tokio::test(start_paused = true)]
async fn what_the_api_might_read_otherwise_is_refused() {
    let both = r#"{"a":"&message[entity_id]=7&","message":{"entity_id":8}}"#;
    let calls = [
        at("/api/shared/v1/users/../messages"),
        at("/api/shared/v1/%2e/messages"),
        at("/api/shared/v1/x%2F..%2Fmessages"),
        at("/api/shared/v1/x/..;/messages"),
        call("OPTIONS *"),
        at("/api/shared/v1/messages?message[entity_id]=8"),
        with_id(r#"8,"entity_id":7"#),
        with_id(r#"7,"entity_id":8"#),
        with_id(r#"8,"Entity_ID":7"#),
        with_id(r#"8},"message":{"entity_id":7"#),
        with_id("/* 8 */ 7"),
        plain().with("content-type", "application/x-www-form-urlencoded").bytes(both),
        plain().with("content-encoding", "gzip"),
        plain().also("content-type", "text/plain"),
        plain().token("b").also("authorization", "Bearer a"),
        call("PUT /api/shared/v1/messages").json(TO_7).with("x-http-method-override", "POST"),
        call("GET /api/shared/v1/chats?page=2&limit=5&limit="),
    ];
    assert_each_gets(400, calls).await;
    assert_each_gets(415, [plain().with("content-encoding", "br")]).await;
}

#[tokio::test(start_paused = true)]
async fn a_key_cannot_hide_behind_an_oversized_body() {
    let padded = format!(r#"{{"pad":"{}",{}"#, "x".repeat(9 << 20), &TO_7[1..]);
    let untyped = plain().with("content-type", "text/plain").bytes(padded.clone());
    assert_each_gets(413, [gzipped(padded.as_bytes()), plain().json(padded), untyped]).await;
}

#[tokio::test(start_paused = true)]
async fn calls_whose_key_cannot_be_found_share_one_counter() {
    let calls = ["[7]", "null", r#""seven""#, "{}"].into_iter().cycle().take(12).map(with_id);
    assert_eq!(Api::new("pachca").passing(calls).await, 4);
}

#[tokio::test(start_paused = true)]
async fn an_exemption_counts_only_as_the_api_would_read_it() {
    let api = Api::changed("pachca", "limits.invitations.count = 1");
    let invite = |members: &str| call("POST /api/shared/v1/users").json(format!("{{{members}}}"));
    let tricks = [
        "",
        r#""skip_email_notify":false"#,
        r#""skip_email_notify":true,"skip_email_notify":null"#,
        r#""Skip_Email_Notify":true"#,
        r#""user":{"skip_email_notify":true}"#,
    ];
    assert_eq!(api.passing(tricks.map(invite)).await, 1);
}

#[tokio::test(start_paused = true)]
async fn a_multipart_field_that_frameworks_read_differently_is_refused() {
    let with = |headers: &str| {
        let headers = headers.replace("ID", "message[entity_id]");
        let body = format!("--c\r\nContent-Disposition: {headers}\r\n\r\n7\r\n--c--");
        plain().with("content-type", "multipart/form-data; boundary=c").bytes(body)
    };
    let odd = [
        r#"form-data; name="ID"; filename="""#,
        r#"form-data; filename=""; name="ID""#,
        r#"form-data; name="ID"; filename*=UTF-8''"#,
        r#"form-data; NAME="ID""#,
        r#"form-data; name*=UTF-8''ID"#,
        r#"form-data; name="other"; name="ID""#,
        r#"form-data; filename="; name=ID"; name="other""#,
        r#"attachment; name="ID""#,
        "form-data; name=\"ID\"\r\nContent-Transfer-Encoding: quoted-printable",
        "form-data; name=\"ID\"\r\nContent-Type: text/plain; charset=utf-16",
    ];
    assert_each_gets(400, odd.map(with)).await;
    let usual = [
        "form-data; name=ID",
        r#"Form-Data;name="ID""#,
        "form-data; name=\"ID\"\r\nContent-Type: text/plain; charset=UTF-8",
    ];
    assert_each_gets(429, usual.map(with)).await;
}
