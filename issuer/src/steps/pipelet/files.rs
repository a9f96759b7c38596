//! The root of a pipelet's `self.files`.

use std::path::{self, Component, Path, PathBuf};

use sluice_model::Storage;
use tokio::{fs, io::AsyncWriteExt};

use crate::Error;

const PIECE_BYTES: u64 = 8 << 20;

/// The folder that `files` names. One in S3 is downloaded to `copy`, from the endpoint of the issuer's storage.
pub async fn root(field: &str, files: &str, storage: &Storage, copy: PathBuf) -> Result<PathBuf, Error> {
    let remote = Storage { url: files.into(), ..storage.clone() };
    if remote.bucket().is_none() {
        let missing = || Error::Stalled(format!("{field}: there is no folder {files}; name one, or an s3:// URL"));
        return path::absolute(files).ok().filter(|path| path.is_dir()).ok_or_else(missing);
    }
    let store = sluice_store::open(&remote, "").await?;
    let mut entries = store.list("", None, usize::MAX).await?;
    let is_plain = |key: &str| Path::new(key).components().all(|part| matches!(part, Component::Normal(_)));
    entries.retain(|entry| !entry.key.is_empty() && !entry.key.ends_with('/') && is_plain(&entry.key));
    if entries.is_empty() {
        return Err(Error::Stalled(format!("{field}: there is nothing under {files}; name a folder that has files")));
    }
    for entry in entries {
        let path = copy.join(&entry.key);
        fs::create_dir_all(path.parent().unwrap_or(&copy)).await?;
        let mut file = fs::File::create(&path).await?;
        for start in (0..entry.size).step_by(PIECE_BYTES as usize) {
            let range = start..entry.size.min(start + PIECE_BYTES);
            let piece = store.read(&entry.key, Some(&entry.version), range).await?;
            file.write_all(&piece).await?;
        }
        file.flush().await?;
    }
    Ok(copy)
}
