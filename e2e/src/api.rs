//! Objects as JSON, straight from the API server, which costs far less than starting kubectl.
//!
//! A `resource` is `swf`, `scwf`, `sis`, `leases`, or the plural of a core kind such as `pods`.
//! A `name` may end in a subresource: `shop/status`.

use serde_json::{Value, json};
use sluice_testbed::{wait_for, wait_until};

use crate::{Namespace, block_on};

/// The API server's refusal.
#[derive(Debug)]
pub struct Refusal {
    pub code: u16,
    pub message: String,
}

/// An object's name.
pub fn name_of(object: &Value) -> &str {
    object["metadata"]["name"].as_str().expect("an object with a name")
}

/// One of an object's conditions, or null.
pub fn condition<'a>(object: &'a Value, kind: &str) -> &'a Value {
    let mut conditions = object["status"]["conditions"].as_array().into_iter().flatten();
    conditions.find(|condition| condition["type"] == kind).unwrap_or(&Value::Null)
}

impl Namespace {
    pub fn path(&self, resource: &str) -> String {
        let (group, plural) = match resource {
            "swf" => ("apis/sluice.dev/v1alpha1", "workflows"),
            "scwf" => ("apis/sluice.dev/v1alpha1", "cronworkflows"),
            "sis" => ("apis/sluice.dev/v1alpha1", "issuers"),
            "leases" => ("apis/coordination.k8s.io/v1", resource),
            _ => ("api/v1", resource),
        };
        format!("/{group}/namespaces/{}/{plural}", self.name)
    }

    /// Any request. A `PATCH` is a merge patch, and a null body is left out.
    pub fn request(&self, method: &str, path: &str, body: &Value) -> Result<Value, Refusal> {
        let media = if method == "PATCH" { "application/merge-patch+json" } else { "application/json" };
        let bytes = if body.is_null() { Vec::new() } else { body.to_string().into_bytes() };
        let request = http::Request::builder().method(method).uri(path).header("content-type", media).body(bytes);
        let (client, request) = (self.cluster.client.clone(), request.expect("a well-formed request"));
        block_on(async move { client.request(request).await }).map_err(|error| match error {
            kube::Error::Api(status) => Refusal { code: status.code, message: status.message },
            other => Refusal { code: 0, message: other.to_string() },
        })
    }

    #[track_caller]
    fn request_unless_gone(&self, method: &str, resource: &str, name: &str, body: &Value) -> Option<Value> {
        match self.request(method, &format!("{}/{name}", self.path(resource)), body) {
            Err(Refusal { code: 404, .. }) => None,
            answer => Some(answer.expect("the API server's consent")),
        }
    }

    #[track_caller]
    pub fn get(&self, resource: &str, name: &str) -> Option<Value> {
        self.request_unless_gone("GET", resource, name, &Value::Null)
    }

    /// The objects that a label selector picks. An empty one picks all.
    #[track_caller]
    pub fn list(&self, resource: &str, selector: &str) -> Vec<Value> {
        let path = format!("{}?labelSelector={selector}", self.path(resource));
        let mut list = self.request("GET", &path, &Value::Null).expect("a list");
        serde_json::from_value(list["items"].take()).expect("a list's items")
    }

    #[track_caller]
    pub fn create(&self, resource: &str, object: &Value) -> Value {
        self.request("POST", &self.path(resource), object).expect("a new object")
    }

    #[track_caller]
    pub fn patch(&self, resource: &str, name: &str, patch: &Value) -> Value {
        self.request_unless_gone("PATCH", resource, name, patch).expect("an object to patch")
    }

    /// Asks for the deletion and does not wait for it. A missing object is no error.
    #[track_caller]
    pub fn delete(&self, resource: &str, name: &str) {
        self.request_unless_gone("DELETE", resource, name, &json!({}));
    }

    /// The object, once `holds` is true of it.
    #[track_caller]
    pub fn wait_for_object(&self, resource: &str, name: &str, what: &str, holds: impl Fn(&Value) -> bool) -> Value {
        wait_for(&format!("{resource}/{name} {what}"), || self.get(resource, name).filter(&holds))
    }

    /// The object, once the condition has this status and describes the current generation.
    #[track_caller]
    pub fn wait_for_condition(&self, resource: &str, name: &str, kind: &str, status: &str) -> Value {
        self.wait_for_object(resource, name, &format!("to have {kind}={status}"), |object| {
            condition(object, kind)["status"] == status
                && object["status"]["observedGeneration"] == object["metadata"]["generation"]
        })
    }

    /// The message of an event with this type and reason, once there is one.
    #[track_caller]
    pub fn wait_for_event(&self, severity: &str, reason: &str) -> String {
        wait_for(&format!("a {severity} event {reason}"), || {
            let event = self.list("events", "").into_iter().find(|it| it["type"] == severity && it["reason"] == reason);
            Some(event?["message"].as_str()?.to_owned())
        })
    }

    #[track_caller]
    pub fn wait_until_gone(&self, resource: &str, name: &str) {
        wait_until(&format!("{resource}/{name} to go"), || self.get(resource, name).is_none());
    }
}
