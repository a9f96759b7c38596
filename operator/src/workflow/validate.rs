//! From a stored Workflow to its graph, with the checks that only a cluster needs.

use std::{cell::RefCell, sync::Arc};

use kube::ResourceExt;
use sluice_crds::v1alpha1::{IssuerSpec, Workflow};
use sluice_graph::{Graph, Surroundings};
use sluice_model::Invalid;

use crate::{Context, pod::job_pod};

pub(super) struct Validated {
    pub graph: Arc<Graph>,
    /// The Issuers that its tasks read from, as they were.
    issuers: Vec<(String, Option<IssuerSpec>)>,
}

impl Validated {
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
    let graph = check(workflow, &look_up, cx).unwrap_or_else(|fault| Graph::stalled(workflow, fault));
    Validated { graph: Arc::new(graph), issuers: issuers.into_inner() }
}

/// What would stall this Workflow if it were created now.
pub(crate) fn fault_in(workflow: &Workflow, cx: &Context) -> Option<Invalid> {
    check(workflow, &|name| issuer(workflow, name, cx), cx).err()
}

fn issuer(workflow: &Workflow, name: &str, cx: &Context) -> Option<IssuerSpec> {
    Some(cx.issuers.stored(&workflow.namespace()?, name)?.decoded()?.spec.clone())
}

fn check(workflow: &Workflow, issuers: &dyn Fn(&str) -> Option<IssuerSpec>, cx: &Context) -> Result<Graph, Invalid> {
    let default_storage = cx.settings.default_storage(&workflow.namespace().unwrap_or_default());
    let cron = workflow.owner_references().iter().find(|owner| owner.kind == "CronWorkflow");
    let surroundings = Surroundings {
        default_storage: Some(&default_storage).filter(|storage| !storage.url.is_empty()),
        cron_name: cron.map(|owner| owner.name.as_str()),
        issuers,
    };
    let graph = Graph::validate(workflow, surroundings)?;
    // A missing image is better found now than after the tasks before it have run.
    for job in graph.first_jobs() {
        job_pod(&cx.settings, workflow, &job).map_err(|fault| {
            Invalid::new(fault.field, format!("task {:?}: {}", job.spec.task, fault.message)).under("spec")
        })?;
    }
    Ok(graph)
}
