//! `sluice pipelet test`.

use std::{
    fmt::Display,
    io::{self, Write},
    path::{Path, PathBuf},
    process::ExitCode,
    sync::Arc,
};

use futures::{StreamExt, TryStreamExt};
use serde_json::Value;
use sluice_issuer::{
    admin,
    block::{Block, Blocks, InputInfo},
    steps::Steps,
};
use sluice_manifests::parse_parameter;
use sluice_model::{
    Counts, SecretKeyRef, Storage,
    issuer::{Pipelet, Reading},
};
use sluice_terminal::{Usage, Verbatim};

use super::{PipeletArgs, validated};
use crate::commands::item_formats::ReadingArgs;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    pipelet: PipeletArgs,
    /// A file of items, in any form that an issuer reads
    sample: PathBuf,
    /// Set a config value, such as vat=7 or 'shops=[a, b]'
    #[arg(short, long, value_name = "NAME=YAML", value_parser = parse_parameter)]
    config: Vec<(String, Value)>,
    /// Take a config value from the variable of that name in capitals, and hide it in messages
    #[arg(long, value_name = "NAME")]
    secret: Vec<String>,
    /// The root of self.files: a folder or an s3:// URL [default: the pipelet's folder]
    #[arg(long, value_name = "FOLDER")]
    files: Option<String>,
    /// Processes
    #[arg(long, default_value_t = Pipelet::default().workers)]
    workers: u32,
    /// Calls at once in each process
    #[arg(long, default_value_t = Pipelet::default().threads)]
    threads: u32,
    /// The most items in one call of consume_multiple
    #[arg(long, default_value_t = Pipelet::default().batch_size)]
    batch_size: u32,
    /// The time allowed for one call [default: 60s]
    #[arg(long, value_parser = |text: &str| serde_json::from_value::<sluice_model::Duration>(text.into()))]
    timeout: Option<sluice_model::Duration>,
    #[command(flatten)]
    reading: ReadingArgs,
}

impl Args {
    fn spec(&self) -> Result<Pipelet, Usage> {
        let plain = self.pipelet.spec()?;
        let secret = |name: &String| (name.clone(), SecretKeyRef { name: String::new(), key: name.clone() });
        validated(Pipelet {
            config: self.config.iter().cloned().collect(),
            secrets: self.secret.iter().map(secret).collect(),
            files: self.files.clone(),
            workers: self.workers,
            threads: self.threads,
            batch_size: self.batch_size,
            timeout: self.timeout.unwrap_or(plain.timeout),
            // Someone who tests wants to see each failure, and each thing printed once.
            retries: 0,
            ..plain
        })
    }
}

pub async fn run(args: Args, scratch: &Path) -> anyhow::Result<ExitCode> {
    let spec = args.spec()?;
    let records = sample(&args.sample, &args.reading.reading()?).await?;
    let mut blocks = Steps::only(&spec, scratch).await?.apply(records);
    let mut counts = Counts::default();
    while let Some(block) = blocks.try_next().await? {
        let mut lines = Vec::with_capacity(block.bytes() + block.items().len());
        for (item, _) in block.items() {
            lines.extend_from_slice(item.text);
            lines.push(b'\n');
        }
        Verbatim::stdout().finish(&lines)?;
        for reject in &block.ledger.rejects {
            writeln!(io::stderr(), "{}:{}: {}", args.sample.display(), reject.line, reject.reason)?;
        }
        counts += Counts { issued: block.items().len() as u64, ..block.ledger.counts };
    }
    let Counts { read, created, filtered, rejected, issued, .. } = counts;
    writeln!(
        io::stderr(),
        "{read} read, {created} created, {filtered} dropped, {rejected} rejected, {issued} printed"
    )?;
    Ok(if rejected == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// The sample as one input, whose source is `sample`.
async fn sample(path: &Path, reading: &Reading) -> anyhow::Result<Blocks> {
    let unreadable = |why: &dyn Display| Usage(format!("cannot read {}: {why}; name a file of items", path.display()));
    let file = path.canonicalize().map_err(|error| unreadable(&error))?;
    let [folder, name] = [file.parent().map(Path::as_os_str), file.file_name()].map(|part| part.unwrap_or_default());
    let store = sluice_store::open(&Storage { url: folder.to_string_lossy().into(), ..Storage::default() }, "").await?;
    let entry = store.stat(&name.to_string_lossy()).await?.ok_or_else(|| unreadable(&"it is not a plain file"))?;
    let input = Arc::new(InputInfo { key: entry.key.clone(), source: "sample".into(), ..InputInfo::default() });
    let named = move |mut block: Block| {
        block.input = Arc::clone(&input);
        block
    };
    Ok(admin::read_file_as(&store, entry, reading).map_ok(named).boxed())
}
