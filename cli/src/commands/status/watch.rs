//! Shows objects as they change: redrawn in place on a terminal, and as a line for each change elsewhere.

use std::{
    collections::HashMap,
    io::{self, Write},
    process::ExitCode,
    sync::Arc,
    time::Duration,
};

use console::Term;
use futures::StreamExt;
use jiff::Timestamp;
use sluice_terminal::{printable, redraw};
use sluice_views::{Location, Object, Phase, status_of, task_table};

use super::describe;

/// Durations on the screen tick on at this pace, and a burst of changes is drawn once.
const REDRAW: Duration = Duration::from_millis(250);

/// Ends when every object has, and succeeds if they all did.
pub async fn watch(location: &Location, objects: &[Arc<Object>]) -> anyhow::Result<ExitCode> {
    let numbered = |(index, object)| location.follow(object).map(move |state| (index, state));
    let mut changes = futures::stream::select_all(objects.iter().enumerate().map(numbered));
    let mut latest = objects.to_vec();
    let term = Term::buffered_stdout();
    let redraws = term.is_term() && !console::is_dumb();
    let (mut drawn, mut told, mut ticks) = (0, HashMap::new(), tokio::time::interval(REDRAW));
    while !latest.iter().all(|object| object.has_ended()) {
        tokio::select! {
            Some((index, state)) = changes.next() => {
                latest[index] = state?;
                if !redraws && is_news(&latest[index]) {
                    tell(&latest[index], &mut told)?;
                }
            }
            _ = ticks.tick(), if redraws => drawn = redraw(&term, drawn, &describe_all(&latest)?)?,
        }
    }
    if redraws {
        redraw(&term, drawn, "")?;
    }
    write!(io::stdout(), "{}{}", if told.is_empty() { "" } else { "\n" }, describe_all(&latest)?)?;
    Ok(if latest.iter().all(|object| object.phase() == Phase::Succeeded) {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}

fn describe_all(objects: &[Arc<Object>]) -> anyhow::Result<String> {
    let one = |object: &Arc<Object>| match is_news(object) {
        true => describe(object, None),
        false => Ok(format!("{object} waits for the operator to start it\n")),
    };
    Ok(objects.iter().map(one).collect::<anyhow::Result<Vec<_>>>()?.join("\n"))
}

/// Until the operator has seen a submit or a retry, the status is the result of the run before.
fn is_news(object: &Object) -> bool {
    object.has_ended() || !object.has_result()
}

fn tell(object: &Object, told: &mut HashMap<String, String>) -> io::Result<()> {
    let tasks =
        object.workflow().into_iter().map(status_of).flat_map(|status| status.tasks.iter().chain(&status.hooks));
    let tasks = tasks.filter(|task| task.phase != sluice_crds::v1alpha1::TaskPhase::Pending);
    let tasks = tasks.map(|task| {
        (
            format!("{object} {}", task.name),
            sluice_views::tasks::phase(task, object.left_at).to_string(),
            task_table::detail(task),
        )
    });
    let message = if object.phase() == Phase::Running { String::new() } else { object.message() };
    for (subject, phase, detail) in tasks.chain([(object.to_string(), object.phase().to_string(), message)]) {
        let state = if detail.is_empty() { phase } else { format!("{phase}: {detail}") };
        if told.get(&subject) != Some(&state) {
            writeln!(io::stdout(), "{:.0} {}", Timestamp::now(), printable(&format!("{subject} {state}")))?;
            told.insert(subject, state);
        }
    }
    Ok(())
}
