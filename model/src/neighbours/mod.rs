//! Issuers among themselves: who feeds whom, who may not read beside whom, and the slots that each should run. The
//! operator, local runs, lint, the scheduler and the dashboard all ask [`arrange`].
//!
//! It knows only the issuers that it is given. The slots themselves keep out every other reader, through the storage:
//! see `folder_claim` in `sluice_issuer`.

mod footprint;
mod owner;
#[cfg(test)]
mod tests;
mod upstream;

pub use footprint::Footprint;
use footprint::{Reading, Slots};
pub use owner::Owner;
pub use upstream::{Routing, Writer};

use crate::{Invalid, Slot, messages::SlotSpec};

/// An Issuer, or an issuer task of a Workflow.
#[derive(Clone, Debug)]
pub struct Member {
    pub is_task: bool,
    pub activity: Activity,
    /// What its spec gives. It is empty for a task that is known only by its pods.
    pub slots: Result<Vec<SlotSpec>, Invalid>,
    /// Its pods that have not ended. They may be running an earlier spec.
    pub pods: Vec<Footprint>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activity {
    /// It runs, or is about to.
    Active,
    /// A suspended Issuer, or a task whose turn has not come.
    Resting,
    /// An Issuer that has drained its input and ended.
    Done,
}

/// A member among the others, which are named by their places in the list.
#[derive(Clone, Debug)]
pub struct Arranged {
    /// The member's own, with what each must know of its neighbours filled in.
    pub slots: Result<Vec<SlotSpec>, Invalid>,
    /// Why it must not run, and any pods of it must stop.
    pub conflict: Option<Conflict>,
    /// Those that write what it reads.
    pub feeders: Vec<usize>,
    /// The feeders that must end before it can. Issuers in a ring would wait for each other for ever, so the link that
    /// closes one is left out.
    pub waits_for: Vec<usize>,
    /// One of those is on its way to an end, so an empty input is no end yet.
    pub is_being_fed: bool,
}

#[derive(Clone, Debug)]
pub struct Conflict {
    pub rival: usize,
    /// Named from inside the spec, as `input.files`.
    pub fault: Invalid,
}

impl Member {
    /// One with no pods.
    pub fn issuer(slots: Result<Vec<SlotSpec>, Invalid>, activity: Activity) -> Self {
        Self { is_task: false, activity, slots, pods: Vec::new() }
    }

    pub fn task(slots: Vec<SlotSpec>, activity: Activity) -> Self {
        Self { is_task: true, activity, slots: Ok(slots), pods: Vec::new() }
    }

    pub fn running_task(pods: Vec<Footprint>) -> Self {
        Self { pods, ..Self::task(Vec::new(), Activity::Active) }
    }

    fn first_slot(&self) -> Option<&SlotSpec> {
        self.slots.as_ref().ok()?.first()
    }

    /// The pods of an earlier spec go on while the present one is invalid.
    fn footprints(&self) -> Vec<Footprint> {
        self.first_slot().map_or_else(|| self.pods.clone(), |slot| vec![Footprint::of_issuer(slot)])
    }

    fn will_end(&self) -> bool {
        match self.activity {
            Activity::Done => false,
            activity if self.is_task => activity == Activity::Active,
            _ => self.first_slot().is_some_and(|slot| slot.spec.close_on_no_inputs),
        }
    }
}

/// Of two members that conflict, the earlier in the list runs. Two tasks never conflict here: those of two Workflows
/// take turns, and the scheduler keeps apart those of one.
pub fn arrange(members: &[Member]) -> Vec<Arranged> {
    let footprints: Vec<_> = members.iter().map(Member::footprints).collect();
    let neighbours = Neighbours { members, footprints };
    let mut arranged = Vec::<Arranged>::new();
    for (place, member) in members.iter().enumerate() {
        let (conflict, feeders) = (neighbours.conflict(place, &arranged), neighbours.feeders(place));
        let waits_for: Vec<_> = feeders.iter().copied().filter(|feeder| !waits(&arranged, *feeder, place)).collect();
        let is_being_fed = waits_for.iter().any(|feeder| neighbours.holds_open(*feeder, place));
        arranged.push(Arranged { slots: member.slots.clone(), conflict, feeders, waits_for, is_being_fed });
    }
    for place in 0..members.len() {
        let is_read_by_issuer = neighbours.is_output_read_by_issuer(place, &arranged);
        let routing = neighbours.input_routing(place, &arranged[place].feeders);
        for slot in arranged[place].slots.iter_mut().flatten() {
            slot.output_read_by_issuer = is_read_by_issuer;
            routing.iter().for_each(|routing| slot.input_routing.clone_from(routing));
        }
    }
    arranged
}

/// Whether `member` waits for `other`, however indirectly, by the links that have been made so far.
fn waits(arranged: &[Arranged], member: usize, other: usize) -> bool {
    let (mut seen, mut open) = (std::collections::HashSet::new(), vec![member]);
    while let Some(next) = open.pop() {
        if seen.insert(next) {
            open.extend(arranged.get(next).into_iter().flat_map(|next| &next.waits_for));
        }
    }
    seen.contains(&other)
}

struct Neighbours<'a> {
    members: &'a [Member],
    footprints: Vec<Vec<Footprint>>,
}

impl Neighbours<'_> {
    fn pairs(&self, one: usize, other: usize) -> impl Iterator<Item = (&Footprint, &Footprint)> {
        self.footprints[one].iter().flat_map(move |one| self.footprints[other].iter().map(move |other| (one, other)))
    }

    /// One that is itself refused keeps nobody out.
    fn conflict(&self, place: usize, earlier: &[Arranged]) -> Option<Conflict> {
        let member = Some(&self.members[place]).filter(|member| member.activity == Activity::Active)?;
        let is_rival = |rival: &usize| {
            let other = &self.members[*rival];
            other.activity == Activity::Active
                && earlier[*rival].conflict.is_none()
                && !(other.is_task && member.is_task)
        };
        (0..place).filter(is_rival).find_map(|rival| {
            let fault = self.pairs(place, rival).find_map(|(ours, theirs)| ours.check_beside(theirs).err())?;
            Some(Conflict { rival, fault })
        })
    }

    fn feeders(&self, place: usize) -> Vec<usize> {
        let feeds =
            |other: &usize| *other != place && self.pairs(*other, place).any(|(theirs, ours)| theirs.feeds(ours));
        (0..self.members.len()).filter(feeds).collect()
    }

    /// An Issuer that has ended is woken again only by the one that it names.
    fn holds_open(&self, feeder: usize, reader: usize) -> bool {
        let (feeder, reader) = (&self.members[feeder], &self.members[reader]);
        let named = reader.first_slot().and_then(|slot| slot.spec.input.files()?.issuer.as_ref());
        let is_named = !feeder.is_task && feeder.first_slot().is_some_and(|slot| Some(&slot.name) == named);
        feeder.will_end() && (reader.activity != Activity::Done || is_named)
    }

    /// Whether every batch has a reader that removes it, and no reader removes one before the writer has acknowledged it.
    fn is_output_read_by_issuer(&self, place: usize, arranged: &[Arranged]) -> bool {
        let Some(writer) = self.members[place].first_slot() else { return false };
        let Some((output, written)) = writer.spec.output.as_ref().zip(self.footprints[place][0].output.as_ref()) else {
            return false;
        };
        let takes = |read: &&Reading| read.removes && read.files.overlap(written);
        let mut readers = Vec::new();
        for (other, member) in self.members.iter().enumerate() {
            let wanted = self.footprints[other].iter().filter(|_| arranged[other].conflict.is_none());
            readers.extend(wanted.chain(&member.pods).filter_map(|footprint| footprint.reads.as_ref()).filter(takes));
        }
        let ours = Writer { state_name: writer.state_name.clone(), has_default_names: output.file_name.is_none() };
        let is_read = |slot: &Slot| readers.iter().any(|read| read.files.slots.has(slot.as_str()));
        let is_covered = match output.slots().as_slice() {
            [] => readers.iter().any(|read| read.files.slots == Slots::Any),
            slots => slots.iter().all(is_read),
        };
        is_covered && readers.iter().all(|read| read.writer.as_ref() == Some(&ours))
    }

    /// The rule that all who write a reader's folder route by, if they agree. None where the feeders are not known.
    fn input_routing(&self, place: usize, feeders: &[usize]) -> Option<Option<Routing>> {
        let reader = self.members[place].first_slot().filter(|reader| !reader.slots.is_empty())?;
        let folder = &self.footprints[place][0].reads.as_ref()?.files.folder;
        let routing = |feeder: &usize| {
            let writer = &self.members[*feeder].first_slot()?.spec;
            let is_direct =
                self.footprints[*feeder][0].output.as_ref().is_some_and(|written| written.folder == *folder);
            let output = writer.output.as_ref().filter(|output| is_direct && output.names_start_with_slot());
            Some(output.and_then(|output| Routing::of(output, &writer.item_id, &reader.spec)))
        };
        // A task comes and goes, and a rule that came and went with it would restart its reader each time.
        let lasting = feeders.iter().filter(|feeder| !self.members[**feeder].is_task);
        lasting.filter_map(routing).reduce(|one, other| one.filter(|one| Some(one) == other.as_ref()))
    }
}
