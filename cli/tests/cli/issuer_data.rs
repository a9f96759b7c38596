//! `items`, `rejects` and `publish`, on what real jobs and issuers stored.

use std::process::Stdio;

use serde_json::Value;
use sluice_testbed::{Proxy, S3, run, wait_until};

use crate::{
    harness::{Background, Ran, Sandbox, manifest},
    inspect::look,
};

#[test]
fn items_are_printed_for_a_job_a_task_and_an_issuer_tasks_templated_folder() {
    let sandbox = Sandbox::new();
    let tasks = r#"tasks:
- {name: crawl, command: "sh job.sh\nsh job.sh", next: [deliver]}
- name: deliver
  issuer: {input: {jobs: {target: "spider:crawl"}}, output: {folder: "out/{{ tasks.crawl.outputs.day }}", stamp: []}}
"#;
    let job = r#"echo "{\"id\": $SLUICE_PART, \"price\": 1.10}" > $SLUICE_ITEMS_FILE
        echo '{"day": "mon"}' > $SLUICE_OUTPUTS_FILE"#;
    sandbox.write("job.sh", job).write("shop.yaml", manifest("Workflow", "shop", tasks));
    sandbox.write("sluice-data/out/sun/old.jl", "{\"id\": \"old\"}\n").sluice(&["run", "shop.yaml"]).exits(0);
    let items = |args: &[&str]| look(&sandbox, &[&["items"], args].concat()).exits(0).stdout;
    let [first, second] = [0, 1].map(|id| format!("{{\"id\": {id}, \"price\": 1.10}}\n"));
    assert_eq!(items(&["shop"]), first.clone() + &second);
    assert_eq!(items(&["swf/shop", "crawl.1"]), second);
    assert_eq!(items(&["shop", "crawl", "--limit", "1"]), first);
    let jobs: Value = serde_json::from_str(&look(&sandbox, &["jobs", "shop", "crawl", "-o", "json"]).stdout).unwrap();
    assert!([first, second].contains(&items(&[&format!("job/{}", jobs[0]["key"].as_str().unwrap())])));
    assert_eq!((items(&["shop", "deliver"]).lines().count(), items(&["--folder", "out"]).lines().count()), (2, 3));
    look(&sandbox, &["publish", "deliver", "--skip"]).exits(1).says("swf/shop deliver has no stalled publish");
}

#[test]
fn a_folder_is_read_as_an_issuer_reads_it_and_nothing_is_consumed() {
    let sandbox = Sandbox::new();
    sandbox.write("sluice-data/raw/a.json", "\u{feff}[\r\n {\r\n \"id\": 1\r\n },\r\n {\"id\": 2}\r\n]");
    sandbox.write("sluice-data/raw/b.jl", "not json\n{\"id\": 3}").write("sluice-data/raw/c.jl.tmp", "{\"id\": 4}\n");
    let ran = look(&sandbox, &["items", "--folder", "./raw/"]).exits(1).says("b.jl line 1: ");
    let ids: Vec<_> =
        ran.stdout.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()["id"].take()).collect();
    assert_eq!((ids, sandbox.files_in("sluice-data/raw").len()), (vec![1.into(), 2.into(), 3.into()], 3));
    assert_eq!(look(&sandbox, &["items", "--folder", "raw/a.json"]).exits(0).stdout.lines().count(), 2);
    for whole in ["sluice-data/raw/a.json", &sandbox.path("sluice-data/raw/a.json").display().to_string()] {
        assert_eq!(look(&sandbox, &["items", "--folder", whole]).exits(0).stdout.lines().count(), 2);
    }
    look(&sandbox, &["items", "--folder", "none"]).exits(1).says("no files of items at").says("sluice-data/none");
    look(&sandbox, &["items", "--folder", "../raw"]).exits(2).says("outside the storage");
}

#[test]
fn rejected_items_are_listed_and_replayed_once_after_the_spec_is_mended() {
    let sandbox = Sandbox::new();
    let issuer = |id: &str| {
        let spec =
            format!("input: {{files: {{folder: raw, slots: 2}}}}\nitemId: {id}\noutput: {{folder: out, format: jl}}");
        sandbox.write("a.yaml", manifest("Issuer", "dedupe", &spec)).sluice(&["run", "a.yaml"]).exits(0);
    };
    sandbox.write("sluice-data/raw/0_a.jl", "{\"id\": 1}\n{\"sku\": \"a\"}\n");
    sandbox.write("sluice-data/raw/1_a.jl", "{\"id\": 2}\n{\"sku\": \"b\"}\n\x1b[2Jbroken\n");
    issuer("id");
    let status = look(&sandbox, &["status", "dedupe"]).exits(0).stdout;
    let total = status.lines().find(|line| line.starts_with("total")).unwrap();
    assert_eq!(total.split_whitespace().collect::<Vec<_>>(), ["total", "0", "5", "2", "0", "0", "0", "3", "2", "0"]);
    let list = || look(&sandbox, &["rejects", "list", "sis/dedupe"]).exits(0);
    assert_eq!(list().says(r#"{"sku": "b"}"#).says(r"\u001b[2Jbroken").stdout.lines().count(), 4);
    look(&sandbox, &["rejects", "list", "dedupe", "--limit", "2", "-o", "json"]).says("raise --limit");

    look(&sandbox, &["rejects", "replay", "dedupe"]).exits(0).says("replayed 2 ").says("Bad lines and files stay");
    look(&sandbox, &["rejects", "replay", "dedupe"]).exits(0).says("replayed 0 ");
    issuer("id || sku");
    assert_eq!((look(&sandbox, &["items", "dedupe"]).stdout.lines().count(), list().stdout.lines().count()), (4, 2));
}

#[test]
fn a_replay_for_a_task_that_succeeded_is_pending_until_the_next_run() {
    let sandbox = Sandbox::new();
    let run = |id: &str| {
        let issuer = format!("{{input: {{files: {{folder: raw}}}}, itemId: {id}, output: {{folder: out}}}}");
        let tasks = format!("tasks: [{{name: deliver, issuer: {issuer}}}]");
        sandbox.write("a.yaml", manifest("Workflow", "shop", &tasks)).sluice(&["run", "a.yaml"]).exits(0)
    };
    sandbox.write("sluice-data/raw/a.jl", "{\"id\": 1}\n{\"id\": 1}\n{\"sku\": 2}\n");
    run("id").says("3 read, 1 duplicate, 1 reject\n");
    let replayed = look(&sandbox, &["rejects", "replay", "shop"]).exits(0).says("next run");
    let listed = look(&sandbox, &["rejects", "list", "shop"]).exits(0).says("has a replay pending");
    assert!(!replayed.stdout.contains("retry") && !listed.stderr.contains("no rejects"));
    run("sku").says("delivered 1 item");
    look(&sandbox, &["rejects", "list", "shop"]).exits(0).says("has no rejects");
}

/// A run is killed between its commit and its publish, and its uploads are then swept, as a lifecycle rule would.
#[test]
fn the_command_that_a_stalled_publish_names_ends_the_stall() {
    let Some(s3) = S3::minio() else { return };
    for (answer, delivered) in [("again", 1), ("skip", 0)] {
        let (sandbox, proxy) = (Sandbox::new(), Proxy::to(s3.address()));
        let command = |args: &[&str]| {
            let mut command = sandbox.command(args);
            command.args(["--storage", &s3.url(answer)]).envs(s3.env()).env("AWS_ENDPOINT_URL", proxy.endpoint());
            command
        };
        let sluice = |args: &[&str]| Ran::from(command(args).output().unwrap());
        let spec = "input: {files: {folder: raw}}\noutput: {folder: out, format: jl}";
        sandbox.write("a.yaml", manifest("Issuer", "delivery", spec));
        run(s3.request("PUT", &format!("{}/{answer}/raw/a.jl", S3::BUCKET)).args(["--data-binary", r#"{"id": 1}"#]));
        proxy.refuse(".jl?uploadId=");
        let first = Background::start(command(&["run", "a.yaml"]).stdout(Stdio::null()).stderr(Stdio::null()));
        wait_until("a publish to be refused", || proxy.faults() > 0);
        drop(first);
        let uploads = run(&mut s3.request("GET", &format!("{}?uploads=", S3::BUCKET)));
        for upload in uploads.split("<Upload>").skip(1) {
            let field = |name: &str| upload.split(&format!("<{name}>")).nth(1).unwrap().split('<').next().unwrap();
            run(&mut s3.request("DELETE", &format!("{}/{}?uploadId={}", S3::BUCKET, field("Key"), field("UploadId"))));
        }
        proxy.recover();

        let flag = format!("--{answer}");
        sluice(&["run", "a.yaml"]).exits(1).says(&format!("sluice publish delivery {flag}"));
        sluice(&["publish", "delivery"]).exits(2).says("--again|--skip");
        sluice(&["publish", "delivery", &flag]).exits(0);
        sluice(&["run", "a.yaml"]).exits(0);
        assert_eq!(sluice(&["items", "delivery"]).exits(0).stdout.lines().count(), delivered);
        sluice(&["publish", "delivery", &flag]).exits(1).says("no stalled publish");
    }
}
