//! The rules that depend on time, on restarts or on edits of the spec.

use flate2::read::MultiGzDecoder;
use serde_json::{Value, json};

use super::{Client, DAY, Faults, World, lines, pass, simulate, slot, slots, try_slots};
use crate::{Error, admin, state::Paths};

fn spec(more: Value) -> Value {
    let mut spec = json!({"input": {"files": {"folder": "in"}}, "output": {"folder": "out", "format": "jl"}});
    for (name, value) in more.as_object().unwrap() {
        match (spec[name].as_object_mut(), value.as_object()) {
            (Some(fields), Some(more)) => fields.extend(more.clone()),
            _ => spec[name] = value.clone(),
        }
    }
    spec
}

fn items(ids: &str) -> String {
    lines(ids.chars().map(|id| json!({"id": id.to_string()})))
}

#[track_caller]
fn assert_stalls<T: std::fmt::Debug>(result: Result<T, Error>, text: &str) {
    assert!(matches!(&result, Err(Error::Stalled(message)) if message.contains(text)), "{result:?}");
}

#[test]
fn an_id_that_arrives_daily_is_issued_again_when_its_window_has_passed() {
    for restart_on in [None, Some(2), Some(4), Some(5)] {
        simulate(async {
            let world = World::new(1);
            let rarely = json!({"idleBackoff": {"min": "1h", "max": "1h"}});
            let slot =
                slot(&spec(json!({"input": rarely, "dedupe": {"loadDeliveredIdsDays": 3}, "output": {"fileSize": 1}})));
            let store = Client::new(&world.bucket, Faults { has_locks: true, ..Faults::default() });
            let (mut pod, mut issued_on) = (world.start_on(slot.clone(), store.clone()), Vec::new());
            for day in 0..10 {
                if restart_on == Some(day) {
                    pod.stop().await;
                    pod = world.start_on(slot.clone(), store.clone());
                }
                world.bucket.put(&format!("in/{day}"), items("a"));
                tokio::time::sleep(DAY).await;
                issued_on.extend(world.take_ids("out/").iter().map(|_| day));
            }
            assert_eq!(issued_on, [0, 4, 8]);
            assert_eq!(world.bucket.keys(&Paths::new(&slot).file("")).len(), 1, "expired snapshots are deleted");
        });
    }
}

#[test]
fn the_window_may_come_from_env_and_without_one_a_restart_forgets() {
    for (env, delivered) in [(json!([{"name": "LOAD_DELIVERED_IDS_DAYS", "value": "7"}]), 0), (json!([]), 1)] {
        simulate(async {
            let (world, slot) = (World::new(1), slot(&spec(json!({"env": env}))));
            for (name, wanted) in [("in/1", 1), ("in/2", delivered)] {
                world.bucket.put(name, items("aa"));
                world.drain(&slot).await.unwrap();
                assert_eq!(world.take_ids("out/").concat().len(), wanted);
            }
        });
    }
}

#[test]
fn a_task_remembers_ids_for_its_flow_and_inputs_for_good() {
    simulate(async {
        let (world, mut slot) =
            (World::new(1), slot(&spec(json!({"input": {"files": {"folder": "in", "keep": true}}}))));
        for (flow, name, ids, wanted) in [("x", "in/1", "ab", "ab"), ("x", "in/2", "bc", "c"), ("y", "in/3", "b", "b")]
        {
            slot.flow_id = Some(flow.into());
            world.bucket.put(name, items(ids));
            world.drain(&slot).await.unwrap();
            assert_eq!(world.take_ids("out/").concat().concat(), wanted);
        }
    });
}

#[test]
fn also_load_reads_each_file_once_and_dates_it_by_its_name() {
    simulate(async {
        let world = World::new(1);
        let also = json!([{"folder": "sent", "prefix": "p", "nameRegex": "jl$", "idFields": ["key", "id"]}]);
        let slot = slot(&spec(json!({"dedupe": {"loadDeliveredIdsDays": 3, "alsoLoad": also}})));
        world.bucket.put("sent/p_20291229T235959.jl", lines([json!({"key": "a", "id": "b"}), json!({"id": "c"})]));
        world.bucket.put("sent/p_20291228T235959.jl", items("d"));
        world.bucket.put("sent/q_20300101T000000.jl", items("e"));
        world.bucket.put("sent/p_20300101T000000.txt", items("f"));
        world.bucket.put("in/1", items("abcdef"));
        world.drain(&slot).await.unwrap();
        assert_eq!(world.take_ids("out/").concat().concat(), "bdef");
        let reads_nothing = Client::new(&world.bucket, Faults { crash_before: Some("read"), ..Faults::default() });
        world.start_on(slot, reads_nothing).drain().await.unwrap();
    });
}

#[test]
fn snapshots_and_packs_stay_few_under_a_trickle() {
    simulate(async {
        let world = World::new(1);
        let slot = slot(&spec(json!({"dedupe": {"loadDeliveredIdsDays": 3}, "output": {"stamp": []}})));
        let pod = world.start(&slot);
        for number in 0..15 {
            world.bucket.put(&format!("in/{number}"), lines([json!({"id": number.to_string()})]));
            pass(5).await;
        }
        let state = world.head(&slot).state;
        assert!(state.ids.len() <= 4 && state.open[0].extents.len() <= 4, "{state:?}");
        pod.drain().await.unwrap();
        assert_eq!(world.take_ids("out/"), [(0..15).map(|number| number.to_string()).collect::<Vec<_>>()]);
    });
}

#[test]
fn each_flush_rule_cuts_a_partial_batch_at_its_time() {
    let rules = [
        (json!({"flushOnEachInput": true}), 0),
        (json!({"maxWait": "20s"}), 20),
        (json!({}), 60),
        (json!({"separateBySource": false, "flushWhenSourceStopped": "5m"}), 300),
    ];
    for (output, seconds) in rules {
        simulate(async {
            let world = World::new(1);
            world.bucket.put("in/1", items("ab"));
            let _pod = world.start(&slot(&spec(json!({"output": output}))));
            pass(seconds).await;
            assert_eq!(world.take_ids("out/").len(), 0, "{output}");
            pass(17).await;
            assert_eq!(world.take_ids("out/"), [["a", "b"]], "{output}");
        });
    }
}

#[test]
fn a_stop_keeps_partial_batches_and_an_edit_flushes_those_that_it_overtakes() {
    let edits = [
        (json!({"fileSize": 4}), vec!["abcd"]),
        (json!({"fileSize": 2}), vec!["abc", "d"]),
        (json!({"format": "jl.zst"}), vec!["abc", "d"]),
    ];
    for (edit, wanted) in edits {
        simulate(async {
            let world = World::new(1);
            world.bucket.put("in/1", items("abc"));
            let pod = world.start(&slot(&spec(json!({}))));
            pass(5).await;
            assert_eq!(pod.control.status.borrow().open_items, 3);
            assert!(!pod.stop().await.drained);
            assert_eq!((world.bucket.keys("in/").len(), world.bucket.keys("out/").len()), (0, 0));
            world.bucket.put("in/2", items("d"));
            world.drain(&slot(&spec(json!({"output": edit})))).await.unwrap();
            assert_eq!(world.take_ids("out/").iter().map(|batch| batch.concat()).collect::<Vec<_>>(), wanted);
        });
    }
}

#[test]
fn a_slot_that_goes_flushes_its_batches_and_must_have_no_unread_input() {
    simulate(async {
        let world = World::new(1);
        let with = |count: u32| slots(&spec(json!({"input": {"files": {"folder": "in", "slots": count}}})));
        world.bucket.put("in/2_x", items("a"));
        let pod = world.start(&with(3)[2]);
        pass(5).await;
        pod.stop().await;
        world.bucket.put("in/2_y", items("b"));
        assert_stalls(world.drain(&with(2)[0]).await, "no new slot would read in/2_y");
        let pod = world.start(&with(3)[2]);
        pass(5).await;
        pod.stop().await;
        world.drain(&with(2)[0]).await.unwrap();
        assert_eq!(world.take_ids("out/"), [["a", "b"]]);
    });
}

#[test]
fn folders_that_would_be_read_as_inputs_or_as_batches_are_refused() {
    for (more, field) in [
        (json!({"output": {"folder": "in/x", "storage": {"url": "s3://bucket/"}}}), "output.folder"),
        (json!({"rejects": {"folder": "out/bad"}}), "rejects.folder"),
        (json!({"input": {"files": {"folder": "in", "processedFolder": "out"}}}), "input.files.processedFolder"),
    ] {
        assert_eq!(try_slots(&spec(more)).unwrap_err().field, field);
    }
    slot(&spec(json!({"output": {"folder": "in", "storage": {"url": "s3://other"}}})));
}

#[test]
fn a_batch_waits_for_a_name_that_another_writer_took_first() {
    simulate(async {
        let world = World::new(1);
        let slot = slot(&spec(json!({"output": {"fileName": "{{ source }}{{ time[:4] }}.jl"}})));
        world.bucket.put("in/1", items("a"));
        world.crash_before("complete_upload", &slot).await;
        world.bucket.put("out/shop2030.jl", items("z"));
        assert_stalls(world.drain(&slot).await, "another writer has taken the name");
        assert_eq!(world.take_ids("out/"), [["z"]]);
        world.drain(&slot).await.unwrap();
        assert_eq!(world.take_ids("out/"), [["a"]]);
    });
}

#[test]
fn a_tasks_counts_and_accepted_items_cover_all_its_attempts() {
    simulate(async {
        let (world, mut slot) = (World::new(1), slot(&spec(json!({}))));
        slot.flow_id = Some("x".into());
        world.bucket.put("in/1", items("a") + "bad\n");
        world.crash_before("complete_upload", &slot).await;
        world.bucket.put("in/2", lines([json!({"title": "no id"})]));
        let counts = world.drain(&slot).await.unwrap().counts;
        assert_eq!((counts.issued, counts.rejected), (1, 2));
        slot.flow_id = Some("y".into());
        assert_eq!(world.drain(&slot).await.unwrap().counts, Default::default());
    });
}

#[test]
fn a_processed_folder_can_be_corrected_after_the_commit() {
    simulate(async {
        let world = World::new(1);
        let with = |done| slot(&spec(json!({"input": {"files": {"folder": "in", "processedFolder": done}}})));
        world.bucket.put("in/1", items("a"));
        world.crash_before("copy", &with("wrong")).await;
        world.drain(&with("right")).await.unwrap();
        assert_eq!((world.bucket.keys("right/").len(), world.bucket.keys("wrong/").len()), (1, 0));
    });
}

#[test]
fn also_load_reads_a_file_again_when_id_fields_are_corrected() {
    simulate(async {
        let world = World::new(1);
        world.bucket.put("sent/20300101T000000.jl", lines([json!({"url": "a"})]));
        for (field, ids, wanted) in [("ulr", "b", "b"), ("url", "ac", "c")] {
            let also = json!([{"folder": "sent", "idFields": [field]}]);
            world.bucket.put(&format!("in/{field}"), items(ids));
            world.drain(&slot(&spec(json!({"dedupe": {"loadDeliveredIdsDays": 3, "alsoLoad": also}})))).await.unwrap();
            assert_eq!(world.take_ids("out/").concat().concat(), wanted);
        }
    });
}

#[test]
fn a_second_live_run_waits_until_the_first_is_gone() {
    simulate(async {
        let (world, slot) = (World::new(1), slot(&spec(json!({}))));
        let first = world.start(&slot);
        pass(1).await;
        let second = world.start(&sluice_model::messages::SlotSpec { run: "second".into(), ..slot.clone() });
        pass(120).await;
        assert!(second.control.status.borrow().waiting.as_ref().unwrap().contains("another live run"));
        assert_eq!(world.head(&slot).owner.run, "first");
        drop(first);
        pass(35).await;
        assert_eq!(
            (world.head(&slot).owner.run, second.control.status.borrow().waiting.clone()),
            ("second".into(), None)
        );
    });
}

#[test]
fn items_that_all_fail_stall_the_issuer_and_their_inputs_stay() {
    let no_id = |count| lines(vec![json!({"title": "x"}); count]);
    for (text, says) in [(no_id(2), "no item was accepted"), (items("a") + &no_id(3), "3 items in a row")] {
        simulate(async {
            let (world, slot) = (World::new(1), slot(&spec(json!({"rejects": {"stopAfter": 3}}))));
            world.bucket.put("in/1", text);
            for _ in 0..3 {
                assert_stalls(world.drain(&slot).await, says);
            }
            assert_eq!((world.bucket.keys("in/").len(), world.bucket.keys("rejected/").len()), (1, 0));
        });
    }
}

#[test]
fn replayed_rejects_are_issued_once_the_spec_is_mended() {
    simulate(async {
        let world = World::new(1);
        let record = json!({"products": [{"id": "a"}, {"sku": "b"}]});
        world.bucket.put("in/1", format!("{record}\nnot json\n"));
        world.drain(&slot(&spec(json!({"explodeInputItems": "products"})))).await.unwrap();
        let mended = slot(&spec(json!({"explodeInputItems": "products", "itemId": "id || sku"})));
        assert_eq!(
            admin::replay_rejects(&world.store(), &mended).await.unwrap(),
            admin::Replayed { items: 1, left: 1, ..Default::default() }
        );
        world.drain(&mended).await.unwrap();
        assert_eq!(world.take_ids("out/"), [["a"], ["b"]]);
        assert_eq!(
            admin::replay_rejects(&world.store(), &mended).await.unwrap(),
            admin::Replayed { items: 0, left: 1, ..Default::default() }
        );
    });
}

#[test]
fn swept_uploads_stall_the_slot_until_the_user_chooses() {
    for (again, wanted) in [(true, "ab"), (false, "")] {
        simulate(async {
            let world = World::new(1);
            let slot = slot(&spec(json!({"dedupe": {"loadDeliveredIdsDays": 3}, "closeOnNoInputs": true})));
            world.bucket.put("in/1", items("ab"));
            world.crash_before("complete_upload", &slot).await;
            assert!(!admin::settle_publish(&world.store(), &slot, again).await.unwrap());
            world.bucket.lock().uploads.clear();
            assert_stalls(world.drain(&slot).await, "sluice publish shop --again");
            assert_eq!(world.bucket.keys("in/"), ["in/1"]);
            assert!(admin::settle_publish(&world.store(), &slot, again).await.unwrap());
            world.drain(&slot).await.unwrap();
            assert_eq!((world.take_ids("out/").concat().concat(), world.bucket.keys("in/").len()), (wanted.into(), 0));
        });
    }
}

#[test]
fn state_of_a_newer_format_is_refused() {
    simulate(async {
        let (world, slot) = (World::new(1), slot(&spec(json!({}))));
        world.bucket.put(
            &Paths::new(&slot).head(),
            json!({"version": crate::state::FORMAT_VERSION + 1, "unheardOf": true}).to_string(),
        );
        assert_stalls(world.drain(&slot).await, "newer Sluice");
    });
}

#[test]
fn csv_cells_that_a_spreadsheet_would_run_stay_text() {
    simulate(async {
        let world = World::new(1);
        let slot = slot(&spec(json!({"output": {"format": "csv", "columns": ["id", "v", "m.k", "source"]}})));
        let values = [
            json!("=1+1"),
            json!(" @x"),
            json!("-2+3"),
            json!("-2.5"),
            json!("+1555"),
            json!(-3),
            json!("a,\"b\"\n"),
            json!([1, "é"]),
            json!(null),
        ];
        world
            .bucket
            .put("in/1", lines(values.iter().enumerate().map(|(id, v)| json!({"id": id, "v": v, "m": {"k": true}}))));
        world.drain(&slot).await.unwrap();
        let text = world.bucket.content(&world.bucket.keys("out/")[0]);
        let mut reader = csv::Reader::from_reader(&*text);
        assert_eq!(reader.headers().unwrap(), vec!["id", "v", "m.k", "source"]);
        let rows: Vec<_> = reader.records().map(Result::unwrap).collect();
        assert_eq!(rows[0], vec!["0", "'=1+1", "true", "shop"]);
        let cells: Vec<_> = rows.iter().map(|row| &row[1]).collect();
        assert_eq!(cells, ["'=1+1", "' @x", "'-2+3", "-2.5", "'+1555", "-3", "a,\"b\"\n", "[1,\"é\"]", ""]);
    });
}

#[test]
fn a_compressed_csv_batch_has_one_header_across_restarts() {
    simulate(async {
        let world = World::new(1);
        let slot = slot(&spec(json!({"output": {"format": "csv.gz", "columns": ["id"], "fileSize": 4}})));
        world.bucket.put("in/1", items("ab"));
        let pod = world.start(&slot);
        pass(10).await;
        pod.stop().await;
        world.bucket.put("in/2", items("cde"));
        world.drain(&slot).await.unwrap();
        let text = |key: &String| std::io::read_to_string(MultiGzDecoder::new(&*world.bucket.content(key))).unwrap();
        let batches: Vec<_> = world.bucket.keys("out/").iter().map(text).collect();
        assert_eq!(batches, ["id\r\na\r\nb\r\nc\r\nd\r\n", "id\r\ne\r\n"]);
    });
}

#[test]
fn ids_and_routes_see_the_source_and_only_listed_fields_are_stamped() {
    simulate(async {
        let world = World::new(1);
        let output = json!({"stamp": ["id"], "parallelOutputs": 7, "routeBy": "source", "fileName": "{{ slot }}/{{ source }}/{{ time }}.jl"});
        let slot = slot(&spec(json!({"itemId": "[source, sku]", "output": output})));
        world.bucket.put(
            "in/1",
            lines([json!({"sku": 1}), json!({"sku": 1, "source": "../_a"}), json!({"sku": 1}), json!({})]),
        );
        let counts = world.drain(&slot).await.unwrap().counts;
        assert_eq!((counts.issued, counts.duplicates, counts.rejected), (2, 1, 1));
        let mut written: Vec<_> = world
            .bucket
            .take("out/")
            .into_iter()
            .map(|(key, items)| (key[6..key.rfind('/').unwrap()].to_owned(), items))
            .collect();
        written.sort_by_key(|(source, _)| source.clone());
        assert_eq!(written[0], ("a".into(), vec![json!({"sku": 1, "source": "../_a", "id": ["../_a", 1]})]));
        assert_eq!(written[1], ("shop".into(), vec![json!({"sku": 1, "id": ["shop", 1]})]));
    });
}
