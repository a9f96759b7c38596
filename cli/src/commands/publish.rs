//! `sluice publish`: the user's answer to an issuer that cannot tell whether its batches ever appeared.

use std::io::{self, Write};

use anyhow::ensure;
use sluice_issuer::admin::settle_publish;

use crate::flags::IssuerArgs;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("answer").required(true))]
pub struct Args {
    /// Their reader never got them: make them again from their inputs
    #[arg(long, group = "answer")]
    again: bool,
    /// Their reader got them: go on without them
    #[arg(long, group = "answer")]
    skip: bool,
    /// Answer only for this slot [default: every slot that has stalled so]
    #[arg(long)]
    slot: Option<String>,
    #[command(flatten)]
    issuer: IssuerArgs,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let slots = args.issuer.find().await?;
    let mut settled = Vec::new();
    for slot in slots.all.iter().filter(|slot| args.slot.as_ref().is_none_or(|only| only == slot.slot_name())) {
        if settle_publish(&slots.store, slot, args.again).await? {
            settled.push(slot.slot.as_ref().map_or_else(String::new, |slot| format!(" slot {slot}")));
        }
    }
    let (title, place) = (&slots.title, args.slot.map(|slot| format!(" in slot {slot}")).unwrap_or_default());
    ensure!(!settled.is_empty(), "{title} has no stalled publish{place}; sluice status shows its state");
    let answer = if args.again { "made again" } else { "skipped" };
    for slot in settled {
        writeln!(io::stdout(), "{title}{slot}: the batches will be {answer}; {}", slots.when_it_acts())?;
    }
    Ok(())
}
