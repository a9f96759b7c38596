//! The `sluice` command against the API server, which also has other groups' `Workflow` and `Issuer`.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::TcpStream,
    process::{Command, Stdio},
    sync::Once,
};

use serde_json::{Value, json};
use sluice_e2e::{Namespace, name_of, run, sluice_binary, try_run, wait_until, with_input};
use sluice_testbed::S3;

use crate::admission::{issuer_spec, manifest, workflow_spec};

/// Each has an object named `shop` in the namespace, as Argo and cert-manager might.
fn beside_other_groups(prefix: &str) -> Option<Namespace> {
    static INSTALLED: Once = Once::new();
    let namespace = Namespace::new(prefix)?;
    let others = [("argo.example", "Workflow", "workflows"), ("certificates.example", "Issuer", "issuers")];
    INSTALLED.call_once(|| {
        for (group, kind, plural) in others {
            let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
            let version = json!({"name": "v1", "served": true, "storage": true, "schema": schema});
            let names = json!({"kind": kind, "plural": plural});
            let spec = json!({"group": group, "scope": "Namespaced", "names": names, "versions": [version]});
            let (name, kind) = (format!("{plural}.{group}"), "CustomResourceDefinition");
            let mut definition = manifest(kind, &name, &spec);
            definition["apiVersion"] = json!("apiextensions.k8s.io/v1");
            namespace.apply(&definition.to_string());
            namespace.kubectl(&["wait", "--for=condition=Established", "--timeout=2m", &format!("crd/{name}")]);
        }
    });
    for (group, kind, plural) in others {
        let object = json!({"apiVersion": format!("{group}/v1"), "kind": kind, "metadata": {"name": "shop"}});
        namespace
            .request("POST", &format!("/apis/{group}/v1/namespaces/{}/{plural}", namespace.name), &object)
            .unwrap();
    }
    Some(namespace)
}

#[track_caller]
fn sluice(namespace: &Namespace, args: &[&str]) -> String {
    run(&mut namespace.sluice_command(args))
}

#[track_caller]
fn refusal(namespace: &Namespace, args: &[&str]) -> String {
    try_run(&mut namespace.sluice_command(args)).unwrap_err()
}

fn submit(namespace: &Namespace, manifests: &[&Value], args: &[&str]) -> Command {
    let mut command = namespace.sluice_command(&[&["submit", "-"], args].concat());
    with_input(&mut command, &manifests.iter().map(|object| format!("---\n{object}\n")).collect::<String>());
    command
}

fn shop() -> Value {
    let tasks = json!([{"name": "crawl", "command": "crawl {{ site }}", "retries": 0}]);
    manifest("Workflow", "shop", &json!({"image": "shop", "parameters": {"site": "a"}, "tasks": tasks}))
}

#[test]
fn a_workflow_is_submitted_watched_retried_and_run_afresh() {
    let Some(namespace) = beside_other_groups("submit") else { return };
    let _operator = namespace.operator();
    let watch = |mut command: Command, outcome: &str| {
        let child = command.stdout(Stdio::piped()).spawn().unwrap();
        let pod = namespace.wait_for_pod("");
        assert!(try_run(&mut submit(&namespace, &[&shop()], &[])).unwrap_err().contains("sluice cancel swf/shop"));
        namespace.finish_pod(&pod, outcome);
        let output = child.wait_with_output().unwrap();
        (output.status.code(), String::from_utf8(output.stdout).unwrap(), pod.to_string())
    };
    let (code, said, pod) = watch(submit(&namespace, &[&shop()], &["--watch", "-p", "site=books.example"]), "failed");
    assert!(code == Some(1) && said.contains("✖ crawl") && pod.contains("books.example"), "{said}");
    let flow_id = || namespace.get("swf", "shop").unwrap()["status"]["flowId"].take();
    let first = flow_id();

    let (code, said, _) = watch(namespace.sluice_command(&["retry", "shop", "--watch"]), "finished");
    assert!(code == Some(0) && said.contains("✔ crawl") && flow_id() == first, "{said}");
    assert!(refusal(&namespace, &["retry", "shop"]).contains("nothing to retry"));

    let (code, said, pod) = watch(submit(&namespace, &[&shop()], &["--watch"]), "finished");
    assert!(code == Some(0) && flow_id() != first && !pod.contains("books.example"), "{said}");
}

#[test]
fn a_watch_of_a_fresh_run_says_nothing_of_the_run_before() {
    let Some(namespace) = Namespace::new("afresh") else { return };
    let mut operator = namespace.operator();
    run(&mut submit(&namespace, &[&shop()], &[]));
    namespace.finish_pod(&namespace.wait_for_pod(""), "finished");
    namespace.wait_for_condition("swf", "shop", "Succeeded", "True");
    operator.kill();
    let watch = submit(&namespace, &[&shop()], &["--watch"]).stdout(Stdio::piped()).spawn().unwrap();
    namespace.wait_for_object("swf", "shop", "to be submitted", |shop| shop["spec"]["flowId"].is_string());
    operator.start();
    namespace.finish_pod(&namespace.wait_for_pod(""), "failed");
    let said = String::from_utf8(watch.wait_with_output().unwrap().stdout).unwrap();
    assert!(said.contains("swf/shop Failed") && !said.contains("Succeeded"), "{said}");
}

#[test]
fn a_workflow_is_suspended_resumed_cancelled_and_retried() {
    let Some(namespace) = beside_other_groups("control") else { return };
    run(&mut submit(&namespace, &[&shop()], &[]));
    assert!(sluice(&namespace, &["status", "shop"]).contains("no operator has seen it yet"));
    assert!(refusal(&namespace, &["suspend", "shop", "shpo"]).contains("did you mean \"shop\""));
    assert!(namespace.get("swf", "shop").unwrap()["spec"]["suspend"].is_null());
    assert_eq!(sluice(&namespace, &["suspend", "workflow/shop"]), "swf/shop suspended\n");
    let _operator = namespace.operator();
    let phase =
        |phase: &str| wait_until(phase, || sluice(&namespace, &["list", "--phase", phase]).contains("swf/shop"));
    phase("Suspended");

    sluice(&namespace, &["resume", "shop"]);
    let pod = namespace.wait_for_pod("");
    phase("Running");
    assert_eq!(namespace.get("swf", "shop").unwrap()["spec"], shop()["spec"]);
    wait_until("the pod's name", || sluice(&namespace, &["status", "swf/shop"]).contains(name_of(&pod)));
    assert!(sluice(&namespace, &["graph", "swf/shop", "-o", "dot"]).contains(r"crawl\ncommand\nRunning"));

    sluice(&namespace, &["cancel", "shop"]);
    phase("Cancelled");
    assert!(sluice(&namespace, &["cancel", "shop"]).contains("has already ended"));
    sluice(&namespace, &["retry", "shop"]);
    namespace.finish_pod(&namespace.wait_for_pod("sluice.dev/attempt=2"), "finished");
    phase("Succeeded");
}

#[test]
fn a_cron_workflow_is_run_now_with_other_parameters() {
    let Some(namespace) = beside_other_groups("manual") else { return };
    let _operator = namespace.operator();
    let spec = json!({"schedule": "0 0 1 1 *", "workflowSpec": shop()["spec"]});
    assert_eq!(
        run(&mut submit(&namespace, &[&manifest("CronWorkflow", "yearly", &spec)], &[])),
        "scwf/yearly applied\n"
    );
    let created = sluice(&namespace, &["submit", "--from", "scwf/yearly", "-p", "site=b", "-o", "json"]);
    let created: Value = serde_json::from_str(&created).unwrap();
    assert_eq!(created["spec"]["parameters"], json!({"site": "b"}));
    assert_eq!(created["metadata"]["ownerReferences"][0]["name"], "yearly");
    namespace.wait_for_pod(&format!("sluice.dev/workflow={}", name_of(&created)));
    wait_until("the next tick", || sluice(&namespace, &["status", "yearly"]).contains("Next run:"));
}

#[test]
fn objects_are_found_by_kubectls_flags_and_a_broken_one_hides_no_other() {
    let Some(namespace) = beside_other_groups("find") else { return };
    run(&mut submit(&namespace, &[&shop(), &manifest("Issuer", "shop", &issuer_spec(json!({})))], &[]));
    namespace.create("swf", &manifest("Workflow", "bad", &workflow_spec(json!({"timeout": "soon"}))));
    let list = sluice(&namespace, &["list"]);
    let names: Vec<_> =
        list.lines().filter_map(|line| line.split(' ').next().filter(|name| name.contains('/'))).collect();
    assert_eq!(names, ["swf/bad", "swf/shop", "sis/shop"]);
    assert!(refusal(&namespace, &["status", "bad"]).contains("spec.tasks[0].timeout"));
    assert!(refusal(&namespace, &["status", "shop"]).contains("names both swf/shop and sis/shop"));
    assert!(refusal(&namespace, &["cancel", "sis/shop"]).contains("does not apply"));
    sluice(&namespace, &["suspend", "issuer/shop"]);
    assert_eq!(namespace.get("sis", "shop").unwrap()["spec"]["suspend"], true);

    let elsewhere = |args: &[&str]| {
        let mut command = namespace.cluster.command(sluice_binary());
        try_run(
            command.env("KUBECONFIG", "/dev/null").arg("--kubeconfig").arg(&namespace.cluster.kubeconfig).args(args),
        )
    };
    let context = namespace.kubectl(&["config", "current-context"]);
    assert!(
        elsewhere(&["--context", context.trim(), "-n", &namespace.name, "list", "sis"]).unwrap().contains("sis/shop")
    );
    assert!(elsewhere(&["list", "-A"]).unwrap().contains(&namespace.name));
    assert!(elsewhere(&["list", "--context", "absent"]).unwrap_err().contains("absent"));

    let mut misplaced = shop();
    misplaced["metadata"]["namespace"] = json!("other");
    assert!(try_run(&mut submit(&namespace, &[&misplaced], &[])).unwrap_err().contains("written for namespace other"));
}

/// The test plays the kubelet and runs each pod's job itself, so that real records reach a real bucket.
#[test]
fn storage_is_found_from_the_operators_default_and_opened_with_its_secret() {
    let Some(namespace) = beside_other_groups("storage") else { return };
    let Some(s3) = S3::minio() else { return };
    let keys = json!({"AWS_ACCESS_KEY_ID": S3::ACCESS_KEY, "AWS_SECRET_ACCESS_KEY": S3::SECRET_KEY});
    namespace.create("secrets", &json!({"metadata": {"name": "s3"}, "stringData": keys}));
    let closed = sluice_testbed::Port::reserve();
    let mut operator = namespace.stopped_operator();
    operator.command.env("SLUICE_STORAGE_URL", s3.url("data")).env("SLUICE_STORAGE_SECRET", "s3");
    operator.command.env("SLUICE_STORAGE_ENDPOINT", format!("http://{}", closed.address));
    operator.start();
    let crawl =
        r#"sh -c 'echo crawling; printf "%s\n" "$0" "$1" > $SLUICE_ITEMS_FILE' '{"id": 1}' '{"name": "no id"}'"#;
    let deliver = json!({"input": {"jobs": {"target": "spider:crawl"}}, "output": {"folder": "out"}});
    let tasks =
        json!([{"name": "crawl", "command": crawl, "next": ["deliver"]}, {"name": "deliver", "issuer": deliver}]);
    run(&mut submit(&namespace, &[&manifest("Workflow", "shop", &json!({"image": "shop", "tasks": tasks}))], &[]));
    for task in ["crawl", "deliver"] {
        let pod = namespace.wait_for_pod(&format!("sluice.dev/task={task}"));
        let job = pod["spec"]["containers"][0]["env"].as_array().unwrap().iter().find(|it| it["name"] == "SLUICE_JOB");
        let job = job.unwrap()["value"]
            .as_str()
            .unwrap()
            .replace("$$", "$")
            .replace(&closed.address.to_string(), &s3.address().to_string());
        let report = tempfile::NamedTempFile::new().unwrap();
        let mut runner = namespace.cluster.command(sluice_binary());
        run(runner.args(["runner", "job", "--report"]).arg(report.path()).env("SLUICE_JOB", job).envs(s3.env()));
        namespace.terminate_pod(&pod, &json!({"exitCode": 0, "message": std::fs::read_to_string(report).unwrap()}));
    }
    namespace.wait_for_condition("swf", "shop", "Succeeded", "True");

    assert!(refusal(&namespace, &["jobs"]).contains("pass it as --endpoint"));
    let endpoint = s3.endpoint();
    let own = json!({"suspend": true, "storage": {"url": s3.url("own"), "secretRef": {"name": "s3"}}});
    namespace.create("sis", &manifest("Issuer", "apart", &issuer_spec(own)));
    for (args, expected) in [
        ("jobs", "finished_with_rejects"),
        ("logs shop crawl", "[crawl.0] crawling"),
        ("items shop crawl", r#"{"name": "no id"}"#),
        ("items shop deliver", "input_source"),
        ("items --folder out", "input_source"),
        ("rejects list shop deliver", "no id"),
        ("rejects replay shop deliver", "replayed"),
        ("publish shop deliver --skip", "no stalled publish"),
    ] {
        let mut command = namespace.sluice_command(&args.split(' ').collect::<Vec<_>>());
        let (Ok(said) | Err(said)) = try_run(command.args(["--endpoint", &endpoint]));
        assert!(said.contains(expected), "{args}: {said}");
    }

    let mut ui =
        namespace.sluice_command(&["ui", "--port=0", "--endpoint", &endpoint]).stdout(Stdio::piped()).spawn().unwrap();
    let (mut line, mut reply) = (String::new(), String::new());
    let asked = BufReader::new(ui.stdout.take().unwrap()).read_line(&mut line).and_then(|_| {
        let mut stream = TcpStream::connect(line.trim_end().rsplit('/').next().unwrap_or_default())?;
        let path = format!("/api/log?namespace={}&kind=swf&name=shop&task=crawl&attempt=1", namespace.name);
        write!(stream, "GET {path} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n")?;
        stream.read_to_string(&mut reply)
    });
    ui.kill().and_then(|()| ui.wait()).and(asked).unwrap();
    assert!(reply.contains("crawling"), "{reply}");
}
