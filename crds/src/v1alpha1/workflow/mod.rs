//! The spec of a Workflow: one run of a graph of tasks.

pub(super) mod origin;
pub(super) mod parts;
pub(super) mod pools;
pub(super) mod status;

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{EnvVar, ResourceRequirements};
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sluice_model::{
    Duration, Object, SpiderRedis, Storage, any_object, any_value, checks::Checks, task_input::TaskInput,
};

use crate::v1alpha1::{IssuerSpec, Pool, Receiver, WorkflowStatus};

/// One run of a graph of spiders, scripts and issuers, with a pod for each part of each task.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(group = "sluice.dev", version = "v1alpha1", kind = "Workflow", shortname = "swf", category = "sluice")]
#[kube(namespaced, status = "WorkflowStatus", derive = "PartialEq")]
#[kube(doc = "One run of a graph of spiders, scripts and issuers, with a pod for each part of each task.")]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct WorkflowSpec {
    /// Where items, logs and job records go. Default: the chart's `storage`, or `--storage` in a local run.
    #[serde(default)]
    pub storage: Option<Storage>,
    /// The image that holds your spiders, scripts and pipelets. It needs nothing of Sluice's.
    #[serde(default)]
    pub image: Option<String>,
    /// Environment variables of every job, as on a container.
    #[serde(default)]
    pub env: Vec<EnvVar>,
    /// Requests and limits of every job, as on a container.
    #[serde(default)]
    pub resources: Option<ResourceRequirements>,
    /// A partial pod template (`metadata` and `spec`), merged over every generated pod.
    #[serde(default)]
    #[schemars(schema_with = "any_object")]
    pub pod: Object,
    /// Start no more jobs until this is false again. Running jobs go on.
    #[serde(default)]
    pub suspend: bool,
    /// Names the run in every job and job record. Default: generated. Changing it starts a fresh run.
    #[serde(default)]
    pub flow_id: String,
    /// Variables for the templates.
    #[serde(default)]
    #[schemars(schema_with = "any_object")]
    pub parameters: Object,
    /// Tags that every job record inherits.
    #[serde(default)]
    pub tags: Vec<String>,
    /// The most jobs that run at once. Default: 1000.
    #[serde(default)]
    pub max_running_jobs: Option<u32>,
    /// Capacities of the semaphores that tasks require. Default: the most that any one task requires.
    #[serde(default)]
    pub semaphores: BTreeMap<String, Semaphore>,
    /// Limits that the tasks of all Workflows in the namespace share, through `uses`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub pools: BTreeMap<String, Pool>,
    /// The tasks to start at. Default: the roots, which no route names.
    #[serde(default)]
    pub start_at: Vec<String>,
    /// Run only the starting tasks and follow no route. Retries still apply.
    #[serde(default)]
    pub only_starting: bool,
    /// Tasks that never run, so their routes are never followed.
    #[serde(default)]
    pub skip: Vec<String>,
    /// Outcomes that count as failures, beside the built-in ones.
    #[serde(default)]
    pub failed_outcomes: Vec<String>,
    /// The time allowed for the whole run.
    #[serde(default)]
    pub timeout: Option<Duration>,
    /// Later runs delete the items and logs of this Workflow's, or its CronWorkflow's, jobs that ended longer ago. Default: keep them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub keep_jobs_for: Option<Duration>,
    /// The operator deletes the Workflow this many seconds after it has ended. A GitOps tool would then run it again. Default: keep it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ttl_seconds_after_finished: Option<u32>,
    /// Stop the running jobs gracefully and start no more.
    #[serde(default)]
    pub cancel: bool,
    /// A job that runs at once for each task that fails. It changes no route and no result.
    #[serde(default)]
    pub on_failure: Option<FailureHook>,
    /// Whom to tell when the run fails, stalls, warns or recovers.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notify: Vec<Receiver>,
    /// The graph. Among ready tasks, those declared first start first.
    pub tasks: Vec<Task>,
}

/// A limit that tasks share through `requires`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Semaphore {
    /// How much of it the running tasks may hold together.
    pub capacity: u32,
}

/// The job that reports a failed task.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FailureHook {
    /// A command template, which also sees `failed.task` and `failed.outcome`.
    pub command: String,
    /// The time allowed for the job, pending time included. Default: 10m.
    #[serde(default)]
    pub timeout: Option<Duration>,
}

/// One node of the graph. It has exactly one of `command`, `spider` and `issuer`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Task {
    /// Unique in the Workflow: letters, digits, `-` and `_`, and not `retry`.
    pub name: String,
    /// A Jinja template. Each non-blank line that it renders is one parallel part, split into words as a shell would and run with no shell.
    #[serde(default)]
    pub command: Option<String>,
    /// A Scrapy spider of the project in the image.
    #[serde(default)]
    pub spider: Option<Spider>,
    /// An Issuer spec that runs until its input is drained. Its input slots are the task's parts.
    #[serde(default)]
    pub issuer: Option<IssuerSpec>,
    /// For a spider or a command: a file's items, or an earlier task's, shared among the parts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub input: Option<TaskInput>,
    /// The folder in which the spider or the command runs, for a project in a subfolder. Default: the image's, or where `sluice run` was started.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub working_dir: Option<String>,
    /// Folders under the working folder, such as `.scrapy`. A job starts with what the last run that succeeded left in them. A local run leaves them alone.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub persist: Vec<String>,
    /// Replaces the Workflow's `image`.
    #[serde(default)]
    pub image: Option<String>,
    /// Added to the Workflow's `env`. A variable of the same name replaces the Workflow's.
    #[serde(default)]
    pub env: Vec<EnvVar>,
    /// Replaces the Workflow's `resources`.
    #[serde(default)]
    pub resources: Option<ResourceRequirements>,
    /// A partial pod template, merged over the Workflow's.
    #[serde(default)]
    #[schemars(schema_with = "any_object")]
    pub pod: Object,
    /// Arguments appended to the command. Each is a template, and stays one argument.
    #[serde(default)]
    pub init_args: Vec<String>,
    /// Arguments appended on a retry in place of `initArgs`, when there are any.
    #[serde(default)]
    pub retry_args: Vec<String>,
    /// How often each part may be retried. Default: 1.
    #[serde(default)]
    pub retries: Option<u32>,
    /// The wait before a part's first retry. It doubles with each retry. Default: 0s.
    #[serde(default)]
    pub retry_backoff: Duration,
    /// A delay from the moment the task is activated. Default: 0s.
    #[serde(default)]
    pub wait_time: Duration,
    /// The time allowed for each attempt, pending time included.
    #[serde(default)]
    pub timeout: Option<Duration>,
    /// Stop a job that makes no progress for this long, with the outcome `cancelled (stalled)`.
    #[serde(default)]
    pub stall_timeout: Option<Duration>,
    /// Limits that the items must meet: each job's, or an issuer task's as a whole. A miss is the outcome `check_failed`.
    #[serde(default)]
    pub checks: Option<Checks>,
    /// The most parts that run at once. Default: all.
    #[serde(default)]
    pub parallelism: Option<u32>,
    /// How many parts may fail for good before the task has failed. Default: 0.
    #[serde(default)]
    pub tolerate_failed_parts: u32,
    /// Tags of this task's job records, beside the Workflow's.
    #[serde(default)]
    pub tags: Vec<String>,
    /// The default route: the tasks that this one activates when it ends well.
    #[serde(default)]
    pub next: Vec<String>,
    /// Routes by outcome. `retry` in a route retries the part, and the key `failed` catches every failure.
    #[serde(default)]
    pub on_finish: BTreeMap<String, Vec<String>>,
    /// Tasks that must be over, or unable to run, before this one starts. It activates nothing.
    #[serde(default)]
    pub wait_for: Vec<String>,
    /// Alternative sets of semaphore amounts. The task takes the first set that is free, and each of its N parts holds 1/N.
    #[serde(default)]
    pub requires: Vec<BTreeMap<String, u32>>,
    /// How much of each of the Workflow's `pools` each running part holds.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub uses: BTreeMap<String, u32>,
}

impl Task {
    /// Its issuer, with what the task's `checks` imply. Faults are named from inside the issuer.
    pub fn checked_issuer(&self) -> Result<Option<IssuerSpec>, sluice_model::Invalid> {
        let mut issuer = self.issuer.clone();
        if let Some(issuer) = issuer.as_mut().filter(|_| self.checks.is_some()) {
            let missing = || sluice_model::Invalid::new("output", "is missing, so checks have nothing to hold back");
            issuer.output.as_mut().ok_or_else(missing)?.imply_at_end("checks")?;
        }
        Ok(issuer)
    }

    pub fn publishes_at_end(&self) -> bool {
        let pipeline = self
            .checked_issuer()
            .ok()
            .flatten()
            .map(|issuer| sluice_model::issuer::Pipeline::try_from(issuer.pipeline_spec()));
        pipeline.is_some_and(|pipeline| pipeline.is_ok_and(|pipeline| pipeline.publishes_at_end()))
    }

    /// Whether `check_failed` is a failed outcome of this task.
    pub fn is_checked(&self) -> bool {
        self.checks.is_some() || self.has_changes()
    }

    pub fn has_changes(&self) -> bool {
        self.issuer.as_ref().is_some_and(|issuer| issuer.changes.is_some())
    }
}

/// A Scrapy crawl. Its close reason is the outcome, and its items stream to storage.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Spider {
    /// The spider's name, as `scrapy crawl` takes it.
    pub name: String,
    /// Spider arguments (`-a`). Values are templates.
    #[serde(default)]
    #[schemars(schema_with = "any_object")]
    pub args: Object,
    /// Scrapy settings (`-s`). Values are templates.
    #[serde(default)]
    #[schemars(schema_with = "any_object")]
    pub settings: Object,
    /// The name that related spiders share. Default: the spider's `canonical_name` attribute, else its name.
    #[serde(default)]
    pub canonical_name: Option<String>,
    /// One job for each map of arguments, from a list or a template that renders one. Equal maps run once.
    #[serde(default)]
    #[schemars(schema_with = "any_value")]
    pub each: Option<serde_json::Value>,
    /// With `redis`: how many pods share the queue. Default: 1.
    #[serde(default)]
    pub replicas: Option<u32>,
    /// Turns on scrapy-redis's scheduler and dupefilter, with keys of this run's own.
    #[serde(default)]
    pub redis: Option<SpiderRedis>,
    /// With `input`: a JMESPath expression that gives each item's URL. These are the start requests, each with its item in `meta["input"]`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub start_url: Option<String>,
    /// With `input.perPart: 1`: the item's fields are spider arguments, which `args` overrides.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub args_from_input: bool,
}
