//! All that a driver needs to start one attempt.

use std::sync::Arc;

use k8s_openapi::api::core::v1::EnvVar;
use sluice_crds::v1alpha1::{History, Task};
use sluice_model::{
    Outcome, RunContext,
    messages::{JobSpec, MESSAGE_VERSION, Work},
};

use crate::{
    Graph, Job,
    keys::key,
    node::{Node, failed_outcomes, retries, wants_retry},
    rendered::Rendered,
    step::HOOK_SUFFIX,
};

impl Graph {
    /// A job like the first of each task, and then of each task's hook, for a driver's own checks. Templates that
    /// use results are left as they are written.
    pub fn first_jobs(&self) -> impl Iterator<Item = Job> {
        let first = |name: &str, node: &Node| {
            let sketch = || Rendered::sketch(&node.task, &node.run, node.upstream.as_ref()).map(Arc::new);
            self.job(
                RunContext::default(),
                name,
                &node.task,
                &*node.fixed_parts(&self.variables, &self.semaphores).or_else(sketch)?,
                0,
                History::default(),
            )
        };
        let hook_of = move |node: &Node| first(&format!("{}{HOOK_SUFFIX}", node.task.name), self.hook.as_ref()?);
        let tasks = self.nodes.iter().filter_map(move |node| first(&node.task.name, node));
        tasks.chain(self.nodes.iter().filter_map(hook_of))
    }

    pub(crate) fn job(
        &self,
        run: RunContext,
        name: &str,
        task: &Task,
        parts: &Rendered,
        part: u32,
        history: History,
    ) -> Option<Job> {
        let (workflow, issuer) = (&self.spec, task.issuer.as_ref());
        let key_of = |attempt| key(&self.name, &run.id, name, part, attempt);
        let (key, accepts) = (key_of(history.attempt()), (history.accepts > 0).then(|| key_of(history.accepts)));
        let run = RunContext { accepted: accepts.is_some(), ..run };
        let mut work = parts.work(part, history.retries > 0 || history.earlier > 0)?;
        if let Work::Issuer(slot) = &mut work {
            (slot.run_context, slot.checks) = (Some(run.clone()), task.checks.clone());
            slot.timeout = task.timeout;
            slot.output_read_by_issuer = self.node(name).is_some_and(|node| node.is_read_by_issuer);
        }

        let failed_outcomes = failed_outcomes(workflow, task);
        let known = failed_outcomes.iter().chain(task.on_finish.keys()).map(String::as_str);
        let asks_for_retry = |outcome: &&str| wants_retry(task, &Outcome::new(outcome), &failed_outcomes);
        let mut retry_routes = distinct(Outcome::FAILURES.into_iter().chain(known).filter(asks_for_retry));
        let retried_on = if history.retries < retries(task) { retry_routes.clone() } else { Vec::new() };
        retry_routes.retain(|outcome| !Outcome::new(outcome).is_failure(&failed_outcomes));

        let mut env: Vec<EnvVar> = Vec::new();
        for variable in workflow.env.iter().chain(&task.env).chain(issuer.into_iter().flat_map(|issuer| &issuer.env)) {
            env.retain(|earlier| earlier.name != variable.name);
            env.push(variable.clone());
        }
        let pods = [Some(&workflow.pod), Some(&task.pod), issuer.map(|issuer| &issuer.pod)];
        let failed = name.strip_suffix(HOOK_SUFFIX).and_then(|name| self.node(name));
        Some(Job {
            image: own_image(task).or(workflow.image.as_ref()).or_else(|| own_image(&failed?.task)).cloned(),
            env,
            resources: issuer
                .and_then(|i| i.resources.as_ref())
                .or(task.resources.as_ref())
                .or(workflow.resources.as_ref())
                .cloned(),
            pod: pods.into_iter().flatten().filter(|pod| !pod.is_empty()).cloned().collect(),
            spec: JobSpec {
                version: MESSAGE_VERSION,
                namespace: self.namespace.clone(),
                storage: if let Work::Issuer(slot) = &work { &slot.storage } else { &self.storage }.clone(),
                key,
                workflow: self.name.clone(),
                flow_id: self.flow_id.clone(),
                task: name.to_owned(),
                part,
                attempt: history.attempt(),
                tags: distinct(workflow.tags.iter().chain(&task.tags).map(String::as_str)),
                failed_outcomes,
                retried_on,
                work,
                retry_routes,
                run_context: Some(RunContext { passes: Default::default(), ..run }),
                identity: parts.identity(part),
                checks: task.checks.clone().filter(|_| issuer.is_none()),
                working_dir: task.working_dir.clone(),
                persist: task.persist.clone(),
                input: parts.input().cloned(),
                stall_timeout: task.stall_timeout,
                keep_jobs_for: workflow.keep_jobs_for.filter(|_| part == 0 && failed.is_none()),
                accepts: accepts.filter(|_| issuer.is_none()),
            },
        })
    }
}

fn own_image(task: &Task) -> Option<&String> {
    task.issuer.as_ref().and_then(|issuer| issuer.image.as_ref()).or(task.image.as_ref())
}

fn distinct<'a>(texts: impl Iterator<Item = &'a str>) -> Vec<String> {
    let mut seen = std::collections::HashSet::new();
    texts.filter(|text| seen.insert(*text)).map(str::to_owned).collect()
}
