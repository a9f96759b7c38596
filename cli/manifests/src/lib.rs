//! Reads Sluice's objects from manifests as people write them, with the meaning that kubectl gives their YAML, and says
//! at which line each fault is. Start with [`Sources::load_with`]: `files` finds the documents, `yaml` parses them,
//! `object` picks out ours, and `shape` holds each to its schema.

#![warn(clippy::print_stdout, clippy::print_stderr)]

mod fault;
mod files;
mod object;
mod scalar;
mod shape;
mod yaml;

use std::{collections::HashMap, fmt, path::PathBuf};

use serde_json::Value;
use sluice_crds::Resource;
use sluice_model::{Invalid, Storage, did_you_mean};
use sluice_terminal::Usage;

pub use fault::{Fault, Faults};

/// Where manifests come from.
pub struct Sources {
    /// Files, folders of them, or `-` for standard input.
    pub paths: Vec<PathBuf>,
    /// Values that replace the Workflows' own parameters.
    pub parameters: Vec<(String, Value)>,
}

/// One of Sluice's objects, and where it was written.
#[derive(Clone, Debug)]
pub struct Manifest {
    pub resource: Resource,
    /// The object to send to a cluster: as it was written, with the parameters set, and without defaults, status or
    /// the metadata that a server assigns.
    pub written: Value,
    file: String,
    position: yaml::Position,
}

/// Whether there may be objects beside those that were read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Completeness {
    Whole,
    Partial,
}

impl Sources {
    /// Every object of ours, in order, and what `check` makes of them. Fails with [`Faults`], or with [`Usage`] if
    /// there is no object. So that all faults show at once, `check` also runs when some objects could not be read.
    pub fn load_with<T>(
        &self,
        check: impl FnOnce(&[Manifest], Completeness) -> Result<T, Faults>,
    ) -> anyhow::Result<(Vec<Manifest>, T)> {
        let mut found = object::Loaded::default();
        for file in self.paths.iter().flat_map(|path| files::read(path)) {
            match file {
                Ok(file) => found.add_file(file, &self.parameters),
                Err(fault) => found.faults.push(fault),
            }
        }
        let object::Loaded { manifests, mut faults, foreign } = found;
        faults.extend(repeats(&manifests));
        let checked =
            match check(&manifests, if faults.is_empty() { Completeness::Whole } else { Completeness::Partial }) {
                Ok(checked) if faults.is_empty() => checked,
                checked => {
                    faults.extend(checked.err().into_iter().flat_map(|found| found.0));
                    faults.sort_by(|a, b| (&a.file, a.line).cmp(&(&b.file, b.line)));
                    return Err(Faults(faults).into());
                }
            };
        if manifests.is_empty() {
            return Err(self.nothing_found(foreign).into());
        }
        self.check_parameters(&manifests)?;
        Ok((manifests, checked))
    }

    fn nothing_found(&self, foreign: impl IntoIterator<Item = String>) -> Usage {
        let paths: Vec<_> = self.paths.iter().map(|path| files::name(path)).collect();
        let foreign: Vec<_> = foreign.into_iter().take(5).collect();
        let only = if foreign.is_empty() { String::new() } else { format!(", only {}", foreign.join(", ")) };
        Usage(format!(
            "found no Workflow, CronWorkflow or Issuer with apiVersion {} in {}{only}; name the files that hold \
             them, or their own folder",
            object::API_VERSION,
            paths.join(", "),
        ))
    }

    /// A misspelt `--param` would otherwise leave the manifest's own value in force without a word.
    fn check_parameters(&self, manifests: &[Manifest]) -> Result<(), Usage> {
        let specs: Vec<_> = manifests.iter().filter_map(Manifest::workflow_spec).collect();
        for (name, _) in &self.parameters {
            if specs.is_empty() {
                return Err(Usage(format!("--param {name}: only a Workflow has parameters; leave it out")));
            }
            let tasks = |spec: &&sluice_crds::v1alpha1::WorkflowSpec| serde_json::json!([spec.tasks, spec.on_failure]);
            if !specs.iter().any(|spec| tasks(spec).to_string().contains(name.as_str())) {
                let others = specs.iter().flat_map(|spec| spec.parameters.keys()).filter(|other| *other != name);
                let hint = did_you_mean(name, others.map(String::as_str));
                tracing::warn!("--param {name}: no template uses it{hint}");
            }
        }
        Ok(())
    }
}

pub fn parse_parameter(text: &str) -> Result<(String, Value), String> {
    let (name, value) = text.split_once('=').filter(|(name, _)| !name.is_empty()).ok_or("write it as NAME=VALUE")?;
    let mut documents = yaml::parse(value).map_err(|error| format!("{}; put text in quotes", error.message))?;
    match documents.pop() {
        Some(document) if documents.is_empty() => Ok((name.to_owned(), document.value)),
        Some(_) => Err("it holds several YAML documents; give one value".into()),
        None => Ok((name.to_owned(), value.into())),
    }
}

fn repeats(manifests: &[Manifest]) -> Vec<Fault> {
    let mut seen = HashMap::new();
    let mut faults = Vec::new();
    for manifest in manifests.iter().filter(|manifest| manifest.written["metadata"]["name"].is_string()) {
        if let Some(first) = seen.insert((manifest.namespace(), manifest.to_string()), manifest) {
            let message =
                format!("is also the name at {}:{}; rename one, or give it once", first.file, first.position.line);
            faults.push(manifest.fault(Invalid::new("metadata.name", message)));
        }
    }
    faults
}

impl Manifest {
    /// The name, or the prefix in `generateName`.
    pub fn name(&self) -> &str {
        object::name(&self.written)
    }

    pub fn namespace(&self) -> &str {
        self.written["metadata"]["namespace"].as_str().unwrap_or("default")
    }

    /// The graph of a Workflow or a CronWorkflow.
    pub fn workflow_spec(&self) -> Option<&sluice_crds::v1alpha1::WorkflowSpec> {
        match &self.resource {
            Resource::Workflow(workflow) => Some(&workflow.spec),
            Resource::CronWorkflow(cron) => Some(&cron.spec.workflow_spec),
            Resource::Issuer(_) => None,
        }
    }

    /// Places a fault whose field is named from the top of the object, as `spec.input`.
    pub fn fault(&self, invalid: Invalid) -> Fault {
        Fault::in_object(&self.file, &self.position, &self.to_string(), &invalid)
    }

    /// The storage that the object names itself.
    pub fn storage(&self) -> Option<&Storage> {
        match &self.resource {
            Resource::Issuer(issuer) => issuer.spec.storage.as_ref(),
            _ => self.workflow_spec()?.storage.as_ref(),
        }
    }

    /// Moves a fault of a Workflow's `spec` to where this object has that.
    pub fn in_workflow_spec(&self, invalid: Invalid) -> Invalid {
        match self.resource {
            Resource::CronWorkflow(_) => {
                Invalid { field: invalid.field.replacen("spec", "spec.workflowSpec", 1), ..invalid }
            }
            _ => invalid,
        }
    }
}

/// As kubectl takes it: `swf/shop`.
impl fmt::Display for Manifest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&object::title(&self.written))
    }
}
