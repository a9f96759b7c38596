//! The rules that a Workflow's fields must meet, apart from its routes and templates.

use sluice_crds::v1alpha1::{
    MAX_RETRIES, MAX_RUNNING_JOBS, MAX_TASKS, Receiver, Spider, Task, WorkflowSpec, validate_container, validate_pod,
};
use sluice_model::{Duration, Invalid, Outcome, checks::Checks};

use crate::job_rules::{check_folders, check_input};

const MAX_NAME_BYTES: usize = 63;
const MAX_REPLICAS: u32 = 1024;
const MAX_TAG_BYTES: usize = 8192;

/// The word in a route that retries a part.
pub(crate) const RETRY: &str = "retry";

pub(crate) type Checked = Result<(), Invalid>;

pub(crate) fn require(holds: bool, field: &str, message: &str) -> Checked {
    if holds { Ok(()) } else { Err(Invalid::new(field, message)) }
}

pub(crate) fn between(field: &str, value: Option<u32>, least: u32, most: u32) -> Checked {
    match value {
        Some(value) if !(least..=most).contains(&value) => {
            Err(Invalid::new(field, format!("is {value}; choose a number from {least} to {most}")))
        }
        _ => Ok(()),
    }
}

fn some_time(field: &str, timeout: Option<Duration>) -> Checked {
    require(timeout.is_none_or(|timeout| !timeout.0.is_zero()), field, "is 0s; allow some time, or leave it out")
}

fn few_bytes(field: &str, texts: &[String]) -> Checked {
    let small = texts.iter().map(|text| text.len() + 3).sum::<usize>() <= MAX_TAG_BYTES;
    require(small, field, "comes to more than the limit of 8 KiB; shorten the list")
}

fn outcome(field: &str, text: &str) -> Checked {
    let message = format!("no job can end with {text:?}; an outcome is 1 to 128 bytes with no space at either end");
    require(!text.is_empty() && Outcome::new(text).as_str() == text, field, &message)
}

/// A fault inside a task, seen from the spec.
pub(crate) fn in_task(index: usize, task: &Task, fault: Invalid) -> Invalid {
    let field = [format!("tasks[{index}]"), fault.field].join(".");
    Invalid::new(field.trim_end_matches('.'), format!("task {:?}: {}", task.name, fault.message))
}

/// Faults are named from inside the spec, as `tasks[0].name`.
pub(crate) fn check(spec: &WorkflowSpec) -> Checked {
    require(!spec.tasks.is_empty(), "tasks", "is empty; add a task")?;
    let message = format!("has more than the limit of {MAX_TASKS}; make similar tasks the parts of one");
    require(spec.tasks.len() <= MAX_TASKS, "tasks", &message)?;
    Receiver::validate_all(&spec.notify)?;
    crate::pools::check(spec)?;
    some_time("keepJobsFor", spec.keep_jobs_for)?;
    let notifies = |task: &Task| task.issuer.as_ref().is_some_and(|issuer| !issuer.notify.is_empty());
    if let Some(index) = spec.tasks.iter().position(notifies) {
        return Err(Invalid::new(format!("tasks[{index}].issuer.notify"), "is not for a task; move it beside tasks"));
    }
    let plain = spec.flow_id.len() <= 128 && !spec.flow_id.contains(char::is_control);
    require(plain, "flowId", "is not a plain name; use one line of up to 128 bytes")?;
    for name in ["flow_id", "tasks"] {
        let field = format!("parameters.{name}");
        require(!spec.parameters.contains_key(name), &field, "is a variable that Sluice sets; choose another name")?;
    }
    between("maxRunningJobs", spec.max_running_jobs, 1, MAX_RUNNING_JOBS)?;
    some_time("timeout", spec.timeout)?;
    some_time("onFailure.timeout", spec.on_failure.as_ref().and_then(|hook| hook.timeout))?;
    validate_container(&spec.env, spec.resources.as_ref())?;
    validate_pod(&spec.pod)?;
    few_bytes("tags", &spec.tags)?;
    few_bytes("failedOutcomes", &spec.failed_outcomes)?;
    spec.failed_outcomes.iter().try_for_each(|text| outcome("failedOutcomes", text))?;
    spec.tasks
        .iter()
        .enumerate()
        .try_for_each(|(index, task)| check_task(task, spec).map_err(|e| in_task(index, task, e)))
}

fn check_task(task: &Task, spec: &WorkflowSpec) -> Checked {
    let plain = (1..=MAX_NAME_BYTES).contains(&task.name.len())
        && task.name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
    require(plain, "name", "is not a plain name; use 1 to 63 letters, digits, - and _")?;
    require(task.name != RETRY, "name", "is the word that retries a part in a route; choose another name")?;
    let kinds =
        [("command", task.command.is_some()), ("spider", task.spider.is_some()), ("issuer", task.issuer.is_some())];
    match kinds.iter().filter(|kind| kind.1).map(|kind| kind.0).collect::<Vec<_>>().as_slice() {
        [_] => {}
        [] => return Err(Invalid::new("", "has nothing to run; set one of command, spider and issuer")),
        several => return Err(Invalid::new("", format!("has {}; keep one of them", several.join(" and ")))),
    }
    let written = task.command.as_ref().is_none_or(|command| !command.trim().is_empty());
    require(written, "command", "is empty; write the program to run")?;
    between("retries", task.retries, 0, MAX_RETRIES)?;
    between("parallelism", task.parallelism, 1, u32::MAX)?;
    some_time("timeout", task.timeout)?;
    some_time("stallTimeout", task.stall_timeout)?;
    task.checks.iter().try_for_each(|checks| check_limits(task, checks))?;
    check_input(task, spec)?;
    check_folders(task)?;
    validate_container(&task.env, task.resources.as_ref())?;
    validate_pod(&task.pod)?;
    few_bytes("tags", &task.tags)?;
    task.on_finish.keys().try_for_each(|text| outcome("onFinish", text))?;
    let message = "would retry a part that ended well; put retry under an outcome in onFinish";
    require(!task.next.iter().any(|name| name == RETRY), "next", message)?;
    task.spider.iter().try_for_each(|spider| check_spider(spider).map_err(|e| e.under("spider")))?;
    if let Some(issuer) = task.checked_issuer().map_err(|e| e.under("issuer"))? {
        require(task.init_args.is_empty(), "initArgs", "an issuer takes no arguments; drop this")?;
        require(task.retry_args.is_empty(), "retryArgs", "an issuer takes no arguments; drop this")?;
        let is_whole = issuer.validate().map_err(|e| e.under("issuer"))?.publishes_at_end();
        let message = "this issuer publishes its whole run or nothing, so no part may fail; drop this";
        require(!is_whole || task.tolerate_failed_parts == 0, "tolerateFailedParts", message)?;
    }
    Ok(())
}

fn check_limits(task: &Task, checks: &Checks) -> Checked {
    checks.validate().map_err(|e| e.under("checks"))?;
    let message =
        "a replica on a redis queue sees only some of the pages; put the checks on the issuer task that reads it";
    require(task.spider.as_ref().is_none_or(|spider| spider.redis.is_none()), "checks", message)?;
    let message = "only a spider has stats; drop this";
    require(checks.stats.is_empty() || task.spider.is_some(), "checks.stats", message)?;
    let message = "only an issuer rejects items; put it on the issuer task that reads this one";
    require(checks.max_rejects.is_none() || task.issuer.is_some(), "checks.maxRejects", message)
}

fn check_spider(spider: &Spider) -> Checked {
    let named = !spider.name.trim().is_empty() && !spider.name.starts_with('-');
    require(named, "name", "names no spider; write one that `scrapy list` shows")?;
    for (field, map) in [("args", &spider.args), ("settings", &spider.settings)] {
        if let Some(key) = map.keys().find(|key| key.is_empty() || key.contains('=')) {
            return Err(Invalid::new(field, format!("{key:?} is not a name; write each as NAME: VALUE")));
        }
    }
    between("replicas", spider.replicas, 1, MAX_REPLICAS)?;
    let Some(redis) = &spider.redis else {
        let message = "each replica would crawl everything; add redis for a shared queue, or use each";
        return require(spider.replicas.unwrap_or(1) == 1, "replicas", message);
    };
    let message = "its jobs would share the one queue in redis; use replicas, or a task for each queue";
    require(spider.each.is_none(), "each", message)?;
    some_time("redis.idleTimeout", redis.idle_timeout)?;
    redis.validate().map_err(|e| e.under("redis"))
}
