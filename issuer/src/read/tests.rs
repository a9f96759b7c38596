//! The decoders on files as people have them. Parquet is tested against its other writers, with the command line.

use std::io::{self, ErrorKind, Read};

use serde_json::{Value, json};
use sluice_model::issuer::{CsvInput, InputFormat, Reading};

use super::{
    decoder::{Decoder, Opening},
    records::Collector,
};

#[derive(Debug, Default, PartialEq)]
struct Found {
    items: Vec<Value>,
    /// Each as its line, a colon and the reason.
    rejects: Vec<String>,
    damage: Option<String>,
}

/// Waits before each `step` bytes, as a download does.
struct Trickle {
    content: io::Cursor<Vec<u8>>,
    step: usize,
    has_waited: bool,
}

impl Read for Trickle {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.has_waited = !self.has_waited;
        if self.has_waited {
            return Err(ErrorKind::WouldBlock.into());
        }
        let most = buffer.len().min(self.step);
        self.content.read(&mut buffer[..most])
    }
}

fn read_in_steps(name: &str, content: &[u8], reading: &Reading, step: usize, committed: u64) -> Found {
    let content = Box::new(Trickle { content: io::Cursor::new(content.to_vec()), step, has_waited: false });
    let mut decoder = Opening::new(content, name, reading.clone(), std::env::temp_dir().into());
    let (mut collector, mut found) = (Collector::new(committed), Found::default());
    loop {
        let more = decoder.read(step, &mut collector);
        let records = collector.take();
        let mut rejects: Vec<_> = records.rejects.into_iter().map(|reject| (reject.line, reject.reason)).collect();
        for (line, range) in records.ranges {
            match serde_json::from_slice(&records.text[range]) {
                Ok(item @ Value::Object(_)) => found.items.push(item),
                _ => rejects.push((line, "bad".into())),
            }
        }
        rejects.sort();
        found.rejects.extend(rejects.into_iter().map(|(line, reason)| format!("{line}: {reason}")));
        found.damage = found.damage.or(records.damage.map(|(line, cause)| format!("{line}: {cause}")));
        match more {
            Ok(true) => {}
            Ok(false) => return found,
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            Err(error) => return Found { damage: Some(format!("{}: {error}", collector.line)), ..found },
        }
    }
}

#[track_caller]
fn read_as(name: &str, content: impl AsRef<[u8]>, reading: &Reading) -> Found {
    let found = read_in_steps(name, content.as_ref(), reading, 1 << 16, 0);
    for step in [1, 7] {
        assert_eq!(read_in_steps(name, content.as_ref(), reading, step, 0), found, "in steps of {step}");
    }
    found
}

#[track_caller]
fn read(name: &str, content: impl AsRef<[u8]>) -> Found {
    read_as(name, content, &Reading::default())
}

fn with_csv(settings: Value) -> Reading {
    Reading { format: None, csv: Some(serde_json::from_value::<CsvInput>(settings).unwrap()) }
}

fn only(items: Value) -> Found {
    Found { items: serde_json::from_value(items).unwrap(), ..Found::default() }
}

fn utf16(text: &str) -> Vec<u8> {
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}

const CSV: &str = "sku,name,price\n007,\"Größe, \"\"L\"\"\",19.90\nb,\"two\nlines\",\nc, padded ,-1\n";

fn products() -> Found {
    only(json!([
        {"sku": "007", "name": "Größe, \"L\"", "price": "19.90"},
        {"sku": "b", "name": "two\nlines", "price": null},
        {"sku": "c", "name": " padded ", "price": "-1"},
    ]))
}

/// The rows of [`CSV`] with another delimiter and line end.
fn csv_with(delimiter: &str, line_end: &str) -> String {
    let rows = [
        ["sku", "name", "price"],
        ["007", "\"Größe, \"\"L\"\"\"", "19.90"],
        ["b", "\"two\nlines\"", ""],
        ["c", " padded ", "-1"],
    ];
    rows.map(|row| row.join(delimiter) + line_end).concat()
}

#[test]
fn a_csv_as_people_save_it_gives_the_items_of_a_clean_one() {
    let variants: Vec<(&str, Vec<u8>)> = vec![
        ("clean.csv", CSV.into()),
        ("LOUD.CSV.GZ", CSV.trim_end().into()),
        ("excel.csv", format!("\u{feff}{}", csv_with(";", "\r\n")).into()),
        ("mac.csv", csv_with(",", "\r").into()),
        ("python-on-windows.csv", csv_with(",", "\r\r\n").into()),
        ("tabs.tsv", csv_with("\t", "\n").into()),
        ("pipes.csv", csv_with("|", "\n").into()),
        ("unicode-text.csv", utf16(&format!("\u{feff}{}", csv_with("\t", "\r\n")))),
        ("sep.csv", format!("sep=;\r\n{}", csv_with(";", "\r\n")).into()),
        ("trailing.csv", csv_with(",", ",,\n").into()),
        ("trailing-space.csv", csv_with(",", " \n").into()),
        ("blank.csv", format!("\n;;\n{};;\n \n", csv_with(";", "\n\n")).into()),
        ("spaced-names.csv", CSV.replace("sku,name,", " sku ,name ,").into()),
        ("short-row.csv", CSV.replace("lines\",", "lines\"").into()),
        ("appended.csv", CSV.replace("\nb,", "\n\u{feff}sku,name,price\nb,").into()),
    ];
    for (name, content) in variants {
        assert_eq!(read(name, content), products(), "{name}");
    }
    let typed = only(json!([{"a": "1", "b": "x \"y\""}, {"a": "2", "b": "z"}]));
    assert_eq!(read("typed.csv", "a, b\n1, \"x \"\"y\"\"\"\n2, z\n"), typed);
}

#[test]
fn the_delimiter_is_not_taken_from_the_values() {
    let cases = [
        ("sku;price\na;1,5\nb;2,5\n", json!([{"sku": "a", "price": "1,5"}, {"sku": "b", "price": "2,5"}])),
        ("url\nhttp://a/;x\nhttp://b/;y\n", json!([{"url": "http://a/;x"}, {"url": "http://b/;y"}])),
        ("tags\na|b\nc|d\n", json!([{"tags": "a|b"}, {"tags": "c|d"}])),
        ("Product URL\n\nhttp://a/\nhttp://b/\n", json!([{"Product URL": "http://a/"}, {"Product URL": "http://b/"}])),
        ("a,b;c\n1,2\n", json!([{"a": "1", "b;c": "2"}])),
        ("a,b\n", json!([])),
        ("\n", json!([])),
    ];
    for (text, items) in cases {
        assert_eq!(read("x.csv", text), only(items), "{text}");
    }
}

#[test]
fn a_csv_that_cannot_be_read_as_it_is_names_the_setting_that_reads_it() {
    let latin = encoding_rs::WINDOWS_1252.encode(CSV).0.into_owned();
    let cases: [(Vec<u8>, &str, Value); 7] = [
        (format!("Price list\n\n{CSV}").into(), "csv.skipRows to 2", json!({"skipRows": 2})),
        (format!("Price list,,\n,,\n{CSV}").into(), "csv.skipRows to 2", json!({"skipRows": 2})),
        (format!("Prices\n{}", csv_with(";", "\n")).into(), "csv.skipRows to 1", json!({"skipRows": 1})),
        (format!("Exported,today\nRows,3\n\n{CSV}").into(), "csv.skipRows to 3", json!({"skipRows": 3})),
        (format!("Article,,Money\n{CSV}").into(), "csv.skipRows to 1", json!({"skipRows": 1})),
        (latin, "2: it is not UTF-8; save the file as CSV UTF-8, or set csv.encoding", json!({"encoding": "latin1"})),
        (utf16(CSV), "csv.encoding, such as utf-16le", json!({"encoding": "utf-16le"})),
    ];
    for (content, says, settings) in cases {
        let found = read("x.csv", &content);
        assert!(found.items.is_empty() && found.damage.as_ref().is_some_and(|it| it.contains(says)), "{found:?}");
        assert_eq!(read_as("x.csv", &content, &with_csv(settings)), products(), "{says}");
    }
    assert_eq!(read_as("x.csv", format!("\u{feff}{CSV}"), &with_csv(json!({"encoding": "latin1"}))), products());
}

#[test]
fn a_file_that_would_be_misread_is_refused_with_the_cause() {
    let as_csv = Reading { format: Some(InputFormat::Csv), csv: None };
    let cases = [
        ("a,b,a\n1,2,3\n", Reading::default(), "two columns are named \"a\""),
        ("Our pages\n\nurl\nhttp://a/\n", Reading::default(), "may be a title"),
        ("Our pages\nurl\nhttp://a/\n", Reading::default(), "may be a title"),
        ("# Exported: today\n# By: us\nurl\nhttp://a/\n", Reading::default(), "csv.skipRows to 2"),
        ("https://a/\nhttps://b/\n", Reading::default(), "add a first line that names the columns"),
        ("PK\x03\x04....", Reading::default(), "save it as CSV UTF-8"),
        ("{\"a\": 1}\n", as_csv, "it is json, but format is csv"),
        ("a,b\n1,2\n", with_csv(json!({"delimiter": ";"})), "separated by ','"),
        ("a,b\n1,2\n", with_csv(json!({"skipRows": 5})), "leaves no header"),
        ("a,b\n1,\"x\n2,y\n", Reading::default(), "2: a quote in this row is not closed"),
        ("a,b\n1,\"x\n2,y\n3,\"z\"\n", Reading::default(), "2: a quote in this row is not closed"),
    ];
    for (text, reading, says) in cases {
        let found = read_as("x.csv", text, &reading);
        assert!(found.items.is_empty() && found.damage.as_ref().is_some_and(|it| it.contains(says)), "{found:?}");
    }
    assert_eq!(read("json-in-disguise.csv", "{\"a\": 1}\n"), only(json!([{"a": 1}])));
}

#[test]
fn a_bad_row_is_rejected_with_its_line_and_a_restart_counts_it() {
    let text = "a,b\r\n\"1\r\n\",x\r\n2,x,y\r\n\r\n\"3\" in,x\r\n4,5\" disk\r\n'=1+1,'tis\r\n";
    let found = read("x.csv", text);
    let items = json!([{"a": "1\r\n", "b": "x"}, {"a": "4", "b": "5\" disk"}, {"a": "=1+1", "b": "'tis"}]);
    assert_eq!((&found.items, &found.damage), (&only(items).items, &None));
    assert!(found.rejects[0].starts_with("4: the row has too many cells"), "{found:?}");
    assert!(found.rejects[1].starts_with("6: text follows the closing quote"), "{found:?}");
    let resumed = read_in_steps("x.csv", text.as_bytes(), &Reading::default(), 9, 2);
    assert_eq!((&resumed.items[..], &resumed.rejects[..]), (&found.items[1..], &found.rejects[1..]));
}

#[test]
fn a_row_in_another_encoding_far_into_a_file_keeps_the_file() {
    let rows = format!("\"{}\r\n\",é\r\n", "x".repeat(9000)).repeat(130);
    let content = [b"a,b\r\n", rows.as_bytes(), b"1,caf\xe9\r\n2,y\r\n"].concat();
    let found = read_in_steps("x.csv", &content, &Reading::default(), 4099, 0);
    assert_eq!((found.items.len(), found.rejects.len()), (131, 1));
    assert!(found.damage.unwrap().starts_with("262: a record is not UTF-8"));
}

#[test]
fn objects_on_many_lines_are_one_item_each() {
    let items =
        json!([{"id": 1, "parts": [{"id": "x"}, {"id": "y"}], "note": "} \" {"}, {}, {"id": 2, "m": {"id": "z"}}]);
    let pretty: Vec<_> = items.as_array().unwrap().iter().map(|item| format!("{item:#}")).collect();
    let flat = pretty.join("\n").lines().map(str::trim).collect::<Vec<_>>().join("\n");
    let mixed = format!("{}\n{{}}\n{}", items[0], pretty[2]);
    for text in [
        pretty.join("\n"),
        pretty.join("\n\n").replace('\n', "\r\n"),
        pretty.concat().replace("}{}", "}\n{}\n"),
        flat,
        mixed,
    ] {
        assert_eq!(read("x.jl", &text), only(items.clone()), "{text}");
    }
    for text in [
        "{\"type\": \"list\",\n \"parts\": [\n  {\"id\": 1},\n  {\"id\": 2}\n]}",
        "{\"parts\": [\n{\"id\": 1}\n]}\n",
        "{\"parts\": [\n{\"id\": 1}\n,\n{\"id\": 2}\n]}\n",
        "{\"m\": {\"k\": 1}\n, \"part\":\n{\"id\": 1}\n}",
    ] {
        assert_eq!(read("x.json", text), only(json!([serde_json::from_str::<Value>(text).unwrap()])), "{text}");
    }
}

#[test]
fn a_damaged_object_on_many_lines_never_gives_one_that_is_nested_in_it() {
    let indented =
        "{\"type\": \"list\",\n \"parts\": [\n  {\"id\": 1},\n  {\"id\": 2}\n ],\n \"last\":\n  {\"id\": 3}\n}\n";
    let flat = "{\"parts\": [\n{\"id\": 1},\n{\"id\": 2}\n]}\n";
    for whole in [indented, flat] {
        let cut_short = (1..whole.len()).map(|end| whole[..end].to_owned());
        let lacking_one = (0..whole.len()).map(|at| [&whole[..at], &whole[at + 1..]].concat());
        for text in cut_short.chain(lacking_one).chain([format!("var shops = {whole}")]) {
            let found = read("x.json", &text);
            assert!(found.items.iter().all(|item| item.get("id").is_none()), "{text}\n{found:?}");
        }
    }
}

#[test]
fn a_line_that_is_cut_short_anywhere_spoils_no_other() {
    let line = r#"{"id": 0, "parts": [{"id": "x"}, 2], "m": {"k": true}}"#;
    for (cut, at) in (1..line.len()).flat_map(|end| (0..4).map(move |at| (&line[..end], at))) {
        let mut lines = vec![r#"{"id": 1}"#, r#"{"id": 2}"#, r#"{"id": 3}"#];
        lines.insert(at, cut);
        let wanted =
            Found { rejects: vec![format!("{}: bad", at + 1)], ..only(json!([{"id": 1}, {"id": 2}, {"id": 3}])) };
        assert_eq!(read("x.jl", lines.join("\n")), wanted, "{lines:?}");
    }
}

#[test]
fn zstd_with_the_longest_window_is_read() {
    let text = b"{\"id\": 1}\n";
    // The magic number, no flags, a window of 2 GiB, and one last raw block.
    let frame = [&[0x28, 0xb5, 0x2f, 0xfd, 0, (31 - 10) << 3, (text.len() << 3 | 1) as u8, 0, 0], &text[..]].concat();
    let (content, _) = super::inflate::open(frame.into(), false).unwrap();
    assert_eq!(io::read_to_string(content).unwrap().as_bytes(), text);
}

#[test]
fn a_second_header_with_other_columns_is_damage() {
    for second in ["price,sku,name", "sku,price", "sku,colour,name,price"] {
        let found = read("a.csv", format!("sku,name,price\nA,Hat,10\n{second}\nB,12\n"));
        assert!(
            found.items.len() == 1 && found.damage.unwrap().starts_with("3: this row is another header"),
            "{second}"
        );
    }
}

#[test]
fn semicolons_win_over_as_many_commas() {
    assert_eq!(
        read("a.csv", "name;price (net, EUR)\nTea;1,50\n").items,
        [json!({"name": "Tea", "price (net, EUR)": "1,50"})]
    );
}
