//! The commit protocol, which makes each item take effect exactly once.
//!
//! 1. Write what is new to immutable files, and stage each closed batch as an upload that is not completed.
//! 2. Commit, by replacing the head. Nothing before this has any effect, and all after it can be repeated.
//! 3. Publish the batches by completing their uploads, which works only once.
//! 4. Remove the inputs and push the seeds.
//! 5. Delete the files that the head no longer refers to.

mod pack;
mod settle;
mod stage;

use std::{
    collections::{BTreeMap, HashSet},
    sync::Arc,
};

use sluice_model::{Counts, Time};
use sluice_store::Store;

use crate::{
    block::Seed,
    context::Context,
    error::Result,
    fingerprint::Fingerprint,
    input::{Consumed, note_consumed},
    output::{Cut, shape},
    state::{
        Destination, JobSelection, Lease, Partial, PassedOver, Pending, Publishing, SeedsFile, SlotFiles, State,
        TaskStart, add_snapshots, encode,
    },
    window::{Day, Window},
};

/// All that one commit holds.
#[derive(Default)]
pub(crate) struct Gathered {
    pub counts: Counts,
    pub cuts: Vec<Cut>,
    pub ids: BTreeMap<Day, Vec<Fingerprint>>,
    pub seeds: Vec<Seed>,
    pub consumed: Vec<Consumed>,
    pub passed_over: Vec<PassedOver>,
    /// None where no input was read.
    pub position: Option<Position>,
    pub loaded_own_output: bool,
}

/// Where the reading stands.
#[derive(Clone)]
pub(crate) struct Position {
    pub partial: Option<Partial>,
    pub streaks: BTreeMap<String, u32>,
}

pub(crate) struct Committer {
    files: SlotFiles,
    lease: Arc<Lease>,
    window: Window,
    /// The committed state, with the changes that this run's spec makes to it.
    state: State,
    /// The files that the stored head refers to.
    live: HashSet<String>,
}

impl Context {
    fn target(&self, target: Destination) -> &dyn Store {
        match target {
            Destination::Output => &*self.output,
            Destination::Rejects => &*self.store,
        }
    }
}

impl Committer {
    /// Finishes what the last owner had committed, and clears away what it had not.
    pub async fn recover(cx: &Arc<Context>, lease: &Arc<Lease>, window: &Window) -> Result<Self> {
        let head = lease.head().await;
        let files = SlotFiles::new(cx, head.epoch);
        let mut committer =
            Self { files, lease: Arc::clone(lease), window: window.clone(), state: head.state, live: HashSet::new() };
        committer.show();
        committer.settle().await?;
        committer.state = lease.head().await.state;
        committer.live = committer.state.files().cloned().collect();
        committer.sweep().await?;
        committer.adapt();
        committer.show();
        Ok(committer)
    }

    pub fn state(&self) -> &State {
        &self.state
    }

    /// Drops from the state what a new day, flow id or job filter has outdated. The next commit stores that.
    fn adapt(&mut self) {
        let (cx, state) = (&self.files.cx, &mut self.state);
        match &self.window {
            Window::Flow(flow) if state.ids_flow.as_ref() != Some(flow) => {
                (state.ids, state.ids_flow, state.loaded_own_output) = (Vec::new(), Some(flow.clone()), false);
            }
            Window::Days(_) => state.ids_flow = None,
            Window::Flow(_) | Window::Process => {}
        }
        state.task = cx.slot.flow_id.clone().map(|flow_id| {
            let begun = state.task.take().filter(|task| task.flow_id == flow_id && task.name == cx.slot.name);
            begun.unwrap_or_else(|| TaskStart { flow_id, name: cx.slot.name.clone(), counts: state.counts })
        });
        let oldest = self.window.oldest(cx.now());
        state.ids.retain(|snapshot| snapshot.day >= oldest);
        if let Some(jobs) = cx.slot.spec.input.jobs() {
            state.jobs.select(&JobSelection::text(jobs));
        }
    }

    fn show(&self) {
        let state = &self.state;
        self.files.cx.control.status.send_modify(|status| {
            status.counts = state.counts;
            status.open_items = state.open.iter().map(|batch| batch.items).sum();
            status.last_commit = state.last_commit.map(Time);
            status.job_stats.clone_from(&state.job_stats);
        });
    }

    pub async fn commit(&mut self, work: Gathered) -> Result<()> {
        self.adapt();
        let (files, cx) = (&self.files, Arc::clone(&self.files.cx));
        let mut state = self.state.clone();
        state.counts += work.counts;
        state.last_commit = Some(cx.now());
        state.loaded_own_output |= work.loaded_own_output;
        work.passed_over.into_iter().for_each(|passed| state.pass_over(passed));
        if let Some(Position { partial, streaks }) = work.position {
            (state.partial, state.streaks, state.shape) = (partial, streaks, shape(cx.slot.spec.output.as_ref()));
        }
        let (closed, grown) = pack::sort_cuts(work.cuts, &mut state.open).await?;
        let named = stage::name(&cx, closed, &mut state).await?;
        let (removals, remembered) = note_consumed(&cx, work.consumed, &mut state);

        let seeds = (!work.seeds.is_empty()).then(|| files.new_name("seeds"));
        let put_seeds = async {
            match &seeds {
                Some(name) => files.put(name, encode(&SeedsFile { seeds: work.seeds })).await,
                None => Ok(()),
            }
        };
        let (staged, (), (), (), ()) = tokio::try_join!(
            biased;
            stage::stage(files, named),
            pack::pack(files, grown, &mut state.open),
            add_snapshots(files, work.ids, &mut state.ids),
            add_snapshots(files, BTreeMap::from([(Day(0), remembered)]), &mut state.inputs),
            put_seeds,
        )?;

        let publishing = staged.clone().map(|stage::Uploads { list, lanes, witnesses }| Publishing {
            commit: list,
            lanes,
            witnesses,
            before: Box::new(self.state.clone()),
            in_doubt: false,
        });
        let is_pending = publishing.is_some() || !removals.is_empty() || seeds.is_some();
        let pending = is_pending.then(|| Pending { publishing, removals, seeds: seeds.clone() });
        self.lease.update(|head| (head.state, head.pending) = (state.clone(), pending)).await?;
        self.state = state;
        self.settle().await?;
        self.show();

        let live: HashSet<_> = self.state.files().cloned().collect();
        let mut dropped: Vec<_> = self.live.difference(&live).cloned().chain(seeds).collect();
        dropped.sort();
        self.live = live;
        if let Some(staged) = staged {
            stage::abort(&cx, &staged.witnesses).await?;
            dropped.push(staged.list);
        }
        self.files.delete(dropped).await
    }
}
