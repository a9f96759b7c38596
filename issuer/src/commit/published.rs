//! The steps that follow once a commit's batches have appeared: remove, and acknowledge.

use std::sync::Arc;

use super::uploads;
use crate::{
    error::Result,
    input,
    state::{Lease, Phase, Removing, SeedsFile, SlotFiles, Staged, State, decode},
};

/// A commit that has these steps left. No head may be written for another until they are done.
#[must_use]
pub(super) struct PublishedCommit {
    pub files: Arc<SlotFiles>,
    pub lease: Arc<Lease>,
    pub state: State,
    /// None if the head has acknowledged it already.
    pub removing: Option<Removing>,
    pub witnesses: Vec<Staged>,
    /// The files of the last commit, and of this owner, that its state does not use.
    pub unused: Vec<String>,
}

impl PublishedCommit {
    pub async fn finish(self) -> Result<()> {
        let cx = &*self.files.cx;
        if let Some(removing) = self.removing {
            remove_and_acknowledge(&self.files, &self.lease, removing).await?;
        }
        cx.control.status.send_modify(|status| crate::stored_status::show(&self.state, status));
        for witness in &self.witnesses {
            uploads::abort(cx, witness).await?;
        }
        self.files.delete(self.unused).await
    }
}

/// A restart or a zombie may repeat it, to no effect.
pub(super) async fn remove_and_acknowledge(files: &SlotFiles, lease: &Lease, removing: Removing) -> Result<()> {
    let cx = &*files.cx;
    if let Some(name) = removing.seeds {
        let SeedsFile { seeds } = decode(&files.get(&name).await?, &files.url(&name))?;
        match &cx.frontier {
            Some(frontier) => frontier.push(cx, &seeds).await?,
            None => crate::seeds::push(cx, &seeds).await?,
        }
    }
    input::remove_all(cx, &removing.removals).await?;
    lease.update(|head| head.phase = Phase::Acknowledged).await
}
