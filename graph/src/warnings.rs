//! What `sluice lint` warns of: manifests that are valid, and probably do not mean what they say.

use std::collections::HashSet;

use serde_json::{Value, json};
use sluice_crds::v1alpha1::{IssuerSpec, Task, WorkflowSpec};
use sluice_model::{Invalid, did_you_mean, issuer::JobTarget};

use crate::rendered::{strings, templates};

/// Fields that something other than the scheduler renders, or that belong to another tool, wherever they stand.
const RENDERED_ELSEWHERE: [&str; 5] = [".output.fileName", ".output.manifest", ".seeds[", ".body", ".pod."];

/// Named from inside the spec, as `tasks[0].env[0].value`.
pub fn workflow_warnings(spec: &WorkflowSpec) -> Vec<Invalid> {
    let mut rendered = HashSet::from([".onFailure.command".to_owned()]);
    let mut warnings = Vec::new();
    for (index, task) in spec.tasks.iter().enumerate() {
        rendered.extend(templates(task).into_iter().map(|(field, _)| format!(".tasks[{index}].{field}")));
        let field = format!("tasks[{index}].issuer.input.jobs.target");
        warnings.extend(unmatched_target(task, spec).map(|message| Invalid::new(field, message)));
        let jobs = task.issuer.as_ref().and_then(|issuer| issuer.input.jobs.as_ref());
        if jobs.is_some_and(|jobs| !jobs.scope_to_flow_id)
            && task.checks.as_ref().is_some_and(|checks| !checks.warn_only)
        {
            let message =
                "is off, so when a run's items fail these checks, the next run reads them again; set it to true";
            warnings.push(Invalid::new(format!("tasks[{index}].issuer.input.jobs.scopeToFlowId"), message));
        }
        if reads_failed_attempts(task, spec) {
            let message = "is off, so a failed attempt's items are delivered, and win over its retry's; set it to true";
            warnings.push(Invalid::new(format!("tasks[{index}].issuer.input.jobs.skipFailed"), message));
        }
    }
    warnings.extend(unrendered(&json!(spec), &rendered));
    warnings.extend(crate::changes::persist_warnings(spec));
    warnings
}

/// Of a task with checks, in a Workflow whose spiders and commands have none to hold their failed attempts back.
fn reads_failed_attempts(reader: &Task, spec: &WorkflowSpec) -> bool {
    let Some(issuer) = reader.issuer.as_ref().filter(|issuer| issuer.changes.is_none()) else { return false };
    let is_exempt = |task: &Task| task.checks.is_some() || task.spider.as_ref().is_some_and(|s| s.redis.is_some());
    reader.checks.is_some()
        && issuer.input.jobs.as_ref().is_some_and(|jobs| !jobs.skip_failed)
        && !spec.tasks.iter().any(|task| task.issuer.is_none() && is_exempt(task))
}

pub fn issuer_warnings(spec: &IssuerSpec) -> Vec<Invalid> {
    unrendered(&json!(spec), &HashSet::new())
}

fn unrendered(spec: &Value, rendered: &HashSet<String>) -> Vec<Invalid> {
    let mut found = Vec::new();
    strings(String::new(), spec, &mut found);
    found.retain(|(field, text)| {
        text.split_once("{{").is_some_and(|(_, rest)| rest.contains("}}"))
            && !rendered.contains(field)
            && !RENDERED_ELSEWHERE.iter().any(|part| field.contains(part))
    });
    let message = "has {{ }}, but is no template, so the braces are used as they are; write the value itself";
    found.into_iter().map(|(field, _)| Invalid::new(&field[1..], message)).collect()
}

fn unmatched_target(reader: &Task, spec: &WorkflowSpec) -> Option<String> {
    let jobs = reader.issuer.as_ref()?.input.jobs.as_ref().filter(|jobs| jobs.scope_to_flow_id)?;
    let target = JobTarget::parse(&jobs.target)?;
    let writers = spec.tasks.iter().filter(|task| task.issuer.is_none());
    let names = writers.map(|task| task.spider.as_ref().map_or(task.name.as_str(), |spider| &spider.name));
    let way_out = match did_you_mean(jobs.target.split_once(':')?.1.trim(), names) {
        hint if hint.is_empty() => "; name a spider of this Workflow, or a command's task".to_owned(),
        hint => hint,
    };
    let cause = "matches no task of this Workflow, and scopeToFlowId leaves out the jobs of other runs";
    (!spec.tasks.iter().any(|task| may_match(&target, task))).then(|| format!("{:?} {cause}{way_out}", jobs.target))
}

/// A spider's classes, and any canonical name that the manifest does not give, are known only to its code.
pub(crate) fn may_match(target: &JobTarget, task: &Task) -> bool {
    match (target, &task.spider) {
        (JobTarget::Spider(name), Some(spider)) => spider.name == *name,
        (JobTarget::Canonical(name), Some(spider)) => spider.canonical_name.as_ref().is_none_or(|given| given == name),
        (JobTarget::Class(_), spider) => spider.is_some(),
        (JobTarget::Spider(name) | JobTarget::Canonical(name), None) => task.command.is_some() && task.name == *name,
    }
}
