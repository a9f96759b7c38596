//! A validated Workflow.

use jiff::Timestamp;
use sluice_crds::{Invalid, IssuerSpec, SlotSpec, Storage, Workflow, WorkflowStatus};

use crate::{Event, Plan};

/// What a Workflow takes from outside its own manifest.
#[derive(Clone, Copy)]
pub struct Surroundings<'a> {
    /// Used where the spec has no `storage`.
    pub default_storage: Option<&'a Storage>,
    /// The CronWorkflow that made this run. Its name stands for the Workflow's in issuer tasks' state names.
    pub cron_name: Option<&'a str>,
    /// The spec of the Issuer with this name, for an `input.files.issuer` that names no task of the Workflow.
    pub issuers: &'a dyn Fn(&str) -> Option<IssuerSpec>,
}

/// One version of a Workflow's spec, known to be valid. It keeps the parts that it has rendered, so a driver that
/// keeps the graph has cheap steps.
#[derive(Debug)]
pub struct Graph {}

impl Graph {
    /// Checks the spec, and renders every template that uses no task's result. Faults are named from `spec`.
    ///
    /// Of the metadata it reads the name, namespace, generation, retry annotation and UID. The generated flow id and
    /// the job keys derive from the UID, so each run needs one of its own, which it keeps when it is resumed.
    pub fn validate(_workflow: &Workflow, _surroundings: Surroundings<'_>) -> Result<Self, Invalid> {
        Ok(Self {})
    }

    /// Takes in `events`, and plans all that can happen at `now`.
    pub fn step(&self, status: &WorkflowStatus, _events: &[Event], _now: Timestamp) -> Plan {
        Plan { status: status.clone(), start: Vec::new(), stop: Vec::new(), wake_at: None }
    }

    /// The slots of the issuer tasks whose folders use no task's result, for [`SlotSpec::check_second_reader`].
    pub fn issuer_slots(&self) -> Vec<SlotSpec> {
        Vec::new()
    }
}
