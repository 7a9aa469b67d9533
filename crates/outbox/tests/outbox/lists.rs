//! Recipient lists as people save and type them.

use std::io::{Cursor, Read, Write};

use botpace_outbox::list::{self, ListError, ListOptions, column_name};
use rust_xlsxwriter::{ExcelDateTime, Format, Formula, Workbook, Worksheet};
use zip::ZipArchive;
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
    let not_utf8 = "row 2: the text is not UTF-8; save the list as UTF-8, or set --encoding to its encoding, \
                    such as windows-1251";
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
        (format!("[{}1]", "1,".repeat(40_000)), "chat_id 1:<1> 2:<1>"),
        (format!("[1,\"{}\"]", "x".repeat(64 << 10)), "row 2: it takes more than 64 KiB"),
        (
            format!("[{{\"id\":1,\n{}]", "{\"id\":2},".repeat(9000)),
            "row 1: the JSON is not valid at line 2, column 1",
        ),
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
    let expected = "chat_id|due|sum 4:<-1001234567890>|09/03/2025|0.3 6:<1234567890123456789>";
    assert_eq!(shown(bytes), expected);
}

/// A workbook with `from` replaced in all its parts, as another program would have written it.
fn edited(bytes: &[u8], from: &str, to: &str) -> Vec<u8> {
    let mut old = ZipArchive::new(Cursor::new(bytes)).unwrap();
    let mut new = ZipWriter::new(Cursor::new(Vec::new()));
    let mut is_found = false;
    for index in 0..old.len() {
        let (mut part, mut text) = (old.by_index(index).unwrap(), String::new());
        part.read_to_string(&mut text).unwrap();
        is_found |= text.contains(from);
        let name = String::from_utf8_lossy(part.name_raw());
        new.start_file(&*name, SimpleFileOptions::default()).unwrap();
        new.write_all(text.replace(from, to).as_bytes()).unwrap();
    }
    assert!(is_found, "{from}");
    new.finish().unwrap().into_inner()
}

/// A list with one of these numbers on each row.
fn formatted(cells: impl IntoIterator<Item = (f64, Format)>) -> Vec<u8> {
    workbook(|book| {
        let sheet = sheet(book, &[&["id", "a"]]);
        for (row, (number, format)) in (1..).zip(cells) {
            sheet.write(row, 0, 7).unwrap().write_with_format(row, 1, number, &format).unwrap();
        }
    })
}

fn code(code: &str) -> Format {
    Format::new().set_num_format(code)
}

fn rows(bytes: &[u8]) -> Vec<list::Row> {
    let mut rows = Vec::new();
    list::read::<ListError>(Cursor::new(bytes), &ListOptions::default(), |_, row| {
        rows.push(row);
        Ok(())
    })
    .unwrap();
    rows
}

#[test]
fn shows_cells_in_their_number_formats() {
    let built_in = |id| Format::new().set_num_format_index(id);
    let morning = 46_482.375;
    let cases = [
        (0.15, code("0%"), "15%"),
        (0.15, Format::new(), "0.15"),
        (0.15, built_in(10), "15.00%"),
        (0.15, Format::new().set_bold(), "0.15"),
        (42.0, code("00000"), "00042"),
        (1234.5, code("#,##0.00"), "1,234.50"),
        (1.005, code("0.00"), "1.01"),
        (1500.0, code("0,\"K\""), "2K"),
        (-1234.5, code("\"$\"#,##0.00"), "-$1,234.50"),
        (-5.0, code("0.00;[Red](0.00)"), "(5.00)"),
        (1234.5, code("#,##0.00\\ [$€-407]"), "1,234.50 €"),
        (1234.0, code("#,##0\\ \"₽\""), "1,234 ₽"),
        (1234.5, built_in(44), "$1,234.50"),
        (5_551_234_567.0, code("[<=9999999]###-####;(###) ###-####"), "(555) 123-4567"),
        (999_999_999_999_999.0, code("0.00"), "999999999999999.00"),
        (2.5, code("General\" kg\""), "2.5 kg"),
        (2.5, code("# ?/?"), "2 1/2"),
        (morning, code("dd/mm/yyyy"), "05/04/2027"),
        (morning, code("dd.mm.yyyy hh.mm"), "05.04.2027 09.00"),
        (morning, code("hh:mm dd/mm/yyyy"), "09:00 05/04/2027"),
        (morning, code("[$-409]mmmm d, yyyy;@"), "April 5, 2027"),
        (morning, code("h:mm AM/PM"), "9:00 AM"),
        (46_482.999_999, code("dd/mm hh:mm:ss"), "06/04 00:00:00"),
        (1.5, code("[h]:mm"), "36:00"),
        // These keep their plain text.
        (46_482.0, built_in(14), "2027-04-05"),
        (morning, built_in(22), "2027-04-05 09:00:00"),
        (46_482.0, code("[$-419]d mmmm yyyy"), "2027-04-05"),
        (46_482.0, code("[$-F800]dddd, mmmm dd, yyyy"), "2027-04-05"),
        (morning, code("hh:mm d mmm"), "2027-04-05 09:00:00"),
        (-1.0, code("dd/mm/yyyy"), "-1"),
        (-5.0, code("[<10]0.0;0"), "-5"),
        (1e20, code("#,##0"), "100000000000000000000"),
        (5.0, code(";;;"), "5"),
        (5.0, code("\"$\"General"), "5"),
        (5.0, code("é]General"), "5"),
        (5.0, code("0\"open"), "5"),
        (5.0, code(&"0".repeat(256)), "5"),
        (0.5, code(&format!("ss.{}", "0".repeat(40))), "12:00:00"),
    ];
    let rows = rows(&formatted(cases.iter().map(|it| (it.0, it.1.clone()))));
    let cells: Vec<_> = rows.iter().map(|it| it.cells[1].as_str()).collect();
    assert_eq!(cells, cases.map(|it| it.2));

    let date = formatted([(45_020.0, code("dd/mm/yyyy"))]);
    let mac = edited(&date, "<workbookPr ", "<workbookPr date1904=\"1\" ");
    assert_eq!(shown(mac), "id|a 2:<7>|05/04/2027");
}

#[test]
fn survives_any_number_format() {
    let pieces: Vec<_> =
        "0 0000000000 # ? ?/? ???????/??????? /8 . , % ; @ * _ \\ \" [ ] [h] [<1] \
                          [$é-1] E+ e B2 yyyy mmm m d dddd h s .0 AM/PM General é -"
            .split(' ')
            .collect();
    let numbers = [0.0, -0.5, 5e-324, 60.0, 89.000_000_000_2, 2_958_465.0, 9e14 + 0.125, -1e308];
    let mut random = fastrand::Rng::with_seed(1);
    let codes = (0..500).map(|_| {
        (0..random.usize(1..7)).map(|_| pieces[random.usize(..pieces.len())]).collect::<String>()
    });
    let rows = rows(&formatted(codes.flat_map(|it| numbers.map(|number| (number, code(&it))))));
    assert!(rows.iter().all(|it| !it.cells[1].is_empty()));
}

#[test]
fn keeps_the_plain_values_and_the_plain_id() {
    let bytes = workbook(|book| {
        let sheet = sheet(book, &[&["off", "id", "count", "due", "seat"]]);
        sheet.write_with_format(1, 0, 0.15, &code("0%")).unwrap();
        sheet.write_with_format(1, 1, 1234, &code("000,000.00")).unwrap();
        sheet.write_with_format(1, 2, 3, &code("0")).unwrap();
        sheet.write_with_format(1, 3, 46_482.375, &code("dd/mm")).unwrap();
        sheet.write_with_format(1, 4, "A1", &code("\"No. \"@")).unwrap();
    });
    assert_eq!(shown(&bytes), "off|id|count|due|seat 2:15%|<1234>|3|05/04|No. A1");
    // The fields are private to the crate, so only `Debug` shows them.
    let values = r#"values: [(0, "0.15"), (3, "2027-04-05 09:00:00"), (4, "A1")], id_place: 1"#;
    for (bytes, expected) in [
        (&bytes[..], values),
        (b"a,b,id\n15%,,1", "values: [], id_place: 2"),
        (br#"[{"a":1,"id":2}]"#, "values: [], id_place: 1"),
        (b",12345\n,67890", "values: [], id_place: 0"),
    ] {
        let rows = format!("{:?}", rows(bytes));
        assert!(rows.contains(expected), "{rows}");
    }
}

#[test]
fn marks_formulas_with_no_saved_result() {
    let with_formula = |row, column, result: &str| {
        workbook(|book| {
            let sheet = sheet(book, &[&["Sale"], &["id", "a"], &["1", "x"]]);
            sheet.write(row, column, Formula::new("=Z9").set_result(result)).unwrap();
        })
    };
    // rust_xlsxwriter and XlsxWriter save a result of 0, and openpyxl saves an empty value.
    let zero = with_formula(2, 1, "");
    let unsaved = |row, column| edited(&with_formula(row, column, ""), "</f><v>0</v>", "</f><v />");
    let empty_text = edited(&with_formula(2, 1, "y"), "<v>y</v>", "<v></v>");
    for (bytes, expected) in [
        (unsaved(2, 1), "id|a 3:<1>|#NO_RESULT!"),
        (unsaved(2, 2), "id|a|column_3 3:<1>|x|#NO_RESULT!"),
        (edited(&zero, " fullCalcOnLoad=\"1\"", ""), "id|a 3:<1>|0"),
        (zero, "id|a 3:<1>|#NO_RESULT!"),
        (with_formula(2, 1, "5"), "id|a 3:<1>|5"),
        (with_formula(2, 1, "#N/A"), "id|a 3:<1>|#N/A"),
        (empty_text, "id|a 3:<1>"),
        (unsaved(0, 0), "id|a 3:<1>|x"),
        (unsaved(1, 1), "id|column_2 3:<1>|x"),
        (with_formula(0, 0, ""), "id|a 3:<1>|x"),
        (with_formula(0, 0, "#DIV/0!"), "id|a 3:<1>|x"),
        (with_formula(1, 1, "#REF!"), "id|ref 3:<1>|x"),
    ] {
        assert_eq!(shown(bytes), expected);
    }
    assert_begins(&shown(unsaved(2, 0)), "row 3: the id `` is a formula with no saved result");
    assert_eq!(shown("#ДЕЛ/0!\nid,#NV\n1,#Н/Д"), "id|nv 3:<1>|#Н/Д");
}

#[test]
fn reads_a_json_array() {
    for (text, expected) in [
        (r#"[{"id":1,"a":"],\"\\"},{"b":[1,{}],"id":"2"}]"#, r#"id|a|b 1:<1>|],"\ 2:<2>||[1,{}]"#),
        ("\u{feff}[\r\n  {\r\n    \"id\": 1\r\n  },\r\n  {\"id\": 2}\r\n]\r\n", "id 1:<1> 2:<2>"),
        (
            "// [Spring]\n [ 1234567890123456789 , \"@a\" ]",
            "chat_id 1:<1234567890123456789> 2:<@a>",
        ),
        ("[ ]", "the list has no recipients"),
        ("[{\"id\":1},{}]", "row 2: it has no id under `id`; fill it in or delete the row"),
    ] {
        assert_eq!(shown(text), expected, "{text:?}");
    }
    let cyrillic = b"[{\"id\":1,\"a\":\"\xdf\"}]";
    assert_eq!(shown_with(cyrillic, None, Some("windows-1251")), "id|a 1:<1>|Я");
    assert_begins(&shown(cyrillic), "row 1: the text is not UTF-8");
}

#[test]
fn says_where_a_json_array_is_broken() {
    for (text, expected) in [
        ("[1,\r\n {\"я\":1,\r\n  \"id\" 2}]", "line 3, column 8: expected `:`"),
        ("[1, {\"я\" 2}]", "line 1, column 10: expected `:`"),
        ("[1\n 2]", "line 2, column 2: expected `,` or `]`"),
        ("[1,]", "line 1, column 4: expected a whole value"),
        ("[1,2", "line 1, column 5: the list ends before the array is closed"),
        ("[{\"id\":", "line 1, column 8: the list ends before the array is closed"),
        ("[", "line 1, column 2: the list ends before the array is closed"),
        ("[1]\n[2]", "line 2, column 1: there is more after the array"),
        ("[1,\"\\ud800\"]", "line 1, column 4: unexpected end of hex escape"),
    ] {
        let shown = shown(text);
        assert!(shown.ends_with(&format!("the JSON is not valid at {expected}")), "{shown}");
    }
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
