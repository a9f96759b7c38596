//! `changes`: the feed of each night, and the catalogue behind it.

mod model;
mod nights;

use serde_json::{Value, json};
use sluice_model::{Counts, RunContext};

use super::*;
use crate::{Closing, Error};

/// The parts of a night's run, in the order of the scheduler. It reads `in/nightN`, and writes `out/nightN`.
fn parts(night: u8, slots: Option<u32>, changes: &Value) -> Vec<SlotSpec> {
    let name = format!("night{night}");
    let spec = json!({
        "input": {"files": {"folder": format!("in/{name}"), "slots": slots}},
        "steps": [{"filter": "!hidden"}, {"set": {"check": "abs(price)"}}, {"remove": ["check"]}],
        "itemId": "sku",
        "changes": changes,
        "output": {"folder": format!("out/{name}"), "format": "jl", "fileSize": 7, "stamp": [], "manifest": "_manifest.json"},
    });
    let run = IssuerRun {
        namespace: "test".into(),
        name: "deliver".into(),
        default_state_name: "shop.deliver".into(),
        default_storage: Storage { url: "s3://bucket".into(), ..Storage::default() },
        run: name.clone(),
        flow_id: Some(name.clone()),
    };
    let mut parts = serde_json::from_value::<PipelineSpec>(spec).unwrap().slots(&run, None).unwrap();
    parts.extend(SlotSpec::closing_part(&parts));
    let time = format!("2030-01-{night:02}").parse().unwrap();
    let run = RunContext { id: name.clone(), workflow: name, time, ..RunContext::default() };
    parts.into_iter().map(|part| SlotSpec { run_context: Some(run.clone()), ..part }).collect()
}

impl World {
    /// A night's manifest, and its items by id. `changedFields` is sorted.
    fn feed(&self, name: &str) -> Option<(Value, Vec<Value>)> {
        let manifest = self.bucket.lock().objects.remove(&format!("out/{name}/_manifest.json"));
        let files = self.bucket.take(&format!("out/{name}/"));
        assert!(manifest.is_some() || files.is_empty(), "{name} has batches and no manifest");
        let mut items: Vec<_> = files.into_iter().flat_map(|(_, items)| items).collect();
        items.sort_by_key(model::id);
        let lists = items.iter_mut().filter_map(|item| item.get_mut("changedFields")?.as_array_mut());
        lists.for_each(|names| names.sort_by_key(Value::to_string));
        Some((serde_json::from_slice(&manifest?).unwrap(), items))
    }

    /// Runs a night of one slot, in which each of these ids has this price.
    async fn night(&self, night: u8, prices: impl Iterator<Item = (u32, u32)>) -> Result<Ending> {
        let items = prices.map(|(sku, price)| json!({"sku": sku.to_string(), "price": price}));
        self.bucket.put(&format!("in/night{night}/0"), lines(items));
        self.drain(&parts(night, None, &json!({}))[0]).await
    }

    fn catalogue_files(&self) -> Vec<String> {
        self.bucket.keys(&Paths::new(&parts(1, None, &json!({}))[0]).file(""))
    }
}

#[test]
fn the_catalogue_grows_with_its_ids_and_not_with_its_runs() {
    simulate(async {
        let (world, mut sizes) = (World::new(1), Vec::new());
        for night in 1..=12 {
            // Each night a tenth of the ids are replaced, and every price changes.
            world.night(night, (0..200).map(|sku| (sku + 20 * u32::from(night), night.into()))).await.unwrap();
            sizes.push(world.catalogue_files().iter().map(|key| world.bucket.content(key).len()).sum::<usize>());
        }
        assert!(sizes[11] < sizes[2] * 3 / 2, "{sizes:?}");
        let partitions = world.head(&parts(1, None, &json!({}))[0]).state.catalogue;
        assert!(partitions.len() > 32, "{} partitions take only one commit", partitions.len());
    });
}

#[test]
fn a_night_with_no_change_writes_no_file_of_the_catalogue() {
    simulate(async {
        let world = World::new(1);
        world.night(1, (0..8).map(|sku| (sku, 1))).await.unwrap();
        let files = world.catalogue_files();
        assert_eq!(world.night(2, (0..8).map(|sku| (sku, 1))).await.unwrap().counts.unchanged, 8);
        assert_eq!(world.catalogue_files(), files);
    });
}

#[test]
fn a_damaged_or_missing_file_of_the_catalogue_stalls_the_run() {
    for is_missing in [false, true] {
        simulate(async {
            let world = World::new(1);
            world.night(1, (0..8).map(|sku| (sku, 1))).await.unwrap();
            let key = world.catalogue_files().remove(0);
            let mut data = world.bucket.lock().objects.remove(&key).unwrap().to_vec();
            let middle = data.len() / 2;
            data[middle] ^= 1;
            if !is_missing {
                world.bucket.put(&key, data);
            }
            let ended = world.night(2, (0..8).map(|sku| (sku, 1))).await;
            assert!(matches!(&ended, Err(Error::Stalled(why)) if why.contains(&key)), "{ended:?}");
            assert!(world.feed("night2").is_none());
        });
    }
}

#[test]
fn a_retry_that_finds_more_input_compares_the_whole_run_again() {
    simulate(async {
        let world = World::new(1);
        world.night(1, (0..9).map(|sku| (sku, 1))).await.unwrap();
        let second = &parts(2, None, &json!({"goneAfterRuns": 1}))[0];
        for (file, skus, gone) in [("a", 0..2, 7), ("b", 1..8, 1)] {
            world
                .bucket
                .put(&format!("in/night2/{file}"), lines(skus.map(|sku| json!({"sku": sku.to_string(), "price": 2}))));
            assert_eq!(world.drain(second).await.unwrap().counts.gone, gone);
        }
        let (manifest, feed) = world.feed("night2").unwrap();
        let counts = ["changed", "gone", "duplicates", "batches"].map(|name| &manifest["counts"][name]);
        assert_eq!((json!(counts), feed.len()), (json!([8, 1, 1, 2]), 9));
    });
}

#[test]
fn a_run_that_is_earlier_than_a_published_one_is_superseded() {
    simulate(async {
        let world = World::new(1);
        world.night(2, (0..2).map(|sku| (sku, 2))).await.unwrap();
        let ended = world.night(1, (0..2).map(|sku| (sku, 1))).await;
        assert!(matches!(&ended, Err(Error::Stalled(why)) if why.contains("2030-01-02")), "{ended:?}");
        assert_eq!(world.night(3, (0..2).map(|sku| (sku, 2))).await.unwrap().counts.unchanged, 2);
    });
}

#[test]
fn a_reject_has_no_id_while_a_step_that_makes_it_is_still_to_come() {
    for (fields, is_complete) in [(json!({"sku": "to_string(sku)"}), false), (json!({"sk": "sku"}), true)] {
        simulate(async {
            let (world, mut part) = (World::new(1), parts(1, None, &json!({})).remove(0));
            let later =
                json!({"input": {"files": {"folder": "in"}}, "output": {"folder": "out"}, "steps": [{"set": fields}]});
            part.spec.steps.extend(slot(&later).spec.steps);
            world
                .bucket
                .put("in/night1/0", lines([json!({"sku": "a", "price": 1}), json!({"sku": "b", "price": "?"})]));
            world.drain(&part).await.unwrap();
            assert_eq!(world.feed("night1").unwrap().0["complete"], is_complete);
        });
    }
}
