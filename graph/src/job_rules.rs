//! The rules for a task's `input`, `persist` and `workingDir`.

use sluice_crds::v1alpha1::{MAX_PARTS, Task, WorkflowSpec};
use sluice_model::{Invalid, clean_folder, task_input::validate_start_url};

use crate::rules::{Checked, between, require};

const MAX_FOLDERS: usize = 32;

pub(crate) fn check_input(task: &Task, spec: &WorkflowSpec) -> Checked {
    let spider = task.spider.clone().unwrap_or_default();
    let Some(input) = &task.input else {
        let message = "needs the task's input; add input.path or input.task";
        require(spider.start_url.is_none(), "spider.startUrl", message)?;
        return require(!spider.args_from_input, "spider.argsFromInput", message);
    };
    require(task.issuer.is_none(), "input", "an issuer has its own; move this to issuer.input")?;
    input.validate().map_err(|fault| fault.under("input"))?;
    between("input.parts", input.parts, 1, MAX_PARTS)?;
    between("input.perPart", input.per_part, 1, u32::MAX)?;
    let source = spec.tasks.iter().find(|other| Some(&other.name) == input.task.as_ref());
    let message =
        "names an issuer task, whose items are in its output folder; name that in input.path, and add waitFor";
    require(source.is_none_or(|source| source.issuer.is_none()), "input.task", message)?;
    let message = "names a spider with redis, whose retry does not crawl its pages again; read it with an issuer task, \
                   and name that task's folder in input.path";
    require(source.and_then(|source| source.spider.as_ref()?.redis.as_ref()).is_none(), "input.task", message)?;

    let message = "input sets the task's parts; keep one of them";
    require(spider.each.is_none(), "spider.each", message)?;
    require(spider.replicas.is_none(), "spider.replicas", message)?;
    require(spider.redis.is_none(), "spider.redis", "each part of an input has a queue of its own; keep one of them")?;
    let message = "a part has other items in each run; put it on the issuer task that reads this one";
    require(task.checks.as_ref().is_none_or(|checks| checks.max_drop.is_none()), "checks.maxDrop", message)?;
    let message = "takes one item for each job; set input.task and input.perPart: 1";
    require(!spider.args_from_input || input.per_part == Some(1), "spider.argsFromInput", message)?;
    spider.start_url.iter().try_for_each(|text| validate_start_url(text).map_err(|fault| fault.under("spider")))
}

pub(crate) fn check_folders(task: &Task) -> Checked {
    if task.issuer.is_some() {
        require(task.persist.is_empty(), "persist", "an issuer keeps its state in storage; drop this")?;
        let message = "an issuer runs no project; drop this, and give a pipelet's file by its path";
        return require(task.working_dir.is_none(), "workingDir", message);
    }
    let is_named = task.working_dir.as_ref().is_none_or(|folder| !folder.trim().is_empty());
    require(is_named, "workingDir", "is empty; name a folder, or leave it out")?;
    let message = format!("has more than the limit of {MAX_FOLDERS} folders; name one that holds them");
    require(task.persist.len() <= MAX_FOLDERS, "persist", &message)?;
    let is_inside = |folder: &str| {
        !folder.starts_with('/') && clean_folder(folder).split('/').all(|name| !matches!(name, "" | ".."))
    };
    match task.persist.iter().find(|folder| !is_inside(folder)) {
        Some(folder) => {
            Err(Invalid::new("persist", format!("{folder:?} is not under the working folder; write one like .scrapy")))
        }
        None => Ok(()),
    }
}
