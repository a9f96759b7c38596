//! What a task with `changes` needs of its Workflow: an input that is this run's alone, and that leaves nothing out.

use k8s_openapi::api::core::v1::EnvVar;
use sluice_crds::v1alpha1::{IssuerSpec, Task, WorkflowSpec};
use sluice_model::{
    Invalid, clean_folder,
    issuer::{Change, DAYS_VARIABLE},
};

use crate::{Surroundings, template, topology::Topology};

/// An issuer whose batches another reads.
struct Feeder {
    title: String,
    spec: IssuerSpec,
    /// What its Workflow and its task add to its `env`.
    env: Vec<EnvVar>,
}

/// Faults are named from inside the task.
pub(crate) fn check(task: &Task, workflow: &WorkflowSpec, surroundings: Surroundings<'_>) -> Result<(), Invalid> {
    let Some(issuer) = task.issuer.as_ref().filter(|issuer| issuer.changes.is_some()) else { return Ok(()) };
    let uses = |source: &str, variables: &[&str]| {
        let paths = template::variables(source).unwrap_or_default();
        let hidden = |path: &&String| path.starts_with("run") && workflow.parameters.contains_key("run");
        paths.iter().filter(|path| !hidden(path)).any(|path| variables.contains(&path.as_str()))
    };
    let feeders = feeders(issuer, workflow, surroundings);

    if issuer.input.jobs.as_ref().is_some_and(|jobs| !jobs.scope_to_flow_id) {
        let message = "is not set, so changes would take the jobs of other runs for this one's; set it to true";
        return Err(Invalid::new("issuer.input.jobs.scopeToFlowId", message));
    }
    if let Some(files) = &issuer.input.files {
        let written = feeders.first().and_then(|feeder| feeder.spec.output.as_ref()).map(|output| &output.folder);
        let (field, folder) = files.folder.as_ref().map_or(("issuer", written), |folder| ("folder", Some(folder)));
        if let Some(folder) = folder.filter(|folder| !uses(folder, &["flow_id", "run", "run.time", "run.date"])) {
            let message = format!(
                "the folder {folder:?} is the same in every run, so changes would take what another run left there \
                 for this one's; put {{{{ flow_id }}}} or {{{{ run.date }}}} in it"
            );
            return Err(Invalid::new(format!("issuer.input.files.{field}"), message));
        }
    }
    if let Some((output, manifest)) =
        issuer.output.as_ref().and_then(|output| Some((output, output.manifest.as_ref()?)))
        && ![&output.folder, manifest].iter().any(|source| uses(source, &["flow_id", "run.time"]))
    {
        let message = "a later run could replace it, and its changes would be missed; put {{ flow_id }} or \
                       {{ run.time }} in it or in output.folder";
        return Err(Invalid::new("issuer.output.manifest", message));
    }
    feeders.iter().try_for_each(|feeder| {
        let has_days = feeder.env.iter().chain(&feeder.spec.env).any(|variable| variable.name == DAYS_VARIABLE);
        let dedupe = &feeder.spec.dedupe;
        let hiding = [
            ("changes", feeder.spec.changes.is_some()),
            ("dedupe.loadDeliveredIdsDays", dedupe.load_delivered_ids_days.is_some()),
            ("dedupe.alsoLoad", !dedupe.also_load.is_empty()),
            (DAYS_VARIABLE, has_days),
        ];
        hiding.iter().find(|(_, is_set)| *is_set).map_or(Ok(()), |(field, _)| {
            let message = format!(
                "{} feeds it and has {field}, so the items that it holds back would pass for gone; drop that, or read \
                 its input instead",
                feeder.title
            );
            Err(Invalid::new("issuer.changes", message))
        })?;
        if feeder.spec.input.jobs.as_ref().is_some_and(|jobs| !jobs.scope_to_flow_id) {
            let message =
                format!("{} feeds it with the jobs of any run; set its input.jobs.scopeToFlowId", feeder.title);
            return Err(Invalid::new("issuer.changes", message));
        }
        Ok(())
    })
}

/// For each task with `persist` that comes before one which declares items gone. Named from inside the spec.
pub(crate) fn persist_warnings(workflow: &WorkflowSpec) -> Vec<Invalid> {
    let Ok(topology) = Topology::new(workflow) else { return Vec::new() };
    let declares_gone =
        |task: &&Task| task.issuer.iter().flat_map(|issuer| &issuer.changes).any(|changes| changes.emits(Change::Gone));
    let persisting = workflow.tasks.iter().enumerate().filter(|(_, task)| !task.persist.is_empty());
    let warning = |(index, _)| {
        let reader = topology.following(index).into_iter().map(|later| &workflow.tasks[later]).find(declares_gone)?;
        let message = format!(
            "if these folders make it skip pages that it has seen, as DeltaFetch does, task {:?} will declare their \
             items gone; crawl every page, or take gone out of changes.emit and set changes.maxGone to 100%",
            reader.name
        );
        Some(Invalid::new(format!("tasks[{index}].persist"), message))
    };
    persisting.filter_map(warning).collect()
}

/// The issuers whose items reach `reader`, nearest first: by name, or by a folder that is written the same.
fn feeders(reader: &IssuerSpec, workflow: &WorkflowSpec, surroundings: Surroundings<'_>) -> Vec<Feeder> {
    let as_written = |folder: &str| format!("{}/", clean_folder(folder).replace(' ', ""));
    let (mut found, mut inputs) = (Vec::<Feeder>::new(), Vec::from_iter(reader.input.files.clone()));
    while let Some(input) = inputs.pop() {
        let of_task = |task: &Task| {
            let spec = task.issuer.as_ref()?;
            let writes = input.folder.as_ref().zip(spec.output.as_ref()).is_some_and(|(folder, output)| {
                output.storage.is_none() && as_written(&output.folder).starts_with(&as_written(folder))
            });
            (writes || input.issuer.as_ref() == Some(&task.name)).then(|| Feeder {
                title: format!("task {:?}", task.name),
                spec: spec.clone(),
                env: [&workflow.env[..], &task.env].concat(),
            })
        };
        let mut near: Vec<_> = workflow.tasks.iter().filter_map(of_task).collect();
        if let Some(name) = input.issuer.as_ref().filter(|_| near.is_empty()) {
            let title = format!("the Issuer {name:?}");
            near.extend((surroundings.issuers)(name).map(|spec| Feeder { title, spec, env: Vec::new() }));
        }
        near.retain(|feeder| feeder.spec != *reader && found.iter().all(|known| known.title != feeder.title));
        inputs.extend(near.iter().filter_map(|feeder| feeder.spec.input.files.clone()));
        found.extend(near);
    }
    found
}
