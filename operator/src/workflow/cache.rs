//! What the controller keeps between reconciliations. It only saves work, and may be lost at any time.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use kube::{Resource, ResourceExt};
use sluice_crds::v1alpha1::{RETRY_ANNOTATION, Workflow};

use super::{
    pod_actions::PodAction,
    validate::{self, Validated},
};
use crate::{
    Context,
    controller::lock,
    stored::{self, Key},
};

#[derive(Default)]
pub(crate) struct Caches(Mutex<HashMap<Key, Arc<tokio::sync::Mutex<Cache>>>>);

impl Caches {
    pub(super) fn of(&self, workflow: &Workflow) -> Arc<tokio::sync::Mutex<Cache>> {
        lock(&self.0).entry(stored::key(workflow)).or_default().clone()
    }

    pub(crate) fn forget(&self, workflow: &impl Resource) {
        lock(&self.0).remove(&stored::key(workflow));
    }
}

/// The UID, the generation, that of a CronWorkflow which it follows, and the retry annotation.
type Version = (Option<String>, Option<i64>, Option<i64>, Option<String>);

#[derive(Default)]
pub(super) struct Cache {
    validated: Option<(Version, Arc<Validated>)>,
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
                let (namespace, shared) = (workflow.namespace().unwrap_or_default(), (workflow.clone(), cx.clone()));
                Arc::new(cx.compute.validate(&namespace, move || validate::validate(&shared.0, &shared.1)).await)
            }
        };
        self.validated.insert((version, validated)).1.clone()
    }
}
