//! The formats that have columns: their names in the file, Parquet's types and CSV's dialect.

use std::{
    collections::{BTreeMap, HashSet},
    fmt,
    str::FromStr,
};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    CsvInput, Format, Output,
    reading::{check_delimiter, parse_delimiter},
    rules::{Checked, require},
};
use crate::{Invalid, did_you_mean};

const MAX_LIST_DEPTH: usize = 8;

/// The dialect of a CSV file.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct CsvOutput {
    /// One character, such as `;` or a tab. Default: a comma.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delimiter: Option<String>,
    /// Start each file with a byte-order mark, without which Excel misreads accents.
    pub bom: bool,
}

impl CsvOutput {
    pub fn delimiter(&self) -> u8 {
        self.delimiter.as_deref().and_then(parse_delimiter).unwrap_or(b',')
    }
}

/// What shapes a table besides its columns. It is stored with each open batch.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct TableStyle {
    pub types: BTreeMap<String, String>,
    pub headers: BTreeMap<String, String>,
    pub csv: CsvOutput,
}

impl TableStyle {
    pub fn is_default(&self) -> bool {
        *self == Self::default()
    }

    /// A column's name in the file.
    pub fn header<'a>(&'a self, column: &'a str) -> &'a str {
        self.headers.get(column).map_or(column, String::as_str)
    }

    pub fn type_of(&self, column: &str) -> Result<ColumnType, Invalid> {
        let parsed = self.types.get(column).map_or(Ok(ColumnType::String), |text| text.parse());
        parsed.map_err(|message| Invalid::new(format!("types.{column}"), message))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ColumnType {
    String,
    Bool,
    Int64,
    Double,
    Decimal { precision: u8, scale: u8 },
    Date,
    Timestamp,
    Json,
    List(Box<ColumnType>),
}

impl FromStr for ColumnType {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let name = text.trim().to_lowercase();
        let inside = |kind: &str, open, close| name.strip_prefix(kind)?.trim().strip_prefix(open)?.strip_suffix(close);
        if name.matches('<').count() > MAX_LIST_DEPTH {
            return Err(format!("is past the limit of {MAX_LIST_DEPTH} lists inside each other; use json"));
        }
        if let Some(element) = inside("list", '<', '>') {
            return Ok(Self::List(Box::new(element.parse()?)));
        }
        if name.starts_with("decimal") {
            let digits = inside("decimal", '(', ')').and_then(|digits| digits.split_once(','));
            return match digits.map(|(precision, scale)| (precision.trim().parse(), scale.trim().parse())) {
                Some((Ok(precision @ 1..=38), Ok(scale))) if scale <= precision => {
                    Ok(Self::Decimal { precision, scale })
                }
                _ => Err(format!(
                    "{text:?} is no decimal type; write \"decimal(12,2)\", in quotes, with 1 to 38 digits in all and \
                     then those after the point"
                )),
            };
        }
        let plain = [Self::String, Self::Bool, Self::Int64, Self::Double, Self::Date, Self::Timestamp, Self::Json];
        plain.into_iter().find(|kind| kind.to_string() == name).ok_or_else(|| {
            format!(
                "{text:?} is no type; write string, bool, int64, double, decimal(P,S), date, timestamp, json or list<T>"
            )
        })
    }
}

impl fmt::Display for ColumnType {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::String => out.write_str("string"),
            Self::Bool => out.write_str("bool"),
            Self::Int64 => out.write_str("int64"),
            Self::Double => out.write_str("double"),
            Self::Decimal { precision, scale } => write!(out, "decimal({precision},{scale})"),
            Self::Date => out.write_str("date"),
            Self::Timestamp => out.write_str("timestamp"),
            Self::Json => out.write_str("json"),
            Self::List(element) => write!(out, "list<{element}>"),
        }
    }
}

impl Output {
    pub fn style(&self) -> TableStyle {
        TableStyle {
            types: self.types.clone(),
            headers: self.headers.clone(),
            csv: self.csv.clone().unwrap_or_default(),
        }
    }

    /// How to read this output back with no guessing, if it is CSV.
    pub fn csv_input(&self) -> Option<CsvInput> {
        let delimiter = Some(char::from(self.style().csv.delimiter()).into());
        self.format.is_csv().then_some(CsvInput { delimiter, encoding: None, skip_rows: Some(0) })
    }

    pub(super) fn validate_table(&self) -> Checked {
        let (style, columns) = (self.style(), self.columns.as_deref().unwrap_or_default());
        let (is_table, is_parquet) = (self.format.has_columns(), self.format == Format::Parquet);
        require(!is_table || !columns.is_empty(), "columns", "is missing; list the fields that the file has")?;
        let message = "only CSV and Parquet have columns; set format, or drop this";
        require(is_table || self.columns.is_none(), "columns", message)?;
        require(is_table || style.headers.is_empty(), "headers", message)?;
        require(
            is_parquet || style.types.is_empty(),
            "types",
            "only Parquet has types; set format: parquet, or drop this",
        )?;
        require(self.format.is_csv() || self.csv.is_none(), "csv", "format is not CSV; set format: csv, or drop this")?;
        style.csv.delimiter.iter().try_for_each(|text| check_delimiter(text))?;
        for (field, named) in [("types", &style.types), ("headers", &style.headers)] {
            if let Some(name) = named.keys().find(|name| !columns.contains(name)) {
                let hint = did_you_mean(name, columns.iter().map(String::as_str));
                return Err(Invalid::new(format!("{field}.{name}"), format!("is not among the columns{hint}")));
            }
        }
        let mut names = HashSet::new();
        // The first release let a CSV repeat a column.
        for column in columns.iter().filter(|_| is_parquet || !style.headers.is_empty()) {
            style.type_of(column)?;
            let (name, field) = (style.header(column), if style.headers.is_empty() { "columns" } else { "headers" });
            require(!name.trim().is_empty(), field, "a column would have no name; give it one")?;
            require(names.insert(name), field, &format!("two columns would be named {name:?}; rename one"))?;
        }
        Ok(())
    }
}
