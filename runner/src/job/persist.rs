//! `persist`: carries folders from a run that succeeded to the next, as one archive in storage.

use std::{
    fs::{self, File},
    io::{self, ErrorKind, Write},
    os::unix::fs::FileExt,
    path::{Component, Path, PathBuf},
    sync::Arc,
};

use sluice_model::messages::JobSpec;
use sluice_store::{Condition, Entry, Jobs, Store, Upload};
use tokio::task::spawn_blocking;

use super::{files::Files, recorder::patiently};
use crate::Error;

const PART_BYTES: u64 = 16 << 20;

pub(super) struct Persist<'a> {
    spec: &'a JobSpec,
    store: &'a Arc<dyn Store>,
    /// The archive, on its way in or out.
    scratch: PathBuf,
}

impl<'a> Persist<'a> {
    pub fn of(spec: &'a JobSpec, store: &'a Arc<dyn Store>, files: &Files) -> Option<Self> {
        (!spec.persist.is_empty()).then(|| Self { spec, store, scratch: files.folder().join("persist.tar.zst") })
    }

    /// Returns the key of the archive that the job starts with.
    pub async fn restore(&self) -> Result<Option<String>, Error> {
        let (spec, jobs) = (self.spec, Jobs::new(Arc::clone(self.store), &self.spec.namespace));
        let run = spec.run_context.clone().unwrap_or_default();
        let persisted = jobs.persisted(&run, &spec.task, &spec.identity);
        let Some(archive) = patiently(async || persisted.latest().await).await? else { return Ok(None) };
        self.download(&archive).await?;
        self.on_a_thread(unpack).await.map_err(|error| {
            let way_out = match error.kind() {
                ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem => "let the job's user write there",
                ErrorKind::StorageFull => "give the pod more disk",
                _ => "delete it to start with nothing",
            };
            Error(format!("persist: cannot unpack {} ({error}); {way_out}", self.store.url(&archive.key)))
        })?;
        fs::remove_file(&self.scratch).map_err(Error::during("persist"))?;
        Ok(Some(archive.key))
    }

    /// The archive that the job started with stays, for this run may yet fail.
    pub async fn save(&self, restored: Option<&str>) -> Result<(), Error> {
        let (spec, jobs) = (self.spec, Jobs::new(Arc::clone(self.store), &self.spec.namespace));
        let run = spec.run_context.clone().unwrap_or_default();
        let persisted = jobs.persisted(&run, &spec.task, &spec.identity);
        let Some(key) = patiently(async || persisted.key_for(&spec.key, spec.attempt).await).await? else {
            return Ok(());
        };
        self.on_a_thread(pack).await.map_err(Error::during("cannot pack the folders"))?;
        self.upload(&key).await?;
        let kept: Vec<_> = [key.as_str()].into_iter().chain(restored).collect();
        patiently(async || persisted.delete_all_but(&kept).await).await
    }

    async fn on_a_thread(&self, work: fn(&Path, &Path, &[PathBuf]) -> io::Result<()>) -> io::Result<()> {
        let (archive, base) = (self.scratch.clone(), PathBuf::from(self.spec.working_dir.as_deref().unwrap_or(".")));
        let folders: Vec<_> =
            self.spec.persist.iter().map(|folder| sluice_model::clean_folder(folder).into()).collect();
        spawn_blocking(move || work(&archive, &base, &folders)).await?
    }

    async fn download(&self, archive: &Entry) -> Result<(), Error> {
        let unwritable = || Error::during("persist: cannot write in the scratch folder");
        let mut file = File::create(&self.scratch).map_err(unwritable())?;
        for start in (0..archive.size).step_by(PART_BYTES as usize) {
            let range = start..archive.size.min(start + PART_BYTES);
            let data = patiently(async || self.store.read(&archive.key, None, range.clone()).await).await?;
            file.write_all(&data).map_err(unwritable())?;
        }
        Ok(())
    }

    async fn upload(&self, key: &str) -> Result<(), Error> {
        let file = File::open(&self.scratch).map_err(Error::during("cannot read the archive"))?;
        let size = file.metadata().map_err(Error::during("cannot read the archive"))?.len();
        if size <= PART_BYTES {
            let data = read_part(&file, 0, size)?;
            return patiently(async || self.store.put(key, data.clone(), Condition::Always).await).await.map(drop);
        }
        let upload = patiently(async || self.store.begin_upload(key, "").await).await?;
        let sent = self.send_parts(&upload, &file, size).await;
        if sent.is_err() {
            // What is left of it, the bucket's own sweep removes.
            let _ = self.store.abort_upload(&upload).await;
        }
        sent
    }

    async fn send_parts(&self, upload: &Upload, file: &File, size: u64) -> Result<(), Error> {
        let mut tags = Vec::new();
        for (number, start) in (1..).zip((0..size).step_by(PART_BYTES as usize)) {
            let data = read_part(file, start, size)?;
            tags.push(patiently(async || self.store.put_part(upload, number, data.clone().into()).await).await?);
        }
        // No other job has this key, so an object there is of a try whose reply was lost.
        patiently(async || match self.store.stat(&upload.key).await? {
            Some(_) => Ok(()),
            None => self.store.complete_upload(upload, &tags).await,
        })
        .await
    }
}

fn read_part(file: &File, start: u64, size: u64) -> Result<bytes::Bytes, Error> {
    let mut data = vec![0; PART_BYTES.min(size - start) as usize];
    file.read_exact_at(&mut data, start).map_err(Error::during("cannot read the archive"))?;
    Ok(data.into())
}

/// The folders themselves are left out, since each may be a mount or a link that the job's user does not own.
fn pack(archive: &Path, base: &Path, folders: &[PathBuf]) -> io::Result<()> {
    let mut encoder = zstd::Encoder::new(File::create(archive)?, 1)?;
    encoder.include_checksum(true)?;
    let mut builder = tar::Builder::new(encoder);
    builder.follow_symlinks(false);
    let naming = |path: &Path, error: io::Error| io::Error::new(error.kind(), format!("{}: {error}", path.display()));
    let mut pending: Vec<_> = folders.iter().filter(|folder| base.join(folder).exists()).cloned().collect();
    while let Some(folder) = pending.pop() {
        for entry in fs::read_dir(base.join(&folder)).map_err(|error| naming(&folder, error))? {
            let entry = entry?;
            let (kind, name) = (entry.file_type()?, folder.join(entry.file_name()));
            if kind.is_dir() || kind.is_file() || kind.is_symlink() {
                builder.append_path_with_name(entry.path(), &name).map_err(|error| naming(&name, error))?;
            }
            pending.extend(kind.is_dir().then_some(name));
        }
    }
    builder.into_inner()?.finish().map(drop)
}

/// Files keep their times, by which Scrapy's HTTP cache expires. A folder that `persist` no longer lists is left out.
fn unpack(archive: &Path, base: &Path, folders: &[PathBuf]) -> io::Result<()> {
    let mut archive = tar::Archive::new(zstd::Decoder::new(File::open(archive)?)?);
    for entry in archive.entries()? {
        let mut entry = entry?;
        let name = entry.path()?.into_owned();
        let is_plain = name.components().all(|component| matches!(component, Component::Normal(_)));
        if is_plain && folders.iter().any(|folder| name.starts_with(folder)) {
            let path = base.join(name);
            if entry.header().entry_type().is_dir() {
                fs::create_dir_all(path)?;
            } else {
                path.parent().map_or(Ok(()), fs::create_dir_all)?;
                entry.unpack(path)?;
            }
        }
    }
    // The checksum comes after the last entry.
    io::copy(&mut archive.into_inner(), &mut io::sink()).map(drop)
}
