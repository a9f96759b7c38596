//! The pods of jobs and slots: how they are built, created, cached and read.

mod build;
#[cfg(test)]
mod build_tests;
mod cache;
mod defaults;
mod merge;
mod orphans;
mod runner_source;
mod secrets;
mod security;
mod state;

pub(crate) use build::REPORT_BYTES_ANNOTATION;
pub use build::{job_pod, slot_pod};
pub use cache::Pods;
pub(crate) use cache::sender_uid;
pub(crate) use cache::{follow, is_invalid, is_refusal, slim};
pub(crate) use defaults::with_defaults;
pub(crate) use orphans::release_orphans;
pub(crate) use runner_source::OWN_PROGRAM;
pub(crate) use security::own_container;
pub use sluice_crds::pods::*;
pub use state::*;
