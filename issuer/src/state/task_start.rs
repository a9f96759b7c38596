//! Which run of a task a slot's state is serving, and what is kept of the runs before it. This is a stored format.

use serde::{Deserialize, Serialize};
use sluice_model::{Counts, PastRun, RunContext, RunTime, issuer::InputKind, messages::SlotSpec};

use super::{Snapshot, State};
use crate::window::Window;

/// How many other runs may come between two attempts of one before its counts start again.
const MAX_OTHER_RUNS: usize = 8;

/// The counts when an issuer task first ran in its run. Its outcome covers all its attempts since.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct TaskStart {
    pub flow_id: String,
    pub name: String,
    pub counts: Counts,
    /// Version 1 has neither of these.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    run: Option<Run>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    folders: Option<Folders>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    publishes_at_end: bool,
    /// A later run cannot publish what this one left, and waits for `sluice publish`. An answer holds only for the
    /// recipient that this names.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub question: Option<String>,
    /// Of one of the other runs with no window of days: the ids that it has issued, for its retry.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ids: Vec<Snapshot>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Run {
    id: String,
    workflow: String,
    cron_workflow: Option<String>,
    time: RunTime,
    last_success: Option<RunTime>,
}

/// As the run rendered them.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Folders {
    input: Option<String>,
    processed: Option<String>,
    output: Option<String>,
    /// The URL of `output.storage`.
    output_storage: Option<String>,
    file_name: Option<String>,
}

fn output_storage(slot: &SlotSpec) -> Option<String> {
    Some(slot.spec.output.as_ref()?.storage.as_ref()?.url.clone())
}

impl TaskStart {
    fn of(slot: &SlotSpec, counts: Counts) -> Option<Self> {
        let (files, output) = (slot.spec.input.files(), slot.spec.output.as_ref());
        let run = slot.run_context.as_ref().map(|run| Run {
            id: run.id.clone(),
            workflow: run.workflow.clone(),
            cron_workflow: run.cron_workflow.clone(),
            time: run.time,
            last_success: run.last_success.as_ref().map(|last| last.time),
        });
        let folders = Folders {
            input: files.and_then(|files| files.folder.clone()),
            processed: files.and_then(|files| files.processed_folder.clone()),
            output: output.map(|output| output.folder.clone()),
            output_storage: output_storage(slot),
            file_name: output.and_then(|output| output.file_name.clone()),
        };
        let (flow_id, name) = (slot.flow_id.clone()?, slot.name.clone());
        Some(Self {
            flow_id,
            name,
            counts,
            run,
            folders: Some(folders),
            publishes_at_end: slot.spec.publishes_at_end(),
            question: None,
            ids: Vec::new(),
        })
    }

    pub fn is_run_of(&self, slot: &SlotSpec) -> bool {
        let runs = self.run.as_ref().zip(slot.run_context.as_ref());
        slot.flow_id.as_ref() == Some(&self.flow_id)
            && self.name == slot.name
            && runs.is_none_or(|(stored, run)| stored.id == run.id)
    }

    /// The slot as this run had it, as far as that decides where its files go and what they are called.
    pub fn restore(&self, slot: &SlotSpec) -> SlotSpec {
        let run_context = self.run.clone().map(|run| RunContext {
            id: run.id,
            workflow: run.workflow,
            cron_workflow: run.cron_workflow,
            time: run.time,
            last_success: run.last_success.map(|time| PastRun { time, ..PastRun::default() }),
            ..RunContext::default()
        });
        let (flow_id, run_context) = (Some(self.flow_id.clone()), run_context.or_else(|| slot.run_context.clone()));
        let mut slot = SlotSpec { name: self.name.clone(), flow_id, run_context, ..slot.clone() };
        let Some(folders) = self.folders.clone() else { return slot };
        if let InputKind::Files(files) = &mut slot.spec.input.kind {
            (files.folder, files.processed_folder) = (folders.input, folders.processed);
        }
        if let Some((output, folder)) = slot.spec.output.as_mut().zip(folders.output) {
            (output.folder, output.file_name) = (folder, folders.file_name);
        }
        slot
    }

    /// What `sluice publish` calls the batches that this run left.
    pub fn leftovers_name(&self) -> String {
        let folder = self.folders.as_ref().and_then(|folders| folders.output.as_deref()).unwrap_or_default();
        format!("what the run {} left for {folder}", self.flow_id)
    }

    /// The same for the runs that deliver to one recipient.
    pub fn question_of(&self, slot: &SlotSpec) -> String {
        serde_json::json!([self.flow_id, slot.owner(), output_storage(slot), slot.output_parameters]).to_string()
    }

    /// Has what this run left go to the output of `slot`, under this run's names.
    pub fn redirect(&mut self, slot: &SlotSpec) {
        if let Some((folders, output)) = self.folders.as_mut().zip(slot.spec.output.as_ref()) {
            (folders.output, folders.output_storage) = (Some(output.folder.clone()), output_storage(slot));
        }
    }

    pub fn has_output_storage_of(&self, slot: &SlotSpec) -> bool {
        self.folders.as_ref().is_none_or(|folders| folders.output_storage == output_storage(slot))
    }
}

impl State {
    /// Makes the slot's run the one that is served. A run that is retried after others goes on with its own counts, and
    /// where ids are remembered for the run, with its own ids.
    pub fn begin_run(&mut self, slot: &SlotSpec, window: &Window) {
        let mut left =
            self.task.take().map(|task| TaskStart { counts: self.counts.since(task.counts), folders: None, ..task });
        let forgets_ids = matches!(window, Window::Flow(flow) if self.ids_flow.as_ref() != Some(flow));
        let forgotten = if forgets_ids { std::mem::take(&mut self.ids) } else { Vec::new() };
        // A run that publishes at its end has delivered all or nothing.
        let may_go_on = |left: &&mut TaskStart| self.ids_flow.as_ref() == Some(&left.flow_id) && !left.publishes_at_end;
        left.iter_mut().filter(may_go_on).for_each(|left| left.ids.clone_from(&forgotten));
        self.other_runs.extend(left);
        let earlier = self.other_runs.extract_if(.., |task| task.is_run_of(slot)).last();
        let (committed, ids) = earlier.map(|task| (task.counts, task.ids)).unwrap_or_default();
        self.other_runs.drain(..self.other_runs.len().saturating_sub(MAX_OTHER_RUNS));
        self.task = TaskStart::of(slot, self.counts.since(committed));
        match window {
            Window::Flow(flow) if forgets_ids => {
                (self.ids, self.ids_flow, self.loaded_own_output) = (ids, Some(flow.clone()), false);
            }
            Window::Days(_) => self.ids_flow = None,
            Window::Flow(_) | Window::Process => {}
        }
    }

    /// The counts before the run that is starting: for a task, those before its first attempt.
    pub fn counts_at_start(&self) -> Counts {
        self.task.as_ref().map_or(self.counts, |task| task.counts)
    }
}
