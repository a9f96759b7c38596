//! A stored object of any of the three kinds, and what they have in common.

use std::{fmt, sync::LazyLock};

use anyhow::bail;
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, ObjectMeta};
use serde::Deserialize;
use serde_json::Value;
use sluice_crds::{
    Resource,
    v1alpha1::{Issuer, Standing, Workflow, WorkflowStatus},
};
use sluice_model::Storage;
use sluice_terminal::Usage;

use crate::{Kind, Phase};

#[derive(Debug)]
pub struct Object {
    pub kind: Kind,
    pub metadata: ObjectMeta,
    /// As it is stored, for `-o json`.
    pub stored: Value,
    /// Of a local run's object that has not ended: when that run was last heard of, if it is no longer there.
    pub left_at: Option<Timestamp>,
    /// One object that cannot be decoded must not hide the others, so it is kept with the reason.
    resource: Result<Resource, String>,
}

/// The status of a Workflow that may not have one yet.
pub fn status_of(workflow: &Workflow) -> &WorkflowStatus {
    static NONE: LazyLock<WorkflowStatus> = LazyLock::new(WorkflowStatus::default);
    workflow.status.as_ref().unwrap_or(&NONE)
}

impl Object {
    pub fn decode(kind: Kind, mut stored: Value) -> Self {
        if let Some(metadata) = stored.get_mut("metadata").and_then(Value::as_object_mut) {
            metadata.shift_remove("managedFields");
        }
        let resource = match kind {
            Kind::Workflow => serde_path_to_error::deserialize(&stored).map(Resource::Workflow),
            Kind::CronWorkflow => serde_path_to_error::deserialize(&stored).map(Resource::CronWorkflow),
            Kind::Issuer => serde_path_to_error::deserialize(&stored).map(Resource::Issuer),
        };
        let metadata = ObjectMeta::deserialize(&stored["metadata"]).unwrap_or_default();
        Self { kind, metadata, stored, left_at: None, resource: resource.map_err(|error| error.to_string()) }
    }

    pub fn name(&self) -> &str {
        self.metadata.name.as_deref().unwrap_or_default()
    }

    pub fn namespace(&self) -> &str {
        self.metadata.namespace.as_deref().unwrap_or("default")
    }

    pub fn created(&self) -> Option<Timestamp> {
        self.metadata.creation_timestamp.as_ref().map(|time| time.0)
    }

    pub fn resource(&self) -> anyhow::Result<&Resource> {
        match &self.resource {
            Ok(resource) => Ok(resource),
            Err(reason) => bail!("{self} cannot be read: {reason}; correct it, or use a sluice as new as the operator"),
        }
    }

    pub fn workflow(&self) -> anyhow::Result<&Workflow> {
        match self.resource()? {
            Resource::Workflow(workflow) => Ok(workflow),
            _ => Err(Usage(format!("{self} is not a Workflow; name one as swf/NAME")).into()),
        }
    }

    pub fn issuer(&self) -> Option<&Issuer> {
        match &self.resource {
            Ok(Resource::Issuer(issuer)) => Some(issuer),
            _ => None,
        }
    }

    /// A part of the status. It is read on its own, since the status is the operator's and is sound whatever the spec.
    pub fn status<'a, T: Deserialize<'a> + Default>(&'a self, field: &str) -> T {
        T::deserialize(&self.stored["status"][field]).unwrap_or_default()
    }

    /// A CronWorkflow has no phase of its own, so its conditions give one.
    pub fn phase(&self) -> Phase {
        if self.kind != Kind::CronWorkflow {
            return match self.status("phase") {
                Phase::Pending | Phase::Running if self.left_at.is_some() => Phase::Stopped,
                phase => phase,
            };
        }
        match Standing::of(&self.status::<Vec<Condition>>("conditions")) {
            Standing::Stalled => Phase::Stalled,
            _ if self.stored["spec"]["suspend"] == true => Phase::Suspended,
            Standing::Ready => Phase::Scheduled,
            _ => Phase::Pending,
        }
    }

    /// The state in a line.
    pub fn message(&self) -> String {
        match (self.phase(), self.kind) {
            (Phase::Stopped, Kind::Workflow) => return "its local run was killed; go on with sluice retry".into(),
            (Phase::Stopped, _) => return "its local run was stopped; run it again to go on".into(),
            _ => {}
        }
        let conditions: Vec<Condition> = self.status("conditions");
        let ready = conditions.into_iter().find(|condition| condition.type_ == "Ready");
        match (self.status::<Option<String>>("message"), ready, &self.resource) {
            (Some(message), ..) => message,
            (_, Some(ready), _) => ready.message,
            (.., Err(reason)) => reason.clone(),
            _ => "no operator has seen it yet".into(),
        }
    }

    /// The result may be that of an earlier spec.
    pub fn has_result(&self) -> bool {
        matches!(self.phase(), Phase::Succeeded | Phase::Failed | Phase::Cancelled)
    }

    pub fn has_ended(&self) -> bool {
        (self.has_result() && self.is_current()) || self.left_at.is_some()
    }

    /// When its clock stopped.
    pub fn ended(&self) -> Option<Timestamp> {
        self.status::<Option<_>>("finished").or(self.left_at)
    }

    /// Whether the status is not that of an earlier spec, or from before a retry that is due.
    pub fn is_current(&self) -> bool {
        let retry = self.stored["metadata"]["annotations"][sluice_crds::v1alpha1::RETRY_ANNOTATION].as_str();
        self.status::<i64>("observedGeneration") >= self.metadata.generation.unwrap_or_default()
            && (retry.is_none() || retry == self.status("lastRetry") || self.stored["spec"]["cancel"] == true)
    }

    /// The spec's storage, or else the default that the operator gave it.
    pub fn storage(&self) -> Option<Storage> {
        let spec = &self.stored["spec"];
        let spec = if self.kind == Kind::CronWorkflow { &spec["workflowSpec"] } else { spec };
        Storage::deserialize(&spec["storage"]).ok().or_else(|| self.status("storage"))
    }
}

impl fmt::Display for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.kind.short(), self.name())
    }
}
