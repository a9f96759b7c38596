//! Runs commits beside the pipeline. One may be staged while the one before it removes its inputs, which for tiny files
//! takes as long as reading them. Its head is written only once that one is acknowledged.

use std::future::pending;

use tokio::sync::oneshot;
use tokio_util::task::AbortOnDropHandle;

use super::{Committer, Gathered};
use crate::{
    Error,
    error::Result,
    state::{State, Ticket},
};

/// Gives the inputs that it has settled.
type Finishing = AbortOnDropHandle<Result<Vec<Ticket>>>;

/// Is told when a commit has finished well.
type Finished = oneshot::Receiver<()>;

/// Gives the committer back, with the rest of its commit.
type Publishing = AbortOnDropHandle<Result<(Committer, Finishing, Finished)>>;

pub(crate) struct Commits {
    /// Away while a commit is staged and published, and gone after an error in that.
    committer: Option<Committer>,
    publishing: Option<Publishing>,
    finishing: Option<Finishing>,
    last_finished: Option<Finished>,
}

impl Commits {
    pub fn new(committer: Committer) -> Self {
        Self { committer: Some(committer), publishing: None, finishing: None, last_finished: None }
    }

    /// The committed state, unless a commit is changing it.
    pub fn state(&self) -> Option<&State> {
        self.committer.as_ref().map(Committer::state)
    }

    pub fn can_start(&self) -> bool {
        self.publishing.is_none()
    }

    pub fn is_idle(&self) -> bool {
        self.publishing.is_none() && self.finishing.is_none()
    }

    pub fn start(&mut self, work: Gathered) {
        let mut committer = self.committer.take().expect("one commit is staged at a time");
        let tickets = work.consumed.iter().map(|consumed| consumed.ticket.clone()).collect();
        let earlier = self.last_finished.take();
        self.publishing = Some(AbortOnDropHandle::new(tokio::spawn(async move {
            let (state, phase) = committer.stage(work).await?;
            if let Some(earlier) = earlier {
                earlier.await.map_err(|_| Error::Interrupted("the commit before was not finished".into()))?;
            }
            let published = committer.write_head_and_publish(state, phase).await?;
            let (tell, finished) = oneshot::channel();
            let finishing = tokio::spawn(async move {
                published.finish().await?;
                _ = tell.send(());
                Ok(tickets)
            });
            Ok((committer, AbortOnDropHandle::new(finishing), finished))
        })));
    }

    /// Waits until the oldest commit is published, or finished, and gives the inputs that this settles. With no commit
    /// it never returns. It may be dropped and called again. After an error no commit is under way.
    pub async fn advance(&mut self) -> Result<Vec<Ticket>> {
        if let Some(finishing) = &mut self.finishing {
            let settled = finishing.await.expect("a commit does not panic");
            self.finishing = None;
            return settled.inspect_err(|_| self.publishing = None);
        }
        let Some(publishing) = &mut self.publishing else { return pending().await };
        let published = publishing.await.expect("a commit does not panic");
        self.publishing = None;
        let (committer, finishing, finished) = published?;
        (self.committer, self.finishing, self.last_finished) = (Some(committer), Some(finishing), Some(finished));
        Ok(Vec::new())
    }
}
