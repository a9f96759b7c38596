//! The chart's alerts, in a Prometheus that scrapes the operator.

use std::{
    collections::BTreeSet,
    fs,
    process::{Child, Command, Stdio},
};

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use sluice_e2e::{Namespace, checkout, try_run, wait_for, wait_until};
use sluice_testbed::{Port, tool};
use tempfile::TempDir;

use crate::admission::{manifest, workflow_spec};

struct Prometheus {
    process: Child,
    port: Port,
    _folder: TempDir,
}

impl Prometheus {
    fn scraping(target: &Port) -> Option<Self> {
        let (folder, port) = (TempDir::new().unwrap(), Port::reserve());
        let settings = json!({
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": [checkout().join("charts/sluice/alerts.yaml")],
            "scrape_configs": [{"job_name": "sluice", "static_configs": [{"targets": [target.address]}]}],
        });
        fs::write(folder.path().join("prometheus.yml"), settings.to_string()).unwrap();
        let mut command = Command::new(tool("prometheus")?);
        command.arg(format!("--web.listen-address={}", port.address)).current_dir(&folder).stderr(Stdio::null());
        Some(Self { process: command.spawn().unwrap(), port, _folder: folder })
    }

    /// The alerts whose condition holds, however briefly, each with the labels that name an object.
    fn alerts(&self) -> Option<BTreeSet<String>> {
        let url = format!("http://{}/api/v1/rules", self.port.address);
        let reply = try_run(Command::new("curl").args(["-fsS", "--noproxy", "*", &url])).ok()?;
        let reply: Value = serde_json::from_str(&reply).unwrap();
        let rules = reply["data"]["groups"][0]["rules"].as_array()?;
        assert!(rules.iter().all(|rule| rule["health"] != "err"), "{reply}");
        let name = |alert: &Value| {
            assert!(!alert["annotations"]["summary"].as_str().unwrap().contains("<error"), "{alert}");
            let labels = ["alertname", "cronworkflow", "task"].map(|label| alert["labels"][label].as_str());
            labels.into_iter().flatten().collect::<Vec<_>>().join(" ")
        };
        Some(rules.iter().flat_map(|rule| rule["alerts"].as_array().unwrap()).map(name).collect())
    }

    #[track_caller]
    fn wait_for_alerts(&self, expected: &[&str]) {
        let (expected, mut last): (BTreeSet<_>, _) = (expected.iter().map(|name| name.to_string()).collect(), None);
        wait_until(&format!("the alerts {expected:?}"), || {
            let alerts = self.alerts();
            if alerts != last {
                eprintln!("the alerts are {alerts:?}");
            }
            last = alerts;
            last.as_ref() == Some(&expected)
        });
    }
}

impl Drop for Prometheus {
    fn drop(&mut self) {
        _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

fn ago(hours: i64) -> String {
    format!("{:.6}", Timestamp::now() - SignedDuration::from_hours(hours))
}

#[test]
fn each_trouble_of_a_schedule_raises_its_alert_and_a_healthy_one_raises_none() {
    let Some(namespace) = Namespace::new("alerts") else { return };
    let (port, mut operator) = (Port::reserve(), namespace.stopped_operator());
    let Some(prometheus) = Prometheus::scraping(&port) else { return };
    prometheus.wait_for_alerts(&["SluiceHasNoLeader"]);

    let mut run = workflow_spec(json!({"retries": 0}));
    run["pod"] = json!({"spec": {"schedulerName": "none"}});
    let usual = json!({"name": "crawl", "items": [100, 100, 60], "handled": 100, "rejected": 5, "lastFailure": ago(9)});
    let odd = json!({"name": "crawl", "items": [100, 100, 40], "handled": 100, "rejected": 6});
    for (name, task, last_success) in
        [("healthy", &usual, 1), ("odd", &odd, 1), ("silent", &usual, 8), ("stuck", &usual, 1)]
    {
        let spec = json!({"schedule": "@yearly", "expectSuccessWithin": "6h", "workflowSpec": run});
        namespace.create("scwf", &manifest("CronWorkflow", name, &spec));
        let recent = json!({"lastSuccess": ago(last_success), "seconds": [60], "tasks": [task]});
        let mut status = json!({"recent": recent});
        if name == "stuck" {
            status["lastScheduleTime"] = json!("2020-01-01T00:00:00Z");
        }
        namespace.patch("scwf", &format!("{name}/status"), &json!({"status": status}));
    }
    operator.command.env("SLUICE_METRICS_ADDRESS", "127.0.0.1");
    operator.command.env("SLUICE_METRICS_PORT", port.address.port().to_string());
    operator.start();
    let lasting = ["SluiceFewerItems odd crawl", "SluiceTaskRejects odd crawl", "SluiceNoRecentSuccess silent"];
    prometheus.wait_for_alerts(&lasting);

    let pod = namespace.wait_for_pod("");
    let stuck = pod["metadata"]["labels"]["sluice.dev/workflow"].as_str().unwrap();
    namespace.hold_up_pod(&pod, "ImagePullBackOff", "no image");
    namespace.patch("swf", &format!("{stuck}/status"), &json!({"status": {"started": ago(1)}}));
    namespace.patch("scwf", "stuck/status", &json!({"status": {"missedTicks": 1}}));
    let held_up = ["SluiceJobCannotStart stuck crawl", "SluiceRunTakesLong stuck", "SluiceTicksMissed stuck"];
    prometheus.wait_for_alerts(&[lasting, held_up].concat());

    namespace.finish_pod(&pod, "failed");
    wait_for("the failure to be counted", || {
        namespace.get("scwf", "stuck")?["status"]["recent"].get("lastFailure").cloned()
    });
    // A failure is still told of when its Workflow is gone.
    namespace.delete("swf", stuck);
    let failed = ["SluiceTaskFailed stuck crawl", "SluiceWorkflowFailed", "SluiceTicksMissed stuck"];
    prometheus.wait_for_alerts(&[lasting, failed].concat());
}
