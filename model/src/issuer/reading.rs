//! How files are read into items.

use encoding_rs::Encoding;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::rules::{Checked, require};

/// The `format` and `csv` fields of a section that names files.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reading {
    pub format: Option<InputFormat>,
    pub csv: Option<CsvInput>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum InputFormat {
    Json,
    Csv,
    Parquet,
}

impl InputFormat {
    pub fn name(self) -> &'static str {
        match self {
            Self::Json => "json",
            Self::Csv => "csv",
            Self::Parquet => "parquet",
        }
    }
}

/// How CSV files are written. The header names the fields, every value is text, and an empty cell is null.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct CsvInput {
    /// One character. Default: a comma, a semicolon, a tab or `|`, as the first rows show.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delimiter: Option<String>,
    /// Of files with no byte-order mark, such as `windows-1252` or `shift_jis`. Default: `utf-8`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub encoding: Option<String>,
    /// Lines above the header, blank ones included. Default: 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub skip_rows: Option<u32>,
}

impl CsvInput {
    pub fn delimiter(&self) -> Option<u8> {
        self.delimiter.as_deref().and_then(parse_delimiter)
    }

    /// None for UTF-8, which is checked and not converted.
    pub fn encoding(&self) -> Option<&'static Encoding> {
        let named = Encoding::for_label_no_replacement(self.encoding.as_ref()?.as_bytes());
        named.filter(|encoding| *encoding != encoding_rs::UTF_8)
    }
}

impl Reading {
    /// Faults are named from inside the section, as `csv.delimiter`.
    pub fn validate(&self) -> Checked {
        let Some(csv) = &self.csv else { return Ok(()) };
        let reads_csv = self.format.is_none_or(|format| format == InputFormat::Csv);
        require(reads_csv, "csv", "format is not csv, so this has no effect; drop one of them")?;
        csv.delimiter.iter().try_for_each(|text| check_delimiter(text))?;
        let is_known = |label: &String| Encoding::for_label_no_replacement(label.as_bytes()).is_some();
        let message = "is not known; write a name such as utf-8, windows-1252, latin1, utf-16le or shift_jis";
        require(csv.encoding.iter().all(is_known), "csv.encoding", message)
    }
}

/// A tab may be written as `\t`, which is what YAML gives without double quotes.
pub(super) fn parse_delimiter(text: &str) -> Option<u8> {
    match text.as_bytes() {
        br"\t" => Some(b'\t'),
        [byte] if !matches!(byte, b'"' | b'\r' | b'\n' | b' ') && !byte.is_ascii_alphanumeric() => Some(*byte),
        _ => None,
    }
}

pub(super) fn check_delimiter(text: &str) -> Checked {
    let message = format!(r#"{text:?} cannot separate cells; write one ASCII mark, such as ",", ";", "|" or "\t""#);
    require(parse_delimiter(text).is_some(), "csv.delimiter", &message)
}
