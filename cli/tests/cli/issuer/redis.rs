//! Redis as an input, and as a frontier for seeds.

use std::{process::Stdio, thread::sleep, time::Duration};

use serde_json::json;
use sluice_testbed::{Redis, RedisOptions, RedisRelay, wait_until};

use super::sorted_numbers;
use crate::harness::{Background, Ran, Sandbox};

fn push_items(redis: &Redis, numbers: std::ops::Range<usize>) {
    let script = "for n = tonumber(ARGV[1]), ARGV[2] - 1 do redis.call('RPUSH', KEYS[1], '{\"n\":\\n' .. n .. '}') end";
    redis.command(&["EVAL", script, "1", "items", &numbers.start.to_string(), &numbers.end.to_string()]);
}

/// Dedupe is off, so that it cannot hide an item that was read twice.
fn reader(settings: &str) -> Sandbox {
    Sandbox::with_issuer(&format!(
        "input: {{redis: {{key: items, {settings}}}, idleBackoff: {{min: 20ms, max: 100ms}}}}\n\
         dedupe: {{enabled: false}}\noutput: {{folder: out, fileSize: 1500, maxWait: 1s}}"
    ))
}

#[test]
fn killing_replicas_at_random_loses_and_doubles_nothing() {
    let Some(redis) = Redis::start() else { return };
    let (sandbox, mut rng) = (reader(&format!("url: '{}', replicas: 3", redis.url())), fastrand::Rng::with_seed(1));
    let mut killed_with_chunks = 0;
    for round in 0..12 {
        push_items(&redis, round * 5000..(round + 1) * 5000);
        let run = Background::start(
            sandbox.command(&["run", "issuer.yaml", "--watch"]).stdout(Stdio::null()).stderr(Stdio::null()),
        );
        wait_until("the list to be read", || redis.command(&["LLEN", "items"]).trim().parse::<usize>().unwrap() < 5000);
        sleep(Duration::from_millis(rng.u64(..25 * (round as u64 % 4) + 1)));
        drop(run);
        killed_with_chunks += usize::from(redis.command(&["KEYS", "items:sluice:*"]).contains("slot-"));
    }
    assert!(killed_with_chunks >= 3, "only {killed_with_chunks} kills came before a commit was settled");
    sandbox.sluice(&["run", "issuer.yaml"]).exits(0);
    assert_eq!(sorted_numbers(sandbox.stored_items("out")), (0..60_000).collect::<Vec<_>>());
    assert_eq!(redis.command(&["DBSIZE"]).trim(), "0");
}

#[test]
fn a_restart_of_redis_is_ridden_out() {
    let Some(mut redis) = Redis::start() else { return };
    let sandbox = reader(&format!("url: '{}'", redis.url()));
    let run = Background::start(sandbox.command(&["run", "issuer.yaml", "--watch"]).stdout(Stdio::null()));
    push_items(&redis, 0..10);
    wait_until("the first items", || sandbox.stored_items("out").len() == 10);
    redis.kill();
    wait_until("the outage to show", || sandbox.saved("issuers/shop")["status"].to_string().contains("Redis at"));
    redis.restart();
    push_items(&redis, 10..20);
    wait_until("the later items", || sandbox.stored_items("out").len() >= 20);
    run.signal("INT");
    run.wait();
    assert_eq!(sorted_numbers(sandbox.stored_items("out")), (0..20).collect::<Vec<_>>());
}

#[test]
fn tls_resp3_and_a_password_work_and_a_wrong_password_is_named_but_not_shown() {
    let Some(redis) = Redis::with(RedisOptions { password: Some("hunter2"), tls: true }) else { return };
    let sandbox = reader("urlSecretRef: {name: redis, key: url}, protocol: 3, timeout: 20s");
    push_items(&redis, 0..3);
    let run = |url: String| {
        let mut command = sandbox.command(&["run", "issuer.yaml"]);
        Ran::from(command.env("REDIS_URL", url).env("SSL_CERT_FILE", redis.ca_file().unwrap()).output().unwrap())
    };
    let refused = run(redis.url().replace("hunter2", "hunter3")).exits(1).says("password");
    assert!(!format!("{refused:?}").contains("hunter"));
    run(redis.url()).exits(0);
    assert_eq!(sorted_numbers(sandbox.stored_items("out")), [0, 1, 2]);
}

#[test]
fn seeds_reach_a_list_a_set_and_a_zset_once_for_each_key() {
    let Some(redis) = Redis::start() else { return };
    let seeds = |kind: &str, dedupe: bool| json!({"select": "links", "dedupe": dedupe, "redis": {"url": redis.url(), "key": format!("{{{{ source }}}}:{kind}:{dedupe}"), "type": kind}});
    let seeds = json!([seeds("list", true), seeds("list", false), seeds("set", true), seeds("zset", true)]);
    let sandbox = Sandbox::with_issuer(&format!(
        "input: {{files: {{folder: in}}}}\ndedupe: {{loadDeliveredIdsDays: 1}}\nseeds: {seeds}"
    ));
    let form = json!({"url": "http://shop.example/b", "method": "POST", "meta": {"priority": 5}, "q": "x"});
    let page = |source, links| format!("{}\n", json!({"source": source, "links": links}));
    let first = page("books", json!(["http://shop.example/a", form, null])) + &page("books", json!([7]));
    for text in [first, page("books", json!("http://shop.example/a")) + &page("toys", json!(["http://shop.example/a"]))]
    {
        sandbox.write("sluice-data/in/1.jl", text).sluice(&["run", "issuer.yaml"]).exits(0);
    }
    let ask = |words: &[&str]| redis.command(words).lines().map(str::to_owned).collect::<Vec<_>>();
    let (a, b) = ("http://shop.example/a", &*form.to_string());
    assert_eq!(ask(&["LRANGE", "books:list:true", "0", "-1"]), [a, b]);
    assert_eq!(ask(&["LRANGE", "books:list:false", "0", "-1"]), [a, b, a]);
    assert_eq!(ask(&["LRANGE", "toys:list:true", "0", "-1"]), [a]);
    assert_eq!(ask(&["SCARD", "books:set:true"]), ["2"]);
    assert_eq!(ask(&["ZREVRANGE", "books:zset:true", "0", "-1"]), [b, a]);
    assert_eq!(sandbox.stored_items("rejected/shop")[0]["stage"], "seeds");
}

#[test]
fn seeds_from_items_are_selected_after_the_steps_and_again_in_a_replay() {
    let Some(redis) = Redis::start() else { return };
    let issuer = |link: &str| {
        let key = |name: &str| json!({"url": redis.url(), "key": format!("{{{{ source }}}}:{name}")});
        let seeds = json!([{"select": "url", "redis": key("before")}, {"select": "link", "from": "item", "redis": key("after")}]);
        let steps = json!([{"filter": "keep"}, {"set": {"link": link, "source": "'set'"}}]);
        let spec = format!("input: {{files: {{folder: in}}}}\nexplodeInputItems: rows\nsteps: {steps}\nseeds: {seeds}");
        crate::harness::manifest("Issuer", "shop", &spec)
    };
    let rows = json!([{"keep": true, "to": "data:,1"}, {"to": "data:,2"}, {"keep": true, "to": 3, "or": "data:,3"}]);
    let sandbox = Sandbox::new();
    sandbox.write("sluice-data/in/1.jl", json!({"url": "data:,0", "rows": rows}).to_string());
    sandbox.write("issuer.yaml", issuer("to")).sluice(&["run", "issuer.yaml"]).exits(0).says("1 rejected");
    sandbox.sluice(&["rejects", "replay", "shop", "--storage=sluice-data"]).exits(0);
    sandbox.write("issuer.yaml", issuer("or")).sluice(&["run", "issuer.yaml"]).exits(0);
    assert_eq!(redis.command(&["LRANGE", "shop:before", "0", "-1"]), "data:,0");
    assert_eq!(redis.command(&["LRANGE", "set:after", "0", "-1"]), "data:,1\ndata:,3");
}

#[test]
fn seeds_that_scrapy_would_refuse_are_skipped_with_a_warning_or_mended_and_their_item_is_issued() {
    let Some(redis) = Redis::start() else { return };
    let sandbox = Sandbox::with_issuer(&format!(
        "input: {{files: {{folder: in}}}}\noutput: {{folder: out}}\n\
         seeds: [{{select: links, redis: {{url: '{}', key: seeds}}}}]",
        redis.url()
    ));
    let page = r#"{"id": 1, "links": ["mailto:a@shop.example", {"url": "/b"}, "/out?to=http://shop.example", "data:,1",
        {"url": "http://shop.example", "n": 1.10, "on": true, "method": null, "ids": [1, "a"], "meta": {"n": 1}}]}"#;
    sandbox.write("sluice-data/in/1.jl", page.replace('\n', ""));
    sandbox.sluice(&["run", "issuer.yaml"]).exits(0).says("mailto:a@shop.example").says("skipped=3");
    let form = r#"{"url":"http://shop.example","n":"1.10","on":"true","ids":["1","a"],"meta":{"n":1}}"#;
    assert_eq!(redis.command(&["LRANGE", "seeds", "0", "-1"]), format!("data:,1\n{form}"));
    assert_eq!(sandbox.stored_items("out").len(), 1);
}

#[test]
fn a_full_redis_is_drained_in_the_database_that_the_url_names() {
    let Some(redis) = Redis::start() else { return };
    push_items(&redis, 0..2500);
    redis.command(&["MOVE", "items", "1"]);
    redis.command(&["CONFIG", "SET", "maxmemory", "1"]);
    let sandbox = reader(&format!("url: '{}?db=1'", redis.url()));
    sandbox.sluice(&["run", "issuer.yaml"]).exits(0);
    assert_eq!(sorted_numbers(sandbox.stored_items("out")), (0..2500).collect::<Vec<_>>());
    assert!(!redis.command(&["INFO", "keyspace"]).contains("keys="));
}

#[test]
fn seeds_wait_for_room_in_a_full_redis() {
    let Some(redis) = Redis::start() else { return };
    redis.command(&["CONFIG", "SET", "maxmemory", "1"]);
    let spec =
        format!("input: {{files: {{folder: in}}}}\nseeds: [{{select: id, redis: {{url: '{}', key: k}}}}]", redis.url());
    let sandbox = Sandbox::with_issuer(&spec);
    sandbox.write("sluice-data/in/1.jl", r#"{"id": "data:,1"}"#);
    let run = Background::start(sandbox.command(&["run", "issuer.yaml"]).stdout(Stdio::null()));
    wait_until("several tries", || redis.refusals("OOM") > 2);
    redis.command(&["CONFIG", "SET", "maxmemory", "0"]);
    assert_eq!((run.wait(), redis.command(&["LRANGE", "k", "0", "-1"]).as_str()), (Some(0), "data:,1"));
}

#[test]
fn after_a_failover_the_new_primary_is_read() {
    let (Some(old), Some(new)) = (Redis::start(), Redis::start()) else { return };
    new.follow(&old);
    let relay = RedisRelay::before(&old);
    let sandbox = reader(&format!("url: '{}'", relay.url()));
    let _run = Background::start(sandbox.command(&["run", "issuer.yaml", "--watch"]).stdout(Stdio::null()));
    push_items(&old, 0..10);
    wait_until("the first items", || sandbox.stored_items("out").len() == 10);
    old.fail_over();
    relay.move_to(&new);
    push_items(&new, 10..20);
    wait_until("the later items", || sandbox.stored_items("out").len() >= 20);
    assert_eq!(sorted_numbers(sandbox.stored_items("out")), (0..20).collect::<Vec<_>>());
    assert!(old.refusals("READONLY") > 0);
}

#[test]
fn in_cluster_mode_a_list_is_read_and_seeds_are_pushed_whichever_node_is_named() {
    let Some(nodes) = Redis::cluster() else { return };
    // The key `b` is on the first node, and `a` and `d` are on the second.
    for named in &nodes {
        for (number, source) in ["a", "b", "a"].iter().enumerate() {
            let item = json!({"n": number, "source": source, "link": format!("data:,{number}")});
            nodes[0].command(&["RPUSH", "{b}items", &item.to_string()]);
            nodes[1].command(&["RPUSH", "d", &item.to_string()]);
        }
        for key in ["{b}items", "d"] {
            let spec = json!({
                "input": {"redis": {"url": named.url(), "key": key}}, "itemId": "n", "output": {"folder": "out"},
                "seeds": [{"select": "link", "redis": {"url": named.url(), "key": "{{ source }}"}}],
            });
            let sandbox = Sandbox::with_issuer(&spec.to_string());
            sandbox.sluice(&["run", "issuer.yaml"]).exits(0);
            assert_eq!(sorted_numbers(sandbox.stored_items("out")), [0, 1, 2]);
            assert_eq!(nodes[1].command(&["LPOP", "a", "9"]), "data:,0\ndata:,2");
            assert_eq!(nodes[0].command(&["LPOP", "b", "9"]), "data:,1");
        }
        assert!(nodes.iter().all(|node| node.command(&["DBSIZE"]) == "0"));
    }
}

#[test]
fn a_chunk_that_the_first_release_left_is_read() {
    let Some(redis) = Redis::start() else { return };
    let (register, chunk) =
        ("items:sluice:default:shop", "items:sluice:default:shop:all:00000000000000000000000000000001");
    redis.command(&["RPUSH", register, chunk]);
    redis.command(&["RPUSH", chunk, r#"{"n": 7}"#]);
    let sandbox = reader(&format!("url: '{}'", redis.url()));
    sandbox.sluice(&["run", "issuer.yaml"]).exits(0);
    assert_eq!((sorted_numbers(sandbox.stored_items("out")), redis.command(&["DBSIZE"]).as_str()), (vec![7], "0"));
}

#[test]
fn a_chunk_of_large_items_is_cut_to_fit_max_memory() {
    let Some(redis) = Redis::start() else { return };
    let fill =
        "for n = 0, 39 do redis.call('RPUSH', 'items', cjson.encode({n = n, pad = string.rep('x', 300000)})) end";
    redis.command(&["EVAL", fill, "0"]);
    let input = json!({"redis": {"url": redis.url(), "key": "items"}});
    let spec = json!({"input": input, "maxMemory": "8Mi", "itemId": "n", "output": {"folder": "out"}});
    let sandbox = Sandbox::with_issuer(&spec.to_string());
    sandbox.sluice(&["run", "issuer.yaml"]).exits(0);
    assert_eq!(sorted_numbers(sandbox.stored_items("out")), (0..40).collect::<Vec<_>>());
    // The list is trimmed once for each chunk, and a sixteenth of the memory is full after two of these items.
    assert!(redis.command(&["INFO", "commandstats"]).contains("cmdstat_ltrim:calls=20,"));
}

#[test]
fn the_documented_rights_are_enough() {
    let Some(redis) = Redis::start() else { return };
    push_items(&redis, 0..3);
    let url = redis.user_with_documented_rights("`input.redis`", &["~items*"]);
    let sandbox = reader(&format!("url: '{url}'"));
    sandbox.sluice(&["run", "issuer.yaml"]).exits(0);
    assert_eq!(sorted_numbers(sandbox.stored_items("out")), [0, 1, 2]);
    redis.command(&["ACL", "SETUSER", "sluice", "-llen"]);
    sandbox.sluice(&["run", "issuer.yaml"]).exits(1).says("grant that right");
}
