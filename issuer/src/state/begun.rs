//! The inputs that a slot has committed, or committed a part of, and that are still there.

use super::{FileTicket, Head, Partial, Phase, Removal, State, Ticket};

/// A failed run leaves at most one, which stays until that run is retried.
const MAX_INTERRUPTED: usize = 1000;

impl State {
    /// The inputs of which the first records are committed, in the order in which they were begun.
    pub fn begun(&self) -> impl Iterator<Item = &Partial> {
        self.interrupted.iter().chain(&self.partial)
    }

    pub fn add_begun(&mut self, partial: Partial) {
        match self.interrupted.iter_mut().chain(&mut self.partial).find(|known| known.input == partial.input) {
            Some(known) => known.records = known.records.max(partial.records),
            None => self.interrupted.push(partial),
        }
    }

    /// Notes where the reading stands. An input that it left unfinished, such as one of another run, keeps its place.
    pub fn move_on<'a>(&mut self, partial: Option<Partial>, consumed: impl Iterator<Item = &'a Ticket>) {
        self.interrupted.extend(self.partial.take());
        for input in consumed {
            self.interrupted.retain(|left| left.input != *input);
        }
        self.interrupted.retain(|left| partial.as_ref().is_none_or(|partial| partial.input != left.input));
        self.interrupted.drain(..self.interrupted.len().saturating_sub(MAX_INTERRUPTED));
        self.partial = partial;
    }
}

impl Head {
    /// Each with the number of its records that are committed.
    pub fn begun_files(&self) -> impl Iterator<Item = (&FileTicket, u64)> {
        self.state.begun().filter_map(|partial| match &partial.input {
            Ticket::File(file) => Some((&**file, partial.records)),
            _ => None,
        })
    }

    /// The files that no other reader may read: those that wait to be removed, and those that are begun while the
    /// commit that began them may yet be taken back.
    pub fn consumed_files(&self) -> impl Iterator<Item = &FileTicket> {
        let removals = match &self.phase {
            Phase::Publish(_, removing) | Phase::Remove(removing) => &*removing.removals,
            Phase::Acknowledged => &[],
        };
        let held = self.state.held.iter().flat_map(|held| &held.removals);
        let removed = removals.iter().chain(held).filter_map(|removal| match removal {
            Removal::File { file, delete: true, .. } => Some(&**file),
            _ => None,
        });
        let may_be_taken_back =
            self.state.held.is_some() || self.phase.publishing().is_some_and(|publishing| publishing.before.is_some());
        removed.chain(self.begun_files().map(|(file, _)| file).filter(move |_| may_be_taken_back))
    }
}
