//! Has Argo CD run its health check over the conditions that the operator writes.

use std::{fs, process::Command};

use jiff::Timestamp;
use serde_json::{Value, json};
use sluice_crds::v1alpha1::Standing;
use sluice_testbed::{checkout, run, tool};

#[test]
fn argo_cd_reads_the_health_of_every_kind() {
    let Some(argocd) = tool("argocd") else { return };
    let patch = fs::read_to_string(checkout().join("examples/gitops/argocd/health.yaml")).unwrap();
    let patch: Value = serde_saphyr::from_str(&patch).unwrap();
    let status = |standing: Standing, reason, seen| {
        let conditions = standing.conditions(reason, "why", true, &[], seen, Timestamp::UNIX_EPOCH);
        json!({"observedGeneration": seen, "conditions": conditions})
    };
    let unseen = "Progressing: waiting for the operator";
    let cases = [
        (Value::Null, unseen),
        (json!({"observedGeneration": -1}), unseen),
        (status(Standing::Stalled, "InvalidSpec", 1), unseen),
        (status(Standing::Reconciling, "Running", 2), "Progressing: why"),
        (status(Standing::Ready, "Running", 2), "Healthy: why"),
        (status(Standing::Succeeded, "Succeeded", 2), "Healthy: why"),
        (status(Standing::Stalled, "InvalidSpec", 2), "Degraded: why"),
        (status(Standing::Failed, "Failed", 2), "Degraded: why"),
        (status(Standing::Ready, "Suspended", 2), "Suspended: why"),
        (status(Standing::Reconciling, "Suspended", 2), "Suspended: why"),
    ];
    let folder = std::path::Path::new(env!("CARGO_TARGET_TMPDIR"));
    let (settings, object) = (folder.join("argocd-cm.json"), folder.join("argocd-object.json"));
    let map =
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "argocd-cm"}, "data": patch["data"]});
    fs::write(&settings, map.to_string()).unwrap();
    // The kinds share one check, so each case needs only one of them.
    let definitions = sluice_crds::v1alpha1::definitions();
    for ((status, expected), definition) in cases.iter().zip(definitions.iter().cycle()) {
        let (kind, metadata) = (&definition["spec"]["names"]["kind"], json!({"name": "shop", "generation": 2}));
        let written =
            json!({"apiVersion": "sluice.dev/v1alpha1", "kind": kind, "metadata": metadata, "status": status});
        fs::write(&object, written.to_string()).unwrap();
        let mut health = Command::new(&argocd);
        health.env("KUBECONFIG", "/dev/null").args(["admin", "settings", "resource-overrides", "health"]);
        let said = run(health.arg(&object).arg("--argocd-cm-path").arg(&settings));
        assert_eq!(said.trim().replace("STATUS: ", "").replace("\nMESSAGE", ""), *expected, "{written}");
    }
}
