//! Brings the pods into line with a status that has been written: starts, stops and removes them.

use std::collections::HashSet;

use futures::{StreamExt, stream};
use k8s_openapi::api::core::v1::Pod;
use kube::{Api, ResourceExt};
use sluice_crds::v1alpha1::Workflow;
use sluice_graph::{Plan, running_keys};

use super::{
    CALLS_AT_ONCE,
    cache::Cache,
    launch::{is_gated, lift_gate},
    observe::PodsByName,
};
use crate::{Context, Error};

/// In the order of a pod's life, which is also that of their urgency.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum PodAction {
    Start,
    Stop,
    Remove,
}

/// `was_written` says that the status was stored after `pods` were seen, which proves that it is current.
pub(super) async fn apply(
    workflow: &Workflow,
    plan: &Plan,
    pods: &PodsByName,
    was_written: bool,
    cache: &mut Cache,
    cx: &Context,
) -> Result<(), Error> {
    let name = workflow.name_any();
    let running: HashSet<_> = running_keys(&name, &plan.status).collect();
    let stopping: HashSet<_> = plan.stop.iter().collect();
    let uid = |pod: &Pod| pod.uid().unwrap_or_default();
    let present: HashSet<_> = pods.values().map(|pod| uid(pod)).collect();
    cache.last_actions.retain(|uid, _| present.contains(uid));

    let action = |(name, pod): (&String, &Pod)| match () {
        () if !running.contains(name) => Some(PodAction::Remove),
        () if pod.metadata.deletion_timestamp.is_some() => None,
        () if stopping.contains(name) => Some(PodAction::Stop),
        () => is_gated(pod).then_some(PodAction::Start),
    };
    let mut actions: Vec<_> = pods.iter().filter_map(|(name, pod)| Some((action((name, pod))?, &**pod))).collect();
    actions.retain(|(action, pod)| cache.last_actions.get(&uid(pod)).is_none_or(|done| done < action));
    actions.sort_by_key(|(action, _)| *action);
    if !actions.is_empty() && !was_written {
        let api = Api::<Workflow>::namespaced(cx.client.clone(), &workflow.namespace().unwrap_or_default());
        if api.get_metadata_opt(&name).await?.and_then(|stored| stored.resource_version())
            != workflow.resource_version()
        {
            return Err(Error::Outdated);
        }
    }

    let calls: Vec<_> = actions.iter().map(|(action, pod)| perform(*action, pod, cx)).collect();
    let results: Vec<_> = stream::iter(calls).buffered(CALLS_AT_ONCE).collect().await;
    let done = actions.iter().zip(&results).filter(|(_, result)| result.is_ok());
    cache.last_actions.extend(done.map(|((action, pod), _)| (uid(pod), *action)));
    results.into_iter().collect()
}

async fn perform(action: PodAction, pod: &Pod, cx: &Context) -> Result<(), Error> {
    match action {
        PodAction::Start => lift_gate(pod, cx).await,
        PodAction::Stop => cx.pods.delete(pod, None).await,
        PodAction::Remove => {
            cx.pods.release(pod).await?;
            match (&pod.metadata.deletion_timestamp, pod.metadata.deletion_grace_period_seconds) {
                (None, _) => cx.pods.delete(pod, None).await,
                (Some(_), Some(0)) => Ok(()),
                // Its runner has ended, or its node will never confirm that it has.
                (Some(_), _) => cx.pods.delete(pod, Some(0)).await,
            }
        }
    }
}
