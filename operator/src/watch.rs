//! Watches one kind, in every namespace or in the listed ones, as one stream of changes.

use std::{collections::HashSet, fmt::Debug, sync::Arc, time::Duration};

use futures::{Stream, StreamExt, stream};
use k8s_openapi::NamespaceResourceScope;
use kube::{
    Api, Resource,
    runtime::{WatchStreamExt, watcher},
};

use crate::{
    Context,
    error::describe,
    stored::{Key, Unparsed, key},
};

/// Small, since a page is held whole and each of its objects may have 1.5 MB.
const PAGE_SIZE: u32 = 25;
const RETRY_FORBIDDEN: Duration = Duration::from_secs(5);

pub(crate) enum Change<K> {
    Applied(K),
    Gone(Key),
    /// Every object that exists in this namespace has been seen. An empty name stands for all.
    Listed(String),
}

/// Never ends: a broken watch is logged and started again. A namespace that cannot be listed stops being served.
pub(crate) fn changes<K>(
    cx: &Arc<Context>,
    config: watcher::Config,
) -> impl Stream<Item = Change<Unparsed<K>>> + Send + use<K>
where
    K: Resource<DynamicType = (), Scope = NamespaceResourceScope> + Clone + Debug + Send + 'static,
{
    let apis: Vec<(String, Api<Unparsed<K>>)> = match &cx.settings.namespaces[..] {
        [] => vec![(String::new(), Api::all(cx.client.clone()))],
        listed => listed.iter().map(|name| (name.clone(), Api::namespaced(cx.client.clone(), name))).collect(),
    };
    let config = config.page_size(PAGE_SIZE);
    stream::select_all(apis.into_iter().map(|(namespace, api)| {
        let (cx, mut known) = (cx.clone(), Known { namespace, ..Known::default() });
        let changes = move |event: watcher::Result<_>| {
            if let Some(cause) = event.as_ref().err().and_then(why_unlisted) {
                cx.note_unlisted(&known.namespace, &K::kind(&()), &cause);
            }
            stream::iter(known.changes(event))
        };
        events(api, config.clone()).flat_map(changes).boxed()
    }))
}

/// A watch that was forbidden starts with a new list, which is the only sign that it is allowed again.
fn events<K>(api: Api<K>, config: watcher::Config) -> impl Stream<Item = watcher::Result<watcher::Event<K>>> + Send
where
    K: Resource + Clone + Debug + serde::de::DeserializeOwned + Send + 'static,
    K::DynamicType: Send,
{
    let start = move || watcher(api.clone(), config.clone()).default_backoff().boxed();
    stream::unfold((start(), start, false), async |(mut events, start, was_forbidden)| {
        if was_forbidden {
            tokio::time::sleep(RETRY_FORBIDDEN).await;
            events = start();
        }
        let event = events.next().await?;
        let is_forbidden = event.as_ref().is_err_and(|error| refusal(error).is_some());
        Some((event, (events, start, is_forbidden)))
    })
}

fn refusal(error: &watcher::Error) -> Option<String> {
    use watcher::Error::{InitialListFailed, WatchError, WatchStartFailed};
    let (InitialListFailed(kube::Error::Api(status)) | WatchStartFailed(kube::Error::Api(status)) | WatchError(status)) =
        error
    else {
        return None;
    };
    matches!(status.code, 401 | 403 | 404).then(|| status.message.clone())
}

fn why_unlisted(error: &watcher::Error) -> Option<String> {
    match error {
        watcher::Error::InitialListFailed(error) => Some(describe(error)),
        other => refusal(other),
    }
}

/// The objects of one watch. When it has to list again, those that it does not find were deleted meanwhile.
#[derive(Default)]
struct Known {
    namespace: String,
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
                let is_news = !std::mem::replace(&mut self.listed, true);
                let gone = std::mem::take(&mut self.unconfirmed).into_iter().map(Change::Gone);
                return gone.chain(is_news.then(|| Change::Listed(self.namespace.clone()))).collect();
            }
            Err(error) if why_unlisted(&error).is_some() => self.listed = false,
            Err(error) => tracing::warn!(kind = %K::kind(&()), %error, "the watch broke, and starts again"),
        }
        Vec::new()
    }
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::Pod;
    use kube::{ResourceExt, core::ObjectMeta};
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
            Change::Listed(_) => "listed".into(),
        });
        assert_eq!(changes.collect::<Vec<_>>(), ["a", "b", "listed", "a", "b", "-a"]);
    }
}
