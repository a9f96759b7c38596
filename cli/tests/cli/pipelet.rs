//! Pipelets in `sluice pipelet` and in a local run.

use std::{
    fs,
    path::Path,
    process::{Command, Stdio},
    thread,
    time::Duration,
};

use serde_json::{Value, json};
use sluice_testbed::{Proxy, S3, wait_until, wait_within};

use crate::harness::{Background, Ran, Sandbox, manifest};

const TAGGER: &str = r#"
from squirro.sdk import PipeletV1, require

@require("log")
class Tagger(PipeletV1):
    """Tags items."""

    @staticmethod
    def getArguments():
        return [
            {"name": "tag", "display_label": "Tag", "type": "string", "default": "new", "help": "What to add"},
            {"name": "api_key", "type": "password", "default": "built-in-key", "advanced": True},
            {"name": "limit", "type": "int", "required": True},
        ]

    def __init__(self, config):
        self.config = config

    def consume(self, item):
        self.log.info("calling with %s", self.config["api_key"])
        if item["id"] > self.config["limit"]:
            raise OSError("refused " + __import__("urllib.parse").parse.quote_plus(self.config["api_key"]))
        item["tags"] = {self.config["tag"]}
        return item
"#;

fn with_pipelet(body: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let head =
        "import os, pathlib, time\nfrom sluice import PipeletV1, require\n@require('files')\nclass Step(PipeletV1):";
    sandbox.write("step.py", format!("{head}{body}\n"));
    sandbox
}

fn write_issuer(sandbox: &Sandbox, pipelet: &str, more: &str) {
    let spec = format!("input: {{files: {{folder: in}}}}\nsteps: [{{pipelet: {{{pipelet}}}}}]\n{more}");
    let output = "output: {folder: out, format: jl, stamp: []}\n";
    sandbox.write("issuer.yaml", manifest("Issuer", "piped", &format!("{output}{spec}")));
}

fn all_text_under(folder: &Path) -> String {
    let read = |path: &Path| {
        String::from_utf8_lossy(&Command::new("gzip").arg("-dcf").arg(path).output().unwrap().stdout).into_owned()
    };
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.map(|path| if path.is_dir() { all_text_under(&path) } else { read(&path) }).collect()
}

fn counts(s3: &S3, prefix: &str) -> Value {
    let saved = s3.get(&format!("{prefix}/_sluice/default/objects/issuers/piped.json"));
    serde_json::from_slice::<Value>(&saved).unwrap()["status"]["counts"].take()
}

fn run_on(s3: &S3, prefix: &str, sandbox: &Sandbox, endpoint: &str) -> Background {
    let mut command = sandbox.command(&["run", "issuer.yaml", "--storage", &s3.url(prefix)]);
    Background::start(command.envs(s3.env()).env("AWS_ENDPOINT_URL", endpoint).stdout(Stdio::null()))
}

#[test]
fn describe_gives_text_and_a_schema_and_never_a_password() {
    let sandbox = Sandbox::new();
    sandbox.write("shop/tagger.py", TAGGER);
    let text = sandbox.sluice(&["pipelet", "describe", "shop.tagger:Tagger"]).exits(0).stdout;
    let arguments = "  tag (string, default \"new\")\n      Tag\n      What to add\n  api_key (password, advanced)\n";
    assert_eq!(text, format!("Tags items.\n\nArguments:\n{arguments}  limit (int, required)\n"));
    let schema = sandbox.sluice(&["pipelet", "describe", "shop/tagger.py", "-o", "json"]).exits(0).stdout;
    let schema: Value = serde_json::from_str(&schema).unwrap();
    let properties = json!({
        "tag": {"type": "string", "title": "Tag", "description": "What to add", "default": "new"},
        "api_key": {"type": "string", "format": "password", "writeOnly": true, "x-advanced": true},
        "limit": {"type": "integer"},
    });
    assert_eq!((&schema["properties"], &schema["required"]), (&properties, &json!(["limit"])));
    sandbox.sluice(&["pipelet", "describe", "tagger"]).exits(2).says("write module:Class");
}

#[test]
fn test_prints_items_and_failures_and_writes_nothing() {
    let sandbox = Sandbox::new();
    sandbox
        .write("tagger.py", TAGGER)
        .write("sample.json", "\u{feff}[\r\n{\"id\": 1, \"p\": 1.10},\r\n{\"id\": 2}\r\n]");
    let test = |limit| sandbox.sluice(&["pipelet", "test", "tagger.py", "sample.json", "-c", limit]);
    let ran = test("limit=1").exits(1).says("OSError: refused [hidden]").says("1 rejected, 1 printed");
    assert!(ran.stdout.starts_with(r#"{"id":1,"p":1.10,"#) && ran.stdout.ends_with("\"tags\":[\"new\"]}\n"), "{ran:?}");
    assert_eq!(test("limit=2").exits(0).stdout.lines().count(), 2);
    test("limt=2").exits(1).says(r#"did you mean "limit"?"#);
    assert_eq!(fs::read_dir(sandbox.path("")).unwrap().count(), 2);
}

#[test]
fn a_secret_reaches_no_log_status_or_reject() {
    for (on_error, code) in [("reject", 0), ("stall", 1)] {
        let sandbox = Sandbox::new();
        sandbox.write("tagger.py", TAGGER).write("sluice-data/in/a.jl", "{\"id\":1}\n{\"id\":2}\n");
        let settings = "python: tagger.py, config: {limit: 1}, secrets: {api_key: {name: shop, key: token}}";
        write_issuer(&sandbox, &format!("{settings}, onError: {on_error}"), "");
        let ran = Ran::from(sandbox.command(&["run", "issuer.yaml"]).env("API_KEY", "open/sesame").output().unwrap());
        let ran = ran.exits(code).says("calling with [hidden]");
        let stored = all_text_under(&sandbox.path("sluice-data"));
        assert!(stored.contains("refused [hidden]"), "{stored}");
        assert!(!format!("{ran:?}{stored}").contains("sesame"));
        assert_eq!(sandbox.path("sluice-data/in/a.jl").exists(), on_error == "stall");
    }
}

#[test]
fn killing_the_issuer_kills_a_pipelet_that_hangs() {
    let sandbox = with_pipelet("\n def consume(self, item): os.symlink(f'/proc/{os.getpid()}', 'me'); time.sleep(999)");
    write_issuer(sandbox.write("sluice-data/in/a.jl", "{}"), "python: step.py", "");
    let issuer = Background::start(sandbox.command(&["run", "issuer.yaml"]).env("TMPDIR", sandbox.path("")));
    let runs = || fs::read(sandbox.path("me/cmdline")).is_ok_and(|words| !words.is_empty());
    wait_until("the pipelet to hang", runs);
    issuer.signal("KILL");
    wait_until("the pipelet to end", || !runs());
}

#[test]
fn files_are_fetched_from_s3() {
    let Some(s3) = S3::minio() else { return };
    let sandbox = with_pipelet("\n def consume(self, item): return {'word': self.files.get_file('en/words').read()}");
    sandbox.write("sample.jl", "{}");
    s3.put("lists/en/words", b"tea");
    let test = |folder| {
        let mut command = sandbox.command(&["pipelet", "test", "step.py", "sample.jl", "--files", &s3.url(folder)]);
        Ran::from(command.envs(s3.env()).output().unwrap())
    };
    assert_eq!(test("lists").exits(0).stdout, "{\"word\":\"tea\"}\n");
    test("list").exits(1).says("there is nothing under");
}

#[test]
fn an_output_that_answers_503_holds_back_a_pipelet_that_makes_3000_of_each() {
    let Some(s3) = S3::minio() else { return };
    let sandbox = with_pipelet(
        "
        def consume(self, item):
            with open('calls', 'a') as calls: calls.write('.')
            while not os.path.exists('refusing'): time.sleep(0.05)
            return ({'id': f\"{item['id']}-{n}\", 'pad': os.urandom(500).hex()} for n in range(3000))",
    );
    write_issuer(&sandbox, "python: step.py, timeout: 5m, retries: 0", "maxMemory: 2Mi");
    // An input for each, so that commits fall due, and meet the 503s, while the pipelet still has work.
    (0..30).for_each(|id| s3.put(&format!("busy/in/{id}.jl"), json!({"id": id}).to_string().as_bytes()));
    let proxy = Proxy::to(s3.address());
    let mut issuer = run_on(&s3, "busy", &sandbox, &proxy.endpoint());
    wait_until("the first call", || sandbox.path("calls").exists());
    proxy.refuse("/busy/out/");
    sandbox.write("refusing", "");
    wait_until("the pipelet to stand still while the output refuses", || {
        let (calls, faults) = (sandbox.read("calls"), proxy.faults());
        thread::sleep(Duration::from_secs(3));
        faults > 0 && proxy.faults() > faults && sandbox.read("calls") == calls
    });
    assert!(sandbox.read("calls").len() < 30, "nothing held the pipelet back");
    proxy.recover();
    assert!(wait_within(Duration::from_secs(300), "the run to end", || issuer.0.try_wait().unwrap()).success());
    let counts = counts(&s3, "busy");
    assert_eq!(["read", "created", "issued", "batches"].map(|name| &counts[name]), [30, 89_970, 90_000, 9]);
}

#[test]
fn a_pause_past_the_stalled_stream_guard_in_the_middle_of_a_file_loses_nothing() {
    let Some(s3) = S3::minio() else { return };
    let sandbox = with_pipelet(
        "
        def consume(self, item):
            while item['id'] == 3 and not os.path.exists('resume'):
                pathlib.Path('paused').touch()
                time.sleep(0.1)
            return {'id': item['id']}",
    );
    write_issuer(&sandbox, "python: step.py, timeout: 5m, retries: 0", "");
    let pad = "x".repeat(100_000);
    let lines: String = (0..1000).map(|id| format!("{{\"id\":{id},\"pad\":\"{pad}\"}}\n")).collect();
    s3.put("paused/in/a.jl", lines.as_bytes());
    let proxy = Proxy::to(s3.address());
    let issuer = run_on(&s3, "paused", &sandbox, &proxy.endpoint());
    wait_until("the pipelet to pause", || sandbox.path("paused").exists());
    // The store gives a stream 20 seconds of grace.
    thread::sleep(Duration::from_secs(22));
    let before = proxy.requests().len();
    sandbox.write("resume", "");
    assert_eq!(issuer.wait(), Some(0));
    let reads_input = |line: &String| line.starts_with("GET") && line.contains("/in/a.jl");
    assert!(proxy.requests()[before..].iter().any(reads_input), "the file had been read before the pause");
    let counts = counts(&s3, "paused");
    assert_eq!(["read", "issued", "rejected"].map(|name| &counts[name]), [1000, 1000, 0]);
}

#[test]
fn a_pipelets_log_keeps_its_levels() {
    let sandbox = with_pipelet(
        "
    def consume(self, item):
        import logging
        logging.debug('said-debug'), logging.info('said-info'), logging.warning('said-warning')
        logging.error('said-error\\nsaid-more')
        print('DEBUG said-aloud')",
    );
    sandbox.write("a.jl", "{}\n");
    let logged = |level| {
        let ran = sandbox.sluice(&["pipelet", "test", "step.py", "a.jl", "--log-level", level]).exits(0);
        let said = |line: &str| Some(format!("{} {}", line.split_whitespace().nth(1)?, line.split_once("said-")?.1));
        ran.stderr.lines().filter_map(said).collect::<Vec<_>>().join(", ")
    };
    assert_eq!(logged("warn"), "WARN warning, ERROR error, ERROR more");
    assert_eq!(logged("info"), "INFO info, WARN warning, ERROR error, ERROR more, INFO aloud");
    assert_eq!(logged("debug"), "DEBUG debug, INFO info, WARN warning, ERROR error, ERROR more, DEBUG aloud");
}
