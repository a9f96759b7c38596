//! Finds the jobs that an issuer has yet to consume.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use futures::{StreamExt, TryStreamExt, stream};
use jiff::SignedDuration;
use sluice_model::issuer::JobsInput;
use sluice_store::{JobRecord, Jobs};
use tokio::sync::mpsc;

use super::{Source, Taken, replaced::LatestAttempts, turns::Turns};
use crate::{
    block::InputInfo,
    context::Context,
    error::{Error, Result},
    fingerprint::Fingerprint,
    read::Input,
    state::{JobSelection, JobsCursor, PassedOver, Ticket},
};

const PAGE: usize = 200;
const CHECKS_AT_ONCE: usize = 16;

/// How far into a backlog the issuer looks for other sources' jobs.
const MAX_WAITING: usize = 10_000;

/// With `scopeToFlowId`, another run's job is left for that run to consume for this long.
const OTHER_FLOWS_WAIT: SignedDuration = SignedDuration::from_hours(30 * 24);

pub(super) struct JobSource {
    cx: Arc<Context>,
    spec: JobsInput,
    selection: JobSelection,
    jobs: Jobs,
    /// As it was stored when the run began.
    cursor: JobsCursor,
    /// The jobs that the first release consumed under an earlier filter.
    consumed: HashSet<Fingerprint>,
    /// The highest number that has been looked at.
    seen_to: u64,
    /// The highest number at the first look.
    backlog_to: Option<u64>,
    /// How many batches of each unfinished job are consumed or on their way.
    offered: HashMap<String, u32>,
    /// The finished jobs that earlier runs had begun.
    resumed: HashSet<u64>,
    /// With `skipRetried`: of the running jobs, and of the finished ones up to the number `noted_to`.
    attempts: LatestAttempts,
    noted_to: u64,
    queue: Turns<Input>,
    passed_over: mpsc::UnboundedSender<PassedOver>,
    expects_more: bool,
    /// For the backlog: the numbers of the selected jobs that are yet to be looked at, up to the number `counted_to`.
    counted: Vec<u64>,
    counted_to: u64,
}

pub(crate) fn is_target(spec: &JobsInput, job: &JobRecord) -> bool {
    JobSelection::of(spec).is_target(job)
}

impl JobSource {
    pub fn new(
        cx: &Arc<Context>,
        spec: &JobsInput,
        cursor: &JobsCursor,
        consumed: HashSet<Fingerprint>,
        passed_over: mpsc::UnboundedSender<PassedOver>,
    ) -> Self {
        if spec.scope_to_flow_id && cx.slot.flow_id.is_none() {
            tracing::warn!(issuer = cx.slot.name, "scopeToFlowId is set outside a Workflow, so every job is read");
        }
        Self {
            cx: Arc::clone(cx),
            spec: spec.clone(),
            selection: JobSelection::of(spec),
            jobs: Jobs::new(Arc::clone(&cx.store), &cx.slot.namespace),
            cursor: cursor.clone(),
            consumed,
            seen_to: cursor.done_to(),
            backlog_to: None,
            offered: cursor.running.clone().into_iter().collect(),
            resumed: HashSet::new(),
            attempts: LatestAttempts::default(),
            noted_to: 0,
            queue: Turns::new(),
            passed_over,
            expects_more: false,
            counted: Vec::new(),
            counted_to: 0,
        }
    }

    /// The only flow whose jobs are read.
    fn scope(&self) -> Option<&String> {
        self.cx.slot.flow_id.as_ref().filter(|_| self.selection.scope_to_flow_id)
    }

    fn is_in_scope(&self, job: &JobRecord) -> bool {
        self.scope().is_none_or(|flow| *flow == job.flow_id)
    }

    fn input(&self, job: JobRecord, ticket: Ticket) -> Input {
        let overrides_source = self.spec.set_item_source != Some(false);
        let source = if overrides_source { job.canonical_name.clone() } else { super::default_source(&self.cx) };
        let key = job.key.clone();
        Input::new(
            ticket,
            InputInfo { key, source, overrides_source, job: Some(Arc::new(job)), ..InputInfo::default() },
        )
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
            self.queue.push(turn, self.input(job, ticket));
        }
    }

    fn pass_over(&self, passed: PassedOver) {
        _ = self.passed_over.send(passed);
    }

    fn warn(&self, warning: &str) {
        tracing::warn!(issuer = self.cx.slot.name, "{warning}");
    }

    async fn has_batch(&self, job: &str, batch: u32) -> Result<bool> {
        let key = self.jobs.batch_key(job, batch);
        Ok(self.cx.retry(|| self.cx.store.stat(&key)).await?.is_some())
    }

    /// Before the first look: a new issuer starts above the jobs that cannot be for it.
    async fn skip_ahead(&mut self) -> Result<()> {
        let (cx, jobs) = (&self.cx, &self.jobs);
        if self.scope().is_some_and(|flow| self.cursor.given_up.contains(flow)) {
            let cause = "this run's jobs waited for over 30 days, and later runs have passed over them";
            return Err(Error::Stalled(format!("input.jobs: {cause}; start a fresh run")));
        }
        if self.cursor.done_to() > 0 {
            return Ok(());
        }
        let mut not_needed = match self.selection.since {
            Some(since) => cx.retry(|| jobs.ended_before(since)).await?,
            None => 0,
        };
        if let Some(flow) = self.scope() {
            self.seen_to = cx.retry(|| jobs.before_flow(flow)).await?;
            if self.seen_to > not_needed {
                let waited_out = cx.retry(|| jobs.ended_before(cx.now() - OTHER_FLOWS_WAIT)).await?;
                not_needed = not_needed.max(waited_out.min(self.seen_to));
            }
        } else {
            let low_water = cx.retry(|| jobs.low_water()).await?;
            if low_water > not_needed {
                self.warn(&format!("the first {low_water} jobs were pruned before this issuer came, and are not read"));
                not_needed = low_water;
            }
        }
        if not_needed > 0 {
            self.seen_to = self.seen_to.max(not_needed);
            self.pass_over(PassedOver::UpTo(not_needed));
        }
        Ok(())
    }

    /// Whether `--from-task` has run the job's task again in this run.
    fn is_of_an_earlier_pass(&self, job: &JobRecord) -> bool {
        let run = self.cx.slot.run_context.as_ref();
        let own = run.filter(|run| {
            run.id == job.run_id || job.run_id.is_empty() && self.cx.slot.flow_id.as_ref() == Some(&job.flow_id)
        });
        own.and_then(|run| run.passes.get(&job.task)).is_some_and(|latest| job.pass < *latest)
    }

    /// Whether to read a finished job now. If it is never to be read, it is passed over.
    fn wants(&self, number: u64, job: &JobRecord) -> bool {
        let is_selected = self.selection.selects(job)
            && !self.is_of_an_earlier_pass(job)
            && !self.cursor.was_consumed_earlier(number, job)
            && !self.consumed.contains(&Fingerprint::of_job(&job.key));
        if !is_selected {
            self.pass_over(PassedOver::Job(number));
        } else if !self.is_in_scope(job) && self.cx.now().duration_since(job.ended_at()) > OTHER_FLOWS_WAIT {
            self.pass_over(PassedOver::GivenUp(number, job.flow_id.clone()));
        }
        is_selected && self.is_in_scope(job)
    }

    /// Whether a job's unread items are still there. If they are not, it is passed over, unless a run depends on it.
    async fn can_read(&self, number: u64, job: &JobRecord) -> Result<bool> {
        let (key, from) = (&job.key, self.offered.get(&job.key).copied().unwrap_or(0));
        // Only a job that has waited can have met a lifecycle rule. For any other, a missing batch restarts the slot.
        let has_waited = self.backlog_to.is_some_and(|last| number <= last);
        let (passed, cause) = match job.pruned {
            _ if from >= job.batches => return Ok(true),
            Some(time) => (PassedOver::Job(number), format!("were pruned at {time:.0}")),
            None if self.scope().is_some() || !has_waited || self.has_batch(key, from).await? => return Ok(true),
            None => (PassedOver::Vanished(number), "have been deleted".to_owned()),
        };
        if self.scope().is_some() {
            return Err(Error::Stalled(format!("input.jobs: the items of job {key} {cause}; start a fresh run")));
        }
        self.warn(&format!("the items of job {key} {cause}, so it is not read"));
        self.pass_over(passed);
        Ok(false)
    }

    async fn consider_finished(&mut self, page: Vec<(u64, Option<JobRecord>)>) -> Result<()> {
        let mut wanted = Vec::new();
        for (number, job) in page {
            self.seen_to = number;
            self.note_attempt(job.as_ref());
            match job {
                _ if self.resumed.contains(&number) => {}
                Some(job) => wanted.extend(self.wants(number, &job).then_some((number, job))),
                None => {
                    self.warn(&format!("the record of the job with the number {number} has been deleted"));
                    self.pass_over(PassedOver::Vanished(number));
                }
            }
        }
        let checks: Vec<_> = wanted.iter().map(|(number, job)| self.can_read(*number, job)).collect();
        let readable: Vec<_> = stream::iter(checks).buffered(CHECKS_AT_ONCE).try_collect().await?;
        for ((number, job), _) in wanted.into_iter().zip(readable).filter(|(_, is_readable)| *is_readable) {
            self.offer(job, Some(number));
        }
        Ok(())
    }

    fn note_attempt(&mut self, job: Option<&JobRecord>) {
        job.filter(|_| self.spec.skip_retried).into_iter().for_each(|job| self.attempts.note(job));
    }

    /// The next inputs, less those that a job up to the number `last` has replaced.
    async fn take_unless_replaced(&mut self, most: usize, last: u64) -> Result<Vec<Input>> {
        let (cx, jobs) = (Arc::clone(&self.cx), self.jobs.clone());
        // Where the queue is full, an attempt's successor may be further on than the issuer has looked.
        while self.spec.skip_retried && self.queue.len() >= MAX_WAITING && self.noted_to.max(self.seen_to) < last {
            let from = self.noted_to.max(self.seen_to) + 1;
            let to = last.min(from + PAGE as u64);
            cx.retry(|| jobs.numbered(from..=to)).await?.iter().for_each(|(_, job)| self.note_attempt(job.as_ref()));
            self.noted_to = to;
        }
        let mut inputs = Vec::new();
        while inputs.is_empty() && self.queue.len() > 0 {
            for input in self.queue.take(most) {
                let is_replaced = input.info.job.as_ref().is_some_and(|job| self.attempts.is_replaced(job));
                match input.ticket {
                    Ticket::Job { number: Some(number), .. } if is_replaced => self.pass_over(PassedOver::Job(number)),
                    _ => inputs.push(input),
                }
            }
        }
        Ok(inputs)
    }

    /// The number of the job that finished last. New jobs would be missed if they got numbers that are done.
    async fn last_number(&self) -> Result<u64> {
        let (last, done) = (self.cx.retry(|| self.jobs.last_number()).await?, self.cursor.highest().max(self.seen_to));
        if last < done {
            return Err(Error::Stalled(format!(
                "input.jobs: this issuer has seen {done} jobs, but the newest record under jobs/finished/ has the \
                 number {last}; restore that folder, or choose another stateName"
            )));
        }
        Ok(last)
    }
}

#[async_trait::async_trait]
impl Source for JobSource {
    async fn resume(&mut self, ticket: &Ticket) -> Result<Option<Input>> {
        let Ticket::Job { key, number, from, to } = ticket else { return Ok(None) };
        let Some(job) = self.cx.retry(|| self.jobs.get(key)).await? else { return Ok(None) };
        let is_ours = self.is_in_scope(&job) && !self.is_of_an_earlier_pass(&job);
        if !is_ours || number.is_some_and(|number| self.cursor.is_done(number)) {
            return Ok(None);
        }
        if from < to && !self.has_batch(key, *from).await? {
            return Ok(None);
        }
        self.resumed.extend(number);
        self.offered.insert(key.clone(), *to);
        Ok(Some(self.input(job, ticket.clone())))
    }

    async fn poll(&mut self, most: usize, taken: &mut Taken) -> Result<Vec<Input>> {
        taken.forget_settled();
        let (cx, jobs) = (Arc::clone(&self.cx), self.jobs.clone());
        // Running jobs are listed first: one that ends meanwhile is then among the finished ones.
        let mut running = cx.retry(|| jobs.running()).await?;
        running.retain(|job| self.selection.is_target(job) && self.is_in_scope(job));
        running.iter().for_each(|job| self.note_attempt(Some(job)));
        // A job of this run that was killed hard counts as running until its heartbeat is stale.
        self.expects_more =
            running.iter().any(|job| self.spec.include_running || cx.slot.flow_id.as_ref() == Some(&job.flow_id));
        if self.backlog_to.is_none() {
            self.skip_ahead().await?;
        }
        let last = self.last_number().await?;
        self.backlog_to.get_or_insert(last);
        while self.queue.len() < MAX_WAITING {
            let numbers: Vec<_> =
                self.cursor.not_done_after(self.seen_to).take_while(|n| *n <= last).take(PAGE).collect();
            if numbers.is_empty() {
                break;
            }
            let page = cx.retry(|| jobs.numbered(numbers.clone().into_iter())).await?;
            running.retain(|job| page.iter().all(|(_, ended)| ended.as_ref().is_none_or(|ended| ended.key != job.key)));
            self.consider_finished(page).await?;
        }
        // They are offered last, so that a later job does not overtake the end of an earlier one.
        if self.spec.include_running {
            running.retain(|job| !self.selection.needs_success(job));
            running.into_iter().for_each(|job| self.offer(job, None));
        }
        let is_full = self.queue.len() >= MAX_WAITING;
        match self.take_unless_replaced(most, last).await? {
            inputs if inputs.is_empty() && is_full => self.poll(most, taken).await,
            inputs => Ok(inputs),
        }
    }

    async fn may_have_input(&mut self) -> Result<bool> {
        let known = self.cursor.highest().max(self.seen_to);
        Ok(self.spec.include_running || self.queue.len() > 0 || self.last_number().await? > known)
    }

    async fn count_unfound(&mut self, _taken: &Taken) -> sluice_store::Result<u64> {
        let (from, last) = (self.counted_to.max(self.seen_to), self.jobs.last_number().await?);
        let numbers: Vec<_> =
            self.cursor.not_done_after(from).take_while(|number| *number <= last).take(PAGE).collect();
        for (number, job) in self.jobs.numbered(numbers.into_iter()).await? {
            self.counted_to = number;
            if job.is_some_and(|job| self.selection.selects(&job) && self.is_in_scope(&job)) {
                self.counted.push(number);
            }
        }
        self.counted.retain(|number| *number > self.seen_to);
        Ok(self.counted.len() as u64)
    }

    fn backlog(&self) -> u64 {
        self.queue.len() as u64
    }

    fn expects_more(&self) -> bool {
        self.expects_more
    }
}
