//! Watches one kind, in every namespace or in the listed ones, as one stream of changes.

use std::{borrow::Cow, collections::HashSet, fmt::Debug, sync::Arc};

use futures::{Stream, StreamExt, stream};
use k8s_openapi::NamespaceResourceScope;
use kube::{
    Api, Client, Resource, ResourceExt,
    core::ObjectMeta,
    runtime::{WatchStreamExt, watcher},
};
use serde::{Deserialize, Deserializer, de::DeserializeOwned, de::Error as _};
use serde_json::Value;
use sluice_model::Invalid;

/// A namespace and a name.
pub(crate) type Key = (String, String);

pub(crate) fn key(object: &impl Resource) -> Key {
    (object.namespace().unwrap_or_default(), object.name_any())
}

pub(crate) enum Change<K> {
    Applied(K),
    Gone(Key),
    /// Every object that existed at the start has been seen. It comes once.
    Listed,
}

/// Never ends: a broken watch is logged and started again.
pub(crate) fn changes<K>(
    client: &Client,
    namespaces: &[String],
    config: watcher::Config,
) -> impl Stream<Item = Change<K>> + Send + use<K>
where
    K: Resource<DynamicType = (), Scope = NamespaceResourceScope> + Clone + Debug + DeserializeOwned + Send + 'static,
{
    let apis: Vec<Api<K>> = match namespaces {
        [] => vec![Api::all(client.clone())],
        listed => listed.iter().map(|namespace| Api::namespaced(client.clone(), namespace)).collect(),
    };
    // Small pages, since a page is decoded whole before its objects are slimmed.
    let config = config.page_size(100);
    let mut unlisted = apis.len();
    let streams = apis.into_iter().map(|api| {
        let mut known = Known::default();
        watcher(api, config.clone()).default_backoff().flat_map(move |event| stream::iter(known.changes(event))).boxed()
    });
    stream::select_all(streams).filter(move |change| {
        let listed = matches!(change, Change::Listed);
        unlisted -= usize::from(listed);
        std::future::ready(!listed || unlisted == 0)
    })
}

/// The objects of one watch. When it has to list again, those that it does not find were deleted meanwhile.
#[derive(Default)]
struct Known {
    present: HashSet<Key>,
    unconfirmed: HashSet<Key>,
    listed: bool,
}

impl Known {
    fn changes<K: Resource<DynamicType = ()>>(&mut self, event: watcher::Result<watcher::Event<K>>) -> Vec<Change<K>> {
        match event {
            Ok(watcher::Event::Init) => self.unconfirmed.extend(self.present.drain()),
            Ok(watcher::Event::Apply(object) | watcher::Event::InitApply(object)) => {
                self.unconfirmed.remove(&key(&object));
                self.present.insert(key(&object));
                return vec![Change::Applied(object)];
            }
            Ok(watcher::Event::Delete(object)) => {
                self.present.remove(&key(&object));
                return vec![Change::Gone(key(&object))];
            }
            Ok(watcher::Event::InitDone) => {
                let first = !std::mem::replace(&mut self.listed, true);
                let gone = std::mem::take(&mut self.unconfirmed).into_iter().map(Change::Gone);
                return gone.chain(first.then_some(Change::Listed)).collect();
            }
            Err(error) => tracing::warn!(kind = %K::kind(&()), %error, "the watch broke, and starts again"),
        }
        Vec::new()
    }
}

/// An object as it is stored. One that cannot be decoded does not break its watch. Unlike kube's
/// `DeserializeGuard` this names the field at fault, and keeps the status.
#[derive(Clone, Debug)]
pub(crate) enum Stored<K> {
    Decoded(Arc<K>),
    Undecodable(Arc<Undecodable>),
}

#[derive(Clone, Debug)]
pub(crate) struct Undecodable {
    pub metadata: ObjectMeta,
    pub status: Value,
    pub notify: Value,
    pub fault: Invalid,
}

impl<K> Stored<K> {
    pub fn decoded(&self) -> Option<Arc<K>> {
        match self {
            Self::Decoded(object) => Some(object.clone()),
            Self::Undecodable(_) => None,
        }
    }
}

impl<'de, K: DeserializeOwned> Deserialize<'de> for Stored<K> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut object = Value::deserialize(deserializer)?;
        // Each of these is about as large as the spec, and nothing here reads them.
        for (parent, name) in [
            ("/metadata", "managedFields"),
            ("/metadata/annotations", "kubectl.kubernetes.io/last-applied-configuration"),
        ] {
            object.pointer_mut(parent).and_then(Value::as_object_mut).map(|fields| fields.remove(name));
        }
        Ok(match serde_path_to_error::deserialize(&object) {
            Ok(decoded) => Self::Decoded(Arc::new(decoded)),
            Err(error) => Self::Undecodable(Arc::new(Undecodable {
                metadata: ObjectMeta::deserialize(&object["metadata"]).map_err(D::Error::custom)?,
                status: object["status"].clone(),
                notify: object["spec"].get("workflowSpec").unwrap_or(&object["spec"])["notify"].clone(),
                fault: Invalid::new(error.path().to_string(), error.inner().to_string()),
            })),
        })
    }
}

impl<K: Resource + Clone> Resource for Stored<K> {
    type DynamicType = K::DynamicType;
    type Scope = K::Scope;

    fn kind(dynamic: &Self::DynamicType) -> Cow<'_, str> {
        K::kind(dynamic)
    }

    fn group(dynamic: &Self::DynamicType) -> Cow<'_, str> {
        K::group(dynamic)
    }

    fn version(dynamic: &Self::DynamicType) -> Cow<'_, str> {
        K::version(dynamic)
    }

    fn plural(dynamic: &Self::DynamicType) -> Cow<'_, str> {
        K::plural(dynamic)
    }

    fn meta(&self) -> &ObjectMeta {
        match self {
            Self::Decoded(object) => object.meta(),
            Self::Undecodable(object) => &object.metadata,
        }
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        match self {
            Self::Decoded(object) => Arc::make_mut(object).meta_mut(),
            Self::Undecodable(object) => &mut Arc::make_mut(object).metadata,
        }
    }
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::Pod;
    use watcher::Event::{Init, InitApply, InitDone};

    use super::*;

    #[test]
    fn an_object_deleted_while_the_watch_was_broken_is_reported_gone() {
        let pod = |name: &str| {
            InitApply(Pod { metadata: ObjectMeta { name: Some(name.into()), ..Default::default() }, ..Pod::default() })
        };
        let mut known = Known::default();
        let events = [Init, pod("a"), pod("b"), InitDone, Init, pod("a"), Init, pod("b"), InitDone];
        let changes = events.into_iter().flat_map(|event| known.changes(Ok(event))).map(|change| match change {
            Change::Applied(pod) => pod.name_any(),
            Change::Gone((_, name)) => format!("-{name}"),
            Change::Listed => "listed".into(),
        });
        assert_eq!(changes.collect::<Vec<_>>(), ["a", "b", "listed", "a", "b", "-a"]);
    }
}
