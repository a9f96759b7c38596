//! What the controller keeps between reconciliations. It only saves work, and may be lost at any time.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use kube::{Resource, ResourceExt};
use sluice_crds::v1alpha1::{RETRY_ANNOTATION, Workflow};
use sluice_graph::{Event, Graph, Plan};

use super::{
    parts_memory::PartsMemory,
    pod_actions::PodAction,
    pools,
    validate::{self, Validated},
};
use crate::{
    Context,
    controller::lock,
    stored::{self, Key},
};

#[derive(Default)]
pub(crate) struct Caches {
    caches: Mutex<HashMap<Key, Arc<tokio::sync::Mutex<Cache>>>>,
    parts: PartsMemory,
}

impl Caches {
    pub(super) fn of(&self, workflow: &Workflow) -> Arc<tokio::sync::Mutex<Cache>> {
        lock(&self.caches).entry(stored::key(workflow)).or_default().clone()
    }

    pub(crate) fn forget(&self, workflow: &impl Resource) {
        lock(&self.caches).remove(&stored::key(workflow));
        self.parts.forget(&stored::key(workflow));
    }
}

/// The UID, the generation, that of a CronWorkflow which it follows, and the retry annotation.
type Version = (Option<String>, Option<i64>, Option<i64>, Option<String>);

#[derive(Default)]
pub(super) struct Cache {
    validated: Option<(Version, Arc<Validated>)>,
    /// There was no room to keep the graph's parts, so the next step renders them again.
    lacks_parts: bool,
    /// The last thing done to each pod, by its UID, which the cache may not show yet.
    pub last_actions: HashMap<String, PodAction>,
}

impl Cache {
    pub async fn validated(
        &mut self,
        workflow: &Arc<Workflow>,
        schedule_generation: Option<i64>,
        cx: &Arc<Context>,
    ) -> Arc<Validated> {
        let retry = workflow.annotations().get(RETRY_ANNOTATION).cloned();
        let version = (workflow.uid(), workflow.metadata.generation, schedule_generation, retry);
        let kept = self.validated.take().filter(|(of, validated)| *of == version && validated.is_current(workflow, cx));
        let validated = match kept {
            Some((_, validated)) => validated,
            None => {
                let (key, workflow, shared) = (stored::key(&**workflow), workflow.clone(), cx.clone());
                let namespace = key.0.clone();
                let work = move || {
                    let validated = validate::validate(&workflow, &shared);
                    (!shared.workflow_caches.parts.keep(key, &validated.graph), validated)
                };
                let (lacks_parts, validated) = cx.compute.validate(&namespace, work).await;
                self.lacks_parts = lacks_parts;
                Arc::new(validated)
            }
        };
        self.validated.insert((version, validated)).1.clone()
    }

    /// Steps the graph away from the watches, and then frees its parts unless there is room for them.
    pub async fn step(
        &mut self,
        graph: Arc<Graph>,
        workflow: Arc<Workflow>,
        events: Vec<Event>,
        cx: &Arc<Context>,
    ) -> Plan {
        let (namespace, shared) = (workflow.namespace().unwrap_or_default(), cx.clone());
        let work = move || {
            let plan = pools::step(&graph, &workflow, &events, &shared);
            (!shared.workflow_caches.parts.keep(stored::key(&*workflow), &graph), plan)
        };
        let (lacks_parts, plan) = match self.lacks_parts {
            true => cx.compute.validate(&namespace, work).await,
            false => cx.compute.run(&namespace, work).await,
        };
        self.lacks_parts = lacks_parts;
        plan
    }
}
