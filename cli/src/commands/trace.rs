//! `sluice trace`: what became of one id.

use std::io::{self, Write};

use jiff::Timestamp;
use sluice_issuer::traceback::headline;
use sluice_terminal::{Table, note, printable};
use sluice_views::{Reference, slots::find_stateful, trace::Trace};

use crate::{flags::LocationArgs, output::Format};

const DETAIL_WIDTH: usize = 100;

#[derive(clap::Args)]
pub struct Args {
    /// sis/NAME, swf/NAME or scwf/NAME
    #[arg(value_name = "OBJECT")]
    object: Reference,
    /// The value of itemId, such as 1234 or '["north","a1"]'
    #[arg(allow_negative_numbers = true)]
    id: String,
    /// Search the jobs and the files from this time on, such as 2026-01-31 (UTC) or 90d
    #[arg(long, value_name = "TIME|AGE", default_value = "30d", value_parser = super::jobs::time_or_age)]
    since: Timestamp,
    /// Print all that was found, with the whole items and reasons
    #[arg(short, long)]
    output: Option<Format>,
    #[command(flatten)]
    location: LocationArgs,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let location = args.location.open().await?;
    let object = find_stateful(&location, &args.object).await?;
    let trace = Trace::of(&location, &object, &args.id, args.since).await?;
    if let Some(format) = args.output {
        return format.print(&trace);
    }
    let mut table = Table::new(["ISSUER", "EVENT", "TIME", "WHERE", "DETAIL"]);
    for seen in &trace.sightings {
        let detail = printable(&seen.reason.as_deref().map(headline).or_else(|| seen.item.clone()).unwrap_or_default());
        table.row([
            (&seen.issuer).into(),
            seen.event.to_string().into(),
            (&seen.time).into(),
            seen.line.map_or_else(|| seen.place.clone(), |line| format!("{}:{line}", seen.place)).into(),
            console::truncate_str(&detail, DETAIL_WIDTH, "…").into(),
        ]);
    }
    if trace.sightings.is_empty() {
        let (id, since, item_ids) = (&args.id, args.since, trace.item_ids.join(" and "));
        note(&format!("{object} has no trace of {id} since {since:.0}; its ids are of {item_ids}."));
    } else {
        write!(io::stdout(), "{table}")?;
    }
    trace.gaps.iter().for_each(|gap| note(gap));
    Ok(())
}
