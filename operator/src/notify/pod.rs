//! The pod that sends one notification to one receiver.
//!
//! It takes nothing from the object's `image`, `env` or `pod`, since a fault in those may be what it tells of.

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::{
    api::core::v1::{Container, EnvVar, EnvVarSource, LocalObjectReference, Pod, PodSpec, SecretKeySelector},
    apimachinery::pkg::api::resource::Quantity,
};
use kube::{Resource, ResourceExt, core::ObjectMeta};
use sluice_crds::{
    pods::{self, MAIN, MANAGED_BY_LABEL, NOTIFICATION_LABEL, OWNER_UID_LABEL},
    v1alpha1::{NotedEvent, Receiver},
};
use sluice_graph::notifications::Situation;
use sluice_model::notification::{NotifyReport, NotifySpec, header_variable};

use crate::{
    Context, Settings,
    pod::{OWN_PROGRAM, abandoned_at, is_refusal, obstacle, own_container, sender_uid, with_defaults},
};

/// The least time between two pods of one delivery.
const BACKOFF: SignedDuration = SignedDuration::from_secs(10);

pub(super) fn name(situation: &Situation, event: &NotedEvent, receiver: u32) -> String {
    format!("{}-{}-{receiver}", pods::shorten(&situation.name, 32).replace('.', "-"), event.id)
}

pub(super) fn report(pod: &Pod) -> Option<NotifyReport> {
    serde_json::from_str(pods::termination(pod)?.message.as_ref()?).ok()
}

/// Deletes a pod that will never report, so that another is made. Gives what keeps the pod from sending.
pub(super) async fn replace_if_lost(pod: &Pod, cx: &Context, now: Timestamp) -> Option<String> {
    let is_abandoned = abandoned_at(pod).is_some_and(|time| time < now);
    if !pods::has_ended(pod) && !is_abandoned {
        return obstacle(pod, now);
    }
    if pod.creation_timestamp().is_none_or(|time| time.0 + BACKOFF <= now) {
        // If this fails, the next look tries again.
        _ = cx.pods.delete(pod, Some(0)).await;
    }
    Some("it ended with no report".into())
}

pub(super) async fn create(
    name: String,
    owner: &impl Resource<DynamicType = ()>,
    message: &NotifySpec,
    receiver: &Receiver,
    cx: &Context,
) -> kube::Result<()> {
    let mut pod = with_defaults(build(name, owner, message, receiver, &cx.settings), &cx.settings);
    let created = match cx.pods.create(pod.clone()).await {
        // A quota may insist on amounts. They are not the default, since a LimitRange may insist on others.
        Err(error) if is_refusal(&error) => {
            let amounts = [("cpu", "100m"), ("memory", "64Mi")].map(|(name, n)| (name.into(), Quantity(n.into())));
            for container in &mut pod.spec.get_or_insert_default().containers {
                container.resources.get_or_insert_default().limits = Some(amounts.clone().into());
            }
            cx.pods.create(pod).await
        }
        created => created,
    };
    match created {
        Err(kube::Error::Api(status)) if status.is_already_exists() => Ok(()),
        created => created.map(drop),
    }
}

fn build(
    name: String,
    owner: &impl Resource<DynamicType = ()>,
    message: &NotifySpec,
    receiver: &Receiver,
    settings: &Settings,
) -> Pod {
    let labels = [
        (MANAGED_BY_LABEL, "sluice".to_owned()),
        (OWNER_UID_LABEL, sender_uid(owner)),
        (NOTIFICATION_LABEL, message.notification.event.to_string()),
    ];
    let metadata = ObjectMeta {
        name: Some(name),
        namespace: owner.namespace(),
        labels: Some(labels.map(|(label, value)| (label.to_owned(), value)).into()),
        owner_references: owner.controller_owner_ref(&()).map(|owner| vec![owner]),
        ..ObjectMeta::default()
    };
    let main = Container {
        name: MAIN.into(),
        image: Some(settings.image.clone()),
        image_pull_policy: settings.image_pull_policy.clone(),
        command: Some([OWN_PROGRAM, "runner", "notify"].map(String::from).into()),
        env: Some(env(message, receiver)),
        ..own_container()
    };
    let pull_secrets = settings.image_pull_secrets.iter().map(|name| LocalObjectReference { name: name.clone() });
    let spec = PodSpec {
        containers: vec![main],
        restart_policy: Some("Never".into()),
        automount_service_account_token: Some(false),
        enable_service_links: Some(false),
        image_pull_secrets: Some(pull_secrets.collect()),
        termination_grace_period_seconds: Some(1),
        ..PodSpec::default()
    };
    Pod { metadata, spec: Some(spec), status: None }
}

/// Every reference is optional here, so that the pod starts and says which one is missing.
fn env(message: &NotifySpec, receiver: &Receiver) -> Vec<EnvVar> {
    let mut env = Vec::new();
    for (index, header) in receiver.headers.iter().enumerate() {
        let mut variable = EnvVar { name: header_variable(index), ..header.clone() };
        for (index, earlier) in receiver.headers[..index].iter().enumerate() {
            let (written, renamed) = (format!("$({})", earlier.name), format!("$({})", header_variable(index)));
            variable.value = variable.value.map(|value| value.replace(&written, &renamed));
        }
        if let Some(source) = &mut variable.value_from {
            source.secret_key_ref.iter_mut().for_each(|key| key.optional = Some(true));
            source.config_map_key_ref.iter_mut().for_each(|key| key.optional = Some(true));
        }
        env.push(variable);
    }
    env.extend(receiver.url_secret_ref.iter().map(|secret| {
        let key = SecretKeySelector { name: secret.name.clone(), key: secret.key.clone(), optional: Some(true) };
        let source = EnvVarSource { secret_key_ref: Some(key), ..EnvVarSource::default() };
        EnvVar { name: secret.variable(), value: None, value_from: Some(source) }
    }));
    // The kubelet would replace `$(NAME)` in crawled text with a secret.
    let text = serde_json::json!(message).to_string().replace('$', "$$");
    env.push(EnvVar { name: "SLUICE_NOTIFY".into(), value: Some(text), value_from: None });
    env
}
