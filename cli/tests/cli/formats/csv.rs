use std::fs;

use serde_json::{Value, json};

use super::{deliver, items_in, parsed, peer};
use crate::harness::Sandbox;

fn awkward_items() -> Vec<Value> {
    let values =
        ["007", " spaced ", "a,b;c\td", "say \"hi\"", "two\r\nlines\n", "=1+1", "+1555", "-2.5", "'tis", "é😀"];
    let values = values.map(Value::from).into_iter().chain([Value::Null]);
    values.enumerate().map(|(id, value)| json!({"id": id.to_string(), "value": value})).collect()
}

fn from_files(files: Value, output: Value) -> Value {
    let mut spec = json!({"input": {"files": files}, "output": output});
    (spec["input"]["files"]["folder"], spec["output"]["folder"]) = (json!("in"), json!("out"));
    spec["output"]["stamp"] = json!([]);
    spec
}

#[test]
fn scrapys_export_and_each_dialect_of_ours_are_read_back_whole() {
    let dialects =
        [("csv", json!({})), ("csv", json!({"delimiter": ";", "bom": true})), ("csv.gz", json!({"delimiter": "\t"}))];
    let source = Sandbox::new();
    let Some(_) = peer(source.write("items.json", json!(awkward_items()).to_string()), "export_with_scrapy") else {
        return;
    };
    for (format, csv) in dialects {
        let sandbox = Sandbox::new();
        sandbox.write("sluice-data/in/export.csv", source.read("sluice-data/in/export.csv"));
        deliver(&sandbox, &from_files(json!({}), json!({"format": format, "columns": ["id", "value"], "csv": csv})))
            .exits(0);
        assert_eq!(parsed(items_in(&sandbox, "out")), awkward_items(), "{csv}");
    }
}

#[test]
fn headers_and_the_dialect_shape_the_file_and_a_column_that_no_item_had_is_a_warning() {
    let sandbox = Sandbox::new();
    sandbox.write("sluice-data/in/a.jl", "{\"id\": \"a;b\", \"note\": null}\n{\"id\": 2, \"price\": 1.50}\n");
    let output = json!({
        "format": "csv", "columns": ["id", "price", "prise", "note"], "headers": {"id": "Article No", "price": "=€"},
        "csv": {"delimiter": ";", "bom": true},
    });
    deliver(&sandbox, &from_files(json!({}), output)).exits(0).says("no item had \"prise\";");
    let written = sandbox.read(&sandbox.files_in("sluice-data/out")[0]);
    assert_eq!(written, "\u{feff}Article No;'=€;prise;note\r\n\"a;b\";;;\r\n2;1.50;;\r\n");
    assert!(sandbox.saved("workflows/shop")["status"].to_string().contains("prise"));
}

#[test]
fn with_a_format_a_run_that_could_read_nothing_fails_and_the_file_stays() {
    let sandbox = Sandbox::new();
    sandbox.write("sluice-data/in/list.txt", b"Our list\n\nid;name\n1;caf\xe9\n2;tea\n");
    let run = |csv: Value| deliver(&sandbox, &from_files(json!({"format": "csv", "csv": csv}), json!({})));
    run(json!({})).exits(1).says("in/list.txt line 4").says("csv.encoding");
    run(json!({"encoding": "windows-1252"})).exits(1).says("csv.skipRows to 2");
    assert_eq!((sandbox.files_in("sluice-data/in").len(), sandbox.files_in("sluice-data/rejected").len()), (1, 0));
    run(json!({"encoding": "windows-1252", "skipRows": 2})).exits(0);
    assert_eq!(
        parsed(items_in(&sandbox, "out")),
        [json!({"id": "1", "name": "café"}), json!({"id": "2", "name": "tea"})]
    );
}

#[test]
fn rejects_of_a_csv_are_replayed_although_they_are_json() {
    let sandbox = Sandbox::new();
    sandbox.write("sluice-data/in/a", "id,size\n1,40\n2,L\n");
    let run = |kind: &str| {
        let output = json!({"format": "parquet", "columns": ["id", "size"], "types": {"size": kind}});
        deliver(&sandbox, &from_files(json!({"format": "csv"}), output)).exits(0)
    };
    run("int64");
    sandbox.sluice(&["rejects", "replay", "shop", "--storage", "sluice-data"]).exits(0);
    run("string");
    assert_eq!(parsed(items_in(&sandbox, "out")), [json!({"id": "1", "size": 40}), json!({"id": "2", "size": "L"})]);
}

#[test]
fn also_load_reads_csv_and_parquet_in_another_storage() {
    let sandbox = Sandbox::new();
    let output =
        json!({"format": "parquet", "columns": ["id"], "types": {"id": "int64"}, "storage": {"url": "customer"}});
    deliver(sandbox.write("sluice-data/in/a.jl", "{\"id\": 1}\n"), &from_files(json!({}), output)).exits(0);
    sandbox.write("customer/out/old.csv", "Article No;name\n2;b\n'+3;c\n").write("customer/out/cut.parquet", "PAR1");
    fs::remove_dir_all(sandbox.path("sluice-data")).unwrap();

    let mut spec = from_files(json!({}), json!({}));
    spec["dedupe"] =
        json!({"alsoLoad": [{"folder": "out", "storage": {"url": "customer"}, "idFields": ["id", "Article No"]}]});
    deliver(sandbox.write("sluice-data/in/b.csv", "id\n1\n2\n+3\n4\n"), &spec).exits(0).says("cut.parquet line 1");
    assert_eq!(parsed(items_in(&sandbox, "out")), [json!({"id": "4"})]);
}
