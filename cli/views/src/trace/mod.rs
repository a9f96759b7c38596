//! Where one id was crawled, rejected and delivered, and whether it is remembered: a search of what storage holds.

mod folders;
mod search;

use std::{collections::HashSet, fmt, sync::Arc};

use anyhow::bail;
use jiff::Timestamp;
use serde::Serialize;
use sluice_model::neighbours::Footprint;
use sluice_terminal::Usage;

use self::{folders::RunFolders, search::Search};
use crate::{Kind, Location, Object, slots::Slots};

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Trace {
    /// By issuer, and for each in the order of [`Event`], oldest first.
    pub sightings: Vec<Sighting>,
    /// What could not be searched.
    pub gaps: Vec<String>,
    /// The `itemId` expressions that were searched by.
    pub item_ids: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct Sighting {
    pub issuer: String,
    pub event: Event,
    /// For what is remembered, the UTC day since when.
    pub time: String,
    /// A job, a file or a state.
    #[serde(rename = "where")]
    pub place: String,
    pub line: Option<u64>,
    /// Why it was rejected or held back, or how long it is remembered.
    pub reason: Option<String>,
    pub item: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Event {
    Crawled,
    /// It was crawled by a job whose items the issuer passes over.
    Held,
    /// It is in an input file that is still there.
    Input,
    Rejected,
    Delivered,
    Remembered,
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

impl Trace {
    /// Searches a Workflow's issuer tasks, or an Issuer and those that it reads from by name.
    pub async fn of(location: &Location, object: &Arc<Object>, id: &str, since: Timestamp) -> anyhow::Result<Self> {
        let (mut trace, stages) = (Self::default(), stages(location, object).await?);
        let footprints: Vec<_> = stages.iter().map(|slots| Footprint::of_issuer(&slots.all[0])).collect();
        for (slots, footprint) in stages.iter().zip(&footprints) {
            let slot = &slots.all[0];
            if !trace.item_ids.contains(&slot.spec.item_id) {
                trace.item_ids.push(slot.spec.item_id.clone());
            }
            let mut search = Search::new(slots, id, since, &mut trace)?;
            search.jobs(object).await?;
            search.inputs().await?;
            search.rejects().await?;
            // The batches of any other stage are the next one's input, and no delivery.
            let is_last = !footprints.iter().any(|other| footprint.feeds(other));
            if let Some(output) = slot.spec.output.as_ref().filter(|_| is_last) {
                let folders = RunFolders::new(&output.folder, folder_template(object, &slot.name));
                search.deliveries(&slots.output_store(location).await?, &folders).await?;
            }
            search.history().await?;
        }
        Ok(trace)
    }
}

async fn stages(location: &Location, object: &Arc<Object>) -> anyhow::Result<Vec<Slots>> {
    let mut stages = Vec::new();
    if object.kind != Kind::Issuer {
        for task in object.workflow()?.spec.tasks.iter().filter(|task| task.issuer.is_some()) {
            stages.push(Slots::of(location, object, Some(&task.name)).await?);
        }
        if stages.is_empty() {
            bail!(Usage(format!("{object} has no issuer task, so its items have no ids; name an Issuer as sis/NAME")));
        }
        return Ok(stages);
    }
    let (mut met, mut next) = (HashSet::new(), Some(object.clone()));
    while let Some(issuer) = next.take().filter(|issuer| met.insert(issuer.name().to_owned())) {
        if let Some(name) = issuer.issuer().and_then(|issuer| issuer.spec.upstream()) {
            next = location.get(Kind::Issuer, object.namespace(), name).await?;
        }
        stages.insert(0, Slots::of(location, &issuer, None).await?);
    }
    Ok(stages)
}

/// An issuer task's output folder as it is written.
fn folder_template<'a>(object: &'a Object, task: &str) -> Option<&'a str> {
    let task = object.workflow().ok()?.spec.tasks.iter().find(|other| other.name == task)?;
    Some(&task.issuer.as_ref()?.output.as_ref()?.folder)
}
