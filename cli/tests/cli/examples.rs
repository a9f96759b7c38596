//! The examples do what their READMEs say, and every manifest in them and in the docs is valid.

use std::{
    fs,
    io::{BufRead, BufReader},
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use serde_json::{Value, json};
use sluice_testbed::{Redis, checkout, python, run, search_path};

use crate::harness::{Background, Ran, Sandbox};

/// Every file under a folder of the checkout, but for what local runs have left.
fn files_under(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let sources = entries.filter(|path| !path.ends_with("sluice-data"));
    sources.flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect()
}

fn copy_of(example: &str) -> Sandbox {
    let (sandbox, folder) = (Sandbox::new(), checkout().join("examples").join(example));
    for file in files_under(&folder) {
        sandbox.write(file.strip_prefix(&folder).unwrap().to_str().unwrap(), fs::read(&file).unwrap());
    }
    sandbox
}

/// The shop's site, and its address.
fn serve_shop(python: &Path) -> (Background, String) {
    serve_shop_on(python, 1)
}

fn serve_shop_on(python: &Path, night: u8) -> (Background, String) {
    let mut server = Command::new(python);
    server
        .arg(checkout().join("examples/shop/server.py"))
        .args(["--port=0", &format!("--night={night}")])
        .stdout(Stdio::piped());
    let mut server = Background::start(&mut server);
    let site = BufReader::new(server.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    (server, site)
}

#[test]
fn the_frontier_ends_by_itself_with_each_product_delivered_once() {
    let (Some(python), Some(redis)) = (python(), Redis::start()) else { return };
    let (sandbox, (_server, site)) = (copy_of("redis"), serve_shop(&python));
    let manifest = fs::read_to_string(sandbox.path("frontier.yaml")).unwrap().replace("http://127.0.0.1:8000", &site);
    let mut command = sandbox.write("frontier.yaml", manifest).command(&["run", "frontier.yaml"]);
    command.env("PATH", search_path()).env("no_proxy", "127.0.0.1").env("REDIS_URL", redis.url());
    Ran::from(command.output().unwrap()).exits(0);
    let lines = run(Command::new("gzip").arg("-dc").args(files_under(&sandbox.path("sluice-data/delivered"))));
    let mut skus: Vec<_> =
        lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()["sku"].take()).collect();
    skus.sort_by_key(Value::to_string);
    assert_eq!(skus, (0..240).map(|number| format!("SKU-{number:04}")).collect::<Vec<_>>());
}

#[test]
fn the_shop_delivers_each_product_once_and_a_second_run_says_why_it_delivers_none() {
    let Some(python) = python() else { return };
    let sandbox = copy_of("shop");
    let (_server, site) = serve_shop(&python);
    let crawl = || {
        let mut command = sandbox.command(&["run", ".", "--param", &format!("site={site}")]);
        Ran::from(command.env("PATH", search_path()).env("no_proxy", "127.0.0.1").output().unwrap()).exits(0)
    };
    let delivered = || {
        let lines = run(Command::new("gzip").arg("-dc").args(files_under(&sandbox.path("sluice-data/delivered"))));
        let mut items: Vec<Value> = lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        items.sort_by_key(|item| item["sku"].to_string());
        items
    };

    crawl().says("swf/shop deliver delivered 240 new items in 3 batches to sluice-data/delivered");
    let items = delivered();
    let skus: Vec<_> = items.iter().map(|item| item["sku"].as_str().unwrap()).collect();
    assert_eq!(skus, (0..240).map(|number| format!("SKU-{number:04}")).collect::<Vec<_>>());
    let (url, categories) = (format!("{site}/product/0"), ["kitchen", "garden"]);
    let first =
        json!({"sku": "SKU-0000", "name": "Bamboo basket, small", "price": 4.95, "categories": categories, "url": url});
    assert_eq!(items[0], first);

    crawl().says("Nothing new was delivered: all 240 items that reached swf/shop dedupe were duplicates");
    assert_eq!(delivered(), items);
}

#[test]
fn two_customers_get_three_nights_of_prices_as_each_has_asked() {
    let Some(python) = python() else { return };
    let sandbox = copy_of("shop");
    sandbox.write("prices.yaml", fs::read(checkout().join("examples/prices/prices.yaml")).unwrap());
    // New, changed and gone for Acme, and those and unchanged for Globex.
    for (night, acme, globex) in
        [(1, [240, 0, 0], [80, 0, 0, 0]), (2, [1, 12, 0], [1, 12, 1, 67]), (3, [0, 12, 2], [0, 12, 0, 68])]
    {
        let ((_server, site), date) = (serve_shop_on(&python, night), format!("2026-01-0{night}"));
        let mut command = sandbox.command(&["run", "prices.yaml", "--at", &date, "--param", &format!("site={site}")]);
        Ran::from(command.env("PATH", search_path()).env("no_proxy", "127.0.0.1").output().unwrap()).exits(0);

        let folder = sandbox.files_in(&format!("sluice-data/acme/{date}")).remove(0);
        let manifest: Value = serde_json::from_str(&sandbox.read(folder.join("_manifest.json"))).unwrap();
        let file = folder.join(manifest["files"][0]["name"].as_str().unwrap());
        let key = file.strip_prefix(sandbox.path("sluice-data")).unwrap().to_str().unwrap();
        let items = sandbox.sluice(&["items", "--folder", key, "--storage", "sluice-data"]);
        let items = items.exits(0).stdout;
        assert_eq!(["new", "changed", "gone"].map(|change| items.matches(&format!(":\"{change}\"")).count()), acme);
        let sheet = sandbox.read(format!("sluice-data/globex/garden-{date}.csv"));
        assert!(sheet.starts_with("\u{feff}Article No;Name;Price;Old price;Status\r\n"), "{sheet}");
        assert_eq!(
            ["new", "changed", "gone", "unchanged"].map(|change| sheet.matches(&format!(";{change}\r")).count()),
            globex
        );
        if night == 3 {
            assert!(sheet.contains("SKU-0001;Bamboo basket, large;41.95;39.95;changed"), "{sheet}");
            assert!(items.contains(r#""price":41.95,"previous_price":39.95"#), "{items}");
        }
    }
}

#[test]
fn the_six_issuers_turn_eight_offers_into_four_products_once() {
    let sandbox = copy_of("issuers");
    sandbox.sluice(&["run", "."]).exits(0).says("sis/delivery delivered 4 new items in 1 batch");
    sandbox.sluice(&["run", "."]).exits(0).says("all 4 items that reached sis/deduplicator were duplicates");
    let [file] = &files_under(&sandbox.path("sluice-data/delivered"))[..] else { panic!("expected one file") };
    let text = fs::read_to_string(file).unwrap();
    let mut rows: Vec<_> = text.lines().collect();
    rows[1..].sort_unstable();
    let products =
        ["J-4,\"Glass jar, 1 l\",6.25,1", "K-1,Copper kettle,44.50,2", "L-7,Brass lamp,120,2", "T-9,Oak tray,18.75,1"];
    assert_eq!(rows, [&["sku,name,price,offers"][..], &products].concat());
}

#[test]
fn the_pipelets_in_python_and_perl_price_the_books() {
    let sandbox = copy_of("pipelets");
    sandbox.sluice(&["pipelet", "describe", "price.py"]).exits(0).says("into (string, required)");
    sandbox.sluice(&["pipelet", "test", "price.py", "books.jl", "--config", "into=€"]).exits(0).says("62.12");
    sandbox.sluice(&["pipelet", "test", "--command", "perl slug.pl", "books.jl"]).exits(0).says("tipping-the-velvet");
    sandbox.write("sluice-data/raw/books.jl", sandbox.read("books.jl"));
    sandbox.sluice(&["run", "issuer.yaml"]).exits(0).says(r#"{"event": "no price", "title": "Soumission"}"#);
    let items = sandbox.lines_in("sluice-data/priced").into_iter().map(|line| serde_json::from_str(&line).unwrap());
    let books: Vec<_> =
        items.map(|item: Value| json!([item["id"], item["price"].as_f64(), item["currency"]])).collect();
    assert_eq!(books, [json!(["a-light-in-the-attic", 62.12, "€"]), json!(["tipping-the-velvet", 18.0, "€"])]);
}

fn holds_our_object(text: &str) -> bool {
    text.lines().any(|line| line.starts_with("apiVersion: sluice.dev/"))
}

#[test]
fn every_manifest_in_the_examples_is_valid() {
    let files = files_under(&checkout().join("examples"));
    let manifests = files.iter().filter(|file| file.extension().is_some_and(|extension| extension == "yaml"));
    let manifests: Vec<_> = manifests.filter(|file| holds_our_object(&fs::read_to_string(file).unwrap())).collect();
    assert!(manifests.len() >= 8, "{manifests:?}");
    for manifest in manifests {
        // A file may be a patch, or name an Issuer in the file beside it.
        let [alone, with_folder] = [manifest, manifest.parent().unwrap()].map(|path| path.to_str().unwrap());
        let sandbox = Sandbox::new();
        if sandbox.sluice(&["lint", alone]).code != Some(0) {
            let ran = sandbox.sluice(&["lint", with_folder]);
            assert!(ran.code == Some(0) || ran.stderr.contains("found no Workflow"), "{}", ran.stderr);
        }
    }
}

#[test]
fn every_manifest_in_the_docs_is_valid() {
    let pages = [files_under(&checkout().join("docs")), files_under(&checkout().join("examples"))].concat();
    let pages = pages.into_iter().chain([checkout().join("README.md")]);
    let (mut linted, mut faults) = (0, String::new());
    for page in pages.filter(|page| page.extension().is_some_and(|extension| extension == "md") && page.exists()) {
        let text = fs::read_to_string(&page).unwrap();
        let blocks = text.split("```yaml\n").skip(1).map(|block| block.split("```").next().unwrap());
        let blocks: Vec<_> = blocks.filter(|block| holds_our_object(block)).collect();
        let lint = |text: &str| Sandbox::new().sluice_with_input(&["lint", "-"], text);
        for block in &blocks {
            linted += 1;
            // A block may name an Issuer in another block of its page.
            let alone = lint(block);
            if alone.code != Some(0) && lint(&blocks.join("---\n")).code != Some(0) {
                faults += &format!("{}:\n{block}{}\n", page.display(), alone.stderr);
            }
        }
    }
    assert!(linted >= 3 && faults.is_empty(), "{linted} manifests\n{faults}");
}
