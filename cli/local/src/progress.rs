//! The progress of a run, on standard error: redrawn in place on a terminal, and a line for each change elsewhere.

use std::{
    cell::{Cell, RefCell},
    collections::HashMap,
    convert::Infallible,
    io::{self, Write},
    rc::Rc,
    time::{Duration, Instant},
};

use console::Term;
use sluice_crds::v1alpha1::{IssuerPhase, IssuerStatus, TaskPhase, Workflow, WorkflowPhase};
use sluice_model::Counts;
use sluice_terminal::{printable, redraw};
use sluice_views::{Phase, status_of, task_table::detail};

use crate::{signals::Signals, summary};

const REDRAW: Duration = Duration::from_millis(200);
/// A log is told of new counts no more often than this.
const COUNTS_EVERY: Duration = Duration::from_secs(5);

/// Where one object stands.
#[derive(Clone)]
pub enum ObjectState {
    Workflow(WorkflowState),
    Issuer(Box<IssuerState>),
}

#[derive(Clone)]
pub struct WorkflowState {
    pub title: String,
    pub object: Rc<Workflow>,
    /// Why its driver gave up.
    pub error: Option<String>,
}

#[derive(Clone, Default)]
pub struct IssuerState {
    pub title: String,
    pub status: IssuerStatus,
    /// Of this run alone.
    pub counts: Counts,
    pub has_ended: bool,
    /// It was stopped before it had drained its input.
    pub is_cut_short: bool,
    pub error: Option<String>,
}

impl ObjectState {
    pub fn title(&self) -> &str {
        match self {
            Self::Workflow(view) => &view.title,
            Self::Issuer(view) => &view.title,
        }
    }

    /// For an object whose driver has ended: why it makes the run fail.
    pub fn failure(&self) -> Option<String> {
        match self {
            Self::Workflow(view) => view.error.clone().or_else(|| {
                let status = status_of(&view.object);
                let ended_well = matches!(status.phase, WorkflowPhase::Succeeded | WorkflowPhase::Suspended);
                (!ended_well).then(|| status.message.clone())
            }),
            Self::Issuer(view) => {
                let stalled = view.status.slots.iter().find_map(|slot| Some(slot.describe(slot.stalled.as_ref()?)));
                let stopped = view.is_cut_short.then(|| "it was stopped before its input was drained".into());
                stalled.or(view.error.clone()).or(stopped)
            }
        }
    }
}

impl IssuerState {
    pub fn phase(&self) -> Phase {
        match self.status.phase {
            _ if self.error.is_some() => Phase::Failed,
            IssuerPhase::Pending if self.has_ended => Phase::Stopped,
            phase => phase.into(),
        }
    }

    pub fn waiting(&self) -> Option<String> {
        self.status.slots.iter().find_map(|slot| Some(slot.describe(slot.stalled.as_ref().or(slot.waiting.as_ref())?)))
    }
}

pub struct ProgressDisplay {
    /// Standard error, if that is a terminal.
    screen: Option<Term>,
    lines_drawn: Cell<usize>,
    views: RefCell<Vec<ObjectState>>,
    /// For each subject, the state and counts that the log was last told of, and when.
    told: RefCell<HashMap<String, (String, String, Instant)>>,
}

impl ProgressDisplay {
    pub fn new() -> Self {
        let screen = Some(Term::buffered_stderr()).filter(|term| term.is_term() && !console::is_dumb());
        Self { screen, lines_drawn: Cell::new(0), views: RefCell::default(), told: RefCell::default() }
    }

    /// A line that stays.
    pub fn say(&self, line: &str) {
        self.clear();
        let _ = io::stderr().write_all(
            format!(
                "{}
",
                printable(line)
            )
            .as_bytes(),
        );
    }

    pub fn warn_of_unset(&self, title: &str, names: &[&str]) {
        if !names.is_empty() {
            let names = names.join(", ");
            self.say(&format!("{title}: a local run takes valueFrom from your environment, which lacks {names}"));
        }
    }

    pub fn show(&self, view: ObjectState) {
        if self.screen.is_none() {
            return self.tell(&view);
        }
        let mut views = self.views.borrow_mut();
        match views.iter_mut().find(|shown| shown.title() == view.title()) {
            Some(shown) => *shown = view,
            None => views.push(view),
        }
    }

    /// Keeps the screen up to date until it is dropped.
    pub async fn follow(&self, signals: &Signals) -> Infallible {
        let (mut redraws, mut stopping) = (tokio::time::interval(REDRAW), false);
        loop {
            tokio::select! {
                _ = redraws.tick(), if self.screen.is_some() => self.draw(&summary::tables(&self.views.borrow())),
                () = signals.stop.cancelled(), if !stopping => {
                    stopping = true;
                    self.say("stopping; press Ctrl-C again to kill what is left");
                }
                else => return std::future::pending().await,
            }
        }
    }

    pub fn clear(&self) {
        self.draw("");
    }

    fn draw(&self, text: &str) {
        if let Some(term) = &self.screen {
            // The line under the tables may hold the echo of a Ctrl-C.
            let drawn = term.clear_line().and_then(|()| redraw(term, self.lines_drawn.get(), text));
            self.lines_drawn.set(drawn.unwrap_or(0));
        }
    }

    fn tell(&self, view: &ObjectState) {
        match view {
            ObjectState::Workflow(view) => {
                let status = status_of(&view.object);
                for task in status.tasks.iter().chain(&status.hooks).filter(|task| task.phase != TaskPhase::Pending) {
                    let detail = if task.phase == TaskPhase::Running { String::new() } else { detail(task) };
                    let parts = task.parts.filter(|parts| *parts > 1);
                    let parts = parts.map(|parts| format!("{} of {parts} parts done", task.succeeded));
                    let subject = format!("{} {}", view.title, task.name);
                    self.tell_change(subject, task.phase.to_string(), detail, parts.unwrap_or_default());
                }
            }
            ObjectState::Issuer(view) => {
                let counts = if view.counts == Counts::default() { String::new() } else { summary::brief(view.counts) };
                self.tell_change(
                    view.title.clone(),
                    view.phase().to_string(),
                    view.waiting().unwrap_or_default(),
                    counts,
                );
            }
        }
    }

    fn tell_change(&self, subject: String, phase: String, detail: String, counts: String) {
        let state = format!("{phase} {detail}");
        let is_news = self.told.borrow().get(&subject).is_none_or(|(old_state, old_counts, when)| {
            *old_state != state || (*old_counts != counts && when.elapsed() >= COUNTS_EVERY)
        });
        if is_news {
            let notes: Vec<_> =
                [counts.as_str(), detail.as_str()].into_iter().filter(|note| !note.is_empty()).collect();
            let colon = if notes.is_empty() { "" } else { ": " };
            self.say(&format!("{:.0} {subject} {phase}{colon}{}", jiff::Timestamp::now(), notes.join("; ")));
            self.told.borrow_mut().insert(subject, (state, counts, Instant::now()));
        }
    }
}
