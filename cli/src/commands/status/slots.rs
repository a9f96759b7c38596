//! An Issuer's slots, and the stats of the jobs that they consumed.

use std::collections::BTreeMap;

use sluice_crds::v1alpha1::IssuerStatus;
use sluice_model::{Counts, SlotStatus};
use sluice_terminal::{Cell, Table, age, count};
use sluice_views::{Object, Phase, issuers::slot_phase};

/// Of the stats that Scrapy keeps, those that tell how a crawl went. `-o json` has them all.
const STATS: [(&str, &str); 4] = [
    ("ITEMS", "item_scraped_count"),
    ("REQUESTS", "downloader/request_count"),
    ("RETRIES", "retry/count"),
    ("ERRORS", "log_count/ERROR"),
];

pub fn describe(issuer: &Object, status: &IssuerStatus) -> Option<String> {
    status.slots.first()?;
    let figures = ["BACKLOG", "READ", "ISSUED", "DUPLICATES", "FILTERED", "MERGED", "REJECTS", "BATCHES", "UNFLUSHED"];
    let mut table = Table::new(["SLOT"].into_iter().chain(figures).chain(["COMMITTED", "DETAIL"]));
    for slot in &status.slots {
        let last = [
            age(slot.last_commit.as_ref().map(|time| time.0)).into(),
            detail(slot_phase(issuer, &status.slots, slot), slot),
        ];
        table.row(row(&slot.slot, slot.backlog, slot.counts, slot.open_items).chain(last));
    }
    if status.slots.len() > 1 {
        table.row(row("total", status.backlog, status.counts, status.slots.iter().map(|slot| slot.open_items).sum()));
    }
    Some(job_stats(status).map_or_else(|| table.to_string(), |stats| format!("{table}\n{stats}")))
}

fn row(name: &str, backlog: u64, counts: Counts, open: u64) -> impl Iterator<Item = Cell> {
    let Counts { read, issued, duplicates, filtered, merged, rejected, rejected_inputs, batches, .. } = counts;
    let figures = [backlog, read, issued, duplicates, filtered, merged, rejected + rejected_inputs, batches, open];
    [name.into()].into_iter().chain(figures.map(|figure| count(figure).into()))
}

fn detail(phase: Phase, slot: &SlotStatus) -> Cell {
    match (phase, slot.stalled.as_ref().or(slot.waiting.as_ref())) {
        (Phase::Stalled, Some(reason)) => Cell::coloured(reason, Phase::Failed),
        (Phase::Waiting, Some(reason)) => Cell::coloured(reason, Phase::Waiting),
        (Phase::Stopped, _) => Cell::coloured("stopped", Phase::Stopped),
        _ => "".into(),
    }
}

fn job_stats(status: &IssuerStatus) -> Option<Table> {
    let mut sums = BTreeMap::<&str, [f64; STATS.len()]>::new();
    for (spider, stats) in status.slots.iter().flat_map(|slot| &slot.job_stats) {
        for (sum, (_, stat)) in sums.entry(spider).or_default().iter_mut().zip(STATS) {
            *sum += stats.get(stat).copied().unwrap_or_default();
        }
    }
    sums.first_key_value()?;
    let mut table = Table::new(["SPIDER"].into_iter().chain(STATS.map(|(heading, _)| heading)));
    for (spider, sums) in sums {
        table.row([spider.into()].into_iter().chain(sums.map(|sum| count(sum as u64).into())));
    }
    Some(table)
}
