//! Finds out whether a store does what the guarantee needs. Some accept a condition and ignore it.

mod checks;

use std::fmt;

pub(crate) use checks::{Probe, Probed};

use crate::{Error, Result};

/// What a store is used for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// `storage`: inputs, state, job records and batches.
    State,
    /// `output.storage`: batches alone.
    Output,
}

/// One thing that the guarantee needs of a store.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    ConditionalWrites,
    OrderedListings,
    Uploads,
    ConditionalCompletion,
}

impl fmt::Display for Need {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::ConditionalWrites => "conditional writes",
            Self::OrderedListings => "ordered listings",
            Self::Uploads => "multipart uploads with metadata",
            Self::ConditionalCompletion => "conditional completion of uploads",
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    Met,
    /// With what the store did instead.
    Lacking(String),
    /// With the reason. An output's keys may not allow all that a check takes.
    Untried(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    pub need: Need,
    pub verdict: Verdict,
}

/// What a probe found.
#[derive(Clone, Debug, Default)]
#[must_use = "a report may hold a lack"]
pub struct Report {
    /// Of the store that was probed.
    pub url: String,
    pub findings: Vec<Finding>,
}

impl Report {
    /// Refuses a store that lacks anything, and names all that it lacks.
    pub fn require(&self) -> Result<()> {
        let lack = |finding: &Finding| match &finding.verdict {
            Verdict::Lacking(cause) => Some(format!("{} ({cause})", finding.need)),
            Verdict::Met | Verdict::Untried(_) => None,
        };
        let lacks: Vec<_> = self.findings.iter().filter_map(lack).collect();
        if lacks.is_empty() {
            return Ok(());
        }
        let way_out = match self.url.starts_with("s3://") {
            true => "use another store, such as AWS S3, MinIO, SeaweedFS, R2 or Ceph",
            false => "use a folder on a file system that keeps file times finer than a millisecond",
        };
        let (url, lacks) = (&self.url, lacks.join(" and "));
        Err(Error::Refused(format!("{url} lacks {lacks}, so items could be lost or doubled; {way_out}")))
    }
}
