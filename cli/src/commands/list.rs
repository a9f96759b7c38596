//! `sluice list`: a table for each kind.

use std::{
    io::{self, Write},
    iter,
    sync::Arc,
};

use jiff::Timestamp;
use serde_json::json;
use sluice_model::{Counts, SlotStatus};
use sluice_terminal::{Cell, Table, age, count, elapsed, note};
use sluice_views::{Kind, Object};

use crate::{flags::LocationArgs, output::Listing};

/// `sluice status` has the rest of a longer message.
const MESSAGE_WIDTH: usize = 80;

#[derive(clap::Args)]
pub struct Args {
    /// Only this kind: swf, scwf or sis
    kind: Option<Kind>,
    /// Only objects in these phases, such as running,stalled
    #[arg(long, value_delimiter = ',', ignore_case = true, hide_possible_values = true, value_parser = PHASES)]
    phase: Vec<String>,
    /// Look in every namespace
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    /// Print the whole objects, or their names
    #[arg(short, long)]
    output: Option<Listing>,
    #[command(flatten)]
    location: LocationArgs,
}

const PHASES: [&str; 9] =
    ["Pending", "Running", "Scheduled", "Suspended", "Stalled", "Succeeded", "Failed", "Cancelled", "Stopped"];

pub async fn run(args: Args) -> anyhow::Result<()> {
    let location = args.location.open().await?;
    let scope = location.scope(args.all_namespaces);
    let kinds = if args.kind.is_some() { args.kind.as_slice() } else { &Kind::ALL };
    let mut objects =
        futures::future::try_join_all(kinds.iter().map(|kind| location.list(*kind, scope))).await?.concat();
    if !args.phase.is_empty() {
        objects.retain(|object| args.phase.iter().any(|phase| phase.eq_ignore_ascii_case(&object.phase().to_string())));
    }
    if let Some(format) = args.output {
        return format.print(&as_list(&objects), &objects);
    }
    if objects.is_empty() {
        note(&format!("Nothing found in {}.", location.describe(scope)));
        let others = if args.all_namespaces { Vec::new() } else { location.other_namespaces().await };
        if !others.is_empty() {
            note(&format!("There are objects in {}; choose one with -n, or all with -A.", others.join(", ")));
        }
    }
    let tables = objects.chunk_by(|a, b| a.kind == b.kind).map(|same| table(same, args.all_namespaces).to_string());
    Ok(write!(io::stdout(), "{}", tables.collect::<Vec<_>>().join("\n"))?)
}

/// As `kubectl get -o json` prints several objects.
pub fn as_list(objects: &[Arc<Object>]) -> serde_json::Value {
    json!({"apiVersion": "v1", "kind": "List", "items": Vec::from_iter(objects.iter().map(|object| &object.stored))})
}

fn table(objects: &[Arc<Object>], with_namespace: bool) -> Table {
    let headings = columns(&objects[0]).into_iter().map(|(heading, _)| heading);
    let first = with_namespace.then_some("NAMESPACE").into_iter().chain(["NAME", "PHASE"]);
    let mut table = Table::new(first.chain(headings).chain(["AGE", "MESSAGE"]));
    for object in objects {
        let namespace = with_namespace.then(|| object.namespace().into());
        let message = sluice_terminal::printable(&object.message());
        table.row(
            (namespace.into_iter().chain([object.into(), Cell::phase(object.phase())]))
                .chain(columns(object).into_iter().map(|(_, text)| text.into()))
                .chain(iter::once(elapsed(object.created(), None).into()))
                .chain(iter::once(console::truncate_str(&message, MESSAGE_WIDTH, "…").into())),
        );
    }
    table
}

/// They are read from the stored object, so that one whose spec cannot be decoded still has its row.
fn columns(object: &Object) -> Vec<(&'static str, String)> {
    let time = |field| object.status::<Option<Timestamp>>(field);
    match object.kind {
        Kind::Workflow => {
            vec![("TASKS", object.status("progress")), ("DURATION", elapsed(time("started"), object.ended()))]
        }
        Kind::CronWorkflow => vec![
            ("SCHEDULE", object.stored["spec"]["schedule"].as_str().unwrap_or_default().to_owned()),
            ("LAST", age(time("lastScheduleTime"))),
            ("NEXT", age(time("nextScheduleTime"))),
        ],
        Kind::Issuer => {
            let counts: Counts = object.status("counts");
            vec![
                ("SLOTS", object.status::<Vec<SlotStatus>>("slots").len().to_string()),
                ("BACKLOG", count(object.status::<u64>("backlog"))),
                ("ISSUED", count(counts.issued)),
                ("DUPLICATES", count(counts.duplicates)),
                ("REJECTS", count(counts.rejected + counts.rejected_inputs)),
            ]
        }
    }
}
