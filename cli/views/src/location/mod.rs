//! Where objects are: on a cluster, or in the storage of a local run. Commands that only look work on both.

mod cluster;
mod local;
mod storage;

use std::sync::Arc;

use anyhow::{anyhow, bail};
use futures::{StreamExt, stream::BoxStream};
use sluice_model::{Storage, did_you_mean};
use sluice_terminal::Usage;

use self::local::Local;
use crate::{Kind, Object, Reference};

pub use cluster::{Cluster, decode};

#[derive(Clone)]
pub struct Location {
    backend: Backend,
    pub namespace: String,
    endpoint: Option<String>,
    opened: storage::Opened,
}

#[derive(Clone)]
enum Backend {
    Cluster(Cluster),
    Local(Local),
}

/// News about the objects of one kind.
pub enum Change {
    /// These are all that there are.
    All(Vec<Arc<Object>>),
    Written(Arc<Object>),
    Deleted(Arc<Object>),
}

impl From<Cluster> for Location {
    fn from(cluster: Cluster) -> Self {
        let namespace = cluster.client.default_namespace().to_owned();
        Self { backend: Backend::Cluster(cluster), namespace, endpoint: None, opened: Default::default() }
    }
}

impl Location {
    /// The storage of local runs. With no `namespace`, it is the only one there, or else `default`.
    pub async fn in_storage(storage: Storage, namespace: Option<String>) -> anyhow::Result<Self> {
        let local = Local::open(storage).await?;
        let namespace = match namespace {
            Some(namespace) => namespace,
            None => <[String; 1]>::try_from(local.namespaces().await?).map_or_else(|_| "default".into(), |[only]| only),
        };
        Ok(Self { backend: Backend::Local(local), namespace, endpoint: None, opened: Default::default() })
    }

    /// A cluster whose object stores are reached at `endpoint`, if there is one, and not at their own address.
    pub fn on_cluster(cluster: Cluster, endpoint: Option<String>) -> Self {
        Self { endpoint, ..cluster.into() }
    }

    pub fn cluster(&self) -> Option<&Cluster> {
        match &self.backend {
            Backend::Cluster(cluster) => Some(cluster),
            Backend::Local(_) => None,
        }
    }

    /// The namespace to list, or none for all.
    pub fn scope(&self, all_namespaces: bool) -> Option<&str> {
        (!all_namespaces).then_some(&self.namespace)
    }

    /// For messages: `namespace crawls of context prod`.
    pub fn describe(&self, namespace: Option<&str>) -> String {
        let title = match &self.backend {
            Backend::Cluster(cluster) => &cluster.title,
            Backend::Local(local) => &local.storage.url,
        };
        namespace.map_or_else(|| title.clone(), |namespace| format!("namespace {namespace} of {title}"))
    }

    /// In the order of namespace and name.
    pub async fn list(&self, kind: Kind, namespace: Option<&str>) -> anyhow::Result<Vec<Arc<Object>>> {
        let mut objects = match &self.backend {
            Backend::Cluster(cluster) => cluster.list(kind, namespace).await?,
            Backend::Local(local) => local.list(kind, namespace).await?,
        };
        objects.sort_by(|a, b| (a.namespace(), a.name()).cmp(&(b.namespace(), b.name())));
        Ok(objects)
    }

    /// Other namespaces that have objects, as far as the user may look. It is a hint, and may leave some out.
    pub async fn other_namespaces(&self) -> Vec<String> {
        let mut names = match &self.backend {
            Backend::Cluster(cluster) => cluster.some_namespaces().await,
            Backend::Local(local) => local.namespaces().await.unwrap_or_default(),
        };
        names.retain(|name| *name != self.namespace);
        names.sort();
        names.dedup();
        names
    }

    pub async fn get(&self, kind: Kind, namespace: &str, name: &str) -> anyhow::Result<Option<Arc<Object>>> {
        match &self.backend {
            Backend::Cluster(cluster) => cluster.get(kind, namespace, name).await,
            Backend::Local(local) => local.get(kind, namespace, name).await,
        }
    }

    /// The one object of `kinds` that the user means.
    pub async fn find(&self, reference: &Reference, kinds: &[Kind]) -> anyhow::Result<Arc<Object>> {
        if reference.kind.is_some_and(|kind| !kinds.contains(&kind)) {
            let forms: Vec<_> = kinds.iter().map(|kind| format!("{}/NAME", kind.short())).collect();
            bail!(Usage(format!("this command does not apply to {reference}; name {}", forms.join(" or "))));
        }
        let kinds = if reference.kind.is_some() { reference.kind.as_slice() } else { kinds };
        let lookups = kinds.iter().map(|kind| self.get(*kind, &self.namespace, &reference.name));
        let found: Vec<_> = futures::future::try_join_all(lookups).await?.into_iter().flatten().collect();
        match found.as_slice() {
            [object] => Ok(object.clone()),
            [first, second, ..] => {
                bail!(Usage(format!("{reference} names both {first} and {second}; write one of those")))
            }
            [] => {
                let lists = kinds.iter().map(|kind| self.list(*kind, Some(&self.namespace)));
                let others = futures::future::try_join_all(lists).await?.concat();
                let hint = did_you_mean(&reference.name, others.iter().map(|object| object.name()));
                let hint = if hint.is_empty() { "; sluice list -A shows what there is" } else { &hint };
                bail!("{reference} is not in {}{hint}", self.describe(Some(&self.namespace)))
            }
        }
    }

    /// Starts with [`Change::All`], never ends, and goes on after an error.
    pub fn watch(
        &self,
        kind: Kind,
        namespace: Option<&str>,
        name: Option<&str>,
    ) -> BoxStream<'static, anyhow::Result<Change>> {
        match &self.backend {
            Backend::Cluster(cluster) => cluster.watch(kind, namespace, name),
            Backend::Local(local) => local.watch(kind, namespace, name),
        }
    }

    /// The object, then each later state of it. An outage is ridden out, and its deletion is an error.
    pub fn follow(&self, object: &Arc<Object>) -> BoxStream<'static, anyhow::Result<Arc<Object>>> {
        let title = object.to_string();
        let later = self.watch(object.kind, Some(object.namespace()), Some(object.name())).filter_map(move |change| {
            let deleted = || anyhow!("{title} was deleted");
            std::future::ready(match change {
                Ok(Change::All(mut objects)) => Some(objects.pop().ok_or_else(deleted)),
                Ok(Change::Written(object)) => Some(Ok(object)),
                Ok(Change::Deleted(_)) => Some(Err(deleted())),
                Err(error) => {
                    tracing::warn!("{error:#}; trying again");
                    None
                }
            })
        });
        futures::stream::iter([Ok(object.clone())]).chain(later).boxed()
    }
}
