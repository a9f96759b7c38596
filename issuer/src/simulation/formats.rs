//! Parquet batches across stops, crashes and edits of the spec.

use futures::TryStreamExt;
use serde_json::{Value, json};
use sluice_model::messages::SlotSpec;

use super::{World, lines, pass, simulate, slot};
use crate::admin::read_file;

fn to_parquet(kind: &str) -> SlotSpec {
    let output = json!({"folder": "out", "format": "parquet", "columns": ["id"], "types": {"id": kind}, "whenInDoubt": "resend"});
    slot(&json!({"input": {"files": {"folder": "in"}}, "output": output}))
}

async fn batches(world: &World) -> Vec<Vec<Value>> {
    let (store, mut batches) = (world.store(), Vec::new());
    for entry in store.list("out/", None, 10).await.unwrap() {
        let blocks: Vec<_> = read_file(&store, entry).try_collect().await.unwrap();
        let items = blocks.iter().flat_map(|block| block.items());
        batches.push(items.map(|(item, _)| serde_json::from_slice(item.get("id").unwrap()).unwrap()).collect());
    }
    batches
}

#[test]
fn an_open_parquet_batch_outlives_a_stop_and_keeps_the_types_that_it_was_opened_with() {
    for (kind, wanted) in [("int64", json!([[1, 2, 3]])), ("string", json!([[1, 2], ["3"]]))] {
        simulate(async {
            let world = World::new(1);
            world.bucket.put("in/1", lines([json!({"id": 1}), json!({"id": "2"})]));
            let pod = world.start(&to_parquet("int64"));
            pass(5).await;
            pod.stop().await;
            assert_eq!((world.bucket.keys("in/").len(), world.bucket.keys("out/").len()), (0, 0));
            world.bucket.put("in/2", lines([json!({"id": 3})]));
            world.drain(&to_parquet(kind)).await.unwrap();
            assert_eq!(json!(batches(&world).await), wanted);
        });
    }
}

#[test]
fn a_parquet_batch_that_is_sent_again_has_the_same_bytes() {
    let [first, again] = [false, true].map(|is_lost| {
        simulate(async {
            let (world, slot) = (World::new(1), to_parquet("int64"));
            world.bucket.put("in/1", lines((0..20).map(|id| json!({"id": id}))));
            if is_lost {
                world.crash_before("complete_upload", &slot).await;
                world.bucket.lock().uploads.clear();
            }
            world.drain(&slot).await.unwrap();
            world.bucket.keys("out/").iter().map(|key| world.bucket.content(key)).collect::<Vec<_>>()
        })
    });
    assert_eq!((first.len(), &first), (1, &again));
}
