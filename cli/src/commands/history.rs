//! `sluice history`: how each part did, run by run.

use std::io::{self, Write};

use sluice_store::Jobs;
use sluice_terminal::{Cell, Table, count, note};
use sluice_views::{
    Kind, Reference,
    history::{HistoryRow, rows},
};

use crate::{flags::LocationArgs, output::Format};

#[derive(clap::Args)]
pub struct Args {
    /// scwf/NAME or swf/NAME. It need not exist any more
    #[arg(value_name = "OBJECT")]
    object: Reference,
    /// Only this task
    task: Option<String>,
    /// How many of the latest runs to show
    #[arg(long, value_name = "N", default_value_t = 14, value_parser = clap::value_parser!(u32).range(1..))]
    last: u32,
    /// Print the rows for a program
    #[arg(short, long)]
    output: Option<Format>,
    #[command(flatten)]
    location: LocationArgs,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let (location, name) = (args.location.open().await?, &args.object.name);
    let (mut found, workflows) = (Vec::new(), super::jobs::workflows(&location).await);
    for store in super::jobs::stores_of(&location, &args.object, &[Kind::CronWorkflow, Kind::Workflow]).await? {
        let jobs = Jobs::new(store, &location.namespace);
        found.extend(rows(&jobs, &workflows, name, args.task.as_deref(), args.last as usize).await?);
    }
    match args.output {
        Some(format) => format.print(&found)?,
        None if found.is_empty() => {
            let task = args.task.map_or_else(String::new, |task| format!("task {task} of "));
            note(&format!("No job of {task}{name} has ended in {}.", location.describe(Some(&location.namespace))));
        }
        None => write!(io::stdout(), "{}", table(&found))?,
    }
    Ok(())
}

fn table(rows: &[HistoryRow]) -> Table {
    let percent = |share: f64| format!("{:.0}%", share * 100.0);
    let mut table = Table::new(["RUN TIME", "PART", "OUTCOME", "ITEMS", "CHANGE", "ERRORS", "COVERAGE FELL"]);
    for row in rows {
        let fell = row.coverage_fell.iter().map(|f| format!("{} {} to {}", f.field, percent(f.from), percent(f.to)));
        let outcome = if row.accepted { format!("{} (accepted)", row.outcome) } else { row.outcome.clone() };
        table.row([
            row.run_time.to_string().into(),
            format!("{}.{}", row.task, row.part).into(),
            Cell::coloured(outcome, row.phase),
            count(row.items).into(),
            row.change.map_or_else(String::new, |change| format!("{:+.0}%", change * 100.0)).into(),
            count(row.errors).into(),
            fell.collect::<Vec<_>>().join(", ").into(),
        ]);
    }
    table
}
