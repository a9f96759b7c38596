//! Which jobs an issuer is to read. The head keeps this as text, so others can tell what the issuer still needs.

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::json;
use sluice_model::{
    issuer::{JobTarget, JobsInput},
    messages::SlotSpec,
};
use sluice_store::JobRecord;

use super::Registration;

/// Its text is a JSON array of these fields. A new field goes last, has a default, and is left out of the text while
/// it has that value, since an issuer whose text changes looks at every job again.
#[derive(Clone, Debug, Deserialize)]
pub(crate) struct JobSelection {
    target: String,
    pub since: Option<Timestamp>,
    skip_retried: bool,
    pub scope_to_flow_id: bool,
    #[serde(default)]
    skip_failed: bool,
    #[serde(default)]
    skip_failed_but_replicas: bool,
}

impl JobSelection {
    pub fn text(spec: &JobsInput) -> String {
        let mut fields =
            vec![json!(spec.target), json!(spec.since), json!(spec.skip_retried), json!(spec.scope_to_flow_id)];
        fields.extend((spec.skip_failed || spec.skip_failed_but_replicas).then_some(json!(spec.skip_failed)));
        fields.extend(spec.skip_failed_but_replicas.then_some(json!(true)));
        json!(fields).to_string()
    }

    pub fn of(spec: &JobsInput) -> Self {
        Self::parse(&Self::text(spec)).expect("a selection's own text")
    }

    pub fn parse(text: &str) -> Option<Self> {
        serde_json::from_str(text).ok()
    }

    /// Whether the job is of the spiders that are read. It may be running.
    pub fn is_target(&self, job: &JobRecord) -> bool {
        match JobTarget::parse(&self.target) {
            Some(JobTarget::Spider(name)) => job.spider == name,
            Some(JobTarget::Canonical(name)) => job.canonical_name == name,
            Some(JobTarget::Class(name)) => job
                .classes
                .iter()
                .any(|class| class.strip_suffix(name).is_some_and(|module| module.is_empty() || module.ends_with('.'))),
            None => false,
        }
    }

    /// Whether the job's items are read only once it has succeeded.
    pub fn needs_success(&self, job: &JobRecord) -> bool {
        job.checked || self.skip_failed || (self.skip_failed_but_replicas && !job.replica)
    }

    /// Whether a finished job is read, by its own run where the issuer is scoped to a flow.
    pub fn selects(&self, job: &JobRecord) -> bool {
        self.is_target(job)
            && self.since.is_none_or(|since| job.ended_at() >= since)
            && !(self.skip_retried && job.retried)
            && (job.succeeded() || !self.needs_success(job))
    }
}

impl Registration {
    pub fn of(slot: &SlotSpec) -> Self {
        let of_any_flow = slot.spec.input.jobs().filter(|jobs| !jobs.scope_to_flow_id || slot.flow_id.is_none());
        Self { keeps_jobs: of_any_flow.map(JobSelection::text) }
    }
}
