//! `spider.redis`, with real scrapy-redis and a real Redis.

use nix::sys::signal::Signal;
use serde_json::{Value, json};
use sluice_testbed::{Redis, RedisOptions, wait_until};

use super::{
    Job, merged,
    spiders::{project, spider},
};
use crate::harness::Sandbox;

const PASSWORD: &str = "open-sesame";

fn replica<'a>(sandbox: &'a Sandbox, key: &'a str, redis: &Redis, name: &str, fields: Value) -> Job<'a> {
    let queue = merged(json!({"startUrls": ["data:,1"], "idleTimeout": "1s"}), fields);
    let mut job = spider(sandbox, key, json!({"name": name, "redis": queue, "settings": {"LOG_LEVEL": "DEBUG"}}));
    job.command.env("REDIS_URL", redis.url()).envs(redis.ca_file().map(|file| ("SSL_CERT_FILE", file)));
    job
}

/// The pages that were fetched, each as often as it was, but for page 3, which repeats while it waits.
fn pages(jobs: &[&Job]) -> Vec<u64> {
    let page = |line: String| serde_json::from_str::<Value>(&line).unwrap()["page"].as_u64().unwrap();
    let mut pages: Vec<_> = jobs.iter().flat_map(|job| job.lines()).map(page).collect();
    pages.sort();
    pages.dedup_by(|a, b| (*a, *b) == (3, 3));
    pages
}

#[test]
fn seeds_from_before_and_after_the_start_are_fetched_though_one_of_three_replicas_closes() {
    let (Some(sandbox), Some(redis)) = (project(), Redis::start()) else { return };
    redis.command(&["RPUSH", "frontier:start_urls", "data:,32"]);
    // Page 3 is never done before `go`, so no replica is idle for long however slowly the others start.
    let start = |key| replica(&sandbox, key, &redis, "frontier", json!({"idleTimeout": "3s"})).start();
    let [mut closing, mut second, mut third] = ["a", "b", "c"].map(start);
    wait_until("three open spiders", || [&closing, &second, &third].iter().all(|job| job.record().is_some()));
    wait_until("page 3", || pages(&[&closing, &second, &third]).contains(&3));

    closing.signal(Signal::SIGTERM);
    closing.ends("shutdown", "");
    redis.command(&["RPUSH", "frontier:start_urls", r#"{"url": "data:,33"}"#]);
    sandbox.write("go", "");
    second.ends("finished", "");
    third.ends("finished", "");
    assert_eq!(pages(&[&closing, &second, &third]), Vec::from_iter(1..=33));

    let keys = redis.command(&["KEYS", "*"]);
    assert!(keys.contains(":dupefilter") && keys.lines().all(|key| key.starts_with("sluice:flow-1:crawl:")), "{keys}");
    assert!(keys.lines().all(|key| redis.command(&["TTL", key]) != "-1"));
}

#[test]
fn a_retry_resumes_and_another_run_starts_fresh() {
    let (Some(sandbox), Some(redis)) = (project(), Redis::start()) else { return };
    let mut first = replica(&sandbox, "first", &redis, "plain", json!({})).start();
    first.wait_to_say("waiting at page 3");
    first.signal(Signal::SIGTERM);
    first.ends("shutdown", "");
    sandbox.write("go", "");

    let mut retry = replica(&sandbox, "retry", &redis, "plain", json!({})).start();
    let mut tomorrow = replica(&sandbox, "tomorrow", &redis, "plain", json!({}));
    let spec = tomorrow.command.get_envs().find(|(name, _)| *name == "SLUICE_JOB").and_then(|(_, spec)| spec).unwrap();
    let spec = spec.to_str().unwrap().replace("flow-1", "flow 2%");
    tomorrow.command.env("SLUICE_JOB", spec);
    let mut tomorrow = tomorrow.start();
    retry.ends("finished", "");
    tomorrow.ends("finished", "");
    assert_eq!([pages(&[&first, &retry]), pages(&[&tomorrow])], [Vec::from_iter(1..32), Vec::from_iter(1..32)]);
}

#[test]
fn a_crawl_over_tls_and_resp3_on_one_connection_rides_out_a_restart_and_shows_no_password() {
    let options = RedisOptions { password: Some(PASSWORD), tls: true };
    let (Some(sandbox), Some(mut redis)) = (project(), Redis::with(options)) else { return };
    let fields = json!({"protocol": 3, "maxConnections": 1, "timeout": "2m"});
    let mut job = replica(&sandbox, "job", &redis, "frontier", fields).start();
    job.wait_to_say("waiting at page 3");
    let clients = redis.command(&["CLIENT", "LIST"]);
    assert!(clients.lines().count() == 2 && clients.contains("resp=3"), "{clients}");

    // Between two commands, since a request that Redis hands out as it dies is lost with the reply.
    redis.command(&["CLIENT", "PAUSE", "600000", "WRITE"]);
    redis.restart();
    sandbox.write("go", "");
    job.ends("finished", "");
    assert_eq!(pages(&[&job]), Vec::from_iter(1..32));
    assert!(!format!("{}{:?}", job.log(), job.record()).contains(PASSWORD));
}

#[test]
fn a_crawl_that_loses_redis_for_longer_than_its_timeout_fails() {
    let (Some(sandbox), Some(mut redis)) = (project(), Redis::start()) else { return };
    let mut job = replica(&sandbox, "job", &redis, "frontier", json!({"timeout": "3s"})).start();
    job.wait_to_say("waiting at page 3");
    redis.kill();
    job.ends("failed", "Redis did not answer");
}

#[test]
fn a_server_that_cannot_be_used_is_named_without_its_password() {
    let options = RedisOptions { password: Some(PASSWORD), tls: false };
    let (Some(sandbox), Some(mut redis)) = (project(), Redis::with(options)) else { return };
    let fails = |redis: &Redis, key, url: String, message: &str| {
        let mut job = replica(&sandbox, key, redis, "frontier", json!({"url": url, "timeout": "1s"})).start();
        let report = job.ends("failed", message);
        assert!(!format!("{}{report:?}", job.output()).contains("sesame"), "{}", job.output());
    };
    fails(&redis, "wrong", redis.url().replace("open", "shut"), "refuses the password");
    fails(&redis, "invalid", redis.url().replace(PASSWORD, "sesame/1"), "percent-encoded");
    fails(&redis, "misread", redis.url().replace(&format!(":{PASSWORD}"), "127.0.0.1:0/sesame"), "percent-encoded");
    redis.kill();
    fails(&redis, "down", redis.url(), &format!("cannot use Redis at {}", redis.address()));
}
