//! Which ids an issuer takes as duplicates.

use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::rules::{Checked, MAX_DAYS, folder, in_range, require};
use crate::Invalid;

/// The variable that stands in for `dedupe.loadDeliveredIdsDays`, as in shub-workflow.
pub const DAYS_VARIABLE: &str = "LOAD_DELIVERED_IDS_DAYS";

/// The first item with an id wins. Each input slot dedupes on its own.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Dedupe {
    /// With false every item is kept. Default: true.
    pub enabled: bool,
    /// An id is a duplicate for this many days from when it was issued, rounded up to a whole UTC day, across restarts. Without it memory is bounded and a restart may forget. Also read from `LOAD_DELIVERED_IDS_DAYS` in `env`.
    pub load_delivered_ids_days: Option<u32>,
    /// Folders of earlier output whose ids count as issued at the time in each file's name.
    pub also_load: Vec<AlsoLoad>,
}

impl Default for Dedupe {
    fn default() -> Self {
        Self { enabled: true, load_delivered_ids_days: None, also_load: Vec::new() }
    }
}

/// Batch files whose ids are duplicates.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct AlsoLoad {
    /// The folder, relative to `storage.url`.
    pub folder: String,
    /// Read only names that start with this.
    #[serde(default)]
    pub prefix: String,
    /// Read only files whose base name this regular expression finds a match in.
    #[serde(default)]
    pub name_regex: Option<String>,
    /// Fields that hold the id; the first that an item has is used. Default: `[id]`.
    #[serde(default)]
    pub id_fields: Vec<String>,
}

impl Dedupe {
    pub(super) fn validate(&self) -> Checked {
        in_range("loadDeliveredIdsDays", self.load_delivered_ids_days.unwrap_or(1), MAX_DAYS)?;
        let idle = !self.enabled && (self.load_delivered_ids_days.is_some() || !self.also_load.is_empty());
        require(!idle, "enabled", "is false, so no ids would be loaded; drop loadDeliveredIdsDays and alsoLoad")?;
        for (index, also) in self.also_load.iter().enumerate() {
            folder(&format!("alsoLoad[{index}].folder"), &also.folder)?;
            if let Some(Err(error)) = also.name_regex.as_deref().map(Regex::new) {
                let message = format!("is not a regular expression: {error}");
                return Err(Invalid::new(format!("alsoLoad[{index}].nameRegex"), message));
            }
        }
        Ok(())
    }
}

/// Reads the value of [`DAYS_VARIABLE`].
pub(super) fn parse_days(text: &str) -> Result<u32, Invalid> {
    text.trim().parse().ok().filter(|days| (1..=MAX_DAYS).contains(days)).ok_or_else(|| {
        Invalid::new("env", format!("{DAYS_VARIABLE} is {text:?}; write a number of days from 1 to {MAX_DAYS}"))
    })
}
