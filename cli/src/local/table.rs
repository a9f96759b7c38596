//! Aligned columns of plain text.

use std::{fmt, sync::LazyLock};

use jiff::Timestamp;
use sluice_crds::{TaskStatus, Workflow, WorkflowStatus};

pub struct Cell(String);

impl<T: fmt::Display> From<T> for Cell {
    fn from(text: T) -> Self {
        Self(printable(&text.to_string()))
    }
}

impl Cell {
    pub fn phase(phase: &str) -> Self {
        phase.into()
    }
}

pub struct Table(Vec<Vec<Cell>>);

impl Table {
    pub fn new<'a>(headings: impl IntoIterator<Item = &'a str>) -> Self {
        Self(vec![headings.into_iter().map(Cell::from).collect()])
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item = Cell>) {
        self.0.push(cells.into_iter().collect());
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let width = |column: usize| self.0.iter().map(|row| row[column].0.len() + 3).max().unwrap_or(0);
        self.0.iter().try_for_each(|row| {
            let line: String = row.iter().enumerate().map(|(at, cell)| format!("{:1$}", cell.0, width(at))).collect();
            writeln!(f, "{}", line.trim_end())
        })
    }
}

pub fn printable(text: &str) -> String {
    text.trim_end().replace(char::is_control, " ")
}

pub fn count(number: u64) -> String {
    indicatif::HumanCount(number).to_string()
}

pub fn elapsed(start: Option<Timestamp>, end: Option<Timestamp>) -> String {
    start
        .map(|start| format!("{}s", end.unwrap_or_else(Timestamp::now).duration_since(start).as_secs()))
        .unwrap_or_default()
}

pub fn status_of(workflow: &Workflow) -> &WorkflowStatus {
    static NONE: LazyLock<WorkflowStatus> = LazyLock::new(WorkflowStatus::default);
    workflow.status.as_ref().unwrap_or(&NONE)
}

pub fn detail(task: &TaskStatus) -> String {
    let outcome = task.outcome.as_ref().map(ToString::to_string);
    task.waiting.clone().or(task.message.clone()).or(outcome).unwrap_or_default()
}

pub fn tree(_: &str, workflow: &Workflow) -> String {
    let mut table = Table::new(["TASK", "PHASE", "ATTEMPTS", "ITEMS", "DETAIL"]);
    for task in &status_of(workflow).tasks {
        let items = count(task.counts.map_or(task.items, |counts| counts.issued));
        table.row([
            task.name.as_str().into(),
            task.phase.into(),
            task.attempts.into(),
            items.into(),
            detail(task).into(),
        ]);
    }
    table.to_string()
}
