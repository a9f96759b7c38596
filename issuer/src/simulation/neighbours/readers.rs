//! One removing reader of a folder, and a reader beside its writer.

use std::{sync::atomic::Ordering::Relaxed, time::Duration};

use serde_json::{Value, json};
use sluice_model::{messages::SlotSpec, neighbours::Writer};

use super::{assert_stalls, named, numbered};
use crate::{
    context::LONG_PAGE,
    simulation::{Client, Faults, World, pass, simulate},
};

fn reader(name: &str, files: &Value) -> SlotSpec {
    let output = json!({"folder": "out", "format": "jl", "fileSize": 7, "stamp": [], "fileName": format!("{name}{{{{ source }}}}{{{{ time }}}}.jl")});
    named(name, &json!({"input": {"files": files}, "dedupe": {"enabled": false}, "output": output}))
}

/// Files long enough to be committed in pieces.
fn fill(world: &World, prefix: &str) -> Vec<u32> {
    (0..2).for_each(|file| world.bucket.put(&format!("{prefix}{file}"), numbered(file * 90..(file + 1) * 90)));
    (0..180).collect()
}

#[test]
fn readers_that_overlap_and_start_together_take_turns() {
    let others = [json!({"folder": "in"}), json!({"folder": "in/1_sub"}), json!({"folder": "in", "slot": 1})];
    for (seed, other) in (0..30).zip(others.iter().cycle()) {
        simulate(async {
            let world = World::new(seed);
            let wanted = fill(&world, "in/1_sub/");
            let elsewhere = SlotSpec { namespace: "other".into(), ..reader("b", other) };
            let slots = [reader("a", &json!({"folder": "in"})), elsewhere, reader("c", other)];
            futures::future::try_join_all(slots.iter().map(|slot| world.drain(slot))).await.unwrap();
            assert_eq!(world.take_numbers("out/"), wanted, "seed {seed}");
        });
    }
}

#[test]
fn readers_that_keep_their_inputs_or_share_none_do_not_wait() {
    let keeps = json!({"folder": "in", "keep": true});
    for (first, second, waits) in [
        (keeps.clone(), keeps.clone(), false),
        (keeps.clone(), json!({"folder": "in"}), true),
        (json!({"folder": "in"}), keeps, true),
        (json!({"folder": "in", "slot": 1}), json!({"folder": "in", "slot": 10}), false),
        (json!({"folder": "in/a-b"}), json!({"folder": "in/a.b"}), false),
    ] {
        simulate(async {
            let world = World::new(1);
            let first = world.start(&reader("a", &first));
            pass(5).await;
            let second = world.start(&reader("b", &second));
            pass(100).await;
            let reason = second.control.status.borrow().waiting.clone();
            assert_eq!(reason.is_some_and(|reason| reason.contains("the Issuer test/a already reads in/")), waits);
            first.stop().await;
            assert!(second.drain().await.unwrap().drained);
        });
    }
}

#[test]
fn a_task_does_not_wait_for_an_issuer_that_never_ends() {
    simulate(async {
        let (world, files) = (World::new(1), json!({"folder": "in"}));
        let _issuer = world.start(&reader("a", &files));
        pass(5).await;
        assert_stalls(
            world.drain(&SlotSpec { flow_id: Some("x".into()), ..reader("b", &files) }).await,
            "stop that Issuer",
        );
    });
}

#[test]
fn a_reader_that_dies_or_freezes_at_any_call_shares_no_item_with_the_next() {
    for (moment, freezes) in (0..).step_by(3).flat_map(|moment| [(moment, false), (moment + 1, true)]) {
        let was_lost = simulate(async {
            let (world, files) = (World::new(moment), json!({"folder": "in"}));
            let (wanted, first) = (fill(&world, "in/"), reader("a", &files));
            let faults = match freezes {
                true => Faults { freeze_at: Some((moment, Duration::from_secs(36))), ..Faults::default() },
                false => Faults { crash_at: Some(moment), ..Faults::default() },
            };
            let client = Client::new(&world.bucket, faults);
            let mut pod = world.start_on(first.clone(), client.clone());
            pod.control.drain.cancel();
            if client.lost.run_until_cancelled(&mut pod.task).await.is_some() {
                return false;
            }
            world.drain(&reader("b", &files)).await.unwrap();
            if freezes {
                drop(pod.end().await);
            }
            world.drain(&first).await.unwrap();
            assert_eq!(world.take_numbers("out/"), wanted, "moment {moment}");
            assert_eq!(world.bucket.keys("in/").len(), 0, "moment {moment}");
            true
        });
        if !was_lost {
            return assert!(moment > 100, "a run of {moment} moments proves little");
        }
    }
}

#[test]
fn holding_a_folder_costs_no_requests_and_old_claims_go() {
    simulate(async {
        let world = World::new(1);
        let slot = named(
            "a",
            &json!({"input": {"files": {"folder": "in"}, "idleBackoff": {"min": "1h"}}, "output": {"folder": "out"}}),
        );
        world.drain(&slot).await.unwrap();
        let client = Client::new(&world.bucket, Faults { has_locks: true, ..Faults::default() });
        let _pod = world.start_on(slot, client.clone());
        pass(10).await;
        let calls = client.moments.load(Relaxed);
        pass(3000).await;
        assert_eq!((client.moments.load(Relaxed), world.bucket.keys("_sluice/_readers/").len()), (calls, 1));
    });
}

#[test]
fn a_batch_is_left_alone_until_its_writer_has_acknowledged_it() {
    let mut left_alone = 0;
    for (moment, input_slots) in (0..).zip([json!(null), json!(2)].into_iter().cycle()) {
        let was_lost = simulate(async {
            let world = World::new(moment);
            let files = json!({"folder": "in", "slots": input_slots});
            let writer = named("a", &json!({"input": {"files": files}, "output": {"folder": "mid", "fileSize": 2}}));
            let writer = SlotSpec { output_read_by_issuer: true, ..writer };
            let told = Some(Writer { state_name: "a".into(), has_default_names: true });
            let reader = SlotSpec { writer: told, ..reader("b", &json!({"folder": "mid"})) };
            world.bucket.put("in/0_a", numbered(0..5));
            let was_lost = world.crash_at(moment, &writer).await;

            let appeared = world.bucket.keys("mid/");
            world.drain(&reader).await.unwrap();
            if !appeared.is_empty() {
                let head = world.head(&writer);
                let waiting = appeared.into_iter().filter(|key| head.unacknowledged_keys().any(|held| held == key));
                assert_eq!(world.bucket.keys("mid/"), waiting.collect::<Vec<_>>(), "moment {moment}");
                left_alone += world.bucket.keys("mid/").len();
            }
            // With its uploads swept, only the reader's patience can tell the writer what has appeared.
            world.bucket.lock().uploads.clear();
            world.drain(&writer).await.unwrap();
            world.drain(&reader).await.unwrap();
            assert_eq!(world.take_numbers("out/"), [0, 1, 2, 3, 4], "moment {moment}");
            was_lost
        });
        if !was_lost {
            return assert!(left_alone > 0);
        }
    }
}

#[test]
fn a_draining_reader_waits_for_a_live_writer_to_acknowledge() {
    let mut waited = 0;
    for moment in 0.. {
        let was_frozen = simulate(async {
            let world = World::new(moment);
            let writer = named("a", &json!({"input": {"files": {"folder": "in"}}, "output": {"folder": "mid"}}));
            world.bucket.put("in/a", numbered(0..3));
            let freeze_at = Some((moment, Duration::from_secs(12)));
            let client = Client::new(&world.bucket, Faults { freeze_at, ..Faults::default() });
            let mut pod = world.start_on(writer.clone(), client.clone());
            pod.control.drain.cancel();
            let was_frozen = client.lost.run_until_cancelled(&mut pod.task).await.is_none();
            if !world.bucket.keys("mid/").is_empty() {
                waited += world.head(&writer).unacknowledged_keys().count();
                let told = Some(Writer { state_name: "a".into(), has_default_names: false });
                world.drain(&SlotSpec { writer: told, ..reader("b", &json!({"folder": "mid"})) }).await.unwrap();
                assert_eq!(world.take_numbers("out/"), [0, 1, 2], "moment {moment}");
            }
            was_frozen
        });
        if !was_frozen {
            return assert!(waited > 0);
        }
    }
}

#[test]
fn batches_that_are_acknowledged_between_two_pages_of_a_listing_keep_their_order() {
    // None unless the writer stands still with both of its batches published and neither acknowledged.
    let order_read = |moment, seconds| {
        simulate(async {
            let world = World::new(1);
            let output = json!({"folder": "mid", "fileSize": 1});
            let writer = named("a", &json!({"input": {"files": {"folder": "in"}}, "output": output}));
            world.bucket.put("in/a", numbered(0..2));
            let freeze_at = Some((moment, Duration::from_secs(seconds)));
            let client = Client::new(&world.bucket, Faults { freeze_at, ..Faults::default() });
            let _writing = world.start_on(writer.clone(), client.clone());
            client.lost.cancelled().await;
            if world.bucket.keys("mid/").len() < 2 || world.head(&writer).unacknowledged_keys().count() < 2 {
                return None;
            }
            // These are no inputs, and leave room on the first page for one batch.
            (1..LONG_PAGE).for_each(|number| world.bucket.put(&format!("mid/.{number}"), ""));
            let told = Some(Writer { state_name: "a".into(), has_default_names: true });
            let reader = SlotSpec { writer: told, ..reader("b", &json!({"folder": "mid"})) };
            let client = Client::new(&world.bucket, Faults { late_listings: true, ..Faults::default() });
            world.start_on(reader, client).drain().await.unwrap();
            Some(world.take_ids("out/").concat())
        })
    };
    let moment = (0..200).find(|moment| order_read(*moment, 1).is_some()).expect("the writer publishes");
    for seconds in 2..12 {
        assert_eq!(order_read(moment, seconds).unwrap(), ["0", "1"], "acknowledged after {seconds} s");
    }
}
