//! What a CronWorkflow remembers of its runs after they are deleted, for its metrics.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::v1alpha1::{TaskPhase, TaskStatus, WorkflowPhase, WorkflowStatus};

/// The last run, and the five before it that say what is usual.
const RUNS_KEPT: usize = 6;
/// Bounds the status and the metrics' labels.
const MAX_TASKS: usize = 100;

/// Figures of the runs that ended last.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct RecentRuns {
    /// When a run last ended. Every run that ended until then is counted here.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_end: Option<MicroTime>,
    /// When a run last ended well.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_success: Option<MicroTime>,
    /// When a run last failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_failure: Option<MicroTime>,
    /// How long the last runs that succeeded took, the latest last.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub seconds: Vec<u64>,
    /// Up to 100 tasks of the last run, those that failed first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tasks: Vec<RecentTask>,
}

/// Figures of one task.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct RecentTask {
    /// The task's name.
    pub name: String,
    /// When it last failed a run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_failure: Option<MicroTime>,
    /// The items that it stored, or as an issuer task read, in its last successes, the latest last.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub items: Vec<u64>,
    /// Of an issuer task's last run: the items that it read and created.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub handled: Option<u64>,
    /// Those of them that it set aside.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rejected: Option<u64>,
}

impl RecentRuns {
    /// Counts a run if it has ended since the last one that was counted.
    pub fn add(&mut self, run: &WorkflowStatus) {
        if !run.phase.is_finished() || run.finished <= self.last_end {
            return;
        }
        self.last_end.clone_from(&run.finished);
        match (run.phase, &run.started, &run.finished) {
            (WorkflowPhase::Succeeded, Some(started), Some(finished)) => {
                self.last_success = Some(finished.clone());
                push(&mut self.seconds, finished.0.duration_since(started.0).unsigned_abs().as_secs());
            }
            (WorkflowPhase::Failed, ..) => self.last_failure.clone_from(&run.finished),
            _ => return,
        }
        let mut tasks: Vec<_> = run.tasks.iter().collect();
        tasks.sort_by_key(|task| task.phase != TaskPhase::Failed);
        self.tasks = tasks.into_iter().take(MAX_TASKS).map(|task| self.with(task, run)).collect();
    }

    fn with(&self, task: &TaskStatus, run: &WorkflowStatus) -> RecentTask {
        let known = self.tasks.iter().find(|known| known.name == task.name).cloned();
        let mut recent = known.unwrap_or_else(|| RecentTask { name: task.name.clone(), ..RecentTask::default() });
        match task.phase {
            TaskPhase::Succeeded => push(&mut recent.items, task.counts.map_or(task.items, |counts| counts.read)),
            TaskPhase::Failed if run.phase == WorkflowPhase::Failed => recent.last_failure.clone_from(&run.finished),
            _ => {}
        }
        if let Some(counts) = task.counts {
            (recent.handled, recent.rejected) =
                (Some(counts.read.saturating_add(counts.created)), Some(counts.rejected));
        }
        recent
    }
}

fn push(values: &mut Vec<u64>, value: u64) {
    values.push(value);
    values.drain(..values.len().saturating_sub(RUNS_KEPT));
}
