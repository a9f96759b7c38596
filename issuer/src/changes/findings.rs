//! What the closing part makes of all the slots together: whether the run is complete, and whether too much has gone.

use sluice_model::{
    Counts, RunContext,
    checks::{Findings, Verdict},
    messages::SlotSpec,
};

use crate::state::{RunChanges, State};

fn runs(states: &[State]) -> impl Iterator<Item = &RunChanges> {
    states.iter().filter_map(|state| state.held.as_ref()).map(|held| &held.changes)
}

/// Why the run may have missed items. `states` are those of all its slots, drained.
pub(crate) fn why_incomplete(slot: &SlotSpec, states: &[State]) -> Option<String> {
    let mut counts = Counts::default();
    states.iter().for_each(|state| counts += state.counts.since(state.counts_at_start()));
    let without_id = match slot.spec.changes {
        Some(_) => runs(states).map(|run| run.rejects_without_id).sum(),
        None => counts.rejected,
    };
    let unread = counts.rejected_inputs + counts.vanished_inputs;
    slot.run_context.as_ref().and_then(|run| run.incomplete.clone()).or(match (unread, without_id) {
        (0, 0) => (counts.inputs == 0).then(|| "the task had no input".into()),
        (0, _) => Some(format!("the id of {without_id} of its rejects could not be taken")),
        _ => Some(format!("{unread} of its inputs could not be read to their end")),
    })
}

/// Adds `maxGone` and the warnings. Every slot has been compared, and `totals` are their counts.
pub(crate) fn judge(slot: &SlotSpec, run: &RunContext, states: &[State], totals: &Counts, findings: &mut Findings) {
    let Some(changes) = &slot.spec.changes else { return };
    let comparisons = || runs(states).filter_map(|run| run.comparison.as_ref());
    let (gone, known, most) = (totals.gone, comparisons().map(|found| found.known).sum(), changes.max_gone);
    let verdict = match most.compare(gone, known).is_le() {
        true => Verdict::Passed,
        false => slot.checks.clone().unwrap_or_default().on_failure("maxGone", run),
    };
    let share = most.show_beside(gone, known);
    findings.add("maxGone", verdict, format!("{gone} of {known} known ids are gone ({share}), and maxGone is {most}"));

    let incomplete = why_incomplete(slot, states);
    findings
        .warnings
        .extend(incomplete.map(|why| format!("the run is incomplete, so nothing is declared gone: {why}")));
    for (index, field) in changes.fields.iter().enumerate().filter(|_| findings.measured > Some(0)).collect::<Vec<_>>()
    {
        if comparisons().all(|found| found.unseen_fields.contains(&index)) {
            findings.warnings.push(format!("changes.fields has {field:?}, which no item had"));
        }
    }
}
