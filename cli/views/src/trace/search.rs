//! The search for an id in all that one issuer reads, writes and remembers.

use std::{fmt, sync::Arc};

use futures::TryStreamExt;
use jiff::Timestamp;
use sluice_issuer::{
    admin::{is_input, rejects_since},
    inspect::{IdFinder, Match, catalogued, remembered},
};
use sluice_model::{clean_folder, issuer::Step};
use sluice_store::{Entry, JobFilter, JobRecord, Jobs, Store};
use sluice_terminal::plural;

use super::{Event, Sighting, Trace, folders::RunFolders};
use crate::{Object, slots::Slots};

pub(super) struct Search<'a> {
    slots: &'a Slots,
    finder: IdFinder,
    id: &'a str,
    since: Timestamp,
    trace: &'a mut Trace,
}

impl<'a> Search<'a> {
    pub fn new(slots: &'a Slots, id: &'a str, since: Timestamp, trace: &'a mut Trace) -> anyhow::Result<Self> {
        let mut search = Self { slots, finder: IdFinder::new(&slots.all[0], id)?, id, since, trace };
        if slots.all[0].spec.steps.iter().any(|step| matches!(step, Step::Pipelet(_))) {
            search.gap("pipelets are not run, so an id that one makes or changes is found only where it was delivered");
        }
        Ok(search)
    }

    pub async fn jobs(&mut self, object: &Object) -> anyhow::Result<()> {
        let (slot, store) = (&self.slots.all[0], &self.slots.store);
        let Some(input) = slot.spec.input.jobs() else { return Ok(()) };
        let jobs = Jobs::new(store.clone(), &slot.namespace);
        let mut records = jobs.find(&JobFilter { since: Some(self.since), ..JobFilter::default() }, usize::MAX).await?;
        if let Some(run) = object.workflow().ok().filter(|_| input.scope_to_flow_id) {
            records.retain(|job| Some(job.owner()) == run.cron_name() || job.workflow == object.name());
        }
        let mut pruned = 0;
        for job in records.iter().rev() {
            let Some(is_read) = self.finder.reads(job) else { continue };
            let (event, reason) = if is_read { (Event::Crawled, None) } else { (Event::Held, Some(ending_of(job))) };
            for batch in 0..job.batches {
                let Some(file) = store.stat(&jobs.batch_key(&job.key, batch)).await? else {
                    pruned += 1;
                    break;
                };
                let found = self.finder.in_input(store, file, Some(job)).await;
                for Match { item, .. } in found.map_err(|error| self.gap(error)).unwrap_or_default() {
                    let sighting = self.sighting(event, job.started, &format!("job/{}", job.key));
                    self.trace.sightings.push(Sighting { reason: reason.clone(), item: Some(item), ..sighting });
                }
            }
        }
        if pruned > 0 {
            self.gap(format!("the items of {} have been pruned, and were not searched", plural(pruned, "job", "jobs")));
        }
        Ok(())
    }

    pub async fn inputs(&mut self) -> anyhow::Result<()> {
        let Some(files) = self.slots.all[0].spec.input.files() else { return Ok(()) };
        for folder in files.folder.iter().chain(&files.processed_folder) {
            for file in self.files_in(&self.slots.store, folder).await? {
                let found = self.finder.in_input(&self.slots.store, file.clone(), None).await;
                self.add_in_file(Event::Input, &file, found);
            }
        }
        Ok(())
    }

    pub async fn rejects(&mut self) -> anyhow::Result<()> {
        let quoted = serde_json::Value::from(self.id).to_string();
        let mut records = rejects_since(&self.slots.store, &self.slots.all[0], self.since).await?;
        while let Some((time, record)) = records.try_next().await? {
            // A line that is no item can only be told by its text.
            let is_named = record.stage == "read" && record.text.contains(&quoted);
            if is_named || self.finder.is_in_reject(&record).await? {
                let sighting = self.sighting(Event::Rejected, time, &record.input);
                let (line, reason, item) = (Some(record.line), Some(record.reason), Some(record.text));
                self.trace.sightings.push(Sighting { line, reason, item, ..sighting });
            }
        }
        Ok(())
    }

    pub async fn deliveries(&mut self, store: &Arc<dyn Store>, folders: &RunFolders) -> anyhow::Result<()> {
        let (root, mut without_ids) = (&folders.root, 0);
        if !folders.is_all {
            self.gap(format!("only {root} was searched for deliveries, since its runs share no output folder"));
        }
        for file in self.files_in(store, root).await?.into_iter().filter(|file| folders.hold(&file.key)) {
            let found = self.finder.in_output(store, file.clone()).await;
            without_ids += u64::from(matches!(found, Ok(None)));
            self.add_in_file(Event::Delivered, &file, found.map(Option::unwrap_or_default));
        }
        if without_ids > 0 {
            self.gap(format!("the items in {} of {root} lack their id", plural(without_ids, "file", "files")));
        }
        Ok(())
    }

    pub async fn history(&mut self) -> anyhow::Result<()> {
        for slot in &self.slots.all {
            let state = format!("state {} {}", slot.state_name, slot.slot_name());
            if let Some(entry) = catalogued(&self.slots.store, slot, self.id).await? {
                let sighting = self.sighting(Event::Remembered, entry.since, state.trim_end());
                let mut reason = format!("it was last new or changed in the run of {}", sighting.time);
                if entry.missed > 0 {
                    reason += &format!(
                        ", and {} missed it",
                        plural(entry.missed.into(), "complete run has", "complete runs have")
                    );
                }
                self.trace.sightings.push(Sighting { reason: Some(reason), item: Some(entry.item), ..sighting });
            }
            let Some(span) = remembered(&self.slots.store, slot, self.id).await? else { continue };
            let sighting = self.sighting(Event::Remembered, Timestamp::UNIX_EPOCH, state.trim_end());
            let reason = Some(format!("it is a duplicate through {}", span.until));
            self.trace.sightings.push(Sighting { time: span.since.to_string(), reason, ..sighting });
        }
        Ok(())
    }

    fn sighting(&self, event: Event, time: Timestamp, place: &str) -> Sighting {
        let (issuer, time, place) = (self.slots.title.clone(), format!("{time:.0}"), place.to_owned());
        Sighting { issuer, event, time, place, line: None, reason: None, item: None }
    }

    fn gap(&mut self, what: impl fmt::Display) {
        self.trace.gaps.push(format!("{}: {what}", self.slots.title));
    }

    /// A file that cannot be read is a gap, and the search goes on.
    fn add_in_file(&mut self, event: Event, file: &Entry, found: Result<Vec<Match>, sluice_issuer::Error>) {
        for Match { line, item } in found.map_err(|error| self.gap(error)).unwrap_or_default() {
            let sighting = self.sighting(event, file.modified, &file.key);
            self.trace.sightings.push(Sighting { line: Some(line), item: Some(item), ..sighting });
        }
    }

    /// Oldest first.
    async fn files_in(&self, store: &Arc<dyn Store>, folder: &str) -> anyhow::Result<Vec<Entry>> {
        let prefix = format!("{}/", clean_folder(folder));
        let mut files = store.list(&prefix, None, usize::MAX).await?;
        files.retain(|file| file.modified >= self.since && is_input(&file.key[prefix.len()..]));
        files.sort_by_key(|file| file.modified);
        Ok(files)
    }
}

fn ending_of(job: &JobRecord) -> String {
    let outcome = job.outcome.as_ref().map_or("lost", |outcome| outcome.as_str());
    match &job.message {
        Some(message) => format!("{outcome}: {message}"),
        None if job.succeeded() => "the job ended before input.jobs.since".to_owned(),
        None => outcome.to_owned(),
    }
}
