//! `sluice submit`: starts Workflows on a cluster, and applies the Issuers and CronWorkflows that come with them.

use std::{
    io::{self, Write},
    process::ExitCode,
    sync::Arc,
};

use anyhow::{Context, bail};
use kube::{
    Resource as _,
    api::{DynamicObject, Patch, PatchParams, PostParams},
};
use serde_json::{Value, json};
use sluice_crds::{Resource, pods::shorten, v1alpha1::RUN_TIME_ANNOTATION};
use sluice_manifests::Manifest;
use sluice_terminal::{Usage, note};
use sluice_views::{Cluster, Kind, Location, Object, Phase, Reference, checked_name, decode};

use super::status::watch;
use crate::{
    flags::{ClusterArgs, ManifestArgs, NoStorage},
    output::Listing,
};

pub const FIELD_MANAGER: &str = "sluice";

#[derive(clap::Args)]
#[command(mut_arg("paths", |paths| paths.default_value(None).required_unless_present("from")))]
pub struct Args {
    #[command(flatten)]
    manifests: ManifestArgs,
    /// In place of files: run this CronWorkflow now
    #[arg(long, value_name = "scwf/NAME", conflicts_with = "paths")]
    from: Option<Reference>,
    /// The runs' run.time, such as 2026-01-31 or 2026-01-31T03:00:00Z [default: when each starts]
    #[arg(long, value_name = "TIME", value_parser = crate::flags::run_time)]
    at: Option<String>,
    /// Show the runs until they end; exit 1 unless they succeeded
    #[arg(short, long, conflicts_with = "output")]
    watch: bool,
    /// Print the objects as the cluster stored them, or their names
    #[arg(short, long)]
    output: Option<Listing>,
    #[command(flatten)]
    cluster: ClusterArgs,
    #[command(flatten)]
    _storage: NoStorage,
}

/// One request to the API server.
struct Submission {
    kind: Kind,
    namespace: String,
    body: Value,
    verb: Verb,
}

#[derive(Clone, Copy)]
enum Verb {
    Create,
    Apply,
    /// A fresh run of a Workflow that has ended. The name stays, since its issuer tasks' memory goes by the name.
    Rerun,
}

pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let manifests = if args.from.is_some() { Vec::new() } else { super::lint::load(&args.manifests.sources())? };
    let cluster = args.cluster.connect().await?;
    let location = Location::from(cluster.clone());
    let mut submissions = Vec::new();
    if let Some(reference) = &args.from {
        let cron = location.find(reference, &[Kind::CronWorkflow]).await?;
        submissions.push(run_of(&cron, &args.manifests.parameters)?);
    }
    for manifest in &manifests {
        submissions.push(prepare(manifest, &location, args.cluster.namespace.as_deref()).await?);
    }
    if let Some(time) = &args.at {
        let mut runs = submissions.iter_mut().filter(|submission| submission.kind == Kind::Workflow).peekable();
        if runs.peek().is_none() {
            bail!(Usage("--at: nothing here starts a run; for one of a CronWorkflow, use --from scwf/NAME".into()));
        }
        runs.for_each(|run| run.body["metadata"]["annotations"][RUN_TIME_ANNOTATION] = time.as_str().into());
    }
    // A Workflow may read an Issuer's output, so that comes first.
    submissions.sort_by_key(|submission| std::cmp::Reverse(submission.kind));

    // A refusal of the last object must not leave the first ones running.
    for submission in submissions.iter().skip(1) {
        submission.send(&cluster, true).await?;
    }
    let mut objects = Vec::new();
    for submission in &submissions {
        let object = submission.send(&cluster, false).await?;
        if args.output.is_none() {
            let done = if object.kind == Kind::Workflow { "submitted" } else { "applied" };
            // The remaining objects are still to be sent, even if nobody reads this.
            let _ = writeln!(io::stdout(), "{object} {done}");
        }
        objects.push(object);
    }
    match (args.output, objects.as_slice()) {
        (Some(format), [only]) => format.print(&only.stored, [only])?,
        (Some(format), all) => format.print(&super::list::as_list(all), all)?,
        (None, _) if args.watch => {
            objects.retain(|object| object.kind == Kind::Workflow || object.stored["spec"]["closeOnNoInputs"] == true);
            return watch(&location, &objects).await;
        }
        (None, _) => {}
    }
    Ok(ExitCode::SUCCESS)
}

async fn prepare(manifest: &Manifest, location: &Location, asked: Option<&str>) -> anyhow::Result<Submission> {
    let mut body = manifest.written.clone();
    let namespace = body["metadata"]["namespace"].as_str().unwrap_or(&location.namespace);
    let namespace = checked_name(namespace).map_err(Usage)?;
    if asked.is_some_and(|asked| asked != namespace) {
        bail!(Usage(format!("{manifest} is written for namespace {namespace}; leave out -n, or change the manifest")));
    }
    let kind = match manifest.resource {
        Resource::Workflow(_) => Kind::Workflow,
        Resource::CronWorkflow(_) => Kind::CronWorkflow,
        Resource::Issuer(_) => Kind::Issuer,
    };
    let verb = match body["metadata"]["name"].as_str() {
        None => Verb::Create,
        Some(_) if kind != Kind::Workflow => Verb::Apply,
        Some(name) => match location.get(kind, &namespace, name).await? {
            None => Verb::Create,
            Some(last) => {
                body = rerun(&last, body)?;
                Verb::Rerun
            }
        },
    };
    Ok(Submission { kind, namespace, body, verb })
}

/// The stored object with the manifest's spec, under a flow id that it has not run with.
fn rerun(last: &Object, mut written: Value) -> anyhow::Result<Value> {
    let (last_flow_id, phase) = (last.status::<&str>("flowId"), last.phase());
    if !last.has_ended() && phase != Phase::Stalled {
        bail!("{last} is {phase}; wait for it, stop it with sluice cancel {last}, or give the new run another name");
    }
    match written["spec"]["flowId"].as_str().filter(|given| !given.is_empty()) {
        Some(given) if given == last_flow_id && last.has_ended() => {
            bail!("{last} has run with flowId {given}; change that for a fresh run, or use sluice retry {last}")
        }
        Some(_) => {}
        // A stalled run goes on once its spec is mended.
        None if !last.has_ended() => written["spec"]["flowId"] = last.stored["spec"]["flowId"].clone(),
        None => {
            let now = jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S-%3f");
            written["spec"]["flowId"] = format!("{}-{now}", shorten(last.name(), 40)).into();
        }
    }
    let mut body = last.stored.clone();
    body["spec"] = written["spec"].take();
    // The last run's --at is not this one's.
    if let Some(annotations) = body["metadata"].get_mut("annotations").and_then(Value::as_object_mut) {
        annotations.retain(|name, _| name != RUN_TIME_ANNOTATION || !last.has_ended());
    }
    for field in ["labels", "annotations"] {
        for (key, value) in written["metadata"][field].as_object().into_iter().flatten() {
            body["metadata"][field][key] = value.clone();
        }
    }
    Ok(body)
}

/// It is owned by the CronWorkflow, so its issuer tasks share their memory with the scheduled runs.
fn run_of(object: &Object, parameters: &[(String, Value)]) -> anyhow::Result<Submission> {
    let Resource::CronWorkflow(cron) = object.resource()? else { bail!("{object} is not a CronWorkflow") };
    if let Some(active) = object.status::<Vec<String>>("active").first() {
        note(&format!("swf/{active} is still running; this run starts beside it."));
    }
    let mut spec = object.stored["spec"]["workflowSpec"].clone();
    for (name, value) in parameters {
        spec["parameters"][name] = value.clone();
    }
    let metadata = json!({
        "generateName": format!("{}-manual-", shorten(object.name(), 50)),
        "ownerReferences": [cron.controller_owner_ref(&())],
        "annotations": cron.run_annotations(cron.status.as_ref().and_then(|status| status.last_success.as_ref())),
    });
    let body =
        json!({"apiVersion": object.stored["apiVersion"], "kind": "Workflow", "metadata": metadata, "spec": spec});
    Ok(Submission { kind: Kind::Workflow, namespace: object.namespace().to_owned(), body, verb: Verb::Create })
}

impl Submission {
    async fn send(&self, cluster: &Cluster, dry_run: bool) -> anyhow::Result<Arc<Object>> {
        let api = cluster.api(self.kind, Some(&self.namespace));
        let object: DynamicObject = serde_json::from_value(self.body.clone())?;
        let name = object.metadata.name.as_ref().or(object.metadata.generate_name.as_ref()).map_or("", String::as_str);
        let post = PostParams { dry_run, field_manager: Some(FIELD_MANAGER.into()) };
        let apply = PatchParams { dry_run, ..PatchParams::apply(FIELD_MANAGER).force() };
        let stored = match self.verb {
            Verb::Create => api.create(&post, &object).await,
            Verb::Rerun => api.replace(name, &post, &object).await,
            Verb::Apply => api.patch(name, &apply, &Patch::Apply(&object)).await,
        };
        let stored = stored.map_err(|error| cluster.explain(error));
        Ok(decode(self.kind, stored.with_context(|| format!("{}/{name}", self.kind.short()))?))
    }
}
