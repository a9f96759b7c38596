//! What commands print: tables and colour for people, JSON and YAML for programs.

mod table;
mod text;

use std::{
    fmt::Display,
    io::{self, IsTerminal, Write},
};

use serde::Serialize;
pub use table::{Cell, Table};
pub use text::{age, count, elapsed, plural, printable};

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

/// Standard output for logs and items. A pipe gets their exact bytes, and a terminal gets them without the characters
/// that it would obey.
pub struct Verbatim {
    out: io::BufWriter<io::Stdout>,
    is_terminal: bool,
}

impl Verbatim {
    pub fn stdout() -> Self {
        Self { out: io::BufWriter::with_capacity(1 << 16, io::stdout()), is_terminal: io::stdout().is_terminal() }
    }

    /// Takes whole lines, since a character that is split between two calls would be garbled.
    pub fn write(&mut self, lines: &[u8]) -> io::Result<()> {
        if !self.is_terminal {
            return self.out.write_all(lines);
        }
        let text = String::from_utf8_lossy(lines).replace("\r\n", "\n");
        self.out.write_all(text::escape(&text, &['\n', '\t']).as_bytes())
    }

    /// Writes and flushes.
    pub fn finish(&mut self, lines: &[u8]) -> io::Result<()> {
        self.write(lines)?;
        self.out.flush()
    }
}

/// Tells the user something that is no part of the output, so that a pipe does not get it.
pub fn note(text: &str) {
    let _ = writeln!(io::stderr(), "{}", printable(text));
}
