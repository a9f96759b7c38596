//! Publishes what a run or a slot has left unfinished, as its own, before another takes its place.

use std::sync::Arc;

use sluice_model::{issuer::InputKind, messages::SlotSpec};

use crate::{
    Error,
    commit::{Committer, Gathered},
    context::Context,
    error::Result,
    output::{Batches, Spool},
    state::{Destination, Lease, enter_slot},
    window::Window,
};

/// Finishes the last commit of another run, and flushes its partial batches, under that run's folders and names.
pub(crate) async fn finish_earlier_run(cx: &Arc<Context>, lease: &Arc<Lease>) -> Result<()> {
    enter_slot(cx, lease).await?;
    let head = lease.head().await;
    let earlier = match &head.state.task {
        _ if head.state.open.is_empty() && head.phase.is_acknowledged() => return Ok(()),
        Some(task) if task.is_run_of(&cx.slot) => return Ok(()),
        Some(task) => task.restore(&cx.slot),
        None if cx.slot.flow_id.is_none() => return Ok(()),
        None => SlotSpec { flow_id: None, run_context: None, ..cx.slot.clone() },
    };
    if earlier.owner() != cx.slot.owner() && head.state.task.is_some_and(|task| !task.has_output_storage_of(&cx.slot)) {
        return Err(Error::Stalled(format!(
            "stateName: {} has left batches for another output.storage in the state {:?}; run it again, or choose \
             another stateName",
            earlier.owner(),
            cx.slot.state_name
        )));
    }
    let corrected = with_corrections(earlier.clone(), &cx.slot);
    match finish_slot(&cx.with(earlier.clone(), cx.control.clone()), lease, true).await {
        // What failed that run may be what the spec has had corrected since.
        Err(Error::Stalled(_)) if corrected != earlier => {
            finish_slot(&cx.with(corrected, cx.control.clone()), lease, true).await
        }
        finished => finished,
    }
}

fn with_corrections(mut earlier: SlotSpec, present: &SlotSpec) -> SlotSpec {
    if let Some((output, present)) = earlier.spec.output.as_mut().zip(present.spec.output.as_ref()) {
        output.file_name.clone_from(&present.file_name);
    }
    if let (InputKind::Files(files), Some(present)) = (&mut earlier.spec.input.kind, present.spec.input.files()) {
        files.processed_folder.clone_from(&present.processed_folder);
    }
    earlier
}

/// Finishes the slot's last commit, and with `flushes` publishes its partial batches too. It reads no input.
pub(crate) async fn finish_slot(cx: &Arc<Context>, lease: &Arc<Lease>, flushes: bool) -> Result<()> {
    let finish = Box::pin(async {
        let mut committer = Committer::recover(cx, lease, &Window::of(&cx.slot)?).await?;
        if !flushes || committer.state().open.is_empty() {
            return Ok(());
        }
        let mut batches = Batches::new(cx, &Spool::new(0, cx.scratch.clone()), Destination::Output, u64::MAX);
        batches.restore(committer.state(), cx.slot.spec.output.as_ref());
        batches.flush(|_, _, _| true);
        committer.commit(Gathered { cuts: batches.cut(), ..Gathered::default() }).await
    });
    let finished = finish.await;
    if !matches!(finished, Err(Error::Interrupted(_))) {
        // The next committer numbers its files from the start.
        lease.update(|head| head.epoch += 1).await?;
    }
    finished
}
