//! What the running attempts hold. It is counted afresh in each step, so nothing can leak.

use std::collections::BTreeMap;

use sluice_crds::v1alpha1::{Task, WorkflowSpec};
use sluice_model::Invalid;

type Amounts = BTreeMap<String, u32>;

/// What is free of each semaphore, in units of 2⁻⁶⁴. Shares are rounded down, so N shares of 1/N always fit in 1.
#[derive(Clone, Debug, Default)]
pub(crate) struct Semaphores(BTreeMap<String, i128>);

fn share(amount: u32, parts: u32) -> i128 {
    (i128::from(amount) << 64) / i128::from(parts.max(1))
}

impl Semaphores {
    /// All of them, with nothing held.
    pub(crate) fn new(spec: &WorkflowSpec) -> Self {
        let mut free = BTreeMap::new();
        for (name, amount) in spec.tasks.iter().flat_map(|task| &task.requires).flatten() {
            let capacity = free.entry(name.clone()).or_insert(0);
            *capacity = share(*amount, 1).max(*capacity);
        }
        free.extend(spec.semaphores.iter().map(|(name, semaphore)| (name.clone(), share(semaphore.capacity, 1))));
        Self(free)
    }

    fn lacking<'a>(&self, amounts: &'a Amounts, parts: u32) -> impl Iterator<Item = &'a str> {
        let lacks =
            move |(name, amount): &(&String, &u32)| self.0.get(*name).is_none_or(|f| *f < share(**amount, parts));
        amounts.iter().filter(lacks).map(|(name, _)| name.as_str())
    }

    /// The first of the task's sets of which one part's share is free. Otherwise, the names of what is lacking.
    pub(crate) fn first_free<'a>(&self, task: &'a Task, parts: u32) -> Result<Option<&'a Amounts>, String> {
        let free = task.requires.iter().find(|amounts| self.lacking(amounts, parts).next().is_none());
        if free.is_some() || task.requires.is_empty() {
            return Ok(free);
        }
        let lacking =
            task.requires.iter().map(|amounts| self.lacking(amounts, parts).collect::<Vec<_>>().join(" and "));
        Err(lacking.collect::<Vec<_>>().join(", or "))
    }

    pub(crate) fn hold(&mut self, amounts: &Amounts, parts: u32) {
        for (name, amount) in amounts {
            if let Some(free) = self.0.get_mut(name) {
                *free -= share(*amount, parts);
            }
        }
    }

    /// Refuses a task that would wait for ever. Ask it of semaphores with nothing held.
    pub(crate) fn check_room(&self, task: &Task, parts: u32) -> Result<(), Invalid> {
        match self.first_free(task, parts) {
            Err(lacking) if parts > 0 => {
                let message =
                    format!("needs more than the capacity of {lacking}; raise it under semaphores, or require less");
                Err(Invalid::new("requires", message))
            }
            _ => Ok(()),
        }
    }
}
