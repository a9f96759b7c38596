//! One job as a child process: `sluice runner job`, as in a pod.

use std::{
    collections::VecDeque,
    env,
    fs::{self, File},
    io,
    path::PathBuf,
    process::Stdio,
};

use anyhow::Context;
use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use sluice_graph::{Change, Job};
use sluice_model::{
    Outcome,
    messages::{JobSpec, Report},
};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, BufReader},
    net::unix::pipe,
    process::{Child, Command},
};
use tokio_util::sync::CancellationToken;

use crate::{LocalRun, environment, saved::private_folder};

const TAIL_LINES: usize = 20;
/// A longer line of output is shown as several.
const MAX_LINE_BYTES: u64 = 4096;

/// A job's spec and report. They outlive a driver that is killed, so the next one learns how the job ended.
pub struct JobFiles {
    spec: PathBuf,
    report: PathBuf,
}

impl JobFiles {
    pub fn of(key: &str) -> anyhow::Result<Self> {
        let folder = private_folder()?;
        Ok(Self { spec: folder.join(format!("{key}.spec")), report: folder.join(format!("{key}.report")) })
    }

    /// Waits for the runner that an earlier driver started. It stops by itself once that driver has gone.
    pub async fn inherit(&self) -> Change {
        if let Ok(spec) = File::open(&self.spec) {
            let _ = tokio::task::spawn_blocking(move || spec.lock()).await;
        }
        self.report().unwrap_or_else(|| Change::Lost("sluice run was killed".into()))
    }

    fn report(&self) -> Option<Change> {
        serde_json::from_slice::<Box<Report>>(&fs::read(&self.report).ok()?).ok().map(Change::Ended)
    }

    /// For when the job's end is in the saved status.
    pub fn remove(&self) {
        let _ = (fs::remove_file(&self.spec), fs::remove_file(&self.report));
    }
}

pub struct Ended {
    pub change: Change,
    /// The last lines of its output.
    pub tail: VecDeque<String>,
}

/// Runs the job to its end. It is asked to end at `stop`.
pub async fn supervise(job: &Job, label: &str, stop: CancellationToken, run: &LocalRun) -> Ended {
    let mut tail = VecDeque::new();
    let started = JobFiles::of(&job.spec.key).and_then(|files| Ok((start(job, &files)?, files)));
    let ((mut child, output), files) = match started.context("cannot start its runner") {
        Ok(started) => started,
        Err(error) => return Ended { change: Change::Crashed(format!("{error:#}")), tail },
    };
    let read = async {
        let (mut output, mut bytes) = (BufReader::new(output), Vec::new());
        while let Ok(1..) = (&mut output).take(MAX_LINE_BYTES).read_until(b'\n', &mut bytes).await {
            let line = String::from_utf8_lossy(&std::mem::take(&mut bytes)).into_owned();
            if run.options.logs {
                run.progress.say(&format!("{label} | {line}"));
            } else {
                tail.push_back(line);
                tail.drain(..tail.len().saturating_sub(TAIL_LINES));
            }
        }
    };
    let wait = async {
        for (asked, signal) in [(&stop, Signal::SIGTERM), (&run.signals.kill, Signal::SIGKILL)] {
            if asked.run_until_cancelled(child.wait()).await.is_none()
                && let Some(id) = child.id()
            {
                // A runner that is killed takes its job's processes with it.
                let _ = kill(Pid::from_raw(id.cast_signed()), signal);
            }
        }
        child.wait().await
    };
    let ((), exit) = tokio::join!(read, wait);
    let exit = exit.map_or_else(|error| error.to_string(), |status| status.to_string());
    let change = files.report().unwrap_or_else(|| Change::Crashed(format!("its runner ended with no report ({exit})")));
    // Its program ended well, so its last lines would only bury the check's figures.
    if matches!(&change, Change::Ended(report) if report.outcome.as_str() == Outcome::CHECK_FAILED) {
        tail.clear();
    }
    Ended { change, tail }
}

fn start(job: &Job, files: &JobFiles) -> anyhow::Result<(Child, pipe::Receiver)> {
    // The folders are on this machine, where they stay from run to run by themselves.
    fs::write(&files.spec, serde_json::to_vec(&JobSpec { persist: Vec::new(), ..job.spec.clone() })?)?;
    // As the runner's standard input, this keeps its lock for exactly as long as the runner lives.
    let alive = File::open(&files.spec)?;
    alive.lock()?;
    let (reader, writer) = io::pipe()?;
    let output = pipe::Receiver::from_owned_fd(reader.into())?;
    let mut command = Command::new(env::current_exe()?);
    command.args(["runner", "job", "--log-level=off", "--spec"]).arg(&files.spec).arg("--report").arg(&files.report);
    command.envs(environment::resolve(&job.env));
    // In a group of its own, a terminal's Ctrl-C reaches it only through the scheduler.
    command.process_group(0).stdin(Stdio::from(alive)).stdout(writer.try_clone()?).stderr(writer);
    Ok((command.spawn()?, output))
}
