//! `sluice ui` on a cluster, in a real browser.

use serde_json::json;
use sluice_e2e::name_of;
use sluice_testbed::{Browser, Dashboard};

use crate::stage::Stage;

#[test]
fn the_dashboard_follows_pods_schedules_and_a_store_that_fails() {
    let Some(mut stage) = Stage::new("dashboard") else { return };
    let Some(mut browser) = Browser::start() else { return };
    stage.deploy("Workflow", "run", "  tasks: [{name: talk, command: checkpoint go, retries: 0}]");
    stage.deploy("Workflow", "paused", "  suspend: true\n  tasks: [{name: talk, command: 'true'}]");
    stage.deploy("Workflow", "typo", "  tasks: [{name: talk, command: 'true', next: [nowhere]}]");
    stage.deploy("Issuer", "dedupe", "  input: {files: {folder: raw}}\n  output: {folder: out}");
    let run = json!({"image": "localhost/crawler:test", "tasks": [{"name": "count", "command": "true"}]});
    let cron = json!({
        "apiVersion": "sluice.dev/v1alpha1", "kind": "CronWorkflow", "metadata": {"name": "yearly"},
        "spec": {"schedule": "0 0 29 2 *", "workflowSpec": run},
    });
    stage.create("scwf", &cron);
    let server = Dashboard::serve(&mut stage.sluice_command(&["ui"]));
    let namespace = stage.name.clone();
    let url = |selection: &str| server.url(&format!("namespace={namespace}&{selection}"));

    browser.open(&url("workflow=paused"));
    browser.sees("#workflow .badge", "Suspended");
    browser.sees("details[open] [data-command=resume]", &format!("sluice resume swf/paused -n {namespace}"));
    browser.open(&url("workflow=typo"));
    browser.sees("#workflow .notice[data-phase=Stalled]", "nowhere");

    browser.open(&url("schedule=yearly"));
    browser.sees("#schedule .facts", "Next runin ");
    let submit = browser.texts("[data-command=submit] pre").remove(0);
    sluice_e2e::run(stage.cluster.command(sluice_e2e::sluice_binary()).args(submit.split(' ').skip(1)));

    browser.open(&url("workflow=run&task=talk"));
    browser.sees(".log", "talk.0.1 waits for go");
    let pod = stage.wait_for_pod("sluice.dev/workflow=run");
    let eviction = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name_of(&pod)}});
    stage.request("POST", &format!("{}/{}/eviction", stage.path("pods"), name_of(&pod)), &eviction).unwrap();
    browser.sees(".log", "talk.0.1 waits for go\nsluice: lost");
    stage.open("go");
    browser.sees(".attempts tr:nth-child(2)", "finished");
    assert_eq!(browser.texts(".attempts td:nth-child(2)"), ["lost", "finished"]);

    browser.open(&url("schedule=yearly"));
    browser.sees("#schedule tbody", "Succeeded");
    browser.sees("#history", "1 succeeded");

    stage.s3.put(&stage.key("raw/a.jl"), b"{\"id\": 1}\n");
    browser.open(&url("issuer=dedupe"));
    browser.sees("[data-issuer][data-phase=Running]", "Issued1");
    stage.s3.kill();
    browser.sees("[data-issuer]:not([data-phase=Running]) .reason", "");
    browser.sees("[data-issuer]", "Issued1");
    stage.s3.restart();
    browser.sees("[data-issuer][data-phase=Running]", "Issued1");
}
