//! What the chart renders.

use std::process::Command;

use serde_json::{Value, json};
use sluice_testbed::{checkout, tool, try_run};

const NAMESPACE: &str = "apiVersion: v1
kind: Namespace
metadata:
  name: sluice-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
";

fn helm() -> Option<Command> {
    let mut helm = Command::new(tool("helm")?);
    helm.current_dir(checkout()).env("KUBECONFIG", "/dev/null");
    helm.args(["template", "sluice", "charts/sluice", "--namespace=sluice-system", "--kube-version=1.34.0"]);
    Some(helm)
}

fn template(values: &[&str]) -> Option<Result<String, String>> {
    Some(try_run(helm()?.args(values.iter().map(|value| format!("--set={value}")))))
}

pub fn plain_manifest() -> Option<String> {
    let rendered = template(&[])?.unwrap();
    let lines = rendered.lines().filter(|line| !line.trim().is_empty() && !line.starts_with('#'));
    let body: String = lines.flat_map(|line| [line, "\n"]).collect();
    Some(format!("# Generated from charts/sluice by `make generate`.\n{NAMESPACE}{body}"))
}

fn objects(values: &[&str]) -> Option<Vec<Value>> {
    let rendered = template(&[&["crds.enabled=false"], values].concat())?.unwrap();
    Some(serde_saphyr::from_multiple(&rendered).unwrap())
}

#[test]
fn a_wrong_value_is_refused_by_name() {
    for (value, named) in [
        ("storage.url=data", "url"),
        ("storage.endpoint=http://minio:9000", "url"),
        ("storage.bucket=data", "bucket"),
        ("watchNamespace=shop", "watchNamespace"),
        ("log.format=xml", "format"),
    ] {
        let Some(result) = template(&[value]) else { return };
        assert!(result.unwrap_err().contains(named), "{value}");
    }
}

#[test]
fn with_listed_namespaces_the_operator_has_no_right_outside_them() {
    let Some(objects) = objects(&["watchNamespaces={shop,news}"]) else { return };
    let bindings = objects.iter().filter(|object| object.get("subjects").is_some());
    let scopes: Vec<_> = bindings.map(|binding| &binding["metadata"]["namespace"]).collect();
    assert_eq!(json!(scopes), json!(["shop", "news", "sluice-system"]));
}

#[test]
fn no_role_reaches_secrets_or_lets_the_operator_edit_a_spec() {
    let Some(objects) = objects(&["rbac.aggregate=false"]) else { return };
    let rules: Vec<_> = objects.iter().filter_map(|object| object["rules"].as_array()).flatten().collect();
    assert!(!rules.is_empty());
    for rule in rules {
        let lists = |field: &str, names: &[&str]| {
            rule[field].as_array().unwrap().iter().any(|it| names.contains(&it.as_str().unwrap()))
        };
        assert!(!lists("resources", &["*", "secrets"]), "{rule}");
        assert!(
            !(lists("resources", &["workflows", "cronworkflows", "issuers"])
                && lists("verbs", &["*", "update", "patch"])),
            "{rule}"
        );
    }
}

#[test]
fn a_tag_of_digits_stays_as_written() {
    let Some(objects) = objects(&["image.tag=20260101"]) else { return };
    let deployment = objects.iter().find(|object| object["kind"] == "Deployment").unwrap();
    assert_eq!(deployment["spec"]["template"]["spec"]["containers"][0]["image"], "localhost/sluice:20260101");
}

#[test]
fn a_tag_that_yaml_reads_as_a_number_is_refused() {
    for tag in ["0123456", "12345e6", "1.10"] {
        let Some(mut helm) = helm() else { return };
        let values = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("numeric-tag.yaml");
        std::fs::write(&values, format!("image: {{tag: {tag}}}")).unwrap();
        assert!(try_run(helm.arg("--values").arg(values)).unwrap_err().contains("put it in quotes"), "{tag}");
    }
}

#[test]
fn a_digest_variables_and_labels_are_added_and_no_label_is_there_twice() {
    let digest = format!("sha256:{}", "0".repeat(64));
    let Some(objects) = objects(&[
        &format!("image.digest={digest}"),
        "extraEnv[0].name=TZ,extraEnv[0].value=UTC",
        r"commonLabels.team=crawl,commonLabels.app\.kubernetes\.io/name=other",
        r"metrics.alerts.enabled=true,metrics.labels.app\.kubernetes\.io/instance=prometheus",
    ]) else {
        return;
    };
    for object in &objects {
        let labels = &object["metadata"]["labels"];
        let instance = if object["kind"] == "PrometheusRule" { "prometheus" } else { "sluice" };
        let found = ["team", "app.kubernetes.io/name", "app.kubernetes.io/instance"].map(|name| &labels[name]);
        assert_eq!(found, ["crawl", "sluice", instance], "{object}");
    }
    let deployment = objects.iter().find(|object| object["kind"] == "Deployment").unwrap();
    let container = &deployment["spec"]["template"]["spec"]["containers"][0];
    let (env, image) = (container["env"].as_array().unwrap(), format!("localhost/sluice:dev@{digest}"));
    assert_eq!(container["image"], image);
    assert!(env.contains(&json!({"name": "SLUICE_IMAGE", "value": image})));
    assert!(env.contains(&json!({"name": "TZ", "value": "UTC"})));
}

#[test]
fn monitoring_objects_appear_only_when_asked_for_and_carry_the_given_labels() {
    let labelled = |values: &[&str]| {
        let objects = objects(&[values, &["metrics.labels.team=crawl"]].concat())?;
        Some(
            objects
                .into_iter()
                .filter(|it| it["metadata"]["labels"]["team"] == "crawl")
                .map(|it| it["kind"].clone())
                .collect::<Value>(),
        )
    };
    let Some(by_default) = labelled(&[]) else { return };
    assert_eq!(by_default, json!([]));
    let all = ["metrics.serviceMonitor.enabled=true", "metrics.podMonitor.enabled=true", "metrics.alerts.enabled=true"];
    assert_eq!(labelled(&all).unwrap(), json!(["PodMonitor", "PrometheusRule", "ServiceMonitor"]));
}

#[test]
fn a_network_policy_admits_the_operator_to_issuers_and_nobody_by_an_empty_rule() {
    let Some(objects) = objects(&["networkPolicy.enabled=true", "watchNamespaces={shop}"]) else { return };
    let policies: Vec<_> = objects.iter().filter(|object| object["kind"] == "NetworkPolicy").collect();
    let [operator, issuers] = policies[..] else { panic!("not two policies") };
    assert_eq!((&operator["spec"]["ingress"], &issuers["metadata"]["namespace"]), (&Value::Null, &json!("shop")));
    let [peer] = &issuers["spec"]["ingress"][0]["from"].as_array().unwrap()[..] else { panic!("not one peer") };
    assert_eq!(peer["podSelector"], operator["spec"]["podSelector"]);
    assert_eq!(peer["namespaceSelector"]["matchLabels"]["kubernetes.io/metadata.name"], "sluice-system");
}

#[test]
fn a_right_that_outlives_the_roles_is_given_only_where_kubernetes_needs_it() {
    for (version, values, given) in [
        ("1.32.9-eks-1", "watchNamespaces={shop}", true),
        ("1.32.0", "watchNamespaces={shop},rbac.aggregate=false", false),
        ("1.32.0", "watchNamespaces={shop},rbac.outliveRoles=false", false),
        ("1.32.0", "replicas=1", false),
        ("1.33.0", "watchNamespaces={shop}", false),
    ] {
        let Some(mut helm) = helm() else { return };
        let rendered = try_run(helm.args(["--set=crds.enabled=false", "--kube-version", version, "--set", values]));
        assert_eq!(rendered.unwrap().contains("ValidatingAdmissionPolicy"), given, "{version} {values}");
    }
}

#[test]
fn the_operator_runs_on_its_images_architecture() {
    let Some(objects) = objects(&["image.architecture=amd64", "nodeSelector.pool=system"]) else { return };
    let deployment = objects.iter().find(|object| object["kind"] == "Deployment").unwrap();
    let selector = &deployment["spec"]["template"]["spec"]["nodeSelector"];
    assert_eq!(*selector, json!({"kubernetes.io/arch": "amd64", "pool": "system"}));
}
