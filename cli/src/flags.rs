//! The arguments that several commands take.

use std::path::PathBuf;

use serde_json::Value;
use sluice_dashboard::Flags;
use sluice_manifests::{Sources, parse_parameter};
use sluice_model::{RunTime, Storage};
use sluice_views::{Cluster, Location, Reference, checked_name, slots::Slots};

/// What `sluice init` writes.
pub const DEFAULT_MANIFEST: &str = "sluice.yaml";

/// The arguments of every command that takes manifests.
#[derive(clap::Args)]
pub struct ManifestArgs {
    /// Manifest files, folders of them, or - for standard input
    #[arg(value_name = "PATH", default_value = DEFAULT_MANIFEST)]
    paths: Vec<PathBuf>,
    /// Set a Workflow parameter, such as shards=4 or 'sites=[a, b]'
    #[arg(short, long = "param", value_name = "NAME=YAML", value_parser = parse_parameter)]
    pub parameters: Vec<(String, Value)>,
}

impl ManifestArgs {
    pub fn sources(&self) -> Sources {
        Sources { paths: self.paths.clone(), parameters: self.parameters.clone() }
    }
}

/// Checks `--at`. It stays text, since a time with no offset is in the zone of each run's own schedule.
pub fn run_time(text: &str) -> Result<String, String> {
    RunTime::parse_in(text, &jiff::tz::TimeZone::UTC).map(|_| text.to_owned())
}

/// kubectl's flags for choosing a cluster.
#[derive(clap::Args)]
#[command(next_help_heading = "Where")]
pub struct ClusterArgs {
    /// The namespace [default: the context's]
    #[arg(short, long, value_parser = checked_name)]
    pub namespace: Option<String>,
    /// The kubeconfig's context to use
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
    /// The kubeconfig file [default: $KUBECONFIG, or ~/.kube/config]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
}

impl ClusterArgs {
    pub async fn connect(&self) -> anyhow::Result<Cluster> {
        Cluster::connect(self.kubeconfig.as_deref(), self.context.as_deref(), self.namespace.as_deref()).await
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Where")]
pub struct LocationArgs {
    #[command(flatten)]
    pub cluster: ClusterArgs,
    /// Look at this storage in place of a cluster: a local run's folder, or s3://BUCKET/PREFIX
    #[arg(long, value_name = "FOLDER|URL", conflicts_with_all = ["context", "kubeconfig"])]
    storage: Option<String>,
    /// Reach the object store at this address, such as a port-forward to one inside the cluster
    #[arg(long, value_name = "URL", env = "SLUICE_ENDPOINT")]
    endpoint: Option<String>,
}

impl LocationArgs {
    /// As they were given, for the commands that the dashboard shows.
    pub fn flags(&self) -> Flags {
        let words =
            |flag: &str, value: Option<String>| value.map(|value| vec![flag.to_owned(), value]).unwrap_or_default();
        let kubeconfig = self.cluster.kubeconfig.as_ref().map(|path| path.display().to_string());
        let place = [
            words("--storage", self.storage.clone()),
            words("--kubeconfig", kubeconfig),
            words("--context", self.cluster.context.clone()),
        ];
        Flags { place: place.concat(), endpoint: words("--endpoint", self.endpoint.clone()) }
    }

    pub async fn open(&self) -> anyhow::Result<Location> {
        let endpoint = self.endpoint.clone();
        match self.storage.clone() {
            Some(url) => {
                Location::in_storage(Storage { url, endpoint, ..Storage::default() }, self.cluster.namespace.clone())
                    .await
            }
            None => Ok(Location::on_cluster(self.cluster.connect().await?, endpoint)),
        }
    }
}

/// Refuses `--storage` with a reason, where clap would advise passing it as a name.
#[derive(clap::Args)]
pub struct NoStorage {
    #[arg(long = "storage", hide = true, value_name = "FOLDER|URL", value_parser = refuse_storage)]
    _storage: Option<String>,
}

fn refuse_storage(_: &str) -> Result<String, &'static str> {
    Err("this command acts only on a cluster; start a local run with sluice run, stop it with Ctrl-C, \
         and go on with sluice run --resume")
}

#[derive(clap::Args)]
pub struct IssuerArgs {
    /// sis/NAME, or swf/NAME for an issuer task
    #[arg(value_name = "OBJECT")]
    object: Reference,
    /// The Workflow's issuer task, if it has several
    task: Option<String>,
    #[command(flatten)]
    location: LocationArgs,
}

impl IssuerArgs {
    pub async fn find(&self) -> anyhow::Result<Slots> {
        Slots::find(&self.location.open().await?, &self.object, self.task.as_deref()).await
    }
}
