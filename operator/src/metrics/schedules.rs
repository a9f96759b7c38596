//! The metrics of CronWorkflows and their tasks. They come from status, so they survive a restart and a deleted run.

use std::{collections::HashMap, sync::Arc};

use jiff::{SignedDuration, Timestamp};
use kube::ResourceExt;
use prometheus_client::{
    encoding::{EncodeLabelValue, LabelValueEncoder},
    metrics::{counter::Counter, family::Family, gauge::Gauge},
    registry::Registry,
};
use sluice_crds::v1alpha1::{CronWorkflow, CronWorkflowStatus, RecentTask, Workflow};

/// Past this many, the tasks of a namespace's younger CronWorkflows get no series.
const MAX_TASKS_IN_NAMESPACE: usize = 2000;
const LEAST_PATIENCE: SignedDuration = SignedDuration::from_hours(1);

/// A label's value. The library writes it as it is, and an owner's name in a Workflow may be any text.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Name(String);

impl EncodeLabelValue for Name {
    fn encode(&self, encoder: &mut LabelValueEncoder) -> std::fmt::Result {
        self.0.replace(|c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c), "_").encode(encoder)
    }
}

type Labels = Vec<(&'static str, Name)>;
type Gauges = Family<Labels, Gauge>;

fn labels(names: &[&str]) -> Labels {
    ["namespace", "cronworkflow", "task"].into_iter().zip(names.iter().map(|name| Name((*name).to_owned()))).collect()
}

fn set(gauges: &Gauges, labels: &Labels, value: Option<impl TryInto<i64>>) {
    if let Some(value) = value {
        gauges.get_or_create(labels).set(value.try_into().unwrap_or(i64::MAX));
    }
}

pub(super) fn register(
    registry: &mut Registry,
    mut schedules: Vec<Arc<CronWorkflow>>,
    workflows: &[Arc<Workflow>],
    now: Timestamp,
) {
    let missed = Family::<Labels, Counter>::default();
    registry.register("cronworkflow_missed_ticks", "Ticks that got no run", missed.clone());
    let mut gauges = |name: &str, help: &str| {
        let gauges = Gauges::default();
        registry.register(name, help, gauges.clone());
        gauges
    };
    let last_success = gauges("cronworkflow_last_success_timestamp_seconds", "When a run last succeeded");
    let due = gauges("cronworkflow_success_due_timestamp_seconds", "By when another should have, unless suspended");
    let last_failure = gauges("cronworkflow_last_failure_timestamp_seconds", "When a run last failed");
    let missing = gauges("cronworkflow_missing_ticks", "1 from a missed tick until a later one gets a run");
    let age = gauges("cronworkflow_run_age_seconds", "How long the oldest active run has taken");
    let usual_time = gauges("cronworkflow_usual_run_seconds", "The median time of the last runs that succeeded");
    let cannot_start = gauges("task_cannot_start", "Runs with a job that cannot start");
    let task_failure = gauges("task_last_failure_timestamp_seconds", "When the task last failed a run");
    let items = gauges("task_items", "The items of the task's last success");
    let usual_items = gauges("task_usual_items", "The median of the five successes before that");
    let handled = gauges("task_handled_items", "The items that an issuer task's last run read and created");
    let rejected = gauges("task_rejected_items", "Those of them that it set aside");

    schedules.sort_by_key(|cron| (cron.creation_timestamp(), cron.name_any()));
    let (mut tasks_shown, mut known) = (HashMap::<_, usize>::new(), HashMap::new());
    for cron in &schedules {
        let Some(status) = &cron.status else { continue };
        let (namespace, name, recent) = (cron.namespace().unwrap_or_default(), cron.name_any(), &status.recent);
        let own = labels(&[&namespace, &name]);
        missed.get_or_create(&own).inc_by(status.missed_ticks);
        set(&missing, &own, Some(status.last_missed_time > status.last_schedule_time && !cron.spec.suspend));
        set(&last_success, &own, succeeded_at(status).map(Timestamp::as_second));
        set(&due, &own, success_due(cron, status).map(Timestamp::as_second));
        set(&last_failure, &own, recent.last_failure.as_ref().map(|time| time.0.as_second()));
        set(&usual_time, &own, median(&recent.seconds));

        let shown = tasks_shown.entry(namespace.clone()).or_default();
        for task in recent.tasks.iter().take(MAX_TASKS_IN_NAMESPACE - *shown) {
            let RecentTask { name: task_name, last_failure, items: counts, .. } = task;
            let own = labels(&[&namespace, &name, task_name]);
            set(&task_failure, &own, last_failure.as_ref().map(|time| time.0.as_second()));
            set(&items, &own, counts.last().copied());
            set(&usual_items, &own, counts.split_last().and_then(|(_, earlier)| median(earlier)));
            set(&handled, &own, task.handled);
            set(&rejected, &own, task.rejected);
            *shown += 1;
        }
        known.insert((namespace, name), own);
    }

    for run in workflows {
        let Some(status) = run.status.as_ref().filter(|status| !status.phase.is_finished()) else { continue };
        let key = (run.namespace().unwrap_or_default(), run.cron_name().unwrap_or_default().to_owned());
        if let Some((own, started)) = known.get(&key).zip(status.started.as_ref()) {
            let oldest = age.get_or_create_owned(own);
            oldest.set(oldest.get().max(now.duration_since(started.0).as_secs()));
        }
        if let Some(blocked) = &status.cannot_start {
            // Workflows with no schedule come and go, so they share one series.
            let names: [&str; 3] =
                if known.contains_key(&key) { [&key.0, &key.1, &blocked.task] } else { [&key.0, "", ""] };
            cannot_start.get_or_create(&labels(&names)).inc();
        }
    }
}

/// The first release kept only the tick.
fn succeeded_at(status: &CronWorkflowStatus) -> Option<Timestamp> {
    status.recent.last_success.as_ref().map(|time| time.0).or(status.last_successful_time.as_ref().map(|time| time.0))
}

fn success_due(cron: &CronWorkflow, status: &CronWorkflowStatus) -> Option<Timestamp> {
    let since = succeeded_at(status).or(cron.creation_timestamp().map(|time| time.0)).filter(|_| !cron.spec.suspend)?;
    if let Some(patience) = cron.spec.expect_success_within {
        return since.checked_add(patience.0).ok();
    }
    let schedule = cron.spec.validate().ok()?;
    let usual = std::time::Duration::from_secs(median(&status.recent.seconds).unwrap_or(0));
    let second_run = schedule.tick_after(schedule.tick_after(since)?)?.checked_add(usual).ok()?;
    Some(second_run.max(since.checked_add(LEAST_PATIENCE).ok()?))
}

/// The lower one, as a baseline is.
fn median(values: &[u64]) -> Option<u64> {
    let mut sorted = values.to_vec();
    sorted.sort_unstable();
    sorted.get(sorted.len().checked_sub(1)? / 2).copied()
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};
    use sluice_crds::v1alpha1::WorkflowStatus;

    use super::*;

    #[test]
    fn a_schedules_figures_come_from_its_last_runs_and_no_label_names_a_run() {
        let metadata = json!({"namespace": "shop", "name": "nightly"});
        let spec = json!({"schedule": "0 3 * * *", "workflowSpec": {"tasks": []}});
        let mut cron: CronWorkflow = from_value(json!({"metadata": metadata, "spec": spec})).unwrap();
        let recent = &mut cron.status.get_or_insert_default().recent;
        for (day, phase, items) in [(1, "Succeeded", 100), (2, "Succeeded", 90), (3, "Succeeded", 4), (4, "Failed", 0)]
        {
            let time = |hour| format!("1970-01-0{day}T0{hour}:00:00.000000Z");
            let tasks = json!([{"name": "crawl", "phase": phase, "items": items}]);
            let run: WorkflowStatus =
                from_value(json!({"phase": phase, "started": time(3), "finished": time(4), "tasks": tasks})).unwrap();
            (0..2).for_each(|_| recent.add(&run));
        }
        let blocked = |owner: &str| {
            let owners = json!([{"apiVersion": "", "kind": "CronWorkflow", "name": owner, "uid": ""}]);
            let since = "1970-01-05T03:00:00.000000Z";
            let status = json!({"started": since, "cannotStart": {"task": "crawl", "since": since}});
            let metadata = json!({"namespace": "shop", "name": "run-1", "ownerReferences": owners});
            Arc::new(from_value(json!({"metadata": metadata, "spec": {"tasks": []}, "status": status})).unwrap())
        };
        let (mut registry, mut text) = (Registry::default(), String::new());
        let now = "1970-01-05T03:10:00Z".parse().unwrap();
        register(&mut registry, vec![Arc::new(cron)], &[blocked("nightly"), blocked("other\"")], now);
        prometheus_client::encoding::text::encode(&mut text, &registry).unwrap();

        let text = text.replace(r#"namespace="shop",cronworkflow="nightly""#, "");
        let hour = |day: i64, hour: i64| ((day - 1) * 24 + hour) * 3600;
        for line in [
            format!("cronworkflow_last_success_timestamp_seconds{{}} {}", hour(3, 4)),
            format!("cronworkflow_success_due_timestamp_seconds{{}} {}", hour(5, 4)),
            format!(r#"task_last_failure_timestamp_seconds{{,task="crawl"}} {}"#, hour(4, 4)),
            "cronworkflow_run_age_seconds{} 600".into(),
            "cronworkflow_usual_run_seconds{} 3600".into(),
            r#"task_items{,task="crawl"} 4"#.into(),
            r#"task_usual_items{,task="crawl"} 90"#.into(),
            r#"task_cannot_start{,task="crawl"} 1"#.into(),
            r#"task_cannot_start{namespace="shop",cronworkflow="",task=""} 1"#.into(),
        ] {
            assert!(text.lines().any(|found| found == line), "{line} is not in\n{text}");
        }
        assert!(!text.contains("run-1"));
    }
}
