//! One word for where an object, a task, a part or an attempt stands.

use std::fmt;

use serde::{Deserialize, Serialize};
use sluice_crds::v1alpha1::{IssuerPhase, TaskPhase};
use sluice_terminal::Tone;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Phase {
    #[default]
    Pending,
    Waiting,
    Running,
    /// Of a CronWorkflow that waits for its next tick.
    Scheduled,
    Suspended,
    Stalled,
    Succeeded,
    Failed,
    Cancelled,
    Skipped,
    Blocked,
    /// Its local run was stopped or killed before it had ended.
    Stopped,
}

impl fmt::Display for Phase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}"))
    }
}

impl From<Phase> for Tone {
    fn from(phase: Phase) -> Self {
        match phase {
            Phase::Succeeded | Phase::Scheduled => Self::Good,
            Phase::Failed => Self::Bad,
            Phase::Running => Self::Busy,
            Phase::Stalled | Phase::Waiting | Phase::Suspended => Self::Warning,
            Phase::Pending | Phase::Cancelled | Phase::Skipped | Phase::Blocked | Phase::Stopped => Self::Quiet,
        }
    }
}

impl From<TaskPhase> for Phase {
    fn from(phase: TaskPhase) -> Self {
        match phase {
            TaskPhase::Pending => Self::Pending,
            TaskPhase::Waiting => Self::Waiting,
            TaskPhase::Running => Self::Running,
            TaskPhase::Succeeded => Self::Succeeded,
            TaskPhase::Failed => Self::Failed,
            TaskPhase::Cancelled => Self::Cancelled,
            TaskPhase::Skipped => Self::Skipped,
            TaskPhase::Blocked => Self::Blocked,
        }
    }
}

impl From<IssuerPhase> for Phase {
    fn from(phase: IssuerPhase) -> Self {
        match phase {
            IssuerPhase::Pending => Self::Pending,
            IssuerPhase::Running => Self::Running,
            IssuerPhase::Suspended => Self::Suspended,
            IssuerPhase::Stalled => Self::Stalled,
            IssuerPhase::Succeeded => Self::Succeeded,
        }
    }
}
