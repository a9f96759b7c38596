//! Runs of several slots overlap, while their pods crash, freeze, are retried and are given up.

use std::{
    collections::BTreeSet,
    sync::{Mutex, atomic::Ordering::Relaxed},
};

use fastrand::Rng;
use futures::future::join_all;

use super::*;
use crate::{Error, fingerprint::Fingerprint};

struct Night {
    name: String,
    parts: Vec<SlotSpec>,
    ids: BTreeSet<String>,
    inputs: usize,
    is_broken: bool,
    starts_after: Duration,
    /// For each part, those of its first attempts.
    faults: Vec<Vec<Faults>>,
    /// Nobody retries a part whose attempts have all failed.
    is_given_up: bool,
}

impl Night {
    fn new(world: &World, number: usize, slots: Option<u32>, rng: &mut Rng) -> Self {
        let (name, is_broken) = (format!("night{number}"), rng.u8(..4) == 0);
        let mut ids = BTreeSet::new();
        for slot in 0..slots.unwrap_or(1) {
            for file in 0..2 {
                let all = std::iter::repeat_with(|| rng.u8(..30).to_string());
                let own = all.filter(|id| Fingerprint::of(id.as_bytes()).slot(slots.unwrap_or(1)) == slot).take(4);
                let items: Vec<_> = own.map(|id| json!({"id": id, "price": (!is_broken).then_some(1)})).collect();
                ids.extend(items.iter().map(|item| item["id"].as_str().unwrap().to_owned()));
                world.bucket.put(&format!("in/{name}/{slot}_{file}"), lines(items));
            }
        }
        let parts = parts(&name, slots, &json!({}));
        Self {
            faults: vec![Vec::new(); parts.len()],
            inputs: world.bucket.keys(&format!("in/{name}/")).len(),
            starts_after: Duration::from_millis(rng.u64(..6000) * number as u64),
            is_given_up: false,
            name,
            parts,
            ids,
            is_broken,
        }
    }

    /// As the scheduler runs a task. Gives whether it passed its checks, unless it was given up, and the moments of
    /// the last part's first attempt.
    async fn run(&self, world: &World, zombies: &Mutex<Vec<Pod>>) -> (Option<bool>, u64) {
        sleep(self.starts_after).await;
        let last = self.parts.len() - 1;
        let ended = join_all((0..last).map(|part| self.run_part(world, part, zombies))).await;
        if ended.iter().any(|(passed, _)| passed.is_none()) {
            (None, 0)
        } else {
            self.run_part(world, last, zombies).await
        }
    }

    async fn run_part(&self, world: &World, part: usize, zombies: &Mutex<Vec<Pod>>) -> (Option<bool>, u64) {
        let sound = std::iter::repeat_n(
            Faults::default(),
            if self.is_given_up && !self.faults[part].is_empty() { 0 } else { 20 },
        );
        let mut moments = None;
        for faults in self.faults[part].iter().cloned().chain(sound) {
            let client = Client::new(&world.bucket, faults);
            let mut pod = world.start_on(self.parts[part].clone(), client.clone());
            let ended = client.lost.run_until_cancelled(&mut pod.task).await.map(|ended| ended.unwrap());
            let moments = *moments.get_or_insert(client.moments.load(Relaxed));
            match ended {
                Some(Ok(ending)) => {
                    assert!(ending.drained);
                    let passed = pod.control.closing.borrow().findings.failure().is_none();
                    if passed && self.parts[part].closes() {
                        assert_eq!(world.delivery(&self.name).unwrap().0["counts"], json!(ending.counts));
                    }
                    return (Some(passed), moments);
                }
                Some(Err(error)) => assert!(matches!(error, Error::Interrupted(_)), "{error}"),
                None => zombies.lock().unwrap().extend((!client.crashed.load(Relaxed)).then_some(pod)),
            }
        }
        assert!(self.is_given_up, "{} never ends", self.name);
        (None, 0)
    }
}

/// Gives the moments of the first night's closing part.
async fn run_nights(world: &World, nights: &[Night], slots: Option<u32>) -> u64 {
    let zombies = Mutex::default();
    let watch = async {
        loop {
            // Whenever a manifest is there, so are all its files.
            nights.iter().for_each(|night| _ = world.delivery(&night.name));
            sleep(Duration::from_millis(900)).await;
        }
    };
    let ended = tokio::select! {
        ended = join_all(nights.iter().map(|night| night.run(world, &zombies))) => ended,
        () = watch => unreachable!(),
    };
    for zombie in zombies.into_inner().unwrap() {
        let ended = zombie.end().await;
        assert!(!matches!(ended, Err(Error::Stalled(_))), "{ended:?}");
    }
    // One more run finishes a night that was given up after its decision, and clears away what the others left.
    pass(4).await;
    let last = parts("last", slots, &json!({}));
    for part in &last {
        world.drain(&SlotSpec { checks: None, ..part.clone() }).await.unwrap();
    }

    let mut published = Vec::new();
    for (night, (passed, _)) in nights.iter().zip(&ended) {
        let (delivery, inputs) = (world.delivery(&night.name), world.bucket.keys(&format!("in/{}/", night.name)).len());
        assert!(
            passed.is_none_or(|passed| passed != night.is_broken && passed == delivery.is_some()),
            "{}",
            night.name
        );
        match delivery {
            Some((manifest, ids)) => {
                assert!(!night.is_broken && inputs == 0, "{}", night.name);
                published.push((manifest["sequence"].as_u64().unwrap(), ids, night));
            }
            None => assert_eq!((world.bucket.keys(&format!("out/{}/", night.name)).len(), inputs), (0, night.inputs)),
        }
    }
    published.sort_by_key(|(sequence, ..)| *sequence);
    let mut issued = BTreeSet::new();
    for (wanted, (sequence, ids, night)) in (1..).zip(&published) {
        assert_eq!((*sequence, ids), (wanted, &night.ids.difference(&issued).cloned().collect()), "{}", night.name);
        issued.extend(night.ids.iter().cloned());
    }
    assert_eq!(world.delivery("last").unwrap().0["sequence"], published.len() + 1);
    let appeared = world.bucket.lock().published.clone();
    assert_eq!(appeared.len(), appeared.iter().collect::<BTreeSet<_>>().len(), "a name was published twice");
    for part in last.iter().filter(|part| part.slot.is_some() || slots.is_none()) {
        let (paths, state) = (Paths::new(part), world.head(part).state);
        let referred: BTreeSet<_> = state.files().map(|name| paths.file(name)).collect();
        assert_eq!(world.bucket.keys(&paths.file("")).into_iter().collect::<BTreeSet<_>>(), referred);
    }
    ended[0].1
}

fn run_seed(seed: u64, count: usize, slots: Option<u32>, mut spoil: impl FnMut(usize, &mut Night, &mut Rng)) -> u64 {
    let run = async {
        let (world, rng) = (World::new(seed), &mut Rng::with_seed(seed));
        let mut nights: Vec<_> = (0..count).map(|number| Night::new(&world, number, slots, rng)).collect();
        nights.iter_mut().enumerate().for_each(|(number, night)| spoil(number, night, rng));
        let ended = tokio::time::timeout(Duration::from_secs(3600), run_nights(&world, &nights, slots));
        ended.await.expect("the runs end")
    };
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| simulate(run))).unwrap_or_else(|_| panic!("seed {seed}"))
}

#[test]
fn a_closing_part_may_crash_or_freeze_at_any_call_and_be_retried_or_given_up() {
    let moments = run_seed(1, 2, Some(2), |_, night, _| assert!(!night.is_broken));
    assert!(moments > 80, "a run of {moments} moments proves little");
    for moment in 0..moments {
        let crash = Faults { crash_at: Some(moment), ..Faults::default() };
        let freeze = Faults { freeze_at: Some((moment, Duration::from_secs(100))), ..Faults::default() };
        run_seed(1, 2, Some(2), |number, night, _| {
            if number == 0 {
                (night.faults[2], night.is_given_up) =
                    (vec![if moment % 3 == 0 { &freeze } else { &crash }.clone()], moment % 4 < 2);
            }
        });
    }
}

#[test]
fn overlapping_runs_with_crashes_zombies_and_lost_replies_take_effect_whole_and_once() {
    let seeds = std::env::var("SLUICE_AT_END_SEEDS").map_or(150, |seeds| seeds.parse().unwrap());
    for seed in 0..seeds {
        run_seed(seed, 3, [None, Some(2), Some(3)][seed as usize % 3], |_, night, rng| {
            let attempt = |rng: &mut Rng| {
                let (moment, crashes, flakiness) = (rng.u64(..260), rng.bool(), rng.choice([0.0, 0.05, 0.2]).unwrap());
                let pause =
                    Duration::from_millis(rng.choice([2000, 45_000, 150_000]).map(|most| rng.u64(..most)).unwrap());
                let freeze_at = (!crashes).then_some((moment, pause));
                Faults { crash_at: crashes.then_some(moment), freeze_at, flakiness, ..Faults::default() }
            };
            night.faults.iter_mut().for_each(|faults| *faults = (0..rng.usize(..3)).map(|_| attempt(rng)).collect());
            night.is_given_up = rng.u8(..4) == 0;
        });
    }
}
