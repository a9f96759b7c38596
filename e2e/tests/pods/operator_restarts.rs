//! Runs that outlive their operator: killed, upgraded, or replaced as the leader.

use std::{thread::sleep, time::Duration};

use serde_json::Value;
use sluice_crds::v1alpha1::WorkflowPhase;
use sluice_e2e::{name_of, wait_for, wait_within};

use crate::stage::{LONG, Stage, crash, sorted};

/// A task of this many `checkpoint` parts, which may not retry.
fn task(name: &str, parts: u32, fields: &str) -> String {
    let command = format!("{{% for _ in range({parts}) %}}checkpoint {name}\\n{{% endfor %}}");
    format!("    - {{name: {name}, command: \"{command}\", retries: 0, {fields}}}\n")
}

fn first_attempts(tasks: &[&str], parts: u32) -> Vec<String> {
    tasks.iter().flat_map(|task| (0..parts).map(move |part| format!("{task}.{part}.1"))).collect()
}

// The operator is a process here, because nothing in a pod can send SIGKILL to the pod's first process.
#[test]
fn each_attempt_runs_once_however_often_the_operator_is_killed() {
    let Some(stage) = Stage::without_operator("sigkill", None) else { return };
    let mut operator = stage.stopped_operator();
    operator.start();
    let names = ["a", "b", "c", "d", "e"];
    names.iter().for_each(|gate| stage.open(gate));
    let tasks = names.map(|name| task(name, 10, "requires: [{db: 2}]")).concat();
    let shared = format!("  storage: {}\n  semaphores: {{db: {{capacity: 1}}}}\n", stage.storage());
    stage.deploy("Workflow", "run", &format!("{shared}  tasks:\n{tasks}"));

    // Each kill comes a little after a change, when the operator is in the middle of acting on it.
    let (mut random, mut kills) = (fastrand::Rng::with_seed(1), 0);
    while !stage.workflow("run").phase.is_finished() {
        let before = stage.workflow("run");
        wait_within(LONG, "progress", || (before.phase.is_finished() || stage.workflow("run") != before).then_some(()));
        sleep(Duration::from_millis(random.u64(..400)));
        operator.start();
        kills += 1;
    }

    assert_eq!(stage.workflow("run").phase, WorkflowPhase::Succeeded);
    assert_eq!(stage.started(), first_attempts(&names, 10));
    assert!(kills >= 10, "only {kills} kills");
    let mut running = 0;
    for path in stage.site.served() {
        running += i32::from(path.starts_with("/?start=")) - i32::from(path.starts_with("/?end="));
        assert!(running <= 5, "each part holds a fifth of the semaphore, and {running} ran at once");
    }
    drop(stage);
}

/// The pod that holds the lease, once there is one that is not being deleted.
fn leader(stage: &Stage) -> Value {
    wait_for("a leader", || {
        let lease = stage.system.list("leases", "").pop()?;
        let holder = lease["spec"]["holderIdentity"].as_str()?;
        stage.system.live_pods("").into_iter().find(|pod| holder.starts_with(name_of(pod)))
    })
}

/// Its one batch closes at the third new id.
const ISSUER: &str = "
  input: {files: {folder: raw}, idleBackoff: {max: 1s}}
  dedupe: {loadDeliveredIdsDays: 1}
  output: {folder: out, fileSize: 3, flushWhenSourceStopped: 1h}
";

#[test]
fn a_run_loses_nothing_to_an_upgrade_or_to_a_killed_leader() {
    let Some(stage) = Stage::without_operator("upgrade", None) else { return };
    stage.install(&["--set=replicas=2"]);
    let tasks = [task("a", 2, "next: [b]"), task("b", 2, "next: [c]"), task("c", 2, "")].concat();
    stage.deploy("Workflow", "run", &format!("  tasks:\n{tasks}"));
    stage.deploy("Issuer", "unique", ISSUER);
    stage.s3.put(&stage.key("raw/1.jl"), br#"[{"id": "a"}, {"id": "b"}]"#);
    stage.wait_for_start("a.1.1");
    wait_within(LONG, "an open batch", || stage.s3.list(&stage.key("raw/")).is_empty().then_some(()));

    // Like a new image, this changes the operator's pods and those that it builds.
    let before = leader(&stage);
    stage.install(&["--set=replicas=2", "--set=image.pullPolicy=Never"]);
    stage.system.wait_until_gone("pods", name_of(&before));
    let is_new = |pod: &Value| pod["spec"]["initContainers"][0]["imagePullPolicy"] == "Never";
    wait_within(LONG, "the slot's pod to roll", || stage.list("pods", "sluice.dev/issuer").pop().filter(is_new));
    stage.s3.put(&stage.key("raw/2.jl"), br#"[{"id": "b"}, {"id": "c"}]"#);
    assert_eq!(sorted(&stage.wait_for_items("out", 3), "id"), ["a", "b", "c"]);
    stage.open("a");
    stage.wait_for_start("b.1.1");

    let killed = leader(&stage);
    crash(&stage.system, &killed);
    stage.open("b");
    stage.open("c");
    assert_eq!(stage.wait_for_end("run").phase, WorkflowPhase::Succeeded);
    assert_ne!(name_of(&leader(&stage)), name_of(&killed));
    assert_eq!(stage.started(), first_attempts(&["a", "b", "c"], 2));
}
