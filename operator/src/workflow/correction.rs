//! Lets a run whose job cannot start take corrected pod settings from its CronWorkflow.
//!
//! The operator writes no spec, and deleting the run would lose what its earlier tasks did. So status notes that the run
//! follows its CronWorkflow, and from then on its pods are built from the two specs together.

use std::sync::Arc;

use kube::ResourceExt;
use serde_json::{Value, json};
use sluice_crds::v1alpha1::{CronWorkflow, Workflow, WorkflowSpec};

use crate::{Context, pod::digest};

/// On a CronWorkflow's run: stands for the spec that it was made with.
pub(crate) const SPEC_DIGEST_ANNOTATION: &str = "sluice.dev/spec-digest";

/// The fields that decide whether a pod can start.
const POD_SETTINGS: [&str; 7] = ["image", "env", "resources", "pod", "secretRef", "urlSecretRef", "secrets"];
/// The fields under which there are more of those.
const PARENTS: [&str; 10] =
    ["storage", "tasks", "spider", "redis", "issuer", "input", "output", "seeds", "steps", "pipelet"];

pub(crate) fn spec_digest(spec: &WorkflowSpec) -> String {
    digest(&json!(WorkflowSpec { suspend: false, cancel: false, ..spec.clone() }).to_string())
}

/// `run` as its pods are to be built, and the generation of its CronWorkflow if it follows that.
pub(super) fn in_force(run: Arc<Workflow>, cx: &Context) -> (Arc<Workflow>, Option<i64>) {
    let follows = run.status.as_ref().is_some_and(|status| status.follows_schedule || status.is_held_up());
    let cron = follows.then(|| source(&run, cx)).flatten();
    match cron.and_then(|cron| Some((corrected(&run, &cron)?, cron.metadata.generation))) {
        Some((corrected, generation)) => (Arc::new(corrected), generation),
        None => (run, None),
    }
}

/// The CronWorkflow that made `run`, unless someone has edited the run itself since.
fn source(run: &Workflow, cx: &Context) -> Option<Arc<CronWorkflow>> {
    let owner = run.owner_references().iter().find(|owner| owner.kind == "CronWorkflow")?;
    let cron = cx.cron_workflows.stored(&run.namespace()?, &owner.name)?.decoded()?;
    let is_as_made = run.metadata.generation == Some(1)
        || run.annotations().get(SPEC_DIGEST_ANNOTATION).is_some_and(|made| *made == spec_digest(&run.spec));
    (is_as_made && cron.metadata.uid.as_ref() == Some(&owner.uid)).then_some(cron)
}

/// `run` with the pod settings that `cron` has now, if those are other than its own.
fn corrected(run: &Workflow, cron: &CronWorkflow) -> Option<Workflow> {
    let mut spec = json!(run.spec);
    take_pod_settings(&mut spec, &json!(cron.spec.workflow_spec));
    let spec = serde_json::from_value(spec).ok().filter(|spec| *spec != run.spec)?;
    Some(Workflow { spec, ..run.clone() })
}

fn take_pod_settings(own: &mut Value, source: &Value) {
    match (own, source) {
        (Value::Object(own), Value::Object(source)) => {
            for field in POD_SETTINGS {
                match source.get(field) {
                    Some(value) => own.insert(field.to_owned(), value.clone()),
                    None => own.remove(field),
                };
            }
            for field in PARENTS {
                if let Some((own, source)) = own.get_mut(field).zip(source.get(field)) {
                    take_pod_settings(own, source);
                }
            }
        }
        (Value::Array(own), Value::Array(source)) => {
            for (index, element) in own.iter_mut().enumerate() {
                let counterpart = match element.get("name") {
                    Some(name) => source.iter().find(|other| other["name"] == *name),
                    None => source.get(index),
                };
                counterpart.into_iter().for_each(|counterpart| take_pod_settings(element, counterpart));
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_shapes_a_pod_is_taken_and_tasks_go_by_name() {
        let spec = |version: u32, tasks: Value| {
            let storage = json!({"url": "s3://b", "secretRef": {"name": format!("s{version}")}});
            json!({"image": format!("shop:{version}"), "parameters": {"image": version}, "storage": storage, "tasks": tasks})
        };
        let mut own =
            spec(1, json!([{"name": "a", "command": "old", "image": "wrong"}, {"name": "gone", "image": "x"}]));
        take_pod_settings(&mut own, &spec(2, json!([{"name": "new", "image": "y"}, {"name": "a", "command": "new"}])));
        let mut expected = spec(2, json!([{"name": "a", "command": "old"}, {"name": "gone", "image": "x"}]));
        expected["parameters"]["image"] = json!(1);
        assert_eq!(own, expected);
    }
}
