//! Runs the binary in a folder of the test's own.

use std::{
    fs,
    io::Write,
    path::{Path, PathBuf},
    process::{Child, Command, Output, Stdio},
};

use tempfile::TempDir;

/// One document, with `spec` indented under its heading.
pub fn manifest(kind: &str, name: &str, spec: &str) -> String {
    let spec: String = spec.lines().map(|line| format!("  {line}\n")).collect();
    format!("---\napiVersion: sluice.dev/v1alpha1\nkind: {kind}\nmetadata: {{name: {name}}}\nspec:\n{spec}")
}

/// A temporary working folder, cut off from the user's cluster and cloud account.
pub struct Sandbox(TempDir);

impl Sandbox {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
        self
    }

    #[track_caller]
    pub fn read(&self, name: impl AsRef<Path>) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// The entries of a folder that are not hidden, in name order.
    pub fn files_in(&self, folder: &str) -> Vec<PathBuf> {
        let entries = fs::read_dir(self.path(folder)).into_iter().flatten().map(Result::unwrap);
        let shown = entries.filter(|entry| !entry.file_name().to_string_lossy().starts_with('.'));
        let mut paths: Vec<_> = shown.map(|entry| entry.path()).collect();
        paths.sort();
        paths
    }

    pub fn lines_in(&self, folder: &str) -> Vec<String> {
        let texts: String = self.files_in(folder).iter().map(|file| self.read(file)).collect();
        texts.lines().map(str::to_owned).collect()
    }

    /// An object that a local run keeps in the default storage, named as `workflows/shop`.
    pub fn saved(&self, object: &str) -> serde_json::Value {
        serde_json::from_str(&self.read(format!("sluice-data/_sluice/default/objects/{object}.json"))).unwrap()
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_sluice"));
        command.args(args).current_dir(self.0.path()).stdin(Stdio::null());
        command.env("AWS_EC2_METADATA_DISABLED", "true").env("KUBECONFIG", self.path("no-kubeconfig"));
        command.env_remove("KUBERNETES_SERVICE_HOST").env_remove("PYTHONDONTWRITEBYTECODE");
        command
    }

    /// Runs `sluice` to its end.
    pub fn sluice(&self, args: &[&str]) -> Ran {
        self.command(args).output().unwrap().into()
    }

    pub fn sluice_with_input(&self, args: &[&str], input: &str) -> Ran {
        let mut command = self.command(args);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
        child.wait_with_output().unwrap().into()
    }
}

/// A process that does not outlive its test.
pub struct Background(pub Child);

impl Background {
    pub fn start(command: &mut Command) -> Self {
        Self(command.spawn().unwrap())
    }

    /// Takes a name such as `INT`.
    pub fn signal(&self, name: &str) {
        let signal: nix::sys::signal::Signal = format!("SIG{name}").parse().unwrap();
        nix::sys::signal::kill(nix::unistd::Pid::from_raw(self.0.id().cast_signed()), signal).unwrap();
    }

    /// Its exit code, unless a signal killed it.
    #[track_caller]
    pub fn wait(mut self) -> Option<i32> {
        sluice_testbed::wait_for("the process to end", || self.0.try_wait().unwrap()).code()
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

/// How a command ended.
#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self { code: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }
}

impl Ran {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "\n{}{}", self.stdout, self.stderr);
        self
    }

    /// Asserts that either stream holds the text.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        let said = self.stdout.contains(text) || self.stderr.contains(text);
        assert!(said, "{text:?} is not in:\n{}{}", self.stdout, self.stderr);
        self
    }
}
