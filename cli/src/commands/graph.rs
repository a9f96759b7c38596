//! `sluice graph`: Workflows and the pipeline of Issuers, as Mermaid or DOT.

use std::{collections::HashMap, fmt::Write as _, path::Path};

use sluice_crds::{
    Resource,
    v1alpha1::{Issuer, WorkflowSpec, WorkflowStatus},
};
use sluice_manifests::Sources;
use sluice_terminal::{Verbatim, printable};
use sluice_views::{
    Kind, Reference,
    topology::{self, EdgeKind},
};

use crate::flags::LocationArgs;

#[derive(clap::Args)]
pub struct Args {
    /// Manifest files or folders, - for standard input, or KIND/NAME for a live object with its phases
    #[arg(required = true, value_name = "PATH|OBJECT")]
    sources: Vec<String>,
    /// The language to draw in
    #[arg(short, long, default_value = "mermaid")]
    output: Language,
    #[command(flatten)]
    location: LocationArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Language {
    Mermaid,
    Dot,
}

/// Nodes are numbered across the drawing, so that no name is ever read as a keyword of the language.
#[derive(Default)]
struct Drawing {
    /// Each with its title and the number of its first node.
    groups: Vec<(String, usize)>,
    nodes: Vec<Node>,
    arrows: Vec<Arrow>,
}

struct Node {
    lines: [String; 2],
    phase: Option<String>,
}

struct Arrow {
    from: usize,
    to: usize,
    label: String,
    dashed: bool,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let mut resources = Vec::new();
    let (mut paths, mut live) = (Vec::new(), Vec::new());
    for source in &args.sources {
        let is_file = Path::new(source).exists() || [".yaml", ".yml", ".json"].iter().any(|end| source.ends_with(end));
        match source.parse::<Reference>() {
            Ok(reference) if !is_file => live.push(reference),
            _ => paths.push(source.into()),
        }
    }
    if !paths.is_empty() {
        let manifests = super::lint::load(&Sources { paths, parameters: Vec::new() })?;
        resources.extend(manifests.into_iter().map(|manifest| (manifest.to_string(), manifest.resource)));
    }
    if !live.is_empty() {
        let location = args.location.open().await?;
        for reference in &live {
            let object = location.find(reference, &Kind::ALL).await?;
            resources.push((object.to_string(), object.resource()?.clone()));
        }
    }

    let (mut drawing, mut issuers) = (Drawing::default(), Vec::new());
    for (title, resource) in &resources {
        match resource {
            Resource::Workflow(workflow) => drawing.add_tasks(title, &workflow.spec, workflow.status.as_ref()),
            Resource::CronWorkflow(cron) => drawing.add_tasks(title, &cron.spec.workflow_spec, None),
            Resource::Issuer(issuer) => issuers.push(&**issuer),
        }
    }
    drawing.add_issuers(&issuers);
    let text = match args.output {
        Language::Mermaid => drawing.mermaid()?,
        Language::Dot => drawing.dot()?,
    };
    Ok(Verbatim::stdout().finish(text.as_bytes())?)
}

fn fill(phase: &str) -> &'static str {
    match phase {
        "Succeeded" => "#d3f2df",
        "Failed" => "#fbd9db",
        "Running" => "#d6e7fd",
        "Waiting" | "Stalled" | "Suspended" => "#fcecc9",
        _ => "#eceff3",
    }
}

impl Drawing {
    fn add_tasks(&mut self, title: &str, spec: &WorkflowSpec, status: Option<&WorkflowStatus>) {
        self.groups.push((title.to_owned(), self.nodes.len()));
        let mut numbers = HashMap::new();
        for task in &spec.tasks {
            numbers.insert(task.name.as_str(), self.nodes.len());
            let phase = status.and_then(|status| status.task(&task.name)).map(|task| task.phase.to_string());
            self.nodes.push(Node { lines: [task.name.clone(), topology::kind_of(task)], phase });
        }
        self.arrows.extend(topology::edges(spec).into_iter().map(|edge| {
            let dashed = edge.kind == EdgeKind::WaitFor;
            let label = if dashed { "waitFor".into() } else { edge.label };
            Arrow { from: numbers[edge.from], to: numbers[edge.to], label, dashed }
        }));
    }

    fn add_issuers(&mut self, issuers: &[&Issuer]) {
        let first = self.nodes.len();
        self.groups.extend(issuers.first().map(|_| ("Issuers".to_owned(), first)));
        let feeders = topology::feeders(issuers);
        for (from, writer) in (first..).zip(issuers) {
            let name = writer.metadata.name.clone().unwrap_or_default();
            let readers = (first..).zip(&feeders).filter(|(_, feeders)| feeders.contains(&(from - first)));
            self.arrows.extend(readers.map(|(to, _)| Arrow { from, to, label: String::new(), dashed: false }));
            let flow = format!("{} → {}", topology::reads(&writer.spec), topology::writes(&writer.spec));
            let phase = writer.status.as_ref().map(|status| format!("{:?}", status.phase));
            self.nodes.push(Node { lines: [name, flow], phase });
        }
    }

    fn members(&self, group: usize) -> impl Iterator<Item = (usize, &Node)> {
        let end = self.groups.get(group + 1).map_or(self.nodes.len(), |(_, first)| *first);
        self.nodes[..end].iter().enumerate().skip(self.groups[group].1)
    }

    fn mermaid(&self) -> Result<String, std::fmt::Error> {
        // Mermaid reads HTML and Markdown inside quotes, so any ASCII mark that might be either becomes an entity.
        let entity = |c: char| match c {
            _ if c.is_ascii_punctuation() && !"-_.,:/()".contains(c) => format!("#{};", u32::from(c)),
            _ => c.to_string(),
        };
        let quote = |text: &str| printable(text).chars().map(entity).collect::<String>();
        let mut out = String::from("flowchart LR\n");
        for (group, (title, _)) in self.groups.iter().enumerate() {
            writeln!(out, "  subgraph g{group} [\"{}\"]\n    direction LR", quote(title))?;
            for (number, node) in self.members(group) {
                writeln!(out, "    n{number}(\"{}\")", node.label(quote, "<br>"))?;
            }
            writeln!(out, "  end")?;
        }
        for Arrow { from, to, label, dashed } in &self.arrows {
            let label = if label.is_empty() { String::new() } else { format!("|\"{}\"|", quote(label)) };
            writeln!(out, "  n{from} {}{label} n{to}", if *dashed { "-.->" } else { "-->" })?;
        }
        for (number, node) in self.nodes.iter().enumerate() {
            if let Some(phase) = &node.phase {
                writeln!(out, "  style n{number} fill:{},color:#000", fill(phase))?;
            }
        }
        Ok(out)
    }

    fn dot(&self) -> Result<String, std::fmt::Error> {
        let quote = |text: &str| printable(text).replace('\\', "\\\\").replace('"', "\\\"");
        let mut out = String::from("digraph sluice {\n  rankdir=LR\n  node [shape=box, style=\"rounded,filled\"]\n");
        for (group, (title, _)) in self.groups.iter().enumerate() {
            writeln!(out, "  subgraph cluster_{group} {{\n    label=\"{}\"", quote(title))?;
            for (number, node) in self.members(group) {
                let (label, fill) = (node.label(quote, "\\n"), fill(node.phase.as_deref().unwrap_or_default()));
                writeln!(out, "    n{number} [label=\"{label}\", fillcolor=\"{fill}\"]")?;
            }
            writeln!(out, "  }}")?;
        }
        for Arrow { from, to, label, dashed } in &self.arrows {
            let style = if *dashed { ", style=dashed" } else { "" };
            writeln!(out, "  n{from} -> n{to} [label=\"{}\"{style}]", quote(label))?;
        }
        Ok(out + "}\n")
    }
}

impl Node {
    fn label(&self, quote: impl Fn(&str) -> String, line_break: &str) -> String {
        self.lines.iter().chain(&self.phase).map(|line| quote(line)).collect::<Vec<_>>().join(line_break)
    }
}
