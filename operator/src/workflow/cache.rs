//! What the controller keeps between reconciliations. It only saves work, and may be lost at any time.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use kube::{Resource, ResourceExt};
use sluice_crds::v1alpha1::{RETRY_ANNOTATION, Workflow};
use sluice_graph::Graph;

use super::{
    compute,
    pod_actions::PodAction,
    validate::{self, Validated},
};
use crate::{
    Context,
    controller::lock,
    watch::{self, Key},
};

#[derive(Default)]
pub(crate) struct Caches(Mutex<HashMap<Key, Arc<tokio::sync::Mutex<Cache>>>>);

impl Caches {
    pub(super) fn of(&self, workflow: &Workflow) -> Arc<tokio::sync::Mutex<Cache>> {
        lock(&self.0).entry(watch::key(workflow)).or_default().clone()
    }

    pub(crate) fn forget(&self, workflow: &impl Resource) {
        lock(&self.0).remove(&watch::key(workflow));
    }
}

/// The UID, the generation and the retry annotation.
type Version = (Option<String>, Option<i64>, Option<String>);

#[derive(Default)]
pub(super) struct Cache {
    validated: Option<(Version, Validated)>,
    /// The last thing done to each pod, by its UID, which the cache may not show yet.
    pub last_actions: HashMap<String, PodAction>,
}

impl Cache {
    pub async fn graph(&mut self, workflow: &Arc<Workflow>, cx: &Arc<Context>) -> Arc<Graph> {
        let version =
            (workflow.uid(), workflow.metadata.generation, workflow.annotations().get(RETRY_ANNOTATION).cloned());
        let kept = self.validated.take().filter(|(of, validated)| *of == version && validated.is_current(workflow, cx));
        let validated = match kept {
            Some((_, validated)) => validated,
            None => {
                let (workflow, cx) = (workflow.clone(), cx.clone());
                compute(move || validate::validate(&workflow, &cx)).await
            }
        };
        self.validated.insert((version, validated)).1.graph.clone()
    }
}
