//! An object of any of the three kinds.

use crate::v1alpha1::{CronWorkflow, Issuer, Workflow};

#[derive(Clone, Debug)]
pub enum Resource {
    Workflow(Box<Workflow>),
    CronWorkflow(Box<CronWorkflow>),
    Issuer(Box<Issuer>),
}
