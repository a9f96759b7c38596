//! How a job ended.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A free string, such as `finished`, `failed` or a spider's close reason.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Outcome(String);

impl Outcome {
    pub const FINISHED: &str = "finished";
    pub const FINISHED_WITH_REJECTS: &str = "finished_with_rejects";
    pub const FAILED: &str = "failed";
    pub const OUT_OF_MEMORY: &str = "killed by oom";
    pub const TIMEOUT: &str = "timeout";
    pub const CANCELLED: &str = "cancelled";
    pub const STALLED: &str = "cancelled (stalled)";
    /// Never a job's own outcome: it is what is said of one that was evicted or killed, and starts again for free.
    pub const LOST: &str = "lost";
    /// A failure only in a task that has checks.
    pub const CHECK_FAILED: &str = "check_failed";
    /// A task with `changes`, in a run that is earlier than one which has published. A failure only in such a task.
    pub const SUPERSEDED: &str = "superseded";

    /// The outcomes that are failures in every Workflow.
    pub const FAILURES: [&str; 10] = [
        Self::FAILED,
        Self::OUT_OF_MEMORY,
        Self::TIMEOUT,
        Self::CANCELLED,
        Self::STALLED,
        "cancel_timeout",
        "memusage_exceeded",
        "diskusage_exceeded",
        "shutdown",
        "start_error",
    ];

    /// Longer text is cut here, which keeps status and termination messages small.
    pub const MAX_BYTES: usize = 128;

    pub fn new(text: &str) -> Self {
        let text = text.trim();
        Self(text[..text.floor_char_boundary(Self::MAX_BYTES)].to_owned())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Whether this is a failure, given a Workflow's own `failedOutcomes`.
    pub fn is_failure(&self, failed_outcomes: &[String]) -> bool {
        Self::FAILURES.contains(&self.as_str()) || failed_outcomes.contains(&self.0)
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}
