//! Which ids an issuer takes as duplicates.

use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    CsvInput, InputFormat, Reading,
    rules::{Checked, MAX_DAYS, folder, in_range, require},
};
use crate::{Invalid, Storage};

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
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct AlsoLoad {
    /// The folder, relative to its storage.
    pub folder: String,
    /// Another bucket or account, such as the one that is delivered to. Default: the issuer's `storage`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub storage: Option<Storage>,
    /// `json`, `csv` or `parquet`. Default: by content, else `csv` for `.csv` and `.tsv`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub format: Option<InputFormat>,
    /// How the CSV files are written.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub csv: Option<CsvInput>,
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

impl AlsoLoad {
    pub fn reading(&self) -> Reading {
        Reading { format: self.format, csv: self.csv.clone() }
    }

    /// The keys of the `storage.secretRef` of the entry at `index` reach a runner as variables with this prefix.
    pub fn credentials_prefix(index: usize) -> String {
        format!("SLUICE_ALSO_LOAD_{index}_")
    }
}

impl Dedupe {
    pub(super) fn validate(&self) -> Checked {
        in_range("loadDeliveredIdsDays", self.load_delivered_ids_days.unwrap_or(1), MAX_DAYS)?;
        let idle = !self.enabled && (self.load_delivered_ids_days.is_some() || !self.also_load.is_empty());
        require(!idle, "enabled", "is false, so no ids would be loaded; drop loadDeliveredIdsDays and alsoLoad")?;
        for (index, also) in self.also_load.iter().enumerate() {
            folder(&format!("alsoLoad[{index}].folder"), &also.folder)?;
            let storage =
                also.storage.iter().try_for_each(|storage| storage.validate().map_err(|e| e.under("storage")));
            storage.and_then(|()| also.reading().validate()).map_err(|e| e.under(&format!("alsoLoad[{index}]")))?;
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
