//! From a stored Workflow to its graph, with the checks that only a cluster needs.

use std::{cell::RefCell, collections::HashMap, sync::Arc};

use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use sluice_crds::v1alpha1::{IssuerSpec, Workflow};
use sluice_graph::{Graph, Surroundings};
use sluice_model::Invalid;

use crate::{
    Context,
    pod::{self, TASK_LABEL, job_pod},
};

/// Stands for the settings of its task that a job's pod was built from.
pub(super) const SETTINGS_ANNOTATION: &str = "sluice.dev/settings-digest";

/// By the value of each task's label.
type Digests = HashMap<String, String>;

pub(super) struct Validated {
    pub graph: Arc<Graph>,
    settings: Digests,
    /// The Issuers that its tasks read from, as they were.
    issuers: Vec<(String, Option<IssuerSpec>)>,
}

impl Validated {
    /// The value of [`SETTINGS_ANNOTATION`] for a pod of this task that is made now.
    pub fn settings_of(&self, pod: &Pod) -> Option<&String> {
        self.settings.get(pod.labels().get(TASK_LABEL)?)
    }

    /// Whether the pod would be another if it were made now.
    pub fn is_outdated(&self, pod: &Pod) -> bool {
        self.settings_of(pod).is_some_and(|now| pod.annotations().get(SETTINGS_ANNOTATION) != Some(now))
    }

    pub fn is_current(&self, workflow: &Workflow, cx: &Context) -> bool {
        self.issuers.iter().all(|(name, spec)| issuer(workflow, name, cx) == *spec)
    }
}

pub(super) fn validate(workflow: &Workflow, cx: &Context) -> Validated {
    let issuers = RefCell::new(Vec::new());
    let look_up = |name: &str| {
        let spec = issuer(workflow, name, cx);
        issuers.borrow_mut().push((name.to_owned(), spec.clone()));
        spec
    };
    let (graph, settings) =
        check(workflow, &look_up, cx).unwrap_or_else(|fault| (Graph::stalled(workflow, fault), Digests::new()));
    Validated { graph: Arc::new(graph), settings, issuers: issuers.into_inner() }
}

/// What would stall this Workflow if it were created now.
pub(crate) fn fault_in(workflow: &Workflow, cx: &Context) -> Option<Invalid> {
    check(workflow, &|name| issuer(workflow, name, cx), cx).err()
}

fn issuer(workflow: &Workflow, name: &str, cx: &Context) -> Option<IssuerSpec> {
    Some(cx.issuers.stored(&workflow.namespace()?, name)?.decoded()?.spec.clone())
}

fn check(
    workflow: &Workflow,
    issuers: &dyn Fn(&str) -> Option<IssuerSpec>,
    cx: &Context,
) -> Result<(Graph, Digests), Invalid> {
    let default_storage = cx.settings.default_storage(&workflow.namespace().unwrap_or_default());
    let cron = workflow.owner_references().iter().find(|owner| owner.kind == "CronWorkflow");
    let surroundings = Surroundings {
        default_storage: Some(&default_storage).filter(|storage| !storage.url.is_empty()),
        cron_name: cron.map(|owner| owner.name.as_str()),
        issuers,
    };
    let graph = Graph::validate(workflow, surroundings)?;
    // A missing image is better found now than after the tasks before it have run.
    let mut settings = Digests::new();
    for job in graph.first_jobs() {
        let pod = job_pod(&cx.settings, workflow, &job).map_err(|fault| {
            Invalid::new(fault.field, format!("task {:?}: {}", job.spec.task, fault.message)).under("spec")
        })?;
        settings.insert(pod::label_value(&job.spec.task), pod::digest(&serde_json::json!(pod).to_string()));
    }
    Ok((graph, settings))
}
