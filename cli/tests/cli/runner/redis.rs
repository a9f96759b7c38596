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

pub fn replica<'a>(sandbox: &'a Sandbox, key: &'a str, redis: &Redis, name: &str, fields: Value) -> Job<'a> {
    let queue = merged(json!({"startUrls": ["data:,1"], "idleTimeout": "1s"}), fields);
    let mut job = spider(sandbox, key, json!({"name": name, "redis": queue, "settings": {"LOG_LEVEL": "DEBUG"}}));
    job.command.env("REDIS_URL", redis.url()).envs(redis.ca_file().map(|file| ("SSL_CERT_FILE", file)));
    job
}

pub fn with_spec<'a>(mut job: Job<'a>, fields: Value) -> Job<'a> {
    let spec = job.command.get_envs().find(|(name, _)| *name == "SLUICE_JOB").and_then(|(_, spec)| spec).unwrap();
    let spec = merged(serde_json::from_str(spec.to_str().unwrap()).unwrap(), fields);
    job.command.env("SLUICE_JOB", spec.to_string());
    job
}

/// The pages that were fetched, each as often as it was, but for page 3, which repeats while it waits.
pub fn pages(jobs: &[&Job]) -> Vec<u64> {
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
    let start = |(key, part)| {
        let job = replica(&sandbox, key, &redis, "frontier", json!({"idleTimeout": "3s"}));
        with_spec(job, json!({"part": part})).start()
    };
    let [mut closing, mut second, mut third] = [("a", 0), ("b", 1), ("c", 2)].map(start);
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
    let tomorrow = replica(&sandbox, "tomorrow", &redis, "plain", json!({}));
    let mut tomorrow = with_spec(tomorrow, json!({"flowId": "flow 2%"})).start();
    retry.ends("finished", "");
    tomorrow.ends("finished", "");
    assert_eq!([pages(&[&first, &retry]), pages(&[&tomorrow])], [Vec::from_iter(1..32), Vec::from_iter(1..32)]);
}

#[test]
fn start_urls_that_a_stopped_run_left_do_not_reach_the_next() {
    let (Some(sandbox), Some(redis)) = (project(), Redis::start()) else { return };
    // Page 3 keeps the spider from ever being idle, and so from taking a second batch.
    let urls: Vec<_> = [3].into_iter().chain(100..300).map(|page| format!("data:,{page}")).collect();
    let mut first = replica(&sandbox, "first", &redis, "frontier", json!({"startUrls": urls})).start();
    first.wait_to_say("waiting at page 3");
    first.signal(Signal::SIGTERM);
    first.ends("shutdown", "");

    let next = replica(&sandbox, "next", &redis, "frontier", json!({"startUrls": ["data:,32"]}));
    let mut next = with_spec(next, json!({"flowId": "flow-2"})).start();
    next.ends("finished", "");
    assert_eq!(pages(&[&next]), [32]);
}

#[test]
fn a_seed_that_makes_no_request_costs_only_itself() {
    for (name, expected) in [("frontier", &[32, 33][..]), ("plain", &[32])] {
        let (Some(sandbox), Some(redis)) = (project(), Redis::start()) else { return };
        redis.command(&["RPUSH", "frontier:start_urls", "mailto:a", r#"{"url": "data:,1", "n": 1}"#, "data:,33"]);
        let mut job = replica(&sandbox, "job", &redis, name, json!({"startUrls": ["/relative", "data:,32"]})).start();
        job.ends("finished", "");
        assert_eq!(pages(&[&job]), expected);
        assert!(job.log().contains("'/relative' makes no request") && job.log().contains("sluice/seeds_skipped"));
    }
}

#[test]
fn a_retry_fetches_what_a_killed_replica_had_taken() {
    let (Some(sandbox), Some(redis)) = (project(), Redis::start()) else { return };
    sandbox.write("go", "").write("die", "");
    let mut killed = replica(&sandbox, "killed", &redis, "frontier", json!({})).start();
    killed.ends("failed", "SIGKILL");
    std::fs::remove_file(sandbox.path("die")).unwrap();

    let mut retry = replica(&sandbox, "retry", &redis, "frontier", json!({})).start();
    retry.ends("finished", "");
    let mut pages = pages(&[&killed, &retry]);
    pages.dedup();
    assert_eq!(pages, Vec::from_iter(1..32));
    assert_eq!(redis.command(&["KEYS", "*:taken:*"]), "");
}

#[test]
fn a_busy_or_an_idle_crawl_fails_when_redis_loses_its_data_and_a_retry_starts_again() {
    for is_busy in [true, false] {
        let (Some(sandbox), Some(redis)) = (project(), Redis::start()) else { return };
        let fields = json!({"startUrls": if is_busy { vec!["data:,1"] } else { vec![] }, "idleTimeout": "1h"});
        let mut first = replica(&sandbox, "first", &redis, "frontier", fields).start();
        wait_until("an open spider", || !redis.command(&["KEYS", "*:busy"]).is_empty());
        if is_busy {
            first.wait_to_say("waiting at page 3");
        }
        redis.command(&["FLUSHALL"]);
        first.ends("failed", "Redis has lost this run's queue");

        sandbox.write("go", "");
        let mut retry = replica(&sandbox, "retry", &redis, "frontier", json!({})).start();
        retry.ends("finished", "");
        let mut pages = pages(&[&first, &retry]);
        pages.dedup();
        assert!(pages == Vec::from_iter(1..32) && self::pages(&[&retry]).contains(&1), "{pages:?}");
    }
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
