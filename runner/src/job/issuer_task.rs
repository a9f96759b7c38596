//! An issuer task. It runs as a child of its runner, so its log is kept and its death is reported like any job's.

use std::{
    env, fs,
    path::Path,
    process::Command,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use sluice_issuer::{Closing, Control, Patience};
use sluice_model::{Counts, Object, Outcome, messages::SlotSpec};

use super::files::{Files, Progress};
use crate::{Error, GiveUp, OUTAGE_LIMIT, Supervisor, messages::read_spec, stop::Stop};

const ACTIVITY_POLL: Duration = Duration::from_millis(250);

pub(super) fn command(slot: &SlotSpec, files: &Files) -> Result<Command, Error> {
    let spec = files.write("slot.json", &serde_json::to_string(slot).map_err(Error::during("the issuer's spec"))?)?;
    let mut command = Command::new(env::current_exe().map_err(Error::during("cannot find this program"))?);
    command.args(["runner", "issuer-task"]).arg(spec).arg(files.progress_path());
    // What a killed issuer has spilled then goes with the job's folder.
    command.env("SLUICE_SCRATCH_DIR", files.folder());
    Ok(command)
}

/// A task with a `timeout` waits for its stores until its driver stops it.
pub(super) fn patience(slot: &SlotSpec) -> Patience {
    if slot.timeout.is_some() { Patience::Endless } else { Patience::UpTo(OUTAGE_LIMIT) }
}

/// Runs a slot to its end, and tells the runner how that went in the file `progress`.
pub async fn run_issuer_task(spec: &Path, progress: &Path) -> Result<(), Error> {
    let (stop, spec): (_, SlotSpec) = (Stop::listen()?.asked, read_spec(Some(spec), "")?);
    let control = Control { stop, patience: patience(&spec), ..Control::default() };
    let blocks = Arc::clone(&control.blocks);
    let (closing, warnings) = (control.closing.subscribe(), control.warnings.subscribe());
    let holds_back = spec.spec.publishes_at_end();
    let slot = Supervisor::new(spec, control, GiveUp::OnStallOrAfter(Duration::ZERO));
    let ended =
        tokio::select! { ended = slot.run() => ended, error = show_activity(&slot, &blocks, progress) => return error };
    // An attempt that was cut short before the task had committed anything has no counts to show.
    let counts = slot.counts().filter(|counts| matches!(ended, Ok(true)) || *counts != Counts::default());
    let Closing { mut findings, is_decided, is_superseded } = closing.borrow().clone();
    findings.warnings.extend(warnings.borrow().iter().cloned());
    let (outcome, message) = match ended {
        Ok(true) if let Some(failure) = findings.failure() => (Some(Outcome::CHECK_FAILED.to_owned()), Some(failure)),
        Ok(drained) => (drained.then(|| outcome(&counts.unwrap_or_default()).to_owned()), None),
        Err(error) if is_superseded => (Some(Outcome::SUPERSEDED.to_owned()), Some(error.to_string())),
        Err(error) => (Some(Outcome::FAILED.to_owned()), Some(error.to_string())),
    };
    let unpublished = holds_back && !is_decided;
    let ended =
        Progress { outcome, message, stats: as_stats(counts), counts, findings, unpublished, ..Progress::default() };
    tell(&ended, progress)
}

fn as_stats(counts: Option<Counts>) -> Object {
    serde_json::to_value(counts).and_then(serde_json::from_value).unwrap_or_default()
}

/// Tells the runner of the counts and, for `stallTimeout`, whenever the slot has moved items or has none that it could
/// move. Returns only on an error.
async fn show_activity(slot: &Supervisor, blocks: &AtomicU64, path: &Path) -> Result<(), Error> {
    let (mut progress, mut seen) = (Progress::default(), None);
    loop {
        let status = slot.status();
        let now = Some((blocks.load(Ordering::Relaxed), status.counts));
        if std::mem::replace(&mut seen, now) != now || status.waiting.is_some() || status.backlog == 0 {
            progress.activity += 1;
            progress.stats = as_stats(slot.counts());
            tell(&progress, path)?;
        }
        tokio::time::sleep(ACTIVITY_POLL).await;
    }
}

/// Replaces the file whole, so that the runner never sees half of it.
fn tell(progress: &Progress, path: &Path) -> Result<(), Error> {
    let json = serde_json::to_vec(progress).map_err(Error::during("the issuer's counts"))?;
    let partial = path.with_extension("partial");
    fs::write(&partial, json).and_then(|()| fs::rename(&partial, path)).map_err(Error::during(path.display()))
}

fn outcome(counts: &Counts) -> &'static str {
    if counts.rejected + counts.rejected_inputs > 0 { Outcome::FINISHED_WITH_REJECTS } else { Outcome::FINISHED }
}
