//! What every test here stands on: a restricted namespace, a bucket, a site, and a release of the chart.

use std::{
    any::Any,
    env, fs,
    io::{BufRead, BufReader},
    net::{IpAddr, SocketAddr},
    ops::Deref,
    path::Path,
    sync::{PoisonError, RwLock},
    thread,
    time::Duration,
};

use flate2::read::MultiGzDecoder;
use serde_json::{Value, json};
use sluice_crds::v1alpha1::{IssuerStatus, TaskStatus, WorkflowStatus};
use sluice_e2e::{Namespace, name_of, run, try_run, wait_until, wait_within, with_input};
use sluice_testbed::{S3, Site};
use tempfile::{TempDir, tempdir};

/// The deadline of whatever takes many pods or much data.
pub const LONG: Duration = Duration::from_secs(600);

/// Tests share the cluster, except one whose operator watches every namespace.
static CLUSTER: RwLock<()> = RwLock::new(());

pub struct Stage {
    jobs: Namespace,
    /// Where the operator's pods are.
    pub system: Namespace,
    pub s3: S3,
    pub site: Site,
    pub site_url: String,
    /// What the site serves, unless it was given another folder.
    pub pages: TempDir,
    _turn: Box<dyn Any>,
}

impl Deref for Stage {
    type Target = Namespace;

    fn deref(&self) -> &Namespace {
        &self.jobs
    }
}

/// The address at which pods reach the servers that a test starts.
pub fn host() -> IpAddr {
    env::var("SLUICE_E2E_HOST").unwrap().parse().unwrap()
}

impl Stage {
    pub fn new(name: &str) -> Option<Self> {
        Self::without_operator(name, None).inspect(|stage| stage.install(&[]))
    }

    pub fn without_operator(name: &str, site: Option<&Path>) -> Option<Self> {
        Self::set_up(name, site, Box::new(CLUSTER.read().unwrap_or_else(PoisonError::into_inner)))
    }

    /// With no operator, and no other test running.
    pub fn alone(name: &str) -> Option<Self> {
        Self::set_up(name, None, Box::new(CLUSTER.write().unwrap_or_else(PoisonError::into_inner)))
    }

    fn set_up(name: &str, site: Option<&Path>, turn: Box<dyn Any>) -> Option<Self> {
        let jobs = Namespace::new(name)?;
        let system = Namespace::new(&format!("{name}-system"))?;
        let (s3, pages) = (S3::minio_on(host())?, tempdir().unwrap());
        let site = Site::serve(site.unwrap_or(pages.path()), host())?;
        let keys = json!({"AWS_ACCESS_KEY_ID": S3::ACCESS_KEY, "AWS_SECRET_ACCESS_KEY": S3::SECRET_KEY});
        jobs.create("secrets", &json!({"metadata": {"name": "s3"}, "stringData": keys}));
        let site_url = format!("http://{}", site.address());
        Some(Self { jobs, system, s3, site, site_url, pages, _turn: turn })
    }

    pub fn storage(&self) -> Value {
        json!({"url": self.s3.url("data"), "endpoint": self.s3.endpoint(), "secretRef": {"name": "s3"}})
    }

    /// Installs or upgrades a release that watches this namespace alone, so that tests can share a cluster.
    pub fn install(&self, args: &[&str]) {
        self.install_chart("charts/sluice", args);
    }

    pub fn install_chart(&self, chart: &str, args: &[&str]) {
        let values = json!({
            "image": {"repository": "localhost/sluice", "tag": "dev"},
            "storage": self.storage(),
            "replicas": 1,
            "crds": {"enabled": false},
            "watchNamespaces": [self.name],
        });
        let mut helm = self.cluster.command("helm");
        helm.args(["upgrade", "--install", &self.name, chart, "--namespace", &self.system.name]);
        run(with_input(helm.args(["--wait", "--values", "-"]).args(args), &values.to_string()));
    }

    /// Gives a server of the test's a name in the cluster's DNS, and returns `NAME:PORT`.
    pub fn name_server(&self, name: &str, address: SocketAddr) -> String {
        self.create("services", &json!({"metadata": {"name": name}, "spec": {"clusterIP": "None"}}));
        let slice = json!({
            "apiVersion": "discovery.k8s.io/v1",
            "kind": "EndpointSlice",
            "metadata": {"name": name, "labels": {"kubernetes.io/service-name": name}},
            "addressType": "IPv4",
            "endpoints": [{"addresses": [address.ip()]}],
            "ports": [{"port": address.port()}],
        });
        self.apply(&slice.to_string());
        format!("{name}:{}", address.port())
    }

    /// Applies an object whose pods run the crawler image. `spec` is YAML, with two spaces before each line.
    pub fn deploy(&self, kind: &str, name: &str, spec: &str) {
        self.apply(&format!(
            "apiVersion: sluice.dev/v1alpha1\nkind: {kind}\nmetadata: {{name: {name}}}\nspec:\n  \
             image: localhost/crawler:test\n  env: [{{name: HOME, value: /tmp}}, {{name: SITE, value: '{}'}}]\n  \
             pod: {{spec: {{containers: [{{name: main, workingDir: /srv/crawler}}]}}}}\n{spec}",
            self.site_url
        ));
    }

    /// Lets every `checkpoint GATE` job end.
    pub fn open(&self, gate: &str) {
        fs::write(self.pages.path().join(gate), "").unwrap();
    }

    /// The `checkpoint` jobs that have started, as sorted `TASK.PART.ATTEMPT`.
    pub fn started(&self) -> Vec<String> {
        let mut started: Vec<_> =
            self.site.served().iter().filter_map(|path| Some(path.strip_prefix("/?start=")?.to_owned())).collect();
        started.sort();
        started
    }

    #[track_caller]
    pub fn wait_for_start(&self, attempt: &str) {
        wait_within(LONG, &format!("{attempt} to start"), || self.started().iter().any(|a| a == attempt).then_some(()));
    }

    pub fn workflow(&self, name: &str) -> WorkflowStatus {
        serde_json::from_value(self.get("swf", name).unwrap()["status"].take()).unwrap_or_default()
    }

    pub fn task(&self, workflow: &str, task: &str) -> TaskStatus {
        self.workflow(workflow).task(task).cloned().unwrap_or_default()
    }

    #[track_caller]
    pub fn wait_for_end(&self, name: &str) -> WorkflowStatus {
        wait_within(LONG, &format!("{name} to end"), || Some(self.workflow(name)).filter(|now| now.phase.is_finished()))
    }

    /// An Issuer's status, once it has read at least this many records and holds none in a partial batch.
    #[track_caller]
    pub fn wait_for_read(&self, name: &str, records: u64) -> IssuerStatus {
        wait_within(LONG, &format!("{name} to read and flush {records} records"), || {
            let status: IssuerStatus = serde_json::from_value(self.get("sis", name)?["status"].take()).ok()?;
            (status.counts.read >= records && status.slots.iter().all(|slot| slot.open_items == 0)).then_some(status)
        })
    }

    /// The key of a file in the storage that the chart gives this namespace.
    pub fn key(&self, path: &str) -> String {
        format!("data/{}/{path}", self.name)
    }

    /// The items in a folder's files, once there are at least `count` of them.
    #[track_caller]
    pub fn wait_for_items(&self, folder: &str, count: usize) -> Vec<Value> {
        let items_in = |key: &String| -> Vec<Value> {
            let content = self.s3.get(key);
            let lines = BufReader::new(MultiGzDecoder::new(&content[..])).lines();
            lines.map(|line| serde_json::from_str(&line.unwrap()).unwrap()).collect()
        };
        wait_within(LONG, &format!("{count} items in {folder}"), || {
            let items: Vec<_> = self.s3.list(&self.key(&format!("{folder}/"))).iter().flat_map(items_in).collect();
            (items.len() >= count).then_some(items)
        })
    }

    /// The pods that a selector picks, once `count` of them run and no other is left.
    #[track_caller]
    pub fn wait_for_running(&self, selector: &str, count: usize) -> Vec<Value> {
        let mut pods = Vec::new();
        wait_until(&format!("{count} running pods with {selector}"), || {
            pods = self.list("pods", selector);
            let running =
                |pod: &Value| pod["status"]["phase"] == "Running" && pod["metadata"]["deletionTimestamp"].is_null();
            pods.len() == count && pods.iter().all(running)
        });
        pods
    }
}

impl Drop for Stage {
    fn drop(&mut self) {
        if thread::panicking() {
            return;
        }
        // Pods have finalizers, so they must go while the operator is still there.
        self.kubectl(&["delete", "sluice", "--all", "--wait=false"]);
        wait_until("the pods of deleted objects to go", || self.list("pods", "").is_empty());
        let _ = try_run(self.cluster.command("helm").args(["uninstall", &self.name, "--namespace", &self.system.name]));
    }
}

/// Deletes a pod with no grace period, as a crash would.
pub fn crash(namespace: &Namespace, pod: &Value) {
    namespace.kubectl(&[
        "delete",
        "pod",
        name_of(pod),
        "--force",
        "--grace-period=0",
        "--wait=false",
        "--ignore-not-found",
    ]);
}

/// One text field of each item, sorted.
pub fn sorted(items: &[Value], field: &str) -> Vec<String> {
    let mut values: Vec<_> = items.iter().map(|item| item[field].as_str().unwrap().to_owned()).collect();
    values.sort();
    values
}
