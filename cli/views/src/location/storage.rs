//! Finds an object's storage, and opens it from wherever the user sits.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use anyhow::{Context, anyhow, bail};
use k8s_openapi::api::core::v1::Secret;
use kube::Api;
use sluice_model::Storage;
use sluice_store::{Jobs, Store};
use tokio::sync::Mutex;

use super::{Backend, Cluster, Location};
use crate::{Kind, Object};

/// The stores that have been opened, by namespace and settings.
pub(super) type Opened = Arc<Mutex<HashMap<String, Arc<dyn Store>>>>;

impl Location {
    pub fn storage_of(&self, object: &Object) -> anyhow::Result<Storage> {
        match &self.backend {
            Backend::Local(local) => Ok(local.storage.clone()),
            Backend::Cluster(_) => object.storage().with_context(|| {
                format!("{object} has no storage yet, since it has not started; see why with sluice status {object}")
            }),
        }
    }

    pub async fn store_of(&self, object: &Object) -> anyhow::Result<Arc<dyn Store>> {
        self.open(&self.storage_of(object)?, object.namespace()).await
    }

    pub async fn jobs_of(&self, object: &Object) -> anyhow::Result<Jobs> {
        Ok(Jobs::new(self.store_of(object).await?, object.namespace()))
    }

    /// Each store that an object in the namespace uses.
    pub async fn stores(&self) -> anyhow::Result<Vec<Arc<dyn Store>>> {
        if let Backend::Local(local) = &self.backend {
            return Ok(vec![local.store.clone()]);
        }
        let lists = Kind::ALL.map(|kind| self.list(kind, Some(&self.namespace)));
        let objects = futures::future::try_join_all(lists).await?.concat();
        let address = |storage: &Storage| (storage.url.trim_end_matches('/').to_owned(), storage.endpoint.clone());
        let distinct: BTreeMap<_, _> = objects.iter().filter_map(|o| o.storage()).map(|s| (address(&s), s)).collect();
        if distinct.is_empty() {
            let here = self.describe(Some(&self.namespace));
            bail!("no object in {here} shows where its storage is; name it with --storage s3://BUCKET/PREFIX");
        }
        futures::future::try_join_all(distinct.values().map(|storage| self.open(storage, &self.namespace))).await
    }

    /// With the keys in its Secret if the user may read that, and otherwise with the user's own.
    pub async fn open(&self, storage: &Storage, namespace: &str) -> anyhow::Result<Arc<dyn Store>> {
        let cluster = match &self.backend {
            Backend::Local(local) if *storage == local.storage => return Ok(local.store.clone()),
            Backend::Local(_) => return Ok(sluice_store::open(storage, sluice_model::OUTPUT_CREDENTIALS_PREFIX).await?),
            Backend::Cluster(cluster) => cluster,
        };
        // Whoever writes to a cluster must not be able to point this command at the user's own files.
        if storage.bucket().is_none() {
            bail!("storage.url is {:?}, which is no bucket; on a cluster, write s3://BUCKET/PREFIX", storage.url);
        }
        let (mut opened, key) = (self.opened.lock().await, format!("{namespace} {storage:?}"));
        if let Some(store) = opened.get(&key) {
            return Ok(store.clone());
        }
        let variables = match &storage.secret_ref {
            Some(secret) => read_secret(cluster, namespace, &secret.name).await?,
            None => BTreeMap::new(),
        };
        let reached = Storage { endpoint: self.endpoint.clone().or(storage.endpoint.clone()), ..storage.clone() };
        let store = sluice_store::open_with(&reached, &|name| variables.get(name).cloned()).await?;
        match store.list(&sluice_store::records_folder(namespace), None, 1).await {
            Err(sluice_store::Error::Unavailable(cause)) if self.endpoint.is_none() && storage.endpoint.is_some() => {
                bail!("{cause}. If that address exists only in the cluster, forward a port and pass it as --endpoint")
            }
            listed => listed?,
        };
        opened.insert(key, store.clone());
        Ok(store)
    }
}

async fn read_secret(cluster: &Cluster, namespace: &str, name: &str) -> anyhow::Result<BTreeMap<String, String>> {
    let name = crate::checked_name(name).map_err(|reason| anyhow!("storage.secretRef: {reason}"))?;
    match Api::<Secret>::namespaced(cluster.client.clone(), namespace).get(&name).await {
        Ok(secret) => {
            let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
            Ok(secret.data.unwrap_or_default().into_iter().map(|(key, value)| (key, text(&value.0))).collect())
        }
        Err(kube::Error::Api(status)) if matches!(status.code, 403 | 404) => {
            tracing::warn!(
                "the Secret {name} cannot be read ({}), so your own AWS credentials are used",
                status.reason
            );
            Ok(BTreeMap::new())
        }
        Err(error) => Err(cluster.explain(error)),
    }
}
