//! The commit protocol, which makes each item take effect exactly once. [`Committer::commit`] has its steps:
//!
//! | Step | What happens |
//! |---|---|
//! | Stage | What is new goes to immutable files, and the `publisher` stores each closed batch so that it does not appear |
//! | Commit | The head is replaced. Nothing before this has any effect, and all after it can be repeated |
//! | Publish | The publisher makes the batches appear: see `complete`, and `doubt` for when the store does not |
//! | Remove | Seeds are pushed, and each kind of input removes its own |
//! | Acknowledge | The head drops the pending work, and the files that it no longer refers to are deleted |

pub(crate) mod answers;
mod as_ready;
mod at_end;
mod background;
mod complete;
mod doubt;
mod names;
mod pack;
mod parts;
mod published;
mod publisher;
mod sweep;
mod uploads;

use std::{
    collections::{BTreeMap, HashSet},
    mem,
    sync::Arc,
};

use sluice_model::Counts;
use sluice_store::Store;

pub(crate) use self::{at_end::RunProgress, background::Commits};
use self::{
    published::{PublishedCommit, remove_and_acknowledge},
    publisher::{Published, Publisher, Staging, publisher},
};
use crate::{
    block::Seed,
    context::Context,
    error::Result,
    fingerprint::Fingerprint,
    input::{Consumed, note_consumed},
    output::{Cut, shape},
    state::{
        Destination, JobSelection, Lease, Partial, PassedOver, Phase, Removing, SeedsFile, SlotFiles, State,
        add_snapshots, encode,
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
    /// Of a run that holds its work back.
    pub progress: Option<RunProgress>,
}

/// Where the reading stands.
#[derive(Clone)]
pub(crate) struct Position {
    pub partial: Option<Partial>,
    pub streaks: BTreeMap<String, u32>,
}

pub(crate) struct Committer {
    files: Arc<SlotFiles>,
    lease: Arc<Lease>,
    publisher: Box<dyn Publisher>,
    window: Window,
    /// The committed state, with the changes that this run's spec makes to it.
    state: State,
    /// The files that the stored head refers to.
    live: HashSet<String>,
}

impl Context {
    fn destination(&self, destination: Destination) -> &dyn Store {
        match destination {
            Destination::Output => &*self.output,
            Destination::Rejects => &*self.store,
        }
    }
}

impl Committer {
    /// Finishes what the last owner had committed, and clears away what it had not.
    pub async fn recover(cx: &Arc<Context>, lease: &Arc<Lease>, window: &Window) -> Result<Self> {
        let head = lease.head().await;
        let mut committer = Self {
            files: Arc::new(SlotFiles::new(cx, head.epoch)),
            lease: Arc::clone(lease),
            publisher: publisher(cx),
            window: window.clone(),
            state: head.state,
            live: HashSet::new(),
        };
        committer.show();
        if let Some(removing) = committer.publish(head.phase, false).await? {
            remove_and_acknowledge(&committer.files, lease, removing).await?;
        }
        committer.live = committer.state.files().cloned().collect();
        sweep::sweep(&committer.files, &committer.live).await?;
        let unused = committer.take_unused_files();
        committer.files.delete(unused).await?;
        committer.adapt();
        committer.show();
        Ok(committer)
    }

    pub fn state(&self) -> &State {
        &self.state
    }

    /// The next commit stores what is changed through this.
    pub fn state_mut(&mut self) -> &mut State {
        &mut self.state
    }

    pub fn files(&self) -> &SlotFiles {
        &self.files
    }

    /// Drops from the state what a new day, flow id or job filter has outdated. The next commit stores that.
    fn adapt(&mut self) {
        let (cx, state) = (&self.files.cx, &mut self.state);
        state.begin_run(&cx.slot, &self.window);
        let oldest = self.window.oldest(cx.now());
        state.ids.retain(|snapshot| snapshot.day >= oldest);
        if let Some(jobs) = cx.slot.spec.input.jobs() {
            state.jobs.select(&JobSelection::text(jobs));
        }
    }

    fn show(&self) {
        self.files.cx.control.status.send_modify(|status| crate::stored_status::show(&self.state, status));
    }

    pub async fn commit(&mut self, gathered: Gathered) -> Result<()> {
        let (state, phase) = self.stage(gathered).await?;
        self.write_head_and_publish(state, phase).await?.finish().await
    }

    async fn write_head_and_publish(&mut self, state: State, phase: Phase) -> Result<PublishedCommit> {
        self.lease.update(|head| (head.state, head.phase) = (state.clone(), phase.clone())).await?;
        self.state = state;
        let witnesses = phase.publishing().map(|publishing| publishing.witnesses.clone()).unwrap_or_default();
        let removing = self.publish(phase, true).await?;
        let (files, lease, state) = (Arc::clone(&self.files), Arc::clone(&self.lease), self.state.clone());
        Ok(PublishedCommit { files, lease, state, removing, witnesses, unused: self.take_unused_files() })
    }

    /// Stores all that has gathered, where nothing refers to it yet. Gives what the head is to hold.
    async fn stage(&mut self, gathered: Gathered) -> Result<(State, Phase)> {
        self.adapt();
        let (files, cx) = (&self.files, &*self.files.cx);
        let mut state = self.state.clone();
        state.counts += gathered.counts;
        state.last_commit = Some(cx.now());
        state.loaded_own_output |= gathered.loaded_own_output;
        gathered.passed_over.into_iter().for_each(|passed| state.pass_over(passed));
        if let Some(Position { partial, streaks }) = gathered.position {
            state.move_on(partial, gathered.consumed.iter().map(|consumed| &consumed.ticket));
            (state.streaks, state.shape) = (streaks, shape(cx.slot.spec.output.as_ref()));
        }
        if let Some((progress, held)) = gathered.progress.zip(state.held.as_mut()) {
            progress.store(files, held).await?;
        }
        let (removals, remembered) = note_consumed(cx, gathered.consumed, &mut state);
        let (closed, grown) = pack::sort_cuts(gathered.cuts, &mut state.open).await?;
        let closed = names::name(cx, closed, &mut state).await?;

        let (mut open, mut ids, mut inputs) =
            (mem::take(&mut state.open), mem::take(&mut state.ids), mem::take(&mut state.inputs));
        let (Staging { mut publishing, removals }, seeds, (), (), ()) = tokio::try_join!(
            biased;
            self.publisher.stage(files, closed, removals, &mut state),
            store_seeds(files, gathered.seeds),
            pack::pack(files, grown, &mut open),
            add_snapshots(files, gathered.ids, &mut ids),
            add_snapshots(files, BTreeMap::from([(Day(0), remembered)]), &mut inputs),
        )?;
        if let Some(publishing) = publishing.as_mut().filter(|it| it.batches().any(|batch| batch.copy.is_empty())) {
            publishing.before = Some(Box::new(self.state.clone()));
        }
        Ok((
            State { open, ids, inputs, ..state },
            Phase::first(publishing, Removing { removals: removals.into(), seeds }),
        ))
    }

    /// Publishes the batches of a commit that has any, and gives what it then has to remove. A restart or a zombie may
    /// repeat it, to no effect.
    async fn publish(&mut self, mut phase: Phase, is_own: bool) -> Result<Option<Removing>> {
        if let Phase::Publish(batches, removing) = phase {
            phase = match self.publisher.publish(&self.files, &self.lease, batches, is_own).await? {
                Published::All => Phase::first(None, removing),
                Published::TakenBack(before) => {
                    self.state = State { last_name_time: self.state.last_name_time, ..*before };
                    Phase::Acknowledged
                }
            };
            self.lease.update(|head| (head.state, head.phase) = (self.state.clone(), phase.clone())).await?;
        }
        Ok(if let Phase::Remove(removing) = phase { Some(removing) } else { None })
    }

    /// The files of the last commit, and of this owner, that the state does not use.
    fn take_unused_files(&mut self) -> Vec<String> {
        let known = mem::replace(&mut self.live, self.state.files().cloned().collect());
        let known = known.into_iter().chain(self.files.take_new_names());
        let mut unused: Vec<_> = known.filter(|name| !self.live.contains(name)).collect();
        unused.sort();
        unused
    }
}

async fn store_seeds(files: &SlotFiles, seeds: Vec<Seed>) -> Result<Option<String>> {
    if seeds.is_empty() {
        return Ok(None);
    }
    let name = files.new_name("seeds");
    files.put(&name, encode(&SeedsFile { seeds })).await?;
    Ok(Some(name))
}
