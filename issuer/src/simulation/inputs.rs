//! Which files and jobs are read, in what order, and what becomes of files as people really have them.

use serde_json::{Value, json};
use sluice_model::{Counts, Outcome, issuer::Format};
use sluice_store::{JobRecord, JobWriter, Jobs};

use super::{Client, Faults, World, lines, pass, simulate, slot};
use crate::output::encode_piece;

fn gzip(text: impl Into<Vec<u8>>) -> Vec<u8> {
    encode_piece(Format::LinesGzip, text.into()).unwrap()
}

fn files() -> Value {
    json!({"input": {"files": {"folder": "in"}}, "output": {"folder": "out", "format": "jl", "stamp": []}})
}

/// A group never spans two pages, and only an issuer whose sources take turns has long ones here.
fn files_on_one_page() -> Value {
    let mut spec = files();
    spec["input"]["maxInputsPerLoop"] = 1000.into();
    spec
}

/// The items that one file gives, its reject records, and the counts.
fn read(name: &str, content: Vec<u8>) -> (Vec<Value>, Vec<Value>, Counts) {
    simulate(async {
        let world = World::new(1);
        world.bucket.put(&format!("in/{name}"), content.clone());
        let counts = world.drain(&slot(&files())).await.unwrap().counts;
        let items = |prefix| world.bucket.take(prefix).into_iter().flat_map(|file| file.1).collect::<Vec<_>>();
        let rejects = items("rejected/shop/2");
        for file in rejects.iter().filter_map(|reject| reject["file"].as_str()) {
            assert_eq!(world.bucket.content(file), content, "a damaged file is kept whole");
        }
        assert!(counts.add_up() && world.bucket.keys("in/").is_empty());
        (items("out/"), rejects, counts)
    })
}

fn sample() -> Vec<Value> {
    (0..12).map(|n| json!({"id": n.to_string(), "title": "größe \"😀\" ], {\\", "sizes": [n, {"a": []}]})).collect()
}

#[test]
fn files_as_people_save_them_give_the_items_of_a_clean_one() {
    let (items, clean) = (sample(), lines(sample()));
    let utf16 = |text: &str, bytes: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{text}").encode_utf16().flat_map(bytes).collect::<Vec<_>>()
    };
    let (pretty, (front, back)) = (serde_json::to_string_pretty(&items).unwrap(), clean.as_bytes().split_at(333));
    let zstd = |text: &[u8]| zstd::encode_all(text, 1).unwrap();
    let variants: Vec<(&str, Vec<u8>)> = vec![
        ("crlf.jl", clean.replace('\n', "\r\n").into()),
        ("cr.jl", clean.replace('\n', "\r").into()),
        ("blank lines + spaces.jl", format!("\n \n{}", clean.replace('\n', " \n\n\t")).into()),
        ("no-last-newline.jsonl", clean.trim_end().into()),
        ("bom.jl", format!("\u{feff}{clean}").into()),
        ("joined.jl", clean.lines().map(|line| format!("\u{feff}{line}\n")).collect::<String>().into()),
        ("le.jl", utf16(&clean.replace('\n', "\r\n"), u16::to_le_bytes)),
        ("be.json.gz", gzip(utf16(&pretty, u16::to_be_bytes))),
        ("MEMBERS.JL.GZ", [gzip(front), gzip(""), gzip(back), vec![0; 600]].concat()),
        ("gzip-in-disguise.jl", gzip(clean.clone())),
        ("frames.jl.zst", [zstd(front), zstd(back)].concat()),
        ("compact", json!(items).to_string().into()),
        ("pretty.json", pretty.replace('\n', "\r\n").into()),
        ("scrapy.json", format!("[\n{}\n]", clean.trim_end().replace('\n', ",\n")).into()),
        ("joined.json", format!("\u{feff}{}\n\u{feff}{}", json!(items[..5]), json!(items[5..])).into()),
        ("lines.json", clean.clone().into()),
        ("appended.json", format!("{}[]{}", json!(items[..5]), json!(items[5..])).into()),
    ];
    for (name, content) in variants {
        let (found, rejects, _) = read(name, content);
        assert_eq!((found, rejects), (items.clone(), vec![]), "{name}");
    }
}

#[test]
fn a_bad_line_is_set_aside_with_its_number_and_its_bytes() {
    let (items, rejects, _) =
        read("x.jl", b"[1]\r\n\r\n{\"id\":\"a\"}\r\n{\"id\":\"caf\xe9\"}\r\n{\"id\":\r\n{\"id\":\"b\"}".to_vec());
    assert_eq!(items, [json!({"id": "a"}), json!({"id": "b"})]);
    let shown: Vec<_> =
        rejects.iter().map(|reject| json!([reject["input"], reject["line"], reject["reason"]])).collect();
    assert_eq!(shown[0], json!(["in/x.jl", 1, "not a JSON object"]));
    assert_eq!(shown[1], json!(["in/x.jl", 4, "not UTF-8 at byte 11; save the file as UTF-8"]));
    assert_eq!(shown[2], json!(["in/x.jl", 5, "not JSON: expected a value at byte 7"]));
    assert_eq!((&rejects[1]["hex"], &rejects[2]["text"]), (&json!("7b226964223a22636166e9227d"), &json!("{\"id\":")));
}

#[test]
fn a_damaged_file_is_kept_whole_and_its_complete_lines_are_issued() {
    let (items, clean) = (sample(), lines(sample()));
    let (front, back) = clean.split_at(lines(items[..5].to_vec()).len() + 9);
    let array = json!(items).to_string();
    let cases: [(&str, Vec<u8>, usize, &str); 6] = [
        ("x.gz", [gzip(front), gzip(back)[..12].to_vec()].concat(), 5, "cut short"),
        ("x.gz", [gzip(front), b"garbage".to_vec()].concat(), 5, "damaged"),
        ("x.json", array[..array.len() - 1].into(), 12, "not closed"),
        ("x.json", array[..array.len() - 9].into(), 11, "not closed"),
        ("x.json", b"{\"items\": [\n{\"id\": 1},\n{\"id\": 2}\n".to_vec(), 0, "not closed"),
        ("x.txt", b"id,title\n1,x\n".to_vec(), 0, "neither JSON Lines"),
    ];
    for (name, content, complete, cause) in cases {
        let (found, rejects, counts) = read(name, content);
        assert_eq!((&found[..], counts.rejected_inputs), (&items[..complete], 1), "{cause}");
        assert!(rejects.last().unwrap()["reason"].as_str().unwrap().contains(cause), "{rejects:?}");
    }
}

#[test]
fn an_input_that_is_deleted_or_overwritten_while_it_is_read_is_counted() {
    for overwritten in [false, true] {
        simulate(async {
            let world = World::new(1);
            world.bucket.put("in/x", lines(sample()));
            let client = Client::new(&world.bucket, Faults { pause_mid_read: true, ..Faults::default() });
            let pod = world.start_on(slot(&files()), client.clone());
            client.lost.cancelled().await;
            world.bucket.lock().objects.remove("in/x");
            if overwritten {
                world.bucket.put("in/x", lines([json!({"id": "new"})]));
            }
            let counts = pod.drain().await.unwrap().counts;
            assert_eq!((counts.vanished_inputs, counts.inputs), (1, u64::from(overwritten)));
            assert_eq!(world.take_ids("out/").concat().contains(&"new".into()), overwritten);
        });
    }
}

#[test]
fn tiny_files_that_are_read_together_each_keep_their_own_fate() {
    simulate(async {
        let (world, item) = (World::new(1), |id: &str| lines([json!({"id": id})]).into_bytes());
        let cut_short = [gzip(item("c")), gzip(item("lost"))[..12].to_vec()].concat();
        let contents = [item("a"), Vec::new(), cut_short.clone(), [b"{\n".to_vec(), item("d")].concat(), item("e")];
        assert!(contents.concat().len() as u64 <= super::SIZES.chunk, "they make one group");
        contents
            .into_iter()
            .enumerate()
            .for_each(|(number, content)| world.bucket.put(&format!("in/{number}"), content));
        let counts = world.drain(&slot(&files_on_one_page())).await.unwrap().counts;
        assert_eq!(world.take_ids("out/").concat(), ["a", "c", "d", "e"]);
        assert_eq!((counts.inputs, counts.rejected, counts.rejected_inputs), (5, 1, 1));
        let rejects: Vec<_> = world.bucket.take("rejected/shop/2").into_iter().flat_map(|file| file.1).collect();
        assert!(rejects.iter().map(|reject| reject["input"].as_str().unwrap()).eq(["in/2", "in/3"]), "{rejects:?}");
        assert_eq!(world.bucket.content(rejects[0]["file"].as_str().unwrap()), cut_short);
        assert!(world.bucket.keys("in/").is_empty());
    });
}

#[test]
fn a_file_that_holds_many_blocks_keeps_its_place_among_tiny_ones() {
    simulate(async {
        let world = World::new(1);
        let item = |id: &str| lines([json!({"id": id})]);
        let contents = [item("a").into(), gzip([item("b").repeat(200), item("c")].concat()), item("d").into()];
        assert!(contents.concat().len() as u64 <= super::SIZES.chunk, "they make one group");
        (0..).zip(contents).for_each(|(number, content)| world.bucket.put(&format!("in/{number}"), content));
        let counts = world.drain(&slot(&files_on_one_page())).await.unwrap().counts;
        assert_eq!(world.take_ids("out/").concat(), ["a", "b", "c", "d"]);
        assert_eq!((counts.inputs, counts.read, counts.duplicates), (3, 203, 199));
    });
}

#[test]
fn a_page_that_still_shows_files_which_have_been_removed_has_none_of_them_read_again() {
    simulate(async {
        let world = World::new(1);
        let client = Client::new(&world.bucket, Faults { late_listings: true, ..Faults::default() });
        let pod = world.start_on(slot(&files()), client);
        // Later files sort first, so the ones that are being removed are on the later pages of a pass.
        for id in (0..60).rev() {
            world.bucket.put(&format!("in/{id:02}"), lines([json!({"id": id.to_string()})]));
            pass(fastrand::u64(..3)).await;
        }
        let counts = pod.drain().await.unwrap().counts;
        assert_eq!((counts.inputs, counts.read, counts.issued, counts.vanished_inputs), (60, 60, 60, 0));
        assert!(world.bucket.keys("in/").is_empty());
    });
}

#[test]
fn with_max_inputs_per_loop_the_sources_of_files_take_turns() {
    simulate(async {
        let world = World::new(1);
        for id in ["a1", "a2", "a3", "b1"] {
            world.bucket.put(&format!("in/{}_20300101T00000{}.jl", &id[..1], &id[1..]), lines([json!({"id": id})]));
        }
        let mut spec = files();
        spec["input"]["maxInputsPerLoop"] = 1.into();
        world.drain(&slot(&spec)).await.unwrap();
        assert_eq!(world.take_ids("out/"), [["a1", "b1", "a2", "a3"]]);
    });
}

pub(super) fn jobs(input: Value, output: Value) -> sluice_model::messages::SlotSpec {
    let mut spec = json!({"input": {"jobs": input}, "output": output});
    spec["output"]["folder"] = "out".into();
    slot(&spec)
}

/// A job with one item, whose id is the job's key.
pub(super) async fn start_job(world: &World, key: &str, spider: &str, flow: &str) -> JobWriter {
    let record = JobRecord {
        key: key.into(),
        spider: spider.into(),
        canonical_name: spider.trim_end_matches("_eu").into(),
        classes: vec![format!("shop.{spider}"), "shop.base.Shop".into()],
        flow_id: flow.into(),
        args: [("region".into(), "../eu".into())].into(),
        ..JobRecord::default()
    };
    let job = Jobs::new(world.store(), "test").start(record).await.unwrap();
    add_item(&job, key).await;
    job
}

async fn add_item(job: &JobWriter, id: &str) {
    job.add_batch(gzip(lines([json!({"id": id, "source": "own"})])).into(), 1).await.unwrap();
    job.heartbeat(Default::default()).await.unwrap();
}

pub(super) async fn close(job: JobWriter, retried: bool) {
    let stats = json!({"pages": 2, "reason": "text"}).as_object().cloned().unwrap();
    job.close(Outcome::new("finished"), retried, stats).await.unwrap();
}

async fn four_jobs() -> World {
    let world = World::new(1);
    for (key, spider, flow, retried) in [
        ("1", "books", "x", true),
        ("2", "books", "y", false),
        ("3", "books_eu", "x", false),
        ("4", "toys", "x", false),
    ] {
        close(start_job(&world, key, spider, flow).await, retried).await;
    }
    world
}

#[test]
fn each_matching_job_is_consumed_once_and_sources_take_turns() {
    let cases = [
        (json!({"target": "spider:books"}), "12"),
        (json!({"target": "canonical:books"}), "123"),
        (json!({"target": "class:Shop"}), "1423"),
        (json!({"target": "class:base.Shop", "skipRetried": true}), "243"),
        (json!({"target": "class:hop"}), ""),
        (json!({"target": "canonical:books", "scopeToFlowId": true}), "13"),
        (json!({"target": "spider:books", "since": "2200-01-01T00:00:00Z"}), ""),
    ];
    for (input, wanted) in cases {
        simulate(async {
            let (world, mut slot) = (four_jobs().await, jobs(input.clone(), json!({"separateBySource": false})));
            slot.flow_id = Some("x".into());
            let counts = world.drain(&slot).await.unwrap().counts;
            assert_eq!(world.take_ids("out/").concat().concat(), wanted, "{input}");
            assert_eq!(world.drain(&slot).await.unwrap().counts, counts, "a second attempt adds nothing");
        });
    }
}

#[test]
fn an_edited_target_finds_earlier_jobs_but_none_twice_and_stats_are_summed() {
    simulate(async {
        let world = four_jobs().await;
        for (target, wanted) in [("spider:boks", ""), ("spider:books", "12"), ("class:Shop", "34")] {
            let slot = jobs(json!({"target": target}), json!({}));
            world.drain(&slot).await.unwrap();
            assert_eq!(world.take_ids("out/").concat().concat(), wanted);
            assert_eq!(world.head(&slot).state.jobs.done_to(), 4);
        }
        let stats = world.head(&jobs(json!({"target": "class:Shop"}), json!({}))).state.job_stats;
        assert_eq!(json!(stats), json!({"books": {"pages": 4.0}, "books_eu": {"pages": 2.0}, "toys": {"pages": 2.0}}));
    });
}

#[test]
fn the_spiders_canonical_name_is_the_source_unless_that_is_turned_off() {
    for (set, source) in [(true, "books"), (false, "own")] {
        simulate(async {
            let world = four_jobs().await;
            world.drain(&jobs(json!({"target": "spider:books_eu", "setItemSource": set}), json!({}))).await.unwrap();
            assert_eq!(world.bucket.take("out/")[0].1, [json!({"id": "3", "source": source, "input_source": "3"})]);
        });
    }
}

#[test]
fn a_running_job_holds_back_the_flush_of_its_source() {
    simulate(async {
        let world = World::new(1);
        let job = start_job(&world, "1", "books", "x").await;
        let pod = world.start(&jobs(json!({"target": "spider:books", "includeRunning": true}), json!({})));
        pass(200).await;
        assert_eq!((pod.control.status.borrow().open_items, world.bucket.keys("out/").len()), (1, 0));
        close(job, false).await;
        pass(100).await;
        assert_eq!(world.take_ids("out/"), [["1"]]);
    });
}

#[test]
fn a_jobs_later_batches_are_numbered_even_when_the_earlier_ones_are_gone() {
    simulate(async {
        let world = World::new(1);
        let output = json!({"fileSize": 1, "fileName": "{{ job.args.region[:2] }}/{{ job.key[:9] }}.jl.gz"});
        let slot = jobs(json!({"target": "spider:books", "includeRunning": true}), output);
        let job = start_job(&world, "j", "books", "x").await;
        for (id, name) in [("a", "out/eu/j.jl.gz"), ("b", "out/eu/j-2.jl.gz"), ("c", "out/eu/j-3.jl.gz")] {
            let pod = world.start(&slot);
            pass(5).await;
            pod.stop().await;
            assert_eq!(world.bucket.take("out/").into_iter().map(|file| file.0).collect::<Vec<_>>(), [name]);
            add_item(&job, id).await;
        }
    });
}
