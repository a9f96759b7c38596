//! `sluice run`: manifests on this machine, with no cluster.

use std::process::ExitCode;

use sluice_graph::Retry;
use sluice_local::{DEFAULT_STORAGE, Options};
use sluice_model::Storage;
use sluice_store::scratch;
use sluice_terminal::Usage;

use crate::flags::ManifestArgs;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    manifests: ManifestArgs,
    /// Where objects with no storage of their own keep their data [default: ./sluice-data]
    #[arg(long, value_name = "FOLDER|URL")]
    storage: Option<String>,
    /// The address of the S3-compatible store that --storage is in
    #[arg(long, value_name = "URL", env = "SLUICE_ENDPOINT")]
    endpoint: Option<String>,
    /// Keep the Issuers waiting for more input until Ctrl-C
    #[arg(short, long)]
    watch: bool,
    /// Go on with each Workflow's last run, without rerunning what finished
    #[arg(long)]
    resume: bool,
    /// With --resume: rerun this task and all that follows it, even what succeeded
    #[arg(long, value_name = "TASK", requires = "resume")]
    from_task: Option<String>,
    /// The runs' run.time, such as 2026-01-31 or 2026-01-31T03:00:00Z [default: now]
    #[arg(long, value_name = "TIME", conflicts_with = "resume", value_parser = crate::flags::run_time)]
    at: Option<String>,
    /// Show the jobs' output as it comes, not only the end of a failed job's
    #[arg(long)]
    logs: bool,
    /// Send the notifications of notify, and do not only print them
    #[arg(long)]
    notify: bool,
}

pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let url = args.storage.clone().unwrap_or_else(|| DEFAULT_STORAGE.into());
    let storage = Storage { endpoint: args.endpoint.filter(|_| url.contains("://")), url, ..Storage::default() };
    storage.validate().map_err(|invalid| match invalid.field.as_str() {
        "url" => Usage(format!("--storage: {}, or name a folder", invalid.message)),
        _ => Usage(format!("--{invalid}")),
    })?;
    let options = Options {
        watch: args.watch,
        resume: args.resume,
        retry: args.from_task.map(Retry::FromTask).unwrap_or_default(),
        at: args.at,
        logs: args.logs,
        notify: args.notify,
        has_storage_flag: args.storage.is_some(),
    };
    scratch::remove_abandoned(&scratch::folder());
    sluice_local::run(args.manifests.sources(), &storage, options).await
}
