//! The requests that try each need. Each check has keys of its own, so they all run at once.

use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use futures::future::join_all;
use jiff::Timestamp;

use super::{Finding, Need, Report, Role, Verdict};
use crate::{Condition, Entry, Error, Found, Result, Store, Upload, Version};

/// Starts the name of every object that a probe makes. The dot keeps it from being an input.
const PREFIX: &str = ".probe-";

/// A probe's object of this age was left by a process that was killed.
const LEFT_BEHIND: Duration = Duration::from_secs(3600);

/// A reader of the output may take away the object that is to be in a completion's way. Not every time, though.
const COMPLETION_TRIES: usize = 4;

/// A store's requests without the checks and the sorting of its own, which would hide what the server does.
#[async_trait]
pub(crate) trait Probed: Store {
    async fn put_unchecked(&self, key: &str, data: Bytes, condition: Condition) -> Result<Version> {
        self.put(key, data, condition).await
    }

    async fn list_unsorted(&self, prefix: &str, after: Option<&str>, limit: usize) -> Result<Vec<Entry>> {
        self.list(prefix, after, limit).await
    }
}

pub(crate) struct Probe<'a> {
    store: &'a dyn Probed,
    role: Role,
    /// Starts the keys of all probes in the folder.
    prefix: String,
    id: String,
}

impl<'a> Probe<'a> {
    pub(crate) fn new(store: &'a dyn Probed, folder: &str, role: Role) -> Self {
        let prefix = format!("{}/{PREFIX}", folder.trim_end_matches('/')).trim_start_matches('/').to_owned();
        Self { store, role, prefix, id: format!("{:016x}", fastrand::u64(..)) }
    }

    /// An error is about the settings or the connection. What the store cannot do is in the report.
    pub(crate) async fn run(&self, needs: &[Need]) -> Result<Report> {
        let findings = if self.role == Role::Output && !self.may_delete().await? {
            self.without_objects(needs).await?
        } else {
            // Each check runs to its end, so that it removes its objects even when another fails.
            let check = |&need| async move { Ok(Finding { need, verdict: self.check(need).await? }) };
            let findings = join_all(needs.iter().map(check)).await.into_iter().collect::<Result<_>>()?;
            if let Err(error) = self.remove_leftovers().await {
                tracing::debug!("the objects of earlier probes stay: {error}");
            }
            findings
        };
        Ok(Report { url: self.store.url(""), findings })
    }

    fn key(&self, name: &str) -> String {
        format!("{}{}-{name}", self.prefix, self.id)
    }

    async fn may_delete(&self) -> Result<bool> {
        match self.store.delete(&self.key("none"), None).await {
            Err(Error::Refused(_)) => Ok(false),
            deleted => deleted.map(|()| true),
        }
    }

    /// Where no object could be removed again, an upload is only filled and aborted.
    async fn without_objects(&self, needs: &[Need]) -> Result<Vec<Finding>> {
        self.with_upload(&self.key("upload"), async |_, _| Ok(())).await?;
        let verdict = Verdict::Untried("it takes an object, which these keys may not delete again".into());
        Ok(needs.iter().map(|&need| Finding { need, verdict: verdict.clone() }).collect())
    }

    async fn check(&self, need: Need) -> Result<Verdict> {
        let keys = match need {
            Need::ConditionalWrites => vec![self.key("write")],
            Need::OrderedListings => ["a", "b", "c"].map(|name| self.key(&format!("list-{name}"))).into(),
            Need::Uploads => vec![self.key("upload")],
            Need::ConditionalCompletion => vec![self.key("taken")],
        };
        let verdict = match need {
            Need::ConditionalWrites => self.conditional_writes(&keys[0]).await,
            Need::OrderedListings => self.ordered_listings(&keys).await,
            Need::Uploads => self.uploads(&keys[0]).await,
            Need::ConditionalCompletion => self.conditional_completion(&keys[0]).await,
        };
        let removed = join_all(keys.iter().map(|key| self.store.delete(key, None))).await;
        let verdict = verdict?;
        removed.into_iter().collect::<Result<()>>().map(|()| verdict)
    }

    async fn conditional_writes(&self, key: &str) -> Result<Verdict> {
        let first = self.store.put(key, "first".into(), Condition::Always).await?;
        let steps = [
            ("absent", Condition::Absent, false, "it ignores If-None-Match"),
            ("current", Condition::Is(first.clone()), true, "it refuses an If-Match that holds"),
            ("outdated", Condition::Is(first), false, "it ignores If-Match"),
        ];
        for (text, condition, holds, fault) in steps {
            let written = match self.store.put_unchecked(key, text.into(), condition).await {
                Ok(_) => true,
                // The SDK may have sent the write again after a lost reply, and met the first one.
                Err(Error::Changed(_)) => holds && self.store.get(key).await?.is_some_and(|(data, _)| data == text),
                Err(error) => return self.lacking(key, error),
            };
            if written != holds {
                return Ok(Verdict::Lacking(fault.into()));
            }
        }
        Ok(Verdict::Met)
    }

    async fn ordered_listings(&self, keys: &[String]) -> Result<Verdict> {
        let written = join_all(keys.iter().rev().map(|key| self.store.put(key, blank(), Condition::Always))).await;
        written.into_iter().collect::<Result<Vec<_>>>()?;
        let prefix = format!("{}{}-list-", self.prefix, self.id);
        for (after, expected) in [(None, keys), (Some(keys[0].as_str()), &keys[1..])] {
            match self.store.list_unsorted(&prefix, after, keys.len()).await {
                Ok(listed) if listed.iter().map(|entry| &entry.key).eq(expected) => {}
                Ok(_) => return Ok(Verdict::Lacking("it does not list new objects at once, in key order".into())),
                Err(error) => return self.lacking(&prefix, error),
            }
        }
        Ok(Verdict::Met)
    }

    async fn uploads(&self, key: &str) -> Result<Verdict> {
        let complete = async |upload: Upload, tags: Vec<String>| Ok(self.store.complete_upload(&upload, &tags).await);
        if let Err(error) = self.with_upload(key, complete).await? {
            return self.lacking(key, error);
        }
        Ok(match (self.store.written_by(key, &self.id).await, self.role) {
            // A reader of the output may have taken it.
            (Ok(Found::Ours), _) | (Ok(Found::Absent), Role::Output) => Verdict::Met,
            (Ok(Found::Absent), Role::State) => Verdict::Lacking("a completed upload does not appear at once".into()),
            (Ok(Found::Other), _) => Verdict::Lacking("it drops an upload's x-amz-meta headers".into()),
            (Err(Error::Refused(cause)), Role::Output) => Verdict::Untried(cause),
            (Err(error), _) => return Err(error),
        })
    }

    async fn conditional_completion(&self, key: &str) -> Result<Verdict> {
        for _ in 0..COMPLETION_TRIES {
            // Before the upload is begun, since on Garage a write ends the uploads to its key.
            self.store.put(key, blank(), Condition::Always).await?;
            let complete =
                async |upload: Upload, tags: Vec<String>| Ok(self.store.complete_upload(&upload, &tags).await);
            match self.with_upload(key, complete).await? {
                Ok(()) => {}
                Err(Error::Changed(_)) => return Ok(Verdict::Met),
                Err(error) => return self.lacking(key, error),
            }
        }
        Ok(Verdict::Lacking("it ignores If-None-Match, and overwrites the object".into()))
    }

    /// Fills an upload, hands it to `finish`, and aborts whatever is left of it.
    async fn with_upload<T, F>(&self, key: &str, finish: impl FnOnce(Upload, Vec<String>) -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let upload = self.store.begin_upload(key, &self.id).await?;
        let finished = match self.store.put_part(&upload, 1, blank().into()).await {
            Ok(tag) => finish(upload.clone(), vec![tag]).await,
            Err(error) => Err(error),
        };
        let aborted = self.store.abort_upload(&upload).await;
        finished.and_then(|value| aborted.map(|()| value))
    }

    async fn remove_leftovers(&self) -> Result<()> {
        let listed = self.store.list(&self.prefix, None, 100).await?;
        let is_probes = |entry: &&Entry| entry.size < 10 && entry.modified < Timestamp::now() - LEFT_BEHIND;
        for entry in listed.iter().filter(is_probes) {
            self.store.delete(&entry.key, None).await?;
        }
        Ok(())
    }

    /// A store that took the plain request and refuses this one lacks what it asks for.
    fn lacking(&self, key: &str, error: Error) -> Result<Verdict> {
        let message = match error {
            Error::Refused(message) => message,
            // On AWS that is what a passing conflict gives.
            Error::UploadBroken(message) if !message.contains("ConditionalRequestConflict") => message,
            error => return Err(error),
        };
        let cause = message.strip_prefix(&format!("{}: ", self.store.url(key))).unwrap_or(&message);
        Ok(Verdict::Lacking(cause.to_owned()))
    }
}

/// A reader that opens a probe's object finds no item in it.
fn blank() -> Bytes {
    Bytes::from_static(b"\n")
}
