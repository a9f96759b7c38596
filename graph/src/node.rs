//! A task of a validated Workflow: its rules for outcomes, and its parts once they are rendered.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use sluice_crds::v1alpha1::{Task, WorkflowSpec};
use sluice_model::{
    Invalid, Object, Outcome,
    issuer::IssuerRun,
    messages::SlotSpec,
    neighbours::{Activity, Member, arrange},
};

use crate::{
    rendered::{Rendered, Upstream},
    rules::RETRY,
    semaphores::Semaphores,
    template::Scope,
};

#[derive(Debug)]
pub(crate) struct Node {
    pub(crate) task: Task,
    pub(crate) run: IssuerRun,
    pub(crate) upstream: Option<Upstream>,
    /// See `SlotSpec::output_read_by_issuer`.
    pub(crate) is_read_by_issuer: bool,
    /// No template uses another task's result.
    pub(crate) is_fixed: bool,
    /// A template uses `run`, whose time may not have been known when the spec was validated.
    pub(crate) uses_run: bool,
    /// The parts that were last rendered, and the late variables that they saw.
    pub(crate) latest: Mutex<Option<(Object, Arc<Rendered>)>>,
}

impl Node {
    /// The task that `input.task` names.
    pub(crate) fn input_task(&self) -> Option<&str> {
        self.task.input.as_ref()?.task.as_deref()
    }

    /// `items` are those of [`Self::input_task`].
    pub(crate) fn render(&self, scope: &Scope, semaphores: &Semaphores, items: u64) -> Result<Arc<Rendered>, Invalid> {
        let rendered = Rendered::new(&self.task, scope, &self.run, self.upstream.as_ref())?;
        let rendered = rendered.with_input(&self.task, scope, items)?;
        semaphores.check_room(&self.task, rendered.count())?;
        Ok(Arc::new(rendered))
    }

    /// The parts, given the Workflow's `variables` and those that hold `results`.
    pub(crate) fn parts(
        &self,
        variables: &Object,
        results: impl FnOnce() -> Object,
        semaphores: &Semaphores,
    ) -> Result<Arc<Rendered>, Invalid> {
        let results = if self.is_fixed && !self.uses_run { Object::new() } else { results() };
        let mut latest = self.latest();
        if let Some((_, rendered)) = latest.as_ref().filter(|(seen, _)| *seen == results) {
            return Ok(Arc::clone(rendered));
        }
        let variables = variables.clone().into_iter().chain(results.clone()).collect();
        let items = self.input_task().and_then(|name| results.get("tasks")?[name]["items"].as_u64());
        let rendered = self.render(&Scope::new(&variables), semaphores, items.unwrap_or(0))?;
        *latest = Some((results, Arc::clone(&rendered)));
        Ok(rendered)
    }

    /// The parts as they were when the spec was validated, if they could be known then.
    pub(crate) fn fixed_parts(&self, variables: &Object, semaphores: &Semaphores) -> Option<Arc<Rendered>> {
        self.is_fixed.then(|| self.parts(variables, Object::new, semaphores).ok())?
    }

    /// An issuer task's first slot, with its templates as they are written.
    pub(crate) fn sketched_slot(&self) -> Option<SlotSpec> {
        Rendered::sketch(&self.task, &self.run, self.upstream.as_ref())?.slots().first().cloned()
    }

    fn latest(&self) -> MutexGuard<'_, Option<(Object, Arc<Rendered>)>> {
        self.latest.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn parts_bytes(&self) -> usize {
        self.latest().as_ref().map_or(0, |(_, parts)| parts.bytes())
    }

    /// Frees the parts that were last rendered.
    pub(crate) fn forget_parts(&self) {
        self.latest().take();
    }
}

/// Finds the issuer tasks whose batches another task removes. Folders are compared as they are written, since a reader
/// that names a task gets the same template.
pub(crate) fn mark_read_outputs(nodes: &mut [Node]) {
    if !nodes.iter().any(|node| matches!(node.upstream, Some(Upstream::Task(_)))) {
        return;
    }
    let issuers: Vec<_> = nodes.iter_mut().filter(|node| node.task.issuer.is_some()).collect();
    let member = |node: &&mut Node| Member::task(node.sketched_slot().into_iter().collect(), Activity::Resting);
    let arranged = arrange(&issuers.iter().map(member).collect::<Vec<_>>());
    for (node, arranged) in issuers.into_iter().zip(arranged) {
        node.is_read_by_issuer = arranged.slots.iter().flatten().any(|slot| slot.output_read_by_issuer);
    }
}

/// Whether a part that ends so is retried while it has retries, and has failed for good when it has none.
pub(crate) fn wants_retry(task: &Task, outcome: &Outcome, failed_outcomes: &[String]) -> bool {
    match task.on_finish.get(outcome.as_str()).filter(|_| outcome.as_str() != Outcome::FAILED) {
        Some(own_route) => own_route.iter().any(|name| name == RETRY),
        // An issuer would count the same items again.
        None if task.issuer.is_some() && outcome.as_str() == Outcome::CHECK_FAILED => false,
        None if task.has_changes() && outcome.as_str() == Outcome::SUPERSEDED => false,
        None => outcome.is_failure(failed_outcomes),
    }
}

/// The outcomes that are failures of this task, beside the built-in ones.
pub(crate) fn failed_outcomes(workflow: &WorkflowSpec, task: &Task) -> Vec<String> {
    workflow
        .failed_outcomes
        .iter()
        .cloned()
        .chain(task.is_checked().then(|| Outcome::CHECK_FAILED.to_owned()))
        .chain(task.has_changes().then(|| Outcome::SUPERSEDED.to_owned()))
        .collect()
}

pub(crate) fn retries(task: &Task) -> u32 {
    task.retries.unwrap_or(1)
}

/// The tasks that this one activates when it has ended so. None, for a failure, means that it is unhandled.
pub(crate) fn route<'a>(task: &'a Task, outcome: &Outcome, failed: bool) -> Vec<&'a String> {
    let under =
        |key: &str| task.on_finish.get(key).into_iter().flatten().filter(|name| *name != RETRY).collect::<Vec<_>>();
    match under(outcome.as_str()) {
        exact if !exact.is_empty() => exact,
        _ if failed => under(Outcome::FAILED),
        _ if task.on_finish.contains_key(outcome.as_str()) => Vec::new(),
        _ => task.next.iter().collect(),
    }
}
