//! The CronWorkflow controller. Most tests put their ticks in the past, so that they need not wait for one.

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use sluice_e2e::{Namespace, condition, name_of, wait_for, wait_until};

use crate::admission::{manifest, workflow_spec};

/// A daily schedule whose last tick was this many minutes ago.
pub fn ticked(minutes_ago: i64) -> String {
    (Timestamp::now() - SignedDuration::from_mins(minutes_ago)).strftime("%M %H * * *").to_string()
}

/// A CronWorkflow that no operator has served for five ticks.
fn create(namespace: &Namespace, mut spec: Value) {
    spec["schedule"] = json!(ticked(60));
    spec["workflowSpec"] = workflow_spec(json!({"retries": 0}));
    // A scheduler with no node would make each job one that cannot start.
    spec["workflowSpec"]["pod"] = json!({"spec": {"schedulerName": "none"}});
    namespace.create("scwf", &manifest("CronWorkflow", "nightly", &spec));
    let last = Timestamp::now() - SignedDuration::from_hours(5 * 24);
    namespace.patch("scwf", "nightly/status", &json!({"status": {"lastScheduleTime": last}}));
}

/// The CronWorkflow, once the operator has acted on an edit.
fn edit(namespace: &Namespace, spec: Value) -> Value {
    namespace.patch("scwf", "nightly", &json!({"spec": spec}));
    namespace.wait_for_condition("scwf", "nightly", "Ready", "True")
}

fn runs(namespace: &Namespace) -> Vec<String> {
    namespace.list("swf", "").iter().map(|run| name_of(run).to_owned()).collect()
}

fn finish(namespace: &Namespace, run: &str, outcome: &str) {
    namespace.finish_pod(&namespace.wait_for_pod(&format!("sluice.dev/workflow={run}")), outcome);
}

#[test]
fn a_tick_starts_a_run() {
    let Some(namespace) = Namespace::new("tick") else { return };
    let _operator = namespace.operator();
    let spec = json!({"schedule": "* * * * *", "timeZone": "Asia/Kolkata", "workflowSpec": workflow_spec(json!({}))});
    let cron = namespace.create("scwf", &manifest("CronWorkflow", &"long".repeat(60), &spec));
    let run = wait_for("a run", || namespace.list("swf", "").pop());
    let tick = run["metadata"]["annotations"]["sluice.dev/scheduled-time"].as_str().unwrap();
    assert!(tick.ends_with(":00Z") && tick > cron["metadata"]["creationTimestamp"].as_str().unwrap());
    namespace.wait_for_pod("");
}

#[test]
fn five_missed_ticks_get_one_run_which_no_restart_edit_or_resume_repeats() {
    let Some(namespace) = Namespace::new("missed") else { return };
    create(&namespace, json!({"concurrencyPolicy": "Allow", "successfulJobsHistoryLimit": 0}));
    let mut operator = namespace.operator();
    edit(&namespace, json!({}));
    let [run] = &runs(&namespace)[..] else { panic!("not one run") };

    // The operator dies between creating the run and recording it.
    operator.kill();
    namespace.patch(
        "scwf",
        "nightly/status",
        &json!({"status": {"lastScheduleTime": "2020-01-01T00:00:00Z", "active": null}}),
    );
    operator.start();
    assert_eq!(edit(&namespace, json!({"failedJobsHistoryLimit": 2}))["status"]["active"], json!([run]));
    finish(&namespace, run, "finished");
    namespace.wait_until_gone("swf", run);

    operator.start();
    for change in [json!({"suspend": true}), json!({"suspend": false}), json!({"workflowSpec": {"image": "shop:2"}})] {
        let status = &edit(&namespace, change)["status"];
        assert_eq!(status["lastSuccessfulTime"], status["lastScheduleTime"]);
        assert!(runs(&namespace).is_empty());
    }
}

#[test]
fn a_suspended_or_late_tick_starts_nothing() {
    let Some(namespace) = Namespace::new("late") else { return };
    create(&namespace, json!({"suspend": true}));
    let _operator = namespace.operator();
    assert_eq!(condition(&edit(&namespace, json!({})), "Ready")["reason"], "Suspended");
    let late = edit(&namespace, json!({"suspend": false, "startingDeadlineSeconds": 600}));
    assert_eq!(condition(&late, "Ready")["reason"], "TickMissed");
    assert!(runs(&namespace).is_empty());
    edit(&namespace, json!({"startingDeadlineSeconds": 7200}));
    assert_eq!(runs(&namespace).len(), 1);
}

#[test]
fn a_tick_waits_for_joins_or_replaces_a_running_workflow_as_the_policy_says() {
    let Some(namespace) = Namespace::new("policy") else { return };
    create(&namespace, json!({}));
    let _operator = namespace.operator();
    edit(&namespace, json!({}));
    assert_eq!(condition(&edit(&namespace, json!({"schedule": ticked(50)})), "Ready")["reason"], "RunActive");
    let [first] = &runs(&namespace)[..] else { panic!("not one run") };
    finish(&namespace, first, "finished");
    wait_until("the tick that waited", || runs(&namespace).len() == 2);

    let allowed = edit(&namespace, json!({"schedule": ticked(40), "concurrencyPolicy": "Allow"}));
    assert_eq!(allowed["status"]["active"].as_array().unwrap().len(), 2);
    let replaced = edit(&namespace, json!({"schedule": ticked(30), "concurrencyPolicy": "Replace"}));
    let last = replaced["status"]["active"][0].as_str().unwrap();
    assert_eq!(runs(&namespace), [first, last]);
    wait_until("the replaced runs' pods to go", || {
        namespace.list("pods", "").iter().all(|pod| pod["metadata"]["labels"]["sluice.dev/workflow"] == last)
    });
}

#[test]
fn history_limits_keep_the_newest_runs_and_spare_a_users_workflow() {
    let Some(namespace) = Namespace::new("history") else { return };
    create(&namespace, json!({"successfulJobsHistoryLimit": 1}));
    namespace.create("swf", &manifest("Workflow", "nightly-1", &workflow_spec(json!({}))));
    let _operator = namespace.operator();
    finish(&namespace, "nightly-1", "finished");
    let mut made = Vec::new();
    for (minutes_ago, outcome) in [(60, "finished"), (50, "failed"), (40, "finished"), (30, "failed")] {
        let cron = edit(&namespace, json!({"schedule": ticked(minutes_ago), "concurrencyPolicy": "Allow"}));
        let run = cron["status"]["active"].as_array().unwrap().last().unwrap().as_str().unwrap().to_owned();
        made.push((run, outcome));
    }
    // A minute may have turned before the first edit, which then made a tick of its own.
    for run in runs(&namespace).iter().skip(1) {
        finish(&namespace, run, made.iter().find(|(name, _)| name == run).map_or("finished", |(_, outcome)| outcome));
    }
    wait_until("the older runs to go", || runs(&namespace) == ["nightly-1", &made[2].0, &made[3].0]);
}
