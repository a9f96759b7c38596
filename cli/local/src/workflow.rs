//! Drives one Workflow: step the scheduler, save the status, and start and stop what the step says.

use std::{collections::HashMap, time::Duration};

use futures::{FutureExt, StreamExt, future::LocalBoxFuture, stream::FuturesUnordered};
use jiff::Timestamp;
use kube::ResourceExt;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use sluice_crds::v1alpha1::{
    RETRY_ANNOTATION, RUN_TIME_ANNOTATION, Workflow, WorkflowPhase, WorkflowStatus, last_success_annotation,
};
use sluice_graph::{Change, Event, Job, Retry, running_keys};
use sluice_model::Object;
use sluice_views::status_of;
use tokio_util::sync::CancellationToken;

use crate::{
    LocalRun, environment,
    job::{self, Ended, JobFiles},
    plan::{Plan, PlannedWorkflow},
    progress::{ObjectState, WorkflowState},
    retries::request_for,
    saved::SavedObject,
};

/// The `--param` values of a local run, as a JSON object.
pub const PARAMETERS_ANNOTATION: &str = "sluice.dev/parameters";

/// Each running job takes two descriptors, and the usual soft limit is 1,024.
const OPEN_FILES: u64 = 16_384;

pub async fn drive(planned: &PlannedWorkflow, plan: &Plan, record: &SavedObject, run: &LocalRun) -> ObjectState {
    if let Ok((soft, hard)) = getrlimit(Resource::RLIMIT_NOFILE) {
        let _ = setrlimit(Resource::RLIMIT_NOFILE, OPEN_FILES.clamp(soft, hard), hard);
    }
    let object = planned.object.clone();
    let mut driver = Driver { title: format!("swf/{}", object.name_any()), object, plan, record, run };
    let error = driver.drive().await.err().map(|error| format!("{error:#}"));
    run.pools.send_modify(|pools| _ = pools.remove(&driver.object.name_any()));
    let view = driver.view(error);
    run.progress.show(view.clone());
    view
}

struct Driver<'a> {
    title: String,
    object: Workflow,
    plan: &'a Plan,
    record: &'a SavedObject,
    run: &'a LocalRun,
}

impl Driver<'_> {
    async fn drive(&mut self) -> anyhow::Result<()> {
        let spec = &self.object.spec;
        let issuers = spec.tasks.iter().flat_map(|task| &task.issuer).flat_map(|issuer| &issuer.env);
        let variables = spec.env.iter().chain(spec.tasks.iter().flat_map(|task| &task.env)).chain(issuers);
        self.run.progress.warn_of_unset(&self.title, &environment::unset(variables));

        let events = self.take_over_saved_run().await?;
        let (mut jobs, stop_all) = (FuturesUnordered::new(), self.run.signals.kill.child_token());
        let scheduled = self.schedule(events, &mut jobs, &stop_all).await;
        // Jobs are left only if the status could not be saved. Their reports wait for a run that can.
        stop_all.cancel();
        jobs.count().await;
        // The reports of a killed run's jobs may show what was not known when the request was checked.
        let refusal = status_of(&self.object).refused_retry.clone();
        scheduled.and(refusal.map_or(Ok(()), |refusal| Err(anyhow::anyhow!(refusal))))
    }

    /// Waits for the jobs of a run that was killed, and resumes that run if asked to. Gives how those jobs ended.
    async fn take_over_saved_run(&mut self) -> anyhow::Result<Vec<Event>> {
        let resume = self.run.options.resume;
        self.object.annotations_mut().extend(self.run.options.at.clone().map(|at| (RUN_TIME_ANNOTATION.into(), at)));
        let saved = self.record.load::<Workflow>().await.or_else(|error| if resume { Err(error) } else { Ok(None) })?;
        let Some(saved) = saved else {
            if resume {
                self.run
                    .progress
                    .say(&format!("{} has no earlier run in this storage, so it starts afresh", self.title));
            }
            return Ok(Vec::new());
        };
        let (name, mut events) = (saved.name_any(), Vec::new());
        for key in saved.status.iter().flat_map(|status| running_keys(&name, status)) {
            let files = JobFiles::of(&key)?;
            let inherited = self.run.signals.stop.run_until_cancelled(files.inherit()).await;
            events.push(Event { key, change: inherited.ok_or_else(|| anyhow::anyhow!("interrupted before it ran"))? });
        }
        if resume {
            let retry = request_for(&self.run.options.retry, &self.object.spec);
            if status_of(&saved).phase == WorkflowPhase::Succeeded && retry == Retry::Failed {
                self.run.progress.say(&format!("{} has succeeded already, so it has nothing to resume", self.title));
            }
            self.resume_from(saved, &retry);
        } else {
            self.follow(status_of(&saved)).await?;
        }
        Ok(events)
    }

    /// Makes this a fresh run after `last`, as a CronWorkflow would.
    async fn follow(&mut self, last: &WorkflowStatus) -> anyhow::Result<()> {
        self.object.annotations_mut().extend(last.latest_success().as_ref().map(last_success_annotation));
        // `run.time` is a whole second, and names that are made of it must not be the last run's.
        let now = Timestamp::now();
        if last.run_time.is_some_and(|time| time.instant().as_second() == now.as_second())
            && self.plan.graph(&self.object)?.uses_run()
        {
            let passed = Duration::from_nanos(now.subsec_nanosecond().unsigned_abs().into());
            tokio::time::sleep(Duration::from_secs(1) - passed).await;
        }
        Ok(())
    }

    /// As applying the manifest again and retrying would on a cluster.
    fn resume_from(&mut self, saved: Workflow, retry: &Retry) {
        let given = |object: &Workflow| -> Object {
            let json = object.annotations().get(PARAMETERS_ANNOTATION);
            json.and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default()
        };
        let parameters: Object = given(&saved).into_iter().chain(given(&self.object)).collect();
        let object = &mut self.object;
        if !parameters.is_empty() {
            object.spec.parameters.extend(parameters.clone());
            object
                .annotations_mut()
                .insert(PARAMETERS_ANNOTATION.into(), serde_json::Value::from(parameters).to_string());
        }
        object.annotations_mut().insert(RETRY_ANNOTATION.into(), retry.annotation(Timestamp::now()));
        object.metadata.uid = saved.metadata.uid;
        object.metadata.creation_timestamp = saved.metadata.creation_timestamp;
        object.metadata.generation = saved.metadata.generation.map(|generation| generation + 1);
        object.status = saved.status;
    }

    async fn schedule<'a>(
        &mut self,
        mut events: Vec<Event>,
        jobs: &mut FuturesUnordered<LocalBoxFuture<'a, Event>>,
        stop_all: &CancellationToken,
    ) -> anyhow::Result<()>
    where
        Self: 'a,
    {
        let (run, mut graph, mut stops) = (self.run, self.plan.graph(&self.object)?, HashMap::new());
        let (name, mut pools) = (self.object.name_any(), run.pools.subscribe());
        loop {
            if run.signals.stop.is_cancelled() && !self.object.spec.cancel {
                self.object.spec.cancel = true;
                graph = self.plan.graph(&self.object)?;
            }
            let before = self.object.status.take().unwrap_or_default();
            // The drivers share one task, so no other steps between reading the claims and replacing this one's.
            let others: Vec<_> = pools.borrow_and_update().clone().into_iter().filter(|(of, _)| *of != name).collect();
            let step = graph.step_among(&before, &events, &others, Timestamp::now());
            let claims = &step.status.pools;
            run.pools.send_if_modified(|all| all.insert(name.clone(), claims.clone()).unwrap_or_default() != *claims);
            let (changed, ends) = (step.status != before, self.ends_with(&step.status, step.wake_at));
            let is_finished = step.status.phase.is_finished();
            self.object.status = Some(step.status);
            if changed {
                self.record.save_through_outages(&self.object, run).await?;
                run.progress.show(self.view(None));
            }
            for event in events.drain(..) {
                stops.remove(&event.key);
                JobFiles::of(&event.key)?.remove();
            }
            for job in step.start {
                let stop = stops.entry(job.spec.key.clone()).or_insert_with(|| stop_all.child_token()).clone();
                jobs.push(attempt(self.label(&job), job, stop, run).boxed_local());
            }
            step.stop.iter().filter_map(|key| stops.get(key)).for_each(CancellationToken::cancel);
            if ends || (is_finished && !changed) {
                return Ok(());
            }
            let wait = step.wake_at.and_then(|time| time.duration_since(Timestamp::now()).try_into().ok());
            tokio::select! {
                Some(event) = jobs.next() => events.push(event),
                () = tokio::time::sleep(wait.unwrap_or_default()), if step.wake_at.is_some() || is_finished => {}
                _ = pools.changed(), if !self.object.spec.pools.is_empty() => {}
                () = run.signals.stop.cancelled(), if !self.object.spec.cancel => {}
            }
            // Jobs that end together share one step and one write.
            events.extend(std::iter::from_fn(|| jobs.next().now_or_never().flatten()));
        }
    }

    /// Nobody can edit a local Workflow, so one that waits for an edit has ended too.
    fn ends_with(&self, status: &WorkflowStatus, wake_at: Option<Timestamp>) -> bool {
        if status.phase.is_finished() {
            // A run that was killed while it stopped first ends as it was about to, and is then retried.
            return self.object.spec.cancel
                || status.last_retry.as_ref() == self.object.annotations().get(RETRY_ANNOTATION);
        }
        status.running().next().is_none()
            && status.pools.is_empty()
            && (wake_at.is_none() || matches!(status.phase, WorkflowPhase::Stalled | WorkflowPhase::Suspended))
    }

    fn label(&self, job: &Job) -> String {
        let task = self.object.status.as_ref().and_then(|status| status.task(&job.spec.task));
        match task.and_then(|task| task.parts) {
            Some(1) => format!("{} {}", self.title, job.spec.task),
            _ => format!("{} {}.{}", self.title, job.spec.task, job.spec.part),
        }
    }

    fn view(&self, error: Option<String>) -> ObjectState {
        ObjectState::Workflow(WorkflowState { title: self.title.clone(), object: self.object.clone().into(), error })
    }
}

async fn attempt(label: String, job: Job, stop: CancellationToken, run: &LocalRun) -> Event {
    let Ended { change, tail } = job::supervise(&job, &label, stop, run).await;
    let failure = match &change {
        _ if run.signals.stop.is_cancelled() => None,
        Change::Ended(report) if report.interrupted => Some("was stopped".to_owned()),
        Change::Ended(report) => report.outcome.is_failure(&job.spec.failed_outcomes).then(|| {
            let cause = report.message.as_ref().map_or_else(String::new, |message| format!(": {message}"));
            format!("ended with {:?}{cause}", report.outcome.as_str())
        }),
        Change::Crashed(reason) => Some(format!("failed: {reason}")),
        _ => None,
    };
    if let Some(failure) = failure {
        run.progress.say(&format!("{label} attempt {} {failure}", job.spec.attempt));
        tail.iter().for_each(|line| run.progress.say(&format!("{label} | {line}")));
    }
    Event { key: job.spec.key, change }
}
