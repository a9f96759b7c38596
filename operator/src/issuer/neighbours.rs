//! Gathers the issuers of a namespace from the caches, for [`arrange`].

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, Mutex},
};

use k8s_openapi::api::core::v1::Pod;
use kube::{ResourceExt, api::ObjectMeta};
use sluice_crds::v1alpha1::{Issuer, IssuerPhase, IssuerSpec, WorkflowSpec};
use sluice_model::{
    Invalid,
    issuer::IssuerRun,
    messages::SlotSpec,
    neighbours::{Activity, Arranged, Footprint, Member, arrange},
};

use crate::{
    Context, Settings,
    controller::lock,
    pod::{self, FOOTPRINT_ANNOTATION, OWNER_UID_LABEL, TASK_LABEL},
};

/// The UID and the generation of each object that goes into an arrangement, and whether it has succeeded.
type Versions = Vec<(Option<String>, Option<i64>, bool)>;

/// The last arrangement of each namespace. Every Issuer asks for it at every poll, and it seldom changes.
#[derive(Default)]
pub(crate) struct Arrangements(Mutex<HashMap<String, (Versions, Arc<Arrangement>)>>);

/// The running tasks, then the Issuers from the oldest, then the tasks that will read an Issuer when they run.
struct Arrangement {
    members: Vec<Member>,
    arranged: Vec<Arranged>,
    /// Each Issuer's place in both, by its UID.
    places: HashMap<Option<String>, usize>,
}

/// This copy of `issuer` among the others of its namespace.
pub(super) fn arranged(issuer: &Arc<Issuer>, cx: &Context) -> Arranged {
    let namespace = issuer.namespace().unwrap_or_default();
    let mut issuers = cx.issuers.in_namespace(&namespace);
    issuers.retain(|other| other.metadata.name != issuer.metadata.name);
    issuers.push(Arc::clone(issuer));
    let arrangement = arrangement(&namespace, issuers, cx);
    arrangement.arranged[arrangement.places[&issuer.uid()]].clone()
}

/// Refuses a slot of a Workflow's issuer task that would read beside an Issuer.
pub(crate) fn check_task_reader(slot: &SlotSpec, cx: &Context) -> Result<(), Invalid> {
    let mut members = arrangement(&slot.namespace, cx.issuers.in_namespace(&slot.namespace), cx).members.clone();
    members.push(Member::task(vec![slot.clone()], Activity::Active));
    arrange(&members).pop().and_then(|task| task.conflict).map_or(Ok(()), |conflict| Err(conflict.fault))
}

fn arrangement(namespace: &str, mut issuers: Vec<Arc<Issuer>>, cx: &Context) -> Arc<Arrangement> {
    issuers.sort_by_cached_key(|issuer| (issuer.creation_timestamp(), issuer.name_any()));
    let (workflows, crons) = (cx.workflows.in_namespace(namespace), cx.cron_workflows.in_namespace(namespace));
    let workflows = workflows.iter().map(|workflow| (&workflow.metadata, &workflow.spec));
    let mut workflows: Vec<_> =
        workflows.chain(crons.iter().map(|cron| (&cron.metadata, &cron.spec.workflow_spec))).collect();
    workflows.retain(|(_, spec)| readers_of_issuers(spec).next().is_some());
    workflows.sort_by_key(|(metadata, _)| &metadata.uid);
    let mut pods = cx.pods.of_issuers(namespace);
    pods.retain(|pod| !pod::has_ended(pod));

    let version = |metadata: &ObjectMeta, has_succeeded| (metadata.uid.clone(), metadata.generation, has_succeeded);
    let others = workflows.iter().map(|(metadata, _)| *metadata).chain(pods.iter().map(|pod| &pod.metadata));
    let versions = issuers.iter().map(|issuer| version(&issuer.metadata, has_succeeded(issuer)));
    let versions: Versions = versions.chain(others.map(|metadata| version(metadata, false))).collect();
    let kept = &cx.slot_records.arrangements.0;
    if let Some((_, arrangement)) = lock(kept).get(namespace).filter(|(of, _)| *of == versions) {
        return Arc::clone(arrangement);
    }

    let (mut footprints, mut members) = (footprints_by_owner(&pods), Vec::new());
    members
        .extend(footprints.extract_if(.., |(_, task), _| task.is_some()).map(|(_, pods)| Member::running_task(pods)));
    let places = issuers.iter().map(|issuer| issuer.uid()).zip(members.len()..).collect();
    members.extend(issuers.iter().map(|issuer| {
        let pods = footprints.remove(&(issuer.metadata.uid.as_ref(), None)).unwrap_or_default();
        Member { pods, ..Member::issuer(issuer_slots(issuer, &issuers, &cx.settings), activity(issuer)) }
    }));
    for (_, workflow) in workflows {
        let slots = |(name, task)| task_slots(namespace, workflow, name, task, &issuers, &cx.settings);
        members
            .extend(readers_of_issuers(workflow).filter_map(slots).map(|slots| Member::task(slots, Activity::Resting)));
    }
    let arrangement = Arc::new(Arrangement { arranged: arrange(&members), members, places });
    if issuers.is_empty() {
        lock(kept).remove(namespace);
    } else {
        lock(kept).insert(namespace.to_owned(), (versions, Arc::clone(&arrangement)));
    }
    arrangement
}

/// By the owner's UID, and for a Workflow the task.
fn footprints_by_owner(pods: &[Arc<Pod>]) -> BTreeMap<(Option<&String>, Option<&String>), Vec<Footprint>> {
    let mut by_owner = BTreeMap::<_, Vec<_>>::new();
    for pod in pods {
        let footprint = pod.annotations().get(FOOTPRINT_ANNOTATION).and_then(|json| serde_json::from_str(json).ok());
        by_owner
            .entry((pod.labels().get(OWNER_UID_LABEL), pod.labels().get(TASK_LABEL)))
            .or_default()
            .extend(footprint);
    }
    by_owner
}

fn has_succeeded(issuer: &Issuer) -> bool {
    let current =
        issuer.status.as_ref().filter(|status| Some(status.observed_generation) == issuer.metadata.generation);
    current.is_some_and(|status| status.phase == IssuerPhase::Succeeded)
}

fn activity(issuer: &Issuer) -> Activity {
    match (has_succeeded(issuer), issuer.spec.suspend) {
        (true, _) => Activity::Done,
        (false, true) => Activity::Resting,
        (false, false) => Activity::Active,
    }
}

fn upstream<'a>(spec: &IssuerSpec, issuers: &'a [Arc<Issuer>]) -> Option<&'a IssuerSpec> {
    let name = spec.upstream()?;
    issuers.iter().find(|other| other.metadata.name.as_deref() == Some(name)).map(|other| &other.spec)
}

fn run_of(namespace: &str, name: &str, settings: &Settings) -> IssuerRun {
    IssuerRun {
        namespace: namespace.to_owned(),
        name: name.to_owned(),
        default_state_name: name.to_owned(),
        default_storage: settings.default_storage(namespace),
        run: String::new(),
        flow_id: None,
    }
}

fn issuer_slots(issuer: &Issuer, issuers: &[Arc<Issuer>], settings: &Settings) -> Result<Vec<SlotSpec>, Invalid> {
    let namespace = issuer.namespace().unwrap_or_default();
    settings.storage(&namespace, issuer.spec.storage.as_ref())?;
    let run = IssuerRun { run: issuer.uid().unwrap_or_default(), ..run_of(&namespace, &issuer.name_any(), settings) };
    let slots = issuer.spec.slots(&run, upstream(&issuer.spec, issuers))?;
    // A spec whose pods cannot be built leaves the earlier pods running, as any other invalid one does.
    slots.first().map(|slot| pod::slot_pod(settings, issuer, slot)).transpose()?;
    Ok(slots)
}

/// The issuer tasks whose `input.files.issuer` names no task of the Workflow.
fn readers_of_issuers(workflow: &WorkflowSpec) -> impl Iterator<Item = (&str, &IssuerSpec)> {
    let tasks = || workflow.tasks.iter().filter_map(|task| Some((task.name.as_str(), task.issuer.as_ref()?)));
    tasks().filter(move |(_, spec)| spec.upstream().is_some_and(|name| tasks().all(|(task, _)| task != name)))
}

/// Such a task's input is right with no template rendered, and nothing else of it is looked at while it rests.
fn task_slots(
    namespace: &str,
    workflow: &WorkflowSpec,
    name: &str,
    task: &IssuerSpec,
    issuers: &[Arc<Issuer>],
    settings: &Settings,
) -> Option<Vec<SlotSpec>> {
    let task = IssuerSpec { storage: task.storage.clone().or(workflow.storage.clone()), ..task.clone() };
    let run = IssuerRun { flow_id: Some(String::new()), ..run_of(namespace, name, settings) };
    task.slots(&run, upstream(&task, issuers)).ok()
}
