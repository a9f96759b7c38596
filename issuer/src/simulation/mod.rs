//! The whole engine on a bucket in memory, with a virtual clock and seeded faults.

mod at_end;
mod bucket;
mod changes;
mod client;
mod crashes;
mod doubts;
mod formats;
mod frontier;
mod inputs;
mod neighbours;
mod outages;
mod quiet;
mod retention;
mod rules;
mod uploads;
mod year;

use std::{sync::Arc, time::Duration};

use bucket::Bucket;
use client::{Client, Faults};
use frontier::{MemoryFrontier, Pushed};
use jiff::Timestamp;
use serde_json::Value;
use sluice_model::{
    Invalid, Storage,
    issuer::{IssuerRun, PipelineSpec},
    messages::SlotSpec,
};
use sluice_store::Store;
use tokio::time::{Instant, sleep};
use tokio_util::task::AbortOnDropHandle;
use uploads::Kind;

use crate::{
    Control, Ending,
    context::{Context, Sizes},
    error::Result,
    state::{Head, Paths, decode},
};

const DAY: Duration = Duration::from_secs(86_400);

/// Small enough that a few items cross every threshold.
const SIZES: Sizes = Sizes {
    first_page: 2,
    page: 3,
    chunk: 150,
    decoded_ahead: 256,
    block: 100,
    piece: 200,
    pack: 300,
    part: 250,
    commit_bytes: 700,
    commit_count: 3,
    commit_inputs: 3,
    most_inputs: 5,
    recent_ids: 12,
    snapshot_ids: 16,
    run_file: 500,
    range: 1200,
};

fn simulate<T>(test: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap().block_on(test)
}

fn try_slots(spec: &Value) -> Result<Vec<SlotSpec>, Invalid> {
    let run = IssuerRun {
        namespace: "test".into(),
        name: "shop".into(),
        default_state_name: "shop".into(),
        default_storage: Storage { url: "s3://bucket".into(), ..Storage::default() },
        run: "first".into(),
        flow_id: None,
    };
    serde_json::from_value::<PipelineSpec>(spec.clone()).unwrap().slots(&run, None)
}

fn slots(spec: &Value) -> Vec<SlotSpec> {
    try_slots(spec).unwrap()
}

fn slot(spec: &Value) -> SlotSpec {
    slots(spec).remove(0)
}

fn lines(items: impl IntoIterator<Item = Value>) -> String {
    items.into_iter().map(|item| format!("{item}\n")).collect()
}

struct World {
    bucket: Arc<Bucket>,
    /// The bucket of `output.storage`.
    output: Option<Arc<Bucket>>,
    seeds: Pushed,
    born: Instant,
}

struct Pod {
    control: Control,
    task: AbortOnDropHandle<Result<Ending>>,
}

impl World {
    fn new(seed: u64) -> Self {
        fastrand::seed(seed);
        Self {
            bucket: Bucket::new("bucket", Kind::Aws, seed),
            output: None,
            seeds: Pushed::default(),
            born: Instant::now(),
        }
    }

    /// The world begins at noon on 2030-01-01.
    fn clock(&self) -> impl Fn() -> Timestamp + use<> {
        let (born, noon) = (self.born, Timestamp::from_second(1_893_499_200).unwrap());
        move || noon + born.elapsed()
    }

    fn store(&self) -> Arc<dyn Store> {
        Client::new(&self.bucket, Faults::default())
    }

    /// For those who are not put to the test: the writers of inputs, and the user.
    fn steady_store(&self) -> Arc<dyn Store> {
        Client::new(&self.bucket, Faults { ignores_outages: true, ..Faults::default() })
    }

    fn output_bucket(&self) -> &Arc<Bucket> {
        self.output.as_ref().unwrap_or(&self.bucket)
    }

    fn buckets(&self) -> impl Iterator<Item = &Arc<Bucket>> {
        std::iter::once(&self.bucket).chain(&self.output)
    }

    fn start_on(&self, slot: SlotSpec, client: Arc<Client>) -> Pod {
        self.start_pod(slot, &client, Control::default())
    }

    fn start_pod(&self, slot: SlotSpec, client: &Arc<Client>, control: Control) -> Pod {
        let cx = Context {
            slot,
            control: control.clone(),
            store: client.clone(),
            output: client.to(self.output_bucket()),
            frontier: Some(Arc::new(MemoryFrontier { pushed: Arc::clone(&self.seeds), pod: Arc::clone(client) })),
            redis: Default::default(),
            scratch: std::env::temp_dir(),
            clock: Box::new(self.clock()),
            started: self.clock()(),
            sizes: SIZES,
        };
        Pod { control, task: AbortOnDropHandle::new(tokio::spawn(crate::serve(Arc::new(cx)))) }
    }

    fn start(&self, slot: &SlotSpec) -> Pod {
        self.start_on(slot.clone(), Client::new(&self.bucket, Faults::default()))
    }

    async fn drain(&self, slot: &SlotSpec) -> Result<Ending> {
        self.start(slot).drain().await
    }

    /// Drains the slot as far as its first such call to the store.
    async fn crash_before(&self, call: &'static str, slot: &SlotSpec) {
        let client = Client::new(&self.bucket, Faults { crash_before: Some(call), ..Faults::default() });
        let pod = self.start_on(slot.clone(), client.clone());
        pod.control.drain.cancel();
        client.lost.cancelled().await;
    }

    fn head(&self, slot: &SlotSpec) -> Head {
        decode(&self.bucket.content(&Paths::new(slot).head()), "the head").unwrap()
    }

    /// Takes the batches out of a folder, as a reader does, and gives the ids in each.
    fn take_ids(&self, folder: &str) -> Vec<Vec<String>> {
        let ids = |items: Vec<Value>| items.iter().map(|item| item["id"].as_str().unwrap().to_owned()).collect();
        self.bucket.take(folder).into_iter().map(|(_, items)| ids(items)).collect()
    }
}

impl Pod {
    async fn drain(self) -> Result<Ending> {
        self.control.drain.cancel();
        self.end().await
    }

    async fn stop(self) -> Ending {
        self.control.stop.cancel();
        self.end().await.unwrap()
    }

    async fn end(self) -> Result<Ending> {
        tokio::time::timeout(Duration::from_secs(900), self.task).await.expect("the run ends").unwrap()
    }
}

async fn pass(seconds: u64) {
    sleep(Duration::from_secs(seconds)).await;
}
