//! Lets the pods of a deleted Workflow go. No status is left to record their outcomes in.

use std::{collections::HashMap, sync::Arc, time::Duration};

use k8s_openapi::api::core::v1::Pod;
use kube::{Api, Resource, ResourceExt, core::ObjectMeta};
use sluice_crds::v1alpha1::Workflow;
use tokio::time::{sleep, timeout};

use super::cache::owner_key;
use crate::{Context, Error, stored::Unparsed};

/// A Workflow may be deleted after the last change of its pod, so held pods are looked at again this often.
const RECHECK: Duration = Duration::from_secs(5);
/// Gathers the pods that one deletion brings.
const GATHER: Duration = Duration::from_millis(200);

pub(crate) async fn release_orphans(cx: &Context) {
    loop {
        let mut by_owner = HashMap::<_, Vec<_>>::new();
        for pod in cx.pods.all_held() {
            by_owner.entry(owner_key(&pod)).or_default().push(pod);
        }
        for ((namespace, uid), pods) in &by_owner {
            if let Err(error @ Error::Api(_)) = release_if_orphaned(cx, namespace, uid, pods).await {
                tracing::warn!(%error, namespace, "the pods of a deleted Workflow are not yet released");
            }
        }
        if by_owner.is_empty() {
            cx.pods.held.notified().await;
        } else {
            _ = timeout(RECHECK, cx.pods.held.notified()).await;
        }
        sleep(GATHER).await;
    }
}

async fn release_if_orphaned(cx: &Context, namespace: &str, uid: &str, pods: &[Arc<Pod>]) -> Result<(), Error> {
    let is_alive = |owner: &ObjectMeta| owner.uid.as_deref() == Some(uid) && owner.deletion_timestamp.is_none();
    if let Some(owner) = pods.iter().flat_map(|pod| pod.owner_references()).find(|owner| owner.uid == uid) {
        // The cache spares the API server most questions, but only the API server can say that something is gone.
        if cx.workflows.stored(namespace, &owner.name).is_some_and(|cached| is_alive(cached.meta())) {
            return Ok(());
        }
        let api = Api::<Unparsed<Workflow>>::namespaced(cx.client.clone(), namespace);
        let stored = match api.get_opt(&owner.name).await {
            // Before 1.33 a namespace's deletion may take our Role first. The watches outlive it, and have told us.
            Err(kube::Error::Api(status)) if status.is_forbidden() && cx.served.contains(namespace) => None,
            stored => stored?,
        };
        if stored.is_some_and(|stored| is_alive(stored.meta())) {
            return Ok(());
        }
    }
    for pod in pods {
        match cx.pods.release(pod).await {
            Err(Error::Outdated) => {}
            result => result?,
        }
    }
    Ok(())
}
