//! A deduplicator whose input slots change.

use futures::future::join_all;
use serde_json::{Value, json};
use sluice_model::{messages::SlotSpec, neighbours::Routing};

use super::{assert_stalls, numbered};
use crate::{
    Error, admin,
    fingerprint::Fingerprint,
    simulation::{World, lines, pass, simulate, slots},
};

/// With one slot it has none. `by` is what the driver says of the routing.
fn deduplicator(count: u32, by: Option<&str>) -> Vec<SlotSpec> {
    let files = json!({"folder": "in", "slots": (count > 1).then_some(count)});
    let output = json!({"folder": "out", "format": "jl", "stamp": []});
    let mut slots = slots(&json!({"input": {"files": files}, "dedupe": {"loadDeliveredIdsDays": 3}, "output": output}));
    let routing = by.filter(|_| count > 1).map(|by| Routing { slots: count, by: by.into() });
    slots.iter_mut().for_each(|slot| slot.input_routing.clone_from(&routing));
    slots
}

fn slot_of(value: &Value, count: u32) -> u32 {
    Fingerprint::of(value.as_str().unwrap().as_bytes()).slot(count)
}

/// Writes a batch for each of `count` slots, as the stage before would.
fn write(world: &World, ids: std::ops::Range<u32>, count: u32, by: &str) {
    let (name, items) =
        (fastrand::u64(..), ids.map(|id| json!({"id": id.to_string(), "host": format!("h{}", id % 11)})));
    for slot in 0..count {
        let share = items.clone().filter(|item| slot_of(&item[by], count) == slot);
        world.bucket.put(&format!("in/{slot}_{name}"), lines(share));
    }
}

/// All at once, as their pods start.
async fn drain_all(world: &World, slots: &[SlotSpec]) -> Result<(), Error> {
    join_all(slots.iter().map(|slot| world.drain(slot))).await.into_iter().try_for_each(|ended| ended.map(drop))
}

#[test]
fn the_history_follows_any_change_of_the_slots_or_of_the_routing() {
    for seed in 0..12 {
        simulate(async {
            let (world, is_told) = (World::new(seed), seed % 3 > 0);
            let lasting = if seed % 2 == 0 { "id" } else { "host" };
            for round in 0..5 {
                let count = fastrand::u32(1..6);
                let by = if is_told && fastrand::bool() { "host" } else { lasting };
                write(&world, 0..(round + 1) * 12, count, by);
                drain_all(&world, &deduplicator(count, is_told.then_some(by))).await.unwrap();
                assert_eq!(world.take_numbers("out/"), Vec::from_iter(round * 12..(round + 1) * 12), "seed {seed}");
            }
        });
    }
}

#[test]
fn where_the_id_picks_the_slot_a_new_slot_gets_only_its_own_ids_and_they_keep_their_day() {
    simulate(async {
        let (world, wider) = (World::new(1), deduplicator(3, Some("id")));
        write(&world, 0..40, 1, "id");
        drain_all(&world, &deduplicator(1, None)).await.unwrap();
        pass(2 * 86_400).await;
        drain_all(&world, &wider).await.unwrap();
        let stored = |slot: &SlotSpec| world.head(slot).state.ids.iter().map(|snapshot| snapshot.count).sum::<u64>();
        assert_eq!((wider.iter().map(stored).sum::<u64>(), stored(&deduplicator(1, None)[0])), (40, 0));
        world.take_numbers("out/");
        pass(2 * 86_400).await;
        write(&world, 0..40, 3, "id");
        drain_all(&world, &wider).await.unwrap();
        assert_eq!(world.take_numbers("out/").len(), 40);
    });
}

#[test]
fn a_crash_at_any_call_of_a_change_loses_no_id_and_no_item_whichever_slots_come_next() {
    for (moment, next) in (0..).step_by(5).zip([2, 3, 1].into_iter().cycle()) {
        let was_lost = simulate(async {
            let world = World::new(moment);
            write(&world, 0..20, 3, "id");
            let pods: Vec<_> = deduplicator(3, Some("id")).iter().map(|slot| world.start(slot)).collect();
            pass(20).await;
            join_all(pods.into_iter().map(|pod| pod.stop())).await;
            assert_eq!(world.bucket.keys("out/").len(), 0, "the items wait in partial batches");

            let was_lost = world.crash_at(moment, &deduplicator(2, Some("id"))[1]).await;
            let early = world.take_numbers("out/");
            write(&world, 0..25, next, "id");
            drain_all(&world, &deduplicator(next, Some("id"))).await.unwrap();
            let mut ids = [early, world.take_numbers("out/")].concat();
            ids.sort_unstable();
            assert_eq!(ids, Vec::from_iter(0..25), "moment {moment}");
            was_lost
        });
        if !was_lost {
            return assert!(moment > 100, "a change of {moment} moments proves little");
        }
    }
}

#[test]
fn a_batch_for_other_slots_is_refused_and_the_way_out_issues_each_id_once() {
    for (count, by, told) in
        [(2, "id", Some("id")), (3, "id", None), (4, "host", Some("id")), (2, "host", Some("host"))]
    {
        simulate(async {
            let (world, usual) = (World::new(1), told.unwrap_or("id"));
            write(&world, 0..60, 4, usual);
            drain_all(&world, &deduplicator(4, told)).await.unwrap();
            assert_eq!(world.take_numbers("out/").len(), 60);
            write(&world, 0..70, count, by);
            write(&world, 0..80, 4, usual);
            let refused = drain_all(&world, &deduplicator(4, told)).await;
            assert!(refused.unwrap_err().to_string().contains("was not routed for 4 slots"));
            drain_all(&world, &deduplicator(1, None)).await.unwrap();
            write(&world, 0..90, 4, usual);
            drain_all(&world, &deduplicator(4, told)).await.unwrap();
            assert_eq!(world.take_numbers("out/"), Vec::from_iter(60..90));
        });
    }
}

#[test]
fn a_batch_whose_items_come_grouped_by_what_routes_them_is_checked_past_its_first_group() {
    simulate(async {
        let world = World::new(1);
        let host = |slot| (0..).map(|n| json!(format!("h{n}"))).find(|host| slot_of(host, 4) == slot).unwrap();
        let items = (0..40).map(|id| json!({"id": id.to_string(), "host": host(if id < 39 { 0 } else { 2 })}));
        world.bucket.put("in/0_a", lines(items));
        assert_stalls(world.drain(&deduplicator(4, Some("host"))[0]).await, "belongs to slot 2");
    });
}

#[test]
fn a_reader_of_an_issuer_does_not_end_well_beside_batches_that_no_slot_reads() {
    for name in ["5_shop_20300101T000000.000000.jl", "shop_20300101T000000.000000.jl"] {
        simulate(async {
            let (world, mut first) = (World::new(1), deduplicator(2, Some("id")).remove(0));
            if let sluice_model::issuer::InputKind::Files(files) = &mut first.spec.input.kind {
                files.issuer = Some("consumer".into());
            }
            world.bucket.put(&format!("in/{name}"), numbered([1]));
            assert_stalls(world.drain(&first).await, "no slot reads it");
        });
    }
}

#[test]
fn an_issuer_with_one_slot_of_several_refuses_another_routing() {
    simulate(async {
        let world = World::new(1);
        let second_of = |count| {
            let slot = deduplicator(count, Some("id")).remove(1);
            SlotSpec { slots: slot.slot.iter().cloned().collect(), ..slot }
        };
        write(&world, 0..20, 2, "id");
        world.drain(&second_of(2)).await.unwrap();
        assert_stalls(world.drain(&second_of(3)).await, "routed in another way");
    });
}

#[test]
fn kept_files_are_not_read_again_by_other_slots() {
    simulate(async {
        let world = World::new(1);
        let with = |count: Option<u32>| {
            let files = json!({"folder": "in", "keep": true, "slots": count});
            slots(&json!({"input": {"files": files}, "dedupe": {"enabled": false}, "output": {"folder": "out"}}))
        };
        for (round, count) in (0..).zip([Some(2), None, Some(3)]) {
            write(&world, round * 10..(round + 1) * 10, 2, "id");
            drain_all(&world, &with(count)).await.unwrap();
        }
        assert_eq!(world.take_numbers("out/"), Vec::from_iter(0..30));
    });
}

#[test]
fn a_reject_is_replayed_to_the_slot_that_now_has_its_id() {
    simulate(async {
        let world = World::new(1);
        let mut strict = deduplicator(1, None);
        strict[0].spec.item_id = "[id, host]".into();
        world.bucket.put("in/0_a", numbered(0..12) + &lines([json!({"id": "99", "host": "h"})]));
        drain_all(&world, &strict).await.unwrap();
        let wider = deduplicator(3, Some("id"));
        write(&world, 0..10, 3, "id");
        drain_all(&world, &wider).await.unwrap();
        assert_eq!(admin::replay_rejects(&world.store(), &wider[0]).await.unwrap().items, 12);
        drain_all(&world, &wider).await.unwrap();
        assert_eq!(world.take_numbers("out/"), Vec::from_iter((0..12).chain([99])));
    });
}
