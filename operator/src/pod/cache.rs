//! One cache of Sluice's pods for all controllers, and the calls that change pods.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, Mutex},
};

use futures::StreamExt;
use k8s_openapi::api::core::v1::{Container, ContainerStatus, Pod, PodSpec};
use kube::{
    Api, Client, ResourceExt,
    api::{DeleteParams, PatchParams, PostParams, Preconditions},
    runtime::watcher,
};
use serde_json::json;
use tokio::sync::Notify;

use super::{FINALIZER, FOOTPRINT_ANNOTATION, MANAGED_BY_LABEL, OWNER_UID_LABEL, USES_ANNOTATION, security};
use crate::{
    Context, Error,
    controller::lock,
    error::unless_gone,
    status::json_patch,
    stored::{self, Key},
    watch::{self, Change},
};

/// A cached pod has its metadata and status, and of its spec only the node, the scheduling gates and, where it
/// limits the report, the number of containers.
pub struct Pods {
    client: Client,
    cached: Mutex<Cached>,
    /// Told when a pod that has the finalizer is deleted.
    pub(super) held: Notify,
}

#[derive(Default)]
struct Cached {
    by_name: HashMap<Key, Arc<Pod>>,
    /// By namespace and the owner's UID, then by name.
    by_owner: HashMap<Key, BTreeMap<String, Arc<Pod>>>,
    /// Those that other objects must reckon with: of Issuers, of issuer tasks, and of tasks that use a pool.
    shared: BTreeMap<Key, Arc<Pod>>,
}

pub(super) fn owner_key(pod: &Pod) -> Key {
    (pod.namespace().unwrap_or_default(), pod.labels().get(OWNER_UID_LABEL).cloned().unwrap_or_default())
}

/// The owner's UID on the label of a pod that sends a notification. It keeps the pod apart from jobs and slots.
pub(crate) fn sender_uid(owner: &impl ResourceExt) -> String {
    format!("{}-notify", owner.uid().unwrap_or_default())
}

pub(super) fn is_held(pod: &Pod) -> bool {
    pod.metadata.deletion_timestamp.is_some() && pod.finalizers().iter().any(|name| name == FINALIZER)
}

impl Cached {
    fn insert(&mut self, pod: Arc<Pod>) {
        self.remove(&stored::key(&*pod));
        self.by_owner.entry(owner_key(&pod)).or_default().insert(pod.name_any(), pod.clone());
        if [FOOTPRINT_ANNOTATION, USES_ANNOTATION].iter().any(|name| pod.annotations().contains_key(*name)) {
            self.shared.insert(stored::key(&*pod), pod.clone());
        }
        self.by_name.insert(stored::key(&*pod), pod);
    }

    fn remove(&mut self, key: &Key) -> Option<Arc<Pod>> {
        let pod = self.by_name.remove(key)?;
        self.shared.remove(key);
        let siblings = self.by_owner.get_mut(&owner_key(&pod))?;
        siblings.remove(&key.1);
        if siblings.is_empty() {
            self.by_owner.remove(&owner_key(&pod));
        }
        Some(pod)
    }
}

impl Pods {
    pub(crate) fn new(client: Client) -> Self {
        Self { client, cached: Mutex::default(), held: Notify::new() }
    }

    /// The cached pods of `owner`, by name. The cache may lag behind the API server.
    pub fn of(&self, owner: &impl ResourceExt) -> BTreeMap<String, Arc<Pod>> {
        let key = (owner.namespace().unwrap_or_default(), owner.uid().unwrap_or_default());
        lock(&self.cached).by_owner.get(&key).cloned().unwrap_or_default()
    }

    /// The cached pods of the Issuers and the issuer tasks in a namespace.
    pub(crate) fn of_issuers(&self, namespace: &str) -> Vec<Arc<Pod>> {
        self.shared(namespace, FOOTPRINT_ANNOTATION)
    }

    pub(crate) fn using_pools(&self, namespace: &str) -> Vec<Arc<Pod>> {
        self.shared(namespace, USES_ANNOTATION)
    }

    fn shared(&self, namespace: &str, annotation: &str) -> Vec<Arc<Pod>> {
        let cached = lock(&self.cached);
        let from_first = cached.shared.range((namespace.to_owned(), String::new())..);
        let pods = from_first.take_while(|(key, _)| key.0 == namespace).map(|(_, pod)| pod);
        pods.filter(|pod| pod.annotations().contains_key(annotation)).cloned().collect()
    }

    /// The cached pods that send the notifications of `owner`, by name.
    pub(crate) fn sending_for(&self, owner: &impl ResourceExt) -> BTreeMap<String, Arc<Pod>> {
        let key = (owner.namespace().unwrap_or_default(), sender_uid(owner));
        lock(&self.cached).by_owner.get(&key).cloned().unwrap_or_default()
    }

    pub(crate) fn count(&self) -> usize {
        lock(&self.cached).by_name.len()
    }

    pub(super) fn all_held(&self) -> Vec<Arc<Pod>> {
        lock(&self.cached).by_name.values().filter(|pod| is_held(pod)).cloned().collect()
    }

    /// The API for the pods in the namespace of `object`.
    pub fn api(&self, object: &impl ResourceExt) -> Api<Pod> {
        Api::namespaced(self.client.clone(), &object.namespace().unwrap_or_default())
    }

    /// Creates a pod, at the `restricted` Pod Security level if its namespace takes no less.
    pub async fn create(&self, mut pod: Pod) -> kube::Result<Pod> {
        let api = self.api(&pod);
        match api.create(&PostParams::default(), &pod).await {
            Err(error) if security::is_violation(&error) => {
                security::restrict_pod(&mut pod);
                api.create(&PostParams::default(), &pod).await
            }
            result => result,
        }
    }

    /// Deletes this pod, and no later one of its name. Without `grace_seconds` it has its own grace period.
    pub async fn delete(&self, pod: &Pod, grace_seconds: Option<u32>) -> Result<(), Error> {
        let parameters = DeleteParams {
            grace_period_seconds: grace_seconds,
            preconditions: Some(Preconditions { uid: pod.uid(), resource_version: None }),
            ..DeleteParams::default()
        };
        unless_gone(self.api(pod).delete(&pod.name_any(), &parameters).await)
    }

    /// Takes [`FINALIZER`] off this pod. Fails with `Outdated` if its finalizers have changed.
    pub async fn release(&self, pod: &Pod) -> Result<(), Error> {
        let Some(index) = pod.finalizers().iter().position(|name| name == FINALIZER) else { return Ok(()) };
        let path = format!("/metadata/finalizers/{index}");
        let patch = json_patch(json!([
            {"op": "test", "path": "/metadata/uid", "value": pod.uid()},
            {"op": "test", "path": path, "value": FINALIZER},
            {"op": "remove", "path": path},
        ]))?;
        match self.api(pod).patch(&pod.name_any(), &PatchParams::default(), &patch).await {
            Err(kube::Error::Api(status)) if status.is_invalid() => Err(Error::Outdated),
            result => unless_gone(result),
        }
    }
}

/// Whether the API server will not have a pod, as for a quota, a policy or a field that it cannot take.
pub(crate) fn is_refusal(error: &kube::Error) -> bool {
    matches!(error, kube::Error::Api(status) if matches!(status.code, 400 | 403 | 422))
}

/// Whether a refusal is for what the pod says, so that waiting will not help.
pub(crate) fn is_invalid(error: &kube::Error) -> bool {
    matches!(error, kube::Error::Api(status) if matches!(status.code, 400 | 422))
}

/// Keeps the cache current, and has the owner of each pod that changes reconciled.
pub(crate) async fn follow(cx: &Arc<Context>) {
    let config = watcher::Config::default().labels(&format!("{MANAGED_BY_LABEL}=sluice,{OWNER_UID_LABEL}"));
    let mut changes = watch::changes::<Pod>(cx, config);
    while let Some(change) = changes.next().await {
        let is_gone = matches!(change, Change::Gone(_));
        let pod = match change {
            Change::Applied(pod) => {
                // Anyone who may create pods can label one as ours.
                let Ok(pod) = pod.parse() else { continue };
                let pod = Arc::new(slim(pod));
                lock(&cx.pods.cached).insert(pod.clone());
                if is_held(&pod) {
                    cx.pods.held.notify_one();
                }
                Some(pod)
            }
            Change::Gone(key) => lock(&cx.pods.cached).remove(&key),
            Change::Listed(namespace) => {
                cx.note_listed(&namespace, "Pod");
                None
            }
        };
        let Some(pod) = pod else { continue };
        let namespace = pod.namespace().unwrap_or_default();
        if pod.annotations().contains_key(USES_ANNOTATION) && (is_gone || is_held(&pod) || super::has_ended(&pod)) {
            crate::workflow::wake_waiters(cx, &namespace);
        }
        for owner in pod.owner_references() {
            match owner.kind.as_str() {
                "Workflow" => cx.workflows.wake(&namespace, &owner.name),
                "CronWorkflow" => cx.cron_workflows.wake(&namespace, &owner.name),
                "Issuer" => cx.issuers.wake(&namespace, &owner.name),
                _ => {}
            }
        }
    }
}

/// As much of a pod as the cache keeps.
pub(crate) fn slim(mut pod: Pod) -> Pod {
    pod.metadata.managed_fields = None;
    pod.annotations_mut().retain(|name, _| name.starts_with("sluice.dev/"));
    let is_crowded = super::report_bytes(&pod).is_some();
    pod.spec = pod.spec.map(|spec| PodSpec {
        containers: match is_crowded {
            true => spec
                .containers
                .iter()
                .chain(spec.init_containers.iter().flatten())
                .map(|_| Container::default())
                .collect(),
            false => Vec::new(),
        },
        node_name: spec.node_name,
        scheduling_gates: spec.scheduling_gates,
        ..PodSpec::default()
    });
    if let Some(status) = &mut pod.status {
        for containers in [&mut status.container_statuses, &mut status.init_container_statuses].into_iter().flatten() {
            for container in containers.iter_mut() {
                let ContainerStatus { name, state, .. } = std::mem::take(container);
                *container = ContainerStatus { name, state, ..ContainerStatus::default() };
            }
            containers.shrink_to_fit();
        }
    }
    pod
}
