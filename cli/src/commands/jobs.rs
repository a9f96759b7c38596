//! `sluice jobs`: the records that jobs keep in storage.

use std::{
    io::{self, Write},
    sync::Arc,
};

use anyhow::bail;
use jiff::{Timestamp, tz::TimeZone};
use sluice_model::{Duration, Outcome, RunTime};
use sluice_store::{JobFilter, JobRecord, Jobs, Store};
use sluice_terminal::{Cell, Table, age, count, elapsed, note};
use sluice_views::{Kind, Location, Object, Reference, Subject, attempts::AttemptView};

use crate::{flags::LocationArgs, output::Listing};

#[derive(clap::Args)]
pub struct Args {
    /// swf/NAME for the jobs of every run under that name, or job/KEY for one [default: all]
    #[arg(value_name = "OBJECT")]
    subject: Option<Subject>,
    /// Only this task
    task: Option<String>,
    /// Only this run
    #[arg(long, value_name = "ID")]
    flow_id: Option<String>,
    /// Only this spider, by its name or canonical name
    #[arg(long, value_name = "NAME")]
    spider: Option<String>,
    /// Only this outcome, or running, or lost
    #[arg(long)]
    outcome: Option<String>,
    /// Only jobs with this tag; repeat it for jobs with several
    #[arg(long = "tag", value_name = "TAG")]
    tags: Vec<String>,
    /// Only jobs that were running at this time or later, such as 2026-01-31 (UTC) or 12h
    #[arg(long, value_name = "TIME|AGE", value_parser = time_or_age)]
    since: Option<Timestamp>,
    /// How many of the latest to show
    #[arg(long, value_name = "N", default_value_t = 50)]
    limit: u32,
    /// Print the whole records, with their arguments, tags and stats, or their names
    #[arg(short, long)]
    output: Option<Listing>,
    #[command(flatten)]
    location: LocationArgs,
}

pub struct Found {
    pub store: Arc<dyn Store>,
    pub jobs: Jobs,
    pub record: JobRecord,
}

/// Looks in each storage that the namespace uses.
pub async fn find_job(location: &Location, key: &str) -> anyhow::Result<Found> {
    for store in location.stores().await? {
        let jobs = Jobs::new(store.clone(), &location.namespace);
        if let Some(record) = jobs.get(key).await? {
            return Ok(Found { store, jobs, record });
        }
    }
    bail!("job/{key} has no record in {}; sluice jobs lists the keys", location.describe(Some(&location.namespace)))
}

/// The object's storage, or all of the namespace's, since records outlive their object.
pub async fn stores_of(location: &Location, object: &Reference, kinds: &[Kind]) -> anyhow::Result<Vec<Arc<dyn Store>>> {
    match location.find(object, kinds).await {
        Ok(object) => Ok(vec![location.store_of(&object).await?]),
        Err(error) if error.is::<sluice_terminal::Usage>() => Err(error),
        Err(_) => location.stores().await,
    }
}

/// Their statuses know why a job was stopped. Records are shown without that where they cannot be listed.
pub async fn workflows(location: &Location) -> Vec<Arc<Object>> {
    location.list(Kind::Workflow, Some(&location.namespace)).await.unwrap_or_default()
}

/// The jobs that were stopped for the reason that `filter` has as its outcome, which their records do not know.
async fn stopped(jobs: &Jobs, filter: &JobFilter, workflows: &[Arc<Object>]) -> anyhow::Result<Vec<JobRecord>> {
    let reasons = [Outcome::TIMEOUT, Outcome::CANCELLED, Outcome::LOST];
    let Some(reason) = filter.outcome.as_deref().filter(|word| reasons.contains(word)) else { return Ok(Vec::new()) };
    let shut_down = JobFilter { outcome: Some("shutdown".into()), ..filter.clone() };
    let mut records = jobs.find(&shut_down, usize::MAX).await?;
    records.retain(|record| AttemptView::of(record, workflows).outcome == reason);
    Ok(records)
}

pub fn time_or_age(text: &str) -> Result<Timestamp, String> {
    match serde_json::from_value::<Duration>(text.into()) {
        Ok(age) => Ok(Timestamp::now() - age.0),
        Err(_) => {
            RunTime::parse_in(text, &TimeZone::UTC).map(RunTime::instant).map_err(|why| why + ", or as an age like 12h")
        }
    }
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let location = args.location.open().await?;
    let mut filter = JobFilter {
        workflow: None,
        flow_id: args.flow_id,
        task: args.task,
        spider: args.spider,
        outcome: args.outcome,
        tags: args.tags,
        since: args.since,
    };
    let (mut stores, mut records) = (Vec::new(), Vec::new());
    match args.subject {
        None => stores = location.stores().await?,
        Some(Subject::Job(key)) => {
            records.extend(Some(find_job(&location, &key).await?.record).filter(|job| filter.matches(job)))
        }
        Some(Subject::Object(reference)) => {
            stores = stores_of(&location, &reference, &[Kind::Workflow]).await?;
            filter.workflow = Some(reference.name);
        }
    }
    let (limit, workflows) = (args.limit as usize, workflows(&location).await);
    for store in stores {
        let jobs = Jobs::new(store, &location.namespace);
        records.extend(jobs.find(&filter, limit + 1).await?);
        records.extend(stopped(&jobs, &filter, &workflows).await?);
    }
    records.sort_by_key(|record| record.started);
    let left_out = records.drain(..records.len().saturating_sub(limit)).count();
    match args.output {
        Some(format) => format.print(&records, records.iter().map(|record| format!("job/{}", record.key)))?,
        None if records.is_empty() => {
            note(&format!("No such jobs in {}.", location.describe(Some(&location.namespace))))
        }
        None => write!(io::stdout(), "{}", table(&records, &workflows))?,
    }
    if left_out > 0 {
        note(&format!("These are the latest {limit}; raise --limit for more."));
    }
    Ok(())
}

fn table(records: &[JobRecord], workflows: &[Arc<Object>]) -> Table {
    let mut table =
        Table::new(["JOB", "WORKFLOW", "PART", "ATTEMPT", "SPIDER", "ITEMS", "DURATION", "STARTED", "OUTCOME"]);
    for record in records {
        let attempt = AttemptView::of(record, workflows);
        table.row([
            format!("job/{}", record.key).into(),
            record.workflow.as_str().into(),
            format!("{}.{}", record.task, record.part).into(),
            record.attempt.into(),
            record.spider.as_str().into(),
            attempt.items.map(count).unwrap_or_default().into(),
            elapsed(attempt.started, attempt.ended).into(),
            age(Some(record.started)).into(),
            Cell::coloured(attempt.outcome, attempt.phase),
        ]);
    }
    table
}
