use std::fs;

use serde_json::{Value, json};

use super::{deliver, items_in, parsed, peer, reasons};
use crate::harness::{Sandbox, manifest};

fn to_parquet(types: Value) -> Value {
    let columns: Vec<_> = types.as_object().unwrap().keys().collect();
    let output = json!({"folder": "out", "format": "parquet", "columns": columns, "types": types});
    json!({"input": {"files": {"folder": "in"}}, "output": output})
}

#[test]
fn pyarrow_duckdb_and_polars_read_every_type_that_is_written() {
    let sandbox = Sandbox::new();
    let mut spec = to_parquet(json!({
        "id": "string", "text": "string", "ok": "bool", "count": "int64", "ratio": "double", "small": "decimal(4,2)",
        "price": "decimal(12,2)", "huge": "decimal(38,6)", "day": "date", "at": "timestamp", "raw": "json",
        "tags": "list<string>", "grid": "list<list<int64>>", "previous.price": "decimal(12,2)",
    }));
    (spec["output"]["headers"], spec["output"]["fileSize"]) = (json!({"id": "Article No"}), json!(2));
    let items = r#"{"id": "007", "text": {"a": [1, "\u00e9"]}, "ok": "True", "count": 9223372036854775807, "ratio": "0.1",
 "small": -5e-2, "price": "19.90", "huge": -12345678901234567890123456789012.345678, "day": "1969-12-31",
 "at": "2026-01-31T09:30:00.123456+01:00", "raw": "x", "tags": ["a", null, "é\ud83d\ude00"],
 "grid": [[1, null], [], null, ["3"]], "previous": {"price": 20}}
{"id": "b", "price": null}
{"id": "c", "ok": false, "count": 12.0, "ratio": 1e300, "at": "2026-01-31 09:30:00", "raw": {}, "tags": [], "grid": "[[4]]"}"#;
    deliver(sandbox.write("sluice-data/in/a.json", items), &spec).exits(0);
    let read_back = items_in(&sandbox, "out").exits(0).stdout;
    assert!(read_back.contains(r#""price":19.90,"huge":-12345678901234567890123456789012.345678,"#), "{read_back}");

    let Some(types) = peer(&sandbox, "read_every_type") else { return };
    let wanted = "VARCHAR|VARCHAR|BOOLEAN|BIGINT|DOUBLE|DECIMAL(4,2)|DECIMAL(12,2)|DECIMAL(38,6)|DATE|\
                  TIMESTAMP WITH TIME ZONE|JSON|VARCHAR[]|BIGINT[][]|DECIMAL(12,2)|";
    assert_eq!(types.replace('\n', "|"), wanted);
}

#[test]
fn an_item_that_does_not_fit_is_set_aside_and_its_id_is_not_remembered() {
    let misfits = [
        ("price", r#""19.999""#, "has too many digits after the point"),
        ("price", "100", "is too large"),
        ("price", r#""19,90""#, "is not a number"),
        ("price", r#""""#, "is not a number"),
        ("price", "1e999999999", "is too large"),
        ("count", "1.5", "is not a whole number"),
        ("count", "9223372036854775808", "is too large"),
        ("count", r#""007""#, "would lose its leading zeros"),
        ("ratio", "9007199254740993", "has more digits than a double holds"),
        ("ratio", "1e-400", "has more digits than a double holds"),
        ("ratio", r#""NaN""#, "is not a number"),
        ("ok", "1", "is neither true nor false"),
        ("day", r#""2026-02-30""#, "is not a date"),
        ("day", r#""2026-01-31T09:30:00""#, "is not a date"),
        ("day", r#""01/02/2026""#, "is not a date"),
        ("at", r#""2026-01-31T09:30:00.0000001Z""#, "is finer than a microsecond"),
        ("at", "20260131", "is not a time"),
        ("text", r#""\ud83d""#, "holds half of a surrogate pair"),
        ("sizes", "7", "is not a list"),
        ("sizes", r#"[1, "L"]"#, r#""L" is not a number"#),
    ];
    let spec = to_parquet(json!({
        "id": "int64", "price": "decimal(4,2)", "count": "int64", "ratio": "double", "ok": "bool", "day": "date",
        "at": "timestamp", "text": "string", "sizes": "list<int64>",
    }));
    let bad: String =
        misfits.iter().map(|(column, value, _)| format!("{{\"id\": 1, \"{column}\": {value}}}\n")).collect();
    let sandbox = Sandbox::new();
    sandbox.write("sluice-data/in/a.jl", bad + r#"{"id": 1, "price": 99.990, "ratio": 0.30000000000000004}"#);
    deliver(&sandbox, &spec).exits(0);
    let (items, mut reasons) = (parsed(items_in(&sandbox, "out")), reasons(&sandbox));
    assert_eq!((items.len(), &items[0]["price"], &items[0]["ratio"]), (1, &json!(99.99), &json!(0.1 + 0.2)));
    for (column, value, why) in misfits {
        let found = reasons.iter().position(|it| it.starts_with(&format!("column \"{column}\"")) && it.contains(why));
        reasons.remove(found.unwrap_or_else(|| panic!("{value} is not among {reasons:#?}")));
    }
    assert_eq!(reasons, [""; 0]);
}

#[test]
fn a_large_batch_has_several_row_groups_and_the_same_bytes_however_its_items_came() {
    let mut spec = to_parquet(json!({"id": "int64", "page": "string"}));
    let lines: Vec<_> =
        (0..90).map(|id| format!("{{\"id\": {id}, \"page\": \"{}\"}}\n", "x".repeat(200_000))).collect();
    let [whole, spilled] = [("256Mi", 90), ("2Mi", 7)].map(|(memory, in_file)| {
        let sandbox = Sandbox::new();
        for (number, lines) in lines.chunks(in_file).enumerate() {
            sandbox.write(&format!("sluice-data/in/{number:02}.jl"), lines.concat());
        }
        spec["maxMemory"] = memory.into();
        deliver(&sandbox, &spec).exits(0);
        sandbox
    });
    let bytes = |sandbox: &Sandbox| fs::read(&sandbox.files_in("sluice-data/out")[0]).unwrap();
    assert!(bytes(&whole) == bytes(&spilled));
    assert!(peer(&whole, "count_row_groups").is_none_or(|printed| printed == "2 90\n"));
}

#[test]
fn what_pyarrow_duckdb_and_polars_write_is_read_and_a_damaged_file_is_set_aside() {
    let sandbox = Sandbox::new();
    let Some(_) = peer(&sandbox, "write_every_type") else { return };
    let full = r#"{"text":"é \"\n","ok":false,"int":-3,"big":18446744073709551615,"single":0.1,"nan":null,"price":-0.50,
        "wide":10000000000000000000000000000000000000,"day":"1969-12-31","clock":"09:30:00.0005",
        "at":"2026-01-31T09:30:00Z","local":"1970-01-01T00:00:01.000000001",
        "offers":[{"shop":"a","sizes":[1,null]},null,{"shop":null,"sizes":[]}],"stock":{"1":["x"],"2":null}}"#;
    let full: String = full.lines().map(str::trim).collect();
    let files = sandbox.files_in("sluice-data/in");
    assert_eq!(files.len(), 8);
    for file in &files {
        let name = file.file_name().unwrap().to_str().unwrap();
        let full =
            if name == "polars.parquet" { full.replace(r#","stock":{"1":["x"],"2":null}"#, "") } else { full.clone() };
        let mut nulls: Value = serde_json::from_str(&full).unwrap();
        nulls.as_object_mut().unwrap().values_mut().for_each(|value| *value = Value::Null);
        let printed = items_in(&sandbox, &format!("in/{name}")).exits(0).stdout;
        assert!(
            printed == format!("{full}\n{nulls}\n").repeat(300),
            "{name}: {}",
            &printed[..printed.floor_char_boundary(900)]
        );
    }

    let other = |name: &str| items_in(&sandbox, &format!("other/{name}.parquet"));
    let more = json!({"key": "00000000-0000-0000-0000-000000000001", "raw": {"a": [1]}, "kind": "b"});
    assert_eq!(parsed(other("more")), [more]);
    assert_eq!(parsed(other("old")), [json!({"at": "1500-01-02T03:04:05", "half": -1.5, "nothing": null})]);
    assert_eq!(other("empty").exits(0).stdout, "");
    other("binary").exits(1).says("the column \"photo\" has the type binary");
    other("interval").exits(1).says("the column \"wait\" has the type interval");
    other("brotli").exits(1).says("compressed with Brotli");
    other("infinity").exits(1).says("\"until\" is out of range");

    let sound = fs::read(sandbox.path("sluice-data/in/pyarrow-zstd.parquet")).unwrap();
    let overwritten = |at: usize| [&sound[..at], &[0xff; 300], &sound[at + 300..]].concat();
    let damaged = [sound[..sound.len() / 2].to_vec(), overwritten(0), overwritten(40), overwritten(sound.len() - 3000)];
    let sandbox = Sandbox::new();
    for (number, bytes) in damaged.iter().enumerate() {
        sandbox.write(&format!("sluice-data/in/{number}.parquet"), bytes);
    }
    sandbox.write("sluice-data/in/sound.parquet", &sound);
    let spec = json!({"input": {"files": {"folder": "in"}}, "dedupe": {"enabled": false}, "output": {"folder": "out"}});
    deliver(&sandbox, &spec).exits(0);
    assert_eq!(parsed(items_in(&sandbox, "out")).len(), 600);
    let reasons = reasons(&sandbox);
    assert!(reasons.len() == 4 && reasons.iter().all(|it| it.contains("Parquet file is damaged")), "{reasons:?}");
}

#[test]
fn the_schema_that_items_prints_takes_every_item() {
    let sandbox = Sandbox::new();
    let items = r#"{"id": "007", "n": 1, "price": 1, "ok": true, "day": "2026-01-31", "at": "2026-01-31", "tags": [], "no": 1}
{"id": "8", "n": null, "price": 1.5, "at": "2026-01-31T09:30:00Z", "tags": ["a"], "no": "x", "a: b": {}, "big": 1e400}"#;
    sandbox.write("sluice-data/in/a.jl", items);
    let printed = sandbox.sluice(&["items", "--storage", "sluice-data", "--folder", "in", "--schema"]).exits(0).stdout;
    let wanted = r#"columns: [id, "n", price, ok, day, at, tags, "no", "a: b", big]
types:
  "n": int64
  price: double
  ok: bool
  day: date
  at: timestamp
  tags: list<string>
  "a: b": json
"#;
    assert_eq!(printed, wanted);
    let pasted: String = printed.lines().map(|line| format!("  {line}\n")).collect();
    let spec = format!("input: {{files: {{folder: in}}}}\noutput:\n  folder: out\n  format: parquet\n{pasted}");
    sandbox.write("a.yaml", manifest("Issuer", "shop", &spec)).sluice(&["run", "a.yaml"]).exits(0);
    assert_eq!(parsed(items_in(&sandbox, "out")).len(), 2);
}

#[test]
fn lint_names_what_is_wrong_with_a_table() {
    let cases = [
        ("format: parquet", "output.columns: is missing"),
        ("format: parquet, columns: [price], types: {prise: double}", "did you mean \"price\""),
        ("format: parquet, columns: [a], types: {a: float}", "output.types.a: \"float\" is no type"),
        ("format: parquet, columns: [a], types: {a: 'decimal(2,3)'}", "is no decimal type"),
        ("format: parquet, columns: [a, b], headers: {a: b}", "two columns would be named \"b\""),
        ("format: csv, columns: [a], types: {a: bool}", "only Parquet has types"),
        ("format: csv, columns: [a], csv: {delimiter: tab}", "output.csv.delimiter"),
        ("csv: {bom: true}", "format is not CSV"),
    ];
    let sandbox = Sandbox::new();
    for (output, says) in cases {
        let spec = format!("input: {{files: {{folder: in}}}}\noutput: {{folder: out, {output}}}");
        let ran = sandbox.write("a.yaml", manifest("Issuer", "shop", &spec)).sluice(&["lint", "a.yaml"]).says(says);
        assert_ne!(ran.code, Some(0), "{output}");
    }
}
