//! Drives one Issuer: a task in this process for each of its slots.

use std::{pin::pin, time::Duration};

use futures::{FutureExt, future::join_all};
use jiff::Timestamp;
use kube::ResourceExt;
use sluice_crds::v1alpha1::{Issuer, IssuerActivity, IssuerStatus};
use sluice_issuer::{Control, Error};
use sluice_model::{Counts, SlotStatus, messages::SlotSpec};
use tokio::sync::watch;
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use crate::{
    LocalRun, environment,
    plan::PlannedIssuer,
    progress::{IssuerState, ObjectState},
    saved::SavedObject,
};

/// How often the status of a running issuer is saved and shown. Nothing else waits for it.
const REPORT_EVERY: Duration = Duration::from_millis(500);
/// The waits before a slot that was interrupted runs again.
const RETRY_AFTER: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(3)];

/// A slot's status, and what it has committed in this run.
#[derive(Clone, Default)]
struct Progress {
    status: SlotStatus,
    counts: Counts,
}

/// The issuer is drained once all of `upstream` have ended.
pub async fn drive(
    planned: &PlannedIssuer,
    upstream: Vec<CancellationToken>,
    record: &SavedObject,
    run: &LocalRun,
) -> ObjectState {
    let mut object = planned.object.clone();
    let title = format!("sis/{}", object.name_any());
    run.progress.warn_of_unset(&title, &environment::unset(&object.spec.env));

    let (drain, drains) = (CancellationToken::new(), !run.options.watch || object.spec.close_on_no_inputs);
    let mut fed = pin!(join_all(upstream.iter().map(CancellationToken::cancelled)).fuse());
    if drains && upstream.iter().all(CancellationToken::is_cancelled) {
        drain.cancel();
    }
    let start = |slot: &SlotSpec| {
        let mut slot = slot.clone();
        // An input that is empty only because the stage before it has yet to write is not drained.
        slot.spec.close_on_no_inputs = false;
        let (progress, seen) = watch::channel(Progress::default());
        let control = Control { stop: run.signals.stop.child_token(), drain: drain.clone(), ..Control::default() };
        (AbortOnDropHandle::new(tokio::spawn(serve(slot, control, progress))), seen)
    };
    let (tasks, progress): (Vec<_>, Vec<_>) = planned.slots.iter().filter(|_| !object.spec.suspend).map(start).unzip();

    let mut served = pin!(join_all(tasks));
    let mut reports = tokio::time::interval_at(tokio::time::Instant::now() + REPORT_EVERY, REPORT_EVERY);
    let mut view = Box::new(IssuerState { title, ..IssuerState::default() });
    loop {
        tokio::select! {
            results = &mut served => {
                view.error = results.into_iter().find_map(Result::err).map(|error| error.to_string());
                break;
            }
            () = run.signals.kill.cancelled() => break,
            _ = &mut fed, if drains => drain.cancel(),
            _ = reports.tick() => {
                // The status that is saved at the end reports a store that cannot be written.
                if update(&mut object, &mut view, &progress, IssuerActivity::Steady) {
                    let _ = record.save(&object).await;
                }
                run.progress.show(ObjectState::Issuer(view.clone()));
                if run.options.watch && view.status.slots.iter().any(|slot| slot.stalled.is_some()) {
                    run.signals.stop.cancel();
                }
            }
        }
    }

    view.is_cut_short = progress.iter().any(|slot| !slot.borrow().status.drained);
    let stopped = IssuerActivity::Changing("its local run was stopped; run it again to go on".into());
    let activity = if view.is_cut_short { stopped } else { IssuerActivity::Steady };
    update(&mut object, &mut view, &progress, activity);
    // Ctrl-C is the one way in which a watch ends well.
    view.is_cut_short &= drains || run.signals.kill.is_cancelled();
    view.has_ended = true;
    if let Err(error) = record.save(&object).await {
        view.error.get_or_insert(format!("{error:#}"));
    }
    let view = ObjectState::Issuer(view);
    if run.options.watch && view.failure().is_some() {
        run.signals.stop.cancel();
    }
    run.progress.show(view.clone());
    view
}

/// Says whether the status changed.
fn update(
    object: &mut Issuer,
    view: &mut IssuerState,
    slots: &[watch::Receiver<Progress>],
    activity: IssuerActivity,
) -> bool {
    let slots: Vec<_> = slots.iter().map(|slot| slot.borrow().clone()).collect();
    view.counts = Counts::default();
    slots.iter().for_each(|slot| view.counts += slot.counts);
    let statuses = slots.into_iter().map(|slot| slot.status).collect();
    view.status = IssuerStatus::of(object, statuses, activity, Timestamp::now());
    object.status.replace(view.status.clone()).as_ref() != Some(&view.status)
}

/// Runs a slot to its end, and again after an interruption. A failure is left in `stalled`.
async fn serve(slot: SlotSpec, control: Control, progress: watch::Sender<Progress>) {
    let (mut statuses, mut waits) = (control.status.subscribe(), RETRY_AFTER.into_iter());
    let (started, mut at_start) = (Timestamp::now(), Counts::default());
    let mut follow = |status: SlotStatus| {
        // A slot's counts are totals, and show earlier runs' once it has loaded its state.
        if status.last_commit.as_ref().is_none_or(|time| time.0 < started) {
            at_start = status.counts;
        }
        let counts = status.counts.since(at_start);
        progress.send_replace(Progress { counts, status: SlotStatus { slot: slot.slot_name().to_owned(), ..status } });
    };
    let ending = loop {
        let mut running = pin!(sluice_issuer::run(slot.clone(), control.clone()));
        let ending = loop {
            tokio::select! {
                biased;
                Ok(()) = statuses.changed() => follow(statuses.borrow_and_update().clone()),
                ending = &mut running => break ending,
            }
        };
        let last = statuses.borrow_and_update().clone();
        match (ending, waits.next()) {
            (Err(Error::Interrupted(cause)), Some(wait)) if !control.stop.is_cancelled() => {
                follow(SlotStatus { waiting: Some(format!("trying again after: {cause}")), ..last });
                control.stop.run_until_cancelled(tokio::time::sleep(wait)).await;
            }
            (ending, _) => {
                let (drained, stalled) = match &ending {
                    Ok(ending) => (ending.drained, None),
                    Err(error) => (false, Some(error.to_string())),
                };
                follow(SlotStatus { waiting: None, drained, stalled, ..last });
                break ending;
            }
        }
    };
    // The slot's own count is exact, but covers only its last try.
    if let Some(ending) = ending.ok().filter(|_| waits.len() + 1 == RETRY_AFTER.len()) {
        progress.send_modify(|progress| progress.counts = ending.counts);
    }
}
