//! `list`, `status`, `logs`, `jobs` and `graph` on a local run's folder.

use std::{
    fs::File,
    process::{Command, Stdio},
};

use serde_json::Value;
use sluice_testbed::{python, wait_until};

use crate::harness::{Background, Ran, Sandbox, manifest};

const TASKS: &str = r#"tasks:
- name: crawl
  command: |
    {% for i in range(3) %}sh job.sh
    {% endfor %}
  next: [end]
  onFinish: {'say "no"': [alert]}
- {name: end, command: "true", waitFor: [alert]}
- {name: alert, command: "true"}
"#;

/// Part 1 fails once. Every part logs, and ends with, characters that a terminal would obey.
const JOB: &str = r#"printf 'one\ntwo \033[2J\npart %s attempt %s' $SLUICE_PART $SLUICE_ATTEMPT
[ $SLUICE_PART.$SLUICE_ATTEMPT != 1.1 ] || exit 1
printf 'done \033]0;title\007' > $SLUICE_OUTCOME_FILE"#;

fn after_a_run() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("job.sh", JOB).write("shop.yaml", manifest("Workflow", "shop", TASKS));
    sandbox.sluice(&["run", "shop.yaml"]).exits(0);
    sandbox
}

pub fn look(sandbox: &Sandbox, args: &[&str]) -> Ran {
    sandbox.sluice(&[args, &["--storage", "sluice-data"]].concat())
}

fn words(text: &str) -> Vec<String> {
    text.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect()
}

#[test]
fn a_run_is_listed_and_shown_as_a_tree_a_graph_and_its_jobs() {
    let sandbox = after_a_run();
    let list = words(&look(&sandbox, &["list", "-A"]).exits(0).stdout);
    assert_eq!(list[0], "NAMESPACE NAME PHASE TASKS DURATION AGE MESSAGE");
    assert!(list[1].starts_with("default swf/shop Succeeded 3/3 "), "{list:?}");
    assert_eq!(look(&sandbox, &["list", "--phase", "failed,Running"]).exits(0).says("Nothing found").stdout, "");

    let status = words(&sandbox.sluice(&["--storage", "sluice-data", "status", "shop"]).exits(0).stdout);
    let tree = &status[status.len() - 3..];
    for (row, start) in tree.iter().zip(["✔ crawl Succeeded 3/3 4 ", "├─✔ end Succeeded 1/1 1 ", "└─⊘ alert Skipped"])
    {
        assert!(row.starts_with(start), "{status:#?}");
    }
    let json: Value =
        serde_json::from_str(&look(&sandbox, &["status", "workflows/shop", "-o", "json"]).stdout).unwrap();
    assert_eq!(json, sandbox.saved("workflows/shop"));
    let yaml: Value = serde_saphyr::from_str(&look(&sandbox, &["list", "-o", "yaml"]).stdout).unwrap();
    assert_eq!(yaml["items"][0], json);
    look(&sandbox, &["graph", "swf/shop"]).exits(0).says(r#"n2("alert<br>command<br>Skipped")"#);

    let jobs = words(&look(&sandbox, &["jobs", "swf/shop", "crawl"]).exits(0).stdout);
    assert_eq!((jobs.len(), jobs.iter().filter(|row| row.ends_with(" failed")).count()), (5, 1), "{jobs:#?}");
    let latest = look(&sandbox, &["jobs", "--limit", "1", "-o", "json"]).says("raise --limit").stdout;
    assert_eq!(serde_json::from_str::<Value>(&latest).unwrap()[0]["task"], "end");
    let key = jobs.iter().find(|row| row.ends_with(" failed")).unwrap().split(' ').next().unwrap();
    look(&sandbox, &["logs", key]).exits(0).says("\npart 1 attempt 1");
}

#[test]
fn logs_are_chosen_by_task_part_and_attempt() {
    let sandbox = after_a_run();
    let logs = |args: &[&str]| look(&sandbox, &[&["logs", "shop"], args].concat()).exits(0).stdout;
    assert_eq!(logs(&["crawl.2", "--no-prefix"]), "one\ntwo \x1b[2J\npart 2 attempt 1\n");
    assert_eq!(logs(&["--attempt", "2", "--tail", "1"]), "[crawl.1 #2] part 1 attempt 2\n");
    let firsts: Vec<_> =
        logs(&["-f"]).lines().filter_map(|line| line.strip_suffix(" one").map(str::to_owned)).collect();
    assert_eq!(firsts.len(), 4, "{firsts:?}");
    assert_eq!(logs(&["alert"]), "");
}

#[test]
fn the_tail_of_a_long_log_is_whole_across_its_stored_pieces() {
    let sandbox = Sandbox::new();
    sandbox.write("job.sh", "for piece in 0 1 2; do seq -f $piece%099g 12000; sleep 0.5; done");
    sandbox.write("shop.yaml", manifest("Workflow", "shop", "tasks: [{name: a, command: sh job.sh}]"));
    sandbox.sluice(&["run", "shop.yaml"]).exits(0);
    let logs = |args: &[&str]| look(&sandbox, &[&["logs", "shop", "--no-prefix"], args].concat()).exits(0).stdout;
    let whole = logs(&[]);
    assert_eq!(whole.len(), 36_000 * 101);
    for lines in [0, 2, 20_000, 50_000] {
        assert!(logs(&["--tail", &lines.to_string()]) == whole[whole.len().saturating_sub(lines * 101)..], "{lines}");
    }
}

#[test]
fn following_goes_on_into_later_tasks_and_ends_with_the_run() {
    let sandbox = Sandbox::new();
    let tasks =
        "tasks: [{name: a, command: sh job.sh, next: [b]}, {name: b, command: sh -c 'echo last; exit 3', retries: 0}]";
    sandbox.write("job.sh", "echo first; until [ -e go ]; do sleep 0.1; done; echo second");
    sandbox.write("shop.yaml", manifest("Workflow", "shop", tasks));
    let start = |args: &[&str], file: &str| {
        Background::start(sandbox.command(args).stdout(File::create(sandbox.path(file)).unwrap()).stderr(Stdio::null()))
    };
    let _run = start(&["run", "shop.yaml"], "run");
    wait_until("the run to start", || look(&sandbox, &["status", "shop"]).stdout.contains("job/shop-a-0-"));
    let logs = start(&["logs", "shop", "-f", "--storage=sluice-data"], "logs");
    let status = start(&["status", "shop", "-w", "--storage=sluice-data"], "status");
    wait_until("both to show the first task", || {
        sandbox.read("logs") == "[a.0] first\n" && !sandbox.read("status").is_empty()
    });

    sandbox.write("go", "");
    assert_eq!((logs.wait(), status.wait()), (Some(0), Some(1)));
    let (logs, status) = (sandbox.read("logs"), sandbox.read("status"));
    assert!(
        ["[a.0] first\n", "[a.0] second\n", "[b.0] last\n"].iter().all(|line| logs.matches(line).count() == 1),
        "{logs}"
    );
    assert!(status.contains("swf/shop a Running\n") && status.contains("swf/shop b Failed: "), "{status}");
}

#[test]
fn a_terminal_gets_colour_and_nothing_that_a_job_wrote_to_steer_it() {
    let Some(python) = python() else { return };
    let sandbox = after_a_run();
    let on_terminal = |args: &[&str], variables: &[(&str, &str)]| {
        let mut command = Command::new(&python);
        command.args(["-c", "import pty, sys; pty.spawn(sys.argv[1:])", env!("CARGO_BIN_EXE_sluice")]).args(args);
        command.arg("--storage").arg(sandbox.path("sluice-data")).env_clear().env("TERM", "xterm");
        sluice_testbed::run(command.envs(variables.iter().copied()).stdin(Stdio::null()))
    };
    assert!(on_terminal(&["list"], &[]).contains("\x1b[32mSucceeded"));
    for (args, shown) in [
        (&["status", "shop"][..], r"done \u001b]0;title\u0007"),
        (&["jobs"], r"done \u001b]0;title\u0007"),
        (&["logs", "shop"], r"two \u001b[2J"),
    ] {
        let text = on_terminal(args, &[("NO_COLOR", "1")]);
        assert!(text.contains(shown) && !text.contains(['\x1b', '\x07']), "{text:?}");
    }
    assert!(!look(&sandbox, &["status", "shop"]).stdout.contains('\x1b'));
}

#[test]
fn a_closed_pipe_ends_a_command_quietly() {
    let sandbox = after_a_run();
    for args in [
        "list --storage sluice-data",
        "status shop -o yaml --storage sluice-data",
        "logs shop --storage sluice-data",
        "jobs --storage sluice-data",
        "graph shop.yaml",
        "completions bash",
    ] {
        let (_, writer) = std::io::pipe().unwrap();
        let mut command = sandbox.command(&args.split(' ').collect::<Vec<_>>());
        assert_eq!(Ran::from(command.stdout(writer).output().unwrap()).exits(0).stderr, "", "{args}");
    }
}

#[test]
fn a_slip_is_answered_with_the_way_out() {
    let sandbox = after_a_run();
    look(&sandbox, &["status", "shpo"]).exits(1).says(r#"did you mean "shop"?"#);
    look(&sandbox, &["status", "wf/shop"]).exits(2).says("use swf (Workflow)");
    look(&sandbox, &["logs", "shop", "crwal"]).exits(2).says(r#"did you mean "crawl"?"#);
    look(&sandbox, &["logs", "shop", "crawl.3"]).exits(2).says("it has 3, counted from 0");
    look(&sandbox, &["logs", "job/none"]).exits(1).says("sluice jobs lists the keys");
    look(&sandbox, &["retry", "shop"]).exits(1).says("nothing to retry");
    sandbox.sluice(&["list", "--storage", "sluice-dat"]).exits(1).says("the folder sluice-dat does not exist");
    sandbox.sluice(&["list"]).exits(1).says("--storage sluice-data");
}

#[test]
fn what_kubectl_users_type_works_or_says_why_not() {
    let sandbox = after_a_run();
    assert_eq!(sandbox.sluice(&["version"]).exits(0).stdout, sandbox.sluice(&["--version"]).stdout);
    for command in ["list", "jobs"] {
        let names = look(&sandbox, &[command, "-o", "name"]).exits(0).stdout;
        look(&sandbox, &["items", names.lines().next().unwrap()]).exits(0);
    }
    for command in ["cancel", "suspend", "resume", "submit"] {
        look(&sandbox, &[command, "shop"]).exits(2).says("only on a cluster");
    }
}

#[test]
fn a_manifest_is_drawn_with_its_labels_as_text() {
    let sandbox = Sandbox::new();
    let consumer = manifest("Issuer", "consumer", "input: {jobs: {target: 'spider:books'}}\noutput: {folder: raw}");
    let delivery = manifest("Issuer", "delivery", "input: {files: {issuer: consumer}}\noutput: {folder: out}");
    let manifests = manifest("Workflow", "shop", TASKS) + &consumer + &delivery;
    let mermaid = words(&sandbox.sluice_with_input(&["graph", "-"], &manifests).exits(0).stdout);
    let arrows = ["n0 --> n1", r#"n0 -->|"say #34;no#34;"| n2"#, r#"n2 -.->|"waitFor"| n1"#, "n3 --> n4"];
    assert_eq!(mermaid[mermaid.len() - 4..], arrows);
    assert!(mermaid.contains(&r#"n3("consumer<br>spider:books → raw/")"#.to_owned()), "{mermaid:#?}");
    sandbox
        .write("shop.yaml", manifests)
        .sluice(&["graph", "shop.yaml", "-o", "dot"])
        .says(r#"n0 -> n2 [label="say \"no\""]"#);
}

#[test]
fn bash_completes_commands_and_flags() {
    let sandbox = Sandbox::new();
    sandbox.write("sluice.bash", sandbox.sluice(&["completions", "bash"]).exits(0).stdout);
    let script = "source sluice.bash; COMP_WORDS=(sluice logs --fo); COMP_CWORD=2
        _sluice sluice --fo logs; echo ${COMPREPLY[*]}";
    let completed = sluice_testbed::run(Command::new("bash").args(["-c", script]).current_dir(sandbox.path("")));
    assert_eq!(completed.trim(), "--follow");
}
