//! `sluice items`: what jobs stored, or what a folder's batches hold, read as an issuer would read it.

use std::{path, sync::Arc};

use anyhow::{Context, bail, ensure};
use futures::{StreamExt, TryStreamExt};
use sluice_issuer::{
    TypeGuess,
    admin::{is_input, read_file_as},
};
use sluice_model::{clean_folder, issuer::Reading};
use sluice_store::{Bookmark, Entry, JobRecord, Jobs, Store};
use sluice_terminal::{Usage, Verbatim, note};
use sluice_views::{
    Kind, Location, Object, Subject,
    attempts::{Attempts, Selection},
    slots::Slots,
    status_of,
};

use super::{
    item_formats::{ReadingArgs, schema},
    jobs::{Found, find_job},
};
use crate::flags::LocationArgs;

const PAGE: usize = 1000;
const RECORDS_AT_ONCE: usize = 16;

#[derive(clap::Args)]
pub struct Args {
    /// job/KEY or swf/NAME for what jobs stored, or sis/NAME for the batches in its output folder
    #[arg(value_name = "OBJECT", required_unless_present = "folder")]
    subject: Option<Subject>,
    /// Only this task or part. For an issuer task: the batches in its output folder
    #[arg(value_name = "TASK[.PART]", conflicts_with = "folder")]
    only: Option<Selection>,
    /// Read this folder or file, in the storage (of OBJECT, where a namespace has several)
    #[arg(long, value_name = "PATH")]
    folder: Option<String>,
    /// Stop after this many items
    #[arg(long, value_name = "N")]
    limit: Option<u64>,
    /// Print the columns and types that the items fit, to paste under output
    #[arg(long)]
    schema: bool,
    #[command(flatten)]
    location: LocationArgs,
    #[command(flatten)]
    reading: ReadingArgs,
}

struct Printer {
    out: Verbatim,
    left: u64,
    files: u64,
    faults: u64,
    reading: Reading,
    /// With `--schema`, the items go here and are not printed.
    guess: Option<TypeGuess>,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let location = args.location.open().await?;
    let mut printer = Printer {
        out: Verbatim::stdout(),
        left: args.limit.unwrap_or(u64::MAX),
        files: 0,
        faults: 0,
        reading: args.reading.reading()?,
        guess: args.schema.then(TypeGuess::default),
    };
    match (&args.subject, &args.folder) {
        (Some(Subject::Job(_)), _) if args.only.is_some() || args.folder.is_some() => {
            bail!(Usage("a job has no tasks and no folders; give job/KEY alone".into()))
        }
        (Some(Subject::Job(key)), _) => {
            let Found { store, jobs, record } = find_job(&location, key).await?;
            printer.job(&store, &jobs, &record).await?;
        }
        (Some(Subject::Object(reference)), Some(folder)) => {
            let object = location.find(reference, &Kind::ALL).await?;
            printer.typed_folder(&location.store_of(&object).await?, folder).await?;
        }
        (Some(Subject::Object(reference)), None) => {
            let object = location.find(reference, &[Kind::Workflow, Kind::Issuer]).await?;
            printer.object(&location, &object, args.only.as_ref()).await?;
        }
        (None, folder) => {
            let folder = folder.as_deref().unwrap_or_default();
            printer.typed_folder(&store_with(location.stores().await?, folder).await?, folder).await?;
        }
    }
    if printer.files == 0 && printer.left > 0 {
        note("No items are stored there. A batch that the next issuer has consumed is gone.");
    }
    if let Some(guess) = &printer.guess {
        printer.out.finish(schema(guess).as_bytes())?;
    }
    ensure!(printer.faults == 0, "{} of the lines or files could not be read", printer.faults);
    Ok(())
}

/// Of a namespace's storages, the one that has this folder or file.
async fn store_with(mut stores: Vec<Arc<dyn Store>>, typed: &str) -> anyhow::Result<Arc<dyn Store>> {
    if stores.len() == 1 {
        return Ok(stores.remove(0));
    }
    let mut found = Vec::new();
    for store in &stores {
        for path in readings(&**store, typed).iter().map(|path| clean_folder(path)) {
            let prefix = if path.is_empty() { String::new() } else { format!("{path}/") };
            let is_folder = !store.list(&prefix, None, 1).await?.is_empty();
            if is_folder || (!path.is_empty() && store.stat(&path).await?.is_some()) {
                found.push((store.url(&path), store));
            }
        }
    }
    // A whole URL may lie in two storages, one inside the other.
    found.sort_by(|a, b| a.0.cmp(&b.0));
    found.dedup_by(|a, b| a.0 == b.0);
    match found.as_slice() {
        [(_, store)] => Ok(Arc::clone(store)),
        [] => bail!(
            "{typed} is in none of {}; check --folder",
            Vec::from_iter(stores.iter().map(|s| s.url(""))).join(", ")
        ),
        several => {
            let urls = Vec::from_iter(several.iter().map(|(url, _)| url.as_str())).join(" or ");
            bail!(Usage(format!("--folder {typed} is in several storages; write {urls}, or add its object")))
        }
    }
}

/// The keys that a path may mean: it is relative to the storage, or else whole, as `sluice run` prints it.
fn readings(store: &dyn Store, typed: &str) -> Vec<String> {
    let goes_up = |path: &str| path.split('/').any(|name| name == "..");
    let relative = (!typed.starts_with('/') && !typed.contains("://")).then(|| typed.to_owned());
    [relative, within(&store.url(""), typed)].into_iter().flatten().filter(|path| !goes_up(path)).collect()
}

impl Printer {
    async fn object(&mut self, location: &Location, object: &Object, only: Option<&Selection>) -> anyhow::Result<()> {
        let is_issuer_task = |only: &Selection| {
            let tasks = object.workflow().map_or(&[][..], |workflow| &workflow.spec.tasks);
            tasks.iter().any(|task| task.name == only.task && task.issuer.is_some())
        };
        if object.kind == Kind::Issuer || only.is_some_and(is_issuer_task) {
            if only.is_some_and(|only| only.part.is_some()) {
                bail!(Usage("an issuer task's parts share one output folder; name the task alone".into()));
            }
            let slots = Slots::of(location, object, only.map(|only| only.task.as_str())).await?;
            let output = slots.all[0].spec.output.as_ref().with_context(|| format!("{} has no output", slots.title))?;
            self.reading.csv = self.reading.csv.take().or_else(|| output.csv_input());
            return self.folder(&slots.output_store(location).await?, &output.folder).await;
        }
        only.iter().try_for_each(|only| only.check(object))?;
        let (store, jobs) = (location.store_of(object).await?, location.jobs_of(object).await?);
        let candidates = Attempts::default().new_in(object.name(), status_of(object.workflow()?), only);
        let mut records = futures::stream::iter(&candidates).map(|job| jobs.get(&job.key)).buffered(RECORDS_AT_ONCE);
        while self.left > 0
            && let Some(record) = records.try_next().await?
        {
            if let Some(record) = record {
                self.job(&store, &jobs, &record).await?;
            }
        }
        Ok(())
    }

    async fn job(&mut self, store: &Arc<dyn Store>, jobs: &Jobs, record: &JobRecord) -> anyhow::Result<()> {
        if let Some(time) = record.pruned.filter(|_| record.batches > 0) {
            bail!("the items of job {} were pruned at {time:.0}", record.key);
        }
        for key in (0..record.batches).map(|batch| jobs.batch_key(&record.key, batch)) {
            if self.left == 0 {
                break;
            }
            let entry = store.stat(&key).await?.with_context(|| format!("{} has been removed", store.url(&key)))?;
            self.file(store, entry).await?;
        }
        Ok(())
    }

    async fn typed_folder(&mut self, store: &Arc<dyn Store>, typed: &str) -> anyhow::Result<()> {
        let readings = readings(&**store, typed);
        let Some(likeliest) = readings.last() else {
            bail!(Usage(format!("--folder {typed} is outside the storage; name the storage with --storage")));
        };
        for path in &readings {
            self.folder(store, path).await?;
            if self.files > 0 {
                return Ok(());
            }
        }
        bail!("there are no files of items at {}; check --folder and --storage", store.url(&clean_folder(likeliest)))
    }

    async fn folder(&mut self, store: &Arc<dyn Store>, path: &str) -> anyhow::Result<()> {
        let path = clean_folder(path);
        let prefix = if path.is_empty() { String::new() } else { format!("{path}/") };
        let mut page = store.list_page(&prefix, &Bookmark::default(), PAGE).await?;
        if page.entries.is_empty()
            && !path.is_empty()
            && let Some(file) = store.stat(&path).await?
        {
            return self.file(store, file).await;
        }
        loop {
            for entry in page.entries.into_iter().filter(|entry| is_input(&entry.key[prefix.len()..])) {
                self.file(store, entry).await?;
                if self.left == 0 {
                    return Ok(());
                }
            }
            let Some(from) = page.next else { return Ok(()) };
            page = store.list_page(&prefix, &from, PAGE).await?;
        }
    }

    async fn file(&mut self, store: &Arc<dyn Store>, entry: Entry) -> anyhow::Result<()> {
        let url = store.url(&entry.key);
        self.files += 1;
        let mut blocks = read_file_as(store, entry, &self.reading);
        while self.left > 0
            && let Some(block) = blocks.next().await
        {
            let block = match block {
                Ok(block) => block,
                Err(error) => {
                    self.fault(&error.to_string());
                    break;
                }
            };
            for (item, _) in block.items().take(usize::try_from(self.left).unwrap_or(usize::MAX)) {
                self.left -= 1;
                if let Some(guess) = &mut self.guess {
                    guess.add(item);
                    continue;
                }
                // An item of an indented array spans lines, and a raw line break in JSON is never inside a string.
                item.text.split(|byte| matches!(byte, b'\n' | b'\r')).try_for_each(|piece| self.out.write(piece))?;
                self.out.write(b"\n")?;
            }
            self.out.finish(b"")?;
            for reject in &block.ledger.rejects {
                self.fault(&format!("{url} line {}: {}", reject.line, reject.reason));
            }
        }
        Ok(())
    }

    fn fault(&mut self, message: &str) {
        self.faults += 1;
        note(message);
    }
}

/// What follows `root` in a path or a URL that starts with it.
fn within(root: &str, whole: &str) -> Option<String> {
    let resolved = |text: &str| std::fs::canonicalize(text).or_else(|_| path::absolute(text)).ok();
    Some(resolved(whole)?.strip_prefix(resolved(root)?).ok()?.to_str()?.to_owned())
}
