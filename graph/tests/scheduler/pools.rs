//! Workflows that share pools.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use sluice_crds::v1alpha1::WorkflowStatus;
use sluice_graph::{Event, Graph, running_keys};

use crate::driver::{report, validate, workflow};

/// Workflows named `a`, `b` and so on, in the order in which they were added.
#[derive(Default)]
struct Namespace {
    runs: Vec<(String, Graph, WorkflowStatus)>,
    now: Timestamp,
}

fn spec(capacity: u32, parts: usize, uses: Value) -> Value {
    let pools = json!({"proxy": {"capacity": capacity}, "db": {"capacity": capacity}});
    json!({"pools": pools, "tasks": [{"name": "crawl", "command": "crawl\n".repeat(parts), "uses": uses}]})
}

impl Namespace {
    fn add(&mut self, spec: Value) {
        let (name, mut workflow) = (char::from(b'a' + self.runs.len() as u8).to_string(), workflow(spec));
        workflow.metadata.name = Some(name.clone());
        self.runs.push((name, validate(&workflow).unwrap(), WorkflowStatus::default()));
        self.settle();
    }

    /// Tells whether the status has changed.
    fn step(&mut self, index: usize, events: &[Event]) -> bool {
        self.now += SignedDuration::from_secs(1);
        let mut others: Vec<_> = self.runs.iter().map(|(name, _, run)| (name.clone(), run.pools.clone())).collect();
        others.remove(index);
        let (_, graph, status) = &mut self.runs[index];
        let next = graph.step_among(status, events, &others, self.now).status;
        std::mem::replace(status, next) != *status
    }

    fn settle(&mut self) {
        while (0..self.runs.len()).filter(|index| self.step(*index, &[])).count() > 0 {}
    }

    fn end_one(&mut self, index: usize) {
        let (name, _, status) = &self.runs[index];
        let key = running_keys(name, status).next().unwrap();
        self.step(index, &[Event { key, change: report(json!({})) }]);
    }

    fn running(&self) -> Vec<usize> {
        self.runs.iter().map(|(.., status)| status.running().count()).collect()
    }

    fn running_after_end(&mut self, index: usize) -> Vec<usize> {
        self.end_one(index);
        self.settle();
        self.running()
    }
}

#[test]
fn a_free_unit_goes_to_the_workflow_that_holds_least_and_then_to_the_longest_waiter() {
    let mut namespace = Namespace::default();
    (0..3).for_each(|_| namespace.add(spec(3, 9, json!({"proxy": 1}))));
    assert_eq!(namespace.running(), [3, 0, 0]);
    assert_eq!(namespace.runs[1].2.message, "crawl waits for the pool proxy of 3, held by a (3)");
    assert_eq!(namespace.running_after_end(0), [2, 1, 0]);
    assert_eq!(namespace.running_after_end(0), [1, 1, 1]);
    assert_eq!(namespace.running_after_end(1), [1, 1, 1]);

    let mut namespace = Namespace::default();
    (0..3).for_each(|_| namespace.add(spec(1, 9, json!({"proxy": 1}))));
    // The second part of a has waited since before b came.
    let turns = [0, 0, 1, 2].map(|index| namespace.running_after_end(index));
    assert_eq!(turns, [[1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 0, 0]]);
}

#[test]
fn the_least_capacity_counts_while_its_workflow_holds_or_waits() {
    let mut namespace = Namespace::default();
    namespace.add(spec(3, 9, json!({"proxy": 1})));
    namespace.add(spec(2, 1, json!({"proxy": 1})));
    assert_eq!([0, 0, 1].map(|index| namespace.running_after_end(index)), [[2, 0], [1, 1], [3, 0]]);
}

#[test]
fn a_part_that_needs_more_than_the_capacity_runs_alone_and_is_not_starved() {
    let mut namespace = Namespace::default();
    namespace.add(spec(2, 9, json!({"proxy": 1})));
    namespace.add(spec(2, 2, json!({"proxy": 5})));
    assert_eq!([0, 0, 0, 1].map(|index| namespace.running_after_end(index)), [[1, 0], [1, 0], [0, 1], [1, 0]]);
}

#[test]
fn in_any_order_of_steps_no_pool_is_over_capacity_and_every_run_ends() {
    for seed in 0..100 {
        let (mut random, mut namespace) = (fastrand::Rng::with_seed(seed), Namespace::default());
        let choices =
            [json!({"proxy": 1}), json!({"db": 2}), json!({"proxy": 2, "db": 1}), json!({"proxy": 1, "db": 3})];
        (0..4).for_each(|_| namespace.add(spec(3, random.usize(1..5), random.choice(&choices).unwrap().clone())));
        while namespace.runs.iter().any(|(.., status)| !status.phase.is_finished()) {
            let index = random.usize(..4);
            if namespace.running()[index] > 0 && random.bool() {
                namespace.end_one(index);
            } else {
                namespace.step(index, &[]);
            }
            for pool in ["proxy", "db"] {
                let held = namespace.runs.iter().filter_map(|(.., status)| Some(status.pools.get(pool)?.held));
                assert!(held.sum::<u64>() <= 3, "seed {seed}");
            }
            assert!(namespace.now.as_second() < 2000, "seed {seed} does not end");
        }
        assert!(namespace.runs.iter().all(|(.., status)| status.pools.is_empty()));
    }
}

#[test]
fn a_pool_that_is_unknown_or_empty_is_refused() {
    for (spec, field) in [
        (spec(1, 1, json!({"prxoy": 1})), "spec.tasks[0].uses.prxoy"),
        (spec(1, 1, json!({"proxy": 0})), "spec.tasks[0].uses.proxy"),
        (spec(0, 1, json!({})), "spec.pools.db.capacity"),
    ] {
        assert_eq!(validate(&workflow(spec)).unwrap_err().field, field);
    }
}
