//! What becomes of a batch whose upload is gone.

use serde_json::json;

use super::*;
use crate::{Error, admin};

/// Two batches, with the ids `a` and `b`, are committed, and then their uploads are swept.
async fn swept(world: &World, output: Value) -> SlotSpec {
    let slot = slot(&json!({"input": {"files": {"folder": "in"}}, "closeOnNoInputs": true, "output": output}));
    world.bucket.put("in/1", lines([json!({"id": "a", "source": "x"}), json!({"id": "b", "source": "y"})]));
    world.crash_before("complete_upload", &slot).await;
    world.bucket.lock().uploads.clear();
    slot
}

#[test]
fn when_in_doubt_answers_ahead_of_time() {
    for (answer, wanted) in [("resend", "ab"), ("skip", "")] {
        simulate(async {
            let world = World::new(1);
            let slot = swept(&world, json!({"folder": "out", "whenInDoubt": answer})).await;
            let names: Vec<_> = world.head(&slot).unacknowledged_keys().map(str::to_owned).collect();
            world.drain(&slot).await.unwrap();
            assert!(world.bucket.keys("out/").iter().all(|key| names.contains(key)));
            assert_eq!((world.take_ids("out/").concat().concat(), world.bucket.keys("in/").len()), (wanted.into(), 0));
        });
    }
}

#[test]
fn each_batch_in_doubt_can_have_its_own_answer() {
    simulate(async {
        let world = World::new(1);
        let slot = swept(&world, json!({"folder": "out"})).await;
        assert!(matches!(world.drain(&slot).await, Err(Error::Stalled(_))));
        assert_eq!(admin::batches_in_doubt(&world.store(), &slot).await.unwrap().len(), 2);
        admin::settle_batches(&world.store(), &slot, &|key| key.starts_with("out/y_")).await.unwrap();
        world.drain(&slot).await.unwrap();
        assert_eq!(world.take_ids("out/"), [["b"]]);
    });
}
