//! A Secret that is corrected while an Issuer runs.

use serde_json::json;
use sluice_e2e::{name_of, wait_until};
use sluice_testbed::S3;

use crate::stage::Stage;

#[test]
fn a_corrected_secret_reaches_a_stalled_issuer_with_no_pod_deleted_by_hand() {
    let Some(stage) = Stage::new("secret") else { return };
    let set_key = |key: &str| stage.patch("secrets", "s3", &json!({"stringData": {"AWS_SECRET_ACCESS_KEY": key}}));
    set_key("wrong");
    stage.s3.put(&stage.key("raw/one.jl"), br#"{"id": 1}"#);
    stage.deploy("Issuer", "copy", "  input: {files: {folder: raw}}\n  output: {folder: out, fileSize: 1}");
    stage.wait_for_condition("sis", "copy", "Stalled", "True");
    let old = stage.wait_for_running("sluice.dev/issuer=copy", 1).remove(0);

    set_key(S3::SECRET_KEY);
    wait_until("a new pod", || {
        // The kubelet refreshes a pod's volumes about once a minute, and whenever the pod changes.
        let nudge = json!({"metadata": {"uid": old["metadata"]["uid"], "annotations": {"nudge": fastrand::u32(..).to_string()}}});
        stage.request("PATCH", &format!("{}/{}", stage.path("pods"), name_of(&old)), &nudge).is_err()
    });
    assert_eq!(stage.wait_for_items("out", 1)[0]["id"], 1);
    stage.wait_for_event("Normal", "SecretChanged");
    stage.wait_for_condition("sis", "copy", "Ready", "True");
}
