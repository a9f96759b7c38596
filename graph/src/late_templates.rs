//! Finds faults in templates that cannot be rendered until other tasks have ended.

use serde_json::json;
use sluice_crds::v1alpha1::{TaskStatus, WorkflowSpec};
use sluice_model::{Object, Outcome};

use crate::{
    run_context::task_variable,
    tags::Tags,
    template::{self, Scope},
    topology::Topology,
};

/// Checks the templates that read results, before there are any.
pub(crate) struct LateTemplates<'a> {
    spec: &'a WorkflowSpec,
    topology: &'a Topology,
    /// The variables, with made-up results.
    scope: Scope,
}

impl<'a> LateTemplates<'a> {
    pub(crate) fn of_tasks(spec: &'a WorkflowSpec, topology: &'a Topology, variables: &Object) -> Self {
        let ended = TaskStatus { outcome: Some(Outcome::new(Outcome::FINISHED)), ..TaskStatus::default() };
        let results = spec.tasks.iter().map(|task| (task.name.clone(), task_variable(&ended, task.issuer.is_some())));
        let mut variables = variables.clone();
        variables.insert("tasks".to_owned(), results.collect());
        Self { spec, topology, scope: Scope::new(&variables) }
    }

    pub(crate) fn of_hook(spec: &'a WorkflowSpec, topology: &'a Topology, variables: &Object) -> Self {
        let mut variables = variables.clone();
        let failed = json!({"task": "", "outcome": Outcome::FAILED, "message": "", "part": 0, "job": "", "args": {}});
        variables.insert("failed".to_owned(), failed);
        Self::of_tasks(spec, topology, &variables)
    }

    pub(crate) fn check_quotes(&self, command: &str) -> Result<(), String> {
        self.scope.check_quotes(command)
    }

    /// Finds the misspelt names in a template of the task at `reader`, or of the hook.
    pub(crate) fn check_names(&self, source: &str, reader: Option<usize>) -> Result<(), String> {
        let paths = template::variables(source)?;
        let tags = Tags::new(source);
        if let Some(unknown) = tags.unknown_callable() {
            return Err(format!("uses the {unknown}, which does not exist; see docs.rs/minijinja for those that do"));
        }
        // The engine's paths end at a subscript, as in tasks["a-1"].
        let subscripted = tags.words().filter(|word| paths.contains("tasks") && word.starts_with("tasks."));
        let mut paths = paths.iter().map(String::as_str).chain(subscripted);
        paths.find_map(|path| self.fault(path, &tags, reader)).map_or(Ok(()), Err)
    }

    fn fault(&self, path: &str, tags: &Tags, reader: Option<usize>) -> Option<String> {
        let indexes = &self.topology.indexes;
        match path.split('.').collect::<Vec<_>>().as_slice() {
            ["tasks"] | ["tasks", "items" | "keys" | "values" | "get", ..] => None,
            ["tasks", name, ..] if !indexes.contains_key(*name) => {
                let dashed = indexes.keys().filter(|task| task.starts_with(&format!("{name}-"))).min();
                Some(dashed.map_or_else(
                    || format!("{path} {}", self.topology.unknown(name)),
                    |task| format!("the dash in tasks.{task} is read as a minus; write tasks[{task:?}]"),
                ))
            }
            ["tasks", _, field, ..] if !matches!(*field, "outcome" | "outputs" | "items" | "counts" | "get") => {
                Some(format!("uses {path}, but a task has only outcome and outputs, its items, and an issuer's counts"))
            }
            ["tasks", _, "counts", ..] if self.scope.missing(path).is_some() && tags.is_certain(path) => {
                self.scope.missing(path)
            }
            ["failed", "args", ..] => self.scope.missing("failed"),
            ["tasks", name, ..] => {
                let asks = tags.words().any(|word| word == "tasks" || word.strip_prefix("tasks.") == Some(name));
                (!asks && !self.may_have_ended(indexes[*name], reader?)).then(|| {
                    format!("uses {path}, but starts before {name:?} has ended; order them with next or waitFor")
                })
            }
            [_, .., "items" | "keys" | "values" | "get"] | [] => None,
            // Any condition may be what looks for a key, as `'x' in map` does.
            [root, ..] => match self.scope.missing(root) {
                Some(fault) => {
                    let deeper = |word: &&str| word.split('.').next() == Some(root);
                    tags.words().filter(deeper).any(|word| tags.is_unguarded(word)).then_some(fault)
                }
                None => self.scope.missing(path).filter(|_| tags.is_certain(path)),
            },
        }
    }

    /// False where the reader starts with the run, or the task itself must wait for the reader.
    fn may_have_ended(&self, task: usize, reader: usize) -> bool {
        let edges = &self.topology.edges;
        if edges[reader].after.is_empty() && self.spec.tasks[reader].wait_time.0.is_zero() {
            return false;
        }
        task != reader && !self.topology.before(task).contains(&reader)
    }
}
