//! `sluice status`: one object in full.

mod slots;
mod watch;

use std::{
    io::{self, Write},
    process::ExitCode,
};

use sluice_crds::{
    Resource,
    v1alpha1::{Delivery, Notifications},
};
use sluice_terminal::{Cell, Table, age, elapsed};
use sluice_views::{Kind, Object, Reference, status_of, task_table, topology};

use crate::{flags::LocationArgs, output::Listing};

pub use watch::watch;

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
        None => write!(io::stdout(), "{}", describe(&object)?)?,
    }
    Ok(ExitCode::SUCCESS)
}

fn describe(object: &Object) -> anyhow::Result<String> {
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
            let (started, finished) = (object.status("started"), object.status("finished"));
            facts.fact("Flow id", &status.flow_id);
            facts.fact("Started", age(started));
            facts.fact("Duration", elapsed(started, finished));
            facts.fact("Tasks", &status.progress);
            Some(task_table::tree(object.name(), workflow))
        }
        Resource::Issuer(issuer) => {
            facts.fact("Reads", topology::reads(&issuer.spec));
            facts.fact("Writes", topology::writes(&issuer.spec));
            issuer.status.as_ref().and_then(slots::describe)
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
