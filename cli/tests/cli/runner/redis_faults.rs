//! A shared crawl fetches every page or fails, whatever Redis does.

use nix::sys::signal::Signal;
use serde_json::{Value, json};
use sluice_testbed::{Redis, RedisRelay, oldest_python, python, wait_until};

use super::{
    Job, merged,
    redis::{pages, replica},
    spiders::{project, project_of, spider},
};
use crate::harness::Sandbox;

fn crawl<'a>(sandbox: &'a Sandbox, key: &'a str, name: &str, url: String, settings: Value) -> Job<'a> {
    let queue = json!({"url": url, "startUrls": ["data:,1"], "idleTimeout": "1s", "timeout": "2m"});
    spider(sandbox, key, json!({"name": name, "redis": queue, "settings": settings}))
}

fn with_item_list() -> Value {
    json!({"ITEM_PIPELINES": {"scrapy_redis.pipelines.RedisPipeline": 1}})
}

#[test]
fn a_full_redis_is_ridden_out_whoever_set_the_parameters_or_the_class() {
    for parameters in [json!({"health_check_interval": 30}), json!({"redis_cls": "project.OwnClient"})] {
        let (Some(sandbox), Some(redis)) = (project(), Redis::start()) else { return };
        let settings = merged(with_item_list(), json!({"REDIS_PARAMS": parameters}));
        let mut job = crawl(&sandbox, "job", "frontier", redis.url(), settings).start();
        job.wait_to_say("waiting at page 3");
        redis.command(&["CONFIG", "SET", "maxmemory", "1"]);
        sandbox.write("go", "");
        wait_until("several tries", || redis.refusals("OOM") > 3);
        redis.command(&["CONFIG", "SET", "maxmemory", "0"]);
        let report = job.ends("finished", "");
        assert_eq!(pages(&[&job]), Vec::from_iter(1..32));
        assert_eq!(redis.command(&["LLEN", "frontier:items"]), report.items.to_string());
    }
}

#[test]
fn a_refusal_that_lasts_fails_the_job_and_its_retry_fetches_the_rest() {
    let cases: [(&[&str], &[&str], _); 2] = [
        (&["CONFIG", "SET", "maxmemory", "1"], &["CONFIG", "SET", "maxmemory", "0"], "Redis is full"),
        (&["ACL", "SETUSER", "default", "-zadd"], &["ACL", "SETUSER", "default", "+zadd"], "Redis denies a right"),
    ];
    for (harm, mend, message) in cases {
        let (Some(sandbox), Some(redis)) = (project(), Redis::start()) else { return };
        let mut first = replica(&sandbox, "first", &redis, "plain", json!({"timeout": "2s"})).start();
        first.wait_to_say("waiting at page 3");
        redis.command(harm);
        first.ends("failed", message);
        redis.command(mend);
        sandbox.write("go", "");
        let mut retry = replica(&sandbox, "retry", &redis, "plain", json!({})).start();
        retry.ends("finished", "");
        let mut pages = pages(&[&first, &retry]);
        pages.dedup();
        assert_eq!(pages, Vec::from_iter(1..32));
    }
}

#[test]
fn an_item_that_redis_refuses_fails_the_job() {
    let (Some(sandbox), Some(redis)) = (project(), Redis::start()) else { return };
    redis.command(&["SET", "plain:items", "not a list"]);
    crawl(&sandbox, "job", "plain", redis.url(), with_item_list()).start().ends("failed", "WRONGTYPE");
}

#[test]
fn a_lost_reply_costs_no_page_and_no_seed() {
    let (Some(sandbox), Some(redis)) = (project(), Redis::start()) else { return };
    let relay = RedisRelay::before(&redis);
    redis.command(&["RPUSH", "frontier:start_urls", "data:,32"]);
    let takes = ["taken-start_urls:2\r\n$4\r\nLPOP", "taken-seeds:2\r\n$4\r\nLPOP"];
    takes.iter().chain(&["SISMEMBER"]).for_each(|text| relay.lose_reply_to(text));
    let mut job = crawl(&sandbox, "job", "frontier", relay.url(), json!({})).start();
    job.wait_to_say("waiting at page 3");
    (0..20).for_each(|_| relay.lose_reply_to("ZPOPMIN"));
    wait_until("the replies to be lost", || relay.has_lost_all());
    sandbox.write("go", "");
    job.ends("finished", "");
    assert_eq!(pages(&[&job]), Vec::from_iter(1..=32));
}

#[test]
fn a_crawl_goes_on_with_the_new_primary_after_a_failover() {
    let (Some(sandbox), Some(old), Some(new)) = (project(), Redis::start(), Redis::start()) else { return };
    new.follow(&old);
    let relay = RedisRelay::before(&old);
    let mut job = crawl(&sandbox, "job", "plain", relay.url(), json!({})).start();
    job.wait_to_say("waiting at page 3");
    old.fail_over();
    relay.move_to(&new);
    sandbox.write("go", "");
    job.ends("finished", "");
    assert_eq!(pages(&[&job]), Vec::from_iter(1..32));
}

#[test]
fn cluster_mode_works_with_the_oldest_libraries_and_the_newest() {
    let Some(nodes) = Redis::cluster() else { return };
    for (python, node) in [oldest_python(), python()].into_iter().flatten().zip(&nodes) {
        let sandbox = project_of(&python, include_str!("project/project.py"));
        sandbox.write("go", "");
        // The key `a` is on the second node, and `b` on the first.
        nodes[1].command(&["RPUSH", "a", "data:,32"]);
        let settings = merged(with_item_list(), json!({"REDIS_START_URLS_KEY": "a", "REDIS_ITEMS_KEY": "b"}));
        let mut job = crawl(&sandbox, "job", "frontier", node.url(), settings).start();
        job.ends("finished", "");
        assert_eq!((pages(&[&job]), nodes[0].command(&["LLEN", "b"]).as_str()), (Vec::from_iter(1..=32), "32"));
        nodes.iter().for_each(|node| drop(node.command(&["FLUSHALL"])));
    }
}

#[test]
fn a_retry_fetches_again_the_pages_whose_items_a_lost_runner_had_not_stored() {
    let (Some(sandbox), Some(redis)) = (project(), Redis::start()) else { return };
    let mut lost = crawl(&sandbox, "lost", "plain", redis.url(), json!({"LOG_ENABLED": false})).start();
    wait_until("a stored page", || !lost.lines().is_empty());
    lost.signal(Signal::SIGSTOP);
    sandbox.write("go", "");
    let seen = redis.command(&["KEYS", "*:dupefilter"]);
    wait_until("the last page", || redis.command(&["SCARD", &seen]) == "30");
    wait_until("an empty queue", || redis.command(&["KEYS", "*:requests"]).is_empty());
    lost.runner.take();
    wait_until("the spider to be killed", || redis.command(&["CLIENT", "LIST"]).lines().count() == 1);
    assert!(pages(&[&lost]).len() < 31);

    let mut retry = crawl(&sandbox, "retry", "plain", redis.url(), json!({})).start();
    retry.ends("finished", "");
    let mut pages = pages(&[&lost, &retry]);
    pages.dedup();
    assert_eq!(pages, Vec::from_iter(1..32));
}
