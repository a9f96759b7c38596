//! What a built pod is like.

use kube::ResourceExt;
use serde_json::{Value, from_value, json};
use sluice_crds::v1alpha1::{Issuer, Workflow};
use sluice_graph::Job;
use sluice_model::{Invalid, Storage, issuer::IssuerRun, messages::JobSpec};

use super::*;
use crate::Settings;

fn settings() -> Settings {
    Settings { image: "sluice:1".into(), ..Settings::default() }
}

fn storage() -> Storage {
    from_value(json!({"url": "s3://b", "secretRef": {"name": "s3"}})).unwrap()
}

fn job(words: &[&str], image: Option<&str>, templates: Value) -> Result<Value, Invalid> {
    let metadata = json!({"name": "shop", "namespace": "crawl", "uid": "u1"});
    let workflow: Workflow = from_value(json!({"metadata": metadata, "spec": {"tasks": []}})).unwrap();
    let spec: JobSpec = from_value(json!({
        "version": 1, "namespace": "crawl", "storage": storage(), "key": "shop-crawl-0-x", "workflow": "shop",
        "flowId": "f", "task": "crawl", "part": 0, "attempt": 1, "tags": [], "failedOutcomes": [], "retriedOn": [],
        "work": {"command": words},
    }))
    .unwrap();
    let job = Job {
        spec,
        image: image.map(Into::into),
        env: from_value(json!([{"name": "A", "value": "1"}, {"name": "B", "value": "2"}])).unwrap(),
        resources: from_value(json!({"limits": {"memory": "1Gi"}})).unwrap(),
        pod: from_value(templates).unwrap(),
    };
    job_pod(&settings(), &workflow, &job).map(|pod| json!(pod))
}

fn slots(name: &str, spec: Value) -> Vec<k8s_openapi::api::core::v1::Pod> {
    let issuer: Issuer = from_value(json!({"metadata": {"name": name, "uid": name}, "spec": spec})).unwrap();
    let run = IssuerRun {
        namespace: "crawl".into(),
        name: name.into(),
        default_state_name: name.into(),
        default_storage: storage(),
        run: name.into(),
        flow_id: None,
    };
    issuer.spec.slots(&run, None).unwrap().iter().map(|slot| slot_pod(&settings(), &issuer, slot).unwrap()).collect()
}

fn named<'a>(list: &'a Value, name: &str) -> &'a Value {
    list.as_array().unwrap().iter().find(|element| element["name"] == name).unwrap_or(&Value::Null)
}

#[test]
fn a_users_image_is_left_as_it_is_and_gets_the_runner_and_no_token() {
    let spec = &job(&["crawl"], Some("shop"), json!([])).unwrap()["spec"];
    let (main, install) = (&spec["containers"][0], &spec["initContainers"][0]);
    assert_eq!((&main["image"], &install["image"]), (&json!("shop"), &json!("sluice:1")));
    assert!(main["securityContext"].is_null() && main["imagePullPolicy"].is_null());
    assert_eq!(main["command"][0], format!("{}/sluice", install["command"][3].as_str().unwrap()));
    assert_eq!(install["resources"], main["resources"]);
    assert_eq!(spec["automountServiceAccountToken"], false);
}

#[test]
fn an_image_with_the_operators_own_version_of_the_runner_needs_no_init_container() {
    let has = |version: Value| json!({"metadata": {"annotations": {"sluice.dev/runner-in-image": version}}});
    let ours = env!("CARGO_PKG_VERSION");
    let spec = &job(&["crawl"], Some("shop"), json!([has(ours.into())])).unwrap()["spec"];
    assert_eq!(spec["containers"][0]["command"], json!(["sluice", "runner", "job", "--operator-version", ours]));
    assert!(spec["initContainers"].is_null() && named(&spec["volumes"], "sluice-runner").is_null());
    for templates in [json!([has("0.0.1".into())]), json!([has(ours.into()), has("".into())])] {
        assert_eq!(job(&["crawl"], Some("shop"), templates).unwrap()["spec"]["initContainers"][0]["image"], "sluice:1");
    }
}

#[test]
fn a_program_needs_an_image_which_a_template_may_give() {
    assert_eq!(job(&["crawl"], None, json!([])).unwrap_err().field, "image");
    let template = json!([{"spec": {"containers": [{"name": "main", "image": "shop"}]}}]);
    assert_eq!(job(&["crawl"], None, template).unwrap()["spec"]["initContainers"][0]["image"], "sluice:1");
}

#[test]
fn a_variable_reference_in_users_text_is_escaped_for_the_kubelet() {
    let pod = job(&["echo", "$(AWS_SECRET_ACCESS_KEY) $$"], Some("shop"), json!([])).unwrap();
    let message = named(&pod["spec"]["containers"][0]["env"], "SLUICE_JOB")["value"].as_str().unwrap();
    assert!(message.contains(r#""$$(AWS_SECRET_ACCESS_KEY) $$$$""#), "{message}");
}

#[test]
fn a_job_too_large_for_a_variable_is_refused() {
    let refusal = job(&["echo", &"x".repeat(200_000)], Some("shop"), json!([])).unwrap_err();
    assert!(refusal.message.contains("past the limit"), "{refusal}");
}

#[test]
fn templates_merge_by_name_in_order() {
    let secret = json!({"name": "A", "valueFrom": {"secretKeyRef": {"name": "s", "key": "k"}}});
    let main = json!({"name": "main", "env": [secret], "envFrom": [{"secretRef": {"name": "more"}}]});
    let first =
        json!({"containers": [{"name": "proxy", "image": "proxy"}, main], "nodeSelector": {"a": "1", "b": "1"}});
    let second = json!({"nodeSelector": {"b": "2"}, "volumes": [{"name": "sluice-scratch", "ephemeral": {}}], "containers": null});
    let spec = &job(&["crawl"], Some("shop"), json!([{"spec": first}, {"spec": second}])).unwrap()["spec"];
    let main = &spec["containers"][0];
    assert_eq!((named(&main["env"], "A"), &named(&main["env"], "B")["value"]), (&secret, &json!("2")));
    assert_eq!(main["envFrom"].as_array().unwrap().len(), 2);
    assert_eq!(spec["containers"][1]["image"], "proxy");
    assert_eq!(spec["nodeSelector"], json!({"a": "1", "b": "2"}));
    assert_eq!(*named(&spec["volumes"], "sluice-scratch"), json!({"name": "sluice-scratch", "ephemeral": {}}));
}

#[test]
fn a_template_cannot_change_what_sluice_relies_on() {
    let labels = json!({MANAGED_BY_LABEL: "me", OWNER_UID_LABEL: "u2", TASK_LABEL: "other", ISSUER_LABEL: "other"});
    let owners = json!([{"apiVersion": "v1", "kind": "Pod", "name": "other", "uid": "u2"}]);
    let metadata =
        json!({"name": "a", "namespace": "b", "finalizers": ["c/d"], "ownerReferences": owners, "labels": labels});
    let main = json!({"name": "main", "command": ["sh"], "args": ["-c"], "terminationMessagePath": "/x"});
    let template = json!([{"metadata": metadata, "spec": {"restartPolicy": "Always", "containers": [main]}}]);
    assert_eq!(job(&["crawl"], Some("shop"), template), job(&["crawl"], Some("shop"), json!([])));
}

#[test]
fn a_slot_gets_each_secret_once_and_needs_no_image() {
    let secret = json!({"name": "redis", "key": "url"});
    let [pod] = &slots(
        "feed",
        json!({
            "input": {"redis": {"key": "items", "urlSecretRef": secret}},
            "seeds": [{"select": "links", "redis": {"key": "urls", "urlSecretRef": secret}}],
            "output": {"folder": "out", "storage": {"url": "s3://c", "secretRef": {"name": "customer"}}},
            "dedupe": {"alsoLoad": [{"folder": "a"}, {"folder": "b", "storage": {"url": "s3://d", "secretRef": {"name": "old"}}}]},
        }),
    )[..] else {
        panic!("not one pod")
    };
    let spec = json!(pod.spec);
    let main = &spec["containers"][0];
    assert!(spec["initContainers"].is_null() && main["image"] == "sluice:1");
    let sources = main["env"].as_array().unwrap().iter().filter_map(|variable| variable.get("valueFrom"));
    assert_eq!(sources.collect::<Vec<_>>(), [&json!({"secretKeyRef": secret})]);
    assert_eq!(main["envFrom"][1], json!({"prefix": "SLUICE_OUTPUT_", "secretRef": {"name": "customer"}}));
    assert_eq!(main["envFrom"][2], json!({"prefix": "SLUICE_ALSO_LOAD_1_", "secretRef": {"name": "old"}}));
}

#[test]
fn slots_of_issuers_whose_long_names_share_a_prefix_get_pods_of_their_own() {
    let spec = json!({"input": {"files": {"folder": "raw", "slots": 3}}, "output": {"folder": "out"}});
    let pods = (0..50).flat_map(|number| slots(&format!("{}{number}", "a.".repeat(90)), spec.clone()));
    let names: std::collections::HashSet<_> = pods.map(|pod| pod.name_any()).collect();
    assert_eq!(names.len(), 150);
    assert!(names.iter().all(|name| name.len() <= 63 && !name.contains('.')));
}

#[test]
fn a_slot_mounts_the_secret_keys_that_its_variables_have_and_no_others() {
    let env = json!([{"name": "TOKEN", "valueFrom": {"secretKeyRef": {"name": "api", "key": "token"}}}]);
    let pod = json!(
        slots("feed", json!({"env": env, "input": {"files": {"folder": "raw"}}, "output": {"folder": "out"}}))[0]
    );
    let secrets: Value =
        pod["spec"]["volumes"].as_array().unwrap().iter().filter_map(|it| it.get("secret").cloned()).collect();
    let one_key = json!({"secretName": "api", "optional": true, "items": [{"key": "token", "path": "token"}]});
    assert_eq!(secrets, json!([one_key, {"secretName": "s3", "optional": true}]));
}

#[test]
fn autoscalers_leave_a_job_alone_and_may_move_a_slot_whose_port_is_outside_the_mesh() {
    const SAFE: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict";
    let of_job = |template| job(&["crawl"], Some("shop"), template).unwrap()["metadata"]["annotations"].take();
    assert_eq!([SAFE, "karpenter.sh/do-not-disrupt"].map(|name| of_job(json!([]))[name].take()), ["false", "true"]);
    assert_eq!(of_job(json!([{"metadata": {"annotations": {SAFE: "true"}}}]))[SAFE], "true");
    let slot = &slots("feed", json!({"input": {"files": {"folder": "raw"}}, "output": {"folder": "out"}}))[0];
    let of_slot = [SAFE, "traffic.sidecar.istio.io/excludeInboundPorts"].map(|name| &slot.annotations()[name]);
    assert_eq!(of_slot, ["true", "9464"]);
}

#[test]
fn the_charts_defaults_fill_in_only_what_a_pod_leaves_open() {
    let settings = Settings {
        architecture: Some("amd64".into()),
        default_resources: from_value(json!({"limits": {"cpu": "1"}})).unwrap(),
        default_pod: from_value(json!({"spec": {"priorityClassName": "low"}})).unwrap(),
        ..settings()
    };
    let spec = |spec: Value| json!(with_defaults(from_value(json!({"spec": spec})).unwrap(), &settings).spec);
    let own = json!({"requests": {"cpu": "4"}});
    let filled = spec(json!({"containers": [{"name": "main", "resources": own}, {"name": "proxy"}]}));
    assert_eq!([0, 1].map(|index| &filled["containers"][index]["resources"]), [&own, &json!({"limits": {"cpu": "1"}})]);
    assert_eq!(
        (&filled["nodeSelector"]["kubernetes.io/arch"], &filled["priorityClassName"]),
        (&json!("amd64"), &json!("low"))
    );
    let term = json!({"matchExpressions": [{"key": "kubernetes.io/arch", "operator": "In", "values": ["arm64"]}]});
    let affinity =
        json!({"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}});
    assert_eq!(spec(json!({"containers": [], "affinity": affinity}))["nodeSelector"], Value::Null);
}
