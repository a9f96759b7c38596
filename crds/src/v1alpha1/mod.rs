//! `sluice.dev/v1alpha1`. It is released: a field may be added, and none may change its meaning.

mod admission_rules;
mod conditions;
mod cron;
mod definitions;
mod issuer;
mod notify;
mod pod_template;
mod workflow;

pub use admission_rules::{MAX_RETRIES, MAX_RUNNING_JOBS, MAX_TASKS};
pub use conditions::Standing;
pub use cron::{
    ConcurrencyPolicy, CronWorkflow, CronWorkflowSpec, CronWorkflowStatus,
    recent_runs::{RecentRuns, RecentTask},
    schedule::Schedule,
};
pub use definitions::definitions;
pub use issuer::{
    Issuer, IssuerSpec,
    status::{IssuerActivity, IssuerPhase, IssuerStatus},
};
pub use notify::{Delivery, DeliveryState, Ending, NotedEvent, Notifications, Receiver};
pub use pod_template::{validate_container, validate_pod};
pub use workflow::{
    FailureHook, Semaphore, Spider, Task, Workflow, WorkflowSpec,
    origin::{LAST_SUCCESS_ANNOTATION, RUN_TIME_ANNOTATION, RunOrigin, TICK_ANNOTATION, last_success_annotation},
    parts::{MAX_PARTS, Parts},
    pools::{Pool, PoolClaim},
    status::{
        Attempt, CannotStart, FailedChecks, History, PartResult, Queued, StoppedAttempts, TaskPhase, TaskStatus,
        WorkflowPhase, WorkflowStatus,
    },
};

/// The API group of every kind.
pub const GROUP: &str = "sluice.dev";

/// A new value in this annotation reruns what failed or was blocked in a Workflow.
pub const RETRY_ANNOTATION: &str = "sluice.dev/retry";
