//! An issuer task. It runs as a child of its runner, so its log is kept and its death is reported like any job's.

use std::{env, fs, path::Path, process::Command, time::Duration};

use sluice_issuer::Control;
use sluice_model::{Counts, Outcome, messages::SlotSpec};

use super::files::{Files, Progress};
use crate::{Error, GiveUp, Supervisor, messages::read_spec, stop::Stop};

pub(super) fn command(slot: &SlotSpec, files: &Files) -> Result<Command, Error> {
    let spec = files.write("slot.json", &serde_json::to_string(slot).map_err(Error::during("the issuer's spec"))?)?;
    let mut command = Command::new(env::current_exe().map_err(Error::during("cannot find this program"))?);
    command.args(["runner", "issuer-task"]).arg(spec).arg(files.progress_path());
    // What a killed issuer has spilled then goes with the job's folder.
    command.env("SLUICE_SCRATCH_DIR", files.folder());
    Ok(command)
}

/// Runs a slot to its end, and tells the runner how that went in the file `progress`.
pub async fn run_issuer_task(spec: &Path, progress: &Path) -> Result<(), Error> {
    let control = Control { stop: Stop::listen()?.asked, ..Control::default() };
    let slot = Supervisor::new(read_spec(Some(spec), "")?, control, GiveUp::OnStallOrAfter(Duration::ZERO));
    let ended = slot.run().await;
    // An attempt that was cut short before the task had committed anything has no counts to show.
    let counts = slot.counts().filter(|counts| matches!(ended, Ok(true)) || *counts != Counts::default());
    let (outcome, message) = match ended {
        Ok(drained) => (drained.then(|| outcome(&counts.unwrap_or_default()).to_owned()), None),
        Err(error) => (Some(Outcome::FAILED.to_owned()), Some(error.to_string())),
    };
    let stats = serde_json::to_value(counts).and_then(serde_json::from_value).unwrap_or_default();
    let ended = Progress { outcome, message, stats, counts, ..Progress::default() };
    let json = serde_json::to_vec(&ended).map_err(Error::during("the issuer's counts"))?;
    fs::write(progress, json).map_err(Error::during(progress.display()))
}

fn outcome(counts: &Counts) -> &'static str {
    if counts.rejected + counts.rejected_inputs > 0 { Outcome::FINISHED_WITH_REJECTS } else { Outcome::FINISHED }
}
