//! Runs of one task, which share a state and nothing else.

use serde_json::{Value, json};
use sluice_model::{Outcome, RunContext, messages::SlotSpec};
use sluice_store::{JobRecord, Jobs};

use super::{assert_stalls, numbered};
use crate::{
    admin,
    simulation::{Client, Faults, World, lines, simulate, slot},
};

fn run(workflow: &str, day: &str, spec: &Value) -> SlotSpec {
    let run_context = Some(RunContext { workflow: workflow.into(), id: day.into(), ..RunContext::default() });
    SlotSpec { flow_id: Some(day.into()), run: day.into(), run_context, ..slot(spec) }
}

fn nightly(day: &str, input: &Value) -> SlotSpec {
    let name = "{{ flow_id }}-{{ source }}-{{ time }}.jl";
    let output = json!({"folder": format!("out/{day}"), "format": "jl", "fileSize": 50, "fileName": name, "stamp": []});
    run("prices", day, &json!({"input": input, "dedupe": {"enabled": false}, "output": output}))
}

async fn add_job(world: &World, record: JobRecord, items: String, outcome: &str) {
    let record = JobRecord { spider: "books".into(), canonical_name: "books".into(), ..record };
    let job = Jobs::new(world.store(), "test").start(record).await.unwrap();
    job.add_batch(items.clone().into(), items.lines().count() as u64).await.unwrap();
    job.close(Outcome::new(outcome), false, Default::default()).await.unwrap();
    // A job is stamped by the real clock, and would seem to have waited for years.
    for key in world.bucket.keys("_sluice/test/jobs/finished/") {
        let mut record: Value = serde_json::from_slice(&world.bucket.content(&key)).unwrap();
        record["ended"] = json!(world.clock()());
        world.bucket.put(&key, record.to_string());
    }
}

#[test]
fn what_a_failed_run_leaves_goes_to_its_own_folders_and_its_retry_goes_on_from_there() {
    for reads_jobs in [false, true] {
        let input = |day: &str| match reads_jobs {
            true => json!({"jobs": {"target": "spider:books", "scopeToFlowId": true}}),
            false => json!({"files": {"folder": format!("in/{day}"), "processedFolder": format!("done/{day}")}}),
        };
        let (monday, tuesday) = (nightly("mon", &input("mon")), nightly("tue", &input("tue")));
        let mut left_behind = 0;
        for moment in (0..).step_by(3) {
            let was_lost = simulate(async {
                let world = World::new(moment);
                for (day, ids) in [("mon", 0..160), ("tue", 200..220)] {
                    let record = JobRecord { key: day.into(), flow_id: day.into(), ..JobRecord::default() };
                    match reads_jobs {
                        true => add_job(&world, record, numbered(ids), "finished").await,
                        false => world.bucket.put(&format!("in/{day}/a"), numbered(ids)),
                    }
                }
                let was_lost = world.crash_at(moment, &monday).await;
                left_behind += usize::from(world.bucket.keys("_sluice/").iter().any(|key| key.ends_with(".pack")));

                let counts = world.drain(&tuesday).await.unwrap().counts;
                assert_eq!((counts.read, counts.issued, counts.batches), (20, 20, 1), "moment {moment}");
                assert_eq!(world.take_numbers("out/tue/tue-"), Vec::from_iter(200..220), "moment {moment}");
                let counts = world.drain(&monday).await.unwrap().counts;
                assert_eq!((counts.read, counts.issued, counts.inputs), (160, 160, 1), "moment {moment}");
                assert_eq!(world.take_numbers("out/mon/mon-"), Vec::from_iter(0..160), "moment {moment}");
                assert_eq!(world.bucket.keys("out/").len(), 0);
                assert!(reads_jobs || world.bucket.keys("done/") == ["done/mon/a", "done/tue/a"], "moment {moment}");
                was_lost
            });
            if !was_lost {
                break;
            }
        }
        assert!(left_behind > 3);
    }
}

/// Leaves the items of `in/a` in a partial batch.
async fn stop_midway(world: &World, slot: &SlotSpec) {
    world.bucket.put("in/a", numbered(0..3));
    let pod = world.start(slot);
    crate::simulation::pass(10).await;
    assert!(!pod.stop().await.drained);
}

#[test]
fn a_name_that_failed_one_run_does_not_fail_the_next_once_it_is_corrected() {
    simulate(async {
        let (world, input) = (World::new(1), json!({"files": {"folder": "in"}}));
        let mut monday = nightly("mon", &input);
        monday.spec.output.as_mut().unwrap().file_name = Some("{{ source }}{{ time }}.tmp".into());
        stop_midway(&world, &monday).await;
        world.drain(&nightly("tue", &input)).await.unwrap();
        assert_eq!(world.take_numbers("out/mon/mon-"), [0, 1, 2]);
    });
}

#[test]
fn one_workflows_leftovers_do_not_go_to_the_bucket_of_another() {
    simulate(async {
        let world = World::new(1);
        let to =
            |url| json!({"input": {"files": {"folder": "in"}}, "output": {"folder": "out", "storage": {"url": url}}});
        stop_midway(&world, &run("one", "mon", &to("s3://one"))).await;
        assert_stalls(world.drain(&run("two", "tue", &to("s3://two"))).await, "another output.storage");
    });
}

#[test]
fn leftovers_for_another_bucket_of_the_same_task_wait_for_an_answer() {
    for (again, wanted) in [(true, vec![0, 1, 2]), (false, vec![])] {
        simulate(async {
            let world = World::new(1);
            let to = |day, url| {
                let output = json!({"folder": day, "storage": {"url": url}});
                run("one", day, &json!({"input": {"files": {"folder": "in"}}, "output": output}))
            };
            stop_midway(&world, &to("mon", "s3://one")).await;
            let tuesday = to("tue", "s3://two");
            for _ in 0..2 {
                assert_stalls(world.drain(&tuesday).await, "what the run mon left for mon cannot be published");
            }
            assert!(admin::settle_publish(&world.store(), &tuesday, again).await.unwrap());
            assert_stalls(world.drain(&to("wed", "s3://three")).await, "cannot be published");
            world.drain(&tuesday).await.unwrap();
            assert_eq!((world.take_numbers("mon/"), world.take_numbers("tue/")), (vec![], wanted));
            assert!(admin::batches_in_doubt(&world.store(), &tuesday).await.unwrap().is_empty());
        });
    }
}

#[test]
fn a_run_that_is_retried_after_another_still_knows_its_ids() {
    simulate(async {
        let world = World::new(1);
        let night =
            |day: &str| run("prices", day, &json!({"input": {"files": {"folder": "in"}}, "output": {"folder": day}}));
        for (day, ids) in [("mon", 0..3), ("tue", 0..4), ("mon", 0..5), ("tue", 0..6)] {
            world.bucket.put("in/a", numbered(ids));
            world.drain(&night(day)).await.unwrap();
        }
        assert_eq!([world.take_numbers("mon/"), world.take_numbers("tue/")], [0..5, 0..6].map(Vec::from_iter));
    });
}

fn with_id(id: &str) -> SlotSpec {
    let (input, dedupe) = (json!({"files": {"folder": "in"}}), json!({"enabled": false}));
    let output = json!({"folder": "out", "parallelOutputs": 2, "stamp": []});
    slot(&json!({"input": input, "itemId": id, "dedupe": dedupe, "output": output, "rejects": {"stopAfter": 3}}))
}

/// Items 0 to 9, of which the odd ones lack `sku` and are rejected.
async fn reject_odd_items(world: &World) {
    world.bucket.put("in/a", lines((0..10).map(|n| json!({"id": n.to_string(), "sku": (n % 2 == 0).then_some(n)}))));
    world.drain(&with_id("sku")).await.unwrap();
}

#[test]
fn a_replay_that_is_cut_short_and_repeated_issues_each_item_once() {
    for moment in 0.. {
        let was_cut_short = simulate(async {
            let (world, mended) = (World::new(moment), with_id("id"));
            reject_odd_items(&world).await;
            let client = Client::new(&world.bucket, Faults { crash_at: Some(moment), ..Faults::default() });
            let store = client.clone() as _;
            let ended = client.lost.run_until_cancelled(admin::replay_rejects(&store, &mended)).await;
            world.drain(&mended).await.unwrap();
            admin::replay_rejects(&world.store(), &mended).await.unwrap();
            world.drain(&mended).await.unwrap();
            assert_eq!(world.take_numbers("out/"), Vec::from_iter(0..10), "moment {moment}");
            ended.is_none()
        });
        if !was_cut_short {
            return assert!(moment > 8);
        }
    }
}

#[test]
fn a_pod_that_has_lost_its_slot_reports_no_stall() {
    simulate(async {
        let world = World::new(1);
        world.bucket.put("in/a", numbered(0..2).repeat(60));
        let mut wrong = with_id("sku");
        wrong.spec.rejects.stop_after = 1000;
        let client = Client::new(&world.bucket, Faults { pause_mid_read: true, ..Faults::default() });
        let successor = async {
            tokio::time::sleep(std::time::Duration::from_millis(300)).await;
            world.drain(&with_id("id")).await.unwrap();
        };
        let (ended, ()) = tokio::join!(world.start_on(wrong, client).drain(), successor);
        assert!(!matches!(ended, Err(crate::Error::Stalled(_))), "{ended:?}");
        assert_eq!(world.take_numbers("out/").len(), 120);
    });
}

#[test]
fn replayed_items_that_all_fail_again_are_set_aside_and_stall_nothing() {
    simulate(async {
        let (world, slot) = (World::new(1), with_id("sku"));
        reject_odd_items(&world).await;
        assert_eq!(admin::replay_rejects(&world.store(), &slot).await.unwrap().items, 5);
        assert_eq!(world.drain(&slot).await.unwrap().counts.rejected, 5);
        assert_eq!(admin::latest_rejects(&world.store(), &slot, &Default::default(), 9).await.unwrap().len(), 5);
    });
}

#[test]
fn with_skip_retried_only_the_last_attempt_of_each_part_of_each_run_is_read() {
    simulate(async {
        let world = World::new(1);
        let attempts = [("a", 0, 1, "failed"), ("a", 1, 1, "failed"), ("b", 0, 1, "failed"), ("a", 0, 2, "finished")];
        for (id, (run, part, attempt, outcome)) in (0..).zip(attempts) {
            let record =
                JobRecord { key: format!("job-{id}"), run_id: run.into(), part, attempt, ..JobRecord::default() };
            add_job(&world, record, numbered([id]), outcome).await;
        }
        let input = json!({"jobs": {"target": "spider:books", "skipRetried": true}, "maxInputsPerLoop": 1});
        world.drain(&slot(&json!({"input": input, "output": {"folder": "out"}}))).await.unwrap();
        assert_eq!(world.take_numbers("out/"), [1, 2, 3]);
    });
}

#[test]
fn owners_that_share_a_state_and_a_folder_get_back_only_their_own_rejects() {
    simulate(async {
        let world = World::new(1);
        let task = |name: &str, id: &str| {
            let (input, output) = (json!({"files": {"folder": name}}), json!({"folder": format!("out/{name}")}));
            run(name, &format!("{name}-{id}"), &json!({"input": input, "itemId": id, "output": output}))
        };
        for (name, sku) in [("one", "1"), ("two", "2")] {
            world.bucket.put(&format!("{name}/a"), lines([json!({"id": "0"}), json!({"sku": sku})]));
            world.drain(&task(name, "id")).await.unwrap();
        }
        assert_eq!(admin::replay_rejects(&world.store(), &task("one", "sku")).await.unwrap().items, 1);
        assert!(!admin::has_replay(&world.store(), &[task("two", "sku")]).await.unwrap());
        for (name, ids, rejects) in [("two", vec![0], 1), ("one", vec![0, 1], 0)] {
            world.drain(&task(name, "sku")).await.unwrap();
            assert_eq!(world.take_numbers(&format!("out/{name}/")), ids);
            let listed = admin::latest_rejects(&world.store(), &task(name, "sku"), &Default::default(), 9).await;
            assert_eq!(listed.unwrap().len(), rejects);
        }
    });
}

#[test]
fn a_replay_leaves_the_rejects_that_their_writer_may_send_again() {
    let with_id = |id| slot(&json!({"input": {"files": {"folder": "in"}}, "itemId": id, "output": {"folder": "out"}}));
    let mut left = 0;
    for moment in 0.. {
        let was_lost = simulate(async {
            let world = World::new(moment);
            world.bucket.put("in/a", lines([json!({"id": "0", "sku": "0"}), json!({"sku": "1"})]));
            let was_lost = world.crash_at(moment, &with_id("id")).await;
            let early = admin::replay_rejects(&world.store(), &with_id("id")).await.unwrap();
            left += early.unacknowledged;
            assert_eq!(world.bucket.keys("rejected/").len() as u64, early.unacknowledged, "moment {moment}");
            world.drain(&with_id("sku")).await.unwrap();
            admin::replay_rejects(&world.store(), &with_id("sku")).await.unwrap();
            world.drain(&with_id("sku")).await.unwrap();
            assert_eq!(world.take_numbers("out/"), [0, 1], "moment {moment}");
            was_lost
        });
        if !was_lost {
            return assert!(left > 0);
        }
    }
}
