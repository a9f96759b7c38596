use serde_json::json;

use super::{Rig, input};
use crate::block::{BLOCK_BYTES, Mark, Stage};

#[tokio::test]
async fn filter_set_and_remove_keep_every_other_byte() {
    let steps = json!({"steps": [{"filter": "p > `0`"}, {"set": {"p": "m.q", "was": "p"}}, {"remove": ["m", "gone"]}]});
    let lines = [r#"{"p": 1.10, "m": {"q": 18446744073709551617}, "t":  "\ud800\/"}"#, r#"{"p": 0}"#, "{}"];
    let made = Rig::new().run(steps, input("a", lines)).await;
    assert_eq!(made.items, [r#"{"p": 18446744073709551617,"t":  "\ud800\/","source":"s","was":1.10}"#]);
    assert_eq!(made.counts.filtered, 2);
}

#[tokio::test]
async fn a_reject_names_its_step_and_keeps_the_item_as_it_was_before_the_steps() {
    let steps = json!({"steps": [{"remove": ["keep"]}, {"set": {"size": "length(t)"}}]});
    let made = Rig::new().run(steps, input("a", [r#"{"t":"ab"}"#, r#"{"keep":1,"source":"own"}"#])).await;
    assert_eq!(made.field("size"), [2]);
    let reject = &made.rejects[0];
    assert_eq!((reject.line, reject.stage), (2, Some(Stage::Step(1))));
    assert_eq!(reject.text, r#"{"keep":1,"source":"own"}"#);
    assert!(reject.reason.starts_with("steps[1].set.size: length()"), "{}", reject.reason);
}

#[tokio::test]
async fn each_element_is_an_item_with_its_records_source() {
    let lines = [
        r#"{"source": "shop", "l": [{"p": 1.10}, 7, {"source": "own"}]}"#,
        r#"{"l": []}"#,
        "{}",
        r#"{"l": {"p": 2}}"#,
        r#"{"l": "text"}"#,
    ];
    let made = Rig::new().run(json!({"explodeInputItems": "l"}), input("a", lines)).await;
    assert_eq!(made.items, [r#"{"p": 1.10,"source":"shop"}"#, r#"{"source": "own"}"#, r#"{"p": 2}"#]);
    assert_eq!((made.rejected_lines(), made.counts.created, made.counts.filtered), (vec![1, 5], 2, 2));
}

#[tokio::test]
async fn a_large_record_explodes_into_blocks_of_the_usual_size() {
    let record = json!({"l": vec![json!({"pad": "x".repeat(1000)}); 2000]});
    let made = Rig::new().run(json!({"explodeInputItems": "l"}), input("a", [record])).await;
    assert_eq!((made.items.len(), made.commit_points()), (2000, vec![Mark::End]));
    assert!(made.largest_block < BLOCK_BYTES + 2000);
}

#[tokio::test]
async fn each_reducer_skips_missing_and_null_values() {
    for (reducer, values, merged) in [
        ("first", "null|1.10|2", "1.10"),
        ("first", "null", "null"),
        ("last", "1|2.50|null", "2.50"),
        ("sum", "0.1|null|0.2", "0.3"),
        ("sum", "18446744073709551617|1", "18446744073709551618"),
        ("min", r#""n/a"|10|9.50|null"#, "9.50"),
        ("max", r#"9007199254740992|9007199254740993|"n/a""#, "9007199254740993"),
        ("max", r#""2024-01-02"|"2023-12-31""#, r#""2024-01-02""#),
        ("count", "0|null|false", "2"),
        ("collect", "1|null|[1]|1", "[1,[1],1]"),
        ("union", r#"["é", 1]|null|"\u00e9"|["1", null, 1]"#, r#"["é",1,"1"]"#),
    ] {
        let lines = values.split('|').map(|value| format!(r#"{{"k":1,"v":{value}}}"#)).chain([r#"{"k":1}"#.into()]);
        let steps = json!({"steps": [{"merge": {"by": "k", "fields": {"v": reducer}}}]});
        let made = Rig::new().run(steps, input("a", lines)).await;
        assert_eq!(made.items, [format!(r#"{{"k":1,"v":{merged},"source":"s"}}"#)], "{reducer} of {values}");
    }
}

#[tokio::test]
async fn a_merge_sets_aside_what_it_cannot_take_and_never_joins_two_inputs() {
    let steps = json!({"steps": [{"merge": {"by": "k", "fields": {"v": "sum"}}}]});
    let lines = [r#"{"k":"a","v":1}"#, r#"{"v":2}"#, r#"{"k":"a","v":"4","w":1}"#, r#"{"k":"\u0061","v":8}"#];
    let inputs = [input("a", lines), input("b", [""; 0]), input("c", [r#"{"k":"a","v":16}"#])];
    let made = Rig::new().run(steps, inputs.into_iter().flatten().collect()).await;
    assert_eq!(made.items, [r#"{"k":"a","v":9,"source":"s"}"#, r#"{"k":"a","v":16,"source":"s"}"#]);
    assert_eq!((made.rejected_lines(), made.commit_points()), (vec![2, 3], vec![Mark::End; 3]));
}

#[tokio::test]
async fn a_merge_that_spills_gives_what_one_in_memory_does() {
    let mut random = fastrand::Rng::with_seed(7);
    let keys: Vec<_> = (0..6000).map(|_| random.u32(..2500)).collect();
    let lines = || keys.iter().enumerate().map(|(n, k)| json!({"k": k, "n": n, "pad": "x".repeat(300)}));
    let steps = |memory| json!({"maxMemory": memory, "steps": [{"merge": {"by": "k", "fields": {"n": "collect"}}}]});
    let spilled = Rig::new().run(steps("1Mi"), input("a", lines())).await;
    let mut groups = indexmap::IndexMap::<u32, Vec<usize>>::new();
    keys.iter().enumerate().for_each(|(n, key)| groups.entry(*key).or_default().push(n));
    assert_eq!(spilled.field("n"), groups.values().map(|group| json!(group)).collect::<Vec<_>>());
    assert_eq!(spilled.items, Rig::new().run(steps("1Gi"), input("a", lines())).await.items);
    assert_eq!(spilled.commit_points(), [Mark::End]);

    let rig = Rig::new();
    let blocks = rig.stream(steps("1Mi"), input("a", lines())).await;
    drop(rig);
    assert!(super::gather(blocks).await.unwrap_err().to_string().contains("scratch"), "it never went to disk");
}
