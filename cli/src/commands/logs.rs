//! `sluice logs`: the logs of a Workflow's jobs, of one job, or of an Issuer's slots.

use std::{collections::HashSet, io, sync::Arc};

use anyhow::{Context, bail};
use futures::{
    StreamExt, TryStreamExt,
    stream::{self, FuturesUnordered},
};
use kube::ResourceExt;
use sluice_crds::pods::SLOT_LABEL;
use sluice_terminal::{Usage, Verbatim, note};
use sluice_views::{
    Kind, Location, Object, Subject,
    attempts::{Attempts, Candidate, Selection, stop_note},
    logs::{JobLog, LogRange, POLL, pod_log, slot_pods},
    status_of,
};
use tokio::sync::watch;

use super::jobs::find_job;
use crate::flags::LocationArgs;

/// More logs than this wait their turn, and are read from storage if their pods have gone by then.
const MOST_FOLLOWED: usize = 64;

#[derive(clap::Args)]
pub struct Args {
    /// swf/NAME, sis/NAME or job/KEY
    #[arg(value_name = "OBJECT")]
    subject: Subject,
    /// Only this task or part of a Workflow, or this slot of an Issuer
    #[arg(value_name = "TASK[.PART]|SLOT")]
    only: Option<Selection>,
    /// Only this attempt, counted from 1
    #[arg(long, value_name = "N")]
    attempt: Option<u32>,
    /// Keep printing until the end, including jobs and pods that start later
    #[arg(short, long)]
    follow: bool,
    /// Start with only the last N lines of each log
    #[arg(long, value_name = "N")]
    tail: Option<u32>,
    /// Do not start each line with its part or slot
    #[arg(long)]
    no_prefix: bool,
    #[command(flatten)]
    location: LocationArgs,
}

impl Args {
    fn range(&self) -> LogRange {
        LogRange { follow: self.follow, tail: self.tail }
    }
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let location = args.location.open().await?;
    let reference = match &args.subject {
        Subject::Object(reference) => reference,
        Subject::Job(_) if args.only.is_some() || args.attempt.is_some() => {
            bail!(Usage("a job is one attempt of one part; give job/KEY alone".into()))
        }
        Subject::Job(key) => {
            let log = JobLog { location: &location, namespace: &location.namespace, key, is_expected: &|| false };
            let jobs = async { Ok(find_job(&location, key).await?.jobs) };
            return log.read(jobs, args.range(), &mut printer(None)).await.map(drop);
        }
    };
    let object = location.find(reference, &[Kind::Workflow, Kind::Issuer]).await?;
    if object.kind == Kind::Issuer {
        slots(&location, &object, &args).await
    } else {
        jobs(&location, object, &args).await
    }
}

fn printer(label: Option<String>) -> impl FnMut(&[u8]) -> io::Result<()> {
    let label = label.map(|label| format!("[{label}] ")).unwrap_or_default();
    let mut out = Verbatim::stdout();
    move |line| out.write(label.as_bytes()).and_then(|()| out.finish(line))
}

async fn jobs(location: &Location, object: Arc<Object>, args: &Args) -> anyhow::Result<()> {
    args.only.iter().try_for_each(|only| only.check(&object))?;
    let (running, latest) = (watch::Sender::new(HashSet::new()), watch::Sender::new(object.clone()));
    // The status is followed apart from the logs, since those that fill every turn may be waiting for news from it.
    let (queue, queued) = futures::channel::mpsc::unbounded();
    let announce = async {
        let (queue, mut attempts, mut states) = (queue, Attempts::default(), location.follow(&object));
        while let Some(state) = states.try_next().await? {
            let status = status_of(state.workflow()?);
            latest.send_replace(state.clone());
            running.send_replace(sluice_graph::running_keys(state.name(), status).collect());
            for candidate in attempts.new_in(state.name(), status, args.only.as_ref()) {
                if args.attempt.is_none_or(|attempt| attempt == candidate.attempt) {
                    queue.unbounded_send(candidate)?;
                }
            }
            let task = args.only.as_ref().and_then(|only| status.task(&only.task));
            let task_is_over = state.is_current() && task.is_some_and(|task| task.phase.is_over());
            if !args.follow || state.has_ended() || task_is_over {
                break;
            }
        }
        running.send_replace(HashSet::new());
        Ok(())
    };
    let print = async |Candidate { key, task, part, attempt }| {
        let is_expected = || running.borrow().contains(&key);
        let log = JobLog { location, namespace: object.namespace(), key: &key, is_expected: &is_expected };
        let label = if attempt == 1 { format!("{task}.{part}") } else { format!("{task}.{part} #{attempt}") };
        // A Workflow that had not started when it was first fetched had no storage then.
        let jobs = async {
            location
                .jobs_of(
                    location.get(object.kind, object.namespace(), object.name()).await?.as_ref().unwrap_or(&object),
                )
                .await
        };
        let found = log.read(jobs, args.range(), &mut printer((!args.no_prefix).then(|| label.clone()))).await?;
        if let Some(why) = stop_note(&latest.borrow(), &task, part, attempt) {
            note(&format!("[{label}] {why}"));
        }
        anyhow::Ok(found)
    };
    let printed = queued.map(print).buffer_unordered(if args.follow { MOST_FOLLOWED } else { 1 });
    let ((), any) = tokio::try_join!(announce, printed.try_fold(false, async |any, found| Ok(any || found)))?;
    if !any {
        note(&format!("No such job has a log yet; sluice status {object} says why."));
    }
    Ok(())
}

async fn slots(location: &Location, issuer: &Object, args: &Args) -> anyhow::Result<()> {
    let cluster = location.cluster().context("a local Issuer logs to the terminal of sluice run; try sluice status")?;
    if args.attempt.is_some() {
        bail!(Usage(format!("{issuer} has slots and no attempts; leave --attempt out")));
    }
    let slot = args.only.as_ref().map(|only| only.task.as_str());
    let print = async |pod: k8s_openapi::api::core::v1::Pod| {
        let label = pod.labels().get(SLOT_LABEL).filter(|slot| !slot.is_empty() && !args.no_prefix).cloned();
        if !pod_log(cluster, &pod, args.range(), &mut printer(label)).await? {
            bail!("the log of pod {0} cannot be read; kubectl logs {0} says why", pod.name_any());
        }
        Ok(())
    };
    let pods = slot_pods(cluster, issuer, slot).await?;
    if pods.is_empty() {
        note(&format!("No such pod has started; sluice status {issuer} says why."));
    }
    if !args.follow {
        return stream::iter(pods).then(print).try_collect().await;
    }
    let (mut met, mut printing, mut ticks) = (HashSet::new(), FuturesUnordered::new(), tokio::time::interval(3 * POLL));
    loop {
        tokio::select! {
            Some(printed) = printing.next() => printed?,
            _ = ticks.tick() => {
                let pods = slot_pods(cluster, issuer, slot).await?;
                printing.extend(pods.into_iter().filter(|pod| met.insert(pod.uid())).map(&print));
            }
        }
    }
}
