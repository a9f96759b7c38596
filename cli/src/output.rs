//! The values of `-o`: JSON and YAML for programs.

use std::fmt::Display;

use serde::Serialize;
use sluice_terminal::Verbatim;

/// The values of `-o`.
#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Json,
    Yaml,
}

impl Format {
    pub fn print(self, value: &impl Serialize) -> anyhow::Result<()> {
        let text = match self {
            Self::Json => serde_json::to_string_pretty(value)? + "\n",
            Self::Yaml => serde_saphyr::to_string(value)?,
        };
        Ok(Verbatim::stdout().finish(text.as_bytes())?)
    }
}

/// The values of `-o` for things that have names.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Listing {
    Json,
    Yaml,
    Name,
}

impl Listing {
    pub fn print(self, value: &impl Serialize, names: impl IntoIterator<Item = impl Display>) -> anyhow::Result<()> {
        match self {
            Self::Json => Format::Json.print(value),
            Self::Yaml => Format::Yaml.print(value),
            Self::Name => {
                let lines: String = names.into_iter().map(|name| name.to_string() + "\n").collect();
                Ok(Verbatim::stdout().finish(lines.as_bytes())?)
            }
        }
    }
}
