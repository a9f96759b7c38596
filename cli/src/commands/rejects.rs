//! `sluice rejects`: what an issuer set aside, and handing it back.

use std::io::{self, Write};

use sluice_issuer::admin::{RejectRecord, has_replay, replay_some_rejects};
use sluice_terminal::{Table, count, note, printable};
use sluice_views::slots::Slots;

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
        rejects: Rejects,
    },
    /// Have the issuer read its rejected items again, once its spec or its pipelet is mended
    Replay {
        /// Take the records that name no owner too: they are this issuer's
        #[arg(long, conflicts_with = "flow_id")]
        unowned: bool,
        /// Let the next run read them, and those that wait already, whatever parameters its output.folder has
        #[arg(long)]
        any_parameters: bool,
        #[command(flatten)]
        rejects: Rejects,
    },
}

#[derive(clap::Args)]
pub struct Rejects {
    /// Only the rejects of this run of a task
    #[arg(long, value_name = "ID")]
    flow_id: Option<String>,
    #[command(flatten)]
    issuer: IssuerArgs,
}

impl Rejects {
    async fn find(self) -> anyhow::Result<Slots> {
        let mut slots = self.issuer.find().await?;
        slots.rejects.flow_id = self.flow_id;
        Ok(slots)
    }
}

pub async fn run(command: Command) -> anyhow::Result<()> {
    match command {
        Command::List { limit, output, rejects } => list(&rejects.find().await?, limit as usize, output).await,
        Command::Replay { unowned, any_parameters, rejects } => {
            replay(rejects.find().await?, unowned, any_parameters).await
        }
    }
}

async fn list(slots: &Slots, limit: usize, output: Option<Format>) -> anyhow::Result<()> {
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
        if !slots.all[0].output_parameters.is_empty() {
            note("A replay waits for a run with its own parameters in output.folder, unless it has --any-parameters.");
        }
    }
    if records.iter().any(|record| record.owner.is_none()) && !slots.owns_all_rejects().await? {
        note("Some of these were written before rejects named their owner, and may be another issuer's.");
    }
    if left_out > 0 {
        note(&format!("These are the latest {limit}; raise --limit for more."));
    }
    Ok(())
}

fn table(records: &[RejectRecord]) -> Table {
    let short = |text: &str| console::truncate_str(&printable(text), CELL_WIDTH, "…").into_owned();
    let mut table = Table::new(["INPUT", "LINE", "STAGE", "REASON", "TEXT", "RUN"]);
    for record in records {
        let reason = &sluice_issuer::traceback::headline(&record.reason);
        let text = record.file.as_ref().map_or_else(|| short(&record.text), |file| format!("moved to {file}"));
        table.row([
            (&record.input).into(),
            record.line.into(),
            (&record.stage).into(),
            short(reason).into(),
            text.into(),
            record.flow_id.as_deref().unwrap_or("-").into(),
        ]);
    }
    table
}

async fn replay(mut slots: Slots, takes_unowned: bool, any_parameters: bool) -> anyhow::Result<()> {
    (slots.rejects.takes_unowned, slots.rejects.for_any_parameters) = (takes_unowned, any_parameters);
    let (mut replayed, mut unowned) = replay_some_rejects(&slots.store, &slots.all[0], &slots.rejects).await?;
    let (mut items, waiting) = (replayed.items, replayed.parameters.clone());
    if unowned > 0 && slots.owns_all_rejects().await? {
        slots.rejects.takes_unowned = true;
        (replayed, unowned) = replay_some_rejects(&slots.store, &slots.all[0], &slots.rejects).await?;
        items += replayed.items;
    }
    let (left, folder) = (replayed.left, slots.store.url(&slots.all[0].rejects_folder()));
    let when = if items == 0 { String::new() } else { format!("; {}", slots.when_it_acts()) };
    writeln!(io::stdout(), "{}: replayed {} of its rejects{when}", slots.title, count(items))?;
    if left > 0 {
        note(&format!("Bad lines and files stay in {folder} ({left}); mend those by hand."));
    }
    for parameters in waiting {
        let values: Vec<_> =
            parameters.iter().map(|(name, value)| printable(&format!("{name}={value}")).to_string()).collect();
        note(&format!(
            "Items of a run with {} are read only by a run with the same. For any run, replay with --any-parameters.",
            values.join(" and ")
        ));
    }
    if replayed.unacknowledged > 0 {
        note(&format!(
            "Records of a commit that is not finished stay in {folder} ({}); replay again once the issuer has run.",
            replayed.unacknowledged
        ));
    }
    if unowned > 0 {
        note(&format!(
            "Records that name no owner stay in {folder} ({unowned}), since another issuer may have written them. Move \
             away the files there that are not this one's, then replay with --unowned."
        ));
    }
    Ok(())
}
