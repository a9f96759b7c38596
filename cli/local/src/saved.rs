//! The copy of an object that a run keeps in its storage, and the lock that lets one run at a time have it.

use std::{
    cell::RefCell,
    convert::Infallible,
    env,
    fs::{self, DirBuilder},
    os::unix::fs::{DirBuilderExt, MetadataExt},
    path::PathBuf,
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, anyhow, ensure};
use kube::{Resource, ResourceExt};
use nix::unistd::geteuid;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;
use sluice_crds::v1alpha1::{Issuer, Notifications};
use sluice_model::Storage;
use sluice_runner::OUTAGE_LIMIT;
use sluice_store::{Condition, Error as StoreError, Lock, Role, Store, records_folder};
use sluice_views::saved::{self, HEARTBEAT, digest, heartbeat_key};

use crate::{LocalRun, plan::Plan};

/// How often a run that waits for another tries the lock.
const LOCK_POLL: Duration = Duration::from_millis(100);

pub struct SavedObject {
    store: Arc<dyn Store>,
    key: String,
    lock: Option<Box<dyn Send + Sync>>,
    /// The store answered when the run began, so a later silence is an outage and not a wrong address.
    has_answered: bool,
    /// Where to probe the store, if it is a bucket in which an issuer of the run keeps its state.
    probed_folder: Option<String>,
    /// They outlive a run, so each save adds them to the status.
    notifications: RefCell<Option<Notifications>>,
}

/// The records of the plan's Workflows and of its Issuers, once no other run has any of them.
pub async fn claim_all(plan: &Plan, run: &LocalRun) -> anyhow::Result<(Vec<SavedObject>, Vec<SavedObject>)> {
    let (mut workflows, mut issuers) = (Vec::new(), Vec::new());
    for workflow in &plan.workflows {
        let mut issuers = workflow.object.spec.tasks.iter().filter_map(|task| task.issuer.as_ref());
        let has_issuer = issuers.any(|issuer| issuer.storage.is_none());
        workflows.push(SavedObject::open(&workflow.object, &workflow.storage, has_issuer).await?);
    }
    for issuer in &plan.issuers {
        issuers.push(SavedObject::open(&issuer.object, &issuer.storage, true).await?);
    }
    // In one order, so that two runs never each hold what the other waits for.
    let mut all: Vec<_> = workflows.iter_mut().chain(&mut issuers).collect();
    all.sort_by(|a, b| a.key.cmp(&b.key));
    for record in all {
        let claimed = run.signals.stop.run_until_cancelled(record.claim(run)).await;
        claimed.ok_or_else(|| anyhow!("interrupted before anything ran"))??;
    }
    Ok((workflows, issuers))
}

pub async fn saved_issuers(storage: &Storage, namespace: &str) -> anyhow::Result<Vec<Issuer>> {
    let store = sluice_store::open(storage, "").await?;
    let mut issuers = Vec::new();
    let entries = store.list(&saved::folder(&Issuer::plural(&()), namespace), None, usize::MAX).await?;
    for entry in entries.into_iter().filter(saved::is_object) {
        issuers.extend(SavedObject::at(store.clone(), entry.key).load().await?);
    }
    Ok(issuers)
}

/// Shows readers that this run is still there, for as long as it is awaited.
pub async fn keep_beating(records: &[&SavedObject]) -> Infallible {
    loop {
        tokio::time::sleep(HEARTBEAT).await;
        futures::future::join_all(records.iter().map(|record| record.beat())).await;
    }
}

impl SavedObject {
    async fn open<K: Resource<DynamicType = ()>>(
        object: &K,
        storage: &Storage,
        has_issuer: bool,
    ) -> anyhow::Result<Self> {
        let namespace = object.namespace().unwrap_or_default();
        let key = saved::key(&K::plural(&()), &namespace, &object.name_any());
        let probed_folder = (has_issuer && storage.bucket().is_some()).then(|| records_folder(&namespace));
        Ok(Self { probed_folder, ..Self::at(sluice_store::open(storage, "").await?, key) })
    }

    fn at(store: Arc<dyn Store>, key: String) -> Self {
        Self { store, key, lock: None, has_answered: false, probed_folder: None, notifications: RefCell::default() }
    }

    /// Waits for the store under `--watch`, and refuses one that cannot carry the guarantee before it is written to.
    async fn reach(&mut self, run: &LocalRun) -> anyhow::Result<()> {
        let ask = || async {
            match &self.probed_folder {
                Some(folder) => self.store.probe(folder, Role::State).await,
                None => self.store.stat(&self.key).await.map(drop),
            }
        };
        match run.through_outages(Duration::ZERO, ask).await {
            Ok(()) => self.has_answered = true,
            // Its driver tries again, and reports it.
            Err(StoreError::Unavailable(_)) => {}
            Err(refusal) => return Err(refusal.into()),
        }
        Ok(())
    }

    async fn claim(&mut self, run: &LocalRun) -> anyhow::Result<()> {
        self.reach(run).await?;
        let (mut store, mut key, mut told) = (self.store.clone(), self.key.clone(), false);
        while self.lock.is_none() {
            match store.lock(&key).await? {
                Lock::Held(lock) => self.lock = Some(lock),
                Lock::Taken => {
                    if !std::mem::replace(&mut told, true) {
                        run.progress
                            .say(&format!("waiting for the other sluice run that has {}", self.store.url(&self.key)));
                    }
                    tokio::time::sleep(LOCK_POLL).await;
                }
                // A bucket has no locks, but the runs of one machine can still take turns.
                Lock::Unsupported => {
                    key = digest(&store.url(&key));
                    let folder = Storage { url: private_folder()?.display().to_string(), ..Storage::default() };
                    store = sluice_store::open(&folder, "").await?;
                }
            }
        }
        if key != self.key && self.has_answered {
            self.beat().await;
        }
        // An object that is damaged is replaced by a fresh run, and refused by a resumed one.
        let stored = self.load::<Value>().await.ok().flatten().unwrap_or_default();
        self.notifications = Notifications::deserialize(&stored["status"]["notifications"]).ok().into();
        Ok(())
    }

    /// A run that cannot write this fails when it saves its status.
    async fn beat(&self) {
        let _ = self.store.put(&heartbeat_key(&self.key), Vec::new().into(), Condition::Always).await;
    }

    /// Tells readers that no run has the object. A heartbeat that is left behind goes stale.
    pub async fn leave(&self) {
        let _ = self.store.delete(&heartbeat_key(&self.key), None).await;
    }

    pub fn notifications(&self) -> Notifications {
        self.notifications.borrow().clone().unwrap_or_default()
    }

    pub async fn save_notifications(&self, notifications: Notifications) -> anyhow::Result<()> {
        self.notifications.replace(Some(notifications));
        self.save(&self.load::<Value>().await?.context("it has not been saved")?).await
    }

    pub async fn load<K: DeserializeOwned>(&self) -> anyhow::Result<Option<K>> {
        let Some((json, _)) = self.store.get(&self.key).await? else { return Ok(None) };
        let unreadable =
            || format!("{} is damaged or from a newer Sluice; upgrade, or start afresh", self.store.url(&self.key));
        serde_json::from_slice(&json).with_context(unreadable)
    }

    pub async fn save(&self, object: &impl Serialize) -> anyhow::Result<()> {
        Ok(self.put(&self.encode(object)?).await?)
    }

    /// For a status that the run cannot go on without.
    pub async fn save_through_outages(&self, object: &impl Serialize, run: &LocalRun) -> anyhow::Result<()> {
        let (json, limit) = (self.encode(object)?, if self.has_answered { OUTAGE_LIMIT } else { Duration::ZERO });
        Ok(run.through_outages(limit, || self.put(&json)).await?)
    }

    async fn put(&self, json: &[u8]) -> sluice_store::Result<()> {
        self.store.put(&self.key, json.to_vec().into(), Condition::Always).await.map(drop)
    }

    fn encode(&self, object: &impl Serialize) -> anyhow::Result<Vec<u8>> {
        let json = match self.notifications.borrow().as_ref() {
            None => serde_json::to_vec(object)?,
            Some(notifications) => {
                let mut object = serde_json::to_value(object)?;
                object["status"]["notifications"] = serde_json::to_value(notifications)?;
                serde_json::to_vec(&object)?
            }
        };
        Ok(json)
    }
}

/// A temporary folder that only this user can enter, and that a later run finds again.
pub fn private_folder() -> anyhow::Result<PathBuf> {
    let path = env::temp_dir().join(format!("sluice-{}", geteuid()));
    let unusable = || format!("cannot use {}; remove it, or set TMPDIR to another folder", path.display());
    DirBuilder::new().recursive(true).mode(0o700).create(&path).with_context(unusable)?;
    let found = fs::symlink_metadata(&path).with_context(unusable)?;
    ensure!(found.is_dir() && found.uid() == geteuid().as_raw() && found.mode() & 0o077 == 0, unusable());
    Ok(path)
}
