//! What kubectl, Argo CD and Flux rely on.

use std::{
    fs,
    path::{Path, PathBuf},
};

use serde_json::{Value, json};
use sluice_e2e::{Namespace, checkout, condition, run, wait_until};

use crate::admission::{issuer_spec, manifest, workflow_spec};

/// The files under `folder` whose names end in `extension`, with their text.
fn files(folder: &Path, extension: &str) -> Vec<(PathBuf, String)> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let read = |path: PathBuf| match path.extension() {
        _ if path.is_dir() => files(&path, extension),
        Some(found) if found == extension => vec![(path.clone(), fs::read_to_string(path).unwrap())],
        _ => Vec::new(),
    };
    paths.flat_map(read).collect()
}

#[test]
fn an_object_that_cannot_be_decoded_holds_up_no_other_and_recovers() {
    let Some(namespace) = Namespace::new("undecodable") else { return };
    namespace.create("swf", &manifest("Workflow", "bad", &workflow_spec(json!({"timeout": "soon"}))));
    namespace.create("swf", &manifest("Workflow", "good", &workflow_spec(json!({}))));
    let _operator = namespace.operator();
    let running = namespace.wait_for_pod("sluice.dev/workflow=good");
    namespace.wait_for_condition("swf", "bad", "Stalled", "True");

    // What has run is still known after a slip in an edit.
    namespace.patch("swf", "good", &json!({"spec": {"timeout": "soon"}}));
    let stalled = namespace.wait_for_condition("swf", "good", "Stalled", "True");
    assert_eq!(stalled["status"]["phase"], "Stalled");
    namespace.finish_pod(&running, "finished");
    namespace.patch("swf", "good", &json!({"spec": {"timeout": null}}));
    let done = namespace.wait_for_condition("swf", "good", "Succeeded", "True");
    assert_eq!(done["status"]["tasks"][0]["attempts"], 1);
}

#[test]
fn a_finished_workflow_that_is_applied_again_does_not_run_again() {
    let Some(namespace) = Namespace::new("reapply") else { return };
    let mut operator = namespace.operator();
    let mut workflow = manifest("Workflow", "shop", &workflow_spec(json!({})));
    namespace.apply(&workflow.to_string());
    namespace.finish_pod(&namespace.wait_for_pod(""), "finished");
    let first = namespace.wait_for_condition("swf", "shop", "Succeeded", "True");
    wait_until("the pod to be cleaned up", || namespace.list("pods", "").is_empty());

    operator.start();
    namespace.apply(&workflow.to_string());
    workflow["spec"]["image"] = json!("shop:2");
    namespace.apply(&workflow.to_string());
    let again = namespace.wait_for_condition("swf", "shop", "Succeeded", "True");
    assert_eq!((&again["metadata"]["generation"], &again["status"]["tasks"]), (&json!(2), &first["status"]["tasks"]));
    assert!(namespace.list("pods", "").is_empty());
}

#[test]
fn the_definitions_and_examples_are_stored_as_they_were_written() {
    let Some(namespace) = Namespace::new("drift") else { return };
    namespace.kubectl(&["diff", "-f", "charts/sluice/definitions"]);
    let mut examples = files(&checkout().join("examples"), "yaml");
    examples.retain(|(_, text)| text.contains("apiVersion: sluice.dev/"));
    assert!(!examples.is_empty());
    for (path, _) in examples {
        let path = path.to_str().unwrap();
        let applied: Value = serde_json::from_str(&namespace.kubectl(&["apply", "-o=json", "-f", path])).unwrap();
        // `kubectl diff` fills in defaults on both sides, so it alone would not show one.
        let objects = applied["items"].as_array().cloned().unwrap_or_else(|| vec![applied.clone()]);
        for object in objects.iter().filter(|object| object["apiVersion"] == "sluice.dev/v1alpha1") {
            let written = &object["metadata"]["annotations"]["kubectl.kubernetes.io/last-applied-configuration"];
            let written: Value = serde_json::from_str(written.as_str().unwrap()).unwrap();
            assert_eq!(object["spec"], written["spec"], "{path}");
        }
        namespace.kubectl(&["diff", "-f", path]);
    }
}

#[test]
fn the_plain_manifest_and_its_overlay_pass_a_client_side_apply() {
    let Some(namespace) = Namespace::new("plain") else { return };
    let kubectl = |args: &[&str]| run(namespace.cluster.command("kubectl").args(args));
    kubectl(&["apply", "--warnings-as-errors", "-f", "deploy/sluice.yaml"]);
    kubectl(&["diff", "-f", "deploy/sluice.yaml"]);
    kubectl(&["apply", "--warnings-as-errors", "-k", "examples/gitops/operator"]);
    let env = kubectl(&["set", "env", "--list", "-n", "sluice-system", "deployment/sluice"]);
    assert!(env.contains("SLUICE_STORAGE_URL=s3://crawls/sluice") && env.contains("SLUICE_LEASE=sluice"), "{env}");
    // The definitions stay, since other tests use them.
    kubectl(&["delete", "--wait=false", "-f", "deploy/sluice.yaml", "-l", "app.kubernetes.io/name=sluice"]);
}

#[test]
fn an_object_that_no_operator_has_seen_reads_as_in_progress() {
    let Some(namespace) = Namespace::new("unseen") else { return };
    let cron = json!({"schedule": "@daily", "workflowSpec": workflow_spec(json!({}))});
    let specs = [("swf", "Workflow", workflow_spec(json!({}))), ("sis", "Issuer", issuer_spec(json!({})))];
    for (resource, kind, spec) in specs.into_iter().chain([("scwf", "CronWorkflow", cron)]) {
        namespace.create(resource, &manifest(kind, "new", &spec));
        assert_eq!(namespace.get(resource, "new").unwrap()["status"], json!({"observedGeneration": -1}));
    }
}

#[test]
fn commands_work_beside_another_groups_issuer_and_workflow() {
    let Some(namespace) = Namespace::new("rivals") else { return };
    for (kind, plural) in [("Issuer", "issuers"), ("Workflow", "workflows")] {
        let version =
            json!({"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object"}}});
        let spec = json!({"group": "a.example.com", "scope": "Namespaced", "names": {"kind": kind, "plural": plural}, "versions": [version]});
        let mut definition = manifest("CustomResourceDefinition", &format!("{plural}.a.example.com"), &spec);
        definition["apiVersion"] = json!("apiextensions.k8s.io/v1");
        namespace.apply(&definition.to_string());
    }
    let _operator = namespace.operator();
    namespace.apply(&manifest("Workflow", "shop", &workflow_spec(json!({}))).to_string());
    namespace.apply(&manifest("Issuer", "consumer", &issuer_spec(json!({"suspend": true}))).to_string());
    namespace.finish_pod(&namespace.wait_for_pod("sluice.dev/task=crawl"), "finished");
    let cache = tempfile::tempdir().unwrap();
    let kubectl = |args: &[&str]| run(namespace.kubectl_command(args).arg("--cache-dir").arg(cache.path()));
    wait_until("the rivals to be served", || {
        kubectl(&["api-resources", "--api-group=a.example.com"]).lines().count() == 3
    });
    assert!(!kubectl(&["get", "workflows,issuers"]).contains("shop"), "the bare names must be the rivals'");

    kubectl(&["wait", "--for=condition=Succeeded", "--timeout=2m", "swf/shop"]);
    kubectl(&["wait", "--for=condition=Ready", "--timeout=2m", "sis/consumer"]);
    for listing in [kubectl(&["get", "sluice"]), run(&mut namespace.sluice_command(&["list"]))] {
        assert!(["shop", "Succeeded", "consumer", "Suspended"].iter().all(|word| listing.contains(word)), "{listing}");
    }
    assert!(kubectl(&["explain", "sis.spec.dedupe"]).contains("loadDeliveredIdsDays"));
    assert_eq!(condition(&namespace.get("sis", "consumer").unwrap(), "Ready")["reason"], "Suspended");
    kubectl(&["delete", "--wait=false", "crd", "issuers.a.example.com", "workflows.a.example.com"]);
}

#[test]
fn no_documented_kubectl_command_uses_a_name_that_another_group_may_own() {
    let mut pages = [files(&checkout().join("docs"), "md"), files(&checkout().join("examples"), "md")].concat();
    pages.extend(fs::read_to_string(checkout().join("README.md")).map(|text| ("README.md".into(), text)));
    for (path, text) in pages {
        for command in text.split("kubectl ").skip(1).filter_map(|rest| rest.split(['`', '\n', '#']).next()) {
            let bare = ["workflow", "workflows", "cronworkflow", "cronworkflows", "issuer", "issuers"];
            let mut names = command.split([' ', ',']).filter_map(|word| word.split('/').next());
            assert!(!names.any(|name| bare.contains(&name)), "{}: kubectl {command}", path.display());
        }
    }
}
