//! A random issuer with its inputs, and a model of what it must make of them.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use fastrand::Rng;
use indexmap::IndexMap;
use serde_json::{Value, json};
use sluice_model::{
    Counts, Outcome,
    issuer::{Format, WhenInDoubt},
    messages::SlotSpec,
};
use sluice_store::{JobRecord, Jobs};

use crate::{
    fingerprint::Fingerprint,
    output::encode_piece,
    simulation::{Bucket, Kind, World, pass, slot},
};

pub const BAD_LINE: &str = "{bad";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Steps {
    None,
    /// A filter, a `set` and a `remove`.
    Edits,
    Explode,
    Merge,
}

/// The items of one line. A bad line has none.
type Record = Vec<Value>;

pub struct Case {
    spec: Value,
    steps: Steps,
    inputs: Vec<Vec<Record>>,
    storage: Kind,
    output: Option<Kind>,
    /// Some items have a `sku` and no `id`. They are set aside, and replayed once `itemId` has been mended.
    pub has_replay: bool,
}

/// What a drained issuer has made.
#[derive(Default)]
pub struct Expected {
    pub items: Vec<Value>,
    pub counts: Counts,
    pub bad_lines: usize,
    pub seeds: BTreeSet<(String, String)>,
}

fn id(item: &Value) -> &str {
    item["id"].as_str().or(item["sku"].as_str()).unwrap()
}

impl Case {
    pub fn new(rng: &mut Rng) -> Self {
        let steps = rng.choice([Steps::None, Steps::None, Steps::Edits, Steps::Explode, Steps::Merge]).unwrap();
        // How much of a running job makes one input, and so what is merged, is a matter of timing.
        let includes_running = steps != Steps::Merge && rng.bool();
        let input = match rng.u8(..6) {
            0 => json!({"files": {"folder": "in", "keep": true}}),
            1 => json!({"files": {"folder": "in", "processedFolder": "done"}}),
            2 => {
                json!({"jobs": {"target": "spider:books", "setItemSource": false, "includeRunning": includes_running}})
            }
            _ => json!({"files": {"folder": "in"}}),
        };
        let (storage, output) = (rng.choice(Kind::ALL).unwrap(), rng.choice(Kind::ALL).filter(|_| rng.u8(..3) == 0));
        let mut spec = json!({
            "input": input,
            "dedupe": if rng.u8(..4) == 0 { json!({"enabled": false}) } else { json!({"loadDeliveredIdsDays": 3}) },
            "output": {
                "folder": "out",
                "fileSize": rng.u8(2..8),
                "parallelOutputs": rng.u8(1..3),
                "format": rng.choice(["jl", "jl", "jl.gz", "json"]),
                "stamp": [],
                "whenInDoubt": rng.choice(["stall", "stall", "resend", "skip"]),
                "storage": output.map(|_| json!({"url": "s3://customer"})),
            },
        });
        match steps {
            Steps::None => {}
            Steps::Edits => spec["steps"] = json!([{"filter": "keep"}, {"set": {"m": "n"}}, {"remove": ["keep"]}]),
            Steps::Explode => spec["explodeInputItems"] = "parts".into(),
            Steps::Merge => spec["steps"] = json!([{"merge": {"by": "id", "fields": {"n": "sum"}}}]),
        }
        if rng.u8(..4) == 0 {
            let select = if steps == Steps::Explode { "parts[].url" } else { "url" };
            spec["seeds"] = json!([{"select": select, "redis": {"key": "frontier"}}]);
        }
        // Without dedupe, an item needs no id.
        let has_replay = steps != Steps::Merge && spec["dedupe"]["enabled"] != false && rng.u8(..4) == 0;
        let mut case = Self { spec, steps, inputs: Vec::new(), storage, output, has_replay };
        case.inputs = case.random_inputs(rng);
        case
    }

    fn random_inputs(&self, rng: &mut Rng) -> Vec<Vec<Record>> {
        let mut serial = 0;
        let mut item = |rng: &mut Rng, may_fail: bool| {
            serial += 1;
            let key = if may_fail && self.has_replay && rng.u8(..4) == 0 { "sku" } else { "id" };
            let mut item = json!({key: rng.u8(..25).to_string(), "source": rng.choice(["a", "b"]), "n": serial});
            if self.steps == Steps::Edits {
                item["keep"] = (rng.u8(..4) > 0).into();
            }
            if self.spec["seeds"].is_array() {
                item["url"] = format!("http://shop/{}", rng.u8(..20)).into();
            }
            item
        };
        let mut input = |rng: &mut Rng| {
            let records = rng.usize(3..10);
            let mut record = |is_last: bool| {
                let most = if self.steps == Steps::Explode { 3 } else { 1 };
                // A run whose only items fail stalls, so a sound record follows those that do.
                let items = if !is_last && rng.u8(..15) == 0 { 0 } else { rng.usize(1..=most) };
                (0..items).map(|_| item(rng, !is_last)).collect()
            };
            (0..records).rev().map(|left| record(left == 0)).collect()
        };
        (0..rng.usize(2..5)).map(|_| input(rng)).collect()
    }

    pub fn world(&self, seed: u64) -> World {
        let output = self.output.map(|kind| Bucket::new("customer", kind, !seed));
        World { bucket: Bucket::new("bucket", self.storage, seed), output, ..World::new(seed) }
    }

    pub fn slot(&self, is_mended: bool) -> SlotSpec {
        let mut spec = self.spec.clone();
        spec["itemId"] = if is_mended { "id || sku" } else { "id" }.into();
        slot(&spec)
    }

    pub fn when_in_doubt(&self) -> WhenInDoubt {
        serde_json::from_value(self.spec["output"]["whenInDoubt"].clone()).unwrap()
    }

    /// Adds the inputs one by one, as files or as jobs.
    pub async fn produce(&self, world: &World) {
        let line = |record: &Record| match &record[..] {
            [] => format!("{BAD_LINE}\n"),
            [item] if self.steps != Steps::Explode => format!("{item}\n"),
            parts => format!("{}\n", json!({"parts": parts})),
        };
        let text = |records: &[Record]| records.iter().map(line).collect::<String>().into_bytes();
        let gzip = |records| encode_piece(Format::LinesGzip, text(records)).unwrap();
        for (number, records) in self.inputs.iter().enumerate() {
            if self.spec["input"]["files"].is_object() {
                world.bucket.put(&format!("in/{number}"), if number % 2 == 0 { text(records) } else { gzip(records) });
            } else {
                let record = JobRecord { key: format!("job-{number}"), spider: "books".into(), ..JobRecord::default() };
                let job = Jobs::new(world.steady_store(), "test").start(record).await.unwrap();
                for batch in records.chunks(5) {
                    job.add_batch(gzip(batch).into(), batch.len() as u64).await.unwrap();
                    job.heartbeat(Default::default()).await.unwrap();
                    pass(1).await;
                }
                job.close(Outcome::new("finished"), false, Default::default()).await.unwrap();
            }
            pass(number as u64 % 2 * 2).await;
        }
    }

    pub fn expected(&self, is_replayed: bool) -> Expected {
        let (mut expected, mut passed) = (Expected::default(), Vec::new());
        let counts = &mut expected.counts;
        for records in &self.inputs {
            let bad = records.iter().filter(|record| record.is_empty()).count();
            let items: Vec<_> = records.iter().flatten().cloned().collect();
            expected.bad_lines += bad;
            expected
                .seeds
                .extend(items.iter().filter_map(|item| Some(("frontier".into(), item["url"].as_str()?.into()))));
            counts.inputs += 1;
            counts.read += records.len() as u64;
            counts.created += (items.len() + bad - records.len()) as u64;
            passed.extend(self.apply_steps(items, counts));
        }
        let (mut passed, without_id): (Vec<_>, Vec<_>) = passed.into_iter().partition(|item| item["id"].is_string());
        counts.rejected = (expected.bad_lines + without_id.len()) as u64;
        if is_replayed {
            counts.read += without_id.len() as u64;
            passed.extend(without_id);
        }
        let (mut ids, keeps_all) = (HashSet::new(), self.spec["dedupe"]["enabled"] == false);
        expected.items = passed.iter().filter(|item| ids.insert(id(item)) || keeps_all).cloned().collect();
        counts.issued = expected.items.len() as u64;
        counts.duplicates = passed.len() as u64 - counts.issued;
        expected
    }

    fn apply_steps(&self, items: Vec<Value>, counts: &mut Counts) -> Vec<Value> {
        let before = items.len() as u64;
        match self.steps {
            Steps::None | Steps::Explode => items,
            Steps::Edits => {
                let edit = |mut item: Value| {
                    item["m"] = item["n"].clone();
                    (item.as_object_mut()?.remove("keep")? == true).then_some(item)
                };
                let kept: Vec<_> = items.into_iter().filter_map(edit).collect();
                counts.filtered += before - kept.len() as u64;
                kept
            }
            Steps::Merge => {
                let mut groups = IndexMap::<String, Value>::new();
                for item in items {
                    let n = item["n"].as_u64().unwrap();
                    let add = |first: &mut Value| first["n"] = (first["n"].as_u64().unwrap() + n).into();
                    groups.entry(id(&item).to_owned()).and_modify(add).or_insert(item);
                }
                counts.merged += before - groups.len() as u64;
                groups.into_values().collect()
            }
        }
    }

    /// The items of each slot and source, in order.
    pub fn by_lane<'a>(&self, items: impl IntoIterator<Item = &'a Value>) -> BTreeMap<(u32, &'a str), Vec<&'a Value>> {
        let slots = self.spec["output"]["parallelOutputs"].as_u64().unwrap() as u32;
        let mut lanes: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for item in items {
            let lane = (Fingerprint::of(id(item).as_bytes()).slot(slots), item["source"].as_str().unwrap());
            lanes.entry(lane).or_default().push(item);
        }
        lanes
    }
}
