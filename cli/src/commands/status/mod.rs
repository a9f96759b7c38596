//! `sluice status`: one object in full.

mod slots;
mod watch;

use std::{
    io::{self, Write},
    process::ExitCode,
    time::Duration,
};

use sluice_crds::{
    Resource,
    v1alpha1::{Delivery, Notifications, Workflow},
};
use sluice_terminal::{Cell, Table, age, elapsed};
use sluice_views::{Kind, Location, Object, Reference, status_of, task_table, tasks, topology};

use crate::{flags::LocationArgs, output::Listing};

pub use watch::watch;

/// A status is shown without the counts of running issuer tasks where their storage takes longer than this.
const STORAGE_PATIENCE: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
pub struct Args {
    /// swf/NAME, scwf/NAME or sis/NAME; the name alone will do if only one kind has it
    #[arg(value_name = "OBJECT")]
    object: Reference,
    /// Keep showing it until it ends; exit 1 unless it succeeded
    #[arg(short, long, conflicts_with = "output")]
    watch: bool,
    /// Print the whole object, or its name
    #[arg(short, long)]
    output: Option<Listing>,
    #[command(flatten)]
    location: LocationArgs,
}

pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let location = args.location.open().await?;
    let object = location.find(&args.object, &Kind::ALL).await?;
    match args.output {
        Some(format) => format.print(&object.stored, [&object])?,
        None if args.watch => return watch(&location, &[object]).await,
        None => {
            let counted = tokio::time::timeout(STORAGE_PATIENCE, with_running_counts(&location, &object)).await;
            write!(io::stdout(), "{}", describe(&object, counted.ok().flatten().as_ref())?)?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

async fn with_running_counts(location: &Location, object: &Object) -> Option<Workflow> {
    let workflow = object.workflow().ok()?;
    let mut counted = workflow.clone();
    let is_issuer = |name: &str| workflow.spec.tasks.iter().any(|task| task.name == name && task.issuer.is_some());
    for task in counted.status.as_mut()?.tasks.iter_mut().filter(|task| !task.running.is_empty()) {
        if is_issuer(&task.name) {
            let jobs = location.jobs_of(object).await.ok()?;
            tasks::add_running_counts(workflow, task, &jobs).await.ok()?;
        }
    }
    Some(counted)
}

/// `counted` takes the place of the object's Workflow.
fn describe(object: &Object, counted: Option<&Workflow>) -> anyhow::Result<String> {
    let mut facts = Table::default();
    facts.fact("Name", object);
    facts.fact("Namespace", object.namespace());
    facts.fact("Phase", Cell::phase(object.phase()));
    facts.fact("Message", object.message());
    if !object.is_current() && object.status::<i64>("observedGeneration") > 0 {
        facts.fact("Note", "the operator has not acted on the latest edit yet");
    }
    facts.fact("Storage", object.storage().map(|storage| storage.url).unwrap_or_default());
    for event in object.status::<Notifications>("notifications").events {
        for Delivery { receiver, state, message } in event.deliveries {
            let cause = message.map(|message| format!(": {message}")).unwrap_or_default();
            let what = format!("{} {} to notify[{receiver}]", event.event, age(Some(event.time.0)));
            facts.fact("Notification", format!("{what}: {state:?}{cause}"));
        }
    }
    let details = match object.resource()? {
        Resource::Workflow(workflow) => {
            let status = status_of(workflow);
            let (started, finished) = (object.status("started"), object.ended());
            facts.fact("Flow id", &status.flow_id);
            facts.fact("Started", age(started));
            facts.fact("Duration", elapsed(started, finished));
            facts.fact("Tasks", &status.progress);
            Some(task_table::tree(object.name(), counted.unwrap_or(workflow), object.left_at))
        }
        Resource::Issuer(issuer) => {
            facts.fact("Reads", topology::reads(&issuer.spec));
            facts.fact("Writes", topology::writes(&issuer.spec));
            issuer.status.as_ref().and_then(|status| slots::describe(object, status))
        }
        Resource::CronWorkflow(cron) => {
            let zone = cron.spec.time_zone.as_deref().unwrap_or("UTC");
            facts.fact("Schedule", format!("{} ({zone})", cron.spec.schedule));
            facts.fact("Last run", age(object.status("lastScheduleTime")));
            facts.fact("Last success", age(object.status("lastSuccessfulTime")));
            facts.fact("Next run", age(object.status("nextScheduleTime")));
            facts.fact("Running", object.status::<Vec<String>>("active").join(", "));
            None
        }
    };
    Ok(details.map_or_else(|| facts.to_string(), |details| format!("{facts}\n{details}")))
}
