//! Exactly once: pods crash, freeze, stop and lose replies, and stores crash and sweep their uploads, while one party
//! adds inputs and another takes the output away.
//!
//! `SLUICE_CRASHES` sets how many pods the random run crashes, and `SLUICE_SEED` the seed that it starts with.

mod case;
mod trial;

use std::{
    ops::AddAssign,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{
        Mutex,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    thread,
    time::Duration,
};

use fastrand::Rng;

use self::{
    case::Case,
    trial::{Life, Trial},
};
use super::{Faults, client::StoreCrash, simulate};
use crate::cpu;

/// The random run looks whether it has had enough crashes after this many seeds, so that every machine runs the same.
const SEEDS_PER_ROUND: u64 = 100;

/// What has happened.
#[derive(Clone, Copy, Debug, Default)]
struct Tally {
    crashes: u64,
    store_crashes: u64,
    freezes: u64,
    stops: u64,
    replays: u64,
    /// Cleared with `sluice publish`.
    stalls: u64,
    /// Batches that `whenInDoubt: resend` delivered again.
    resent_twice: u64,
    /// Batches that the store lost under `whenInDoubt: skip`.
    skipped_and_lost: u64,
}

impl Tally {
    fn fields(&mut self) -> [&mut u64; 8] {
        let Self { crashes, store_crashes, freezes, stops, replays, stalls, resent_twice, skipped_and_lost } = self;
        [crashes, store_crashes, freezes, stops, replays, stalls, resent_twice, skipped_and_lost]
    }
}

impl AddAssign for Tally {
    fn add_assign(&mut self, mut other: Self) {
        self.fields().into_iter().zip(other.fields()).for_each(|(sum, more)| *sum += *more);
    }
}

/// Names the seed when a check fails. Also gives the moments of the first pod.
fn run_seed(seed: u64, lives: impl Fn(&mut Rng) -> Vec<Life>) -> (Tally, u64) {
    let mut rng = Rng::with_seed(seed);
    let (case, first, later) = (Case::new(&mut rng), lives(&mut rng), lives(&mut rng));
    let run = async {
        let world = case.world(seed);
        let mut trial = Trial::new(&case, &world, rng.fork());
        let moments = trial.deliver(&first).await;
        if case.has_replay {
            trial.replay(rng.u64(..16), &later).await;
        }
        (trial.tally, moments)
    };
    catch_unwind(AssertUnwindSafe(|| simulate(run)))
        .unwrap_or_else(|_| panic!("seed {seed}, whose first pod is {:?}", first[0]))
}

#[test]
fn a_crash_or_a_freeze_at_every_storage_call_loses_and_doubles_nothing() {
    let once = |seed, faults: Faults| run_seed(seed, |_| vec![Life { faults: faults.clone(), ..Life::default() }]);
    for seed in [1, 2] {
        let (_, moments) = once(seed, Faults::default());
        assert!(moments > 80, "a run of {moments} moments proves little");
        for moment in 0..moments {
            once(seed, Faults { crash_at: Some(moment), ..Faults::default() });
            once(seed, Faults { freeze_at: Some((moment, Duration::from_secs(2))), ..Faults::default() });
        }
    }
}

/// Pods that live briefly get little done, so one case has many crashes. Those that live longer reach later commits.
fn random_lives(rng: &mut Rng) -> Vec<Life> {
    let moments = rng.choice([90, 90, 130, 220]).unwrap();
    (0..40).map(|_| random_life(rng, moments)).collect()
}

fn random_life(rng: &mut Rng, moments: u64) -> Life {
    // Mostly short, and sometimes past the lease's expiry and a slot's patience.
    let longest = if rng.u8(..6) == 0 { 70_000 } else { 2000 };
    let (moment, pause) = (rng.u64(..moments), Duration::from_millis(rng.u64(..longest)));
    let flakiness = rng.choice([0.0, 0.0, 0.05, 0.25]).unwrap();
    let faults = Faults { flakiness, conflicts: flakiness / 5.0, ..Faults::default() };
    let mut life =
        Life { faults, after_sweep: rng.u8(..16) == 0, is_another_run: rng.u8(..16) == 0, ..Life::default() };
    match rng.u8(..16) {
        0 | 1 => life.faults.freeze_at = Some((moment, pause)),
        2 => life.stopped_after = Some(Duration::from_millis(moment * 10)),
        _ => life.faults.crash_at = Some(moment),
    }
    if rng.u8(..4) == 0 {
        let takes_pod = rng.bool() && life.faults.freeze_at.is_none();
        life.faults.store_crash = Some(StoreCrash { from: rng.u64(..=moment), downtime: pause, takes_pod });
    }
    life
}

/// In each, a pod that has lost its slot meets what its successor did. The usual run is too short to reach them.
#[test]
fn rare_seeds_of_the_long_run_are_clean() {
    for seed in [15_513, 55_841] {
        assert!(run_seed(seed, random_lives).0.freezes > 0, "seed {seed} no longer draws its case");
    }
}

#[test]
fn random_faults_lose_and_double_nothing() {
    let setting = |name, default| std::env::var(name).map_or(default, |number| number.parse().expect(name));
    let (wanted, first_seed) = (setting("SLUICE_CRASHES", 2000), setting("SLUICE_SEED", 0));
    let (total, mut end) = (Mutex::new(Tally::default()), first_seed);
    while total.lock().unwrap().crashes < wanted {
        let next = AtomicU64::new(end);
        end += SEEDS_PER_ROUND;
        let work = || {
            while let Some(seed) = Some(next.fetch_add(1, Relaxed)).filter(|seed| *seed < end) {
                let (tally, _) = run_seed(seed, random_lives);
                *total.lock().unwrap() += tally;
            }
        };
        thread::scope(|scope| (0..cpu::threads()).for_each(|_| _ = scope.spawn(work)));
    }
    let mut total = total.into_inner().unwrap();
    println!("{} crashes over the seeds {first_seed}..{end}, all clean: {total:?}", total.crashes);
    assert!(total.fields().iter().all(|count| **count > 0), "something never happened: {total:?}");
}
