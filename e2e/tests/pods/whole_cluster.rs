//! The chart as most people install it: for the whole cluster, with its definitions.
//!
//! Tests start in the order of their names, and this one, which waits for all the others to end, comes last.

use sluice_crds::v1alpha1::WorkflowPhase;
use sluice_e2e::wait_until;

use crate::stage::Stage;

#[test]
fn a_cluster_wide_release_runs_a_workflow_and_its_uninstall_keeps_the_objects() {
    let Some(stage) = Stage::alone("install") else { return };
    stage.install(&[
        "--set=crds.enabled=true",
        "--set-json=watchNamespaces=[]",
        "--take-ownership",
        "--force-conflicts",
    ]);
    stage.open("go");
    stage.deploy("Workflow", "run", "  tasks: [{name: only, command: checkpoint go}]");
    assert_eq!(stage.wait_for_end("run").phase, WorkflowPhase::Succeeded);
    stage.wait_for_running("", 0);

    stage.system.helm(&["uninstall", &stage.name]);
    wait_until("the operator to go", || stage.system.list("pods", "").is_empty());
    assert_eq!(stage.workflow("run").phase, WorkflowPhase::Succeeded);
}
