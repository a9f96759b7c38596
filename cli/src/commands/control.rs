//! `sluice retry`, `accept`, `cancel`, `suspend` and `resume`: each is one small edit that the operator acts on.

use std::{
    io::{self, Write},
    process::ExitCode,
    sync::Arc,
};

use anyhow::{anyhow, bail};
use kube::{
    ResourceExt,
    api::{Patch, PatchParams},
};
use serde_json::{Value, json};
use sluice_crds::v1alpha1::{RETRY_ANNOTATION, TaskPhase};
use sluice_graph::Retry;
use sluice_views::{Cluster, Kind, Location, Object, Phase, Reference, attempts::Selection, decode, status_of};

use super::{status::watch, submit::FIELD_MANAGER};
use crate::flags::{ClusterArgs, LocationArgs, NoStorage};

#[derive(clap::Args)]
pub struct Args {
    /// KIND/NAME, or the name alone if only one kind has it
    #[arg(required = true, value_name = "OBJECT")]
    objects: Vec<Reference>,
    #[command(flatten)]
    cluster: ClusterArgs,
    #[command(flatten)]
    _storage: NoStorage,
}

#[derive(clap::Args)]
struct RerunArgs {
    /// Show the run until it ends; exit 1 unless it succeeded
    #[arg(short, long)]
    watch: bool,
    /// With --storage: send the notifications, and do not only print them
    #[arg(long, requires = "storage")]
    notify: bool,
}

#[derive(clap::Args)]
pub struct RetryArgs {
    #[command(flatten)]
    rerun: RerunArgs,
    /// Also rerun this task and all that follows it, even what succeeded
    #[arg(long, value_name = "TASK")]
    from_task: Option<String>,
    /// swf/NAME, or the name alone
    #[arg(required = true, value_name = "WORKFLOW")]
    objects: Vec<Reference>,
    #[command(flatten)]
    location: LocationArgs,
}

#[derive(clap::Args)]
pub struct AcceptArgs {
    #[command(flatten)]
    rerun: RerunArgs,
    /// swf/NAME, or the name alone
    #[arg(value_name = "WORKFLOW")]
    object: Reference,
    /// The task that failed a check, or one of its parts
    #[arg(value_name = "TASK[.PART]")]
    selection: Selection,
    #[command(flatten)]
    location: LocationArgs,
}

/// All are found before any is changed, so that a misspelt name changes nothing.
async fn find_all(location: &Location, references: &[Reference], kinds: &[Kind]) -> anyhow::Result<Vec<Arc<Object>>> {
    futures::future::try_join_all(references.iter().map(|reference| location.find(reference, kinds))).await
}

impl Args {
    async fn find(&self, kinds: &[Kind]) -> anyhow::Result<(Cluster, Vec<Arc<Object>>)> {
        let cluster = self.cluster.connect().await?;
        let objects = find_all(&cluster.clone().into(), &self.objects, kinds).await?;
        Ok((cluster, objects))
    }
}

pub async fn retry(args: RetryArgs) -> anyhow::Result<ExitCode> {
    let location = args.location.open().await?;
    let objects = find_all(&location, &args.objects, &[Kind::Workflow]).await?;
    if let Some(task) = args.from_task {
        let selection = Selection { task: task.clone(), part: None };
        objects.iter().try_for_each(|object| selection.check(object))?;
        return request(&location, &objects, Retry::FromTask(task), &args.rerun).await;
    }
    for object in &objects {
        let status = status_of(object.workflow()?);
        let has_failure = status.tasks.iter().any(|task| task.phase == TaskPhase::Failed);
        match object.phase() {
            Phase::Failed | Phase::Cancelled => {}
            Phase::Succeeded => {
                bail!("{object} succeeded, so there is nothing to retry; submit or run it again for a fresh run")
            }
            // A local run that was killed still says that it runs.
            _ if has_failure || location.cluster().is_none() => {}
            phase => bail!("{object} is {phase} and no task has failed, so there is nothing to retry"),
        }
    }
    request(&location, &objects, Retry::Failed, &args.rerun).await
}

pub async fn accept(args: AcceptArgs) -> anyhow::Result<ExitCode> {
    let location = args.location.open().await?;
    let object = location.find(&args.object, &[Kind::Workflow]).await?;
    args.selection.check(&object)?;
    let Selection { task, part } = args.selection;
    request(&location, &[object], Retry::Accept { task, part }, &args.rerun).await
}

async fn request(
    location: &Location,
    objects: &[Arc<Object>],
    retry: Retry,
    rerun: &RerunArgs,
) -> anyhow::Result<ExitCode> {
    let Some(cluster) = location.cluster() else {
        let workflows = objects.iter().map(|object| object.workflow().cloned()).collect::<Result<_, _>>()?;
        return sluice_local::retry(workflows, &location.storage_of(&objects[0])?, retry, rerun.notify).await;
    };
    for object in objects.iter().filter(|_| retry != Retry::Failed) {
        let workflow = object.workflow()?;
        if workflow
            .annotations()
            .get(RETRY_ANNOTATION)
            .is_some_and(|asked| status_of(workflow).last_retry.as_ref() != Some(asked))
            && !workflow.spec.cancel
        {
            bail!("{object} has a retry that has not begun; ask again once it has");
        }
        retry.check(&workflow.spec, status_of(workflow)).map_err(|refusal| anyhow!("{object}: {refusal}"))?;
    }
    let done = if matches!(retry, Retry::Accept { .. }) { "accepted" } else { "retried" };
    let mut retried = Vec::new();
    for object in objects {
        let annotations = json!({RETRY_ANNOTATION: retry.annotation(jiff::Timestamp::now())});
        let edit = json!({"metadata": {"annotations": annotations}, "spec": {"cancel": null}});
        retried.push(patch(cluster, object, edit, done).await?);
    }
    if rerun.watch { watch(location, &retried).await } else { Ok(ExitCode::SUCCESS) }
}

pub async fn cancel(args: Args) -> anyhow::Result<()> {
    let (cluster, objects) = args.find(&[Kind::Workflow]).await?;
    for object in objects {
        if object.has_ended() {
            writeln!(io::stdout(), "{object} has already ended: {}", object.phase())?;
        } else {
            patch(&cluster, &object, json!({"spec": {"cancel": true}}), "cancelled").await?;
        }
    }
    Ok(())
}

/// Resuming removes the field, which leaves the object as its manifest has it.
pub async fn suspend(args: Args, suspended: bool) -> anyhow::Result<()> {
    let (cluster, objects) = args.find(&Kind::ALL).await?;
    for object in objects {
        let edit = json!({"spec": {"suspend": suspended.then_some(true)}});
        patch(&cluster, &object, edit, if suspended { "suspended" } else { "resumed" }).await?;
    }
    Ok(())
}

async fn patch(cluster: &Cluster, object: &Object, edit: Value, done: &str) -> anyhow::Result<Arc<Object>> {
    let params = PatchParams { field_manager: Some(FIELD_MANAGER.into()), ..PatchParams::default() };
    let api = cluster.api(object.kind, Some(object.namespace()));
    let patched = api.patch(object.name(), &params, &Patch::Merge(edit)).await.map_err(|e| cluster.explain(e))?;
    // The remaining objects are still to be changed, even if nobody reads this.
    let _ = writeln!(io::stdout(), "{object} {done}");
    Ok(decode(object.kind, patched))
}
