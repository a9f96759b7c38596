//! `sluice logs`, while a pod runs and after it has gone.

use sluice_e2e::{run, try_run, wait_until};

use crate::stage::Stage;

#[test]
fn a_log_is_read_from_the_live_pod_and_then_from_storage() {
    let Some(stage) = Stage::new("logs") else { return };
    stage.deploy("Workflow", "run", "  tasks: [{name: talk, command: checkpoint go}]");
    let mut logs = stage.sluice_command(&["logs", "swf/run", "talk"]);
    wait_until("the first line", || try_run(&mut logs).is_ok_and(|log| log.contains("talk.0.1 waits for go")));
    assert!(!run(&mut logs).contains("is done"));

    stage.open("go");
    stage.wait_for_end("run");
    wait_until("the finished pod to be cleaned up", || stage.list("pods", "").is_empty());
    let log = run(&mut logs);
    assert!(log.contains("talk.0.1 waits for go") && log.contains("talk.0.1 is done"), "{log}");
}
