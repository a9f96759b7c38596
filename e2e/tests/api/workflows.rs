//! Faults that workflow engines have shipped. The API server is real, and the test plays the kubelet.

use serde_json::{Value, json};
use sluice_e2e::{Namespace, condition, name_of, wait_for, wait_until};

use crate::{
    admission::{manifest, workflow_spec},
    faulty_api::FaultyApi,
};

fn create(namespace: &Namespace, task: Value) {
    namespace.create("swf", &manifest("Workflow", "shop", &workflow_spec(task)));
}

fn attempt(namespace: &Namespace, number: u32) -> Value {
    namespace.wait_for_pod(&format!("sluice.dev/attempt={number}"))
}

/// The first task, once the run has ended so and its pods are cleaned up.
fn ended(namespace: &Namespace, succeeded: &str) -> Value {
    let workflow = namespace.wait_for_condition("swf", "shop", "Succeeded", succeeded);
    wait_until("the pods to be cleaned up", || namespace.list("pods", "").is_empty());
    workflow["status"]["tasks"][0].clone()
}

fn wait_for_reason(namespace: &Namespace, words: &str) {
    namespace.wait_for_object("swf", "shop", &format!("to wait for {words}"), |workflow| {
        workflow["status"]["tasks"][0]["waiting"].as_str().is_some_and(|reason| reason.contains(words))
    });
}

#[test]
fn an_attempt_takes_five_writes_and_an_idle_operator_makes_none() {
    let Some(namespace) = Namespace::new("calls") else { return };
    let (api, mut operator) = FaultyApi::with_operator(&namespace);
    // A restricted namespace refuses each pod once, and a scheduler with no node gives each a reason to wait.
    let labels = json!({"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "baseline"}}});
    namespace.request("PATCH", &format!("/api/v1/namespaces/{}", namespace.name), &labels).unwrap();
    create(&namespace, json!({"command": "a\nb\nc", "parallelism": 1, "pod": {"spec": {"schedulerName": "none"}}}));
    for part in 0..3 {
        namespace.finish_pod(&namespace.wait_for_pod(&format!("sluice.dev/part={part}")), "finished");
    }
    ended(&namespace, "True");
    let writes =
        |of: &str| api.faults(|f| f.requests.iter().filter(|r| !r.starts_with("GET") && r.contains(of)).count());
    wait_until("the last reply", || writes("/pods") >= 3 * 4);
    assert_eq!((writes("/pods"), writes("/workflows/shop")), (3 * 4, 3 + 1));

    operator.start();
    namespace.create("swf", &manifest("Workflow", "later", &workflow_spec(json!({}))));
    namespace.wait_for_pod("");
    assert_eq!(writes("/workflows/shop"), 3 + 1);
}

#[test]
fn an_old_copy_of_a_workflow_does_not_run_a_cleaned_up_job_again() {
    let Some(namespace) = Namespace::new("stale") else { return };
    let (api, _stale) = FaultyApi::with_operator(&namespace);
    let mut current = namespace.stopped_operator();
    api.faults(|faults| faults.forbid_pods = true);
    create(&namespace, json!({}));
    wait_for_reason(&namespace, "Forbidden");
    let offers = || {
        api.faults(|faults| faults.requests.iter().filter(|r| r.starts_with("POST") && r.ends_with("/pods")).count())
    };
    wait_until("an offer from the stored status", || offers() >= 2);

    // From here on this operator believes that the attempt has no pod, while another runs it to its end.
    api.faults(|faults| (faults.hold_workflows, faults.freeze_status) = (true, true));
    current.start();
    let first = attempt(&namespace, 1);
    namespace.finish_pod(&first, "finished");
    namespace.wait_for_condition("swf", "shop", "Succeeded", "True");
    wait_until("its clean-up", || {
        namespace.list("pods", "").iter().all(|pod| pod["metadata"]["uid"] != first["metadata"]["uid"])
    });
    current.kill();
    // Any news of one of the Workflow's pods has it reconciled.
    let labels = &first["metadata"]["labels"];
    let metadata = json!({"name": "nudge", "labels": labels, "ownerReferences": first["metadata"]["ownerReferences"]});
    let mut spec = first["spec"].clone();
    spec["schedulingGates"] = json!([{"name": "example.com/never"}]);
    let conflicts = api.faults(|faults| {
        (faults.forbid_pods, faults.freeze_status) = (false, false);
        faults.conflicts
    });
    namespace.create("pods", &json!({"metadata": metadata, "spec": spec}));
    wait_until("the pod to be made again", || {
        namespace.get("pods", name_of(&first)).is_some() && api.faults(|faults| faults.conflicts) > conflicts
    });
    assert!(namespace.live_pods("").is_empty());
    api.faults(|faults| faults.hold_workflows = false);
    assert_eq!(ended(&namespace, "True")["attempts"], 1);
}

#[test]
fn a_conflict_after_each_create_makes_exactly_three_pods_of_two_retries() {
    let Some(namespace) = Namespace::new("conflicts") else { return };
    let (api, _operator) = FaultyApi::with_operator(&namespace);
    api.faults(|faults| faults.conflict_after_create = true);
    create(&namespace, json!({"retries": 2}));
    (1..=3).for_each(|number| namespace.finish_pod(&attempt(&namespace, number), "failed"));
    assert_eq!(ended(&namespace, "False")["attempts"], 3);
    assert!(api.faults(|faults| faults.pods_created == 3 && faults.conflicts >= 3));
    wait_until("an event", || namespace.list("events", "").iter().any(|event| event["reason"] == "TaskFailed"));
}

#[test]
fn a_pod_whose_creation_got_no_reply_is_adopted() {
    let Some(namespace) = Namespace::new("lost-reply") else { return };
    let (api, _operator) = FaultyApi::with_operator(&namespace);
    api.faults(|faults| faults.lose_create_replies = true);
    create(&namespace, json!({}));
    namespace.finish_pod(&attempt(&namespace, 1), "finished");
    ended(&namespace, "True");
    assert_eq!(api.faults(|faults| faults.pods_created), 1);
}

#[test]
fn a_workflow_made_again_under_its_old_name_uses_no_old_result() {
    let Some(namespace) = Namespace::new("recreated") else { return };
    let mut operator = namespace.operator();
    create(&namespace, json!({}));
    let old = attempt(&namespace, 1);
    operator.kill();
    namespace.finish_pod(&old, "finished");
    namespace.delete("swf", "shop");
    create(&namespace, json!({"retries": 0}));
    operator.start();
    let new = attempt(&namespace, 1);
    assert_ne!(name_of(&new), name_of(&old));
    namespace.finish_pod(&new, "failed");
    assert_eq!(ended(&namespace, "False")["outcome"], "failed");
}

#[test]
fn a_runner_that_dies_before_it_reports_gets_a_named_outcome_and_a_retry() {
    let Some(namespace) = Namespace::new("no-report") else { return };
    let _operator = namespace.operator();
    create(&namespace, json!({}));
    namespace.terminate_pod(&attempt(&namespace, 1), &json!({"exitCode": 137, "reason": "Error"}));
    let second = attempt(&namespace, 2);
    let message = namespace.get("swf", "shop").unwrap()["status"]["tasks"][0]["message"].to_string();
    assert!(message.contains("failed") && message.contains("137"), "{message}");
    namespace.terminate_pod(&second, &json!({"exitCode": 137, "reason": "OOMKilled"}));
    assert_eq!(ended(&namespace, "False")["outcome"], "killed by oom");
}

#[test]
fn a_success_is_kept_when_its_pod_is_deleted_while_the_operator_is_down() {
    let Some(namespace) = Namespace::new("down") else { return };
    let mut operator = namespace.operator();
    create(&namespace, json!({}));
    let pod = attempt(&namespace, 1);
    operator.kill();
    namespace.finish_pod(&pod, "finished");
    namespace.delete("pods", name_of(&pod));
    operator.start();
    assert_eq!(ended(&namespace, "True")["attempts"], 1);
}

#[test]
fn a_semaphore_is_never_over_capacity_whatever_happens_to_its_holder() {
    let Some(namespace) = Namespace::new("semaphore") else { return };
    let mut operator = namespace.operator();
    let task = |index| json!({"name": format!("t{index}"), "command": "run", "retries": 0, "requires": [{"db": 1}]});
    let mut tasks: Vec<_> = (0..22).map(task).collect();
    tasks[0]["timeout"] = json!("1s");
    tasks[0]["onFinish"] = json!({"timeout": ["t21"]});
    namespace.create("swf", &manifest("Workflow", "shop", &json!({"image": "shop", "tasks": tasks})));
    namespace.delete("pods", name_of(&namespace.wait_for_pod("sluice.dev/task=t1")));
    let mut second = attempt(&namespace, 2);
    operator.start();
    for index in 2..22 {
        assert_eq!(namespace.live_pods("").len(), 1);
        namespace.finish_pod(&second, "finished");
        second = namespace.wait_for_pod(&format!("sluice.dev/task=t{index}"));
    }
    namespace.patch("swf", "shop", &json!({"spec": {"cancel": true}}));
    assert_eq!(ended(&namespace, "False")["outcome"], "timeout");
    let status = namespace.get("swf", "shop").unwrap()["status"].take();
    assert_eq!(
        [&status["phase"], &status["tasks"][1]["outcome"], &status["tasks"][21]["outcome"]],
        ["Cancelled", "finished", "cancelled"]
    );
}

#[test]
fn a_holder_that_waits_ten_minutes_to_retry_lets_others_run() {
    let Some(namespace) = Namespace::new("backoff") else { return };
    let _operator = namespace.operator();
    let task = |name| json!({"name": name, "command": "run", "retryBackoff": "10m", "requires": [{"db": 1}]});
    namespace.create("swf", &manifest("Workflow", "shop", &json!({"image": "shop", "tasks": [task("a"), task("b")]})));
    namespace.finish_pod(&namespace.wait_for_pod("sluice.dev/task=a"), "failed");
    namespace.wait_for_pod("sluice.dev/task=b");
    wait_for_reason(&namespace, "retryBackoff");
}

#[test]
fn a_refused_pod_spends_no_retry_and_a_timeout_frees_one_with_no_image() {
    let Some(namespace) = Namespace::new("quota") else { return };
    namespace.create("resourcequotas", &json!({"metadata": {"name": "none"}, "spec": {"hard": {"pods": "0"}}}));
    // A quota holds only from when its controller has counted.
    namespace.wait_for_object("resourcequotas", "none", "to count", |quota| quota["status"]["used"].is_object());
    let _operator = namespace.operator();
    create(&namespace, json!({"retries": 0}));
    wait_for_reason(&namespace, "quota");
    namespace.delete("resourcequotas", "none");

    let state = json!({"waiting": {"reason": "ImagePullBackOff", "message": "no image \"shop\""}});
    let main = json!({"name": "main", "image": "", "imageID": "", "ready": false, "restartCount": 0, "state": state});
    let pod = attempt(&namespace, 1);
    namespace.patch("pods", &format!("{}/status", name_of(&pod)), &json!({"status": {"containerStatuses": [main]}}));
    wait_for_reason(&namespace, "no image");
    namespace.patch("swf", "shop", &json!({"spec": workflow_spec(json!({"retries": 0, "timeout": "1s"}))}));
    let task = ended(&namespace, "False");
    assert_eq!([&task["outcome"], &task["attempts"]], [&json!("timeout"), &json!(1)]);
    assert!(task["message"].as_str().unwrap().contains("no image"), "{task}");
}

#[test]
fn what_cannot_run_is_refused_before_any_pod_and_a_retry_reruns_a_failure() {
    let Some(namespace) = Namespace::new("refused") else { return };
    let _operator = namespace.operator();
    let tasks = json!([{"name": "a", "image": "shop", "command": "a {{ big }}", "retries": 0}, {"name": "b", "command": "b", "waitFor": ["a"]}]);
    namespace.create(
        "swf",
        &manifest("Workflow", "shop", &json!({"parameters": {"big": "x".repeat(200_000)}, "tasks": tasks})),
    );
    let says = |words: &str| {
        wait_for(words, || {
            let workflow = namespace.get("swf", "shop")?;
            condition(&workflow, "Stalled")["message"].as_str()?.contains(words).then_some(())
        })
    };
    says("past the limit");
    namespace.patch("swf", "shop", &json!({"spec": {"parameters": {"big": "x"}}}));
    says("task \"b\": is missing; name the image");
    assert!(namespace.list("pods", "").is_empty());

    namespace.patch("swf", "shop", &json!({"spec": {"skip": ["b"], "image": "shop"}}));
    namespace.finish_pod(&attempt(&namespace, 1), "failed");
    ended(&namespace, "False");
    namespace.patch("swf", "shop", &json!({"metadata": {"annotations": {"sluice.dev/retry": "1"}}}));
    namespace.finish_pod(&attempt(&namespace, 2), "finished");
    ended(&namespace, "True");
}

#[test]
fn a_pod_that_the_server_calls_invalid_stalls_the_run_until_it_is_mended() {
    let Some(namespace) = Namespace::new("invalid") else { return };
    let (api, _operator) = FaultyApi::with_operator(&namespace);
    create(&namespace, json!({"retries": 0, "pod": {"spec": {"dnsPolicy": "Never"}}}));
    let stalled = namespace.wait_for_condition("swf", "shop", "Stalled", "True");
    assert_eq!(stalled["status"]["phase"], "Stalled");
    assert!(stalled["status"]["message"].as_str().unwrap().contains("spec.dnsPolicy"), "{stalled}");
    let offers = || api.faults(|faults| faults.requests.iter().filter(|r| r.ends_with("/pods")).count());
    let before = offers();
    wait_until("more offers", || offers() >= before + 2);
    assert_eq!(namespace.get("swf", "shop").unwrap(), stalled);

    namespace.patch("swf", "shop", &json!({"spec": workflow_spec(json!({"retries": 0}))}));
    namespace.finish_pod(&attempt(&namespace, 1), "finished");
    assert_eq!(ended(&namespace, "True")["attempts"], 1);
}

#[test]
fn every_image_is_checked_before_any_pod_and_the_hook_borrows_the_failed_tasks() {
    let Some(namespace) = Namespace::new("images") else { return };
    let _operator = namespace.operator();
    let first = json!({"name": "a", "image": "shop", "command": "a", "retries": 0, "next": ["b"]});
    let spec = |second: Value| json!({"onFailure": {"command": "notify"}, "tasks": [first, second]});
    let says = |resource: &str, words: &str| {
        namespace.wait_for_object(resource, "shop", words, |object| {
            condition(object, "Stalled")["message"].as_str().is_some_and(|message| message.contains(words))
        });
    };
    let late = spec(json!({"name": "b", "command": "b {{ tasks.a.outcome }}"}));
    namespace.create("swf", &manifest("Workflow", "shop", &late));
    says("swf", "spec.image: task \"b\": is missing");
    namespace.create("scwf", &manifest("CronWorkflow", "shop", &json!({"schedule": "@yearly", "workflowSpec": late})));
    says("scwf", "spec.workflowSpec.image: task \"b\": is missing");
    namespace.patch("swf", "shop", &json!({"spec": spec(json!({"name": "b", "command": "sluice --version"}))}));
    says("swf", "task \"b.onFailure\": is missing");
    assert!(namespace.list("pods", "").is_empty());

    namespace.patch("swf", "shop", &json!({"spec": spec(json!({"name": "b", "command": "b", "image": "other"}))}));
    namespace.finish_pod(&attempt(&namespace, 1), "failed");
    let hook = namespace.wait_for_pod("sluice.dev/task=a.onFailure");
    assert_eq!(hook["spec"]["containers"][0]["image"], "shop");
}

#[test]
fn an_eviction_leaves_an_event_and_spends_no_retry() {
    let Some(namespace) = Namespace::new("evicted") else { return };
    let _operator = namespace.operator();
    create(&namespace, json!({"retries": 0}));
    let pod = attempt(&namespace, 1);
    let report = json!({"version": 1, "outcome": "shutdown", "interrupted": true}).to_string();
    let state = json!({"terminated": {"exitCode": 1, "message": report}});
    let main = json!({"name": "main", "image": "", "imageID": "", "ready": false, "restartCount": 0, "state": state});
    let evicted = json!({"type": "DisruptionTarget", "status": "True", "reason": "EvictionByEvictionAPI"});
    let status = json!({"phase": "Failed", "conditions": [evicted], "containerStatuses": [main]});
    namespace.patch("pods", &format!("{}/status", name_of(&pod)), &json!({"status": status}));
    assert!(namespace.wait_for_event("Warning", "PodLost").contains("EvictionByEvictionAPI"));
    attempt(&namespace, 2);
}

#[test]
fn a_pod_with_sidecars_is_told_how_much_of_its_report_is_kept() {
    let Some(namespace) = Namespace::new("sidecars") else { return };
    let _operator = namespace.operator();
    let sidecars = ["mesh", "vault"].map(|name| json!({"name": name, "image": name}));
    create(&namespace, json!({"retries": 0, "pod": {"spec": {"containers": sidecars}}}));
    let pod = attempt(&namespace, 1);
    assert_eq!(pod["metadata"]["annotations"]["sluice.dev/report-bytes"], "3072");
    namespace.terminate_pod(&pod, &json!({"exitCode": 0, "message": r#"{"version":1,"outcome":"fini"#}));
    assert!(ended(&namespace, "False")["message"].as_str().unwrap().contains("cut its report at 3072 bytes"));
}

#[test]
fn a_workflow_is_deleted_only_once_its_time_to_live_has_passed() {
    let Some(namespace) = Namespace::new("ttl") else { return };
    let _operator = namespace.operator();
    create(&namespace, json!({}));
    namespace.patch("swf", "shop", &json!({"spec": {"ttlSecondsAfterFinished": 3600}}));
    namespace.finish_pod(&attempt(&namespace, 1), "finished");
    ended(&namespace, "True");
    namespace.patch("swf", "shop", &json!({"spec": {"ttlSecondsAfterFinished": 1}}));
    namespace.wait_until_gone("swf", "shop");
}
