//! The files in an issuer's output folder, and the first items of one.

use std::sync::Arc;

use anyhow::{Context, ensure};
use futures::TryStreamExt;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sluice_issuer::{
    admin::{is_input, read_file},
    json::unescape,
};
use sluice_model::clean_folder;
use sluice_store::Store;

use crate::{Location, slots::Slots};

/// How many of a folder's names are looked at.
const MOST_LISTED: usize = 10_000;

pub struct Delivery {
    store: Arc<dyn Store>,
    /// With its last slash.
    folder: String,
    /// Relative to the folder.
    manifest: Option<String>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Listing {
    pub url: String,
    /// The latest first.
    pub files: Vec<DeliveredFile>,
    /// The folder has more names than were looked at.
    pub is_cut: bool,
    /// The issuer writes one, whether or not it is there.
    pub expects_manifest: bool,
    /// It may be that of an earlier run.
    pub manifest: Option<Manifest>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Manifest {
    pub flow_id: String,
    pub complete: bool,
    pub items: u64,
    pub files: Vec<ManifestEntry>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ManifestEntry {
    pub name: String,
    pub items: u64,
}

#[derive(Debug, Serialize)]
pub struct DeliveredFile {
    /// Relative to the folder.
    pub name: String,
    pub bytes: u64,
    pub modified: Timestamp,
}

/// An item's fields. Each value is text as it stands in the file, so that no number is rounded.
pub type Fields = Vec<(String, String)>;

impl Delivery {
    /// None for an issuer that has no output.
    pub async fn of(location: &Location, slots: &Slots) -> anyhow::Result<Option<Self>> {
        let Some(output) = &slots.all[0].spec.output else { return Ok(None) };
        let folder = format!("{}/", clean_folder(&output.folder));
        let manifest = output.manifest.as_deref().map(clean_folder);
        Ok(Some(Self { store: slots.output_store(location).await?, folder, manifest }))
    }

    async fn manifest(&self) -> anyhow::Result<Option<Manifest>> {
        let Some(key) = self.manifest.as_ref().map(|name| format!("{}{name}", self.folder)) else { return Ok(None) };
        let Some((json, _)) = self.store.get(&key).await? else { return Ok(None) };
        serde_json::from_slice(&json).with_context(|| format!("{} is no manifest of Sluice's", self.store.url(&key)))
    }

    pub async fn list(&self) -> anyhow::Result<Listing> {
        let entries = self.store.list(&self.folder, None, MOST_LISTED).await?;
        let is_cut = entries.len() == MOST_LISTED;
        let files = entries.into_iter().map(|entry| DeliveredFile {
            name: entry.key[self.folder.len()..].to_owned(),
            bytes: entry.size,
            modified: entry.modified,
        });
        let mut files: Vec<_> =
            files.filter(|file| is_input(&file.name) && self.manifest.as_ref() != Some(&file.name)).collect();
        files.sort_by(|a, b| (b.modified, &b.name).cmp(&(a.modified, &a.name)));
        let (expects_manifest, manifest) = (self.manifest.is_some(), self.manifest().await?);
        Ok(Listing { url: self.store.url(&self.folder), files, is_cut, expects_manifest, manifest })
    }

    /// The first `most` items of one of its files.
    pub async fn sample(&self, name: &str, most: usize) -> anyhow::Result<Vec<Fields>> {
        ensure!(is_input(name), "{name:?} is no file of {}", self.store.url(&self.folder));
        let key = format!("{}{name}", self.folder);
        let gone = || format!("{} is not there; its reader may have taken it", self.store.url(&key));
        let mut blocks = read_file(&self.store, self.store.stat(&key).await?.with_context(gone)?);
        let text = |json: &[u8]| match json.first() {
            Some(b'"') => String::from_utf8_lossy(&unescape(json)).into_owned(),
            _ => String::from_utf8_lossy(json).into_owned(),
        };
        let mut items = Vec::new();
        while items.len() < most
            && let Some(block) = blocks.try_next().await?
        {
            for (item, _) in block.items().take(most - items.len()) {
                items.push(item.fields().map(|(name, value)| (text(name), text(value))).collect());
            }
        }
        Ok(items)
    }
}
