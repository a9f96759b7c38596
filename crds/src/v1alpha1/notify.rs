//! Whom an object tells of its events, and what it has told them.

use k8s_openapi::{api::core::v1::EnvVar, apimachinery::pkg::apis::meta::v1::MicroTime};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sluice_model::{
    Invalid, SecretKeyRef, any_value,
    notification::{Event, TaskNote, validate_body},
};

const MAX_RECEIVERS: usize = 16;
const MAX_BODY_BYTES: usize = 32 << 10;

/// A URL that gets a POST for each event.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Receiver {
    /// The URL, where it is no secret.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    /// The Secret that holds the URL. A local run reads `NOTIFY_URL_NAME_KEY`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub url_secret_ref: Option<SecretKeyRef>,
    /// Any of `failed`, `stalled`, `warning`, `recovered` and `succeeded`. Default: all but `succeeded`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub events: Option<Vec<Event>>,
    /// Headers of the request, written as `env` on a container.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub headers: Vec<EnvVar>,
    /// JSON whose strings are templates over the default body's fields, such as `{content: "{{ text }}"}`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "any_value")]
    pub body: Option<Value>,
}

impl Receiver {
    pub fn wants(&self, event: Event) -> bool {
        self.events.as_ref().map_or(event != Event::Succeeded, |events| events.contains(&event))
    }

    /// Faults are named as `notify[0].url`, and never quote a URL or a header's value.
    pub fn validate_all(receivers: &[Self]) -> Result<(), Invalid> {
        if receivers.len() > MAX_RECEIVERS {
            return Err(Invalid::new("notify", format!("has {} entries; keep up to {MAX_RECEIVERS}", receivers.len())));
        }
        (0..)
            .zip(receivers)
            .try_for_each(|(n, one)| one.validate().map_err(|fault| fault.under(&format!("notify[{n}]"))))
    }

    fn validate(&self) -> Result<(), Invalid> {
        let refuse = |field: &str, message: &str| Err(Invalid::new(field, message));
        match (&self.url, &self.url_secret_ref) {
            (None, None) => return refuse("url", "is missing; set it or urlSecretRef"),
            (Some(_), Some(_)) => return refuse("url", "urlSecretRef is set too; keep one of them"),
            (Some(url), _) if !url.starts_with("https://") && !url.starts_with("http://") => {
                return refuse("url", "has no scheme; start it with https:// or http://");
            }
            _ => {}
        }
        if self.events.as_ref().is_some_and(Vec::is_empty) {
            return refuse("events", "is empty, so nothing would be sent; name events, or leave it out");
        }
        for (index, EnvVar { name, value, value_from }) in self.headers.iter().enumerate() {
            let field = format!("headers[{index}]");
            if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c)) {
                return refuse(&field, "has no header's name; write it as {name: X-Token, value: VALUE}");
            }
            if value_from.is_some() && value.as_ref().is_some_and(|value| !value.is_empty()) {
                return refuse(&field, "has value and valueFrom; keep one of them");
            }
        }
        if self.body.as_ref().is_some_and(|body| body.to_string().len() > MAX_BODY_BYTES) {
            return refuse("body", "is over the limit of 32 KiB; shorten it");
        }
        self.body.iter().try_for_each(validate_body)
    }
}

/// The latest events, and what decides the next.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Notifications {
    /// The last end of a run whose events have been noted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_ending: Option<Ending>,
    /// A stall has been told of, and its end has not.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub stalled: bool,
    /// Those that are still being sent, and the last few others. Oldest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub events: Vec<NotedEvent>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Ending {
    /// When the run ended.
    pub time: MicroTime,
    /// No run has succeeded since one failed.
    pub failing: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct NotedEvent {
    /// The same however often it is sent.
    pub id: String,
    /// `failed`, `stalled`, `warning`, `recovered` or `succeeded`.
    pub event: Event,
    /// When it happened.
    pub time: MicroTime,
    /// The flow id of its run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub flow_id: Option<String>,
    /// The event in a line.
    pub text: String,
    /// The tasks that failed or warned, until it has been sent.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tasks: Vec<TaskNote>,
    /// One for each receiver that wants it.
    #[serde(default)]
    pub deliveries: Vec<Delivery>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Delivery {
    /// The receiver's index in `notify`.
    pub receiver: u32,
    /// `Pending`, `Sent` or `Failed`.
    pub state: DeliveryState,
    /// Why it failed, or what it waits for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum DeliveryState {
    Pending,
    Sent,
    Failed,
}

impl NotedEvent {
    pub fn is_pending(&self) -> bool {
        self.deliveries.iter().any(|delivery| delivery.state == DeliveryState::Pending)
    }
}
