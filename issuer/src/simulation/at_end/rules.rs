//! What a run holds back, what it measures, and what a retry or the next run makes of it.

use super::*;
use crate::{Closing, Error};

fn priced(ids: &str) -> String {
    lines(ids.chars().map(|id| json!({"id": id, "price": id.is_lowercase().then_some(1)})))
}

fn only(name: &str, more: Value) -> SlotSpec {
    parts(name, None, &more).remove(0)
}

fn in_run(part: &SlotSpec, change: impl FnOnce(&mut RunContext)) -> SlotSpec {
    let mut part = part.clone();
    change(part.run_context.as_mut().unwrap());
    part
}

async fn close(world: &World, part: &SlotSpec) -> Closing {
    let pod = world.start(part);
    let closing = pod.control.closing.subscribe();
    pod.end().await.unwrap();
    closing.borrow().clone()
}

fn ids(world: &World, name: &str) -> Option<String> {
    world.delivery(name).map(|(_, ids)| ids.concat())
}

#[test]
fn a_run_that_fails_a_check_shows_only_its_rejects_and_leaves_no_id() {
    simulate(async {
        let world = World::new(1);
        world.bucket.put("in/mon/1", priced("aBCDE") + "{bad\n");
        let closing = close(&world, &only("mon", json!({}))).await;
        assert_eq!(closing.findings.failure().unwrap(), "price is in 1 of 5 items (20%), and needs 50%");
        assert!(!closing.is_decided);
        assert_eq!([""; 0], *world.bucket.keys("out/"));
        assert_eq!((world.bucket.keys("in/").len(), world.bucket.keys("rejected/").len()), (1, 1));

        let start = Instant::now();
        world.bucket.put("in/tue/1", priced("ab"));
        assert!(close(&world, &only("tue", json!({}))).await.is_decided);
        assert_eq!(
            (ids(&world, "tue").unwrap(), &world.delivery("tue").unwrap().0["sequence"]),
            ("ab".into(), &json!(1))
        );
        assert!(start.elapsed() < Duration::from_secs(20), "it waited for a run that had failed");
    });
}

#[test]
fn checks_are_on_the_runs_distinct_items_whether_or_not_an_earlier_run_had_them() {
    for dedupe in [json!(3), json!(null)] {
        simulate(async {
            let (world, more) = (World::new(1), json!({"dedupe": {"loadDeliveredIdsDays": dedupe}}));
            world.bucket.put("in/mon/1", priced("abc"));
            close(&world, &only("mon", more.clone())).await;
            let tuesday = only("tue", more);
            (1..6).for_each(|file| world.bucket.put(&format!("in/tue/{file}"), priced("aabcD")));
            world.crash_before("complete_upload", &tuesday).await;
            let findings = close(&world, &tuesday).await.findings;
            assert_eq!((findings.measured, findings.coverage["price"]), (Some(4), 3));
            assert_eq!(ids(&world, "tue").unwrap(), if dedupe.is_null() { "Dabc" } else { "D" });
        });
    }
}

#[test]
fn a_retry_after_a_failed_check_reads_what_has_come_since_and_an_accept_does_not() {
    for (slots, accepted, wanted) in
        [(None, false, "Abc"), (None, true, "A"), (Some(2), false, "Abc"), (Some(2), true, "A")]
    {
        simulate(async {
            let (world, parts) = (World::new(1), parts("mon", slots, &json!({})));
            world.bucket.put("in/mon/0_1", priced("A"));
            for part in &parts {
                assert!(!close(&world, part).await.is_decided);
            }
            world.bucket.put("in/mon/0_2", priced("bc"));
            let findings = close(&world, &in_run(parts.last().unwrap(), |run| run.accepted = accepted)).await.findings;
            assert_eq!((ids(&world, "mon").unwrap().as_str(), findings.is_accepted()), (wanted, accepted));
        });
    }
}

#[test]
fn a_new_pass_or_an_edit_of_the_steps_makes_the_run_again() {
    let mended = only("mon", json!({"steps": [{"filter": "price"}]}));
    for (again, wanted) in [(mended, "a"), (in_run(&only("mon", json!({})), |run| run.pass = 1), "xy")] {
        simulate(async {
            let world = World::new(1);
            world.bucket.put("in/mon/1", priced("aBC"));
            close(&world, &only("mon", json!({}))).await;
            if wanted == "xy" {
                world.bucket.put("in/mon/1", priced("xy"));
            }
            close(&world, &again).await;
            assert_eq!(ids(&world, "mon").unwrap(), wanted);
        });
    }
}

#[test]
fn a_run_that_has_published_says_so_to_a_late_retry_and_refuses_a_new_pass() {
    simulate(async {
        let (world, monday) = (World::new(1), only("mon", json!({})));
        world.bucket.put("in/mon/1", priced("ab"));
        let first = world.drain(&monday).await.unwrap();
        world.bucket.put("in/tue/1", priced("c"));
        close(&world, &only("tue", json!({}))).await;
        world.bucket.lock().objects.retain(|key, _| !key.starts_with("out/"));
        assert_eq!((world.drain(&monday).await.unwrap(), world.bucket.keys("out/").len()), (first, 0));
        let refused = world.drain(&in_run(&monday, |run| run.pass = 1)).await;
        assert!(matches!(&refused, Err(Error::Stalled(why)) if why.contains("start a fresh run")), "{refused:?}");
    });
}

#[test]
fn write_empty_gives_one_empty_batch_only_to_a_run_with_no_items() {
    for (slots, input, files) in [(None, "", 1), (Some(2), "", 1), (Some(2), "ab", 1), (None, "abcd", 2)] {
        simulate(async {
            let world = World::new(1);
            world.bucket.put("in/mon/1_1", priced(input));
            for part in parts("mon", slots, &json!({"output": {"writeEmpty": true}})) {
                close(&world, &SlotSpec { checks: None, ..part }).await;
            }
            let (manifest, ids) = world.delivery("mon").unwrap();
            assert_eq!((manifest["files"].as_array().unwrap().len(), ids.concat()), (files, input.into()));
        });
    }
}

#[test]
fn a_run_waits_for_one_that_is_between_its_parts() {
    simulate(async {
        let (world, monday) = (World::new(1), parts("mon", Some(2), &json!({})));
        ["in/mon/0_1", "in/tue/0_1"].iter().for_each(|key| world.bucket.put(key, priced("ab")));
        close(&world, &monday[0]).await;
        let waiting = world.start(&parts("tue", Some(2), &json!({}))[0]);
        pass(30).await;
        assert!(waiting.control.status.borrow().waiting.as_ref().unwrap().contains("the run \"mon\" has the state"));
        close(&world, &monday[1]).await;
        close(&world, &monday[2]).await;
        assert_eq!((ids(&world, "mon").unwrap(), waiting.end().await.unwrap().counts.duplicates), ("ab".into(), 2));
    });
}

#[test]
fn a_task_that_no_longer_holds_back_finishes_a_decided_run_and_discards_any_other() {
    for (monday, wanted) in [("ab", "c"), ("aBC", "abc")] {
        simulate(async {
            let world = World::new(1);
            world.bucket.put("in/mon/1", priced(monday));
            match monday {
                "ab" => world.crash_before("complete_upload", &only("mon", json!({}))).await,
                _ => _ = close(&world, &only("mon", json!({}))).await,
            }
            world.bucket.put("in/tue/1", priced("abc"));
            world
                .drain(&SlotSpec { checks: None, ..only("tue", json!({"output": {"manifest": null}})) })
                .await
                .unwrap();
            assert_eq!(world.take_ids("out/tue/").concat().concat(), wanted);
            assert_eq!(ids(&world, "mon"), (monday == "ab").then(|| monday.into()));
        });
    }
}

#[test]
fn an_accept_is_refused_once_a_later_run_has_discarded_its_items() {
    simulate(async {
        let (world, monday) = (World::new(1), only("mon", json!({})));
        world.bucket.put("in/mon/1", priced("A"));
        close(&world, &monday).await;
        close(&world, &only("tue", json!({}))).await;
        world.bucket.put("in/mon/2", priced("B"));
        let refused = world.drain(&in_run(&monday, |run| run.accepted = true)).await;
        assert!(matches!(&refused, Err(Error::Stalled(why)) if why.contains("has discarded")), "{refused:?}");
        assert_eq!([""; 0], *world.bucket.keys("out/"));
    });
}
