//! Pools, which Workflows share. Each Workflow's claims are counted afresh from its running attempts in each step, so
//! nothing can leak, and a driver shows each step the claims of the others.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use sluice_crds::v1alpha1::{PoolClaim, Task, TaskStatus, WorkflowSpec};
use sluice_model::Invalid;

use crate::{rules::in_task, summary::list};

const MAX_POOLS: usize = 100;

/// One Workflow's claims, by pool: its `status.pools`.
pub type PoolClaims = BTreeMap<String, PoolClaim>;

/// The claims of the other Workflows, each with its name.
pub type OtherClaims = [(String, PoolClaims)];

pub(crate) fn check(spec: &WorkflowSpec) -> Result<(), Invalid> {
    if spec.pools.len() > MAX_POOLS {
        return Err(Invalid::new("pools", format!("has more than the limit of {MAX_POOLS}")));
    }
    for (name, pool) in &spec.pools {
        if !(1..=63).contains(&name.len()) {
            return Err(Invalid::new("pools", format!("{name:.70?} is not a name; use 1 to 63 characters")));
        }
        if pool.capacity == 0 {
            return Err(Invalid::new(format!("pools.{name}.capacity"), "is 0; allow at least 1, or use suspend"));
        }
    }
    for (index, task) in spec.tasks.iter().enumerate() {
        for (name, amount) in &task.uses {
            let message = match amount {
                _ if !spec.pools.contains_key(name) => "is not a pool; give it a capacity under pools",
                0 => "is 0; use at least 1, or leave it out",
                _ => continue,
            };
            return Err(in_task(index, task, Invalid::new(format!("uses.{name}"), message)));
        }
    }
    Ok(())
}

/// The pools as one Workflow sees them during a step.
pub(crate) struct Pools<'a> {
    name: &'a str,
    spec: &'a WorkflowSpec,
    others: &'a OtherClaims,
    now: MicroTime,
    /// One time for all its pools, so that two Workflows never each come first in a pool that the other needs.
    waiting_since: MicroTime,
    waits_for: BTreeSet<String>,
}

impl<'a> Pools<'a> {
    pub fn new(
        name: &'a str,
        spec: &'a WorkflowSpec,
        before: &PoolClaims,
        others: &'a OtherClaims,
        now: MicroTime,
    ) -> Self {
        let waiting_since = before.values().find_map(|claim| claim.waiting_since.clone()).unwrap_or(now.clone());
        Self { name, spec, others, now, waiting_since, waits_for: BTreeSet::new() }
    }

    /// What one more part of `task` must wait for. `tasks` are all of the Workflow's, and `index` is that of `task`.
    pub fn obstacle(&mut self, task: &Task, tasks: &[TaskStatus], index: usize) -> Option<String> {
        if !tasks[index].running.is_empty() && tasks[index].uses != task.uses {
            return Some("for its running parts to end, since uses was edited".to_owned());
        }
        let lacking = task.uses.iter().filter(|(pool, amount)| !self.may_take(pool, **amount, held(tasks, pool)));
        let lacking: Vec<_> = lacking.map(|(pool, _)| pool.clone()).collect();
        let words = lacking.first().map(|pool| self.describe(pool, held(tasks, pool)));
        self.waits_for.extend(lacking);
        words
    }

    /// A Workflow that has got something goes behind those that wait.
    pub fn note_taken(&mut self) {
        self.waiting_since = self.now.clone();
    }

    pub fn into_claims(self, tasks: &[TaskStatus]) -> PoolClaims {
        let used = tasks.iter().filter(|task| !task.running.is_empty()).flat_map(|task| task.uses.keys());
        let claim = |pool: &String| PoolClaim {
            capacity: self.spec.pools.get(pool).map(|pool| pool.capacity),
            held: held(tasks, pool),
            waiting_since: self.waits_for.contains(pool).then(|| self.waiting_since.clone()),
        };
        let pools: BTreeSet<_> = used.chain(&self.waits_for).collect();
        pools.into_iter().map(|pool| (pool.clone(), claim(pool))).collect()
    }

    fn claims_on(&self, pool: &str) -> impl Iterator<Item = (&'a str, &'a PoolClaim)> {
        self.others.iter().filter_map(move |(name, claims)| Some((name.as_str(), claims.get(pool)?)))
    }

    fn capacity(&self, pool: &str) -> u64 {
        let own = self.spec.pools.get(pool).map(|pool| pool.capacity);
        self.claims_on(pool).filter_map(|(_, claim)| claim.capacity).chain(own).min().map_or(0, u64::from)
    }

    fn may_take(&self, pool: &str, amount: u32, own: u64) -> bool {
        let all = self.claims_on(pool).fold(own, |sum, (_, claim)| sum.saturating_add(claim.held));
        let fits = all == 0 || all.saturating_add(amount.into()) <= self.capacity(pool);
        let comes_first = |(name, claim): (&str, &PoolClaim)| {
            let since = claim.waiting_since.as_ref();
            since.is_some_and(|since| (claim.held, since, name) < (own, &self.waiting_since, self.name))
        };
        // A later task does not pass an earlier one that waits for more.
        fits && !self.waits_for.contains(pool) && !self.claims_on(pool).any(comes_first)
    }

    fn describe(&self, pool: &str, own: u64) -> String {
        let holdings = self.claims_on(pool).map(|(name, claim)| (name, claim.held)).chain([(self.name, own)]);
        let mut holders: Vec<_> =
            holdings.filter(|(_, held)| *held > 0).map(|(name, held)| format!("{name} ({held})")).collect();
        holders.sort();
        match &holders.iter().map(String::as_str).collect::<Vec<_>>()[..] {
            [] => format!("for its turn in the pool {pool}"),
            holders => format!("for the pool {pool} of {}, held by {}", self.capacity(pool), list(holders)),
        }
    }
}

fn held(tasks: &[TaskStatus], pool: &str) -> u64 {
    tasks.iter().filter_map(|task| Some(u64::from(*task.uses.get(pool)?) * task.running.len() as u64)).sum()
}
