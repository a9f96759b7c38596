//! `sluice prune`: deletes old jobs' items and logs, as `keepJobsFor` does.

use std::io::{self, Write};

use anyhow::bail;
use jiff::Timestamp;
use sluice_issuer::Pruning;
use sluice_model::Duration;
use sluice_store::JobOwner;
use sluice_terminal::{Usage, count, plural, printable};
use sluice_views::{Kind, Reference};

use crate::flags::LocationArgs;

const KINDS: [Kind; 2] = [Kind::CronWorkflow, Kind::Workflow];

#[derive(clap::Args)]
pub struct Args {
    /// scwf/NAME or swf/NAME. It need not exist any more. Default: all jobs in the namespace
    #[arg(value_name = "OBJECT")]
    object: Option<Reference>,
    /// Only jobs that ended longer ago, such as 14d
    #[arg(long, value_name = "AGE", value_parser = age)]
    older_than: Duration,
    /// Count, and delete nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    location: LocationArgs,
}

fn age(text: &str) -> Result<Duration, serde_json::Error> {
    serde_json::from_value(text.into())
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let location = args.location.open().await?;
    let (stores, owner) = match &args.object {
        None => (location.stores().await?, None),
        Some(reference) => {
            // A name alone must be that of one object, since a guess would delete another's jobs.
            let kind = match reference.kind {
                Some(kind) => kind,
                None => location.find(reference, &KINDS).await?.kind,
            };
            let owner = match kind {
                Kind::Workflow => JobOwner::Workflow(reference.name.clone()),
                Kind::CronWorkflow => JobOwner::CronWorkflow(reference.name.clone()),
                Kind::Issuer => bail!(Usage("an Issuer has no jobs; name scwf/NAME or swf/NAME".into())),
            };
            (super::jobs::stores_of(&location, reference, &KINDS).await?, Some(owner))
        }
    };
    let ended_before = Timestamp::now().checked_sub(args.older_than.0).unwrap_or(Timestamp::MIN);
    let pruning = Pruning { owner, ended_before, except_flow: None, dry_run: args.dry_run };
    let (mut out, verb) = (io::stdout(), if args.dry_run { "Would prune" } else { "Pruned" });
    for store in stores {
        let pruned = pruning.run(&store, &location.namespace).await?;
        let (jobs, items) = (plural(pruned.jobs, "job", "jobs"), plural(pruned.items, "item", "items"));
        writeln!(out, "{verb} {jobs} in {}: {items}, {} bytes with logs.", store.url(""), count(pruned.bytes))?;
        for (issuer, jobs) in pruned.kept_for {
            writeln!(
                out,
                "Kept {} that the issuer {} has yet to read.",
                plural(jobs, "job", "jobs"),
                printable(&issuer)
            )?;
        }
    }
    Ok(())
}
