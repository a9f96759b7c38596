//! A run in tables, and the words that close it.

use kube::ResourceExt;
use sluice_crds::v1alpha1::{IssuerSpec, TaskPhase};
use sluice_model::Counts;
use sluice_terminal::{Cell, Table, count, elapsed, plural, printable};
use sluice_views::{status_of, task_table::tree};

use sluice_model::{Storage, clean_folder, messages::SlotSpec, neighbours::Footprint};

use crate::{
    advice::advice,
    plan::Plan,
    progress::{IssuerState, ObjectState, WorkflowState},
};

pub fn tables(views: &[ObjectState]) -> String {
    let mut issuers =
        Table::new(["ISSUER", "PHASE", "READ", "ISSUED", "DUPLICATES", "FILTERED", "REJECTED", "BATCHES", "DETAIL"]);
    let mut tables = Vec::new();
    for view in views {
        match view {
            ObjectState::Workflow(view) => tables.push(workflow_table(view)),
            ObjectState::Issuer(view) => issuers.row(issuer_row(view)),
        }
    }
    if tables.len() < views.len() {
        tables.push(issuers.to_string());
    }
    tables.join("\n")
}

fn workflow_table(view: &WorkflowState) -> String {
    let status = status_of(&view.object);
    let time = elapsed(status.started.as_ref().map(|time| time.0), status.finished.as_ref().map(|time| time.0));
    let heading = format!("{} {} {time} (flow id {})", view.title, status.phase, status.flow_id);
    format!("{}\n{}", printable(&heading), tree(&view.object.name_any(), &view.object, None))
}

fn issuer_row(view: &IssuerState) -> impl Iterator<Item = Cell> {
    let counts = view.counts;
    let numbers = [counts.read, counts.issued, counts.duplicates, counts.filtered, counts.rejected, counts.batches];
    let rare = [
        (counts.created, "created", "created"),
        (counts.merged, "merged", "merged"),
        (counts.seeds, "seed", "seeds"),
        (counts.vanished_inputs, "input vanished", "inputs vanished"),
        (view.status.backlog, "input to go", "inputs to go"),
        (view.status.slots.iter().map(|slot| slot.open_items).sum(), "in a partial batch", "in partial batches"),
    ];
    let detail = view.waiting().filter(|_| !view.has_ended).unwrap_or_else(|| listed(&rare));
    let numbers = numbers.map(|number| count(number).into());
    [view.title.as_str().into(), Cell::phase(view.phase())].into_iter().chain(numbers).chain([detail.into()])
}

pub fn brief(counts: Counts) -> String {
    let read = format!("{} read, {} issued", count(counts.read), count(counts.issued));
    match not_issued(counts) {
        rest if rest.is_empty() => read,
        rest => format!("{read}, {rest}"),
    }
}

fn not_issued(counts: Counts) -> String {
    let Counts { duplicates, filtered, merged, rejected, .. } = counts;
    listed(&[
        (duplicates, "duplicate", "duplicates"),
        (filtered, "filtered", "filtered"),
        (merged, "merged", "merged"),
        (rejected, "rejected", "rejected"),
    ])
}

/// The numbers that are not zero, each with its noun.
fn listed(numbers: &[(u64, &str, &str)]) -> String {
    let shown = numbers.iter().filter(|(number, ..)| *number > 0);
    shown.map(|(number, one, many)| plural(*number, one, many)).collect::<Vec<_>>().join(", ")
}

/// An Issuer or an issuer task that has run.
struct Stage<'a> {
    title: String,
    spec: &'a IssuerSpec,
    counts: Counts,
    output: Option<String>,
    rejects: String,
    /// No other stage of the run reads its output.
    is_last: bool,
    is_drained: bool,
    /// Its counts are of work that `atEnd` holds back.
    is_held_back: bool,
    has_only_new_ids: bool,
}

pub fn closing(views: &[ObjectState], plan: &Plan) -> String {
    let stages = stages(views, plan);
    let mut notes: Vec<_> = stages.iter().filter_map(rejects_note).collect();
    notes.extend(stages.iter().filter(|stage| stage.is_last).filter_map(delivery_note));
    let failures: Vec<_> =
        views.iter().filter_map(|view| Some(format!("{}: {}", view.title(), view.failure()?))).collect();
    if failures.is_empty()
        && stages.iter().all(|stage| !stage.is_last || stage.counts.issued + stage.counts.batches == 0)
    {
        notes.extend(why_nothing(&stages));
    }
    notes.extend(views.iter().flat_map(warnings));
    notes.extend(failures);
    for (view, planned) in views.iter().zip(&plan.workflows) {
        if let ObjectState::Workflow(WorkflowState { title, object, error: None }) = view {
            notes.extend(advice(title, object, &planned.storage.url));
        }
    }
    let notes: String = notes.iter().map(|note| printable(note) + "\n").collect();
    format!("\n{}{}{notes}", tables(views), if notes.is_empty() { "" } else { "\n" })
}

/// `views` has the plan's Workflows and then its Issuers, in order.
fn stages<'a>(views: &'a [ObjectState], plan: &'a Plan) -> Vec<Stage<'a>> {
    let mut stages = Vec::new();
    for (view, planned) in views.iter().zip(&plan.workflows) {
        let ObjectState::Workflow(view) = view else { continue };
        let (tasks, status) = (&view.object.spec.tasks, status_of(&view.object));
        let slots = plan.graph(&view.object).map(|graph| graph.issuer_slots()).unwrap_or_default();
        let others: Vec<_> =
            slots.iter().chain(plan.issuers.iter().filter_map(|issuer| issuer.slots.first())).collect();
        for task in tasks {
            let (Some(spec), Some(counts)) = (&task.issuer, status.task(&task.name).and_then(|task| task.counts))
            else {
                continue;
            };
            let slot = slots.iter().find(|slot| slot.name == task.name);
            let root = spec.storage.as_ref().unwrap_or(&planned.storage);
            stages.push(Stage {
                title: format!("{} {}", view.title, task.name),
                spec,
                counts,
                output: slot.and_then(output_url),
                rejects: slot.map_or_else(|| "its rejects folder".into(), |slot| url(root, &slot.rejects_folder())),
                is_drained: status.task(&task.name).is_some_and(|task| task.phase == TaskPhase::Succeeded),
                is_held_back: status.task(&task.name).is_some_and(|task| task.unpublished),
                has_only_new_ids: slot.is_some_and(|slot| has_only_new_ids(slot, &others)),
                is_last: slot.is_none_or(|slot| !others.iter().any(|other| feeds(slot, other))),
            });
        }
    }
    for (view, planned) in views[plan.workflows.len()..].iter().zip(&plan.issuers) {
        let (ObjectState::Issuer(view), Some(slot)) = (view, planned.slots.first()) else { continue };
        let others: Vec<_> = plan.issuers.iter().filter_map(|issuer| issuer.slots.first()).collect();
        stages.extend((!planned.object.spec.suspend).then(|| Stage {
            title: view.title.clone(),
            spec: &planned.object.spec,
            counts: view.counts,
            output: output_url(slot),
            rejects: url(&slot.storage, &slot.rejects_folder()),
            is_last: !others.iter().any(|reader| feeds(slot, reader)),
            is_drained: view.status.slots.iter().all(|slot| slot.open_items == 0),
            is_held_back: false,
            has_only_new_ids: has_only_new_ids(slot, &others),
        }));
    }
    stages
}

fn feeds(writer: &SlotSpec, reader: &SlotSpec) -> bool {
    Footprint::of_issuer(writer).feeds(&Footprint::of_issuer(reader))
}

fn output_url(slot: &SlotSpec) -> Option<String> {
    let output = slot.spec.output.as_ref()?;
    Some(url(output.storage.as_ref().unwrap_or(&slot.storage), &output.folder))
}

fn url(storage: &Storage, folder: &str) -> String {
    format!("{}/{}", storage.url.trim_end_matches('/'), clean_folder(folder))
}

fn rejects_note(stage: &Stage) -> Option<String> {
    let set_aside = [(stage.counts.rejected, "item", "items"), (stage.counts.rejected_inputs, "file", "files")];
    let set_aside = set_aside.iter().filter(|(number, ..)| *number > 0);
    let set_aside = set_aside.map(|(number, one, many)| plural(*number, one, many)).collect::<Vec<_>>().join(" and ");
    (!set_aside.is_empty())
        .then(|| format!("{} set aside {set_aside}, with the reasons, in {}", stage.title, stage.rejects))
}

fn delivery_note(stage: &Stage) -> Option<String> {
    let Counts { issued, batches, .. } = stage.counts;
    let to = stage.output.as_ref().map_or_else(String::new, |output| format!(" to {output}"));
    if stage.is_held_back {
        return Some(format!(
            "{} published nothing{to}: it holds back {}",
            stage.title,
            plural(issued, "item", "items")
        ));
    }
    let files = plural(batches, "batch", "batches");
    let what = match issued {
        // Some of the issued items may wait in a partial batch.
        _ if !stage.is_drained => format!("{files}{to} before it stopped"),
        0 => format!("{files}{to}"),
        _ if stage.has_only_new_ids => format!("{} in {files}{to}", plural(issued, "new item", "new items")),
        _ => format!("{} in {files}{to}", plural(issued, "item", "items")),
    };
    (batches > 0).then(|| format!("{} delivered {what}", stage.title))
}

/// Whether this issuer, or each one that feeds it, drops the ids of earlier runs.
fn has_only_new_ids(slot: &SlotSpec, all: &[&SlotSpec]) -> bool {
    let (feeders, others): (Vec<&SlotSpec>, Vec<_>) = all.iter().partition(|other| feeds(other, slot));
    slot.spec.days_to_remember().is_ok_and(|days| days.is_some())
        || !feeders.is_empty() && feeders.iter().all(|feeder| has_only_new_ids(feeder, &others))
}

fn warnings(view: &ObjectState) -> Vec<String> {
    let ObjectState::Workflow(view) = view else { return Vec::new() };
    let tasks = status_of(&view.object).tasks.iter();
    let warnings = tasks.flat_map(|task| task.warnings.iter().map(move |warning| (&task.name, warning)));
    warnings.map(|(task, warning)| format!("{} {task}: warning: {warning}", view.title)).collect()
}

/// Names the stages at which the items ran out.
fn why_nothing(stages: &[Stage]) -> Vec<String> {
    let dropped_all = stages.iter().filter(|stage| stage.counts.read > 0 && stage.counts.issued == 0);
    let mut reasons: Vec<_> = dropped_all.map(why_dropped).collect();
    if reasons.is_empty() {
        let first = stages.iter().filter(|stage| stage.counts.read == 0).min_by_key(|stage| stage.spec.upstream());
        reasons.extend(first.map(|stage| format!("{} found no new {}", stage.title, input(stage.spec))));
    }
    let has_output = stages.iter().any(|stage| stage.spec.output.is_some());
    reasons.into_iter().filter(|_| has_output).map(|reason| format!("Nothing new was delivered: {reason}.")).collect()
}

fn why_dropped(stage: &Stage) -> String {
    let (counts, title) = (stage.counts, &stage.title);
    if counts.duplicates != counts.read + counts.created {
        let read = plural(counts.read, "item", "items");
        return format!("{title} read {read} and issued none ({})", not_issued(counts));
    }
    let days = stage.spec.validate().and_then(|pipeline| pipeline.days_to_remember()).ok().flatten();
    let when =
        days.map_or_else(|| "before".into(), |days| format!("in the last {}", plural(days.into(), "day", "days")));
    if counts.duplicates == 1 {
        return format!("the one item that reached {title} was a duplicate of one that it issued {when}");
    }
    format!("all {} items that reached {title} were duplicates of ones that it issued {when}", count(counts.duplicates))
}

fn input(spec: &IssuerSpec) -> String {
    let input = &spec.input;
    let jobs = input.jobs.as_ref().map(|jobs| format!("items from jobs of {}", jobs.target));
    let redis = input.redis.as_ref().map(|redis| format!("items in the Redis list {}", redis.key));
    let folder = input.files.as_ref().and_then(|files| files.folder.as_ref());
    let folder = folder.map(|folder| format!("items in the folder {folder} of its storage"));
    jobs.or(redis).or(folder).unwrap_or_else(|| format!("items from {}", spec.upstream().unwrap_or_default()))
}
