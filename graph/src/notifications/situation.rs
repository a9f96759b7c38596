//! Where an object of any kind stands, as far as notifications go.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, ObjectMeta};
use sluice_crds::v1alpha1::{
    CronWorkflow, Issuer, IssuerPhase, Notifications, Receiver, Standing, TaskPhase, TaskStatus, Workflow,
    WorkflowPhase,
};
use sluice_model::notification::TaskNote;

use crate::summary::{cut, shorten};

const MOST_TASKS: usize = 20;
const MAX_MESSAGE_BYTES: usize = 1024;

#[derive(Clone, Debug)]
pub struct Situation {
    pub kind: &'static str,
    pub namespace: String,
    pub name: String,
    pub uid: String,
    pub flow_id: Option<String>,
    pub state: State,
    /// Of a CronWorkflow's `Ready` condition.
    pub reason: String,
    /// Why it failed or is stalled.
    pub message: String,
    /// The first of its warnings.
    pub warning: Option<String>,
    pub tasks: Vec<TaskNote>,
    /// The status is that of an earlier spec.
    pub is_behind: bool,
}

/// Each time says since when.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    /// Starting or suspended, which does not show whether a stall has been mended.
    Idle,
    Working,
    Stalled(Timestamp),
    Succeeded(Timestamp),
    Failed(Timestamp),
    Cancelled(Timestamp),
}

/// A Workflow, a CronWorkflow or an Issuer.
pub trait Notifying {
    fn receivers(&self) -> &[Receiver];
    fn notifications(&self) -> Option<&Notifications>;
    /// None until it has a status.
    fn situation(&self) -> Option<Situation>;
}

impl Situation {
    pub fn new(kind: &'static str, metadata: &ObjectMeta, state: State, message: &str) -> Self {
        Self {
            kind,
            namespace: metadata.namespace.clone().unwrap_or_default(),
            name: metadata.name.clone().unwrap_or_default(),
            uid: metadata.uid.clone().unwrap_or_default(),
            flow_id: None,
            state,
            reason: String::new(),
            message: cut(message, MAX_MESSAGE_BYTES),
            warning: None,
            tasks: Vec::new(),
            is_behind: false,
        }
    }
}

fn condition<'a>(conditions: &'a [Condition], kind: &str) -> Option<&'a Condition> {
    conditions.iter().find(|condition| condition.type_ == kind)
}

fn since(conditions: &[Condition], kind: &str, state: fn(Timestamp) -> State) -> State {
    condition(conditions, kind).map_or(State::Idle, |condition| state(condition.last_transition_time.0))
}

fn task_note(task: &TaskStatus) -> Option<TaskNote> {
    let message = match task.phase {
        TaskPhase::Failed => task.message.clone().unwrap_or_default(),
        _ if task.warnings.is_empty() => return None,
        _ => shorten(&task.warnings.join("; ")),
    };
    let outcome = task.outcome.as_ref().map_or("", |outcome| outcome.as_str()).to_owned();
    Some(TaskNote { name: task.name.clone(), outcome, message })
}

impl Notifying for Workflow {
    fn receivers(&self) -> &[Receiver] {
        &self.spec.notify
    }

    fn notifications(&self) -> Option<&Notifications> {
        self.status.as_ref()?.notifications.as_ref()
    }

    fn situation(&self) -> Option<Situation> {
        let status = self.status.as_ref()?;
        let ended = |state: fn(Timestamp) -> State| status.finished.as_ref().map_or(State::Idle, |time| state(time.0));
        let state = match status.phase {
            WorkflowPhase::Pending | WorkflowPhase::Suspended => State::Idle,
            WorkflowPhase::Running if status.stopped.is_some() => State::Idle,
            WorkflowPhase::Running => State::Working,
            WorkflowPhase::Stalled => since(&status.conditions, "Stalled", State::Stalled),
            WorkflowPhase::Succeeded => ended(State::Succeeded),
            WorkflowPhase::Failed => ended(State::Failed),
            WorkflowPhase::Cancelled => ended(State::Cancelled),
        };
        let (failed, others): (Vec<_>, Vec<_>) = status.tasks.iter().partition(|task| task.phase == TaskPhase::Failed);
        let warning = |task: &TaskStatus| Some(format!("task {:?}: {}", task.name, task.warnings.first()?));
        Some(Situation {
            flow_id: Some(status.flow_id.clone()).filter(|id| !id.is_empty()),
            warning: status.tasks.iter().find_map(warning),
            tasks: failed.into_iter().chain(others).filter_map(task_note).take(MOST_TASKS).collect(),
            is_behind: Some(status.observed_generation) < self.metadata.generation,
            ..Situation::new("Workflow", &self.metadata, state, &status.message)
        })
    }
}

impl Notifying for CronWorkflow {
    fn receivers(&self) -> &[Receiver] {
        &self.spec.workflow_spec.notify
    }

    fn notifications(&self) -> Option<&Notifications> {
        self.status.as_ref()?.notifications.as_ref()
    }

    fn situation(&self) -> Option<Situation> {
        let conditions = &self.status.as_ref()?.conditions;
        let ready = condition(conditions, "Ready")?;
        let state = match Standing::of(conditions) {
            Standing::Stalled => since(conditions, "Stalled", State::Stalled),
            Standing::Ready if ready.reason != "Suspended" => State::Working,
            _ => State::Idle,
        };
        Some(Situation {
            reason: ready.reason.clone(),
            ..Situation::new("CronWorkflow", &self.metadata, state, &ready.message)
        })
    }
}

impl Notifying for Issuer {
    fn receivers(&self) -> &[Receiver] {
        &self.spec.notify
    }

    fn notifications(&self) -> Option<&Notifications> {
        self.status.as_ref()?.notifications.as_ref()
    }

    fn situation(&self) -> Option<Situation> {
        let status = self.status.as_ref()?;
        let state = match status.phase {
            IssuerPhase::Pending | IssuerPhase::Suspended => State::Idle,
            IssuerPhase::Running if status.slots.iter().any(|slot| slot.waiting.is_some()) => State::Idle,
            IssuerPhase::Running => State::Working,
            IssuerPhase::Stalled => since(&status.conditions, "Stalled", State::Stalled),
            IssuerPhase::Succeeded => since(&status.conditions, "Succeeded", State::Succeeded),
        };
        let message = condition(&status.conditions, "Ready").map_or("", |ready| &ready.message);
        Some(Situation {
            is_behind: Some(status.observed_generation) < self.metadata.generation,
            ..Situation::new("Issuer", &self.metadata, state, message)
        })
    }
}
