//! Pipelets that raise, hang and die.

use std::time::Duration;

use futures::{StreamExt, future::join_all, stream};
use serde_json::{Value, json};

use super::{Rig, numbered};

/// Item 10 of 20 does this. Only it is set aside, and with this reason.
async fn only_the_culprit_is_set_aside(method: &str, fault: &str, settings: Value, said: &str) {
    let rig = Rig::new();
    let items = if method == "consume" { "[given]" } else { "given" };
    let body = format!(
        "
        def {method}(self, given):
            for item in {items}:
                item['touched'] = item.get('touched', 0) + 1
                time.sleep(0.002)
                if item['n'] == 10:
                    {fault}
            return given"
    );
    let made = rig.run(rig.pipelet(&body, settings), numbered(20)).await;
    assert_eq!(made.field("n"), (0..20).filter(|n| *n != 10).collect::<Vec<_>>(), "{method}: {fault}");
    assert_eq!((made.field("touched"), made.rejected_lines()), (vec![json!(1); 19], vec![11]));
    assert_eq!(made.rejects[0].text, r#"{"n":10,"source":"s"}"#);
    assert!(made.rejects[0].reason.contains(said), "{}", made.rejects[0].reason);
}

#[tokio::test]
async fn the_item_at_fault_is_found_among_threads_and_inside_a_batch() {
    for (fault, said) in [
        ("1 / 0", "step.py\", line 10, in consume"),
        ("item['x'] = object()", "JSON has no object"),
        ("print('last words'); os._exit(3)", "exit status: 3; its log ends:\nlast words"),
        ("os.kill(os.getpid(), 9)", "SIGKILL"),
    ] {
        for (method, threads) in [("consume", 1), ("consume", 5), ("consume_multiple", 2)] {
            only_the_culprit_is_set_aside(method, fault, json!({"threads": threads, "retries": 0}), said).await;
        }
    }
}

#[tokio::test]
async fn a_call_that_hangs_is_timed_out_even_if_it_holds_pythons_lock() {
    let holds_lock = "__import__('ctypes').PyDLL(None).sleep(999)";
    let cases = [("consume", "time.sleep(999)", 1), ("consume", holds_lock, 4), ("consume_multiple", holds_lock, 1)];
    join_all(cases.map(|(method, fault, threads)| {
        let settings = json!({"threads": threads, "retries": 0, "timeout": "3s"});
        only_the_culprit_is_set_aside(method, fault, settings, "timed out after 3s")
    }))
    .await;
}

#[tokio::test]
async fn an_item_gets_its_retries_and_a_failed_try_leaves_nothing_behind() {
    let (rig, body) = (
        Rig::new(),
        "
        def consume(self, item):
            with open(here / str(item['n']), 'a') as tries: tries.write('.')
            yield from [{'pad': 'x' * 300000}] * 2
            if len((here / str(item['n'])).read_text()) <= item['n']:
                os._exit(1) if item['n'] % 2 else 1 / 0",
    );
    let made = rig.run(rig.pipelet(body, json!({})), numbered(5)).await;
    assert_eq!((made.items.len(), made.rejected_lines()), (6, vec![4, 5]));
    assert_eq!(["0", "1", "2", "3", "4"].map(|n| rig.read(n).len()), [1, 2, 3, 3, 3]);
}

#[tokio::test]
async fn a_reply_that_a_neighbours_crash_cuts_off_is_not_held_against_its_item() {
    let script = r#"read -r _; echo '{"reply":0,"items":[],"batches":false}'; read -r _; echo '{"reply":1,"items":[]}'
        if mkdir "$0/once"; then read -r _; read -r _; printf '{"reply":2,"items":[{"n'; exit 1; fi
        while read -r line; do echo "{\"reply\"${line#*call\"}"; done"#;
    let rig = Rig::new();
    let pipelet = json!({"command": ["sh", "-c", script, rig.0.path()], "threads": 2, "retries": 0});
    assert_eq!(rig.run(json!({"steps": [{"pipelet": pipelet}]}), numbered(2)).await.field("n"), [0, 1]);
}

#[tokio::test]
async fn on_error_stall_names_the_item() {
    let rig = Rig::new();
    let fields =
        rig.pipelet("\n def consume(self, item): return {'v': 1 / (item['n'] - 2)}", json!({"onError": "stall"}));
    let reason = rig.stall(fields, numbered(5)).await;
    assert!(reason.contains("line 3 of in/a") && reason.contains("ZeroDivisionError"), "{reason}");
}

fn gathering(method: &str, in_consume: &str, in_end: &str) -> String {
    let items = if method == "consume" { "[given]" } else { "given" };
    format!(
        "
        def start_input(self, info):
            self.seen = []
        def {method}(self, given):
            for item in {items}:
                if item['n'] in (10, 17):
                    {in_consume}
                self.seen.append(item['n'])
            given.clear()
        def end_input(self, info):
            seen, self.seen = sorted(self.seen), []
            if not (here / 'ended').exists():
                (here / 'ended').touch()
                {in_end}
            yield {{'seen': seen}}"
    )
}

#[tokio::test]
async fn what_was_gathered_of_an_input_is_neither_lost_nor_doubled_by_a_failure() {
    for (method, in_consume, in_end, threads) in [
        ("consume", "os._exit(1)", "os._exit(1)", 1),
        ("consume", "os._exit(1)", "pass", 3),
        ("consume_multiple", "1 / 0", "1 / 0", 1),
    ] {
        let rig = Rig::new();
        let fields = rig.pipelet(&gathering(method, in_consume, in_end), json!({"threads": threads, "retries": 1}));
        let made = rig.run(fields, numbered(20).into_iter().chain(numbered(2)).collect()).await;
        let survivors: Vec<_> = (0..20).filter(|n| ![10, 17].contains(n)).collect();
        assert_eq!(made.field("seen"), [json!(survivors), json!([0, 1])], "{method} with {in_consume}");
        assert_eq!(made.rejected_lines(), [11, 18]);
    }
}

#[tokio::test]
async fn an_end_input_that_is_out_of_tries_stalls() {
    let rig = Rig::new();
    let fields = rig.pipelet(&gathering("consume", "pass", "1 / 0"), json!({"retries": 0}));
    assert!(rig.stall(fields, numbered(3)).await.contains("failed in end_input for in/a"));
}

#[tokio::test]
async fn a_pipelet_that_cannot_start_says_why() {
    let rig = Rig::new();
    let command = |words: &[&str]| json!({"steps": [{"pipelet": {"command": words}}]});
    let raises = "\n def __init__(self, config): raise KeyError('model')\n def consume(self, item): pass";
    for (fields, said) in [
        (command(&["no-such-program"]), "cannot run no-such-program"),
        (command(&["sh", "-c", "echo bad flag >&2; exit 2"]), "exit status: 2; its log ends:\nbad flag"),
        (rig.pipelet(raises, json!({})), "KeyError: 'model'"),
    ] {
        let error = rig.start(fields).await.err().unwrap().to_string();
        assert!(error.contains(said), "{error}");
    }
}

#[tokio::test]
async fn an_idle_pipelet_has_ended_by_itself_once_the_stream_is_dropped() {
    let (rig, body) = (
        Rig::new(),
        "
        def consume(self, item):
            __import__('atexit').register((here / 'bye').write_text, 'bye')",
    );
    let steps = rig.start(rig.pipelet(body, json!({}))).await.unwrap();
    let mut blocks = steps.apply(stream::iter(numbered(1)).map(Ok).chain(stream::pending()).boxed());
    blocks.next().await.unwrap().unwrap();
    drop(blocks);
    assert_eq!(rig.read("bye"), "bye");
}

#[tokio::test]
async fn dropping_the_stream_leaves_no_process_behind() {
    let (rig, body) = (
        Rig::new(),
        "
        def consume(self, item):
            (here / 'pids').write_text(f\"{os.getpid()} {subprocess.Popen(['sleep', '999']).pid}\")
            time.sleep(999)",
    );
    let blocks = rig.stream(rig.pipelet(body, json!({})), numbered(1)).await;
    let runs = |pid: &str| std::fs::read(format!("/proc/{pid}/cmdline")).is_ok_and(|words| !words.is_empty());
    let until_running = async |count: usize| {
        while rig.read("pids").split_whitespace().filter(|pid| runs(pid)).count() != count {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), until_running(2)).await.unwrap();
    drop(blocks);
    tokio::time::timeout(Duration::from_secs(60), until_running(0)).await.unwrap();
}
