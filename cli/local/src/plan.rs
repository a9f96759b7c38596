//! From manifests to what will run, with every check that needs the objects together.

use std::collections::HashSet;

use anyhow::Context;
use kube::{ResourceExt, api::ObjectMeta};
use sluice_crds::{
    Resource,
    v1alpha1::{Issuer, IssuerSpec, Workflow},
};
use sluice_graph::{Graph, Surroundings};
use sluice_manifests::{Completeness, Fault, Faults, Manifest};
use sluice_model::{Invalid, Object, Storage, issuer::IssuerRun, messages::SlotSpec};

use crate::{DEFAULT_STORAGE, environment, saved, workflow::PARAMETERS_ANNOTATION};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// Everything runs at once, in one default storage.
    Run,
    /// The objects may be meant for a cluster, where Workflows run at different times and namespaces keep apart.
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
}

/// The slots of one object, which must not read beside another's.
struct Reader<'a> {
    manifest: &'a Manifest,
    slots: Vec<SlotSpec>,
}

pub fn lint(manifests: &[Manifest], completeness: Completeness) -> Result<(), Faults> {
    Plan::new(manifests, completeness, &Storage { url: DEFAULT_STORAGE.into(), ..Storage::default() }, Purpose::Lint)
        .map(drop)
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
        let (mut faults, mut readers) = (Vec::new(), Vec::<Reader>::new());
        for manifest in manifests {
            match plan.add(manifest) {
                Ok(slots) => {
                    let reader = Reader { manifest, slots };
                    faults.extend(readers.iter().find_map(|first| reader.clash(first, purpose)));
                    readers.push(reader);
                }
                Err(invalid)
                    if completeness == Completeness::Partial && invalid.field.ends_with("input.files.issuer") => {}
                Err(invalid) => faults.push(manifest.fault(invalid)),
            }
        }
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

    /// Gives the slots that the object will read with.
    fn add(&mut self, manifest: &Manifest) -> Result<Vec<SlotSpec>, Invalid> {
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
        let object = Workflow { metadata: admit(manifest, metadata), spec: spec.clone(), status: None };
        let graph = self.graph(&object).map_err(|invalid| manifest.in_workflow_spec(invalid))?;
        let is_twin = |other: &PlannedWorkflow| {
            (other.object.name_any(), other.object.namespace()) == (object.name_any(), object.namespace())
        };
        if self.purpose == Purpose::Run && self.workflows.iter().any(is_twin) {
            let message = "a CronWorkflow runs here as a Workflow of its name, and there is another; run one at a time";
            return Err(Invalid::new("metadata.name", message));
        }
        self.workflows.push(PlannedWorkflow { object, storage });
        Ok(graph.issuer_slots())
    }

    fn add_issuer(&mut self, object: Issuer, storage: Storage) -> Result<Vec<SlotSpec>, Invalid> {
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
        self.issuers.push(PlannedIssuer { object, storage, slots: slots.clone() });
        Ok(slots)
    }
}

impl Reader<'_> {
    fn clash(&self, first: &Self, purpose: Purpose) -> Option<Fault> {
        let workflow = self.manifest.workflow_spec();
        if purpose == Purpose::Lint && workflow.is_some() && first.manifest.workflow_spec().is_some() {
            return None;
        }
        let (slot, invalid) = self.slots.iter().find_map(|slot| {
            first.slots.iter().find_map(|earlier| slot.check_second_reader(earlier).err()).map(|fault| (slot, fault))
        })?;
        let task = workflow.and_then(|spec| spec.tasks.iter().position(|task| task.name == slot.name));
        Some(self.manifest.fault(match task {
            Some(task) => self.manifest.in_workflow_spec(invalid.under(&format!("spec.tasks[{task}].issuer"))),
            None => invalid.under("spec"),
        }))
    }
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
