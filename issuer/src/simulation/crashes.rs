//! Exactly once: pods crash, freeze and lose replies, while one party adds inputs and another takes the output away.

use std::{
    collections::{BTreeMap, HashSet},
    sync::{Arc, Mutex, atomic::Ordering::Relaxed},
    time::Duration,
};

use fastrand::Rng;
use serde_json::{Value, json};
use sluice_model::{Outcome, issuer::Format, messages::SlotSpec};
use sluice_store::{JobRecord, Jobs};
use tokio::time::sleep;
use tokio_util::task::AbortOnDropHandle;

use super::{Client, Faults, World, pass, simulate, slot};
use crate::{Error, fingerprint::Fingerprint, output::encode_piece, state::Paths};

/// An issuer and its inputs. `None` is a bad line.
struct Case {
    slot: SlotSpec,
    inputs: Vec<Vec<Option<Value>>>,
}

impl Case {
    fn new(rng: &mut Rng) -> Self {
        let input = match rng.u8(..6) {
            0 => json!({"files": {"folder": "in", "keep": true}}),
            1 => json!({"files": {"folder": "in", "processedFolder": "done"}}),
            2 => json!({"jobs": {"target": "spider:books", "setItemSource": false, "includeRunning": rng.bool()}}),
            _ => json!({"files": {"folder": "in"}}),
        };
        let output = json!({
            "folder": "out",
            "fileSize": rng.u8(2..8),
            "parallelOutputs": rng.u8(1..3),
            "format": rng.choice(["jl", "jl", "jl.gz", "json"]),
            "stamp": [],
        });
        let dedupe = if rng.u8(..4) == 0 { json!({"enabled": false}) } else { json!({"loadDeliveredIdsDays": 3}) };
        let mut serial = 0;
        let mut item = |rng: &mut Rng| {
            serial += 1;
            (rng.u8(..15) > 0)
                .then(|| json!({"id": rng.u8(..25).to_string(), "source": rng.choice(["a", "b"]), "n": serial}))
        };
        let inputs = (0..rng.usize(2..5)).map(|_| (0..rng.usize(3..10)).map(|_| item(rng)).collect()).collect();
        Self { slot: slot(&json!({"input": input, "output": output, "dedupe": dedupe})), inputs }
    }

    /// Adds the inputs one by one, as files or as jobs.
    async fn produce(&self, world: &World) {
        let text = |items: &[Option<Value>]| {
            let line = |item: &Option<Value>| item.as_ref().map_or("{bad\n".into(), |item| format!("{item}\n"));
            items.iter().map(line).collect::<String>().into_bytes()
        };
        let gzip = |items| encode_piece(Format::LinesGzip, text(items)).unwrap();
        for (number, items) in self.inputs.iter().enumerate() {
            if self.slot.spec.input.files().is_some() {
                world.bucket.put(&format!("in/{number}"), if number % 2 == 0 { text(items) } else { gzip(items) });
            } else {
                let record = JobRecord { key: format!("job-{number}"), spider: "books".into(), ..JobRecord::default() };
                let job = Jobs::new(world.store(), "test").start(record).await.unwrap();
                for batch in items.chunks(5) {
                    job.add_batch(gzip(batch).into(), batch.len() as u64).await.unwrap();
                    job.heartbeat(Default::default()).await.unwrap();
                    pass(1).await;
                }
                job.close(Outcome::new("finished"), false, Default::default()).await.unwrap();
            }
            pass(number as u64 % 2 * 2).await;
        }
    }

    fn lane(&self, item: &Value) -> (u32, String) {
        let slots = self.slot.spec.output.as_ref().unwrap().parallel_outputs;
        (Fingerprint::of(item["id"].as_str().unwrap().as_bytes()).slot(slots), item["source"].to_string())
    }

    /// The items of each slot and source, in order.
    fn by_lane<'a>(&self, items: impl Iterator<Item = &'a Value>) -> BTreeMap<(u32, String), Vec<&'a Value>> {
        let mut lanes: BTreeMap<_, Vec<_>> = BTreeMap::new();
        items.for_each(|item| lanes.entry(self.lane(item)).or_default().push(item));
        lanes
    }

    fn check(&self, world: &World, batches: &[(String, Vec<Value>)]) {
        let (spec, mut ids) = (&self.slot.spec, HashSet::new());
        let records: Vec<_> = self.inputs.iter().flatten().collect();
        let good: Vec<_> = records.iter().copied().flatten().collect();
        let new: Vec<_> = good.iter().copied().filter(|item| ids.insert(&item["id"]) || !spec.dedupe.enabled).collect();
        assert_eq!(self.by_lane(batches.iter().flat_map(|batch| &batch.1)), self.by_lane(new.iter().copied()));

        let head = world.head(&self.slot);
        let counts = head.state.counts;
        let counted = [counts.read, counts.issued, counts.duplicates, counts.rejected, counts.inputs, counts.batches];
        let bad = records.len() - good.len();
        let wanted = [records.len(), new.len(), good.len() - new.len(), bad, self.inputs.len(), batches.len()];
        assert_eq!((counted, counts.vanished_inputs), (wanted.map(|count| count as u64), 0));

        let published = world.bucket.lock().published.clone();
        assert_eq!(published.len(), published.iter().collect::<HashSet<_>>().len(), "a name was published twice");
        let rejects = world.bucket.take("rejected/shop/2").into_iter().flat_map(|file| file.1);
        assert_eq!(rejects.filter(|reject| reject["text"] == "{bad").count(), bad);
        if let Some(files) = spec.input.files() {
            let left = |folder| world.bucket.keys(folder).len();
            assert_eq!(left("in/"), if files.keep { self.inputs.len() } else { 0 });
            assert_eq!(left("done/"), if files.processed_folder.is_some() { self.inputs.len() } else { 0 });
        }
        let paths = Paths::new(&self.slot);
        let referred: HashSet<_> = head.state.files().map(|name| paths.file(name)).collect();
        assert_eq!(world.bucket.keys(&paths.file("")).into_iter().collect::<HashSet<_>>(), referred);
        assert!(world.bucket.lock().uploads.values().all(BTreeMap::is_empty), "an upload with data was left behind");
    }

    /// Runs a pod with each set of faults, then sound ones until one drains the input. Gives the first one's moments.
    async fn run(&self, world: &World, faults: Vec<Faults>, rng: &mut Rng) -> u64 {
        let taken = Arc::new(Mutex::new(Vec::new()));
        let (bucket, reader_taken) = (Arc::clone(&world.bucket), Arc::clone(&taken));
        let _reader = AbortOnDropHandle::new(tokio::spawn(async move {
            for pause in [30, 30, 30, 700].into_iter().cycle() {
                reader_taken.lock().unwrap().extend(bucket.take("out/"));
                sleep(Duration::from_millis(pause)).await;
            }
        }));
        let (mut zombies, mut first_moments) = (Vec::new(), None);
        let produced = tokio_util::sync::CancellationToken::new();
        let serve = async {
            for faults in faults {
                let client = Client::new(&world.bucket, faults);
                // Mostly the same run's next pod, which takes over at once; else another run, which waits.
                let run = if rng.u8(..8) == 0 { "second" } else { "first" }.into();
                let mut pod = world.start_on(SlotSpec { run, ..self.slot.clone() }, client.clone());
                let drain = pod.control.drain.clone();
                let drain_later = async {
                    produced.cancelled().await;
                    drain.cancel();
                    std::future::pending().await
                };
                tokio::select! {
                    biased;
                    result = &mut pod.task => assert!(!matches!(result, Ok(Err(Error::Stalled(_))) | Err(_)), "{result:?}"),
                    () = client.lost.cancelled() => zombies.extend((!client.crashed.load(Relaxed)).then_some(pod)),
                    () = drain_later => {}
                }
                first_moments.get_or_insert(client.moments.load(Relaxed));
            }
        };
        let produce = async {
            self.produce(world).await;
            produced.cancel();
        };
        tokio::join!(biased; produce, serve);

        let finish = async || {
            while let Err(error) = world.drain(&self.slot).await {
                assert!(matches!(error, Error::Interrupted(_)), "{error}");
            }
        };
        zombies.iter().for_each(|zombie| zombie.control.drain.cancel());
        finish().await;
        for zombie in zombies {
            let ended = zombie.end().await;
            assert!(!matches!(ended, Err(Error::Stalled(_))), "{ended:?}");
        }
        // Requests that timed out land, and one more start clears away what they and the zombies left.
        pass(4).await;
        finish().await;
        let mut batches = std::mem::take(&mut *taken.lock().unwrap());
        batches.extend(world.bucket.take("out/"));
        self.check(world, &batches);
        first_moments.unwrap_or(0)
    }
}

/// Names the seed when a check fails.
fn run_seed(seed: u64, faults: impl FnOnce(&mut Rng) -> Vec<Faults>) -> u64 {
    let mut rng = Rng::with_seed(seed);
    let (case, faults) = (Case::new(&mut rng), faults(&mut rng));
    let run = || simulate(async { case.run(&World::new(seed), faults.clone(), &mut rng).await });
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(run))
        .unwrap_or_else(|_| panic!("seed {seed} with {faults:?}"))
}

#[test]
fn a_crash_or_a_freeze_at_every_storage_call_loses_and_doubles_nothing() {
    for seed in [1, 2] {
        let moments = run_seed(seed, |_| vec![Faults::default()]);
        assert!(moments > 80, "a run of {moments} moments proves little");
        for moment in 0..moments {
            run_seed(seed, |_| vec![Faults { crash_at: Some(moment), ..Faults::default() }]);
            run_seed(seed, |_| vec![Faults { freeze_at: Some((moment, Duration::from_secs(2))), ..Faults::default() }]);
        }
    }
}

fn random_faults(rng: &mut Rng) -> Vec<Faults> {
    let pod = |rng: &mut Rng| {
        let (moment, crashes, flakiness) = (rng.u64(..160), rng.bool(), rng.choice([0.0, 0.05, 0.25]).unwrap());
        let longest = if rng.u8(..5) == 0 { 45_000 } else { 2000 };
        let freeze_at = (!crashes).then_some((moment, Duration::from_millis(rng.u64(..longest))));
        Faults { crash_at: crashes.then_some(moment), freeze_at, flakiness, ..Faults::default() }
    };
    (0..rng.usize(1..5)).map(|_| pod(rng)).collect()
}

#[test]
fn crashes_zombies_and_lost_replies_lose_and_double_nothing_on_even_seeds() {
    (0..2000).step_by(2).for_each(|seed| _ = run_seed(seed, random_faults));
}

#[test]
fn crashes_zombies_and_lost_replies_lose_and_double_nothing_on_odd_seeds() {
    (1..2000).step_by(2).for_each(|seed| _ = run_seed(seed, random_faults));
}
