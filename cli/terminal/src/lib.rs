//! Text for people at a terminal: aligned tables, numbers and times, and output that a crawled page cannot turn into
//! commands to the terminal. It knows nothing of Sluice's objects. Start with [`Table`] and [`printable`].

#![warn(clippy::print_stdout, clippy::print_stderr)]

mod table;
mod text;

use std::io::{self, IsTerminal, Write};

use console::Term;

pub use table::{Cell, Table, Tone};
pub use text::{age, count, elapsed, plural, printable};

/// The command cannot be carried out as it was typed. The message names the way out.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Usage(pub String);

/// A line that wraps or scrolls away cannot be erased again, so the text is cut to the window.
pub fn redraw(term: &Term, drawn: usize, text: &str) -> io::Result<usize> {
    let (height, width) = term.size();
    let lines: Vec<_> = text.lines().take(usize::from(height).saturating_sub(1)).collect();
    term.clear_last_lines(drawn)?;
    lines.iter().try_for_each(|line| term.write_line(&console::truncate_str(line, width.into(), "…")))?;
    term.flush()?;
    Ok(lines.len())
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
