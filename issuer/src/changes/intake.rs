//! Gathers a run's items while its input is read, for the next commit to store.

use std::{io, mem, sync::Arc};

use sluice_model::issuer::{Pipeline, Step};

use super::{
    record::{Kind, Record},
    run_files::sort,
};
use crate::{
    block::Stage,
    context::Context,
    cpu::{self, Task},
    error::Result,
    fingerprint::Fingerprint,
    json::Item,
    output::{Piece, Spool, Stamps},
    state::{RecordsFile, RunChanges, SlotFiles},
};

/// A commit is due at this many files, so that they are stored while the next ones are read.
const COMMIT_FILES: usize = 4;

/// What one block adds to a run.
#[derive(Default)]
pub(crate) struct Records {
    pub text: Vec<u8>,
    pub items: u64,
    rejects_without_id: u64,
}

impl Records {
    pub fn push(&mut self, item: Item<'_>, stamps: &Stamps<'_>) {
        let mut unstamped = Vec::new();
        if stamps.source_added {
            item.write_edited(&[("source", None)], &mut unstamped);
        }
        let Stamps { id, source, input_source: input, .. } = *stamps;
        let mark = Record::mark(stamps.fingerprint.expect("changes needs dedupe"), Kind::Item);
        let item = if stamps.source_added { &unstamped } else { item.text };
        Record { id, source, input, item, ..mark }.write(&mut self.text);
        self.items += 1;
    }

    pub fn push_reject(&mut self, id: Option<Fingerprint>) {
        match id {
            Some(id) => Record::mark(id, Kind::Rejected).write(&mut self.text),
            None => self.rejects_without_id += 1,
        }
    }
}

pub(crate) struct Intake {
    spool: Arc<Spool>,
    file_bytes: usize,
    texts: Vec<Vec<u8>>,
    bytes: usize,
    taken: Taken,
}

/// What one commit adds to a run.
#[derive(Default)]
pub(crate) struct Taken {
    files: Vec<Task<io::Result<Piece>>>,
    rejects_without_id: u64,
}

impl Intake {
    pub fn new(cx: &Context, spool: &Arc<Spool>) -> Self {
        Self {
            spool: Arc::clone(spool),
            file_bytes: cx.sizes.run_file,
            texts: Vec::new(),
            bytes: 0,
            taken: Taken::default(),
        }
    }

    pub fn push(&mut self, Records { mut text, rejects_without_id, .. }: Records) {
        text.shrink_to_fit();
        self.taken.rejects_without_id += rejects_without_id;
        self.bytes += text.len();
        self.texts.push(text);
        if self.bytes >= self.file_bytes {
            self.close_file();
        }
    }

    fn close_file(&mut self) {
        let (texts, bytes, spool) = (mem::take(&mut self.texts), mem::take(&mut self.bytes), Arc::clone(&self.spool));
        self.taken.files.extend((bytes > 0).then(|| cpu::spawn(bytes, move || spool.hold(sort(&texts)?))));
    }

    pub fn is_full(&self) -> bool {
        self.taken.files.len() >= COMMIT_FILES
    }

    pub fn cut(&mut self) -> Taken {
        self.close_file();
        mem::take(&mut self.taken)
    }
}

impl Taken {
    pub async fn store(self, files: &SlotFiles, run: &mut RunChanges) -> Result<()> {
        run.rejects_without_id += self.rejects_without_id;
        let put = |piece: Task<io::Result<Piece>>| async move {
            let (file, data) = (files.new_name("items"), piece.await?.into_bytes().await?);
            let bytes = data.len() as u64;
            files.put(&file, data).await.map(|()| RecordsFile { file, bytes })
        };
        let puts: Vec<_> = self.files.into_iter().map(put).collect();
        run.items.extend(futures::future::try_join_all(puts).await?);
        Ok(())
    }
}

/// Whether an item that fails at this stage has the id that it would have had at the end. A pipelet is taken to leave
/// an id alone, since nothing tells what it writes.
pub(crate) fn has_its_id(spec: &Pipeline, stage: Option<Stage>) -> bool {
    let is_in_id = |name: &String| {
        let is_word = |c: char| c.is_alphanumeric() || c == '_';
        let mut found = spec.item_id.match_indices(name.as_str());
        found.any(|(at, _)| {
            !spec.item_id[..at].ends_with(is_word) && !spec.item_id[at + name.len()..].starts_with(is_word)
        })
    };
    let edits_id = |step: &Step| match step {
        Step::Set(fields) => fields.keys().any(is_in_id),
        Step::Remove(names) => names.iter().any(is_in_id),
        _ => false,
    };
    match stage {
        None | Some(Stage::Seeds | Stage::Explode) => false,
        Some(Stage::Step(index)) => !spec.steps.iter().skip(index).any(edits_id),
        Some(_) => true,
    }
}
