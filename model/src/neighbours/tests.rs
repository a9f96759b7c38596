use serde_json::{Value, json};

use super::{Activity::*, *};
use crate::{
    Storage,
    issuer::{IssuerRun, PipelineSpec},
};

fn spec(files: Value, output: Value) -> Value {
    json!({"input": {"files": files}, "output": output})
}

fn moves(from: &str, to: &str) -> Value {
    spec(json!({"folder": from}), json!({"folder": to}))
}

fn with(mut spec: Value, field: &str, value: Value) -> Value {
    spec[field] = value;
    spec
}

/// Active Issuers, named `a`, `b` and so on.
fn issuers(specs: &[Value]) -> Vec<Member> {
    let specs: Vec<PipelineSpec> = specs.iter().map(|spec| serde_json::from_value(spec.clone()).unwrap()).collect();
    let member = |(name, spec): (char, &PipelineSpec)| {
        let run = IssuerRun {
            namespace: "test".into(),
            name: name.into(),
            default_state_name: name.into(),
            default_storage: Storage { url: "s3://bucket/p".into(), ..Storage::default() },
            run: name.into(),
            flow_id: None,
        };
        let upstream = spec.input.upstream().map(|name| &specs[usize::from(name.as_bytes()[0] - b'a')]);
        Member::issuer(spec.slots(&run, upstream), Active)
    };
    ('a'..).zip(&specs).map(member).collect()
}

fn pods(member: &Member) -> Vec<Footprint> {
    member.slots.iter().flatten().map(Footprint::of_slot).collect()
}

fn rivals(members: &[Member]) -> Vec<Option<usize>> {
    arrange(members).iter().map(|member| Some(member.conflict.as_ref()?.rival)).collect()
}

#[test]
fn two_readers_conflict_where_one_removes_a_file_that_both_would_read() {
    let reader = |files: Value| spec(files, json!({"folder": "out"}));
    let at = |url: &str, folder: &str| with(moves(folder, "out"), "storage", json!({"url": url}));
    for (first, second, conflicts) in [
        (moves("in", "x"), moves("./in/", "y"), true),
        (moves("in", "x"), moves("in/sub", "y"), true),
        (moves("in", "x"), moves("inbox", "y"), false),
        (moves("x/in", "y"), at("s3://bucket/p/x/", "in"), true),
        (at("data", "in"), at("./other/../data/", "in"), true),
        (moves("in", "x"), at("s3://other/p", "in"), false),
        (reader(json!({"folder": "in", "slots": 2})), reader(json!({"folder": "in", "slot": 1})), true),
        (reader(json!({"folder": "in", "slots": 2})), reader(json!({"folder": "in", "slot": 10})), false),
        (reader(json!({"folder": "in", "slots": 2})), moves("in/1_more", "y"), true),
        (reader(json!({"folder": "in", "slots": 2})), moves("in/more", "y"), false),
        (reader(json!({"folder": "in", "keep": true})), moves("in", "y"), true),
        (reader(json!({"folder": "in", "keep": true})), reader(json!({"folder": "in", "keep": true})), false),
        (with(moves("x", "out"), "stateName", json!("s")), with(moves("y", "out"), "stateName", json!("s")), true),
    ] {
        for pair in [[first.clone(), second.clone()], [second, first]] {
            assert_eq!(rivals(&issuers(&pair)), [None, conflicts.then_some(0)], "{pair:?}");
        }
    }
}

#[test]
fn a_folder_is_held_by_whoever_really_reads_it() {
    let members = || issuers(&[moves("in", "x"), moves("in", "y")]);
    let second_beside = |first: Member| rivals(&[first, members().remove(1)])[1];
    let first = members().remove(0);
    let edited_badly = Member { slots: Err(Invalid::new("itemId", "is bad")), ..first.clone() };
    assert_eq!(second_beside(edited_badly.clone()), None);
    assert_eq!(second_beside(Member { pods: pods(&first), ..edited_badly }), Some(0));
    assert_eq!(second_beside(Member::running_task(pods(&first))), Some(0));
    assert_eq!(second_beside(Member { activity: Resting, ..first.clone() }), None);
    assert_eq!(second_beside(Member { activity: Done, ..first }), None);

    let tasks: Vec<_> = members().into_iter().map(|member| Member { is_task: true, ..member }).collect();
    assert_eq!(rivals(&tasks), [None, None]);
    assert_eq!(rivals(&issuers(&[moves("in/a", "x"), moves("in", "y"), moves("in/b", "z")])), [None, Some(0), None]);
}

#[test]
fn an_issuer_feeds_those_that_read_its_batches_its_processed_inputs_or_its_seeds() {
    let seeds = |key| json!([{"select": "url", "redis": {"key": key}}]);
    let reads_list = json!({"input": {"redis": {"key": "books:items"}}, "output": {"folder": "out"}});
    let in_subfolders = json!({"folder": "mid", "fileName": "{{ source }}/{{ time }}.jl"});
    let one_slot = spec(json!({"folder": "in"}), json!({"folder": "mid", "slot": 1}));
    for (writer, reader, feeds) in [
        (moves("in", "mid"), spec(json!({"issuer": "a"}), json!({"folder": "out"})), true),
        (moves("in", "mid/sub"), moves("mid", "out"), true),
        (moves("in", "mid"), moves("mid/sub", "out"), false),
        (spec(json!({"folder": "in"}), in_subfolders), moves("mid/sub", "out"), true),
        (spec(json!({"folder": "in", "processedFolder": "done"}), json!({"folder": "x"})), moves("done", "out"), true),
        (one_slot, spec(json!({"folder": "mid", "slot": 2}), json!({"folder": "out"})), false),
        (with(moves("in", "x"), "seeds", seeds("{{ source }}:items")), reads_list.clone(), true),
        (with(moves("in", "x"), "seeds", seeds("{{ source }}:urls")), reads_list, false),
    ] {
        let arranged = arrange(&issuers(&[writer.clone(), reader.clone()]));
        assert_eq!(arranged[1].feeders == [0], feeds, "{writer} {reader}");
        assert!(arranged[0].feeders.is_empty());
    }
}

#[test]
fn an_issuer_waits_for_feeders_that_will_end_and_a_ring_is_cut_once() {
    let closing = |from, to| with(moves(from, to), "closeOnNoInputs", json!(true));
    let fed = |members: &[Member]| arrange(members).iter().map(|member| member.is_being_fed).collect::<Vec<_>>();
    assert_eq!(fed(&issuers(&[closing("x", "y"), closing("y", "z"), closing("z", "x")])), [true, true, false]);
    assert_eq!(fed(&issuers(&[moves("x", "y"), closing("y", "z")])), [false, false]);
    let mut members = issuers(&[closing("x", "y"), closing("y", "z")]);
    assert_eq!(fed(&[Member::running_task(pods(&members[0])), members[1].clone()]), [false, true]);
    members[0].activity = Done;
    assert_eq!(fed(&members), [false, false]);
}

#[test]
fn a_writer_is_told_of_its_readers_only_if_they_take_every_batch_and_all_see_its_heads() {
    let writer = spec(json!({"folder": "in"}), json!({"folder": "mid", "parallelOutputs": 2}));
    let reader = |files: Value| spec(files, json!({"folder": "out"}));
    let slot = |slot: u32| reader(json!({"issuer": "a", "slot": slot}));
    let is_told = |members: &[Member]| arrange(members)[0].slots.as_ref().unwrap()[0].output_read_by_issuer;
    for (readers, told) in [
        (vec![reader(json!({"issuer": "a"}))], true),
        (vec![slot(0), slot(1)], true),
        (vec![], false),
        (vec![slot(0)], false),
        (vec![slot(0), reader(json!({"folder": "mid", "slot": 1}))], false),
        (vec![reader(json!({"issuer": "a", "keep": true}))], false),
    ] {
        assert_eq!(is_told(&issuers(&[vec![writer.clone()], readers.clone()].concat())), told, "{readers:?}");
    }

    let mut members = issuers(&[writer.clone(), reader(json!({"issuer": "a"}))]);
    members[1].pods = pods(&issuers(&[moves("mid", "out")])[0]);
    assert!(!is_told(&members), "a pod of an earlier spec does not look at the writer's heads");

    let mut elsewhere = with(writer, "storage", json!({"url": "s3://own"}));
    elsewhere["output"]["storage"] = json!({"url": "s3://bucket/p"});
    assert!(!is_told(&issuers(&[elsewhere, reader(json!({"issuer": "a"}))])));
}

#[test]
fn a_reader_is_told_the_routing_that_its_writers_agree_on() {
    let writer = |from: &str, by: &str, stamp: Value| {
        let output = json!({"folder": "mid", "parallelOutputs": 4, "routeBy": by, "stamp": stamp});
        with(spec(json!({"folder": from}), output), "itemId", json!("url"))
    };
    let reader = spec(json!({"folder": "mid", "slots": 4}), json!({"folder": "out"}));
    for (writers, by) in [
        (vec![writer("x", "id", json!(["id"]))], Some("id")),
        (vec![writer("x", "id", json!([]))], Some("url")),
        (vec![writer("x", "host", json!([])), writer("y", "host", json!([]))], Some("host")),
        (vec![writer("x", "host", json!([])), writer("y", "id", json!([]))], None),
        (vec![writer("x", "source", json!([]))], None),
    ] {
        let arranged = arrange(&issuers(&[vec![reader.clone()], writers].concat()));
        let routing = arranged[0].slots.as_ref().unwrap()[0].input_routing.clone();
        assert_eq!(routing, by.map(|by| Routing { slots: 4, by: by.into() }));
    }
}
