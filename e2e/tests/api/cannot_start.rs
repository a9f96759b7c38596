//! A job that cannot start does not look healthy, and a correction reaches it.

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use sluice_e2e::{Namespace, condition, name_of, wait_until};

use crate::{
    admission::{manifest, workflow_spec},
    cron::ticked,
};

fn ago(minutes: i64) -> Timestamp {
    Timestamp::now() - SignedDuration::from_mins(minutes)
}

/// The operator may write an older status once more, so this is repeated until it has taken.
fn let_five_minutes_pass(namespace: &Namespace, run: &str) {
    wait_until("the run to stall", || {
        let earlier = json!({"status": {"cannotStart": {"since": ago(6).strftime("%FT%TZ").to_string()}}});
        namespace.patch("swf", &format!("{run}/status"), &earlier)["status"]["phase"] == "Stalled"
    });
}

fn wait_for_message(namespace: &Namespace, resource: &str, name: &str, words: &str) -> Value {
    namespace.wait_for_object(resource, name, &format!("to say {words:?}"), |object| {
        condition(object, "Ready")["message"].as_str().is_some_and(|message| message.contains(words))
    })
}

/// A scheduler with no node would give each pod a reason of its own to wait.
fn unscheduled(mut spec: Value) -> Value {
    spec["pod"] = json!({"spec": {"schedulerName": "none"}});
    spec
}

#[test]
fn the_cause_shows_at_once_then_the_run_stalls_and_an_edit_replaces_the_pod() {
    let Some(namespace) = Namespace::new("no-secret") else { return };
    let _operator = namespace.operator();
    let task = |secret: &str| {
        let env = json!([{"name": "KEY", "valueFrom": {"secretKeyRef": {"name": secret, "key": "key"}}}]);
        unscheduled(workflow_spec(json!({"retries": 0, "env": env})))
    };
    namespace.create("swf", &manifest("Workflow", "shop", &task("tpyo")));
    let first = namespace.wait_for_pod("");
    namespace.hold_up_pod(&first, "CreateContainerConfigError", r#"secret "tpyo" not found"#);
    assert!(namespace.wait_for_event("Warning", "CannotStart").contains("tpyo"));
    let row = namespace.kubectl(&["get", "swf"]);
    assert!(row.contains("Running") && row.contains(r#"secret "tpyo" not found"#), "{row}");
    let_five_minutes_pass(&namespace, "shop");

    namespace.patch("swf", "shop", &json!({"spec": task("typo")}));
    let second = namespace.wait_for_pod("sluice.dev/attempt=2");
    assert!(second["spec"].to_string().contains("typo"));
    namespace.wait_for_event("Normal", "PodReplaced");
    namespace.wait_for_condition("swf", "shop", "Stalled", "False");

    // An edit leaves a job that has started alone.
    namespace.start_pod(&second);
    namespace.patch("swf", "shop", &json!({"spec": task("other")}));
    namespace.wait_for_condition("swf", "shop", "Reconciling", "True");
    namespace.finish_pod(&second, "finished");
    assert_eq!(namespace.wait_for_condition("swf", "shop", "Succeeded", "True")["status"]["tasks"][0]["attempts"], 2);
}

#[test]
fn a_schedule_says_that_its_run_is_stuck_and_its_ticks_are_missed_and_recovers_when_corrected() {
    let Some(namespace) = Namespace::new("no-image") else { return };
    let spec = json!({"schedule": ticked(60), "workflowSpec": unscheduled(workflow_spec(json!({"retries": 0})))});
    namespace.create("scwf", &manifest("CronWorkflow", "nightly", &spec));
    namespace.patch("scwf", "nightly/status", &json!({"status": {"lastScheduleTime": ago(24 * 60)}}));
    let mut operator = namespace.operator();
    let first = namespace.wait_for_pod("");
    let run = first["metadata"]["labels"]["sluice.dev/workflow"].as_str().unwrap();
    namespace.hold_up_pod(&first, "ImagePullBackOff", "no image shop");
    wait_for_message(&namespace, "scwf", "nightly", "no image shop");
    let_five_minutes_pass(&namespace, run);
    let stalled = namespace.wait_for_condition("scwf", "nightly", "Stalled", "True");
    assert_eq!(condition(&stalled, "Ready")["reason"], "RunStalled");

    // Two more ticks come. The second takes the place of the first, which never gets a run.
    for (minutes_ago, missed) in [(50, 0), (40, 1)] {
        let edited = namespace.patch("scwf", "nightly", &json!({"spec": {"schedule": ticked(minutes_ago)}}));
        let cron = namespace.wait_for_condition("scwf", name_of(&edited), "Stalled", "True");
        assert_eq!(cron["status"]["missedTicks"], missed);
    }
    wait_for_message(&namespace, "scwf", "nightly", "missed the tick at");
    assert!(namespace.wait_for_event("Warning", "TicksMissed").contains("no image shop"));

    namespace.patch("scwf", "nightly", &json!({"spec": {"workflowSpec": {"image": "shop:2"}}}));
    let second = namespace.wait_for_pod("sluice.dev/attempt=2");
    assert_eq!(second["spec"]["containers"][0]["image"], "shop:2");
    namespace.wait_for_condition("scwf", "nightly", "Ready", "True");
    // The run keeps the correction.
    operator.start();
    namespace.delete("pods", name_of(&second));
    let third = namespace.wait_for_pod("sluice.dev/attempt=3");
    assert_eq!(third["spec"]["containers"][0]["image"], "shop:2");
    namespace.finish_pod(&third, "finished");
    namespace.wait_for_condition("swf", run, "Succeeded", "True");
    wait_until("the tick that waited", || namespace.list("swf", "").len() == 2);
}

#[test]
fn a_quota_is_named_and_the_charts_default_resources_meet_it() {
    let Some(namespace) = Namespace::new("defaults") else { return };
    let quota = json!({"metadata": {"name": "team"}, "spec": {"hard": {"limits.memory": "4Gi"}}});
    namespace.create("resourcequotas", &quota);
    namespace.wait_for_object("resourcequotas", "team", "to count", |quota| quota["status"]["used"].is_object());
    let mut operator = namespace.operator();
    namespace.create("swf", &manifest("Workflow", "shop", &workflow_spec(json!({}))));
    assert!(namespace.wait_for_event("Warning", "CannotStart").contains("must specify limits.memory"));

    operator.command.env("SLUICE_DEFAULT_RESOURCES", r#"{"limits": {"memory": "1Gi"}}"#);
    operator.command.env("SLUICE_DEFAULT_POD", r#"{"spec": {"schedulerName": "none"}}"#);
    operator.start();
    assert_eq!(namespace.wait_for_pod("")["spec"]["schedulerName"], "none");
    wait_for_message(&namespace, "swf", "shop", "running crawl");
}
