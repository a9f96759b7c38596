//! A task's `input`: items from a file or from an earlier task, shared among its parts.

use std::ops::Range;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Invalid,
    issuer::{CsvInput, InputFormat, Reading, expression, folder},
};

/// Items that are shared among the task's parts. Each part finds its own in `$SLUICE_INPUT_FILE`, as JSON Lines.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct TaskInput {
    /// A file or a folder, relative to `storage.url`. It is a template. Nothing is consumed.
    pub path: Option<String>,
    /// With `path`: `json`, `csv` or `parquet`. Default: by content, else CSV for names that end in `.csv` or `.tsv`.
    pub format: Option<InputFormat>,
    /// With `path`: how a CSV is read.
    pub csv: Option<CsvInput>,
    /// In place of `path`: the spider or command task whose items of this run are read. It is waited for.
    pub task: Option<String>,
    /// Item i goes to part i modulo this. Default: 1.
    pub parts: Option<u32>,
    /// With `task`, in place of `parts`: each part gets this many consecutive items, in as many parts as that takes.
    pub per_part: Option<u32>,
}

impl TaskInput {
    /// Faults are named from inside the field, as `parts`.
    pub fn validate(&self) -> Result<(), Invalid> {
        let (field, message) = match self {
            Self { path: None, task: None, .. } => ("path", "is missing; name a file or a folder, or set task"),
            Self { path: Some(_), task: Some(_), .. } => ("task", "path is set too; keep one of them"),
            Self { task: Some(_), format: Some(_), .. } => ("format", "a task's items are JSON Lines; drop this"),
            Self { task: Some(_), csv: Some(_), .. } => ("csv", "a task's items are JSON Lines; drop this"),
            Self { parts: Some(_), per_part: Some(_), .. } => ("perPart", "parts is set too; keep one of them"),
            Self { path: Some(_), per_part: Some(_), .. } => {
                ("perPart", "a file is not counted before the task starts; use parts, or read it in an earlier task")
            }
            _ => return Reading { format: self.format, csv: self.csv.clone() }.validate(),
        };
        Err(Invalid::new(field, message))
    }

    /// `path` is the rendered one, and `items` those of the successful attempts of `task`.
    pub fn for_jobs(&self, path: Option<String>, items: u64) -> Result<JobInput, Invalid> {
        let source = match path {
            Some(path) => {
                folder("path", &path)?;
                Source::Path { path: crate::clean_folder(&path), format: self.format, csv: self.csv.clone() }
            }
            None => Source::Task { name: self.task.clone().unwrap_or_default(), items },
        };
        Ok(JobInput {
            source,
            sharing: self.per_part.map_or(Sharing::Parts(self.parts.unwrap_or(1)), Sharing::PerPart),
        })
    }
}

/// Checks `spider.startUrl`.
pub fn validate_start_url(text: &str) -> Result<(), Invalid> {
    expression("startUrl", text).map_err(|fault| {
        let hint = if text.contains("://") { "; it names the field that has the URL, such as url" } else { "" };
        Invalid::new(fault.field, format!("{}{hint}", fault.message))
    })
}

/// A task's input as its jobs get it. This is also stored, in the index of the run's copy.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct JobInput {
    pub source: Source,
    pub sharing: Sharing,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Source {
    Path {
        path: String,
        format: Option<InputFormat>,
        csv: Option<CsvInput>,
    },
    Task {
        name: String,
        /// How many the scheduler has counted.
        items: u64,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Sharing {
    Parts(u32),
    PerPart(u32),
}

impl JobInput {
    /// The task whose items these are.
    pub fn origin(&self) -> Option<&String> {
        if let Source::Task { name, .. } = &self.source { Some(name) } else { None }
    }

    pub fn parts(&self) -> u64 {
        match (self.sharing, &self.source) {
            (Sharing::Parts(parts), _) => parts.into(),
            (Sharing::PerPart(each), Source::Task { items, .. }) => items.div_ceil(each.max(1).into()),
            (Sharing::PerPart(_), Source::Path { .. }) => 0,
        }
    }
}

impl Sharing {
    /// The positions, from 0, among which a part's items are.
    pub fn span(self, part: u32) -> Range<u64> {
        match self {
            Self::Parts(_) => part.into()..u64::MAX,
            Self::PerPart(each) => u64::from(part) * u64::from(each)..(u64::from(part) + 1) * u64::from(each),
        }
    }

    pub fn part_of(self, position: u64) -> u64 {
        match self {
            Self::Parts(parts) => position % u64::from(parts.max(1)),
            Self::PerPart(each) => position / u64::from(each.max(1)),
        }
    }
}
