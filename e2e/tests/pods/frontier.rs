//! A distributed crawl whose frontier is fed by its own consumer.

use std::fs;

use serde_json::json;
use sluice_crds::v1alpha1::WorkflowPhase;
use sluice_testbed::{Redis, RedisOptions};

use crate::stage::{Stage, host, sorted};

const PAGES: usize = 60;

#[test]
fn replicas_seeded_by_their_consumer_end_by_themselves_with_every_page_delivered_once() {
    let Some(stage) = Stage::new("frontier") else { return };
    let Some(redis) = Redis::on(host(), RedisOptions { password: Some("secret"), tls: false }) else { return };
    // By name, which also shows that the statically linked runner can use the cluster's DNS.
    let url = format!("redis://:secret@{}", stage.name_server("redis", redis.address()));
    stage.create("secrets", &json!({"metadata": {"name": "redis"}, "stringData": {"url": url}}));
    for page in 0..PAGES {
        let targets = [page * 3 + 1, page * 3 + 2, page * 3 + 3, page / 2];
        let links = targets.map(|target| format!("<a href='{}.html'>on</a>", target % PAGES)).concat();
        fs::write(stage.pages.path().join(format!("{page}.html")), format!("<title>{page}</title>{links}")).unwrap();
    }

    let login = "urlSecretRef: {name: redis, key: url}";
    let consumer = format!(
        "
  input: {{redis: {{key: 'frontier:items', {login}}}, idleBackoff: {{max: 1s}}}}
  steps: [{{pipelet: {{python: 'crawler.pipelets:AddPath'}}}}]
  itemId: path
  seeds: [{{select: links, redis: {{key: 'frontier:start_urls', {login}}}}}]
  output: {{folder: consumed, maxWait: 2s}}
"
    );
    let delivery = "
  input: {files: {issuer: consumer}, idleBackoff: {max: 1s}}
  dedupe: {enabled: false}
  output: {folder: delivered, maxWait: 2s}
";
    let crawl = format!(
        "
  tasks:
    - name: crawl
      spider:
        name: frontier
        replicas: 3
        settings: {{ITEM_PIPELINES: {{scrapy_redis.pipelines.RedisPipeline: 300}}}}
        redis: {{{login}, startUrls: ['{}/0.html'], idleTimeout: 30s}}
",
        stage.site_url
    );
    stage.deploy("Issuer", "consumer", &consumer);
    stage.deploy("Issuer", "delivery", delivery);
    stage.wait_for_condition("sis", "consumer", "Ready", "True");
    stage.deploy("Workflow", "broad", &crawl);

    let status = stage.wait_for_end("broad");
    assert_eq!((status.phase, status.tasks[0].succeeded), (WorkflowPhase::Succeeded, 3));
    let mut pages: Vec<_> = (0..PAGES).map(|page| format!("/{page}.html")).collect();
    pages.sort();
    stage.wait_for_read("consumer", stage.site.served().len() as u64);
    assert_eq!(sorted(&stage.wait_for_items("delivered", PAGES), "path"), pages);
}
