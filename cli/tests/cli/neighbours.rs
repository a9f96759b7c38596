//! Pipelines that share a storage, and the runs of one pipeline.

use std::{fs::File, process::Command};

use serde_json::{Value, json};
use sluice_testbed::{S3, wait_until};

use crate::harness::{Background, Sandbox, manifest};

fn numbered(ids: std::ops::Range<u64>) -> String {
    ids.map(|id| format!("{{\"id\":{id}}}\n")).collect()
}

fn moves(from: &str, to: &str) -> String {
    format!("{{input: {{files: {{folder: {from}}}}}, output: {{folder: {to}, format: jl, stamp: []}}}}")
}

fn delivers(workflow: &str, issuer: &str) -> String {
    manifest("Workflow", workflow, &format!("tasks: [{{name: deliver, issuer: {issuer}}}]"))
}

fn items(sandbox: &Sandbox, folder: &str) -> Vec<Value> {
    sandbox.lines_in(&format!("sluice-data/{folder}")).iter().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn ids(items: impl IntoIterator<Item = Value>) -> Vec<u64> {
    let mut ids: Vec<_> = items.into_iter().map(|item| item["id"].as_u64().unwrap()).collect();
    ids.sort_unstable();
    ids
}

fn rejects(sandbox: &Sandbox, args: &[&str]) -> Vec<Value> {
    let listed = sandbox.sluice(&[&["rejects", "list", "--storage=sluice-data", "-o=json"], args].concat());
    serde_json::from_str(&listed.exits(0).stdout).unwrap()
}

/// A watching Issuer reads the folder `outer` of the storage `root`, and another reads `in` of `root/x/y`.
fn take_turns(
    sandbox: &Sandbox,
    root: &str,
    outer: &str,
    prepare: impl Fn(&mut Command),
    claims: impl Fn(&str) -> Vec<String>,
) {
    sandbox.write("outer.yaml", manifest("Issuer", "outer", &moves(outer, "out")));
    sandbox.write("inner.yaml", manifest("Issuer", "inner", &moves("in", "out")));
    let start = |name: &str, more: &[&str]| {
        let storage = if name == "outer" { root.to_owned() } else { format!("{root}/x/y") };
        let mut command = sandbox.command(&[&["run", &format!("{name}.yaml"), "--storage", &storage], more].concat());
        prepare(command.stderr(File::create(sandbox.path(format!("{name}.log"))).unwrap()));
        Background::start(command.stdout(std::process::Stdio::null()))
    };
    for (first, second, base) in [("outer", "inner", ""), ("inner", "outer", "x/y/")] {
        let folder = format!("{base}_sluice/_readers");
        let (earlier, holder) = (claims(&folder), start(first, &["--watch"]));
        wait_until("the first to claim the folder", || claims(&folder).iter().any(|claim| !earlier.contains(claim)));
        let waiter = start(second, &[]);
        let reason = format!("the Issuer default/{first} already reads");
        wait_until("the second to wait", || sandbox.read(format!("{second}.log")).contains(&reason));
        holder.signal("INT");
        assert_eq!((holder.wait(), waiter.wait()), (Some(0), Some(0)));
    }
}

#[test]
fn readers_of_one_folder_take_turns_whatever_their_storage_urls() {
    let sandbox = Sandbox::new();
    let in_folder = |folder: &str| {
        sandbox.files_in(&format!("data/{folder}")).iter().map(|file| file.display().to_string()).collect()
    };
    ["x/y/in", "x"].into_iter().for_each(|outer| take_turns(&sandbox, "data", outer, |_| {}, in_folder));
    let Some(s3) = S3::minio() else { return };
    take_turns(
        &sandbox,
        &s3.url("p"),
        "x/y/in",
        |command| _ = command.envs(s3.env()),
        |folder| s3.list(&format!("p/{folder}/")),
    );
}

#[test]
fn lint_and_run_agree_on_who_may_share_a_folder() {
    let issuer = |name, more: &str| manifest("Issuer", name, &moves("in", name).replacen('{', &format!("{{{more}"), 1));
    let dated = moves("in", "'out/{{ run.date }}'");
    for (text, code) in [
        (delivers("one", &moves("in", "a")) + &delivers("two", &moves("in", "b")), 0),
        (issuer("a", "") + &issuer("b", "suspend: true, "), 0),
        (issuer("a", "") + &delivers("two", &dated), 2),
        (issuer("a", "storage: {url: d}, ") + &issuer("b", "storage: {url: ./d/}, "), 2),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write("m.yaml", &text).write("sluice-data/in/a.jl", numbered(0..500));
        sandbox.sluice(&["lint", "m.yaml"]).exits(code);
        sandbox.sluice(&["run", "m.yaml"]).exits(code);
        let delivered = ids([items(&sandbox, "a"), items(&sandbox, "b")].concat());
        assert_eq!(delivered, Vec::from_iter(if code == 0 { 0..500 } else { 0..0 }), "{text}");
    }
    let sandbox = Sandbox::new();
    sandbox.write("m.yaml", issuer("a", "") + &issuer("b", "").replace("{name: b}", "{name: b, namespace: other}"));
    sandbox.sluice(&["lint", "m.yaml"]).exits(0).says("sluice run would refuse").says("already reads in/");
    sandbox.sluice(&["run", "m.yaml"]).exits(2).says("already reads in/");
}

#[test]
fn a_pipeline_delivers_each_id_once_while_its_slots_change() {
    let sandbox = Sandbox::new();
    let first = |slots| {
        manifest(
            "Issuer",
            "a",
            &format!("input: {{files: {{folder: in}}}}\noutput: {{folder: mid, parallelOutputs: {slots}}}"),
        )
    };
    let second = |files: &str| {
        let output = "output: {folder: out, format: csv, columns: [id]}";
        manifest("Issuer", "b", &format!("input: {{files: {files}}}\ndedupe: {{loadDeliveredIdsDays: 30}}\n{output}"))
    };
    let both = |slots| first(slots) + &second("{issuer: a}");
    let stages = [
        (both(4), 0),
        (both(3), 0),
        (first(2), 0),
        (both(3), 1),
        (first(3) + &second("{folder: mid}"), 0),
        (both(5), 0),
    ];
    for (round, (text, code)) in (1..).zip(stages) {
        sandbox.write("m.yaml", text).write(&format!("sluice-data/in/{round}.jl"), numbered(0..round * 50));
        let ran = sandbox.sluice(&["run", "m.yaml"]).exits(code);
        assert!(code == 0 || format!("{ran:?}").contains("was not routed for 3 slots"), "{ran:?}");
    }
    let rows = sandbox.lines_in("sluice-data/out").into_iter().filter_map(|row| row.parse::<u64>().ok());
    assert_eq!(ids(rows.map(|id| json!({"id": id}))), Vec::from_iter(0..300));
}

#[test]
fn rejects_are_listed_and_replayed_by_their_owner_and_run() {
    let sandbox = Sandbox::new();
    let run = |name: &str, id: &str| {
        let issuer = moves(&format!("in-{name}"), name).replacen('{', &format!("{{itemId: {id}, "), 1);
        sandbox.write("m.yaml", delivers(name, &issuer)).sluice(&["run", "m.yaml"]).exits(0);
    };
    for (name, id) in [("one", 10), ("two", 20), ("one", 30)] {
        sandbox.write(
            &format!("sluice-data/in-{name}/a.jl"),
            format!("{{\"id\":{id},\"sku\":1}}\n{{\"id\":{}}}\n", id + 1),
        );
        run(name, "sku");
    }
    let listed = rejects(&sandbox, &["swf/one"]);
    assert_eq!(listed.len(), 2);
    assert_eq!(listed[0]["owner"], json!({"namespace": "default", "name": "one", "task": "deliver"}));
    let earlier = format!("--flow-id={}", listed[0]["flowId"].as_str().unwrap());
    assert_eq!(rejects(&sandbox, &["scwf/one", &earlier]), listed[..1]);

    // As the first release wrote it, which either Workflow may have.
    let old = json!({"version": 1, "input": "in/a.jl", "line": 1, "stage": "itemId", "text": "{\"id\":5}"});
    sandbox.write("sluice-data/rejected/deliver/20200101T000000.000000.jl.gz", format!("{old}\n"));
    let replay =
        |args: &[&str]| sandbox.sluice(&[&["rejects", "replay", "--storage=sluice-data"], args].concat()).exits(0);
    replay(&["swf/one", &earlier]).says("replayed 1");
    replay(&["swf/one"]).says("replayed 1").says("--unowned");
    assert_eq!(rejects(&sandbox, &["swf/two"]).len(), 2);
    replay(&["swf/two", "--unowned"]).says("replayed 2");
    for (name, wanted) in [("one", vec![10, 11, 30, 31]), ("two", vec![5, 20, 21])] {
        run(name, "id");
        assert_eq!(ids(items(&sandbox, name)), wanted);
    }
}

#[test]
fn a_replay_issues_no_sibling_again_and_keeps_the_input_and_the_line() {
    let pipelet = "from sluice import PipeletV1
class P(PipeletV1):
    def consume(self, item):
        yield {'id': item['id'] * 10 + 1, 'tags': [1]}
        yield {'id': item['id'] * 10 + 2}
";
    for maker in ["{pipelet: {python: p.py}}", "{pipelet: {python: p.py}}, {merge: {by: id}}"] {
        let sandbox = Sandbox::new();
        sandbox.write("p.py", pipelet).write("sluice-data/in/a.jl", "\n\n{\"id\":7}\n");
        let run = |steps: &str| {
            let issuer =
                moves("in", "out").replacen('{', &format!("{{dedupe: {{enabled: false}}, steps: [{steps}], "), 1);
            sandbox.write("m.yaml", manifest("Issuer", "x", &issuer)).sluice(&["run", "m.yaml"]).exits(0);
        };
        let replay = || sandbox.sluice(&["rejects", "replay", "sis/x", "--storage=sluice-data"]).exits(0);
        let failing = format!("{maker}, {{set: {{size: length(tags)}}}}");
        run(&failing);
        let first = rejects(&sandbox, &["sis/x"]).remove(0);
        assert_eq!((&first["input"], &first["line"]), (&json!("in/a.jl"), &json!(3)));

        replay();
        sandbox.write("sluice-data/in/b.jl", "{\"id\":8}\n");
        run(&failing);
        assert!(rejects(&sandbox, &["sis/x"]).contains(&first));

        replay();
        run(&format!("{{remove: [x]}}, {maker}, {{set: {{size: 'length(tags || `[]`)'}}}}"));
        assert_eq!(ids(items(&sandbox, "out")), [71, 72, 81, 82]);
        assert!(items(&sandbox, "out").iter().all(|item| item.get("source").is_none() && item["size"].is_u64()));
    }
}

#[test]
fn a_resumed_run_reads_no_replaced_attempt() {
    let sandbox = Sandbox::new();
    let spec = "tasks:
- {name: crawl, command: sh job.sh, next: [deliver]}
- name: deliver
  issuer:
    input: {jobs: {target: 'spider:crawl', scopeToFlowId: true, skipRetried: true}}
    output: {folder: out, format: jl, stamp: []}";
    sandbox.write("m.yaml", manifest("Workflow", "w", spec));
    sandbox.write("job.sh", "cat item >> \"$SLUICE_ITEMS_FILE\"; grep -q price item\n").write("item", "{\"id\":1}\n");
    sandbox.sluice(&["run", "m.yaml"]).exits(1);
    sandbox.write("item", "{\"id\":1,\"price\":10}\n").sluice(&["run", "m.yaml", "--resume"]).exits(0);
    assert_eq!(items(&sandbox, "out"), [json!({"id": 1, "price": 10})]);
}

#[test]
fn a_replay_waits_for_a_run_that_delivers_to_the_same_customer() {
    let sandbox = Sandbox::new();
    let run = |customer: &str, id: &str| {
        let issuer = moves("in", "'{{ to.name.lower() }}'").replacen('{', &format!("{{itemId: {id}, "), 1);
        let spec = format!("parameters: {{to: {{name: {customer}}}}}\ntasks: [{{name: deliver, issuer: {issuer}}}]");
        sandbox.write("m.yaml", manifest("Workflow", "shop", &spec)).sluice(&["run", "m.yaml"]).exits(0);
    };
    sandbox.write("sluice-data/in/a.jl", "{\"id\":1,\"sku\":1}\n{\"id\":2}\n");
    run("acme", "sku");
    sandbox.write("sluice-data/in/b.jl", numbered(3..4));
    run("globex", "id");
    let replay =
        |more: &[&str]| sandbox.sluice(&[&["rejects", "replay", "swf/shop", "--storage=sluice-data"], more].concat());
    replay(&[]).exits(0).says("with to.name=acme");
    run("globex", "id");
    run("acme", "id");
    assert_eq!([ids(items(&sandbox, "acme")), ids(items(&sandbox, "globex"))], [vec![1, 2], vec![3]]);

    sandbox.write("sluice-data/in/c.jl", "{\"id\":4,\"sku\":1}\n{\"id\":5}\n");
    run("monday", "sku");
    replay(&[]).exits(0);
    replay(&["--any-parameters"]).exits(0).says("replayed 1 ");
    run("tuesday", "id");
    assert_eq!(ids(items(&sandbox, "tuesday")), [5]);
}
