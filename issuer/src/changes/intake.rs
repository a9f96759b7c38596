//! Gathers a run's items while its input is read, for the next commit to store.

use std::{io, mem, sync::Arc};

use super::run_files::sort;
use crate::{
    context::Context,
    cpu::{self, Task},
    error::Result,
    output::{Piece, Records, Spool},
    state::{RecordsFile, RunChanges, SlotFiles},
};

/// A commit is due at this many files, so that they are stored while the next ones are read.
const COMMIT_FILES: usize = 4;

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
