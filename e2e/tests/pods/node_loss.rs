//! A node that loses its power. It is a third one, which only this test's pod tolerates.

use std::env;

use serde_json::json;
use sluice_crds::v1alpha1::WorkflowPhase;
use sluice_e2e::run;

use crate::stage::{Stage, crash};

const TASKS: &str = "
  tasks:
    - name: crawl
      command: checkpoint go
      retries: 0
      pod:
        spec:
          tolerations: [{key: doomed, operator: Exists}]
          affinity:
            nodeAffinity:
              preferredDuringSchedulingIgnoredDuringExecution:
                - {weight: 100, preference: {matchExpressions: [{key: doomed, operator: Exists}]}}
";

#[test]
fn a_part_whose_node_is_killed_starts_elsewhere_and_spends_no_retry() {
    let Some(stage) = Stage::new("node-loss") else { return };
    let cluster = || stage.cluster.command(env::var_os("SLUICE_E2E_CLUSTER").unwrap());
    let node = json!({
        "metadata": {"name": "node3", "labels": {"doomed": "true"}},
        "spec": {"taints": [{"key": "doomed", "effect": "NoSchedule"}]},
    });
    stage.request("POST", "/api/v1/nodes", &node).unwrap();
    run(cluster().args(["node-start", "3"]));

    stage.deploy("Workflow", "run", TASKS);
    stage.wait_for_start("crawl.0.1");
    let first = stage.wait_for_pod("sluice.dev/attempt=1");
    assert_eq!(first["spec"]["nodeName"], "node3");
    run(cluster().args(["node-kill", "3"]));

    stage.wait_for_start("crawl.0.2");
    assert_ne!(stage.wait_for_pod("sluice.dev/attempt=2")["spec"]["nodeName"], "node3");
    stage.open("go");
    assert_eq!(stage.wait_for_end("run").phase, WorkflowPhase::Succeeded);
    assert_eq!(stage.started(), ["crawl.0.1", "crawl.0.2"]);

    stage.kubectl(&["delete", "node/node3"]);
    crash(&stage, &first);
}
