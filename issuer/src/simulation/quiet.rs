//! Issuers with no input: what they cost, and what they still do.

use std::sync::atomic::Ordering::Relaxed;

use serde_json::{Value, json};
use sluice_model::messages::SlotSpec;

use super::{
    Client, Faults, World,
    inputs::{close, start_job},
    lines, pass, simulate, slot,
};

fn issuer(input: Value) -> SlotSpec {
    slot(&json!({"input": input, "output": {"folder": "out", "fileSize": 1, "separateBySource": false}}))
}

#[test]
fn a_quiet_issuer_makes_under_three_requests_a_minute_and_finds_input_as_soon_as_ever() {
    for input in [json!({"files": {"folder": "in"}}), json!({"jobs": {"target": "spider:books"}})] {
        simulate(async {
            let world = World::new(1);
            let client = Client::new(&world.bucket, Faults::default());
            let pod = world.start_on(issuer(input.clone()), client.clone());
            for id in ["a", "b"] {
                pass(300).await;
                let before = client.moments.load(Relaxed);
                pass(3600).await;
                let requests = (client.moments.load(Relaxed) - before) / 2;
                assert!(requests < 3 * 60, "{input}: {requests} requests in an hour");

                world.bucket.put(&format!("in/{id}"), lines([json!({"id": id})]));
                close(start_job(&world, id, "books", "flow").await, false).await;
                pass(35).await;
                assert_eq!(world.take_ids("out/"), [[id]]);
            }
            pod.stop().await;
        });
    }
}

#[test]
fn a_quiet_issuer_keeps_its_state_and_its_folder_while_it_lives_and_its_next_pod_takes_over_at_once() {
    let first = issuer(json!({"files": {"folder": "in"}}));
    let same_state = SlotSpec { run: "second".into(), ..first.clone() };
    let same_folder = SlotSpec { state_name: "other".into(), ..same_state.clone() };
    for rival in [same_state, same_folder] {
        simulate(async {
            let world = World::new(1);
            let old_pod = world.start(&first);
            pass(300).await;
            let epoch = world.head(&first).epoch;
            drop(old_pod);
            let pod = world.start(&first);
            pass(5).await;
            assert_eq!(world.head(&first).epoch, epoch + 1);

            pass(300).await;
            let second = world.start(&rival);
            pass(1200).await;
            assert!(second.control.status.borrow().waiting.is_some() && !pod.task.is_finished());
            drop(pod);
            pass(280).await;
            assert_eq!(second.control.status.borrow().waiting, None);
        });
    }
}
