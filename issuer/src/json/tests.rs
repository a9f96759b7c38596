//! The scanner against serde_json, on generated and damaged JSON.

use fastrand::Rng;
use serde_json::{Map, Value, json};

use super::*;

fn string(rng: &mut Rng) -> String {
    let alphabet = ['a', 'b', 'N', ' ', '!', '#', '"', '\\', '/', '\n', '\u{1}', '\u{7f}', 'é', '茶', '😀', '}', ','];
    (0..rng.usize(..20)).filter_map(|_| rng.choice(alphabet)).collect()
}

fn object(rng: &mut Rng, depth: u32) -> Map<String, Value> {
    (0..rng.usize(..5)).map(|_| (string(rng), value(rng, depth))).collect()
}

fn value(rng: &mut Rng, depth: u32) -> Value {
    match rng.u8(..if depth == 0 { 5 } else { 7 }) {
        0 => Value::Null,
        1 => rng.bool().into(),
        2 => rng.i64(-1000..1000).into(),
        3 => json!((rng.f64() - 0.5) * 10_f64.powi(rng.i32(-30..30))),
        4 => string(rng).into(),
        5 => (0..rng.usize(..4)).map(|_| value(rng, depth - 1)).collect(),
        _ => object(rng, depth - 1).into(),
    }
}

/// Compact or indented, and in UTF-8 or with Python's escapes.
fn spell(rng: &mut Rng, item: &Map<String, Value>) -> Vec<u8> {
    let text = if rng.bool() { serde_json::to_string(item) } else { serde_json::to_string_pretty(item) }.unwrap();
    if rng.bool() {
        return text.into_bytes();
    }
    let unit = |unit: u16| if unit < 128 { char::from(unit as u8).to_string() } else { format!("\\u{unit:04x}") };
    text.encode_utf16().map(unit).collect::<String>().into_bytes()
}

fn parse(text: &[u8]) -> Value {
    serde_json::from_slice(text).unwrap()
}

fn tidied(text: &[u8]) -> Vec<u8> {
    let mut out = Vec::new();
    tidy(text, &mut out);
    out
}

#[test]
fn the_scanner_finds_the_fields_that_serde_json_finds() {
    for seed in 0..2000 {
        let rng = &mut Rng::with_seed(seed);
        let fields = object(rng, 3);
        let (text, mut found) = (spell(rng, &fields), Vec::new());
        assert_eq!(scan(&text, &mut found), Ok(text.contains(&b'\n')), "seed {seed}");
        let item = Item { text: &text, members: &found };
        assert!(item.fields().eq(members(&text)), "seed {seed}");
        assert_eq!(found.len(), fields.len());
        for (name, wanted) in &fields {
            let value = item.get(name).unwrap();
            assert_eq!((&parse(value), field(&text, name)), (wanted, Some(value)), "seed {seed}");
            assert_eq!(elements(value).map(parse).collect::<Vec<_>>(), wanted.as_array().cloned().unwrap_or_default());
            let mut identity = Vec::new();
            push_identity(&mut identity, value);
            assert_eq!(identity, wanted.as_str().map_or_else(|| wanted.to_string(), str::to_owned).into_bytes());
        }
        assert!(!tidied(&text).contains(&b'\n'));
        assert_eq!(parse(&tidied(&text)), Value::Object(fields));
    }
}

#[test]
fn the_scanner_refuses_the_damage_that_serde_json_refuses() {
    let mut refused = 0;
    for seed in 0..20_000 {
        let rng = &mut Rng::with_seed(seed);
        let fields = object(rng, 2);
        let mut text = spell(rng, &fields);
        for _ in 0..rng.usize(1..3) {
            let at = rng.usize(..text.len());
            let byte = if rng.bool() { rng.u8(..) } else { *rng.choice(b"{}[]\",:\\ue.-+01 \t").unwrap() };
            match rng.u8(..4) {
                0 => text[at] = byte,
                1 => text.insert(at, byte),
                2 if text.len() > 1 => drop(text.remove(at)),
                _ => text.truncate(at + 1),
            }
        }
        let text = text.trim_ascii();
        // Skipping, unlike parsing, takes lone surrogates and huge exponents, as the scanner must.
        let valid = std::str::from_utf8(text)
            .is_ok_and(|text| text.starts_with('{') && serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok());
        assert_eq!(scan(text, &mut Vec::new()).is_ok(), valid, "seed {seed}: {}", String::from_utf8_lossy(text));
        refused += usize::from(!valid);
    }
    assert!((5000..19_000).contains(&refused), "both verdicts must be common, but {refused} were refused");
}

#[test]
fn edits_give_what_editing_a_tree_gives() {
    for seed in 0..2000 {
        let rng = &mut Rng::with_seed(seed);
        let mut fields = object(rng, 2);
        let (text, mut found) = (spell(rng, &fields), Vec::new());
        scan(&text, &mut found).unwrap();
        let names: Vec<_> = fields.keys().cloned().chain(["new".into()]).filter(|_| rng.bool()).collect();
        let edits: Vec<Edit> = names.iter().map(|name| (name.as_str(), rng.bool().then_some(&b"7"[..]))).collect();
        for (name, value) in &edits {
            match value {
                Some(_) => fields.insert((*name).into(), 7.into()),
                None => fields.shift_remove(*name),
            };
        }
        let mut out = Vec::new();
        Item { text: &text, members: &found }.write_edited(&edits, &mut out);
        assert_eq!(parse(&out).to_string(), Value::Object(fields).to_string(), "seed {seed}");
    }
}

#[test]
fn a_repeated_key_reads_as_its_last_value_and_is_written_once() {
    let (text, mut found, mut out) = (br#"{"id":1,"a":2,"\u0069d":3}"#, Vec::new(), Vec::new());
    scan(text, &mut found).unwrap();
    let item = Item { text, members: &found };
    assert_eq!(item.get("id").unwrap(), b"3");
    item.write_edited(&[("id", Some(b"4"))], &mut out);
    assert_eq!(out, br#"{"a":2,"\u0069d":4}"#);
}

#[test]
fn pythons_non_finite_numbers_become_null_outside_strings() {
    let text = br#"{"a": NaN, "b": [-Infinity, Infinity], "NaN": "\"NaN"}"#;
    assert_eq!(scan(text, &mut Vec::new()), Ok(true));
    assert_eq!(tidied(text), br#"{"a": null, "b": [null, null], "NaN": "\"NaN"}"#);
}

#[test]
fn nesting_is_taken_up_to_the_limit_and_no_further() {
    let nested = |depth| format!("{{\"a\":{}{}}}", "[".repeat(depth - 1), "]".repeat(depth - 1));
    assert_eq!(scan(nested(MAX_DEPTH).as_bytes(), &mut Vec::new()), Ok(false));
    assert_eq!(scan(nested(MAX_DEPTH + 1).as_bytes(), &mut Vec::new()), Err(Fault::TooDeep));
    assert_eq!(scan(nested(1_000_000).as_bytes(), &mut Vec::new()), Err(Fault::TooDeep));
}

#[test]
fn lone_surrogates_stay_apart() {
    assert_eq!(*unescape(br#""\ud83d\ude00""#), *"😀".as_bytes());
    assert_eq!(*unescape(br#""\ud83dx\ude00""#), *b"\xed\xa0\xbdx\xed\xb8\x80");
}
