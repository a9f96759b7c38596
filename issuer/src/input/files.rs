//! Finds input files, in name order.

use std::{collections::HashSet, sync::Arc};

use sluice_model::{clean_folder, issuer::FilesInput};

use super::{Source, Taken, turns::Turns};
use crate::{
    block::InputInfo,
    context::Context,
    error::Result,
    fingerprint::Fingerprint,
    output::find_time,
    read::Input,
    state::{FileTicket, Paths, Ticket},
};

const PAGE: usize = 10_000;

/// The end of the names of replayed rejects that need no exploding.
pub(crate) const EXPLODED_SUFFIX: &str = ".items.jl";

pub(super) struct Files {
    cx: Arc<Context>,
    /// With its last slash.
    folder: String,
    prefix: String,
    /// Where the listing goes on. A pass runs to the end before it starts again, so no name is starved.
    after: Option<String>,
    queue: Turns<FileTicket>,
    /// With `keep`: the files that are consumed or on their way.
    kept: Option<HashSet<Fingerprint>>,
}

/// Whether a path, relative to its folder, is one that is read.
pub fn is_input(path: &str) -> bool {
    !path.to_lowercase().ends_with(".tmp")
        && path.split('/').all(|name| !name.is_empty() && !name.starts_with(['.', '_']))
}

pub(crate) fn input_folder(files: &FilesInput) -> String {
    format!("{}/", clean_folder(files.folder.as_deref().unwrap_or_default()))
}

impl Files {
    pub fn new(cx: &Arc<Context>, spec: &FilesInput, kept: Option<HashSet<Fingerprint>>) -> Self {
        let folder = input_folder(spec);
        let prefix = cx.slot.slot.as_ref().map_or_else(|| folder.clone(), |slot| format!("{folder}{slot}_"));
        Self { cx: Arc::clone(cx), folder, prefix, after: None, queue: Turns::new(), kept }
    }

    /// The rejects that the user has asked to be read again.
    pub fn replayed(cx: &Arc<Context>) -> Self {
        let folder = Paths::new(&cx.slot).replay();
        Self { cx: Arc::clone(cx), prefix: folder.clone(), folder, after: None, queue: Turns::new(), kept: None }
    }

    fn input(&self, file: FileTicket) -> Input {
        let exploded = file.key.ends_with(EXPLODED_SUFFIX) && self.folder == Paths::new(&self.cx.slot).replay();
        let source = super::default_source(&self.cx);
        let spec = self.cx.slot.spec.input.files().filter(|_| self.folder != Paths::new(&self.cx.slot).replay());
        let info = InputInfo { key: file.key.clone(), source, exploded, ..InputInfo::default() };
        Input { reading: spec.map(FilesInput::reading).unwrap_or_default(), ..Input::new(Ticket::File(file), info) }
    }

    async fn list_page(&mut self, taken: &mut Taken) -> Result<()> {
        taken.forget_settled();
        let cx = &self.cx;
        let page = cx.retry(|| cx.store.list(&self.prefix, self.after.as_deref(), PAGE)).await?;
        self.after = page.last().filter(|_| page.len() == PAGE).map(|entry| entry.key.clone());
        for file in page.into_iter().map(FileTicket::from) {
            let path = &file.key[self.folder.len()..];
            let is_new = is_input(path)
                && self.kept.as_mut().is_none_or(|kept| kept.insert(Fingerprint::of_file(&file)))
                && taken.insert(Ticket::File(file.clone()));
            if is_new {
                // A batch's name has its source before its time.
                let turn = cx.slot.spec.input.max_inputs_per_loop.and(find_time(path)).map_or(0, |(start, _)| start);
                self.queue.push(&path[..turn], file.clone());
            }
        }
        Ok(())
    }
}

#[async_trait::async_trait]
impl Source for Files {
    async fn resume(&mut self, ticket: &Ticket) -> Result<Option<Input>> {
        Ok(match ticket {
            Ticket::File(file) if file.key.starts_with(&self.prefix) => {
                self.kept.iter_mut().for_each(|kept| _ = kept.insert(Fingerprint::of_file(file)));
                Some(self.input(file.clone()))
            }
            _ => None,
        })
    }

    async fn poll(&mut self, most: usize, taken: &mut Taken) -> Result<Vec<Input>> {
        let mut from_the_start = false;
        while self.queue.len() == 0 && !(from_the_start && self.after.is_none()) {
            from_the_start |= self.after.is_none();
            self.list_page(taken).await?;
        }
        Ok(self.queue.take(most).into_iter().map(|file| self.input(file)).collect())
    }

    fn backlog(&self) -> u64 {
        self.queue.len() as u64
    }
}
