//! Local runs: exit codes, what jobs get, and issuers beside Workflows.

use std::process::Stdio;

use serde_json::json;
use sluice_testbed::{S3, wait_until};

use crate::harness::{Background, Ran, Sandbox, manifest};

fn issuer(name: &str, input: &str, output: &str) -> String {
    manifest("Issuer", name, &format!("input: {input}\noutput: {{folder: {output}, format: jl}}"))
}

#[test]
fn a_run_exits_0_and_saves_its_workflow_with_the_status() {
    let sandbox = Sandbox::new();
    sandbox.write("m.yaml", manifest("Workflow", "w", "tasks: [{name: a, command: touch ran}]"));
    let ran = sandbox.sluice(&["run", "m.yaml"]).exits(0).says("swf/w Succeeded");
    assert!(sandbox.path("ran").exists());
    assert!(!ran.stdout.contains('\x1b') && !ran.stderr.contains('\x1b'));
    let saved = sandbox.saved("workflows/w");
    assert_eq!((&saved["kind"], &saved["status"]["phase"]), (&json!("Workflow"), &json!("Succeeded")));
}

#[test]
fn a_failed_run_exits_1_and_shows_the_end_of_the_failed_jobs_log() {
    let tasks =
        "tasks:\n- {name: a, retries: 0, command: \"sh -c 'seq 1000 1100; exit 3'\"}\n- {name: b, command: echo quiet}";
    let sandbox = Sandbox::new();
    let ran = sandbox.write("m.yaml", manifest("Workflow", "w", tasks)).sluice(&["run", "m.yaml"]).exits(1);
    let ran = ran.says("swf/w a | 1081\n").says("swf/w a | 1100\n").says("--resume");
    assert!(!ran.stderr.contains("| 1080") && !ran.stderr.contains("quiet"), "{}", ran.stderr);
    sandbox.sluice(&["run", "m.yaml", "--logs"]).exits(1).says("swf/w b | quiet\n");
}

#[test]
fn nothing_runs_if_any_object_is_invalid() {
    let good = manifest("Workflow", "good", "tasks: [{name: a, command: touch ran}]");
    let cron = "schedule: '@daily'\nworkflowSpec:\n  tasks:\n  - name: crawl\n    command: x\n    next: [crwal]";
    let two_readers = issuer("a", "{files: {folder: raw}}", "x") + &issuer("b", "{files: {folder: raw}}", "z");
    let one_state = issuer("a", "{files: {folder: raw}}", "x")
        + &manifest("Issuer", "b", "stateName: a\ninput: {files: {folder: other}}\noutput: {folder: z}");
    for (bad, message) in [
        (manifest("CronWorkflow", "c", cron), "m.yaml:17: scwf/c: spec.workflowSpec.tasks[0].next"),
        (manifest("CronWorkflow", "c", &cron.replace("@daily", "often")), "m.yaml:12: scwf/c: spec.schedule: "),
        (issuer("a", "{files: {issuer: gone}}", "x"), "sis/a: spec.input.files.issuer: names \"gone\", which does not"),
        (two_readers, "sis/b: spec.input.files: \"a\" already reads raw/"),
        (one_state, "sis/b: spec.stateName: \"a\" already has the state \"a\""),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write("m.yaml", format!("{good}{bad}"));
        let ran = sandbox.sluice(&["run", "m.yaml"]).exits(2).says(message);
        assert_eq!(sandbox.sluice(&["lint", "m.yaml"]).exits(2).stderr, ran.stderr);
        assert!(!sandbox.path("ran").exists() && !sandbox.path("sluice-data").exists());
    }
    let sandbox = Sandbox::new();
    sandbox.write("m.yaml", good).sluice(&["run", "m.yaml", "--storage", "gs://b"]).exits(2).says("s3://BUCKET");
    sandbox.sluice(&["run", "m.yaml", "--param", "shards"]).exits(2).says("NAME=VALUE");
}

#[test]
fn a_job_gets_parameters_and_the_environment_with_the_manifests_added() {
    let spec = r#"
parameters: {words: [unused]}
env:
- {name: A, value: one}
- {name: B, value: $(A)-two}
- {name: TOKEN, valueFrom: {secretKeyRef: {name: s, key: k}}}
- {name: LACKING, valueFrom: {secretKeyRef: {name: s, key: l}}}
tasks:
- name: a
  command: sh -c 'echo "$B $TOKEN $HERE $0" > seen' {{ words[1] }}"#;
    let sandbox = Sandbox::new();
    let mut command =
        sandbox.write("m.yaml", manifest("Workflow", "w", spec)).command(&["run", "m.yaml", "-p", "words=[x, b c]"]);
    Ran::from(command.env("TOKEN", "t").env("HERE", "h").output().unwrap()).exits(0).says("which lacks LACKING\n");
    assert_eq!(sandbox.read("seen"), "one-two t h b c\n");
}

#[test]
fn a_cron_workflow_runs_once_and_a_generated_name_is_new_each_time() {
    let sandbox = Sandbox::new();
    let tasks = "tasks: [{name: a, command: \"sh -c 'echo x >> ran'\"}]";
    sandbox.write("c.yaml", manifest("CronWorkflow", "c", &format!("schedule: '@yearly'\nworkflowSpec: {{{tasks}}}")));
    sandbox.write("g.yaml", manifest("Workflow", "g-", tasks).replace("{name: g-}", "{generateName: g-}"));
    for file in ["c.yaml", "g.yaml", "g.yaml"] {
        sandbox.sluice(&["run", file]).exits(0);
    }
    assert_eq!(sandbox.read("ran"), "x\nx\nx\n");
    assert_eq!(sandbox.files_in("sluice-data/_sluice/default/objects/workflows").len(), 3);
}

#[test]
fn a_workflow_that_would_wait_for_an_edit_ends_the_run() {
    let sandbox = Sandbox::new();
    sandbox.write("a.yaml", manifest("Workflow", "w", "suspend: true\ntasks: [{name: a, command: touch ran}]"));
    sandbox.sluice(&["run", "a.yaml"]).exits(0).says("suspend: true starts nothing");
    assert!(!sandbox.path("ran").exists());
    let tasks = "timeout: 1h\ntasks:\n- {name: a, command: 'true', next: [b]}\n- {name: b, command: 'x {{ tasks.a.outputs.lost }}'}";
    sandbox.write("b.yaml", manifest("Workflow", "w", tasks)).sluice(&["run", "b.yaml"]).exits(1).says("lost");
}

#[test]
fn an_issuer_is_drained_only_after_the_workflows_and_the_issuers_that_feed_it() {
    let job = r#"tasks: [{name: crawl, waitTime: 200ms, command: "sh -c 'cp items \"$SLUICE_ITEMS_FILE\"'"}]"#;
    let closing = "  closeOnNoInputs: true\n";
    let objects = [
        issuer("last", "{files: {folder: ./b/}}", "c") + closing,
        issuer("middle", "{files: {issuer: first}}", "b") + closing,
        issuer("first", "{jobs: {target: 'spider:crawl'}}", "a, parallelOutputs: 3"),
        manifest("Workflow", "w", job),
    ];
    let sandbox = Sandbox::new();
    sandbox.write("items", (0..50).map(|id| format!("{{\"id\": {}}}\n", id % 40)).collect::<String>());
    sandbox.write("m.yaml", objects.concat()).sluice(&["run", "m.yaml"]).exits(0).says("sis/last delivered 40 items");
    assert_eq!(sandbox.lines_in("sluice-data/c").len(), 40);
    let status = &sandbox.saved("issuers/middle")["status"];
    assert_eq!((&status["phase"], &status["counts"]["issued"]), (&json!("Succeeded"), &json!(40)));
    assert_eq!(status["slots"].as_array().unwrap().len(), 3);
}

#[test]
fn the_summary_counts_this_run_alone_and_says_why_nothing_was_delivered() {
    let sandbox = Sandbox::new();
    sandbox.write("m.yaml", issuer("i", "{files: {folder: raw}}", "out"));
    sandbox.write("sluice-data/raw/1.jl", "{\"id\": 1}\n{\"id\": 2}\n{oops\n");
    let ran = sandbox.sluice(&["run", "m.yaml"]).exits(0).says("delivered 2 items in 1 batch to sluice-data/out");
    ran.says("set aside 1 item, with the reasons, in sluice-data/rejected/i");
    sandbox.write("sluice-data/raw/2.jl", "{\"id\": 3}\n").sluice(&["run", "m.yaml"]).says("delivered 1 item in");
    sandbox
        .sluice(&["run", "m.yaml"])
        .exits(0)
        .says("Nothing new was delivered: sis/i found no new items in the folder raw");
}

#[test]
fn a_stalled_issuer_fails_the_run_even_in_a_watch_and_keeps_its_input() {
    let sandbox = Sandbox::new();
    sandbox
        .write("m.yaml", issuer("i", "{files: {folder: raw}}", "out") + &issuer("idle", "{files: {folder: x}}", "z"));
    sandbox.write("sluice-data/raw/0.jl", "{\"id\": 1}\n").sluice(&["run", "m.yaml"]).exits(0);
    sandbox.write("sluice-data/raw/1.jl", "{\"url\": 1}\n".repeat(200));
    for args in [&["run", "m.yaml"][..], &["run", "m.yaml", "--watch"]] {
        let ran = sandbox.sluice(args).exits(1).says("sis/i: ");
        assert!(!ran.stdout.contains("delivered"), "an earlier run's items are counted:\n{}", ran.stdout);
        assert_eq!(sandbox.saved("issuers/i")["status"]["phase"], "Stalled");
        assert!(sandbox.path("sluice-data/raw/1.jl").exists());
    }
}

#[test]
fn issuers_in_a_ring_end() {
    let sandbox = Sandbox::new();
    sandbox.write("m.yaml", issuer("i", "{files: {folder: a}}", "b") + &issuer("j", "{files: {folder: b}}", "a"));
    sandbox.write("sluice-data/a/1.jl", "{\"id\": 1}\n").sluice(&["run", "m.yaml"]).exits(0);
    assert_eq!(sandbox.lines_in("sluice-data/a").len() + sandbox.lines_in("sluice-data/b").len(), 1);
}

#[test]
fn a_watch_takes_new_input_until_it_is_interrupted() {
    let sandbox = Sandbox::new();
    let input = "{files: {folder: raw}, idleBackoff: {min: 10ms, max: 50ms}}";
    sandbox.write("m.yaml", issuer("i", input, "out, fileSize: 1"));
    let watch =
        Background::start(sandbox.command(&["run", "m.yaml", "--watch"]).stdout(Stdio::null()).stderr(Stdio::null()));
    for id in 1..=2 {
        sandbox.write("next", format!("{{\"id\": {id}}}\n"));
        std::fs::create_dir_all(sandbox.path("sluice-data/raw")).unwrap();
        std::fs::rename(sandbox.path("next"), sandbox.path(format!("sluice-data/raw/{id}.jl"))).unwrap();
        wait_until("a batch", || sandbox.lines_in("sluice-data/out").len() == id);
    }
    watch.signal("INT");
    assert_eq!(watch.wait(), Some(0));
}

#[test]
fn storage_may_be_a_bucket_and_a_missing_one_is_named() {
    let Some(s3) = S3::minio() else { return };
    let sandbox = Sandbox::new();
    sandbox.write("m.yaml", manifest("Workflow", "w", "tasks: [{name: a, command: \"sh -c 'echo x >> ran'\"}]"));
    let run = |args: &[&str]| {
        let mut command = sandbox.command(&[&["run", "m.yaml", "--storage"], args].concat());
        Ran::from(command.envs(s3.env()).args(["--endpoint", &s3.endpoint()]).output().unwrap())
    };
    run(&[&s3.url("p")]).exits(0);
    run(&[&s3.url("p"), "--resume"]).exits(0);
    run(&["s3://no-such-bucket"]).exits(1).says("no-such-bucket");
    assert_eq!(sandbox.read("ran"), "x\n");
    assert!(!sandbox.path("sluice-data").exists());
}
