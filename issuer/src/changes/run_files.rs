//! A run's items, as they wait to be compared. This is a stored format.
//!
//! Each file has some of the items, sorted by fingerprint and cut into zstd frames. A frame follows its first and last
//! keys (8 bytes each), its size and its length in the file (4 each). So the items of one partition are in a few frames
//! of each file, however many partitions there turn out to be.

use std::{
    collections::VecDeque,
    fs::File,
    io::{self, Write},
    ops::RangeInclusive,
    os::unix::fs::FileExt,
    sync::{Arc, OnceLock},
};

use futures::{StreamExt, TryStreamExt, stream};

use super::catalogue::damaged;
use crate::{
    cpu,
    error::Result,
    id_record::{Record, packer, unpack},
    state::{RecordsFile, SlotFiles},
};

/// A frame of each file is in memory during the comparison, which is this small a share of them all.
const FRAMES_IN_A_FILE: usize = 256;
const MIN_FRAME_BYTES: usize = 4 << 10;

/// These files are read once, so speed matters more than size.
const LEVEL: i32 = -3;

const HEADER_BYTES: usize = 24;

/// Makes a file of the records in `texts`. Of those with one id and one kind it keeps the first.
pub(super) fn sort(texts: &[Vec<u8>]) -> io::Result<Vec<u8>> {
    let records: Vec<_> = texts.iter().flat_map(|text| Record::all(text)).collect();
    let mut order: Vec<_> =
        records.iter().zip(0_u32..).map(|(it, place)| (it.fingerprint, it.kind as u8, place)).collect();
    order.sort_unstable();
    order.dedup_by_key(|(fingerprint, kind, _)| (*fingerprint, *kind));

    let bytes: usize = texts.iter().map(Vec::len).sum();
    let frame_bytes = (bytes / FRAMES_IN_A_FILE).max(MIN_FRAME_BYTES);
    let (mut packer, mut file, mut text, mut first) = (packer(LEVEL)?, Vec::with_capacity(bytes / 2), Vec::new(), None);
    for (index, (.., place)) in order.iter().enumerate() {
        let record = &records[*place as usize];
        let from = *first.get_or_insert(record.key());
        record.write(&mut text);
        if text.len() >= frame_bytes || index + 1 == order.len() {
            let frame = packer.compress(&text)?;
            file.extend([from, record.key()].map(u64::to_le_bytes).as_flattened());
            file.extend([text.len() as u32, frame.len() as u32].map(u32::to_le_bytes).as_flattened());
            file.extend_from_slice(&frame);
            text.clear();
            first = None;
        }
    }
    file.shrink_to_fit();
    Ok(file)
}

/// A frame in the scratch file. The first partition that needs it unpacks it, and the last one frees it.
pub(crate) struct Frame {
    keys: RangeInclusive<u64>,
    pub bytes: u32,
    start: u64,
    length: u32,
    url: Arc<str>,
    scratch: Arc<File>,
    text: OnceLock<Result<Vec<u8>>>,
}

impl Frame {
    pub fn records(&self) -> Result<impl Iterator<Item = Record<'_>>> {
        let text = self.text.get_or_init(|| {
            let mut frame = vec![0; self.length as usize];
            self.scratch.read_exact_at(&mut frame, self.start)?;
            let text = unpack(&frame, self.bytes.into()).ok_or_else(|| damaged(&self.url))?;
            let keys = Record::all(&text).next().zip(Record::all(&text).last());
            let is_as_listed = keys.is_some_and(|(first, last)| (first.key()..=last.key()) == self.keys);
            if is_as_listed { Ok(text) } else { Err(damaged(&self.url)) }
        });
        Ok(Record::all(text.as_ref().map_err(Clone::clone)?))
    }
}

/// The frames of each of a run's files that have yet to be compared.
pub(crate) struct RunFiles {
    files: Vec<VecDeque<Arc<Frame>>>,
    /// The size of all their records.
    pub bytes: u64,
}

impl RunFiles {
    /// Copies the files into the scratch folder, where a frame can be read without a request.
    pub async fn fetch(files: &SlotFiles, stored: Vec<RecordsFile>) -> Result<Self> {
        let scratch = Arc::new(tempfile::tempfile_in(&files.cx.scratch)?);
        let mut fetched =
            stream::iter(stored).map(|file| async move { super::fetch(files, &file).await }).buffered(4).boxed();
        let (mut run, mut end) = (Self { files: Vec::new(), bytes: 0 }, 0);
        while let Some(file) = fetched.try_next().await? {
            let frames = list(&file.data, end, &file.url.as_str().into(), &scratch);
            let frames = frames.filter(|_| file.data.len() as u64 == file.bytes).ok_or_else(|| damaged(&file.url))?;
            run.bytes += frames.iter().map(|frame| u64::from(frame.bytes)).sum::<u64>();
            run.files.push(frames);
            end += file.data.len() as u64;
            let mut scratch = Arc::clone(&scratch);
            cpu::spawn(file.data.len(), move || scratch.write_all(&file.data)).await?;
        }
        Ok(run)
    }

    /// The frames that may have these keys, in the order in which their items were read. Keys are asked for in order.
    pub fn take(&mut self, keys: &RangeInclusive<u64>) -> Vec<Arc<Frame>> {
        let mut taken = Vec::new();
        for frames in &mut self.files {
            taken.extend(frames.iter().take_while(|frame| frame.keys.start() <= keys.end()).cloned());
            while frames.pop_front_if(|frame| frame.keys.end() <= keys.end()).is_some() {}
        }
        taken
    }
}

/// The frames of a file that starts at `offset` in the scratch file.
fn list(data: &[u8], offset: u64, url: &Arc<str>, scratch: &Arc<File>) -> Option<VecDeque<Arc<Frame>>> {
    let (mut frames, mut rest) = (VecDeque::new(), data);
    while !rest.is_empty() {
        let (keys, sizes) = rest.split_off(..HEADER_BYTES)?.split_at(16);
        let (keys, sizes) = (keys.as_chunks().0, sizes.as_chunks().0);
        let (start, length) = (offset + (data.len() - rest.len()) as u64, u32::from_le_bytes(sizes[1]));
        rest.split_off(..length as usize)?;
        frames.push_back(Arc::new(Frame {
            keys: u64::from_le_bytes(keys[0])..=u64::from_le_bytes(keys[1]),
            bytes: u32::from_le_bytes(sizes[0]),
            start,
            length,
            url: Arc::clone(url),
            scratch: Arc::clone(scratch),
            text: OnceLock::new(),
        }));
    }
    Some(frames)
}
