//! State that an earlier release stored. The fixture is never written again: a later format gets one of its own.

use std::process::Command;

use crate::harness::Sandbox;

/// The fixture is of a slot that was killed after a commit and before its publish. It had read the jobs with the ids
/// `a` to `e`: one batch is staged, `d` and `e` are in an open batch, and a third job with `a` and `f` is unread.
#[test]
fn state_of_format_1_opens_whole() {
    let sandbox = Sandbox::new();
    let fixture = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/state-1/.");
    sluice_testbed::run(Command::new("cp").arg("-R").arg(fixture).arg(sandbox.path("")));
    std::fs::rename(sandbox.path("storage"), sandbox.path("sluice-data")).unwrap();
    sandbox.sluice(&["run", "issuer.yaml"]).exits(0);
    let mut ids: Vec<_> = sandbox.stored_items("out").iter().map(|item| item["id"].clone()).collect();
    ids.sort_by_key(ToString::to_string);
    assert_eq!(ids, ["a", "b", "c", "d", "e", "f"]);
    let counts = &sandbox.saved("issuers/shop")["status"]["counts"];
    assert_eq!([&counts["read"], &counts["duplicates"], &counts["inputs"], &counts["batches"]], [7, 1, 3, 2]);
}
