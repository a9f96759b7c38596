//! The slots of an Issuer or of an issuer task, as its runners have them, for commands that go to its storage.

use std::sync::Arc;

use anyhow::{Context, anyhow, bail};
use sluice_crds::v1alpha1::TaskPhase;
use sluice_graph::{Graph, Surroundings};
use sluice_issuer::admin::{RejectFilter, RejectRecord, is_only_rejecter, latest_rejects};
use sluice_model::{clean_folder, issuer::IssuerRun, messages::SlotSpec};
use sluice_store::Store;
use sluice_terminal::Usage;

use crate::{Kind, Location, Object, Reference, attempts::Selection, status_of};

pub struct Slots {
    /// As the commands take it: `sis/dedupe`, or `swf/shop deliver`.
    pub title: String,
    /// There is at least one.
    pub all: Vec<SlotSpec>,
    pub store: Arc<dyn Store>,
    /// A run of a CronWorkflow has only its own rejects.
    pub rejects: RejectFilter,
    /// Another Issuer of the namespace has the same rejects folder.
    shares_rejects_folder: bool,
    /// Of an issuer task.
    phase: Option<TaskPhase>,
}

impl Slots {
    /// Of the Issuer or issuer task that the user means.
    pub async fn find(location: &Location, reference: &Reference, task: Option<&str>) -> anyhow::Result<Self> {
        let name = &reference.name;
        if reference.kind == Some(Kind::CronWorkflow) {
            return Self::of_cron(location, name, task).await;
        }
        let error = match find_stateful(location, reference).await {
            Ok(run) if run.name() != name => return Self::of_cron(location, name, task).await,
            Ok(object) => return Self::of(location, &object, task).await,
            Err(error) if reference.kind.is_some() || task.is_some() || error.is::<Usage>() => {
                return Err(error);
            }
            Err(error) => error,
        };
        // An issuer task's own messages know only its own name.
        let mut workflows = location.list(Kind::Workflow, Some(&location.namespace)).await?;
        workflows.retain(|object| issuer_task(object, Some(name)).is_ok());
        match workflows.as_slice() {
            [] => Err(error),
            [only] => Self::of(location, only, Some(name)).await,
            [.., last] => bail!(Usage(format!("several Workflows have a task {name}; name one, as in {last} {name}"))),
        }
    }

    /// As its latest run had them.
    async fn of_cron(location: &Location, name: &str, task: Option<&str>) -> anyhow::Result<Self> {
        let latest = find_stateful(location, &Reference { kind: Some(Kind::CronWorkflow), name: name.into() }).await?;
        let slots = Self::of(location, &latest, task).await?;
        Ok(Self { title: format!("scwf/{name} {}", slots.all[0].name), rejects: RejectFilter::default(), ..slots })
    }

    pub async fn of(location: &Location, object: &Object, task: Option<&str>) -> anyhow::Result<Self> {
        let (storage, issuers) =
            (location.storage_of(object)?, location.list(Kind::Issuer, Some(object.namespace())).await?);
        // A local run's folder may have been moved since, or be named from another working folder.
        let localize = |own: &mut Option<sluice_model::Storage>| drop(own.take_if(|_| location.cluster().is_none()));
        let neighbour = |name: &str| {
            let mut spec = issuers.iter().find(|other| other.name() == name)?.issuer()?.spec.clone();
            localize(&mut spec.storage);
            Some(spec)
        };
        let mut phase = None;
        let (title, all) = if let Some(issuer) = object.issuer() {
            if let Some(task) = task {
                bail!(Usage(format!("{object} has no tasks; leave {task:?} out")));
            }
            let run = IssuerRun {
                namespace: object.namespace().to_owned(),
                name: object.name().to_owned(),
                default_state_name: object.name().to_owned(),
                default_storage: storage.clone(),
                run: object.metadata.uid.clone().unwrap_or_default(),
                flow_id: None,
            };
            let mut spec = issuer.spec.clone();
            localize(&mut spec.storage);
            (object.to_string(), spec.slots(&run, spec.upstream().and_then(neighbour).as_ref()))
        } else {
            let mut workflow = object.workflow()?.clone();
            localize(&mut workflow.spec.storage);
            let task = issuer_task(object, task)?;
            phase = status_of(&workflow).task(&task).map(|task| task.phase);
            let cron_name = cron_of(object);
            let graph = Graph::validate(
                &workflow,
                Surroundings { default_storage: Some(&storage), cron_name, issuers: &neighbour },
            );
            (format!("{object} {task}"), graph.and_then(|graph| graph.task_slots(status_of(&workflow), &task)))
        };
        let all = all.with_context(|| format!("the folders of {title} are not known"))?;
        let first = all.first().with_context(|| format!("{title} has no slots"))?;
        let store = location.open(&first.storage, object.namespace()).await?;
        let rejects =
            RejectFilter { workflow: cron_of(object).map(|_| object.name().to_owned()), ..RejectFilter::default() };
        let has_folder = |other: &Object| {
            let named = other.issuer().and_then(|issuer| issuer.spec.rejects.folder.as_deref()).map(clean_folder);
            named.unwrap_or_else(|| format!("rejected/{}", other.name())) == clean_folder(&first.rejects_folder())
        };
        let is_other = |other: &&Object| object.issuer().is_none() || other.name() != object.name();
        let shares_rejects_folder = issuers.iter().map(Arc::as_ref).filter(is_other).any(has_folder);
        Ok(Self { store, title, all, rejects, shares_rejects_folder, phase })
    }

    /// Oldest first.
    pub async fn latest_rejects(&self, limit: usize) -> anyhow::Result<Vec<RejectRecord>> {
        Ok(latest_rejects(&self.store, &self.all[0], &self.rejects, limit).await?)
    }

    /// Whether the records that name no owner can only be this issuer's.
    pub async fn owns_all_rejects(&self) -> anyhow::Result<bool> {
        Ok(!self.shares_rejects_folder && is_only_rejecter(&self.store, &self.all[0]).await?)
    }

    /// When what a command has left in storage takes effect.
    pub fn when_it_acts(&self) -> &'static str {
        match self.all[0].flow_id {
            Some(_) if self.phase == Some(TaskPhase::Succeeded) => "the task acts on it in the Workflow's next run",
            Some(_) => "the task acts on it in its next attempt, after sluice retry or in the next run",
            None => "the issuer acts on it by itself while it runs",
        }
    }

    pub async fn output_store(&self, location: &Location) -> anyhow::Result<Arc<dyn Store>> {
        let slot = &self.all[0];
        match slot.spec.output.as_ref().and_then(|output| output.storage.as_ref()) {
            Some(storage) => location.open(storage, &slot.namespace).await,
            None => Ok(self.store.clone()),
        }
    }
}

/// The Issuer or the Workflow that the user means. A CronWorkflow stands for its latest run, whose state all share.
pub async fn find_stateful(location: &Location, reference: &Reference) -> anyhow::Result<Arc<Object>> {
    let name = reference.name.as_str();
    let error = match reference.kind {
        Some(Kind::CronWorkflow) => anyhow!("{reference} has no run"),
        kind => match location.find(reference, &[Kind::Issuer, Kind::Workflow]).await {
            Err(error) if kind.is_none() && !error.is::<Usage>() => error,
            found => return found,
        },
    };
    let runs = location.list(Kind::Workflow, Some(&location.namespace)).await?;
    // A local run saves a CronWorkflow as a Workflow of its name.
    let is_its_run =
        |run: &Arc<Object>| cron_of(run).or(location.cluster().is_none().then(|| run.name())) == Some(name);
    runs.into_iter().filter(is_its_run).max_by_key(|run| run.created()).ok_or(error)
}

fn cron_of(workflow: &Object) -> Option<&str> {
    let cron = workflow.metadata.owner_references.iter().flatten().find(|owner| owner.kind == "CronWorkflow");
    cron.map(|owner| owner.name.as_str())
}

fn issuer_task(object: &Object, given: Option<&str>) -> anyhow::Result<String> {
    given.iter().try_for_each(|task| Selection { task: (*task).to_owned(), part: None }.check(object))?;
    let tasks = object.workflow()?.spec.tasks.iter().filter(|task| task.issuer.is_some());
    let names: Vec<_> = tasks.map(|task| task.name.as_str()).collect();
    match (given, names.as_slice()) {
        (Some(task), _) if names.contains(&task) => Ok(task.to_owned()),
        (None, [only]) => Ok((*only).to_owned()),
        (_, []) => bail!(Usage(format!("{object} has no issuer task; name an Issuer as sis/NAME"))),
        _ => bail!(Usage(format!("name one of the issuer tasks of {object}: {}", names.join(", ")))),
    }
}
