//! A namespace that belongs to one test, and the command lines that act in it.

use std::{iter, process::Command, thread};

use serde_json::json;
use sluice_testbed::{run, try_run, wait_until};

use crate::{Cluster, sluice_binary, with_input};

/// It enforces the `restricted` Pod Security level, and is deleted when dropped.
pub struct Namespace {
    pub name: String,
    pub cluster: &'static Cluster,
}

impl Namespace {
    /// A namespace whose name starts with `prefix`, on a cluster that has the CRDs. `None` skips the test.
    pub fn new(prefix: &str) -> Option<Self> {
        let cluster = Cluster::named()?;
        cluster.apply_crds();
        Some(Self::on(cluster, prefix))
    }

    /// A namespace alone, for a test that installs the CRDs in its own way.
    pub fn on(cluster: &'static Cluster, prefix: &str) -> Self {
        let suffix: String = iter::repeat_with(fastrand::lowercase).take(5).collect();
        let namespace = Self { name: format!("{prefix}-{suffix}"), cluster };
        let labels = json!({"pod-security.kubernetes.io/enforce": "restricted"});
        let body = json!({"metadata": {"name": namespace.name, "labels": labels}});
        namespace.request("POST", "/api/v1/namespaces", &body).expect("a new namespace");
        wait_until("the default service account", || namespace.get("serviceaccounts", "default").is_some());
        namespace
    }

    /// `kubectl` in this namespace, for [`run`] or [`try_run`].
    pub fn kubectl_command(&self, args: &[&str]) -> Command {
        let mut command = self.cluster.command("kubectl");
        command.args(["--namespace", &self.name]).args(args);
        command
    }

    #[track_caller]
    pub fn kubectl(&self, args: &[&str]) -> String {
        run(&mut self.kubectl_command(args))
    }

    #[track_caller]
    pub fn helm(&self, args: &[&str]) -> String {
        run(self.cluster.command("helm").args(["--namespace", &self.name]).args(args))
    }

    /// `sluice ARGS --namespace NAME`, for [`run`] or [`try_run`].
    pub fn sluice_command(&self, args: &[&str]) -> Command {
        let mut command = self.cluster.command(sluice_binary());
        command.args(args).args(["--namespace", &self.name]);
        command
    }

    /// `kubectl apply` of YAML or JSON. The error is what kubectl said.
    pub fn try_apply(&self, manifests: &str) -> Result<String, String> {
        try_run(with_input(&mut self.kubectl_command(&["apply", "-f", "-"]), manifests))
    }

    #[track_caller]
    pub fn apply(&self, manifests: &str) {
        if let Err(said) = self.try_apply(manifests) {
            panic!("kubectl apply failed: {said}");
        }
    }

    fn print_state(&self) {
        let views: [&[&str]; 4] = [
            &["get", "sluice", "-o", "yaml"],
            &["get", "pods", "-o", "wide"],
            &["events"],
            &["logs", "--selector=app.kubernetes.io/managed-by", "--prefix", "--tail=30", "--ignore-errors"],
        ];
        for args in views {
            let (Ok(said) | Err(said)) = try_run(&mut self.kubectl_command(args));
            eprintln!("---- kubectl -n {} {}\n{said:.20000}", self.name, args.join(" "));
        }
    }
}

impl Drop for Namespace {
    fn drop(&mut self) {
        if thread::panicking() {
            self.print_state();
        }
        // A test may have deleted it, and a second panic would hide the first.
        let _ = self.request("DELETE", &format!("/api/v1/namespaces/{}", self.name), &json!({}));
    }
}
