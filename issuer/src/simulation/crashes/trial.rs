//! Runs one case through pods with faults, beside a reader that takes batches away and a user who answers stalls.

use std::{
    collections::{BTreeMap, HashSet},
    sync::{Arc, Mutex, atomic::Ordering::Relaxed},
    time::Duration,
};

use bytes::Bytes;
use fastrand::Rng;
use sluice_model::{Counts, issuer::WhenInDoubt, messages::SlotSpec};
use tokio::time::sleep;
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use super::{
    Tally,
    case::{BAD_LINE, Case},
};
use crate::{
    Control, Ending, Error, Patience, admin,
    error::Result,
    simulation::{Client, Faults, Kind, Pod, World, bucket::items_in, pass},
    state::Paths,
};

/// What befalls one pod.
#[derive(Clone, Debug, Default)]
pub struct Life {
    pub faults: Faults,
    pub stopped_after: Option<Duration>,
    /// It starts so late that the stores have swept their uploads.
    pub after_sweep: bool,
    /// It waits for the lease, where the same run's next pod takes over at once.
    pub is_another_run: bool,
}

pub struct Trial<'a> {
    case: &'a Case,
    world: &'a World,
    slot: SlotSpec,
    /// What the reader has got, in that order.
    taken: Arc<Mutex<Vec<(String, Bytes)>>>,
    _reader: AbortOnDropHandle<()>,
    /// Something has happened that can put a batch in doubt even on AWS.
    has_swept: bool,
    pub tally: Tally,
}

impl<'a> Trial<'a> {
    pub fn new(case: &'a Case, world: &'a World, mut rng: Rng) -> Self {
        let (output, taken) = (Arc::clone(world.output_bucket()), Arc::<Mutex<Vec<_>>>::default());
        let got = Arc::clone(&taken);
        let _reader = AbortOnDropHandle::new(tokio::spawn(async move {
            loop {
                output.completed.notified().await;
                let longest = rng.choice([1, 30, 30, 700]).unwrap();
                sleep(Duration::from_millis(rng.u64(..longest))).await;
                got.lock().unwrap().extend(output.take_files("out/"));
            }
        }));
        Self { case, world, slot: case.slot(false), taken, _reader, has_swept: false, tally: Tally::default() }
    }

    /// Gives the moments of the first pod.
    pub async fn deliver(&mut self, lives: &[Life]) -> u64 {
        let (case, world, produced) = (self.case, self.world, CancellationToken::new());
        let produce = async {
            case.produce(world).await;
            produced.cancel();
        };
        let ((), (zombies, moments)) = tokio::join!(biased; produce, self.serve(lives, &produced));
        self.finish(zombies).await;
        self.check(false);
        moments
    }

    /// Mends the spec and hands the rejects back, with a command that crashes at that moment and is then run again.
    pub async fn replay(&mut self, crash_at: u64, lives: &[Life]) {
        self.slot = self.case.slot(true);
        for crash_at in [Some(crash_at), None] {
            let client =
                Client::new(&self.world.bucket, Faults { crash_at, ignores_outages: true, ..Faults::default() });
            let (lost, store) = (client.lost.clone(), client as _);
            lost.run_until_cancelled(admin::replay_rejects(&store, &self.slot)).await.transpose().unwrap();
        }
        let produced = CancellationToken::new();
        produced.cancel();
        let (zombies, _) = self.serve(lives, &produced).await;
        self.finish(zombies).await;
        self.check(true);
        self.tally.replays += 1;
    }

    /// Runs a pod for each life, until one drains the input. Gives those that froze, and the first one's moments.
    async fn serve(&mut self, lives: &[Life], produced: &CancellationToken) -> (Vec<Pod>, u64) {
        let (mut zombies, mut first_moments) = (Vec::new(), None);
        for life in lives {
            if life.after_sweep {
                self.has_swept = true;
                self.world.buckets().for_each(|bucket| bucket.lock().sweep_uploads());
            }
            let client = Client::new(&self.world.bucket, life.faults.clone());
            let slot =
                SlotSpec { run: if life.is_another_run { "second" } else { "first" }.into(), ..self.slot.clone() };
            let control = Control {
                drain: produced.clone(),
                patience: Patience::UpTo(Duration::from_secs(60)),
                ..Control::default()
            };
            let mut pod = self.world.start_pod(slot, &client, control.clone());
            let stop_later = async {
                if let Some(delay) = life.stopped_after {
                    sleep(delay).await;
                    control.stop.cancel();
                }
                std::future::pending().await
            };
            let ended = tokio::select! {
                biased;
                ended = &mut pod.task => Some(ended.unwrap()),
                () = client.lost.cancelled() => None,
                never = stop_later => never,
            };
            first_moments.get_or_insert(client.moments.load(Relaxed));
            self.tally.store_crashes += u64::from(client.store_crashed.load(Relaxed));
            match ended {
                Some(Ok(ending)) if ending.drained => break,
                Some(ended) => _ = self.note_end(ended).await,
                None if client.crashed.load(Relaxed) => self.tally.crashes += 1,
                None => zombies.push(pod),
            }
        }
        (zombies, first_moments.unwrap_or(0))
    }

    /// Answers a stall truly. Gives whether the pod drained its input.
    async fn note_end(&mut self, ended: Result<Ending>) -> bool {
        let message = match ended {
            Ok(ending) => {
                self.tally.stops += u64::from(!ending.drained);
                return ending.drained;
            }
            Err(Error::Interrupted(_)) => return false,
            Err(Error::Stalled(message)) => message,
        };
        let output = self.world.output_bucket();
        let is_refusal = message.contains("does not complete any upload");
        let may_doubt = output.kind != Kind::Aws || self.has_swept || !output.lock().harmed.is_empty();
        let is_doubt = message.contains("sluice publish shop --again");
        assert!(is_refusal || (is_doubt && may_doubt && self.case.when_in_doubt() == WhenInDoubt::Stall), "{message}");
        let never_came = |key: &str| !output.lock().published.iter().any(|published| published == key);
        let answered = admin::settle_batches(&self.world.steady_store(), &self.slot, &never_came).await.unwrap();
        self.tally.stalls += u64::from(answered);
        false
    }

    /// Sound pods drain what is left.
    async fn finish(&mut self, zombies: Vec<Pod>) {
        self.drain().await;
        for zombie in zombies {
            self.tally.freezes += 1;
            let ended = zombie.end().await;
            self.note_end(ended).await;
        }
        // Requests that timed out land, and one more start clears away what they and the zombies left.
        pass(4).await;
        self.drain().await;
    }

    async fn drain(&mut self) {
        for _ in 0..50 {
            let back_at = self.world.buckets().filter_map(|bucket| bucket.lock().back_at).max();
            if let Some(back_at) = back_at {
                tokio::time::sleep_until(back_at).await;
            }
            let client = Client::new(&self.world.bucket, Faults::default());
            let ended = self.world.start_pod(self.slot.clone(), &client, Control::default()).drain().await;
            if self.note_end(ended).await {
                return;
            }
        }
        panic!("sound pods do not drain the input");
    }

    /// The batches that the reader got, and those that `whenInDoubt: skip` may have lost, by name.
    fn batches(&mut self) -> BTreeMap<String, Bytes> {
        let (output, when_in_doubt) = (self.world.output_bucket(), self.case.when_in_doubt());
        let (mut taken, mut batches) = (self.taken.lock().unwrap(), BTreeMap::new());
        taken.extend(output.take_files("out/"));
        for (key, data) in taken.iter() {
            let earlier = batches.insert(key.clone(), data.clone());
            assert!(
                earlier.is_none_or(|earlier| when_in_doubt == WhenInDoubt::Resend && earlier == data),
                "{key} twice"
            );
        }
        self.tally.resent_twice = (taken.len() - batches.len()) as u64;
        if when_in_doubt == WhenInDoubt::Skip {
            let arrived = batches.len();
            for (key, data) in output.lock().harmed.iter().filter(|(key, _)| key.starts_with("out/")) {
                batches.entry(key.clone()).or_insert_with(|| data.clone());
            }
            self.tally.skipped_and_lost = (batches.len() - arrived) as u64;
        }
        batches
    }

    fn check(&mut self, is_replayed: bool) {
        let (case, world, expected) = (self.case, self.world, self.case.expected(is_replayed));
        let batches = self.batches();
        let items: Vec<_> = batches.iter().flat_map(|(key, data)| items_in(key, data)).collect();
        assert_eq!(case.by_lane(&items), case.by_lane(&expected.items));
        if self.tally.stalls == 0 {
            self.check_order_of_arrival();
        }
        assert_eq!(*world.seeds.lock().unwrap(), expected.seeds);

        let head = world.head(&self.slot);
        let counts = head.state.counts;
        // How many inputs a replay makes is the command's affair, and seeds may be repeated.
        let inputs = if is_replayed { counts.inputs } else { expected.counts.inputs };
        assert_eq!(counts, Counts { inputs, batches: batches.len() as u64, seeds: counts.seeds, ..expected.counts });

        let rejects = world.bucket.keys("rejected/shop/2");
        let rejects: Vec<_> = rejects.iter().flat_map(|key| items_in(key, &world.bucket.content(key))).collect();
        let left = if is_replayed { expected.bad_lines } else { counts.rejected as usize };
        let bad_lines = rejects.iter().filter(|reject| reject["text"] == BAD_LINE).count();
        assert_eq!((rejects.len(), bad_lines), (left, expected.bad_lines));
        if let Some(files) = self.slot.spec.input.files() {
            let (left, all) = (|folder| world.bucket.keys(folder).len() as u64, expected.counts.inputs);
            assert_eq!(left("in/"), if files.keep { all } else { 0 });
            assert_eq!(left("done/"), if files.processed_folder.is_some() { all } else { 0 });
        }
        let paths = Paths::new(&self.slot);
        let referred: HashSet<_> = head.state.files().map(|name| paths.file(name)).collect();
        assert_eq!(world.bucket.keys(&paths.file("")).into_iter().collect::<HashSet<_>>(), referred);
        for bucket in world.buckets() {
            assert!(bucket.lock().uploads.values().all(BTreeMap::is_empty), "an upload with data was left behind");
        }
    }

    /// The batches of a lane first appear in the order of their names, which start with the lane and end with the time.
    fn check_order_of_arrival(&self) {
        let (output, mut seen, mut latest) = (self.world.output_bucket().lock(), HashSet::new(), BTreeMap::new());
        for key in output.published.iter().filter(|key| key.starts_with("out/") && seen.insert(*key)) {
            let earlier = latest.insert(key.rsplit_once('_').unwrap().0, key);
            assert!(earlier < Some(key), "{key} came after {earlier:?}");
        }
    }
}
