//! `sluice operator`: runs the controllers.

use std::{net::IpAddr, process::ExitCode};

use anyhow::Context as _;
use sluice_model::{Invalid, SecretRef, Storage, messages::STATUS_PORT};
use sluice_operator::{Home, Settings};
use sluice_terminal::Usage;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

#[derive(clap::Args)]
pub struct Args {
    /// Sluice's own image, which supplies the runner to every pod
    #[arg(long, env = "SLUICE_IMAGE")]
    image: String,
    /// The pull policy of that image
    #[arg(long, env = "SLUICE_IMAGE_PULL_POLICY", value_parser = ["Always", "IfNotPresent", "Never"])]
    image_pull_policy: Option<String>,
    /// Pull secrets that every pod names
    #[arg(long, env = "SLUICE_IMAGE_PULL_SECRETS", value_delimiter = ',', value_name = "NAMES")]
    image_pull_secrets: Vec<String>,
    /// The nodes that the image runs on: amd64, arm64 or any. Default: those like the operator's own
    #[arg(long, env = "SLUICE_IMAGE_ARCHITECTURE", value_name = "NAME")]
    image_architecture: Option<String>,
    /// The resources of each container that has none, in JSON
    #[arg(long, env = "SLUICE_DEFAULT_RESOURCES", value_name = "JSON")]
    default_resources: Option<String>,
    /// A partial pod template that is laid under each object's own, in JSON
    #[arg(long, env = "SLUICE_DEFAULT_POD", value_name = "JSON")]
    default_pod: Option<String>,
    /// The storage of objects that name none. Each namespace gets the prefix URL/NAMESPACE
    #[arg(long, env = "SLUICE_STORAGE_URL", value_name = "URL")]
    storage: Option<String>,
    /// Its endpoint, for an S3-compatible store
    #[arg(long, env = "SLUICE_STORAGE_ENDPOINT", value_name = "URL", requires = "storage")]
    storage_endpoint: Option<String>,
    /// Its region
    #[arg(long, env = "SLUICE_STORAGE_REGION", value_name = "REGION", requires = "storage")]
    storage_region: Option<String>,
    /// The Secret with its keys, in each object's own namespace
    #[arg(long, env = "SLUICE_STORAGE_SECRET", value_name = "NAME", requires = "storage")]
    storage_secret: Option<String>,
    /// The namespaces to watch. Default: all
    #[arg(long, env = "SLUICE_WATCH_NAMESPACES", value_delimiter = ',', value_name = "NAMES")]
    watch_namespaces: Vec<String>,
    /// The operator's own namespace. Replicas elect a leader there, and objects in it are refused
    #[arg(long, env = "SLUICE_OWN_NAMESPACE", value_name = "NAME", requires = "replica")]
    own_namespace: Option<String>,
    /// This replica's name in the election, which no other may have
    #[arg(long, env = "SLUICE_REPLICA", value_name = "NAME", requires = "own_namespace")]
    replica: Option<String>,
    /// The name of the election's Lease
    #[arg(long, env = "SLUICE_LEASE", value_name = "NAME", default_value = "sluice")]
    lease: String,
    /// Run objects in the operator's own namespace too
    #[arg(long, env = "SLUICE_ALLOW_OWN_NAMESPACE")]
    allow_own_namespace: bool,
    /// Serve /metrics and /healthz on this IP address
    #[arg(long, env = "SLUICE_METRICS_ADDRESS", value_name = "IP")]
    metrics_address: Option<IpAddr>,
    /// The port for that
    #[arg(long, env = "SLUICE_METRICS_PORT", value_name = "PORT", default_value_t = STATUS_PORT)]
    metrics_port: u16,
}

impl Args {
    fn settings(self) -> Result<Settings, Invalid> {
        let storage = self.storage.map(|url| Storage {
            url,
            endpoint: self.storage_endpoint,
            region: self.storage_region,
            secret_ref: self.storage_secret.map(|name| SecretRef { name }),
        });
        let home = self.own_namespace.zip(self.replica).map(|(namespace, replica)| Home {
            namespace,
            replica,
            lease: self.lease,
            allow_objects: self.allow_own_namespace,
        });
        let own = if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" };
        let settings = Settings {
            architecture: Some(self.image_architecture.unwrap_or(own.into())).filter(|name| name != "any"),
            default_resources: from_json("defaults.resources", self.default_resources)?,
            default_pod: from_json("defaults.pod", self.default_pod)?.unwrap_or_default(),
            image: self.image,
            image_pull_policy: self.image_pull_policy,
            image_pull_secrets: self.image_pull_secrets,
            storage,
            namespaces: self.watch_namespaces,
            home,
            listen: self.metrics_address.map(|address| (address, self.metrics_port).into()),
        };
        settings.validate().map(|()| settings)
    }
}

fn from_json<T: serde::de::DeserializeOwned>(field: &str, text: Option<String>) -> Result<Option<T>, Invalid> {
    text.map(|text| serde_json::from_str(&text).map_err(|error| Invalid::new(field, error.to_string()))).transpose()
}

pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let settings = args.settings().map_err(|invalid| Usage(invalid.to_string()))?;
    let client = kube::Client::try_default().await.context("found no cluster; run in a pod, or set KUBECONFIG")?;
    let stop = CancellationToken::new();
    for kind in [SignalKind::terminate(), SignalKind::interrupt()] {
        let (mut signal, stop) = (signal(kind)?, stop.clone());
        tokio::spawn(async move {
            signal.recv().await;
            stop.cancel();
        });
    }
    sluice_operator::run(client, settings, stop).await?;
    Ok(ExitCode::SUCCESS)
}
