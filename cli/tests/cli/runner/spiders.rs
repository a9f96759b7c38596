//! Spider jobs, with real Scrapy.

use std::{env, fs, os::unix::fs::symlink, path::Path};

use nix::sys::signal::Signal;
use serde_json::{Value, json};
use sluice_testbed::{oldest_python, python, wait_until};

use super::{Job, merged};
use crate::harness::Sandbox;

/// A Scrapy project, and a `bin` with nothing in it but a link to a virtual environment's `scrapy`.
pub fn project() -> Option<Sandbox> {
    Some(project_of(&python()?, include_str!("project/project.py")))
}

pub fn project_of(python: &Path, source: &str) -> Sandbox {
    let (sandbox, scrapy) = (Sandbox::new(), python.with_file_name("scrapy"));
    sandbox.write("scrapy.cfg", "[settings]\ndefault = project\n").write("project.py", source);
    fs::create_dir(sandbox.path("bin")).and_then(|()| symlink(scrapy, sandbox.path("bin/scrapy"))).unwrap();
    sandbox
}

pub fn spider<'a>(sandbox: &'a Sandbox, key: &'a str, fields: Value) -> Job<'a> {
    let spider = merged(json!({"args": {}, "settings": {}, "extraArgs": [], "replicas": 1}), fields);
    let mut job = Job::new(sandbox, key, json!({"work": {"spider": spider}}));
    job.command.env("PATH", env::join_paths([sandbox.path("bin"), "/usr/bin".into(), "/bin".into()]).unwrap());
    job
}

#[test]
fn a_project_runs_unchanged_and_every_item_that_scrapy_exports_is_stored() {
    let Some(sandbox) = project() else { return };
    let books = json!({
        "name": "books", "args": {"shelf": "a b=c"}, "settings": {"COLOUR": "red"}, "extraArgs": ["-a", "extra=1"],
    });
    let mut job = spider(&sandbox, "job", books).start();
    job.ends("finished", "");
    let mut lines = job.lines();
    lines.sort();
    assert!(lines[0].starts_with("not JSON") && lines[0].contains(r"{'bytes': b'\xff'}"), "{lines:?}");
    let expected = [
        r#"{"amount": "1.10"}"#,
        r#"{"day": "2026-01-31", "set": [1], "nested": {"title": "a"}, "lone": "\ud800"}"#,
        r#"{"shelf": "a b=c", "setting": "red", "extra": "1", "piped": true}"#,
        r#"{"title": "KÄSE"}"#,
    ];
    assert_eq!(lines[1..], expected);
    assert!(fs::read_to_string(sandbox.path("own-feed.jl")).unwrap().contains("piped"));
    assert!(job.log().contains("own extension"));

    let record = job.record().unwrap();
    assert_eq!([record.spider.as_str(), &record.canonical_name, &record.args["shelf"]], ["books", "library", "a b=c"]);
    assert_eq!(record.classes[..3], ["project.Books", "project.Base", "scrapy.spiders.Spider"]);
    assert_eq!([&record.stats["item_scraped_count"], &record.stats["finish_reason"]], [&json!(5), &json!("finished")]);
}

#[test]
fn lists_and_maps_in_settings_reach_scrapy_as_written() {
    let Some(sandbox) = project() else { return };
    let settings = json!({"RETRY_HTTP_CODES": [500, 503], "SHOPS": ["a,b", "c"], "MAP": {"k": [1]}, "LAST": "task"});
    let fields = json!({"name": "configured", "settings": settings, "extraArgs": ["-s", "LAST=retry"]});
    let mut job = spider(&sandbox, "job", fields).start();
    job.ends("finished", "");
    assert_eq!(job.lines(), [r#"{"codes": [500, 503], "shops": ["a,b", "c"], "map": {"k": [1]}, "last": "retry"}"#]);
}

#[test]
fn a_spider_that_closes_itself_as_banned_is_not_finished() {
    let Some(sandbox) = project() else { return };
    let mut job = spider(&sandbox, "job", json!({"name": "banned", "canonicalName": "given"})).start();
    job.ends("banned", "");
    assert_eq!(job.record().unwrap().canonical_name, "given");
}

#[test]
fn a_spider_that_gets_sigterm_is_not_finished() {
    let Some(sandbox) = project() else { return };
    let mut job = spider(&sandbox, "job", json!({"name": "endless"})).start();
    wait_until("a batch", || !job.lines().is_empty());
    assert_eq!(job.record().unwrap().classes[0], "project.Endless");
    job.signal(Signal::SIGTERM);
    let (report, record) = (job.ends("shutdown", ""), job.record().unwrap());
    assert!(report.interrupted);
    assert_eq!(
        [&record.stats["item_scraped_count"], &record.stats["finish_reason"]],
        [&json!(report.items), &json!("shutdown")]
    );
}

#[test]
fn a_spider_that_is_killed_after_three_full_batches_has_all_three_stored() {
    let Some(sandbox) = project() else { return };
    let killed = json!({"name": "killed", "settings": {"FEEDS": "{}", "ITEM_PIPELINES": "{}"}});
    let mut job = spider(&sandbox, "job", killed).start();
    job.ends("failed", "killed by SIGKILL");
    assert_eq!(job.lines().len(), 30_000);
}

#[test]
fn a_spider_that_cannot_start_says_why() {
    let Some(sandbox) = project() else { return };
    for (key, fields, message) in [
        ("unknown", json!({"name": "boks"}), "no spider 'boks'; it has: banned, books"),
        ("crashes", json!({"name": "crashes"}), "ValueError: no shelf was given"),
        ("pipeline", json!({"name": "banned", "settings": {"ITEM_PIPELINES": r#"{"gone.P": 1}"#}}), "'gone'"),
    ] {
        spider(&sandbox, key, fields).start().ends("failed", message);
    }
    fs::remove_file(sandbox.path("scrapy.cfg")).unwrap();
    spider(&sandbox, "no-project", json!({"name": "books"})).start().ends("failed", "there is no scrapy.cfg");
}

#[test]
fn a_pipelines_error_at_start_is_named_on_the_oldest_scrapy_and_the_newest() {
    for python in [oldest_python(), python()].into_iter().flatten() {
        let sandbox = project_of(&python, include_str!("project/project.py"));
        let fields = json!({"name": "banned", "settings": {"ITEM_PIPELINES": {"project.Unreachable": 1}}});
        spider(&sandbox, "job", fields).start().ends("failed", "could not start: OSError: the database is down");
    }
}

#[test]
fn a_library_that_is_not_supported_is_refused_by_name() {
    let Some(sandbox) = project() else { return };
    for (module, version, message) in [
        ("scrapy", "2.4.1", "Scrapy 2.4.1 is not supported; install 2.5 or later"),
        ("scrapy", "3.0.0", "Scrapy 3.0.0 is not supported; install a version before 3"),
        ("scrapy_redis", "0.7.1", "scrapy-redis 0.7.1 is not supported; install 0.7.3 or later"),
        ("redis", "3.5.3", "redis-py 3.5.3 is not supported; install 4.2 or later"),
    ] {
        sandbox.write(&format!("{version}/{module}.py"), format!("__version__ = {version:?}"));
        let mut job = spider(&sandbox, version, json!({"name": "plain", "redis": {"url": "redis://unused.invalid"}}));
        job.command.env("PYTHONPATH", sandbox.path(version));
        job.start().ends("failed", message);
    }
}

#[test]
fn a_crawl_command_of_the_projects_own_is_recorded_without_its_helper() {
    let Some(sandbox) = project() else { return };
    sandbox.write("commands/__init__.py", "").write("commands/crawl.py", include_str!("project/crawl_command.py"));
    sandbox.write("project.py", sandbox.read("project.py") + "\nCOMMANDS_MODULE = 'commands'\n");
    let settings = json!({"RETRY_HTTP_CODES": [500], "LAST": "task"});
    let mut job = spider(&sandbox, "twice", json!({"name": "configured", "settings": settings})).start();
    job.ends("finished", "");
    assert_eq!(job.lines(), [r#"{"codes": [500], "shops": [], "map": {}, "last": "task"}"#; 2]);
    assert_eq!(job.record().unwrap().stats["item_scraped_count"], 2);

    let mut job = spider(&sandbox, "all", json!({"name": "all"})).start();
    assert_eq!(job.ends("banned", "").items, 1);
    spider(&sandbox, "nothing", json!({"name": "nothing"})).start().ends("failed", "ended without running 'nothing'");
}

#[test]
fn a_running_spider_tells_the_runner_of_its_responses() {
    let Some(sandbox) = project() else { return };
    let _job = spider(&sandbox, "job", json!({"name": "endless"})).start();
    let responses = || {
        let text = fs::read_to_string(sandbox.files_in("scratch").first()?.join("progress.json")).ok()?;
        serde_json::from_str::<Value>(&text).unwrap()["responses"].as_u64()
    };
    let first = sluice_testbed::wait_for("a count", responses);
    // The launcher stops listening after each response that it notes, and must begin again.
    wait_until("a count that goes on rising", || responses() > Some(first + 2));
}
