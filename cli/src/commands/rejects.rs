//! `sluice rejects`: what an issuer set aside, and handing it back.

use std::io::{self, Write};

use sluice_issuer::admin::{RejectRecord, has_replay, replay_rejects};
use sluice_terminal::{Table, count, note, printable};

use crate::{flags::IssuerArgs, output::Format};

const CELL_WIDTH: usize = 70;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the latest rejects with their reasons
    List {
        /// How many to show
        #[arg(long, value_name = "N", default_value_t = 50)]
        limit: u32,
        /// Print the whole records, with their text and tracebacks
        #[arg(short, long)]
        output: Option<Format>,
        #[command(flatten)]
        issuer: IssuerArgs,
    },
    /// Have the issuer read its rejected items again, once its spec or its pipelet is mended
    Replay(IssuerArgs),
}

pub async fn run(command: Command) -> anyhow::Result<()> {
    match command {
        Command::List { limit, output, issuer } => list(&issuer, limit as usize, output).await,
        Command::Replay(issuer) => replay(&issuer).await,
    }
}

async fn list(issuer: &IssuerArgs, limit: usize, output: Option<Format>) -> anyhow::Result<()> {
    let slots = issuer.find().await?;
    let mut records = slots.latest_rejects(limit + 1).await?;
    let left_out = records.drain(..records.len().saturating_sub(limit)).count();
    let has_replay = has_replay(&slots.store, &slots.all).await?;
    match output {
        Some(format) => format.print(&records)?,
        None if records.is_empty() && has_replay => {}
        None if records.is_empty() => note(&format!("{} has no rejects.", slots.title)),
        None => write!(io::stdout(), "{}", table(&records))?,
    }
    if has_replay {
        note(&format!("{} has a replay pending, whose items are not listed; {}.", slots.title, slots.when_it_acts()));
    }
    if left_out > 0 {
        note(&format!("These are the latest {limit}; raise --limit for more."));
    }
    Ok(())
}

fn table(records: &[RejectRecord]) -> Table {
    let short = |text: &str| console::truncate_str(&printable(text), CELL_WIDTH, "…").into_owned();
    let mut table = Table::new(["INPUT", "LINE", "STAGE", "REASON", "TEXT"]);
    for record in records {
        let reason = &sluice_issuer::traceback::headline(&record.reason);
        let text = record.file.as_ref().map_or_else(|| short(&record.text), |file| format!("moved to {file}"));
        table.row([
            (&record.input).into(),
            record.line.into(),
            (&record.stage).into(),
            short(reason).into(),
            text.into(),
        ]);
    }
    table
}

async fn replay(issuer: &IssuerArgs) -> anyhow::Result<()> {
    let slots = issuer.find().await?;
    let (mut items, mut left) = (0, 0);
    for slot in &slots.all {
        let replayed = replay_rejects(&slots.store, slot).await?;
        (items, left) = (items + replayed.items, left + replayed.left);
    }
    let when = if items == 0 { String::new() } else { format!("; {}", slots.when_it_acts()) };
    writeln!(io::stdout(), "{}: replayed {} of its rejects{when}", slots.title, count(items))?;
    if left > 0 {
        note(&format!(
            "Bad lines and files stay in {} ({left}); mend those by hand.",
            slots.store.url(&slots.all[0].rejects_folder())
        ));
    }
    Ok(())
}
