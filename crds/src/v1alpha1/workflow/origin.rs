//! What the maker of a Workflow tells it in its metadata: its CronWorkflow, its time, and the last run that succeeded.

use std::collections::BTreeMap;

use jiff::tz::TimeZone;
use kube::ResourceExt;
use sluice_model::{Invalid, PastRun, RunTime};

use crate::v1alpha1::{CronWorkflow, Workflow, WorkflowPhase, WorkflowStatus};

/// The tick of a CronWorkflow that a Workflow was made for.
pub const TICK_ANNOTATION: &str = "sluice.dev/scheduled-time";
/// `--at`: a time or a date that is the run's `run.time`.
pub const RUN_TIME_ANNOTATION: &str = "sluice.dev/run-time";
/// A [`PastRun`], as JSON.
pub const LAST_SUCCESS_ANNOTATION: &str = "sluice.dev/last-success";
const TIME_ZONE_ANNOTATION: &str = "sluice.dev/time-zone";

/// What is known of a run before it starts.
#[derive(Clone, Debug)]
pub struct RunOrigin {
    /// None for a run whose time is its start.
    pub time: Option<RunTime>,
    pub zone: TimeZone,
    pub last_success: Option<PastRun>,
}

impl Default for RunOrigin {
    fn default() -> Self {
        Self { time: None, zone: TimeZone::UTC, last_success: None }
    }
}

impl Workflow {
    /// The CronWorkflow that this is a run of.
    pub fn cron_name(&self) -> Option<&str> {
        self.owner_references().iter().find(|owner| owner.kind == "CronWorkflow").map(|owner| owner.name.as_str())
    }

    pub fn origin(&self) -> Result<RunOrigin, Invalid> {
        fn read<T, E: ToString>(
            workflow: &Workflow,
            name: &str,
            parse: impl FnOnce(&str) -> Result<T, E>,
        ) -> Result<Option<T>, Invalid> {
            let parsed = workflow.annotations().get(name).map(|text| parse(text)).transpose();
            parsed.map_err(|error| Invalid::new(format!("metadata.annotations.{name}"), error.to_string()))
        }
        let zone = read(self, TIME_ZONE_ANNOTATION, TimeZone::get)?.unwrap_or(TimeZone::UTC);
        let time = |name| read(self, name, |text| RunTime::parse_in(text, &zone));
        Ok(RunOrigin {
            time: time(RUN_TIME_ANNOTATION)?.or(time(TICK_ANNOTATION)?),
            last_success: read(self, LAST_SUCCESS_ANNOTATION, |text| serde_json::from_str(text))?,
            zone,
        })
    }
}

impl WorkflowStatus {
    /// The latest of this run, if it has succeeded, and the last success that it knew of.
    pub fn latest_success(&self) -> Option<PastRun> {
        let started = self.started.as_ref().map(|started| RunTime::new(started.0, &TimeZone::UTC));
        let time = self.run_time.or(started).filter(|_| self.phase == WorkflowPhase::Succeeded);
        let own = time.map(|time| PastRun { time, flow_id: self.flow_id.clone(), id: self.run_id.clone() });
        self.last_success.clone().into_iter().chain(own).max_by_key(|run| run.time)
    }
}

impl CronWorkflow {
    /// The annotations of a run that is made now, on a tick or by hand.
    pub fn run_annotations(&self, last_success: Option<&PastRun>) -> BTreeMap<String, String> {
        let zone = self.spec.time_zone.clone().map(|zone| (TIME_ZONE_ANNOTATION.to_owned(), zone));
        zone.into_iter().chain(last_success.map(last_success_annotation)).collect()
    }
}

pub fn last_success_annotation(run: &PastRun) -> (String, String) {
    (LAST_SUCCESS_ANNOTATION.to_owned(), serde_json::json!(run).to_string())
}
