use std::io::{Cursor, Read, repeat};

use bytes::Bytes;
use flate2::Compression;
use flate2::read::GzEncoder;
use futures_util::future::join_all;
use http::Request;
use http_body_util::Full;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use zip::write::{SimpleFileOptions, ZipWriter};

use super::{Siege, soon};
use crate::support::{Heard, TOKEN, send, upload_around};

const JSON: &str = "application/json";
const MULTIPART: &str = "multipart/form-data; boundary=cut";

async fn post(url: &str, kind: &str, encoding: &str, body: impl Into<Bytes>) -> Heard {
    let request =
        Request::post(url).header("content-type", kind).header("content-encoding", encoding);
    soon(send(request.body(Full::new(body.into())).unwrap())).await
}

fn url(siege: &Siege) -> String {
    format!("{}/bot{TOKEN}/sendMessage", siege.daemon.url)
}

fn gzip(plain: impl Read) -> Vec<u8> {
    let mut packed = Vec::new();
    GzEncoder::new(plain, Compression::best()).read_to_end(&mut packed).unwrap();
    packed
}

#[track_caller]
fn assert_too_large(heard: &Heard, cause: &str) {
    assert!(heard.status == 413 && heard.description().contains(cause), "{heard:?}");
}

#[tokio::test]
async fn huge_json_is_refused_and_deep_json_is_read_without_recursion() {
    let huge = Bytes::from(format!(r#"{{"text":"{}","chat_id":5}}"#, "x".repeat(20 << 20)));
    let deep = format!(r#"{{"a":{}{},"chat_id":5}}"#, "[".repeat(1 << 20), "]".repeat(1 << 20));
    for siege in Siege::both("").await {
        let url = url(&siege);
        let flood = join_all((0..20).map(|_| post(&url, JSON, "", huge.clone())));
        let (heard, ()) = tokio::join!(flood, siege.assert_serves_others());
        heard.iter().for_each(|heard| assert_too_large(heard, "more than 8 MiB"));

        assert_eq!(post(&url, JSON, "", deep.clone()).await.status, 200);
        let unclosed = post(&url, JSON, "", r#"{"a":"#.repeat(1 << 20)).await;
        // A gateway leaves it to the platform to object.
        assert_eq!(unclosed.status, if siege.promised.is_empty() { 400 } else { 200 });
        siege.assert_unharmed().await;
    }
}

#[tokio::test]
async fn compression_bombs_are_refused_before_they_are_unpacked() {
    let megabyte = gzip(repeat(b' ').take(1 << 20));
    let [file, _] = upload_around("document", 5);
    let in_json = Bytes::from(megabyte.repeat(50));
    let in_file = [gzip(file.as_bytes()), megabyte.repeat(1_000)].concat();
    for siege in Siege::both("").await {
        let url = url(&siege);
        let flood = join_all((0..100).map(|_| post(&url, JSON, "gzip", in_json.clone())));
        let (heard, ()) = tokio::join!(flood, siege.assert_serves_others());
        heard.iter().for_each(|heard| assert_too_large(heard, "more than 8 MiB"));
        assert_too_large(&post(&url, MULTIPART, "gzip", in_file.clone()).await, "unpacks to more");
        assert_eq!(siege.daemon.status().await["caps_reached"]["body"], 101);
        siege.assert_unharmed().await;
    }
}

#[tokio::test]
async fn a_multipart_body_with_no_end_or_too_many_parts_is_refused() {
    let part = "--cut\r\nContent-Disposition: form-data; name=\"a\"\r\n\r\nb\r\n";
    let chunk = format!("{:x}\r\n{}\r\n", part.len() * 1_000, part.repeat(1_000));
    for siege in Siege::both("caps.body = '32 MiB'").await {
        let address = siege.daemon.url.trim_start_matches("http://");
        let (mut from, mut to) = TcpStream::connect(address).await.unwrap().into_split();
        let head = format!(
            "POST /bot{TOKEN}/sendDocument HTTP/1.1\r\nContent-Type: {MULTIPART}\r\n\
             Transfer-Encoding: chunked\r\n\r\n"
        );
        to.write_all(head.as_bytes()).await.unwrap();
        let endless = async { while to.write_all(chunk.as_bytes()).await.is_ok() {} };
        let mut status = [0; 12];
        let (read, ()) = soon(async { tokio::join!(from.read_exact(&mut status), endless) }).await;
        assert_eq!((read.unwrap(), &status), (12, b"HTTP/1.1 413"));

        let url = url(&siege);
        assert_too_large(&post(&url, MULTIPART, "", part.repeat(5_000)).await, "1000 parts");
        assert_too_large(&post(&url, MULTIPART, "", vec![b'-'; 20 << 20]).await, "8 MiB");
        siege.assert_unharmed().await;
    }
}

/// A workbook of one sheet.
fn workbook(cells: impl Read, strings: impl Read) -> Vec<u8> {
    const KINDS: &str = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
    let link = |kind: &str, to: &str| {
        let link = format!(r#"<Relationship Id="a" Type="{KINDS}/{kind}" Target="{to}"/>"#);
        Cursor::new(format!("<Relationships>{link}</Relationships>"))
    };
    let sheets = r#"<workbook><sheets><sheet name="List" r:id="a"/></sheets></workbook>"#;
    let parts: [(_, &mut dyn Read); 5] = [
        ("_rels/.rels", &mut link("officeDocument", "xl/workbook.xml")),
        ("xl/workbook.xml", &mut sheets.as_bytes()),
        ("xl/_rels/workbook.xml.rels", &mut link("worksheet", "worksheets/sheet1.xml")),
        ("xl/sharedStrings.xml", &mut Read::chain(&b"<sst>"[..], strings).chain(&b"</sst>"[..])),
        (
            "xl/worksheets/sheet1.xml",
            &mut Read::chain(&b"<worksheet><sheetData>"[..], cells)
                .chain(&b"</sheetData></worksheet>"[..]),
        ),
    ];
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in parts {
        zip.start_file(name, SimpleFileOptions::default().compression_level(Some(3))).unwrap();
        std::io::copy(content, &mut zip).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

#[tokio::test]
async fn xlsx_bombs_are_refused_by_name() {
    let siege = Siege::gateway("").await;
    let submit = async |book: Vec<u8>| {
        let part = "--cut\r\nContent-Disposition: form-data; name";
        let order = format!(r#"{{"token":"{TOKEN}","text":"hi"}}"#);
        let start = format!("{part}=\"job\"\r\n\r\n{order}\r\n{part}=\"recipients\"\r\n\r\n");
        let form = [start.as_bytes(), &book, b"\r\n--cut--\r\n"].concat();
        post(&format!("{}/v1/jobs", siege.daemon.admin), MULTIPART, "", form).await
    };
    let (one, none) = (&br#"<row><c r="A1"><v>123456</v></c></row>"#[..], &b""[..]);
    assert_eq!(submit(workbook(one, none)).await.status, 201);

    let far_corner = Read::chain(one, &br#"<row><c r="XFD1048576"><v>1</v></c></row>"#[..]);
    let long_cell =
        Read::chain(&br#"<row><c r="A1" t="str"><v>"#[..], repeat(b'1').take(100 << 20));
    for (bomb, cause) in [
        (workbook(one, repeat(b' ').take(100 << 20)), "unpacks to more"),
        (workbook(one, Cursor::new("<si><t/></si>".repeat(5 << 20))), "unpacks to more"),
        (workbook(long_cell.chain(&b"</v></c></row>"[..]), none), "unpacks to more"),
        (workbook(far_corner, none), "256 columns"),
    ] {
        let heard = submit(bomb).await;
        assert!(
            heard.status == 400 && heard.json()["error"].to_string().contains(cause),
            "{heard:?}"
        );
    }
    siege.assert_unharmed().await;
}
