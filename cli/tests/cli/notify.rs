//! Notifications of local runs and of the runner, to a real HTTP receiver.

use std::net::Ipv4Addr;

use serde_json::{Value, json};
use sluice_testbed::{Received, Receiver};

use crate::harness::{Background, Ran, Sandbox, manifest};

fn listen() -> Receiver {
    Receiver::listen(Ipv4Addr::LOCALHOST.into())
}

fn body(request: &Received) -> Value {
    serde_json::from_str(&request.body).unwrap()
}

fn events(receiver: &Receiver) -> Value {
    receiver.received().iter().map(|request| body(request)["event"].take()).collect()
}

/// Its one task runs `job.sh`.
fn with_workflow(notify: &Value) -> Sandbox {
    let spec = format!("notify: {notify}\ntasks: [{{name: crawl, command: sh job.sh, retries: 1}}]");
    let sandbox = Sandbox::new();
    sandbox.write("shop.yaml", manifest("Workflow", "shop", &spec)).write("job.sh", "exit 3");
    sandbox
}

#[test]
fn a_failure_is_one_post_and_the_next_success_is_a_recovery() {
    let receiver = listen();
    let sandbox = with_workflow(&json!([{"url": receiver.url("/hook")}]));
    sandbox.sluice(&["run", "shop.yaml", "--notify"]).exits(1);
    let [request] = &receiver.received()[..] else { panic!("not one request") };
    assert_eq!([&request.request, &request.headers["content-type"]], ["POST /hook", "application/json"]);
    let (sent, status) = (body(request), sandbox.saved("workflows/shop")["status"].take());
    let fields = ["event", "kind", "namespace", "name", "flowId"].map(|field| sent[field].clone());
    assert_eq!(json!(fields), json!(["failed", "Workflow", "default", "shop", status["flowId"]]));
    assert_eq!(
        sent["tasks"],
        json!([{"name": "crawl", "outcome": "failed", "message": status["tasks"][0]["message"]}])
    );
    let text = sent["text"].as_str().unwrap();
    assert!(text.starts_with("Workflow default/shop failed: `") && text.contains("code 3"), "{text}");
    assert_eq!(status["notifications"]["events"][0]["deliveries"], json!([{"receiver": 0, "state": "Sent"}]));

    sandbox.write("job.sh", "");
    for _ in 0..2 {
        sandbox.sluice(&["run", "shop.yaml", "--notify"]).exits(0);
    }
    assert_eq!(events(&receiver), json!(["failed", "recovered"]));
}

#[test]
fn a_local_run_prints_a_notification_and_sends_it_only_when_asked_to() {
    let receiver = listen();
    let sandbox = with_workflow(&json!([{"url": receiver.url("/"), "events": ["failed", "succeeded"]}]));
    sandbox.sluice(&["run", "shop.yaml"]).exits(1).says("event \"failed\", not sent without --notify");
    sandbox.write("job.sh", "").sluice(&["retry", "shop", "--storage=sluice-data", "--notify"]).exits(0);
    assert_eq!(events(&receiver), json!(["succeeded"]));
}

#[test]
fn a_success_with_warnings_is_a_warning() {
    let receiver = listen();
    let sandbox = with_workflow(&json!([{"url": receiver.url("/")}]));
    let checked = sandbox.read("shop.yaml").replace("retries: 1", "checks: {minItems: 5, warnOnly: true}");
    sandbox.write("shop.yaml", checked).write("job.sh", "").sluice(&["run", "shop.yaml", "--notify"]).exits(0);
    assert_eq!(events(&receiver), json!(["warning"]));
    let task = &body(&receiver.received()[0])["tasks"][0];
    assert!(task["name"] == "crawl" && task["message"].as_str().unwrap().contains('5'), "{task}");
}

#[test]
fn a_cancel_and_a_kill_send_nothing_and_do_not_hide_a_recovery() {
    let receiver = listen();
    let sandbox = with_workflow(&json!([{"url": receiver.url("/")}]));
    let run = ["run", "shop.yaml", "--notify"];
    sandbox.sluice(&run).exits(1);
    for signal in ["INT", "KILL"] {
        let running =
            Background::start(&mut sandbox.write("job.sh", format!("touch {signal}; sleep 600")).command(&run));
        sluice_testbed::wait_until("the job", || sandbox.path(signal).exists());
        running.signal(signal);
        running.wait();
    }
    sandbox.write("job.sh", "").sluice(&run).exits(0);
    assert_eq!(events(&receiver), json!(["failed", "recovered"]));
}

#[test]
fn an_error_or_a_redirect_is_retried_under_one_id_and_no_secret_is_shown() {
    let receiver = listen();
    receiver.answer_with(&[503, 302]);
    let headers = json!([
        {"name": "X-Token", "valueFrom": {"secretKeyRef": {"name": "chat", "key": "token"}}},
        {"name": "Authorization", "value": "Bearer $(X-Token)"},
    ]);
    let body_template = json!({"content": "{{ id }} {{ tasks[0].outcome }}", "silent": false});
    let secret = json!({"name": "team-chat", "key": "url"});
    let sandbox = with_workflow(&json!([{"urlSecretRef": secret, "headers": headers, "body": body_template}]));
    let mut run = sandbox.command(&["run", "shop.yaml", "--notify", "--log-level=debug"]);
    run.env("NOTIFY_URL_TEAM_CHAT_URL", receiver.url("/hunter2\n")).env("NOTIFY_HEADER_X_TOKEN", "hunter3");
    let ran = Ran::from(run.output().unwrap()).exits(1);
    let saved = sandbox.saved("workflows/shop");
    assert!(!format!("{ran:?}{saved}").contains("hunter"), "{ran:?}");
    let id = saved["status"]["notifications"]["events"][0]["id"].as_str().unwrap();
    assert_eq!(Vec::from_iter(receiver.received().iter().map(|request| request.status)), [503, 302, 200]);
    for request in receiver.received() {
        assert_eq!([&request.request, &request.headers["authorization"]], ["POST /hunter2", "Bearer hunter3"]);
        assert_eq!(body(&request), json!({"content": format!("{id} failed"), "silent": false}));
    }
}

#[test]
fn a_failure_to_send_shows_in_status_and_changes_no_result() {
    let (refusing, working) = (listen(), listen());
    refusing.answer_with(&[403; 100]);
    let sandbox = with_workflow(&json!([
        {"url": refusing.url("/"), "events": ["succeeded"]},
        {"urlSecretRef": {"name": "chat", "key": "url"}, "events": ["succeeded"]},
        {"url": working.url("/"), "events": ["succeeded"]},
    ]));
    sandbox.write("job.sh", "").sluice(&["run", "shop.yaml", "--notify"]).exits(0);
    assert_eq!(events(&working), json!(["succeeded"]));
    let status = sandbox.sluice(&["status", "shop", "--storage=sluice-data"]).exits(0);
    status.says("Succeeded").says("answered 403 Forbidden").says("NOTIFY_URL_CHAT_URL");
}

#[test]
fn an_issuer_tells_of_its_stall_once_and_of_its_end() {
    let (receiver, sandbox) = (listen(), Sandbox::new());
    let run = |id: &str| {
        let notify = json!([{"url": receiver.url("/")}]);
        let spec = format!("notify: {notify}\ninput: {{files: {{folder: in}}}}\nitemId: {id}\noutput: {{folder: out}}");
        sandbox.write("a.yaml", manifest("Issuer", "dedupe", &spec)).sluice(&["run", "a.yaml", "--notify"])
    };
    sandbox.write("sluice-data/in/a.jl", "{\"sku\": 1}\n");
    for (id, code) in [("skew", 1), ("skew", 1), ("sku", 0), ("sku", 0)] {
        run(id).exits(code);
    }
    assert_eq!(events(&receiver), json!(["stalled", "recovered"]));
    assert!(body(&receiver.received()[0])["text"].as_str().unwrap().contains("skew"));
}

#[test]
fn lint_refuses_a_receiver_that_would_get_nothing() {
    for (notify, fault) in [
        (json!([{}]), "spec.notify[0].url: is missing"),
        (json!([{"url": "chat.example/hunter2"}]), "spec.notify[0].url: has no scheme"),
        (json!([{"url": "https://chat.example", "events": ["fail"]}]), "did you mean \"failed\""),
        (json!([{"url": "https://chat.example", "body": {"a": "{{ txt }}"}}]), "body.a: uses \"txt\""),
        (json!([{"url": "https://chat.example", "headers": [{"name": "A: b"}]}]), "headers[0]: has no header's name"),
    ] {
        assert!(!with_workflow(&notify).sluice(&["lint", "shop.yaml"]).exits(2).says(fault).stderr.contains("hunter2"));
    }
    let issuer = "{input: {files: {folder: a}}, output: {folder: b}, notify: [{url: 'https://chat.example'}]}";
    let workflow = manifest("Workflow", "shop", &format!("tasks: [{{name: a, issuer: {issuer}}}]"));
    Sandbox::new().sluice_with_input(&["lint", "-"], &workflow).exits(2).says("move it beside tasks");
}
