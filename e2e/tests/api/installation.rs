//! The chart on a real API server, and its operator as processes with the chart's settings and rights alone.

use std::{fs, process::Command};

use serde_json::{Value, json};
use sluice_e2e::{Namespace, Operator, block_on, checkout, condition, name_of, run, try_run, wait_for, wait_until};
use tempfile::NamedTempFile;

use crate::admission::{issuer_spec, manifest, workflow_spec};

struct Release {
    home: Namespace,
    work: Namespace,
    kubeconfig: NamedTempFile,
}

impl Release {
    fn install(values: &[&str]) -> Option<Self> {
        let (home, work) = (Namespace::new("sluice")?, Namespace::new("work")?);
        let watched = format!("--set=watchNamespaces={{{},{}}}", home.name, work.name);
        let install = ["install", &home.name, "charts/sluice", "--set=crds.enabled=false,storage.url=s3://b", &watched];
        home.helm(&[&install, values].concat());
        let mut config: Value =
            serde_json::from_str(&home.kubectl(&["config", "view", "--flatten", "-o=json"])).unwrap();
        config["users"][0]["user"] = json!({"token": home.kubectl(&["create", "token", &home.name]).trim()});
        let kubeconfig = NamedTempFile::new().unwrap();
        fs::write(&kubeconfig, config.to_string()).unwrap();
        Some(Self { home, work, kubeconfig })
    }

    /// A process in place of a pod of the Deployment, which its `restricted` namespace has admitted.
    fn replica(&self, name: &str) -> Operator {
        let pod = self.home.wait_for_pod("app.kubernetes.io/name=sluice");
        let mut operator = self.home.stopped_operator();
        for variable in pod["spec"]["containers"][0]["env"].as_array().unwrap() {
            let value = match variable["valueFrom"]["fieldRef"]["fieldPath"].as_str() {
                Some("metadata.namespace") => &self.home.name,
                Some("metadata.name") => name,
                Some("status.podIP") => "127.0.0.1",
                _ => variable["value"].as_str().unwrap(),
            };
            operator.command.env(variable["name"].as_str().unwrap(), value);
        }
        operator.command.env("KUBECONFIG", self.kubeconfig.path()).env("SLUICE_METRICS_PORT", "0");
        operator.start();
        operator
    }

    fn wait_for_leader(&self, name: &str) {
        self.home.wait_for_object("leases", &self.home.name, "to be held", |it| it["spec"]["holderIdentity"] == name);
    }

    fn run_workflow(&self, name: &str, outcome: &str) {
        self.work.create("swf", &manifest("Workflow", name, &workflow_spec(json!({"retries": 0}))));
        self.work.finish_pod(&self.work.wait_for_pod(&format!("sluice.dev/workflow={name}")), outcome);
        self.work.wait_for_condition("swf", name, "Reconciling", "False");
    }
}

impl Drop for Release {
    fn drop(&mut self) {
        _ = try_run(self.home.cluster.command("helm").args(["uninstall", "-n", &self.home.name, &self.home.name]));
    }
}

fn metrics(operator: &Operator) -> String {
    let address = wait_for("the address of the metrics", || {
        let mut lines =
            operator.log().lines().filter_map(|line| serde_json::from_str::<Value>(line).ok()).collect::<Vec<_>>();
        lines.retain(|line| line["message"] == "serving metrics");
        Some(lines.pop()?["address"].as_str()?.to_owned())
    });
    run(Command::new("curl").args(["-fsS", "--noproxy", "*", &format!("http://{address}/metrics")]))
}

#[test]
fn the_charts_rights_are_enough_and_its_alerts_use_metrics_that_exist() {
    let Some(release) = Release::install(&[]) else { return };
    let (operator, work) = (release.replica("a"), &release.work);
    release.run_workflow("shop", "failed");
    work.create("sis", &manifest("Issuer", "consumer", &issuer_spec(json!({}))));
    let pod = work.wait_for_pod("sluice.dev/issuer=consumer");
    work.patch("sis", "consumer", &json!({"spec": {"suspend": true}}));
    work.wait_until_gone("pods", name_of(&pod));
    let spec =
        json!({"schedule": "@yearly", "workflowSpec": workflow_spec(json!({})), "successfulJobsHistoryLimit": 0});
    work.create("scwf", &manifest("CronWorkflow", "yearly", &spec));
    work.wait_for_condition("scwf", "yearly", "Ready", "True");
    work.patch("scwf", "yearly/status", &json!({"status": {"lastScheduleTime": "2020-01-01T00:00:00Z"}}));
    work.finish_pod(&work.wait_for_pod("sluice.dev/task=crawl"), "finished");
    wait_until("the run to be pruned", || work.list("swf", "").len() == 1);
    assert!(work.kubectl(&["events", "--for=scwf/yearly"]).contains("RunCreated"));
    assert!(!operator.log().contains("forbidden"), "{}", operator.log());

    let (metrics, alerts) =
        (metrics(&operator), fs::read_to_string(checkout().join("charts/sluice/alerts.yaml")).unwrap());
    assert!(metrics.contains(&format!(r#"objects{{kind="Workflow",namespace="{}",phase="Failed"}} 1"#, work.name)));
    let words = alerts.split(|c: char| !c.is_ascii_lowercase() && c != '_');
    for name in words.filter(|word| word.starts_with("sluice_operator")) {
        assert!(metrics.lines().any(|line| line.starts_with(name)), "{name} is not in\n{metrics}");
    }
}

#[test]
fn a_watched_namespace_that_is_gone_is_named_and_holds_up_no_other() {
    let Some(release) = Release::install(&[]) else { return };
    let mut operator = release.replica("a");
    operator.command.env("SLUICE_WATCH_NAMESPACES", format!("gone,{}", release.work.name));
    // A lease that names this replica is taken up at once.
    operator.start();
    release.run_workflow("shop", "finished");
    assert!(release.home.wait_for_event("Warning", "NamespaceNotServed").contains(r#""gone""#));
    let metrics = metrics(&operator);
    for (namespace, value) in [("gone", 1), (&release.work.name, 0)] {
        assert!(metrics.contains(&format!(r#"namespace_unserved{{namespace="{namespace}"}} {value}"#)), "{metrics}");
    }
}

#[test]
fn a_namespace_that_loses_its_role_before_its_pods_is_still_deleted() {
    let Some(release) = Release::install(&["--set=rbac.outliveRoles=true,networkPolicy.enabled=true"]) else { return };
    let (_operator, work) = (release.replica("a"), &release.work);
    work.create("swf", &manifest("Workflow", "shop", &workflow_spec(json!({}))));
    let pod = work.wait_for_pod("");
    // The order in which Kubernetes may delete them before 1.33.
    work.kubectl(&["delete", "roles,rolebindings", "--all"]);
    work.delete("swf", "shop");
    work.wait_until_gone("pods", name_of(&pod));

    let elsewhere = Namespace::new("elsewhere").unwrap();
    elsewhere.create("pods", &json!({"metadata": {"name": "other"}, "spec": pod["spec"]}));
    let url = format!("{}/other", elsewhere.path("pods"));
    wait_until("the policy to hold", || {
        refusal_of_patch(&release, &url).is_some_and(|words| words.contains("only in its watchNamespaces"))
    });
}

/// What the API server says when the operator's account labels an object, unless it agrees.
fn refusal_of_patch(release: &Release, path: &str) -> Option<String> {
    let account = format!("system:serviceaccount:{0}:{0}", release.home.name);
    let request = http::Request::patch(path).header("content-type", "application/merge-patch+json");
    let request = request.header("impersonate-user", account).body(br#"{"metadata":{"labels":{"a":"b"}}}"#.to_vec());
    let client = release.home.cluster.client.clone();
    block_on(async move { client.request_text(request.unwrap()).await }).err().map(|error| error.to_string())
}

#[test]
fn one_replica_leads_and_another_takes_over_when_it_stops_or_is_killed() {
    let Some(release) = Release::install(&[]) else { return };
    let mut first = release.replica("a");
    release.wait_for_leader("a");
    let mut second = release.replica("b");
    release.run_workflow("one", "finished");
    assert!(
        metrics(&first).contains("sluice_operator_leader 1") && metrics(&second).contains("sluice_operator_leader 0")
    );
    assert!(!metrics(&second).contains("reconciliations_total{"));

    run(Command::new("kill").args(["-TERM", &first.process().id().to_string()]));
    assert!(first.process().wait().unwrap().success());
    assert_ne!(release.home.get("leases", &release.home.name).unwrap()["spec"]["holderIdentity"], "a");
    release.wait_for_leader("b");
    release.run_workflow("two", "finished");

    first.start();
    second.kill();
    release.wait_for_leader("a");
    release.run_workflow("three", "finished");

    // A leader whose lease was taken stops acting.
    release.home.patch("leases", &release.home.name, &json!({"spec": {"holderIdentity": "c"}}));
    assert!(!wait_for("the old leader to exit", || first.process().try_wait().unwrap()).success());
}

#[test]
fn the_operators_own_namespace_is_refused_unless_a_value_allows_it() {
    for allowed in [false, true] {
        let Some(release) = Release::install(&[&format!("--set=allowOwnNamespace={allowed}")]) else { return };
        let (_operator, home) = (release.replica("a"), &release.home);
        home.create("sis", &manifest("Issuer", "inside", &issuer_spec(json!({}))));
        let issuer = home.wait_for_condition("sis", "inside", "Ready", "False");
        assert_eq!(condition(&issuer, "Ready")["reason"] == "OwnNamespace", !allowed);
        assert_eq!(home.list("pods", "sluice.dev/issuer").len(), usize::from(allowed));
    }
}

#[test]
fn viewers_read_and_editors_write_but_neither_writes_status() {
    let Some(release) = Release::install(&[]) else { return };
    let work = &release.work;
    let can = |user: &str, request: &[&str]| {
        try_run(work.kubectl_command(&["auth", "can-i", "--as", user]).args(request)).is_ok()
    };
    for role in ["view", "edit"] {
        work.kubectl(&["create", "rolebinding", role, "--clusterrole", role, "--user", role]);
        wait_until("the roles to be aggregated", || can(role, &["list", "workflows.sluice.dev"]));
    }
    wait_until("the roles to be aggregated", || can("edit", &["create", "issuers.sluice.dev"]));
    assert!(!can("view", &["create", "issuers.sluice.dev"]));
    assert!(!can("edit", &["patch", "issuers.sluice.dev", "--subresource=status"]));
}

#[test]
fn an_uninstall_leaves_the_definitions_and_their_objects() {
    let Some(release) = Release::install(&["--set=crds.enabled=true", "--take-ownership"]) else { return };
    release.work.create("sis", &manifest("Issuer", "kept", &issuer_spec(json!({}))));
    assert!(release.home.helm(&["get", "manifest", &release.home.name]).contains("name: issuers.sluice.dev"));
    release.home.helm(&["uninstall", &release.home.name]);
    let definition =
        release.work.kubectl(&["get", "crd/issuers.sluice.dev", "-o=jsonpath={.metadata.deletionTimestamp}"]);
    assert_eq!(definition, "");
    assert!(release.work.get("sis", "kept").is_some());
}
