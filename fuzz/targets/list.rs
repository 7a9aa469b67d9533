//! A list of recipients. XML is taken for a workbook's sheet, which no mutation of a zip would
//! reach.
#![no_main]

use std::io::{Cursor, Write};

use botpace_outbox::list::{self, ListError, ListOptions};
use zip::write::{SimpleFileOptions, ZipWriter};

fn workbook(sheet: &[u8]) -> Vec<u8> {
    const KINDS: &str = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
    let link = |kind: &str, to: &str| {
        format!(
            r#"<Relationships><Relationship Id="a" Type="{KINDS}/{kind}" Target="{to}"/></Relationships>"#
        )
    };
    let styles = r#"<styleSheet><cellXfs><xf/><xf numFmtId="14"/><xf numFmtId="46"/></cellXfs></styleSheet>"#;
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in [
        ("_rels/.rels", link("officeDocument", "xl/workbook.xml").as_bytes()),
        ("xl/workbook.xml", br#"<workbook><sheets><sheet name="a" r:id="a"/></sheets></workbook>"#),
        ("xl/_rels/workbook.xml.rels", link("worksheet", "worksheets/sheet1.xml").as_bytes()),
        ("xl/sharedStrings.xml", b"<sst><si><t>chat_id</t></si></sst>"),
        ("xl/styles.xml", styles.as_bytes()),
        ("xl/worksheets/sheet1.xml", sheet),
    ] {
        zip.start_file(name, SimpleFileOptions::default()).unwrap();
        zip.write_all(content).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let list = if bytes.starts_with(b"<") { workbook(bytes) } else { bytes.to_vec() };
    for id_column in [None, Some("2"), Some("a")] {
        let mut reading = ListOptions::default();
        reading.id_column = id_column.map(str::to_owned);
        _ = list::read::<ListError>(Cursor::new(&list), &reading, |columns, row| {
            assert!(!row.chat.is_empty() && row.cells.len() <= columns.len());
            Ok(())
        });
    }
});
