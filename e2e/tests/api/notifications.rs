//! Which pods the operator makes for notifications. The tests play their kubelet.

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use sluice_e2e::{Namespace, name_of, wait_until};

use crate::admission::{manifest, workflow_spec};

const SENDERS: &str = "sluice.dev/notification";

fn notifying(mut spec: Value) -> Value {
    spec["notify"] = json!([{"urlSecretRef": {"name": "chat", "key": "url"}}]);
    spec
}

/// The pod that sends this event, and what it would send.
fn sender(namespace: &Namespace, event: &str) -> (Value, Value) {
    let pod = namespace.wait_for_pod(&format!("{SENDERS}={event}"));
    let env = pod["spec"]["containers"][0]["env"].as_array().unwrap();
    let message: Value = serde_json::from_str(env.last().unwrap()["value"].as_str().unwrap()).unwrap();
    (pod, message["notification"].clone())
}

fn report(namespace: &Namespace, pod: &Value, failure: Option<&str>) {
    let report = json!({"version": 1, "failure": failure});
    namespace.terminate_pod(pod, &json!({"exitCode": 0, "message": report.to_string()}));
    namespace.wait_until_gone("pods", name_of(pod));
}

fn finish(namespace: &Namespace, outcome: &str) {
    namespace.finish_pod(&namespace.wait_for_pod("sluice.dev/task"), outcome);
}

/// Makes the object's stall five minutes old.
fn age_stall(namespace: &Namespace, resource: &str, name: &str) {
    wait_until("the stall to be aged", || {
        let mut object = namespace.wait_for_condition(resource, name, "Stalled", "True");
        assert_eq!(namespace.list("pods", SENDERS), [] as [Value; 0]);
        for condition in object["status"]["conditions"].as_array_mut().unwrap() {
            condition["lastTransitionTime"] = json!(Timestamp::now() - SignedDuration::from_secs(297));
        }
        namespace.request("PUT", &format!("{}/{name}/status", namespace.path(resource)), &object).is_ok()
    });
}

#[test]
fn an_event_keeps_its_id_through_a_lost_pod_a_restart_and_a_fresh_run() {
    let Some(namespace) = Namespace::new("notify") else { return };
    let mut operator = namespace.operator();
    namespace.create("swf", &manifest("Workflow", "shop", &notifying(workflow_spec(json!({"retries": 0})))));
    finish(&namespace, "failed");
    let (first, failure) = sender(&namespace, "failed");
    assert_eq!(first["spec"]["containers"][0]["image"], "localhost/sluice:dev");

    operator.kill();
    namespace.delete("pods", name_of(&first));
    namespace.wait_until_gone("pods", name_of(&first));
    namespace.patch("swf", "shop", &json!({"spec": {"flowId": "again"}}));
    operator.start();
    finish(&namespace, "finished");
    namespace.wait_for_condition("swf", "shop", "Succeeded", "True");
    let (second, again) = sender(&namespace, "failed");
    assert_eq!((again, namespace.list("pods", SENDERS).len()), (failure, 1));

    report(&namespace, &second, None);
    report(&namespace, &sender(&namespace, "recovered").0, Some("the receiver answered 404"));
    let status = namespace.get("swf", "shop").unwrap()["status"].take();
    let delivery = |index: usize| &status["notifications"]["events"][index]["deliveries"][0];
    assert_eq!([&delivery(0)["state"], &delivery(1)["message"]], ["Sent", "the receiver answered 404"]);
    assert_eq!(status["phase"], "Succeeded");
}

#[test]
fn a_schedule_keeps_a_run_until_it_has_told_and_its_next_success_is_a_recovery() {
    let Some(namespace) = Namespace::new("nights") else { return };
    let ticked = |ago| (Timestamp::now() - SignedDuration::from_mins(ago)).strftime("%M %H * * *").to_string();
    let run = notifying(workflow_spec(json!({"retries": 0})));
    let spec = json!({"schedule": ticked(60), "failedJobsHistoryLimit": 0, "workflowSpec": run});
    namespace.create("scwf", &manifest("CronWorkflow", "nightly", &spec));
    let last = Timestamp::now() - SignedDuration::from_hours(48);
    namespace.patch("scwf", "nightly/status", &json!({"status": {"lastScheduleTime": last}}));
    let _operator = namespace.operator();
    finish(&namespace, "failed");
    let (pod, failure) = sender(&namespace, "failed");
    let run = failure["name"].as_str().unwrap();
    namespace.patch("scwf", "nightly", &json!({"spec": {"startingDeadlineSeconds": 9000}}));
    namespace.wait_for_condition("scwf", "nightly", "Ready", "True");
    assert!(namespace.get("swf", run).is_some());
    report(&namespace, &pod, None);
    namespace.wait_until_gone("swf", run);

    namespace.patch("scwf", "nightly", &json!({"spec": {"schedule": ticked(30)}}));
    finish(&namespace, "finished");
    assert_ne!(sender(&namespace, "recovered").1["name"], run);
}

#[test]
fn a_stall_of_five_minutes_is_told_of_and_so_is_its_end() {
    let Some(namespace) = Namespace::new("stalls") else { return };
    let _operator = namespace.operator();
    let broken = notifying(workflow_spec(json!({"next": ["nowhere"]})));
    let cron = json!({"schedule": "0 0 29 2 *", "workflowSpec": broken});
    let mended = json!({"workflowSpec": notifying(workflow_spec(json!({})))});
    let issuer = notifying(json!({"input": {"files": {"issuer": "nowhere"}}, "output": {"folder": "out"}}));
    for (resource, kind, spec) in
        [("sis", "Issuer", &issuer), ("swf", "Workflow", &broken), ("scwf", "CronWorkflow", &cron)]
    {
        namespace.create(resource, &manifest(kind, "shop", spec));
        age_stall(&namespace, resource, "shop");
        let (pod, stall) = sender(&namespace, "stalled");
        assert!(stall["kind"] == kind && stall["text"].as_str().unwrap().contains("nowhere"), "{stall}");
        report(&namespace, &pod, None);
    }
    namespace.patch("scwf", "shop", &json!({"spec": mended}));
    assert_eq!(sender(&namespace, "recovered").1["kind"], "CronWorkflow");
}
