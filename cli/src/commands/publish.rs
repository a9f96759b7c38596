//! `sluice publish`: the user's answer to an issuer that cannot tell whether its batches ever appeared.

use std::io::{self, Write};

use anyhow::ensure;
use sluice_issuer::admin::{batches_in_doubt, settle_batches};

use crate::flags::IssuerArgs;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("answer").required(true))]
pub struct Args {
    /// Their reader never got them: send them again
    #[arg(long, group = "answer")]
    again: bool,
    /// Their reader got them: go on without them
    #[arg(long, group = "answer")]
    skip: bool,
    /// Only print the batches in doubt
    #[arg(long, group = "answer")]
    list: bool,
    /// With --again: send only this batch, as --list prints it, and go on without the others. Repeatable
    #[arg(long, value_name = "BATCH", conflicts_with_all = ["skip", "list"])]
    only: Vec<String>,
    /// Answer only for this slot [default: every slot that has stalled so]
    #[arg(long)]
    slot: Option<String>,
    #[command(flatten)]
    issuer: IssuerArgs,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let slots = args.issuer.find().await?;
    let mut stalled = Vec::new();
    for slot in slots.all.iter().filter(|slot| args.slot.as_ref().is_none_or(|only| only == slot.slot_name())) {
        let batches = batches_in_doubt(&slots.store, slot).await?;
        stalled.extend((!batches.is_empty()).then_some((slot, batches)));
    }
    let (title, place) = (&slots.title, args.slot.map(|slot| format!(" in slot {slot}")).unwrap_or_default());
    ensure!(!stalled.is_empty(), "{title} has no stalled publish{place}; sluice status shows its state");
    let mut batches = stalled.iter().flat_map(|(_, batches)| batches);
    if args.list {
        return Ok(batches.try_for_each(|key| writeln!(io::stdout(), "{key}"))?);
    }
    for key in &args.only {
        ensure!(batches.clone().any(|asked| asked == key), "{key} is not in doubt; --list prints those that are");
    }
    let again = |key: &str| args.again && (args.only.is_empty() || args.only.iter().any(|only| only == key));
    for (slot, batches) in &stalled {
        settle_batches(&slots.store, slot, &again).await?;
        let sent = batches.iter().filter(|key| again(key)).count();
        let slot = slot.slot.as_ref().map_or_else(String::new, |slot| format!(" slot {slot}"));
        let answer = match batches.len() - sent {
            0 => "the batches will be sent again".to_owned(),
            _ if sent == 0 => "the batches will be skipped".to_owned(),
            skipped => format!("{sent} of the batches will be sent again, and {skipped} skipped"),
        };
        writeln!(io::stdout(), "{title}{slot}: {answer}; {}", slots.when_it_acts())?;
    }
    Ok(())
}
