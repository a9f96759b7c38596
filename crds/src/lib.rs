//! Sluice's API types, and the versioned messages between a driver and a runner.

mod admission_rules;
mod conditions;
mod cron;
mod cron_schedule;
mod definitions;
mod free_form;
mod invalid;
mod issuer;
mod issuer_input;
mod issuer_output;
mod issuer_status;
mod issuer_steps;
mod issuer_validation;
mod messages;
mod outcome;
mod pod_template;
mod redis;
mod slots;
mod storage;
mod template_variables;
mod units;
mod workflow;
mod workflow_parts;
mod workflow_status;

pub use admission_rules::{MAX_RETRIES, MAX_RUNNING_JOBS, MAX_TASKS};
pub use conditions::*;
pub use cron::*;
pub use cron_schedule::*;
pub use definitions::*;
pub use free_form::*;
pub use invalid::*;
pub use issuer::*;
pub use issuer_input::*;
pub use issuer_output::*;
pub use issuer_status::*;
pub use issuer_steps::*;
pub use messages::*;
pub use outcome::*;
pub use pod_template::*;
pub use redis::*;
pub use slots::*;
pub use storage::*;
pub use template_variables::*;
pub use units::*;
pub use workflow::*;
pub use workflow_parts::*;
pub use workflow_status::*;

/// The API group of every kind.
pub const GROUP: &str = "sluice.dev";

/// A new value in this annotation reruns what failed or was blocked in a Workflow.
pub const RETRY_ANNOTATION: &str = "sluice.dev/retry";
