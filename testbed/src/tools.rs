//! Finding the programs that tests run, and the rule for one that is missing.

use std::{
    env,
    ffi::OsString,
    fs::OpenOptions,
    io::Write,
    path::{Path, PathBuf},
    process::Command,
};

/// The root of the checkout.
pub fn checkout() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("the crate is in a workspace")
}

/// Where `scripts/install-tools.sh` puts things.
pub fn cache() -> PathBuf {
    env::var_os("SLUICE_CACHE").map_or_else(|| env::home_dir().unwrap_or_default().join(".cache/sluice"), PathBuf::from)
}

/// A `PATH` with the virtual environment and the installed tools ahead of the machine's own programs.
pub fn search_path() -> OsString {
    let inherited = env::var_os("PATH").unwrap_or_default();
    let ours = [cache().join("venv/bin"), cache().join("tools/bin")];
    env::join_paths(ours.into_iter().chain(env::split_paths(&inherited))).expect("folders with no colon in their names")
}

/// A program such as `helm`, `chromium` or `argocd`, or `None` if the test is to be skipped.
pub fn tool(name: &str) -> Option<PathBuf> {
    let found = env::split_paths(&search_path()).map(|folder| folder.join(name)).find(|path| path.is_file());
    found.or_else(|| skip(&format!("{name}: run `make tools`, or put it on PATH")))
}

/// The Python that has Scrapy, scrapy-redis, requests, pytest, pyarrow, DuckDB and Polars, or `None` if the test is to be skipped.
pub fn python() -> Option<PathBuf> {
    let python = cache().join("venv/bin/python");
    if python.is_file() { Some(python) } else { skip("Python with Scrapy: run `make tools`") }
}

/// The Python that has the oldest supported Scrapy, scrapy-redis and redis-py, or `None` if the test is to be skipped.
pub fn oldest_python() -> Option<PathBuf> {
    let python = cache().join("venv-oldest/bin/python");
    if python.is_file() { Some(python) } else { skip("Python with the oldest Scrapy: run `make tools`") }
}

/// Records that this test is skipped. `need` says what is missing and how to supply it. In CI the test fails.
pub fn skip<T>(need: &str) -> Option<T> {
    assert!(env::var("CI").as_deref() != Ok("true"), "nothing is skipped in CI, and this test needs {need}");
    eprintln!("skipped for lack of {need}");
    if let Some(list) = env::var_os("SLUICE_SKIPPED") {
        let mut list = OpenOptions::new().create(true).append(true).open(list).expect("the list of skipped tests");
        list.write_all(format!("{need}\n").as_bytes()).expect("the list of skipped tests");
    }
    None
}

/// Runs a command to its end and returns what it printed. Panics, with its errors, unless it succeeds.
#[track_caller]
pub fn run(command: &mut Command) -> String {
    try_run(command).unwrap_or_else(|errors| panic!("{command:?} failed:\n{errors}"))
}

/// What a command printed if it succeeded, and otherwise its errors too.
#[track_caller]
pub fn try_run(command: &mut Command) -> Result<String, String> {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?} could not start: {error}"));
    let printed = String::from_utf8_lossy(&output.stdout).into_owned();
    if output.status.success() { Ok(printed) } else { Err(printed + &String::from_utf8_lossy(&output.stderr)) }
}
