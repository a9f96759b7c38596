//! Random nights against the plain model: good, failed, incomplete, with rejects, edited settings, kills and zombies.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::atomic::Ordering::Relaxed,
};

use fastrand::Rng;

use super::{
    model::{Line, Model, Settings, id, plain},
    *,
};
use crate::fingerprint::Fingerprint;

const ALL: [&str; 4] = ["new", "changed", "gone", "unchanged"];

fn settings(rng: &mut Rng, emits_all: bool) -> Settings {
    let compared: [(&[_], &[_]); 5] = [
        (&[], &["at"]),
        (&[], &["at", "offer.seen"]),
        (&["price"], &[]),
        (&["offer.stock", "price", "tag"], &[]),
        (&["offer", "price"], &["offer.seen"]),
    ];
    let (fields, ignore) = compared[rng.usize(..compared.len())];
    let emit = [&ALL[..3], &ALL[..], &ALL[1..2], &ALL[2..]][rng.usize(..if emits_all { 2 } else { 4 })];
    Settings { fields, ignore, emit, gone_after_runs: rng.u32(1..4), max_gone: [25, 50, 100][rng.usize(..3)] }
}

/// Mostly what the product was on the night before, and often written another way.
fn product(rng: &mut Rng, sku: u8, night: u8) -> Value {
    let mut usual = |value: u8| if rng.u8(..8) == 0 { value + 1 } else { value };
    let (price, stock, seen, tag) = (usual(sku), usual(0), usual(0), usual(0));
    let mut fields = vec![
        ("sku", json!(sku.to_string())),
        ("price", if rng.bool() { json!(price) } else { json!(f64::from(price)) }),
        (
            "offer",
            if rng.bool() { json!({"stock": stock, "seen": seen}) } else { json!({"seen": seen, "stock": stock}) },
        ),
        ("at", json!(night)),
    ];
    fields.extend((tag > 0 || rng.bool()).then(|| ("tag", json!((tag > 0).then_some("sale")))));
    if rng.u8(..4) == 0 {
        rng.shuffle(&mut fields);
    }
    fields.into_iter().collect()
}

fn crawl(rng: &mut Rng, night: u8) -> Vec<Line> {
    let (range, missing) = (rng.choice([0, 8, 24, 24, 24, 24, 24, 30]).unwrap(), rng.choice([0, 10, 30]).unwrap());
    let mut skus: Vec<_> = (0..range).filter(|_| rng.u8(..100) >= missing).collect();
    skus.extend(skus.clone().into_iter().filter(|_| rng.u8(..5) == 0));
    rng.shuffle(&mut skus);
    let mut line = |sku| {
        let mut item = product(rng, sku, night);
        match rng.u8(..200) {
            0 => Line::WithoutId("{bad"),
            1 => Line::WithoutId(r#"{"price":1}"#),
            2..10 => {
                item["hidden"] = json!(true);
                Line::Filtered(item)
            }
            10..20 => {
                item["price"] = json!("on request");
                Line::Rejected(item)
            }
            _ => Line::Item(item),
        }
    };
    let mut lines: Vec<_> = skus.into_iter().map(&mut line).collect();
    // A slot that only rejects items stalls, which is no rule of `changes`.
    let is_sound = |slot| lines.iter().any(|line| matches!(line, Line::Item(_)) && slot_of(line, 2) == slot);
    if !(is_sound(0) && is_sound(1)) {
        lines.retain(|line| matches!(line, Line::Item(_)));
    }
    lines
}

fn slot_of(line: &Line, slots: u32) -> u32 {
    match line {
        Line::Item(item) | Line::Filtered(item) | Line::Rejected(item) => {
            Fingerprint::of(id(item).as_bytes()).slot(slots)
        }
        Line::WithoutId(_) => 0,
    }
}

fn store_input(world: &World, name: &str, lines: &[Line], slots: u32) {
    let text = |line: &&Line| match line {
        Line::Item(item) | Line::Filtered(item) | Line::Rejected(item) => format!("{item}\n"),
        Line::WithoutId(text) => format!("{text}\n"),
    };
    for slot in 0..slots {
        let own = lines.iter().filter(|line| slot_of(line, slots) == slot);
        let (bad, items): (Vec<_>, Vec<_>) = own.partition(|line| matches!(line, Line::WithoutId(_)));
        for (file, items) in items.chunks(9).enumerate() {
            // A file's first line decides how it is read.
            let lines = items.iter().chain(bad.iter().filter(|_| file == 0));
            world.bucket.put(&format!("in/{name}/{slot}_{file}"), lines.map(text).collect::<String>());
        }
    }
}

/// Runs a part until it ends. Its first attempts may be killed or freeze, and it may then be given up.
async fn run_part(world: &World, part: &SlotSpec, rng: &mut Rng, zombies: &mut Vec<Pod>) -> Option<Closing> {
    for attempt in 0..20 {
        let (moment, flakiness) = (rng.u64(..500), rng.choice([0.0, 0.0, 0.05]).unwrap());
        let faults = match rng.u8(..if attempt < 3 { 4 } else { 1 }) {
            0 | 1 => Faults::default(),
            2 => Faults { crash_at: Some(moment), flakiness, ..Faults::default() },
            _ => Faults {
                freeze_at: Some((moment, Duration::from_secs(rng.u64(1..60)))),
                flakiness,
                ..Faults::default()
            },
        };
        let client = Client::new(&world.bucket, faults);
        let mut pod = world.start_on(part.clone(), client.clone());
        match client.lost.run_until_cancelled(&mut pod.task).await.map(|ended| ended.unwrap()) {
            Some(Ok(_)) => return Some(pod.control.closing.borrow().clone()),
            Some(Err(error)) => assert!(matches!(error, Error::Interrupted(_)), "{error}"),
            None if !client.crashed.load(Relaxed) => zombies.push(pod),
            None if rng.u8(..4) == 0 && zombies.is_empty() => return None,
            None => {}
        }
    }
    panic!("the part never ends");
}

/// A night that was run, and what it is to deliver if it is ever published.
struct Ran {
    name: String,
    lines: Vec<Line>,
    settings: Settings,
    is_complete: bool,
    fails_check: bool,
    is_accepted: bool,
    /// None if it was given up.
    passed: Option<bool>,
}

async fn run_night(world: &World, night: u8, slots: Option<u32>, settings: Settings, rng: &mut Rng) -> Ran {
    let (name, lines) = (format!("night{night}"), crawl(rng, night));
    store_input(world, &name, &lines, slots.unwrap_or(1));
    let Settings { fields, ignore, emit, gone_after_runs, max_gone } = &settings;
    let changes = json!({"fields": fields, "ignore": ignore, "emit": emit, "goneAfterRuns": gone_after_runs,
        "maxGone": format!("{max_gone}%")});
    let (mut parts, fails_check, missed_pages) = (parts(night, slots, &changes), rng.u8(..8) == 0, rng.u8(..6) == 0);
    for part in &mut parts {
        part.checks = fails_check.then(|| serde_json::from_value(json!({"minItems": 1000})).unwrap());
        part.run_context.as_mut().unwrap().incomplete = missed_pages.then(|| "a spider closed early".into());
    }
    let (mut zombies, mut passed, mut is_accepted) = (Vec::new(), None, false);
    for part in &parts {
        passed = run_part(world, part, rng, &mut zombies).await.map(|closing| closing.findings.failure().is_none());
        if passed.is_none() {
            break;
        }
    }
    if passed == Some(false) && rng.u8(..3) == 0 {
        let mut closing = parts.pop().unwrap();
        (closing.run_context.as_mut().unwrap().accepted, is_accepted) = (true, true);
        passed = run_part(world, &closing, rng, &mut zombies).await.map(|closing| closing.findings.failure().is_none());
    }
    for zombie in zombies {
        let ended = zombie.end().await;
        assert!(!matches!(ended, Err(Error::Stalled(_))), "{ended:?}");
    }
    let is_complete =
        !missed_pages && !lines.is_empty() && !lines.iter().any(|line| matches!(line, Line::WithoutId(_)));
    Ran { name, lines, settings, is_complete, fails_check, is_accepted, passed }
}

/// Gives the kinds of night and of event that it met.
async fn run_nights(seed: u64) -> BTreeSet<String> {
    let (world, rng) = (World::new(seed), &mut Rng::with_seed(seed));
    let (slots, emits_all) = ([None, None, Some(2)][seed as usize % 3], !seed.is_multiple_of(4));
    let (mut nights, mut current) = (Vec::new(), settings(rng, emits_all));
    for night in 1..=8 {
        if rng.u8(..3) == 0 {
            current = settings(rng, emits_all);
        }
        nights.push(run_night(&world, night, slots, current.clone(), rng).await);
    }
    // This run finishes a night that was given up after its decision, and shows all that is remembered as gone.
    pass(4).await;
    world.bucket.put("in/night9/0_0", lines([json!({"hidden": true})]));
    let last = parts(9, slots, &json!({"goneAfterRuns": 1, "maxGone": "100%"}));
    for part in &last {
        world.drain(part).await.unwrap();
    }

    let (mut model, mut rebuilt, mut met, mut sequence) = (Model::default(), BTreeMap::new(), BTreeSet::new(), 0);
    for ran in nights {
        let (name, wanted) = (&ran.name, model.night(&ran.lines, &ran.settings, ran.is_complete));
        let may_pass = ran.is_accepted || !(ran.fails_check || wanted.too_many_gone);
        let delivery = world.feed(name);
        assert!(ran.passed.is_none_or(|passed| passed == may_pass && passed == delivery.is_some()), "{name}");
        met.extend([format!("passed {:?}", ran.passed), format!("too many gone {}", wanted.too_many_gone)]);
        let Some((manifest, feed)) = delivery else { continue };
        sequence += 1;
        assert!(may_pass, "{name}");
        assert_eq!(json!([manifest["sequence"], manifest["complete"]]), json!([sequence, ran.is_complete]), "{name}");
        let emitted = wanted.events.values().filter(|event| ran.settings.emit.iter().any(|it| event["change"] == *it));
        assert_eq!(feed, emitted.cloned().collect::<Vec<_>>(), "{name} with {:?}", ran.settings);

        let counts: Counts = serde_json::from_value(manifest["counts"].clone()).unwrap();
        let items = ran.lines.iter().filter(|line| matches!(line, Line::Item(_))).count() as u64;
        let of_kind = ALL.map(|kind| wanted.events.values().filter(|event| event["change"] == kind).count() as u64);
        assert_eq!([counts.new, counts.changed, counts.gone, counts.unchanged], of_kind, "{name}");
        assert_eq!((counts.read, counts.issued), (ran.lines.len() as u64, feed.len() as u64), "{name}");
        assert!(
            counts.add_up() && counts.duplicates == items - counts.new - counts.changed - counts.unchanged,
            "{counts:?}"
        );

        for mut event in feed {
            let change = event.as_object_mut().unwrap().shift_remove("change").unwrap();
            event.as_object_mut().unwrap().retain(|name, _| name != "previous" && name != "changedFields");
            met.insert(format!("{change}, complete {}", ran.is_complete));
            match change.as_str().unwrap() {
                "gone" => _ = rebuilt.remove(&id(&event)),
                "new" | "changed" => _ = rebuilt.insert(id(&event), event),
                _ => {}
            }
        }
        model = wanted.after;
    }
    let mut remembered = world.feed("night9").unwrap().1;
    remembered
        .iter_mut()
        .for_each(|item| assert_eq!(item.as_object_mut().unwrap().shift_remove("change").unwrap(), "gone"));
    assert_eq!(remembered, model.remembered.into_values().map(|(item, _)| item).collect::<Vec<_>>());
    assert!(!emits_all || rebuilt.values().map(plain).eq(remembered.iter().map(plain)), "the feeds do not rebuild it");
    for part in last.iter().filter(|part| part.slot.is_some() || slots.is_none()) {
        assert_eq!(world.bucket.keys(&Paths::new(part).file("")), [""; 0], "an empty catalogue has files");
    }
    met
}

#[test]
fn the_feeds_of_random_nights_match_the_model_and_rebuild_the_catalogue() {
    let seeds = std::env::var("SLUICE_CHANGES_SEEDS").map_or(48, |seeds| seeds.parse().unwrap());
    let run = |seed| std::panic::catch_unwind(|| simulate(run_nights(seed))).unwrap_or_else(|_| panic!("seed {seed}"));
    let met: BTreeSet<_> = (0..seeds).flat_map(run).collect();
    // Three endings, maxGone either way, and each event in a complete run and, but for gone, in an incomplete one.
    assert_eq!(met.len(), 3 + 2 + 7, "{met:?}");
}
