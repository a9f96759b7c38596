//! From the first release to this build, with work under way. `e2e/upgrade.sh` builds that release and runs this.

use std::env;

use serde_json::{Value, json};
use sluice_crds::v1alpha1::WorkflowPhase;
use sluice_e2e::wait_until;

use crate::stage::{Stage, sorted};

const WORKFLOW: &str = r#"
  tasks:
    - name: crawl
      command: >-
        sh -c 'echo "{\"id\": \"before\"}" >> $SLUICE_ITEMS_FILE; checkpoint go;
        echo "{\"id\": \"after\"}" >> $SLUICE_ITEMS_FILE'
      retries: 0
      next: [deliver]
    - name: deliver
      issuer:
        input: {jobs: {target: "spider:crawl", scopeToFlowId: true}}
        output: {folder: delivered}
"#;

const ISSUER: &str = "
  input: {files: {folder: raw}, idleBackoff: {max: 1s}}
  dedupe: {loadDeliveredIdsDays: 1}
  output: {folder: out, fileSize: 3, flushWhenSourceStopped: 1h}
";

const WITH_DEFINITIONS: [&str; 3] = ["--set=crds.enabled=true", "--take-ownership", "--force-conflicts"];

fn feed(stage: &Stage, name: &str, ids: &str) {
    let lines: String = ids.chars().map(|id| format!("{}\n", json!({"id": id}))).collect();
    stage.s3.put(&stage.key(&format!("raw/{name}.jl")), lines.as_bytes());
}

fn runner_image(pod: &Value) -> &Value {
    &pod["spec"]["initContainers"][0]["image"]
}

#[test]
#[ignore = "needs a build of the first release: run e2e/upgrade.sh"]
fn an_upgrade_from_the_first_release_loses_no_running_job_and_no_open_batch() {
    let Some(stage) = Stage::alone("upgrade") else { return };
    let chart = env::var("SLUICE_E2E_FIRST_CHART").unwrap();
    stage.install_chart(&chart, &[&WITH_DEFINITIONS[..], &["--set=image.tag=first"]].concat());
    stage.deploy("Workflow", "nightly", WORKFLOW);
    stage.deploy("Issuer", "stream", ISSUER);
    feed(&stage, "one", "abcd");
    stage.wait_for_start("crawl.0.1");
    stage.wait_for_object("sis", "stream", "to have an open batch", |issuer| {
        issuer["status"]["slots"][0]["openItems"] == 1
    });
    let job = stage.wait_for_running("sluice.dev/task=crawl", 1).remove(0);
    assert_eq!(runner_image(&job), "localhost/sluice:first");

    stage.install(&WITH_DEFINITIONS);
    wait_until("the slot to run this build", || {
        runner_image(&stage.wait_for_running("sluice.dev/issuer=stream", 1)[0]) == "localhost/sluice:dev"
    });
    feed(&stage, "two", "adef");
    let counts = stage.wait_for_read("stream", 8).counts;
    assert_eq!((counts.issued, counts.duplicates, counts.batches), (6, 2, 2));
    assert_eq!(sorted(&stage.wait_for_items("out", 6), "id").concat(), "abcdef");

    assert_eq!(stage.wait_for_running("sluice.dev/task=crawl", 1)[0]["metadata"]["uid"], job["metadata"]["uid"]);
    stage.open("go");
    assert_eq!(stage.wait_for_end("nightly").phase, WorkflowPhase::Succeeded);
    assert_eq!(stage.started(), ["crawl.0.1"]);
    assert_eq!(sorted(&stage.wait_for_items("delivered", 2), "id"), ["after", "before"]);
}
