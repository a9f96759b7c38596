//! A Workflow's tasks as a tree, each under the task whose route leads to it.

use std::collections::HashMap;

use jiff::Timestamp;
use sluice_crds::v1alpha1::{TaskPhase, TaskStatus, Workflow, WorkflowSpec, WorkflowStatus};
use sluice_terminal::{Cell, Table, age, count, elapsed};

use crate::{
    Phase, status_of, tasks,
    topology::{EdgeKind, edges},
};

/// A long chain stops moving to the right here.
const MOST_LEVELS: usize = 12;
const MOST_PARTS_SHOWN: usize = 5;

struct Branch<'a> {
    task: &'a str,
    /// For each level above it, whether a later branch hangs on that level.
    rails: Vec<bool>,
    has_children: bool,
}

/// Depth first. A task with several parents hangs under the one that is declared last.
fn branches(spec: &WorkflowSpec) -> Vec<Branch<'_>> {
    let routes = edges(spec).into_iter().filter(|edge| edge.kind == EdgeKind::Route);
    let mut parents: HashMap<_, _> = routes.map(|edge| (edge.to, edge.from)).collect();
    // An invalid graph may have a cycle, whose tasks would hang under no root.
    for task in &spec.tasks {
        let mut above = std::iter::successors(parents.get(task.name.as_str()), |name| parents.get(*name));
        if above.by_ref().take(spec.tasks.len()).any(|name| *name == task.name) {
            parents.remove(task.name.as_str());
        }
    }
    let mut children = HashMap::<_, Vec<_>>::new();
    for task in &spec.tasks {
        children.entry(parents.get(task.name.as_str()).copied()).or_default().push(task.name.as_str());
    }
    let mut open: Vec<_> = children.remove(&None).into_iter().flatten().rev().map(|root| (root, Vec::new())).collect();
    let mut branches = Vec::new();
    while let Some((task, rails)) = open.pop() {
        let below = children.remove(&Some(task)).unwrap_or_default();
        let kept = &rails[..rails.len().min(MOST_LEVELS - 1)];
        open.extend(below.iter().rev().enumerate().map(|(later, child)| (*child, [kept, &[later > 0]].concat())));
        branches.push(Branch { task, rails, has_children: !below.is_empty() });
    }
    branches
}

fn draw(rails: &[bool]) -> String {
    rails.iter().map(|goes_on| if *goes_on { "│ " } else { "  " }).collect()
}

/// `left_at` is that of the Workflow's [`crate::Object`].
pub fn tree(name: &str, workflow: &Workflow, left_at: Option<Timestamp>) -> String {
    let status = status_of(workflow);
    let by_name: HashMap<_, _> = status.tasks.iter().map(|task| (task.name.as_str(), task)).collect();
    let mut table = Table::new(["TASK", "PHASE", "PARTS", "ATTEMPTS", "ITEMS", "DURATION", "DETAIL"]);
    let mut parents = HashMap::<_, Vec<_>>::new();
    for edge in edges(&workflow.spec) {
        parents.entry(edge.to).or_default().push(edge.from);
    }
    for branch in branches(&workflow.spec) {
        let unseen = TaskStatus { name: branch.task.to_owned(), ..TaskStatus::default() };
        let task = by_name.get(branch.task).copied().unwrap_or(&unseen);
        let stem = match branch.rails.split_last() {
            Some((goes_on, above)) => draw(above) + if *goes_on { "├─" } else { "└─" },
            None => String::new(),
        };
        let mut row = task_row(&stem, task, left_at);
        if let Some(parents) = parents.get(branch.task).filter(|_| task.phase == TaskPhase::Pending) {
            row[6] = format!("after {}", parents.join(", ")).into();
        }
        table.row(row);
        let stem = draw(&branch.rails) + &draw(&[branch.has_children]);
        part_rows(name, status, task, &stem, left_at).into_iter().for_each(|row| table.row(row));
    }
    status.hooks.iter().for_each(|hook| table.row(task_row("", hook, left_at)));
    table.to_string()
}

/// Why the task waits or how it ended.
pub fn detail(task: &TaskStatus) -> String {
    let outcome = task.outcome.as_ref().map(|outcome| outcome.as_str()).filter(|outcome| *outcome != "finished");
    let message = task.message.as_deref().filter(|_| task.phase != TaskPhase::Succeeded);
    // The issued items have a column of their own.
    let figures = tasks::figures(task).into_iter().filter(|figure| figure.label != "issued");
    let counts = task.counts.map(|_| Vec::from_iter(figures.map(|figure| figure.to_string())).join(", "));
    let outcome = outcome.filter(|outcome| !message.is_some_and(|message| message.contains(outcome)));
    let waiting =
        task.waiting.as_ref().map(|why| if why.starts_with("for ") { format!("waits {why}") } else { why.clone() });
    let warning = task.warnings.first().map(|first| match task.warnings.len() {
        1 => format!("warning: {first}"),
        _ => format!("warning: {first}, and more"),
    });
    [outcome, waiting.as_deref(), message, counts.as_deref(), warning.as_deref()]
        .into_iter()
        .flatten()
        .collect::<Vec<_>>()
        .join("; ")
}

fn task_row(stem: &str, task: &TaskStatus, left_at: Option<Timestamp>) -> [Cell; 7] {
    let phase = tasks::phase(task, left_at);
    let mark = match phase {
        Phase::Succeeded => '✔',
        Phase::Failed => '✖',
        Phase::Running => '●',
        Phase::Waiting | Phase::Pending => '○',
        _ => '⊘',
    };
    let unless_zero = |number: u64| if number == 0 { String::new() } else { count(number) };
    [
        format!("{stem}{mark} {}", task.name).into(),
        Cell::phase(phase),
        task.parts.map(|parts| format!("{}/{parts}", task.succeeded)).unwrap_or_default().into(),
        unless_zero(task.attempts.into()).into(),
        unless_zero(task.resulting_items()).into(),
        elapsed(task.started.as_ref().map(|time| time.0), tasks::ended(task, left_at)).into(),
        detail(task).into(),
    ]
}

/// The parts that someone would look into: those that run, wait for a retry, were cut short or have failed.
fn part_rows(
    workflow: &str,
    status: &WorkflowStatus,
    task: &TaskStatus,
    stem: &str,
    left_at: Option<Timestamp>,
) -> Vec<[Cell; 7]> {
    let row = |parts: String, phase: Phase, attempt: String, duration: String, detail: String| {
        let name = format!("{stem}{}.{}", task.name, console::truncate_str(&parts, 24, "…"));
        [name.into(), Cell::phase(phase), "".into(), attempt.into(), "".into(), duration.into(), detail.into()]
    };
    let mut rows = Vec::new();
    for running in task.running.iter().take(MOST_PARTS_SHOWN) {
        let attempt = running.history.attempt();
        let job = format!("job/{}", sluice_graph::job_key(workflow, status, &task.name, running.part, attempt));
        let (phase, detail) = match running {
            _ if left_at.is_some() => (Phase::Stopped, job),
            _ if running.overdue => (Phase::Running, format!("{job} is past its timeout, and is being stopped")),
            _ if running.refused => (Phase::Waiting, format!("{job} has no pod yet")),
            _ => (Phase::Running, job),
        };
        let duration = elapsed(Some(running.started.0), left_at);
        rows.push(row(running.part.to_string(), phase, attempt.to_string(), duration, detail));
    }
    if let Some(more @ 1..) = task.running.len().checked_sub(MOST_PARTS_SHOWN) {
        rows.push(row(
            "…".into(),
            tasks::phase(task, left_at),
            String::new(),
            String::new(),
            format!("and {more} more"),
        ));
    }
    let goes_on = !task.phase.is_over() && left_at.is_none();
    for queued in task.queued.iter().filter(|queued| goes_on && queued.not_before.is_some()).take(MOST_PARTS_SHOWN) {
        let detail =
            format!("attempt {} is due {}", queued.history.attempt(), age(queued.not_before.as_ref().map(|t| t.0)));
        rows.push(row(queued.parts.to_string(), Phase::Waiting, String::new(), String::new(), detail));
    }
    let groups = tasks::part_groups(task, left_at).into_iter().filter(|_| task.parts > Some(1));
    for group in groups.filter(|group| matches!(group.phase, Phase::Failed | Phase::Cancelled)) {
        let logs = format!("sluice logs swf/{workflow} {}.{}", task.name, group.parts.first().unwrap_or_default());
        let detail = format!("{} {}; see {logs}", group.parts.len(), group.label);
        rows.push(row(group.parts.to_string(), group.phase, String::new(), String::new(), detail));
    }
    rows
}
