//! The outcome table, with a real kernel, kubelet and API server as the causes.

use serde_json::json;
use sluice_crds::v1alpha1::WorkflowPhase;
use sluice_e2e::{condition, name_of, sluice_binary, wait_until, with_input};

use crate::stage::{Stage, crash};

#[test]
fn a_disrupted_job_starts_again_and_spends_no_retry() {
    let Some(stage) = Stage::new("disrupted") else { return };
    let tasks = "
  tasks:
    - {name: crashed, command: checkpoint go, retries: 0}
    - {name: deleted, command: checkpoint go, retries: 0}
    - {name: evicted, command: checkpoint go, retries: 0}
";
    stage.deploy("Workflow", "run", tasks);
    let pod_of = |task: &str| {
        stage.wait_for_start(&format!("{task}.0.1"));
        stage.wait_for_pod(&format!("sluice.dev/task={task}"))
    };
    crash(&stage, &pod_of("crashed"));
    stage.delete("pods", name_of(&pod_of("deleted")));
    let pod = pod_of("evicted");
    let eviction = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name_of(&pod)}});
    stage.request("POST", &format!("{}/{}/eviction", stage.path("pods"), name_of(&pod)), &eviction).unwrap();

    for task in ["crashed", "deleted", "evicted"] {
        stage.wait_for_start(&format!("{task}.0.2"));
    }
    stage.open("go");
    assert_eq!(stage.wait_for_end("run").phase, WorkflowPhase::Succeeded);
    assert_eq!(stage.started().len(), 6, "{:?}", stage.started());
}

#[test]
fn each_way_to_fail_has_its_own_outcome() {
    let Some(stage) = Stage::new("failures") else { return };
    let tasks = "
  tasks:
    - name: hungry
      command: python3 -c 'hoard = [b\"x\" * 2**20 + bytes(1) for _ in range(1024)]'
      resources: {limits: {memory: 128Mi}}
      retries: 0
    - {name: imageless, command: 'true', image: 'localhost/absent:test', timeout: 45s, retries: 0}
    - {name: slow, command: checkpoint never, timeout: 20s, retries: 0}
    - {name: absent, command: no-such-program, retries: 0}
";
    stage.deploy("Workflow", "run", tasks);
    wait_until("the missing image to be named in status", || {
        stage.task("run", "imageless").waiting.is_some_and(|reason| reason.contains("localhost/absent:test"))
    });

    let status = stage.wait_for_end("run");
    let outcomes: Vec<_> = status.tasks.iter().map(|task| task.outcome.as_ref().unwrap().as_str()).collect();
    assert_eq!(outcomes, ["killed by oom", "timeout", "timeout", "failed"]);
    assert!(status.tasks.iter().all(|task| task.attempts == 1), "{status:?}");
    assert_eq!(status.phase, WorkflowPhase::Failed);
}

#[test]
fn an_invalid_manifest_stalls_with_the_message_of_sluice_lint_and_runs_nothing() {
    let Some(stage) = Stage::new("invalid") else { return };
    let tasks = "
  tasks:
    - {name: crawl, command: checkpoint go}
    - {name: deliver, command: checkpoint go, waitFor: [crwal]}
";
    stage.deploy("Workflow", "typo", tasks);
    let workflow = stage.wait_for_condition("swf", "typo", "Stalled", "True");
    let message = condition(&workflow, "Stalled")["message"].as_str().unwrap();
    assert!(["waitFor", "crwal", "\"crawl\""].iter().all(|words| message.contains(words)), "{message}");
    assert!(stage.list("pods", "").is_empty());

    let applied = workflow["metadata"]["annotations"]["kubectl.kubernetes.io/last-applied-configuration"].as_str();
    let lint =
        with_input(stage.cluster.command(sluice_binary()).args(["lint", "-"]), applied.unwrap()).output().unwrap();
    assert_eq!(lint.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&lint.stderr).contains(message), "{lint:?}");
}
