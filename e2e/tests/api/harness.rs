//! What the other tests take for granted of the harness.

use serde_json::json;
use sluice_e2e::{Cluster, Namespace};

#[test]
fn a_namespace_refuses_a_pod_that_is_not_restricted() {
    let Some(cluster) = Cluster::named() else { return };
    let namespace = Namespace::on(cluster, "harness");
    let pod = json!({"metadata": {"name": "root"}, "spec": {"containers": [{"name": "main", "image": "none"}]}});
    let refusal = namespace.request("POST", &namespace.path("pods"), &pod).unwrap_err();
    assert!(refusal.message.contains("restricted"), "{refusal:?}");
}

#[test]
fn a_pod_is_live_until_the_test_ends_it() {
    let Some(cluster) = Cluster::named() else { return };
    let namespace = Namespace::on(cluster, "harness");
    let security = json!({
        "runAsNonRoot": true,
        "allowPrivilegeEscalation": false,
        "capabilities": {"drop": ["ALL"]},
        "seccompProfile": {"type": "RuntimeDefault"},
    });
    let main = json!({"name": "main", "image": "none", "securityContext": security});
    let spec = json!({"restartPolicy": "Never", "containers": [main]});
    namespace.create("pods", &json!({"metadata": {"name": "job", "labels": {"a/b": "c"}}, "spec": spec}));
    let pod = namespace.wait_for_pod("a/b=c");
    namespace.start_pod(&pod);
    assert_eq!(namespace.live_pods("").len(), 1);
    namespace.finish_pod(&pod, "failed");
    assert!(namespace.live_pods("").is_empty());
    assert_eq!(namespace.kubectl(&["get", "pod/job", "-o", "jsonpath={.status.phase}"]), "Failed");
}
