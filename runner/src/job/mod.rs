//! Supervises one attempt: starts its program, stores what that writes, and reports how it ended.

mod accepted;
mod checks;
mod ending;
mod files;
mod input;
mod issuer_task;
mod items;
mod log;
mod oom;
mod persist;
mod prepare;
mod process;
mod prune;
mod recorder;
mod spider;
mod stall;

use std::{cell::OnceCell, env, ffi::OsString, path::Path, process::Command, time::Duration};

use futures::FutureExt;
use sluice_model::{
    Storage,
    messages::{JobSpec, Report, Work},
};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

pub use self::issuer_task::run_issuer_task;
use self::{
    checks::Judged,
    ending::{Exit, failure},
    files::Files,
    log::Log,
    oom::OomKills,
    prepare::{Prepared, prepare},
    process::Process,
    recorder::Recorder,
};
use crate::{
    Error,
    messages::{read_spec, shorten, write_report},
    stop::Stop,
};

const SPEC_VARIABLE: &str = "SLUICE_JOB";
const GRACE_VARIABLE: &str = "SLUICE_STOP_GRACE";

/// With [`STORE_GRACE`], this fits in the 30 seconds that a pod gets by default.
const DEFAULT_GRACE: Duration = Duration::from_secs(20);
/// How long a runner that has been told to stop goes on trying to store what is left.
const STORE_GRACE: Duration = Duration::from_secs(8);
/// For a job whose driver has gone, and for processes that a job leaves behind.
const SHORT_GRACE: Duration = Duration::from_secs(2);

/// No text of a report is cut below this while it has warnings to leave out.
const SHORT_TEXT_BYTES: usize = 200;

/// Runs the job and writes its report. Returns whether it succeeded.
pub async fn run_job(spec: Option<&Path>, report_path: &Path) -> Result<bool, Error> {
    let stop = Stop::listen()?;
    crate::memory_guard::start();
    let (report, failed_outcomes) = match read_spec::<JobSpec>(spec, SPEC_VARIABLE) {
        Ok(spec) => (prune::after(attempt(&spec, &stop), &spec, &stop).await, spec.failed_outcomes),
        Err(error) => (Err(error), Vec::new()),
    };
    let report = report.unwrap_or_else(|error| Report { interrupted: stop.asked.is_cancelled(), ..failure(error.0) });
    if let Some(message) = &report.message {
        tracing::error!("{}: {message}", report.outcome);
    }
    let succeeded = !report.outcome.is_failure(&failed_outcomes);
    write_report(report_path, report, shrink)?;
    Ok(succeeded)
}

/// Leaves out what matters least, unless there is nothing left. The job's record has it all.
fn shrink(report: &mut Report) -> bool {
    let mut texts: Vec<_> =
        report.warnings.iter_mut().chain(&mut report.message).chain(&mut report.incomplete).collect();
    texts.sort_by_key(|text| text.len());
    match texts.pop().filter(|longest| longest.len() > SHORT_TEXT_BYTES) {
        Some(longest) => {
            longest.truncate(longest.floor_char_boundary(longest.len() * 3 / 4));
            true
        }
        None => report.warnings.pop().is_some() || shorten(&mut report.message),
    }
}

async fn attempt(spec: &JobSpec, stop: &Stop) -> Result<Report, Error> {
    if let Some(key) = &spec.accepts {
        return accepted::attempt(spec, key, stop).await;
    }
    let grace = grace()?;
    let files = Files::create()?;
    let (log, exited) = (Log::default(), CancellationToken::new());
    let mut spec = spec.clone();
    // A job that is stopped meanwhile, or cannot be prepared, is recorded like any other.
    let prepared = stop.asked.run_until_cancelled(prepare(&mut spec, &files, &log)).await;
    let (spec, prepared) = (&spec, prepared.unwrap_or_else(|| Ok(Prepared::default())));
    let recorder = Recorder::open(spec, &files, &log).await?;
    // A spider's record waits for its classes. Any other job does not start unless it can be recorded.
    if !matches!(spec.work, Work::Spider(_)) {
        stop.asked.run_until_cancelled(recorder.start()).await.transpose()?;
    }

    // There is no point in a job whose items can no longer be stored.
    let halt = stop.asked.child_token();
    let stalled = OnceCell::new();
    let supervise = async {
        let _exited = exited.drop_guard_ref();
        prepared.as_ref().map_err(Error::clone)?;
        let halted = async {
            halt.cancelled().await;
            tokio::select! {
                () = sleep(grace) => {}
                () = async { stop.orphaned.cancelled().await; sleep(SHORT_GRACE).await } => {}
            }
        };
        let watch = async {
            if let Some(report) = halt.run_until_cancelled(stall::until_stalled(spec, &files, &log)).await {
                stalled.get_or_init(|| report);
                halt.cancel();
            }
            std::future::pending().await
        };
        tokio::select! { exit = execute(spec, &files, &log, &halt, halted) => exit, never = watch => never }
    };
    let too_late = async {
        exited.cancelled().await;
        stop.asked.cancelled().await;
        sleep(STORE_GRACE).await;
        Err(Error("the job was stopped before its items could be stored".into()))
    };
    let too_late = too_late.shared();
    let record = async {
        let recorded =
            tokio::select! { recorded = recorder.follow(&exited) => recorded, late = too_late.clone() => late };
        recorded.inspect_err(|_| halt.cancel())
    };
    let (exit, recorded) = tokio::join!(supervise, record);

    let failed = |error: Error| Report { interrupted: stop.asked.is_cancelled(), ..failure(error.0) };
    let report = recorded.and(exit).map_or_else(failed, |exit| {
        let report = exit.report(spec, &files, log.last_words());
        stalled.into_inner().filter(|_| exit.interrupted).map_or(report.clone(), |stalled| Report {
            counts: report.counts,
            unpublished: report.unpublished,
            ..stalled
        })
    });
    let prepared = prepared.unwrap_or_default();
    let mut report = prepared.note_input(spec, &files, report);
    if report.counts.is_some_and(|counts| counts.rejected_inputs + counts.vanished_inputs > 0) {
        report.incomplete = Some("could not read all its inputs".into());
    }
    let judged = match spec.work {
        Work::Issuer(_) => Ok(Judged::new(report, files.progress().unwrap_or_default().findings)),
        _ => tokio::select! {
            biased;
            judged = checks::judge(spec, report, recorder.figures(), &recorder.jobs) => judged,
            Err(late) = too_late.clone() => Err(late),
        },
    };
    let mut judged = judged.unwrap_or_else(|error| Judged::new(failed(error), Default::default()));
    if spec.is_success(&judged.report) {
        let saved = stop.asked.run_until_cancelled(recorder.with_heartbeats(prepared.save(spec, &files))).await;
        saved.flatten().into_iter().for_each(|warning| judged.warn(warning));
    }
    let closed = tokio::select! { closed = recorder.close(&judged) => closed, late = too_late => late };
    let report = judged.report;
    let report = match closed {
        Err(error) if !report.outcome.is_failure(&spec.failed_outcomes) => failed(error),
        _ => report,
    };
    Ok(Report { items: recorder.items(), ..report })
}

/// Runs the program until it and all that it started have gone. It gets SIGTERM at `halt` and SIGKILL at `deadline`.
async fn execute(
    spec: &JobSpec,
    files: &Files,
    log: &Log,
    halt: &CancellationToken,
    deadline: impl Future<Output = ()>,
) -> Result<Exit, Error> {
    if halt.is_cancelled() {
        return Ok(Exit { interrupted: true, ..Exit::default() });
    }
    let mut command = command(spec, files)?;
    let program = format!("cannot start {:?}", command.get_program());
    let copied = log.capture(&mut command).map_err(Error::during(&program))?;
    let oom_kills = OomKills::watch();
    let process = Process::start(command, files.folder()).map_err(Error::during(program))?;
    let (status, interrupted) = process.finish(halt, deadline, SHORT_GRACE).await;
    // Only a process that could not be found still holds the pipe.
    let _ = tokio::time::timeout(SHORT_GRACE, copied).await;
    Ok(Exit { status, interrupted, out_of_memory: oom_kills.explain(status) })
}

fn command(spec: &JobSpec, files: &Files) -> Result<Command, Error> {
    let mut command = match &spec.work {
        Work::Command(words) => {
            let (program, arguments) = words.split_first().ok_or_else(|| Error("the command is empty".into()))?;
            let mut command = Command::new(program);
            command.args(arguments);
            command
        }
        Work::Spider(spider) => spider::command(spec, spider, files)?,
        Work::Issuer(slot) => issuer_task::command(slot, files)?,
    };
    command.env_remove(SPEC_VARIABLE).envs(files.variables());
    command.env("SLUICE_FLOW_ID", &spec.flow_id).env("SLUICE_TASK", &spec.task);
    command.env("SLUICE_STORAGE_URL", storage_url(&spec.storage));
    command.env("SLUICE_PART", spec.part.to_string()).env("SLUICE_ATTEMPT", spec.attempt.to_string());
    if spec.input.is_some() {
        command.env(input::INPUT_VARIABLE, files.input());
    }
    if let Some(folder) = &spec.working_dir {
        command.current_dir(folder).env("PWD", std::fs::canonicalize(folder).map_err(Error::during("workingDir"))?);
    }
    // Python holds back what it prints to a pipe, and would lose it when killed.
    command.env("PYTHONUNBUFFERED", env::var_os("PYTHONUNBUFFERED").unwrap_or_else(|| "1".into()));
    Ok(command)
}

/// A folder is named in full, since the job may work in another.
fn storage_url(storage: &Storage) -> OsString {
    let folder = storage.bucket().is_none().then(|| std::path::absolute(&storage.url).ok()).flatten();
    folder.map_or_else(|| storage.url.clone().into(), Into::into)
}

fn grace() -> Result<Duration, Error> {
    let Ok(text) = env::var(GRACE_VARIABLE) else { return Ok(DEFAULT_GRACE) };
    let grace = serde_json::from_value::<sluice_model::Duration>(text.into());
    grace.map(|grace| grace.0).map_err(Error::during(GRACE_VARIABLE))
}
