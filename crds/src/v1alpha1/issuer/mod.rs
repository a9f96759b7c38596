//! The spec of an Issuer: read items, transform and deduplicate them, and write batches.

pub(super) mod status;

use k8s_openapi::api::core::v1::{EnvVar, ResourceRequirements};
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sluice_model::{
    ByteSize, Invalid, Object, Storage, any_object,
    issuer::{
        Changes, Dedupe, InputSpec, IssuerRun, Output, Pipeline, PipelineSpec, Rejects, Seeds, StepSpec, Variable,
    },
    messages::SlotSpec,
};

use super::{IssuerStatus, Receiver, validate_container, validate_pod};

/// Reads finished jobs, batch files or a Redis list, and writes each item exactly once to batches.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(group = "sluice.dev", version = "v1alpha1", kind = "Issuer", shortname = "sis", category = "sluice")]
#[kube(namespaced, status = "IssuerStatus", derive = "PartialEq")]
#[kube(doc = "Reads finished jobs, batch files or a Redis list, and writes each item exactly once to batches.")]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct IssuerSpec {
    /// Where inputs, batches and state are. Default: the chart's `storage`, or `--storage` in a local run.
    #[serde(default)]
    pub storage: Option<Storage>,
    /// The image that holds your pipelets. Default: Sluice's own, which is enough without pipelets.
    #[serde(default)]
    pub image: Option<String>,
    /// Environment variables of each pod, as on a container.
    #[serde(default)]
    pub env: Vec<EnvVar>,
    /// Requests and limits of each pod, as on a container. The number of threads follows the CPU limit.
    #[serde(default)]
    pub resources: Option<ResourceRequirements>,
    /// A partial pod template (`metadata` and `spec`), merged over each generated pod.
    #[serde(default)]
    #[schemars(schema_with = "any_object")]
    pub pod: Object,
    /// Stop the pods gracefully until this is false again. Partial batches are kept.
    #[serde(default)]
    pub suspend: bool,
    /// Whom to tell when the Issuer stalls or recovers. An issuer task has its Workflow's.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notify: Vec<Receiver>,
    /// What to read.
    pub input: InputSpec,
    /// A JMESPath expression. Each element of its result is an item, and a record with no match gives none.
    #[serde(default)]
    pub explode_input_items: Option<String>,
    /// What is done to each item, in order, before its id is taken.
    #[serde(default)]
    pub steps: Vec<StepSpec>,
    /// A JMESPath expression for an item's id. Default: `id`.
    #[serde(default)]
    pub item_id: Option<String>,
    /// Which ids count as duplicates.
    #[serde(default)]
    pub dedupe: Dedupe,
    /// In an issuer task: issue what is new, changed and gone since the earlier runs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub changes: Option<Changes>,
    /// Names the stored state: consumed inputs, partial batches and ids. Default: the Issuer's name; in a Workflow, the (Cron)Workflow's and the task's.
    #[serde(default)]
    pub state_name: Option<String>,
    /// Where and how batches are written. It may be left out where there are `seeds`.
    #[serde(default)]
    pub output: Option<Output>,
    /// Side outputs to a crawl frontier, taken from each record before it is exploded.
    #[serde(default)]
    pub seeds: Vec<Seeds>,
    /// Where bad lines, items and files are set aside.
    #[serde(default)]
    pub rejects: Rejects,
    /// Flush and end when the input is drained. Always true for an issuer task.
    #[serde(default)]
    pub close_on_no_inputs: bool,
    /// Memory for open batches and merges. Beyond it they spill to disk. Default: 256Mi.
    #[serde(default)]
    pub max_memory: Option<ByteSize>,
}

impl IssuerSpec {
    /// The spec without the fields that only shape its pods.
    pub fn pipeline_spec(&self) -> PipelineSpec {
        let spec = self.clone();
        let plain = |variable: EnvVar| Some(Variable { name: variable.name, value: variable.value? });
        PipelineSpec {
            storage: spec.storage,
            env: spec.env.into_iter().filter_map(plain).collect(),
            input: spec.input,
            explode_input_items: spec.explode_input_items,
            steps: spec.steps,
            item_id: spec.item_id,
            dedupe: spec.dedupe,
            changes: spec.changes,
            state_name: spec.state_name,
            output: spec.output,
            seeds: spec.seeds,
            rejects: spec.rejects,
            close_on_no_inputs: spec.close_on_no_inputs,
            max_memory: spec.max_memory,
        }
    }

    /// Checks all that the spec alone can tell. Faults are named from inside the spec, as `input.files`.
    pub fn validate(&self) -> Result<Pipeline, Invalid> {
        self.validate_pod_fields()?;
        self.pipeline_spec().validate()
    }

    /// The name in `input.files.issuer`.
    pub fn upstream(&self) -> Option<&str> {
        self.input.upstream()
    }

    /// As [`PipelineSpec::slots`].
    pub fn slots(&self, run: &IssuerRun, upstream: Option<&Self>) -> Result<Vec<SlotSpec>, Invalid> {
        self.validate_pod_fields()?;
        self.pipeline_spec().slots(run, upstream.map(Self::pipeline_spec).as_ref())
    }

    fn validate_pod_fields(&self) -> Result<(), Invalid> {
        validate_container(&self.env, self.resources.as_ref())?;
        Receiver::validate_all(&self.notify)?;
        validate_pod(&self.pod)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_container_that_the_api_server_would_refuse_is_refused() {
        for (mut spec, field) in [
            (json!({"env": [{"name": "DAYS=3"}]}), "env[0].name"),
            (json!({"resources": {"limits": {"memory": "512MB"}}}), "resources.limits.memory"),
        ] {
            (spec["input"], spec["output"]) = (json!({"files": {"folder": "in"}}), json!({"folder": "out"}));
            assert_eq!(serde_json::from_value::<IssuerSpec>(spec).unwrap().validate().unwrap_err().field, field);
        }
    }
}
