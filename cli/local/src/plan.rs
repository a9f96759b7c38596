//! From manifests to what will run, with every check that needs the objects together.

use std::collections::HashSet;

use anyhow::Context;
use kube::{Resource as _, ResourceExt, api::ObjectMeta};
use sluice_crds::{
    Resource,
    v1alpha1::{CronWorkflow, Issuer, IssuerSpec, Workflow},
};
use sluice_graph::{Graph, Surroundings};
use sluice_manifests::{Completeness, Fault, Faults, Manifest};
use sluice_model::{
    Invalid, Object, Storage,
    issuer::IssuerRun,
    messages::SlotSpec,
    neighbours::{Activity, Member, arrange},
};

use crate::{DEFAULT_STORAGE, environment, saved, workflow::PARAMETERS_ANNOTATION};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// Everything runs at once, in one default storage.
    Run,
    /// The objects may be meant for a cluster, where each namespace has a default storage of its own.
    Lint,
}

pub struct Plan {
    pub workflows: Vec<PlannedWorkflow>,
    pub issuers: Vec<PlannedIssuer>,
    /// The Issuers that an `input.files.issuer` may name.
    known: Vec<Issuer>,
    default_storage: Storage,
    purpose: Purpose,
}

pub struct PlannedWorkflow {
    pub object: Workflow,
    pub storage: Storage,
}

pub struct PlannedIssuer {
    pub object: Issuer,
    pub storage: Storage,
    pub slots: Vec<SlotSpec>,
    /// The places of the Issuers that must end before this one can.
    pub waits_for: Vec<usize>,
}

/// Warns of objects that are right for a cluster, and that `sluice run` would refuse to run together.
pub fn lint(manifests: &[Manifest], completeness: Completeness) -> Result<(), Faults> {
    let storage = Storage { url: DEFAULT_STORAGE.into(), ..Storage::default() };
    Plan::new(manifests, completeness, &storage, Purpose::Lint)?;
    if completeness == Completeness::Whole
        && manifests.len() > 1
        && let Err(faults) = Plan::new(manifests, completeness, &storage, Purpose::Run)
    {
        tracing::warn!("these objects are valid on a cluster, but one sluice run would refuse them together: {faults}");
    }
    Ok(())
}

impl Plan {
    pub fn new(
        manifests: &[Manifest],
        completeness: Completeness,
        default_storage: &Storage,
        purpose: Purpose,
    ) -> Result<Self, Faults> {
        let known = manifests.iter().filter_map(|manifest| match &manifest.resource {
            Resource::Issuer(issuer) => Some(Issuer { metadata: admit(manifest, &issuer.metadata), ..*issuer.clone() }),
            _ => None,
        });
        let mut plan = Self::empty(known.collect(), default_storage, purpose);
        let (mut faults, mut members) = (Vec::new(), Vec::new());
        for manifest in manifests {
            match plan.add(manifest) {
                Ok(added) => members.extend(added.into_iter().map(|member| (manifest, member))),
                Err(invalid)
                    if completeness == Completeness::Partial && invalid.field.ends_with("input.files.issuer") => {}
                Err(invalid) => faults.push(manifest.fault(invalid)),
            }
        }
        faults.extend(plan.arrange(members));
        if faults.is_empty() { Ok(plan) } else { Err(Faults(faults)) }
    }

    /// Workflows as an earlier run saved them. The Issuers that ran beside them are known, but do not run.
    pub async fn of_saved(workflows: Vec<Workflow>, storage: &Storage) -> anyhow::Result<Self> {
        let mut plan = Self::empty(Vec::new(), storage, Purpose::Run);
        for namespace in workflows.iter().filter_map(ResourceExt::namespace).collect::<HashSet<_>>() {
            plan.known.extend(saved::saved_issuers(storage, &namespace).await?);
        }
        for mut object in workflows {
            object.spec.cancel = false;
            // The object was found here, wherever a relative path in its spec now leads.
            let storage = object.spec.storage.take_if(|own| own.bucket().is_some()).unwrap_or_else(|| storage.clone());
            object.spec.storage = storage.bucket().is_some().then(|| storage.clone());
            plan.graph(&object).with_context(|| format!("swf/{}", object.name_any()))?;
            if plan.workflows.iter().all(|earlier| earlier.object.metadata != object.metadata) {
                plan.workflows.push(PlannedWorkflow { object, storage });
            }
        }
        Ok(plan)
    }

    /// Notes the parameters from the command line, which a resumed run keeps.
    pub fn with_parameters(mut self, parameters: &Object) -> Self {
        for workflow in self.workflows.iter_mut().filter(|_| !parameters.is_empty()) {
            let json = serde_json::Value::Object(parameters.clone()).to_string();
            workflow.object.annotations_mut().insert(PARAMETERS_ANNOTATION.into(), json);
        }
        self
    }

    pub fn graph(&self, workflow: &Workflow) -> Result<Graph, Invalid> {
        let namespace = workflow.namespace().unwrap_or_default();
        let issuers = |name: &str| self.issuer(&namespace, name).cloned();
        let default_storage = Some(&self.default_storage_of(&namespace));
        Graph::validate(workflow, Surroundings { default_storage, cron_name: None, issuers: &issuers })
    }

    fn empty(known: Vec<Issuer>, default_storage: &Storage, purpose: Purpose) -> Self {
        Self { workflows: Vec::new(), issuers: Vec::new(), known, default_storage: default_storage.clone(), purpose }
    }

    fn default_storage_of(&self, namespace: &str) -> Storage {
        match self.purpose {
            Purpose::Run => self.default_storage.clone(),
            Purpose::Lint => self.default_storage.for_namespace(namespace),
        }
    }

    fn issuer(&self, namespace: &str, name: &str) -> Option<&IssuerSpec> {
        let is_named = |issuer: &&Issuer| issuer.name_any() == name && issuer.namespace().as_deref() == Some(namespace);
        self.known.iter().find(is_named).map(|issuer| &issuer.spec)
    }

    /// Tells each Issuer of its neighbours, and gives the conflicts among them all.
    fn arrange(&mut self, members: Vec<(&Manifest, Member)>) -> Vec<Fault> {
        let (manifests, members): (Vec<_>, Vec<_>) = members.into_iter().unzip();
        let issuers: Vec<_> = (0..members.len()).filter(|place| !members[*place].is_task).collect();
        let mut faults = Vec::new();
        for ((place, arranged), manifest) in arrange(&members).into_iter().enumerate().zip(manifests) {
            let slots = arranged.slots.unwrap_or_default();
            faults.extend(arranged.conflict.map(|conflict| fault_in_issuer(manifest, &slots, conflict.fault)));
            if let Ok(issuer) = issuers.binary_search(&place) {
                let waits_for = arranged.waits_for.iter().filter_map(|other| issuers.binary_search(other).ok());
                (self.issuers[issuer].slots, self.issuers[issuer].waits_for) = (slots, waits_for.collect());
            }
        }
        faults
    }

    /// Gives the Issuer, or the Workflow's issuer tasks.
    fn add(&mut self, manifest: &Manifest) -> Result<Vec<Member>, Invalid> {
        let storage = manifest.storage().cloned().unwrap_or_else(|| self.default_storage_of(manifest.namespace()));
        let (metadata, spec) = match &manifest.resource {
            Resource::Issuer(issuer) => {
                let object = Issuer { metadata: admit(manifest, &issuer.metadata), ..*issuer.clone() };
                return self.add_issuer(object, storage).map_err(|invalid| invalid.under("spec"));
            }
            Resource::Workflow(workflow) => (&workflow.metadata, &workflow.spec),
            Resource::CronWorkflow(cron) => {
                cron.spec.validate().map_err(|invalid| invalid.under("spec"))?;
                (&cron.metadata, &cron.spec.workflow_spec)
            }
        };
        let mut object = Workflow { metadata: admit(manifest, metadata), spec: spec.clone(), status: None };
        if let Resource::CronWorkflow(cron) = &manifest.resource {
            let cron = CronWorkflow { metadata: object.metadata.clone(), ..*cron.clone() };
            object.metadata.owner_references = cron.controller_owner_ref(&()).map(|owner| vec![owner]);
            object.annotations_mut().extend(cron.run_annotations(None));
        }
        let graph = self.graph(&object).map_err(|invalid| manifest.in_workflow_spec(invalid))?;
        let is_twin = |other: &PlannedWorkflow| {
            (other.object.name_any(), other.object.namespace()) == (object.name_any(), object.namespace())
        };
        if self.purpose == Purpose::Run && self.workflows.iter().any(is_twin) {
            let message = "a CronWorkflow runs here as a Workflow of its name, and there is another; run one at a time";
            return Err(Invalid::new("metadata.name", message));
        }
        self.workflows.push(PlannedWorkflow { object, storage });
        Ok(graph.issuer_readers().map(|slot| Member::task(vec![slot], activity(spec.suspend))).collect())
    }

    fn add_issuer(&mut self, object: Issuer, storage: Storage) -> Result<Vec<Member>, Invalid> {
        let (namespace, name) = (object.namespace().unwrap_or_default(), object.name_any());
        let upstream = object.spec.upstream().and_then(|upstream| self.issuer(&namespace, upstream));
        let run = IssuerRun {
            default_storage: self.default_storage_of(&namespace),
            default_state_name: name.clone(),
            // The same each time, so that a restart takes over from a killed run without waiting for its lease.
            run: format!("local-{name}"),
            flow_id: None,
            namespace,
            name,
        };
        let slots = environment::for_issuer(&object.spec).slots(&run, upstream)?;
        let member = Member::issuer(Ok(slots), activity(object.spec.suspend));
        self.issuers.push(PlannedIssuer { object, storage, slots: Vec::new(), waits_for: Vec::new() });
        Ok(vec![member])
    }
}

fn activity(is_suspended: bool) -> Activity {
    if is_suspended { Activity::Resting } else { Activity::Active }
}

/// `invalid` is named from inside the spec of the Issuer or the task that has these slots.
fn fault_in_issuer(manifest: &Manifest, slots: &[SlotSpec], invalid: Invalid) -> Fault {
    let task = manifest.workflow_spec().zip(slots.first());
    manifest.fault(match task.and_then(|(spec, slot)| spec.tasks.iter().position(|task| task.name == slot.name)) {
        Some(task) => manifest.in_workflow_spec(invalid.under(&format!("spec.tasks[{task}].issuer"))),
        None => invalid.under("spec"),
    })
}

/// Fills in what an API server would on creating the object.
fn admit(manifest: &Manifest, written: &ObjectMeta) -> ObjectMeta {
    let suffix: String = std::iter::repeat_with(fastrand::lowercase).take(5).collect();
    ObjectMeta {
        name: Some(written.name.clone().unwrap_or_else(|| format!("{}{suffix}", manifest.name()))),
        namespace: Some(manifest.namespace().to_owned()),
        uid: Some(format!("{:032x}", fastrand::u128(..))),
        generation: Some(1),
        creation_timestamp: Some(jiff::Timestamp::now().into()),
        ..written.clone()
    }
}
