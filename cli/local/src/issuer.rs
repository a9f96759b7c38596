//! Drives one Issuer: a task in this process for each of its slots.

use std::{pin::pin, time::Duration};

use futures::{FutureExt, future::join_all};
use jiff::Timestamp;
use kube::ResourceExt;
use sluice_crds::v1alpha1::{Issuer, IssuerActivity, IssuerStatus};
use sluice_issuer::{Control, Patience};
use sluice_model::{Counts, SlotStatus, messages::SlotSpec};
use sluice_runner::{GiveUp, Supervisor};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use crate::{
    LocalRun, environment,
    plan::PlannedIssuer,
    progress::{IssuerState, ObjectState},
    saved::SavedObject,
};

/// How often the status of a running issuer is saved and shown. Nothing else waits for it.
const REPORT_EVERY: Duration = Duration::from_millis(500);
/// For how long a slot that keeps being interrupted is started again, in a run that is meant to end.
const PATIENCE: Duration = Duration::from_secs(3);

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
    let (give_up, patience) = match run.options.watch {
        true => (GiveUp::OnStall, Patience::Endless),
        false => (GiveUp::OnStallOrAfter(PATIENCE), Patience::Brief),
    };
    let stored = join_all(planned.slots.iter().map(stored_status)).await;
    let start = |(slot, stored): (&SlotSpec, &SlotStatus)| {
        let mut slot = slot.clone();
        // An input that is empty only because the stage before it has yet to write is not drained.
        slot.spec.close_on_no_inputs = false;
        let control =
            Control { stop: run.signals.stop.child_token(), drain: drain.clone(), patience, ..Control::default() };
        control.status.send_replace(stored.clone());
        let supervisor = Supervisor::new(slot, control, give_up);
        let running = supervisor.clone();
        // A failure is left in the slot's status.
        (AbortOnDropHandle::new(tokio::spawn(async move { running.run().await })), supervisor)
    };
    let (tasks, slots): (Vec<_>, Vec<_>) =
        planned.slots.iter().zip(&stored).filter(|_| !object.spec.suspend).map(start).unzip();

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
                if update(&mut object, &mut view, &slots, &stored, IssuerActivity::Steady) {
                    let _ = record.save(&object).await;
                }
                run.progress.show(ObjectState::Issuer(view.clone()));
                if run.options.watch && view.status.slots.iter().any(|slot| slot.stalled.is_some()) {
                    run.signals.stop.cancel();
                }
            }
        }
    }

    view.is_cut_short = slots.iter().any(|slot| !slot.status().drained);
    let stopped = IssuerActivity::Changing("its local run was stopped; run it again to go on".into());
    let activity = if view.is_cut_short { stopped } else { IssuerActivity::Steady };
    update(&mut object, &mut view, &slots, &stored, activity);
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

/// A slot that runs reports a store that cannot be read.
async fn stored_status(slot: &SlotSpec) -> SlotStatus {
    let read =
        async { sluice_issuer::stored_status(&*sluice_store::open(&slot.storage, "").await.ok()?, slot).await.ok() };
    read.await.unwrap_or_else(|| SlotStatus { slot: slot.slot_name().to_owned(), ..SlotStatus::default() })
}

/// Says whether the status changed. A suspended issuer has no `slots`, and shows what is `stored`.
fn update(
    object: &mut Issuer,
    view: &mut IssuerState,
    slots: &[Supervisor],
    stored: &[SlotStatus],
    activity: IssuerActivity,
) -> bool {
    view.counts = Counts::default();
    slots.iter().for_each(|slot| view.counts += slot.counts().unwrap_or_default());
    let statuses = if slots.is_empty() { stored.to_vec() } else { slots.iter().map(Supervisor::status).collect() };
    view.status = IssuerStatus::of(object, statuses, activity, Timestamp::now());
    object.status.replace(view.status.clone()).as_ref() != Some(&view.status)
}
