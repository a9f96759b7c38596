//! A cluster, reached with the user's kubeconfig.

use std::{path::Path, sync::Arc, time::Duration};

use anyhow::{Context, anyhow};
use futures::{StreamExt, stream::BoxStream};
use kube::{
    Api, Client, Config,
    api::{DynamicObject, ListParams},
    config::{KubeConfigOptions, Kubeconfig},
    runtime::{WatchStreamExt, watcher},
};

use super::Change;
use crate::{Kind, Object};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const PAGE: u32 = 500;

#[derive(Clone)]
pub struct Cluster {
    pub client: Client,
    /// The context's name, or the API server's address.
    pub title: String,
}

impl Cluster {
    /// The arguments are kubectl's flags. The client's default namespace is the one that was asked for.
    pub async fn connect(
        kubeconfig: Option<&Path>,
        context: Option<&str>,
        namespace: Option<&str>,
    ) -> anyhow::Result<Self> {
        let file = kubeconfig.map_or_else(Kubeconfig::read, Kubeconfig::read_from);
        let (mut config, context) = match file {
            Ok(file) => {
                let context = context.map(str::to_owned).or_else(|| file.current_context.clone());
                let options = KubeConfigOptions { context: context.clone(), ..KubeConfigOptions::default() };
                let config = Config::from_custom_kubeconfig(file, &options).await;
                (config.map_err(no_cluster)?, context)
            }
            Err(error) if kubeconfig.is_some() || context.is_some() => return Err(no_cluster(error)),
            Err(error) => (Config::incluster().map_err(|_| no_cluster(error))?, None),
        };
        config.connect_timeout = Some(CONNECT_TIMEOUT);
        config.default_namespace = namespace.map_or(config.default_namespace, str::to_owned);
        let title = context.map_or_else(|| config.cluster_url.to_string(), |name| format!("context {name}"));
        Ok(Self { client: Client::try_from(config).with_context(|| format!("cannot use {title}"))?, title })
    }

    pub fn api(&self, kind: Kind, namespace: Option<&str>) -> Api<DynamicObject> {
        match namespace {
            Some(namespace) => Api::namespaced_with(self.client.clone(), namespace, &kind.resource()),
            None => Api::all_with(self.client.clone(), &kind.resource()),
        }
    }

    /// The API server's own words, without the client's debug output around them.
    pub fn explain(&self, error: kube::Error) -> anyhow::Error {
        match error {
            kube::Error::Api(status)
                if status.code == 404 && status.details.as_ref().is_none_or(|d| d.name.is_empty()) =>
            {
                anyhow!("Sluice is not installed in {}; install its chart, or choose another --context", self.title)
            }
            kube::Error::Api(status) if status.code == 401 => {
                anyhow!("{} does not accept your credentials; log in again", self.title)
            }
            kube::Error::Api(status) => anyhow!("{}", status.message),
            other => anyhow!("cannot reach {}: {}", self.title, anyhow::Error::new(other).root_cause()),
        }
    }

    pub(super) async fn list(&self, kind: Kind, namespace: Option<&str>) -> anyhow::Result<Vec<Arc<Object>>> {
        let (api, mut params, mut objects) = (self.api(kind, namespace), ListParams::default().limit(PAGE), Vec::new());
        loop {
            let page = api.list(&params).await.map_err(|error| self.explain(error))?;
            objects.extend(page.items.into_iter().map(|object| decode(kind, object)));
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                return Ok(objects);
            }
        }
    }

    /// Those of the first page of each kind.
    pub(super) async fn some_namespaces(&self) -> Vec<String> {
        let mut names = Vec::new();
        for kind in Kind::ALL {
            let page = self.api(kind, None).list_metadata(&ListParams::default().limit(PAGE)).await;
            names.extend(page.into_iter().flat_map(|page| page.items).filter_map(|object| object.metadata.namespace));
        }
        names
    }

    pub(super) async fn get(&self, kind: Kind, namespace: &str, name: &str) -> anyhow::Result<Option<Arc<Object>>> {
        let found = self.api(kind, Some(namespace)).get_opt(name).await.map_err(|error| self.explain(error))?;
        Ok(found.map(|object| decode(kind, object)))
    }

    pub(super) fn watch(
        &self,
        kind: Kind,
        namespace: Option<&str>,
        name: Option<&str>,
    ) -> BoxStream<'static, anyhow::Result<Change>> {
        let field_selector = name.map(|name| format!("metadata.name={name}"));
        let events = watcher(self.api(kind, namespace), watcher::Config { field_selector, ..Default::default() });
        let (cluster, mut listed) = (self.clone(), Vec::new());
        let changes = events.default_backoff().filter_map(move |event| {
            std::future::ready(match event {
                Ok(watcher::Event::Init) => {
                    listed.clear();
                    None
                }
                Ok(watcher::Event::InitApply(object)) => {
                    listed.push(decode(kind, object));
                    None
                }
                Ok(watcher::Event::InitDone) => Some(Ok(Change::All(std::mem::take(&mut listed)))),
                Ok(watcher::Event::Apply(object)) => Some(Ok(Change::Written(decode(kind, object)))),
                Ok(watcher::Event::Delete(object)) => Some(Ok(Change::Deleted(decode(kind, object)))),
                Err(watcher::Error::InitialListFailed(error) | watcher::Error::WatchStartFailed(error)) => {
                    Some(Err(cluster.explain(error)))
                }
                // A watch that expires or is cut starts again, and fails above if the server has really gone.
                Err(_) => None,
            })
        });
        changes.boxed()
    }
}

fn no_cluster(cause: kube::config::KubeconfigError) -> anyhow::Error {
    anyhow!(
        "found no cluster: {cause}; choose one with --kubeconfig or --context, or look at a local run with --storage \
         sluice-data"
    )
}

pub fn decode(kind: Kind, object: DynamicObject) -> Arc<Object> {
    Arc::new(Object::decode(kind, serde_json::json!(object)))
}
