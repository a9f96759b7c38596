//! Follows the items file as the job writes it, and cuts it into batches of whole lines.

use std::{
    fs::File,
    io::{self, ErrorKind, Read, Seek, SeekFrom},
    mem,
    path::PathBuf,
    time::{Duration, Instant},
};

use serde::de::IgnoredAny;

const BATCH_LINES: usize = 10_000;
const BATCH_BYTES: usize = 8 << 20;
const MAX_LINE_BYTES: usize = 128 << 20;
/// This much of what was read last must still be there, or the file has been written anew.
const ANCHOR_BYTES: usize = 256;

pub(super) struct ItemsFile {
    path: PathBuf,
    /// How far the file has been read.
    offset: u64,
    anchor: Vec<u8>,
    /// Read, and not yet in a batch.
    pending: Vec<u8>,
    pending_since: Option<Instant>,
    /// Things that the job's author should hear of.
    pub notes: Vec<String>,
}

impl ItemsFile {
    pub fn new(path: PathBuf) -> Self {
        Self { path, offset: 0, anchor: Vec::new(), pending: Vec::new(), pending_since: None, notes: Vec::new() }
    }

    /// The next batch, if it is full or has waited for `max_age`. None for that age means that the job has ended.
    /// The batch before it must have been stored, since its place in the file is given back.
    pub fn next_batch(&mut self, max_age: Option<Duration>) -> io::Result<Option<Vec<u8>>> {
        let at_end = self.read_more()?;
        if let (None, Ok(target), false) = (max_age, self.path.read_link(), self.path.exists()) {
            let target = target.display();
            return Err(io::Error::other(format!("links to {target}, which is not there; link an absolute path")));
        }
        let window = &self.pending[..self.pending.len().min(BATCH_BYTES)];
        let full = memchr::memchr_iter(b'\n', window).nth(BATCH_LINES - 1);
        let Some(newline) = full.or_else(|| memchr::memrchr(b'\n', &self.pending)) else {
            return Ok(if at_end && max_age.is_none() { self.last_line() } else { None });
        };
        let waited = self.pending_since.get_or_insert_with(Instant::now).elapsed();
        if full.is_none() && self.pending.len() < BATCH_BYTES && max_age.is_some_and(|age| waited < age) {
            return Ok(None);
        }
        self.pending_since = None;
        Ok(Some(self.pending.drain(..=newline).collect()))
    }

    /// A last line needs no newline, but one that a kill cut short is no item.
    fn last_line(&mut self) -> Option<Vec<u8>> {
        let mut line = mem::take(&mut self.pending);
        if line.trim_ascii().is_empty() {
            return None;
        }
        if serde_json::from_slice::<IgnoredAny>(&line).is_err_and(|error| error.is_eof()) {
            self.notes
                .push(format!("the last {} bytes of SLUICE_ITEMS_FILE are half a line, and left out", line.len()));
            return None;
        }
        line.push(b'\n');
        Some(line)
    }

    /// Reads until there is a batch's worth with a whole line in it. Returns whether the end came first.
    fn read_more(&mut self) -> io::Result<bool> {
        // Opened each time, since the job may move another file into its place.
        let mut file = match File::open(&self.path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(true),
            file => file?,
        };
        let mut found = Vec::new();
        file.seek(SeekFrom::Start(self.offset - self.anchor.len() as u64))?;
        (&file).take(self.anchor.len() as u64).read_to_end(&mut found)?;
        if found != self.anchor {
            self.notes.push("SLUICE_ITEMS_FILE was written anew; append to it, or items may be missed".into());
            (self.offset, self.anchor, self.pending) = (0, Vec::new(), Vec::new());
            file.rewind()?;
        }
        self.release_stored(&file);
        while self.pending.len() < BATCH_BYTES || memchr::memchr(b'\n', &self.pending).is_none() {
            if self.pending.len() > MAX_LINE_BYTES {
                return Err(io::Error::other("a line is longer than 128 MiB; write one JSON object on each line"));
            }
            let length = (&file).take(1 << 20).read_to_end(&mut self.pending)?;
            if length == 0 {
                return Ok(true);
            }
            self.offset += length as u64;
            self.anchor = self.pending[self.pending.len().saturating_sub(ANCHOR_BYTES)..].to_vec();
        }
        Ok(false)
    }

    /// Frees the disk under what has been stored, in steps so large that a small file can still be read back. A file
    /// that has another name, by a link of either kind, is the user's and stays as it is.
    #[cfg(target_os = "linux")]
    fn release_stored(&self, read: &File) {
        use std::os::unix::fs::{MetadataExt, OpenOptionsExt};

        use nix::fcntl::{FallocateFlags, OFlag, fallocate};
        const STEP: u64 = 32 << 20;
        let stored = self.offset.saturating_sub((self.pending.len() + ANCHOR_BYTES) as u64) / STEP * STEP;
        if stored > 0
            && let Ok(file) = File::options().write(true).custom_flags(OFlag::O_NOFOLLOW.bits()).open(&self.path)
            && let (Ok(found), Ok(read)) = (file.metadata(), read.metadata())
            && (found.dev(), found.ino(), found.nlink()) == (read.dev(), read.ino(), 1)
        {
            // A file system with no holes keeps the whole file.
            let flags = FallocateFlags::FALLOC_FL_PUNCH_HOLE | FallocateFlags::FALLOC_FL_KEEP_SIZE;
            let _ = fallocate(file, flags, 0, stored as _);
        }
    }

    #[cfg(not(target_os = "linux"))]
    fn release_stored(&self, _: &File) {}
}

#[cfg(test)]
mod tests {
    use std::{fs, io::Write, os::unix::fs::MetadataExt};

    use tempfile::NamedTempFile;

    use super::*;

    const LONG: Option<Duration> = Some(Duration::from_secs(3600));
    const NOW: Option<Duration> = Some(Duration::ZERO);

    fn follow(text: &str) -> (NamedTempFile, ItemsFile) {
        let mut file = NamedTempFile::new().unwrap();
        file.write_all(text.as_bytes()).unwrap();
        let items = ItemsFile::new(file.path().to_owned());
        (file, items)
    }

    fn next(items: &mut ItemsFile, max_age: Option<Duration>) -> Option<String> {
        items.next_batch(max_age).unwrap().map(|batch| String::from_utf8(batch).unwrap())
    }

    #[test]
    fn a_batch_is_cut_by_count_or_by_age_and_holds_whole_lines() {
        let (mut file, mut items) = follow(&("{}\n".repeat(BATCH_LINES + 1) + "{\"a\""));
        assert_eq!(next(&mut items, LONG).unwrap().lines().count(), BATCH_LINES);
        assert_eq!(next(&mut items, LONG), None);
        assert_eq!(next(&mut items, NOW).unwrap(), "{}\n");
        assert_eq!(next(&mut items, NOW), None);
        file.write_all(b":1}\n").unwrap();
        assert_eq!(next(&mut items, NOW).unwrap(), "{\"a\":1}\n");
    }

    #[test]
    fn a_last_line_needs_no_newline_unless_it_is_cut_short() {
        for (text, kept) in [("{\"a\":1}", true), ("{\"a\":NaN}", true), ("{\"a\":\"b", false)] {
            let (_file, mut items) = follow(text);
            assert_eq!(next(&mut items, None), kept.then(|| format!("{text}\n")));
            assert_eq!(items.notes.is_empty(), kept);
        }
    }

    #[test]
    fn a_file_that_is_written_anew_is_read_from_its_start() {
        let (file, mut items) = follow("{\"a\":1}\n");
        assert!(next(&mut items, NOW).is_some());
        fs::write(&file, "{\"b\":2}\n{\"c\":3}\n").unwrap();
        assert_eq!(next(&mut items, NOW).unwrap(), "{\"b\":2}\n{\"c\":3}\n");
    }

    #[test]
    fn a_file_that_is_linked_is_read_and_stays_as_it_was() {
        let text = format!("\"{}\"\n", "x".repeat(3 << 20)).repeat(15);
        let ((own, _), folder) = (follow(&text), tempfile::tempdir().unwrap());
        let [soft, hard, broken] = ["soft", "hard", "broken"].map(|name| folder.path().join(name));
        let is_read_and_kept = |path: PathBuf| {
            let mut items = ItemsFile::new(path);
            std::iter::from_fn(|| next(&mut items, None)).collect::<String>() == text
                && fs::read(&own).unwrap() == text.as_bytes()
        };
        std::os::unix::fs::symlink(&own, &soft).unwrap();
        assert!(is_read_and_kept(soft));
        fs::hard_link(&own, &hard).unwrap();
        assert!(is_read_and_kept(hard));

        std::os::unix::fs::symlink("relative.jl", &broken).unwrap();
        let mut items = ItemsFile::new(broken);
        assert_eq!(next(&mut items, NOW), None);
        assert!(items.next_batch(None).unwrap_err().to_string().contains("links to relative.jl"));
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn batches_are_cut_by_size_and_their_disk_is_given_back() {
        let text = format!("\"{}\"\n", "x".repeat(3 << 20)).repeat(12);
        let (file, mut items) = follow(&text);
        let batches: Vec<_> = std::iter::from_fn(|| next(&mut items, None)).collect();
        assert!(batches.concat() == text && batches.iter().all(|batch| batch.len() < BATCH_BYTES + (1 << 20)));
        assert!(fs::metadata(&file).unwrap().blocks() * 512 < 8 << 20);
    }
}
