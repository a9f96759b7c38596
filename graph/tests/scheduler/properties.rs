//! Random graphs, outcomes and orders of events, from seeds.

use std::collections::{BTreeMap, HashMap, HashSet};

use fastrand::Rng;
use serde_json::{Value, json};
use sluice_crds::v1alpha1::{TaskPhase, WorkflowPhase};
use sluice_graph::{Change, Event};

use crate::driver::{Driver, report, validate};

/// Every number of parts divides it, so shares are whole numbers of its inverse.
const SHARES: u32 = 12;

fn random_spec(random: &mut Rng) -> Value {
    let count = random.usize(1..8);
    let mut tasks: Vec<_> = (0..count)
        .map(|index| {
            let mut some = |range: std::ops::Range<usize>| -> Vec<_> {
                range.filter(|_| random.u8(..4) == 0).map(|other| format!("t{other}")).collect()
            };
            let (next, failed, empty, earlier) =
                (some(index + 1..count), some(index + 1..count), some(index + 1..count), some(0..index));
            let parts = if random.bool() { random.u32(0..5).to_string() } else { "tasks | length % 5".to_owned() };
            let sets = [json!({"db": random.u32(1..3)}), json!({"db": 1, "proxy": 1}), json!({"proxy": 2})];
            json!({
                "name": format!("t{index}"),
                "command": format!("{{% for i in range({parts}) %}}run {{{{ i }}}}\n{{% endfor %}}"),
                "next": next,
                "waitFor": earlier,
                "onFinish": {"failed": failed, "no_items": empty, "banned": ["retry"]},
                "retries": random.u32(0..3),
                "retryBackoff": format!("{}ms", random.u32(0..3) * 700),
                "waitTime": format!("{}s", random.u32(0..2)),
                "timeout": random.bool().then_some("3s"),
                "parallelism": random.bool().then(|| random.u32(1..3)),
                "tolerateFailedParts": random.u32(0..2),
                "requires": sets.iter().filter(|_| random.u8(..3) == 0).collect::<Vec<_>>(),
            })
        })
        .collect();
    random.shuffle(&mut tasks);
    json!({
        "tasks": tasks,
        "maxRunningJobs": random.u32(1..8),
        "semaphores": {"db": {"capacity": 2}, "proxy": {"capacity": 2}},
        "skip": Vec::from_iter((random.u8(..5) == 0).then(|| format!("t{}", random.usize(..count)))),
        "onlyStarting": random.u8(..10) == 0,
        "timeout": (random.u8(..5) == 0).then_some("8s"),
        "onFailure": random.bool().then(|| json!({"command": "notify {{ failed.task }}"})),
    })
}

fn check_limits(run: &Driver) {
    let spec = &run.workflow.spec;
    assert!(run.live.len() <= spec.max_running_jobs.unwrap() as usize);
    assert_eq!(run.live.len(), run.plan.status.running().count());
    let mut held = BTreeMap::<&str, u32>::new();
    for task in &spec.tasks {
        let status = run.task(&task.name);
        assert!(status.running.len() <= task.parallelism.unwrap_or(u32::MAX) as usize);
        let queued: u32 = status.queued.iter().map(|queued| queued.parts.len()).sum();
        assert_eq!(
            queued + status.running.len() as u32 + status.succeeded + status.failed.len(),
            status.parts.unwrap_or(0)
        );
        for attempt in &status.running {
            assert!(attempt.history.retries <= task.retries.unwrap() && !spec.skip.contains(&task.name));
            let amounts = attempt.holds.map(|set| &status.held[set as usize]);
            assert!(amounts.map_or(task.requires.is_empty(), |amounts| task.requires.contains(amounts)));
            for (name, amount) in amounts.into_iter().flatten() {
                *held.entry(name).or_default() += amount * SHARES / status.parts.unwrap();
            }
        }
    }
    assert!(held.values().all(|shares| *shares <= 2 * SHARES), "{held:?}");
}

/// No job runs beside one of a task that it must follow.
fn check_order(run: &Driver) {
    for task in &run.workflow.spec.tasks {
        let children = task.next.iter().chain(task.on_finish.values().flatten()).map(|child| (&task.name, child));
        for (first, second) in children.chain(task.wait_for.iter().map(|first| (first, &task.name))) {
            assert!(
                !run.live.iter().any(|job| job.task == *second) || run.task(first).phase.is_over(),
                "{first} {second}"
            );
        }
    }
}

fn drive(seed: u64) -> WorkflowPhase {
    let mut random = Rng::with_seed(seed);
    let mut run = Driver::of(random_spec(&mut random));
    let (mut started, mut succeeded, mut ended) = (HashSet::new(), HashSet::new(), HashMap::new());
    let (mut retries_left, mut retried, mut history) = (random.u8(0..3), false, Vec::new());
    for _ in 0..2000 {
        check_limits(&run);
        if !retried {
            check_order(&run);
        }
        for job in run.plan.start.iter().map(|job| &job.spec) {
            assert!(started.insert((job.task.clone(), job.part, job.attempt)), "{job:?} started twice");
            assert!(
                job.task.contains('.') || !succeeded.contains(&(job.task.clone(), job.part)),
                "{job:?} had succeeded"
            );
        }
        for task in run.plan.status.tasks.iter().filter(|task| task.phase == TaskPhase::Succeeded) {
            assert_eq!(ended.entry(task.name.clone()).or_insert_with(|| task.clone()), task);
        }
        let idle = run.graph.step(&run.plan.status, &[], run.now);
        assert_eq!((&idle.status, idle.start.len()), (&run.plan.status, 0), "a step with no news changed something");

        // A retry may show a task more results than before, and so other parts. That waits for the user.
        let is_stuck = retried && run.plan.status.phase == WorkflowPhase::Stalled && run.live.is_empty();
        if run.plan.status.phase.is_finished() || is_stuck {
            assert!(run.live.is_empty());
            if retries_left == 0 || is_stuck {
                return run.plan.status.phase;
            }
            (run.workflow.spec.cancel, retries_left, retried) = (false, retries_left - 1, true);
            run.retry(&retries_left.to_string());
            continue;
        }
        match random.u8(..60) {
            0 => run.edit(|workflow| workflow.spec.cancel = true),
            1..3 => run.edit(|workflow| workflow.spec.suspend = true),
            _ if run.workflow.spec.suspend && run.live.is_empty() => run.edit(|workflow| workflow.spec.suspend = false),
            _ => {
                run.now = match run.live.is_empty() {
                    true => run.plan.wake_at.expect("a run with no job and no timer never ends"),
                    false => run.now + jiff::SignedDuration::from_nanos(random.i64(0..1_000_000_000)),
                };
                let mut events = Vec::from_iter(random.choice(&history).cloned());
                for job in run.live.iter().filter(|_| random.bool()).collect::<Vec<_>>() {
                    let outcome = ["failed", "banned", "no_items", "lost", "finished"][random.usize(..8).min(4)];
                    let change = match outcome {
                        "lost" => Change::Lost("evicted".into()),
                        _ => report(json!({"outcome": outcome})),
                    };
                    succeeded.extend((outcome == "finished").then(|| (job.task.clone(), job.part)));
                    events.push(Event { key: job.key.clone(), change });
                }
                history.extend(events.clone());
                let stored = serde_json::from_value(json!(run.plan.status)).unwrap();
                let fresh = (random.u8(..4) == 0).then(|| validate(&run.workflow).unwrap());
                let restarted = fresh.as_ref().unwrap_or(&run.graph).step(&stored, &events, run.now);
                run.step(&events);
                assert_eq!(json!(restarted.status), json!(run.plan.status), "a restart changed the status");
                assert_eq!(
                    (&restarted.start, &restarted.stop, restarted.wake_at),
                    (&run.plan.start, &run.plan.stop, run.plan.wake_at)
                );
            }
        }
    }
    panic!("the run does not end");
}

#[test]
fn a_random_run_ends_within_its_limits_runs_no_attempt_twice_and_survives_any_restart() {
    let ending = |seed| std::panic::catch_unwind(|| drive(seed)).unwrap_or_else(|_| panic!("with the seed {seed}"));
    let endings: Vec<_> = (0..300).map(ending).collect();
    assert!(
        [WorkflowPhase::Succeeded, WorkflowPhase::Failed, WorkflowPhase::Cancelled]
            .iter()
            .all(|phase| endings.contains(phase))
    );
}
