//! How long a slot waits for a store that is away, and what its status says meanwhile.

use std::time::Duration;

use serde_json::json;
use sluice_model::Service;
use tokio::time::Instant;

use super::{Bucket, Client, Faults, Kind, Pod, World, lines, pass, simulate, slot};
use crate::{Control, Error, Patience, admin};

const HOUR: u64 = 3600;

fn with_second_bucket() -> World {
    World { output: Some(Bucket::new("customer", Kind::Minio, 1)), ..World::new(1) }
}

fn start(world: &World, patience: Patience) -> Pod {
    let output = json!({"folder": "out", "fileSize": 1, "storage": {"url": "s3://customer"}});
    let slot = slot(&json!({"input": {"files": {"folder": "in"}}, "output": output}));
    world.start_pod(slot, &Client::new(&world.bucket, Faults::default()), Control { patience, ..Control::default() })
}

fn go_away(bucket: &Bucket, seconds: u64) {
    bucket.lock().back_at = Some(Instant::now() + Duration::from_secs(seconds));
}

#[test]
fn an_endless_slot_waits_for_either_store_and_shows_which_and_since_when() {
    for (service, is_at_start) in
        [Service::Storage, Service::OutputStorage].into_iter().flat_map(|of| [(of, true), (of, false)])
    {
        simulate(async {
            let world = with_second_bucket();
            let (pod, output) = (start(&world, Patience::Endless), world.output_bucket());
            if !is_at_start {
                pass(10).await;
            }
            let began = world.clock()();
            go_away(if service == Service::Storage { &world.bucket } else { output }, HOUR);
            world.bucket.put("in/1", lines([json!({"id": "a"})]));
            pass(HOUR - 1).await;
            let status = pod.control.status.borrow().clone();
            let outage = status.outage.unwrap();
            assert!(outage.of == service && outage.since.0.duration_since(began).as_secs() < 15, "{outage:?}");
            assert!(status.waiting.unwrap().contains("connection refused"));

            pass(20).await;
            let status = pod.control.status.borrow().clone();
            assert_eq!((status.outage, status.waiting, output.keys("out/").len()), (None, None, 1));
            pod.stop().await;
        });
    }
}

#[test]
fn any_other_slot_gives_up_when_its_patience_ends_or_it_is_stopped() {
    let ten_minutes = Patience::UpTo(Duration::from_secs(600));
    for (patience, is_stopped, seconds) in
        [(Patience::Brief, false, 60), (ten_minutes, false, 600), (ten_minutes, true, 6)]
    {
        simulate(async {
            let world = with_second_bucket();
            let pod = start(&world, patience);
            pass(1).await;
            go_away(world.output_bucket(), HOUR);
            world.bucket.put("in/1", lines([json!({"id": "a"})]));
            pod.control.status.subscribe().wait_for(|status| status.outage.is_some()).await.unwrap();
            if is_stopped {
                pod.control.stop.cancel();
            }
            let (since, status) = (Instant::now(), pod.control.status.subscribe());
            assert!(matches!(pod.end().await, Err(Error::Interrupted(_))));
            assert!((seconds - 1..seconds + 5).contains(&since.elapsed().as_secs()), "{patience:?}");
            assert_eq!((&status.borrow().outage, world.bucket.keys("in/").len()), (&None, 1));
        });
    }
}

#[test]
fn an_upload_that_alone_keeps_failing_is_no_outage_and_has_a_way_out() {
    simulate(async {
        let (world, slot) =
            (World::new(1), slot(&json!({"input": {"files": {"folder": "in"}}, "output": {"folder": "out"}})));
        world.bucket.put("in/1", lines([json!({"id": "a"})]));
        world.crash_before("complete_upload", &slot).await;
        world.bucket.lock().begun.values_mut().for_each(|upload| upload.is_stuck = true);
        let stalled = world.drain(&slot).await;
        assert!(matches!(&stalled, Err(Error::Stalled(why)) if why.contains("publish shop --again")), "{stalled:?}");
        admin::settle_publish(&world.store(), &slot, true).await.unwrap();
        world.drain(&slot).await.unwrap();
        assert_eq!(world.take_ids("out/"), [["a"]]);
    });
}
