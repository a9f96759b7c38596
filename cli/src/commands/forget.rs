//! `sluice forget`: takes ids out of an issuer's history, so that they are issued again.

use std::{
    fs::File,
    io::{self, Read, Write},
    path::{Path, PathBuf},
};

use anyhow::Context;
use encoding_rs_io::DecodeReaderBytesBuilder;
use jiff::{civil::Date, tz::TimeZone};
use sluice_issuer::inspect::{Forgetting, Forgotten, forget};
use sluice_terminal::{Usage, count, note, plural};

use crate::flags::IssuerArgs;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("which").required(true))]
pub struct Args {
    /// The ids issued on this UTC day or later, such as 2026-01-31
    #[arg(long, value_name = "DATE", group = "which", value_parser = day)]
    since: Option<Date>,
    /// The ids in this file, one a line; - is standard input
    #[arg(long, value_name = "FILE", group = "which")]
    ids: Option<PathBuf>,
    /// Count them, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    issuer: IssuerArgs,
}

fn day(text: &str) -> Result<Date, &'static str> {
    Date::strptime("%Y-%m-%d", text).map_err(|_| "ids are remembered by their UTC day; write one such as 2026-01-31")
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let text = args.ids.as_deref().map(read_text).transpose()?.unwrap_or_default();
    let mut ids: Vec<_> = text.split(['\n', '\r']).filter(|line| !line.trim().is_empty()).collect();
    ids.sort_unstable();
    ids.dedup();
    let what = match args.since {
        Some(day) => Forgetting::since(day.to_zoned(TimeZone::UTC)?.timestamp()),
        None => Forgetting::ids(&ids),
    };
    let slots = args.issuer.find().await?;
    let mut total = Forgotten::default();
    for (done, slot) in slots.all.iter().enumerate() {
        let forgotten = forget(&slots.store, slot, &what, args.dry_run).await.with_context(|| match done {
            1.. if !args.dry_run => format!("{}: only the slots before {} forgot", slots.title, slot.slot_name()),
            _ => format!("{} cannot forget", slots.title),
        })?;
        total.by_day += forgotten.by_day;
        total.listed.extend(forgotten.listed);
    }
    let verb = if args.dry_run { "would forget" } else { "forgot" };
    let (one, many) = if slots.all[0].spec.seeds.is_empty() { ("id", "ids") } else { ("id or seed", "ids and seeds") };
    let how_many = match args.since {
        Some(day) => format!("{} issued since {day}", plural(total.by_day, one, many)),
        None => format!("{} of {}", count(total.listed.len() as u64), plural(ids.len() as u64, "id", "ids")),
    };
    writeln!(io::stdout(), "{} {verb} {how_many}", slots.title)?;
    if let Some((_, id)) = ids.iter().enumerate().find(|(place, _)| !total.listed.contains(place)) {
        note(&format!("It did not remember {id}, for one; its ids are of {}.", slots.all[0].spec.item_id));
    }
    Ok(())
}

fn read_text(path: &Path) -> Result<String, Usage> {
    let decode = |source: &mut dyn Read| {
        io::read_to_string(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(source))
    };
    let text =
        if path == "-" { decode(&mut io::stdin()) } else { File::open(path).and_then(|mut file| decode(&mut file)) };
    text.map_err(|error| Usage(format!("--ids {}: {error}; name a UTF-8 file with one id a line", path.display())))
}
