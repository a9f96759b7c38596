//! The spec of an Issuer: read items, transform and deduplicate them, and write batches.

use k8s_openapi::api::core::v1::{EnvVar, ResourceRequirements};
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{ByteSize, Input, IssuerStatus, Object, Output, SecretKeyRef, SeedsRedis, Step, Storage, any_object};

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
    /// What to read.
    pub input: Input,
    /// A JMESPath expression. Each element of its result is an item, and a record with no match gives none.
    #[serde(default)]
    pub explode_input_items: Option<String>,
    /// What is done to each item, in order, before its id is taken.
    #[serde(default)]
    pub steps: Vec<Step>,
    /// A JMESPath expression for an item's id. Default: `id`.
    #[serde(default)]
    pub item_id: Option<String>,
    /// Which ids count as duplicates.
    #[serde(default)]
    pub dedupe: Dedupe,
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

/// The variable that stands in for `dedupe.loadDeliveredIdsDays`, as in shub-workflow.
pub const DAYS_VARIABLE: &str = "LOAD_DELIVERED_IDS_DAYS";

impl IssuerSpec {
    pub fn item_id(&self) -> &str {
        self.item_id.as_deref().unwrap_or("id")
    }

    pub fn max_memory(&self) -> u64 {
        self.max_memory.map_or(256 << 20, |size| size.0)
    }

    /// Every Secret value that a pod of this issuer needs, each under its [`SecretKeyRef::variable`].
    pub fn secret_keys(&self) -> impl Iterator<Item = &SecretKeyRef> {
        let input = self.input.redis.iter().filter_map(|redis| redis.url_secret_ref.as_ref());
        let seeds = self.seeds.iter().filter_map(|seeds| seeds.redis.url_secret_ref.as_ref());
        let pipelets = self.steps.iter().filter_map(|step| step.pipelet.as_ref()).flat_map(|p| p.secrets.values());
        input.chain(seeds).chain(pipelets)
    }
}

/// The first item with an id wins. Each input slot dedupes on its own.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Dedupe {
    /// With false every item is kept. Default: true.
    pub enabled: bool,
    /// An id is a duplicate for this many days from when it was issued, rounded up to a whole UTC day, across restarts. Without it memory is bounded and a restart may forget. Also read from `LOAD_DELIVERED_IDS_DAYS` in `env`.
    pub load_delivered_ids_days: Option<u32>,
    /// Folders of earlier output whose ids count as issued at the time in each file's name.
    pub also_load: Vec<AlsoLoad>,
}

impl Default for Dedupe {
    fn default() -> Self {
        Self { enabled: true, load_delivered_ids_days: None, also_load: Vec::new() }
    }
}

/// Batch files whose ids are duplicates.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct AlsoLoad {
    /// The folder, relative to `storage.url`.
    pub folder: String,
    /// Read only names that start with this.
    #[serde(default)]
    pub prefix: String,
    /// Read only files whose base name this regular expression finds a match in.
    #[serde(default)]
    pub name_regex: Option<String>,
    /// Fields that hold the id; the first that an item has is used. Default: `[id]`.
    #[serde(default)]
    pub id_fields: Vec<String>,
}

/// URLs that are sent back to a crawl.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Seeds {
    /// A JMESPath expression that gives URLs, or objects with `url`, `meta`, `method` and form fields.
    pub select: String,
    /// Where the seeds are pushed, at least once each.
    pub redis: SeedsRedis,
    /// Send a seed to a key once, remembered as ids are, so that pages which link to each other end. Default: true.
    #[serde(default)]
    pub dedupe: Option<bool>,
}

/// What could not be issued is kept, with its reason.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Rejects {
    /// The folder, relative to `storage.url`. Default: `rejected/NAME`.
    pub folder: Option<String>,
    /// When this many well-formed items in a row lack an id or fail in a step, the issuer stalls and the inputs stay. Default: 100.
    pub stop_after: u32,
}

impl Default for Rejects {
    fn default() -> Self {
        Self { folder: None, stop_after: 100 }
    }
}
