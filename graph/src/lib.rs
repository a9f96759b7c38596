//! The Workflow scheduler and its templates. It does no I/O and reads no clock, and all that it remembers is the
//! Workflow's status, so a driver may be restarted at any moment.
//!
//! A driver validates a Workflow once for each version of its spec, and then loops:
//!
//! 1. `let plan = graph.step(&status, &events, now)`, starting from `WorkflowStatus::default()`.
//! 2. Store `plan.status`, start the jobs in `plan.start`, and stop those in `plan.stop`.
//! 3. Unless `plan.status.phase.is_finished()`, wait for a job to end or for `plan.wake_at`.
//!
//! Everything else is an edit of the Workflow, followed by a new [`Graph::validate`]: `spec.cancel` stops the run
//! gracefully, and a new value in [`sluice_crds::v1alpha1::RETRY_ANNOTATION`] asks for a [`Retry`].
//! A driver that takes over a status whose jobs are gone sends [`Change::Lost`] for each of [`running_keys`].

mod attempts;
mod changes;
mod endings;
mod filters;
mod graph;
mod jinja;
mod job;
mod job_rules;
mod keys;
mod late_templates;
mod marks;
mod methods;
mod node;
pub mod notifications;
mod plan;
mod pools;
mod rendered;
mod retry;
mod routes;
mod rules;
mod run;
mod run_context;
mod semaphores;
mod starts;
mod step;
mod summary;
mod tags;
mod template;
mod topology;
mod warnings;

pub use endings::{followed_route, is_failure};
pub use graph::{Graph, Surroundings};
pub use keys::{job_key, running_keys};
pub use plan::{Change, Event, Job, Plan};
pub use pools::{OtherClaims, PoolClaims};
pub use retry::Retry;
pub use warnings::{issuer_warnings, workflow_warnings};
