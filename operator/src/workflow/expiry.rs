//! `ttlSecondsAfterFinished`: deletes a Workflow some time after its end.

use jiff::{SignedDuration, Timestamp};
use kube::{
    Api, ResourceExt,
    api::{DeleteParams, Preconditions},
};
use sluice_crds::v1alpha1::Workflow;

use crate::{Context, Error, error::unless_gone, notify, stored::Unparsed};

const LOOK_AGAIN: SignedDuration = SignedDuration::from_secs(2);

/// For a finished run with no pods left. Gives when to ask again.
pub(super) async fn delete_if_due(run: &Workflow, cx: &Context) -> Result<Option<Timestamp>, Error> {
    let finished = run.status.as_ref().and_then(|status| status.finished.as_ref());
    let Some((finished, seconds)) = finished.zip(run.spec.ttl_seconds_after_finished) else { return Ok(None) };
    let (now, namespace) = (Timestamp::now(), run.namespace().unwrap_or_default());
    let due = finished.0.checked_add(SignedDuration::from_secs(seconds.into())).unwrap_or(Timestamp::MAX);
    if now < due {
        return Ok(Some(due));
    }
    // Its CronWorkflow must have counted it, and its notifications must have been sent.
    let cron = run.cron_name().and_then(|name| cx.cron_workflows.stored(&namespace, name)?.decoded());
    let counted_to = |cron: &sluice_crds::v1alpha1::CronWorkflow| cron.status.as_ref()?.recent.last_end.clone();
    let is_counted = cron.as_deref().is_none_or(|cron| counted_to(cron).as_ref() >= Some(finished));
    if !is_counted || !notify::is_told(run, cron.as_deref()) {
        return Ok(Some(now + LOOK_AGAIN));
    }
    // A run that has changed since it was cached may have been retried.
    let preconditions = Some(Preconditions { uid: run.uid(), resource_version: run.resource_version() });
    let api = Api::<Unparsed<Workflow>>::namespaced(cx.client.clone(), &namespace);
    unless_gone(api.delete(&run.name_any(), &DeleteParams { preconditions, ..DeleteParams::background() }).await)?;
    Ok(None)
}
