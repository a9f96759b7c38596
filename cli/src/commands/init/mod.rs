//! `sluice init`: a first manifest and a Dockerfile for the Scrapy project in the current folder.

mod project;
mod texts;

use std::{
    fs::{self, File},
    io::{self, Write},
    path::Path,
};

use anyhow::{Context, bail};
use sluice_crds::v1alpha1::MAX_TASKS;
use sluice_model::did_you_mean;
use sluice_terminal::{Usage, plural};

use self::project::Project;
use crate::flags::DEFAULT_MANIFEST;

#[derive(clap::Args)]
pub struct Args {
    /// The spiders to crawl [default: all of the project's]
    #[arg(value_name = "SPIDER")]
    spiders: Vec<String>,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    if fs::exists(DEFAULT_MANIFEST)? {
        bail!("{DEFAULT_MANIFEST} exists already; edit it, or move it away to start anew");
    }
    let mut project = Project::in_current_folder().await?;
    if let Some(unknown) = args.spiders.iter().find(|name| !project.spiders.contains(name)) {
        let hint = did_you_mean(unknown, project.spiders.iter().map(String::as_str));
        let hint = if hint.is_empty() { "; scrapy list names them" } else { &hint };
        bail!(Usage(format!("the project has no spider {unknown:?}{hint}")));
    }
    project.spiders.retain(|name| args.spiders.is_empty() || args.spiders.contains(name));
    let spiders = plural(project.spiders.len() as u64, "spider", "spiders");
    if project.spiders.len() * 2 > MAX_TASKS {
        bail!(Usage(format!("{spiders} need more than a Workflow's {MAX_TASKS} tasks; name the ones to crawl")));
    }

    let mut report = String::new();
    for (name, text, purpose) in [
        (DEFAULT_MANIFEST, texts::manifest(&project), format!("crawls, checks and delivers {spiders}")),
        ("Dockerfile", texts::dockerfile(&project), "builds the image for a cluster".into()),
        (".dockerignore", texts::DOCKERIGNORE.into(), "keeps local data and secrets out of the image".into()),
    ] {
        report += &match create(name.as_ref(), &text).with_context(|| format!("cannot write {name}"))? {
            true => format!("Wrote {name}, which {purpose}.\n"),
            false => format!("Kept your {name}.\n"),
        };
    }
    Ok(writeln!(io::stdout(), "{report}\nNext: sluice run")?)
}

/// False if the file exists, which it then leaves alone.
fn create(path: &Path, text: &str) -> io::Result<bool> {
    match File::create_new(path) {
        Ok(mut file) => file.write_all(text.as_bytes()).map(|()| true),
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(false),
        Err(error) => Err(error),
    }
}
