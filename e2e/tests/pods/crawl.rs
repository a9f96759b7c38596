//! The main job: a Scrapy crawl, a consumer, deduplicators in slots, and a delivery.

use std::{collections::BTreeSet, path::Path};

use sluice_crds::v1alpha1::WorkflowPhase;
use sluice_testbed::skip;

use crate::stage::{Stage, sorted};

const PYTHON_DOCS: &str = "/usr/share/doc/python3/html";

const CRAWL: &str = "
  tasks:
    - name: crawl
      spider: {name: docs, each: [{without: library}, {without: c-api}, {without: howto}]}
";

const CONSUMER: &str = "
  input: {jobs: {target: 'spider:docs'}, idleBackoff: {max: 2s}}
  itemId: path
  dedupe: {enabled: false}
  output: {folder: consumed, parallelOutputs: 2, fileSize: 100, flushWhenSourceStopped: 1s}
";

const DEDUPLICATOR: &str = "
  input: {files: {issuer: consumer}, idleBackoff: {max: 2s}}
  dedupe: {loadDeliveredIdsDays: 30}
  output: {folder: unique, fileSize: 100, maxWait: 2s}
";

// It keeps every item, so that it cannot hide a repeat that the deduplicators let through.
const DELIVERY: &str = "
  input: {files: {issuer: deduplicator}, idleBackoff: {max: 2s}}
  dedupe: {enabled: false}
  output: {folder: delivered, maxWait: 2s}
";

/// Runs the crawl to its end, and returns how many items it stored.
fn crawl(stage: &Stage, flow_id: &str) -> u64 {
    stage.deploy("Workflow", "docs", &format!("  flowId: {flow_id}{CRAWL}"));
    stage.kubectl(&["wait", "--for=condition=Succeeded", "swf/docs", "--timeout=10m"]);
    let status = stage.workflow("docs");
    assert_eq!((status.phase, status.flow_id.as_str()), (WorkflowPhase::Succeeded, flow_id));
    status.tasks[0].items
}

#[test]
fn every_page_is_delivered_once_even_after_the_deduplicators_are_re_created() {
    let docs = Path::new(PYTHON_DOCS);
    let Some(docs) = docs.is_dir().then_some(docs).or_else(|| skip("Debian's package python3-doc")) else { return };
    let Some(stage) = Stage::without_operator("crawl", Some(docs)) else { return };
    stage.install(&[]);
    for (name, spec) in [("consumer", CONSUMER), ("deduplicator", DEDUPLICATOR), ("delivery", DELIVERY)] {
        stage.deploy("Issuer", name, spec);
    }

    let crawled = crawl(&stage, "monday");
    let served = stage.site.served();
    let pages = Vec::from_iter(BTreeSet::from_iter(served.iter().cloned()));
    assert_eq!(crawled, served.len() as u64);
    assert!(pages.len() > 450 && served.len() > 2 * pages.len(), "{} pages in {crawled} requests", pages.len());

    let deduplicated = stage.wait_for_read("deduplicator", crawled);
    assert_eq!((deduplicated.counts.read, deduplicated.counts.issued), (crawled, pages.len() as u64));
    assert!(deduplicated.slots.iter().all(|slot| slot.counts.duplicates > 0), "{deduplicated:?}");
    stage.wait_for_running("sluice.dev/issuer=deduplicator", 2);
    assert_eq!(sorted(&stage.wait_for_items("delivered", pages.len()), "path"), pages);

    stage.kubectl(&["delete", "sis/deduplicator"]);
    stage.wait_for_running("sluice.dev/issuer=deduplicator", 0);
    stage.deploy("Issuer", "deduplicator", DEDUPLICATOR);
    let crawled = crawled + crawl(&stage, "tuesday");
    assert_eq!(crawled, 2 * served.len() as u64);

    let deduplicated = stage.wait_for_read("deduplicator", crawled);
    assert_eq!((deduplicated.counts.read, deduplicated.counts.issued), (crawled, pages.len() as u64));
    assert_eq!(sorted(&stage.wait_for_items("delivered", pages.len()), "path"), pages);
}
