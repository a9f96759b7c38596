//! A benchmark of a year of nightly runs, with `keepJobsFor: 14d` and 30 days of ids. It counts, and times nothing:
//!
//! ```text
//! cargo test --workspace --lib year:: -- --nocapture
//! ```

use std::sync::{Arc, atomic::Ordering::Relaxed};

use serde_json::{Value, json};
use sluice_model::{Outcome, messages::SlotSpec};
use sluice_store::{JobOwner, JobRecord, Jobs, Store};

use super::{Client, DAY, Faults, World, lines, simulate, slot};
use crate::{Pruning, output::encode_piece, state::Paths};

const JOBS: &str = "_sluice/test/jobs";
const NIGHTS: u32 = 365;
/// In each job. Half of them are those of the night before.
const ITEMS: u32 = 8;

#[derive(Clone, Copy, Debug, Default)]
struct Night {
    /// Of items, logs and issuers' state.
    bytes: u64,
    record_bytes: u64,
    head_bytes: u64,
    /// All that the task and the pruning ask of the bucket, of which their start is the most.
    requests: u64,
}

fn reader(name: &str, scoped: bool) -> SlotSpec {
    let input = json!({"jobs": {"target": "spider:books", "scopeToFlowId": scoped}});
    let output = json!({"folder": name, "separateBySource": false});
    slot(&json!({"stateName": name, "input": input, "dedupe": {"loadDeliveredIdsDays": 30}, "output": output}))
}

impl World {
    async fn run_job(&self, night: u32, spider: &str, site: &str) {
        let (key, flow_id) = (format!("{spider}-{site}-{night}"), format!("night-{night}"));
        let record = JobRecord {
            key: key.clone(),
            workflow: "shop".into(),
            flow_id,
            spider: spider.into(),
            ..Default::default()
        };
        let job = Jobs::new(self.store(), "test").start(record).await.unwrap();
        let items = lines((0..ITEMS).map(|item| json!({"id": format!("{site}-{:04}", night * ITEMS / 2 + item)})));
        let batch = encode_piece(sluice_model::issuer::Format::LinesGzip, items.into_bytes()).unwrap();
        job.add_batch(batch.into(), ITEMS.into()).await.unwrap();
        job.close(Outcome::new("finished"), false, Default::default()).await.unwrap();
        // A job's writer goes by the real clock.
        for key in [self.bucket.keys(&format!("{JOBS}/finished/")).remove(0), format!("{JOBS}/data/{key}/record.json")]
        {
            let mut record: Value = serde_json::from_slice(&self.bucket.content(&key)).unwrap();
            record["ended"] = json!(self.clock()());
            self.bucket.put(&key, record.to_string());
        }
    }

    /// Two jobs that a task and an Issuer both deliver, one that neither reads, and then the pruning.
    async fn run_night(&self, night: u32) -> Night {
        for (spider, site) in [("books", "north"), ("toys", "west"), ("books", "south")] {
            self.run_job(night, spider, site).await;
        }
        let (flow_id, client) = (Some(format!("night-{night}")), Client::new(&self.bucket, Faults::default()));
        let task = SlotSpec { flow_id: flow_id.clone(), ..reader("task", true) };
        self.start_on(task.clone(), client.clone()).drain().await.unwrap();
        self.drain(&reader("issuer", false)).await.unwrap();
        let new_ids = if night == 1 { 2 * ITEMS } else { ITEMS } as usize;
        assert_eq!(["task/", "issuer/"].map(|folder| self.take_ids(folder).concat().len()), [new_ids; 2]);

        let owner = Some(JobOwner::Workflow("shop".into()));
        let pruning = Pruning { owner, ended_before: self.clock()() - 14 * DAY, except_flow: flow_id, dry_run: false };
        pruning.run(&(client.clone() as Arc<dyn Store>), "test").await.unwrap();

        let size = |key: &String| self.bucket.content(key).len() as u64;
        let is_record = |key: &String| key.starts_with(JOBS) && !key.contains("/items-") && !key.contains("/marks/");
        let (records, rest): (Vec<_>, Vec<_>) = self.bucket.keys("").into_iter().partition(is_record);
        Night {
            bytes: rest.iter().map(size).sum(),
            record_bytes: records.iter().map(size).sum(),
            head_bytes: size(&Paths::new(&task).head()),
            requests: client.moments.load(Relaxed) / 2,
        }
    }
}

#[test]
fn over_a_year_of_nights_only_the_records_grow() {
    let nights = simulate(async {
        let (world, mut nights) = (World::new(1), Vec::new());
        for night in 1..=NIGHTS {
            nights.push(world.run_night(night).await);
            tokio::time::sleep(DAY).await;
        }
        nights
    });
    println!("night  stored bytes  head bytes  requests  record bytes");
    for night in [1, 14, 30, 60, 90, 180, 270, 365] {
        let Night { bytes, record_bytes, head_bytes, requests } = nights[night - 1];
        println!("{night:5} {bytes:13} {head_bytes:11} {requests:9} {record_bytes:13}");
    }
    for (index, name) in ["bytes", "head", "requests"].into_iter().enumerate() {
        let figure = |night: &Night| [night.bytes, night.head_bytes, night.requests][index];
        let [spring, winter] = [60..90, 335..365].map(|month| nights[month].iter().map(figure).max().unwrap());
        assert!(winter * 100 <= spring * 105, "{name}: {spring} in the third month, and {winter} in the last");
    }
}
