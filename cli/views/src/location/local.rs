//! The objects that a local run keeps in its storage.

use std::{collections::HashMap, path::Path, sync::Arc, time::Duration};

use anyhow::{Context, bail};
use futures::{StreamExt, stream::BoxStream};
use sluice_model::Storage;
use sluice_store::{Store, Version, records_folder};

use super::Change;
use crate::{Kind, Object};

const POLL: Duration = Duration::from_millis(500);

#[derive(Clone)]
pub struct Local {
    pub storage: Storage,
    pub store: Arc<dyn Store>,
}

/// The objects of the last listing by key, so that only those that changed are read again.
type Known = HashMap<String, (Version, Arc<Object>)>;

impl Local {
    pub async fn open(storage: Storage) -> anyhow::Result<Self> {
        let store = sluice_store::open(&storage, "").await?;
        if storage.bucket().is_none() && !Path::new(&storage.url).is_dir() {
            bail!("the folder {} does not exist; give the --storage that sluice run had", storage.url);
        }
        Ok(Self { storage, store })
    }

    pub async fn namespaces(&self) -> anyhow::Result<Vec<String>> {
        let (root, mut names) = (records_folder(""), Vec::new());
        let mut after = None;
        while let Some(entry) = self.store.list(&root, after.as_deref(), 1).await?.pop() {
            let name = entry.key[root.len()..].split('/').next().unwrap_or_default().to_owned();
            // One request skips all of a namespace's records, however many there are.
            after = Some(format!("{root}{name}/{}", char::MAX));
            names.push(name);
        }
        Ok(names)
    }

    pub async fn get(&self, kind: Kind, namespace: &str, name: &str) -> anyhow::Result<Option<Arc<Object>>> {
        self.read(kind, &format!("{}{name:.220}.json", folder(kind, namespace))).await
    }

    pub async fn list(&self, kind: Kind, namespace: Option<&str>) -> anyhow::Result<Vec<Arc<Object>>> {
        self.list_again(kind, namespace, None, &mut Known::new()).await
    }

    pub fn watch(
        &self,
        kind: Kind,
        namespace: Option<&str>,
        name: Option<&str>,
    ) -> BoxStream<'static, anyhow::Result<Change>> {
        let scope = (self.clone(), namespace.map(str::to_owned), name.map(str::to_owned));
        let polls = futures::stream::unfold(
            (scope, Known::new(), Duration::ZERO),
            move |(scope, mut known, pause)| async move {
                tokio::time::sleep(pause).await;
                let (local, namespace, name) = &scope;
                let objects = local.list_again(kind, namespace.as_deref(), name.as_deref(), &mut known).await;
                Some((objects.map(Change::All), (scope, known, POLL)))
            },
        );
        polls.boxed()
    }

    async fn list_again(
        &self,
        kind: Kind,
        namespace: Option<&str>,
        name: Option<&str>,
        known: &mut Known,
    ) -> anyhow::Result<Vec<Arc<Object>>> {
        let namespaces = match namespace {
            Some(namespace) => vec![namespace.to_owned()],
            None => self.namespaces().await?,
        };
        let mut before = std::mem::take(known);
        for namespace in namespaces {
            let folder = folder(kind, &namespace);
            for entry in self.store.list(&folder, None, usize::MAX).await? {
                let stem = entry.key[folder.len()..].strip_suffix(".json");
                if stem.is_none() || name.is_some_and(|name| stem != Some(&format!("{name:.220}"))) {
                    continue;
                }
                let object = match before.remove(&entry.key) {
                    Some((version, object)) if version == entry.version => Some(object),
                    _ => self.read(kind, &entry.key).await?,
                };
                known.extend(object.map(|object| (entry.key, (entry.version, object))));
            }
        }
        Ok(known.values().map(|(_, object)| object.clone()).collect())
    }

    async fn read(&self, kind: Kind, key: &str) -> anyhow::Result<Option<Arc<Object>>> {
        let Some((bytes, _)) = self.store.get(key).await? else { return Ok(None) };
        let damaged = || format!("{} is damaged; delete it, and the next run writes it again", self.store.url(key));
        Ok(Some(Arc::new(Object::decode(kind, serde_json::from_slice(&bytes).with_context(damaged)?))))
    }
}

fn folder(kind: Kind, namespace: &str) -> String {
    format!("{}/objects/{}/", records_folder(namespace), kind.resource().plural)
}
