//! The Issuer controller, with the test as the kubelet and as each slot's runner.

use std::{
    io::{BufRead, BufReader, Write},
    net::{Ipv4Addr, TcpListener},
    sync::{Arc, Mutex},
    thread,
};

use serde_json::{Value, json};
use sluice_e2e::{Namespace, condition, name_of, wait_for, wait_until};
use sluice_model::messages::{STATUS_PORT, SlotSpec};

use crate::admission::{issuer_spec, manifest};

fn create(namespace: &Namespace, name: &str, changes: Value) {
    namespace.create("sis", &manifest("Issuer", name, &issuer_spec(changes)));
}

fn pods(namespace: &Namespace, issuer: &str, count: usize) -> Vec<Value> {
    let live = || Some(namespace.live_pods(&format!("sluice.dev/issuer={issuer}"))).filter(|pods| pods.len() == count);
    wait_for(&format!("{count} pods of {issuer}"), live)
}

fn slot_spec(pod: &Value) -> SlotSpec {
    let variable =
        pod["spec"]["containers"][0]["env"].as_array().unwrap().iter().find(|it| it["name"] == "SLUICE_SLOT");
    serde_json::from_str(variable.unwrap()["value"].as_str().unwrap()).unwrap()
}

/// Starts the pod at a loopback address of its own, where it answers with what is put in the result.
fn serve(namespace: &Namespace, pod: &Value, status: Value) -> Arc<Mutex<Value>> {
    let address = Ipv4Addr::new(127, fastrand::u8(1..), fastrand::u8(..), fastrand::u8(1..255));
    let listener = TcpListener::bind((address, STATUS_PORT)).unwrap();
    let status = Arc::new(Mutex::new(status));
    let shared = status.clone();
    thread::spawn(move || {
        for mut connection in listener.incoming().flatten() {
            BufReader::new(&connection).lines().map_while(Result::ok).find(String::is_empty);
            _ = write!(connection, "HTTP/1.0 200 OK\r\n\r\n{}", shared.lock().unwrap());
        }
    });
    let addresses = json!({"status": {"podIP": address, "podIPs": [{"ip": address}]}});
    namespace.patch("pods", &format!("{}/status", name_of(pod)), &addresses);
    namespace.start_pod(pod);
    status
}

fn end(namespace: &Namespace, pod: &Value, last_status: Value) {
    namespace.terminate_pod(pod, &json!({"exitCode": 0, "message": last_status.to_string()}));
}

fn successor(namespace: &Namespace, pod: &Value) -> Value {
    namespace
        .wait_for_object("pods", name_of(pod), "to be replaced", |new| new["metadata"]["uid"] != pod["metadata"]["uid"])
}

fn wait_for_message(namespace: &Namespace, issuer: &str, phase: &str, part: &str) -> Value {
    namespace.wait_for_object("sis", issuer, &format!("to be {phase} and say {part:?}"), |issuer| {
        let message = condition(issuer, "Ready")["message"].as_str().unwrap_or_default();
        issuer["status"]["phase"] == phase && message.contains(part)
    })
}

/// A pod on a node stays until the kubelet confirms its end.
fn bind(namespace: &Namespace, pod: &Value) {
    let binding = json!({"metadata": {"name": name_of(pod)}, "target": {"kind": "Node", "name": "node"}});
    namespace.request("POST", &format!("{}/{}/binding", namespace.path("pods"), name_of(pod)), &binding).unwrap();
}

#[test]
fn each_slot_has_a_pod_and_status_sums_them_and_shows_a_stall() {
    let Some(namespace) = Namespace::new("slots") else { return };
    let _operator = namespace.operator();
    create(&namespace, "dedupe", json!({"input": {"files": {"folder": "raw", "slots": 2}}}));
    let pods = pods(&namespace, "dedupe", 2);
    assert!(slot_spec(&pods[0]).storage.url.ends_with(&format!("/{}", namespace.name)));
    serve(&namespace, &pods[0], json!({"counts": {"issued": 3}, "backlog": 1}));
    wait_for_message(&namespace, "dedupe", "Pending", "slot 1");
    let second = serve(&namespace, &pods[1], json!({"counts": {"issued": 4}, "backlog": 1}));
    let status = &namespace.wait_for_condition("sis", "dedupe", "Ready", "True")["status"];
    assert_eq!((&status["counts"]["issued"], &status["backlog"]), (&json!(7), &json!(2)));

    *second.lock().unwrap() = json!({"counts": {"issued": 5}, "stalled": "the bucket does not exist"});
    wait_for_message(&namespace, "dedupe", "Stalled", "slot 1: the bucket does not exist");
    *second.lock().unwrap() = json!({"counts": {"issued": 6}});
    assert_eq!(namespace.wait_for_condition("sis", "dedupe", "Ready", "True")["status"]["counts"]["issued"], 9);
}

#[test]
fn an_edit_starts_no_pod_until_the_old_one_is_gone() {
    let Some(namespace) = Namespace::new("roll") else { return };
    let _operator = namespace.operator();
    create(&namespace, "dedupe", json!({}));
    let old = pods(&namespace, "dedupe", 1).remove(0);
    namespace.patch("pods", name_of(&old), &json!({"metadata": {"finalizers": ["example.com/stopping"]}}));
    namespace.patch("sis", "dedupe", &json!({"spec": {"input": {"files": {"slots": 2}}}}));
    wait_for_message(&namespace, "dedupe", "Pending", "1 of its pods to stop");
    assert_eq!(namespace.list("pods", "").len(), 1);
    namespace.patch("pods", name_of(&old), &json!({"metadata": {"finalizers": null}}));

    let slot = pods(&namespace, "dedupe", 2).remove(0);
    namespace.patch("sis", "dedupe", &json!({"spec": {"itemId": "url"}}));
    assert_eq!(slot_spec(&successor(&namespace, &slot)).spec.item_id, "url");
}

#[test]
fn a_slip_in_an_edit_leaves_the_pods_running_and_suspend_stops_them_with_their_counts_kept() {
    let Some(namespace) = Namespace::new("suspend") else { return };
    let _operator = namespace.operator();
    create(&namespace, "dedupe", json!({}));
    let pod = pods(&namespace, "dedupe", 1).remove(0);
    serve(&namespace, &pod, json!({"counts": {"issued": 3}}));
    namespace.wait_for_condition("sis", "dedupe", "Ready", "True");
    namespace.patch("sis", "dedupe", &json!({"spec": {"itemId": "a["}}));
    namespace.wait_for_condition("sis", "dedupe", "Stalled", "True");
    assert_eq!(namespace.live_pods("")[0]["metadata"]["uid"], pod["metadata"]["uid"]);

    namespace.patch("sis", "dedupe", &json!({"spec": {"itemId": null, "suspend": true}}));
    assert_eq!(wait_for_message(&namespace, "dedupe", "Suspended", "")["status"]["counts"]["issued"], 3);
    assert!(namespace.list("pods", "").is_empty());
    namespace.patch("sis", "dedupe", &json!({"spec": {"suspend": false}}));
    pods(&namespace, "dedupe", 1);
}

#[test]
fn a_pod_that_is_deleted_evicted_or_killed_is_replaced_and_a_row_of_failures_stalls() {
    let Some(namespace) = Namespace::new("failures") else { return };
    let _operator = namespace.operator();
    // A scheduler with no node would give the next pod a reason to wait, which takes the place of the stall.
    create(&namespace, "dedupe", json!({"closeOnNoInputs": true, "pod": {"spec": {"schedulerName": "none"}}}));
    let mut pod = pods(&namespace, "dedupe", 1).remove(0);
    namespace.delete("pods", name_of(&pod));
    pod = successor(&namespace, &pod);
    let evicted = json!({"status": {"phase": "Failed", "reason": "Evicted", "message": "low on disk"}});
    namespace.patch("pods", &format!("{}/status", name_of(&pod)), &evicted);
    pod = successor(&namespace, &pod);
    // A runner that is told to stop exits 0 too, and that is no drained input.
    end(&namespace, &pod, json!({}));
    pod = successor(&namespace, &pod);
    namespace.terminate_pod(&pod, &json!({"exitCode": 137, "reason": "OOMKilled"}));
    wait_for_message(&namespace, "dedupe", "Stalled", "3 times in a row: it ran out of memory");
    assert!(namespace.kubectl(&["events", "--types=Warning"]).contains("Evicted: low on disk"));
    serve(&namespace, &successor(&namespace, &pod), json!({}));
    wait_for_message(&namespace, "dedupe", "Running", "");
}

#[test]
fn a_pod_whose_node_never_confirms_its_end_is_replaced() {
    let Some(namespace) = Namespace::new("lost") else { return };
    let _operator = namespace.operator();
    create(&namespace, "dedupe", json!({"pod": {"spec": {"terminationGracePeriodSeconds": 1}}}));
    let pod = pods(&namespace, "dedupe", 1).remove(0);
    bind(&namespace, &pod);
    namespace.delete("pods", name_of(&pod));
    successor(&namespace, &pod);
}

#[test]
fn a_refused_pod_and_a_missing_image_are_shown() {
    let Some(namespace) = Namespace::new("refused") else { return };
    let _operator = namespace.operator();
    create(&namespace, "dedupe", json!({"pod": {"spec": {"hostNetwork": true}}}));
    wait_for_message(&namespace, "dedupe", "Stalled", "violates PodSecurity");
    namespace.patch("sis", "dedupe", &json!({"spec": {"pod": null, "image": "gone"}}));
    let pod = pods(&namespace, "dedupe", 1).remove(0);
    let state = json!({"waiting": {"reason": "ImagePullBackOff", "message": "no image gone"}});
    let main = json!({"name": "main", "image": "", "imageID": "", "ready": false, "restartCount": 0, "state": state});
    namespace.patch("pods", &format!("{}/status", name_of(&pod)), &json!({"status": {"containerStatuses": [main]}}));
    wait_for_message(&namespace, "dedupe", "Stalled", "ImagePullBackOff: no image gone");
}

#[test]
fn a_reader_follows_its_upstream_and_closes_only_after_it() {
    let Some(namespace) = Namespace::new("chain") else { return };
    let mut operator = namespace.operator();
    let reader =
        json!({"input": {"files": {"issuer": "consumer"}}, "output": {"folder": "final"}, "closeOnNoInputs": true});
    create(&namespace, "reader", reader);
    wait_for_message(&namespace, "reader", "Stalled", "\"consumer\", which does not exist");
    create(&namespace, "consumer", json!({"output": {"folder": "out", "parallelOutputs": 2}, "closeOnNoInputs": true}));
    let waiting = pods(&namespace, "reader", 2);
    assert!(!slot_spec(&waiting[0]).spec.close_on_no_inputs);

    end(&namespace, &pods(&namespace, "consumer", 1)[0], json!({"drained": true}));
    for pod in &waiting {
        let closing = successor(&namespace, pod);
        assert!(slot_spec(&closing).spec.close_on_no_inputs);
        end(&namespace, &closing, json!({"drained": true, "counts": {"issued": 2}}));
    }
    let done = namespace.wait_for_condition("sis", "reader", "Succeeded", "True");
    assert_eq!(done["status"]["counts"]["issued"], 4);

    // It stays finished with its pods cleaned up, under an operator of another version.
    operator.kill();
    namespace.kubectl(&["delete", "pods", "--all"]);
    operator.command.env("SLUICE_IMAGE", "localhost/sluice:next");
    operator.start();
    let unscheduled = json!({"spec": {"schedulerName": "none"}});
    create(&namespace, "witness", json!({"input": {"files": {"folder": "other"}}, "pod": unscheduled}));
    pods(&namespace, "witness", 1);
    wait_for_message(&namespace, "witness", "Pending", "starting");
    assert_eq!(namespace.get("sis", "reader").unwrap(), done);
    assert_eq!(namespace.list("pods", "").len(), 1);
}

#[test]
fn a_second_reader_of_a_folder_waits_until_the_first_is_gone() {
    let Some(namespace) = Namespace::new("readers") else { return };
    let _operator = namespace.operator();
    create(&namespace, "first", json!({}));
    create(&namespace, "second", json!({"input": {"files": {"folder": "raw", "slots": 2}}}));
    wait_for_message(&namespace, "second", "Stalled", "\"first\" already reads raw/");
    assert!(namespace.list("pods", "sluice.dev/issuer=second").is_empty());
    namespace.delete("sis", "first");
    pods(&namespace, "second", 2);
    wait_until("the first's pod to go", || namespace.list("pods", "sluice.dev/issuer=first").is_empty());
}

#[test]
fn a_folder_is_held_by_a_running_task_and_by_the_pods_of_an_issuer_with_an_invalid_edit() {
    let Some(namespace) = Namespace::new("rivals") else { return };
    let _operator = namespace.operator();
    let tasks = json!({"tasks": [{"name": "deliver", "issuer": issuer_spec(json!({}))}]});
    namespace.create("swf", &manifest("Workflow", "nightly", &tasks));
    let job = wait_for("the task's pod", || namespace.live_pods("sluice.dev/task=deliver").pop());
    create(&namespace, "first", json!({}));
    wait_for_message(&namespace, "first", "Stalled", "\"deliver\" already reads raw/");
    end(&namespace, &job, json!({"version": 1, "outcome": "finished"}));
    pods(&namespace, "first", 1);

    namespace.patch("sis", "first", &json!({"spec": {"itemId": "a b"}}));
    wait_for_message(&namespace, "first", "Stalled", "itemId");
    create(&namespace, "second", json!({}));
    wait_for_message(&namespace, "second", "Stalled", "\"first\" already reads raw/");
    assert!(namespace.list("pods", "sluice.dev/issuer=second").is_empty());
}

#[test]
fn a_users_image_is_restricted_only_where_the_namespace_demands_it() {
    let Some(namespace) = Namespace::new("security") else { return };
    let _operator = namespace.operator();
    create(&namespace, "pipelets", json!({"image": "shop"}));
    let restricted = pods(&namespace, "pipelets", 1).remove(0);
    assert_eq!(restricted["spec"]["securityContext"]["runAsNonRoot"], true);

    namespace.kubectl(&["label", "namespace", &namespace.name, "pod-security.kubernetes.io/enforce-"]);
    wait_until("a pod that may run as root", || {
        let pod = pods(&namespace, "pipelets", 1).remove(0);
        namespace.delete("pods", name_of(&pod));
        pod["spec"]["securityContext"] == json!({}) && pod["spec"]["containers"][0]["securityContext"].is_null()
    });
}

#[test]
fn totals_keep_the_counts_of_a_removed_slot_and_an_eviction_leaves_an_event() {
    let Some(namespace) = Namespace::new("totals") else { return };
    let _operator = namespace.operator();
    create(&namespace, "dedupe", json!({"input": {"files": {"folder": "raw", "slots": 2}}}));
    let issued = |slots: usize, each: u64| {
        namespace.patch("sis", "dedupe", &json!({"spec": {"input": {"files": {"slots": slots}}}}));
        let is_new = |pods: &Vec<Value>| pods.iter().all(|pod| slot_spec(pod).slots.len() == slots);
        let pods = wait_for("new pods", || Some(pods(&namespace, "dedupe", slots)).filter(is_new));
        pods.iter().for_each(|pod| drop(serve(&namespace, pod, json!({"counts": {"issued": each}}))));
        namespace.wait_for_condition("sis", "dedupe", "Ready", "True")["status"]["counts"]["issued"].take()
    };
    assert_eq!([issued(2, 10), issued(1, 11), issued(2, 12)], [20, 21, 24]);

    let pod = pods(&namespace, "dedupe", 2).remove(0);
    namespace.patch("pods", name_of(&pod), &json!({"metadata": {"finalizers": ["example.com/stopping"]}}));
    let eviction = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name_of(&pod)}});
    namespace.request("POST", &format!("{}/{}/eviction", namespace.path("pods"), name_of(&pod)), &eviction).unwrap();
    assert!(namespace.wait_for_event("Warning", "PodLost").contains("EvictionByEvictionAPI"));
    namespace.patch("pods", name_of(&pod), &json!({"metadata": {"finalizers": null}}));
}

#[test]
fn an_issuer_is_not_ready_while_it_is_cut_off_or_cannot_be_asked() {
    let Some(namespace) = Namespace::new("cut-off") else { return };
    let _operator = namespace.operator();
    create(&namespace, "dedupe", json!({}));
    let status = serve(&namespace, &pods(&namespace, "dedupe", 1)[0], json!({}));
    namespace.wait_for_condition("sis", "dedupe", "Ready", "True");
    *status.lock().unwrap() = json!({"waiting": "no such host"});
    assert_eq!(
        condition(&wait_for_message(&namespace, "dedupe", "Running", "no such host"), "Ready")["status"],
        "False"
    );
    let outage = json!({"of": "storage", "since": "2020-01-01T00:00:00Z"});
    *status.lock().unwrap() = json!({"waiting": "connection refused", "outage": outage});
    assert_eq!(condition(&wait_for_message(&namespace, "dedupe", "Stalled", "refused"), "Ready")["reason"], "CutOff");
    *status.lock().unwrap() = json!({});
    namespace.wait_for_condition("sis", "dedupe", "Ready", "True");
    *status.lock().unwrap() = json!("a mesh's refusal");
    wait_for_message(&namespace, "dedupe", "Pending", "does not answer");
}
