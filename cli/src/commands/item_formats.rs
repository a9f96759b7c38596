//! The flags that say how files of items are written, and the output of `items --schema`.

use sluice_issuer::TypeGuess;
use sluice_model::issuer::{ColumnType, CsvInput, InputFormat, Reading};
use sluice_terminal::Usage;

#[derive(clap::Args)]
#[command(next_help_heading = "Reading files, as input.files does")]
pub struct ReadingArgs {
    /// json, csv or parquet [default: by content, else csv for .csv and .tsv]
    #[arg(long, value_parser = |text: &str| serde_json::from_value::<InputFormat>(text.into()))]
    format: Option<InputFormat>,
    /// csv.delimiter [default: as the first rows show]
    #[arg(long, value_name = "MARK")]
    delimiter: Option<String>,
    /// csv.encoding, such as windows-1252 [default: utf-8]
    #[arg(long, value_name = "NAME")]
    encoding: Option<String>,
    /// csv.skipRows: the lines above the header
    #[arg(long, value_name = "N")]
    skip_rows: Option<u32>,
}

impl ReadingArgs {
    pub fn reading(&self) -> Result<Reading, Usage> {
        let csv =
            CsvInput { delimiter: self.delimiter.clone(), encoding: self.encoding.clone(), skip_rows: self.skip_rows };
        let reading = Reading { format: self.format, csv: (csv != CsvInput::default()).then_some(csv) };
        reading.validate().map_err(|fault| Usage(fault.to_string()))?;
        Ok(reading)
    }
}

/// `columns` and `types`, to paste under `output`. A string is the default, and so is left out.
pub fn schema(guess: &TypeGuess) -> String {
    let names: Vec<_> = guess.columns().map(|(name, _)| yaml_text(name)).collect();
    let typed = guess.columns().filter(|(_, kind)| *kind != ColumnType::String);
    let types: String = typed.map(|(name, kind)| format!("  {}: {kind}\n", yaml_text(name))).collect();
    format!("columns: [{}]\n{}{types}", names.join(", "), if types.is_empty() { "" } else { "types:\n" })
}

/// In quotes, unless it is a word that kubectl reads as text.
fn yaml_text(name: &str) -> String {
    let is_word = name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    let is_text = sluice_manifests::parse_parameter(&format!("name={name}")).is_ok_and(|(_, value)| value == name);
    if is_word && is_text { name.to_owned() } else { serde_json::Value::from(name).to_string() }
}
