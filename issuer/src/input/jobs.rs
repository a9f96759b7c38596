//! Finds the jobs that an issuer has yet to consume.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use jiff::SignedDuration;
use sluice_model::issuer::{JobTarget, JobsInput};
use sluice_store::{JobRecord, Jobs};
use tokio::sync::mpsc;

use super::{Source, Taken, turns::Turns};
use crate::{
    block::InputInfo,
    context::Context,
    error::Result,
    fingerprint::Fingerprint,
    read::Input,
    state::{JobsCursor, Ticket},
};

const PAGE: usize = 200;

/// How far into a backlog the issuer looks for other sources' jobs.
const MAX_WAITING: usize = 10_000;

/// With `scopeToFlowId`, another run's job is left for that run to consume for this long.
const OTHER_FLOWS_WAIT: SignedDuration = SignedDuration::from_hours(30 * 24);

pub(super) struct JobSource {
    cx: Arc<Context>,
    spec: JobsInput,
    jobs: Jobs,
    /// As it was stored when the run began.
    cursor: JobsCursor,
    /// The jobs that were consumed under an earlier filter.
    consumed: HashSet<Fingerprint>,
    /// The highest number that has been looked at.
    seen_to: u64,
    /// How many batches of each unfinished job are consumed or on their way.
    offered: HashMap<String, u32>,
    /// The finished job that the last run had begun.
    resumed: Option<u64>,
    queue: Turns<Input>,
    passed_over: mpsc::UnboundedSender<u64>,
    expects_more: bool,
}

/// The settings that decide which jobs are passed over for good.
pub(crate) fn job_filter(spec: &JobsInput) -> String {
    serde_json::json!([spec.target, spec.since, spec.skip_retried, spec.scope_to_flow_id]).to_string()
}

pub(crate) fn is_target(spec: &JobsInput, job: &JobRecord) -> bool {
    match JobTarget::parse(&spec.target) {
        Some(JobTarget::Spider(name)) => job.spider == name,
        Some(JobTarget::Canonical(name)) => job.canonical_name == name,
        Some(JobTarget::Class(name)) => job
            .classes
            .iter()
            .any(|class| class.strip_suffix(name).is_some_and(|module| module.is_empty() || module.ends_with('.'))),
        None => false,
    }
}

impl JobSource {
    pub fn new(
        cx: &Arc<Context>,
        spec: &JobsInput,
        cursor: &JobsCursor,
        consumed: HashSet<Fingerprint>,
        passed_over: mpsc::UnboundedSender<u64>,
    ) -> Self {
        if spec.scope_to_flow_id && cx.slot.flow_id.is_none() {
            tracing::warn!(issuer = cx.slot.name, "scopeToFlowId is set outside a Workflow, so every job is read");
        }
        Self {
            cx: Arc::clone(cx),
            spec: spec.clone(),
            jobs: Jobs::new(Arc::clone(&cx.store), &cx.slot.namespace),
            cursor: cursor.clone(),
            consumed,
            seen_to: cursor.done_to(),
            offered: cursor.running.clone().into_iter().collect(),
            resumed: None,
            queue: Turns::new(),
            passed_over,
            expects_more: false,
        }
    }

    fn is_in_scope(&self, job: &JobRecord) -> bool {
        !self.spec.scope_to_flow_id || self.cx.slot.flow_id.as_ref().is_none_or(|flow| *flow == job.flow_id)
    }

    fn input(&self, job: JobRecord, ticket: Ticket) -> Input {
        let overrides_source = self.spec.set_item_source != Some(false);
        let source = if overrides_source { job.canonical_name.clone() } else { super::default_source(&self.cx) };
        let key = job.key.clone();
        Input::new(ticket, InputInfo { key, source, overrides_source, job: Some(Arc::new(job)), exploded: false })
    }

    /// Queues the batches of a job that have not been offered. A finished job is queued even with none, for its stats.
    fn offer(&mut self, job: JobRecord, number: Option<u64>) {
        let from = self.offered.remove(&job.key).unwrap_or(0);
        let to = job.batches.max(from);
        if number.is_none() && to > 0 {
            self.offered.insert(job.key.clone(), to);
        }
        if number.is_some() || from < to {
            let (turn, ticket) = (job.canonical_name.clone(), Ticket::Job { key: job.key.clone(), number, from, to });
            self.queue.push(&turn, self.input(job, ticket));
        }
    }

    fn consider_finished(&mut self, number: u64, job: JobRecord) {
        if self.cursor.is_done(number) || self.resumed == Some(number) {
            return;
        }
        let ended = job.ended.unwrap_or(job.heartbeat);
        let wanted = is_target(&self.spec, &job)
            && self.spec.since.as_ref().is_none_or(|since| ended >= since.0)
            && !(self.spec.skip_retried && job.retried)
            && !self.consumed.contains(&Fingerprint::of_job(&job.key));
        if wanted && self.is_in_scope(&job) {
            self.offer(job, Some(number));
        } else if !wanted || self.cx.now().duration_since(ended) > OTHER_FLOWS_WAIT {
            _ = self.passed_over.send(number);
        }
    }
}

#[async_trait::async_trait]
impl Source for JobSource {
    async fn resume(&mut self, ticket: &Ticket) -> Result<Option<Input>> {
        let Ticket::Job { key, number, to, .. } = ticket else { return Ok(None) };
        let Some(job) = self.cx.retry(|| self.jobs.get(key)).await? else { return Ok(None) };
        self.resumed = *number;
        self.offered.insert(key.clone(), *to);
        Ok(Some(self.input(job, ticket.clone())))
    }

    async fn poll(&mut self, most: usize, taken: &mut Taken) -> Result<Vec<Input>> {
        taken.forget_settled();
        let (cx, jobs) = (Arc::clone(&self.cx), self.jobs.clone());
        // Running jobs are listed first: one that ends meanwhile is then among the finished ones.
        let mut running = cx.retry(|| jobs.running()).await?;
        running.retain(|job| is_target(&self.spec, job) && self.is_in_scope(job));
        // A job of this run that was killed hard counts as running until its heartbeat is stale.
        self.expects_more =
            running.iter().any(|job| self.spec.include_running || cx.slot.flow_id.as_ref() == Some(&job.flow_id));
        while self.queue.len() < MAX_WAITING {
            let after = self.seen_to;
            let page = cx.retry(|| jobs.finished_after(after, PAGE)).await?;
            let is_last = page.len() < PAGE;
            for (number, job) in page {
                self.seen_to = number;
                running.retain(|other| other.key != job.key);
                self.consider_finished(number, job);
            }
            if is_last {
                break;
            }
        }
        // They are offered last, so that a later job does not overtake the end of an earlier one.
        if self.spec.include_running {
            running.into_iter().for_each(|job| self.offer(job, None));
        }
        Ok(self.queue.take(most))
    }

    fn backlog(&self) -> u64 {
        self.queue.len() as u64
    }

    fn expects_more(&self) -> bool {
        self.expects_more
    }
}
