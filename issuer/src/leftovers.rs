//! Publishes what a run or a slot has left unfinished, as its own, before another takes its place.

use std::sync::Arc;

use sluice_model::{issuer::InputKind, messages::SlotSpec};

use crate::{
    Error,
    commit::{Committer, Gathered},
    context::Context,
    error::Result,
    output::{Batches, Spool},
    state::{Decision, Destination, Head, Lease, Paths, decode, enter_slot},
    window::Window,
};

/// Finishes the last commit of another run, and flushes its partial batches, under that run's folders and names.
pub(crate) async fn finish_earlier_run(cx: &Arc<Context>, lease: &Arc<Lease>) -> Result<()> {
    enter_slot(cx, lease).await?;
    follow_answer(cx, lease).await?;
    let head = lease.head().await;
    let earlier = match &head.state.task {
        _ if head.state.open.is_empty() && head.phase.is_acknowledged() => return Ok(()),
        Some(task) if task.is_run_of(&cx.slot) => return Ok(()),
        Some(task) => task.restore(&cx.slot),
        None if cx.slot.flow_id.is_none() => return Ok(()),
        None => SlotSpec { flow_id: None, run_context: None, ..cx.slot.clone() },
    };
    if head.state.task.is_some_and(|task| !task.has_output_storage_of(&cx.slot)) {
        if earlier.owner() == cx.slot.owner() {
            let cause = "they are for another output.storage; put that back for one run";
            // Only that storage can tell which of a commit's batches have appeared.
            return Err(match head.phase.publishing() {
                Some(_) => Error::Stalled(format!("output: an earlier run was publishing batches, and {cause}")),
                None => ask(cx, lease, cause).await?,
            });
        }
        return Err(Error::Stalled(format!(
            "stateName: {} has left batches for another output.storage in the state {:?}; run it again, or choose \
             another stateName",
            earlier.owner(),
            cx.slot.state_name
        )));
    }
    let corrected = with_corrections(earlier.clone(), &cx.slot);
    let finished = match finish_slot(&cx.with(earlier.clone(), cx.control.clone()), lease, true).await {
        // What failed that run may be what the spec has had corrected since.
        Err(Error::Stalled(_)) if corrected != earlier => {
            finish_slot(&cx.with(corrected, cx.control.clone()), lease, true).await
        }
        finished => finished,
    };
    let folder = |slot: &SlotSpec| slot.spec.output.as_ref().map(|output| output.folder.clone());
    let may_move = earlier.owner() == cx.slot.owner() && folder(&earlier) != folder(&cx.slot);
    match finished {
        Err(Error::Stalled(cause)) if may_move && lease.head().await.phase.is_acknowledged() => {
            Err(ask(cx, lease, &cause).await?)
        }
        finished => finished,
    }
}

/// The stall over batches that cannot go where their run meant them to. Only the user knows whether this run's output
/// is a correction of that one's, or another customer's.
async fn ask(cx: &Context, lease: &Lease, cause: &str) -> Result<Error> {
    lease
        .update(|head| head.state.task.iter_mut().for_each(|task| task.question = Some(task.question_of(&cx.slot))))
        .await?;
    let left = lease.head().await.state.task.map(|task| task.leftovers_name()).unwrap_or_default();
    let name = &cx.slot.name;
    Ok(Error::Stalled(format!(
        "output: {left} cannot be published: {cause}. Or `sluice publish {name} --again` sends those batches to this \
         run's output, and `--skip` drops them"
    )))
}

async fn follow_answer(cx: &Context, lease: &Lease) -> Result<()> {
    let Some(mut task) = lease.head().await.state.task.filter(|task| task.question.is_some()) else { return Ok(()) };
    let (key, name) = (Paths::new(&cx.slot).decision(), task.leftovers_name());
    let stored = cx.retry(|| cx.store.get(&key)).await?;
    let decision = stored.map(|(data, _)| decode::<Decision>(&data, &cx.store.url(&key))).transpose()?;
    let again = decision
        .filter(|decision| decision.commit == task.question_of(&cx.slot))
        .and_then(|decision| decision.sends_again(&name));
    task.question = None;
    if again.is_some() {
        task.redirect(&cx.slot);
    }
    let follow = |head: &mut Head| {
        head.state.task = Some(task.clone());
        if again == Some(false) {
            head.state.open.clear();
        }
    };
    lease.update(follow).await?;
    if again.is_some() {
        cx.retry(|| cx.store.delete(&key, None)).await?;
    }
    Ok(())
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
