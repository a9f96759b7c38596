//! Playing the kubelet, on a cluster that has no nodes.

use serde_json::{Value, json};
use sluice_model::messages::MESSAGE_VERSION;
use sluice_testbed::wait_for;

use crate::{Namespace, name_of};

impl Namespace {
    /// The pods that a kubelet would run now: not gated, not ended and not being deleted.
    pub fn live_pods(&self, selector: &str) -> Vec<Value> {
        let live = |pod: &Value| {
            pod["spec"]["schedulingGates"].as_array().is_none_or(Vec::is_empty)
                && pod["metadata"]["deletionTimestamp"].is_null()
                && matches!(pod["status"]["phase"].as_str(), Some("Pending" | "Running"))
        };
        self.list("pods", selector).into_iter().filter(live).collect()
    }

    /// One of [`Self::live_pods`], once there is one.
    #[track_caller]
    pub fn wait_for_pod(&self, selector: &str) -> Value {
        wait_for(&format!("a pod with {selector}"), || self.live_pods(selector).pop())
    }

    /// Reports that the pod is running and ready. The status may be patched further, as with a `podIP`.
    #[track_caller]
    pub fn start_pod(&self, pod: &Value) {
        self.report(pod, "Running", json!({"running": {"startedAt": k8s_openapi::jiff::Timestamp::now()}}));
    }

    /// Reports that the pod's runner ended well or badly, as the outcome has it, with a report that says only that.
    #[track_caller]
    pub fn finish_pod(&self, pod: &Value, outcome: &str) {
        let failed = sluice_model::Outcome::new(outcome).is_failure(&[]);
        let report = json!({"version": MESSAGE_VERSION, "outcome": outcome});
        self.terminate_pod(pod, &json!({"exitCode": i32::from(failed), "message": report.to_string()}));
    }

    /// Reports that the main container cannot start, as with `ImagePullBackOff`.
    #[track_caller]
    pub fn hold_up_pod(&self, pod: &Value, reason: &str, message: &str) {
        self.report(pod, "Pending", json!({"waiting": {"reason": reason, "message": message}}));
    }

    /// Reports the main container's end as given: `{"exitCode": 137, "reason": "OOMKilled"}`.
    #[track_caller]
    pub fn terminate_pod(&self, pod: &Value, terminated: &Value) {
        let phase = if terminated["exitCode"] == 0 { "Succeeded" } else { "Failed" };
        let mut state = json!({"terminated": terminated});
        state["terminated"]["finishedAt"] = json!(k8s_openapi::jiff::Timestamp::now());
        self.report(pod, phase, state);
    }

    #[track_caller]
    fn report(&self, pod: &Value, phase: &str, state: Value) {
        let ready = phase == "Running";
        let main =
            json!({"name": "main", "image": "", "imageID": "", "ready": ready, "restartCount": 0, "state": state});
        let conditions = json!([{"type": "Ready", "status": if ready { "True" } else { "False" }}]);
        let status = json!({"phase": phase, "conditions": conditions, "containerStatuses": [main]});
        self.patch("pods", &format!("{}/status", name_of(pod)), &json!({"status": status}));
    }
}
