//! Shows each step what the other Workflows of its namespace claim of the pools.
//!
//! Their statuses say so, but the cache is behind a status that is being written. So a step leaves a promise, which
//! counts until the cache has moved past the copy that it was planned from. By then its write has either failed or is in
//! the cache. The steps of one namespace run one at a time, so no two take the same unit.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Mutex,
};

use jiff::Timestamp;
use kube::ResourceExt;
use sluice_crds::v1alpha1::{Workflow, WorkflowStatus};
use sluice_graph::{Event, Graph, Plan, PoolClaims};

use crate::{
    Context,
    controller::lock,
    error::{INTERNAL_ERROR, INVALID_SPEC},
    pod::{self, OWNER_UID_LABEL, USES_ANNOTATION, WORKFLOW_LABEL},
    stored::{self, Key, Stored},
};

/// By Workflow: the resource version that was planned from, and the claims that were planned.
#[derive(Default)]
pub(crate) struct Promises(Mutex<HashMap<Key, (Option<String>, PoolClaims)>>);

/// Must run in the namespace's turn.
pub(super) fn step(graph: &Graph, workflow: &Workflow, events: &[Event], cx: &Context) -> Plan {
    let blank = WorkflowStatus::default();
    let status = workflow.status.as_ref().unwrap_or(&blank);
    if workflow.spec.pools.is_empty() {
        return graph.step(status, events, Timestamp::now());
    }
    let plan = graph.step_among(status, events, &others(workflow, cx), Timestamp::now());
    let mut promises = lock(&cx.pool_promises.0);
    let (version, mut claims) = (workflow.resource_version(), plan.status.pools.clone());
    // An earlier write from this copy that got no reply may still take effect.
    if let Some((_, earlier)) = promises.get(&stored::key(workflow)).filter(|(from, _)| *from == version) {
        hold_no_less(&mut claims, earlier);
    }
    promises.insert(stored::key(workflow), (version, claims));
    plan
}

fn hold_no_less(claims: &mut PoolClaims, than: &PoolClaims) {
    for (pool, other) in than.iter().filter(|(_, claim)| claim.held > 0) {
        let claim = claims.entry(pool.clone()).or_default();
        (claim.held, claim.capacity) = (claim.held.max(other.held), claim.capacity.or(other.capacity));
    }
}

/// A Workflow that takes in no job's end has claims that may be out of date.
fn is_served(workflow: &Workflow) -> bool {
    let mut conditions = workflow.status.iter().flat_map(|status| &status.conditions);
    workflow.metadata.deletion_timestamp.is_none()
        && !conditions.any(|condition| [INVALID_SPEC, INTERNAL_ERROR].contains(&condition.reason.as_str()))
}

fn others(workflow: &Workflow, cx: &Context) -> Vec<(String, PoolClaims)> {
    let namespace = workflow.namespace().unwrap_or_default();
    // Read before the cache, since a promise is dropped only after the cache has moved on.
    let promises = lock(&cx.pool_promises.0).clone();
    let mut by_uid = BTreeMap::new();
    for other in cx.workflows.in_namespace(&namespace) {
        let promised = promises.get(&stored::key(&*other)).filter(|(from, _)| *from == other.resource_version());
        let recorded = other.status.as_ref().map(|status| status.pools.clone()).unwrap_or_default();
        let is_mended = promised.is_some_and(|(_, claims)| *claims != recorded);
        if !is_served(&other) && !is_mended {
            continue;
        }
        let mut claims = promised.map_or(&recorded, |(_, claims)| claims).clone();
        hold_no_less(&mut claims, &recorded);
        by_uid.insert(other.uid(), (other.name_any(), claims));
    }

    // The pods of any other Workflow, such as a deleted one, hold their units until they have ended.
    let (now, mut unserved) = (Timestamp::now(), BTreeMap::<_, (String, PoolClaims)>::new());
    for pod in cx.pods.using_pools(&namespace) {
        let owner = pod.labels().get(OWNER_UID_LABEL).cloned();
        let is_over = pod::has_ended(&pod) || pod::abandoned_at(&pod).is_some_and(|time| time <= now);
        if is_over || by_uid.contains_key(&owner) {
            continue;
        }
        if let Some(time) = pod::abandoned_at(&pod) {
            cx.workflows.wake_at(&namespace, &workflow.name_any(), time);
        }
        let name = pod.labels().get(WORKFLOW_LABEL).cloned().unwrap_or_default();
        let (_, claims) = unserved.entry(owner).or_insert((name, PoolClaims::new()));
        let uses = pod.annotations().get(USES_ANNOTATION).and_then(|json| serde_json::from_str(json).ok());
        for (pool, amount) in uses.unwrap_or_else(BTreeMap::<String, u32>::new) {
            claims.entry(pool).or_default().held += u64::from(amount);
        }
    }
    let others = by_uid.into_iter().chain(unserved).filter(|(uid, _)| *uid != workflow.metadata.uid);
    others.map(|(_, other)| other).filter(|(_, claims)| !claims.is_empty()).collect()
}

/// To be called once the cache holds `new`.
pub(crate) fn note_change(cx: &Context, old: Option<&Stored<Workflow>>, new: Option<&Stored<Workflow>>) {
    let Some(key) = new.or(old).map(stored::key) else { return };
    let claims = |stored: Option<&Stored<Workflow>>| {
        let workflow = stored.and_then(Stored::decoded).filter(|workflow| is_served(workflow));
        workflow.and_then(|workflow| Some(workflow.status.as_ref()?.pools.clone())).unwrap_or_default()
    };
    let (version, mut promises) = (new.and_then(Stored::resource_version), lock(&cx.pool_promises.0));
    let is_settled = promises.get(&key).is_some_and(|(from, _)| *from != version);
    let promised = is_settled.then(|| promises.remove(&key)).flatten();
    drop(promises);
    if claims(old) != claims(new) || promised.is_some_and(|(_, promised)| promised != claims(new)) {
        wake_waiters(cx, &key.0);
    }
}

pub(crate) fn wake_waiters(cx: &Context, namespace: &str) {
    for workflow in cx.workflows.in_namespace(namespace) {
        // One that has only just begun to wait does not show it yet.
        if !workflow.spec.pools.is_empty() && workflow.status.as_ref().is_none_or(|status| status.finished.is_none()) {
            cx.workflows.wake(namespace, &workflow.name_any());
        }
    }
}
