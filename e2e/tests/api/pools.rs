//! Pools, which the Workflows of a namespace share.

use serde_json::{Value, json};
use sluice_e2e::{Namespace, name_of, wait_for};

use crate::admission::{manifest, workflow_spec};

fn create(namespace: &Namespace, name: &str, capacity: u32, parts: usize) {
    let mut spec = workflow_spec(json!({"command": "crawl\n".repeat(parts), "uses": {"proxy": 1}}));
    spec["pools"] = json!({"proxy": {"capacity": capacity}});
    spec["pod"] = json!({"spec": {"schedulerName": "none", "terminationGracePeriodSeconds": 600}});
    namespace.create("swf", &manifest("Workflow", name, &spec));
}

fn wait_for_holders(namespace: &Namespace, name: &str, holders: &str) {
    namespace.wait_for_object("swf", name, &format!("to wait for {holders}"), |workflow| {
        workflow["status"]["tasks"][0]["waiting"].as_str().is_some_and(|reason| reason.ends_with(holders))
    });
}

#[test]
fn workflows_that_start_together_never_exceed_a_pool_however_often_the_operator_is_killed() {
    let Some(namespace) = Namespace::new("pool") else { return };
    let names = ["a", "b", "c", "d"];
    names.iter().for_each(|name| create(&namespace, name, 2, 3));
    let mut operator = namespace.operator();
    for ended in 0..12 {
        let pods: Vec<Value> = wait_for("a full pool", || {
            let pods = namespace.live_pods("");
            assert!(pods.len() <= 2, "{} parts hold a pool of 2", pods.len());
            (pods.len() == 2.min(12 - ended)).then_some(pods)
        });
        namespace.finish_pod(&pods[0], "finished");
        if ended % 4 == 0 {
            operator.start();
        }
    }
    for name in names {
        let status = namespace.wait_for_condition("swf", name, "Succeeded", "True")["status"].take();
        assert_eq!((&status["tasks"][0]["attempts"], &status["pools"]), (&json!(3), &Value::Null));
    }
}

#[test]
fn a_deleted_holder_keeps_its_unit_until_its_pod_has_ended() {
    let Some(namespace) = Namespace::new("pool-holder") else { return };
    let mut operator = namespace.operator();
    create(&namespace, "holder", 1, 1);
    let pod = namespace.wait_for_pod("");
    let binding = json!({"metadata": {"name": name_of(&pod)}, "target": {"kind": "Node", "name": "node"}});
    namespace.request("POST", &format!("{}/{}/binding", namespace.path("pods"), name_of(&pod)), &binding).unwrap();
    // The pod of a node that does not exist would soon be cleared away.
    namespace.patch("pods", name_of(&pod), &json!({"metadata": {"finalizers": ["example.com/stopping"]}}));
    create(&namespace, "first", 1, 1);
    wait_for_holders(&namespace, "first", "held by holder (1)");

    namespace.delete("swf", "holder");
    operator.start();
    create(&namespace, "second", 1, 1);
    wait_for_holders(&namespace, "second", "held by holder (1)");
    namespace.terminate_pod(&pod, &json!({"exitCode": 143}));
    wait_for_holders(&namespace, "second", "held by first (1)");
    namespace.patch("pods", name_of(&pod), &json!({"metadata": {"finalizers": null}}));
}
