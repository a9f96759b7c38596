//! Compares a drained slot's items with its catalogue. The batches and the next catalogue are held work like any other,
//! so they take effect with the run's decision or not at all. An attempt that is cut short is begun again.

use std::{
    ops::RangeInclusive,
    sync::{Arc, atomic::Ordering::Relaxed},
};

use futures::{StreamExt, TryStreamExt, future::OptionFuture, stream};
use sluice_model::{Counts, issuer::Changes};

use crate::{
    changes::{Compared, Found, Join, Range, RunFiles, Unpacked, fetch, ranges},
    commit::Committer,
    context::Context,
    cpu,
    dedupe::load_snapshots,
    error::Result,
    output::Router,
    sequencer::Sequencer,
    state::{Basis, Comparison, Held, Lease, Measured, Partition, SlotFiles, State, enter_slot},
    window::Window,
};

/// A commit follows this many ranges.
const RANGES_IN_A_COMMIT: usize = 32;

/// A range takes about this many times its size in memory: its items, the remembered ones, and what is made of both.
const MEMORY_TO_RANGE: u64 = 6;

fn basis(held: &Held, is_complete: bool) -> Basis {
    Basis { files: held.changes.items.len(), is_complete }
}

/// Whether a drained slot has been compared, with all that it has read.
pub(crate) fn is_compared(state: &State, is_complete: bool) -> bool {
    let is_current = |held: &Held| held.changes.comparison.as_ref()?.basis.map(|it| it == basis(held, is_complete));
    state.held.as_deref().and_then(is_current) == Some(true)
}

/// Does nothing unless the slot is still drained by this run.
pub(crate) async fn compare(cx: Arc<Context>, is_complete: bool) -> Result<()> {
    let (cx, Some(changes)) = (&cx, &cx.slot.spec.changes) else { return Ok(()) };
    let lease = Arc::new(Lease::claim(cx).await?);
    let work = async {
        enter_slot(cx, &lease).await?;
        let mut committer = Box::pin(Committer::recover(cx, &lease, &Window::of(&cx.slot)?)).await?;
        let Some(held) = committer.state().held.clone().filter(|held| held.drained) else { return Ok(()) };
        let join = Join {
            changes: changes.clone(),
            checks: cx.slot.checks.clone(),
            compared: Compared::new(changes, cx.slot.spec.output.as_ref().map_or(&[], |output| &output.stamp)),
            router: Router::new(&cx.slot.spec)?,
            time: cx.slot.run_context.as_ref().map_or_else(|| cx.now(), |run| run.time.instant()).as_second(),
            is_complete,
        };
        begin(committer.state_mut(), changes);
        Box::pin(compare_all(cx, &mut committer, &held, Arc::new(join))).await
    };
    lease.hold(Box::pin(work)).await
}

/// Takes back what an earlier comparison of the run has made. No batch comes of anything else.
fn begin(state: &mut State, changes: &Changes) {
    let Some(held) = &mut state.held else { return };
    let begun = Comparison { unseen_fields: (0..changes.fields.len()).collect(), ..Comparison::default() };
    let earlier = held.changes.comparison.replace(begun).unwrap_or_default();
    state.counts = state.counts.since(Counts { batches: held.batches.len() as u64, ..earlier.counts });
    (held.batches, held.measured, state.open, state.catalogue) = Default::default();
}

async fn compare_all(cx: &Arc<Context>, committer: &mut Committer, held: &Held, join: Arc<Join>) -> Result<()> {
    let mut run = RunFiles::fetch(committer.files(), held.changes.items.clone()).await?;
    let planned = plan(&held.before.catalogue, run.bytes, cx.sizes.range);
    let no_ids = load_snapshots(cx, Window::Process, Vec::new()).await?;
    let mut sequencer = Sequencer::new(cx, committer.state(), no_ids, None);
    let read = committer.state().counts.since(committer.state().counts_at_start());
    let at_once = (cx.slot.spec.max_memory / (cx.sizes.range * MEMORY_TO_RANGE)).clamp(1, cpu::threads() as u64 + 1);

    let mut groups = planned.chunks(RANGES_IN_A_COMMIT).peekable();
    while let Some(group) = groups.next() {
        let (mut partitions, mut measured, mut known, mut unseen) = (Vec::new(), Measured::default(), 0, Vec::new());
        let start = |Planned { partition, keys, splits }| {
            let range = Range { frames: run.take(&keys), keys, splits };
            compare_range(committer.files(), Arc::clone(&join), partition, range)
        };
        let mut compared = stream::iter(group.to_vec()).map(start).buffered(at_once as usize).boxed();
        while let Some((found, partition)) = compared.try_next().await? {
            cx.control.blocks.fetch_add(1, Relaxed);
            sequencer.accept_compared(&found.rows, &found.rejects, found.counts)?;
            measured.add(found.figures.items, found.figures.coverage);
            known += found.known;
            unseen.push(found.unseen_fields);
            partitions.push(partition);
        }
        drop(compared);

        let state = committer.state_mut();
        state.catalogue.extend(partitions);
        let held = state.held.as_mut().expect("only a release takes the held work");
        held.measured.add(measured.items, measured.coverage);
        let is_last = groups.peek().is_none();
        if is_last {
            sequencer.end(!held.batches.is_empty());
        }
        let (mut gathered, basis) = (sequencer.cut(), is_last.then(|| basis(held, join.is_complete)));
        if is_last {
            gathered.counts.duplicates = (read.passed() - read.filtered).saturating_sub(held.measured.items);
        }
        let comparison = held.changes.comparison.get_or_insert_default();
        comparison.unseen_fields.retain(|index| unseen.iter().all(|unseen| unseen.contains(index)));
        (comparison.basis, comparison.known) = (basis, comparison.known + known);
        comparison.counts += gathered.counts;
        Box::pin(committer.commit(gathered)).await?;
    }
    Ok(())
}

#[derive(Clone)]
struct Planned {
    partition: Partition,
    keys: RangeInclusive<u64>,
    splits: bool,
}

/// A range for each partition, or several where it or the run's share of it has grown past `range_bytes`. Fingerprints
/// are spread evenly, so that share is known without a look at the items.
fn plan(catalogue: &[Partition], run_bytes: u64, range_bytes: u64) -> Vec<Planned> {
    let split = |(partition, keys): (Partition, RangeInclusive<u64>)| {
        let (from, width) = (u128::from(*keys.start()), u128::from(keys.end() - keys.start()) + 1);
        let stored: u64 = partition.files().map(|file| file.bytes).sum();
        let bytes = stored.max(((u128::from(run_bytes) * width) >> 64) as u64);
        // Halves leave room to grow, so that the next run need not split them again.
        let count = if bytes > range_bytes { u128::from(bytes.div_ceil(range_bytes / 2)).min(width) } else { 1 };
        (0..count).map(move |share| Planned {
            partition: partition.clone(),
            keys: (from + width * share / count) as u64..=(from + width * (share + 1) / count - 1) as u64,
            splits: count > 1,
        })
    };
    ranges(catalogue).into_iter().flat_map(split).collect()
}

async fn compare_range(files: &SlotFiles, join: Arc<Join>, old: Partition, range: Range) -> Result<(Found, Partition)> {
    let [base, updates] =
        [&old.base, &old.updates].map(|file| OptionFuture::from(file.as_ref().map(|it| fetch(files, it))));
    let (base, updates) = tokio::join!(biased; base, updates);
    let (base, updates, from) = (base.transpose()?, updates.transpose()?, *range.keys.start());
    let bytes = old.files().map(|file| file.bytes).chain(range.frames.iter().map(|it| it.bytes.into())).sum::<u64>();
    let (found, rewrite) = cpu::spawn(bytes as usize, move || join.run(&range, &Unpacked::new(base, updates)?)).await?;
    let (partition, file) = rewrite.apply(Partition { from, ..old }, || files.new_name("catalogue"));
    if let Some((name, data)) = file {
        files.put(&name, data).await?;
    }
    Ok((found, partition))
}
