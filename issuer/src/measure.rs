//! Measures a run's distinct items for the checks of an issuer task, whether or not an earlier run had them.

use std::{io, sync::Arc};

use crate::{
    Coverage, Error,
    changes::Taken,
    commit::RunProgress,
    context::Context,
    dedupe::{History, load_snapshots},
    error::Result,
    fingerprint::Fingerprint,
    json::Item,
    state::{Held, Measured},
    window::Window,
};

pub(crate) struct Measure {
    /// What the run's earlier attempts committed.
    earlier: Measured,
    coverage: Coverage,
    /// The run's ids. None where the slot's history has no others.
    ids: Option<History>,
}

impl Measure {
    pub async fn resume(cx: &Arc<Context>, window: &Window, held: &Held) -> Result<Self> {
        let has_others = !matches!(window, Window::Flow(_))
            || !cx.slot.spec.dedupe.also_load.is_empty()
            || !held.before.ids.is_empty();
        let ids = match has_others && cx.slot.spec.dedupe.enabled {
            true => Some(load_snapshots(cx, Window::Flow(held.run.id.clone()), held.ids.clone()).await?),
            false => None,
        };
        let coverage = Coverage::new(cx.slot.checks.as_ref()).map_err(Error::Stalled)?;
        Ok(Self { earlier: held.measured.clone(), coverage, ids })
    }

    /// `are_new` is what the slot's history said of the items' ids.
    pub fn add<'a>(
        &mut self,
        items: impl Iterator<Item = Item<'a>>,
        ids: &[Fingerprint],
        are_new: &[bool],
    ) -> io::Result<()> {
        let are_first = self.ids.as_mut().map(|run| run.admit(ids)).transpose()?;
        let distinct = items.zip(are_first.as_deref().unwrap_or(are_new)).filter(|(_, is_first)| **is_first);
        distinct.for_each(|(item, _)| self.coverage.add(item));
        Ok(())
    }

    pub fn fresh_len(&self) -> u64 {
        self.ids.as_ref().map_or(0, History::fresh_len)
    }

    pub fn cut(&mut self, taken: Taken, drained: bool) -> RunProgress {
        let (mut measured, figures) = (self.earlier.clone(), self.coverage.figures());
        measured.add(figures.items, figures.coverage);
        RunProgress { measured, ids: self.ids.as_mut().map(History::take_fresh).unwrap_or_default(), taken, drained }
    }
}
