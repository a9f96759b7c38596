//! What an issuer task takes as a change since its earlier runs.

use std::collections::HashSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Pipeline,
    rules::{Checked, in_range, require},
};
use crate::checks::Share;

const MAX_PATHS: usize = 1000;
const MAX_PATH_BYTES: usize = 500;
const MAX_GONE_AFTER_RUNS: u32 = 10_000;

/// Compares each run's items with the earlier runs', by id, and issues what is new, changed and gone.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Changes {
    /// The names or dotted paths whose values are compared. Default: every field but the stamps.
    pub fields: Vec<String>,
    /// Names or dotted paths that are never compared.
    pub ignore: Vec<String>,
    /// Which of `new`, `changed`, `gone` and `unchanged` are issued. Default: `[new, changed, gone]`.
    pub emit: Vec<Change>,
    /// An id is gone after this many complete runs without it. Default: 2.
    pub gone_after_runs: u32,
    /// The largest share of the known ids that may go in one run. More is `check_failed`. Default: 50%.
    pub max_gone: Share,
}

impl Default for Changes {
    fn default() -> Self {
        Self {
            fields: Vec::new(),
            ignore: Vec::new(),
            emit: vec![Change::New, Change::Changed, Change::Gone],
            gone_after_runs: 2,
            max_gone: Share::percent(50),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Change {
    New,
    Changed,
    Gone,
    Unchanged,
}

impl Changes {
    pub fn emits(&self, change: Change) -> bool {
        self.emit.contains(&change)
    }

    fn validate(&self) -> Checked {
        paths("fields", &self.fields)?;
        paths("ignore", &self.ignore)?;
        for field in &self.fields {
            let covers = |ignored: &String| format!("{field}.").starts_with(&format!("{ignored}."));
            let message = format!("leaves nothing of {field:?} to compare; take it out of ignore or of fields");
            require(!self.ignore.iter().any(covers), "ignore", &message)?;
        }
        require(!self.emit.is_empty(), "emit", "is empty; list some of new, changed, gone and unchanged")?;
        in_range("goneAfterRuns", self.gone_after_runs, MAX_GONE_AFTER_RUNS)?;
        require(self.max_gone <= Share::ALL, "maxGone", "is over 100%; write 100% to allow any number")
    }
}

fn paths(field: &str, paths: &[String]) -> Checked {
    require(paths.len() <= MAX_PATHS, field, "has more than the limit of 1000 entries; name their parent instead")?;
    let mut seen = HashSet::new();
    paths.iter().try_for_each(|path| {
        require(path.len() <= MAX_PATH_BYTES, field, "has an entry past the limit of 500 bytes")?;
        let message = format!("{path:?} is not a name or a dotted path; write it like price or offer.price");
        require(!path.is_empty() && !path.contains("[]") && !path.contains("[*]"), field, &message)?;
        require(seen.insert(path), field, &format!("has {path:?} twice; keep one"))
    })
}

impl Pipeline {
    pub(super) fn validate_changes(&self) -> Checked {
        let Some(changes) = &self.changes else { return Ok(()) };
        changes.validate().map_err(|e| e.under("changes"))?;
        let message = "would hide the items that changes compares, and they would pass for gone; drop it";
        require(self.dedupe.load_delivered_ids_days.is_none(), "dedupe.loadDeliveredIdsDays", message)?;
        require(self.days_in_env()?.is_none(), "env", &format!("{} {message}", super::DAYS_VARIABLE))?;
        require(self.dedupe.also_load.is_empty(), "dedupe.alsoLoad", message)?;
        require(self.dedupe.enabled, "dedupe.enabled", "is false, but changes keeps one item for each id; drop this")?;
        let message = "with changes a batch comes of the whole run, not of one input; drop this";
        let Some(output) = &self.output else { return require(false, "output", "is missing; add output.folder") };
        require(!output.flush_on_each_input, "output.flushOnEachInput", message)?;
        require(output.max_wait.is_none(), "output.maxWait", message)?;
        require(
            !output.is_named_by_job(),
            "output.fileName",
            "uses job, which a gone item has none of; use run or time",
        )
    }
}
