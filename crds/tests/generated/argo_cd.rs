//! Runs the health check for Argo CD over the conditions that the operator writes.

use std::{fs, process::Command};

use jiff::Timestamp;
use serde_json::{Value, json};
use sluice_crds::v1alpha1::Standing;
use sluice_testbed::{checkout, run, tool};

fn lua(value: &Value) -> String {
    match value {
        Value::Null => "nil".into(),
        Value::Array(items) => format!("{{{}}}", items.iter().map(|item| lua(item) + ",").collect::<String>()),
        Value::Object(fields) => {
            format!("{{{}}}", fields.iter().map(|(name, it)| format!("[{name:?}]={},", lua(it))).collect::<String>())
        }
        scalar => scalar.to_string(),
    }
}

#[test]
fn argo_cd_reads_the_health_of_every_kind() {
    let Some(interpreter) = tool("lua5.1") else { return };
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
    for definition in sluice_crds::v1alpha1::definitions() {
        let kind = definition["spec"]["names"]["kind"].as_str().unwrap();
        let check = patch["data"][format!("resource.customizations.health.sluice.dev_{kind}")].as_str().unwrap();
        for (status, expected) in &cases {
            let object = lua(&json!({"metadata": {"generation": 2}, "status": status}));
            // Argo CD gives a check none of Lua's libraries.
            let program = format!(
                "local health = setfenv(function() {check} end, {{obj = {object}, ipairs = ipairs}})()
                 io.write(health.status, ': ', health.message)"
            );
            assert_eq!(run(Command::new(&interpreter).args(["-e", &program])), *expected, "{kind} {status}");
        }
    }
}
