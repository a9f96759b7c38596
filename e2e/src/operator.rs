//! The real operator, as a process that watches one test's namespace.

use std::{
    fs,
    process::{Child, Command},
    thread,
};

use tempfile::NamedTempFile;

use crate::{Namespace, sluice_binary};

/// It is killed when dropped.
pub struct Operator {
    /// A test may change this, as to give it another `KUBECONFIG`, before it calls [`Self::start`].
    pub command: Command,
    child: Option<Child>,
    log: NamedTempFile,
}

impl Namespace {
    /// A running operator.
    pub fn operator(&self) -> Operator {
        let mut operator = self.stopped_operator();
        operator.start();
        operator
    }

    pub fn stopped_operator(&self) -> Operator {
        let log = tempfile::Builder::new().append(true).tempfile().expect("a log file");
        let to_log = || log.as_file().try_clone().expect("a log file");
        let mut command = self.cluster.command(sluice_binary());
        command.arg("operator").stdout(to_log()).stderr(to_log());
        command.env("SLUICE_IMAGE", "localhost/sluice:dev").env("SLUICE_STORAGE_URL", "s3://sluice/e2e");
        command.env("SLUICE_WATCH_NAMESPACES", &self.name);
        Operator { command, child: None, log }
    }
}

impl Operator {
    /// Starts it, killing it first if it runs.
    pub fn start(&mut self) {
        self.kill();
        self.child = Some(self.command.spawn().expect("a built sluice: run this test through e2e/run.sh"));
    }

    /// Ends it with SIGKILL.
    pub fn kill(&mut self) {
        if let Some(mut child) = self.child.take() {
            // Either fails only if the process has already gone.
            let _ = child.kill().and_then(|()| child.wait());
        }
    }

    /// The running process.
    pub fn process(&mut self) -> &mut Child {
        self.child.as_mut().expect("a running operator")
    }

    /// All that it has printed, over all of its starts.
    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).expect("the operator's log")
    }
}

impl Drop for Operator {
    fn drop(&mut self) {
        self.kill();
        if thread::panicking() {
            eprintln!("---- the operator's log\n{:.20000}", self.log());
        }
    }
}
