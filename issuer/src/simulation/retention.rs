//! Job records that expire: where new issuers start, what pruning keeps, and what a gap does.

use std::sync::atomic::Ordering::Relaxed;

use jiff::Timestamp;
use serde_json::{Value, json};
use sluice_model::messages::SlotSpec;
use sluice_store::JobOwner;

use super::{
    Client, Faults, World,
    inputs::{close, jobs, start_job},
    simulate,
};
use crate::{Pruned, Pruning, state::Paths};

const JOBS: &str = "_sluice/test/jobs";

fn reader(input: Value) -> SlotSpec {
    jobs(input, json!({"separateBySource": false}))
}

fn of_flow(flow: &str) -> SlotSpec {
    SlotSpec { flow_id: Some(flow.into()), ..reader(json!({"target": "spider:books", "scopeToFlowId": true})) }
}

fn everything() -> Pruning {
    Pruning { owner: None, ended_before: Timestamp::MAX, except_flow: None, dry_run: false }
}

impl World {
    /// A job of the spider `books` for each letter.
    async fn crawl(&self, keys: &str, flow: &str) {
        for key in keys.chars() {
            close(start_job(self, &key.to_string(), "books", flow).await, false).await;
        }
    }

    async fn read(&self, slot: &SlotSpec) -> String {
        self.drain(slot).await.unwrap();
        self.take_ids("out/").concat().concat()
    }

    async fn prune(&self, pruning: Pruning) -> Pruned {
        pruning.run(&self.store(), "test").await.unwrap()
    }

    fn edit(&self, key: &str, change: impl FnOnce(&mut Value)) {
        let mut stored = serde_json::from_slice(&self.bucket.content(key)).unwrap();
        change(&mut stored);
        self.bucket.put(key, stored.to_string());
    }

    fn jobs_with_items(&self) -> String {
        let keys = self.bucket.keys(&format!("{JOBS}/data/"));
        keys.iter().filter(|key| key.contains("/items-")).filter_map(|key| key.rsplit('/').nth(1)).collect()
    }
}

#[test]
fn a_new_issuer_does_not_read_the_records_that_cannot_be_for_it() {
    let since = reader(json!({"target": "spider:books", "since": "2031-01-01T00:00:00Z"}));
    let cases = [(of_flow("tonight"), false), (since, false), (reader(json!({"target": "spider:books"})), true)];
    for (slot, is_pruned) in cases {
        let calls = |earlier: u32| {
            simulate(async {
                let world = World::new(1);
                for number in 0..earlier {
                    close(start_job(&world, &format!("old-{number}"), "books", "old").await, false).await;
                }
                if is_pruned {
                    world.prune(everything()).await;
                }
                world.crawl("a", "tonight").await;
                let newest = world.bucket.keys(&format!("{JOBS}/finished/")).remove(0);
                world.edit(&newest, |record| record["ended"] = json!("2032-01-01T00:00:00Z"));
                let client = Client::new(&world.bucket, Faults::default());
                world.start_on(slot.clone(), client.clone()).drain().await.unwrap();
                assert_eq!(world.take_ids("out/"), [["a"]]);
                client.moments.load(Relaxed) / 2
            })
        };
        let (few, many) = (calls(10), calls(300));
        assert!(many <= few + 10, "{few} calls after 10 jobs, and {many} after 300");
    }
}

#[test]
fn an_earlier_run_still_finds_the_jobs_that_a_new_state_skipped() {
    simulate(async {
        let world = World::new(1);
        world.crawl("abc", "monday").await;
        world.crawl("de", "tuesday").await;
        for key in world.bucket.keys(&format!("{JOBS}/finished/")) {
            world.edit(&key, |record| record["ended"] = json!(world.clock()()));
        }
        assert_eq!(world.read(&of_flow("tuesday")).await, "de");
        assert_eq!(world.read(&of_flow("monday")).await, "abc");
        assert_eq!(world.read(&reader(json!({"target": "spider:books"}))).await, "");
    });
}

#[test]
fn a_run_whose_jobs_were_given_up_fails_and_an_edit_finds_them_again() {
    simulate(async {
        let world = World::new(1);
        world.crawl("a", "first").await;
        assert_eq!(world.read(&of_flow("first")).await, "a");
        world.crawl("b", "failed").await;
        world.crawl("c", "later").await;
        assert_eq!(world.read(&of_flow("later")).await, "c");
        assert!(world.drain(&of_flow("failed")).await.unwrap_err().to_string().contains("start a fresh run"));
        assert_eq!(world.read(&reader(json!({"target": "spider:books"}))).await, "b");
    });
}

#[test]
fn consumed_jobs_leave_nothing_in_the_state_but_one_range() {
    simulate(async {
        let (world, slot) = (World::new(1), reader(json!({"target": "spider:books"})));
        for keys in ["abc", "def", "ghi"] {
            world.crawl(keys, "x").await;
            assert_eq!(world.read(&slot).await, keys);
        }
        let state = world.head(&slot).state;
        assert_eq!((state.inputs.len(), state.jobs.done), (0, [(1, 9)].into()));
    });
}

#[test]
fn a_job_whose_record_or_items_were_deleted_is_counted_and_stalls_nobody() {
    simulate(async {
        let (world, slot) = (World::new(1), reader(json!({"target": "spider:books"})));
        world.crawl("abcd", "x").await;
        for key in ["finished/999999999/998.json", "data/c/items-000000.jl.gz"] {
            world.bucket.lock().objects.remove(&format!("{JOBS}/{key}")).unwrap();
        }
        assert_eq!(world.read(&slot).await, "bd");
        assert_eq!(world.head(&slot).state.counts.vanished_inputs, 2);

        // With the newest record gone, the next job would get a number that is done.
        world.bucket.lock().objects.retain(|key, _| !key.contains("/finished/"));
        world.crawl("e", "x").await;
        assert!(world.drain(&slot).await.unwrap_err().to_string().contains("restore that folder"));
    });
}

#[test]
fn a_job_is_kept_until_every_issuer_that_selects_it_has_read_it() {
    simulate(async {
        let (world, books) = (World::new(1), reader(json!({"target": "spider:books"})));
        world.drain(&SlotSpec { state_name: "toys".into(), ..reader(json!({"target": "spider:toys"})) }).await.unwrap();
        world.drain(&SlotSpec { state_name: "scoped".into(), ..of_flow("none") }).await.unwrap();
        world.crawl("ab", "x").await;
        assert_eq!(world.read(&books).await, "ab");
        world.crawl("c", "x").await;

        let counted = world.prune(Pruning { dry_run: true, ..everything() }).await;
        assert_eq!((counted.jobs, &counted.kept_for), (2, &[("shop".into(), 1)].into()));
        assert_eq!(world.jobs_with_items(), "abc");
        assert_eq!((world.prune(everything()).await, world.jobs_with_items()), (counted, "c".into()));

        assert_eq!(world.read(&SlotSpec { state_name: "new".into(), ..books.clone() }).await, "c");
        assert_eq!(world.read(&books).await, "c");
        assert_eq!((world.prune(everything()).await.jobs, world.jobs_with_items()), (1, String::new()));
    });
}

#[test]
fn a_kept_job_does_not_make_later_prunings_repeat_their_work() {
    let calls = |later: u32| {
        simulate(async {
            let (world, toys) = (World::new(1), reader(json!({"target": "spider:toys"})));
            world.drain(&toys).await.unwrap();
            close(start_job(&world, "t", "toys", "x").await, false).await;
            for number in 0..later {
                close(start_job(&world, &format!("b{number}"), "books", "x").await, false).await;
            }
            assert_eq!((world.prune(everything()).await.jobs, world.jobs_with_items()), (later.into(), "t".into()));

            let client = Client::new(&world.bucket, Faults::default());
            let again = everything().run(&(client.clone() as _), "test").await.unwrap();
            assert_eq!((again.jobs, again.kept_for), (0, [("shop".into(), 1)].into()));
            assert_eq!(world.read(&toys).await, "t");
            assert_eq!((world.prune(everything()).await.jobs, world.jobs_with_items()), (1, String::new()));
            client.moments.load(Relaxed)
        })
    };
    assert_eq!(calls(2), calls(100));
}

#[test]
fn an_issuer_of_the_first_release_keeps_its_jobs_without_having_registered() {
    for (committed, kept) in [("", "z"), ("a", "z")] {
        simulate(async {
            let (world, slot) = (World::new(1), reader(json!({"target": "spider:books"})));
            world.crawl(committed, "x").await;
            world.read(&slot).await;
            world.edit(&Paths::new(&slot).head(), |head| head["owner"]["registration"] = Value::Null);
            world.crawl("z", "x").await;
            world.prune(everything()).await;
            assert_eq!(world.jobs_with_items(), kept);
        });
    }
}

#[test]
fn a_retry_that_needs_a_pruned_job_fails_and_a_run_spares_its_own() {
    simulate(async {
        let world = World::new(1);
        world.crawl("a", "failed").await;
        world.crawl("b", "tonight").await;
        world.prune(Pruning { owner: Some(JobOwner::Workflow("other".into())), ..everything() }).await;
        assert_eq!(world.jobs_with_items(), "ab");
        let owner = Some(JobOwner::Workflow(String::new()));
        world.prune(Pruning { owner, except_flow: Some("tonight".into()), ..everything() }).await;
        assert_eq!(world.jobs_with_items(), "b");
        assert!(world.drain(&of_flow("failed")).await.unwrap_err().to_string().contains("job a were pruned"));
    });
}

#[test]
fn an_issuer_that_starts_at_any_moment_of_a_pruning_meets_no_missing_batch() {
    for moment in 0.. {
        let was_cut_short = simulate(async {
            let (world, slot) = (World::new(moment), reader(json!({"target": "spider:books"})));
            world.crawl("ab", "x").await;
            let freeze_at = Some((moment, std::time::Duration::from_secs(600)));
            let client = Client::new(&world.bucket, Faults { freeze_at, ..Faults::default() });
            let (store, pruning) = (client.clone() as _, everything());
            let read = async {
                super::pass(1).await;
                world.drain(&slot).await.unwrap().counts
            };
            let began = tokio::time::Instant::now();
            let (pruned, counts) = tokio::join!(pruning.run(&store, "test"), read);
            pruned.unwrap();
            assert_eq!(counts.vanished_inputs, 0, "at {moment}");
            let was_frozen = began.elapsed().as_secs() >= 600;
            world.prune(everything()).await;
            assert_eq!(world.jobs_with_items(), "", "at {moment}");
            was_frozen
        });
        if !was_cut_short {
            return assert!(moment > 20);
        }
    }
}
