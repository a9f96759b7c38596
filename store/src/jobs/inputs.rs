//! Where a run keeps its copy of a task's input, and which jobs' items make up another task's.

use std::collections::BTreeMap;

use sluice_model::RunContext;

use super::{JobFilter, JobRecord, Jobs, lookup::index_name};
use crate::Result;

impl Jobs {
    /// The index of the copy that all the parts of this pass of a task read.
    pub fn input_index_key(&self, run: &RunContext, task: &str) -> String {
        format!("{}/inputs/{}/{},{},{}.json", self.folder, run.owner(), index_name(&run.id), index_name(task), run.pass)
    }

    /// A piece of that copy. It is among the data of the job that made it, and is pruned with that.
    pub fn input_piece_key(&self, job: &str, piece: usize) -> String {
        format!("{}/data/{job}/input-{piece:06}.jl.zst", self.folder)
    }

    /// The attempt with which each part of a task succeeded, in the task's last pass of this run, by part.
    pub async fn successes(&self, run: &RunContext, flow_id: &str, task: &str) -> Result<Vec<JobRecord>> {
        let [workflow, flow_id, task] = [&run.workflow, flow_id, task].map(|name| Some(name.to_owned()));
        let mut records = self.find(&JobFilter { workflow, flow_id, task, ..JobFilter::default() }, usize::MAX).await?;
        records.retain(|record| record.run_id == run.id);
        let pass = records.iter().map(|record| record.pass).max();
        records.retain(|record| Some(record.pass) == pass);
        // A job may succeed and be lost before it can report. Its part then runs again.
        records.sort_by_key(|record| record.attempt);
        let last: BTreeMap<_, _> = records.into_iter().map(|record| (record.part, record)).collect();
        Ok(last.into_values().filter(JobRecord::succeeded).collect())
    }
}
