//! Whose slot it is, over all its runs.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::messages::SlotSpec;

/// An Issuer, or a task of a Workflow or CronWorkflow. Rejects keep it, so this is a stored format.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Owner {
    pub namespace: String,
    /// The Issuer's or the CronWorkflow's name, else the Workflow's.
    pub name: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub task: Option<String>,
}

impl SlotSpec {
    pub fn owner(&self) -> Owner {
        let task = self.flow_id.as_ref().map(|_| self.name.clone());
        // A message of the first release names the Workflow only in the default state name.
        let in_state_name = || self.state_name.strip_suffix(&format!(".{}", self.name)).unwrap_or(&self.state_name);
        let name = match (&task, &self.run_context) {
            (None, _) => &self.name,
            (Some(_), Some(run)) => run.owner(),
            (Some(_), None) => in_state_name(),
        };
        Owner { namespace: self.namespace.clone(), name: name.to_owned(), task }
    }
}

impl fmt::Display for Owner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.task {
            Some(task) => write!(f, "the task {task:?} of {}/{}", self.namespace, self.name),
            None => write!(f, "the Issuer {}/{}", self.namespace, self.name),
        }
    }
}
