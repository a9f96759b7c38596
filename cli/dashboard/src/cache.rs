//! A copy of the objects that watches keep current, so that open pages cost the API server nothing.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use axum::http::StatusCode;
use futures::StreamExt;
use sluice_views::{Change, Kind, Location, Object};

use crate::{Flags, Problem};

/// A watch that recovers says nothing until an object changes, while one that fails says so again within this time.
const PROBLEM_LASTS: Duration = Duration::from_secs(75);

pub struct ObjectCache {
    pub location: Location,
    pub all_namespaces: bool,
    pub flags: Flags,
    kinds: Mutex<BTreeMap<Kind, CachedKind>>,
}

#[derive(Default)]
struct CachedKind {
    /// By namespace and name.
    objects: BTreeMap<(String, String), Arc<Object>>,
    /// Why the copy may be out of date, and when that was last so.
    problem: Option<(String, Instant)>,
}

impl ObjectCache {
    /// Fails if the first look does, since that is a wrong flag more often than an outage.
    pub async fn start(location: Location, all_namespaces: bool, flags: Flags) -> anyhow::Result<Arc<Self>> {
        let cache = Arc::new(Self { location, all_namespaces, flags, kinds: Mutex::default() });
        for kind in Kind::ALL {
            let mut changes = cache.location.watch(kind, cache.location.scope(all_namespaces), None);
            if let Some(first) = changes.next().await {
                cache.apply(kind, Ok(first?));
            }
            let cache = cache.clone();
            tokio::spawn(async move {
                while let Some(change) = changes.next().await {
                    cache.apply(kind, change);
                }
            });
        }
        Ok(cache)
    }

    pub fn title(&self) -> String {
        self.location.describe(self.location.scope(self.all_namespaces))
    }

    pub fn all(&self, kind: Kind) -> Vec<Arc<Object>> {
        self.lock().entry(kind).or_default().objects.values().cloned().collect()
    }

    /// Only what is in the copy can be asked about, so a request cannot reach beyond the chosen namespace.
    pub fn get(&self, kind: Kind, namespace: &str, name: &str) -> Result<Arc<Object>, Problem> {
        let found = self.lock().entry(kind).or_default().objects.get(&(namespace.into(), name.into())).cloned();
        found.ok_or_else(|| {
            Problem(StatusCode::NOT_FOUND, format!("{}/{name} is not in {}", kind.short(), self.title()))
        })
    }

    pub fn problem(&self) -> Option<String> {
        let is_recent = |(_, when): &(String, Instant)| when.elapsed() < PROBLEM_LASTS;
        self.lock().values().find_map(|copy| copy.problem.clone().filter(is_recent)).map(|(text, _)| text)
    }

    fn apply(&self, kind: Kind, change: anyhow::Result<Change>) {
        let key = |object: &Object| (object.namespace().to_owned(), object.name().to_owned());
        let mut kinds = self.lock();
        let copy = kinds.entry(kind).or_default();
        copy.problem = change.as_ref().err().map(|error| (format!("{error:#}"), Instant::now()));
        match change {
            Ok(Change::All(objects)) => {
                copy.objects = objects.into_iter().map(|object| (key(&object), object)).collect()
            }
            Ok(Change::Written(object)) => drop(copy.objects.insert(key(&object), object)),
            Ok(Change::Deleted(object)) => drop(copy.objects.remove(&key(&object))),
            Err(_) => {}
        }
    }

    fn lock(&self) -> MutexGuard<'_, BTreeMap<Kind, CachedKind>> {
        self.kinds.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
