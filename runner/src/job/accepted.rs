//! The attempt that `sluice accept` makes: it runs no program, and succeeds with the items of one that failed a check.

use sluice_model::messages::{JobSpec, Report};
use sluice_store::{BeforeChecks, JobRecord, JobWriter, Jobs, Store};

use super::{
    checks::Judged,
    ending::failure,
    recorder::{close_record, explain, new_record, patiently},
};
use crate::{Error, stop::Stop};

/// The items are copied, so that this job is read and pruned like any other.
pub(super) async fn attempt(spec: &JobSpec, key: &str, stop: &Stop) -> Result<Report, Error> {
    let store = sluice_store::open(&spec.storage, "").await.map_err(explain)?;
    let jobs = Jobs::new(store.clone(), &spec.namespace);
    let accept = async {
        let held = patiently(async || jobs.get(key).await).await?.filter(|held| held.pruned.is_none());
        let held = held.ok_or_else(|| gone(key))?;
        let Some(BeforeChecks { outcome, outputs, incomplete }) = held.before_checks.clone() else {
            return Err(Error(format!(
                "job {key} failed no check of Sluice's, so there is nothing to accept; retry it"
            )));
        };
        let JobRecord { spider, canonical_name, classes, args, mut findings, .. } = held.clone();
        let record = JobRecord { spider, canonical_name, classes, args, checked: true, ..new_record(spec) };
        let writer = patiently(async || jobs.start(record.clone()).await).await?;
        let judged = match copy_items(&held, &writer, &jobs, &*store).await {
            Ok(()) => {
                findings.accept();
                Judged::new(Report { outputs, incomplete, items: held.items, ..Report::new(outcome, None) }, findings)
            }
            Err(error) => Judged::new(failure(error.0), Default::default()),
        };
        close_record(&writer, spec, &judged, held.stats).await.map(|()| judged.report)
    };
    stop.asked.run_until_cancelled(accept).await.unwrap_or_else(|| Err(Error("the job was stopped".into())))
}

async fn copy_items(held: &JobRecord, writer: &JobWriter, jobs: &Jobs, store: &dyn Store) -> Result<(), Error> {
    for batch in 0..held.batches {
        let key = jobs.batch_key(&held.key, batch);
        let (gzip, _) = patiently(async || store.get(&key).await).await?.ok_or_else(|| gone(&held.key))?;
        patiently(async || writer.add_batch(gzip.clone(), 0).await).await?;
        patiently(async || writer.heartbeat(held.stats.clone()).await).await?;
    }
    writer.amend(|record| record.items = held.items).await;
    Ok(())
}

fn gone(key: &str) -> Error {
    Error(format!("the items of job {key} have been deleted, so they cannot be accepted; retry it"))
}
