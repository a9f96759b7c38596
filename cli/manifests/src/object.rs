//! Picks Sluice's objects out of the documents, and decodes them.

use std::{collections::BTreeSet, sync::LazyLock};

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::JSONSchemaProps;
use kube::CustomResourceExt;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use sluice_crds::{
    Resource,
    v1alpha1::{CronWorkflow, GROUP, Issuer, Workflow},
};
use sluice_model::{Invalid, did_you_mean};

use crate::{Fault, Manifest, fault::MOST_SHOWN, files::File, shape, yaml::Position};

pub const API_VERSION: &str = "sluice.dev/v1alpha1";
const KINDS: [&str; 3] = ["Workflow", "CronWorkflow", "Issuer"];
const TOP_FIELDS: [&str; 5] = ["apiVersion", "kind", "metadata", "spec", "status"];
const WRITTEN_METADATA: [&str; 5] = ["name", "generateName", "namespace", "labels", "annotations"];
/// What `kubectl get -o yaml` adds. It belongs to the object that was there, not to a new one.
const ASSIGNED_METADATA: [&str; 10] = [
    "creationTimestamp",
    "deletionGracePeriodSeconds",
    "deletionTimestamp",
    "finalizers",
    "generation",
    "managedFields",
    "ownerReferences",
    "resourceVersion",
    "selfLink",
    "uid",
];

#[derive(Default)]
pub struct Loaded {
    pub manifests: Vec<Manifest>,
    pub faults: Vec<Fault>,
    /// The kinds that were passed over.
    pub foreign: BTreeSet<String>,
}

impl Loaded {
    pub fn add_file(&mut self, file: File, parameters: &[(String, Value)]) {
        for document in file.documents {
            self.add(&file.name, document.value, &document.position, parameters);
        }
    }

    fn add(&mut self, file: &str, mut value: Value, position: &Position, parameters: &[(String, Value)]) {
        let (version, kind) = (text(&value["apiVersion"]), text(&value["kind"]));
        if kind.ends_with("List")
            && let Some(items) = value["items"].as_array()
        {
            for (item, position) in items.iter().zip(position.elements("items").chain(std::iter::repeat(position))) {
                self.add(file, item.clone(), position, parameters);
            }
            return;
        }
        // Argo's Workflow and cert-manager's Issuer name a group that is nothing like ours.
        let group = version.split_once('/').map_or(GROUP, |(group, _)| group);
        let may_be_our_group = !did_you_mean(group, [GROUP]).is_empty();
        let is_ours = version.split('/').next() == Some(GROUP) || (KINDS.contains(&kind) && may_be_our_group);
        if !is_ours {
            self.foreign.extend((!kind.is_empty()).then(|| format!("{kind} ({version})")));
            return;
        }
        let title = title(&value);
        let mut faults = position.doubts("");
        if let Some(resource) = decode(&mut value, parameters, &mut faults) {
            self.manifests.push(Manifest {
                resource,
                written: value,
                file: file.to_owned(),
                position: position.clone(),
            });
        }
        self.faults
            .extend(faults.iter().take(MOST_SHOWN + 1).map(|fault| Fault::in_object(file, position, &title, fault)));
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn name(object: &Value) -> &str {
    let metadata = &object["metadata"];
    metadata["name"].as_str().unwrap_or_else(|| text(&metadata["generateName"]))
}

pub fn title(object: &Value) -> String {
    let kind = match text(&object["kind"]) {
        "Workflow" => "swf",
        "CronWorkflow" => "scwf",
        "Issuer" => "sis",
        _ => "object",
    };
    match name(object) {
        "" => kind.to_owned(),
        name => format!("{kind}/{}", name.escape_debug()),
    }
}

/// Gives the object only if this finds no fault.
fn decode(object: &mut Value, parameters: &[(String, Value)], faults: &mut Vec<Invalid>) -> Option<Resource> {
    static WORKFLOW: LazyLock<JSONSchemaProps> = LazyLock::new(spec_schema::<Workflow>);
    static CRON: LazyLock<JSONSchemaProps> = LazyLock::new(spec_schema::<CronWorkflow>);
    static ISSUER: LazyLock<JSONSchemaProps> = LazyLock::new(spec_schema::<Issuer>);

    check_envelope(object, faults);
    match text(&object["kind"]) {
        "Workflow" => {
            set_parameters(object.pointer_mut("/spec"), parameters);
            typed(object, &WORKFLOW, faults).map(Resource::Workflow)
        }
        "CronWorkflow" => {
            set_parameters(object.pointer_mut("/spec/workflowSpec"), parameters);
            typed(object, &CRON, faults).map(Resource::CronWorkflow)
        }
        "Issuer" => typed(object, &ISSUER, faults).map(Resource::Issuer),
        other => {
            faults.push(Invalid::new("kind", format!("{other:?} is not a kind{}", shape::choices(other, &KINDS))));
            None
        }
    }
}

fn spec_schema<K: CustomResourceExt>() -> JSONSchemaProps {
    let version = K::crd().spec.versions.pop();
    version.and_then(|version| version.schema?.open_api_v3_schema?.properties?.remove("spec")).unwrap_or_default()
}

fn set_parameters(spec: Option<&mut Value>, parameters: &[(String, Value)]) {
    let Some(spec) = spec.filter(|spec| spec.is_object()) else { return };
    for (name, value) in parameters {
        if let declared @ (Value::Null | Value::Object(_)) = &mut spec["parameters"] {
            declared[name] = value.clone();
        }
    }
}

fn typed<K: DeserializeOwned>(object: &mut Value, schema: &JSONSchemaProps, faults: &mut Vec<Invalid>) -> Option<K> {
    shape::check(&mut object["spec"], schema, "spec", faults);
    let error = match serde_path_to_error::deserialize(&*object) {
        Ok(typed) => return faults.is_empty().then_some(typed),
        Err(error) => error,
    };
    let fault = Invalid::new(error.path().to_string(), error.into_inner().to_string());
    // Serde's own wording only repeats a fault of shape. A field's, as of a duration, says more than the schema can.
    let is_of_shape = ["invalid ", "unknown ", "missing "].iter().any(|start| fault.message.starts_with(start));
    if faults.is_empty() || !is_of_shape {
        faults.retain(|earlier| earlier.field != fault.field);
        faults.push(fault);
    }
    None
}

/// Checks all but the spec, and drops what a server added.
fn check_envelope(object: &mut Value, faults: &mut Vec<Invalid>) {
    match text(&object["apiVersion"]) {
        API_VERSION => {}
        "" => faults.push(Invalid::new("apiVersion", format!("is missing; add apiVersion: {API_VERSION}"))),
        other => faults.push(Invalid::new("apiVersion", format!("{other:?} is not known; write {API_VERSION}"))),
    }
    keep_fields(object, "", &TOP_FIELDS[..4], &TOP_FIELDS[4..], faults);
    let metadata = &mut object["metadata"];
    if !metadata.is_object() {
        *metadata = json!({});
    }
    keep_fields(metadata, "metadata.", &WRITTEN_METADATA, &ASSIGNED_METADATA, faults);
    if let Some(Value::Object(annotations)) = metadata.get_mut("annotations") {
        annotations.shift_remove("kubectl.kubernetes.io/last-applied-configuration");
    }
    if metadata.get("name").or(metadata.get("generateName")).is_none() {
        faults.push(Invalid::new("metadata.name", "is missing; name the object"));
    }
    for (field, suffix, longest) in [("name", "", 253), ("generateName", "x", 248), ("namespace", "", 63)] {
        let message = match metadata.get(field) {
            None => continue,
            Some(Value::String(name)) if is_dns_name(&format!("{name}{suffix}"), longest) => continue,
            Some(name @ Value::String(_)) => format!(
                "{name} is not a Kubernetes name; use up to {longest} lower-case letters, digits and dashes, with no \
                 dash at either end"
            ),
            Some(other) => format!("reads as {other}, but must be text; put it in quotes"),
        };
        faults.push(Invalid::new(format!("metadata.{field}"), message));
    }
}

fn keep_fields(object: &mut Value, path: &str, kept: &[&str], dropped: &[&str], faults: &mut Vec<Invalid>) {
    let Value::Object(fields) = object else { return };
    fields.retain(|name, value| {
        if !kept.contains(&name.as_str()) && !dropped.contains(&name.as_str()) {
            faults.push(shape::unknown_field(format!("{path}{name}"), name, kept));
        }
        kept.contains(&name.as_str()) && !value.is_null()
    });
}

fn is_dns_name(name: &str, longest: usize) -> bool {
    let is_label = |label: &str| {
        let allowed = label.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-');
        allowed && !label.is_empty() && !label.starts_with('-') && !label.ends_with('-')
    };
    name.len() <= longest && name.split('.').all(is_label)
}
