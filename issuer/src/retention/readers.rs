//! The issuers that keep jobs from being pruned. Each registers in its own head, as it claims its slot.

use futures::{StreamExt, TryStreamExt, stream};
use sluice_store::{JobRecord, Store, records_folder};

use crate::{
    error::Result,
    state::{Head, JobSelection, JobsCursor, decode},
};

const HEADS_AT_ONCE: usize = 16;

/// An issuer that is not scoped to a flow.
pub(super) struct Reader {
    pub state_name: String,
    /// None for one that may read any job.
    selection: Option<JobSelection>,
    cursor: JobsCursor,
}

impl Reader {
    pub fn has_yet_to_read(&self, number: u64, job: &JobRecord) -> bool {
        self.selection.as_ref().is_none_or(|selection| selection.selects(job))
            && !self.cursor.is_done(number)
            && !self.cursor.was_consumed_earlier(number, job)
    }

    fn of(state_name: String, head: Head) -> Option<Self> {
        let filter = match &head.owner.registration {
            Some(registration) => registration.keeps_jobs.clone()?,
            // The first release did not register, and stored its filter only with its first commit.
            None if head.state.last_commit.is_none() => String::new(),
            None => {
                let selection = JobSelection::parse(&head.state.jobs.filter)?;
                let is_scoped = selection.scope_to_flow_id && head.state.task.is_some();
                (!is_scoped).then(|| head.state.jobs.filter.clone())?
            }
        };
        let mut cursor = head.lasting_jobs_cursor();
        cursor.select(&filter);
        Some(Self { state_name, selection: JobSelection::parse(&filter), cursor })
    }
}

pub(super) async fn all(store: &dyn Store, namespace: &str) -> Result<Vec<Reader>> {
    let folder = format!("{}/issuers/", records_folder(namespace));
    let entries = store.list(&folder, None, usize::MAX).await?;
    // An issuer that reads jobs has no input slots.
    let heads = entries
        .into_iter()
        .filter_map(|entry| Some((entry.key[folder.len()..].strip_suffix("/all/head.json")?.to_owned(), entry.key)));
    let load = |(state_name, key): (String, String)| async move {
        let Some((data, _)) = store.get(&key).await? else { return Ok::<_, crate::Error>(None) };
        Ok(Reader::of(state_name, decode(&data, &store.url(&key))?))
    };
    let readers: Vec<_> =
        stream::iter(heads.collect::<Vec<_>>()).map(load).buffered(HEADS_AT_ONCE).try_collect().await?;
    Ok(readers.into_iter().flatten().collect())
}

impl Head {
    /// The place that the issuer would be at if the commit that it has yet to publish were taken back.
    fn lasting_jobs_cursor(self) -> JobsCursor {
        let before = self.phase.publishing().and_then(|publishing| publishing.before.as_deref());
        before.unwrap_or(&self.state).lasting().jobs.clone()
    }
}
