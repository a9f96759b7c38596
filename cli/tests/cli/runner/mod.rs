//! `sluice runner`, as a driver starts it.

mod commands;
mod differential;
mod issuers;
mod persist;
mod processes;
mod redis;
mod redis_faults;
mod redis_settings;
mod spiders;

use std::{
    fs::{self, File},
    io::Read,
    process::{Child, Command},
};

use flate2::read::MultiGzDecoder;
use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use serde_json::{Value, json};
use sluice_model::{Storage, messages::Report};
use sluice_store::{JobRecord, Jobs};
use sluice_testbed::{wait_for, wait_until};

pub use self::spiders::project_of;
use crate::harness::{Background, Sandbox};

/// One job in a sandbox, whose storage is the folder `data` unless its spec says otherwise.
struct Job<'a> {
    sandbox: &'a Sandbox,
    key: &'a str,
    command: Command,
    runner: Option<Background>,
}

fn shell(script: &str) -> Value {
    json!({"work": {"command": ["sh", "-c", script]}})
}

fn merged(mut base: Value, fields: Value) -> Value {
    base.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    base
}

fn block_on<T>(future: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(future)
}

fn signal(child: &Child, signal: Signal) {
    kill(Pid::from_raw(child.id() as i32), signal).unwrap();
}

impl<'a> Job<'a> {
    fn new(sandbox: &'a Sandbox, key: &'a str, fields: Value) -> Self {
        let spec = json!({
            "version": 1, "namespace": "default", "storage": {"url": "data"}, "key": key, "workflow": "shop",
            "flowId": "flow-1", "task": "crawl", "part": 2, "attempt": 3, "tags": ["daily"],
            "failedOutcomes": ["banned"], "retriedOn": ["banned"],
        });
        let mut command = sandbox.command(&["runner", "job", "--report", &format!("{key}.report")]);
        let output = File::create(sandbox.path(format!("{key}.out"))).unwrap();
        command.stderr(output.try_clone().unwrap()).stdout(output).env("SLUICE_SCRATCH_DIR", sandbox.path("scratch"));
        command.env("SLUICE_JOB", merged(spec, fields).to_string());
        Self { sandbox, key, command, runner: None }
    }

    fn start(mut self) -> Self {
        self.runner = Some(Background::start(&mut self.command));
        self
    }

    fn signal(&self, sent: Signal) {
        signal(&self.runner.as_ref().unwrap().0, sent);
    }

    /// Waits for the end, and checks that the exit code agrees with the report.
    #[track_caller]
    fn report(&mut self) -> Report {
        let status = wait_for("the runner's end", || self.runner.as_mut().unwrap().0.try_wait().unwrap());
        let report =
            fs::read(self.sandbox.path(format!("{}.report", self.key))).unwrap_or_else(|_| panic!("{}", self.output()));
        assert!(report.len() < 4096);
        let report: Report = serde_json::from_slice(&report).unwrap();
        assert_eq!(status.code(), Some(report.outcome.is_failure(&["banned".into()]).into()), "{report:?}");
        report
    }

    #[track_caller]
    fn ends(&mut self, outcome: &str, message: &str) -> Report {
        let report = self.report();
        let said = report.message.as_deref().unwrap_or_default();
        assert!(report.outcome.as_str() == outcome && said.contains(message), "{report:?}\n{}", self.output());
        report
    }

    fn output(&self) -> String {
        fs::read_to_string(self.sandbox.path(format!("{}.out", self.key))).unwrap()
    }

    fn wait_to_say(&self, text: &str) {
        wait_until(text, || self.output().contains(text));
    }

    fn jobs(&self) -> Jobs {
        let storage = Storage { url: self.sandbox.path("data").display().to_string(), ..Storage::default() };
        Jobs::new(block_on(sluice_store::open(&storage, "")).unwrap(), "default")
    }

    fn record(&self) -> Option<JobRecord> {
        block_on(self.jobs().get(self.key)).unwrap()
    }

    /// The lines of the batches that the record counts.
    fn lines(&self) -> Vec<String> {
        let mut text = String::new();
        for batch in 0..self.record().map_or(0, |record| record.batches) {
            let file = File::open(self.sandbox.path("data").join(self.jobs().batch_key(self.key, batch))).unwrap();
            MultiGzDecoder::new(file).read_to_string(&mut text).unwrap();
        }
        text.lines().map(String::from).collect()
    }

    fn log(&self) -> String {
        let pieces = (0..).map_while(|number| block_on(self.jobs().log(self.key, number)).unwrap());
        String::from_utf8(pieces.flatten().collect()).unwrap()
    }
}
