//! A notification from a real pod to a real receiver.

use serde_json::{Value, json};
use sluice_testbed::Receiver;

use crate::stage::{Stage, host};

#[test]
fn a_job_that_could_not_start_is_told_of_with_the_url_and_a_header_from_a_secret() {
    let Some(stage) = Stage::new("notify") else { return };
    let receiver = Receiver::listen(host());
    receiver.answer_with(&[503]);
    let secret = json!({"url": receiver.url("/hunter2\n"), "token": "hunter3"});
    stage.create("secrets", &json!({"metadata": {"name": "chat"}, "stringData": secret}));
    let spec = "
  notify:
    - urlSecretRef: {name: chat, key: url}
      headers:
        - {name: X-Token, valueFrom: {secretKeyRef: {name: chat, key: token}}}
        - {name: Authorization, value: Bearer $(X-Token)}
    - urlSecretRef: {name: absent, key: url}
  tasks:
    - {name: crawl, command: 'true', image: 'localhost/absent:test', timeout: 5s, retries: 0}
";
    stage.deploy("Workflow", "run", spec);
    let deliveries = |run: &Value| run["status"]["notifications"]["events"][0]["deliveries"].clone();
    let run = stage.wait_for_object("swf", "run", "to have told", |run| {
        deliveries(run)[0]["state"] == "Sent" && deliveries(run)[1]["state"] == "Failed"
    });
    assert!(deliveries(&run)[1]["message"].as_str().unwrap().contains("Secret \"absent\" does not exist"));
    assert!(!run.to_string().contains("hunter"));
    let [refused, taken] = &receiver.received()[..] else { panic!("not two requests") };
    assert_eq!(
        [&taken.request, &taken.headers["authorization"], &taken.body],
        ["POST /hunter2", "Bearer hunter3", &refused.body]
    );
    let body: Value = serde_json::from_str(&taken.body).unwrap();
    assert_eq!([&body["event"], &body["tasks"][0]["outcome"]], ["failed", "timeout"]);
}
