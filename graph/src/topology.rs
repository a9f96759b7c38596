//! A Workflow's routes with their names resolved, and an order in which every task follows those that it waits for.

use std::collections::HashMap;

use sluice_crds::v1alpha1::{Task, WorkflowSpec};
use sluice_model::{Invalid, did_you_mean};

use crate::rules::{RETRY, in_task};

/// Tasks are known by their index in the spec.
#[derive(Debug, Default)]
pub(crate) struct Topology {
    pub(crate) indexes: HashMap<String, usize>,
    pub(crate) edges: Vec<Edges>,
    /// Each task comes after all of its [`Edges::after`].
    pub(crate) order: Vec<usize>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Edges {
    /// The tasks that an unhandled failure of this one blocks: those in its `next`, and those whose input it is.
    pub(crate) next: Vec<usize>,
    /// The tasks that have a route to this one.
    pub(crate) parents: Vec<usize>,
    /// The parents, the tasks in `waitFor`, and the task whose output or items this one reads.
    pub(crate) after: Vec<usize>,
    pub(crate) starting: bool,
    pub(crate) skipped: bool,
}

impl Topology {
    pub(crate) fn new(spec: &WorkflowSpec) -> Result<Self, Invalid> {
        let mut topology = Self { edges: vec![Edges::default(); spec.tasks.len()], ..Self::default() };
        for (index, task) in spec.tasks.iter().enumerate() {
            if let Some(first) = topology.indexes.insert(task.name.clone(), index) {
                let fault = Invalid::new("name", format!("tasks[{first}] has the same name; rename one of them"));
                return Err(in_task(index, task, fault));
            }
        }
        for (index, task) in spec.tasks.iter().enumerate() {
            topology.link(spec, index, task).map_err(|fault| in_task(index, task, fault))?;
        }
        for index in topology.resolve("startAt", &spec.start_at)? {
            topology.edges[index].starting = true;
        }
        for index in topology.resolve("skip", &spec.skip)? {
            topology.edges[index].skipped = true;
        }
        for edges in &mut topology.edges {
            edges.starting |= spec.start_at.is_empty() && edges.parents.is_empty();
            edges.after.extend(&edges.parents);
            edges.after.sort_unstable();
            edges.after.dedup();
        }
        topology.sort(spec)?;
        Ok(topology)
    }

    fn resolve<'a>(&self, field: &str, names: impl IntoIterator<Item = &'a String>) -> Result<Vec<usize>, Invalid> {
        let index =
            |name: &String| self.indexes.get(name).copied().ok_or_else(|| Invalid::new(field, self.unknown(name)));
        names.into_iter().map(index).collect()
    }

    pub(crate) fn unknown(&self, name: &str) -> String {
        let hint = did_you_mean(name, self.indexes.keys().map(String::as_str));
        let way_out = if hint.is_empty() { "; add that task, or name another" } else { &hint };
        format!("names {name:?}, which does not exist{way_out}")
    }

    fn link(&mut self, spec: &WorkflowSpec, index: usize, task: &Task) -> Result<(), Invalid> {
        let mut children = self.resolve("next", &task.next)?;
        self.edges[index].next.extend(&children);
        self.edges[index].after = self.resolve("waitFor", &task.wait_for)?;
        for source in self.resolve("input.task", task.input.iter().flat_map(|input| &input.task))? {
            self.edges[index].after.push(source);
            self.edges[source].next.push(index);
        }
        for (outcome, route) in &task.on_finish {
            children.extend(self.resolve(&format!("onFinish.{outcome}"), route.iter().filter(|name| *name != RETRY))?);
        }
        children.into_iter().for_each(|child| self.edges[child].parents.push(index));
        let upstream = self.upstream(spec, task);
        self.edges[index].after.extend(upstream);
        Ok(())
    }

    /// The other issuer task that `input.files.issuer` names.
    pub(crate) fn upstream(&self, spec: &WorkflowSpec, task: &Task) -> Option<usize> {
        let name = task.issuer.as_ref()?.upstream().filter(|name| *name != task.name)?;
        self.indexes.get(name).copied().filter(|index| spec.tasks[*index].issuer.is_some())
    }

    /// The tasks that this one follows or waits for, directly or not.
    pub(crate) fn before(&self, task: usize) -> Vec<usize> {
        let (mut found, mut pending) = (vec![false; self.edges.len()], self.edges[task].after.clone());
        while let Some(index) = pending.pop() {
            if !std::mem::replace(&mut found[index], true) {
                pending.extend(&self.edges[index].after);
            }
        }
        self.order.iter().copied().filter(|index| found[*index]).collect()
    }

    /// The tasks that follow or wait for this one, directly or not.
    pub(crate) fn following(&self, task: usize) -> Vec<usize> {
        let mut found = vec![false; self.edges.len()];
        for &index in &self.order {
            found[index] = self.edges[index].after.iter().any(|earlier| *earlier == task || found[*earlier]);
        }
        self.order.iter().copied().filter(|index| found[*index]).collect()
    }

    fn sort(&mut self, spec: &WorkflowSpec) -> Result<(), Invalid> {
        let mut left: Vec<_> = self.edges.iter().map(|edges| edges.after.len()).collect();
        let mut followers = vec![Vec::new(); left.len()];
        for (index, edges) in self.edges.iter().enumerate() {
            edges.after.iter().for_each(|earlier| followers[*earlier].push(index));
        }
        let mut free: Vec<_> = (0..left.len()).rev().filter(|index| left[*index] == 0).collect();
        while let Some(index) = free.pop() {
            self.order.push(index);
            for &follower in followers[index].iter().rev() {
                left[follower] -= 1;
                free.extend((left[follower] == 0).then_some(follower));
            }
        }

        // Each task that is left waits for another that is left, so following them comes round.
        let mut path = Vec::new();
        let mut current = left.iter().position(|count| *count > 0);
        while let Some(index) = current {
            if let Some(first) = path.iter().position(|earlier| *earlier == index) {
                let cycle = path[first..].iter().chain([&index]).rev();
                let names: Vec<_> = cycle.map(|index| spec.tasks[*index].name.as_str()).collect();
                let message = format!(
                    "is on a cycle, {}, where each must end before the next starts; remove one of those routes or \
                     waitFor entries",
                    names.join(" -> ")
                );
                return Err(in_task(index, &spec.tasks[index], Invalid::new("", message)));
            }
            path.push(index);
            current = self.edges[index].after.iter().copied().find(|earlier| left[*earlier] > 0);
        }
        Ok(())
    }
}
