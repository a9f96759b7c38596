//! With `spider.redis`, a project's own settings and Scrapy's own behaviour stay as they are.

use serde_json::{Value, json};
use sluice_testbed::{Redis, oldest_python, python};

use super::{
    Job, merged,
    redis::{pages, with_spec},
    spiders::{project, project_of, spider},
};
use crate::harness::Sandbox;

const PROJECT: &str = include_str!("project/project.py");

fn crawl<'a>(sandbox: &'a Sandbox, key: &'a str, name: &str, queue: Value, settings: Value) -> Job<'a> {
    let queue = merged(json!({"startUrls": ["data:,1"], "idleTimeout": "200ms"}), queue);
    spider(sandbox, key, json!({"name": name, "redis": queue, "settings": settings}))
}

fn only_item(job: &Job) -> Value {
    let [line] = &job.lines()[..] else { panic!("{:?}\n{}", job.lines(), job.output()) };
    serde_json::from_str(line).unwrap()
}

#[test]
fn the_projects_parameters_hold_unless_the_task_sets_them() {
    let (Some(python), Some(redis)) = (python(), Redis::start()) else { return };
    let parameters = "{'max_connections': 8, 'protocol': 3, 'retry': redis.retry.Retry(redis.backoff.NoBackoff(), 7), \
         'socket_timeout': 9, 'client_name': 'shop', 'host': 'unused.invalid', 'ssl': False, 'ssl_cert_reqs': None, \
         'retry_on_error': [redis.BusyLoadingError], 'single_connection_client': True}";
    let sandbox = project_of(&python, &format!("{PROJECT}\nREDIS_PARAMS = {parameters}"));
    let url = format!("{}?db=1", redis.url());
    for (key, queue, [connections, protocol, timeout]) in [
        ("own", json!({"url": url}), [8, 3, 9]),
        ("task", json!({"url": url, "maxConnections": 20, "protocol": 2, "timeout": "1m"}), [20, 2, 60]),
    ] {
        let mut job = with_spec(crawl(&sandbox, key, "connected", queue, json!({})), json!({"flowId": key})).start();
        job.ends("finished", "");
        let seen = json!({"connections": connections, "protocol": protocol, "timeout": timeout, "retries": 7});
        assert_eq!(only_item(&job), merged(seen, json!({"name": "shop", "db": 1})));
    }
}

#[test]
fn a_start_url_may_be_reached_again_as_one_of_start_urls_may() {
    for python in [oldest_python(), python()].into_iter().flatten() {
        let (sandbox, Some(redis)) = (project_of(&python, PROJECT), Redis::start()) else { return };
        let mut job = crawl(&sandbox, "job", "gated", json!({"url": redis.url()}), json!({})).start();
        job.ends("finished", "");
        assert_eq!(only_item(&job), json!({"visits": 2}));
    }
}

#[test]
fn what_a_project_clears_from_redis_does_not_reach_the_next_run_and_its_stats_are_numbers() {
    let (Some(sandbox), Some(redis)) = (project(), Redis::start()) else { return };
    let settings = json!({"STATS_CLASS": "project.StatsInRedis"});
    for flow in ["monday", "tuesday"] {
        let job = crawl(&sandbox, flow, "tidy", json!({"url": redis.url()}), settings.clone());
        let mut job = with_spec(job, json!({"flowId": flow})).start();
        job.ends("finished", "");
        assert_eq!(only_item(&job), json!({"visits": 1}));
        let stats = job.record().unwrap().stats;
        assert_eq!([&stats["item_scraped_count"], &stats["finish_reason"]], [&json!(1), &json!("finished")]);
    }
    assert!(redis.command(&["KEYS", "*"]).lines().all(|key| redis.command(&["TTL", key]) != "-1"));
}

#[test]
fn a_new_pass_of_a_task_crawls_again() {
    let (Some(sandbox), Some(redis)) = (project(), Redis::start()) else { return };
    for (pass, key) in ["first", "second"].into_iter().enumerate() {
        let job = crawl(&sandbox, key, "gated", json!({"url": redis.url()}), json!({}));
        let mut job = with_spec(job, json!({"identity": "part-0", "runContext": {"id": "run", "pass": pass}})).start();
        assert_eq!(job.ends("finished", "").items, 1);
    }
}

#[test]
fn a_helper_spider_does_not_share_the_queue() {
    let (Some(sandbox), Some(redis)) = (project(), Redis::start()) else { return };
    let mut job = crawl(&sandbox, "job", "helped", json!({"url": redis.url()}), json!({})).start();
    job.ends("finished", "");
    assert_eq!(only_item(&job), json!({"helper": "scrapy.core.scheduler.Scheduler"}));
}

#[test]
fn each_kind_of_queue_and_of_seeds_works_with_the_documented_rights() {
    let queues = [("PriorityQueue", "LIST", "RPUSH"), ("FifoQueue", "SET", "SADD"), ("LifoQueue", "ZSET", "ZADD")];
    for (queue, seeds, push) in queues {
        let (Some(sandbox), Some(redis)) = (project(), Redis::start()) else { return };
        sandbox.write("go", "");
        let score: &[_] = if push == "ZADD" { &["0"] } else { &[] };
        redis.command(&[&[push, "frontier:start_urls"], score, &["data:,32"]].concat());
        let url = redis.user_with_documented_rights("`spider.redis`", &["~sluice:*", "~frontier:start_urls"]);
        let mut settings = json!({"SCHEDULER_QUEUE_CLASS": format!("scrapy_redis.queue.{queue}")});
        settings[format!("REDIS_START_URLS_AS_{seeds}")] = true.into();
        let mut job = crawl(&sandbox, "job", "frontier", json!({"url": url}), settings).start();
        job.ends("finished", "");
        assert_eq!(pages(&[&job]), Vec::from_iter(1..=32));
    }
}

#[test]
fn an_idle_replica_looks_for_work_as_often_as_its_backoff_says() {
    let (Some(sandbox), Some(redis)) = (project(), Redis::start()) else { return };
    let queue = json!({"url": redis.url(), "startUrls": [], "idleTimeout": "4s", "idleBackoff": {"min": "1s"}});
    crawl(&sandbox, "job", "plain", queue, json!({})).start().ends("finished", "");
    let stats = redis.command(&["INFO", "commandstats"]);
    let looks = stats.lines().find_map(|line| line.strip_prefix("cmdstat_zpopmin:calls=")?.split(',').next());
    // One as it starts, two before it knows that it is idle, and one a second. By default there are three more.
    assert!(looks.unwrap().parse::<u32>().unwrap() <= 8, "{stats}");
}
