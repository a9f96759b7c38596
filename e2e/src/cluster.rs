//! The cluster that was named for the tests, and the programs that talk to it.

use std::{
    env,
    ffi::OsStr,
    io::{Seek, Write},
    path::PathBuf,
    process::Command,
    sync::{LazyLock, Once},
};

use kube::config::{KubeConfigOptions, Kubeconfig};
use sluice_testbed::{checkout, run, search_path, skip};
use tokio::runtime::Runtime;

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().expect("a runtime"));

/// Runs a future, such as a call on [`Cluster::client`], from a test of either colour.
pub fn block_on<T: Send + 'static>(future: impl Future<Output = T> + Send + 'static) -> T {
    futures::executor::block_on(RUNTIME.spawn(future)).expect("a task that does not panic")
}

/// The `sluice` that was built beside this test.
pub fn sluice_binary() -> PathBuf {
    env::current_exe().expect("the test's path").ancestors().nth(2).expect("a target folder").join("sluice")
}

/// Gives a command this text as its standard input.
pub fn with_input<'a>(command: &'a mut Command, text: &str) -> &'a mut Command {
    let mut file = tempfile::tempfile().expect("a temporary file");
    file.write_all(text.as_bytes()).and_then(|()| file.rewind()).expect("a temporary file");
    command.stdin(file)
}

pub struct Cluster {
    pub kubeconfig: PathBuf,
    pub client: kube::Client,
}

impl Cluster {
    /// `None` if no cluster was named, and the test is to be skipped.
    pub fn named() -> Option<&'static Self> {
        static CLUSTER: LazyLock<Option<Cluster>> = LazyLock::new(|| {
            let kubeconfig = PathBuf::from(env::var_os("SLUICE_E2E_KUBECONFIG")?);
            let settings = Kubeconfig::read_from(&kubeconfig).expect("the file that SLUICE_E2E_KUBECONFIG names");
            let client = block_on(async {
                let config = kube::Config::from_custom_kubeconfig(settings, &KubeConfigOptions::default()).await;
                kube::Client::try_from(config.expect("a usable kubeconfig")).expect("a client")
            });
            Some(Cluster { kubeconfig, client })
        });
        CLUSTER.as_ref().or_else(|| skip("a cluster: run this test through e2e/run.sh"))
    }

    /// Any program, set up to reach this cluster and no other, and run from the root of the checkout.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(checkout()).env("PATH", search_path()).env("KUBECONFIG", &self.kubeconfig);
        command.env("AWS_EC2_METADATA_DISABLED", "true");
        for (name, _) in env::vars_os() {
            if ["KUBERNETES_SERVICE_", "HELM_KUBE"].iter().any(|start| name.to_string_lossy().starts_with(start)) {
                command.env_remove(name);
            }
        }
        command
    }

    /// Applies the chart's CRDs, the first time that it is called.
    pub fn apply_crds(&self) {
        static APPLIED: Once = Once::new();
        APPLIED.call_once(|| {
            for verb in [&["apply"][..], &["wait", "--for=condition=Established", "--timeout=2m"]] {
                run(self.command("kubectl").args(verb).args(["-f", "charts/sluice/definitions"]));
            }
        });
    }
}
