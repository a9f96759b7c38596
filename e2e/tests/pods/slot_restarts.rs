//! An issuer whose pods are deleted or rolled while inputs keep arriving.

use serde_json::{Value, json};
use sluice_e2e::{name_of, wait_until};

use crate::stage::{Stage, crash, sorted};

const ISSUER: &str = "
  input: {files: {folder: raw, slots: 2}, idleBackoff: {max: 1s}}
  dedupe: {loadDeliveredIdsDays: 1}
  output: {folder: out, fileSize: 700, maxWait: 20s}
";

const ROUNDS: u64 = 6;
const PODS: &str = "sluice.dev/issuer=unique";

/// Gives each slot 1,000 items, of which the first half repeat the round before.
fn feed(stage: &Stage, round: u64) {
    for slot in 0..2 {
        let ids = round * 500..round * 500 + 1000;
        let lines: String = ids.map(|id| format!("{{\"id\":\"{slot}-{id}\",\"round\":{round}}}\n")).collect();
        stage.s3.put(&stage.key(&format!("raw/{slot}_{round}.jl")), lines.as_bytes());
    }
}

#[test]
fn deleted_and_rolled_slot_pods_give_the_items_of_an_undisturbed_run() {
    let Some(stage) = Stage::new("slots") else { return };
    stage.deploy("Issuer", "unique", ISSUER);
    let uid = |pod: &Value| pod["metadata"]["uid"].clone();

    for round in 0..ROUNDS {
        let pods = stage.wait_for_running(PODS, 2);
        // The new pods have work behind them, and open batches, before more arrives and they are stopped.
        wait_until("the inputs to be consumed", || stage.s3.list(&stage.key("raw/")).is_empty());
        feed(&stage, round);
        match round % 3 {
            0 => pods.iter().for_each(|pod| stage.delete("pods", name_of(pod))),
            1 => pods.iter().for_each(|pod| crash(&stage, pod)),
            _ => drop(stage.patch("sis", "unique", &json!({"spec": {"output": {"fileSize": 700 + round}}}))),
        }
        wait_until("both pods to be replaced", || {
            stage.list("pods", PODS).iter().all(|new| pods.iter().all(|old| uid(old) != uid(new)))
        });
    }

    let ids = 0..ROUNDS * 500 + 500;
    let mut expected: Vec<_> = ids.flat_map(|id| [format!("0-{id}"), format!("1-{id}")]).collect();
    expected.sort();
    let counts = stage.wait_for_read("unique", ROUNDS * 2000).counts;
    assert_eq!((counts.read, counts.issued), (ROUNDS * 2000, expected.len() as u64));
    let items = stage.wait_for_items("out", expected.len());
    assert_eq!(sorted(&items, "id"), expected);
    for item in items {
        let id: u64 = item["id"].as_str().unwrap()[2..].parse().unwrap();
        assert_eq!(item["round"], (id / 500).saturating_sub(1), "the first item with an id wins: {item}");
    }
}
