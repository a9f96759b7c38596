//! Aligned columns, as kubectl prints them. Every cell passes through [`printable`] on its way in.

use std::fmt;

use console::{Style, measure_text_width};

use crate::printable;

pub struct Cell {
    text: String,
    style: Style,
}

impl<T: fmt::Display> From<T> for Cell {
    fn from(text: T) -> Self {
        Self { text: printable(&text.to_string()), style: Style::new() }
    }
}

/// What a colour says, where colours are on.
#[derive(Clone, Copy)]
pub enum Tone {
    Good,
    Bad,
    Busy,
    Warning,
    Quiet,
}

impl Cell {
    pub fn coloured(text: impl fmt::Display, tone: impl Into<Tone>) -> Self {
        let style = match tone.into() {
            Tone::Good => Style::new().green(),
            Tone::Bad => Style::new().red(),
            Tone::Busy => Style::new().cyan(),
            Tone::Warning => Style::new().yellow(),
            Tone::Quiet => Style::new().dim(),
        };
        Self { style, ..text.into() }
    }

    /// A word in its own colour.
    pub fn phase(phase: impl fmt::Display + Into<Tone>) -> Self {
        Self::coloured(phase.to_string(), phase)
    }
}

#[derive(Default)]
pub struct Table {
    rows: Vec<Vec<Cell>>,
    /// What an empty cell shows, so that `awk` counts the same columns in every row.
    blank: &'static str,
}

impl Table {
    pub fn new<'a>(headings: impl IntoIterator<Item = &'a str>) -> Self {
        let heading = |text: &str| Cell { style: Style::new().bold(), ..text.into() };
        Self { rows: vec![headings.into_iter().map(heading).collect()], blank: "-" }
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item = Cell>) {
        self.rows.push(cells.into_iter().collect());
    }

    /// A row of a table with no headings. It is left out if there is no value.
    pub fn fact(&mut self, label: &str, value: impl Into<Cell>) {
        let value = value.into();
        if !value.text.is_empty() {
            self.row([format!("{label}:").into(), value]);
        }
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let width = |column: usize| {
            let cells = self.rows.iter().filter_map(|row| row.get(column));
            cells.map(|cell| measure_text_width(&cell.text)).max().unwrap_or(0)
        };
        let widths: Vec<_> = (0..self.rows.first().map_or(0, Vec::len)).map(width).collect();
        for row in &self.rows {
            let mut line = String::new();
            for (column, (cell, width)) in row.iter().zip(&widths).enumerate() {
                let is_last = column + 1 == widths.len();
                let text = if cell.text.is_empty() && !is_last { self.blank } else { &cell.text };
                line += &cell.style.apply_to(text).to_string();
                if !is_last {
                    line += &" ".repeat((width + 3).saturating_sub(measure_text_width(text)));
                }
            }
            writeln!(f, "{}", line.trim_end())?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_line_up_under_wide_characters_and_blanks() {
        let mut table = Table::new(["NAME", "N", "NOTE"]);
        table.row(["日本語".into(), "".into(), "x".into()]);
        table.row(["a".into(), 12.into(), "".into()]);
        let text = table.to_string();
        assert_eq!(console::strip_ansi_codes(&text), "NAME     N    NOTE\n日本語   -    x\na        12\n");
    }
}
