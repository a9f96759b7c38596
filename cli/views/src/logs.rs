//! Reads a log line by line: from the pod while there is one, and otherwise from storage.

use std::{io, time::Duration};

use futures::AsyncBufReadExt;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Pod;
use kube::{
    Api, ResourceExt,
    api::{ListParams, LogParams},
};
use sluice_crds::pods::{MAIN, OWNER_UID_LABEL, SLOT_LABEL, has_ended, is_running, label_value, termination};
use sluice_store::Jobs;

use crate::{Cluster, Location, Object, attempts::is_alive};

pub const POLL: Duration = Duration::from_secs(1);

/// Takes each line, with its newline.
pub type Sink<'a> = &'a mut (dyn FnMut(&[u8]) -> io::Result<()> + Send);

/// Which lines of a log are wanted.
#[derive(Clone, Copy)]
pub struct LogRange {
    /// Also those that are still to come.
    pub follow: bool,
    /// Of those that there are, only so many of the last.
    pub tail: Option<u32>,
}

/// One job's log.
pub struct JobLog<'a> {
    pub location: &'a Location,
    pub namespace: &'a str,
    pub key: &'a str,
    /// Whether its Workflow counts it as running, so that a pod or a record is still to come.
    pub is_expected: &'a (dyn Fn() -> bool + Sync),
}

impl JobLog<'_> {
    /// False if there is no such job. `jobs` is awaited only if storage is needed, which may be out of reach.
    pub async fn read(
        &self,
        jobs: impl Future<Output = anyhow::Result<Jobs>>,
        range: LogRange,
        sink: Sink<'_>,
    ) -> anyhow::Result<bool> {
        if self.read_pod(range, sink).await? {
            return Ok(true);
        }
        let jobs = jobs.await?;
        let (mut next, mut unfinished) = (None, Vec::new());
        loop {
            let is_expected = (self.is_expected)();
            let record = jobs.get(self.key).await?;
            if let Some(time) = record.as_ref().and_then(|record| record.pruned) {
                sink(format!("The log of this job was pruned at {time:.0}.\n").as_bytes())?;
            } else if record.is_some() {
                let (mut number, mut text) = match next {
                    Some(number) => (number, unfinished),
                    None => tail(&jobs, self.key, range.tail).await?,
                };
                loop {
                    let whole = text.iter().rposition(|byte| *byte == b'\n').map_or(0, |end| end + 1);
                    text[..whole].split_inclusive(|byte| *byte == b'\n').try_for_each(&mut *sink)?;
                    text.drain(..whole);
                    let Some(piece) = jobs.log(self.key, number).await? else { break };
                    text.extend(piece);
                    number += 1;
                }
                (next, unfinished) = (Some(number), text);
            }
            if !range.follow || !record.as_ref().map_or(is_expected, is_alive) {
                if !unfinished.is_empty() {
                    sink(&[&unfinished[..], b"\n"].concat())?;
                }
                return Ok(record.is_some());
            }
            tokio::time::sleep(POLL).await;
        }
    }

    /// False if storage is the place to look.
    async fn read_pod(&self, range: LogRange, sink: Sink<'_>) -> anyhow::Result<bool> {
        let Some(cluster) = self.location.cluster() else { return Ok(false) };
        let pods = Api::<Pod>::namespaced(cluster.client.clone(), self.namespace);
        loop {
            match pods.get_opt(self.key).await {
                Ok(Some(pod)) if has_log(&pod) => return pod_log(cluster, &pod, range, sink).await,
                Ok(Some(pod)) if !range.follow && !has_ended(&pod) => return Ok(true),
                Ok(_) if range.follow && (self.is_expected)() => tokio::time::sleep(POLL).await,
                Ok(_) => return Ok(false),
                Err(kube::Error::Api(status)) if status.code == 403 => return Ok(false),
                Err(error) => return Err(cluster.explain(error)),
            }
        }
    }
}

/// The last lines that are stored, and the number of the piece after them. It reads few pieces however long the log is.
async fn tail(jobs: &Jobs, job: &str, lines: Option<u32>) -> anyhow::Result<(u32, Vec<u8>)> {
    let Some(lines) = lines else { return Ok((0, Vec::new())) };
    // Pieces have no gaps, so the first missing one is found by doubling and then halving.
    let (mut low, mut high) = (0, 1);
    while jobs.log(job, high - 1).await?.is_some() {
        (low, high) = (high, high * 2);
    }
    while low + 1 < high {
        let middle = (low + high) / 2;
        if jobs.log(job, middle - 1).await?.is_some() { low = middle } else { high = middle }
    }
    let (mut pieces, mut newlines) = (Vec::new(), 0);
    for number in (0..low).rev() {
        let piece = jobs.log(job, number).await?.unwrap_or_default();
        newlines += piece.iter().filter(|byte| **byte == b'\n').count();
        pieces.insert(0, piece);
        if newlines > lines as usize {
            break;
        }
    }
    let text = pieces.concat();
    let kept: usize = text.split_inclusive(|byte| *byte == b'\n').rev().take(lines as usize).map(<[u8]>::len).sum();
    Ok((low, text[text.len() - kept..].to_vec()))
}

fn has_log(pod: &Pod) -> bool {
    is_running(pod) || termination(pod).is_some()
}

/// False if the pod's node does not give the log. A stream that is cut goes on from the time of its last line.
pub async fn pod_log(cluster: &Cluster, pod: &Pod, range: LogRange, sink: Sink<'_>) -> anyhow::Result<bool> {
    let pods = Api::<Pod>::namespaced(cluster.client.clone(), &pod.namespace().unwrap_or_default());
    let (mut reached, mut is_first, mut follow) = (None::<Timestamp>, true, range.follow);
    loop {
        let params = LogParams {
            container: Some(MAIN.into()),
            follow,
            tail_lines: range.tail.filter(|_| reached.is_none()).map(i64::from),
            since_time: reached,
            timestamps: true,
            ..LogParams::default()
        };
        let mut stream = match pods.log_stream(&pod.name_any(), &params).await {
            Ok(stream) => Box::pin(stream),
            Err(kube::Error::Api(_)) => return Ok(!is_first),
            Err(error) => return Err(cluster.explain(error)),
        };
        let (shown, mut line) = (reached, Vec::new());
        while stream.read_until(b'\n', &mut line).await.is_ok_and(|length| length > 0) {
            let start = line.iter().position(|byte| *byte == b' ').map_or(0, |space| space + 1);
            let time = String::from_utf8_lossy(&line[..start]).trim_end().parse::<Timestamp>().ok();
            if time.is_none() || time > shown {
                line.extend((!line.ends_with(b"\n")).then_some(b'\n'));
                sink(&line[if time.is_some() { start } else { 0 }..])?;
                reached = reached.max(time);
            }
            line.clear();
        }
        if !follow {
            return Ok(true);
        }
        tokio::time::sleep(POLL).await;
        match pods.get_opt(&pod.name_any()).await.map_err(|error| cluster.explain(error))? {
            Some(now) if now.uid() == pod.uid() => (is_first, follow) = (false, is_running(&now)),
            _ => return Ok(true),
        }
    }
}

/// The pods of an Issuer, or of one of its slots, that have a log.
pub async fn slot_pods(cluster: &Cluster, issuer: &Object, slot: Option<&str>) -> anyhow::Result<Vec<Pod>> {
    let mut selector = format!("{OWNER_UID_LABEL}={}", issuer.metadata.uid.as_deref().unwrap_or_default());
    selector.extend(slot.filter(|slot| !slot.is_empty()).map(|slot| format!(",{SLOT_LABEL}={}", label_value(slot))));
    let pods = Api::<Pod>::namespaced(cluster.client.clone(), issuer.namespace());
    let listed = pods.list(&ListParams::default().labels(&selector)).await.map_err(|error| cluster.explain(error))?;
    Ok(listed.items.into_iter().filter(has_log).collect())
}
