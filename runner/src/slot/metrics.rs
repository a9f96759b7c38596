//! A slot's status as Prometheus metrics. No label holds anything that was crawled, so their number is fixed.

use prometheus_client::{
    encoding::text::encode,
    metrics::{
        counter::{ConstCounter, Counter},
        family::Family,
        gauge::ConstGauge,
    },
    registry::Registry,
};
use sluice_model::SlotStatus;

pub(super) const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub(super) fn render(issuer: &str, status: &SlotStatus) -> String {
    let labels =
        [("issuer", issuer), ("slot", &status.slot)].map(|(name, value)| (name.into(), value.to_owned().into()));
    let mut registry = Registry::with_prefix_and_labels("sluice_issuer", labels.into_iter());
    let counts = &status.counts;

    let items = Family::<[(&str, &str); 1], Counter>::default();
    for (result, count) in [
        ("issued", counts.issued),
        ("duplicate", counts.duplicates),
        ("filtered", counts.filtered),
        ("merged", counts.merged),
        ("rejected", counts.rejected),
    ] {
        items.get_or_create(&[("result", result)]).inc_by(count);
    }
    registry.register("items", "Items by what became of them", items);

    for (name, help, count) in [
        ("read", "Records read from inputs", counts.read),
        ("created", "Further items made of a record", counts.created),
        ("inputs", "Inputs consumed", counts.inputs),
        ("rejected_inputs", "Inputs set aside whole", counts.rejected_inputs),
        ("vanished_inputs", "Inputs that went before they were read", counts.vanished_inputs),
        ("batches", "Batches written", counts.batches),
        ("seeds", "Seeds sent to a frontier", counts.seeds),
    ] {
        registry.register(name, help, ConstCounter::new(count));
    }
    let last_commit = status.last_commit.as_ref().map_or(0, |time| time.0.as_second());
    for (name, help, value) in [
        ("backlog", "Inputs found and not yet consumed", status.backlog as i64),
        ("open_items", "Items that wait in partial batches", status.open_items as i64),
        ("last_commit_timestamp_seconds", "When the slot last committed, or 0", last_commit),
        ("waiting", "1 while the slot waits for something that passes", status.waiting.is_some().into()),
        ("cut_off", "1 while a store or Redis does not answer the slot", status.outage.is_some().into()),
        ("stalled", "1 while the slot needs someone to act", status.stalled.is_some().into()),
    ] {
        registry.register(name, help, ConstGauge::new(value));
    }
    let mut text = String::new();
    // Writing to a String cannot fail.
    let _ = encode(&mut text, &registry);
    text
}
