//! Recipient lists as people save and type them.

use std::io::{Cursor, Write};

use botpace_outbox::list::{self, ListError, ListOptions, column_name};
use rust_xlsxwriter::{ExcelDateTime, Format, Workbook, Worksheet};
use zip::write::{SimpleFileOptions, ZipWriter};

/// The columns and then each row as `number:cells`, or the error.
fn shown_with(bytes: &[u8], id_column: Option<&str>, encoding: Option<&str>) -> String {
    let mut reading = ListOptions::default();
    reading.id_column = id_column.map(str::to_owned);
    reading.encoding = encoding.map(str::to_owned);
    let mut source = Cursor::new(bytes);
    source.set_position(1);
    let mut rows = Vec::new();
    let read = list::read::<ListError>(source, &reading, |columns, row| {
        assert!(row.cells.len() <= columns.len() && row.cells.contains(&row.chat));
        let mark = |it: &String| if *it == row.chat { format!("<{it}>") } else { it.clone() };
        let cells: Vec<_> = row.cells.iter().map(mark).collect();
        rows.push(format!("{}:{}", row.number, cells.join("|")));
        Ok(())
    });
    read.map_or_else(|it| it.to_string(), |it| format!("{} {}", it.join("|"), rows.join(" ")))
}

fn shown(bytes: impl AsRef<[u8]>) -> String {
    shown_with(bytes.as_ref(), None, None)
}

#[track_caller]
fn assert_begins(shown: &str, expected: &str) {
    assert!(shown.starts_with(expected), "{shown:?} should begin with {expected:?}");
}

fn workbook(fill: impl FnOnce(&mut Workbook)) -> Vec<u8> {
    let mut book = Workbook::new();
    fill(&mut book);
    book.save_to_buffer().unwrap()
}

fn sheet<'a>(book: &'a mut Workbook, rows: &[&[&str]]) -> &'a mut Worksheet {
    book.add_worksheet().write_row_matrix(0, 0, rows.iter().map(|it| it.iter().copied())).unwrap()
}

#[test]
fn names_columns() {
    for (written, name) in [(" First  Name ", "first_name"), ("Имя (RU)", "имя_ru"), ("#", "")]
    {
        assert_eq!(column_name(written), name);
    }
}

#[test]
fn reads_text_as_it_is_saved_or_typed() {
    for (text, expected) in [
        ("chat_id,name\n1,Ann\n2,Bob", "chat_id|name 2:<1>|Ann 3:<2>|Bob"),
        ("\u{feff}Chat ID;Name\r\n\r\n;\r\n1;A, B\r\n", "chat_id|name 4:<1>|A, B"),
        ("name\tUser_ID\r\t 7\u{a0}\r", "name|user_id 2:|<7>"),
        ("sep=|\nid|a,b\n1|2,3", "id|a_b 3:<1>|2,3"),
        ("Spring, 2024\n\"Big\" sale\nid;a\n1;x", "id|a 4:<1>|x"),
        ("Chat IDs\nid,a\n1,x", "id|a 3:<1>|x"),
        ("id,user_id,chatId\n1,2,3", "id|user_id|chatid 2:1|2|<3>"),
        ("id,a,A,,\n1,x,y,,\nID,a,a\n2", "id|a|a_2 2:<1>|x|y 4:<2>"),
        ("id, a\n1, \"x, \"\"y\"\"\" \n2,\"Big\" Joe", "id|a 2:<1>|x, \"y\" 3:<2>|\"Big\" Joe"),
        ("id,a\n123,\"Flat\r\n12, Main St\"\n4,y", "id|a 2:<123>|Flat\n12, Main St 4:<4>|y"),
        ("// Spring\n{\"id\":1}", "id 2:<1>"),
        ("id\n@id", "id 2:<@id>"),
        ("1\n\n@ann,\nuser:7\n", "chat_id 1:<1> 3:<@ann> 4:<user:7>"),
        ("Our best customers\n1\n2", "chat_id 2:<1> 3:<2>"),
        ("Recipients\n1", "recipients 2:<1>"),
        ("12345, @ann, -67890", "chat_id 1:<12345> 1:<@ann> 1:<-67890>"),
        ("1,2,3\n", "chat_id 1:<1> 1:<2> 1:<3>"),
        (
            "{\"id\":1,\"a\":null}\n\n{\"B\":[1],\"id\":\"2\"}\n3",
            "id|a|b 1:<1>| 3:<2>||[1] 4:<3>||",
        ),
        ("{\"id\":1234567890123456789}", "id 1:<1234567890123456789>"),
        ("\"a\\/b\"\n7", "chat_id 1:<a/b> 2:<7>"),
    ] {
        assert_eq!(shown(text), expected, "{text:?}");
    }
}

#[test]
fn refuses_text_that_could_be_misread() {
    for (text, expected) in [
        ("", "the list has no recipients"),
        ("id,name\n,\n", "the list has no recipients"),
        ("id,a\n1,x\n,y", "row 3: it has no id under `id`"),
        ("id,a\n1,\"x\n2,y", "row 2: a quote opens a cell and does not close it"),
        ("id,a\n1,\"x\n2,\"y\"", "row 2: a quote opens a cell and does not close it"),
        ("id,a\n1,\"x\n2,y\"", "row 2: a quoted cell runs over lines"),
        ("a,id\n\"x,1\ny\",2", "row 2: a quoted cell runs over lines"),
        ("id,a\n1,Lee, Ann", "row 2: it has more cells than the header's 2"),
        ("1,x\nid,a\n2,y", "row 1: `1` looks like a recipient but is above the header in row 2"),
        ("id,a\n1,x\na,id\ny,2", "row 3: it is a header with other columns"),
        ("12345\na,id\ny,2", "row 1: `12345` looks like a recipient"),
        ("id,ID\n1,2", "row 1: both `id` and `id_2` could be the id column"),
        ("12345,ID\n67890,US", "row 1: no column is named `chat_id`"),
        ("12345,25", "row 1: no column is named `chat_id`"),
        ("123,456,789", "row 1: `123,456,789` could be one id or several"),
        ("ann\n12345", "row 1: `ann` could be a heading or a recipient"),
        ("12345 Ann\n67890", "row 1: the id `12345 Ann` is not an id"),
        ("5\n1,23E+11", "row 2: the id `1,23E+11` is in scientific notation"),
        ("[{\"id\":1}]", "the list is a JSON array"),
        ("{\"id\":1}\n{\"id\":", "row 2: it is not valid JSON"),
        ("{\"id\":1}\n{\"id\":2,\"chat_id\":3}", "row 2: both `id` and `chat_id`"),
        ("{\"id\":1,\"id\":2}", "row 1: both `id` and `id_2`"),
        ("{\"id\":1}\n{\"a\":2}", "row 2: it has no id under `id`"),
        ("{\"a\":1}", "row 1: none of the keys `a` is `chat_id`"),
        ("{\"id\":1.5}", "row 1: the id `1.5` is not plainly a whole number"),
    ] {
        assert_begins(&shown(text), expected);
    }
}

#[test]
fn tidies_ids_unless_digits_were_lost() {
    let read = |written: &str| shown(format!("id;a\n{written};x"));
    let uuid = "123e4567-e89b-12d3-a456-426614174000";
    for id in ["-1001234567890", "thread:7", "1/2", uuid, "C024BE91L", "1234567890123450000"] {
        assert_eq!(read(id), format!("id|a 2:<{id}>|x"));
    }
    for (written, id) in [
        ("123.0", "123"),
        ("123,00", "123"),
        ("'@name", "@name"),
        ("'-100", "-100"),
        ("=\"123\"", "123"),
        ("−100", "-100"),
        ("+123", "123"),
        ("\u{200b}123\u{a0}", "123"),
        ("1,234,567.00", "1234567"),
        ("-1.234.567", "-1234567"),
        ("1\u{202f}234", "1234"),
    ] {
        assert_eq!(read(written), format!("id|a 2:<{id}>|x"));
    }
    for (written, flaw) in [
        ("1.23E+11", "is in scientific notation"),
        ("-1,00123e12", "is in scientific notation"),
        ("1234567890123456768.0", "has more than 15 digits"),
        ("123.000", "is not plainly a whole number"),
        ("2024-01-05", "is a date"),
        ("#N/A", "is not an id"),
        ("NULL", "is not an id"),
    ] {
        assert_begins(&read(written), &format!("row 2: the id `{written}` {flaw}"));
    }
}

#[test]
fn takes_the_id_column_from_the_flag() {
    for (text, flag, expected) in [
        ("id,Tg User\n1,2", "tg user", "id|tg_user 2:1|<2>"),
        ("id,id\n1,2", "id_2", "id|id_2 2:1|<2>"),
        ("id,to\n1,2", "2", "id|to 2:1|<2>"),
        ("Ann;1;x\nBob;2", "2", "column_1|column_2|column_3 1:Ann|<1>|x 2:Bob|<2>"),
        ("{\"id\":1,\"to\":2}", "to", "id|to 1:1|<2>"),
        ("name,to\nAnn,1", "2", "row 1: `to` could be a heading or a recipient"),
        ("id,a\n1,2", "to", "row 1: no column is named `to`"),
        ("1", "0", "--id-column takes a column's name"),
    ] {
        assert_begins(&shown_with(text.as_bytes(), Some(flag), None), expected);
    }
}

#[test]
fn decodes_by_bom_or_by_flag() {
    let utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    let cyrillic = b"id,a\n1,\xdf".to_vec();
    let not_utf8 = "row 2: the text is not UTF-8; save the list as UTF-8, or name its encoding, \
                    for instance `--encoding windows-1251`";
    for (bytes, label, expected) in [
        (utf16("\u{feff}id\ta\r\n1\tЯ"), None, "id|a 2:<1>|Я"),
        (utf16("id,a\n1,Я"), Some("utf-16le"), "id|a 2:<1>|Я"),
        (utf16("id,a\n1,x"), None, "row 1: it has a NUL character"),
        ("\u{feff}id,a\n1,Я".into(), Some("windows-1251"), "id|a 2:<1>|Я"),
        (cyrillic.clone(), Some("windows-1251"), "id|a 2:<1>|Я"),
        (cyrillic.clone(), None, not_utf8),
        (cyrillic.clone(), Some("utf-8"), not_utf8),
        (cyrillic, Some("klingon"), "`klingon` is no known encoding"),
    ] {
        assert_begins(&shown_with(&bytes, None, label), expected);
    }
}

#[test]
fn holds_to_its_limits() {
    for (text, expected) in [
        (format!("id,a\n1,{}", "x".repeat(64 << 10)), "row 2: it takes more than 64 KiB"),
        (format!("id,a\n1,\"x\n{}", "2,y\n".repeat(20_000)), "row 2: a quote opens a cell"),
        (format!("id{}\n1", ",a".repeat(256)), "row 1: there are more than 256 columns"),
        (format!("{}id,a\n1,x", "A title\n".repeat(49)), "id|a 51:<1>|x"),
        (format!("{}id,a\n1,x", "A title\n".repeat(50)), "row 1: no column is named `chat_id`"),
        (format!("[{}1]", "1,".repeat(40_000)), "the list is a JSON array"),
    ] {
        assert_begins(&shown(text), expected);
    }
}

#[test]
fn reads_a_sheet_as_a_person_does() {
    let bytes = workbook(|book| {
        let sheet = sheet(book, &[&["Spring sale"], &[], &["Chat ID", "Due", "Sum"]]);
        let day = ExcelDateTime::from_ymd(2025, 3, 9).unwrap();
        let format = Format::new().set_num_format("dd/mm/yyyy");
        sheet.write(3, 0, -1_001_234_567_890.0).unwrap().write(3, 2, 0.1 + 0.2).unwrap();
        sheet.write_with_format(3, 1, &day, &format).unwrap();
        sheet.write(5, 0, " 1234567890123456789").unwrap();
    });
    let expected = "chat_id|due|sum 4:<-1001234567890>|2025-03-09|0.3 6:<1234567890123456789>";
    assert_eq!(shown(bytes), expected);
}

#[test]
fn refuses_cells_that_cannot_be_ids() {
    for (number, format, expected) in [
        (1.234_567_890_123_45e18, "0", "`1234567890123450000` has more than 15 digits"),
        (1.5, "0", "`1.5` is not plainly a whole number"),
        (45_000.0, "yyyy-mm-dd", "`2023-03-15` is a date"),
        (123_456_789.0, "yyyy-mm-dd", "`123456789` is a date"),
    ] {
        let bytes = workbook(|book| {
            let format = Format::new().set_num_format(format);
            sheet(book, &[&["id"]]).write_with_format(1, 0, number, &format).unwrap();
        });
        assert_begins(&shown(bytes), &format!("row 2: the id {expected}"));
    }
}

#[test]
fn chooses_the_one_visible_list() {
    let list: &[&[&str]] = &[&["id"], &["1"]];
    let both = "the sheets `Sheet1` and `Sheet2` both hold recipients";
    for (second, is_hidden, expected) in [
        (list, false, both),
        (&[&["12345"]], false, both),
        (list, true, "id 2:<1>"),
        (&[&["Notes"]], false, "id 2:<1>"),
    ] {
        let bytes = workbook(|book| {
            sheet(book, list);
            sheet(book, second).set_hidden(is_hidden);
        });
        assert_begins(&shown(bytes), expected);
    }
    let covered = workbook(|book| {
        sheet(book, &[&["Read me"]]);
        sheet(book, list);
    });
    assert_eq!(shown(covered), "id 2:<1>");
}

#[test]
fn refuses_other_files() {
    let zip = |name: &str| {
        let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
        zip.start_file(name, SimpleFileOptions::default()).unwrap();
        zip.write_all(b"<a/>").unwrap();
        zip.finish().unwrap().into_inner()
    };
    let mut huge = zip("xl/sharedStrings.xml");
    let directory = huge.windows(4).position(|it| it == b"PK\x01\x02").unwrap();
    huge[directory + 24..][..4].copy_from_slice(&(300_u32 << 20).to_le_bytes());
    for (bytes, expected) in [
        (b"\xd0\xcf\x11\xe0\xa1\xb1".to_vec(), "the list is an old .xls file"),
        (zip("content.xml"), "the list is a zip file that is no xlsx workbook"),
        (b"PK\x03\x04cut".to_vec(), "the workbook is damaged"),
        (huge, "the workbook unpacks to more than"),
    ] {
        assert_begins(&shown(bytes), expected);
    }
}
