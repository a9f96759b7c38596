//! `stallTimeout`: tells a job that is slow from one that makes no progress.

use std::{fs, future::pending, time::Duration};

use sluice_model::{
    Outcome,
    messages::{JobSpec, Report, Work},
};
use tokio::time::{Instant, sleep};

use super::{files::Files, log::Log};

const POLL: Duration = Duration::from_millis(250);

/// Returns once the job has made no progress for its `stallTimeout`, with the report that it then gets.
pub(super) async fn until_stalled(spec: &JobSpec, files: &Files, log: &Log) -> Report {
    let Some(timeout) = spec.stall_timeout else { return pending().await };
    // Each of these changes when the job gets on.
    let signs = || {
        let progress = files.progress().unwrap_or_default();
        let items = fs::metadata(files.items()).map_or(0, |file| file.len());
        let output = if matches!(spec.work, Work::Command(_)) { log.total_bytes() } else { 0 };
        (progress.responses, progress.activity, items, output)
    };
    let (mut seen, mut since) = (signs(), Instant::now());
    while since.elapsed() < timeout.0 {
        sleep(POLL).await;
        let now = signs();
        if now != seen {
            (seen, since) = (now, Instant::now());
        }
    }
    let lack = match spec.work {
        Work::Spider(_) => "the spider had no response and no item",
        Work::Command(_) => "the job wrote no item and no output",
        _ => "the issuer read nothing",
    };
    Report::new(Outcome::new(Outcome::STALLED), Some(format!("{lack} for {timeout}, its stallTimeout")))
}
