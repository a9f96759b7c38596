//! The outcome table: from how a program ended to the attempt's report.

use nix::sys::signal::Signal;
use sluice_issuer::traceback;
use sluice_model::{
    Outcome,
    messages::{JobSpec, Report, Work},
};

use super::files::Files;
use crate::Error;

/// Scrapy's close reason after a signal. Every job that is stopped gets it, since none of them did all its work.
const SHUTDOWN: &str = "shutdown";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Status {
    Code(i32),
    Killed(Signal),
    #[default]
    Unknown,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Exit {
    pub status: Status,
    pub interrupted: bool,
    pub out_of_memory: bool,
}

pub(super) fn failure(message: String) -> Report {
    report(Outcome::new(Outcome::FAILED), Some(message))
}

fn report(outcome: Outcome, message: Option<String>) -> Report {
    Report::new(outcome, message.map(|message| message.replace(char::is_control, " ")))
}

impl Exit {
    pub fn report(self, spec: &JobSpec, files: &Files, last_line: Option<String>) -> Report {
        let progress = files.progress().unwrap_or_default();
        let named = match spec.work {
            Work::Command(_) => files.outcome(),
            Work::Spider(_) | Work::Issuer(_) => Ok(progress.outcome.as_deref().map(Outcome::new)),
        };
        let ended = self.judge(spec, named, progress.message.as_deref().map(traceback::headline), last_line);
        let ended = match files.outputs() {
            Ok(outputs) => Report { outputs, ..ended },
            Err(_) if ended.outcome.is_failure(&spec.failed_outcomes) => ended,
            Err(error) => failure(error.0),
        };
        Report { interrupted: self.interrupted, counts: progress.counts, unpublished: progress.unpublished, ..ended }
    }

    /// `named` is the outcome that the job gave itself, and `reason` its own account of a failure.
    fn judge(
        self,
        spec: &JobSpec,
        named: Result<Option<Outcome>, Error>,
        reason: Option<String>,
        last_line: Option<String>,
    ) -> Report {
        if self.interrupted {
            return report(Outcome::new(SHUTDOWN), None);
        }
        if self.out_of_memory {
            let message = "the job ran out of memory; raise resources.limits.memory";
            return report(Outcome::new(Outcome::OUT_OF_MEMORY), Some(message.into()));
        }
        let how = match (self.status, &named) {
            (Status::Code(0), Ok(Some(outcome))) => return report(outcome.clone(), reason),
            (Status::Code(0), Err(error)) => return failure(error.0.clone()),
            (Status::Code(0), Ok(None)) if matches!(spec.work, Work::Command(_)) => {
                return report(Outcome::new(Outcome::FINISHED), None);
            }
            (Status::Code(0), _) => "exited before its work was closed".into(),
            (Status::Code(code), _) => format!("exited with code {code}"),
            (Status::Killed(signal), _) => format!("was killed by {signal}"),
            (Status::Unknown, _) => "ended in an unknown way".into(),
        };
        let last_line = last_line.map(|line| format!(": {line}")).unwrap_or_default();
        let message = reason.unwrap_or_else(|| format!("the job {how}{last_line}"));
        match named {
            Ok(Some(outcome)) if outcome.is_failure(&spec.failed_outcomes) => report(outcome, Some(message)),
            _ => failure(message),
        }
    }
}
