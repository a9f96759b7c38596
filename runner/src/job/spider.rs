//! Starts a crawl through the launcher in `python/launcher`, with the Python that has Scrapy.

use std::{
    env,
    ffi::OsStr,
    fs::File,
    io::{BufRead, BufReader, Read},
    path::Path,
    process::Command,
    time::Duration,
};

use serde_json::json;
use sluice_model::messages::{JobSpec, SpiderJob};

use super::files::Files;
use crate::Error;

macro_rules! embed {
    ($($name:literal),*) => { [$((concat!("launcher/", $name), include_str!(concat!("../../../python/launcher/", $name)))),*] };
}

const LAUNCHER: &[(&str, &str)] = &embed!(
    "__main__.py",
    "sluice_launcher/__init__.py",
    "sluice_launcher/crawl.py",
    "sluice_launcher/crawlers.py",
    "sluice_launcher/job.py",
    "sluice_launcher/recorder.py",
    "sluice_launcher/redis_client.py",
    "sluice_launcher/redis_errors.py",
    "sluice_launcher/redis_keys.py",
    "sluice_launcher/responses.py",
    "sluice_launcher/seeds.py",
    "sluice_launcher/shared_queue.py",
    "sluice_launcher/start_urls.py",
    "sluice_launcher/taken.py",
    "sluice_launcher/timer.py",
    "sluice_launcher/versions.py"
);

const DEFAULT_IDLE_TIMEOUT: Duration = Duration::from_secs(30);

pub(super) fn command(spec: &JobSpec, spider: &SpiderJob, files: &Files) -> Result<Command, Error> {
    for (name, source) in LAUNCHER {
        files.write(name, source)?;
    }
    let mut command = python(&env::var_os("PATH").unwrap_or_default());
    let mut redis = None;
    if let Some(queue) = &spider.redis {
        let connection = queue.connection();
        // In a variable, because it may hold a password, which a file or an argument would show.
        command.env("SLUICE_REDIS_URL", connection.read_url().map_err(|invalid| Error(format!("spider.{invalid}")))?);
        let backoff = queue.idle_backoff.unwrap_or_default();
        let explicit = [
            queue.protocol.map(|_| "protocol"),
            queue.max_connections.map(|_| "max_connections"),
            queue.timeout.map(|_| "timeout"),
        ];
        redis = Some(json!({
            "explicit": explicit.into_iter().flatten().collect::<Vec<_>>(),
            "min_backoff": backoff.min.0.as_secs_f64(),
            "max_backoff": backoff.max.0.max(backoff.min.0).as_secs_f64(),
            "backoff_factor": backoff.factor,
            "protocol": connection.protocol,
            "max_connections": connection.max_connections,
            "timeout": connection.timeout.0.as_secs_f64(),
            "idle_timeout": queue.idle_timeout.map_or(DEFAULT_IDLE_TIMEOUT, |timeout| timeout.0).as_secs_f64(),
            "start_urls": queue.start_urls,
        }));
    }
    let job = json!({
        "namespace": spec.namespace,
        "flow_id": spec.flow_id,
        "task": spec.task,
        "part": spec.part,
        "task_pass": spec.run_context.as_ref().map_or(0, |run| run.pass),
        "spider": spider.name,
        "args": spider.args,
        "settings": spider.settings,
        "extra_args": spider.extra_args,
        "checked_stats": spec.checks.iter().flat_map(|checks| checks.stat_names()).collect::<Vec<_>>(),
        "start_urls_file": spider.start_url.as_ref().map(|_| files.start_urls()),
        "redis": redis,
    });
    let job = files.write("job.json", &job.to_string())?;
    command.arg(files.folder().join("launcher")).arg(job).arg(files.progress_path());
    Ok(command)
}

/// The interpreter that `scrapy` on this path would run, which need not be the path's `python3`.
fn python(path: &OsStr) -> Command {
    let scrapy = env::split_paths(path).map(|folder| folder.join("scrapy")).find(|file| file.is_file());
    let found = scrapy.and_then(|scrapy| {
        // A shell script in its place is a version manager's shim, or an installer's way round a long path.
        let beside = || scrapy.canonicalize().ok().map(|real| real.with_file_name("python3"));
        named_interpreter(&scrapy).or_else(|| beside().filter(|python| python.is_file()).map(Command::new))
    });
    found.unwrap_or_else(|| Command::new("python3"))
}

fn named_interpreter(script: &Path) -> Option<Command> {
    let line = BufReader::new(File::open(script).ok()?.take(4096)).lines().next()?.ok()?;
    let line = line.strip_prefix("#!").filter(|line| line.contains("python") || line.contains("pypy"))?;
    let mut words = line.split_whitespace();
    let mut command = Command::new(words.next()?);
    command.args(words);
    Some(command)
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn the_interpreter_is_the_one_that_scrapy_would_run() {
        let folder = tempfile::tempdir().unwrap();
        let bin = folder.path().canonicalize().unwrap();
        assert_eq!(python(bin.as_os_str()).get_program(), "python3");
        fs::write(bin.join("python3"), "").unwrap();
        for (script, expected) in [
            ("#!/opt/venv/bin/python3.12\nimport sys", "/opt/venv/bin/python3.12".to_owned()),
            ("#!/usr/bin/env python3\r\n", "/usr/bin/env python3".to_owned()),
            ("#!/bin/sh\n'''exec' \"/long path/python\" \"$0\" \"$@\"", bin.join("python3").display().to_string()),
        ] {
            fs::write(bin.join("scrapy"), script).unwrap();
            let command = python(bin.as_os_str());
            let words: Vec<_> = [command.get_program()].into_iter().chain(command.get_args()).collect();
            assert_eq!(words.join(OsStr::new(" ")), *expected);
        }
    }
}
