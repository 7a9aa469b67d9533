use std::io::{self, Read, Write};

use botpace_profile::{Fields, Keep, Unreadable};
use flate2::Compression;
use flate2::write::{GzEncoder, ZlibEncoder};
use http::HeaderMap;
use http::header::CONTENT_TYPE;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::Value;

const JSON: &str = "application/json";
const FORM: &str = "application/x-www-form-urlencoded";
const MULTIPART: &str = "multipart/form-data; boundary=cut";
const FILE_HEAD: &str =
    "--cut\r\nContent-Disposition: form-data; name=\"photo\"; filename=\"a.jpg\"\r\n\r\n";
const CHAT_PART: &str = "--cut\r\nContent-Disposition: form-data; name=\"chat\"\r\n\r\n7\r\n";

fn read(content_type: &str, encoding: &str, body: impl Read) -> Result<Fields, Unreadable> {
    let headers = [("content-type", content_type), ("content-encoding", encoding)];
    let headers: HeaderMap = headers
        .into_iter()
        .map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()))
        .collect();
    Fields::read(&headers, body, &["chat".to_owned()], Keep::Named, 64 << 20)
}

fn chat(content_type: &str, body: &[u8]) -> Option<String> {
    read(content_type, "", body).unwrap().get("chat").map(str::to_owned)
}

fn gzip(mut bytes: impl Read) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    io::copy(&mut bytes, &mut encoder).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn a_field_is_found_however_it_is_written() {
    let after_file = format!("{FILE_HEAD}\r\n--cu\r\n{CHAT_PART}--cut--");
    for (content_type, body) in [
        (JSON, br#"{"chat": 7}"#.as_slice()),
        (JSON, br#"{"text": "\"chat\": 8", "inner": {"chat": 8}, "ch\u0061t": "7"}"#),
        (JSON, br#"{"chat": 7, "chat": 8}"#),
        (JSON, br#"{"chat": 7, "text": broken"#),
        (JSON, b"{\"text\": \"\xff\", \"chat\": 7}"),
        (JSON, b"{\"text\": \"two\nlines\\. \\\\\", \"chat\": 7}"),
        ("Application/JSON; charset=utf-8", br#"{"chat": 7}"#),
        (FORM, b"text=chat%3D8&ch%61t=%37&chat=8"),
        (MULTIPART, after_file.as_bytes()),
        (MULTIPART, b"--cut\r\ncontent-disposition:form-data;name=chat\r\n\r\n7\r\n--cut--\r\n"),
        ("Multipart/Form-Data; boundary=\"cut\"", after_file.as_bytes()),
    ] {
        assert_eq!(
            chat(content_type, body).as_deref(),
            Some("7"),
            "{}",
            String::from_utf8_lossy(body)
        );
    }
}

#[test]
fn a_body_of_another_type_or_shape_has_no_fields() {
    for (content_type, body) in
        [("text/plain", r#"{"chat": 7}"#), (JSON, "[7]"), (JSON, r#"{"chat": null}"#), (JSON, "")]
    {
        assert_eq!(chat(content_type, body.as_bytes()), None);
    }
}

#[test]
fn a_compressed_body_is_read() {
    let mut deflated = ZlibEncoder::new(Vec::new(), Compression::fast());
    deflated.write_all(b"chat=7").unwrap();
    for (encoding, body) in
        [("GZip", gzip(b"chat=7".as_slice())), ("deflate", deflated.finish().unwrap())]
    {
        assert_eq!(read(FORM, encoding, &body[..]).unwrap().get("chat"), Some("7"));
    }
}

#[test]
fn a_file_is_measured_and_not_kept() {
    let tail = format!("\r\n{CHAT_PART}--cut--");
    let body = FILE_HEAD.as_bytes().chain(io::repeat(b'x').take(20 << 20)).chain(tail.as_bytes());
    let fields = read(MULTIPART, "", body).unwrap();
    let file = &fields.files()[0];
    assert_eq!((fields.get("chat"), file.size, file.content.len()), (Some("7"), 20 << 20, 0));
}

#[test]
fn an_endless_body_is_refused_at_a_limit() {
    let endless = || io::repeat(b'x');
    assert_eq!(read(JSON, "", endless()).unwrap_err(), Unreadable::Fields);
    assert_eq!(read(MULTIPART, "", endless()).unwrap_err(), Unreadable::Fields);
    assert_eq!(
        read(MULTIPART, "", FILE_HEAD.as_bytes().chain(endless())).unwrap_err(),
        Unreadable::Unpacked(64 << 20)
    );
    assert_eq!(
        read(MULTIPART, "", CHAT_PART.repeat(2_000).as_bytes()).unwrap_err(),
        Unreadable::Parts
    );
    assert_eq!(
        read(FORM, "gzip", &gzip(endless().take(9 << 20))[..]).unwrap_err(),
        Unreadable::Fields
    );
}

#[test]
fn deep_nesting_does_not_hide_a_field() {
    let body =
        format!(r#"{{"markup": {}{}, "chat": 7}}"#, "[".repeat(100_000), "]".repeat(100_000));
    assert_eq!(chat(JSON, body.as_bytes()).as_deref(), Some("7"));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_field_before_the_damage_is_still_found(damage in prop::collection::vec(any::<u8>(), 0..200)) {
        let multipart = format!("{CHAT_PART}{FILE_HEAD}");
        for (content_type, start) in [(JSON, r#"{"chat": "7","#), (FORM, "chat=7&"), (MULTIPART, &multipart)] {
            let found = chat(content_type, &[start.as_bytes(), &damage].concat());
            prop_assert_eq!(found.as_deref(), Some("7"));
        }
    }

    #[test]
    fn a_body_in_memory_reads_as_it_does_from_a_stream(
        content_type in prop::sample::select(&[JSON, FORM, MULTIPART, "text/plain"][..]),
        keep in prop::sample::select(&[Keep::Named, Keep::NamedStrictly, Keep::Everything][..]),
        json in any_json(),
        shape in 0..3_usize,
        cut in 0..400_usize,
        largest in 0..400_u64,
    ) {
        let shapes = [json.to_string(), format!("chat=7&to[id]={json}"), format!("{CHAT_PART}{FILE_HEAD}{json}\r\n--cut--")];
        let body = &shapes[shape].as_bytes()[..cut.min(shapes[shape].len())];
        let headers = HeaderMap::from_iter([(CONTENT_TYPE, content_type.parse().unwrap())]);
        let streamed = Fields::read(&headers, body, &names(), keep, largest);
        let in_memory = Fields::from_slice(&headers, body, &names(), keep, largest);
        prop_assert_eq!(format!("{in_memory:?}"), format!("{streamed:?}"));
    }

    #[test]
    fn a_json_value_has_the_fields_of_its_text(json in any_json()) {
        let (text, names) = (json.to_string(), names());
        let headers = HeaderMap::from_iter([(CONTENT_TYPE, JSON.parse().unwrap())]);
        let parsed = Fields::read(&headers, text.as_bytes(), &names, Keep::Named, 1 << 20).unwrap();
        let taken = Fields::of_json(&json, &names, text.as_bytes());
        for name in &names {
            prop_assert_eq!(taken.get(name), parsed.get(name), "{}", name);
        }
    }
}

fn names() -> [String; 3] {
    ["chat", "to", "to/id"].map(str::to_owned)
}

fn any_json() -> impl Strategy<Value = Value> {
    let text = prop::sample::select(&["", "7", "@news", "a \"quote\"\n", "привет"][..]);
    let scalar = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        text.prop_map(Value::from),
    ];
    let object = |value: BoxedStrategy<Value>| {
        let name = prop::sample::select(&["chat", "to", "id", "to/id", "text"][..]);
        prop::collection::vec((name, value), 0..4).prop_map(Value::from_iter)
    };
    let value = scalar.prop_recursive(2, 12, 4, move |inner| {
        prop_oneof![prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from), object(inner)]
    });
    object(value.boxed())
}

#[test]
fn a_strict_reading_refuses_what_follows_a_json_object() {
    let headers = HeaderMap::from_iter([(CONTENT_TYPE, JSON.parse().unwrap())]);
    for body in [r#"{"chat":8}x"#, r#"{"chat":8}{"chat":7}"#] {
        let read = |keep| Fields::from_slice(&headers, body.as_bytes(), &names(), keep, 100);
        assert_eq!(read(Keep::NamedStrictly).unwrap_err(), Unreadable::Malformed("JSON"));
        assert_eq!(read(Keep::Named).unwrap().get("chat"), Some("8"));
    }
}
