//! Reads what `input` names: files, as an issuer would, or the items of an earlier task.

use std::{io::Read, sync::Arc};

use bytes::Bytes;
use flate2::read::MultiGzDecoder;
use futures::{
    StreamExt, TryStreamExt,
    stream::{self, LocalBoxStream},
};
use sluice_issuer::{
    admin::{is_input, read_file_as},
    block::{Block, InputInfo, Ledger, Mark, Origin, Reject},
    json,
};
use sluice_model::{issuer::Reading, messages::JobSpec, task_input::Source};
use sluice_store::{Entry, Jobs, Store};

use crate::{Error, job::recorder::patiently};

const BATCHES_AT_ONCE: usize = 4;

/// Consecutive rows, one on each line. A row that is no item keeps its place, as a string that says what is wrong.
#[derive(Default)]
pub(super) struct Rows {
    pub text: Vec<u8>,
    pub count: u64,
    pub has_items: bool,
    pub first_fault: Option<String>,
}

impl Rows {
    fn of(block: &Block) -> Self {
        let faults = block.ledger.rejects.iter();
        let faults: Vec<_> =
            faults.map(|bad| format!("{} line {}: {}", block.input.key, bad.line, bad.reason)).collect();
        let quoted: Vec<_> = faults.iter().map(|fault| json::quoted(fault)).collect();
        let mut rows: Vec<_> = block.items().map(|(item, origin)| (origin.line, item.text)).collect();
        let has_items = !rows.is_empty();
        rows.extend(block.ledger.rejects.iter().zip(&quoted).map(|(bad, fault)| (bad.line, fault.as_slice())));
        rows.sort_by_key(|(line, _)| *line);
        let text = rows.iter().flat_map(|(_, row)| [*row, b"\n"]).collect::<Vec<_>>().concat();
        Self { text, count: rows.len() as u64, has_items, first_fault: faults.into_iter().next() }
    }
}

pub(super) async fn rows<'a>(
    spec: &JobSpec,
    source: &'a Source,
    store: &'a Arc<dyn Store>,
) -> Result<LocalBoxStream<'a, Result<Rows, Error>>, Error> {
    Ok(match source {
        Source::Path { path, format, csv } => {
            let reading = Reading { format: *format, csv: csv.clone() };
            let files = stream::iter(files_at(path, store).await?);
            let blocks = files.flat_map(move |file| read_file_as(store, file, &reading));
            blocks.map_ok(|block| Rows::of(&block)).map_err(|error| Error(format!("input: {error}"))).boxed_local()
        }
        Source::Task { items: 0, .. } => stream::empty().boxed_local(),
        Source::Task { name, items } => {
            let batches = stream::iter(batches_of(spec, name, *items, store).await?);
            batches.map(move |key| read_batch(key, name, store)).buffered(BATCHES_AT_ONCE).boxed_local()
        }
    })
}

async fn files_at(path: &str, store: &Arc<dyn Store>) -> Result<Vec<Entry>, Error> {
    if let Some(file) = patiently(async || store.stat(path).await).await? {
        return Ok(vec![file]);
    }
    let folder = format!("{path}/");
    let mut files = patiently(async || store.list(&folder, None, usize::MAX).await).await?;
    files.retain(|file| is_input(&file.key[folder.len()..]));
    if files.is_empty() {
        return Err(Error(format!(
            "input.path: there is no file at {}; put it there, or correct the path",
            store.url(path)
        )));
    }
    Ok(files)
}

/// The scheduler has made the parts for `items`, so other records than it counted would lose some.
async fn batches_of(spec: &JobSpec, task: &str, items: u64, store: &Arc<dyn Store>) -> Result<Vec<String>, Error> {
    let (jobs, run) = (Jobs::new(Arc::clone(store), &spec.namespace), spec.run_context.clone().unwrap_or_default());
    let records = patiently(async || jobs.successes(&run, &spec.flow_id, task).await).await?;
    let stored: u64 = records.iter().map(|record| record.items).sum();
    if records.iter().any(|record| record.pruned.is_some()) {
        return Err(unreadable(task, "have been pruned"));
    }
    if stored != items {
        return Err(unreadable(task, &format!("are {items}, and its records have {stored}")));
    }
    Ok(records.iter().flat_map(|record| (0..record.batches).map(|batch| jobs.batch_key(&record.key, batch))).collect())
}

/// Each line that is not blank is a row, as it was for the job's count.
async fn read_batch(key: String, task: &str, store: &Arc<dyn Store>) -> Result<Rows, Error> {
    let found = patiently(async || store.get(&key).await).await?;
    let ((gzip, _), mut text) = (found.ok_or_else(|| unreadable(task, "have been deleted"))?, Vec::new());
    let inflated = MultiGzDecoder::new(&*gzip).read_to_end(&mut text);
    inflated.map_err(|error| unreadable(task, &format!("are damaged in {} ({error})", store.url(&key))))?;
    let mut block = Block::new(Arc::new(InputInfo { key, ..InputInfo::default() }), Mark::End, Ledger::default());
    for (line, row) in (1..).zip(text.split(|byte| *byte == b'\n')).filter(|(_, row)| !row.trim_ascii().is_empty()) {
        if let Err(fault) = block.push(row, Origin { line, ..Origin::default() }) {
            let reason = format!("{fault}, in {:.100}", String::from_utf8_lossy(row));
            block.ledger.rejects.push(Reject::unread(line, reason, Bytes::new()));
        }
    }
    Ok(Rows::of(&block))
}

fn unreadable(task: &str, why: &str) -> Error {
    Error(format!("input.task: the items of {task:?} {why}; rerun with --from-task {task}"))
}
