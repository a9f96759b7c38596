//! Reads the scheduler's events from the pods of the running attempts.

use std::{collections::BTreeMap, sync::Arc};

use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::{ContainerStateTerminated, Pod};
use kube::ResourceExt;
use sluice_crds::v1alpha1::{Workflow, WorkflowStatus};
use sluice_graph::{Change, Event, running_keys};
use sluice_model::{Outcome, messages::Report};

use super::{CALLS_AT_ONCE, validate::Validated};
use crate::{
    Context, Error,
    pod::{abandoned_at, disruption, has_ended, obstacle, report_bytes, stuck_at, termination},
};

pub(super) type PodsByName = BTreeMap<String, Arc<Pod>>;

pub(super) struct Observed {
    pub events: Vec<Event>,
    /// When a deleted pod whose node says nothing counts as lost, or one that is not set up as stuck.
    pub look_again: Option<Timestamp>,
    /// The pods that cannot start, and whose settings have been edited since they were made. They are to be stopped, so
    /// their attempts are lost and start again with no retry spent.
    pub outdated: Vec<String>,
    /// The first pod that was taken away.
    pub loss: Option<Loss>,
}

pub(super) enum Loss {
    Replaced(String),
    Disrupted(String),
}

/// Adds to `pods` those that the cache does not have yet.
pub(super) async fn observe(
    workflow: &Workflow,
    status: &WorkflowStatus,
    validated: &Validated,
    pods: &mut PodsByName,
    cx: &Context,
) -> Result<Observed, Error> {
    let name = workflow.name_any();
    let keys: Vec<_> = running_keys(&name, status).collect();

    let api = cx.pods.api(workflow);
    let fetches: Vec<_> = keys.iter().filter(|key| !pods.contains_key(*key)).map(|key| api.get_opt(key)).collect();
    let fetched: Vec<_> = stream::iter(fetches).buffer_unordered(CALLS_AT_ONCE).try_collect().await?;
    pods.extend(fetched.into_iter().flatten().map(|pod| (pod.name_any(), Arc::new(pod))));

    let now = Timestamp::now();
    let running = || keys.iter().filter_map(|key| pods.get(key));
    let look_again =
        running().flat_map(|pod| [abandoned_at(pod), stuck_at(pod)]).flatten().filter(|at| *at > now).min();
    let outdated = running().filter(|pod| obstacle(pod, now).is_some() && validated.is_outdated(pod));
    let outdated = outdated.map(|pod| pod.name_any()).collect();
    let event = |key: &String| {
        let gone = || Some(Change::Lost("its pod is gone".to_owned()));
        Some(Event { change: pods.get(key).map_or_else(gone, |pod| change(pod, now))?, key: key.clone() })
    };
    let events: Vec<_> = keys.iter().filter_map(event).collect();
    let loss = events.iter().find_map(|Event { key, change }| {
        let pod = pods.get(key);
        let was_held_up = status.cannot_start.is_some();
        let reason = match change {
            Change::Lost(_) if was_held_up && pod.is_some_and(|pod| validated.is_outdated(pod)) => {
                return Some(Loss::Replaced(format!("pod {key} could not start, and is replaced by a corrected one")));
            }
            Change::Lost(reason) => reason.clone(),
            Change::Ended(report) if report.interrupted => disruption(pod?)?,
            _ => return None,
        };
        Some(Loss::Disrupted(format!("pod {key} was lost: {reason}")))
    });
    Ok(Observed { events, look_again, outdated, loss })
}

fn change(pod: &Pod, now: Timestamp) -> Option<Change> {
    if has_ended(pod) {
        return Some(ending(pod));
    }
    if pod.metadata.deletion_timestamp.is_none() {
        return obstacle(pod, now).map(Change::Pending);
    }
    let has_node = pod.spec.as_ref().is_some_and(|spec| spec.node_name.is_some());
    let is_lost = !has_node || abandoned_at(pod).is_some_and(|time| time <= now);
    disruption(pod).filter(|_| is_lost).map(Change::Lost)
}

fn ending(pod: &Pod) -> Change {
    let main = termination(pod);
    let out_of_memory = main.is_some_and(|main| main.reason.as_deref() == Some("OOMKilled"));
    let report = main.and_then(|main| serde_json::from_str::<Report>(main.message.as_deref()?).ok());
    match (report, disruption(pod)) {
        // The kernel may kill the job and spare the runner, which then sees only a signal.
        (Some(report), _) if out_of_memory && !report.interrupted && report.outcome.as_str() == Outcome::FAILED => {
            Change::Ended(Box::new(Report { outcome: Outcome::new(Outcome::OUT_OF_MEMORY), ..report }))
        }
        (Some(report), _) => Change::Ended(Box::new(report)),
        (None, _) if out_of_memory => Change::OutOfMemory,
        (None, Some(reason)) => Change::Lost(reason),
        (None, None) => Change::Crashed(crash(pod, main)),
    }
}

fn crash(pod: &Pod, main: Option<&ContainerStateTerminated>) -> String {
    let inits = pod.status.iter().flat_map(|status| &status.init_container_statuses).flatten();
    let mut inits = inits.filter_map(|init| {
        Some((format!("the init container {}", init.name), init.state.as_ref()?.terminated.as_ref()?))
    });
    match main.map(|main| ("the runner".to_owned(), main)).or_else(|| inits.find(|(_, end)| end.exit_code != 0)) {
        Some((_, end)) if end.message.as_ref().is_some_and(|message| message.starts_with(r#"{"version""#)) => {
            let bytes = report_bytes(pod).map_or_else(String::new, |bytes| format!(" at {bytes} bytes"));
            format!("the kubelet cut its report{bytes}; write smaller outputs, or give the pod fewer containers")
        }
        Some((what, end)) => {
            let words = end.message.as_ref().map_or_else(String::new, |message| format!(": {}", message.trim()));
            format!("{what} exited with {} and no report{words}", end.exit_code)
        }
        None => "its pod ended with no report".to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    const DELETED: &str = "2030-01-01T00:00:00Z";

    fn read(deleted: bool, status: Value, now: &str) -> String {
        let pod = json!({"metadata": {"deletionTimestamp": deleted.then_some(DELETED)}, "spec": {"nodeName": "n"}, "status": status});
        match change(&serde_json::from_value(pod).unwrap(), now.parse().unwrap()) {
            Some(Change::Ended(report)) => report.outcome.to_string(),
            other => format!("{other:?}"),
        }
    }

    fn ended(terminated: Value) -> Value {
        json!({"phase": "Failed", "containerStatuses": [{"name": "main", "state": {"terminated": terminated}}]})
    }

    #[test]
    fn each_end_of_a_pod_is_read_as_the_outcome_table_says() {
        let report = |outcome| json!({"version": 1, "outcome": outcome}).to_string();
        let init = json!([{"name": "fetch", "state": {"terminated": {"exitCode": 3}}}]);
        let preempted = json!([{"type": "DisruptionTarget", "status": "True", "reason": "PreemptionByScheduler"}]);
        for (deleted, status, wanted) in [
            (true, ended(json!({"exitCode": 0, "message": report("finished")})), "finished"),
            (false, ended(json!({"exitCode": 1, "reason": "OOMKilled", "message": report("failed")})), "killed by oom"),
            (false, ended(json!({"exitCode": 0, "reason": "OOMKilled", "message": report("banned")})), "banned"),
            (false, ended(json!({"exitCode": 137, "reason": "OOMKilled"})), "OutOfMemory"),
            (false, ended(json!({"exitCode": 137})), "Crashed(\"the runner exited with 137"),
            (false, ended(json!({"exitCode": 0, "message": "{\"vers"})), "Crashed"),
            (true, ended(json!({"exitCode": 137})), "Lost(\"its pod was deleted"),
            (false, ended(json!({"exitCode": 255, "reason": "Unknown"})), "Lost"),
            (false, json!({"phase": "Failed", "reason": "Evicted", "message": "low on disk"}), "Lost(\"Evicted: low"),
            (false, json!({"phase": "Failed", "conditions": preempted}), "Lost(\"Preemption"),
            (false, json!({"phase": "Failed", "initContainerStatuses": init}), "container fetch exited with 3"),
        ] {
            let got = read(deleted, status, DELETED);
            assert!(got.contains(wanted), "{got} is not {wanted}");
        }
    }

    #[test]
    fn a_deleted_pod_is_lost_only_once_its_node_has_had_time_to_report() {
        assert_eq!(read(true, json!({"phase": "Running"}), DELETED), "None");
        assert!(read(true, json!({"phase": "Running"}), "2030-01-01T00:01:00Z").contains("Lost"));
    }
}
