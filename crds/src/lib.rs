//! Sluice's Kubernetes API: the kinds `Workflow`, `CronWorkflow` and `Issuer`, their status, and the definitions that
//! the chart installs. Sections that have nothing to do with Kubernetes come from `sluice_model`.
//!
//! Start at [`v1alpha1::WorkflowSpec`].

pub mod pods;
mod resource;
pub mod v1alpha1;

pub use resource::Resource;
