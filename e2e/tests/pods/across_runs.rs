//! `persist`, with a spider that skips the pages which Scrapy's HTTP cache already has.

use std::fs;

use serde_json::json;
use sluice_crds::v1alpha1::WorkflowPhase;

use crate::stage::{Stage, sorted};

/// The image's own folders are root's, so the cache is in a volume. The job starts in `/`, and works in the project.
fn night(flow_id: &str, pages: usize, delivery: &str) -> String {
    let mount = json!({"name": "cache", "mountPath": "/srv/crawler/.scrapy"});
    let main = json!({"name": "main", "workingDir": "/", "volumeMounts": [mount]});
    let pod = json!({"spec": {"containers": [main], "volumes": [{"name": "cache", "emptyDir": {}}]}});
    format!(
        "  flowId: {flow_id}
  tasks:
    - name: crawl
      spider: {{name: news, args: {{pages: {pages}}}, settings: {{HTTPCACHE_ENABLED: true}}}}
      workingDir: srv/crawler
      persist: [.scrapy]
      pod: {pod}
      next: [deliver]
    - name: deliver
      retries: 0
      {delivery}
"
    )
}

#[test]
fn a_second_run_fetches_only_what_is_new_and_a_failed_delivery_loses_nothing() {
    let Some(stage) = Stage::new("persist") else { return };
    fs::write(stage.pages.path().join("page.html"), "").unwrap();
    let deliver = "issuer: {input: {jobs: {target: 'spider:news', scopeToFlowId: true}}, \
                   dedupe: {enabled: false}, output: {folder: delivered}}";
    let paths = |pages: std::ops::Range<usize>| Vec::from_iter(pages.map(|page| format!("/page.html?n={page}")));
    for (flow_id, pages, delivery, phase, fetched) in [
        ("monday", 3, deliver, WorkflowPhase::Succeeded, 0..3),
        ("tuesday", 5, "command: 'false'", WorkflowPhase::Failed, 3..5),
        ("wednesday", 6, deliver, WorkflowPhase::Succeeded, 3..6),
    ] {
        let before = stage.site.served().len();
        stage.deploy("Workflow", "news", &night(flow_id, pages, delivery));
        sluice_e2e::wait_until("the run to start", || stage.workflow("news").flow_id == flow_id);
        let status = stage.wait_for_end("news");
        assert_eq!((status.phase, &status.tasks[0].warnings), (phase, &Vec::new()), "{status:?}");
        let mut served = stage.site.served().split_off(before);
        served.sort();
        assert_eq!(served, paths(fetched), "{flow_id}");
    }
    assert_eq!(sorted(&stage.wait_for_items("delivered", 6), "path"), paths(0..6));
}
