//! All that a driver needs to start one attempt.

use k8s_openapi::api::core::v1::EnvVar;
use sluice_crds::{History, JobSpec, MESSAGE_VERSION, Outcome, Task, Work};

use crate::{
    Graph, Job,
    keys::key,
    node::{retries, wants_retry},
    work::Rendered,
};

impl Graph {
    /// A job like the first of each task whose templates use no task's result, for a driver's own checks.
    pub fn first_jobs(&self) -> impl Iterator<Item = Job> {
        self.nodes
            .iter()
            .filter_map(|node| self.job("", &node.task.name, &node.task, node.fixed.as_ref()?, 0, History::default()))
    }

    pub(crate) fn job(
        &self,
        run_id: &str,
        name: &str,
        task: &Task,
        parts: &Rendered,
        part: u32,
        history: History,
    ) -> Option<Job> {
        let (workflow, issuer) = (&self.spec, task.issuer.as_ref());
        let work = parts.work(part, history.retries > 0 || history.earlier > 0)?;

        let known = workflow.failed_outcomes.iter().chain(task.on_finish.keys()).map(String::as_str);
        let retried = |outcome: &&str| {
            history.retries < retries(task) && wants_retry(task, &Outcome::new(outcome), &workflow.failed_outcomes)
        };
        let retried_on = distinct(Outcome::FAILURES.into_iter().chain(known).filter(retried));

        let mut env: Vec<EnvVar> = Vec::new();
        for variable in workflow.env.iter().chain(&task.env).chain(issuer.into_iter().flat_map(|issuer| &issuer.env)) {
            env.retain(|earlier| earlier.name != variable.name);
            env.push(variable.clone());
        }
        let pods = [Some(&workflow.pod), Some(&task.pod), issuer.map(|issuer| &issuer.pod)];
        Some(Job {
            image: issuer
                .and_then(|issuer| issuer.image.as_ref())
                .or(task.image.as_ref())
                .or(workflow.image.as_ref())
                .cloned(),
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
                key: key(&self.name, run_id, name, part, history.attempt()),
                workflow: self.name.clone(),
                flow_id: self.flow_id.clone(),
                task: name.to_owned(),
                part,
                attempt: history.attempt(),
                tags: distinct(workflow.tags.iter().chain(&task.tags).map(String::as_str)),
                failed_outcomes: workflow.failed_outcomes.clone(),
                retried_on,
                work,
            },
        })
    }
}

fn distinct<'a>(texts: impl Iterator<Item = &'a str>) -> Vec<String> {
    let mut seen = std::collections::HashSet::new();
    texts.filter(|text| seen.insert(*text)).map(str::to_owned).collect()
}
