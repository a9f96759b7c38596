//! Which issuers write what another reads, and so must end before it can.

use std::path::{self, PathBuf};

use sluice_model::{Storage, clean_folder, messages::SlotSpec};

use crate::plan::PlannedIssuer;

/// For each issuer, the places in `issuers` of those that it waits for.
pub fn feeders(issuers: &[PlannedIssuer]) -> Vec<Vec<usize>> {
    let specs: Vec<_> = issuers.iter().map(|issuer| issuer.slots.first()).collect();
    let mut feeders = vec![Vec::new(); issuers.len()];
    for (reader, reading) in specs.iter().enumerate() {
        for (writer, writing) in specs.iter().enumerate() {
            // Issuers in a ring would wait for each other for ever, so the link that closes one is left out.
            if writing.zip(*reading).is_some_and(|(writing, reading)| feeds(writing, reading))
                && !waits_for(&feeders, writer, reader)
            {
                feeders[reader].push(writer);
            }
        }
    }
    feeders
}

fn waits_for(feeders: &[Vec<usize>], issuer: usize, other: usize) -> bool {
    let (mut seen, mut open) = (vec![false; feeders.len()], vec![issuer]);
    while let Some(next) = open.pop() {
        if !std::mem::replace(&mut seen[next], true) {
            open.extend(&feeders[next]);
        }
    }
    seen[other]
}

pub fn feeds(writer: &SlotSpec, reader: &SlotSpec) -> bool {
    if let Some(list) = reader.spec.input.redis() {
        return writer.spec.seeds.iter().any(|seeds| seeds.redis.key == list.key);
    }
    let Some(read) = reader.spec.input.files().and_then(|files| files.folder.as_ref()) else { return false };
    let read = place(url(&reader.storage, read));
    let processed = writer.spec.input.files().and_then(|files| files.processed_folder.clone());
    let written = output_url(writer).into_iter().chain(processed.map(|folder| url(&writer.storage, &folder)));
    // A folder is read with its subfolders, and a file's name may put it in one.
    written.map(place).any(|written| written.starts_with(&read) || read.starts_with(&written))
}

pub fn output_url(slot: &SlotSpec) -> Option<String> {
    let output = slot.spec.output.as_ref()?;
    Some(url(output.storage.as_ref().unwrap_or(&slot.storage), &output.folder))
}

pub fn url(storage: &Storage, folder: &str) -> String {
    format!("{}/{}", storage.url.trim_end_matches('/'), clean_folder(folder))
}

/// The same for every spelling of one folder.
fn place(url: String) -> PathBuf {
    path::absolute(&url).unwrap_or_else(|_| url.into())
}
