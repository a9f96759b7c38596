//! The run's copy of a task's input. Parts that start hours apart share out the same rows, whatever becomes of the file.
//!
//! A part stores the rows in pieces of its own, and then the index, if there is none. That one write decides whose copy
//! counts. The claim only keeps a thousand parts from making a thousand copies.

use std::{mem, ops::Range, sync::Arc, time::Duration};

use bytes::Bytes;
use futures::TryStreamExt;
use serde::{Deserialize, Serialize};
use sluice_model::{messages::JobSpec, task_input::JobInput};
use sluice_store::{Condition, Error as StoreError, Jobs, Store};
use tokio::time::{Instant, sleep};

use super::source;
use crate::{Error, job::recorder::patiently};

const FORMAT: u32 = 1;
const PIECE_ROWS: u64 = 10_000;
const PIECE_BYTES: usize = 8 << 20;
/// A claim is rewritten with each piece. One that has not changed for this long is of a part that died.
const CLAIM_LIFE: Duration = Duration::from_secs(20);
const POLL: Duration = Duration::from_millis(250);

/// A stored format. A piece has a line for each row: an item, or a JSON string that says why the row is none.
#[derive(Serialize, Deserialize)]
struct Index {
    version: u32,
    input: JobInput,
    /// The job among whose data the pieces are.
    job: String,
    /// The rows in each piece.
    pieces: Vec<u64>,
}

pub(super) struct Pinned<'a> {
    place: Place<'a>,
    index: Index,
}

struct Place<'a> {
    spec: &'a JobSpec,
    store: &'a Arc<dyn Store>,
    jobs: Jobs,
    index_key: String,
    claim_key: String,
}

impl<'a> Pinned<'a> {
    pub async fn get_or_make(spec: &'a JobSpec, input: &JobInput, store: &'a Arc<dyn Store>) -> Result<Self, Error> {
        let jobs = Jobs::new(Arc::clone(store), &spec.namespace);
        let index_key = jobs.input_index_key(&spec.run_context.clone().unwrap_or_default(), &spec.task);
        let place = Place { spec, store, jobs, claim_key: format!("{index_key}.claim"), index_key };
        let index = match place.index_or_turn().await? {
            Some(index) => index,
            None => {
                let made = place.make(input).await;
                patiently(async || store.delete(&place.claim_key, None).await).await?;
                made?
            }
        };
        if index.input != *input {
            return Err(Error(format!(
                "input has changed since this run copied it, and the parts would not add up; rerun with --from-task {}",
                spec.task
            )));
        }
        Ok(Self { place, index })
    }

    pub fn rows(&self) -> u64 {
        self.index.pieces.iter().sum()
    }

    /// The pieces that have rows at these positions, each with the position of its first row.
    pub fn pieces_in(&self, span: Range<u64>) -> impl Iterator<Item = (usize, u64)> {
        let spans = self.index.pieces.iter().scan(0, |end, rows| Some(mem::replace(end, *end + rows)..*end));
        let overlapping = spans.enumerate().filter(move |(_, rows)| rows.start < span.end && span.start < rows.end);
        overlapping.map(|(piece, rows)| (piece, rows.start))
    }

    pub async fn read(&self, piece: usize) -> Result<Vec<u8>, Error> {
        let Place { spec, store, jobs, .. } = &self.place;
        let key = jobs.input_piece_key(&self.index.job, piece);
        let way_out = format!("rerun with --from-task {}", spec.task);
        let Some((data, _)) = patiently(async || store.get(&key).await).await? else {
            return Err(Error(format!("this run's copy of the input has been pruned; {way_out}")));
        };
        zstd::decode_all(&*data).map_err(|error| Error(format!("{} is damaged ({error}); {way_out}", store.url(&key))))
    }
}

impl Place<'_> {
    async fn index(&self) -> Result<Option<Index>, Error> {
        let Some((data, _)) = patiently(async || self.store.get(&self.index_key).await).await? else { return Ok(None) };
        let index = serde_json::from_slice::<Index>(&data).ok().filter(|index| index.version <= FORMAT);
        let url = self.store.url(&self.index_key);
        index.map(Some).ok_or_else(|| Error(format!("{url} is damaged or from a newer Sluice; start a fresh run")))
    }

    /// Waits until there is an index, or it is this part's turn to make one.
    async fn index_or_turn(&self) -> Result<Option<Index>, Error> {
        let (mut seen, mut since) = (None, Instant::now());
        loop {
            let claim = patiently(async || self.store.get(&self.claim_key).await).await?.map(|(text, _)| text);
            // After the claim, which goes only once the index is there.
            if let Some(index) = self.index().await? {
                return Ok(Some(index));
            }
            let is_ours = match &claim {
                None => self.create(&self.claim_key, self.claim(0)).await?,
                Some(_) if claim == seen => since.elapsed() > CLAIM_LIFE,
                Some(text) => *text == self.claim(0),
            };
            if is_ours {
                return Ok(None);
            }
            if claim != seen {
                (seen, since) = (claim, Instant::now());
            }
            sleep(POLL).await;
        }
    }

    fn claim(&self, pieces: usize) -> Bytes {
        format!("{} {pieces}", self.spec.key).into()
    }

    /// False if the key was taken.
    async fn create(&self, key: &str, data: Bytes) -> Result<bool, Error> {
        patiently(async || match self.store.put(key, data.clone(), Condition::Absent).await {
            Err(StoreError::Changed(_)) => Ok(false),
            written => written.map(|_| true),
        })
        .await
    }

    /// Gives the index that counts, which may be another part's.
    async fn make(&self, input: &JobInput) -> Result<Index, Error> {
        let mut ours = Index { version: FORMAT, input: input.clone(), job: self.spec.key.clone(), pieces: Vec::new() };
        let copied = self.copy(input, &mut ours).await;
        if copied.is_ok() {
            self.create(&self.index_key, serde_json::json!(ours).to_string().into()).await?;
        }
        let index = self.index().await?;
        if index.as_ref().is_none_or(|index| index.job != ours.job) {
            for key in (0..ours.pieces.len()).map(|piece| self.jobs.input_piece_key(&ours.job, piece)) {
                patiently(async || self.store.delete(&key, None).await).await?;
            }
        }
        let vanished = || Error(format!("{} was deleted as it was written", self.store.url(&self.index_key)));
        index.ok_or_else(|| copied.err().unwrap_or_else(vanished))
    }

    async fn copy(&self, input: &JobInput, index: &mut Index) -> Result<(), Error> {
        let mut rows = source::rows(self.spec, &input.source, self.store).await?;
        let (mut piece, mut has_items, mut first_fault) = (source::Rows::default(), false, None);
        while let Some(more) = rows.try_next().await? {
            has_items |= more.has_items;
            first_fault = first_fault.or(more.first_fault);
            piece.text.extend(more.text);
            piece.count += more.count;
            if piece.count >= PIECE_ROWS || piece.text.len() >= PIECE_BYTES {
                self.store_piece(index, mem::take(&mut piece)).await?;
            }
        }
        // Such a file is not pinned, so that a plain retry reads it again.
        if let Some(fault) = first_fault.filter(|_| !has_items) {
            return Err(Error(format!("the input has no items: {fault}")));
        }
        if piece.count > 0 { self.store_piece(index, piece).await } else { Ok(()) }
    }

    async fn store_piece(&self, index: &mut Index, rows: source::Rows) -> Result<(), Error> {
        let data = Bytes::from(zstd::encode_all(&*rows.text, 1).map_err(Error::during("cannot compress the input"))?);
        let key = self.jobs.input_piece_key(&index.job, index.pieces.len());
        index.pieces.push(rows.count);
        patiently(async || self.store.put(&key, data.clone(), Condition::Always).await).await?;
        let claim = self.claim(index.pieces.len());
        patiently(async || self.store.put(&self.claim_key, claim.clone(), Condition::Always).await).await.map(drop)
    }
}
