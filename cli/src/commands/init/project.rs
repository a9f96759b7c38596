//! What the `scrapy` command says of the project in the current folder.

use std::{env, io, process::Stdio};

use anyhow::{Context, anyhow, bail};
use sluice_issuer::traceback;
use sluice_terminal::Usage;
use tokio::process::Command;

pub struct Project {
    /// Its folder's.
    pub name: String,
    pub spiders: Vec<String>,
    /// As `3.13`.
    pub python_version: String,
    pub scrapy_version: String,
    pub has_requirements: bool,
}

impl Project {
    pub async fn in_current_folder() -> anyhow::Result<Self> {
        let folder = env::current_dir().context("cannot find the current folder")?;
        match folder.ancestors().find(|folder| folder.join("scrapy.cfg").is_file()) {
            Some(root) if root == folder => {}
            Some(root) => bail!(Usage(format!("the project's scrapy.cfg is in {}; run this there", root.display()))),
            None => bail!(Usage("there is no scrapy.cfg here; run this in a Scrapy project's folder".into())),
        }
        let (spiders, versions) = tokio::try_join!(scrapy(&["list"]), scrapy(&["version", "-v"]))?;
        let spiders: Vec<_> = spiders.lines().map(str::to_owned).collect();
        if spiders.is_empty() {
            bail!("the project has no spider yet; add one, as with scrapy genspider books example.com");
        }
        let version_of = |name: &str| {
            let found = versions.lines().filter_map(|line| line.split_once(':')).find(|line| line.0.trim() == name);
            let version = found.and_then(|(_, rest)| rest.split_whitespace().next());
            version.with_context(|| format!("scrapy version -v does not give the version of {name}"))
        };
        Ok(Self {
            name: folder.file_name().unwrap_or_default().to_string_lossy().into_owned(),
            spiders,
            python_version: version_of("Python")?.split('.').take(2).collect::<Vec<_>>().join("."),
            scrapy_version: version_of("Scrapy")?.to_owned(),
            has_requirements: folder.join("requirements.txt").is_file(),
        })
    }
}

/// What the command prints.
async fn scrapy(args: &[&str]) -> anyhow::Result<String> {
    let ran = Command::new("scrapy").args(args).stdin(Stdio::null()).kill_on_drop(true).output().await;
    let output = ran.map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => anyhow!("scrapy is not on PATH; activate the project's virtual environment"),
        _ => anyhow!("cannot start scrapy: {error}"),
    })?;
    if !output.status.success() {
        let said = String::from_utf8_lossy(&output.stderr);
        let cause = traceback::headline(traceback::exception_in(&said).unwrap_or(&said));
        bail!("the project does not load: {cause}; scrapy list shows more");
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
