//! Creates the pods of new attempts behind a scheduling gate, and lifts it.

use std::{collections::HashMap, sync::Arc};

use futures::future::try_join_all;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Pod, PodSchedulingGate};
use kube::{
    ResourceExt,
    api::{Patch, PatchParams},
};
use serde_json::json;
use sluice_crds::v1alpha1::{Workflow, WorkflowStatus};
use sluice_graph::{Job, Plan};
use sluice_model::messages::Work;

use super::{
    CALLS_AT_ONCE,
    observe::PodsByName,
    validate::{SETTINGS_ANNOTATION, Validated},
};
use crate::{
    Context, Error,
    error::{describe, unless_gone},
    issuer,
    pod::{self, FINALIZER, REPORT_BYTES_ANNOTATION, USES_ANNOTATION, job_pod},
};

const GATE: &str = "sluice.dev/recorded";
const GENERATION_ANNOTATION: &str = "sluice.dev/generation";

enum Launch {
    Created(Arc<Pod>),
    /// It may be taken later, as when a quota has room.
    Refused(String),
    Invalid(String),
}

pub(super) fn is_gated(pod: &Pod) -> bool {
    pod.spec.iter().flat_map(|spec| &spec.scheduling_gates).flatten().any(|gate| gate.name == GATE)
}

/// Gives each job of the plan a pod in `pods`, or marks it as refused. Tells whether any was refused.
pub(super) async fn create_gated(
    workflow: &Workflow,
    before: &WorkflowStatus,
    validated: &Validated,
    plan: &mut Plan,
    pods: &mut PodsByName,
    cx: &Context,
) -> Result<bool, Error> {
    let jobs = std::mem::take(&mut plan.start);
    // What refuses one part of a task refuses the next, so the rest are not offered.
    let mut refusals = HashMap::<&str, String>::new();
    for chunk in jobs.chunks(CALLS_AT_ONCE) {
        let launches = chunk.iter().map(|job| {
            let (cached, refusal) = (pods.get(&job.spec.key).cloned(), refusals.get(job.spec.task.as_str()).cloned());
            launch(workflow, validated, job, cached, refusal, cx)
        });
        for (job, launch) in chunk.iter().zip(try_join_all(launches).await?) {
            match launch {
                Launch::Created(pod) => drop(pods.insert(job.spec.key.clone(), pod)),
                Launch::Refused(reason) => plan.refuse(&job.spec, refusals.entry(&job.spec.task).or_insert(reason)),
                Launch::Invalid(reason) => {
                    plan.stall(&job.spec, &reason, before, Timestamp::now());
                    plan.refuse(&job.spec, refusals.entry(&job.spec.task).or_insert(reason));
                }
            }
        }
    }
    Ok(!refusals.is_empty())
}

async fn launch(
    workflow: &Workflow,
    validated: &Validated,
    job: &Job,
    cached: Option<Arc<Pod>>,
    refusal: Option<String>,
    cx: &Context,
) -> Result<Launch, Error> {
    let generation = workflow.metadata.generation.unwrap_or_default();
    let existing = match (cached, refusal) {
        (Some(pod), _) => pod,
        (None, Some(reason)) => return Ok(Launch::Refused(reason)),
        (None, None) => {
            if let Err(fault) = check_reader(job, cx) {
                return Ok(Launch::Refused(fault.to_string()));
            }
            let mut pod = match job_pod(&cx.settings, workflow, job) {
                Ok(pod) => pod,
                Err(fault) => return Ok(Launch::Invalid(fault.to_string())),
            };
            pod.annotations_mut().insert(GENERATION_ANNOTATION.into(), generation.to_string());
            let settings = validated.settings_of(&pod).map(|digest| (SETTINGS_ANNOTATION.into(), digest.clone()));
            let task = workflow.spec.tasks.iter().find(|task| task.name == job.spec.task && !task.uses.is_empty());
            let uses = task.map(|task| (USES_ANNOTATION.into(), json!(task.uses).to_string()));
            pod.annotations_mut().extend(settings.into_iter().chain(uses));
            pod.spec
                .get_or_insert_default()
                .scheduling_gates
                .get_or_insert_default()
                .push(PodSchedulingGate { name: GATE.into() });
            match cx.pods.create(pod).await {
                Ok(pod) => return Ok(Launch::Created(Arc::new(pod::slim(pod)))),
                Err(kube::Error::Api(status)) if status.is_already_exists() => {
                    Arc::new(cx.pods.api(workflow).get_opt(&job.spec.key).await?.ok_or(Error::Outdated)?)
                }
                Err(error) if pod::is_invalid(&error) => return Ok(Launch::Invalid(describe(&error))),
                Err(error) if pod::is_refusal(&error) => return Ok(Launch::Refused(describe(&error))),
                Err(error) => return Err(error.into()),
            }
        }
    };
    // It was made before a status write that failed. Edits apply to an attempt that has not started.
    let made_for = existing.annotations().get(GENERATION_ANNOTATION).and_then(|text| text.parse::<i64>().ok());
    if is_gated(&existing) && made_for.is_none_or(|made_for| made_for < generation) {
        cx.pods.delete(&existing, None).await?;
        return Err(Error::Outdated);
    }
    Ok(Launch::Created(existing))
}

fn check_reader(job: &Job, cx: &Context) -> Result<(), sluice_model::Invalid> {
    let Work::Issuer(slot) = &job.spec.work else { return Ok(()) };
    issuer::check_task_reader(slot, cx)
}

/// Lets this pod, and no later one of its name, be scheduled.
pub(super) async fn lift_gate(pod: &Pod, cx: &Context) -> Result<(), Error> {
    // Only the pod as it was admitted shows the sidecars that were put in it.
    let annotations = json!({REPORT_BYTES_ANNOTATION: pod::report_bytes(pod).map(|bytes| bytes.to_string())});
    let patch = Patch::Strategic(json!({
        "metadata": {"uid": pod.uid(), "finalizers": [FINALIZER], "annotations": annotations},
        "spec": {"schedulingGates": [{"name": GATE, "$patch": "delete"}]},
    }));
    unless_gone(cx.pods.api(pod).patch_metadata(&pod.name_any(), &PatchParams::default(), &patch).await)
}
