//! What an Issuer writes.

use std::collections::{BTreeMap, HashSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    CsvOutput, Input, Publish, WhenInDoubt,
    expression::expression,
    rules::{Checked, MAX_SLOTS, folder, in_range, require, template},
};
use crate::{Duration, Invalid, Slot, Storage};

/// Batches of items, in a folder.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Output {
    /// The folder, relative to the output's storage. Required.
    pub folder: String,
    /// Deliver to another bucket or account. Default: the issuer's `storage`.
    pub storage: Option<Storage>,
    /// Items in a batch, unless a flush cuts it short. Default: 10000.
    pub file_size: u64,
    /// How many slots the items are spread over, by the MD5 of `routeBy`. Default: 1.
    pub parallel_outputs: u32,
    /// A JMESPath expression for the value that picks an item's slot. Default: `id`, the value of `itemId`.
    pub route_by: String,
    /// One fixed slot for every item.
    pub slot: Option<Slot>,
    /// Keep each source in batches of its own. Default: true.
    pub separate_by_source: bool,
    /// `jl.gz`, `jl`, `jl.zst`, `json`, `csv`, `csv.gz` or `parquet`. Default: `jl.gz`.
    pub format: Format,
    /// For CSV and Parquet: the fields to write, in order. Each is a name or a dotted path.
    pub columns: Option<Vec<String>>,
    /// For Parquet, by column: `string`, `bool`, `int64`, `double`, `decimal(P,S)`, `date`, `timestamp`, `json` or `list<T>`. An item that does not fit is set aside. Default: `string`.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub types: BTreeMap<String, String>,
    /// By column: its name in the file. Default: the column itself.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub headers: BTreeMap<String, String>,
    /// For CSV: the delimiter and the byte-order mark.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub csv: Option<CsvOutput>,
    /// The fields that the issuer writes into each item; `[]` for a customer's file. Default: `[id, input_source, source]`.
    pub stamp: Vec<Stamp>,
    /// A template for a batch's name, over `slot`, `source`, `time`, `input_slot`, `flow_id`, a task's `run` and `job` (`key`, `spider`, `args`). It may hold `/`. Default: `[SLOT_][SOURCE_]TIME[_INPUTSLOT].FORMAT`.
    pub file_name: Option<String>,
    /// Flush the partial batches at the end of each input.
    pub flush_on_each_input: bool,
    /// Flush a source's partial batch once it has had no running job and no input for this long. Default: 1m.
    pub flush_when_source_stopped: Duration,
    /// Flush any partial batch at this age.
    pub max_wait: Option<Duration>,
    /// What to do when nothing proves whether a batch appeared: `stall` until `sluice publish` says, `resend` it under the same name, which may double it, or `skip` it, which may lose it. Default: `stall`, or `resend` with a manifest.
    pub when_in_doubt: Option<WhenInDoubt>,
    /// `asReady`, or in an issuer task `atEnd`: nothing takes effect until every part has drained and the checks have passed. Default: `asReady`, unless `checks`, `changes`, `manifest` or `writeEmpty` is set.
    pub publish: Option<Publish>,
    /// A template for the path, relative to `folder`, of a file that lists the run's batches and appears after them.
    pub manifest: Option<String>,
    /// Write one empty batch for a run with no items.
    pub write_empty: bool,
}

impl Default for Output {
    fn default() -> Self {
        Self {
            folder: String::new(),
            storage: None,
            file_size: 10_000,
            parallel_outputs: 1,
            route_by: "id".into(),
            slot: None,
            separate_by_source: true,
            format: Format::default(),
            columns: None,
            types: BTreeMap::new(),
            headers: BTreeMap::new(),
            csv: None,
            stamp: vec![Stamp::Id, Stamp::InputSource, Stamp::Source],
            file_name: None,
            flush_on_each_input: false,
            flush_when_source_stopped: Duration::from_secs(60),
            max_wait: None,
            when_in_doubt: None,
            publish: None,
            manifest: None,
            write_empty: false,
        }
    }
}

impl Output {
    /// The slots that start this output's file names. Empty when names have no slot.
    pub fn slots(&self) -> Vec<Slot> {
        match &self.slot {
            Some(slot) => vec![slot.clone()],
            None if self.parallel_outputs > 1 => (0..self.parallel_outputs).map(Slot::from).collect(),
            None => Vec::new(),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub enum Format {
    #[default]
    #[serde(rename = "jl.gz")]
    LinesGzip,
    #[serde(rename = "jl")]
    Lines,
    #[serde(rename = "jl.zst")]
    LinesZstd,
    #[serde(rename = "json")]
    Json,
    #[serde(rename = "csv")]
    Csv,
    #[serde(rename = "csv.gz")]
    CsvGzip,
    #[serde(rename = "parquet")]
    Parquet,
}

impl Format {
    pub fn extension(self) -> &'static str {
        match self {
            Self::LinesGzip => "jl.gz",
            Self::Lines => "jl",
            Self::LinesZstd => "jl.zst",
            Self::Json => "json",
            Self::Csv => "csv",
            Self::CsvGzip => "csv.gz",
            Self::Parquet => "parquet",
        }
    }

    /// Whether a batch is compressed only when it closes, and not as it fills.
    pub fn is_encoded_at_close(self) -> bool {
        self == Self::Parquet
    }

    pub fn has_columns(self) -> bool {
        self.is_csv() || self == Self::Parquet
    }

    pub fn is_csv(self) -> bool {
        matches!(self, Self::Csv | Self::CsvGzip)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Stamp {
    Id,
    InputSource,
    Source,
}

pub(super) fn file_name_variables(text: &str) -> Result<HashSet<String>, Invalid> {
    template("fileName", text, &["slot", "source", "time", "input_slot", "flow_id", "job", "run"])
}

impl Output {
    /// Whether batches are named after their job, and so never hold the items of two.
    pub fn is_named_by_job(&self) -> bool {
        self.is_named_by("job")
    }

    pub fn is_named_by(&self, variable: &str) -> bool {
        self.file_name
            .as_deref()
            .is_some_and(|text| file_name_variables(text).is_ok_and(|used| used.contains(variable)))
    }

    pub(super) fn validate(&self, input: &Input) -> Checked {
        folder("folder", &self.folder)?;
        self.storage.iter().try_for_each(|storage| storage.validate().map_err(|e| e.under("storage")))?;
        in_range("fileSize", self.file_size, u32::MAX)?;
        in_range("parallelOutputs", self.parallel_outputs, MAX_SLOTS)?;
        expression("routeBy", &self.route_by)?;
        let one_way = self.slot.is_none() || self.parallel_outputs == 1;
        require(one_way, "slot", "parallelOutputs is set too; choose one fixed slot or several")?;
        self.validate_table()?;
        let Some(text) = &self.file_name else { return Ok(()) };
        let used = file_name_variables(text)?;
        let uses = |name| used.contains(name);
        require(
            uses("time") || uses("job") || uses("run"),
            "fileName",
            "every batch would get one name; add {{ time }}",
        )?;
        require(!uses("job") || input.jobs().is_some(), "fileName", "uses job, which only input.jobs has; use time")?;
        require(uses("slot") || self.parallel_outputs == 1, "fileName", "does not tell slots apart; add {{ slot }}")?;
        let one_source = input.jobs().is_some_and(|jobs| jobs.set_item_source != Some(false));
        let apart = uses("source") || !self.separate_by_source || (uses("job") && one_source);
        require(apart, "fileName", "does not tell sources apart; add {{ source }}, or set separateBySource: false")
    }
}
