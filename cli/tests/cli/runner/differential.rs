//! One varied project, under `scrapy crawl` and under Sluice.

use std::{collections::BTreeMap, fs, net::Ipv4Addr, path::Path, process::Command};

use serde_json::{Value, json};
use sluice_testbed::{Site, oldest_python, python, run};

use super::spiders::{project_of, spider};
use crate::harness::Sandbox;

fn shop() -> Sandbox {
    let page = |name: &str, price: &str, links: &[&str]| {
        let links: String = links.iter().map(|link| format!("<a href='/{link}'></a>")).collect();
        format!("<meta charset=utf-8><h1>{name}</h1><b>{price}</b>{links}")
    };
    let site = Sandbox::new();
    site.write("index.html", page("Shop", "", &["lamp.html", "cheese", "gone.html", "private.html", "broken.html"]))
        .write("lamp.html", page("Lamp", "19.90", &["free.html", "lamp.html"]))
        .write("cheese/index.html", page("Käse", "4", &["lamp.html"]))
        .write("broken.html", page("Broken", "1", &[]))
        .write("free.html", page("Air", "", &["deep.html"]))
        .write("deep.html", page("Deep", "2", &["too-deep.html"]));
    site
}

/// What the project wrote, by name. The lines of a file are sorted, since pages may come in any order.
fn files(sandbox: &Sandbox) -> BTreeMap<String, Vec<String>> {
    let entry = |path: &Path| {
        let mut lines: Vec<_> = sandbox.read(path).lines().map(str::to_owned).collect();
        lines.sort();
        (path.file_name().unwrap().to_string_lossy().into_owned(), lines)
    };
    let mut files: BTreeMap<_, _> = sandbox.files_in("out").iter().map(|path| entry(path)).collect();
    let cached =
        sandbox.files_in(".scrapy/httpcache/shop").into_iter().flat_map(|folder| fs::read_dir(folder).unwrap());
    let mut cached: Vec<_> = cached.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    cached.sort();
    files.insert("the HTTP cache".into(), cached);
    files
}

fn without_times(mut stats: Value) -> Value {
    stats.as_object_mut().unwrap().retain(|name, _| !name.contains("time") && !name.ends_with("per_minute"));
    stats
}

fn compare(python: &Path) {
    let pages = shop();
    let Some(site) = Site::serve(&pages.path(""), Ipv4Addr::LOCALHOST.into()) else { return };
    let url = format!("http://{}/", site.address());
    let [plain, ours] = [(); 2].map(|()| project_of(python, include_str!("project/varied.py")));

    let fields = json!({"name": "shop", "args": {"shelf": "a b", "site": url}, "settings": {"CURRENCY": "CHF"}});
    let mut job = spider(&ours, "job", fields);
    job.command.env("no_proxy", "*");
    let mut job = job.start();
    let words = ["crawl", "shop", "-a", "shelf=a b", "-a", &format!("site={url}"), "-s", "CURRENCY=CHF"];
    run(Command::new(plain.path("bin/scrapy")).args(words).current_dir(plain.path("")).env("no_proxy", "*"));
    let stats = without_times(serde_json::from_str(&plain.read("stats.json")).unwrap());
    let expected = files(&plain);
    // So that two crawls which both did nothing cannot pass.
    assert_eq!([&stats["finish_reason"], &stats["item_scraped_count"]], [&json!("sold_out"), &json!(11)], "{stats}");
    assert_eq!((&expected["audit.log"], expected["rates.jl"].len()), (&vec!["shop Air has no price".to_owned()], 1));

    job.ends("sold_out", "");
    let mut items = job.lines();
    items.sort();
    assert_eq!(items, expected["shop.jl"]);
    assert_eq!(without_times(job.record().unwrap().stats.into()), stats);
    let written = files(&ours);
    assert_eq!(Vec::from_iter(written.keys()), Vec::from_iter(expected.keys()));
    written.iter().for_each(|(name, lines)| assert_eq!(lines, &expected[name], "{name}"));
}

#[test]
fn the_oldest_scrapy_does_under_sluice_what_it_does_without() {
    oldest_python().iter().for_each(|python| compare(python));
}

#[test]
fn the_newest_scrapy_does_under_sluice_what_it_does_without() {
    python().iter().for_each(|python| compare(python));
}
