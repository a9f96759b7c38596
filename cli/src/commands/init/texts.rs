//! The files that `sluice init` writes.

use std::collections::HashSet;

use serde_json::json;

use super::project::Project;

/// It leaves room in a task's name for `deliver-` and a number.
const MAX_NAME_BYTES: usize = 48;

pub const DOCKERIGNORE: &str = ".git\n.env\n.scrapy\n.venv\nvenv\nsluice-data\n**/__pycache__\n";

/// Each spider has a delivery of its own, so that a broken one holds back no other.
pub fn manifest(project: &Project) -> String {
    let name = plain_name(&project.name, "project");
    let mut text = format!(
        r#"# `sluice run` crawls on this machine, and delivers to sluice-data/delivered/.
# `sluice submit sluice.yaml` does the same on a cluster.
apiVersion: sluice.dev/v1alpha1
kind: Workflow
metadata:
  name: "{name}"
spec:
  image: "registry.example.com/{name}:1"  # built from the Dockerfile; a local run ignores it
  maxRunningJobs: 4
  tasks:
"#
    );
    let mut taken = HashSet::new();
    for spider in &project.spiders {
        let plain = plain_name(spider, "spider");
        let numbered = (2..).map(|number| format!("{plain}-{number}"));
        let name = [plain.clone()].into_iter().chain(numbered).find(|name| taken.insert(name.clone()));
        text += if taken.len() > 1 { "\n" } else { "" };
        text += &tasks(spider, &name.unwrap_or_default());
    }
    text
}

fn tasks(spider: &str, name: &str) -> String {
    let (target, spider) = (json!(format!("spider:{spider}")), json!(spider));
    format!(
        r#"    - name: crawl-{name}
      spider:
        name: {spider}
        # args: {{category: books}}
      checks:  # a crawl that misses one is not delivered
        minItems: 1
        maxDrop: 50%  # fewer items than in the last runs
        # coverage: {{price: 95%}}
      stallTimeout: 30m
      next: [deliver-{name}]
    - name: deliver-{name}
      issuer:
        input:
          jobs: {{target: {target}, scopeToFlowId: true}}
        itemId: "@"  # drops exact repeats within a run; name a field, such as url, to go by that
        output:
          folder: "delivered/{name}/{{{{ run.date }}}}/{{{{ flow_id }}}}"
          format: jl
          manifest: _manifest.json  # appears last, and lists the files of a whole run
          stamp: []  # adds no field to the items
"#
    )
}

/// A name that serves for a Kubernetes object, a task and a folder.
fn plain_name(text: &str, fallback: &str) -> String {
    let words = text.split(|letter: char| !letter.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let mut name = words.collect::<Vec<_>>().join("-").to_ascii_lowercase();
    name.truncate(MAX_NAME_BYTES);
    if name.is_empty() { fallback.to_owned() } else { name.trim_end_matches('-').to_owned() }
}

pub fn dockerfile(project: &Project) -> String {
    let Project { python_version, scrapy_version, .. } = project;
    let install = if project.has_requirements {
        "COPY requirements.txt /tmp/\nRUN pip install --no-cache-dir scrapy --requirement /tmp/requirements.txt".into()
    } else {
        format!(
            "# Add the other packages that the project imports.\nRUN pip install --no-cache-dir scrapy=={scrapy_version}"
        )
    };
    format!(
        "# Nothing of Sluice's is needed in the image.
FROM python:{python_version}-slim
{install}
COPY --chown=65532:65532 . /app
WORKDIR /app
ENV HOME=/tmp
USER 65532:65532
"
    )
}
