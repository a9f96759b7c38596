//! Which of the watched namespaces are served. One is served once all its kinds have been listed, since a controller
//! with part of a cache would take what is missing for deleted. One that cannot be listed holds up no other.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Mutex,
    time::{Duration, Instant},
};

use k8s_openapi::api::core::v1::ObjectReference;
use kube::runtime::events::EventType;

use crate::{Context, controller::lock};

/// The API server forgets an event after an hour.
const REMIND_AFTER: Duration = Duration::from_mins(30);

/// By namespace, where an empty name stands for all.
pub(crate) struct Served(Mutex<BTreeMap<String, Listing>>);

struct Listing {
    missing_kinds: BTreeSet<String>,
    /// When a failure to list was last reported, until the namespace is served again.
    reported: Option<Instant>,
}

impl Served {
    pub fn new(namespaces: &[String]) -> Self {
        let kinds = || ["Pod", "Workflow", "CronWorkflow", "Issuer"].map(String::from).into();
        let namespaces = namespaces.iter().cloned().chain(namespaces.is_empty().then(String::new));
        Self(Mutex::new(namespaces.map(|name| (name, Listing { missing_kinds: kinds(), reported: None })).collect()))
    }

    pub fn contains(&self, namespace: &str) -> bool {
        let all = lock(&self.0);
        all.get(namespace).or(all.get("")).is_some_and(|listing| listing.missing_kinds.is_empty())
    }

    /// Each watched namespace, and whether listing it has failed.
    pub fn failures(&self) -> Vec<(String, bool)> {
        lock(&self.0).iter().map(|(name, listing)| (name.clone(), listing.reported.is_some())).collect()
    }
}

impl Context {
    pub(crate) fn note_listed(&self, namespace: &str, kind: &str) {
        {
            let mut all = lock(&self.served.0);
            let Some(listing) = all.get_mut(namespace) else { return };
            if !listing.missing_kinds.remove(kind) || !listing.missing_kinds.is_empty() {
                return;
            }
            listing.reported = None;
        }
        tracing::info!(namespace, "the controllers are running");
        self.workflows.wake_all(namespace);
        self.cron_workflows.wake_all(namespace);
        self.issuers.wake_all(namespace);
    }

    pub(crate) fn note_unlisted(self: &std::sync::Arc<Self>, namespace: &str, kind: &str, cause: &str) {
        let mut all = lock(&self.served.0);
        let Some(listing) = all.get_mut(namespace) else { return };
        listing.missing_kinds.insert(kind.to_owned());
        if listing.reported.is_some_and(|time| time.elapsed() < REMIND_AFTER) {
            return;
        }
        listing.reported = Some(Instant::now());
        let note = match namespace {
            "" => format!("no namespace is served: {cause}"),
            _ => format!(
                "the namespace {namespace:?} is not served; take it out of watchNamespaces, or create it and upgrade the \
                 chart: {cause}"
            ),
        };
        tracing::warn!(namespace, "{note}");
        let Some(home) = &self.settings.home else { return };
        let lease = ObjectReference {
            api_version: Some("coordination.k8s.io/v1".into()),
            kind: Some("Lease".into()),
            namespace: Some(home.namespace.clone()),
            name: Some(home.lease.clone()),
            ..ObjectReference::default()
        };
        let cx = self.clone();
        tokio::spawn(async move { cx.publish(lease, EventType::Warning, "NamespaceNotServed", &note).await });
    }
}
