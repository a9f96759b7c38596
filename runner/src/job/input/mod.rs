//! A task's `input`: writes this part's items to `SLUICE_INPUT_FILE`, from the copy that the run has pinned.

mod pinned;
mod source;
mod spider;

use std::{
    fs::File,
    io::{BufWriter, Write},
    sync::Arc,
};

use sluice_model::{messages::JobSpec, task_input::JobInput};
use sluice_store::Store;

use self::pinned::Pinned;
pub(super) use self::spider::{take_arguments, write_start_urls};
use super::{files::Files, log::Log};
use crate::Error;

pub(super) const INPUT_VARIABLE: &str = "SLUICE_INPUT_FILE";

/// What a part got.
#[derive(Debug, Default)]
pub(super) struct Share {
    pub items: u64,
    /// The items and the bad rows of all the parts.
    pub total: u64,
    /// Rows that fell to this part, and are no items.
    pub bad_rows: u64,
    first_fault: String,
}

impl Share {
    pub fn bad_rows_warning(&self) -> Option<String> {
        match self.bad_rows {
            0 => None,
            1 => Some(format!("1 row of its input is no item: {}", self.first_fault)),
            rows => Some(format!("{rows} rows of its input are no items, such as {}", self.first_fault)),
        }
    }
}

pub(super) async fn fetch(
    spec: &JobSpec,
    input: &JobInput,
    store: &Arc<dyn Store>,
    files: &Files,
    log: &Log,
) -> Result<Share, Error> {
    let pinned = Pinned::get_or_make(spec, input, store).await?;
    let unwritable = || Error::during(format!("cannot write {INPUT_VARIABLE}"));
    let mut file = BufWriter::new(File::create(files.input()).map_err(unwritable())?);
    let mut share = Share { total: pinned.rows(), ..Share::default() };
    for (piece, first) in pinned.pieces_in(input.sharing.span(spec.part)) {
        let text = pinned.read(piece).await?;
        let rows = (first..).zip(text.split_inclusive(|byte| *byte == b'\n'));
        for (_, row) in rows.filter(|(position, _)| input.sharing.part_of(*position) == u64::from(spec.part)) {
            if row.starts_with(b"{") {
                share.items += 1;
                file.write_all(row).map_err(unwritable())?;
            } else {
                let fault: String = serde_json::from_slice(row).unwrap_or_default();
                log.note(&format!("left out of the input: {fault}"));
                share.bad_rows += 1;
                if share.bad_rows == 1 {
                    share.first_fault = fault;
                }
            }
        }
    }
    file.flush().map_err(unwritable())?;
    match share.bad_rows_warning() {
        Some(warning) if share.items == 0 => Err(Error(format!(
            "{warning}; mend it, and rerun with --from-task {}",
            input.origin().unwrap_or(&spec.task)
        ))),
        _ => Ok(share),
    }
}
