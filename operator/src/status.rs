//! The one writer of status and events.

use jiff::Timestamp;
use k8s_openapi::{api::core::v1::ObjectReference, apimachinery::pkg::apis::meta::v1::Condition};
use kube::{
    Api, Resource,
    api::{Patch, PatchParams},
    core::{ObjectMeta, PartialObjectMeta},
    runtime::events::{Event, EventType},
};
use serde::Deserialize;
use serde_json::{Value, json};
use sluice_crds::v1alpha1::{Notifications, Standing};

use crate::{Context, Error, controller::Kind, error::describe, stored::Unparsed};

/// The API server refuses an event with a longer note.
const MAX_NOTE_BYTES: usize = 1024;

/// Reasons that are bad news before the object counts as stalled.
const WARNING_REASONS: [&str; 2] = [crate::workflow::CANNOT_START, "CutOff"];

impl Context {
    /// Replaces the status of `object`, unless it is unchanged, and gives the object's resource version after that.
    /// Fails with `Outdated` if the stored object is no longer this copy. A new reason in the condition `Ready` is
    /// also published as an event.
    pub(crate) async fn write_status<K: Kind>(&self, object: &K, status: &K::Status) -> Result<Option<String>, Error> {
        let mut status = json!(status);
        // They outlive a run, and only `write_notifications` changes them.
        if let Some(notifications) = object.notifications() {
            status["notifications"] = json!(notifications);
        }
        self.replace_status::<K>(object.meta(), &json!(object.status()), status).await
    }

    /// Replaces that part of the status. Fails with `Outdated` if the stored object is no longer this copy.
    pub(crate) async fn write_notifications<K: Kind>(&self, object: &K, noted: &Notifications) -> Result<(), Error> {
        let old = json!(object.status());
        let mut new = old.clone();
        new["notifications"] = json!(noted);
        self.replace_status::<K>(object.meta(), &old, new).await.map(drop)
    }

    /// Marks an object as stalled, and keeps the rest of its status, which need not be decodable.
    pub(crate) async fn stall<K: Kind>(
        &self,
        metadata: &ObjectMeta,
        old: &Value,
        reason: &str,
        message: &str,
    ) -> Result<(), Error> {
        let (kind, before, generation) = (K::kind(&()), conditions(old), metadata.generation.unwrap_or_default());
        let mut status = if old.is_object() { old.clone() } else { json!({}) };
        status["observedGeneration"] = json!(generation);
        let finished = kind == "Workflow" && matches!(Standing::of(&before), Standing::Succeeded | Standing::Failed);
        if !finished {
            let ends = kind == "Workflow" || before.iter().any(|condition| condition.type_ == "Succeeded");
            status["conditions"] =
                json!(Standing::Stalled.conditions(reason, message, ends, &before, generation, Timestamp::now()));
            if kind != "CronWorkflow" {
                status["phase"] = json!("Stalled");
            }
            if kind == "Workflow" {
                status["message"] = json!(message);
            }
        }
        self.replace_status::<K>(metadata, old, status).await.map(drop)
    }

    async fn replace_status<K: Kind>(
        &self,
        metadata: &ObjectMeta,
        old: &Value,
        new: Value,
    ) -> Result<Option<String>, Error> {
        if *old == new {
            return Ok(metadata.resource_version.clone());
        }
        let (before, after) = (conditions(old), conditions(&new));
        let patch = json_patch(json!([
            {"op": "replace", "path": "/metadata/resourceVersion", "value": metadata.resource_version},
            {"op": "add", "path": "/status", "value": new},
        ]))?;
        let api =
            Api::<Unparsed<K>>::namespaced(self.client.clone(), metadata.namespace.as_deref().unwrap_or_default());
        let name = metadata.name.as_deref().unwrap_or_default();
        let version = match api.patch_status(name, &PatchParams::default(), &patch).await {
            Err(kube::Error::Api(status)) if status.is_not_found() => return Err(Error::Outdated),
            written => written?.meta().resource_version.clone(),
        };
        if version != metadata.resource_version {
            K::objects(self).replaced(metadata);
        }

        let ready = |conditions: &[Condition]| conditions.iter().find(|ready| ready.type_ == "Ready").cloned();
        let has_stalled = Standing::of(&after) == Standing::Stalled && Standing::of(&before) != Standing::Stalled;
        let is_news = |now: &Condition| has_stalled || ready(&before).is_none_or(|was| was.reason != now.reason);
        if let Some(now) = ready(&after).filter(is_news) {
            let bad = matches!(Standing::of(&after), Standing::Stalled | Standing::Failed)
                || WARNING_REASONS.contains(&now.reason.as_str());
            let object =
                PartialObjectMeta::<K> { metadata: metadata.clone(), types: None, _phantom: Default::default() };
            let severity = if bad { EventType::Warning } else { EventType::Normal };
            self.publish(object.object_ref(&()), severity, &now.reason, &now.message).await;
        }
        Ok(version)
    }

    /// Logs something that happened to `object`, and shows it in `kubectl describe`. An event that cannot be
    /// published stops nothing.
    pub(crate) async fn event<K: Kind>(&self, object: &K, severity: EventType, reason: &str, note: &str) {
        self.publish(object.object_ref(&()), severity, reason, note).await;
    }

    pub(crate) async fn publish(&self, object: ObjectReference, severity: EventType, reason: &str, note: &str) {
        tracing::info!(kind = object.kind, namespace = object.namespace, name = object.name, reason, "{note}");
        let note = &note[..note.floor_char_boundary(MAX_NOTE_BYTES)];
        let event = Event {
            type_: severity,
            reason: reason.to_owned(),
            note: Some(note.to_owned()),
            // The recorder folds events with one reason and action into the first, whatever their notes say.
            action: format!("{reason}-{}", crate::pod::digest(note)),
            secondary: None,
        };
        if let Err(error) = self.recorders.for_one_event().publish(&event, &object).await {
            tracing::warn!(error = describe(&error), "an event was not published");
        }
    }
}

fn conditions(status: &Value) -> Vec<Condition> {
    Vec::deserialize(&status["conditions"]).unwrap_or_default()
}

/// A JSON patch from its list of operations.
pub(crate) fn json_patch(operations: Value) -> kube::Result<Patch<()>> {
    serde_json::from_value(operations).map(Patch::Json).map_err(kube::Error::SerdeError)
}
