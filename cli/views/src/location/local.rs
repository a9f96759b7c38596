//! The objects that a local run keeps in its storage.

use std::{collections::HashMap, path::Path, sync::Arc, time::Duration};

use anyhow::{Context, bail};
use futures::{StreamExt, stream::BoxStream};
use sluice_model::Storage;
use sluice_store::{Entry, Store, Version, records_folder};

use super::Change;
use crate::{Kind, Object, saved};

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
        let Some(entry) = self.store.stat(&key(kind, namespace, name)).await? else { return Ok(None) };
        self.look(kind, &entry, None).await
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
            let wanted = name.map(|name| key(kind, &namespace, name));
            let folder = saved::folder(&kind.resource().plural, &namespace);
            for entry in self.store.list(&folder, None, usize::MAX).await? {
                if !saved::is_object(&entry) || wanted.as_ref().is_some_and(|wanted| *wanted != entry.key) {
                    continue;
                }
                let unchanged = before.remove(&entry.key).filter(|(version, _)| *version == entry.version);
                let object = self.look(kind, &entry, unchanged.map(|(_, object)| object)).await?;
                known.extend(object.map(|object| (entry.key, (entry.version, object))));
            }
        }
        Ok(known.values().map(|(_, object)| object.clone()).collect())
    }

    /// The object at `entry`, which is read unless it is `known`, and whether its run is still there.
    async fn look(&self, kind: Kind, entry: &Entry, known: Option<Arc<Object>>) -> anyhow::Result<Option<Arc<Object>>> {
        let object = if known.is_some() { known } else { self.read(kind, &entry.key).await? };
        let Some(object) = object else { return Ok(None) };
        let left_at = if object.has_result() { None } else { saved::left_at(&*self.store, entry).await? };
        if left_at == object.left_at {
            return Ok(Some(object));
        }
        let mut object = Object::decode(kind, object.stored.clone());
        object.left_at = left_at;
        Ok(Some(Arc::new(object)))
    }

    async fn read(&self, kind: Kind, key: &str) -> anyhow::Result<Option<Arc<Object>>> {
        let Some((bytes, _)) = self.store.get(key).await? else { return Ok(None) };
        let damaged = || format!("{} is damaged; delete it, and the next run writes it again", self.store.url(key));
        Ok(Some(Arc::new(Object::decode(kind, serde_json::from_slice(&bytes).with_context(damaged)?))))
    }
}

fn key(kind: Kind, namespace: &str, name: &str) -> String {
    saved::key(&kind.resource().plural, namespace, name)
}
